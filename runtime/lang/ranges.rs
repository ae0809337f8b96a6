//! What loops run over. Nothing here overflows, so a loop to `..=i32::MAX` ends.

use std::marker::PhantomData;
use std::ops::Range;

use super::flow::select;
use super::methods::{Borrowed, Receiver};
use super::num::for_all;
use crate::launch::{Axis, Domain, Space};
use crate::mode::{Mode, One, Site};
use crate::value::{Coord, Element, Integer, Prim, V, Value, Vector, Zip, filled, op, unrolled};

/// What `let` may bind.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be kept in a variable of a kernel",
    note = "a field cannot be copied; borrow it instead, as in `let a = &list[0];`"
)]
pub trait Local: Value {}
impl<T: Element> Local for T {}

/// Evenly spaced integers. `DENSE` says that they are known to rise in ones.
pub struct Steps<S, const DENSE: bool>(PhantomData<S>);

/// Every combination of `N` [`Steps`]. `DENSE` is that of the last.
pub struct Grid<const N: usize, const DENSE: bool>;

/// The first index, the step, how many indices follow the first, and whether there is any at all.
type Progress<S> = (S, S, <S as Integer>::Unsigned, bool);

/// Makes a range a value that holds an element.
macro_rules! holds {
    ($([$($generics:tt)*] $range:ty => $inner:ty;)*) => { $(
        // SAFETY: the leaves are those of the one element inside.
        unsafe impl<$($generics)*> Value for $range {
            type Repr<M: Mode> = Held<$inner, M>;

            #[inline(always)]
            fn blank<M: Mode>(cx: &M) -> V<Self, M> {
                V::new(Held(Value::blank(cx)))
            }

            #[inline(always)]
            fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
                Value::zip(&mut a.0, &b.0, visitor);
            }
        }

        impl<$($generics)*> Local for $range {}

        impl<$($generics)*> Receiver for $range {
            type Probe = Borrowed<Self>;
            const PROBE: Self::Probe = Borrowed::NEW;
        }
    )* };
}
holds! {
    [S: Integer] Range<S> => (S, S);
    [S: Integer, const DENSE: bool] Steps<S, DENSE> => Progress<S>;
    [const N: usize, const DENSE: bool] Grid<N, DENSE> => [Progress<i32>; N];
}

#[derive(Clone, Copy)]
pub struct Held<T: Element, M: Mode>(V<T, M>);

#[inline(always)]
fn plus<S: Prim, M: Mode>(cx: &M, a: V<S, M>, b: V<S, M>) -> V<S, M> {
    cx.op::<{ op::WRAPPING_ADD }, S>(a, b, "")
}

#[inline(always)]
fn minus<S: Prim, M: Mode>(cx: &M, a: V<S, M>, b: V<S, M>) -> V<S, M> {
    cx.op::<{ op::WRAPPING_SUB }, S>(a, b, "")
}

#[inline(always)]
fn times<S: Prim, M: Mode>(cx: &M, a: V<S, M>, b: V<S, M>) -> V<S, M> {
    cx.op::<{ op::WRAPPING_MUL }, S>(a, b, "")
}

/// `start..end`
#[inline(always)]
pub fn range<S: Integer, M: Mode>(_: &M, _: Site, start: &V<S, M>, end: &V<S, M>) -> V<Range<S>, M> {
    V::new(Held(V::new((*start, *end))))
}

/// `first..=last`
#[inline(always)]
pub fn range_inclusive<S: Integer, M: Mode>(
    cx: &M,
    _: Site,
    first: &V<S, M>,
    last: &V<S, M>,
) -> V<Steps<S, true>, M> {
    let more = cx.convert::<false, S, _>(minus(cx, *last, *first));
    V::new(Held(V::new((*first, cx.splat(S::ONE), more, cx.compare::<{ op::LE }, S>(*first, *last)))))
}

/// A range along one axis.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a range")]
pub trait Line: Value {
    type S: Integer;
    const DENSE: bool;
    fn progress<M: Mode>(cx: &M, line: &V<Self, M>) -> V<Progress<Self::S>, M>;
}

impl<S: Integer> Line for Range<S> {
    type S = S;
    const DENSE: bool = true;

    #[inline(always)]
    fn progress<M: Mode>(cx: &M, line: &V<Self, M>) -> V<Progress<S>, M> {
        let ((start, end), one) = (*line.0, cx.splat(S::ONE));
        let more = cx.convert::<false, S, _>(minus(cx, minus(cx, end, start), one));
        V::new((start, one, more, cx.compare::<{ op::LT }, S>(start, end)))
    }
}

