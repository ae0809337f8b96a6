//! What a parallel loop needs to know about a local that it captures, before its first iteration.

use std::ptr::NonNull;

use super::view::read_only;
use super::{Handle, One};
use crate::launch::Task;
use crate::value::{Prim, V, Value, Zip};

#[derive(Default)]
pub struct Census {
    /// Leaves and handles.
    parts: usize,
    /// The name, if it has one, of a field that is only read.
    pub(super) read_only: Option<Option<NonNull<str>>>,
    /// In some field, the lanes of a run do not reach neighbouring leaves.
    pub(crate) strided: bool,
}

impl Zip<One, One> for Census {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, _: &mut V<S, One>, _: &V<S, One>) {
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
    pub(crate) fn of<T: Value + ?Sized>(value: &V<T, One>) -> Self {
        let mut census = Census::default();
        T::zip(&mut { *value }, value, &mut census);
        census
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
