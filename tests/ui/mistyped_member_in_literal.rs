use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Hit {
    t: f32,
    normal: Vec3,
}

#[func]
fn hit(t: f64) -> Hit {
    Hit { t, normal: Vec3::ZERO }
}

fn main() {}
