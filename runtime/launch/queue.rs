//! Updates of a private array that wait to be applied in a batch, as in a histogram.
//!
//! An update's address comes at the end of a long chain of vector instructions. Applied at once, the updates
//! would wait for that chain and hold up the next step. In a batch, their addresses are ready.
//!
//! A large field gets a queue too, with no copy. Its cells are asked for a batch at a time, so their cache misses overlap.

use std::mem::MaybeUninit;

use super::copies::{Nodes, TWINS};
use crate::mode::relaxed;
use crate::simd::prefetch;
use crate::value::{Prim, op};

/// A multiple of every lane count, as those are of `2 * TWINS`. Chosen with the `histogram` workload.
const CAPACITY: usize = 256;

#[repr(C, align(64))]
pub(crate) struct Queue {
    cells: [MaybeUninit<u32>; CAPACITY],
    /// An array of the leaf's type.
    values: [MaybeUninit<u64>; CAPACITY],
    len: usize,
    nodes: Nodes,
    /// Whether the nodes are the field's own cells.
    is_direct: bool,
    /// Applies the updates, knowing their type.
    apply: unsafe fn(&mut Queue),
}

impl Queue {
    pub(super) fn new(nodes: Nodes, is_direct: bool) -> Self {
        let (cells, values) = ([MaybeUninit::uninit(); CAPACITY], [MaybeUninit::uninit(); CAPACITY]);
        Queue { cells, values, len: 0, nodes, is_direct, apply: |_| {} }
    }

    /// Adds one update for each of `cells`.
    ///
    /// # Safety
    /// The copy is an array of `S` that has these cells, and this thread has it alone, or it is such a field, alive and writable. `A` is an array of `i32`. It is
    /// the same in each call, and so is `OP`, except that `ADD` and `SUB` may be mixed.
    #[inline(always)]
    pub(crate) unsafe fn push<const OP: u8, S: Prim, A>(&mut self, cells: A, value: impl Fn(usize) -> S) {
        let (len, lanes) = (self.len, size_of::<A>() / size_of::<i32>());
        // SAFETY: `len` is a multiple of `lanes` below the capacity.
        unsafe { self.cells.as_mut_ptr().add(len).cast::<A>().write(cells) };
        for lane in 0..lanes {
            let value =
                if OP == op::SUB { S::apply::<{ op::NEG }>(value(lane), S::ZERO).0 } else { value(lane) };
            // SAFETY: likewise, and an `S` has at most 8 bytes.
            unsafe { self.values.as_mut_ptr().cast::<S>().add(len + lane).write(value) };
        }
        self.len = len + lanes;
        if len == 0 {
            self.apply =
                if OP == op::SUB { Self::apply_all::<{ op::ADD }, S> } else { Self::apply_all::<OP, S> };
        } else if len + lanes == CAPACITY {
            self.drain();
        }
    }

    pub(super) fn drain(&mut self) {
        if self.len > 0 {
            // SAFETY: `push` chose the function for the updates that are waiting, and its caller vouched for them.
            unsafe { (self.apply)(self) };
        }
        self.len = 0;
    }

    unsafe fn apply_all<const OP: u8, S: Prim>(&mut self) {
        let arrays: [*mut S; TWINS] =
            std::array::from_fn(|k| self.nodes.start.wrapping_add(k * self.nodes.twin).cast());
        let (cells, values) = (self.cells.as_ptr().cast::<u32>(), self.values.as_ptr().cast::<S>());
        if self.is_direct {
            // SAFETY: `push` wrote `len` updates, whose cells are in the field.
            return unsafe {
                let leaf = |k: usize| arrays[0].add(*cells.add(k) as usize);
                (0..self.len).for_each(|k| prefetch(leaf(k).cast()));
                (0..self.len).for_each(|k| _ = relaxed::update::<OP, S>(leaf(k), *values.add(k)));
            };
        }
        for group in 0..self.len / (2 * TWINS) {
            for k in 0..2 * TWINS {
                // SAFETY: `push` wrote `len` updates, whose cells are in each twin of the copy.
                unsafe {
                    let at = group * 2 * TWINS + k;
                    let leaf = arrays[k % TWINS].add(*cells.add(at) as usize);
                    *leaf = S::apply::<OP>(*leaf, *values.add(at)).0;
                }
            }
        }
    }
}
