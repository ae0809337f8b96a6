use fieldloom::prelude::*;

#[kernel]
fn root_first_column(a: &mut Field<f32, 2>) {
    for [i, _j] in a.indices() {
        a[[i, 0]] = a[[i, 0]].sqrt();
    }
}

fn main() {}
