use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Metres(f32);

#[func]
impl std::ops::Add for Metres {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Metres(self.0 + other.0)
    }
}

fn main() {
    let _ = Metres(1.0) + Metres(2.0);
}
