//! Logarithms: `ln(x) = e * ln(2) + ln(m)`, with `m` between `sqrt(1/2)` and `sqrt(2)`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::{Flags, Real, Word};

/// Splits a positive normal `x` into `(m, e)`. Any other `x` still gives an `m` in range.
#[inline(always)]
fn split_normal<V: Real>(x: V) -> (V, V) {
    let lowest = x.constant(FRAC_1_SQRT_2).word();
    let above = x.word() - lowest;
    let m = V::from_word((above & x.integer((1 << V::FRACTION) - 1)) + lowest);
    (m, V::from_small(above.shifted_right(x.integer(V::FRACTION))))
}

/// Splits `x` into `(m, e)`, with `x = m * 2^e`. Where the logarithm is infinite or NaN, so is `e`.
#[inline(always)]
pub fn split<V: Real>(x: V) -> (V, V) {
    let (zero, infinity) = (x.constant(0.0), x.constant(f64::INFINITY));
    let least = x.integer(1 << V::FRACTION);
    let span = infinity.word() - least - x.integer(1);
    if !span.is_below_unsigned(x.word() - least).may_be_set() {
        return split_normal(x);
    }
    rarely();
    let subnormal = x.below(V::from_word(least));
    let (m, e) = split_normal(V::pick(subnormal, x * x.constant((1_i64 << V::FRACTION) as f64), x));
    let e = V::pick(subnormal, e - x.constant(V::FRACTION as f64), e);
    let not_positive = V::pick(x.same(zero), -infinity, x.constant(f64::NAN));
    (m, V::pick(zero.below(x), V::pick(x.below(infinity), e, x), not_positive))
}

/// Marks a branch as unlikely.
#[cold]
#[inline(always)]
fn rarely() {}

#[inline(always)]
fn ln_reduced<V: Real>(m: V) -> V {
    let f = m - m.constant(1.0);
    if const { V::SINGLE } {
        // (ln(1 + f) - f) / f^2 for -0.293 < f < 0.415.
        let curve = polynomial! { f,
            [-0.4999999, 0.3333395, -0.25001755, 0.19962074, -0.16570507, 0.14917953, -0.14307535, 0.08734926]
        };
        return curve.mul_add(f * f, f);
    }
    // In double precision a division is cheaper than the terms it saves: ln(m) = 2 atanh(s), 2s = f - sf.
    let s = f / (m + m.constant(1.0));
    let z = s * s;
    // (2 atanh(s) - 2s) / s^3 for |s| < 0.1716.
    let tail = polynomial! { z,
        [
            0.6666666666666735, 0.3999999999941112, 0.28571428743256416, 0.22222198476620683,
            0.1818356970753785, 0.1531390405454455, 0.14797499771635658,
        ]
    };
    tail.mul_add(z, -f).mul_add(s, f)
}

#[inline(always)]
pub fn ln<V: Real>(x: V) -> V {
    let (m, e) = split(x);
    e.mul_add(x.constant(LN_2), ln_reduced(m))
}

#[inline(always)]
pub fn log2<V: Real>(x: V) -> V {
    let (m, e) = split(x);
    ln_reduced(m).mul_add(x.constant(LOG2_E), e)
}

#[inline(always)]
pub fn log10<V: Real>(x: V) -> V {
    let (m, e) = split(x);
    // What the rounded log10(2) lacks makes powers of ten come out whole. The limits keep an infinite `e`
    // from cancelling itself.
    let lack = e.at_least(-2000.0).at_most(2000.0) * x.either(-1.4320989e-8, -2.8037281277851704e-18);
    e.mul_add(x.constant(LOG10_2), ln_reduced(m).mul_add(x.constant(LOG10_E), lack))
}

#[inline(always)]
pub fn ln_1p<V: Real>(x: V) -> V {
    let one = x.constant(1.0);
    let sum = x + one;
    // What rounding the sum lost. `min` drops the NaN that a zero or infinite sum gives.
    let lost = ((x - (sum - one)) / sum).min(one);
    (ln(sum) + lost).copysign(x)
}
