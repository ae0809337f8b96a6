use fieldloom::prelude::*;

#[func(adjoint = slope)]
fn first(a: &Field<f32, 1>) -> f32 {
    a[0]
}

fn main() {}
