//! What the functions ask of a float, beyond [`Maths`]. It is a vector of lanes, or a value in a GPU's program.

use std::ops::{Add, BitAnd, BitXor, Sub};

use crate::simd::Maths;

/// Marks the lanes that need special care.
pub trait Flags: Copy + BitAnd<Output = Self> {
    fn may_be_set(self) -> bool;
}

/// The bits of a float, as a signed integer.
pub trait Word<F>:
    Copy + Add<Output = Self> + Sub<Output = Self> + BitAnd<Output = Self> + BitXor<Output = Self>
{
    fn shifted_left(self, by: Self) -> Self;
    fn shifted_right(self, by: Self) -> Self;
    fn is_below_unsigned(self, other: Self) -> F;
}

/// `f32` or `f64`. Methods that make a constant take `self` only for its context.
pub trait Real: Maths {
    type Lane: Maths;
    type Word: Word<Self::Rare>;
    /// A comparison's result at the element's own width, which a mask shared with other widths is not.
    type Flags: Copy;
    type Rare: Flags;

    const SINGLE: bool;
    const WIDTH: i64 = if Self::SINGLE { 32 } else { 64 };
    /// The stored bits of the significand.
    const FRACTION: i64 = if Self::SINGLE { 23 } else { 52 };
    const BIAS: i64 = if Self::SINGLE { 127 } else { 1023 };
    /// Adding this rounds a small number to an integer, and leaves that integer in the low bits.
    const ROUNDER: f64 = (3_i64 << (Self::FRACTION - 1)) as f64;

    fn constant(self, value: f64) -> Self;
    fn integer(self, value: i64) -> Self::Word;
    fn word(self) -> Self::Word;
    fn from_word(bits: Self::Word) -> Self;
    /// Converts integers below 2^22 in magnitude.
    fn from_small(integers: Self::Word) -> Self;
    fn below(self, other: Self) -> Self::Flags;
    fn rarely_below(self, other: Self) -> Self::Rare;
    fn same(self, other: Self) -> Self::Flags;
    fn pick(flags: Self::Flags, on: Self, off: Self) -> Self;
    /// Unlike `min`, this keeps a NaN in `self`.
    fn at_most(self, limit: f64) -> Self;
    /// Unlike `max`, this keeps a NaN in `self`.
    fn at_least(self, limit: f64) -> Self;

    /// Multiplies a number of moderate size by 2^n, rounding once.
    #[inline(always)]
    fn scale(self, n: Exponent<Self>) -> Self {
        // Two factors reach the subnormal and the largest numbers, which one cannot.
        let biased = n.shifted.word();
        let field = self.constant(f64::INFINITY).word();
        let half = biased.shifted_left(self.integer(Self::FRACTION - 1)) & field;
        let rest = biased.shifted_left(self.integer(Self::FRACTION)) - half;
        self * Self::from_word(half) * Self::from_word(rest)
    }

    /// The constant for this precision.
    #[inline(always)]
    fn either(self, single: f64, double: f64) -> Self {
        self.constant(if Self::SINGLE { single } else { double })
    }

    /// Negates the lanes where `sign` has its sign bit set.
    #[inline(always)]
    fn flip_sign(self, sign: Self) -> Self {
        Self::from_word(self.word() ^ (sign.word() & self.constant(-0.0).word()))
    }

    /// The quadrant and the rest of an angle, put right where it is `huge`, by a type that has no [`Real::redo`].
    #[inline(always)]
    fn reduce_again(self, _huge: Self::Rare, quadrant: Self::Word, rest: Self) -> (Self::Word, Self) {
        (quadrant, rest)
    }

    /// Replaces the lanes of `rare` by `f` of those lanes of `a` and `b`.
    fn redo(self, rare: Self::Rare, a: Self, b: Self, f: Binary<Self::Lane>) -> Self;
}

type Binary<T> = fn(T, T) -> T;

/// An integer of magnitude below `2 * BIAS - 2`, in the forms that `Real::scale` may want.
#[derive(Clone, Copy)]
pub struct Exponent<V> {
    pub value: V,
    /// Has `value + 2 * BIAS` in its low bits.
    shifted: V,
}

impl<V: Real> Exponent<V> {
    const SHIFT: f64 = V::ROUNDER + (2 * V::BIAS) as f64;

    /// The integer nearest to `x * factor`.
    #[inline(always)]
    pub fn nearest(x: V, factor: f64) -> Self {
        let shifted = x.mul_add(x.constant(factor), x.constant(Self::SHIFT));
        Self { value: shifted - x.constant(Self::SHIFT), shifted }
    }

    /// `value` is an integer already.
    #[inline(always)]
    pub fn exactly(value: V) -> Self {
        Self { value, shifted: value + value.constant(Self::SHIFT) }
    }
}
