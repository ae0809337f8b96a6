//! One primitive in every lane.
//!
//! Integers and truth values carry a tag that says how their lanes relate, and lane 0 as a scalar beside the
//! vector. The tags are constants wherever the code is inlined, so LLVM keeps only the scalar or only the
//! vector, and `a[[i, j + 1]]` becomes one vector load with one scalar check.

use super::float::Float;
use super::int::Int;
use super::truth::Truth;
use crate::simd::{Isa, On, Vector};
use crate::value::{Prim, convert};

/// How the lanes of an integer relate. The values are chosen so that `|` joins two shapes.
pub type Shape = u8;
pub const UNIFORM: Shape = 0;
/// Lane `l` is lane 0 plus `l`, wrapping.
pub const LINEAR: Shape = 1;
pub const VARYING: Shape = 3;

/// Gives each primitive its register.
pub trait OnLanes: Sized {
    type Register<I: Isa>: Register<I, Self>;
}

macro_rules! registers {
    ($($($t:ty),* => $register:ty;)*) => { $($(
        impl OnLanes for $t {
            type Register<I: Isa> = $register;
        }
    )*)* };
}
registers! {
    f32 => Float<I::F32>;
    f64 => Float<I::F64>;
    i8, i16, i32, u8, u16, u32 => Int<Self, I::I32>;
    // Lanes run only on 64-bit machines.
    i64, u64, isize, usize => Int<Self, I::I64>;
    bool => Truth<I>;
}

pub trait Register<I: Isa, S>: Copy {
    fn splat(isa: I, value: S) -> Self;
    fn from_fn(isa: I, lane: impl FnMut(usize) -> S) -> Self;
    /// Spills the lanes, to be read back one by one.
    fn lanes(self) -> impl Fn(usize) -> S;
    fn select(mask: I::Mask, on: Self, off: Self) -> Self;
    fn op<const OP: u8>(isa: I, a: Self, b: Self) -> Self;
    fn compare<const OP: u8>(isa: I, a: Self, b: Self) -> Truth<I>;

    #[inline(always)]
    fn uniform(self) -> Option<S> {
        None
    }
    #[inline(always)]
    fn vary(self) -> Self {
        self
    }
    #[inline(always)]
    fn linear(_isa: I, _first: S) -> Self {
        unreachable!("fieldloom bug: only integers count")
    }
    #[inline(always)]
    fn fuse(_a: Self, _b: Self, _c: Self) -> Self {
        unreachable!("fieldloom bug: only floats are fused")
    }
    /// The pairwise sum of the lanes, for floats.
    #[inline(always)]
    fn sum(self) -> S {
        unreachable!("fieldloom bug: only floats are summed pairwise")
    }

    // A conversion is two calls: the source picks the method, and the target implements it.
    fn convert<const BITS: bool, D: Prim>(self, isa: I) -> D::Register<I>;
    fn of_f32<const BITS: bool>(isa: I, x: I::F32) -> Self;
    fn of_f64<const BITS: bool>(isa: I, x: I::F64) -> Self;
    fn of_narrow<const BITS: bool, F: Prim>(isa: I, x: Int<F, I::I32>) -> Self;
    fn of_wide<const BITS: bool, F: Prim>(isa: I, x: Int<F, I::I64>) -> Self;

    /// # Safety
    /// As for [`crate::simd::Ints::load`].
    unsafe fn load<const RACY: bool>(from: *const S, on: On<I>) -> Self;
    /// # Safety
    /// As for [`crate::simd::Ints::store`].
    unsafe fn store(self, isa: I, to: *mut S, on: On<I>);
    /// # Safety
    /// As for [`crate::simd::Ints::gather`], and `S` has 4 or 8 bytes.
    unsafe fn gather<const RACY: bool>(from: *const S, at: I::I32, on: On<I>) -> Self;
}

#[inline(always)]
pub(super) fn build<I: Isa, X: Vector<I>>(
    isa: I,
    zero: X::Scalar,
    mut lane: impl FnMut(usize) -> X::Scalar,
) -> X {
    let mut lanes = X::splat(isa, zero).to_array();
    for (l, slot) in lanes.as_mut().iter_mut().enumerate() {
        *slot = lane(l);
    }
    X::from_array(isa, lanes)
}

/// Converts one lane at a time, for the pairs of types that have no instruction.
#[inline(always)]
pub(super) fn convert_slowly<I: Isa, S: Prim, D: Prim, R: Register<I, D>>(
    isa: I,
    lanes: impl Fn(usize) -> S,
) -> R {
    isa.apart(move || R::from_fn(isa, |l| convert::<false, S, D>(lanes(l))))
}
