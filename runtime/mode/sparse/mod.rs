//! Any mode of the CPU, for the parallel loops of a kernel that may be given sparse fields. Only such kernels are
//! compiled in it. Everything but the use of a sparse cell is left to the mode inside.

mod access;
mod spill;

use super::{Mention, Message, Mode, Site, Splits, View, no_tangents};
use crate::launch::Task;
use crate::value::{Element, Prim, V, Value, Zip};
use access::Spot;
pub use spill::Spill;

#[derive(Clone, Copy)]
pub struct Sparse<M>(pub M);

/// An index is checked and located as if the field were dense. Whichever half goes unused is dead code on that path.
#[derive(Clone, Copy)]
pub struct Cell<M: Mode> {
    dense: M::Cell,
    spot: Spot<M>,
}

#[inline(always)]
pub(crate) fn inner<S: Prim, M: Spill>(value: V<S, Sparse<M>>) -> V<S, M> {
    S::register(value)
}

#[inline(always)]
pub(crate) fn outer<S: Prim, M: Spill>(value: V<S, M>) -> V<S, Sparse<M>> {
    S::wrap(value)
}

impl<M: Spill> Sparse<M> {
    #[inline(always)]
    fn all_inner<T: Value>(&self, value: &V<T, Self>) -> V<T, M> {
        struct Unwrap;
        impl<M: Spill> Zip<M, Sparse<M>> for Unwrap {
            #[inline(always)]
            fn leaf<S: Prim>(&mut self, to: &mut V<S, M>, from: &V<S, Sparse<M>>) {
                *to = inner(*from);
            }
        }
        let mut result = T::blank(&self.0);
        T::zip(&mut result, value, &mut Unwrap);
        result
    }

    #[inline(always)]
    fn all_outer<T: Value>(&self, value: &V<T, M>) -> V<T, Self> {
        struct Wrap;
        impl<M: Spill> Zip<Sparse<M>, M> for Wrap {
            #[inline(always)]
            fn leaf<S: Prim>(&mut self, to: &mut V<S, Sparse<M>>, from: &V<S, M>) {
                *to = outer(*from);
            }
        }
        let mut result = T::blank(self);
        T::zip(&mut result, value, &mut Wrap);
        result
    }

    /// A mode that reports each cell finds the sparse ones by itself.
    #[inline(always)]
    fn takes(&self, cell: &Cell<M>) -> bool {
        cell.spot.is_sparse() && !(self.0.watched() && self.task().is_watched())
    }
}

impl<M: Spill> Mode for Sparse<M> {
    type Reg<S: Prim> = V<S, M>;
    type Cell = Cell<M>;
    const LANES: usize = M::LANES;

    no_tangents!();

