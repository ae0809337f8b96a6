use fieldloom::prelude::*;

#[func]
trait Force {
    fn at(&self, x: f32) -> f32;
}

#[func]
fn twice(force: &impl Force, x: f32) -> f32 {
    2.0 * force.at(x)
}

#[kernel]
fn pull<F: Force>(force: &F) -> f32 {
    twice(force, 1.0)
}

fn main() {}
