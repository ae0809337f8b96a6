//! Maps a field index to a cell number, in the order of the field's axes.
//!
//! 1. Along each axis, the extent and `origin + extent` fit in an `i32`.
//! 2. The product of the non-zero extents fits in an `isize`, as ndarray requires of a view.
//! 3. Distinct indices in range have distinct cells, all below `len`.

use std::ops::Range;

use super::Subgrid;
use crate::error::Error;

pub(super) const MAX_RANK: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Shape<const N: usize> {
    extents: [i32; N],
    origin: [i32; N],
    /// From the axis that varies slowest in memory to the fastest.
    axes: [u8; N],
    /// The cells between neighbours along each axis.
    strides: [usize; N],
    len: usize,
    /// Which cells are the field's own, if the others are a halo.
    pub subgrid: Option<&'static Subgrid>,
}

pub(super) fn row_major<const N: usize>() -> [usize; N] {
    std::array::from_fn(|k| k)
}

pub(super) fn column_major<const N: usize>() -> [usize; N] {
    std::array::from_fn(|k| N - 1 - k)
}

impl<const N: usize> Shape<N> {
    pub const HOLLOW: Self =
        Self { extents: [0; N], origin: [0; N], axes: [0; N], strides: [0; N], len: 0, subgrid: None };

    pub fn new(lengths: [usize; N], origin: [i32; N], axes: [usize; N]) -> Result<Self, Error> {
        const { assert!(N <= MAX_RANK, "a field's rank is at most 6; merge axes or use an array element") };
        let size = (lengths.iter().filter(|&&length| length != 0))
            .try_fold(1isize, |size, &length| size.checked_mul(length.try_into().ok()?))
            .ok_or_else(|| Error::ShapeOverflow { shape: lengths.to_vec() })?;
        let mut extents = [0; N];
        for (axis, offset) in origin.into_iter().enumerate() {
            extents[axis] = i32::try_from(lengths[axis])
                .ok()
                .filter(|&extent| offset.checked_add(extent).is_some())
                .ok_or_else(|| Error::AxisTooLong { shape: lengths.to_vec(), axis, offset })?;
        }
        if !(0..N).all(|axis| axes.contains(&axis)) {
            return Err(Error::InvalidAxes { axes: axes.to_vec() });
        }
        let (mut strides, mut stride) = ([0; N], 1);
        for axis in axes.into_iter().rev() {
            strides[axis] = stride;
            stride *= lengths[axis].max(1);
        }
        let len = if lengths.contains(&0) { 0 } else { size as usize };
        Ok(Self { extents, origin, axes: axes.map(|axis| axis as u8), strides, len, subgrid: None })
    }

    #[inline]
    pub fn axes(&self) -> [usize; N] {
        self.axes.map(usize::from)
    }

    #[inline]
    pub fn strides(&self) -> [usize; N] {
        self.strides
    }

    #[inline]
    pub fn is_row_major(&self) -> bool {
        self.axes() == row_major()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn extents(&self) -> [i32; N] {
        self.extents
    }

    #[inline]
    pub fn origin(&self) -> [i32; N] {
        self.origin
    }

    #[inline]
    pub fn lengths(&self) -> [usize; N] {
        self.extents.map(|extent| extent as usize)
    }

    #[inline]
    #[track_caller]
    pub fn range(&self, axis: usize) -> Range<i32> {
        assert!(axis < N, "axis {axis} is out of range for a field of rank {N}");
        self.origin[axis]..self.origin[axis] + self.extents[axis]
    }

    /// Returns the cell at `index`, or `None` if any axis is out of range.
    #[inline]
    pub fn cell(&self, index: [i32; N]) -> Option<usize> {
        let mut cell = 0;
        for (axis, at) in index.into_iter().enumerate() {
            // By invariant 1, an index below the origin wraps to at least the extent.
            let step = at.wrapping_sub(self.origin[axis]) as u32;
            if step >= self.extents[axis] as u32 {
                return None;
            }
            cell += step as usize * self.strides[axis];
        }
        Some(cell)
    }

    /// Returns the cell that comes at `position` in row-major order.
    pub fn cell_at(&self, mut position: usize) -> usize {
        let mut cell = 0;
        for (&extent, stride) in self.extents.iter().zip(self.strides).rev() {
            cell += position % extent as usize * stride;
            position /= extent as usize;
        }
        cell
    }

    /// Returns every cell, in the row-major order of their indices.
    pub fn cells(self) -> impl Iterator<Item = usize> {
        let along = move |index: [i32; N], k: usize| (index[k] - self.origin[k]) as usize * self.strides[k];
        self.indices().map(move |index| (0..N).map(|k| along(index, k)).sum())
    }

    /// Returns every index, in row-major order.
    pub fn indices(self) -> impl Iterator<Item = [i32; N]> {
        let mut next = self.origin;
        (0..self.len).map(move |_| {
            let index = next;
            for axis in (0..N).rev() {
                next[axis] += 1;
                if next[axis] - self.origin[axis] < self.extents[axis] {
                    break;
                }
                next[axis] = self.origin[axis];
            }
            index
        })
    }
}

/// The error for an index outside a field, from the host and from kernels alike.
#[cold]
pub(crate) fn out_of_range(name: Option<&str>, index: &[i32], origin: &[i32], extents: &[i32]) -> Error {
    Error::OutOfRange {
        name: name.map(str::to_owned),
        index: index.to_vec(),
        bounds: origin.iter().zip(extents).map(|(&start, &extent)| start..start + extent).collect(),
    }
}
