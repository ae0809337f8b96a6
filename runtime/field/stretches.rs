//! Walks over cells on the host for code that takes dense and sparse storage alike. A dense range is one stretch, and a
//! sparse one has a stretch for each active block or row of one, so a walk takes time only for what is active.

use std::ops::Range;

use super::geometry::Record;
use super::home::Need;
use super::memory::Memory;
use super::run::Run;
use super::sparse::{Blocks, Row};
use crate::error::or_panic;
use crate::value::planes::Addresses;

/// Dense storage and a cell of it, where a stretch starts.
pub(crate) type Start = (Addresses, usize);

impl Addresses {
    /// Where one cell is on the host. Unless it is only read, its block is active from now on.
    #[inline(always)]
    #[track_caller]
    pub fn cell_on_host(self, cell: usize, need: Need) -> Start {
        if self.is_away() { self.cell_from_afar(cell, need) } else { (self, cell) }
    }

    #[cold]
    #[track_caller]
    fn cell_from_afar(self, cell: usize, need: Need) -> Start {
        let Some(blocks) = self.blocks() else { return (self.on_host(cell..cell + 1, need), cell) };
        let (block, within) = blocks.on_host(need).tiling.place(cell);
        (
            blocks.addresses(if need == Need::Read { blocks.read(block) } else { blocks.activate(block) }),
            within,
        )
    }

    /// The address on the host of a leaf of `size` bytes, likewise.
    #[inline]
    #[track_caller]
    pub fn leaf_on_host(self, offset: usize, size: usize, cell: usize, need: Need) -> *mut u8 {
        let (at, cell) = self.cell_on_host(cell, need);
        at.part(offset).base.wrapping_add(cell * if at.step == 0 { size } else { at.step })
    }

    /// Brings all cells to the host, for code that knows what to do if they are sparse.
    #[inline(always)]
    #[track_caller]
    pub fn any_on_host(self, need: Need) {
        match self.blocks() {
            Some(blocks) => _ = blocks.on_host(need),
            None => _ = self.all_on_host(need),
        }
    }
}

/// The active rows among some cells.
fn each_row(blocks: &Blocks, cells: Range<usize>, mut visit: impl FnMut(usize, Start, usize)) {
    let tiling = &blocks.tiling;
    let mut visit_row = |Row { cell, block, within, len }| {
        let (start, end) = (cell.max(cells.start), (cell + len).min(cells.end));
        if let Some(base) = blocks.find(block).filter(|_| start < end) {
            visit(start, (blocks.addresses(base.as_ptr()), within + start - cell), end - start);
        }
    };
    // Few cells are found sooner by their numbers than by a look at every block.
    if cells.len() <= tiling.block_cells() {
        tiling.rows_in(cells.clone()).for_each(visit_row);
    } else {
        blocks.active().iter().flat_map(|&block| tiling.rows_of(block)).for_each(&mut visit_row);
    }
}

/// Calls `visit` with the start and the length of stretches that cover the active ones among some cells.
#[track_caller]
pub(super) fn each(at: Addresses, cells: Range<usize>, need: Need, mut visit: impl FnMut(Start, usize)) {
    match at.blocks().map(|blocks| blocks.on_host(need)) {
        None => visit((at.on_host(cells.clone(), need), cells.start), cells.len()),
        Some(blocks) if cells.len() == blocks.tiling.cells() => {
            for &block in blocks.active().iter() {
                visit((blocks.addresses(blocks.read(block)), 0), blocks.tiling.block_cells());
            }
        }
        Some(blocks) => each_row(blocks, cells, |_, start, len| visit(start, len)),
    }
}

