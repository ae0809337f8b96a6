use fieldloom::prelude::*;

#[kernel]
fn pick(levels: &[Field<f32, 1>], out: &mut Field<f32, 1>) {
    for i in out.indices() {
        out[i] = levels[i as usize][0];
    }
}

fn main() {}
