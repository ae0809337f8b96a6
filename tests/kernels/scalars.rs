//! Operators, methods and casts of every scalar type, against std.

use fieldloom::prelude::*;

use crate::support::*;

#[kernel]
fn arithmetic<T: Scalar>(a: &Field<T, 1>, operator: u8, b: &Field<T, 1>, out: &mut Field<T, 1>) {
    for i in out.indices() {
        out[i] = match operator {
            0 => a[i] + b[i],
            1 => a[i] - b[i],
            2 => a[i] * b[i],
            3 => a[i] / b[i],
            _ => a[i] % b[i],
        };
    }
}

fn apply_operator<T: Scalar>(on: &Target, operator: u8, cases: &[(T, T)]) -> Field<T, 1> {
    let a = on.field([cases.len()], |[i]| cases[i as usize].0);
    let b = on.field([cases.len()], |[i]| cases[i as usize].1);
    let mut out = on.zeros([cases.len()]);
    arithmetic(&a, operator, &b, &mut out);
    out
}

/// An integer operator of std that returns the wrapped result, and whether it wrapped.
type Overflowing<T> = fn(T, T) -> (T, bool);

fn check_integer_operators<T>(values: &[T], zero: T, operators: [Overflowing<T>; 5])
where
    T: Scalar + PartialEq + std::fmt::Debug,
{
    let overflows =
        ["add with overflow", "subtract with overflow", "multiply with overflow", "overflow", "overflow"];
    each_device(|on| {
        for ((operator, reference), overflow) in (0..).zip(operators).zip(overflows) {
            let mut cases = pairs(values, values);
            if operator >= 3 {
                assert_faults(&["zero"], || apply_operator(on, operator, &[(values[1], zero)]));
                cases.retain(|&(_, y)| y != zero);
            }
            if on.is_checked() {
                for &case in cases.iter().filter(|&&(x, y)| reference(x, y).1).take(3) {
                    assert_faults(&[overflow], || apply_operator(on, operator, &[case]));
                }
                cases.retain(|&(x, y)| !reference(x, y).1);
            }
            for n in LENGTHS.map(|n| n.min(cases.len())) {
                assert_cells(&apply_operator(on, operator, &cases[..n]), |[i]| {
                    let (x, y) = cases[i as usize];
                    reference(x, y).0
                });
            }
        }
    });
}

type Casts = ((i8, i16, i32, i64), (u8, u16, u32, u64), (f32, f64));

macro_rules! casts_from {
    ($t:ident) => {
        mirrored! {
            fn casts(x: $t, flag: bool) -> (Casts, $t) {
                let signed = (x as i8, x as i16, x as i32, x as i64);
                let unsigned = (x as u8, x as u16, x as u32, x as u64);
                ((signed, unsigned, (x as f32, x as f64)), flag as u8 as $t)
            }
        }

        #[test]
        fn casts_to_every_type_match_as() {
            casts::check(&pairs(&values(), &[false, true]));
        }
    };
}

macro_rules! integer_tests {
    ($module:ident, $t:ident) => {
        mod $module {
            use super::*;

            fn values() -> Vec<$t> {
                let small = [0, 1, 2, 3, 7, 100, -1, -2, -7, -100];
                // The last two round differently when they reach `f32` by way of `f64`, or of a signed type.
                let wide =
                    [255, 256, 65_537, (1 << 24) + 1, 1 << 31, (1 << 53) + 1, (1 << 60) + (1 << 36) + 1];
                let wide = wide.into_iter().chain([i64::MIN + (1 << 39) + 1]);
                let limits = [$t::MIN, $t::MIN + 1, $t::MAX / 2, $t::MAX - 1, $t::MAX];
                small.into_iter().chain(wide).map(|x: i64| x as $t).chain(limits).collect()
            }

            #[test]
            fn operators_wrap_on_cpu_and_panic_on_checked() {
                let operators: [Overflowing<$t>; 5] = [
                    $t::overflowing_add,
                    $t::overflowing_sub,
                    $t::overflowing_mul,
                    $t::overflowing_div,
                    $t::overflowing_rem,
                ];
                check_integer_operators(&values(), 0, operators);
            }

            mirrored! {
                fn methods(x: $t, y: $t) -> ([$t; 20], [u32; 3], [bool; 6]) {
                    let shift = (y as u32) % $t::BITS;
                    let divisor = (y / 2) | 2;
                    let divisor = if x == $t::MIN { 3 } else { divisor };
                    let results = [
                        x & y,
                        x | y,
                        x ^ y,
                        !x,
                        x << shift,
                        x >> shift,
                        x.min(y),
                        x.max(y),
                        x.clamp(2, 100),
                        x.wrapping_add(y),
                        x.wrapping_sub(y),
                        x.wrapping_mul(y),
                        x.wrapping_neg(),
                        x.saturating_add(y),
                        x.saturating_sub(y),
                        x.rotate_left(shift),
                        x.rotate_right(shift),
                        x.div_euclid(divisor),
                        x.rem_euclid(divisor),
                        (x % 4).pow(shift % 5),
                    ];
                    let counts = [x.count_ones(), x.leading_zeros(), x.trailing_zeros()];
                    (results, counts, [x == y, x != y, x < y, x <= y, x > y, x >= y])
                }
            }

            #[test]
            fn bit_operators_comparisons_and_methods_match_std() {
                methods::check(&pairs(&values(), &values()));
            }

            casts_from!($t);
        }
    };
}

