use fieldloom::prelude::*;

fn main() {
    let (s, a) = (Field::scalar(2.0f32), Field::<f32, 2>::zeros([3, 4]));
    let _ = matmul(&s, &a);
}
