//! The exact operations.

use super::samples::{Sample, all, masks};
use super::{lanes, map_pairs, vector};
use crate::simd::{Floats, Ints, Isa, Mask, Maths, Vector};

for_each_isa!(entries_return, masks_hold_bits, i32_lanes, i64_lanes, f32_lanes, f64_lanes, conversions);

/// Checks `on_vectors` against `on_scalars`, wherever that gives a value.
fn check<I: Isa, V: Vector<I, Scalar: Sample>, R: Sample>(
    isa: I,
    name: &str,
    on_vectors: &dyn Fn(V, V) -> Vec<R>,
    on_scalars: &dyn Fn(V::Scalar, V::Scalar) -> Option<R>,
) {
    let pairs = V::Scalar::pairs();
    for (&(a, b), got) in pairs.iter().zip(map_pairs(isa, &pairs, on_vectors)) {
        if let Some(expected) = on_scalars(a, b) {
            assert!(got.same(expected), "{name} of {a:?} and {b:?} is {got:?}, not {expected:?}");
        }
    }
}

/// Rows of `vector expression => scalar expression`, the latter with an optional guard.
macro_rules! table {
    (
        $isa:ident, $vector:ty, |$a:ident, $b:ident|
        $($got:expr => $expected:expr $(, if $guard:expr)?;)*
    ) => {$(
        #[allow(unused_variables)]
        check::<I, $vector, _>(
            $isa,
            stringify!($got),
            &|$a, $b| lanes::<I, _>($got),
            &|$a, $b| (true $(&& $guard)?).then(|| $expected),
        );
    )*};
}

/// A mask as zeros and ones, by way of its bits.
fn ones<I: Isa>(isa: I, mask: I::Mask) -> I::I32 {
    vector(isa, |l| (mask.bits() >> l & 1) as i32)
}

macro_rules! shared_table {
    ($isa:ident, $vector:ty) => {
        table! { $isa, $vector, |a, b|
            ones($isa, a.equal(b)) => (a == b) as i32;
            ones($isa, a.less(b)) => (a < b) as i32;
            ones($isa, a.less_equal(b)) => (a <= b) as i32;
            <$vector>::select(a.less(b), a, b) => if a < b { a } else { b };
            <$vector>::splat(a.isa(), 7 as _) => 7 as _;
        }
    };
}

macro_rules! int_test {
    ($test:ident, $vector:ty, $int:ident, $unsigned:ident) => {
        fn $test<I: Isa>(isa: I) {
            assert_eq!(lanes(<$vector>::iota(isa)), (0..I::LANES as $int).collect::<Vec<_>>());
            let shifts = <$vector>::splat(isa, $int::BITS as $int - 1);
            shared_table!(isa, $vector);
            table! { isa, $vector, |a, b|
                a + b => a.wrapping_add(b);
                a - b => a.wrapping_sub(b);
                a * b => a.wrapping_mul(b);
                a & b => a & b;
                a | b => a | b;
                a ^ b => a ^ b;
                ones(isa, a.less_unsigned(b)) => ((a as $unsigned) < b as $unsigned) as i32;
                a.min::<true>(b) => a.min(b);
                a.max::<true>(b) => a.max(b);
                a.min::<false>(b) => (a as $unsigned).min(b as $unsigned) as $int;
                a.max::<false>(b) => (a as $unsigned).max(b as $unsigned) as $int;
                a.shift_left(b & shifts) => a.wrapping_shl(b as u32);
                a.shift_right::<true>(b & shifts) => a.wrapping_shr(b as u32);
                a.shift_right::<false>(b & shifts) => (a as $unsigned).wrapping_shr(b as u32) as $int;
                a.divide::<true>(b) => a.wrapping_div(b), if b != 0;
                a.divide::<false>(b) => (a as $unsigned / b as $unsigned) as $int, if b != 0;
            }
        }
    };
}
int_test!(i32_lanes, I::I32, i32, u32);
int_test!(i64_lanes, I::I64, i64, u64);

macro_rules! float_test {
    ($test:ident, $vector:ty, $float:ident) => {
        fn $test<I: Isa>(isa: I) {
            for lane in 0..I::LANES {
                let x: $vector = vector(isa, |l| if l == lane { 1000.0 } else { 1.0 });
                assert_eq!(x.sum(), 999.0 + I::LANES as $float);
            }
            shared_table!(isa, $vector);
            table! { isa, $vector, |a, b|
                a + b => a + b;
                a - b => a - b;
                a * b => a * b;
                a / b => a / b;
                -a => -a;
                a.to_bits() => a.to_bits().cast_signed();
                <$vector>::from_bits(a.to_bits()) => a;
                a.mul_add(b, -(a * b)) => a.mul_add(b, -(a * b));
                a.mul_then_add(b, a) => a.mul_add(b, a);
                a.abs() => a.abs();
                a.signum() => a.signum();
                a.copysign(b) => a.copysign(b);
                // Either of two zeros may be chosen.
                a.min(b) => a.min(b), if a != 0.0 || b != 0.0;
                a.max(b) => a.max(b), if a != 0.0 || b != 0.0;
                a.floor() => a.floor();
                a.ceil() => a.ceil();
                a.trunc() => a.trunc();
                a.round() => a.round();
                a.round_ties_even() => a.round_ties_even();
                a.sqrt() => a.sqrt();
                a.rem(b) => a % b;
            }
        }
    };
}
float_test!(f32_lanes, I::F32, f32);
float_test!(f64_lanes, I::F64, f64);

fn conversions<I: Isa>(isa: I) {
    table! { isa, I::F32, |a, b|
        I::f32_to_f64(a) => a as f64;
        I::f32_to_i32(a) => a as i32;
        I::f32_to_u32(a) => a as u32 as i32;
    }
    table! { isa, I::F64, |a, b|
        I::f64_to_f32(a) => a as f32;
        I::f64_to_i32(a) => a as i32;
    }
    table! { isa, I::I32, |a, b|
        I::i32_to_f32(a) => a as f32;
        I::u32_to_f32(a) => a as u32 as f32;
        I::i32_to_f64(a) => a as f64;
        I::u32_to_f64(a) => a as u32 as f64;
        I::i32_to_i64(a) => a as i64;
        I::u32_to_i64(a) => a as u32 as i64;
    }
    table! { isa, I::I64, |a, b|
        I::i64_to_i32(a) => a as i32;
    }
}

fn masks_hold_bits<I: Isa>(isa: I) {
    assert_eq!(I::Mask::splat(isa, true).bits(), all::<I>());
    assert_eq!(I::Mask::splat(isa, false).bits(), 0);
    assert_eq!(I::Mask::from_bits(isa, u32::MAX).bits(), all::<I>());
    let masks = masks::<I>();
    for (&a, &b) in masks.iter().zip(masks.iter().rev()) {
        let (x, y) = (I::Mask::from_bits(isa, a), I::Mask::from_bits(isa, b));
        assert_eq!((x.bits(), x.any(), (!x).bits()), (a, a != 0, !a & all::<I>()));
        assert_eq!([(x & y).bits(), (x | y).bits(), (x ^ y).bits()], [a & b, a | b, a ^ b]);
    }
}

fn entries_return<I: Isa>(isa: I) {
    assert_eq!([isa.op(|| 1), isa.body(|| 2), isa.apart(|| 3)], [1, 2, 3]);
}
