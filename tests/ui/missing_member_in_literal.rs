use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Hit {
    t: f32,
    normal: Vec3,
}

#[func]
fn hit(t: f32) -> Hit {
    Hit { t }
}

fn main() {}
