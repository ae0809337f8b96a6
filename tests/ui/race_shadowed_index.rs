use fieldloom::prelude::*;

#[kernel]
fn root(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        let i = i / 2;
        a[i] = a[i].sqrt();
    }
}

fn main() {}
