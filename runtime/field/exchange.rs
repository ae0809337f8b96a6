//! Moves cells to and from ndarray. Arrays have no offset: their index 0 is a field's first cell.

use std::cmp::Reverse;

use ndarray::{Array, ArrayD, ArrayView, ArrayViewMut, Dim, Dimension, ShapeBuilder};

use super::Field;
use super::home::{Need, Start};
use super::shape::{Shape, row_major};
use super::storage::Storage;
use crate::error::{Error, or_panic};
use crate::value::planes::Addresses;
use crate::value::{Element, Scalar};

const FITS: &str = "fieldloom bug: a field's shape matches its cells and is one that ndarray allows";

impl<T: Element, const N: usize> Field<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// Returns a copy of the cells as an array, which is indexed from zero whatever the field's offset.
    ///
    /// # Panics
    ///
    /// If there is no memory for the copy.
    #[track_caller]
    pub fn to_array(&self) -> Array<T, Dim<[usize; N]>> {
        self.note_read("to_array");
        or_panic(self.may_densify("to_array"));
        Array::from_shape_vec(dim(self.shape()), self.cells()).expect(FITS)
    }
}

fn dim<const N: usize>(values: [usize; N]) -> Dim<[usize; N]>
where
    Dim<[usize; N]>: Dimension,
{
    let mut dim = <Dim<[usize; N]>>::zeros(N);
    for (axis, value) in values.into_iter().enumerate() {
        dim[axis] = value;
    }
    dim
}

/// The strides of an array of `S`. A record's size is a multiple of that of each leaf.
fn strides<S, const N: usize>(at: Addresses, shape: Shape<N>) -> [usize; N] {
    shape.strides().map(|cells| cells * (at.step_of::<S>() / size_of::<S>()))
}

/// # Safety
/// `at` holds an `S` for each cell of `shape`, and nothing writes them for `'a`.
pub(super) unsafe fn view<'a, S: Scalar, const N: usize>(
    at: Addresses,
    shape: Shape<N>,
) -> ArrayView<'a, S, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    let lengths = dim(shape.lengths());
    if shape.len() == 0 {
        return ArrayView::from_shape(lengths, &[]).expect(FITS);
    }
    // SAFETY: the strides reach exactly the cells that the caller vouches for, which lie in one allocation.
    unsafe { ArrayView::from_shape_ptr(lengths.strides(dim(strides::<S, N>(at, shape))), at.base.cast()) }
}

/// # Safety
/// `at` holds an `S` for each cell of `shape`, and nothing else uses them for `'a`.
pub(super) unsafe fn view_mut<'a, S: Scalar, const N: usize>(
    at: Addresses,
    shape: Shape<N>,
) -> ArrayViewMut<'a, S, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    let lengths = dim(shape.lengths());
    if shape.len() == 0 {
        return ArrayViewMut::from_shape(lengths, &mut []).expect(FITS);
    }
    // SAFETY: as in `view`, and distinct indices have distinct cells.
    unsafe { ArrayViewMut::from_shape_ptr(lengths.strides(dim(strides::<S, N>(at, shape))), at.base.cast()) }
}

impl<T: Scalar, const N: usize> Field<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// Borrows the cells as an array with their real strides. It is indexed from zero whatever the field's
    /// offset.
    #[track_caller]
    pub fn view(&self) -> ArrayView<'_, T, Dim<[usize; N]>> {
        self.note_read("view");
        // SAFETY: nothing writes a field's cells while it is borrowed.
        unsafe { view(self.storage.addresses().all_on_host(Need::Read), self.shape) }
    }

    /// Borrows the cells as a mutable array, which is indexed from zero whatever the field's offset.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let mut x = Field::<i32, 2>::zeros([2, 3]);
    /// x.view_mut().row_mut(1).fill(7);
    /// assert_eq!(x.view().sum(), 21);
    /// ```
    ///
    /// # Panics
    ///
    /// If a clone shares the cells and there is no memory for a copy.
    #[track_caller]
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T, Dim<[usize; N]>> {
        self.expose("view_mut");
        // SAFETY: the gate made the cells ours for as long as `self` is borrowed.
        unsafe { view_mut(self.storage.addresses().all_on_host(Need::Change), self.shape) }
    }
}

impl<T: Element, const N: usize> From<Array<T, Dim<[usize; N]>>> for Field<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// Takes the buffer of a contiguous array of scalars with no copy, and keeps the order of its axes, such as
    /// column-major. Any other array is copied into row-major order.
    ///
    /// ```
    /// use fieldloom::ndarray::array;
    /// use fieldloom::prelude::*;
    ///
    /// let x = Field::from(array![[1.0f32, 2.0], [3.0, 4.0]]);
    /// assert_eq!(x.get([1, 0]), 3.0);
    /// ```
    ///
    /// # Panics
    ///
    /// Where [`FieldBuilder::build`](super::FieldBuilder::build) returns an error.
    #[track_caller]
    fn from(array: Array<T, Dim<[usize; N]>>) -> Self {
        or_panic(from_array(array))
    }
}

impl<T: Element, const N: usize> TryFrom<ArrayD<T>> for Field<T, N> {
    type Error = Error;

    /// Converts an array of dynamic rank, as `From` does one of static rank.
    ///
    /// # Errors
    ///
    /// If the array's rank is not `N`, and where [`FieldBuilder::build`](super::FieldBuilder::build) fails.
    fn try_from(array: ArrayD<T>) -> Result<Self, Error> {
        from_array(array)
    }
}

fn from_array<T: Element, D: Dimension, const N: usize>(array: Array<T, D>) -> Result<Field<T, N>, Error> {
    let Ok(shape) = array.shape().try_into() else {
        return Err(Error::RankMismatch { shape: array.shape().to_vec(), expected: N });
    };
    let mut axes = row_major::<N>();
    if !array.is_standard_layout() {
        axes.sort_by_key(|&axis| Reverse(array.strides()[axis]));
    }
    let mut order = D::zeros(N);
    order.slice_mut().copy_from_slice(&axes);
    if !Storage::<T>::can_adopt() || !array.view().permuted_axes(order).is_standard_layout() {
        return Field::builder(shape).collect(|_| array.iter().copied());
    }
    Field::builder(shape).axes(axes).build_with(Start::Values, |shape| {
        let (values, first) = array.into_raw_vec_and_offset();
        Ok(Storage::adopt(values, first.unwrap_or(0), shape.len()))
    })
}
