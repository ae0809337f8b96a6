//! What a parallel loop needs to know about a local that it captures, before its first iteration.

use std::ptr::NonNull;

use super::permission::read_only;
use super::{Handle, Mode, One};
use crate::launch::Task;
use crate::value::planes::Addresses;
use crate::value::{Prim, V, Value, Zip};

#[derive(Default)]
pub struct Census {
    /// Leaves and handles.
    parts: usize,
    /// The name, if it has one, of a field that is only read.
    pub(super) read_only: Option<Option<NonNull<str>>>,
    /// In some field, the lanes of a run do not reach neighbouring leaves.
    pub(crate) strided: bool,
    /// In some field, an axis does not start at zero.
    pub(crate) shifted: bool,
}

impl<M: Mode> Zip<M, M> for Census {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, _: &mut V<S, M>, _: &V<S, M>) {
        self.parts += 1;
    }

    #[inline(always)]
    fn handle<H: Handle>(&mut self, _: &mut H, handle: &H) {
        self.parts += 1;
        handle.count(self);
    }
}

impl Census {
    #[inline(always)]
    pub(crate) fn of<T: Value + ?Sized, M: Mode>(value: &V<T, M>) -> Self {
        let mut census = Census::default();
        T::zip(&mut { *value }, value, &mut census);
        census
    }

    /// Calls `f` with the slot of each field in a value.
    #[inline(always)]
    pub(crate) fn each_slot<T: Value + ?Sized, M: Mode>(value: &V<T, M>, f: &mut dyn FnMut(usize)) {
        struct Slots<'a>(&'a mut dyn FnMut(usize));
        impl<M: Mode> Zip<M, M> for Slots<'_> {
            #[inline(always)]
            fn leaf<S: Prim>(&mut self, _: &mut V<S, M>, _: &V<S, M>) {}
            #[inline(always)]
            fn handle<H: Handle>(&mut self, _: &mut H, handle: &H) {
                handle.each_slot(self.0);
            }
        }
        T::zip(&mut { *value }, value, &mut Slots(f));
    }

    /// Faults if the value is just one field, which is only read. Each store makes the same test, but after this
    /// one, before a loop that writes the value, those fold away.
    #[inline(always)]
    pub(crate) fn check_writable(&self, task: &Task) {
        if let (1, Some(name)) = (self.parts, self.read_only) {
            // SAFETY: the name belongs to the field, which outlives its views (invariant 1 of `view`).
            read_only(task, "the start of a parallel loop", name.map(|name| unsafe { name.as_ref() }));
        }
    }
}

/// All that a launch can learn of an argument without reading its cells.
#[derive(Default)]
pub struct Description {
    /// With whether each may be written.
    pub(crate) fields: Vec<(Addresses, bool)>,
    pub(crate) numbers: Vec<u64>,
}

impl Description {
    pub(crate) fn add<T: Value + ?Sized>(&mut self, value: &V<T, One>) {
        T::zip(&mut { *value }, value, self);
    }
}

impl Zip<One, One> for Description {
    fn leaf<S: Prim>(&mut self, _: &mut V<S, One>, leaf: &V<S, One>) {
        self.numbers.push(S::encode(S::lower(*leaf)));
    }

    fn handle<H: Handle>(&mut self, _: &mut H, handle: &H) {
        handle.describe(self);
    }
}
