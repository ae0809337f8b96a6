//! What differs between integers in 32-bit and in 64-bit lanes: the conversions to and from them.

use super::int::{Int, constant, is_u32};
use super::register::Register;
use crate::simd::{Floats, Ints, Isa};
use crate::value::Prim;

/// The scalar of a vector `X`: `i32` or `i64`.
pub trait Width<I: Isa, X>: Prim {
    fn convert_lanes<const BITS: bool, S: Prim, D: Prim>(isa: I, x: Int<S, X>) -> D::Register<I>;
    /// `None` where there is no instruction for it.
    fn from_f32<const BITS: bool, S: Prim>(isa: I, x: I::F32) -> Option<X>;
    fn from_f64<const BITS: bool, S: Prim>(isa: I, x: I::F64) -> Option<X>;
    fn from_narrow<F: Prim>(x: I::I32) -> X;
    fn from_wide(x: I::I64) -> X;
    fn to_narrow(x: X) -> I::I32;
}

/// Saturates to the range of an `S` that is below 32 bits.
#[inline(always)]
fn saturated<I: Isa, S: Prim>(isa: I, x: I::I32) -> I::I32 {
    if const { size_of::<S>() == 4 } {
        return x;
    }
    let (low, high) = (S::encode(S::of_f32(f32::MIN)), S::encode(S::of_f32(f32::MAX)));
    x.max::<true>(constant(isa, low)).min::<true>(constant(isa, high))
}

impl<I: Isa> Width<I, I::I32> for i32 {
    #[inline(always)]
    fn convert_lanes<const BITS: bool, S: Prim, D: Prim>(isa: I, x: Int<S, I::I32>) -> D::Register<I> {
        Register::of_narrow::<BITS, S>(isa, x)
    }
    #[inline(always)]
    fn from_f32<const BITS: bool, S: Prim>(isa: I, x: I::F32) -> Option<I::I32> {
        Some(if BITS {
            x.to_bits()
        } else if const { is_u32::<S>() } {
            I::f32_to_u32(x)
        } else {
            saturated::<I, S>(isa, I::f32_to_i32(x))
        })
    }
    #[inline(always)]
    fn from_f64<const BITS: bool, S: Prim>(isa: I, x: I::F64) -> Option<I::I32> {
        if const { is_u32::<S>() } { None } else { Some(saturated::<I, S>(isa, I::f64_to_i32(x))) }
    }
    #[inline(always)]
    fn from_narrow<F: Prim>(x: I::I32) -> I::I32 {
        x
    }
    #[inline(always)]
    fn from_wide(x: I::I64) -> I::I32 {
        I::i64_to_i32(x)
    }
    #[inline(always)]
    fn to_narrow(x: I::I32) -> I::I32 {
        x
    }
}

impl<I: Isa> Width<I, I::I64> for i64 {
    #[inline(always)]
    fn convert_lanes<const BITS: bool, S: Prim, D: Prim>(isa: I, x: Int<S, I::I64>) -> D::Register<I> {
        Register::of_wide::<BITS, S>(isa, x)
    }
    #[inline(always)]
    fn from_f32<const BITS: bool, S: Prim>(_: I, _: I::F32) -> Option<I::I64> {
        None
    }
    #[inline(always)]
    fn from_f64<const BITS: bool, S: Prim>(_: I, x: I::F64) -> Option<I::I64> {
        if BITS { Some(x.to_bits()) } else { None }
    }
    #[inline(always)]
    fn from_narrow<F: Prim>(x: I::I32) -> I::I64 {
        if const { F::IS_SIGNED } { I::i32_to_i64(x) } else { I::u32_to_i64(x) }
    }
    #[inline(always)]
    fn from_wide(x: I::I64) -> I::I64 {
        x
    }
    #[inline(always)]
    fn to_narrow(x: I::I64) -> I::I32 {
        I::i64_to_i32(x)
    }
}
