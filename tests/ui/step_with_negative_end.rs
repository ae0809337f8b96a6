use fieldloom::prelude::*;

fn main() {
    let (a, end) = (Field::<f32, 1>::zeros([6]), -1i32);
    let _ = a.slice_axis(0, (1..end).step_by(2));
}
