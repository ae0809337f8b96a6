use fieldloom::prelude::*;

#[kernel]
fn root(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        a[i / 2] = a[i / 2].sqrt();
    }
}

fn main() {}
