use fieldloom::prelude::*;

#[func]
fn bump(pair: &mut (Option<i32>, Option<i32>)) {
    if let (Some(n), _) | (_, Some(n)) = pair {
        *n += 1;
    }
}

fn main() {}
