use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Particle {
    mass: f32,
}

#[func]
fn weight(p: Particle) -> f32 {
    9.8 * p.mas
}

fn main() {}
