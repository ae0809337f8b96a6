use fieldloom::prelude::*;

#[kernel]
fn smooth(x: &mut Field<f32, 1>) {
    for i in x.interior(1) {
        x[i] = (x[i - 1] + x[i + 1]) / 2;
    }
}

fn main() {}
