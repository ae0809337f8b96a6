//! The blocks of a sparse field on the host, and the table that finds them.
//!
//! 1. An active block is a structure of arrays that holds a valid element in each of its cells.
//! 2. Any thread may activate a block at any time. It then stays where it is until it is deactivated or moved, which only
//!    someone who has the blocks alone may do.
//! 3. The blocks count only once [`Blocks::on_host`] has been called, since a GPU may have newer ones.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex};

use super::resident::Abroad;
use super::slabs::Slabs;
use super::{ActiveBlocks, Tiling};
use crate::field::allocation::Allocation;
use crate::field::geometry::{Record, Refusal, byte_count};
use crate::gpu::lock;
use crate::value::planes::Addresses;

/// The table has two levels, so that its size follows the active blocks too.
const PAGE: usize = 256;
type Page = [AtomicPtr<u8>; PAGE];

pub(crate) struct Blocks {
    pub tiling: Tiling,
    pub(in crate::field) record: Record,
    pages: Box<[AtomicPtr<Page>]>,
    /// What an inactive block reads as. Nothing writes it.
    zeros: (Allocation, NonNull<u8>),
    state: Mutex<State>,
    pub(super) abroad: Abroad,
}

// SAFETY: the pointers are to blocks that this owns, and invariant 2 says who may change them.
unsafe impl Send for Blocks {}
// SAFETY: as for `Send`.
unsafe impl Sync for Blocks {}

struct State {
    /// In no order.
    active: Vec<u32>,
    sorted: Option<Arc<ActiveBlocks>>,
    /// It keeps the blocks that are deactivated for the next to be activated.
    memory: Slabs,
    /// The pages that exist.
    pages: Vec<u32>,
}

impl Blocks {
    pub(in crate::field) fn new(tiling: Tiling, record: Record) -> Result<Self, Refusal> {
        let bytes = byte_count(record.bytes, tiling.block_cells())?;
        let zeros = Allocation::new::<true>(bytes).ok_or(Refusal::OutOfMemory { bytes })?;
        let state = Mutex::new(State {
            active: Vec::new(),
            sorted: None,
            memory: Slabs::new(bytes),
            pages: Vec::new(),
        });
        let pages = null_pages(tiling.blocks().div_ceil(PAGE));
        Ok(Blocks { tiling, record, pages, zeros, state, abroad: Abroad::default() })
    }

    /// Others of the same kind, none of them active.
    pub fn empty_like(&self) -> Self {
        let empty = Self::new(self.tiling, self.record);
        crate::error::or_panic(empty.map_err(|refusal| refusal.for_shape(&[self.tiling.block_cells()])))
    }

    /// It also tells these blocks from any others.
    #[inline(always)]
    pub fn zeros(&self) -> NonNull<u8> {
        self.zeros.1
    }

    /// The addresses of the cells of the block that starts here.
    #[inline(always)]
    pub fn addresses(&self, base: *mut u8) -> Addresses {
        Addresses { base, plane: self.tiling.block_cells(), step: 0, home: ptr::null() }
    }

    #[inline(always)]
    pub fn find(&self, block: u32) -> Option<NonNull<u8>> {
        let page = self.pages[block as usize / PAGE].load(Ordering::Acquire);
        // SAFETY: a page lives as long as its blocks do.
        NonNull::new(unsafe { page.as_ref() }?[block as usize % PAGE].load(Ordering::Acquire))
    }

    /// The start of a block, for reading only.
    #[inline(always)]
    pub fn read(&self, block: u32) -> *mut u8 {
        self.find(block).unwrap_or(self.zeros()).as_ptr()
    }

    /// The start of the block after this one, if that is active and is found at little cost.
    #[inline(always)]
    pub fn next(&self, block: u32) -> Option<NonNull<u8>> {
        self.find(block / PAGE as u32 * PAGE as u32 + (block + 1) % PAGE as u32)
    }

    /// The start of a block that is active from now on.
    ///
    /// # Panics
    /// If there is no memory for it.
    #[inline(always)]
    pub fn activate(&self, block: u32) -> *mut u8 {
        self.find(block).unwrap_or_else(|| self.add(block)).as_ptr()
    }

