use fieldloom::prelude::*;

#[kernel]
fn scale(a: &mut Field<f32, 1>, weights: &[f32]) {
    for i in a.indices() {
        a[i] *= weights[0];
    }
}

fn main() {
    scale(&mut Field::zeros([4]), &[2.0]);
}
