use fieldloom::prelude::*;

#[func(adjoint = slope)]
fn square(x: f32) -> f32 {
    x * x
}

fn slope(x: f32, d: f32) -> f32 {
    2.0 * x * d
}

fn main() {}
