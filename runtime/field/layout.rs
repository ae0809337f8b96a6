//! How a field lies in memory: choosing that, seeing it and changing it.

use super::Field;
use super::home::{Need, Start};
use super::storage::Storage;
use crate::autodiff::{Lineage, host};
use crate::error::{Error, or_panic};
use crate::value::{Element, Scalar};

/// How the members of a field's elements are stored. No kernel has to change with it.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let points = Field::<Vec3, 1>::builder([100]).layout(Layout::Aos).build()?;
/// assert_eq!(points.member(|p| &p.y).byte_strides(), [12]);
/// assert_eq!(points.to_layout(Layout::Soa)?.member(|p| &p.y).byte_strides(), [4]);
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// An array of structures: the members of each element lie side by side.
    Aos,
    /// A structure of arrays: each number in an element has an array of its own. Lanes load those directly, so
    /// this is the faster layout for most kernels.
    #[default]
    Soa,
}

impl<T, const N: usize> Field<T, N> {
    /// Returns how the members of the elements are stored. A field of a [`Placement`](super::Placement) is
    /// [`Layout::Aos`].
    pub fn layout(&self) -> Layout {
        self.storage.memory().geometry().layout
    }

    /// Returns the axes, from the one that varies slowest in memory to the fastest.
    pub fn axes(&self) -> [usize; N] {
        self.shape.axes()
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Returns a field of zeros in an allocation of its own, with the shape, offset, device, layout and order
    /// of axes that `other` has. It has no name.
    ///
    /// # Panics
    ///
    /// If there is no memory for it.
    #[track_caller]
    pub fn zeros_like(other: &Self) -> Self {
        let storage = or_panic(other.zeroed_storage(other.layout()));
        Field {
            storage,
            shape: other.shape,
            device: other.device.clone(),
            name: None,
            lineage: Lineage::NONE,
        }
    }

    /// Returns a copy in another layout, with the same name, offset, device and order of axes.
    ///
    /// # Errors
    ///
    /// If there is no memory for it.
    #[track_caller]
    pub fn to_layout(&self, layout: Layout) -> Result<Self, Error> {
        let mut storage = self.zeroed_storage(layout)?;
        let mut writer = storage.gate(super::Old::Discard);
        (0..self.len()).for_each(|cell| writer.write(cell, self.storage.read(cell)));
        Ok(self.derived(storage, 0, self.name.clone(), host::derive))
    }

    fn zeroed_storage(&self, layout: Layout) -> Result<Storage<T>, Error> {
        let storage =
            Storage::zeroed(self.len(), layout).map_err(|refusal| refusal.for_shape(&self.shape()))?;
        storage.memory().attach(&self.device, Start::Zeros).map(|()| storage)
    }
}

impl<T: Scalar, const N: usize> Field<T, N> {
    /// Returns the address of the first cell. A write may move the cells. For the address of a number within a
    /// larger element, take its [`member`](Self::member) first.
    pub fn as_ptr(&self) -> *const T {
        self.storage.addresses().all_on_host(Need::Read).base.cast()
    }

    /// Returns the bytes between neighbouring cells along each axis.
    pub fn byte_strides(&self) -> [usize; N] {
        // Only an empty field's can be too large.
        self.shape.strides().map(|cells| cells.saturating_mul(self.storage.addresses().step_of::<T>()))
    }
}
