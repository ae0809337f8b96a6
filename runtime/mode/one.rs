//! One iteration at a time: host calls, the serial stages of a kernel, the portable path and `checked`.

use super::{Mention, Message, Mode, Permission, Planes, Site, Splits, Use, View, no_tangents, relaxed};
use crate::launch::{Task, Touch};
use crate::value::planes::{self, Leaves};
use crate::value::{Element, Prim, V, op, unrolled};

#[derive(Clone, Copy)]
pub struct One {
    task: *const Task<'static>,
    checked: bool,
    watched: bool,
    /// No field in reach is strided, and all their axes start at zero.
    contiguous: bool,
    alive: bool,
    splits: Splits,
    /// Which iteration of a parallel loop this is, for the race detector.
    pub(crate) iteration: u64,
}

impl One {
    /// # Safety
    /// No view that is used with the result is strided, or has an origin other than zero.
    #[inline(always)]
    pub(crate) unsafe fn contiguous(&self) -> Self {
        One { contiguous: true, ..*self }
    }

    /// # Safety
    /// `task` outlives the result and its copies.
    #[inline(always)]
    pub(crate) unsafe fn new(task: &Task, checked: bool) -> Self {
        let watched = checked || task.is_watched();
        One {
            task: std::ptr::from_ref(task).cast(),
            checked,
            watched,
            contiguous: false,
            alive: true,
            splits: 0,
            iteration: 0,
        }
    }

    /// The address of one leaf, or null if a write is not to go ahead.
    #[inline(always)]
    fn watch<S: Prim>(&self, cell: &Cell, offset: usize, kind: Use, value: S) -> *mut S {
        if self.watched && self.task().is_watched() {
            let touch =
                Touch { iteration: self.iteration, kind, bits: S::encode(value), site: cell.mention.0 };
            let (view, leaf) = ((cell.slot, cell.planes.permission), (cell.planes.at, cell.offset + offset));
            return self.task().watch(view, leaf, (cell.cell as usize, size_of::<S>()), touch).cast();
        }
        let address = cell.planes.at.leaf::<S>(cell.offset + offset, cell.cell);
        // SAFETY: it is within a field's allocation. The field is dense, since a launch with a sparse one watches its
        // serial code, and `Sparse` leaves such a cell to this mode only if it is watched.
        unsafe { std::hint::assert_unchecked(!address.is_null()) };
        address
    }

    /// Announces a write to one leaf of a writable cell, and gives its address.
    #[inline(always)]
    fn announce<S: Prim>(&self, cell: &Cell, offset: usize, kind: Use, value: S) -> Option<*mut S> {
        let address = self.watch(cell, offset, kind, value);
        if address.is_null() {
            return None;
        }
        if cell.planes.permission == Permission::Replay {
            // SAFETY: `locate` checked the index, and the leaf is an `S`.
            unsafe {
                self.task().trace().journal.keep_leaf(
                    cell.planes.at,
                    cell.offset + offset,
                    size_of::<S>(),
                    cell.cell as usize,
                )
            }
        }
        Some(address)
    }

    /// The same, if the write is to happen.
    #[inline(always)]
    fn may_write<S: Prim>(&self, cell: &Cell, offset: usize, kind: Use, value: S) -> Option<*mut S> {
        self.announce(cell, offset, kind, value).filter(|_| cell.planes.permission != Permission::Discard)
    }

    #[inline(always)]
    fn check_overflow(&self, overflowed: bool, op: u8, site: Site) {
        if self.checked && overflowed {
            self.task().fault(site, &op::overflow_message(op));
        }
    }
}

#[derive(Clone, Copy)]
pub struct Cell {
    planes: Planes,
    /// The byte offset of the part of the element that is meant.
    offset: usize,
    cell: isize,
    slot: usize,
    mention: Mention,
}

