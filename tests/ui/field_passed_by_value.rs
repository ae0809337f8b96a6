use fieldloom::prelude::*;

#[kernel]
fn copy(a: Field<f32, 1>, out: &mut Field<f32, 1>) {
    for i in out.indices() {
        out[i] = a[i];
    }
}

fn main() {}
