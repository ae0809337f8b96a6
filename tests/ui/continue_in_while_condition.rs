use fieldloom::prelude::*;

#[func]
fn sum_without_two(limit: i32) -> i32 {
    let (mut n, mut sum) = (0, 0);
    'terms: while {
        n += 1;
        if n == 2 {
            continue 'terms;
        }
        n < limit
    } {
        sum += n;
    }
    sum
}

fn main() {}
