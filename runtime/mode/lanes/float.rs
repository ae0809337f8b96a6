//! Floats on lanes. They carry no shape: LLVM hoists what is uniform without being told.

use super::int::{Int, int_lanes, is_u32};
use super::register::{Register, build, convert_slowly};
use super::truth::Truth;
use crate::simd::{Floats, Ints, Isa, On, Vector};
use crate::value::{Prim, op};

#[derive(Clone, Copy)]
pub struct Float<X>(pub X);

macro_rules! floats {
    ($($t:ident $vector:ident $of:ident { $($conversions:tt)* })*) => { $(
        impl<I: Isa> Register<I, $t> for Float<I::$vector> {
            #[inline(always)]
            fn splat(isa: I, value: $t) -> Self {
                Float(Vector::splat(isa, value))
            }
            #[inline(always)]
            fn from_fn(isa: I, lane: impl FnMut(usize) -> $t) -> Self {
                Float(build::<I, I::$vector>(isa, 0.0, lane))
            }
            #[inline(always)]
            fn lanes(self) -> impl Fn(usize) -> $t {
                let lanes = self.0.to_array();
                move |l| lanes.as_ref()[l % I::LANES]
            }
            #[inline(always)]
            fn select(mask: I::Mask, on: Self, off: Self) -> Self {
                Float(Vector::select(mask, on.0, off.0))
            }
            #[inline(always)]
            fn op<const OP: u8>(_: I, a: Self, b: Self) -> Self {
                Float(op::float::<OP, _>(a.0, b.0))
            }
            #[inline(always)]
            fn compare<const OP: u8>(_: I, Float(a): Self, Float(b): Self) -> Truth<I> {
                Truth::varying(match OP {
                    op::LT => a.less(b),
                    op::LE => a.less_equal(b),
                    _ => a.equal(b),
                })
            }
            #[inline(always)]
            fn fuse(a: Self, b: Self, c: Self) -> Self {
                Float(crate::simd::Maths::mul_add(a.0, b.0, c.0))
            }
            #[inline(always)]
            fn sum(self) -> $t {
                self.0.sum()
            }
            #[inline(always)]
            fn convert<const BITS: bool, D: Prim>(self, isa: I) -> D::Register<I> {
                Register::$of::<BITS>(isa, self.0)
            }
            $($conversions)*
            #[inline(always)]
            unsafe fn load<const RACY: bool>(from: *const $t, on: On<I>) -> Self {
                // SAFETY: passed on to the caller.
                Float(Floats::from_bits(unsafe { Ints::load::<RACY>(from.cast(), on) }))
            }
            #[inline(always)]
            unsafe fn store(self, _: I, to: *mut $t, on: On<I>) {
                // SAFETY: passed on to the caller.
                unsafe { self.0.to_bits().store(to.cast(), on) }
            }
            #[inline(always)]
            unsafe fn gather<const RACY: bool>(from: *const $t, at: I::I32, on: On<I>) -> Self {
                // SAFETY: passed on to the caller.
                Float(Floats::from_bits(unsafe { Ints::gather::<RACY>(from.cast(), at, on) }))
            }
        }
    )* };
}

floats! {
    f32 F32 of_f32 {
        #[inline(always)]
        fn of_f32<const BITS: bool>(_: I, x: I::F32) -> Self {
            Float(x)
        }
        #[inline(always)]
        fn of_f64<const BITS: bool>(_: I, x: I::F64) -> Self {
            Float(I::f64_to_f32(x))
        }
        #[inline(always)]
        fn of_narrow<const BITS: bool, F: Prim>(_: I, x: Int<F, I::I32>) -> Self {
            Float(if BITS {
                Floats::from_bits(x.vector)
            } else if const { is_u32::<F>() } {
                I::u32_to_f32(x.vector)
            } else {
                I::i32_to_f32(x.vector)
            })
        }
        #[inline(always)]
        fn of_wide<const BITS: bool, F: Prim>(isa: I, x: Int<F, I::I64>) -> Self {
            convert_slowly::<I, F, f32, Self>(isa, int_lanes::<I, F, _>(x.vector))
        }
    }
    f64 F64 of_f64 {
        #[inline(always)]
        fn of_f32<const BITS: bool>(_: I, x: I::F32) -> Self {
            Float(I::f32_to_f64(x))
        }
        #[inline(always)]
        fn of_f64<const BITS: bool>(_: I, x: I::F64) -> Self {
            Float(x)
        }
        #[inline(always)]
        fn of_narrow<const BITS: bool, F: Prim>(_: I, x: Int<F, I::I32>) -> Self {
            Float(if const { is_u32::<F>() } { I::u32_to_f64(x.vector) } else { I::i32_to_f64(x.vector) })
        }
        #[inline(always)]
        fn of_wide<const BITS: bool, F: Prim>(isa: I, x: Int<F, I::I64>) -> Self {
            if BITS {
                Float(Floats::from_bits(x.vector))
            } else {
                convert_slowly::<I, F, f64, Self>(isa, int_lanes::<I, F, _>(x.vector))
            }
        }
    }
}
