use fieldloom::prelude::*;

#[derive(Args)]
struct Level {
    r: Field<f32, 1>,
    name: String,
}

#[kernel]
fn clear(level: &mut Level) {
    for i in level.r.indices() {
        level.r[i] = 0.0;
    }
}

fn main() {
    clear(&mut Level { r: Field::zeros([4]), name: String::new() });
}
