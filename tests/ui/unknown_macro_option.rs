use fieldloom::prelude::*;

#[kernel(gard)]
fn double(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        a[i] *= 2.0;
    }
}

fn main() {
    double(&mut Field::zeros([4]));
}
