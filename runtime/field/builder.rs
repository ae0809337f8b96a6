//! Makes fields. Every constructor ends in [`FieldBuilder::build_with`], so all refuse the same shapes with
//! the same words, before any memory is touched.

use std::iter;
use std::marker::PhantomData;
use std::sync::Arc;

use super::home::Start;
use super::memory::Old;
use super::shape::{Shape, column_major, row_major};
use super::storage::Storage;
use super::{Field, Layout, Subgrid};
use crate::autodiff::Lineage;
use crate::device::Device;
use crate::error::{Error, or_panic};
use crate::value::{Coord, Element};

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an offset for a shape of rank {N}",
    label = "expected {N} `i32` coordinates",
    note = "give one for each axis, as an array or a `Coord`"
)]
pub trait Offset<const N: usize>: Into<[i32; N]> {}
#[diagnostic::do_not_recommend]
impl<const N: usize> Offset<N> for [i32; N] {}
#[diagnostic::do_not_recommend]
impl<const N: usize> Offset<N> for Coord<N> {}

/// The options for a new field of zeros, from [`Field::builder`].
#[derive(Clone, Debug)]
#[must_use = "a builder makes no field until `build` is called"]
pub struct FieldBuilder<T, const N: usize> {
    shape: [usize; N],
    offset: [i32; N],
    /// With the offset that it needs.
    subgrid: Option<(&'static Subgrid, [i32; N])>,
    axes: [usize; N],
    layout: Layout,
    pool: usize,
    name: Option<Arc<str>>,
    device: Option<Device>,
    needs_grad: bool,
    element: PhantomData<T>,
}

impl<T: Element, const N: usize> FieldBuilder<T, N> {
    /// Sets the name by which errors refer to the field.
    pub fn name(self, name: impl AsRef<str>) -> Self {
        Self { name: Some(name.as_ref().into()), ..self }
    }

