//! The blocks of a sparse field on the host, and the table that finds them.
//!
//! 1. An active block is a structure of arrays that holds a valid element in each of its cells.
//! 2. Any thread may activate a block at any time. It then stays where it is until it is deactivated or moved, which only
//!    someone who has the blocks alone may do.
//! 3. The blocks count only once [`Blocks::on_host`] has been called, since a GPU may have newer ones.

use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};

use super::resident::Abroad;
use super::slabs::Slabs;
use super::table::Table;
use super::{ActiveBlocks, Tiling};
use crate::field::allocation::Allocation;
use crate::field::geometry::{Record, Refusal, byte_count};
use crate::gpu::lock;
use crate::value::planes::Addresses;

pub(crate) struct Blocks {
    pub tiling: Tiling,
    pub(in crate::field) record: Record,
    /// Only someone who has the blocks alone replaces it.
    table: UnsafeCell<Table>,
    /// What an inactive block reads as. Nothing writes it.
    zeros: (Allocation, NonNull<u8>),
    state: Mutex<State>,
    pub(super) abroad: Abroad,
}

// SAFETY: the pointers are to blocks that this owns, and invariant 2 says who may change them.
unsafe impl Send for Blocks {}
// SAFETY: as for `Send`.
unsafe impl Sync for Blocks {}
// Every field can hold these, so without this no `&Field` could be used inside `catch_unwind`.
impl std::panic::RefUnwindSafe for Blocks {}

struct State {
    /// In no order. Until it is pruned, it may have blocks that were deactivated, and some twice.
    active: Vec<u32>,
    /// How many have been deactivated since.
    stale: usize,
    sorted: Option<Arc<ActiveBlocks>>,
    /// It keeps the blocks that are deactivated for the next to be activated.
    memory: Slabs,
}

impl Blocks {
    pub(in crate::field) fn new(tiling: Tiling, record: Record) -> Result<Self, Refusal> {
        let bytes = byte_count(record.bytes, tiling.block_cells())?;
        let zeros = Allocation::new::<true>(bytes).ok_or(Refusal::OutOfMemory { bytes })?;
        let state =
            Mutex::new(State { active: Vec::new(), sorted: None, memory: Slabs::new(bytes), stale: 0 });
        let table = UnsafeCell::new(Table::new(tiling.blocks()));
        Ok(Blocks { tiling, record, table, zeros, state, abroad: Abroad::default() })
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
    fn table(&self) -> &Table {
        // SAFETY: only `retain` and `compact` replace it, and by their contracts nobody else is using the blocks then.
        unsafe { &*self.table.get() }
    }

    #[inline(always)]
    pub fn find(&self, block: u32) -> Option<NonNull<u8>> {
        self.table().get(block)[0]
    }

    /// The start of a block, for reading only.
    #[inline(always)]
    pub fn read(&self, block: u32) -> *mut u8 {
        self.find(block).unwrap_or(self.zeros()).as_ptr()
    }

    /// The start of a block, which with `ACTIVATES` can be written, and perhaps that of the next one.
    #[inline(always)]
    pub fn with_next<const ACTIVATES: bool>(&self, block: u32) -> (*mut u8, Option<NonNull<u8>>) {
        let [found, next] = self.table().get(block);
        (found.unwrap_or_else(|| if ACTIVATES { self.add(block) } else { self.zeros() }).as_ptr(), next)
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
        self.table().replace(block, Some(new));
        state.active.push(block);
        state.sorted = None;
        new
    }

    /// Leaves each active block once in the list, in ascending order.
    fn prune(&self, State { active, stale, .. }: &mut State) {
        active.sort_unstable();
        if std::mem::take(stale) > 0 {
            active.dedup();
            active.retain(|&block| self.find(block).is_some());
        }
    }

    /// Those that are active on the host.
    pub(super) fn active_on_host(&self) -> Arc<ActiveBlocks> {
        let state = &mut *lock(&self.state);
        if state.sorted.is_none() {
            self.prune(state);
        }
        state.sorted.get_or_insert_with(|| Arc::new(ActiveBlocks::new(state.active.clone()))).clone()
    }

    /// Deactivates the blocks on the host for which `keep` is false.
    ///
    /// # Safety
    /// Nobody else uses these blocks, or holds the address of one.
    pub(super) unsafe fn retain(&self, mut keep: impl FnMut(u32) -> bool) {
        let state = &mut *lock(&self.state);
        self.prune(state);
        let State { active, sorted, memory, .. } = state;
        *sorted = None;
        memory.give(
            active
                .extract_if(.., |block| !keep(*block))
                .filter_map(|block| self.table().replace(block, None)),
        );
        if active.is_empty() {
            memory.tidy();
            // SAFETY: the caller rules out other users of the table.
            unsafe { *self.table.get() = Table::new(self.tiling.blocks()) };
        }
    }

    /// # Safety
    /// As for [`Blocks::retain`].
    pub(super) unsafe fn deactivate(&self, block: u32) {
        let (state, Some(memory)) = (&mut *lock(&self.state), self.find(block)) else { return };
        self.table().replace(block, None);
        state.memory.give([memory]);
        (state.sorted, state.stale) = (None, state.stale + 1);
        if 2 * state.stale > state.active.len() {
            self.prune(state);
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
        let (state, bytes) = (&mut *lock(&self.state), self.block_bytes());
        self.prune(state);
        let (mut memory, table) = (Slabs::new(bytes), Table::new(self.tiling.blocks()));
        if !state.active.is_empty() && memory.reserve(state.active.len()).is_none() {
            return;
        }
        for &block in &state.active {
            let new = memory.take().expect("there is one for each");
            // SAFETY: both are whole blocks, and the caller rules out other users.
            unsafe { new.as_ptr().copy_from(self.read(block), bytes) };
            table.replace(block, Some(new));
        }
        // SAFETY: the caller rules out other users of the table.
        unsafe { *self.table.get() = table };
        state.memory = memory;
        state.active.shrink_to_fit();
    }

    pub fn block_bytes(&self) -> usize {
        self.record.bytes * self.tiling.block_cells()
    }

    /// What the active blocks need, with their table. It depends on nothing but which they are.
    #[track_caller]
    pub fn needed_bytes(&self) -> usize {
        let active = self.active();
        (1 + active.len()) * self.block_bytes() + self.table().root_bytes() + active.table_bytes
    }

    /// All that the host holds for them.
    pub(super) fn allocated_bytes(&self) -> usize {
        let State { active, memory, .. } = &*lock(&self.state);
        self.block_bytes() + memory.bytes() + self.table().bytes() + size_of::<u32>() * active.capacity()
    }
}
