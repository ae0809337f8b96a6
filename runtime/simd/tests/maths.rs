//! The inexact functions, against the scalar ones in double precision.

use super::samples::{Random, Sample};
use super::{lanes, map_pairs};
use crate::simd::{Floats, Isa, Maths};

for_each_isa!(f32_accuracy, f64_accuracy, lanes_are_independent, whole_results_are_exact);

trait Float: Sample + Maths + Into<f64> {
    const EPSILON: f64;
    const MIN_POSITIVE: f64;
    fn nearest(x: f64) -> Self;
}

impl Float for f32 {
    const EPSILON: f64 = f32::EPSILON as f64;
    const MIN_POSITIVE: f64 = f32::MIN_POSITIVE as f64;

    fn nearest(x: f64) -> Self {
        x as f32
    }
}

impl Float for f64 {
    const EPSILON: f64 = f64::EPSILON;
    const MIN_POSITIVE: f64 = f64::MIN_POSITIVE;

    fn nearest(x: f64) -> Self {
        x
    }
}

struct Function<T> {
    name: &'static str,
    run: fn(T, T) -> T,
}

fn functions<T: Maths>() -> Vec<Function<T>> {
    macro_rules! list {
        ($($unary:ident)*; $($binary:ident)*) => {
            vec![
                $(Function { name: stringify!($unary), run: |a: T, _| a.$unary() },)*
                $(Function { name: stringify!($binary), run: T::$binary },)*
            ]
        };
    }
    list! {
        rsqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10
        sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh;
        hypot powf atan2
    }
}

/// The error in units in the last place. A wrong sign, infinity or NaN is infinitely wrong.
fn ulps<T: Float>(got: T, expected: f64) -> f64 {
    let (got, rounded): (f64, f64) = (got.into(), T::nearest(expected).into());
    if !got.is_finite() || !rounded.is_finite() || expected == 0.0 && got == 0.0 {
        return if got.same(rounded) { 0.0 } else { f64::INFINITY };
    }
    if got.is_sign_negative() != expected.is_sign_negative() {
        return f64::INFINITY;
    }
    let binade = f64::from_bits(expected.to_bits() & f64::INFINITY.to_bits());
    (got - expected).abs() / (binade.max(T::MIN_POSITIVE) * T::EPSILON)
}

/// Also has pairs whose powers spread over the whole range, which independent samples seldom give.
fn pairs<T: Float>() -> Vec<(T, T)> {
    let (mut pairs, mut random) = (T::pairs(), Random::new());
    for k in (0..pairs.len()).step_by(2) {
        let base = pairs[k].1.abs();
        let ln_power = random.bits() as i64 as f64 / i64::MAX as f64 * T::MIN_POSITIVE.ln() * 1.1;
        pairs.push((base, T::nearest(ln_power / base.into().ln())));
    }
    pairs
}

/// `run` applies the function with that index in `functions`.
fn check_accuracy<T: Float>(run: impl Fn(usize, &[(T, T)]) -> Vec<T>) {
    let pairs = pairs::<T>();
    for (index, Function { name, run: reference }) in functions::<f64>().into_iter().enumerate() {
        let limit = if name == "rsqrt" { 2.0 } else { 4.0 };
        for (&(a, b), got) in pairs.iter().zip(run(index, &pairs)) {
            let expected = reference(a.into(), b.into());
            let error = ulps(got, expected);
            assert!(error <= limit, "{name} of {a:?} (and {b:?}) is {got:?}, {error} ulp from {expected:?}");
        }
    }
}

fn run<I: Isa, V: Floats<I>>(isa: I, index: usize, pairs: &[(V::Scalar, V::Scalar)]) -> Vec<V::Scalar> {
    let function = functions::<V>()[index].run;
    map_pairs(isa, pairs, &|a, b| lanes(function(a, b)))
}

fn f32_accuracy<I: Isa>(isa: I) {
    check_accuracy(|index, pairs| run::<I, I::F32>(isa, index, pairs));
}

fn f64_accuracy<I: Isa>(isa: I) {
    check_accuracy(|index, pairs| run::<I, I::F64>(isa, index, pairs));
}

#[test]
fn scalar_f32_accuracy() {
    check_accuracy(|index, pairs| {
        let function = functions::<f32>()[index].run;
        pairs.iter().map(|&(a, b)| function(a, b)).collect()
    });
}

/// A lane on its own takes the common paths, and among strangers the rare ones.
fn check_independence<I: Isa, V: Floats<I, Scalar: Float>>(isa: I) {
    let pairs = V::Scalar::pairs();
    let pairs = &pairs[pairs.len() - 256..];
    for (index, function) in functions::<V>().into_iter().enumerate() {
        for (&(a, b), mixed) in pairs.iter().zip(run::<I, V>(isa, index, pairs)) {
            let alone = lanes((function.run)(V::splat(isa, a), V::splat(isa, b)))[0];
            assert!(alone.same(mixed), "{} of {a:?} (and {b:?}) is {alone:?} or {mixed:?}", function.name);
        }
    }
}

fn lanes_are_independent<I: Isa>(isa: I) {
    check_independence::<I, I::F32>(isa);
    check_independence::<I, I::F64>(isa);
}

/// People floor such results, so being near is not enough.
fn check_whole_results<I: Isa, V: Floats<I, Scalar: Float>>(isa: I) {
    let of = |x: f64| V::splat(isa, V::Scalar::nearest(x));
    let value = |x: V| -> f64 { lanes(x)[0].into() };
    for k in 0..=10 {
        let (n, two_to_n) = (f64::from(k), f64::from(1 << k));
        assert_eq!(value(of(n).exp2()), two_to_n);
        assert_eq!(value(of(two_to_n).log2()), n);
        assert_eq!(value(of(10_u64.pow(k) as f64).log10()), n);
        assert_eq!(value(of(n * n * n).cbrt()), n);
        assert_eq!(value(of(2.0).powf(of(n))), two_to_n);
        assert_eq!(value(of(3.0 * n).hypot(of(4.0 * n))), 5.0 * n);
    }
    assert_eq!([of(0.0).exp(), of(0.0).cos(), of(0.0).cosh(), of(50.0).tanh()].map(value), [1.0; 4]);
}

fn whole_results_are_exact<I: Isa>(isa: I) {
    check_whole_results::<I, I::F32>(isa);
    check_whole_results::<I, I::F64>(isa);
}
