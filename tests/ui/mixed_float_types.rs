use fieldloom::prelude::*;

#[kernel]
fn scale(a: &mut Field<f32, 1>, factor: f64) {
    for i in a.indices() {
        a[i] = factor * a[i];
    }
}

fn main() {}
