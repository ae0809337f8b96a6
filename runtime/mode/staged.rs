//! Runs the body of a parallel loop once, on names for values, and so writes a program for a GPU.
//!
//! A context says which block its instructions go to. A join is a scope that each arrival leaves, and a branch on a
//! constant leaves nothing behind. Little here is generic, since it is compiled into every kernel.

use std::cell::{RefCell, RefMut};

use super::{Mention, Message, Mode, Permission, Site, Splits, View, no_tangents};
use crate::field::Span;
use crate::gpu::Recorder;
use crate::gpu::ir::{Id, Kind, Label, Ty};
use crate::launch::Task;
use crate::value::planes::{self, Leaves};
use crate::value::{Element, Prim, V, Value, Zip, op};

/// Loops of constant length are written out, up to this many copies of the innermost body. Indices into local arrays
/// are then constants.
const UNROLLED: u64 = 32;
const UNROLLED_WHEN_SPECIALISED: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Staged {
    task: *const Task<'static>,
    recorder: *const RefCell<Recorder>,
    block: Label,
    calls: u32,
    /// The passes that may be left of the innermost loop, if it is being written out.
    passes: Option<u32>,
    /// How often the loops around have copied the code here.
    copies: u32,
    alive: bool,
    splits: Splits,
}

#[derive(Clone, Copy)]
pub struct Cell {
    /// `None` in code that only runs after a fault.
    seat: Option<u32>,
    permission: Permission,
    cell: Id,
    /// Instead, in a sparse field: the block, and the cell within it.
    place: Option<[Id; 2]>,
    offset: Id,
    mention: Mention,
}

/// The registers of a value, in the order of its leaves.
#[inline(never)]
pub(crate) fn registers<T: Value + ?Sized, M: Mode>(value: &V<T, M>) -> Vec<Id> {
    let mut ids = Vec::new();
    each_register(&mut { *value }, &mut |id| ids.push(*id));
    ids
}

#[inline(never)]
pub(crate) fn each_register<T: Value + ?Sized, M: Mode>(value: &mut V<T, M>, visit: &mut dyn FnMut(&mut Id)) {
    struct Visit<'a>(&'a mut dyn FnMut(&mut Id));
    impl<M: Mode> Zip<M, M> for Visit<'_> {
        fn leaf<S: Prim>(&mut self, leaf: &mut V<S, M>, _: &V<S, M>) {
            M::registers(leaf, self.0);
        }
    }
    T::zip(value, &{ *value }, &mut Visit(visit));
}

/// The element whose leaves have these bits.
fn decoded<T: Element>(bits: &[u64]) -> T {
    struct Decode<'a>(std::slice::Iter<'a, u64>);
    impl Leaves<super::One> for Decode<'_> {
        fn leaf<S: Prim>(&mut self, leaf: &mut V<S, super::One>, _: usize) {
            *leaf = S::lift(S::decode(self.0.next().copied().unwrap_or_default()));
        }
    }
    let mut value = T::lift(T::ZERO);
    planes::walk(&mut value, Decode(bits.iter()));
    T::lower(value)
}

/// Has the host call `print` with what `subject` is in each iteration that gets here.
#[inline(never)]
pub(crate) fn print<T: Element, M: Mode>(
    cx: &M,
    subject: &V<T, M>,
    print: impl Fn(T) + Send + Sync + 'static,
) {
    cx.staged().recorder().print(registers(subject), Box::new(move |bits| print(decoded(bits))));
}

impl Staged {
    /// # Safety
    /// `task` and `recorder` outlive the result and its copies.
    pub(crate) unsafe fn new(task: &Task, recorder: &RefCell<Recorder>) -> Self {
        let (task, block) = (std::ptr::from_ref(task).cast(), crate::gpu::ir::BODY);
        Staged { task, recorder, block, calls: 0, passes: None, copies: 1, alive: true, splits: 0 }
    }

