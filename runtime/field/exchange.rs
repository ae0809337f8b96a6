//! Moves cells to and from ndarray. Arrays have no offset: their index 0 is a field's first cell.

use ndarray::{Array, ArrayD, ArrayView, ArrayViewMut, Dim, Dimension};

use super::Field;
use super::storage::{Old, Storage};
use crate::error::{Error, or_panic};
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
        Array::from_shape_vec(self.dim(), self.to_vec()).expect(FITS)
    }

    fn dim(&self) -> Dim<[usize; N]> {
        let mut dim = <Dim<[usize; N]>>::zeros(N);
        for (axis, length) in self.shape().into_iter().enumerate() {
            dim[axis] = length;
        }
        dim
    }
}

impl<T: Scalar, const N: usize> Field<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// Borrows the cells as an array, which is indexed from zero whatever the field's offset.
    pub fn view(&self) -> ArrayView<'_, T, Dim<[usize; N]>> {
        ArrayView::from_shape(self.dim(), self.storage.as_slice()).expect(FITS)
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
        ArrayViewMut::from_shape(self.dim(), self.storage.gate(Old::Keep).into_slice()).expect(FITS)
    }
}

impl<T: Element, const N: usize> From<Array<T, Dim<[usize; N]>>> for Field<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// Takes the buffer of an array of scalars in row-major order, with no copy, and rearranges any other.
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
    Field::builder(shape).build_with(|shape| {
        if array.is_standard_layout() {
            let (values, first) = array.into_raw_vec_and_offset();
            Storage::from_vec(values, first.unwrap_or(0), shape.len())
        } else {
            Storage::collect(shape.len(), array.iter().copied())
        }
    })
}
