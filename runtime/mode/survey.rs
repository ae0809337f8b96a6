//! Runs the body of a parallel loop once, on symbols, to learn how it uses its writable fields.
//!
//! The macro sees neither types nor the bodies of `#[func]`s, and does not know the values that pick slices
//! and list entries. This mode sees all three. It follows both arms of a branch unless the condition is
//! fixed, runs each inner loop once with its variables unknown, and touches no memory, so what it reports
//! covers everything that any iteration can do.

use std::cell::{Cell, RefCell};

use super::symbol::Source;
use super::{Anatomy, Mention, Message, Mode, Permission, Site, Splits, Symbol, View, no_tangents};
use crate::launch::{LeafType, Task};
use crate::value::planes::{self, Addresses, Leaves};
use crate::value::{Element, Prim, V, op};

/// The guess for an inner loop whose length is not fixed. It only steers how updates are accumulated.
const UNKNOWN_TRIPS: u64 = 8;

/// A mode that takes both arms of a branch would never come out of a recursion.
pub(super) fn check_depth(task: &Task, calls: u32, site: Site) {
    const DEEPEST: u32 = 48;
    if calls > DEEPEST {
        let cause =
            format!("`#[func]`s call each other more than {DEEPEST} deep; use a loop instead of recursion");
        task.fault(site, &cause);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Use {
    Read,
    Store,
    /// With `ADD`, `SUB`, `MIN` or `MAX`.
    Update(u8),
    FetchAdd,
}

impl Use {
    /// What an iteration does to a cell, as messages say it.
    pub fn verb(self) -> &'static str {
        match self {
            Use::Read => "reads",
            Use::Store => "writes",
            Use::Update(op::MIN) => "calls `atomic_min` on",
            Use::Update(op::MAX) => "calls `atomic_max` on",
            Use::Update(_) => "adds to",
            Use::FetchAdd => "calls `fetch_add` on",
        }
    }
}

/// Cells of a writable field, or in a recorded launch of any field, that one expression may name.
#[derive(Clone)]
pub(crate) struct Region {
    pub at: Addresses,
    pub element: &'static Anatomy,
    pub strides: Vec<usize>,
    pub extents: Vec<i32>,
    pub origin: Vec<i32>,
    pub permission: Permission,
    pub slot: usize,
    name: String,
    pub site: Site,
    /// If fixed, counted from the field's origin; then any indices into the element.
    pub index: Vec<Symbol<i64>>,
    offsets: Vec<usize>,
}

impl Region {
    /// How many the field has.
    pub fn cells(&self) -> usize {
        if self.extents.contains(&0) {
            0
        } else {
            self.extents.iter().map(|&extent| extent as usize).product()
        }
    }

    /// What messages call the leaf at `offset`, such as `particles.pos.x`.
    pub fn leaf_name(&self, offset: usize) -> String {
        self.name.clone() + &(self.element.path)(offset)
    }

    /// The same, or just the field if a computed index picks the leaf, so that `offset` is only one of many.
    pub fn part_name(&self, offset: usize) -> String {
        let fixed = self.index[self.extents.len()..].iter().all(|item| matches!(item, Symbol::Fixed(_)));
        if fixed { self.leaf_name(offset) } else { self.name.clone() }
    }
}

/// One use of one leaf.
pub(crate) struct Access {
    /// An index into [`Findings::regions`].
    pub region: usize,
    pub offset: usize,
    pub leaf: LeafType,
    pub kind: Use,
    /// About how often it runs in one iteration.
    pub times: u64,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub regions: RefCell<Vec<Region>>,
    pub accesses: RefCell<Vec<Access>>,
    /// A list that is indexed by an unknown value gives this entry, and the survey is repeated for each.
    pub entry: Cell<usize>,
    pub longest_list: Cell<usize>,
    /// About how many simple operations one iteration takes.
    pub work: Cell<u64>,
    /// The reads whose values the loop's adjoint uses, as in a [`Source`].
    needed: Cell<u64>,
}

impl Findings {
    /// Whether the adjoint may use what is read from a region.
    pub fn is_needed(&self, region: usize) -> bool {
        self.needed.get() & Source::bit(region) != 0
    }
}

#[derive(Clone, Copy)]
pub struct Survey {
    task: *const Task<'static>,
    findings: *const Findings,
    alive: bool,
    splits: Splits,
    times: u64,
    calls: u32,
}

impl Survey {
    /// # Safety
    /// `task` and `findings` outlive the result and its copies.
    pub(crate) unsafe fn new(task: &Task, findings: &Findings) -> Self {
        Survey { task: std::ptr::from_ref(task).cast(), findings, alive: true, splits: 0, times: 1, calls: 0 }
    }

    fn findings(&self) -> &Findings {
        // SAFETY: the caller of `Survey::new` keeps them alive.
        unsafe { &*self.findings }
    }

    #[inline]
    fn count_work(&self, operations: u64) {
        let work = &self.findings().work;
        work.set(work.get().saturating_add(self.times.saturating_mul(operations)));
    }

    #[inline]
    fn need(&self, reads: u64) {
        let needed = &self.findings().needed;
        needed.set(needed.get() | reads);
    }

    #[inline]
    fn source<S: Prim>(&self, value: V<S, Self>) -> Source {
        match S::register(value) {
            Symbol::Unknown(source) => source,
            _ => Source { active: S::IS_FLOAT && self.task().has_active_locals(), reads: 0 },
        }
    }

    /// An unknown number. The adjoint may index or branch by any that is not a float.
    #[inline]
    fn unknown<S: Prim>(&self, source: Source) -> V<S, Self> {
        if S::IS_FLOAT {
            return S::wrap(Symbol::Unknown(source));
        }
        self.need(source.reads);
        S::wrap(Symbol::UNKNOWN)
    }

    fn read_from(&self, region: usize) -> Source {
        let slot = self.findings().regions.borrow()[region].slot;
        let active =
            self.task().is_traced() && self.task().trace().fields.get(slot).is_some_and(|field| field.active);
        Source { active, reads: Source::bit(region) }
    }

    fn add(&self, region: Region) -> usize {
        let mut regions = self.findings().regions.borrow_mut();
        regions.push(region);
        regions.len() - 1
    }

    /// A part of `cell` that starts at one of `starts`.
    fn narrowed(&self, cell: Option<usize>, starts: &[usize], index: Option<Symbol<i64>>) -> Option<usize> {
        let mut region = self.findings().regions.borrow()[cell?].clone();
        region.offsets = region.offsets.iter().flat_map(|a| starts.iter().map(move |b| a + b)).collect();
        region.index.extend(index);
        Some(self.add(region))
    }

    /// Notes a use of each leaf of a `T`, and gives an unknown `T`.
    #[inline(never)]
    fn record<T: Element>(&self, cell: Option<usize>, kind: Use) -> V<T, Self> {
        struct Record<'a>(&'a Survey, Option<usize>, Use);
        impl Leaves<Survey> for Record<'_> {
            fn leaf<S: Prim>(&mut self, value: &mut V<S, Survey>, offset: usize) {
                let Some(region) = self.1 else { return *value = S::wrap(Symbol::UNKNOWN) };
                self.0.record_leaf(region, offset, LeafType::of::<S>(), self.2);
                if matches!(self.2, Use::Read | Use::FetchAdd) {
                    *value = self.0.unknown(self.0.read_from(region));
                }
            }
        }
        let mut value = T::blank(self);
        planes::walk(&mut value, Record(self, cell, kind));
        value
    }

    fn record_leaf(&self, region: usize, offset: usize, leaf: LeafType, kind: Use) {
        let Findings { regions, accesses, .. } = self.findings();
        let access = |start| Access { region, offset: start + offset, leaf, kind, times: self.times };
        accesses.borrow_mut().extend(regions.borrow()[region].offsets.iter().map(access));
    }
}