impl<S: Integer, const DENSE: bool> Line for Steps<S, DENSE> {
    type S = S;
    const DENSE: bool = DENSE;

    #[inline(always)]
    fn progress<M: Mode>(_: &M, line: &V<Self, M>) -> V<Progress<S>, M> {
        line.0
    }
}

impl<L: Line> Borrowed<L> {
    #[inline(always)]
    pub fn step_by_in_kernel<K: Integer, M: Mode>(
        self,
        cx: &M,
        site: Site,
        line: &V<L, M>,
        by: &V<K, M>,
    ) -> V<Steps<L::S, false>, M> {
        let bad = cx.compare::<{ op::LE }, K>(*by, cx.splat(K::ZERO));
        cx.fault_if(bad, by, site, |by| format!("the step of a range must be positive, but it is {by}"));
        let (first, step, more, any) = *L::progress(cx, line);
        let more =
            cx.op::<{ op::DIV }, u64>(cx.convert::<false, _, _>(more), cx.convert::<false, _, _>(*by), site);
        let step = times(cx, step, cx.convert::<false, _, _>(*by));
        V::new(Held(V::new((first, step, cx.convert::<false, _, _>(more), any))))
    }

    #[inline(always)]
    pub fn rev_in_kernel<M: Mode>(self, cx: &M, _: Site, line: &V<L, M>) -> V<Steps<L::S, false>, M> {
        let (first, step, more, any) = *L::progress(cx, line);
        let last = plus(cx, first, times(cx, step, cx.convert::<false, _, _>(more)));
        V::new(Held(V::new((last, minus(cx, Value::blank(cx), step), more, any))))
    }

    #[inline(always)]
    pub fn contains_in_kernel<M: Mode>(
        self,
        cx: &M,
        site: Site,
        line: &V<L, M>,
        x: &V<L::S, M>,
    ) -> V<bool, M> {
        const { assert!(L::DENSE, "`contains` needs a plain range") };
        let (first, _, more, any) = *L::progress(cx, line);
        let inside = cx.compare::<{ op::LE }, _>(cx.convert::<false, _, _>(minus(cx, *x, first)), more);
        cx.op::<{ op::AND }, bool>(any, inside, site)
    }
}

/// One axis of an `ndrange`.
#[inline(always)]
pub fn axis<L: Line<S = i32>, M: Mode>(cx: &M, _: Site, line: &V<L, M>) -> V<Progress<i32>, M> {
    L::progress(cx, line)
}

/// A range whose type says whether it is dense.
pub trait LastAxis: Line<S = i32> {
    type Grid<const N: usize>: Value;
    fn grid<const N: usize, M: Mode>(axes: V<[Progress<i32>; N], M>) -> V<Self::Grid<N>, M>;
}

impl LastAxis for Range<i32> {
    type Grid<const N: usize> = Grid<N, true>;
    #[inline(always)]
    fn grid<const N: usize, M: Mode>(axes: V<[Progress<i32>; N], M>) -> V<Grid<N, true>, M> {
        V::new(Held(axes))
    }
}

impl<const DENSE: bool> LastAxis for Steps<i32, DENSE> {
    type Grid<const N: usize> = Grid<N, DENSE>;
    #[inline(always)]
    fn grid<const N: usize, M: Mode>(axes: V<[Progress<i32>; N], M>) -> V<Grid<N, DENSE>, M> {
        V::new(Held(axes))
    }
}

/// `ndrange(axes)`, given the last axis again for its type.
#[inline(always)]
pub fn grid<const N: usize, L: LastAxis, M: Mode>(
    _: &M,
    _: Site,
    axes: &V<[Progress<i32>; N], M>,
    _last: &V<L, M>,
) -> V<L::Grid<N>, M> {
    L::grid(*axes)
}

/// The index of an `ndrange` that runs as nested loops.
#[inline(always)]
pub fn coord<const N: usize, M: Mode>(_: &M, _: Site, parts: &V<[i32; N], M>) -> V<Coord<N>, M> {
    V::new(Vector { items: **parts })
}

/// The grid of the indices from `start` up to `end`.
#[inline(always)]
pub(super) fn grid_between<const N: usize, M: Mode>(
    cx: &M,
    bounds: impl Fn(usize) -> V<Range<i32>, M>,
) -> V<Grid<N, true>, M> {
    let mut axes = filled(Value::blank(cx));
    unrolled!(N, |k| { axes[k] = Line::progress(cx, &bounds(k)) });
    V::new(Held(V::new(axes)))
}

