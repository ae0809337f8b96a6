//! Updates of a private array that wait to be applied in a batch, as in a histogram.
//!
//! An update's address comes at the end of a long chain of vector instructions. Applied at once, the updates
//! would wait for that chain and hold up the next step. In a batch, their addresses are ready.

use std::mem::MaybeUninit;

use super::copies::{Nodes, TWINS};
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
    /// Applies the updates, knowing their type.
    apply: unsafe fn(&mut Queue),
}

impl Queue {
    pub(super) fn new(nodes: Nodes) -> Self {
        let (cells, values) = ([MaybeUninit::uninit(); CAPACITY], [MaybeUninit::uninit(); CAPACITY]);
        Queue { cells, values, len: 0, nodes, apply: |_| {} }
    }

    /// Adds one update for each of `lanes` lanes.
    ///
    /// # Safety
    /// The copy is an array of `S` that has these cells, and this thread has it alone. `lanes` is the same in
    /// each call, and so is `OP`, except that `ADD` and `SUB` may be mixed.
    #[inline(always)]
    pub(crate) unsafe fn push<const OP: u8, S: Prim>(
        &mut self,
        lanes: usize,
        cell: impl Fn(usize) -> u32,
        value: impl Fn(usize) -> S,
    ) {
        let len = self.len;
        for lane in 0..lanes {
            let value =
                if OP == op::SUB { S::apply::<{ op::NEG }>(value(lane), S::ZERO).0 } else { value(lane) };
            // SAFETY: `len` is a multiple of `lanes` below the capacity, and an `S` has at most 8 bytes.
            unsafe {
                self.cells.as_mut_ptr().add(len + lane).write(MaybeUninit::new(cell(lane)));
                self.values.as_mut_ptr().cast::<S>().add(len + lane).write(value);
            }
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
        // SAFETY: `push` chose the function for the updates that are waiting, and its caller vouched for them.
        unsafe { (self.apply)(self) };
        self.len = 0;
    }

    unsafe fn apply_all<const OP: u8, S: Prim>(&mut self) {
        let arrays: [*mut S; TWINS] =
            std::array::from_fn(|k| self.nodes.start.wrapping_add(k * self.nodes.twin).cast());
        let (cells, values) = (self.cells.as_ptr().cast::<u32>(), self.values.as_ptr().cast::<S>());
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
