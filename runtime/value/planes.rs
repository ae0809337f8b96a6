//! Where the leaves of an element lie in a field's storage.
//!
//! Each leaf has a plane of its own. The leaf at byte `offset` of a `V<T, One>` has its plane at
//! `offset * plane` bytes from the base, where `plane` is the number of cells in a plane. So the planes of
//! distinct leaves are disjoint, each is aligned for its type, and a member's planes follow from the
//! member's offset alone.

use super::{Element, Prim, V, Zip};
use crate::mode::{Mode, One};

/// The bytes that one cell takes, over all planes.
pub(crate) const fn bytes<T: Element>() -> usize {
    size_of::<V<T, One>>()
}

/// The address of one leaf of one cell.
#[inline(always)]
pub(crate) fn address<S>(base: *const u8, plane: usize, offset: usize, cell: isize) -> *mut S {
    base.cast_mut().wrapping_add(offset * plane).cast::<S>().wrapping_offset(cell)
}

/// Something done to each leaf of an element, knowing the leaf's offset.
pub(crate) trait Leaves<M: Mode> {
    fn leaf<S: Prim>(&mut self, value: &mut V<S, M>, offset: usize);
}

/// Walks the leaves of `value`. The offsets are address differences, which LLVM folds to constants.
#[inline(always)]
pub(crate) fn walk<T: Element, M: Mode>(value: &mut V<T, M>, leaves: impl Leaves<M>) {
    struct Offsets<L>(usize, L);
    impl<M: Mode, L: Leaves<M>> Zip<M, One> for Offsets<L> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, value: &mut V<S, M>, model: &V<S, One>) {
            self.1.leaf(value, std::ptr::from_ref(model).addr() - self.0);
        }
    }
    let model = T::lift(T::ZERO);
    T::zip(value, &model, &mut Offsets((&raw const model).addr(), leaves));
}

/// Reads a cell from the host.
///
/// # Safety
/// `base` is the start of planes of `T` with `plane` cells each, `cell < plane`, and nobody is writing.
#[inline]
pub(crate) unsafe fn read<T: Element>(base: *const u8, plane: usize, cell: usize) -> T {
    struct Read(*const u8, usize, usize);
    impl Leaves<One> for Read {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, offset: usize) {
            // SAFETY: the caller of `read` vouches for the planes, and `offset` is that of an `S` in `T`.
            *value = S::lift(unsafe { address::<S>(self.0, self.1, offset, self.2 as isize).read() });
        }
    }
    let mut value = T::lift(T::ZERO);
    walk(&mut value, Read(base, plane, cell));
    T::lower(value)
}

/// Writes a cell from the host.
///
/// # Safety
/// As for [`read`], and nobody else is using the cell.
#[inline]
pub(crate) unsafe fn write<T: Element>(base: *mut u8, plane: usize, cell: usize, value: T) {
    struct Write(*mut u8, usize, usize);
    impl Leaves<One> for Write {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, offset: usize) {
            // SAFETY: the caller of `write` vouches for the planes, and `offset` is that of an `S` in `T`.
            unsafe { address::<S>(self.0, self.1, offset, self.2 as isize).write(S::lower(*value)) }
        }
    }
    walk(&mut T::lift(value), Write(base, plane, cell));
}