struct Load<'a>(&'a One, &'a Cell);
impl Leaves<One> for Load<'_> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, offset: usize) {
        let Load(cx, cell) = *self;
        let address = cx.watch(cell, offset, Use::Read, S::ZERO);
        // SAFETY: `locate` checked the index, and the caller of `Mode::load` vouches for the type.
        *value = S::lift(unsafe { cell.planes.load_from(address) });
    }
}

struct Store<'a>(&'a One, &'a Cell);
impl Leaves<One> for Store<'_> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, offset: usize) {
        let (Store(cx, cell), value) = (&*self, S::lower(*value));
        let Some(address) = cx.may_write(cell, offset, Use::Store, value) else { return };
        // SAFETY: as for `Load`, and `Mode::store` checked that the view is writable.
        unsafe { relaxed::store(address, value) }
    }
}

struct Update<'a, const OP: u8>(&'a One, &'a Cell);
impl<const OP: u8> Leaves<One> for Update<'_, OP> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, offset: usize) {
        let (Update(cx, cell), value) = (&*self, S::lower(*value));
        let Some(address) = cx.may_write(cell, offset, Use::Update(OP), value) else { return };
        // SAFETY: as for `Store`.
        unsafe {
            // Integers do not depend on the order, so `checked` adds them where it can see them overflow.
            if const { !S::IS_FLOAT } && cx.checked {
                cx.check_overflow(relaxed::update::<OP, S>(address, value), OP, cell.mention.0);
            } else {
                cell.planes.update_at::<OP, S>(address, cell.offset + offset, cell.cell, value);
            }
        }
    }
}

impl Mode for One {
    type Reg<S: Prim> = S;
    type Cell = Cell;
    const LANES: usize = 1;

    no_tangents!();

