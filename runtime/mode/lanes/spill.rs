//! Lanes as the sparse mode takes them apart.

use super::Lanes;
use super::cell::Cell;
use super::register::Register;
use crate::mode::{Mention, Mode, Spill, View, scoped};
use crate::simd::{CACHE_LINE, Isa, Mask, prefetch};
use crate::value::{Prim, V, unrolled};

impl<I: Isa> Spill for Lanes<I> {
    #[inline(always)]
    fn bits(&self) -> u32 {
        self.on.bits
    }

    #[inline(always)]
    fn with_bits(&self, bits: u32) -> Self {
        self.with_lanes(bits)
    }

    #[inline(always)]
    fn bits_where(&self, condition: V<bool, Self>) -> u32 {
        scoped!(self, condition.mask.bits())
    }

    #[inline(always)]
    fn counting(&self, first: i32) -> V<i32, Self> {
        scoped!(self, self.linear(first))
    }

    #[inline(always)]
    unsafe fn run(&self, block: View<1>, first: i32, mention: Mention) -> Cell<I> {
        scoped!(self, Cell::run(self.isa, block.planes, first as isize, mention))
    }

    #[inline(always)]
    fn prefetch<S>(&self, run: *const S) {
        unrolled!((I::LANES * size_of::<S>()).div_ceil(CACHE_LINE), |line| {
            prefetch(run.cast::<u8>().wrapping_add(line * CACHE_LINE));
        });
    }

    #[inline(always)]
    fn spill<S: Prim>(value: V<S, Self>) -> impl Fn(usize) -> S {
        Self::lanes(value)
    }

    #[inline(always)]
    fn assemble<S: Prim>(&self, lane: impl FnMut(usize) -> S) -> V<S, Self> {
        S::wrap(Register::from_fn(self.isa, lane))
    }
}
