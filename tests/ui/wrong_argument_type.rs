use fieldloom::prelude::*;

#[func]
fn half(x: f32) -> f32 {
    0.5 * x
}

#[kernel]
fn halve(x: f64) -> f32 {
    half(x)
}

fn main() {}
