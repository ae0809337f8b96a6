use fieldloom::prelude::*;

#[kernel]
fn decay(a: &Field<f32, 1>) -> f32 {
    let mut level = 0.0;
    for i in a.indices() {
        level = 0.5 * level + a[i];
    }
    level
}

fn main() {}
