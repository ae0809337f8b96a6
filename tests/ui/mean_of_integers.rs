use fieldloom::prelude::*;

fn main() {
    let _ = Field::<i32, 1>::zeros([4]).mean();
}
