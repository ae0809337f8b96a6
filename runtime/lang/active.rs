//! What a parallel loop of a `#[kernel(sparse)]` runs over when its head is `a.indices()` or `a.interior(width)`: the
//! same indices, less those of the inactive blocks if the field turns out to be sparse.

use std::marker::PhantomData;
use std::ops::Range;

use super::fields::inside;
use super::pass::Pass;
use super::ranges::{Grid, grid_between};
use super::receiver::Borrowed;
use crate::field::Field;
use crate::launch::{Domain, Space, Task, Visit};
use crate::mode::{Mode, One, Site, View};
use crate::value::{Element, V, Value, Zip};

pub struct Active<D, const N: usize>(PhantomData<D>);

pub struct Within<D: Value, const N: usize, M: Mode> {
    all: V<D, M>,
    field: View<N>,
    site: Site,
}

impl<D: Value, const N: usize, M: Mode> Copy for Within<D, N, M> {}

impl<D: Value, const N: usize, M: Mode> Clone for Within<D, N, M> {
    fn clone(&self) -> Self {
        *self
    }
}

// SAFETY: the leaves are those of the range inside.
unsafe impl<D: Value, const N: usize> Value for Active<D, N> {
    type Repr<M: Mode> = Within<D, N, M>;

    #[inline(always)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M> {
        V::new(Within { all: D::blank(cx), field: View::EMPTY, site: "" })
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        D::zip(&mut a.all, &b.all, visitor);
        (a.field, a.site) = (b.field, b.site);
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
        Visit::of(cx.task(), &active.field, active.site, &Self::space(cx, active))
    }

    #[inline(always)]
    fn item<M: Mode>(cx: &M, outer: impl Fn(usize) -> V<i32, M>, last: V<D::Counter, M>) -> V<D::Item, M> {
        D::item(cx, outer, last)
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

fn line<T: Element, M: Mode>(
    cx: &M,
    site: Site,
    field: &V<Field<T, 1>, M>,
    width: Option<&V<i32, M>>,
) -> V<Active<Range<i32>, 1>, M> {
    V::new(Within { all: inside(cx, field, 0, width), field: **field, site })
}

fn grid<T: Element, const N: usize, M: Mode>(
    cx: &M,
    site: Site,
    field: &V<Field<T, N>, M>,
    width: Option<&V<i32, M>>,
) -> V<Active<Grid<N, true>, N>, M> {
    V::new(Within { all: grid_between(cx, |axis| inside(cx, field, axis, width)), field: **field, site })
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
