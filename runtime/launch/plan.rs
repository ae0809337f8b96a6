//! Turns a survey into a way to run a loop: refuses races, and picks what needs a sink or the race detector.
//!
//! Each leaf of each writable field is judged apart. Two uses of it, of which one writes, are fine if they
//! cannot meet in a cell, if they can meet only within one iteration, or if their order does not matter.

use std::ops::Range;

use super::footprint::{self, window};
use super::program::Way;
use super::space::Space;
use super::task::Task;
use super::visit::Visit;
use crate::gpu::Sharing;
use crate::mode::{Access, Findings, Permission, Region, Symbol, Use};
use crate::value::planes::Addresses;
use crate::value::{Class, Prim, op};

/// A primitive type, as a run-time value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LeafType {
    pub class: Class,
    pub size: usize,
}

impl LeafType {
    pub const fn of<S: Prim>() -> Self {
        LeafType { class: S::CLASS, size: size_of::<S>() }
    }
}

/// A leaf that iterations accumulate into.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub offset: usize,
    pub kind: LeafType,
    /// `ADD`, `MIN` or `MAX`.
    pub op: u8,
}

/// A field that iterations accumulate into.
#[derive(Clone)]
pub(super) struct Target {
    pub at: Addresses,
    slot: usize,
    pub bytes: usize,
    pub leaves: Vec<Leaf>,
    /// The offsets of leaves that are updated too, but only by their owners.
    pub owned: Vec<usize>,
    /// The cells that can be reached.
    pub window: Range<usize>,
    pub whole: bool,
    /// About how many cells the whole loop updates.
    pub updates: u64,
    /// The same for one iteration.
    pub times: u64,
}

// SAFETY: `at` is only used for atomic accesses, or by `Copies::merge` for cells that one thread has alone. Any
// thread may follow it to sparse blocks, which are `Sync`.
unsafe impl Sync for Target {}

// SAFETY: a suspect's pointers only name a field, and are never followed.
unsafe impl Sync for Suspect {}

/// A leaf in which the race detector may find something.
pub(super) struct Suspect {
    pub region: Region,
    pub offset: usize,
    /// Whether only stores of different values count, as in a scatter.
    pub stores_only: bool,
}

/// What a parallel loop is for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// The loop as the user wrote it.
    #[default]
    Forward,
    /// The same before its adjoint, if each iteration's results depend on those before it. It leaves a journal
    /// by which the adjoint finds every iteration's fields as they were.
    Rehearsal,
    Adjoint,
}

#[derive(Default)]
pub struct Plan {
    pub(crate) role: Role,
    pub(super) targets: Vec<Target>,
    pub(super) suspects: Vec<Suspect>,
    /// Iterations meet in a way that no sink can hold.
    pub(crate) one_thread: bool,
    /// A derivative depends on which iteration comes first, so they run one at a time.
    pub(super) ordered: bool,
    /// Some cells take a stencil of updates, from iterations that are at most this far apart on the first axis.
    pub(super) reach: Option<u64>,
    /// The bases of the fields in which iterations update the same cells with no sink.
    contended: Vec<usize>,
    /// The slots that an adjoint writes and never reads.
    pub(crate) discarded: Vec<usize>,
    /// About how many simple operations one iteration takes.
    pub(super) work: u64,
    /// The iterations, if they are only some of the loop's space.
    pub(super) visit: Option<Box<Visit>>,
}

/// A use of a leaf, with identical ones merged.
struct Seen<'a> {
    region: &'a Region,
    kind: Use,
    times: u64,
}

impl Seen<'_> {
    fn positions<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (Symbol<i64>, Symbol<i64>)> + 'a {
        self.region.index.iter().copied().zip(other.region.index.iter().copied())
    }

    fn never_meets(&self, other: &Self) -> bool {
        self.positions(other).any(|pair| matches!(pair, (Symbol::Fixed(a), Symbol::Fixed(b)) if a != b))
    }

    fn meets_only_itself(&self, other: &Self, space: &Space) -> bool {
        (0..space.rank).all(|k| space.axes[k].count == 1 || self.distance(other, k) == Some(0))
    }

    /// How far apart along an axis of the loop two iterations are if they meet.
    fn distance(&self, other: &Self, axis: usize) -> Option<u64> {
        let apart = |pair| match pair {
            (Symbol::Axis(j, a), Symbol::Axis(k, b)) if j == axis && k == axis => {
                Some(u64::from(i32::wrapping_sub(a, b).unsigned_abs()))
            }
            _ => None,
        };
        self.positions(other).filter_map(apart).min()
    }

    /// The same for the first axis, if each iteration meets only one other.
    fn reach(&self, other: &Self, space: &Space) -> Option<u64> {
        let is_stencil = (0..space.rank).all(|k| self.distance(other, k).is_some());
        let is_short = space.axes[0].bounds(0).is_some_and(|(first, last)| last - first < 1 << 31);
        self.distance(other, 0).filter(|_| is_stencil && is_short)
    }

    fn is_update(&self) -> bool {
        matches!(self.kind, Use::Update(_))
    }

    fn window(&self) -> Range<usize> {
        window(self.region, None)
    }
}