    #[inline(always)]
    fn op_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        self.0.op_scope(f)
    }

    #[inline(always)]
    fn apart<R>(&self, f: impl FnOnce() -> R) -> R {
        self.0.apart(f)
    }

    #[inline(always)]
    fn body_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        self.0.body_scope(f)
    }

    #[inline(always)]
    fn task(&self) -> &Task<'_> {
        self.0.task()
    }

    #[inline(always)]
    fn checked(&self) -> bool {
        self.0.checked()
    }

    #[inline(always)]
    fn watched(&self) -> bool {
        self.0.watched()
    }

    #[inline(always)]
    fn unwatched(&self) -> Self {
        Sparse(self.0.unwatched())
    }

    #[inline(always)]
    fn splat<S: Prim>(&self, value: S) -> V<S, Self> {
        outer(self.0.splat(value))
    }

    #[inline(always)]
    fn uniform<S: Prim>(&self, value: V<S, Self>) -> Option<S> {
        self.0.uniform(inner(value))
    }

    #[inline(always)]
    fn op<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, site: Site) -> V<S, Self> {
        outer(self.0.op::<OP, S>(inner(a), inner(b), site))
    }

    #[inline(always)]
    fn fuse<const EXACT: bool, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, c: V<S, Self>) -> V<S, Self> {
        outer(self.0.fuse::<EXACT, S>(inner(a), inner(b), inner(c)))
    }

    #[inline(always)]
    fn compare<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>) -> V<bool, Self> {
        outer(self.0.compare::<OP, S>(inner(a), inner(b)))
    }

    #[inline(always)]
    fn convert<const BITS: bool, S: Prim, D: Prim>(&self, value: V<S, Self>) -> V<D, Self> {
        outer(self.0.convert::<BITS, S, D>(inner(value)))
    }

    #[inline(always)]
    fn select<S: Prim>(&self, condition: V<bool, Self>, on: V<S, Self>, off: V<S, Self>) -> V<S, Self> {
        outer(self.0.select(inner(condition), inner(on), inner(off)))
    }

    #[inline(always)]
    fn for_each_value(&self, index: V<i32, Self>, count: usize, mut f: impl FnMut(usize, V<bool, Self>)) {
        self.0.for_each_value(
            inner(index),
            count,
            #[inline(always)]
            |k, here| f(k, outer(here)),
        );
    }

    #[inline(always)]
    fn list_entry(&self, index: V<i32, Self>, count: usize, mention: Mention) -> usize {
        self.0.list_entry(inner(index), count, mention)
    }

    #[inline(always)]
    fn alive(&self) -> bool {
        self.0.alive()
    }

    #[inline(always)]
    fn splits(&mut self) -> &mut Splits {
        self.0.splits()
    }

    #[inline(always)]
    fn take<const TEST_ARM: bool, const TEST_REST: bool>(&mut self, condition: V<bool, Self>) -> Self {
        Sparse(self.0.take::<TEST_ARM, TEST_REST>(inner(condition)))
    }

    #[inline(always)]
    fn emptied(&self) -> Self {
        Sparse(self.0.emptied())
    }

    #[inline(always)]
    fn unite(&mut self, other: &Self) {
        self.0.unite(&other.0);
    }

    #[inline(always)]
    fn recount(&mut self) {
        self.0.recount();
    }

    #[inline(always)]
    fn blend<S: Prim>(&self, new: V<S, Self>, old: V<S, Self>) -> V<S, Self> {
        outer(self.0.blend(inner(new), inner(old)))
    }

    #[inline(always)]
    fn vary<S: Prim>(&self, value: V<S, Self>) -> V<S, Self> {
        outer(self.0.vary(inner(value)))
    }

    #[inline(always)]
    fn fault_if<T: Element>(
        &self,
        bad: V<bool, Self>,
        subject: &V<T, Self>,
        site: Site,
        message: impl Message<T>,
    ) {
        self.0.fault_if(inner(bad), &self.all_inner(subject), site, message);
    }

    #[inline(always)]
    fn for_each_lane<T: Element>(&self, value: &V<T, Self>, f: impl FnMut(T)) {
        self.0.for_each_lane(&self.all_inner(value), f);
    }

    #[inline(always)]
    fn locate<const N: usize>(&self, view: &View<N>, index: &[V<i32, Self>; N], mention: Mention) -> Cell<M> {
        let index = *self.all_inner::<[i32; N]>(&V::new(*index));
        Cell { dense: self.0.locate(view, &index, mention), spot: Spot::new(&self.0, view, &index, mention) }
    }

    #[inline(always)]
    fn member(&self, cell: Cell<M>, offset: usize) -> Cell<M> {
        Cell { dense: self.0.member(cell.dense, offset), spot: cell.spot.member(offset) }
    }

    #[inline(always)]
    fn item(&self, cell: Cell<M>, index: V<i32, Self>, count: usize, size: usize) -> Cell<M> {
        let (cx, index) = (&self.0, inner(index));
        Cell { dense: cx.item(cell.dense, index, count, size), spot: cell.spot.item(cx, index, size) }
    }

    #[inline(always)]
    fn is_gradient(&self, cell: &Cell<M>) -> bool {
        self.0.is_gradient(&cell.dense)
    }

    #[inline(always)]
    unsafe fn load<T: Element>(&self, cell: &Cell<M>) -> V<T, Self> {
        // SAFETY: passed on to the caller. That goes for the methods below too.
        self.all_outer(&unsafe {
            if self.takes(cell) { cell.spot.load(&self.0) } else { self.0.load(&cell.dense) }
        })
    }

    #[inline(always)]
    unsafe fn take_cell<T: Element>(&self, cell: &Cell<M>) -> V<T, Self> {
        let cx = &self.0;
        // SAFETY: as in `load`.
        self.all_outer(&unsafe {
            if self.takes(cell) { cell.spot.take(cx) } else { cx.take_cell(&cell.dense) }
        })
    }

    #[inline(always)]
    unsafe fn store<T: Element>(&self, cell: &Cell<M>, value: &V<T, Self>) {
        let (cx, value) = (&self.0, &self.all_inner(value));
        // SAFETY: as in `load`.
        unsafe { if self.takes(cell) { cell.spot.store(cx, value) } else { cx.store(&cell.dense, value) } }
    }

    #[inline(always)]
    unsafe fn update<const OP: u8, T: Element>(&self, cell: &Cell<M>, value: &V<T, Self>) {
        let (cx, value) = (&self.0, &self.all_inner(value));
        // SAFETY: as in `load`.
        unsafe {
            if self.takes(cell) {
                cell.spot.update::<OP, T>(cx, value)
            } else {
                cx.update::<OP, T>(&cell.dense, value)
            }
        }
    }

    #[inline(always)]
    unsafe fn fetch_add<S: Prim>(&self, cell: &Cell<M>, value: V<S, Self>) -> V<S, Self> {
        let (cx, value) = (&self.0, inner(value));
        // SAFETY: as in `load`.
        outer(unsafe {
            if self.takes(cell) { cell.spot.fetch_add(cx, value) } else { cx.fetch_add(&cell.dense, value) }
        })
    }
}
