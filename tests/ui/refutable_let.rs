use fieldloom::prelude::*;

#[func]
fn open(x: Option<f32>) -> f32 {
    let Some(value) = x;
    value
}

fn main() {}
