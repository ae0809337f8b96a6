use fieldloom::prelude::*;

fn main() {
    let (a, b) = (Field::<f32, 1>::zeros([4]), Field::<f64, 1>::zeros([4]));
    let _ = &a + &b;
}
