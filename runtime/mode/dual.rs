//! Forward mode: any other mode, with a tangent beside each float.
//!
//! A field's tangents lie in storage of their own, which the launch's trace names.

use super::{Handle, Mention, Message, Mode, Site, Splits, Staged, View};
use crate::field::Span;
use crate::gpu::ir::Id;
use crate::launch::Task;
use crate::value::partials::{has_second, nothing, scaled};
use crate::value::planes::{self, Leaves};
use crate::value::{Element, Prim, V, Value, Zip, op};

#[derive(Clone, Copy)]
pub struct Dual<M>(pub M);

/// A value without its tangents.
#[inline(always)]
pub fn plain<T: Value + ?Sized, M: Mode>(cx: &M, value: &V<T, M>) -> V<T, M::Plain> {
    struct Strip;
    impl<M: Mode> Zip<M::Plain, M> for Strip {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, to: &mut V<S, M::Plain>, from: &V<S, M>) {
            *to = M::unpair(*from)[0];
        }
        #[inline(always)]
        fn handle<H: Handle>(&mut self, to: &mut H, from: &H) {
            *to = *from;
        }
    }
    let mut plain = T::blank(cx.plain());
    T::zip(&mut plain, value, &mut Strip);
    plain
}

/// A value whose tangents are zero.
#[inline(always)]
pub fn constant_in<T: Value + ?Sized, M: Mode>(cx: &Dual<M>, value: &V<T, M>) -> V<T, Dual<M>> {
    struct Lift<'a, M>(&'a Dual<M>);
    impl<M: Mode> Zip<Dual<M>, M> for Lift<'_, M> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, to: &mut V<S, Dual<M>>, from: &V<S, M>) {
            *to = self.0.level(*from);
        }
        #[inline(always)]
        fn handle<H: Handle>(&mut self, to: &mut H, from: &H) {
            *to = *from;
        }
    }
    let mut dual = T::blank(cx);
    T::zip(&mut dual, value, &mut Lift(cx));
    dual
}

#[inline(always)]
fn value<S: Prim, M: Mode>(dual: V<S, Dual<M>>) -> V<S, M> {
    S::register(dual)[0]
}

#[inline(always)]
fn tangent<S: Prim, M: Mode>(dual: V<S, Dual<M>>) -> V<S, M> {
    S::register(dual)[1]
}

impl<M: Mode> Dual<M> {
    /// A number with no tangent.
    #[inline(always)]
    pub(crate) fn level<S: Prim>(&self, value: V<S, M>) -> V<S, Self> {
        S::wrap([value, if const { S::IS_FLOAT } { nothing(&self.0) } else { value }])
    }

    #[inline(always)]
    fn add<S: Prim>(&self, a: V<S, M>, b: V<S, M>) -> V<S, M> {
        self.0.op::<{ op::ADD }, S>(a, b, "")
    }

    #[inline(always)]
    fn product_rule<S: Prim>(&self, a: V<S, Self>, b: V<S, Self>) -> V<S, M> {
        self.add(self.0.times(tangent(a), value(b)), self.0.times(value(a), tangent(b)))
    }
}

/// Builds a number from an expression for its value, and for a float one for its tangent.
macro_rules! dual {
    ($s:ty, $y:ident = $value:expr, $tangent:expr) => {{
        let $y = $value;
        <$s>::wrap([$y, if const { <$s>::IS_FLOAT } { $tangent } else { $y }])
    }};
}

#[derive(Clone, Copy)]
pub struct Cell<C> {
    value: C,
    /// The same cell again if there are no tangents.
    tangent: C,
    has_tangent: bool,
}

const LOAD: u8 = u8::MAX;
const STORE: u8 = LOAD - 1;
const TAKE: u8 = LOAD - 2;

