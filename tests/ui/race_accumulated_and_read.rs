use fieldloom::prelude::*;

#[kernel]
fn tally(a: &mut Field<f32, 1>, bins: &mut Field<f32, 1>) {
    for i in a.indices() {
        bins[i % 4] += 1.0;
        a[i] = bins[0];
    }
}

fn main() {}
