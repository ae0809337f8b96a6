//! The blocks of a sparse field on the host, and the table that finds them.
//!
//! 1. An active block is a structure of arrays that holds a valid element in each of its cells.
//! 2. Any thread may activate a block at any time. It then stays where it is until it is deactivated, which only
//!    someone who has the blocks alone may do.
//! 3. The blocks count only once [`Blocks::on_host`] has been called, since a GPU may have newer ones.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex};

use super::resident::Abroad;
use super::{ActiveBlocks, Tiling};
use crate::field::geometry::{Record, Refusal, byte_count};
use crate::gpu::lock;
use crate::value::planes::Addresses;

/// The table has two levels, so that its size follows the active blocks too.
const PAGE: usize = 256;
type Page = [AtomicPtr<u8>; PAGE];

const CACHE_LINE: usize = 64;

pub(crate) struct Blocks {
    pub tiling: Tiling,
    pub(in crate::field) record: Record,
    layout: Layout,
    pages: Box<[AtomicPtr<Page>]>,
    /// What an inactive block reads as. Nothing writes it.
    zeros: NonNull<u8>,
    state: Mutex<State>,
    pub(super) abroad: Abroad,
}

// SAFETY: the pointers are to blocks that this owns, and invariant 2 says who may change them.
unsafe impl Send for Blocks {}
// SAFETY: as for `Send`.
unsafe impl Sync for Blocks {}

#[derive(Default)]
struct State {
    /// In no order.
    active: Vec<u32>,
    sorted: Option<Arc<ActiveBlocks>>,
    /// Blocks that were deactivated, for the next to be activated.
    spare: Vec<NonNull<u8>>,
    /// The pages that exist.
    pages: Vec<u32>,
}

impl Blocks {
    pub(in crate::field) fn new(tiling: Tiling, record: Record) -> Result<Self, Refusal> {
        let bytes = byte_count(record.bytes, tiling.block_cells())?.max(1);
        let layout = Layout::from_size_align(bytes, CACHE_LINE).map_err(|_| Refusal::Overflow)?;
        let pages = null_pages(tiling.blocks().div_ceil(PAGE));
        // SAFETY: the size is not zero.
        let zeros =
            NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or(Refusal::OutOfMemory { bytes })?;
        Ok(Blocks {
            tiling,
            record,
            layout,
            pages,
            zeros,
            state: Mutex::default(),
            abroad: Abroad::default(),
        })
    }

    /// Others of the same kind, none of them active.
    pub fn empty_like(&self) -> Self {
        let empty = Self::new(self.tiling, self.record);
        crate::error::or_panic(empty.map_err(|refusal| refusal.for_shape(&[self.tiling.block_cells()])))
    }

    /// It also tells these blocks from any others.
    #[inline(always)]
    pub fn zeros(&self) -> NonNull<u8> {
        self.zeros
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
        self.find(block).unwrap_or(self.zeros).as_ptr()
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
        let spare = lock(&self.state).spare.pop();
        // SAFETY: the size is not zero.
        let Some(new) = spare.or_else(|| NonNull::new(unsafe { alloc::alloc(self.layout) })) else {
            panic!(
                "{}",
                Refusal::OutOfMemory { bytes: self.layout.size() }.for_shape(&[self.tiling.block_cells()])
            )
        };
        // SAFETY: nobody else has the block yet. Zeros are a valid element.
        unsafe { new.write_bytes(0, self.layout.size()) };
        let mut state = lock(&self.state);
        if let Some(sooner) = self.find(block) {
            state.spare.push(new);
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
        let State { active, sorted, spare, pages } = &mut *lock(&self.state);
        *sorted = None;
        active.retain(|&block| {
            let stays = keep(block);
            if !stays {
                spare.extend(NonNull::new(self.entry(block).swap(ptr::null_mut(), Ordering::Relaxed)));
            }
            stays
        });
        if active.is_empty() {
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

    pub(super) fn free_spares(&self) {
        for block in std::mem::take(&mut lock(&self.state).spare) {
            // SAFETY: `add` allocated it with this layout, and it is in no table.
            unsafe { alloc::dealloc(block.as_ptr(), self.layout) }
        }
    }

    pub fn block_bytes(&self) -> usize {
        self.record.bytes * self.tiling.block_cells()
    }

    /// All that the host holds for them.
    pub(super) fn allocated_bytes(&self) -> usize {
        let State { active, spare, pages, .. } = &*lock(&self.state);
        let lists = size_of::<u32>() * (active.capacity() + pages.capacity()) + size_of_val(&spare[..]);
        let table = size_of_val(&*self.pages) + pages.len() * size_of::<Page>();
        (1 + active.len() + spare.len()) * self.layout.size() + table + lists
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        self.clear();
        self.free_spares();
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.zeros.as_ptr(), self.layout) }
    }
}

/// A table of null pointers, whose memory is not touched until it is used.
fn null_pages(count: usize) -> Box<[AtomicPtr<Page>]> {
    let zeros = Box::into_raw(vec![0usize; count].into_boxed_slice());
    // SAFETY: an atomic pointer has the size and the alignment of a `usize`, and zero is null.
    unsafe { Box::from_raw(zeros as *mut [AtomicPtr<Page>]) }
}
