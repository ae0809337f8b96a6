use fieldloom::prelude::*;

#[allow(non_upper_case_globals)]
const wall: i32 = 1;

#[func]
fn speed(kind: i32) -> f32 {
    match kind {
        wall => 0.0,
        _ => 1.0,
    }
}

fn main() {}
