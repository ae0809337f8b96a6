use fieldloom::prelude::*;

#[func]
trait Force {
    fn at(&self, x: f32) -> f32;
}

#[derive(Clone, Copy, Element)]
struct Spring(f32);

impl Force for Spring {
    fn at(&self, x: f32) -> f32 {
        -self.0 * x
    }
}

fn main() {}
