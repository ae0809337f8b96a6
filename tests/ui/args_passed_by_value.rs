use fieldloom::prelude::*;

#[derive(Args)]
struct Level {
    r: Field<f32, 1>,
}

#[kernel]
fn first(level: Level) -> f32 {
    level.r[0]
}

fn main() {
    first(Level { r: Field::zeros([4]) });
}
