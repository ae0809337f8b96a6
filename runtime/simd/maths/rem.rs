//! The exact remainder of a truncated division.

use super::Real;
use crate::simd::Maths;

#[inline(always)]
pub fn rem<V: Real>(x: V, y: V) -> V {
    let (a, b, zero) = (x.abs(), y.abs(), x.constant(0.0));
    // While floats can count that far, the rounded quotient is right or one too large. Either way the
    // remainder is representable, so the fused operation finds it exactly.
    let quotient = (a / b).trunc();
    let rest = quotient.mul_add(-b, a);
    let rest = V::pick(rest.below(zero), rest + b, rest);
    // An infinite divisor would give NaN.
    let rest = V::pick(a.below(b), a, rest);
    let has_remainder = a.rarely_below(x.constant(f64::INFINITY)) & zero.rarely_below(b);
    let huge = x.constant((1_i64 << V::FRACTION) as f64).rarely_below(quotient) & has_remainder;
    rest.copysign(x).redo(huge, x, y, Maths::rem)
}
