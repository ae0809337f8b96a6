use fieldloom::prelude::*;

#[kernel]
fn scan(a: &mut Field<f32, 1>) {
    #[seiral]
    for i in 1..a.extent(0) {
        a[i] += a[i - 1];
    }
}

fn main() {
    scan(&mut Field::zeros([4]));
}
