use fieldloom::prelude::*;

#[func]
fn pick(mut table: [f32; 4], x: f32) -> f32 {
    table[0] = x;
    table[x]
}

fn main() {}