/// What a sequential loop can run over.
#[diagnostic::on_unimplemented(
    message = "a loop cannot run over `{Self}`",
    note = "loops run over `a.indices()`, `a.interior(width)`, `a.range(axis)`, `lo..hi`, `lo..=hi` or `ndrange(..)`"
)]
pub trait Iterate: Value {
    type Item: Element;
    /// What changes from one iteration to the next.
    type State: Element;
    fn begin<M: Mode>(cx: &M, range: &V<Self, M>) -> V<Self::State, M>;
    fn more<M: Mode>(cx: &M, range: &V<Self, M>, state: &V<Self::State, M>) -> V<bool, M>;
    fn item<M: Mode>(cx: &M, state: &V<Self::State, M>) -> V<Self::Item, M>;
    fn advance<M: Mode>(cx: &M, range: &V<Self, M>, state: &V<Self::State, M>) -> V<Self::State, M>;
    /// The number of iterations, if all lanes agree on it.
    fn trips<M: Mode>(cx: &M, range: &V<Self, M>) -> Option<u64>;
}

#[inline(always)]
fn trips<S: Integer, M: Mode>(cx: &M, progress: &V<Progress<S>, M>) -> Option<u64> {
    Some(if cx.uniform(progress.3)? { Prim::encode(cx.uniform(progress.2)?).saturating_add(1) } else { 0 })
}

#[inline(always)]
fn advanced<S: Integer, M: Mode>(cx: &M, progress: &V<Progress<S>, M>) -> V<Progress<S>, M> {
    let ((first, step, more, _), zero) = (**progress, Value::blank(cx));
    let fewer = minus(cx, more, cx.splat(crate::value::Scalar::ONE));
    V::new((plus(cx, first, step), step, fewer, cx.compare::<{ op::LT }, _>(zero, more)))
}

impl<S: Integer> Iterate for Range<S> {
    type Item = S;
    type State = S;

    #[inline(always)]
    fn begin<M: Mode>(_: &M, range: &V<Self, M>) -> V<S, M> {
        range.0.0
    }

    #[inline(always)]
    fn more<M: Mode>(cx: &M, range: &V<Self, M>, next: &V<S, M>) -> V<bool, M> {
        cx.compare::<{ op::LT }, S>(*next, range.0.1)
    }

    #[inline(always)]
    fn item<M: Mode>(_: &M, next: &V<S, M>) -> V<S, M> {
        *next
    }

    #[inline(always)]
    fn advance<M: Mode>(cx: &M, _: &V<Self, M>, next: &V<S, M>) -> V<S, M> {
        plus(cx, *next, cx.splat(S::ONE))
    }

    fn trips<M: Mode>(cx: &M, range: &V<Self, M>) -> Option<u64> {
        trips::<S, M>(cx, &Self::progress(cx, range))
    }
}

impl<S: Integer, const DENSE: bool> Iterate for Steps<S, DENSE> {
    type Item = S;
    type State = Progress<S>;

    #[inline(always)]
    fn begin<M: Mode>(_: &M, range: &V<Self, M>) -> V<Progress<S>, M> {
        range.0
    }

    #[inline(always)]
    fn more<M: Mode>(_: &M, _: &V<Self, M>, state: &V<Progress<S>, M>) -> V<bool, M> {
        state.3
    }

    #[inline(always)]
    fn item<M: Mode>(_: &M, state: &V<Progress<S>, M>) -> V<S, M> {
        state.0
    }

    #[inline(always)]
    fn advance<M: Mode>(cx: &M, _: &V<Self, M>, state: &V<Progress<S>, M>) -> V<Progress<S>, M> {
        advanced::<S, M>(cx, state)
    }

    fn trips<M: Mode>(cx: &M, range: &V<Self, M>) -> Option<u64> {
        trips::<S, M>(cx, &range.0)
    }
}

impl<const N: usize, const DENSE: bool> Iterate for Grid<N, DENSE> {
    type Item = Coord<N>;
    type State = ([Progress<i32>; N], bool);

    #[inline(always)]
    fn begin<M: Mode>(cx: &M, grid: &V<Self, M>) -> V<Self::State, M> {
        V::new((grid.0, for_all!(cx, N, |k| grid.0[k].3)))
    }

    #[inline(always)]
    fn more<M: Mode>(_: &M, _: &V<Self, M>, state: &V<Self::State, M>) -> V<bool, M> {
        state.1
    }

    #[inline(always)]
    fn item<M: Mode>(cx: &M, state: &V<Self::State, M>) -> V<Coord<N>, M> {
        super::num::componentwise!(cx, Coord<N>, |k| state.0[k].0)
    }

