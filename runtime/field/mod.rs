//! Grids of elements, which kernels read and write.
//!
//! A field's storage stands for exactly one element for each cell of its shape, and every write to it passes
//! one gate, so a clone never sees a later change.

mod allocation;
mod buffer;
mod builder;
mod cells;
mod display;
mod exchange;
mod floats;
mod form;
mod geometry;
mod home;
mod host;
mod intervals;
mod layout;
mod member;
mod memory;
mod placement;
mod rearrange;
mod run;
mod shape;
mod spare;
mod sparse;
mod storage;
mod stretches;
mod subgrid;
mod tracking;

use std::ops::Range;
use std::sync::Arc;

use crate::autodiff::{self, Lineage};
use crate::device::{Device, Engine};
use crate::error::Error;
use crate::value::Element;
use crate::value::planes::Addresses;
pub(crate) use allocation::zeroed_vec;
pub(crate) use buffer::{Buffer, Excerpt, Identity};
pub use builder::FieldBuilder;
pub(crate) use cells::{Cells, Runs, runs_of_box};
pub(crate) use form::Form;
use home::Start;
pub(crate) use home::{Home, Need};
pub(crate) use intervals::Intervals;
pub use layout::Layout;
use memory::Old;
pub use placement::Placement;
use shape::Shape;
pub(crate) use shape::out_of_range;
pub(crate) use sparse::{ActiveBlocks, Blocks, Resident, Shifts, Tiling};
use storage::Storage;
pub(crate) use stretches::Snapshot;
pub use subgrid::Span;
pub(crate) use subgrid::{Spans, Subgrid};

/// A grid of elements of type `T` with `N` axes, for `N` from 0 to 6.
///
/// Indices are `i32`s and start at the field's [offset](Self::offset), which is zero unless the
/// [builder](Self::builder) sets it. Fields are values: a clone is independent of the original, though the
/// cells are only copied when one of the two is written. (A field of a [`Placement`] is copied at once.)
///
/// ```
/// use fieldloom::prelude::*;
///
/// let mut x = Field::from_fn([2, 3], |[i, j]| 10 * i + j);
/// let before = x.clone();
/// x.set([1, 2], -1);
/// assert_eq!(x.to_vec(), [0, 1, 2, 10, 11, -1]);
/// assert_eq!(before.get([1, 2]), 12);
/// ```
///
/// A higher rank does not compile:
///
/// ```compile_fail,E0080
/// fieldloom::prelude::Field::<f32, 7>::zeros([1; 7]);
/// ```
pub struct Field<T, const N: usize> {
    storage: Storage<T>,
    shape: Shape<N>,
    device: Device,
    name: Option<Arc<str>>,
    lineage: Lineage,
}

/// What a launch needs of a field. Once it has asked for the cells, the addresses are valid for `'a`, and for writes only if they came from
/// [`Field::raw_mut`]. They may be aligned no further than the element's leaves, with nothing readable past
/// the last cell, since a field can adopt a vector's buffer.
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a, const N: usize> {
    pub at: Addresses,
    pub len: usize,
    /// The cells between neighbours along each axis.
    pub strides: [usize; N],
    pub extents: [i32; N],
    /// The first index along each axis. Adding the extent does not overflow.
    pub origin: [i32; N],
    pub subgrid: Option<&'static Subgrid>,
    pub name: Option<&'a str>,
    pub engine: Engine,
}

impl<T, const N: usize> Field<T, N> {
    /// Returns the number of cells along each axis.
    #[inline]
    pub fn shape(&self) -> [usize; N] {
        self.shape.lengths()
    }

