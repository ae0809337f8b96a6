//! What a parallel loop of a `#[kernel(sparse)]` runs over when its head is `a.indices()` or `a.interior(width)`: the
//! same indices, less those of the inactive blocks if the field turns out to be sparse.

use std::marker::PhantomData;
use std::ops::Range;

use super::fields::inside;
use super::iterate::Iterate;
use super::pass::Pass;
use super::ranges::{Grid, grid_between};
use super::receiver::Borrowed;
use crate::field::Field;
use crate::launch::{Domain, Space, Task, Visit};
use crate::mode::{Mode, One, Site, View};
use crate::value::{Coord, Element, V, Value, Vector, Zip};

/// With `BACK`, from the last index to the first.
pub struct Active<D, const N: usize, const BACK: bool = false>(PhantomData<D>);

pub struct Within<D: Value, const N: usize, M: Mode> {
    all: V<D, M>,
    field: View<N>,
    site: Site,
    /// The start and the end of each axis of `all`.
    bounds: [[i32; 2]; N],
}

impl<D: Value, const N: usize, M: Mode> Copy for Within<D, N, M> {}

impl<D: Value, const N: usize, M: Mode> Clone for Within<D, N, M> {
    fn clone(&self) -> Self {
        *self
    }
}

// SAFETY: the leaves are those of the range inside.
unsafe impl<D: Value, const N: usize, const BACK: bool> Value for Active<D, N, BACK> {
    type Repr<M: Mode> = Within<D, N, M>;

    #[inline(always)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M> {
        V::new(Within { all: D::blank(cx), field: View::EMPTY, site: "", bounds: [[0; 2]; N] })
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        D::zip(&mut a.all, &b.all, visitor);
        (a.field, a.site, a.bounds) = (b.field, b.site, b.bounds);
    }
}

impl<D: Domain, const N: usize> Domain for Active<D, N> {
    type Item = D::Item;
    type Counter = D::Counter;
    const RANK: usize = D::RANK;
    const DENSE: bool = D::DENSE;
    const MAY_VISIT: bool = true;

    #[inline(always)]
    fn space(cx: &One, active: &V<Self, One>) -> Space {
        D::space(cx, &active.all)
    }

    #[inline(always)]
    fn visit(cx: &One, active: &V<Self, One>) -> Option<Visit> {
        Visit::of(cx.task(), (&active.field, active.site), active.bounds, false)
    }

    #[inline(always)]
    fn item<M: Mode>(cx: &M, outer: impl Fn(usize) -> V<i32, M>, last: V<D::Counter, M>) -> V<D::Item, M> {
        D::item(cx, outer, last)
    }
}

/// An index that the host has worked out.
pub trait Index: Element {
    fn splat<M: Mode>(cx: &M, index: [i32; 6]) -> V<Self, M>;
}

impl Index for i32 {
    fn splat<M: Mode>(cx: &M, index: [i32; 6]) -> V<Self, M> {
        cx.splat(index[0])
    }
}

impl<const N: usize> Index for Coord<N> {
    fn splat<M: Mode>(cx: &M, index: [i32; 6]) -> V<Self, M> {
        V::new(Vector { items: std::array::from_fn(|k| cx.splat(index[k])) })
    }
}

impl<D: Iterate<Item: Index>, const N: usize, const BACK: bool> Active<D, N, BACK> {
    /// The state of a loop over active blocks that follows iteration number `n`, or else of a dense one.
    fn state<M: Mode>(
        cx: &M,
        range: &V<Self, M>,
        n: Option<usize>,
        dense: V<D::State, M>,
    ) -> V<(D::State, usize, bool, D::Item), M> {
        let Some(visit) = Visit::of(cx.task(), (&range.field, range.site), range.bounds, n.is_some()) else {
            return V::new((dense, cx.splat(0), D::more(cx, &range.all, &dense), D::item(cx, &dense)));
        };
        let next = visit.after(n, BACK);
        let (n, index) = next.unwrap_or_default();
        V::new((dense, cx.splat(n), cx.splat(next.is_some()), Index::splat(cx, index)))
    }
}

/// Under a trace, a parallel loop runs in order if a derivative depends on which iteration comes first.
impl<D: Iterate<Item: Index>, const N: usize, const BACK: bool> Iterate for Active<D, N, BACK> {
    type Item = D::Item;
    /// That of the dense loop, the number of the iteration in a visit, whether there is one, and its index.
    type State = (D::State, usize, bool, D::Item);
    type Reversed = Active<D::Reversed, N, true>;

