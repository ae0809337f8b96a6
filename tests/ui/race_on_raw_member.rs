use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Particle {
    mass: f32,
}

#[kernel]
fn follow(ps: &mut Field<Particle, 1>) {
    for i in 1..ps.extent(0) {
        ps[i].mass = ps[i - 1].r#mass;
    }
}

fn main() {}
