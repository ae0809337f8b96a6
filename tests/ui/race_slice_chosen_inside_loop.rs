use fieldloom::prelude::*;

#[kernel]
fn advect(x: &mut Field<f32, 2>, n: i32, m: i32) {
    for i in 1..n {
        for t in 0..m {
            x[[t + 1, i]] = x[[t, i - 1]];
        }
    }
}

fn main() {}