    /// The recorder, set to add to this context's block.
    pub(crate) fn recorder(&self) -> RefMut<'_, Recorder> {
        // SAFETY: the caller of `Staged::new` keeps it alive.
        let mut recorder = unsafe { &*self.recorder }.borrow_mut();
        recorder.program.at = self.block;
        recorder
    }

    #[inline(never)]
    fn constant(&self, ty: Ty, bits: u64) -> Id {
        self.recorder().program.constant(ty, bits)
    }

    #[inline(never)]
    fn value(&self, id: Id) -> Option<u64> {
        self.recorder().program.value(id)
    }

    #[inline(never)]
    fn operation(&self, code: u8, a: Id, b: Id) -> Id {
        self.recorder().program.op(code, a, b)
    }

    #[inline(never)]
    fn pure(&self, kind: Kind, ty: Ty, operands: &[Id]) -> Id {
        self.recorder().program.pure(kind, ty, operands)
    }

    #[inline(never)]
    pub(crate) fn effect(&self, kind: Kind, ty: Ty, operands: &[Id]) -> Id {
        self.recorder().program.effect(kind, ty, operands)
    }

    /// The same context in the block that the recorder has got to.
    pub(crate) fn moved_to(&self, block: Label) -> Self {
        Staged { block, ..*self }
    }

    /// Goes on inside a new scope, and gives it.
    #[inline(never)]
    pub(crate) fn open_scope(&mut self) -> Label {
        let scope = self.recorder().program.open(Kind::Scope, Id::NONE);
        self.block = scope;
        scope
    }

    #[inline(never)]
    pub(crate) fn leave(&self, scope: Label) {
        self.effect(Kind::Leave(scope), Ty::BOOL, &[]);
    }

    #[inline(never)]
    fn branch(&mut self, condition: Id) -> Self {
        if let Some(condition) = self.value(condition) {
            self.alive = condition == 0;
            return Staged { alive: condition != 0, ..*self };
        }
        let block = self.recorder().program.open(Kind::If, condition);
        Staged { block, ..*self }
    }

    /// Whether the innermost loop is one in the program too.
    pub(crate) fn is_in_real_loop(&self) -> bool {
        self.passes.is_none()
    }

    /// Whether to write another pass of the innermost loop.
    pub(crate) fn repeats(&mut self) -> bool {
        self.passes = self.passes.map(|passes| passes.saturating_sub(1));
        self.passes.is_some_and(|passes| passes > 0)
    }

    /// The seat of a view, which is admitted `again` or else only if it is new. A profile's dry run takes all for dense.
    fn seat<const N: usize>(&self, view: &View<N>, again: bool) -> Option<u32> {
        let task = self.task();
        match task.gpu.filter(|_| view.shifts.is_sparse() && task.dry_run().is_none()) {
            Some(gpu) => {
                let seat = self.recorder().admit_sparse(gpu, view, again);
                Some(seat.unwrap_or_else(|error| task.fault("the start of a parallel loop", &error)))
            }
            None if again => self.recorder().admit(view),
            None => self.recorder().find(view),
        }
    }

    /// Looks up the block of a sparse cell, for a use of this kind.
    #[inline(never)]
    fn resolved(&self, kind: Kind, cell: &Cell) -> Cell {
        let Some((seat, place)) = cell.seat.zip(cell.place) else { return *cell };
        let activates = match kind {
            Kind::Read(_) => false,
            Kind::FetchAdd(_) => cell.permission.writes(),
            _ => cell.permission.writes() && cell.permission != Permission::Discard,
        };
        Cell { cell: self.recorder().in_pool(seat, place, activates, cell.mention), ..*cell }
    }

    /// Uses one leaf of a cell. A write gives the value that it was given, unless it is a `fetch_add`.
    #[inline(never)]
    fn access(&self, kind: fn(u32) -> Kind, cell: &Cell, offset: usize, value: Id) -> Id {
        let (Some(seat), ty) = (cell.seat, self.recorder().program[value].ty) else { return value };
        let (kind, place) = (kind(seat), self.member(*cell, offset));
        let operands = [place.cell, place.offset, value];
        match (kind, cell.permission) {
            (Kind::Read(_), _) => return self.recorder().access(kind, ty, &operands[..2], cell.mention),
            (Kind::FetchAdd(_), Permission::Discard) => {}
            (_, Permission::Discard) => return value,
            (_, Permission::Replay) => _ = self.effect(Kind::Keep(seat), ty, &operands[..2]),
            (_, permission) if permission.writes() => {}
            _ => {
                let (site, name) = *cell.mention;
                let always = self.constant(Ty::BOOL, 1);
                let message = Box::new(move |_: &[u64]| super::permission::read_only_message(Some(name)));
                self.recorder().check(always, site, Vec::new(), message);
                return value;
            }
        }
        let result = self.recorder().access(kind, ty, &operands, cell.mention);
        if let Kind::FetchAdd(_) = kind { result } else { value }
    }

    #[inline(never)]
    fn walk<T: Element>(&self, kind: fn(u32) -> Kind, cell: &Cell, mut value: V<T, Self>) -> V<T, Self> {
        struct Access<'a>(&'a Staged, fn(u32) -> Kind, &'a Cell);
        impl Leaves<Staged> for Access<'_> {
            fn leaf<S: Prim>(&mut self, leaf: &mut V<S, Staged>, offset: usize) {
                *leaf = S::wrap(self.0.access(self.1, self.2, offset, S::register(*leaf)));
            }
        }
        planes::walk(&mut value, Access(self, kind, &self.resolved(kind(0), cell)));
        value
    }
}

