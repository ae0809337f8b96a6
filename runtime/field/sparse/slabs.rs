//! Memory for the blocks of one sparse field.
//!
//! Blocks are cut from slabs that grow with the field, so that a large one lies in huge pages and in about the order of
//! its activation, and no more than a fifth of it is unused.

use std::ptr::NonNull;

use crate::field::allocation::Allocation;

const CACHE_LINE: usize = 64;
/// An allocation between these sizes would waste much of its last huge page.
const AWKWARD_BYTES: std::ops::Range<usize> = (512 << 10)..(4 << 20);
const MOST_BYTES: usize = 64 << 20;

pub(super) struct Slabs {
    /// From one block to the next.
    pitch: usize,
    slabs: Vec<Allocation>,
    /// In all slabs.
    blocks: usize,
    /// The next to be taken comes last.
    free: Vec<NonNull<u8>>,
}

impl Slabs {
    pub fn new(block_bytes: usize) -> Self {
        Slabs {
            pitch: block_bytes.max(1).next_multiple_of(CACHE_LINE),
            slabs: Vec::new(),
            blocks: 0,
            free: Vec::new(),
        }
    }

    /// The start of a block, whose bytes may be uninitialised, or `None` if there is no memory.
    pub fn take(&mut self) -> Option<NonNull<u8>> {
        if self.free.is_empty() {
            let bytes = (self.blocks / 4 * self.pitch).min(MOST_BYTES);
            let bytes = if AWKWARD_BYTES.contains(&bytes) { AWKWARD_BYTES.start } else { bytes };
            self.reserve((bytes / self.pitch).max(1))?;
        }
        self.free.pop()
    }

    /// Adds a slab of so many blocks.
    pub fn reserve(&mut self, blocks: usize) -> Option<()> {
        let (slab, start) = Allocation::new::<false>(blocks.checked_mul(self.pitch)?)?;
        // SAFETY: each is within the slab.
        self.free.extend((0..blocks).rev().map(|block| unsafe { start.add(block * self.pitch) }));
        self.slabs.push(slab);
        self.blocks += blocks;
        Some(())
    }

    /// Takes back blocks that these slabs gave.
    pub fn give(&mut self, blocks: impl IntoIterator<Item = NonNull<u8>>) {
        self.free.extend(blocks);
    }

    /// Has the next blocks taken in the order of their addresses.
    pub fn tidy(&mut self) {
        self.free.sort_unstable_by(|a, b| b.cmp(a));
    }

    pub fn bytes(&self) -> usize {
        self.blocks * self.pitch + self.free.capacity() * size_of::<NonNull<u8>>()
    }
}
