use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Particle {
    x: f32,
    mass: f32,
}

#[kernel]
fn follow(ps: &mut Field<Particle, 1>) {
    for i in 1..ps.extent(0) {
        ps[i].x = ps[i - 1].mass + ps[i - 1].x;
    }
}

fn main() {}
