//! What loops run over. Nothing here overflows, so a loop to `..=i32::MAX` ends.

use std::marker::PhantomData;
use std::ops::Range;

use super::pass::Pass;
use super::receiver::{Borrowed, Receiver};
use crate::mode::{Mode, Site};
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
pub(super) type Progress<S> = (S, S, <S as Integer>::Unsigned, bool);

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
pub struct Held<T: Element, M: Mode>(pub(super) V<T, M>);

#[inline(always)]
pub(super) fn plus<S: Prim, M: Mode>(cx: &M, a: V<S, M>, b: V<S, M>) -> V<S, M> {
    cx.op::<{ op::WRAPPING_ADD }, S>(a, b, "")
}

#[inline(always)]
pub(super) fn minus<S: Prim, M: Mode>(cx: &M, a: V<S, M>, b: V<S, M>) -> V<S, M> {
    cx.op::<{ op::WRAPPING_SUB }, S>(a, b, "")
}

#[inline(always)]
fn times<S: Prim, M: Mode>(cx: &M, a: V<S, M>, b: V<S, M>) -> V<S, M> {
    cx.op::<{ op::WRAPPING_MUL }, S>(a, b, "")
}

/// `start..end`
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn range<S: Integer, M: Mode>(_: &M, _: Site, start: &V<S, M>, end: &V<S, M>) -> V<Range<S>, M> {
    V::new(Held(V::new((*start, *end))))
}

/// `first..=last`
#[cfg_attr(not(debug_assertions), inline(always))]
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

/// The same indices, from the last to the first.
#[inline(always)]
pub(super) fn backwards<S: Integer, M: Mode>(cx: &M, progress: V<Progress<S>, M>) -> V<Progress<S>, M> {
    let (first, step, more, any) = *progress;
    let last = plus(cx, first, times(cx, step, cx.convert::<false, _, _>(more)));
    V::new((last, minus(cx, Value::blank(cx), step), more, any))
}

impl<L: Line> Borrowed<L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn step_by_in_kernel<K: Integer, M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        line: &V<L, M>,
        by: &V<K, M>,
    ) -> V<Steps<L::S, false>, M> {
        let site = pass.site();
        let bad = cx.compare::<{ op::LE }, K>(*by, cx.splat(K::ZERO));
        cx.fault_if(bad, by, site, |by| format!("the step of a range must be positive, but it is {by}"));
        let (first, step, more, any) = *L::progress(cx, line);
        let more =
            cx.op::<{ op::DIV }, u64>(cx.convert::<false, _, _>(more), cx.convert::<false, _, _>(*by), site);
        let step = times(cx, step, cx.convert::<false, _, _>(*by));
        V::new(Held(V::new((first, step, cx.convert::<false, _, _>(more), any))))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn rev_in_kernel<M: Mode>(self, cx: &M, _: impl Pass, line: &V<L, M>) -> V<Steps<L::S, false>, M> {
        V::new(Held(backwards::<L::S, M>(cx, L::progress(cx, line))))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn contains_in_kernel<M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        line: &V<L, M>,
        x: &V<L::S, M>,
    ) -> V<bool, M> {
        let site = pass.site();
        const { assert!(L::DENSE, "`contains` needs a plain range") };
        let (first, _, more, any) = *L::progress(cx, line);
        let inside = cx.compare::<{ op::LE }, _>(cx.convert::<false, _, _>(minus(cx, *x, first)), more);
        cx.op::<{ op::AND }, bool>(any, inside, site)
    }
}

/// One axis of an `ndrange`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn axis<L: Line<S = i32>, M: Mode>(cx: &M, _: Site, line: &V<L, M>) -> V<Progress<i32>, M> {
    L::progress(cx, line)
}

/// Whether a range has `count` indices or more, which is at least one.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn has_at_least<L: Line<S = i32>, M: Mode>(
    cx: &M,
    _: Site,
    line: &V<L, M>,
    count: &V<u32, M>,
) -> V<bool, M> {
    let (_, _, more, any) = *L::progress(cx, line);
    cx.op::<{ op::AND }, bool>(any, cx.compare::<{ op::LE }, u32>(minus(cx, *count, cx.splat(1)), more), "")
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
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn grid<const N: usize, L: LastAxis, M: Mode>(
    _: &M,
    _: Site,
    axes: &V<[Progress<i32>; N], M>,
    _last: &V<L, M>,
) -> V<L::Grid<N>, M> {
    L::grid(*axes)
}

/// The index of an `ndrange` that runs as nested loops.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn coord<const N: usize, M: Mode>(_: &M, _: Site, parts: &V<[i32; N], M>) -> V<Coord<N>, M> {
    V::new(Vector { items: **parts })
}

/// The grid of the indices from `start` up to `end`.
#[inline(always)]
pub(crate) fn grid_between<const N: usize, M: Mode>(
    cx: &M,
    bounds: impl Fn(usize) -> V<Range<i32>, M>,
) -> V<Grid<N, true>, M> {
    let mut axes = filled(Value::blank(cx));
    unrolled!(N, |k| { axes[k] = Line::progress(cx, &bounds(k)) });
    V::new(Held(V::new(axes)))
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
