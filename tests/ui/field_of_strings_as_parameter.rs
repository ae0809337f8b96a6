use fieldloom::prelude::*;

#[kernel]
fn count(names: &Field<String, 1>) -> i32 {
    names.extent(0)
}

fn main() {}
