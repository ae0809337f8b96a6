use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Ray(f32);

#[func]
impl Ray {
    fn trace(&self, depth: i32) -> f32 {
        if depth == 0 { self.0 } else { 0.5 * self.trace(depth - 1) }
    }
}

#[kernel]
fn shade() -> f32 {
    Ray(1.0).trace(3)
}

fn main() {}
