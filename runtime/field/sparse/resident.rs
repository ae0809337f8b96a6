//! A sparse field on a GPU, which cannot allocate as it runs, and so has a pool of blocks set aside.
//!
//! The pool and its index are dense memory, with mirrors of their own. Blocks move between them and the host all at once.
//! Slot 0 of the pool stays zero, and stands for every inactive block.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::Blocks;
use super::table::Table;
use crate::error::Error;
use crate::field::Layout;
use crate::field::geometry::Record;
use crate::field::home::{Need, Start};
use crate::field::memory::Memory;
use crate::field::run::Run;
use crate::gpu::{Capture, Gpu, lock};
use crate::value::planes::Addresses;

/// The pool of a field whose builder does not size it.
const DEFAULT_POOL_BYTES: usize = 64 << 20;

/// The numbers of the blocks that were active at some time, in ascending order.
pub(crate) struct ActiveBlocks {
    numbers: Memory,
    pub(super) table_bytes: usize,
}

impl ActiveBlocks {
    pub(super) fn new(blocks: Vec<u32>) -> Self {
        let (len, table_bytes) = (blocks.len(), Table::bytes_for(&blocks));
        ActiveBlocks { numbers: Memory::adopt(blocks, 0, len), table_bytes }
    }

    /// For reading only.
    pub fn addresses(&self) -> Addresses {
        self.numbers.addresses()
    }
}

impl std::ops::Deref for ActiveBlocks {
    type Target = [u32];

    #[inline]
    fn deref(&self) -> &[u32] {
        // SAFETY: the memory is a vector's, and nothing ever writes it, so the host's copy stays current.
        unsafe { std::slice::from_raw_parts(self.addresses().base.cast(), self.numbers.geometry().len) }
    }
}

pub(crate) struct Resident {
    pool: Memory,
    /// Of `u32`s. First comes, for each slot, its block's number plus one, or zero if it is free; that of slot 0 says
    /// whether the pool has run out. Then comes the slot of each block.
    index: Memory,
    /// With slot 0.
    pub slots: u32,
    /// Those before it were filled by the host.
    pub first_free: u32,
}

impl Resident {
    pub fn pool(&self) -> Addresses {
        self.pool.addresses()
    }

    pub fn index(&self) -> Addresses {
        self.index.addresses()
    }

    /// Each block that has a slot, and the slot.
    #[track_caller]
    fn owners(&self) -> Vec<(u32, usize)> {
        let index = self.index().on_host(0..self.slots as usize, Need::Read);
        // SAFETY: the index starts with a word for each slot, and they have just come to the host.
        let owner = |slot: usize| unsafe { index.leaf::<u32>(0, slot as isize).read() };
        (1..self.slots as usize).filter_map(|slot| Some((owner(slot).checked_sub(1)?, slot))).collect()
    }
}

#[derive(Default)]
pub(super) struct Abroad {
    /// Whether there is a copy, which spares the lock.
    exists: AtomicBool,
    copy: Mutex<Option<Copy>>,
}

struct Copy {
    resident: Arc<Resident>,
    /// The device has written it since the host's blocks were last brought up to date.
    is_newer: bool,
    active: Option<Arc<ActiveBlocks>>,
}

impl Blocks {
    /// Makes the blocks usable on the host.
    ///
    /// # Panics
    /// If a launch has faulted or the device fails.
    #[inline]
    #[track_caller]
    pub fn on_host(&self, need: Need) -> &Self {
        if self.abroad.exists.load(Ordering::Acquire) {
            self.bring(need);
        }
        self
    }

    #[cold]
    #[track_caller]
    fn bring(&self, need: Need) {
        let mut copy = lock(&self.abroad.copy);
        if let Some(Copy { resident, is_newer: is_newer @ true, .. }) = &mut *copy {
            let cells = self.tiling.block_cells();
            for (block, slot) in resident.owners() {
                let pool = resident.pool().on_host(slot * cells..(slot + 1) * cells, Need::Read);
                // SAFETY: both are whole blocks. The host's has been out of date since a writer had it alone, so everyone
                // who wants it waits for this lock.
                unsafe { self.copy_block((self.addresses(self.activate(block)), 0), (pool, slot * cells)) }
            }
            *is_newer = false;
        }
        if need != Need::Read {
            *copy = None;
            self.abroad.exists.store(false, Ordering::Release);
        }
    }