impl Mode for Staged {
    type Reg<S: Prim> = Id;
    type Cell = Cell;
    const LANES: usize = 1;
    const STAGED: bool = true;

    no_tangents!();

    #[inline]
    fn staged(&self) -> &Staged {
        self
    }

    #[inline]
    fn staged_mut(&mut self) -> &mut Staged {
        self
    }

    #[inline]
    fn registers<S: Prim>(leaf: &mut V<S, Self>, visit: &mut dyn FnMut(&mut Id)) {
        let mut id = S::register(*leaf);
        visit(&mut id);
        *leaf = S::wrap(id);
    }

    #[inline(never)]
    fn parameter<S: Prim>(&self, [value, _]: [S; 2]) -> V<S, Self> {
        S::wrap(self.recorder().parameter(Ty::of::<S>(), S::encode(value)))
    }

    #[inline(never)]
    fn admit<const N: usize>(&self, view: &View<N>) {
        self.seat(view, true);
    }

    #[inline(never)]
    fn bounds<const N: usize>(&self, view: &View<N>, axis: usize, span: Span) -> [V<i32, Self>; 2] {
        let seat = self.seat(view, false);
        self.recorder().bounds(seat, axis, span).map(V::new)
    }

    #[inline(never)]
    fn op_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        f()
    }

    #[inline(never)]
    fn body_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        f()
    }

    fn enter_func(&mut self, site: Site) {
        self.calls += 1;
        super::survey::check_depth(self.task(), self.calls, site);
    }

    #[inline]
    fn task(&self) -> &Task<'_> {
        // SAFETY: the caller of `Staged::new` keeps the task alive.
        unsafe { &*self.task.cast() }
    }

    #[inline]
    fn splat<S: Prim>(&self, value: S) -> V<S, Self> {
        S::wrap(self.constant(Ty::of::<S>(), S::encode(value)))
    }

    #[inline]
    fn uniform<S: Prim>(&self, value: V<S, Self>) -> Option<S> {
        self.value(S::register(value)).map(S::decode)
    }

    #[inline]
    fn op<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, _: Site) -> V<S, Self> {
        S::wrap(self.operation(OP, S::register(a), S::register(b)))
    }

    #[inline]
    fn fuse<const EXACT: bool, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, c: V<S, Self>) -> V<S, Self> {
        S::wrap(self.pure(
            Kind::Fuse(EXACT),
            Ty::of::<S>(),
            &[S::register(a), S::register(b), S::register(c)],
        ))
    }

    #[inline]
    fn compare<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>) -> V<bool, Self> {
        V::new(self.operation(OP, S::register(a), S::register(b)))
    }

    #[inline]
    fn convert<const BITS: bool, S: Prim, D: Prim>(&self, value: V<S, Self>) -> V<D, Self> {
        D::wrap(self.pure(
            if BITS { Kind::Bits } else { Kind::Convert },
            Ty::of::<D>(),
            &[S::register(value)],
        ))
    }

    #[inline]
    fn select<S: Prim>(&self, condition: V<bool, Self>, on: V<S, Self>, off: V<S, Self>) -> V<S, Self> {
        S::wrap(self.pure(Kind::Select, Ty::of::<S>(), &[*condition, S::register(on), S::register(off)]))
    }

    fn for_each_value(&self, index: V<i32, Self>, count: usize, mut f: impl FnMut(usize, V<bool, Self>)) {
        (0..count).for_each(|k| f(k, self.compare::<{ op::EQ }, i32>(index, self.splat(k as i32))));
    }

    fn list_entry(&self, index: V<i32, Self>, _: usize, mention: Mention) -> usize {
        self.recorder().entry(*index, mention)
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
        self.branch(*condition)
    }

    #[inline]
    fn emptied(&self) -> Self {
        Staged { alive: false, ..*self }
    }

    #[inline]
    fn unite(&mut self, _: &Self) {
        self.alive = true;
    }

    #[inline]
    fn blend<S: Prim>(&self, new: V<S, Self>, _: V<S, Self>) -> V<S, Self> {
        new
    }

    fn repeat(&mut self, times: Option<u64>) {
        let most = if self.recorder().specialised { UNROLLED_WHEN_SPECIALISED } else { UNROLLED };
        let copies = times.map(|times| times.max(1).saturating_mul(self.copies.into()));
        if let Some((times, copies)) = times.zip(copies).filter(|(_, copies)| *copies <= most) {
            // The last pass only finds that the loop has ended.
            (self.passes, self.copies) = (Some(times as u32 + 1), copies as u32);
        } else {
            let block = self.recorder().program.open(Kind::Loop, Id::NONE);
            (self.passes, self.block) = (None, block);
        }
    }

    fn mark(&self) -> V<u32, Self> {
        V::new(self.effect(Kind::Mark, Ty::U32, &[]))
    }

    fn rewind(&self, mark: V<u32, Self>) {
        self.effect(Kind::Rewind, Ty::U32, &[*mark]);
    }

    #[inline(never)]
    fn fault_if<T: Element>(
        &self,
        bad: V<bool, Self>,
        subject: &V<T, Self>,
        site: Site,
        message: impl Message<T>,
    ) {
        if *bad != Id::NONE {
            self.recorder().check(
                *bad,
                site,
                registers(subject),
                Box::new(move |bits| message(decoded(bits))),
            );
        }
    }

    fn for_each_lane<T: Element>(&self, _: &V<T, Self>, _: impl FnMut(T)) {
        unreachable!("fieldloom bug: a staged value has no lanes")
    }

    #[inline(never)]
    fn locate<const N: usize>(&self, view: &View<N>, index: &[V<i32, Self>; N], mention: Mention) -> Cell {
        let (offset, seat, index) =
            (self.constant(Ty::U32, 0), self.seat(view, false), index.map(|index| *index));
        let mut recorder = self.recorder();
        let cell = seat.map_or(offset, |seat| recorder.locate(seat, &index, mention));
        let place = seat.and_then(|seat| recorder.place(seat, &index));
        Cell { seat, permission: view.planes.permission, cell, place, offset, mention }
    }

    fn member(&self, cell: Cell, offset: usize) -> Cell {
        Cell { offset: self.operation(op::ADD, cell.offset, self.constant(Ty::U32, offset as u64)), ..cell }
    }

    fn item(&self, cell: Cell, index: V<i32, Self>, _: usize, size: usize) -> Cell {
        let index = self.pure(Kind::Convert, Ty::U32, &[*index]);
        let offset = self.operation(op::MUL, index, self.constant(Ty::U32, size as u64));
        Cell { offset: self.operation(op::ADD, cell.offset, offset), ..cell }
    }

    #[inline]
    fn is_gradient(&self, cell: &Cell) -> bool {
        cell.permission.is_gradient()
    }

    #[inline(never)]
    unsafe fn load<T: Element>(&self, cell: &Cell) -> V<T, Self> {
        self.walk(Kind::Read, cell, T::blank(self))
    }

    #[inline]
    unsafe fn store<T: Element>(&self, cell: &Cell, value: &V<T, Self>) {
        self.walk(Kind::Write, cell, *value);
    }

    #[inline]
    unsafe fn update<const OP: u8, T: Element>(&self, cell: &Cell, value: &V<T, Self>) {
        self.walk(|seat| Kind::Update(seat, OP), cell, *value);
    }

    #[inline]
    unsafe fn fetch_add<S: Prim>(&self, cell: &Cell, value: V<S, Self>) -> V<S, Self> {
        self.walk(Kind::FetchAdd, cell, value)
    }
}