    #[inline(always)]
    fn advance<M: Mode>(cx: &M, grid: &V<Self, M>, state: &V<Self::State, M>) -> V<Self::State, M> {
        // An odometer: an axis moves until one after it has moved without starting again.
        let (mut axes, mut moved) = (state.0, cx.splat(false));
        unrolled!(N, |back| {
            let k = N - 1 - back;
            let next = advanced::<i32, M>(cx, &axes[k]);
            axes[k] = select(cx, moved, &axes[k], &select(cx, next.3, &next, &grid.0[k]));
            moved = cx.op::<{ op::OR }, bool>(moved, next.3, "");
        });
        V::new((axes, moved))
    }

    fn trips<M: Mode>(cx: &M, grid: &V<Self, M>) -> Option<u64> {
        grid.0.iter().try_fold(1u64, |count, axis| Some(count.saturating_mul(trips::<i32, M>(cx, axis)?)))
    }
}

#[inline(always)]
pub fn begin<R: Iterate, M: Mode>(cx: &M, _: Site, range: &V<R, M>) -> V<R::State, M> {
    R::begin(cx, range)
}

#[inline(always)]
pub fn more<R: Iterate, M: Mode>(cx: &M, _: Site, range: &V<R, M>, state: &V<R::State, M>) -> V<bool, M> {
    R::more(cx, range, state)
}

#[inline(always)]
pub fn item<R: Iterate, M: Mode>(cx: &M, _: Site, _: &V<R, M>, state: &V<R::State, M>) -> V<R::Item, M> {
    R::item(cx, state)
}

#[inline(always)]
pub fn advance<R: Iterate, M: Mode>(
    cx: &M,
    _: Site,
    range: &V<R, M>,
    state: &V<R::State, M>,
) -> V<R::State, M> {
    R::advance(cx, range, state)
}

/// Tells a mode that does not repeat loops how often the one about to start would.
#[inline(always)]
pub fn expect_trips<R: Iterate, M: Mode>(cx: &mut M, range: &V<R, M>) {
    if const { !M::REPEATS } {
        cx.repeat(R::trips(cx, range));
    }
}

#[inline(always)]
fn axis_of<S: Integer>(cx: &One, progress: &V<Progress<S>, One>) -> Axis {
    let (first, step, ..) = Element::lower(*progress);
    let count = trips::<S, One>(cx, progress).unwrap_or_default();
    Axis { first: S::encode(first) as i64, step: S::encode(step) as i64, count }
}

impl<L: Line> Domain for L {
    type Item = L::S;
    type Counter = L::S;
    const RANK: usize = 1;
    const DENSE: bool = L::DENSE;

    #[inline(always)]
    fn space(cx: &One, line: &V<L, One>) -> Space {
        Space::new([axis_of::<L::S>(cx, &L::progress(cx, line))])
    }

    #[inline(always)]
    fn item<M: Mode>(_: &M, _: impl Fn(usize) -> V<i32, M>, last: V<L::S, M>) -> V<L::S, M> {
        last
    }
}

impl<const N: usize, const DENSE: bool> Domain for Grid<N, DENSE> {
    type Item = Coord<N>;
    type Counter = i32;
    const RANK: usize = N;
    const DENSE: bool = DENSE;

    #[inline(always)]
    fn space(cx: &One, grid: &V<Self, One>) -> Space {
        Space::new(grid.0.map(|axis| axis_of::<i32>(cx, &axis)))
    }

    #[inline(always)]
    fn item<M: Mode>(_: &M, outer: impl Fn(usize) -> V<i32, M>, last: V<i32, M>) -> V<Coord<N>, M> {
        let mut items = filled(last);
        unrolled!(N, |k| { items[k] = if k + 1 == N { last } else { outer(k) } });
        V::new(Vector { items })
    }
}

/// Every combination of indices from some ranges, with the last one moving fastest.
///
/// In a kernel the ranges may also be inclusive or have steps, and a single range gives an `i32`.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let all: Vec<_> = ndrange([0..2, 5..7]).collect();
/// assert_eq!(all, [ivec2(0, 5), ivec2(0, 6), ivec2(1, 5), ivec2(1, 6)]);
/// ```
pub fn ndrange<const N: usize>(axes: [Range<i32>; N]) -> impl Iterator<Item = Coord<N>> {
    let first =
        axes.iter().all(|axis| !axis.is_empty()).then(|| Coord::from(axes.clone().map(|axis| axis.start)));
    std::iter::successors(first, move |&(mut p)| {
        let moved = (0..N).rfind(|&k| p[k] + 1 < axes[k].end)?;
        p[moved] += 1;
        (moved + 1..N).for_each(|k| p[k] = axes[k].start);
        Some(p)
    })
}
