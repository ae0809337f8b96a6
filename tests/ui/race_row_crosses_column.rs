use fieldloom::prelude::*;

#[kernel]
fn copy_edges(a: &mut Field<f32, 2>, n: i32) {
    for i in 0..n {
        a[[0, i]] = a[[1, i]];
        a[[i, 0]] = a[[i, 1]];
    }
}

fn main() {}