    fn reversed<M: Mode>(cx: &M, range: &V<Self, M>) -> V<Self::Reversed, M> {
        assert!(!BACK, "fieldloom bug: a parallel loop is reversed twice");
        let Within { field, site, bounds, .. } = **range;
        V::new(Within { all: D::reversed(cx, &range.all), field, site, bounds })
    }

    fn begin<M: Mode>(cx: &M, range: &V<Self, M>) -> V<Self::State, M> {
        Self::state(cx, range, None, D::begin(cx, &range.all))
    }

    fn more<M: Mode>(_: &M, _: &V<Self, M>, state: &V<Self::State, M>) -> V<bool, M> {
        state.2
    }

    fn item<M: Mode>(_: &M, state: &V<Self::State, M>) -> V<D::Item, M> {
        state.3
    }

    fn advance<M: Mode>(cx: &M, range: &V<Self, M>, state: &V<Self::State, M>) -> V<Self::State, M> {
        Self::state(cx, range, Some(known(cx, state.1)), D::advance(cx, &range.all, &state.0))
    }

    fn trips<M: Mode>(_: &M, _: &V<Self, M>) -> Option<u64> {
        None
    }
}

/// Faults if a field is sparse, where all its indices are asked for.
#[inline(always)]
pub(super) fn check_dense<const N: usize, M: Mode>(cx: &M, site: Site, field: &View<N>) {
    #[cold]
    #[inline(never)]
    fn refuse(task: &Task, site: Site) -> ! {
        let cause = "`indices()` and `interior(..)` of a sparse field must be the whole head of a parallel loop, which \
                     then visits the active blocks; to visit inactive ones too, use `range(axis)` or `ndrange(..)`";
        task.fault(site, &cause)
    }
    if field.shifts.is_sparse() {
        refuse(cx.task(), site);
    }
}

/// The head of a parallel loop is serial code, which has one value for everything.
fn known<S: crate::value::Prim, M: Mode>(cx: &M, value: V<S, M>) -> S {
    cx.uniform(value).expect("fieldloom bug: a parallel loop's range is not made in serial code")
}

fn bounds<T: Element, const N: usize, M: Mode>(
    cx: &M,
    field: &V<Field<T, N>, M>,
    width: Option<&V<i32, M>>,
) -> [[i32; 2]; N] {
    std::array::from_fn(|axis| {
        let (start, end) = *inside(cx, field, axis, width).0;
        [known(cx, start), known(cx, end)]
    })
}

fn line<T: Element, M: Mode>(
    cx: &M,
    site: Site,
    field: &V<Field<T, 1>, M>,
    width: Option<&V<i32, M>>,
) -> V<Active<Range<i32>, 1>, M> {
    V::new(Within {
        all: inside(cx, field, 0, width),
        field: **field,
        site,
        bounds: bounds(cx, field, width),
    })
}

fn grid<T: Element, const N: usize, M: Mode>(
    cx: &M,
    site: Site,
    field: &V<Field<T, N>, M>,
    width: Option<&V<i32, M>>,
) -> V<Active<Grid<N, true>, N>, M> {
    let all = grid_between(cx, |axis| inside(cx, field, axis, width));
    V::new(Within { all, field: **field, site, bounds: bounds(cx, field, width) })
}

/// As for the dense methods, those of rank 1 are inherent and win over the trait's.
impl<T: Element> Borrowed<Field<T, 1>> {
    pub fn __active_indices_in_kernel<M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, 1>, M>,
    ) -> V<Active<Range<i32>, 1>, M> {
        line(cx, pass.site(), field, None)
    }

    pub fn __active_interior_in_kernel<M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, 1>, M>,
        width: &V<i32, M>,
    ) -> V<Active<Range<i32>, 1>, M> {
        line(cx, pass.site(), field, Some(width))
    }
}

pub trait ActiveLoops<T: Element, const N: usize>: Sized {
    fn __active_indices_in_kernel<M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, N>, M>,
    ) -> V<Active<Grid<N, true>, N>, M> {
        grid(cx, pass.site(), field, None)
    }

    fn __active_interior_in_kernel<M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, N>, M>,
        width: &V<i32, M>,
    ) -> V<Active<Grid<N, true>, N>, M> {
        grid(cx, pass.site(), field, Some(width))
    }
}

impl<T: Element, const N: usize> ActiveLoops<T, N> for Borrowed<Field<T, N>> {}
