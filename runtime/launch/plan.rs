//! Turns a survey into a way to run a loop: refuses races, and picks what needs a sink or the race detector.
//!
//! Each leaf of each writable field is judged apart. Two uses of it, of which one writes, are fine if they
//! cannot meet in a cell, if they can meet only within one iteration, or if their order does not matter.

use std::ops::Range;

use super::space::Space;
use super::task::Task;
use crate::mode::{Access, Findings, Region, Symbol, Use};
use crate::value::planes::Addresses;
use crate::value::{Class, Prim, op};

/// A primitive type, as a run-time value.
#[derive(Clone, Copy, PartialEq, Eq)]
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
pub(super) struct Target {
    pub at: Addresses,
    pub bytes: usize,
    pub leaves: Vec<Leaf>,
    /// The offsets of leaves that are updated too, but only by their owners.
    pub owned: Vec<usize>,
    /// The cells that can be reached.
    pub window: Range<usize>,
    pub whole: bool,
    /// About how many cells the whole loop updates.
    pub updates: u64,
}

// SAFETY: `at` is only used for atomic accesses, or by `Copies::merge` for cells that one thread has alone.
unsafe impl Sync for Target {}

/// A leaf in which the race detector may find something.
pub(super) struct Suspect {
    pub region: Region,
    pub offset: usize,
    /// Whether only stores of different values count, as in a scatter.
    pub stores_only: bool,
}

#[derive(Default)]
pub struct Plan {
    pub(super) targets: Vec<Target>,
    pub(super) suspects: Vec<Suspect>,
    /// One leaf takes several kinds of update in different slices, which no sink can hold.
    pub(super) one_thread: bool,
    /// About how many simple operations one iteration takes.
    pub(super) work: u64,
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

    fn meets_only_itself(&self, other: &Self, rank: usize) -> bool {
        (0..rank).all(|k| self.positions(other).any(|pair| pair == (Symbol::Axis(k), Symbol::Axis(k))))
    }

    fn is_update(&self) -> bool {
        matches!(self.kind, Use::Update(_))
    }

    /// The cells under the indices that are fixed, along the axes that vary slowest in memory.
    fn window(&self) -> Range<usize> {
        let Region { index, extents, strides, .. } = self.region;
        let (mut start, mut len) = (0, cells(self.region));
        let slowest =
            |len| (0..extents.len()).find(|&k| extents[k] > 1 && strides[k] * extents[k] as usize == len);
        while let Some(axis) = slowest(len)
            && let Symbol::Fixed(at) = index[axis]
            && (0..i64::from(extents[axis])).contains(&at)
        {
            len = strides[axis];
            start += at as usize * len;
        }
        start..start + len
    }
}

fn cells(region: &Region) -> usize {
    if region.extents.contains(&0) {
        0
    } else {
        region.extents.iter().map(|&extent| extent as usize).product()
    }
}

impl Plan {
    /// Runs `survey`, which adds to `findings`, and judges what it found.
    pub(super) fn new(task: &Task, space: &Space, findings: &Findings, survey: &dyn Fn()) -> Plan {
        let mut plan = Plan::default();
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
        accesses.retain(|access| cells(&regions[access.region]) > 0);
        accesses.sort_by_key(leaf_of);
        let mut owned = Vec::new();
        for accesses in accesses.chunk_by(|a, b| leaf_of(a) == leaf_of(b)) {
            let uses = distinct(accesses, &regions);
            if !plan.judge(task, space, &accesses[0], &uses) && uses.iter().any(Seen::is_update) {
                owned.push(leaf_of(&accesses[0]));
            }
        }
        for target in &mut plan.targets {
            target.owned.extend(owned.iter().filter(|leaf| leaf.0 == target.at.base).map(|leaf| leaf.1));
        }
        plan
    }

    /// Judges the uses of one leaf, and says whether its updates go to a sink.
    fn judge(&mut self, task: &Task, space: &Space, leaf: &Access, uses: &[Seen]) -> bool {
        let (mut accumulates, mut scatters, mut vouched) = (None, false, false);
        for (k, a) in uses.iter().enumerate() {
            for b in &uses[k..] {
                match (a.kind, b.kind) {
                    (Use::Read, Use::Read) | (Use::FetchAdd, Use::FetchAdd) => {}
                    _ if a.never_meets(b) || a.meets_only_itself(b, space.rank) => {}
                    (Use::Update(x), Use::Update(y)) if x == y => accumulates = Some(x),
                    (Use::Store, Use::Store) => scatters = true,
                    _ if a.region.shared => vouched = true,
                    _ => task.fault(b.region.site, &refusal(a, b, leaf.offset)),
                }
            }
        }
        let region = uses[0].region;
        if vouched || scatters {
            self.suspects.push(Suspect {
                region: region.clone(),
                offset: leaf.offset,
                stores_only: !vouched,
            });
        }
        let Some(op) = accumulates.filter(|_| !vouched) else { return false };
        let updates = || uses.iter().filter(|seen| seen.is_update());
        let can_wait =
            |a: &Seen| uses.iter().all(|b| b.kind == Use::Update(op) || !b.is_update() && a.never_meets(b));
        if !updates().all(can_wait) {
            self.one_thread = true;
            return false;
        }
        if self.targets.last().is_none_or(|target| target.at.base != region.at.base) {
            let (at, bytes) = (region.at, region.element.bytes);
            let window = updates().next().map_or(0..0, Seen::window);
            let (leaves, owned) = (Vec::new(), Vec::new());
            self.targets.push(Target { at, bytes, leaves, owned, window, whole: false, updates: 0 });
        }
        let target = self.targets.last_mut().expect("one was just added");
        target.leaves.push(Leaf { offset: leaf.offset, kind: leaf.leaf, op });
        for window in updates().map(Seen::window) {
            target.window = target.window.start.min(window.start)..target.window.end.max(window.end);
        }
        target.whole = target.window.len() == cells(region);
        let times = updates().fold(0u64, |times, seen| times.saturating_add(seen.times));
        target.updates = target.updates.max(times.saturating_mul(space.iterations()));
        true
    }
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
