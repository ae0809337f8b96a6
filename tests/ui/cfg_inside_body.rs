use fieldloom::prelude::*;

#[kernel]
fn mark(a: &mut Field<i32, 1>) {
    for i in a.indices() {
        #[cfg(windows)]
        continue;
        a[i] = 1;
    }
}

fn main() {}
