//! Cube roots and lengths.

use super::{Exponent, Real, log};

/// One Newton step from `y` towards the cube root of `cube`.
#[inline(always)]
fn refine_cbrt<V: Real>(y: V, cube: V) -> V {
    let square = y * y;
    (square.mul_add(y, -cube) / square).mul_add(y.constant(-1.0 / 3.0), y)
}

#[inline(always)]
pub fn cbrt<V: Real>(x: V) -> V {
    let (m, e) = log::split(x.abs());
    // |x| = m * 2^k * 8^n, where k is -1, 0 or 1.
    let n = Exponent::nearest(e, 1.0 / 3.0);
    let k = n.value.mul_add(x.constant(-3.0), e);
    // 2^k and its cube root, as parabolas through the three values.
    let cube = m * polynomial!(k, [1.0, 0.75, 0.25]);
    let factor = polynomial!(k, [1.0, 0.23311026, 0.026810788]);
    // cbrt(m) for 0.707 < m < 1.415, to five digits.
    let estimate = polynomial! { m,
        [0.4516672, 0.90481764, -0.5356295, 0.21693704, -0.0377881]
    };
    let mut root = refine_cbrt(estimate * factor, cube);
    if const { !V::SINGLE } {
        root = refine_cbrt(root, cube);
    }
    // Zeros, infinities and NaN are their own roots.
    V::pick(e.abs().below(x.constant(f64::INFINITY)), root.scale(n).copysign(x), x)
}

const fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

#[inline(always)]
pub fn hypot<V: Real>(x: V, y: V) -> V {
    let (a, b, one, infinity) = (x.abs(), y.abs(), x.constant(1.0), x.constant(f64::INFINITY));
    // Scaling by a power of two keeps the larger square from overflowing or losing digits.
    let large = x.either(two_to(50), two_to(400)).below(a + b);
    let small = (a + b).below(x.either(two_to(-50), two_to(-400)));
    let (up, down) = (x.either(two_to(100), two_to(600)), x.either(two_to(-100), two_to(-600)));
    let scale = V::pick(large, down, V::pick(small, up, one));
    let (x, y) = (a * scale, b * scale);
    let length = x.mul_add(x, y * y).sqrt() * V::pick(large, up, V::pick(small, down, one));
    // An infinite side wins over a NaN.
    V::pick(a.same(infinity), a, V::pick(b.same(infinity), b, length))
}
