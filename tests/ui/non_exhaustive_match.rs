use fieldloom::prelude::*;

#[kernel]
fn weigh(kinds: &Field<i32, 1>, out: &mut Field<f32, 1>) {
    for i in out.indices() {
        out[i] = match kinds[i] {
            0 => 1.0,
            1 => 2.5,
        };
    }
}

fn main() {}
