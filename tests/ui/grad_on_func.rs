use fieldloom::prelude::*;

#[func(grad)]
fn square(x: f32) -> f32 {
    x * x
}

fn main() {}
