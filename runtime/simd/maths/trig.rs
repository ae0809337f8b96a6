//! Sine, cosine and tangent: `|x| = n * pi / 2 + r`, with `|r|` at most about `pi / 4`.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::{Real, Word};
use crate::simd::Maths;

struct Reduced<V: Real> {
    /// Has `n` in its low bits.
    quadrant: V::Word,
    sin: V,
    cos: V,
    /// Finite lanes too large for three floats' worth of pi.
    huge: V::Rare,
}

#[inline(always)]
fn reduce<V: Real>(x: V) -> Reduced<V> {
    let a = x.abs();
    let shifted = a.mul_add(x.constant(FRAC_2_PI), x.constant(V::ROUNDER));
    let n = shifted - x.constant(V::ROUNDER);
    let r = n.mul_add(x.constant(-FRAC_PI_2), a);
    let r = n.mul_add(x.either(4.371139e-8, -6.123233995736766e-17), r);
    let r = n.mul_add(x.either(1.7151245e-15, 1.4973849048591698e-33), r);
    let limit = x.either((1_u64 << 18) as f64, (1_u64 << 40) as f64);
    let huge = limit.rarely_below(a) & a.rarely_below(x.constant(f64::INFINITY));
    let (quadrant, r) = a.reduce_again(huge, shifted.word(), r);
    let z = r * r;
    // (sin(r) - r) / r^3 for |r| < 0.8.
    let sin_tail = polynomial! { z: V,
        single: [-0.16666654, 0.008332071, -0.00019503072],
        double: [
            -0.1666666666666662, 0.00833333333331984, -0.00019841269827729132, 2.7557312965296397e-6,
            -2.5050643643166793e-8, 1.5890127719261526e-10,
        ],
    };
    // (cos(r) - 1) / r^2 for |r| < 0.8.
    let cos_tail = polynomial! { z: V,
        single: [-0.5, 0.041666616, -0.001388651, 2.4367702e-5],
        double: [
            -0.5, 0.04166666666666642, -0.0013888888888856472, 2.480158728127802e-5, -2.755731239502522e-7,
            2.08754913966176e-9, -1.1348841221562219e-11,
        ],
    };
    Reduced {
        quadrant,
        sin: sin_tail.mul_then_add(z * r, r),
        cos: cos_tail.mul_then_add(z, x.constant(1.0)),
        huge,
    }
}

impl<V: Real> Reduced<V> {
    #[inline(always)]
    fn is_even(&self) -> V::Flags {
        let x = self.sin;
        // Moved into the exponent, the lowest bit gives 0 or 2.
        V::from_word((self.quadrant & x.integer(1)).shifted_left(x.integer(V::WIDTH - 2)))
            .same(x.constant(0.0))
    }

    #[inline(always)]
    fn sine(&self) -> V {
        let sign = V::from_word(self.quadrant.shifted_left(self.sin.integer(V::WIDTH - 2)));
        V::pick(self.is_even(), self.sin, self.cos).flip_sign(sign)
    }
}

#[inline(always)]
pub fn sin<V: Real>(x: V) -> V {
    let reduced = reduce(x);
    reduced.sine().flip_sign(x).redo(reduced.huge, x, x, |x, _| x.sin())
}

#[inline(always)]
pub fn cos<V: Real>(x: V) -> V {
    let mut reduced = reduce(x);
    reduced.quadrant = reduced.quadrant + x.integer(1);
    reduced.sine().redo(reduced.huge, x, x, |x, _| x.cos())
}

#[inline(always)]
pub fn tan<V: Real>(x: V) -> V {
    let reduced = reduce(x);
    let (even, sin, cos) = (reduced.is_even(), reduced.sin, reduced.cos);
    let ratio = V::pick(even, sin, -cos) / V::pick(even, cos, sin);
    ratio.flip_sign(x).redo(reduced.huge, x, x, |x, _| x.tan())
}
