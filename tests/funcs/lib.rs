//! Functions and a kernel for callers in another crate.
//!
//! They lean on private items on purpose: a caller must not need to see what a body uses.

#![forbid(unsafe_code)]

use loom::prelude::*;

const HALVING_LIMIT: i32 = 3;

#[func]
fn square<T: Scalar>(x: T) -> T {
    x * x
}

/// Returns `x² + 1`.
#[func]
pub fn square_plus_one<T: Scalar>(x: T) -> T {
    square(x) + 1
}

/// Halves `x` until it is at most 3 and returns the number of halvings.
#[func]
pub fn halvings(x: i32) -> i32 {
    let mut rest = x;
    let mut count = 0;
    while rest > HALVING_LIMIT {
        rest /= 2;
        count += 1;
    }
    count
}

/// Functions that touch fields.
pub mod cells {
    use loom::prelude::*;

    /// Accumulates `amount` into `bins[bin]`.
    #[func]
    pub fn deposit(bins: &mut Field<i32, 1>, bin: i32, amount: i32) {
        bins[bin] += amount;
    }
}

/// Multiplies every cell by `factor`.
#[kernel]
pub fn scale<T: Scalar, const N: usize>(a: &mut Field<T, N>, factor: T) {
    for p in a.indices() {
        a[p] *= factor;
    }
}

/// Moves `value` part of the way to `goal`, further the larger it is.
#[func]
pub fn relax(value: &mut f64, goal: f64) {
    *value += (goal - *value) * value.tanh();
}
