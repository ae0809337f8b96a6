use fieldloom::prelude::*;

#[derive(Element)]
struct Particle {
    mass: f32,
}

#[kernel]
fn weigh(ps: &mut Field<Particle, 1>) {
    for i in ps.indices() {
        ps[i].mass = 1.0;
    }
}

fn main() {
    weigh(&mut Field::zeros([4]));
}
