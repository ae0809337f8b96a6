//! Many iterations at once, one in each SIMD lane.

mod cell;
mod float;
mod int;
mod memory;
mod register;
mod replay;
mod spill;
mod strided;
mod truth;
mod update;
mod width;

use super::{Mention, Message, Mode, One, Site, Splits, View, no_tangents, scoped};
use crate::launch::Task;
use crate::simd::{Isa, Mask, On};
use crate::value::{Element, Prim, V, Zip, op};
use cell::Cell;
pub use register::OnLanes;
use register::Register;

#[derive(Clone, Copy)]
pub struct Lanes<I: Isa> {
    isa: I,
    task: *const Task<'static>,
    on: On<I>,
    alive: bool,
    splits: Splits,
    /// No field in reach is strided. Where this is a constant, the tests for strides fold away.
    contiguous: bool,
    /// With `contiguous`, lane 0's index along the loop's last axis.
    first: isize,
    /// Runs are not asked for ahead.
    trails: bool,
    /// Whole runs are stored past the caches.
    streams: bool,
    /// How far the step has moved into its neighbour, whose iterations must not print again.
    moved: i32,
}

/// The positions of the set bits, in ascending order.
#[inline(always)]
pub(crate) fn each_bit(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

impl<I: Isa> Lanes<I> {
    pub(crate) const ALL: u32 = u32::MAX >> (32 - I::LANES);

    /// # Safety
    /// `task` outlives the result and its copies, and no dense field in the launch has more than `i32::MAX` cells.
    #[inline(always)]
    pub(crate) unsafe fn new(isa: I, task: &Task) -> Self {
        let on = On { mask: Mask::splat(isa, true), bits: Self::ALL };
        Lanes {
            isa,
            task: std::ptr::from_ref(task).cast(),
            on,
            alive: true,
            splits: 0,
            contiguous: false,
            first: 0,
            trails: false,
            streams: false,
            moved: 0,
        }
    }

    /// # Safety
    /// No view that is used with the result is strided, and all lanes from `first` on lie within the row that its reach was
    /// granted for.
    #[inline(always)]
    pub(crate) unsafe fn central(&self, first: isize, moved: i32) -> Self {
        Lanes { contiguous: true, first, moved, ..*self }
    }

    /// # Safety
    /// With `streams`, this thread drops a `StreamFence` once it has used the result.
    #[inline(always)]
    pub(crate) unsafe fn streaming(&self, streams: bool) -> Self {
        Lanes { streams, ..*self }
    }

    /// The same context with exactly these lanes on, of which there is at least one.
    #[inline(always)]
    pub(crate) fn with_lanes(&self, bits: u32) -> Self {
        let isa = self.isa;
        Lanes { on: On { mask: scoped!(self, Mask::from_bits(isa, bits)), bits }, ..*self }
    }

    /// `first`, `first + 1` and so on.
    #[inline(always)]
    pub(crate) fn linear<S: Prim>(&self, first: S) -> V<S, Self> {
        S::wrap(Register::linear(self.isa, first))
    }

    /// The lanes of `value`, to be read one by one.
    #[inline(always)]
    pub(crate) fn lanes<S: Prim>(value: V<S, Self>) -> impl Fn(usize) -> S {
        S::register(value).lanes()
    }

    /// The one value that has the effect of applying `OP` with each lane that is on.
    #[inline(always)]
    pub(crate) fn combine<const OP: u8, S: Prim>(&self, value: V<S, Self>) -> S {
        scoped!(self, {
            if const { matches!(OP, op::ADD | op::SUB) } {
                let value = self.blend(value, self.splat(S::ZERO));
                if const { S::IS_FLOAT } {
                    return S::register(value).sum();
                }
                let lanes = Self::lanes(value);
                return (0..I::LANES).fold(S::ZERO, |sum, l| S::apply::<{ op::ADD }>(sum, lanes(l)).0);
            }
            let any = Self::lanes(value)(self.on.bits.trailing_zeros() as usize);
            let lanes = Self::lanes(self.blend(value, self.splat(any)));
            (0..I::LANES).fold(any, |best, l| S::apply::<OP>(best, lanes(l)).0)
        })
    }

    #[inline(always)]
    fn set_mask(&mut self, mask: I::Mask) {
        self.on = On { mask, bits: mask.bits() };
    }

    #[inline(always)]
    fn lane<T: Element>(value: &V<T, Self>, lane: usize) -> T {
        struct Pick(usize);
        impl<I: Isa> Zip<One, Lanes<I>> for Pick {
            #[inline(always)]
            fn leaf<S: Prim>(&mut self, a: &mut V<S, One>, b: &V<S, Lanes<I>>) {
                *a = S::lift(Lanes::lanes(*b)(self.0));
            }
        }
        let mut picked = T::lift(T::ZERO);
        T::zip(&mut picked, value, &mut Pick(lane));
        T::lower(picked)
    }

    /// Calls `raise` with the lowest lane of `lanes`, away from the hot path.
    #[cold]
    #[inline(never)]
    fn fault_in<T: Element>(isa: I, lanes: u32, subject: V<T, Self>, raise: impl FnOnce(T)) -> ! {
        raise(isa.body(|| Self::lane(&subject, lanes.trailing_zeros() as usize)));
        unreachable!("fieldloom bug: a fault returned")
    }
}

impl<I: Isa> Mode for Lanes<I> {
    type Reg<S: Prim> = S::Register<I>;
    type Cell = Cell<I>;
    const LANES: usize = I::LANES;

    no_tangents!();

    #[inline(always)]
    fn op_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        self.isa.op(f)
    }

    #[inline(always)]
    fn apart<R>(&self, f: impl FnOnce() -> R) -> R {
        self.isa.apart(f)
    }

    #[inline(always)]
    fn body_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        self.isa.body(f)
    }

    #[inline(always)]
    fn task(&self) -> &Task<'_> {
        // SAFETY: the caller of `Lanes::new` keeps the task alive.
        unsafe { &*self.task.cast() }
    }

    #[inline(always)]
    fn trailing(&self) -> Self {
        Lanes { trails: true, ..*self }
    }

    #[inline(always)]
    fn splat<S: Prim>(&self, value: S) -> V<S, Self> {
        let isa = self.isa;
        scoped!(self, S::wrap(Register::splat(isa, value)))
    }

    #[inline(always)]
    fn uniform<S: Prim>(&self, value: V<S, Self>) -> Option<S> {
        S::register(value).uniform()
    }

    #[inline(always)]
    fn op<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, _: Site) -> V<S, Self> {
        let isa = self.isa;
        if const { !S::IS_FLOAT && matches!(OP, op::DIV | op::REM) } {
            // The shapes choose among several long ways, each of which is an operation of its own.
            return S::wrap(Register::op::<OP>(isa, S::register(a), S::register(b)));
        }
        scoped!(self, S::wrap(Register::op::<OP>(isa, S::register(a), S::register(b))))
    }

    #[inline(always)]
    fn fuse<const EXACT: bool, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, c: V<S, Self>) -> V<S, Self> {
        scoped!(self, S::wrap(Register::fuse(S::register(a), S::register(b), S::register(c))))
    }

    #[inline(always)]
    fn compare<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>) -> V<bool, Self> {
        let isa = self.isa;
        scoped!(self, V::new(Register::compare::<OP>(isa, S::register(a), S::register(b))))
    }

    #[inline(always)]
    fn convert<const BITS: bool, S: Prim, D: Prim>(&self, value: V<S, Self>) -> V<D, Self> {
        let isa = self.isa;
        scoped!(self, D::wrap(S::register(value).convert::<BITS, D>(isa)))
    }

    #[inline(always)]
    fn select<S: Prim>(&self, condition: V<bool, Self>, on: V<S, Self>, off: V<S, Self>) -> V<S, Self> {
        scoped!(self, {
            match condition.uniform() {
                Some(true) => on,
                Some(false) => off,
                None => S::wrap(Register::select(condition.mask, S::register(on), S::register(off))),
            }
        })
    }

    #[inline(always)]
    fn for_each_value(&self, index: V<i32, Self>, _: usize, mut f: impl FnMut(usize, V<bool, Self>)) {
        let (lanes, mut left) = (Self::lanes(index), self.on.bits);
        while left != 0 {
            let value = lanes(left.trailing_zeros() as usize);
            let same = self.vary(self.compare::<{ op::EQ }, i32>(index, self.splat(value)));
            f(value as usize, same);
            left &= !same.mask.bits();
        }
    }

    #[inline(always)]
    fn list_entry(&self, index: V<i32, Self>, _: usize, mention: Mention) -> usize {
        if let Some(entry) = self.uniform(index) {
            return entry as usize;
        }
        let entry = Self::lanes(index)(self.on.bits.trailing_zeros() as usize);
        let same = self.compare::<{ op::EQ }, i32>(index, self.splat(entry));
        self.fault_if(self.op::<{ op::NOT }, bool>(same, same, ""), &index, mention.0, move |other| {
            let list = mention.1;
            format!(
                "iterations pick entries {entry} and {other} of the list `{list}`; all must pick the same"
            )
        });
        entry as usize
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
        let isa = self.isa;
        isa.op(
            #[inline(always)]
            move || {
                if let Some(condition) = condition.uniform() {
                    self.alive = !condition;
                    return Lanes { alive: condition, ..*self };
                }
                self.splits = !0;
                let mut arm = *self;
                arm.set_mask(self.on.mask & condition.mask);
                self.set_mask(self.on.mask & !condition.mask);
                arm.alive = !TEST_ARM || arm.on.mask.any();
                self.alive = !TEST_REST || self.on.mask.any();
                arm
            },
        )
    }

    #[inline(always)]
    fn emptied(&self) -> Self {
        Lanes { alive: false, ..self.with_lanes(0) }
    }

    #[inline(always)]
    fn unite(&mut self, other: &Self) {
        let (a, b) = (self.on.mask, other.on.mask);
        self.on = On { mask: scoped!(self, a | b), bits: self.on.bits | other.on.bits };
        self.alive = true;
    }

    #[inline(always)]
    fn recount(&mut self) {
        let mask = self.on.mask;
        self.on.bits = scoped!(self, mask.bits());
        self.alive = scoped!(self, mask.any());
    }

    #[inline(always)]
    fn blend<S: Prim>(&self, new: V<S, Self>, old: V<S, Self>) -> V<S, Self> {
        let mask = self.on.mask;
        scoped!(self, S::wrap(Register::select(mask, S::register(new), S::register(old))))
    }

    #[inline(always)]
    fn vary<S: Prim>(&self, value: V<S, Self>) -> V<S, Self> {
        S::wrap(S::register(value).vary())
    }

    #[inline(always)]
    fn fault_if<T: Element>(
        &self,
        bad: V<bool, Self>,
        subject: &V<T, Self>,
        site: Site,
        message: impl Message<T>,
    ) {
        if bad.uniform() == Some(false) {
            return;
        }
        let lanes = self.on.mask & bad.mask;
        if lanes.any() {
            let task = self.task();
            Self::fault_in(self.isa, lanes.bits(), *subject, move |lane| {
                task.fault_about(site, lane, message)
            });
        }
    }

    #[inline(always)]
    fn for_each_lane<T: Element>(&self, value: &V<T, Self>, mut f: impl FnMut(T)) {
        let own = if self.moved < 0 { Self::ALL << -self.moved } else { Self::ALL >> self.moved };
        let (bits, value) = (self.on.bits & own, *value);
        self.isa.apart(move || each_bit(bits).for_each(|lane| f(Self::lane(&value, lane))));
    }

    #[inline(always)]
    fn locate<const N: usize>(&self, view: &View<N>, index: &[V<i32, Self>; N], mention: Mention) -> Cell<I> {
        cell::locate(self, view, index, mention)
    }

    #[inline(always)]
    fn member(&self, cell: Cell<I>, offset: usize) -> Cell<I> {
        cell.member(offset)
    }

    #[inline(always)]
    fn item(&self, cell: Cell<I>, index: V<i32, Self>, count: usize, size: usize) -> Cell<I> {
        cell.item(self, index, count, size)
    }

    #[inline(always)]
    fn is_gradient(&self, cell: &Cell<I>) -> bool {
        cell.planes.permission.is_gradient()
    }

    #[inline(always)]
    unsafe fn take_cell<T: Element>(&self, cell: &Cell<I>) -> V<T, Self> {
        // SAFETY: passed on to the caller.
        unsafe { replay::take(self, cell) }
    }

    #[inline(always)]
    unsafe fn load<T: Element>(&self, cell: &Cell<I>) -> V<T, Self> {
        // SAFETY: passed on to the caller.
        unsafe { memory::load(self, cell) }
    }

    #[inline(always)]
    unsafe fn store<T: Element>(&self, cell: &Cell<I>, value: &V<T, Self>) {
        // SAFETY: passed on to the caller.
        unsafe {
            if replay::may_write::<T, I>(self, cell) {
                memory::store(self, cell, value)
            }
        }
    }

    #[inline(always)]
    unsafe fn update<const OP: u8, T: Element>(&self, cell: &Cell<I>, value: &V<T, Self>) {
        // SAFETY: passed on to the caller.
        unsafe {
            if replay::may_write::<T, I>(self, cell) {
                update::update::<OP, T, I>(self, cell, value)
            }
        }
    }

    #[inline(always)]
    unsafe fn fetch_add<S: Prim>(&self, cell: &Cell<I>, value: V<S, Self>) -> V<S, Self> {
        // SAFETY: passed on to the caller. The result is a read, so this write is never discarded.
        unsafe {
            replay::may_write::<S, I>(self, cell);
            update::fetch_add(self, cell, value)
        }
    }
}
