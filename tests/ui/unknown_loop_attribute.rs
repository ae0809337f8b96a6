use fieldloom::prelude::*;

#[kernel]
fn clear(a: &mut Field<f32, 1>) {
    #[sequential]
    for i in a.indices() {
        a[i] = 0.0;
    }
}

fn main() {}
