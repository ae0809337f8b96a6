//! Hyperbolic functions and their inverses.

use std::f64::consts::LN_2;

use super::{Exponent, Real, exp, exp_m1, ln_1p};

/// With `|x| = n * ln(2) + r` and `q = 4^-n`, both functions are `2^(n - 1) * (p * cosh(r) + p' * sinh(r))`,
/// where `p = 1 + sign * q` and `p' = 1 - sign * q`. That neither cancels badly nor overflows early.
#[inline(always)]
fn half_sum<V: Real>(x: V, sign: f64) -> V {
    let one = x.constant(1.0);
    let (n, r) = exp::reduce(exp::clamp(x.abs()));
    let z = r * r;
    // (sinh(r) - r) / r^3 for |r| < 0.3468.
    let sinh_tail = polynomial! { z: V,
        single: [0.16666667, 0.008333289, 0.00019905031],
        double: [
            0.16666666666666677, 0.008333333333321563, 0.00019841269886308678, 2.7557244014756544e-6,
            2.5109108255109176e-8,
        ],
    };
    // (cosh(r) - 1) / r^2 for |r| < 0.3468.
    let cosh_tail = polynomial! { z: V,
        single: [0.5, 0.041666266, 0.0013946294],
        double: [
            0.5, 0.04166666666666671, 0.001388888888886382, 2.4801587363610805e-5, 2.7557241645288274e-7,
            2.0924480694816374e-9,
        ],
    };
    let q = x.constant(sign).scale(Exponent::exactly(n.value.at_most(30.0) * x.constant(-2.0)));
    let rest = (one - q).mul_add(sinh_tail.mul_add(z * r, r), (one + q) * (cosh_tail * z));
    (one + q + rest).scale(Exponent::exactly(n.value - one))
}

#[inline(always)]
pub fn sinh<V: Real>(x: V) -> V {
    half_sum(x, -1.0).copysign(x)
}

#[inline(always)]
pub fn cosh<V: Real>(x: V) -> V {
    half_sum(x, 1.0)
}

#[inline(always)]
pub fn tanh<V: Real>(x: V) -> V {
    // From 20 on the result rounds to 1.
    let a = x.abs().at_most(20.0);
    let t = exp_m1(a + a);
    (t / (t + x.constant(2.0))).copysign(x)
}

/// `ln(1 + excess)`, or `ln(2a)` where `a` is so large that its square hides a 1 or overflows.
#[inline(always)]
fn ln_1p_or_doubled<V: Real>(excess: V, a: V) -> V {
    let large = a.either((1 << 13) as f64, (1 << 28) as f64).below(a);
    let ln = ln_1p(V::pick(large, a - a.constant(1.0), excess));
    V::pick(large, ln + a.constant(LN_2), ln)
}

#[inline(always)]
pub fn asinh<V: Real>(x: V) -> V {
    let (a, one) = (x.abs(), x.constant(1.0));
    let excess = a.mul_add(a / (one + a.mul_add(a, one).sqrt()), a);
    ln_1p_or_doubled(excess, a).copysign(x)
}

#[inline(always)]
pub fn acosh<V: Real>(x: V) -> V {
    let one = x.constant(1.0);
    let t = x - one;
    V::pick(x.below(one), x.constant(f64::NAN), ln_1p_or_doubled(t + t.mul_add(t, t + t).sqrt(), x))
}

#[inline(always)]
pub fn atanh<V: Real>(x: V) -> V {
    let a = x.abs();
    // 2a / (1 - a), arranged so that for small `a` the rounding errors fall on the smaller term.
    let excess = (a + a).mul_add(a / (x.constant(1.0) - a), a + a);
    let excess = V::pick(x.constant(1.0).below(a), x.constant(f64::NAN), excess);
    (ln_1p(excess) * x.constant(0.5)).copysign(x)
}