/// Loads, stores, takes or updates the tangent of each float.
struct Tangents<'a, const OP: u8, M: Mode>(&'a M, M::Cell);
impl<const OP: u8, M: Mode> Leaves<Dual<M>> for Tangents<'_, OP, M> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, dual: &mut V<S, Dual<M>>, offset: usize) {
        if const { S::IS_FLOAT } {
            let (cx, cell) = (self.0, self.0.member(self.1, offset));
            // SAFETY: tangents are stored as the field's own element, whose leaf at `offset` is an `S`.
            unsafe {
                match OP {
                    LOAD => *dual = S::wrap([value(*dual), cx.load(&cell)]),
                    TAKE => *dual = S::wrap([value(*dual), cx.take_cell(&cell)]),
                    STORE => cx.store(&cell, &tangent(*dual)),
                    _ => cx.update::<OP, S>(&cell, &tangent(*dual)),
                }
            }
        }
    }
}

/// Keeps the least or greatest of each leaf with its tangent. The launch runs such updates one at a time.
struct Extreme<'a, const OP: u8, M: Mode>(&'a Dual<M>, Cell<M::Cell>);
impl<const OP: u8, M: Mode> Leaves<Dual<M>> for Extreme<'_, OP, M> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, new: &mut V<S, Dual<M>>, offset: usize) {
        let (cx, cell) = (self.0, self.0.member(self.1, offset));
        // SAFETY: the caller of `update` vouches for the element, whose leaf at `offset` is an `S`.
        unsafe {
            if const { S::IS_FLOAT } {
                let old = cx.load::<S>(&cell);
                cx.store(&cell, &cx.select(super::replaces::<OP, S, _>(cx, old, *new), *new, old));
            } else {
                cx.0.update::<OP, S>(&cell.value, &value(*new));
            }
        }
    }
}

impl<M: Mode> Dual<M> {
    #[inline(always)]
    fn tangents<const OP: u8, T: Element>(&self, cell: &Cell<M::Cell>, mut dual: V<T, Self>) -> V<T, Self> {
        if cell.has_tangent {
            planes::walk(&mut dual, Tangents::<OP, M>(&self.0, cell.tangent));
        }
        dual
    }
}

impl<M: Mode> Mode for Dual<M> {
    /// The value, and for a float its tangent.
    type Reg<S: Prim> = [V<S, M>; 2];
    type Cell = Cell<M::Cell>;
    type Plain = M;
    const LANES: usize = M::LANES;
    const DUAL: bool = true;
    const STAGED: bool = M::STAGED;

    #[inline(always)]
    fn staged(&self) -> &Staged {
        self.0.staged()
    }

    #[inline(always)]
    fn staged_mut(&mut self) -> &mut Staged {
        self.0.staged_mut()
    }

    fn registers<S: Prim>(leaf: &mut V<S, Self>, visit: &mut dyn FnMut(&mut Id)) {
        let mut parts = S::register(*leaf);
        parts.iter_mut().for_each(|part| M::registers(part, visit));
        *leaf = S::wrap(parts);
    }

    #[inline(always)]
    fn parameter<S: Prim>(&self, [value, tangent]: [S; 2]) -> V<S, Self> {
        dual!(S, y = self.0.parameter([value; 2]), self.0.parameter([tangent; 2]))
    }

    #[inline(always)]
    fn admit<const N: usize>(&self, view: &View<N>) {
        if M::STAGED {
            [*view].iter().chain(&view.tangents(self.task())).for_each(|view| self.0.admit(view));
        }
    }

    #[inline(always)]
    fn bounds<const N: usize>(&self, view: &View<N>, axis: usize, span: Span) -> [V<i32, Self>; 2] {
        let [origin, extent] = self.0.bounds(view, axis, span);
        [self.level(origin), self.level(extent)]
    }

    #[inline(always)]
    fn enter_func(&mut self, site: Site) {
        self.0.enter_func(site);
    }

    #[inline(always)]
    fn repeat(&mut self, times: Option<u64>) {
        self.0.repeat(times);
    }

    #[inline(always)]
    fn mark(&self) -> V<u32, Self> {
        self.level(self.0.mark())
    }

    #[inline(always)]
    fn rewind(&self, mark: V<u32, Self>) {
        self.0.rewind(value(mark));
    }

