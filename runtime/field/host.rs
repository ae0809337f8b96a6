//! Reads and writes cells from ordinary Rust. Every index is checked along every axis.

use super::memory::Old;
use super::storage::is_zero;
use super::{Field, out_of_range};
use crate::error::{Error, or_panic};
use crate::value::Element;

impl<T: Element, const N: usize> Field<T, N> {
    /// Returns the element at `index`, an array or a `Coord`.
    ///
    /// # Panics
    ///
    /// If the index is out of range.
    #[inline]
    #[track_caller]
    pub fn get(&self, index: impl Into<[i32; N]>) -> T {
        self.note_read("get");
        self.storage.read(self.cell(index.into()))
    }

    /// Stores `value` at `index`, an array or a `Coord`.
    ///
    /// # Panics
    ///
    /// If the index is out of range, or a clone shares the cells and there is no memory for a copy.
    #[inline]
    #[track_caller]
    pub fn set(&mut self, index: impl Into<[i32; N]>, value: T) {
        let cell = self.cell(index.into());
        self.write(cell..cell + 1, Old::Keep, |mut writer| writer.write(cell, value));
    }

    /// Returns the element at `index`.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let a = Field::<f32, 2>::builder([4, 4]).name("a").build()?;
    /// assert_eq!(
    ///     a.try_get([0, 5]).unwrap_err().to_string(),
    ///     "index [0, 5] is out of range for field `a`, whose bounds are [0..4, 0..4]",
    /// );
    /// # Ok::<(), fieldloom::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the index is out of range.
    #[inline]
    #[track_caller]
    pub fn try_get(&self, index: impl Into<[i32; N]>) -> Result<T, Error> {
        self.note_read("try_get");
        Ok(self.storage.read(self.try_cell(index.into())?))
    }

    /// Stores `value` at `index`.
    ///
    /// # Errors
    ///
    /// If the index is out of range. The field is then unchanged.
    ///
    /// # Panics
    ///
    /// If a clone shares the cells and there is no memory for a copy.
    #[inline]
    #[track_caller]
    pub fn try_set(&mut self, index: impl Into<[i32; N]>, value: T) -> Result<(), Error> {
        let cell = self.try_cell(index.into())?;
        self.write(cell..cell + 1, Old::Keep, |mut writer| writer.write(cell, value));
        Ok(())
    }

    /// Stores `value` in every cell. In a sparse field, zero leaves the same blocks active, and anything else activates all.
    ///
    /// # Panics
    ///
    /// If a clone shares the cells and there is no memory for new ones, or that would make a huge sparse field dense.
    #[track_caller]
    pub fn fill(&mut self, value: T) {
        let gpu = self.device.gpu();
        if self.is_sparse() && !is_zero(value) {
            or_panic(self.may_densify("fill"));
        }
        let old = if self.is_sparse() { Old::Keep } else { Old::Discard };
        self.write(0..self.len(), old, |mut writer| writer.fill(value, gpu));
    }

    /// Returns a copy of the cells in row-major order, whatever the layout and the order of the axes.
    ///
    /// # Panics
    ///
    /// If there is no memory for the copy, or the field is sparse and huge.
    #[track_caller]
    pub fn to_vec(&self) -> Vec<T> {
        self.note_read("to_vec");
        or_panic(self.may_densify("to_vec"));
        self.cells()
    }

    /// The cells in row-major order, which `method` is taking to the host.
    #[track_caller]
    pub(crate) fn values(&self, method: &'static str) -> impl Iterator<Item = T> {
        self.note_read(method);
        or_panic(self.may_densify(method));
        self.storage.values(self.shape)
    }

    #[track_caller]
    pub(super) fn cells(&self) -> Vec<T> {
        or_panic(self.storage.to_vec(self.shape).map_err(|refusal| refusal.for_shape(&self.shape())))
    }

    #[inline]
    fn try_cell(&self, index: [i32; N]) -> Result<usize, Error> {
        self.shape.cell(index).ok_or_else(|| self.miss(index))
    }

    #[inline]
    #[track_caller]
    pub(super) fn cell(&self, index: [i32; N]) -> usize {
        match self.shape.cell(index) {
            Some(cell) => cell,
            None => panic!("{}", self.miss(index)),
        }
    }

    #[cold]
    fn miss(&self, index: [i32; N]) -> Error {
        out_of_range(self.name(), &index, &self.shape.origin(), &self.shape.extents())
    }
}
