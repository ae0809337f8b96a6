use fieldloom::prelude::*;

#[kernel]
fn apply(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        let double = |x: f32| 2.0 * x;
        a[i] = double(a[i]);
    }
}

fn main() {}