impl Plan {
    /// Runs `survey`, which adds to `findings`, and judges what it found.
    pub(super) fn new(
        task: &Task,
        role: Role,
        (space, visit): (&Space, Option<Visit>),
        findings: &Findings,
        survey: &dyn Fn(),
    ) -> Plan {
        let mut plan = Plan { role, visit: visit.map(Box::new), ..Plan::default() };
        if space.iterations() == 0 {
            return plan;
        }
        survey();
        plan.work = findings.work.get();
        for entry in 1..findings.longest_list.get() {
            findings.entry.set(entry);
            survey();
        }
        let (regions, mut accesses) = (findings.regions.take(), findings.accesses.take());
        let leaf_of = |access: &Access| (regions[access.region].at.base, access.offset);
        accesses.retain(|access| regions[access.region].cells() > 0);
        if let (Role::Forward, Some(trace)) = (role, task.trace.filter(|_| task.dry_run().is_none())) {
            footprint::prepare(task, trace, space, findings, &regions, &accesses);
        }
        accesses.retain(|access| regions[access.region].permission.writes());
        accesses.sort_by_key(leaf_of);
        let leaves = accesses.chunk_by(|a, b| leaf_of(a) == leaf_of(b));
        let leaves: Vec<_> = leaves.map(|accesses| (&accesses[0], distinct(accesses, &regions))).collect();
        plan.discard_unread(&leaves);
        let mut owned = Vec::new();
        for (leaf, uses) in &leaves {
            let region = uses[0].region;
            let is_dropped = region.permission.replays() && plan.discarded.contains(&region.slot);
            if !is_dropped && !plan.judge(task, space, leaf, uses) && uses.iter().any(Seen::is_update) {
                owned.push(leaf_of(leaf));
            }
        }
        for target in &mut plan.targets {
            target.owned.extend(owned.iter().filter(|leaf| leaf.0 == target.at.base).map(|leaf| leaf.1));
        }
        if let Some(trace) = task.trace.filter(|trace| trace.dual) {
            let beside = |target: &Target| {
                let field = &trace.fields[target.slot];
                let at = if role == Role::Forward { field.tangent } else { field.gradient_tangent }?;
                Some(Target { at, ..target.clone() })
            };
            let tangents = |base: &usize| {
                let of = |[at, tangent]: [Option<Addresses>; 2]| {
                    Some(tangent.filter(|_| at.is_some_and(|at| at.base.addr() == *base))?.base.addr())
                };
                trace.fields.iter().find_map(|field| {
                    of([Some(field.value), field.tangent]).or(of([field.gradient, field.gradient_tangent]))
                })
            };
            plan.contended.extend(plan.contended.iter().filter_map(tangents).collect::<Vec<_>>());
            plan.targets.extend(plan.targets.iter().filter_map(beside).collect::<Vec<_>>());
        }
        plan
    }

    /// How a GPU has to update the field at `base`.
    pub(crate) fn sharing(&self, base: *mut u8) -> Sharing {
        match self.targets.iter().find(|target| target.at.base == base) {
            _ if self.contended.contains(&base.addr()) => Sharing::Yes,
            Some(target) if target.owned.is_empty() => Sharing::Deferrable,
            Some(_) => Sharing::Yes,
            None => Sharing::No,
        }
    }

    /// Whether several iterations may update one cell of the field at `base`.
    pub(super) fn is_shared(&self, base: *mut u8) -> bool {
        self.sharing(base) != Sharing::No
    }

    /// Finds the fields whose writes an adjoint would replay for nothing.
    fn discard_unread(&mut self, leaves: &[(&Access, Vec<Seen>)]) {
        let replayed = || leaves.iter().filter(|(_, uses)| uses[0].region.permission.replays());
        let is_read = |(leaf, uses): &&(&Access, Vec<Seen>)| {
            let reads = |seen: &&Seen| seen.kind == Use::Read || depends_on_order(seen.kind, leaf.leaf);
            uses.iter().filter(reads).any(|a| uses.iter().any(|b| b.kind != Use::Read && !a.never_meets(b)))
        };
        let read: Vec<_> = replayed().filter(is_read).map(|(_, uses)| uses[0].region.slot).collect();
        self.discarded
            .extend(replayed().map(|(_, uses)| uses[0].region.slot).filter(|slot| !read.contains(slot)));
        self.discarded.dedup();
    }

