//! What an adjoint overwrote while it ran a kernel's statements again, so that it can undo them.
//!
//! Each entry names leaves of a writable field of the running launch, and a journal ends with that launch.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use super::relaxed;
use crate::error::{Error, or_panic};
use crate::field::{Need, Resident, Snapshot};
use crate::gpu::{Allocation, Gpu, Queue};
use crate::value::planes::Addresses;

/// Up to 32 leaves of one size, evenly spaced; or, if `lanes` is zero, all of many.
struct Entry {
    first: *mut u8,
    step: usize,
    size: usize,
    lanes: u32,
    /// Where its bytes start.
    start: usize,
    away: Option<Box<Away>>,
}

/// For cells that a GPU may have written by the time that they are put back.
enum Away {
    Cell(Addresses, usize),
    /// A copy of these bytes of the field's block. They may hold other leaves too, whose later changes have been undone
    /// by then.
    Bytes(Addresses, Arc<Allocation>, Range<u64>),
    /// Some cells of a sparse field, wherever it is.
    Blocks(Addresses, Snapshot),
}

#[derive(Default)]
struct Pages {
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    /// The pools that entries may point into.
    pools: Vec<Arc<Resident>>,
}

#[derive(Default)]
pub(crate) struct Journal(RefCell<Pages>);

/// Calls a function with the unsigned integer of a size.
macro_rules! by_size {
    ($size:expr, $function:ident $arguments:tt) => {
        match $size {
            1 => $function::<u8> $arguments,
            2 => $function::<u16> $arguments,
            4 => $function::<u32> $arguments,
            _ => $function::<u64> $arguments,
        }
    };
}

/// Copies the leaves of some lanes to `kept`, where each lane has a place, or with `back` from there.
///
/// # Safety
/// The leaves are alive and have the size of `S`, and `kept` has room up to the last lane.
#[inline(always)]
unsafe fn copy_lanes<S: crate::value::Prim>(entry: &Entry, kept: *mut u8, back: bool) {
    for lane in super::each_bit(entry.lanes) {
        let (leaf, kept) =
            (entry.first.wrapping_add(lane.wrapping_mul(entry.step)).cast::<S>(), kept.cast::<S>());
        // SAFETY: passed on to the caller.
        unsafe {
            if back {
                relaxed::store(leaf, kept.add(lane).read_unaligned());
            } else {
                kept.add(lane).write_unaligned(relaxed::load(leaf));
            }
        }
    }
}

impl Entry {
    /// # Safety
    /// As for [`copy_lanes`], with `len` bytes at `kept`. No other thread is using the leaves of a whole entry.
    #[inline]
    unsafe fn copy(&self, kept: *mut u8, len: usize, back: bool) {
        // SAFETY: passed on to the caller.
        unsafe {
            if self.lanes != 0 {
                return by_size!(self.size, copy_lanes(self, kept, back));
            }
            let size = if self.step == self.size { len } else { self.size };
            for k in 0..len / size {
                let (leaf, kept) = (self.first.add(k * self.step), kept.add(k * size));
                if back { leaf.copy_from(kept, size) } else { kept.copy_from(leaf, size) }
            }
        }
    }
}

impl Journal {
    #[inline]
    pub fn mark(&self) -> u32 {
        u32::try_from(self.0.borrow().entries.len()).expect("an adjoint keeps fewer than 2^32 writes")
    }

    /// # Safety
    /// As for [`Entry::copy`], until the journal is dropped.
    #[inline]
    unsafe fn push(&self, first: *mut u8, step: usize, size: usize, lanes: u32, count: usize) {
        let Pages { entries, bytes, .. } = &mut *self.0.borrow_mut();
        let entry = Entry { first, step, size, lanes, start: bytes.len(), away: None };
        bytes.resize(entry.start + count * size, 0);
        // SAFETY: passed on to the caller, and the room was just made.
        unsafe { entry.copy(bytes.as_mut_ptr().add(entry.start), count * size, false) };
        entries.push(entry);
    }

    /// Keeps the leaf at `first + l * step` for each lane `l` whose bit is set, of which there is at least one.
    ///
    /// # Safety
    /// Those are leaves of `size` bytes in a writable field of this launch.
    #[inline(never)]
    pub unsafe fn keep_lanes(&self, first: *mut u8, step: usize, size: usize, lanes: u32) {
        // SAFETY: passed on to the caller.
        unsafe { self.push(first, step, size, lanes, 32 - lanes.leading_zeros() as usize) }
    }

