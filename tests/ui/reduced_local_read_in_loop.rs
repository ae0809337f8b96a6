use fieldloom::prelude::*;

#[kernel]
fn running_sum(a: &Field<f32, 1>, out: &mut Field<f32, 1>) {
    let mut sum = 0.0;
    for i in a.indices() {
        sum += a[i];
        out[i] = sum;
    }
}

fn main() {}