    /// Gives a GPU its pool back, and changes no value. A launch that is using the pool keeps it until it ends.
    #[track_caller]
    pub fn leave_device(&self) {
        self.on_host(Need::Change);
    }

    /// Forgets what a GPU has, for a writer that needs none of it.
    pub(super) fn forget_device(&self) {
        *lock(&self.abroad.copy) = None;
        self.abroad.exists.store(false, Ordering::Release);
    }

    /// # Safety
    /// Each has a block's worth of these cells from the one given, and nothing else uses those of `to`.
    unsafe fn copy_block(&self, to: (Addresses, usize), from: (Addresses, usize)) {
        (self.record.leaves)(&mut |leaf| {
            let (to, from) = (Run::of(to.0, leaf, to.1), Run::of(from.0, leaf, from.1));
            // SAFETY: passed on to the caller.
            unsafe { to.copy_from(from, leaf.bytes, self.tiling.block_cells()) }
        });
    }

    /// The blocks that are active now, wherever they were written last.
    #[track_caller]
    pub fn active(&self) -> Arc<ActiveBlocks> {
        if self.abroad.exists.load(Ordering::Acquire)
            && let Some(Copy { resident, is_newer: true, active }) = &mut *lock(&self.abroad.copy)
        {
            let list = || {
                let mut blocks: Vec<u32> = resident.owners().into_iter().map(|(block, _)| block).collect();
                blocks.sort_unstable();
                Arc::new(ActiveBlocks::new(blocks))
            };
            return active.get_or_insert_with(list).clone();
        }
        self.active_on_host()
    }

    /// Makes the blocks usable by the next launch on a GPU. Only a caller that has passed the gate `writes`.
    pub fn on_device(&self, gpu: &'static Gpu, writes: bool) -> Result<Arc<Resident>, Error> {
        // A replay would not see which blocks have become active.
        Capture::interrupt();
        let mut known = lock(&self.abroad.copy);
        let copy = match &mut *known {
            Some(copy) => copy,
            none => none.insert(Copy { resident: Arc::new(self.pack(gpu)?), is_newer: false, active: None }),
        };
        self.abroad.exists.store(true, Ordering::Release);
        if writes {
            (copy.is_newer, copy.active) = (true, None);
        }
        Ok(copy.resident.clone())
    }

    fn pack(&self, gpu: &'static Gpu) -> Result<Resident, Error> {
        let (active, cells) = (self.active_on_host(), self.tiling.block_cells());
        let wanted = match self.tiling.pool {
            0 => (DEFAULT_POOL_BYTES / self.block_bytes().max(1)).max(2 * active.len()).max(1),
            pool => active.len().max(pool as usize),
        };
        let slots = 1 + wanted.min(self.tiling.blocks());
        if u32::try_from(slots * cells).is_err() {
            let reason = "the pool of a sparse field there has fewer than 2^32 cells; ask for fewer blocks";
            return Err(gpu.error(reason.into()));
        }
        let zeros = |record, len| {
            let memory =
                Memory::zeroed(record, len, Layout::Soa).map_err(|refusal| refusal.for_shape(&[len]))?;
            memory.attach_to(gpu, Start::Zeros).map(|()| memory)
        };
        let resident = Resident {
            pool: zeros(self.record, slots * cells)?,
            index: zeros(Record::of::<u32>(), slots + self.tiling.blocks())?,
            slots: slots as u32,
            first_free: 1 + active.len() as u32,
        };
        for (slot, &block) in (1..).zip(active.iter()) {
            let pool = resident.pool().on_host(slot * cells..(slot + 1) * cells, Need::Change);
            // SAFETY: the slot and both words exist, and nobody else has the new memory.
            unsafe {
                self.copy_block((pool, slot * cells), (self.addresses(self.read(block)), 0));
                for (at, word) in [(slot, block + 1), (slots + block as usize, slot as u32)] {
                    resident
                        .index()
                        .on_host(at..at + 1, Need::Change)
                        .leaf::<u32>(0, at as isize)
                        .write(word);
                }
            }
        }
        Ok(resident)
    }
}
