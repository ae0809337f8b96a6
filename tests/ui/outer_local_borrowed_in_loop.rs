use fieldloom::prelude::*;

#[func]
fn double(n: &mut i32) {
    *n *= 2;
}

#[kernel]
fn count(a: &Field<f32, 1>) -> i32 {
    let mut n = 1;
    for _ in a.indices() {
        double(&mut n);
    }
    n
}

fn main() {}
