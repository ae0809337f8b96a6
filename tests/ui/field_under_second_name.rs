use fieldloom::prelude::*;

#[kernel]
fn bump(out: &mut Field<i32, 1>) {
    let old = &mut &*out;
    for i in out.indices() {
        out[i] = old[i] + 1;
    }
}

fn main() {}