    /// Judges the uses of one leaf, and says whether its updates go to a sink.
    fn judge(&mut self, task: &Task, space: &Space, leaf: &Access, uses: &[Seen]) -> bool {
        let (mut accumulates, mut scatters, mut vouched) = (None, false, false);
        // The blocks of a visit are not bands of rows.
        let (region, mut reach) = (uses[0].region, self.visit.is_none().then_some(0));
        let trace = task.trace.filter(|trace| trace.way != Way::Exact);
        for (k, a) in uses.iter().enumerate() {
            for b in &uses[k..] {
                if a.never_meets(b) || a.meets_only_itself(b, space) {
                    continue;
                }
                // The value of a least or greatest cell is the same in any order, but not where it came from.
                self.ordered |= a.kind == b.kind
                    && depends_on_order(a.kind, leaf.leaf)
                    && trace.is_some_and(|trace| {
                        a.kind == Use::FetchAdd || trace.dual || self.role != Role::Forward
                    });
                match (a.kind, b.kind) {
                    (Use::Read, Use::Read) | (Use::FetchAdd, Use::FetchAdd) => {}
                    (Use::Update(x), Use::Update(y)) if x == y && !region.permission.replays() => {
                        accumulates = Some(x);
                        reach = reach.zip(a.reach(b, space)).map(|(most, this)| this.max(most));
                    }
                    // The forward loop was sound, so an adjoint's iterations can at least take turns.
                    _ if self.role != Role::Forward => self.one_thread = true,
                    (Use::Store, Use::Store) => scatters = true,
                    _ if a.region.permission == Permission::Shared => vouched = true,
                    _ => task.fault(b.region.site, &refusal(a, b, leaf.offset)),
                }
            }
        }
        if vouched || scatters {
            self.suspects.push(Suspect {
                region: region.clone(),
                offset: leaf.offset,
                stores_only: !vouched,
            });
        }
        let is_contended = accumulates.is_some() || vouched && uses.iter().any(Seen::is_update);
        self.contended.extend(is_contended.then_some(region.at.base.addr()));
        let Some(op) = accumulates.filter(|_| !vouched) else { return false };
        if reach.is_some() {
            self.reach = self.reach.max(reach);
            return false;
        }
        let updates = || uses.iter().filter(|seen| seen.is_update());
        let can_wait =
            |a: &Seen| uses.iter().all(|b| b.kind == Use::Update(op) || !b.is_update() && a.never_meets(b));
        if !updates().all(can_wait) {
            self.one_thread = true;
            return false;
        }
        self.contended.pop();
        if self.targets.last().is_none_or(|target| target.at.base != region.at.base) {
            let (at, bytes) = (region.at, region.element.bytes);
            let (slot, window) = (region.slot, updates().next().map_or(0..0, Seen::window));
            let (leaves, owned) = (Vec::new(), Vec::new());
            self.targets.push(Target {
                at,
                slot,
                bytes,
                leaves,
                owned,
                window,
                whole: false,
                updates: 0,
                times: 0,
            });
        }
        let target = self.targets.last_mut().expect("one was just added");
        target.leaves.push(Leaf { offset: leaf.offset, kind: leaf.leaf, op });
        for window in updates().map(Seen::window) {
            target.window = target.window.start.min(window.start)..target.window.end.max(window.end);
        }
        target.whole = target.window.len() == region.cells();
        let times = updates().fold(0u64, |times, seen| times.saturating_add(seen.times));
        let iterations = self.visit.as_ref().map_or(*space, |visit| visit.space()).iterations();
        target.times = target.times.max(times);
        target.updates = target.times.saturating_mul(iterations);
        true
    }
}

/// Whether a derivative needs the old value that a write finds.
fn depends_on_order(kind: Use, leaf: LeafType) -> bool {
    kind == Use::FetchAdd || matches!(kind, Use::Update(op::MIN | op::MAX)) && leaf.class == Class::Float
}

fn distinct<'a>(accesses: &[Access], regions: &'a [Region]) -> Vec<Seen<'a>> {
    let mut uses: Vec<Seen> = Vec::new();
    for access in accesses {
        let region = &regions[access.region];
        let kind = if access.kind == Use::Update(op::SUB) { Use::Update(op::ADD) } else { access.kind };
        match uses.iter_mut().find(|seen| seen.kind == kind && seen.region.index == region.index) {
            Some(seen) => seen.times = seen.times.saturating_add(access.times),
            None => uses.push(Seen { region, kind, times: access.times }),
        }
    }
    uses
}

fn refusal(a: &Seen, b: &Seen, offset: usize) -> String {
    format!(
        "iterations of a parallel loop could race on field `{name}`: one {} a cell at {} that another {} at {}. \
         Slices and list entries count as apart only where their indices differ at launch. Write to a second \
         field, or mark the loop `#[serial]`, or `#[shared(..)]` if no two iterations meet. The loop has not run",
        a.kind.verb(),
        a.region.site,
        b.kind.verb(),
        b.region.site,
        name = a.region.part_name(offset),
    )
}
