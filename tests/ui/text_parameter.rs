use fieldloom::prelude::*;

#[func]
fn cost(x: f32, label: &str) -> f32 {
    x * x
}

fn main() {
    cost(1.0, "one");
}
