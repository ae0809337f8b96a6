use fieldloom::prelude::*;

fn double(x: f32) -> f32 {
    2.0 * x
}

#[kernel]
fn apply(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        a[i] = double(a[i]);
    }
}

fn main() {}
