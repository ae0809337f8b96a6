use fieldloom::prelude::*;

#[kernel(grad)]
fn copy(a: &Field<f32, 2>, b: &mut Field<f32, 1>) {
    for i in b.indices() {
        b[i] = a[i];
    }
}

fn main() {}
