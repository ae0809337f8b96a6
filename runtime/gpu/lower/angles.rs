//! Reduces a huge angle by Payne and Hanek's method: of its product with 2/π, only the digits around the point count.
//!
//! Digits have 16 bits, so that a product of two fits a word.

use crate::gpu::ir::{Term, Ty};
use crate::value::op;

/// The digits of 2/π after the point.
const TWO_OVER_PI: [u16; 76] = [
    0xa2f9, 0x836e, 0x4e44, 0x1529, 0xfc27, 0x57d1, 0xf534, 0xddc0, 0xdb62, 0x9599, 0x3c43, 0x9041, 0xfe51,
    0x63ab, 0xdebb, 0xc561, 0xb724, 0x6e3a, 0x424d, 0xd2e0, 0x0649, 0x2eea, 0x09d1, 0x921c, 0xfe1d, 0xeb1c,
    0xb129, 0xa73e, 0xe882, 0x35f5, 0x2ebb, 0x4484, 0xe99c, 0x7026, 0xb45f, 0x7e41, 0x3991, 0xd639, 0x8353,
    0x39f4, 0x9c84, 0x5f8b, 0xbdf9, 0x283b, 0x1ff8, 0x97ff, 0xde05, 0x980f, 0xef2f, 0x118b, 0x5a0a, 0x6d1f,
    0x6d36, 0x7ecf, 0x27cb, 0x09b7, 0x4f46, 0x3f66, 0x9e5f, 0xea2d, 0x7527, 0xbac7, 0xebe5, 0xf17b, 0x3d07,
    0x39f7, 0x8a52, 0x92ea, 0x6bfb, 0x5fb1, 0x1f8d, 0x5d08, 0x5603, 0x3046, 0xfc7b, 0x6bab,
];

/// Gives the low bits of `n`, and `r`, where `a = n * π/2 + r` and `|r| <= π/4`. `a` is finite and at least 2^18, or
/// for an `f64` 2^40.
pub(super) fn reduce(a: Term) -> (Term, Term) {
    let (code, ty, bits) = (a.code, a.ty(), a.bits(a.ty().unsigned()));
    // The places after the point cover the float's digits, and the most that can cancel.
    let (fraction, bias, count, places, steps) =
        if ty == Ty::F32 { (23, 127, 3, 5, 3) } else { (52, 1023, 5, 9, 6) };

    // `a` is an integer of `count` digits, times 2^(16 * (shift - 1)).
    let shift = ((bits >> fraction).to(Ty::U32) - (bias + fraction - 16)) >> 4;
    let mut rest = (bits - (((shift << 4).to(bits.ty()) - 16) << fraction)).bits(ty);
    let mut digits = vec![code.u32(0); count];
    for k in (0..count).rev() {
        let unit = f64::from(1 << 16).powi(k as i32);
        let digit = (rest * a.number(1.0 / unit)).of(op::FLOOR);
        (digits[k], rest) = (digit.to(Ty::U32), rest - digit * a.number(unit));
    }

    let mut window: Vec<_> =
        [0, 0].into_iter().chain(TWO_OVER_PI).map(|digit| code.u32(digit.into())).collect();
    for step in (0..steps).rev().map(|k| 1 << k) {
        let moves = !(shift & step as u64).eq(0);
        window = (0..count + places + step - 1).map(|k| moves.pick(window[k + step], window[k])).collect();
    }

    let (mut product, mut carry) = (vec![code.u32(0); places + 1], code.u32(0));
    for place in (0..=places).rev() {
        let terms = || digits.iter().zip(&window[place..]).map(|(&own, &other)| own * other);
        let sum = terms().fold(carry, |sum, term| sum + (term & 0xffff));
        (product[place], carry) = (sum & 0xffff, terms().fold(sum >> 16, |carry, term| carry + (term >> 16)));
    }

    let rounds_up = product[1] >> 15;
    let digit = |place: usize| (product[place] ^ (rounds_up * 0xffff)).to(ty);
    let part =
        (1..=places).rev().fold(a.number(0.0), |sum, place| (sum + digit(place)) * a.number(1.0 / 65536.0));
    let r = part * a.number(std::f64::consts::FRAC_PI_2);
    (product[0] + rounds_up, rounds_up.eq(0).pick(r, -r))
}
