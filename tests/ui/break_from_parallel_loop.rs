use fieldloom::prelude::*;

#[kernel]
fn clear_prefix(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        if a[i] == 0.0 {
            break;
        }
        a[i] = 0.0;
    }
}

fn main() {}
