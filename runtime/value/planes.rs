//! Where the leaves of an element lie in a field's storage.
//!
//! The leaf at byte `offset` of a `V<T, One>` lies, for a given cell, at `base + offset * plane + cell * step`.
//!
//! | Layout | `plane` | `step` |
//! |---|---|---|
//! | Structure of arrays | The cells in one leaf's plane | The leaf's own size |
//! | Array of structures | 1 | The bytes in a record, which may hold other fields too |
//!
//! Either way distinct leaves are disjoint, each is aligned for its type, and a member's addresses follow from
//! the member's offset alone.

use super::{Element, Prim, V, Zip};
use crate::mode::{Mode, One};

/// The bytes that one cell takes, over all planes.
pub(crate) const fn bytes<T: Element>() -> usize {
    size_of::<V<T, One>>()
}

/// Whether one leaf fills the element. Folds to a constant.
#[inline(always)]
pub(crate) fn is_leaf<T: Element>() -> bool {
    struct Fills<'a>(usize, &'a mut bool);
    impl Leaves<One> for Fills<'_> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, _: &mut V<S, One>, _: usize) {
            *self.1 = size_of::<S>() == self.0;
        }
    }
    let mut fills = false;
    if const { bytes::<T>() <= 8 } {
        walk(&mut T::lift(T::ZERO), Fills(bytes::<T>(), &mut fills));
    }
    fills
}

/// The terms of the formula above.
#[derive(Clone, Copy)]
pub(crate) struct Addresses {
    pub base: *mut u8,
    pub plane: usize,
    /// Zero stands for each leaf's own size.
    pub step: usize,
    /// Says whether the cells are on the host. It is null if there are none.
    pub home: *const crate::field::Home,
}

impl Addresses {
    /// The bytes from a leaf to the same leaf of the next cell.
    #[inline(always)]
    pub fn step_of<S>(self) -> usize {
        if self.step == 0 { size_of::<S>() } else { self.step }
    }

    /// The address of one leaf of one cell.
    #[inline(always)]
    pub fn leaf<S>(self, offset: usize, cell: isize) -> *mut S {
        self.part(offset).base.wrapping_offset(cell.wrapping_mul(self.step_of::<S>() as isize)).cast()
    }

    /// The same where `step` is known to be zero.
    #[inline(always)]
    pub fn in_plane<S>(self, offset: usize, cell: isize) -> *mut S {
        self.part(offset).base.cast::<S>().wrapping_offset(cell)
    }

    /// The addresses of the member that starts at `offset`.
    #[inline(always)]
    pub fn part(self, offset: usize) -> Self {
        Addresses { base: self.base.wrapping_add(offset * self.plane), ..self }
    }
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
/// `at` are the addresses of a field of `T` that has this cell, and nobody is writing.
#[inline]
pub(crate) unsafe fn read<T: Element>(at: Addresses, cell: usize) -> T {
    struct Read(Addresses, usize);
    impl Leaves<One> for Read {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, offset: usize) {
            // SAFETY: the caller of `read` vouches for the cell, and `offset` is that of an `S` in `T`.
            *value = S::lift(unsafe { self.0.leaf::<S>(offset, self.1 as isize).read() });
        }
    }
    let mut value = T::lift(T::ZERO);
    walk(&mut value, Read(at, cell));
    T::lower(value)
}

/// Writes a cell from the host.
///
/// # Safety
/// As for [`read`], and nobody else is using the cell.
#[inline]
pub(crate) unsafe fn write<T: Element>(at: Addresses, cell: usize, value: T) {
    struct Write(Addresses, usize);
    impl Leaves<One> for Write {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, offset: usize) {
            // SAFETY: the caller of `write` vouches for the cell, and `offset` is that of an `S` in `T`.
            unsafe { self.0.leaf::<S>(offset, self.1 as isize).write(S::lower(*value)) }
        }
    }
    walk(&mut T::lift(value), Write(at, cell));
}

/// The number of floats in an element, and of all its leaves. Folds to constants.
#[inline(always)]
fn count_floats<T: Element>() -> (usize, usize) {
    struct Count<'a>(&'a mut (usize, usize));
    impl Leaves<One> for Count<'_> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, _: &mut V<S, One>, _: usize) {
            *self.0 = (self.0.0 + usize::from(S::IS_FLOAT), self.0.1 + 1);
        }
    }
    let mut counts = (0, 0);
    walk(&mut T::lift(T::ZERO), Count(&mut counts));
    counts
}

#[inline(always)]
pub(crate) fn has_floats<T: Element>() -> bool {
    count_floats::<T>().0 > 0
}

#[inline(always)]
pub(crate) fn is_all_floats<T: Element>() -> bool {
    count_floats::<T>().0 == count_floats::<T>().1
}
