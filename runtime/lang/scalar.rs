//! The methods of numbers that are built from simpler ones. Each means what the standard library's does.

use crate::func;
use crate::value::{Integer, Real};

struct Width<T>(T);

impl<T> Width<T> {
    const BITS: u32 = 8 * size_of::<T>() as u32;
}

#[func]
pub fn fract<T: Real>(x: T) -> T {
    x - x.trunc()
}

#[func]
pub fn recip<T: Real>(x: T) -> T {
    1 / x
}

#[func]
pub fn to_degrees<T: Real>(x: T) -> T {
    x * (180.0 / std::f64::consts::PI) as T
}

#[func]
pub fn to_radians<T: Real>(x: T) -> T {
    x * (T::PI / 180)
}

#[func]
pub fn log<T: Real>(x: T, base: T) -> T {
    x.ln() / base.ln()
}

/// The loop's own pullback would need a stack.
#[func]
#[inline(always)]
fn powi_adjoint<T: Real>(x: T, n: i32, d: T) -> (T, i32) {
    let slope = n as T * powi(x, n.saturating_sub(1));
    (if n == 0 || slope == 0 && !d.is_finite() { 0 } else { d * slope }, 0)
}

#[func(adjoint = powi_adjoint)]
#[inline(always)]
pub fn powi<T: Real>(x: T, n: i32) -> T {
    let (mut power, mut square, mut left) = (T::ONE, x, n.unsigned_abs());
    loop {
        if left & 1 == 1 {
            power *= square;
        }
        left >>= 1;
        if left == 0 {
            break;
        }
        square *= square;
    }
    if n < 0 { 1 / power } else { power }
}

#[func]
#[inline(always)]
pub fn pow<T: Integer>(x: T, n: u32) -> T {
    let (mut power, mut square, mut left) = (T::ONE, x, n);
    loop {
        if left & 1 == 1 {
            power *= square;
        }
        left >>= 1;
        // The last square is not needed, and could overflow although the power does not.
        if left == 0 {
            break power;
        }
        square *= square;
    }
}

#[func]
pub fn wrapping_pow<T: Integer>(x: T, n: u32) -> T {
    let (mut power, mut square, mut left) = (T::ONE, x, n);
    while left > 0 {
        if left & 1 == 1 {
            power = power.wrapping_mul(square);
        }
        square = square.wrapping_mul(square);
        left >>= 1;
    }
    power
}

#[func]
pub fn wrapping_neg<T: Integer>(x: T) -> T {
    T::ZERO.wrapping_sub(x)
}

#[func]
pub fn wrapping_abs<T: Integer>(x: T) -> T {
    if x < 0 { x.wrapping_neg() } else { x }
}

#[func]
pub fn unsigned_abs<T: Integer>(x: T) -> T::Unsigned {
    x.wrapping_abs() as T::Unsigned
}

#[func]
pub fn abs_diff<T: Integer>(x: T, y: T) -> T::Unsigned {
    x.max(y).wrapping_sub(x.min(y)) as T::Unsigned
}

#[func]
pub fn wrapping_shl<T: Integer>(x: T, n: u32) -> T {
    x << (n & (Width::<T>::BITS - 1))
}

#[func]
pub fn wrapping_shr<T: Integer>(x: T, n: u32) -> T {
    x >> (n & (Width::<T>::BITS - 1))
}

#[func]
pub fn rotate_left<T: Integer>(x: T, n: u32) -> T {
    let bits = x as T::Unsigned;
    (bits.wrapping_shl(n) | bits.wrapping_shr(n.wrapping_neg())) as T
}

#[func]
pub fn rotate_right<T: Integer>(x: T, n: u32) -> T {
    x.rotate_left(n.wrapping_neg())
}

#[func]
pub fn count_zeros<T: Integer>(x: T) -> u32 {
    (!x).count_ones()
}

#[func]
pub fn ilog2<T: Integer>(x: T) -> u32 {
    assert!(x > 0, "`ilog2` needs a positive number, but got {x}");
    Width::<T>::BITS - 1 - x.leading_zeros()
}

#[func]
pub fn is_power_of_two<T: Integer>(x: T) -> bool {
    x > 0 && x & x.wrapping_sub(1) == 0
}

#[func]
pub fn next_power_of_two<T: Integer>(x: T) -> T {
    if x <= 1 { 1 } else { (T::ONE << (x - 1).ilog2()) * 2 }
}

#[func]
pub fn is_multiple_of<T: Integer>(x: T, y: T) -> bool {
    if y == 0 { x == 0 } else { x % y == 0 }
}

#[func]
pub fn div_ceil<T: Integer>(x: T, y: T) -> T {
    let rest = x % y;
    x / y + (rest != 0 && (rest > 0) == (y > 0)) as T
}

#[func]
pub fn is_negative<T: Integer>(x: T) -> bool {
    x < 0
}

#[func]
pub fn is_positive<T: Integer>(x: T) -> bool {
    x > 0
}

#[func]
pub fn is_nan<T: Real>(x: T) -> bool {
    x != x
}

#[func]
pub fn is_finite<T: Real>(x: T) -> bool {
    x.abs() < T::INFINITY
}

#[func]
pub fn is_infinite<T: Real>(x: T) -> bool {
    x.abs() == T::INFINITY
}

#[func]
pub fn is_normal<T: Real>(x: T) -> bool {
    x.is_finite() && x.abs() >= T::MIN_POSITIVE
}

#[func]
pub fn is_sign_negative<T: Real>(x: T) -> bool {
    T::ONE.copysign(x) < 0
}

#[func]
pub fn is_sign_positive<T: Real>(x: T) -> bool {
    !x.is_sign_negative()
}
