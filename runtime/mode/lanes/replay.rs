//! What only an adjoint does to fields: journal its writes, and move gradients out of their cells.

use super::cell::Cell;
use super::register::{LINEAR, Register};
use super::{Lanes, each_bit, memory};
use crate::mode::{Mode, One, Permission, relaxed};
use crate::simd::Isa;
use crate::value::planes::{self, Leaves};
use crate::value::{Element, Prim, V};

struct Keep<'a, I: Isa>(&'a Lanes<I>, &'a Cell<I>);
impl<I: Isa> Leaves<One> for Keep<'_, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, _: &mut V<S, One>, offset: usize) {
        let Keep(cx, cell) = *self;
        let (journal, at, size) = (&cx.task().trace().journal, cell.planes.at, size_of::<S>());
        // SAFETY: the cell is within a writable field in the lanes that are on, and this leaf is an `S`.
        unsafe {
            if cell.shape == LINEAR {
                let first = at.leaf::<S>(cell.offset + offset, cell.first).cast();
                return journal.keep_lanes(first, cell.pitch * at.step_of::<S>(), size, cx.on.bits);
            }
            for (part, spot) in each_bit(cx.on.bits).map(cell.spots()) {
                journal.keep_lanes(at.leaf::<S>(part + offset, spot).cast(), 0, size, 1);
            }
        }
    }
}

/// Says whether a write is to happen, having kept the old values if it is to be undone.
///
/// # Safety
/// `cell` holds a `T`.
#[inline(always)]
pub unsafe fn may_write<T: Element, I: Isa>(cx: &Lanes<I>, cell: &Cell<I>) -> bool {
    #[inline(never)]
    fn keep<T: Element, I: Isa>(cx: Lanes<I>, cell: Cell<I>) {
        cx.isa.apart(|| planes::walk(&mut T::lift(T::ZERO), Keep(&cx, &cell)));
    }
    if cell.planes.permission == Permission::Replay {
        keep::<T, I>(*cx, *cell);
    }
    cell.planes.permission != Permission::Discard
}

struct Take<'a, I: Isa>(&'a Lanes<I>, &'a Cell<I>);
impl<I: Isa> Leaves<Lanes<I>> for Take<'_, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, Lanes<I>>, offset: usize) {
        let (Take(cx, cell), mut taken) = (&*self, [S::ZERO; 32]);
        let spots = cell.spots();
        for lane in (0..I::LANES).rev().filter(|lane| cx.on.bits >> lane & 1 != 0) {
            let (part, spot) = spots(lane);
            let leaf = cell.planes.at.leaf::<S>(part + offset, spot);
            // SAFETY: the cell is within a writable field in the lanes that are on, and this leaf is an `S`.
            unsafe {
                taken[lane] = relaxed::load(leaf);
                relaxed::store(leaf, S::ZERO);
            }
        }
        *value = S::wrap(Register::from_fn(cx.isa, |lane| taken[lane]));
    }
}

/// # Safety
/// `cell` holds a `T`.
#[inline(always)]
pub unsafe fn take<T: Element, I: Isa>(cx: &Lanes<I>, cell: &Cell<I>) -> V<T, Lanes<I>> {
    cell.planes.check_writable(cx.task(), cell.mention);
    let mut value = T::blank(cx);
    if cell.shape != LINEAR {
        let (cx, cell) = (*cx, *cell);
        return cx.isa.apart(move || {
            planes::walk(&mut value, Take(&cx, &cell));
            value
        });
    }
    // SAFETY: passed on to the caller.
    unsafe {
        let taken = memory::load(cx, cell);
        memory::store(cx, cell, &value);
        taken
    }
}
