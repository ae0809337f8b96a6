use fieldloom::prelude::*;

#[kernel]
fn total(a: &Field<f32, 1>) -> f32 {
    let mut m = 0.0f32;
    for i in a.indices() {
        m += a[i];
        m = m.max(a[i]);
    }
    m
}

fn main() {}
