//! The Box–Muller transform, with the same bits on every device.
//!
//! The language's `ln` and `sin` differ between devices, and so does a product written in a sum. So the
//! functions here are series, and each product that could round is named before it is added.

use crate::func;
use crate::value::Real;

/// A standard normal number, from independent uniform ones in `(0, 1]` and `[-1, 1]`.
#[func]
pub(super) fn box_muller<T: Real>(u: T, side: T) -> T {
    (-2 * ln(u)).sqrt() * sin(side * (T::PI / 2))
}

/// For `x` that is a positive normal `f32`.
#[func]
#[inline(always)]
fn ln<T: Real>(x: T) -> T {
    let exponent = ((x as f32 * std::f32::consts::SQRT_2).to_bits() >> 23) as i32 - 127;
    let near_one = x * f32::from_bits(((127 - exponent) as u32) << 23) as T;
    // ln m = 2 atanh z, and |z| < 0.172.
    let z = (near_one - 1) / (near_one + 1);
    let (mut sum, square) = (T::ZERO, z * z);
    #[unroll]
    for k in (0..const { if size_of::<T>() == 4 { 5 } else { 11 } }).rev() {
        let higher = sum * square;
        sum = higher + 2 / (2 * k + 1) as T;
    }
    let (whole, rest) = (exponent as T * 0.693_147_180_559_945_3, z * sum);
    whole + rest
}

/// For `|x| <= π / 2`.
#[func]
#[inline(always)]
fn sin<T: Real>(x: T) -> T {
    let (mut sum, square) = (T::ONE, x * x);
    #[unroll]
    for k in (1..const { if size_of::<T>() == 4 { 7 } else { 11 } }).rev() {
        let higher = sum * (square * (1 / (2 * k * (2 * k + 1)) as T));
        sum = 1 - higher;
    }
    x * sum
}
