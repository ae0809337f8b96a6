use fieldloom::prelude::*;

#[kernel]
fn copy(from: &Field<f32, 1>, to: &mut Field<f32, 1>) {
    for i in from.indices() {
        to[i] = from[i];
    }
}

fn main() {
    let mut x = Field::<f32, 1>::zeros([4]);
    copy(&x, &mut x);
}
