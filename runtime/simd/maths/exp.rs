//! Exponentials: `e^x = 2^n * e^r`, with `|r|` at most `ln(2) / 2`.

use std::f64::consts::{LN_2, LOG2_E};

use super::{Exponent, Real};

/// Limits `x` to just beyond where `e^x` overflows or rounds to zero.
#[inline(always)]
pub fn clamp<V: Real>(x: V) -> V {
    if const { V::SINGLE } { x.at_least(-104.0).at_most(90.0) } else { x.at_least(-746.0).at_most(711.0) }
}

/// Splits a clamped `x` into `n * ln(2) + r`.
#[inline(always)]
pub fn reduce<V: Real>(x: V) -> (Exponent<V>, V) {
    let n = Exponent::nearest(x, LOG2_E);
    let r = n.value.mul_add(x.constant(-LN_2), x);
    // What the rounded ln(2) lacks.
    (n, n.value.mul_add(x.either(1.9046542e-9, -2.3190468138462996e-17), r))
}

#[inline(always)]
fn exp_reduced<V: Real>(r: V) -> V {
    // (e^r - 1) / r for |r| < 0.3468.
    let slope = polynomial! { r: V,
        single: [0.9999997, 0.49999148, 0.16667639, 0.04189823, 0.008290255],
        double: [
            1.0, 0.5000000000000012, 0.16666666666666213, 0.041666666666517076, 0.008333333333550847,
            0.0013888888946571455, 0.0001984126943514097, 2.480149039076161e-5, 2.7557627579299073e-6,
            2.763112789758308e-7, 2.4991324001356887e-8,
        ],
    };
    slope.mul_add(r, r.constant(1.0))
}

#[inline(always)]
pub fn exp_m1_reduced<V: Real>(r: V) -> V {
    // (e^r - 1 - r) / r^2 for |r| < 0.3468.
    let curve = polynomial! { r: V,
        single: [0.49999997, 0.16666543, 0.0416672, 0.008366557, 0.0013882522],
        double: [
            0.5, 0.16666666666666677, 0.041666666666666505, 0.00833333333332164, 0.00138888888889627,
            0.0001984126988611355, 2.4801587172071932e-5, 2.7557244209459518e-6, 2.7557402877118917e-7,
            2.5109041459991542e-8, 2.087530923983733e-9,
        ],
    };
    curve.mul_add(r * r, r)
}

#[inline(always)]
pub fn exp<V: Real>(x: V) -> V {
    let (n, r) = reduce(clamp(x));
    exp_reduced(r).scale(n)
}

#[inline(always)]
pub fn exp2<V: Real>(x: V) -> V {
    let x = x.at_least((-V::BIAS - V::FRACTION - 2) as f64).at_most((V::BIAS + 1) as f64);
    let n = Exponent::nearest(x, 1.0);
    exp_reduced((x - n.value) * x.constant(LN_2)).scale(n)
}

#[inline(always)]
pub fn exp_m1<V: Real>(x: V) -> V {
    let (n, r) = reduce(clamp(x).at_least(-40.0));
    // 2^n * (e^r - 1 + 1 - 2^-n), so that nothing overflows before the result does.
    let offset = x.constant(1.0) - x.constant(1.0).scale(Exponent::exactly((-n.value).at_least(-60.0)));
    (exp_m1_reduced(r) + offset).scale(n).copysign(x)
}
