use fieldloom::prelude::*;

#[derive(Args)]
struct Level {
    r: Field<f32, 1>,
    h: f32,
}

#[kernel]
fn refine(level: &mut Level) {
    level.h = 0.5;
}

fn main() {}
