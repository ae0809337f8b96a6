use fieldloom::prelude::*;

#[kernel]
fn find_zero(a: &Field<f32, 1>) -> i32 {
    for i in a.indices() {
        if a[i] == 0.0 {
            return i;
        }
    }
    -1
}

fn main() {}
