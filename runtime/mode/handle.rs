//! What a value holds in place of fields: one view, or a list of them. The invariants are those of `view`.

use std::any::Any;
use std::ptr::NonNull;

use super::{Census, Description, Mode, One, Permission, Reach};
use crate::launch::Buffers;
use crate::value::{Prim, V, Value, Zip};

/// A reference to fields, which is the same in every mode.
pub trait Handle: Copy {
    /// The handle as one thread of a parallel loop holds it. A field that is only read stays so.
    fn enter<M: Mode>(&self, cx: &M, permission: Permission) -> Self;
    /// Adds the handle's fields to `census`.
    fn count(&self, census: &mut Census);
    /// Calls `f` with the slot of each of its fields.
    fn each_slot(&self, f: &mut dyn FnMut(usize));
    fn describe(&self, description: &mut Description);
    /// The handle with other storage behind its fields.
    fn rebind(&self, rebinder: &mut Rebinder) -> Self;
    /// If it is one field whose cells lie without gaps, how its indices map to them.
    #[inline(always)]
    fn axes(&mut self) -> Option<Axes<'_>> {
        None
    }
    /// If it is one field with any axis, its reach, and the origin and extent of the last.
    #[inline(always)]
    fn last_axis(&mut self) -> Option<(&mut Reach, [i32; 2])> {
        None
    }
}

/// The axes of a view. Whoever changes them upholds invariant 1.
pub struct Axes<'a> {
    pub(crate) origin: &'a mut [i32],
    pub(crate) extents: &'a mut [i32],
    pub(crate) strides: &'a mut [usize],
}

/// Copies the arguments of a launch, and points them at other storage.
pub struct Rebinder<'a> {
    /// The storage for each slot. Without it, views are left with none.
    pub(crate) fields: &'a [Buffers<'a>],
    /// What may be done to writable fields.
    pub(crate) permission: Permission,
    /// The entries of the copied lists, which must outlive the copies.
    pub(crate) lists: Vec<Box<dyn Any>>,
}

impl Rebinder<'_> {
    pub(crate) fn copy<T: Value + ?Sized>(&mut self, value: &V<T, One>) -> V<T, One> {
        let mut copy = *value;
        T::zip(&mut copy, value, self);
        copy
    }
}

impl Zip<One, One> for Rebinder<'_> {
    fn leaf<S: Prim>(&mut self, _: &mut V<S, One>, _: &V<S, One>) {}

    fn handle<H: Handle>(&mut self, copy: &mut H, handle: &H) {
        *copy = handle.rebind(self);
    }
}

/// A list of fields. Its entries stay as the launch bound them, and are entered as they are picked.
pub struct List<F: Value> {
    pub(crate) entries: NonNull<[V<F, One>]>,
    pub(crate) permission: Permission,
}

impl<F: Value> List<F> {
    #[inline(always)]
    pub(crate) fn new(entries: &[V<F, One>], permission: Permission) -> Self {
        List { entries: NonNull::from(entries), permission }
    }

    #[inline(always)]
    pub(crate) fn entries(&self) -> &[V<F, One>] {
        // SAFETY: the `Binder` or `Rebinder` that made the list keeps its entries, unchanged, until the kernel returns.
        unsafe { self.entries.as_ref() }
    }
}

impl<F: Value> Copy for List<F> {}

impl<F: Value> Clone for List<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F: Value + 'static> Handle for List<F> {
    #[inline(always)]
    fn enter<M: Mode>(&self, cx: &M, permission: Permission) -> Self {
        if const { M::STAGED } {
            cx.staged().recorder().depend_on(self.entries.len() as u64);
        }
        List { permission, ..*self }
    }

    fn each_slot(&self, f: &mut dyn FnMut(usize)) {
        self.entries().iter().for_each(|entry| Census::each_slot(entry, f));
    }

    fn describe(&self, description: &mut Description) {
        description.numbers.push(self.entries.len() as u64);
        self.entries().iter().for_each(|entry| description.add(entry));
    }

    fn rebind(&self, rebinder: &mut Rebinder) -> Self {
        let entries: Vec<_> = self.entries().iter().map(|entry| rebinder.copy(entry)).collect();
        let list =
            List::new(&entries, if self.permission.writes() { rebinder.permission } else { self.permission });
        rebinder.lists.push(Box::new(entries));
        list
    }

    #[inline]
    fn count(&self, census: &mut Census) {
        for entry in self.entries().iter().map(Census::of) {
            census.strided |= entry.strided;
            census.shifted |= entry.shifted;
        }
    }
}
