use fieldloom::prelude::*;

#[func]
fn root(x: f32) -> f32 {
    if x < 0.0 { Err(x) } else { x.sqrt() }
}

fn main() {}
