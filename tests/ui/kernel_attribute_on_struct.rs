use fieldloom::prelude::*;

#[kernel]
struct Particle {
    mass: f32,
}

fn main() {
    let _ = Particle { mass: 1.0 }.mass;
}