    /// Sets the first index along each axis, from an array or a `Coord`. Unset, indices start at zero.
    ///
    /// An offset of another rank than the shape's does not compile:
    ///
    /// ```compile_fail,E0277
    /// fieldloom::Field::<f32, 2>::builder([4, 4]).offset([-1]);
    /// ```
    pub fn offset(self, offset: impl Offset<N>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// Sets how the cells are stored. Unset, that is [`Layout::Soa`].
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Sets how many blocks of a [sparse](Layout::sparse) field can be active on a GPU, which sets their memory aside
    /// beforehand, and as much for each derivative. Unset, that is 64 MiB of blocks, or twice those that the host has
    /// activated. The CPU has no such limit.
    pub fn pool(self, blocks: usize) -> Self {
        Self { pool: blocks.max(1), ..self }
    }

    /// Orders the axes in memory, from the one that varies slowest to the fastest. Unset, the order is
    /// `[0, 1, ..]`, which is row-major. Indices mean the same in any order.
    pub fn axes(self, axes: [usize; N]) -> Self {
        Self { axes, ..self }
    }

    /// Makes the first axis vary fastest in memory, and the last slowest.
    pub fn column_major(self) -> Self {
        self.axes(column_major())
    }

    /// Sets where the field lives. Unset, that is [`Device::default`].
    pub fn device(self, device: &Device) -> Self {
        Self { device: Some(device.clone()), ..self }
    }

    /// Marks the field as one whose gradient is wanted, as [`Field::with_grad`] does.
    pub fn needs_grad(self) -> Self {
        Self { needs_grad: true, ..self }
    }

    /// Makes the field a part of a larger grid. The offset has been set.
    pub(crate) fn subgrid(self, subgrid: &'static Subgrid) -> Self {
        Self { subgrid: Some((subgrid, self.offset)), ..self }
    }

    /// Makes the field, with every cell zero. A large field takes up memory only as it is written.
    ///
    /// # Errors
    ///
    /// - An extent, or an offset plus its extent, exceeds `i32::MAX`.
    /// - The order of the axes does not name each once.
    /// - A sparse layout's blocks do not suit the shape.
    /// - The size overflows the address space, or the allocation fails.
    /// - No device was set, and `FIELDLOOM_DEVICE` or `FIELDLOOM_SIMD` is invalid.
    pub fn build(self) -> Result<Field<T, N>, Error> {
        let (layout, pool) = (self.layout, self.pool);
        self.build_with(Start::Zeros, |shape| layout.zeros(shape, pool))
    }

    /// Makes the field from values in row-major order.
    pub(super) fn collect<I: Iterator<Item = T>>(
        self,
        values: impl FnOnce(Shape<N>) -> I,
    ) -> Result<Field<T, N>, Error> {
        let mut field = self.build()?;
        field.storage.gate(Old::Discard).write_all(field.shape, values(field.shape));
        Ok(field)
    }

    pub(super) fn build_with(
        self,
        start: Start,
        storage: impl FnOnce(Shape<N>) -> Result<Storage<T>, Error>,
    ) -> Result<Field<T, N>, Error> {
        let mut shape = Shape::new(self.shape, self.offset, self.axes)?;
        if self.subgrid.is_some_and(|(_, offset)| offset != self.offset) {
            let reason =
                "a domain sets the offset of its fields, to make their indices global; leave `offset` out";
            return Err(Error::InvalidInput { reason: reason.into() });
        }
        shape.subgrid = self.subgrid.map(|(subgrid, _)| subgrid);
        let device = self.device.map_or_else(Device::try_default, Ok)?;
        let storage = storage(shape)?;
        storage.memory().attach(&device, start)?;
        let field = Field { storage, shape, device, name: self.name, lineage: Lineage::NONE };
        Ok(if self.needs_grad { field.with_grad() } else { field })
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Starts a field of zeros that has a name, an offset, a layout or a device, or whose creation may fail.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let padded = Field::<f32, 1>::builder([10]).name("padded").offset([-1]).build()?;
    /// assert_eq!(padded.range(0), -1..9);
    /// assert!(Field::<f32, 2>::builder([usize::MAX, 2]).build().is_err());
    /// # Ok::<(), fieldloom::Error>(())
    /// ```
    pub fn builder(shape: [usize; N]) -> FieldBuilder<T, N> {
        let (axes, layout) = (row_major(), Layout::default());
        FieldBuilder {
            shape,
            offset: [0; N],
            subgrid: None,
            axes,
            layout,
            pool: 0,
            name: None,
            device: None,
            needs_grad: false,
            element: PhantomData,
        }
    }

    /// Returns a field of zeros.
    ///
    /// # Panics
    ///
    /// Where [`FieldBuilder::build`] returns an error.
    #[track_caller]
    pub fn zeros(shape: [usize; N]) -> Self {
        or_panic(Self::builder(shape).build())
    }

    /// Returns a field with `value` in every cell.
    ///
    /// # Panics
    ///
    /// Where [`FieldBuilder::build`] returns an error.
    #[track_caller]
    pub fn filled(shape: [usize; N], value: T) -> Self {
        or_panic(Self::builder(shape).collect(|_| iter::repeat(value)))
    }

    /// Returns a field with `f(index)` in each cell. `f` is called in row-major order.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let x = Field::from_fn([2, 2], |[i, j]| (i - j) as f32);
    /// assert_eq!(x.to_vec(), [0.0, -1.0, 1.0, 0.0]);
    /// ```
    ///
    /// # Panics
    ///
    /// Where [`FieldBuilder::build`] returns an error.
    #[track_caller]
    pub fn from_fn(shape: [usize; N], f: impl FnMut([i32; N]) -> T) -> Self {
        or_panic(Self::builder(shape).collect(|shape| shape.indices().map(f)))
    }

    /// Returns a field of `values` in row-major order.
    ///
    /// They are copied to aligned storage, where kernels run faster. To keep the buffer instead, convert an
    /// `ndarray` array with `Field::from`.
    ///
    /// # Errors
    ///
    /// If there is not exactly one value for each cell, and where [`FieldBuilder::build`] fails.
    pub fn from_vec(shape: [usize; N], values: Vec<T>) -> Result<Self, Error> {
        let (expected, found) = (Shape::new(shape, [0; N], row_major())?.len(), values.len());
        if expected != found {
            return Err(Error::LengthMismatch { shape: shape.to_vec(), expected, found });
        }
        Self::from_values(shape, values.into_iter())
    }

    /// Returns a field of `values` in row-major order, with zeros after the last.
    pub(crate) fn from_values(shape: [usize; N], values: impl Iterator<Item = T>) -> Result<Self, Error> {
        Self::builder(shape).collect(|_| values)
    }
}

impl<T: Element> Field<T, 0> {
    /// Returns a field of rank 0, whose one cell has the index `[]`.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// assert_eq!(Field::scalar(0.5f32).get([]), 0.5);
    /// ```
    ///
    /// # Panics
    ///
    /// If `FIELDLOOM_DEVICE` or `FIELDLOOM_SIMD` is invalid.
    #[track_caller]
    pub fn scalar(value: T) -> Self {
        Self::filled([], value)
    }
}
