use fieldloom::prelude::*;

#[kernel]
fn clear(a: &mut Field<f32, 1>, n: i32) {
    for i in (0..n).rev() {
        a[i] = 0.0;
    }
}

fn main() {}
