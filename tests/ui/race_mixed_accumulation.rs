use fieldloom::prelude::*;

#[kernel]
fn tally(a: &Field<f32, 1>, bins: &mut Field<f32, 1>) {
    for i in a.indices() {
        bins[i % 4] += a[i];
        bins[i % 3].atomic_max(a[i]);
    }
}

fn main() {}
