//! How a field lies in memory: choosing that, seeing it and changing it.

use super::Field;
use super::home::{Need, Start};
use super::shape::Shape;
use super::sparse::{BlockShape, Tiling};
use super::storage::Storage;
use crate::autodiff::{Lineage, host};
use crate::error::{Error, or_panic};
use crate::value::{Element, Scalar};

/// How a field's cells, and the members of their elements, are stored. No kernel's body has to change with it.
///
/// Beside the dense layouts there is [`Layout::sparse`].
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
    /// Users make one with [`Layout::sparse`] and test for one with [`Field::is_sparse`].
    #[doc(hidden)]
    #[non_exhaustive]
    Sparse(BlockShape),
}

impl Layout {
    /// A table of blocks with these lengths, which are powers of two. A block takes memory only once it is active, which
    /// it becomes when any of its cells is written. The cells of other blocks read as zero.
    ///
    /// Only a `#[kernel(sparse)]` takes such a field. The [guide](crate::guide::sparse) has the rules.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let mut grid = Field::<f32, 3>::builder([4096; 3]).layout(Layout::sparse([8; 3])).build()?;
    /// grid.set([1, 2, 3], 5.0);
    /// assert_eq!((grid.get([1, 2, 3]), grid.get([4000; 3]), grid.active_blocks()), (5.0, 0.0, 1));
    /// # Ok::<(), fieldloom::Error>(())
    /// ```
    pub const fn sparse<const N: usize>(block: [usize; N]) -> Self {
        Layout::Sparse(BlockShape::new(block))
    }

    /// Zeros in this layout. A GPU sets aside `pool` blocks for sparse ones, or with zero its default.
    pub(super) fn zeros<T: Element, const N: usize>(
        self,
        shape: Shape<N>,
        pool: usize,
    ) -> Result<Storage<T>, Error> {
        let storage = match self {
            Layout::Sparse(_) if !shape.is_row_major() || shape.subgrid.is_some() => {
                let reason =
                    "a sparse field has row-major axes, and is not split over ranks; use a dense layout";
                return Err(Error::InvalidInput { reason: reason.into() });
            }
            Layout::Sparse(block) => Storage::sparse(Tiling::new(block, &shape.extents(), pool)?),
            _ => Storage::zeroed(shape.len(), self),
        };
        storage.map_err(|refusal| refusal.for_shape(&shape.lengths()))
    }
}

impl<T, const N: usize> Field<T, N> {
    /// Returns how the members of the elements are stored. A field of a [`Placement`](super::Placement) is
    /// [`Layout::Aos`].
    pub fn layout(&self) -> Layout {
        let dense = self.storage.memory().geometry().layout;
        self.blocks().map_or(dense, |blocks| Layout::Sparse(blocks.tiling.block_shape()))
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
    /// In a sparse copy of a dense field, the blocks that hold only zeros are inactive.
    ///
    /// # Errors
    ///
    /// If there is no memory for it, the layout does not suit the shape, or it would make a huge sparse field dense.
    #[track_caller]
    pub fn to_layout(&self, layout: Layout) -> Result<Self, Error> {
        if !matches!(layout, Layout::Sparse(_)) {
            self.may_densify("to_layout")?;
        }
        let mut storage = self.zeroed_storage(layout)?;
        storage.gate(super::Old::Keep).assign(&self.storage);
        Ok(self.derived(storage, 0, self.name.clone(), host::derive))
    }

    fn zeroed_storage(&self, layout: Layout) -> Result<Storage<T>, Error> {
        let storage =
            layout.zeros(self.shape, self.blocks().map_or(0, |blocks| blocks.tiling.pool as usize))?;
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
    ///
    /// # Panics
    ///
    /// If the field is sparse.
    #[track_caller]
    pub fn byte_strides(&self) -> [usize; N] {
        assert!(
            !self.is_sparse(),
            "a sparse field has no strides; make a dense copy with `to_layout(Layout::Soa)`"
        );
        // Only an empty field's can be too large.
        self.shape.strides().map(|cells| cells.saturating_mul(self.storage.addresses().step_of::<T>()))
    }
}
