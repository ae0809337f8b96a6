use fieldloom::prelude::*;

#[kernel]
fn transpose(a: &mut Field<f32, 2>) {
    for [i, j] in a.indices() {
        a[[i, j]] = a[[j, i]];
    }
}

fn main() {}
