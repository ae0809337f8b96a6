//! Inverse sine, cosine and tangent.

use std::f64::consts::FRAC_PI_2;

use super::Real;

/// `turns * pi / 2 - angle`, including what the rounded pi lacks.
#[inline(always)]
fn right_angles_minus<V: Real>(turns: f64, angle: V) -> V {
    let lack = angle.either(turns * -4.371139e-8, turns * 6.123233995736766e-17);
    angle.constant(turns * FRAC_PI_2) - angle + lack
}

/// Flags the lanes where `|x| < 1/2`. Gives `asin|x|` in those, and `acos|x|` in the others.
#[inline(always)]
fn reduce<V: Real>(x: V) -> (V::Flags, V) {
    let (a, half) = (x.abs(), x.constant(0.5));
    let small = a.below(half);
    // acos(a) = 2 asin(sqrt((1 - a) / 2)).
    let z = V::pick(small, a * a, a.mul_add(-half, half));
    let s = V::pick(small, a, z.sqrt());
    // (asin(s) - s) / s^3 for s <= 1/2.
    let tail = polynomial! { z: V,
        single: [0.16666754, 0.074952416, 0.045477092, 0.024147645, 0.04221848],
        double: [
            0.16666666666665383, 0.0750000000034301, 0.04464285682350551, 0.030381959330434787,
            0.022371753541392064, 0.017359770843269208, 0.013884601049005008, 0.012173262367839768,
            0.006510927226078482, 0.01957370090473089, -0.016293744949048505, 0.0319587349534003,
        ],
    };
    let angle = tail.mul_add(z * s, s);
    (small, V::pick(small, angle, angle + angle))
}

#[inline(always)]
pub fn asin<V: Real>(x: V) -> V {
    let (small, angle) = reduce(x);
    V::pick(small, angle, right_angles_minus(1.0, angle)).copysign(x)
}

#[inline(always)]
pub fn acos<V: Real>(x: V) -> V {
    let (small, angle) = reduce(x);
    let large = V::pick(x.below(x.constant(0.0)), right_angles_minus(2.0, angle), angle);
    V::pick(small, right_angles_minus(1.0, angle.copysign(x)), large)
}

/// The angle whose tangent is `t`, or `1 / t` in the lanes that are `steep`.
#[inline(always)]
fn first_quadrant<V: Real>(t: V, steep: V::Flags) -> V {
    let z = t * t;
    // (atan(t) - t) / t^3 for t <= 1.
    let tail = polynomial! { z: V,
        single: [
            -0.33333153, 0.19993773, -0.14211056, 0.10666008, -0.075522244, 0.043212008, -0.01636803,
            0.0029207203,
        ],
        double: [
            -0.3333333333333307, 0.19999999999951487, -0.14285714282576564, 0.11111111007067473,
            -0.09090907003705812, 0.07692279847503293, -0.06666404123967726, 0.05880528207262959,
            -0.0525352029724169, 0.04722328144089273, -0.042191945392739925, 0.03664222985254432,
            -0.029904367099671134, 0.021985482510152622, -0.013901157219618765, 0.007196929435619962,
            -0.0028851397342741585, 0.0008314006629299147, -0.00015217808209522, 1.322681410443108e-5,
        ],
    };
    let angle = tail.mul_add(z * t, t);
    V::pick(steep, right_angles_minus(1.0, angle), angle)
}

#[inline(always)]
pub fn atan<V: Real>(x: V) -> V {
    let (a, one) = (x.abs(), x.constant(1.0));
    let steep = one.below(a);
    first_quadrant(V::pick(steep, one / a, a), steep).copysign(x)
}

#[inline(always)]
pub fn atan2<V: Real>(y: V, x: V) -> V {
    let (rise, run, zero, one) = (y.abs(), x.abs(), x.constant(0.0), x.constant(1.0));
    let steep = run.below(rise);
    let t = V::pick(steep, run, rise) / V::pick(steep, rise, run);
    // Two zeros and two infinities have an angle, though they have no quotient.
    let t = V::pick(rise.same(run), V::pick(run.same(zero), zero, one), t);
    let angle = first_quadrant(t, steep);
    V::pick(one.copysign(x).below(zero), right_angles_minus(2.0, angle), angle).copysign(y)
}