    #[inline(always)]
    fn task(&self) -> &Task<'_> {
        // SAFETY: the caller of `One::new` keeps the task alive.
        unsafe { &*self.task.cast() }
    }

    #[inline(always)]
    fn checked(&self) -> bool {
        self.checked
    }

    #[inline(always)]
    fn watched(&self) -> bool {
        self.watched
    }

    #[inline(always)]
    fn unwatched(&self) -> Self {
        One { checked: false, watched: false, ..*self }
    }

    #[inline(always)]
    fn splat<S: Prim>(&self, value: S) -> V<S, Self> {
        S::lift(value)
    }

    #[inline(always)]
    fn uniform<S: Prim>(&self, value: V<S, Self>) -> Option<S> {
        Some(S::lower(value))
    }

    #[inline(always)]
    fn op<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, site: Site) -> V<S, Self> {
        let (result, overflowed) = S::apply::<OP>(S::lower(a), S::lower(b));
        if const { !S::IS_FLOAT } {
            self.check_overflow(overflowed, OP, site);
        }
        S::lift(result)
    }

    #[inline(always)]
    fn fuse<const EXACT: bool, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, c: V<S, Self>) -> V<S, Self> {
        S::lift(S::fuse::<EXACT>(S::lower(a), S::lower(b), S::lower(c)))
    }

    #[inline(always)]
    fn compare<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>) -> V<bool, Self> {
        V::new(op::compare::<OP, S>(S::lower(a), S::lower(b)))
    }

    #[inline(always)]
    fn convert<const BITS: bool, S: Prim, D: Prim>(&self, value: V<S, Self>) -> V<D, Self> {
        D::lift(crate::value::convert::<BITS, S, D>(S::lower(value)))
    }

    #[inline(always)]
    fn select<S: Prim>(&self, condition: V<bool, Self>, on: V<S, Self>, off: V<S, Self>) -> V<S, Self> {
        if *condition { on } else { off }
    }

    #[inline(always)]
    fn for_each_value(&self, index: V<i32, Self>, _: usize, mut f: impl FnMut(usize, V<bool, Self>)) {
        f(*index as usize, V::new(true));
    }

    #[inline(always)]
    fn list_entry(&self, index: V<i32, Self>, _: usize, _: Mention) -> usize {
        *index as usize
    }

    #[inline(always)]
    fn alive(&self) -> bool {
        self.alive
    }

    #[inline(always)]
    fn splits(&mut self) -> &mut Splits {
        &mut self.splits
    }

    #[inline(always)]
    fn take<const TEST_ARM: bool, const TEST_REST: bool>(&mut self, condition: V<bool, Self>) -> Self {
        self.alive = !*condition;
        One { alive: *condition, ..*self }
    }

    #[inline(always)]
    fn emptied(&self) -> Self {
        One { alive: false, ..*self }
    }

    #[inline(always)]
    fn unite(&mut self, _: &Self) {
        self.alive = true;
    }

    #[inline(always)]
    fn blend<S: Prim>(&self, new: V<S, Self>, _: V<S, Self>) -> V<S, Self> {
        new
    }

    #[inline(always)]
    fn fault_if<T: Element>(
        &self,
        bad: V<bool, Self>,
        subject: &V<T, Self>,
        site: Site,
        message: impl Message<T>,
    ) {
        if *bad {
            self.task().fault_about(site, T::lower(*subject), message);
        }
    }

    #[inline(always)]
    fn for_each_lane<T: Element>(&self, value: &V<T, Self>, mut f: impl FnMut(T)) {
        f(T::lower(*value));
    }

    #[inline(always)]
    fn locate<const N: usize>(&self, view: &View<N>, index: &[V<i32, Self>; N], mention: Mention) -> Cell {
        view.check_bound();
        let mut cell = 0usize;
        unrolled!(N, |k| {
            // In 64 bits, so that the test and the address share one counter with a loop.
            let origin = if self.contiguous { 0 } else { view.origin[k] };
            let along = (i64::from(*index[k]) - i64::from(origin)) as u64;
            if along >= u64::from(view.extents[k] as u32) {
                view.limits().out_of_range(self.task(), Element::lower(V::new(*index)), mention);
            }
            cell += along as usize * view.stride(k, self.contiguous);
        });
        Cell {
            planes: view.planes(self.contiguous),
            offset: 0,
            cell: cell as isize,
            slot: view.slot,
            mention,
        }
    }

    #[inline(always)]
    fn member(&self, cell: Cell, offset: usize) -> Cell {
        Cell { offset: cell.offset + offset, ..cell }
    }

    #[inline(always)]
    fn item(&self, cell: Cell, index: V<i32, Self>, _: usize, size: usize) -> Cell {
        self.member(cell, *index as usize * size)
    }

    #[inline(always)]
    fn is_gradient(&self, cell: &Cell) -> bool {
        cell.planes.permission.is_gradient()
    }

    #[inline(always)]
    unsafe fn load<T: Element>(&self, cell: &Cell) -> V<T, Self> {
        let mut value = T::blank(self);
        planes::walk(&mut value, Load(self, cell));
        value
    }

    #[inline(always)]
    unsafe fn store<T: Element>(&self, cell: &Cell, value: &V<T, Self>) {
        cell.planes.check_writable(self.task(), cell.mention);
        planes::walk(&mut { *value }, Store(self, cell));
    }

    #[inline(always)]
    unsafe fn update<const OP: u8, T: Element>(&self, cell: &Cell, value: &V<T, Self>) {
        cell.planes.check_writable(self.task(), cell.mention);
        planes::walk(&mut { *value }, Update::<OP>(self, cell));
    }

    #[inline(always)]
    unsafe fn fetch_add<S: Prim>(&self, cell: &Cell, value: V<S, Self>) -> V<S, Self> {
        let value = S::lower(value);
        cell.planes.check_writable(self.task(), cell.mention);
        // Its result is a read, so it is never discarded.
        let Some(address) = self.announce(cell, 0, Use::FetchAdd, value) else { return S::lift(S::ZERO) };
        // SAFETY: `locate` checked the index, the caller vouches for the type, and the view is writable.
        let old = unsafe { relaxed::fetch_add(address, value) };
        self.check_overflow(S::apply::<{ op::ADD }>(old, value).1, op::ADD, cell.mention.0);
        S::lift(old)
    }
}
