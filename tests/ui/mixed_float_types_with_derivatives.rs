use fieldloom::prelude::*;

#[kernel(grad, dual)]
fn scale(a: &Field<f32, 1>, b: &mut Field<f32, 1>, k: f64) {
    for i in a.indices() {
        b[i] = a[i].sin() * k;
    }
}

fn main() {}