    #[inline(always)]
    fn plain(&self) -> &M {
        &self.0
    }

    #[inline(always)]
    fn pair<S: Prim>(parts: [V<S, M>; 2]) -> V<S, Self> {
        S::wrap(parts)
    }

    #[inline(always)]
    fn unpair<S: Prim>(dual: V<S, Self>) -> [V<S, M>; 2] {
        S::register(dual)
    }

    #[inline(always)]
    fn splat_pair<S: Prim>(&self, [value, tangent]: [S; 2]) -> V<S, Self> {
        dual!(S, y = self.0.splat(value), self.0.splat(tangent))
    }

    #[inline(always)]
    fn detach<S: Prim>(&self, dual: V<S, Self>) -> V<S, Self> {
        self.level(value(dual))
    }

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
    fn splat<S: Prim>(&self, value: S) -> V<S, Self> {
        self.level(self.0.splat(value))
    }

    #[inline(always)]
    fn uniform<S: Prim>(&self, dual: V<S, Self>) -> Option<S> {
        self.0.uniform(value(dual))
    }

    #[inline(always)]
    fn op<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, site: Site) -> V<S, Self> {
        let cx = &self.0;
        dual!(S, y = cx.op::<OP, S>(value(a), value(b), site), {
            let at = [value(a), value(b), y];
            let first = scaled::<OP, false, S, M>(cx, at, tangent(a));
            if const { has_second(OP) } {
                self.add(first, scaled::<OP, true, S, M>(cx, at, tangent(b)))
            } else {
                first
            }
        })
    }

    #[inline(always)]
    fn fuse<const EXACT: bool, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, c: V<S, Self>) -> V<S, Self> {
        let sum = self.0.fuse::<EXACT, S>(value(a), value(b), value(c));
        S::wrap([sum, self.add(self.product_rule(a, b), tangent(c))])
    }

    /// A factor that is zero may still have a tangent, so this cannot be a choice between constants.
    #[inline(always)]
    fn times<S: Prim>(&self, a: V<S, Self>, b: V<S, Self>) -> V<S, Self> {
        S::wrap([self.0.times(value(a), value(b)), self.product_rule(a, b)])
    }

    #[inline(always)]
    fn compare<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>) -> V<bool, Self> {
        self.level(self.0.compare::<OP, S>(value(a), value(b)))
    }

    #[inline(always)]
    fn convert<const BITS: bool, S: Prim, D: Prim>(&self, dual: V<S, Self>) -> V<D, Self> {
        let converted = self.0.convert::<BITS, S, D>(value(dual));
        if const { S::IS_FLOAT && D::IS_FLOAT } {
            D::wrap([converted, self.0.convert::<BITS, S, D>(tangent(dual))])
        } else {
            self.level(converted)
        }
    }

    #[inline(always)]
    fn select<S: Prim>(&self, condition: V<bool, Self>, on: V<S, Self>, off: V<S, Self>) -> V<S, Self> {
        let (cx, condition) = (&self.0, value(condition));
        dual!(
            S,
            y = cx.select(condition, value(on), value(off)),
            cx.select(condition, tangent(on), tangent(off))
        )
    }

    #[inline(always)]
    fn for_each_value(&self, index: V<i32, Self>, count: usize, mut f: impl FnMut(usize, V<bool, Self>)) {
        self.0.for_each_value(
            value(index),
            count,
            #[inline(always)]
            |k, here| f(k, self.level(here)),
        );
    }

    #[inline(always)]
    fn list_entry(&self, index: V<i32, Self>, count: usize, mention: Mention) -> usize {
        self.0.list_entry(value(index), count, mention)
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
        Dual(self.0.take::<TEST_ARM, TEST_REST>(value(condition)))
    }

    #[inline(always)]
    fn emptied(&self) -> Self {
        Dual(self.0.emptied())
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
        dual!(S, y = self.0.blend(value(new), value(old)), self.0.blend(tangent(new), tangent(old)))
    }

    #[inline(always)]
    fn vary<S: Prim>(&self, dual: V<S, Self>) -> V<S, Self> {
        dual!(S, y = self.0.vary(value(dual)), tangent(dual))
    }

    #[inline(always)]
    fn fault_if<T: Element>(
        &self,
        bad: V<bool, Self>,
        subject: &V<T, Self>,
        site: Site,
        message: impl Message<T>,
    ) {
        self.0.fault_if(value(bad), &plain(self, subject), site, message);
    }

    #[inline(always)]
    fn for_each_lane<T: Element>(&self, dual: &V<T, Self>, f: impl FnMut(T)) {
        self.0.for_each_lane(&plain(self, dual), f);
    }

    #[inline(always)]
    fn locate<const N: usize>(
        &self,
        view: &View<N>,
        index: &[V<i32, Self>; N],
        mention: Mention,
    ) -> Self::Cell {
        let (index, tangents) = (*plain::<[i32; N], Self>(self, &V::new(*index)), view.tangents(self.task()));
        Cell {
            value: self.0.locate(view, &index, mention),
            tangent: self.0.locate(&tangents.unwrap_or(*view), &index, mention),
            has_tangent: tangents.is_some(),
        }
    }

    #[inline(always)]
    fn member(&self, cell: Self::Cell, offset: usize) -> Self::Cell {
        Cell {
            value: self.0.member(cell.value, offset),
            tangent: self.0.member(cell.tangent, offset),
            ..cell
        }
    }

    #[inline(always)]
    fn item(&self, cell: Self::Cell, index: V<i32, Self>, count: usize, size: usize) -> Self::Cell {
        let (cx, index) = (&self.0, value(index));
        let (value, tangent) =
            (cx.item(cell.value, index, count, size), cx.item(cell.tangent, index, count, size));
        Cell { value, tangent, ..cell }
    }

    #[inline(always)]
    fn is_gradient(&self, cell: &Self::Cell) -> bool {
        self.0.is_gradient(&cell.value)
    }

    #[inline(always)]
    unsafe fn load<T: Element>(&self, cell: &Self::Cell) -> V<T, Self> {
        // SAFETY: passed on to the caller.
        self.tangents::<LOAD, T>(cell, constant_in(self, &unsafe { self.0.load(&cell.value) }))
    }

    #[inline(always)]
    unsafe fn take_cell<T: Element>(&self, cell: &Self::Cell) -> V<T, Self> {
        // SAFETY: passed on to the caller.
        self.tangents::<TAKE, T>(cell, constant_in(self, &unsafe { self.0.take_cell(&cell.value) }))
    }

    #[inline(always)]
    unsafe fn store<T: Element>(&self, cell: &Self::Cell, dual: &V<T, Self>) {
        // SAFETY: passed on to the caller.
        unsafe { self.0.store(&cell.value, &plain(self, dual)) };
        self.tangents::<STORE, T>(cell, *dual);
    }

    #[inline(always)]
    unsafe fn update<const OP: u8, T: Element>(&self, cell: &Self::Cell, dual: &V<T, Self>) {
        if const { matches!(OP, op::MIN | op::MAX) } {
            return planes::walk(&mut { *dual }, Extreme::<OP, M>(self, *cell));
        }
        // SAFETY: passed on to the caller.
        unsafe { self.0.update::<OP, T>(&cell.value, &plain(self, dual)) };
        self.tangents::<OP, T>(cell, *dual);
    }

    #[inline(always)]
    unsafe fn fetch_add<S: Prim>(&self, cell: &Self::Cell, dual: V<S, Self>) -> V<S, Self> {
        // SAFETY: passed on to the caller, and tangents are stored as the field's own element.
        unsafe {
            let old = self.0.fetch_add(&cell.value, value(dual));
            if const { S::IS_FLOAT } && cell.has_tangent {
                return S::wrap([old, self.0.fetch_add(&cell.tangent, tangent(dual))]);
            }
            self.level(old)
        }
    }
}
