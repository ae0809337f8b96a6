use fieldloom::prelude::*;

#[kernel]
fn signs(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        let sign;
        if a[i] < 0.0 {
            sign = -1.0;
        }
        a[i] = sign;
    }
}

fn main() {}
