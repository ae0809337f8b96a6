use fieldloom::prelude::*;

#[kernel]
fn clear(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        a[i] = 0.0;
    }
}

#[kernel]
fn restart(a: &mut Field<f32, 1>) {
    clear(a);
}

fn main() {
    restart(&mut Field::zeros([4]));
}
