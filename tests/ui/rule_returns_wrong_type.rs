use fieldloom::prelude::*;

#[func(adjoint = slope)]
fn product(a: f32, b: f32) -> f32 {
    a * b
}

#[func]
fn slope(_a: f32, b: f32, d: f32) -> f32 {
    b * d
}

fn main() {}
