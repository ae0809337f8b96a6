use fieldloom::prelude::*;

#[kernel]
fn clear(a: &Field<f32, 1>) {
    for i in a.indices() {
        a[i] = 0.0;
    }
}

fn main() {}
