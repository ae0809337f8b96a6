use fieldloom::prelude::*;

#[kernel]
fn total(a: &Field<Option<f32>, 1>) -> Option<f32> {
    let mut sum = 0.0;
    for i in a.indices() {
        sum += a[i]?;
    }
    Some(sum)
}

fn main() {}
