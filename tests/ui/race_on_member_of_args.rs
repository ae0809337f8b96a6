use fieldloom::prelude::*;

#[derive(Args)]
struct Level {
    r: Field<f32, 1>,
    z: Field<f32, 1>,
}

#[kernel]
fn smooth(level: &mut Level) {
    for i in 1..level.z.extent(0) {
        level.z[i] = level.r[i - 1] + level.z[i - 1];
    }
}

fn main() {}
