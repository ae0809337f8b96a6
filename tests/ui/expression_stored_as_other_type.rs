use fieldloom::prelude::*;

fn main() {
    let (mut a, b) = (Field::<f32, 1>::zeros([4]), Field::<f64, 1>::zeros([4]));
    a.assign(2.0 * &b);
}
