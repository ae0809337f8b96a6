use fieldloom::prelude::*;

#[kernel]
fn clear(a: &mut Field<f32, 2>, n: i32) {
    for i in 0..n {
        a[[i, 0, 0]] = 0.0;
    }
}

fn main() {}
