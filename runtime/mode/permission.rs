//! What a view may do to its field's storage, and the scalar accesses that heed that. The invariants are those of `view`.

use super::{Mention, Site, relaxed};
use crate::launch::{Sink, Task};
use crate::value::Prim;
use crate::value::planes::Addresses;

/// What may be done to a field. It fills a word, because padding in a view becomes stores in hot loops.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(usize)]
pub enum Permission {
    Read,
    /// The field's gradient, which is only read.
    ReadGradient,
    /// The field's gradient, if it has one. If not, the view is left with `Read`.
    Gradient,
    Write,
    /// Written under `#[shared]`.
    Shared,
    /// Written by an adjoint, which keeps the old values in its journal.
    Replay,
    /// Written by an adjoint that never reads the new values, so the writes are dropped.
    Discard,
}

impl Permission {
    #[inline(always)]
    pub(crate) fn writes(self) -> bool {
        self >= Permission::Gradient
    }

    #[inline(always)]
    pub(crate) fn is_gradient(self) -> bool {
        matches!(self, Permission::ReadGradient | Permission::Gradient)
    }

    #[inline(always)]
    pub(crate) fn replays(self) -> bool {
        self >= Permission::Replay
    }
}

#[cold]
#[inline(never)]
pub(super) fn read_only(task: &Task, site: Site, name: Option<&str>) -> ! {
    task.fault(site, &read_only_message(name))
}

pub(super) fn read_only_message(name: Option<&str>) -> String {
    let field = name.map_or("a field".to_owned(), |name| format!("the field `{name}`"));
    format!("cannot write to {field} that an `Args` struct holds by `&`; make that `&mut`")
}

/// The storage of a field and what may be done to it.
#[derive(Clone, Copy)]
pub(crate) struct Planes {
    /// The base also identifies a writable field, since no other view has its first leaf.
    pub at: Addresses,
    pub permission: Permission,
    /// Where this thread's accumulations go, or null if they go to the field itself.
    pub sink: *const Sink<'static>,
}

impl Planes {
    #[inline(always)]
    pub fn writable(&self) -> bool {
        self.permission.writes()
    }

    /// Upholds invariant 3.
    #[inline(always)]
    pub fn check_writable(&self, task: &Task, mention: Mention) {
        if !self.writable() {
            read_only(task, mention.0, Some(mention.1));
        }
    }

    /// # Safety
    /// The leaf at `offset` is an `S`, and `cell` is within the field.
    #[inline(always)]
    pub unsafe fn load<S: Prim>(&self, offset: usize, cell: isize) -> S {
        // SAFETY: passed on to the caller.
        unsafe { self.load_from(self.at.leaf::<S>(offset, cell)) }
    }

    /// # Safety
    /// It is the address of a leaf of the field.
    #[inline(always)]
    pub unsafe fn load_from<S: Prim>(&self, address: *mut S) -> S {
        // SAFETY: invariant 1 and the caller make the address valid, and invariant 2 rules out a data race.
        unsafe { if self.writable() { relaxed::load(address) } else { address.read() } }
    }

    /// Accumulates into one leaf, through the sink if there is one.
    ///
    /// # Safety
    /// As for [`Planes::load`], and the view is writable.
    #[inline(always)]
    pub unsafe fn update<const OP: u8, S: Prim>(&self, offset: usize, cell: isize, value: S) {
        // SAFETY: passed on to the caller.
        unsafe { self.update_at::<OP, S>(self.at.leaf(offset, cell), offset, cell, value) }
    }

    /// The same, given the leaf's address too.
    ///
    /// # Safety
    /// As for [`Planes::update`].
    #[inline(always)]
    pub unsafe fn update_at<const OP: u8, S: Prim>(
        &self,
        address: *mut S,
        offset: usize,
        cell: isize,
        value: S,
    ) {
        // SAFETY: passed on to the caller. A sink lives as long as the task whose views point to it.
        unsafe {
            match self.sink.as_ref() {
                Some(sink) => sink.update::<OP, S>(offset, 1, 1, |_| cell as usize, |_| value),
                None => _ = relaxed::update::<OP, S>(address, value),
            }
        }
    }
}
