//! One thread's part in a launch that is recorded, or is itself a derivative.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::plan::{Plan, Role};
use super::program::{Abilities, Buffers, Observer, Run, Way};
use super::visit::Visits;
use crate::mode::{Journal, Use};

/// What all threads of the launch share.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub fields: &'a [Buffers<'a>],
    pub way: Way,
    pub dual: bool,
    /// The kernel has run, and printed, already.
    pub quiet: bool,
    /// Some tangent or gradient is strided, whatever its field is.
    pub strided: bool,
    pub(super) visits: &'a Visits,
}

// SAFETY: the addresses are only used through views, which are `Sync` for the same reason.
unsafe impl Sync for Setting<'_> {}

pub(crate) struct Trace<'a> {
    setting: Setting<'a>,
    pub journal: Journal,
    /// Only on the launching thread.
    pub(crate) observer: Option<&'a dyn Observer>,
    /// Every cell that is read or written is needed as it was, and not just the operands of pullbacks.
    pub(super) keeps_all: bool,
    /// The slots whose writes the running loop drops.
    pub(crate) discarded: RefCell<Vec<usize>>,
    /// The mark in the journal before each iteration of a loop that was just rehearsed.
    pub(super) rehearsed: RefCell<Vec<u32>>,
    /// Whether the serial stages have read anything that may depend on a marked field.
    pub(super) active_locals: Cell<bool>,
}

impl<'a> std::ops::Deref for Trace<'a> {
    type Target = Setting<'a>;
    #[inline(always)]
    fn deref(&self) -> &Setting<'a> {
        &self.setting
    }
}

impl<'a> Trace<'a> {
    pub(super) fn new(run: &Run<'a>, abilities: &Abilities) -> Self {
        let Run { way, dual, again, fields, observer, visits } = *run;
        let mut beside =
            fields.iter().flat_map(|field| [field.tangent, field.gradient, field.gradient_tangent]);
        let strided = beside.any(|at| at.is_some_and(|at| at.step != 0));
        let setting = Setting { fields, way, dual, quiet: again || way == Way::Backward, strided, visits };
        let keeps_all = abilities.replays_writes || abilities.reruns;
        Trace { observer, keeps_all, ..Trace::of_helper(setting, &[]) }
    }

    pub(super) fn of_helper(setting: Setting<'a>, discarded: &[usize]) -> Self {
        Trace {
            setting,
            journal: Journal::default(),
            observer: None,
            keeps_all: false,
            discarded: RefCell::new(discarded.to_vec()),
            rehearsed: RefCell::default(),
            active_locals: Cell::new(false),
        }
    }

    #[inline]
    pub(crate) fn discards(&self, slot: usize) -> bool {
        self.discarded.borrow().contains(&slot)
    }

    /// Whether a loop's iterations have to run one at a time, through [`Trace::in_order`].
    pub(crate) fn is_ordered(&self, plan: &Plan) -> bool {
        if plan.role == Role::Adjoint { !self.rehearsed.borrow().is_empty() } else { plan.ordered }
    }

    /// Calls `run` with the number of each iteration: from last to first for an adjoint, with the fields as each found them.
    pub(crate) fn in_order(&self, role: Role, iterations: u64, mut run: impl FnMut(u64)) {
        if role == Role::Adjoint {
            for (n, &mark) in self.rehearsed.take().iter().enumerate().rev() {
                self.journal.rewind(mark);
                run(n as u64);
            }
        } else {
            for n in 0..iterations {
                self.rehearsed.borrow_mut().extend((role == Role::Rehearsal).then(|| self.journal.mark()));
                run(n);
            }
        }
    }

    /// Whether the old values must be kept for a use, of which a pullback may have `need`.
    pub(super) fn keeps(&self, kind: Use, need: bool) -> bool {
        match self.way {
            Way::Forward => self.keeps_all || need && kind == Use::Read,
            Way::ForwardKeepingAll => self.keeps_all || kind != Use::Store,
            Way::Exact | Way::Backward => false,
        }
    }

    /// Tells the observer of one use of one leaf.
    pub(super) fn report(&self, slot: usize, offset: usize, cell: usize, kind: Use) {
        let (Some(observer), cells): (_, Range<usize>) = (self.observer, cell..cell + 1) else { return };
        if self.keeps(kind, true) {
            observer.keep(slot, cells.clone());
        }
        if kind == Use::Read {
            self.active_locals.set(self.active_locals.get() | self.fields[slot].active);
        } else {
            observer.write(slot, cells);
        }
        if kind != Use::Read && self.way == Way::Exact {
            observer.write_leaf(slot, offset, cell);
        }
    }
}
