use fieldloom::prelude::*;

#[kernel]
fn halve(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        let x = a[i];
        a[i] = 1 / 2 * x;
    }
}

fn main() {}
