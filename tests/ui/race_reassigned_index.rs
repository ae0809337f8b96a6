use fieldloom::prelude::*;

#[kernel]
fn root(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        let mut j = i;
        if i > 3 {
            j = 0;
        }
        a[j] = a[j].sqrt();
    }
}

fn main() {}
