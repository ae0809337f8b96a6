use fieldloom::prelude::*;

#[derive(Element)]
struct Level {
    r: Field<f32, 1>,
}

fn main() {}
