use fieldloom::prelude::*;

#[derive(Args)]
struct Target<'a> {
    cells: &'a mut Field<f32, 1>,
}

#[func]
impl Target<'_> {
    fn put(&mut self, i: i32) {
        self.cells[i] = 1.0;
    }
}

#[kernel]
fn fill(target: &mut Target) {
    for i in target.cells.indices() {
        target.put(i);
    }
}

fn main() {}