integer_tests!(of_i8, i8);
integer_tests!(of_i16, i16);
integer_tests!(of_i32, i32);
integer_tests!(of_i64, i64);
integer_tests!(of_u8, u8);
integer_tests!(of_u16, u16);
integer_tests!(of_u32, u32);
integer_tests!(of_u64, u64);

macro_rules! float_tests {
    ($module:ident, $t:ident) => {
        mod $module {
            use super::*;

            fn values() -> Vec<$t> {
                // Ties for rounding, and both sides of each integer type's limits.
                let ordinary = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 127.9, 128.0, 255.5, 256.0, 32_768.0, 65_536.0];
                let powers = [23, 31, 32, 52, 63, 64].map(|k| (1u128 << k) as $t);
                let limits = [$t::MIN_POSITIVE / 4.0, $t::MAX, $t::INFINITY, $t::next_down(0.5)];
                let below = powers.map($t::next_down);
                let positive = ordinary.into_iter().chain(powers).chain(below).chain(limits);
                positive.flat_map(|x: $t| [x, -x]).chain([$t::NAN]).collect()
            }

            #[test]
            fn operators_follow_ieee() {
                let cases = pairs(&values(), &values());
                let operators: [fn($t, $t) -> $t; 5] =
                    [|x, y| x + y, |x, y| x - y, |x, y| x * y, |x, y| x / y, |x, y| x % y];
                each_device(|on| {
                    for (operator, reference) in (0..).zip(operators) {
                        let results = apply_operator(on, operator, &cases).to_vec();
                        for (&(x, y), actual) in cases.iter().zip(results) {
                            let expected = reference(x, y);
                            let both_nan = actual.is_nan() && expected.is_nan();
                            assert!(
                                both_nan || actual.to_bits() == expected.to_bits(),
                                "operator {operator} on {x:?} and {y:?} gave {actual:?}, not {expected:?}"
                            );
                        }
                    }
                });
            }

            mirrored! {
                fn methods(x: $t, y: $t) -> ([$t; 16], [bool; 6], [bool; 3]) {
                    // `min` and `max` may return either of two zeros; adding zero makes both positive.
                    let results = [
                        -x,
                        x.abs(),
                        x.signum(),
                        x.copysign(y),
                        x.floor(),
                        x.ceil(),
                        x.round(),
                        x.trunc(),
                        x.fract(),
                        x.sqrt(),
                        x.recip(),
                        x.min(y) + 0.0,
                        x.max(y) + 0.0,
                        x.clamp(-1.0, 2.0),
                        x.mul_add(y, -1.0),
                        x.rem_euclid(y),
                    ];
                    let comparisons = [x == y, x != y, x < y, x <= y, x > y, x >= y];
                    (results, comparisons, [x.is_nan(), x.is_finite(), x.is_infinite()])
                }
            }

            #[test]
            fn comparisons_and_exact_methods_match_std() {
                methods::check(&pairs(&values(), &values()));
            }

            casts_from!($t);
        }
    };
}

float_tests!(of_f32, f32);
float_tests!(of_f64, f64);

mirrored! {
    fn signs(x: i32, y: i64) -> ([i32; 3], [i64; 3], [i8; 3]) {
        let narrow = (x % 100) as i8;
        ([-x, x.abs(), x.signum()], [-y, y.abs(), y.signum()], [-narrow, narrow.abs(), narrow.signum()])
    }
}

#[test]
fn signed_integers_negate() {
    signs::check(&pairs(&[0, 1, -1, -77, i32::MAX, -i32::MAX], &[0, 5, -5, 1 << 40, i64::MAX, -i64::MAX]));
}

mirrored! {
    fn assignments(x: i32, flag: bool) -> (i32, [bool; 5]) {
        let mut v = x;
        v += 7;
        v *= 13;
        v -= 2;
        v /= 3;
        v %= 1000;
        v <<= 3;
        v |= 5;
        v ^= x;
        v &= !2;
        v >>= 1;
        let odd = x % 2 != 0;
        let mut any = odd;
        any |= flag;
        (v + flag as i32, [odd & flag, any, odd ^ flag, !flag, odd == flag])
    }
}

#[test]
fn compound_assignments_and_bool_operators_match_rust() {
    assignments::check(&pairs(&Vec::from_iter(-40..40), &[false, true]));
}

#[kernel]
fn order_widened(x: &Field<i32, 1>, out: &mut Field<[bool; 4], 1>) {
    for i in x.indices() {
        let wide = x[i] as i64;
        out[i] = [wide <= 6, wide > -3, wide < 1 << 40, (x[i] as u64) < 7];
    }
}

#[test]
fn a_widened_number_is_ordered_against_constants() {
    crate::support::each_device(|on| {
        let mut out = on.zeros([16]);
        order_widened(&on.field([16], |[i]| i - 5), &mut out);
        crate::support::assert_cells(&out, |[i]| [i <= 11, i > 2, true, (5..12).contains(&i)]);
    });
}
