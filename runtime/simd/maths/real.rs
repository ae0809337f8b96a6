//! What the functions ask of a float vector, beyond the public traits.

use crate::simd::{Floats, Ints, Isa, Mask, Maths};

/// A vector of `f32` or `f64`. Methods that make a constant take `self` only as proof of the features.
pub trait Real: Floats<Self::Isa, Scalar: Maths> {
    type Isa: Isa;
    /// A comparison's result at the element's own width, which a mask shared with other widths is not.
    type Flags: Copy;

    const SINGLE: bool;
    const WIDTH: i64 = if Self::SINGLE { 32 } else { 64 };
    /// The stored bits of the significand.
    const FRACTION: i64 = if Self::SINGLE { 23 } else { 52 };
    const BIAS: i64 = if Self::SINGLE { 127 } else { 1023 };
    /// Adding this rounds a small number to an integer, and leaves that integer in the low bits.
    const ROUNDER: f64 = (3_i64 << (Self::FRACTION - 1)) as f64;

    fn constant(self, value: f64) -> Self;
    fn integer(self, value: i64) -> Self::Bits;
    /// Converts integers below 2^22 in magnitude.
    fn from_small(integers: Self::Bits) -> Self;
    fn below(self, other: Self) -> Self::Flags;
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
        let biased = n.shifted.to_bits();
        let field = self.constant(f64::INFINITY).to_bits();
        let half = biased.shift_left(self.integer(Self::FRACTION - 1)) & field;
        let rest = biased.shift_left(self.integer(Self::FRACTION)) - half;
        self * Self::from_bits(half) * Self::from_bits(rest)
    }

    /// The constant for this precision.
    #[inline(always)]
    fn either(self, single: f64, double: f64) -> Self {
        self.constant(if Self::SINGLE { single } else { double })
    }

    /// Negates the lanes where `sign` has its sign bit set.
    #[inline(always)]
    fn flip_sign(self, sign: Self) -> Self {
        Self::from_bits(self.to_bits() ^ (sign.to_bits() & self.constant(-0.0).to_bits()))
    }

    /// Replaces the lanes of `rare` by `f` of those lanes of `a` and `b`.
    #[inline(always)]
    fn redo(self, rare: <Self::Isa as Isa>::Mask, a: Self, b: Self, f: Binary<Self::Scalar>) -> Self {
        if !rare.any() {
            return self;
        }
        let mut lanes = self.to_array();
        redo_each(lanes.as_mut(), rare.bits(), a.to_array().as_ref(), b.to_array().as_ref(), f);
        Self::from_array(self.isa(), lanes)
    }
}

type Binary<T> = fn(T, T) -> T;

#[cold]
#[inline(never)]
fn redo_each<T: Copy>(lanes: &mut [T], bits: u32, a: &[T], b: &[T], f: Binary<T>) {
    for lane in (0..lanes.len()).filter(|lane| bits >> lane & 1 != 0) {
        lanes[lane] = f(a[lane], b[lane]);
    }
}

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
