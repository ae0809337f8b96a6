//! `bool` on lanes: a mask, which remembers whether all lanes are known to agree.

use super::int::Int;
use super::register::Register;
use crate::simd::{Isa, Mask, On, Vector};
use crate::value::{Prim, op};

/// `mask` is always valid, and `value` is that of every lane if `uniform`.
#[derive(Clone, Copy)]
pub struct Truth<I: Isa> {
    pub mask: I::Mask,
    pub value: bool,
    pub uniform: bool,
}

impl<I: Isa> Truth<I> {
    #[inline(always)]
    pub fn varying(mask: I::Mask) -> Self {
        Truth { mask, value: false, uniform: false }
    }

    /// One or zero in each lane.
    #[inline(always)]
    fn numbers(self, isa: I) -> I::I32 {
        Vector::select(self.mask, I::I32::splat(isa, 1), I::I32::splat(isa, 0))
    }
}

const NO_CONVERSION: &str = "fieldloom bug: nothing converts to `bool`";

impl<I: Isa> Register<I, bool> for Truth<I> {
    #[inline(always)]
    fn splat(isa: I, value: bool) -> Self {
        Truth { mask: Mask::splat(isa, value), value, uniform: true }
    }

    #[inline(always)]
    fn from_fn(isa: I, mut lane: impl FnMut(usize) -> bool) -> Self {
        Truth::varying(Mask::from_bits(isa, (0..I::LANES).fold(0, |bits, l| bits | u32::from(lane(l)) << l)))
    }

    #[inline(always)]
    fn lanes(self) -> impl Fn(usize) -> bool {
        let bits = self.mask.bits();
        move |l| bits >> l & 1 != 0
    }

    #[inline(always)]
    fn uniform(self) -> Option<bool> {
        if self.uniform { Some(self.value) } else { None }
    }

    #[inline(always)]
    fn vary(self) -> Self {
        Truth::varying(self.mask)
    }

    #[inline(always)]
    fn select(mask: I::Mask, on: Self, off: Self) -> Self {
        Truth::varying((mask & on.mask) | (!mask & off.mask))
    }

    #[inline(always)]
    fn op<const OP: u8>(_: I, a: Self, b: Self) -> Self {
        let mask = match OP {
            op::AND | op::MIN => a.mask & b.mask,
            op::OR | op::MAX => a.mask | b.mask,
            op::XOR => a.mask ^ b.mask,
            _ => !a.mask,
        };
        Truth { mask, value: bool::apply::<OP>(a.value, b.value).0, uniform: a.uniform & b.uniform }
    }

    #[inline(always)]
    fn compare<const OP: u8>(_: I, a: Self, b: Self) -> Self {
        let mask = match OP {
            op::LT => !a.mask & b.mask,
            op::LE => !a.mask | b.mask,
            _ => !(a.mask ^ b.mask),
        };
        Truth { mask, value: op::compare::<OP, _>(a.value, b.value), uniform: a.uniform & b.uniform }
    }

    #[inline(always)]
    fn convert<const BITS: bool, D: Prim>(self, isa: I) -> D::Register<I> {
        if self.uniform {
            return Register::splat(isa, bool::convert::<D>(self.value));
        }
        Register::of_narrow::<false, u8>(isa, Int::varying(self.numbers(isa)))
    }

    fn of_f32<const BITS: bool>(_: I, _: I::F32) -> Self {
        unreachable!("{NO_CONVERSION}")
    }

    fn of_f64<const BITS: bool>(_: I, _: I::F64) -> Self {
        unreachable!("{NO_CONVERSION}")
    }

    fn of_narrow<const BITS: bool, F: Prim>(_: I, _: Int<F, I::I32>) -> Self {
        unreachable!("{NO_CONVERSION}")
    }

    fn of_wide<const BITS: bool, F: Prim>(_: I, _: Int<F, I::I64>) -> Self {
        unreachable!("{NO_CONVERSION}")
    }

    #[inline(always)]
    unsafe fn load<const RACY: bool>(from: *const bool, on: On<I>) -> Self {
        // SAFETY: passed on to the caller.
        let bytes = unsafe { I::load_narrow::<1, RACY>(from.cast(), on) };
        Truth::varying(I::I32::splat(bytes.isa(), 0).less(bytes))
    }

    #[inline(always)]
    unsafe fn store(self, isa: I, to: *mut bool, on: On<I>) {
        // SAFETY: passed on to the caller, and the bytes are 0 or 1.
        unsafe { I::store_narrow::<1>(self.numbers(isa), to.cast(), on) }
    }

    unsafe fn gather<const RACY: bool>(_: *const bool, _: I::I32, _: On<I>) -> Self {
        unreachable!("fieldloom bug: bytes are gathered lane by lane")
    }
}
