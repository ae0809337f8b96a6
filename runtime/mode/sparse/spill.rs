//! What it takes to treat a mode's lanes one by one, or a few at a time.

use crate::mode::{Mention, Mode, One, View};
use crate::value::{Prim, V};

/// A mode whose values are in the CPU's registers.
pub trait Spill: Mode {
    /// A bit for each lane that is on.
    fn bits(&self) -> u32;
    /// The same context with exactly these lanes on, of which there is at least one.
    fn with_bits(&self, bits: u32) -> Self;
    /// A bit for each lane, on or off, in which `condition` holds.
    fn bits_where(&self, condition: V<bool, Self>) -> u32;
    /// `first`, `first + 1` and so on.
    fn counting(&self, first: i32) -> V<i32, Self>;
    /// The cells from `first` on, one for each lane, of a block whose cells lie in planes.
    ///
    /// # Safety
    /// Those of the lanes that are on are within it.
    #[inline(always)]
    unsafe fn run(&self, block: View<1>, first: i32, mention: Mention) -> Self::Cell {
        self.locate(&block, &[self.counting(first)], mention)
    }
    /// Asks for a run of `S` that will soon be used. The address need not be valid.
    #[inline(always)]
    fn prefetch<S>(&self, _run: *const S) {}
    fn spill<S: Prim>(value: V<S, Self>) -> impl Fn(usize) -> S;
    fn assemble<S: Prim>(&self, lane: impl FnMut(usize) -> S) -> V<S, Self>;
}

impl Spill for One {
    #[inline(always)]
    fn bits(&self) -> u32 {
        1
    }

    #[inline(always)]
    fn with_bits(&self, _: u32) -> Self {
        *self
    }

    #[inline(always)]
    fn bits_where(&self, condition: V<bool, Self>) -> u32 {
        u32::from(*condition)
    }

    #[inline(always)]
    fn counting(&self, first: i32) -> V<i32, Self> {
        self.splat(first)
    }

    #[inline(always)]
    fn spill<S: Prim>(value: V<S, Self>) -> impl Fn(usize) -> S {
        move |_| S::lower(value)
    }

    #[inline(always)]
    fn assemble<S: Prim>(&self, mut lane: impl FnMut(usize) -> S) -> V<S, Self> {
        S::lift(lane(0))
    }
}
