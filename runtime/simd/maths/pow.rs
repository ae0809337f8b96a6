//! Powers: `|x|^y = exp(y * ln|x|)`.
//!
//! The exponential magnifies the logarithm's error up to 745 times, so the logarithm and the product are
//! each kept as a sum of a high and a low float.

use super::{Real, exp, log};

/// `a + b` and its rounding error, where `a` is zero or the larger.
#[inline(always)]
fn exact_sum<V: Real>(a: V, b: V) -> (V, V) {
    let sum = a + b;
    (sum, b - (sum - a))
}

/// `a * b` and its rounding error.
#[inline(always)]
fn exact_product<V: Real>(a: V, b: V) -> (V, V) {
    let product = a * b;
    (product, a.mul_add(b, -product))
}

/// `ln(x)` with a dozen extra bits. The low part is meaningless where the high part is not finite.
#[inline(always)]
fn long_ln<V: Real>(x: V) -> (V, V) {
    let (m, e) = log::split(x);
    let (one, two) = (x.constant(1.0), x.constant(2.0));

    // ln(m) = 2 atanh(s) = 2s + s^3 * k, with s = f / (2 + f).
    let f = m - one;
    let (divisor, divisor_low) = exact_sum(two, f);
    let inverse = one / divisor;
    let s = f * inverse;
    let s_low = (-s).mul_add(divisor_low, (-s).mul_add(divisor, f)) * inverse;

    let (z, z_low) = exact_product(s, s);
    let (cube, cube_low) = exact_product(z, s);
    let cube_low = z_low.mul_add(s, cube_low);
    // (k - 2/3) / s^2 for |s| < 0.1716.
    let tail = polynomial! { z: V,
        single: [0.40000153, 0.28547084, 0.23419814],
        double: [
            0.3999999999999998, 0.2857142857144522, 0.22222222217510607, 0.18181818873489616,
            0.15384556654187112, 0.13336325769874366, 0.11674648776072426, 0.11990428624939482,
        ],
    };
    let two_thirds_low = x.either(-1.9868216e-8, 3.700743415417188e-17);
    let (k, k_low) = exact_sum(x.constant(2.0 / 3.0), tail.mul_add(z, two_thirds_low));
    let (term, term_low) = exact_product(cube, k);
    let term_low = cube.mul_add(k_low, cube_low.mul_add(k, term_low));
    // `s_low` enters through the derivative, 2 / (1 - s^2).
    let low = (s_low + s_low).mul_add(z.mul_add(z, z) + one, term_low);
    let (ln_m, ln_m_low) = exact_sum(s + s, term);

    // The high part of ln(2) is short enough for its product with `e` to be exact.
    let ln_2 = x.either(45426.0 / (1_u64 << 16) as f64, 3048493539143.0 / (1_u64 << 42) as f64);
    let (high, high_low) = exact_sum(e * ln_2, ln_m);
    (high, e.mul_add(x.either(1.4286068e-6, 5.497923018708371e-14), high_low + (ln_m_low + low)))
}

#[inline(always)]
pub fn powf<V: Real>(x: V, y: V) -> V {
    let (zero, one) = (x.constant(0.0), x.constant(1.0));
    let base = x.abs();
    let (ln, ln_low) = long_ln(base);
    let (product, product_low) = exact_product(y, ln);
    // Far out of range, the low part could be large or NaN.
    let low = V::pick(product.abs().below(x.constant(1000.0)), y.mul_add(ln_low, product_low), zero);
    let (n, r) = exp::reduce(exp::clamp(product));
    let size = (exp::exp_m1_reduced(r + low) + one).scale(n);
    let size = V::pick(y.same(zero), one, V::pick(base.same(one), one, size));

    let odd = (y * x.constant(0.5)).trunc().mul_add(x.constant(-2.0), y).abs().same(one);
    let whole_power = V::pick(odd, size.copysign(x), size);
    let negative_base = V::pick(base.below(x.constant(f64::INFINITY)), x.constant(f64::NAN), size);
    V::pick(y.trunc().same(y), whole_power, V::pick(x.below(zero), negative_base, size))
}
