use fieldloom::prelude::*;

#[kernel]
fn first_large(a: &Field<i32, 1>, b: &Field<i32, 1>, out: &mut Field<i32, 1>) {
    for i in out.indices() {
        out[i] = match Some((a[i], b[i])) {
            Some((x, _) | (_, x)) if x > 5 => x,
            _ => -1,
        };
    }
}

fn main() {}
