//! Follows a launch, and then goes through it again without any effect.
//!
//! In the dry run, loops are only staged and give the totals that they gave before, and the stages between them write
//! and print nothing. So it takes the path that the launch took, and it ends wherever that is no longer certain.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::panic::{self, AssertUnwindSafe};

use crate::device::Engine;
use crate::gpu::{Spread, Usage};
use crate::launch::copies::Copies;
use crate::launch::plan::Target;
use crate::launch::sparse_sums::SparseSums;
use crate::launch::{Plan, Role, Totals};
use crate::mode::{Permission, Site, Use};

/// A dry run needs staged code, and ends by unwinding.
pub(super) const CAN_INSPECT: bool = cfg!(all(panic = "unwind", any(feature = "cuda", feature = "wgpu")));

/// Something about a loop that costs time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Note {
    pub site: Site,
    /// Empty for the loop as a whole.
    pub field: String,
    pub what: &'static str,
}

#[derive(Default)]
pub(super) struct Inspection {
    pub bytes: u64,
    pub notes: BTreeSet<Note>,
    /// Some loops were not seen.
    pub is_partial: bool,
}

/// What the dry run cannot work out about a loop.
struct Ran {
    totals: Totals,
    on_one_thread: bool,
}

pub(crate) struct Probe {
    is_on_gpu: bool,
    is_dry: Cell<bool>,
    /// Those that have run, and have yet to be inspected.
    loops: RefCell<VecDeque<Ran>>,
    found: RefCell<Inspection>,
}

impl Probe {
    pub(in crate::launch) fn new(engine: Engine) -> Self {
        let (is_dry, loops, found) = Default::default();
        Probe { is_on_gpu: engine.gpu().is_some(), is_dry, loops, found }
    }

    #[inline]
    pub fn is_dry(&self) -> bool {
        self.is_dry.get()
    }

    /// A loop with iterations has run.
    pub fn ran(&self, totals: &Totals, on_one_thread: bool) {
        self.loops.borrow_mut().push_back(Ran { totals: totals.clone(), on_one_thread });
    }

    pub(super) fn inspect(&self, dry_run: &mut dyn FnMut()) -> Inspection {
        if CAN_INSPECT && !self.loops.borrow().is_empty() {
            self.is_dry.set(true);
            _ = panic::catch_unwind(AssertUnwindSafe(dry_run));
        }
        Inspection { is_partial: !self.loops.borrow().is_empty(), ..self.found.take() }
    }

    /// Ends the dry run if a stage between loops reads what the launch may have changed. Gradients are an exception,
    /// since an adjoint's path depends only on values.
    pub fn check_serial(&self, kind: Use, permission: Permission) {
        if matches!(kind, Use::Read | Use::FetchAdd) && permission.writes() && !permission.is_gradient() {
            end();
        }
    }

    /// Takes what the next loop does, and gives its totals. The dry run ends with the last loop.
    pub fn staged(&self, site: Site, plan: &Plan, iterations: u64, usages: &[Usage]) -> Totals {
        let Some(Ran { totals, on_one_thread }) = self.loops.borrow_mut().pop_front() else { end() };
        if plan.role != Role::Rehearsal || plan.ordered {
            let mut found = self.found.borrow_mut();
            found.bytes = found.bytes.saturating_add(bytes(usages, iterations));
            for usage in usages {
                let note = |what| Note { site: usage.site, field: usage.field.clone(), what };
                found.notes.extend(self.cost_of(usage, plan, on_one_thread).map(note));
            }
            let what =
                if self.is_on_gpu { "the loop runs on the host" } else { "the loop runs on one thread" };
            found.notes.extend(on_one_thread.then(|| Note { site, field: String::new(), what }));
        }
        if self.loops.borrow().is_empty() { end() } else { totals }
    }

    fn cost_of(&self, usage: &Usage, plan: &Plan, on_one_thread: bool) -> Option<&'static str> {
        let target = plan.targets.iter().find(|target| target.at.base == usage.base);
        match (usage.kind, usage.spread) {
            (Use::FetchAdd, _) => Some("atomics"),
            (Use::Update(_), spread) if self.is_on_gpu && plan.is_shared(usage.base) && !on_one_thread => {
                Some(if spread == Spread::Nowhere && target.is_some() { "private copies" } else { "atomics" })
            }
            (Use::Update(_), _) if !self.is_on_gpu && target.is_some_and(has_copies) => {
                Some("private copies")
            }
            (Use::Update(_), _) if target.is_some() && !on_one_thread => Some("log"),
            (Use::Read, Spread::Anywhere) => Some("gather"),
            (_, Spread::Anywhere) => Some("scatter"),
            (_, Spread::Interleaved) => Some("strided"),
            _ => None,
        }
    }
}

fn has_copies(target: &Target) -> bool {
    Copies::best_count(target).is_some() || SparseSums::new(target).is_some()
}

fn end() -> ! {
    panic::resume_unwind(Box::new(()))
}

/// Counts each leaf once if it is read and once if it is written, for as many cells as the loop has iterations at most.
fn bytes(usages: &[Usage], iterations: u64) -> u64 {
    let mut moved = BTreeSet::new();
    for usage in usages {
        let leaf = (usage.base, usage.offset, usage.size as u64 * usage.cells.min(iterations));
        moved.extend((usage.kind != Use::Store).then_some((leaf, "read")));
        moved.extend((usage.kind != Use::Read).then_some((leaf, "written")));
    }
    moved.iter().map(|((_, _, bytes), _)| bytes).sum()
}
