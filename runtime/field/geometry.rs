//! How much memory a field needs, and how its cells are spaced in it. Nothing here knows the element's type.

use std::ptr::NonNull;

use super::Layout;
use super::allocation::Allocation;
use super::form::{self, Leaf};
use crate::error::Error;
use crate::mode::One;
use crate::value::{Element, V, planes};

/// Planes are a multiple of this many cells, so each starts on a cache line whatever its leaf's size.
const PLANE_STEP: usize = 64;

/// Why there is no memory. It lacks the shape, which the field adds.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    Overflow,
    OutOfMemory { bytes: usize },
}

impl Refusal {
    #[cold]
    pub fn for_shape(self, shape: &[usize]) -> Error {
        match self {
            Self::Overflow => Error::ShapeOverflow { shape: shape.to_vec() },
            Self::OutOfMemory { bytes } => Error::OutOfMemory { shape: shape.to_vec(), bytes },
        }
    }
}

/// The size and alignment of an element as a field holds it.
#[derive(Clone, Copy)]
pub struct Record {
    pub(super) bytes: usize,
    pub(super) align: usize,
    /// The element is one number or `bool`, so it is a plain array in either layout.
    pub(super) is_leaf: bool,
    pub(super) leaves: fn(&mut dyn FnMut(Leaf)),
}

impl Record {
    pub(super) const EMPTY: Self = Record { bytes: 0, align: 1, is_leaf: false, leaves: |_| {} };

    #[inline]
    pub(super) fn of<T: Element>() -> Self {
        Record {
            bytes: planes::bytes::<T>(),
            align: align_of::<V<T, One>>(),
            is_leaf: planes::is_leaf::<T>(),
            leaves: form::leaves::<T>,
        }
    }
}

/// How cells are spaced. `plane` and `step` are those of [`planes::Addresses`].
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub record: Record,
    pub len: usize,
    pub layout: Layout,
    pub plane: usize,
    pub step: usize,
}

impl Geometry {
    /// The geometry of a dense field that has an allocation to itself.
    pub fn new(record: Record, len: usize, layout: Layout) -> Result<Self, Refusal> {
        let (plane, step) = match layout {
            _ if record.is_leaf => (len, 0),
            Layout::Aos => (1, record.bytes),
            _ => (padded_plane(len).ok_or(Refusal::Overflow)?, 0),
        };
        let layout = if layout == Layout::Aos { layout } else { Layout::Soa };
        Ok(Geometry { record, len, layout, plane, step })
    }

    pub fn allocate<const ZEROED: bool>(&self) -> Result<(Allocation, NonNull<u8>), Refusal> {
        let bytes = match self.step {
            0 => byte_count(self.record.bytes, self.plane)?,
            step => byte_count(step, self.len)?,
        };
        Allocation::new::<ZEROED>(bytes).ok_or(Refusal::OutOfMemory { bytes })
    }
}

/// An odd number of steps, so that the planes of a power-of-two field start in different cache sets.
fn padded_plane(len: usize) -> Option<usize> {
    if len == 0 { Some(0) } else { (len.div_ceil(PLANE_STEP) | 1).checked_mul(PLANE_STEP) }
}

pub(super) fn byte_count(each: usize, cells: usize) -> Result<usize, Refusal> {
    each.checked_mul(cells).filter(|&bytes| isize::try_from(bytes).is_ok()).ok_or(Refusal::Overflow)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixteen_float_planes_start_in_sixteen_cache_sets() {
        for len in [1, 64, 1000, 1024, 1 << 20] {
            let plane = padded_plane(len).unwrap();
            assert!(plane >= len && plane.is_multiple_of(PLANE_STEP));
            let starts: std::collections::HashSet<_> = (0..16).map(|leaf| 4 * leaf * plane % 4096).collect();
            assert_eq!(starts.len(), 16);
        }
    }
}
