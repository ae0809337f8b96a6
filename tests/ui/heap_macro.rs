use fieldloom::prelude::*;

#[func]
fn weight(k: i32) -> f32 {
    let weights = vec![0.25, 0.5, 0.25];
    weights[k]
}

#[kernel]
fn middle() -> f32 {
    weight(1)
}

fn main() {}
