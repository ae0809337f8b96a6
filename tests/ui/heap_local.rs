use fieldloom::prelude::*;

#[kernel]
fn gather(a: &mut Field<f32, 1>) {
    for i in a.indices() {
        let mut near = Vec::new();
        near.push(a[i]);
        a[i] = near[0];
    }
}

fn main() {
    gather(&mut Field::zeros([4]));
}
