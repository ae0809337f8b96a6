//! The same cells as another field, for tensor expressions. Derivatives are kept cell by cell in storage order, so they
//! follow whatever the shape.

use std::borrow::Cow;

use super::Field;
use super::home::{Need, Start};
use super::shape::{Shape, row_major};
use super::storage::Storage;
use crate::autodiff;
use crate::device::Device;
use crate::error::Error;
use crate::value::{Element, Prim};

impl<T: Element, const N: usize> Field<T, N> {
    /// The same values in dense cells, which is what expressions work on.
    #[track_caller]
    pub(crate) fn densified(&self) -> Result<Self, Error> {
        self.may_densify("a tensor expression")?;
        self.to_layout(super::Layout::Soa)
    }

    /// A clone that shares the cells even of a field in a placement.
    #[track_caller]
    pub(crate) fn share(&self) -> Self {
        // SAFETY: it is this field's own memory.
        let storage = unsafe { Storage::new(self.storage.memory().share()) };
        self.derived(storage, 0, self.name.clone(), autodiff::host::derive)
    }

    /// Whether the cells lie in row-major order. Where an axis of one cell comes does not matter.
    pub(crate) fn is_row_major(&self) -> bool {
        self.is_empty() || self.axes().into_iter().filter(|&axis| self.shape()[axis] > 1).is_sorted()
    }

    /// The cells in storage order, as a row-major field with as many.
    pub(crate) fn rearranged<const K: usize>(
        self,
        shape: [usize; K],
        offset: [i32; K],
    ) -> Result<Field<T, K>, Error> {
        if self.is_sparse() {
            return self.densified()?.rearranged(shape, offset);
        }
        let Field { storage, shape: old, device, lineage, .. } = self;
        let shape = Shape::new(shape, offset, row_major())?;
        assert!(shape.len() == old.len(), "fieldloom bug: a shape with another number of cells");
        Ok(Field { storage, shape, device, name: None, lineage })
    }

    /// Moves axis `k` to `places[k]`, and no cell.
    pub(crate) fn with_axes_at(self, places: [usize; N]) -> Self {
        assert!(!self.is_sparse(), "fieldloom bug: a sparse field's axes are moved");
        let (mut lengths, mut origin) = ([0; N], [0; N]);
        for (k, place) in places.into_iter().enumerate() {
            (lengths[place], origin[place]) = (self.shape()[k], self.offset()[k]);
        }
        let shape = Shape::new(lengths, origin, self.axes().map(|axis| places[axis]));
        Field { shape: shape.expect("fieldloom bug: the places are not a permutation"), ..self }
    }
}

impl<T: Prim> Field<T, 1> {
    /// The cells on the host, which are copied only if others lie between them.
    #[track_caller]
    pub(crate) fn as_slice(&self) -> Cow<'_, [T]> {
        let at = self.storage.addresses().all_on_host(Need::Read);
        if self.is_empty() || at.step_of::<T>() != size_of::<T>() {
            return Cow::Owned(self.cells());
        }
        // SAFETY: a `Prim` is its own leaf, the cells lie side by side, and nothing writes them while they are borrowed.
        Cow::Borrowed(unsafe { std::slice::from_raw_parts(at.base.cast(), self.len()) })
    }
}

impl Field<i32, 1> {
    /// Takes over a vector's buffer.
    pub(crate) fn adopt(values: Vec<i32>, device: &Device) -> Result<Self, Error> {
        let builder = Field::builder([values.len()]).device(device);
        builder.build_with(Start::Values, |shape| Ok(Storage::adopt(values, 0, shape.len())))
    }
}