    /// Returns the number of cells, which is 1 at rank 0.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape.len()
    }

    /// Returns whether some axis has no cells.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the first index along each axis.
    #[inline]
    pub fn offset(&self) -> [i32; N] {
        self.shape.origin()
    }

    /// Returns the number of cells along `axis`: of the whole grid, if the field is one rank's part of it.
    ///
    /// # Panics
    ///
    /// If `axis` is not below the rank.
    #[inline]
    #[track_caller]
    pub fn extent(&self, axis: usize) -> i32 {
        self.span(axis, Span::Grid)[1]
    }

    /// Returns the valid indices along `axis`, with the offset, and without a halo.
    ///
    /// # Panics
    ///
    /// If `axis` is not below the rank.
    #[inline]
    #[track_caller]
    pub fn range(&self, axis: usize) -> Range<i32> {
        let [first, extent] = self.span(axis, Span::Own);
        first..first + extent
    }

    /// Returns whether `index`, an array or a `Coord`, is in range along every axis: in the whole grid, if the
    /// field is one rank's part of it.
    #[inline]
    pub fn contains(&self, index: impl Into<[i32; N]>) -> bool {
        index.into().into_iter().enumerate().all(|(axis, at)| {
            let [first, extent] = self.span(axis, Span::Edges);
            (at.wrapping_sub(first) as u32) < extent as u32
        })
    }

    /// Returns the name given to the builder, by which errors refer to this field.
    #[inline]
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Returns the device that the field lives on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// A constant with no storage, which only stands in for a field while rustc looks up a method.
    pub(crate) const HOLLOW: Self = Self {
        storage: Storage::HOLLOW,
        shape: Shape::HOLLOW,
        device: Device::checked(),
        name: None,
        lineage: Lineage::NONE,
    };

    /// Returns a copy on `device`, with the same name, offset and layout. Between CPU devices it is as cheap as a
    /// clone.
    ///
    /// # Errors
    ///
    /// If there is no memory for the copy.
    ///
    /// # Panics
    ///
    /// If a launch on the field's GPU has faulted.
    #[track_caller]
    pub fn to(&self, device: &Device) -> Result<Self, Error> {
        if device.gpu() == self.device.gpu() {
            return Ok(Self { device: device.clone(), ..self.clone() });
        }
        let storage = self.storage.copy_on_host().map_err(|refusal| refusal.for_shape(&self.shape()))?;
        storage.memory().attach(device, Start::Values)?;
        Ok(Self {
            device: device.clone(),
            ..self.derived(storage, 0, self.name.clone(), autodiff::host::derive)
        })
    }

    #[inline]
    pub(crate) fn raw(&self) -> Raw<'_, N> {
        Raw {
            at: self.storage.addresses(),
            len: self.shape.len(),
            strides: self.shape.strides(),
            extents: self.shape.extents(),
            origin: self.shape.origin(),
            subgrid: self.subgrid_at_launch(),
            name: self.name(),
            engine: self.device.engine(),
        }
    }

    /// Passes the write gate, which may move the cells, so an earlier `Raw` must not be reused.
    #[inline]
    #[track_caller]
    pub(crate) fn raw_mut(&mut self) -> Raw<'_, N> {
        self.lineage.forget_values();
        self.storage.gate(Old::Keep);
        self.raw()
    }
}

/// A clone made while a tape records is tracked as the original is, but it is never marked.
impl<T: Element, const N: usize> Clone for Field<T, N> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.derived(self.storage.clone(), 0, self.name.clone(), autodiff::host::derive)
    }
}

/// Fields are equal if their shapes, offsets and cells are. Names, layouts and devices do not count.
impl<T: Element + PartialEq, const N: usize> PartialEq for Field<T, N> {
    fn eq(&self, other: &Self) -> bool {
        if (self.shape(), self.offset()) != (other.shape(), other.offset()) {
            return false;
        }
        let same = |(a, b)| self.storage.read(a) == other.storage.read(b);
        if self.is_sparse() && other.is_sparse() {
            self.active_cell_numbers().chain(other.active_cell_numbers()).map(|cell| (cell, cell)).all(same)
        } else if self.axes() == other.axes() {
            (0..self.len()).map(|cell| (cell, cell)).all(same)
        } else {
            self.shape.cells().zip(other.shape.cells()).all(same)
        }
    }
}
