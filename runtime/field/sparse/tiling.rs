//! How a sparse field's cells fall into blocks.
//!
//! Cells keep the row-major numbers that they have in a dense field. Blocks are numbered in row-major order too, and so
//! are the cells within one. A block at the far edge has all its cells, and those outside the field stay zero.

use std::ops::Range;

use crate::error::Error;
use crate::field::shape::MAX_RANK;

const MOST_CELLS_PER_BLOCK: usize = 1 << 20;
/// Lanes hold the number of a block in 32 bits.
const MOST_BLOCKS: usize = i32::MAX as usize;

/// The shape of a sparse field's blocks, from [`Layout::sparse`](crate::Layout::sparse).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BlockShape {
    rank: u8,
    lengths: [u32; MAX_RANK],
}

impl BlockShape {
    pub(in crate::field) const fn new<const N: usize>(block: [usize; N]) -> Self {
        const { assert!(N <= MAX_RANK, "a field's rank is at most 6; merge axes or use an array element") };
        let (mut lengths, mut k) = ([1; MAX_RANK], 0);
        while k < N {
            lengths[k] = if block[k] > u32::MAX as usize { u32::MAX } else { block[k] as u32 };
            k += 1;
        }
        BlockShape { rank: N as u8, lengths }
    }

    fn lengths(&self) -> &[u32] {
        &self.lengths[..self.rank.into()]
    }
}

impl std::fmt::Debug for BlockShape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}", self.lengths())
    }
}

/// The logarithm of a block's length along each axis, in one word, which is zero only for a dense field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shifts(pub u64);

impl Shifts {
    pub const DENSE: Self = Shifts(0);

    #[inline(always)]
    pub fn is_sparse(self) -> bool {
        self.0 != 0
    }

    #[inline(always)]
    pub fn along(self, axis: usize) -> u32 {
        (self.0 >> (8 * axis)) as u32 & 31
    }

    /// Of the cells in a block.
    #[inline(always)]
    pub fn total(self) -> u32 {
        self.along(MAX_RANK)
    }

