//! Sparse fields: a table of blocks that are allocated when they are first written.
//!
//! Sparseness belongs to storage. Each gradient, tangent and saved copy of a sparse field has a table of its own, and all
//! number their cells as the dense field would, so the tape treats both alike. Code that needs dense cells asks the
//! storage's home for them, and a sparse one refuses.

mod blocks;
mod resident;
mod slabs;
mod table;
mod tiling;

pub(crate) use blocks::Blocks;
pub(crate) use resident::{ActiveBlocks, Resident};
pub use tiling::BlockShape;
pub(super) use tiling::Row;
pub(crate) use tiling::{Shifts, Tiling};

use super::home::Need;
use super::memory::Old;
use super::{Field, stretches};
use crate::autodiff;
use crate::error::Error;
use crate::value::{Coord, Element};

/// A sparse field may always be made dense if that takes no more than this, or than so many times its active blocks.
const SMALL_BYTES: usize = 256 << 20;
const MOST_GROWTH: usize = 8;

impl<T, const N: usize> Field<T, N> {
    #[inline]
    pub(super) fn blocks(&self) -> Option<&Blocks> {
        self.storage.addresses().blocks()
    }

    /// Returns whether the layout is [`Layout::sparse`](super::Layout::sparse).
    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.blocks().is_some()
    }

    /// Returns how many blocks are active. A dense field is one block, which always is.
    #[track_caller]
    pub fn active_blocks(&self) -> usize {
        self.blocks().map_or(1, |blocks| blocks.active().len())
    }

    /// Returns the first index of each active block, in row-major order.
    #[track_caller]
    pub fn active_block_offsets(&self) -> Vec<Coord<N>> {
        let Some(blocks) = self.blocks() else { return vec![self.offset().into()] };
        let first = |&block: &u32| {
            let corner = blocks.tiling.corner(block);
            Coord::from(std::array::from_fn(|k| self.offset()[k] + corner[k]))
        };
        blocks.active().iter().map(first).collect()
    }

    /// Returns whether `index`, an array or a `Coord`, is in range and in an active block.
    #[track_caller]
    pub fn is_active(&self, index: impl Into<[i32; N]>) -> bool {
        let is_in =
            |blocks: &Blocks, cell| blocks.on_host(Need::Read).find(blocks.tiling.place(cell).0).is_some();
        self.shape
            .cell(index.into())
            .is_some_and(|cell| self.blocks().is_none_or(|blocks| is_in(blocks, cell)))
    }

    /// Returns the bytes that the cells take on the host. For a sparse field, those are its active blocks, the ones that
    /// it keeps for reuse, and its table.
    pub fn allocated_bytes(&self) -> usize {
        let geometry = self.storage.memory().geometry();
        self.blocks().map_or(geometry.len * geometry.record.bytes, Blocks::allocated_bytes)
    }

    /// Refuses a sparse field as the target of an expression.
    pub(crate) fn may_be_target(&self) -> Result<(), Error> {
        let reason = "an expression writes every cell, so its target cannot be sparse; write a `#[kernel(sparse)]`, or \
                      make a dense copy with `to_layout(Layout::Soa)`";
        if self.is_sparse() { Err(Error::InvalidInput { reason: reason.into() }) } else { Ok(()) }
    }

    /// Refuses a field that is sparse, or one rank's part of a grid.
    pub(crate) fn check_plain(&self, method: &str) -> Result<(), Error> {
        if self.is_sparse() {
            let reason = format!(
                "`{method}` does not take a sparse field; make a dense copy with `to_layout(Layout::Soa)`"
            );
            return Err(Error::InvalidInput { reason });
        }
        self.check_entire(method)
    }

    /// Refuses an `operation` that needs every cell of a sparse field at once, if that is out of proportion.
    #[track_caller]
    pub(crate) fn may_densify(&self, operation: &'static str) -> Result<(), Error> {
        let Some(blocks) = self.blocks() else { return Ok(()) };
        let bytes = self.len().saturating_mul(blocks.record.bytes.max(1));
        let active = || blocks.active().len() * blocks.block_bytes();
        if bytes <= SMALL_BYTES || bytes / MOST_GROWTH <= active() {
            return Ok(());
        }
        let (name, shape) = (self.name().map(str::to_owned), self.shape().to_vec());
        Err(Error::WouldDensify { operation, name, shape, bytes, active_bytes: active() })
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Returns the index and the value of each cell of each active block, block by block.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let mut line = Field::<u8, 1>::builder([1 << 30]).layout(Layout::sparse([2])).build()?;
    /// line.set([1001], 7);
    /// let cells: Vec<_> = line.active_cells().map(|(index, value)| (index[0], value)).collect();
    /// assert_eq!(cells, [(1000, 0), (1001, 7)]);
    /// # Ok::<(), fieldloom::Error>(())
    /// ```
    #[track_caller]
    pub fn active_cells(&self) -> impl Iterator<Item = (Coord<N>, T)> {
        self.note_read("active_cells");
        let index = |cell: usize| {
            let along = |k: usize| (cell / self.shape.strides()[k] % self.shape()[k]) as i32;
            Coord::from(std::array::from_fn(|k| self.offset()[k] + along(k)))
        };
        self.active_cell_numbers().map(move |cell| (index(cell), self.storage.read(cell)))
    }

    #[track_caller]
    pub(super) fn active_cell_numbers(&self) -> impl Iterator<Item = usize> {
        let sparse = self.blocks().map(|blocks| {
            let active = blocks.active();
            (0..active.len())
                .flat_map(move |k| blocks.tiling.rows_of(active[k]))
                .map(|row| row.cell..row.cell + row.len)
        });
        let dense = sparse.is_none().then(|| 0..self.len());
        sparse.into_iter().flatten().chain(dense).flatten()
    }

    /// Activates the block that holds `index`, and changes no value.
    ///
    /// # Panics
    ///
    /// If the index is out of range.
    #[track_caller]
    pub fn activate(&mut self, index: impl Into<[i32; N]>) {
        let cell = self.cell(index.into());
        self.change_blocks(|blocks| _ = blocks.activate(blocks.tiling.place(cell).0));
    }

    /// Deactivates the block that holds `index`, so that all its cells are zero. Its memory is kept for the next block that
    /// is activated.
    ///
    /// # Panics
    ///
    /// If the index is out of range, or the field is dense.
    #[track_caller]
    pub fn deactivate(&mut self, index: impl Into<[i32; N]>) {
        let cell = self.cell(index.into());
        let Some(tiling) = self.blocks().map(|blocks| blocks.tiling) else {
            panic!("`deactivate` needs a sparse field; build it with `.layout(Layout::sparse(..))`")
        };
        let block = tiling.place(cell).0;
        // A tape has to hear which cells become constants.
        for row in tiling.rows_of(block).filter(|_| autodiff::is_open()) {
            let cells = row.cell..row.cell + row.len;
            self.write(cells.clone(), Old::Keep, |mut writer| {
                cells.for_each(|cell| writer.write(cell, T::ZERO))
            });
        }
        // SAFETY: `change_blocks` has passed the gate.
        self.change_blocks(|blocks| unsafe { blocks.deactivate(block) });
    }

    /// Makes every cell zero, by deactivating all blocks if the field is sparse. Their memory is kept for reuse.
    #[track_caller]
    pub fn deactivate_all(&mut self) {
        if !self.is_sparse() {
            return self.fill(T::ZERO);
        }
        self.write(0..self.len(), Old::Discard, |writer| {
            let blocks = writer.storage().addresses().blocks().expect("the gate keeps a field sparse");
            blocks.forget_device();
            // SAFETY: the gate made the blocks ours.
            unsafe { blocks.retain(|_| false) }
        });
    }

    /// Deactivates the blocks in which every bit is zero, which changes no value. Their memory is kept for reuse.
    #[track_caller]
    pub fn deactivate_zeros(&mut self) {
        self.change_blocks(|blocks| {
            let start = |block| (blocks.addresses(blocks.read(block)), 0);
            // SAFETY: `change_blocks` has passed the gate, and each is a whole block.
            unsafe {
                blocks.retain(|block| {
                    !stretches::is_zero(start(block), blocks.record, blocks.tiling.block_cells())
                })
            }
        });
    }

    /// Frees the memory that a sparse field keeps for reuse.
    #[track_caller]
    pub fn shrink_to_fit(&mut self) {
        // SAFETY: `change_blocks` has passed the gate.
        self.change_blocks(|blocks| unsafe { blocks.compact() });
    }

    /// Passes the gate of a sparse field, for `work` that changes no value which a tape needs.
    #[track_caller]
    fn change_blocks(&mut self, work: impl FnOnce(&Blocks)) {
        if self.is_sparse() && !self.is_empty() {
            self.write(0..0, Old::Keep, |writer| {
                work(
                    writer
                        .storage()
                        .addresses()
                        .blocks()
                        .expect("the gate keeps a field sparse")
                        .on_host(Need::Change),
                );
            });
        }
    }
}