    /// Keeps one leaf of a cell that is on the host.
    ///
    /// # Safety
    /// As for [`Journal::keep_lanes`].
    #[inline(never)]
    pub unsafe fn keep_leaf(&self, at: Addresses, offset: usize, size: usize, cell: usize) {
        let leaf = at.leaf_on_host(offset, size, cell, Need::Change);
        // SAFETY: passed on to the caller.
        unsafe { self.push(leaf, 0, size, 1, 1) };
        if let Some(entry) = self.0.borrow_mut().entries.last_mut().filter(|_| Gpu::any_is_open()) {
            entry.away = Some(Box::new(Away::Cell(at, cell)));
        }
    }

    /// [`Journal::keep_cells`] on a GPU, for a field that the launch may write.
    pub fn keep_on_device(
        &self,
        gpu: &'static Gpu,
        at: Addresses,
        offset: usize,
        size: usize,
        cells: Range<usize>,
    ) -> Result<(), Error> {
        let (queue, home) = (Queue::current(gpu)?, at.home().expect("a field has storage"));
        let (start, step) = home.on_device_at(at);
        let (start, step) = if step == 0 { (start + offset * at.plane, size) } else { (0, step) };
        let bytes = ((start + cells.start * step) / 4 * 4) as u64
            ..(start + cells.end * step).next_multiple_of(4) as u64;
        let copy = queue.allocate(bytes.end - bytes.start)?;
        queue.copy(&copy, &home.on_device(&queue, false)?, bytes.clone(), true)?;
        let Pages { entries, bytes: kept, .. } = &mut *self.0.borrow_mut();
        let away = Some(Box::new(Away::Bytes(at, copy, bytes)));
        entries.push(Entry { first: at.base, step, size, lanes: 0, start: kept.len(), away });
        Ok(())
    }

    /// Keeps one leaf of a range of cells.
    ///
    /// # Safety
    /// The cells are in a writable field of this launch, which has a leaf of `size` bytes at `offset`. No parallel loop is
    /// running, now or when this is undone.
    pub unsafe fn keep_cells(&self, at: Addresses, offset: usize, size: usize, cells: Range<usize>) {
        let step = if at.step == 0 { size } else { at.step };
        let first = at.part(offset).base.wrapping_add(cells.start * step);
        if !cells.is_empty() {
            // SAFETY: passed on to the caller.
            unsafe { self.push(first, step, size, 0, cells.len()) }
        }
    }

    /// Keeps all leaves of a range of sparse cells.
    ///
    /// # Safety
    /// As for [`Journal::keep_cells`].
    pub unsafe fn keep_blocks(&self, at: Addresses, cells: Range<usize>) {
        // SAFETY: passed on to the caller.
        let away = Some(Box::new(Away::Blocks(at, unsafe { Snapshot::of(at, cells) })));
        let Pages { entries, bytes, .. } = &mut *self.0.borrow_mut();
        entries.push(Entry { first: at.base, step: 0, size: 0, lanes: 0, start: bytes.len(), away });
    }

    /// Keeps the pool of a sparse field alive, for a loop that is about to write it on the host.
    pub fn hold(&self, pool: Arc<Resident>) {
        self.0.borrow_mut().pools.push(pool);
    }

    /// Puts back all that was kept since a mark.
    #[inline]
    pub fn rewind(&self, mark: u32) {
        if self.0.borrow().entries.len() > mark as usize {
            self.undo(mark as usize);
        }
    }

    #[inline(never)]
    fn undo(&self, len: usize) {
        let Pages { entries, bytes, .. } = &mut *self.0.borrow_mut();
        for entry in entries.drain(len..).rev() {
            match entry.away.as_deref() {
                Some(&Away::Cell(at, cell)) => _ = at.cell_on_host(cell, Need::Change),
                Some(Away::Blocks(at, snapshot)) => {
                    // SAFETY: whoever made the entry vouched for it.
                    unsafe { snapshot.restore(*at) };
                    continue;
                }
                Some(Away::Bytes(at, copy, bytes)) => {
                    let home = at.home().expect("a field has storage");
                    let restore = |queue: Arc<Queue>| {
                        queue.copy(copy, &home.on_device(&queue, true)?, bytes.clone(), false)
                    };
                    or_panic(Queue::current(copy.gpu()).and_then(restore));
                    continue;
                }
                None => {}
            }
            // SAFETY: whoever made the entry vouched for it, and its bytes are the last ones.
            unsafe { entry.copy(bytes.as_mut_ptr().add(entry.start), bytes.len() - entry.start, true) };
            bytes.truncate(entry.start);
        }
    }
}