    /// How many blocks cover an axis.
    #[inline(always)]
    pub fn blocks(self, axis: usize, extent: i32) -> u32 {
        (extent as u32 + ((1 << self.along(axis)) - 1)) >> self.along(axis)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tiling {
    pub shifts: Shifts,
    /// Those from `rank` on are 1.
    extents: [i32; MAX_RANK],
    rank: u8,
    /// The blocks that a GPU sets aside, or zero if the user has not said.
    pub pool: u32,
}

/// Cells that follow each other both in the field and in one block.
pub(in crate::field) struct Row {
    pub cell: usize,
    pub block: u32,
    pub within: usize,
    pub len: usize,
}

impl Tiling {
    pub(in crate::field) fn new(block: BlockShape, shape: &[i32], pool: usize) -> Result<Self, Error> {
        let refuse = |why: String| {
            let reason = format!("a field of shape {shape:?} cannot have sparse blocks of {block:?}: {why}");
            Err(Error::InvalidInput { reason })
        };
        let lengths = block.lengths();
        if lengths.len() != shape.len() {
            return refuse(format!("give one length for each of its {} axes", shape.len()));
        }
        if !lengths.iter().all(|length| length.is_power_of_two()) {
            return refuse("each length must be a power of two".into());
        }
        let total: u32 = lengths.iter().map(|length| length.ilog2()).sum();
        if total > MOST_CELLS_PER_BLOCK.ilog2() {
            return refuse(format!("a block has at most {MOST_CELLS_PER_BLOCK} cells; use smaller ones"));
        }
        let each = block.lengths.iter().map(|length| length.ilog2()).chain([total, 1]);
        let shifts = Shifts(each.rev().fold(0, |all, shift| all << 8 | u64::from(shift)));
        let (mut extents, pool) = ([1; MAX_RANK], pool.min(MOST_BLOCKS) as u32);
        extents[..shape.len()].copy_from_slice(shape);
        let tiling = Tiling { shifts, extents, rank: shape.len() as u8, pool };
        if tiling.blocks() > MOST_BLOCKS {
            return refuse(format!("it would have more than {MOST_BLOCKS} blocks; use larger ones"));
        }
        Ok(tiling)
    }

    pub fn rank(&self) -> usize {
        self.rank.into()
    }

    pub(in crate::field) fn block_shape(&self) -> BlockShape {
        BlockShape { rank: self.rank, lengths: std::array::from_fn(|k| 1 << self.shifts.along(k)) }
    }

    #[inline(always)]
    pub fn block_cells(&self) -> usize {
        1 << self.shifts.total()
    }

    pub fn blocks_along(&self, axis: usize) -> u32 {
        self.shifts.blocks(axis, self.extents[axis])
    }

    /// Whether active or not.
    pub fn blocks(&self) -> usize {
        (0..self.rank()).fold(1usize, |count, k| count.saturating_mul(self.blocks_along(k) as usize))
    }

    pub(in crate::field) fn cells(&self) -> usize {
        self.extents.iter().fold(1usize, |count, &extent| count.saturating_mul(extent as usize))
    }

    /// The block of a cell of the field, and its place there.
    pub fn place(&self, mut cell: usize) -> (u32, usize) {
        let (mut block, mut within, mut blocks, mut bits) = (0, 0, 1, 0);
        for k in (0..self.rank()).rev() {
            let (along, shift) = ((cell % self.extents[k] as usize) as u32, self.shifts.along(k));
            block += (along >> shift) * blocks;
            within |= (along & ((1 << shift) - 1)) << bits;
            (cell, blocks, bits) =
                (cell / self.extents[k] as usize, blocks * self.blocks_along(k), bits + shift);
        }
        (block, within as usize)
    }

    /// How far a block's first cell is from the field's.
    #[inline]
    pub fn corner(&self, mut block: u32) -> [i32; MAX_RANK] {
        let mut corner = [0; MAX_RANK];
        for k in (0..self.rank()).rev() {
            corner[k] = ((block % self.blocks_along(k)) << self.shifts.along(k)) as i32;
            block /= self.blocks_along(k);
        }
        corner
    }

    /// How far a cell of a block is from the field's first. It may be past the far edge.
    pub fn position(&self, block: u32, mut within: usize) -> [i64; MAX_RANK] {
        let mut position = self.corner(block).map(i64::from);
        for k in (0..self.rank()).rev() {
            position[k] += within as i64 & ((1 << self.shifts.along(k)) - 1);
            within >>= self.shifts.along(k);
        }
        position
    }

    /// The rows of a block, as far as they are in the field.
    pub(in crate::field) fn rows_of(&self, block: u32) -> impl Iterator<Item = Row> {
        let last = self.rank().saturating_sub(1);
        let length = 1usize << self.shifts.along(last);
        (0..self.block_cells()).step_by(length).filter_map(move |within| {
            let position = self.position(block, within);
            let along = || position.iter().zip(self.extents.map(i64::from));
            along().all(|(&at, extent)| at < extent).then(|| Row {
                cell: along().fold(0, |cell, (at, extent)| cell * extent + at) as usize,
                block,
                within,
                len: length.min((i64::from(self.extents[last]) - position[last]) as usize),
            })
        })
    }

    /// Cuts some cells of the field into rows.
    pub(in crate::field) fn rows_in(&self, mut cells: Range<usize>) -> impl Iterator<Item = Row> {
        let last = self.rank().saturating_sub(1);
        let (length, extent) = (1usize << self.shifts.along(last), self.extents[last] as usize);
        std::iter::from_fn(move || {
            let cell = cells.clone().next()?;
            let (block, within) = self.place(cell);
            let len = (length - within % length).min(extent - cell % extent).min(cells.len());
            cells.start += len;
            Some(Row { cell, block, within, len })
        })
    }
}
