use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Particle {
    mass: f32,
}

#[kernel]
fn weigh(ps: &mut Field<Particle, 1>) {
    for i in ps.indices() {
        ps[i].mas = 1.0;
    }
}

fn main() {}
