use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
union Bits {
    float: f32,
    int: u32,
}

fn main() {}
