use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Particle {
    mass: f32,
}

impl Particle {
    fn new(mass: f32) -> Self {
        Particle { mass }
    }
}

#[kernel]
fn seed(ps: &mut Field<Particle, 1>) {
    for i in ps.indices() {
        ps[i] = Particle::new(1.0);
    }
}

fn main() {}
