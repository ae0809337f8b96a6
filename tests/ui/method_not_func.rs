use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Particle {
    mass: f32,
}

impl Particle {
    fn weight(&self) -> f32 {
        9.8 * self.mass
    }
}

#[kernel]
fn weigh(ps: &Field<Particle, 1>, out: &mut Field<f32, 1>) {
    for i in ps.indices() {
        out[i] = ps[i].weight();
    }
}

fn main() {}
