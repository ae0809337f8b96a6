use fieldloom::prelude::*;

fn main() {
    let (mut row, a) = (Field::<f32, 1>::zeros([4]), Field::<f32, 2>::zeros([3, 4]));
    row += &a;
}
