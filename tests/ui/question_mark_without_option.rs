use fieldloom::prelude::*;

#[func]
fn double(x: Option<f32>) -> f32 {
    2.0 * x?
}

fn main() {}
