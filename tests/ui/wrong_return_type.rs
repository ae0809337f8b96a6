use fieldloom::prelude::*;

#[func]
fn half(x: f64) -> f32 {
    0.5 * x
}

fn main() {}