fn from_origin(index: V<i32, Survey>, origin: i32) -> Symbol<i64> {
    match *index {
        Symbol::Fixed(index) => Symbol::Fixed(i64::from(index) - i64::from(origin)),
        Symbol::Axis(axis, shift) => Symbol::Axis(axis, shift),
        Symbol::Unknown(_) => Symbol::UNKNOWN,
    }
}

impl Mode for Survey {
    type Reg<S: Prim> = Symbol<S>;
    /// A region, unless the field is only read and nobody asks where.
    type Cell = Option<usize>;
    const LANES: usize = 1;
    const REPEATS: bool = false;

    no_tangents!();

    fn detach<S: Prim>(&self, value: V<S, Self>) -> V<S, Self> {
        self.unknown(Source { active: false, ..self.source(value) })
    }

    #[inline(never)]
    fn body_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        f()
    }

    /// Forcing these inline doubles the build time of a kernel that has a survey.
    #[inline]
    fn op_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        f()
    }

    fn enter_func(&mut self, site: Site) {
        self.calls += 1;
        check_depth(self.task(), self.calls, site);
    }

    fn task(&self) -> &Task<'_> {
        // SAFETY: the caller of `Survey::new` keeps the task alive.
        unsafe { &*self.task.cast() }
    }

    #[inline]
    fn splat<S: Prim>(&self, value: S) -> V<S, Self> {
        S::wrap(Symbol::Fixed(value))
    }

    #[inline]
    fn uniform<S: Prim>(&self, value: V<S, Self>) -> Option<S> {
        if let Symbol::Fixed(value) = S::register(value) { Some(value) } else { None }
    }

    #[inline]
    fn op<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, _: Site) -> V<S, Self> {
        self.count_work(if op::is_exact(OP) { 1 } else { 16 });
        // An operation that lanes round differently could send this run down another branch than theirs.
        match (S::register(a), S::register(b)) {
            (Symbol::Fixed(a), Symbol::Fixed(b)) if const { op::is_exact(OP) } => {
                self.splat(S::apply::<OP>(a, b).0)
            }
            (a, b) if !S::IS_FLOAT => S::wrap(Symbol::moved::<OP>(a, b).unwrap_or(Symbol::UNKNOWN)),
            _ => {
                let (a, b) = (self.source(a), self.source(b));
                self.need(Source::needed_by(OP, a, b));
                self.unknown(a.join(b))
            }
        }
    }

    #[inline]
    fn fuse<const EXACT: bool, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, c: V<S, Self>) -> V<S, Self> {
        let product = self.op::<{ op::MUL }, S>(a, b, "");
        self.unknown(self.source(product).join(self.source(c)))
    }

    #[inline]
    fn compare<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>) -> V<bool, Self> {
        match (S::register(a), S::register(b)) {
            (Symbol::Fixed(a), Symbol::Fixed(b)) => self.splat(op::compare::<OP, S>(a, b)),
            _ => self.unknown(self.source(a).join(self.source(b))),
        }
    }

    #[inline]
    fn convert<const BITS: bool, S: Prim, D: Prim>(&self, value: V<S, Self>) -> V<D, Self> {
        D::wrap(match S::register(value) {
            Symbol::Fixed(value) => Symbol::Fixed(crate::value::convert::<BITS, S, D>(value)),
            // The launch offers an axis only if its indices are distinct in 32 bits.
            Symbol::Axis(axis, shift) if !D::IS_FLOAT && size_of::<D>() >= 4 => Symbol::Axis(axis, shift),
            _ => return self.unknown(self.source(value)),
        })
    }

    #[inline]
    fn select<S: Prim>(&self, condition: V<bool, Self>, on: V<S, Self>, off: V<S, Self>) -> V<S, Self> {
        match *condition {
            Symbol::Fixed(true) => on,
            Symbol::Fixed(false) => off,
            _ => self.blend(on, off),
        }
    }

    fn for_each_value(&self, _: V<i32, Self>, count: usize, mut f: impl FnMut(usize, V<bool, Self>)) {
        (0..count).for_each(|value| f(value, V::new(Symbol::UNKNOWN)));
    }

    fn list_entry(&self, index: V<i32, Self>, count: usize, _: Mention) -> usize {
        if let Symbol::Fixed(index) = *index {
            return index as usize;
        }
        let findings = self.findings();
        findings.longest_list.set(findings.longest_list.get().max(count));
        findings.entry.get()
    }

    #[inline]
    fn alive(&self) -> bool {
        self.alive
    }

    #[inline]
    fn splits(&mut self) -> &mut Splits {
        &mut self.splits
    }

    #[inline]
    fn take<const TEST_ARM: bool, const TEST_REST: bool>(&mut self, condition: V<bool, Self>) -> Self {
        if let Symbol::Fixed(condition) = *condition {
            self.alive = !condition;
            return Survey { alive: condition, ..*self };
        }
        self.splits = !0;
        *self
    }

    #[inline]
    fn emptied(&self) -> Self {
        Survey { alive: false, ..*self }
    }

    #[inline]
    fn unite(&mut self, _: &Self) {
        self.alive = true;
    }

    #[inline]
    fn blend<S: Prim>(&self, new: V<S, Self>, old: V<S, Self>) -> V<S, Self> {
        // Equal floats may differ in the sign of zero.
        if !S::IS_FLOAT && S::register(new) == S::register(old) {
            return new;
        }
        self.unknown(self.source(new).join(self.source(old)))
    }

    #[inline]
    fn carry<S: Prim>(&self, _: V<S, Self>) -> V<S, Self> {
        self.unknown(if S::IS_FLOAT { Source::CARRIED } else { Source::NONE })
    }

    #[inline]
    fn repeat(&mut self, times: Option<u64>) {
        self.times = self.times.saturating_mul(times.unwrap_or(UNKNOWN_TRIPS));
    }

    #[inline]
    fn fault_if<T: Element>(&self, _: V<bool, Self>, _: &V<T, Self>, _: Site, _: impl Message<T>) {}

    #[inline]
    fn for_each_lane<T: Element>(&self, _: &V<T, Self>, _: impl FnMut(T)) {}

    #[inline(never)]
    fn locate<const N: usize>(
        &self,
        view: &View<N>,
        index: &[V<i32, Self>; N],
        mention: Mention,
    ) -> Self::Cell {
        self.count_work(if index.iter().any(|index| **index == Symbol::UNKNOWN) { 8 } else { 1 });
        (view.planes.writable() || self.task().is_observed()).then(|| {
            self.add(Region {
                at: view.planes.at,
                element: view.element,
                strides: view.strides.to_vec(),
                extents: view.extents.to_vec(),
                origin: view.origin.to_vec(),
                permission: view.planes.permission,
                slot: view.slot,
                name: view.name(mention).to_owned(),
                site: mention.0,
                index: (0..N).map(|k| from_origin(index[k], view.origin[k])).collect(),
                offsets: vec![0],
            })
        })
    }

    fn member(&self, cell: Self::Cell, offset: usize) -> Self::Cell {
        self.narrowed(cell, &[offset], None)
    }

    fn item(&self, cell: Self::Cell, index: V<i32, Self>, count: usize, size: usize) -> Self::Cell {
        let possible = |&k: &usize| self.uniform(index).is_none_or(|index| index as usize == k);
        let starts: Vec<_> = (0..count).filter(possible).map(|k| k * size).collect();
        self.narrowed(cell, &starts, Some(from_origin(index, 0)))
    }

    fn is_gradient(&self, cell: &Self::Cell) -> bool {
        cell.is_some_and(|region| self.findings().regions.borrow()[region].permission.is_gradient())
    }

    unsafe fn load<T: Element>(&self, cell: &Self::Cell) -> V<T, Self> {
        self.record(*cell, Use::Read)
    }

    unsafe fn store<T: Element>(&self, cell: &Self::Cell, _: &V<T, Self>) {
        self.record::<T>(*cell, Use::Store);
    }

    unsafe fn update<const OP: u8, T: Element>(&self, cell: &Self::Cell, _: &V<T, Self>) {
        self.record::<T>(*cell, Use::Update(OP));
    }

    unsafe fn fetch_add<S: Prim>(&self, cell: &Self::Cell, _: V<S, Self>) -> V<S, Self> {
        self.record(*cell, Use::FetchAdd)
    }
}
