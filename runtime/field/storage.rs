//! A field's cells, as a structure of arrays that clones share until one of them writes.
//!
//! 1. `base` points at `planes::bytes::<T>() * plane` bytes that `owner` keeps alive, aligned for every leaf
//!    of `T`. `len <= plane`, and the first `len` cells hold valid elements.
//! 2. Nothing writes those bytes except after [`Storage::gate`], which needs `&mut self` and leaves it the
//!    only owner. So they stay as they are for as long as a `&Storage` lives.

use std::any::TypeId;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{Ordering::Acquire, fence};

use super::allocation::Allocation;
use crate::error::{Error, or_panic};
use crate::value::{Element, Scalar, planes};

/// Planes are a multiple of this many cells, so each starts on a cache line whatever its leaf's size.
const PLANE_STEP: usize = 64;

#[derive(Clone)]
pub(super) struct Storage<T> {
    base: NonNull<u8>,
    plane: usize,
    len: usize,
    /// Never downgraded, so the strong count alone says whether the bytes are shared.
    owner: Option<Arc<Allocation>>,
    element: PhantomData<T>,
}

// SAFETY: by invariant 2 this behaves as an `Arc<[T]>` that is written through `make_mut`.
unsafe impl<T: Send + Sync> Send for Storage<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Storage<T> {}

/// Why there is no storage. It lacks the shape, which the field adds.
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

/// What a writer needs of the values that are there.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Old {
    Keep,
    /// Every cell is about to be overwritten.
    Discard,
}

/// The right to write a storage that nothing else shares. Only [`Storage::gate`] grants it.
pub(super) struct Writer<'a, T>(&'a mut Storage<T>);

impl<T: Element> Storage<T> {
    pub const HOLLOW: Self =
        Self { base: NonNull::<u64>::dangling().cast(), plane: 0, len: 0, owner: None, element: PhantomData };

    pub fn zeroed(len: usize) -> Result<Self, Refusal> {
        let plane = if is_scalar::<T>() { Some(len) } else { padded_plane(len) };
        Self::with_plane(len, plane.ok_or(Refusal::Overflow)?)
    }

    /// Holds `values[first..first + len]`, in the vector's own buffer if they are scalars.
    pub fn from_vec(values: Vec<T>, first: usize, len: usize) -> Result<Self, Refusal> {
        // The slicing also checks the bounds that invariant 1 needs of an adopted buffer.
        let cells = &values[first..][..len];
        if !is_scalar::<T>() {
            return Self::collect(len, cells.iter().copied());
        }
        let (owner, base) = Allocation::adopt(values, first);
        Ok(Self { base, plane: len, len, owner: Some(Arc::new(owner)), element: PhantomData })
    }

    pub fn collect(len: usize, values: impl Iterator<Item = T>) -> Result<Self, Refusal> {
        let mut storage = Self::zeroed(len)?;
        storage.gate(Old::Discard).write_all(values);
        Ok(storage)
    }

    fn with_plane(len: usize, plane: usize) -> Result<Self, Refusal> {
        let bytes = byte_count(planes::bytes::<T>(), plane)?;
        let (owner, base) = Allocation::zeroed(bytes).ok_or(Refusal::OutOfMemory { bytes })?;
        Ok(Self { base, plane, len, owner: Some(Arc::new(owner)), element: PhantomData })
    }

    /// The address of the first plane, for reading only.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.base.as_ptr()
    }

    #[inline]
    pub fn plane(&self) -> usize {
        self.plane
    }

    #[inline]
    pub fn read(&self, cell: usize) -> T {
        assert!(cell < self.len);
        // SAFETY: the cell is below `len`, so it is valid (invariant 1), and nothing writes it (2).
        unsafe { planes::read(self.base(), self.plane, cell) }
    }

    pub fn values(&self) -> impl Iterator<Item = T> {
        (0..self.len).map(|cell| self.read(cell))
    }

    pub fn to_vec(&self) -> Result<Vec<T>, Refusal> {
        let bytes = byte_count(size_of::<T>(), self.len)?;
        let mut values = Vec::new();
        values.try_reserve_exact(self.len).map_err(|_| Refusal::OutOfMemory { bytes })?;
        values.extend(self.values());
        Ok(values)
    }

    /// The one gate that every write passes. It moves to private bytes first if a clone shares these.
    ///
    /// # Panics
    ///
    /// If there is no memory for them.
    #[inline]
    #[track_caller]
    pub fn gate(&mut self, old: Old) -> Writer<'_, T> {
        // `Arc::get_mut` would cost a locked instruction, to rule out weak references that never exist.
        if self.owner.as_ref().is_some_and(|owner| Arc::strong_count(owner) != 1) {
            self.unshare(old);
        }
        // Pairs with the release by which the last clone was dropped: its reads precede our writes.
        fence(Acquire);
        Writer(self)
    }

    #[cold]
    #[track_caller]
    fn unshare(&mut self, old: Old) {
        let private = Self::with_plane(self.len, self.plane);
        let private = or_panic(private.map_err(|refusal| refusal.for_shape(&[self.len])));
        if old == Old::Keep {
            // SAFETY: both hold this many bytes (invariant 1), and `private` is new.
            unsafe { private.base.copy_from_nonoverlapping(self.base, planes::bytes::<T>() * self.plane) };
        }
        *self = private;
    }
}

impl<T: Scalar> Storage<T> {
    pub fn as_slice(&self) -> &[T] {
        assert!(is_scalar::<T>());
        // SAFETY: a scalar's one plane is a slice of it (invariant 1), unchanged during the borrow (2).
        unsafe { slice::from_raw_parts(self.base().cast(), self.len) }
    }
}

impl<T: Element> Writer<'_, T> {
    #[inline]
    pub fn write(&mut self, cell: usize, value: T) {
        assert!(cell < self.0.len);
        // SAFETY: the cell is below `len`, so in bounds (invariant 1), and the gate made the bytes ours.
        unsafe { planes::write(self.0.base(), self.0.plane, cell, value) }
    }

    /// Writes cells from the first on, until they or the values run out.
    pub fn write_all(&mut self, values: impl Iterator<Item = T>) {
        // In locals, because the compiler cannot tell that the stores leave `self` alone.
        let (base, plane) = (self.0.base(), self.0.plane);
        for (cell, value) in (0..self.0.len).zip(values) {
            // SAFETY: as in `write`.
            unsafe { planes::write(base, plane, cell, value) }
        }
    }
}

impl<'a, T: Scalar> Writer<'a, T> {
    pub fn into_slice(self) -> &'a mut [T] {
        assert!(is_scalar::<T>());
        // SAFETY: a scalar's one plane is a slice of it (invariant 1), and the gate made it ours for `'a`.
        unsafe { slice::from_raw_parts_mut(self.0.base().cast(), self.0.len) }
    }
}

/// Whether the planes of `T` are known to be a plain `[T]`. Folds to a constant.
#[inline]
fn is_scalar<T: 'static>() -> bool {
    macro_rules! any_of {
        ($($scalar:ty),*) => { $(TypeId::of::<T>() == TypeId::of::<$scalar>())||* };
    }
    any_of!(f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize)
}

/// An odd number of steps, so that the planes of a power-of-two field start in different cache sets.
fn padded_plane(len: usize) -> Option<usize> {
    if len == 0 { Some(0) } else { (len.div_ceil(PLANE_STEP) | 1).checked_mul(PLANE_STEP) }
}

fn byte_count(each: usize, cells: usize) -> Result<usize, Refusal> {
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
