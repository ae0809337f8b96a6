use fieldloom::prelude::*;

#[kernel]
fn total(a: &Field<f32, 1>, sum: &mut f32) {
    *sum = a[0];
}

fn main() {}