/// The same for the same cells of two storages of one shape: those that are active in `from`, which become active in `to`.
/// If only `to` is sparse, rows in which `from`, whose record is given, has only zero bits are left out.
#[track_caller]
pub(super) fn pairs(
    to: Addresses,
    (from, record): (Addresses, Record),
    cells: Range<usize>,
    mut visit: impl FnMut(Start, Start, usize),
) {
    let target = to.blocks().map(|blocks| blocks.on_host(Need::Change));
    if target.is_none() {
        to.on_host(cells.clone(), Need::Change);
    }
    let source = from.blocks().map(|blocks| blocks.on_host(Need::Read));
    if let Some((to, from)) = target.zip(source)
        && to.tiling.shifts == from.tiling.shifts
        && cells.len() == from.tiling.cells()
    {
        for &block in from.active().iter() {
            let starts = [to.addresses(to.activate(block)), from.addresses(from.read(block))];
            visit((starts[0], 0), (starts[1], 0), from.tiling.block_cells());
        }
        return;
    }
    let mut split = |cell: usize, (from, first): Start, len: usize| {
        let Some(blocks) = target else { return visit((to, cell), (from, first), len) };
        for row in blocks.tiling.rows_in(cell..cell + len) {
            let from = (from, first + row.cell - cell);
            // SAFETY: they are cells of `from` that are on the host, and it is only read.
            if source.is_some() || !unsafe { is_zero(from, record, row.len) } {
                visit((blocks.addresses(blocks.activate(row.block)), row.within), from, row.len);
            }
        }
    };
    match source {
        Some(blocks) => each_row(blocks, cells, split),
        None => split(cells.start, (from.on_host(cells.clone(), Need::Read), cells.start), cells.len()),
    }
}

/// Whether every bit of every leaf is zero.
///
/// # Safety
/// The stretch has `len` cells with this record, and nothing writes them.
pub(super) unsafe fn is_zero((at, first): Start, record: Record, len: usize) -> bool {
    let mut is_zero = true;
    (record.leaves)(&mut |leaf| {
        // SAFETY: passed on to the caller.
        is_zero = is_zero && unsafe { Run::of(at, leaf, first).is_zero(leaf.bytes, len) }
    });
    is_zero
}

/// Makes some cells of `to`, in the part that has this record, equal to those of `from`. Each part is given by where it
/// starts in its element.
///
/// # Safety
/// Both have the same shape and such a part, and are apart. Nothing else uses `to` or writes `from`.
#[track_caller]
pub(super) unsafe fn assign(to: Start, from: (Addresses, usize, Record), part: Record, cells: Range<usize>) {
    let ((to, to_offset), (from, from_offset, whole)) = (to, from);
    if to.blocks().or(from.blocks()).is_some() {
        each(to, cells.clone(), Need::Change, |(at, first), len| {
            (part.leaves)(&mut |leaf| {
                // SAFETY: passed on to the caller.
                unsafe { Run::of(at.part(to_offset), leaf, first).copy_from(Run::ZEROS, leaf.bytes, len) }
            });
        });
    }
    pairs(to, (from, whole), cells, |to, from, len| {
        (part.leaves)(&mut |leaf| {
            let from = Run::of(from.0.part(from_offset), leaf, from.1);
            // SAFETY: passed on to the caller.
            unsafe { Run::of(to.0.part(to_offset), leaf, to.1).copy_from(from, leaf.bytes, len) }
        });
    });
}

/// A copy of some sparse cells.
pub(crate) struct Snapshot(Memory, Range<usize>);

impl Snapshot {
    /// # Safety
    /// The cells exist, and nothing is writing them.
    pub unsafe fn of(at: Addresses, cells: Range<usize>) -> Self {
        let Blocks { record, tiling, .. } = *at.blocks().expect("fieldloom bug: a snapshot of dense cells");
        let copy =
            or_panic(Memory::sparse(record, tiling).map_err(|refusal| refusal.for_shape(&[cells.len()])));
        // SAFETY: the copy is new and alike.
        unsafe { assign((copy.addresses(), 0), (at, 0, record), record, cells.clone()) };
        Snapshot(copy, cells)
    }

    /// Blocks that have become active since stay so.
    ///
    /// # Safety
    /// These are the cells that were copied, they are writable, and nothing else is using them.
    pub unsafe fn restore(&self, at: Addresses) {
        let record = self.0.geometry().record;
        // SAFETY: passed on to the caller.
        unsafe { assign((at, 0), (self.0.addresses(), 0, record), record, self.1.clone()) }
    }
}
