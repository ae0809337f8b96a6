use fieldloom::prelude::*;

fn main() {
    let _names = Field::<String, 1>::zeros([4]);
}
