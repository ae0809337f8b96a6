//! Running over a range: step by step in a sequential loop, or as the space of a parallel one.

use std::ops::Range;

use super::flow::select;
use super::num::{componentwise, for_all};
use super::ranges::{Grid, Held, Line, Progress, Steps, backwards, minus, plus, range};
use crate::launch::{Axis, Domain, Space};
use crate::mode::{Mode, One, Site};
use crate::value::{Coord, Element, Integer, Prim, Scalar, V, Value, Vector, filled, op, unrolled};

/// What a sequential loop can run over.
#[diagnostic::on_unimplemented(
    message = "a loop cannot run over `{Self}`",
    note = "loops run over `a.indices()`, `a.interior(width)`, `a.range(axis)`, `lo..hi`, `lo..=hi` or `ndrange(..)`",
    note = "a search must be written in the loop's head, as in `for j in grid.near(p, r)`"
)]
pub trait Iterate: Value {
    type Item: Element;
    /// What changes from one iteration to the next.
    type State: Element;
    type Reversed: Iterate<Item = Self::Item>;
    fn reversed<M: Mode>(cx: &M, range: &V<Self, M>) -> V<Self::Reversed, M>;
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
    let fewer = minus(cx, more, cx.splat(Scalar::ONE));
    V::new((plus(cx, first, step), step, fewer, cx.compare::<{ op::LT }, _>(zero, more)))
}

impl<S: Integer> Iterate for Range<S> {
    type Item = S;
    type State = S;
    type Reversed = Steps<S, false>;

    #[inline(always)]
    fn reversed<M: Mode>(cx: &M, range: &V<Self, M>) -> V<Self::Reversed, M> {
        V::new(Held(backwards::<S, M>(cx, Self::progress(cx, range))))
    }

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
    type Reversed = Steps<S, false>;

    #[inline(always)]
    fn reversed<M: Mode>(cx: &M, range: &V<Self, M>) -> V<Self::Reversed, M> {
        V::new(Held(backwards::<S, M>(cx, range.0)))
    }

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
    type Reversed = Grid<N, false>;

    #[inline(always)]
    fn reversed<M: Mode>(cx: &M, grid: &V<Self, M>) -> V<Self::Reversed, M> {
        let mut axes = grid.0;
        unrolled!(N, |k| { axes[k] = backwards::<i32, M>(cx, axes[k]) });
        V::new(Held(axes))
    }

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
        componentwise!(cx, Coord<N>, |k| state.0[k].0)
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

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn begin<R: Iterate, M: Mode>(cx: &M, _: Site, range: &V<R, M>) -> V<R::State, M> {
    R::begin(cx, range)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn more<R: Iterate, M: Mode>(cx: &M, _: Site, range: &V<R, M>, state: &V<R::State, M>) -> V<bool, M> {
    R::more(cx, range, state)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn item<R: Iterate, M: Mode>(cx: &M, _: Site, _: &V<R, M>, state: &V<R::State, M>) -> V<R::Item, M> {
    R::item(cx, state)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn advance<R: Iterate, M: Mode>(
    cx: &M,
    _: Site,
    range: &V<R, M>,
    state: &V<R::State, M>,
) -> V<R::State, M> {
    R::advance(cx, range, state)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn reversed<R: Iterate, M: Mode>(cx: &M, _: Site, range: &V<R, M>) -> V<R::Reversed, M> {
    R::reversed(cx, range)
}

/// Tells a mode that does not repeat loops how often the one about to start would.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn expect_trips<R: Iterate, M: Mode>(cx: &mut M, range: &V<R, M>) {
    if const { !M::REPEATS || M::STAGED } {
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
    fn one_row<M: Mode>(cx: &M, len: i32) -> Option<V<Self, M>> {
        let mut axes = filled(Line::progress(cx, &range(cx, "", &cx.splat(0), &cx.splat(1))));
        axes[N - 1] = Line::progress(cx, &range(cx, "", &cx.splat(0), &cx.splat(len)));
        Some(V::new(Held(V::new(axes))))
    }

    #[inline(always)]
    fn item<M: Mode>(_: &M, outer: impl Fn(usize) -> V<i32, M>, last: V<i32, M>) -> V<Coord<N>, M> {
        let mut items = filled(last);
        unrolled!(N, |k| { items[k] = if k + 1 == N { last } else { outer(k) } });
        V::new(Vector { items })
    }
}