    #[cold]
    #[inline(never)]
    fn add(&self, block: u32) -> NonNull<u8> {
        let (new, bytes) = (lock(&self.state).memory.take(), self.block_bytes());
        let Some(new) = new else {
            panic!("{}", Refusal::OutOfMemory { bytes }.for_shape(&[self.tiling.block_cells()]))
        };
        // SAFETY: nobody else has the block yet. Zeros are a valid element.
        unsafe { new.write_bytes(0, bytes) };
        let mut state = lock(&self.state);
        if let Some(sooner) = self.find(block) {
            state.memory.give([new]);
            return sooner;
        }
        let slot = &self.pages[block as usize / PAGE];
        if slot.load(Ordering::Relaxed).is_null() {
            slot.store(
                Box::into_raw(Box::new([const { AtomicPtr::new(ptr::null_mut()) }; PAGE])),
                Ordering::Release,
            );
            state.pages.push(block / PAGE as u32);
        }
        self.entry(block).store(new.as_ptr(), Ordering::Release);
        state.active.push(block);
        state.sorted = None;
        new
    }

    fn entry(&self, block: u32) -> &AtomicPtr<u8> {
        // SAFETY: as in `find`.
        let page = unsafe { self.pages[block as usize / PAGE].load(Ordering::Acquire).as_ref() };
        &page.expect("fieldloom bug: an active block has no page")[block as usize % PAGE]
    }

    /// Those that are active on the host.
    pub(super) fn active_on_host(&self) -> Arc<ActiveBlocks> {
        let State { active, sorted, .. } = &mut *lock(&self.state);
        let sort = || {
            active.sort_unstable();
            Arc::new(ActiveBlocks::new(active.clone()))
        };
        sorted.get_or_insert_with(sort).clone()
    }

    /// Deactivates the blocks on the host for which `keep` is false.
    ///
    /// # Safety
    /// Nobody else uses these blocks, or holds the address of one.
    pub(super) unsafe fn retain(&self, mut keep: impl FnMut(u32) -> bool) {
        let State { active, sorted, memory, pages } = &mut *lock(&self.state);
        *sorted = None;
        active.retain(|&block| {
            let stays = keep(block);
            if !stays {
                memory.give(NonNull::new(self.entry(block).swap(ptr::null_mut(), Ordering::Relaxed)));
            }
            stays
        });
        if active.is_empty() {
            memory.tidy();
            for page in pages.drain(..) {
                // SAFETY: `add` made the page from a box, and the caller rules out other users.
                drop(unsafe {
                    Box::from_raw(self.pages[page as usize].swap(ptr::null_mut(), Ordering::Relaxed))
                });
            }
        }
    }

    /// # Safety
    /// As for [`Blocks::retain`].
    pub(super) unsafe fn deactivate(&self, block: u32) {
        if self.find(block).is_some() {
            // SAFETY: passed on to the caller.
            unsafe { self.retain(|other| other != block) }
        }
    }

    /// Deactivates every block, for one who owns them.
    pub fn clear(&mut self) {
        // SAFETY: an address of a block is only good while the blocks are borrowed.
        unsafe { self.retain(|_| false) }
    }

    /// Moves the active blocks, in order, to memory that just holds them, if that can be had.
    ///
    /// # Safety
    /// As for [`Blocks::retain`].
    pub(super) unsafe fn compact(&self) {
        let (State { active, memory, .. }, bytes) = (&mut *lock(&self.state), self.block_bytes());
        let mut fitting = Slabs::new(bytes);
        if !active.is_empty() && fitting.reserve(active.len()).is_none() {
            return;
        }
        active.sort_unstable();
        active.shrink_to_fit();
        for entry in active.iter().map(|&block| self.entry(block)) {
            let new = fitting.take().expect("there is one for each").as_ptr();
            // SAFETY: both are whole blocks, and the caller rules out other users.
            unsafe { new.copy_from(entry.swap(new, Ordering::Relaxed), bytes) };
        }
        *memory = fitting;
    }

    pub fn block_bytes(&self) -> usize {
        self.record.bytes * self.tiling.block_cells()
    }

    /// All that the host holds for them.
    pub(super) fn allocated_bytes(&self) -> usize {
        let State { active, memory, pages, .. } = &*lock(&self.state);
        let table = size_of_val(&*self.pages) + pages.len() * size_of::<Page>();
        self.block_bytes()
            + memory.bytes()
            + table
            + size_of::<u32>() * (active.capacity() + pages.capacity())
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        for &page in &lock(&self.state).pages {
            // SAFETY: `add` made the page from a box.
            drop(unsafe { Box::from_raw(*self.pages[page as usize].get_mut()) });
        }
    }
}

/// A table of null pointers, whose memory is not touched until it is used.
fn null_pages(count: usize) -> Box<[AtomicPtr<Page>]> {
    let zeros = Box::into_raw(vec![0usize; count].into_boxed_slice());
    // SAFETY: an atomic pointer has the size and the alignment of a `usize`, and zero is null.
    unsafe { Box::from_raw(zeros as *mut [AtomicPtr<Page>]) }
}
