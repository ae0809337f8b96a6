//! Transcendental functions in kernels, against std in `f64`.

use std::f64::consts::FRAC_PI_2;

use fieldloom::prelude::*;

use crate::support::*;

/// A function's name, the error allowed in ulp, and its reference.
type Function = (&'static str, u64, fn(f64, f64) -> f64);

/// In the order of the results of [`evaluate`].
const FUNCTIONS: [Function; 22] = [
    ("exp", 4, |x, _| x.exp()),
    ("exp2", 4, |x, _| x.exp2()),
    ("exp_m1", 4, |x, _| x.exp_m1()),
    ("ln", 4, |x, _| x.ln()),
    ("log2", 4, |x, _| x.log2()),
    ("log10", 4, |x, _| x.log10()),
    ("ln_1p", 4, |x, _| x.ln_1p()),
    ("sin", 4, |x, _| x.sin()),
    ("cos", 4, |x, _| x.cos()),
    ("tan", 4, |x, _| x.tan()),
    ("asin", 4, |x, _| x.asin()),
    ("acos", 4, |x, _| x.acos()),
    ("atan", 4, |x, _| x.atan()),
    ("sinh", 4, |x, _| x.sinh()),
    ("cosh", 4, |x, _| x.cosh()),
    ("tanh", 4, |x, _| x.tanh()),
    ("cbrt", 4, |x, _| x.cbrt()),
    ("rsqrt", 2, |x, _| x.sqrt().recip()),
    ("powi", 4, |x, _| x * x * x),
    ("powf", 4, f64::powf),
    ("atan2", 4, f64::atan2),
    ("hypot", 4, f64::hypot),
];

#[kernel]
fn evaluate<T: Real>(arguments: &Field<(T, T), 1>, out: &mut Field<[T; 22], 1>) {
    for i in out.indices() {
        let (x, y) = arguments[i];
        out[i] = [
            x.exp(),
            x.exp2(),
            x.exp_m1(),
            x.ln(),
            x.log2(),
            x.log10(),
            x.ln_1p(),
            x.sin(),
            x.cos(),
            x.tan(),
            x.asin(),
            x.acos(),
            x.atan(),
            x.sinh(),
            x.cosh(),
            x.tanh(),
            x.cbrt(),
            x.rsqrt(),
            x.powi(3),
            x.powf(y),
            x.atan2(y),
            x.hypot(y),
        ];
    }
}

fn arguments() -> Vec<(f64, f64)> {
    // Subnormals of both types, the edges of `exp`'s range, and angles that need a long reduction.
    let magnitudes = [
        0.0,
        1e-310,
        1e-40,
        1e-20,
        1e-8,
        0.5,
        0.999_999,
        1.0,
        1.000_001,
        2.0,
        3.0,
        88.5,
        89.3,
        103.0,
        709.5,
        710.3,
        744.0,
        1e5,
        1e9,
        1e22,
        3e38,
        1e300,
        f64::INFINITY,
    ];
    let special: Vec<f64> = magnitudes.into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]).collect();
    let mut cases = pairs(&special, &special);
    let centred = |k| f64::from(scrambled(k, 1 << 30)) / f64::from(1 << 29) - 1.0;
    for k in 0..500 {
        let (u, v) = (centred(2 * k), centred(2 * k + 1));
        cases.extend([(u, v), (20.0 * u, 20.0 * v), ((80.0 * u).exp(), v), (f64::from(k) * FRAC_PI_2, 3.0)]);
    }
    cases
}

/// `position` numbers the non-negative values of `T` in order, so that a difference counts ulp.
fn check<T: Real + Into<f64>>(narrow: fn(f64) -> T, position: fn(f64) -> u64) {
    let cases: Vec<(T, T)> = arguments().into_iter().map(|(x, y)| (narrow(x), narrow(y))).collect();
    let agrees = |actual: f64, expected: f64, tolerance| {
        if expected.is_finite() {
            let same_sign = actual.is_sign_negative() == expected.is_sign_negative();
            same_sign
                && actual.is_finite()
                && position(actual.abs()).abs_diff(position(expected.abs())) <= tolerance
        } else {
            same(&actual, &expected)
        }
    };
    each_device(|on| {
        for n in LENGTHS.map(|n| n.min(cases.len())) {
            let mut out = on.zeros([n]);
            evaluate(&on.line(&cases[..n]), &mut out);
            for (&(x, y), results) in cases.iter().zip(out.to_vec()) {
                let (x, y): (f64, f64) = (x.into(), y.into());
                for ((name, tolerance, reference), actual) in FUNCTIONS.into_iter().zip(results) {
                    let (actual, expected): (f64, f64) = (actual.into(), narrow(reference(x, y)).into());
                    assert!(
                        agrees(actual, expected, tolerance),
                        "{name} at ({x:e}, {y:e}) is {actual:e}, not {expected:e}"
                    );
                }
            }
        }
    });
}

#[test]
fn f32_functions_are_within_their_ulp() {
    check(|x| x as f32, |x| (x as f32).to_bits().into());
}

#[test]
fn f64_functions_are_within_their_ulp() {
    check(|x| x, f64::to_bits);
}
