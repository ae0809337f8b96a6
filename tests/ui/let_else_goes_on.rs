use fieldloom::prelude::*;

#[kernel]
fn open(a: &Field<Option<f32>, 1>, out: &mut Field<f32, 1>) {
    for i in a.indices() {
        let Some(x) = a[i] else { out[i] = 0.0 };
        out[i] = x;
    }
}

fn main() {}
