//! Private sums for a sparse field that a loop adds into.
//!
//! Each block of work adds into sparse blocks of its own, and when its turn has come adds those to the field. So memory
//! goes with the threads and with what they touch, and the order of additions with neither.

use std::sync::Mutex;

use super::plan::{Leaf, Target};
use crate::field::Blocks;
use crate::gpu::lock;
use crate::mode::relaxed;
use crate::value::{Class, Prim, op};

/// An iteration that makes fewer updates may well touch a block for only one of them, and is better logged.
const LEAST_UPDATES_PER_ITERATION: u64 = 4;

pub(super) struct SparseSums<'a> {
    target: &'a Target,
    field: &'a Blocks,
    /// Those that earlier blocks of work are done with.
    #[allow(clippy::vec_box, reason = "a sink holds one by its box")]
    idle: Mutex<Vec<Box<Blocks>>>,
}

impl<'a> SparseSums<'a> {
    /// `None` if the target is dense, or better logged.
    pub fn new(target: &'a Target) -> Option<Self> {
        let are_sums = target.owned.is_empty() && target.leaves.iter().all(|leaf| leaf.op == op::ADD);
        let field = target.at.blocks().filter(|_| are_sums && target.times >= LEAST_UPDATES_PER_ITERATION)?;
        Some(SparseSums { target, field, idle: Mutex::default() })
    }

    /// Blocks of which none is active.
    pub fn take(&self) -> Box<Blocks> {
        let idle = lock(&self.idle).pop();
        idle.unwrap_or_else(|| Box::new(self.field.empty_like()))
    }

    /// Adds private sums to the field. It is their block's turn.
    pub fn merge(&self, mut sums: Box<Blocks>) {
        for &block in sums.active().iter() {
            let starts = [self.field.activate(block), sums.read(block)];
            for &Leaf { offset, kind, .. } in &self.target.leaves {
                let ([to, from], cells) =
                    (starts.map(|start| sums.addresses(start).part(offset).base), sums.tiling.block_cells());
                // SAFETY: both are planes of this leaf, the sums are this thread's, and a target is writable. No sum
                // is lost, since it is this block's turn.
                unsafe {
                    match (kind.class, kind.size) {
                        (Class::Float, 4) => add::<f32>(to, from, cells),
                        (Class::Float, _) => add::<f64>(to, from, cells),
                        (_, 1) => add::<u8>(to, from, cells),
                        (_, 2) => add::<u16>(to, from, cells),
                        (_, 4) => add::<u32>(to, from, cells),
                        (_, _) => add::<u64>(to, from, cells),
                    }
                }
            }
        }
        sums.clear();
        lock(&self.idle).push(sums);
    }
}

/// # Safety
/// Both point to `cells` leaves of type `S`. Those of `from` are this thread's, and those of `to` are writable.
unsafe fn add<S: Prim>(to: *mut u8, from: *const u8, cells: usize) {
    // SAFETY: passed on to the caller.
    let sums = unsafe { std::slice::from_raw_parts(from.cast::<S>(), cells) };
    // Other iterations may be reading cells that no sum reaches.
    for (cell, &sum) in sums.iter().enumerate().filter(|(_, sum)| S::encode(**sum) != 0) {
        // SAFETY: likewise.
        unsafe { relaxed::update::<{ op::ADD }, S>(to.cast::<S>().add(cell), sum) };
    }
}
