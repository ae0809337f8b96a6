//! What a kernel can ask of a field or a list of fields, besides cells.

use std::ops::Range;

use super::active::check_dense;
use super::num::for_all;
use super::pass::Pass;
use super::place::{Indexable, Indexed, PutBack};
use super::ranges::{Grid, grid_between, range};
use super::receiver::{Borrowed, Receiver};
use super::sequence::{self, below, checked};
use crate::field::{Field, Span};
use crate::launch::Entry;
use crate::mode::{List, Mention, Mode, Site, View};
use crate::value::{Coord, Element, Integer, V, Value, op, spread, unrolled};

/// An index into a field of rank `N`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot index a field of rank {N}",
    label = "expected {N} `i32` coordinates",
    note = "write `a[i]` at rank 1, `a[[i, j]]` or `a[p]` above it, and `a[[]]` at rank 0; convert with `as i32`"
)]
pub trait Coords<const N: usize>: Value {
    fn coords<M: Mode>(index: &V<Self, M>) -> [V<i32, M>; N];
}

impl Coords<1> for i32 {
    #[inline(always)]
    fn coords<M: Mode>(index: &V<Self, M>) -> [V<i32, M>; 1] {
        [*index]
    }
}

impl<const N: usize> Coords<N> for [i32; N] {
    #[inline(always)]
    fn coords<M: Mode>(index: &V<Self, M>) -> [V<i32, M>; N] {
        **index
    }
}

impl<const N: usize> Coords<N> for Coord<N> {
    #[inline(always)]
    fn coords<M: Mode>(index: &V<Self, M>) -> [V<i32, M>; N] {
        index.items
    }
}

impl<T: Element, const N: usize> Receiver for Field<T, N> {
    type Probe = Borrowed<Self>;
    const PROBE: Self::Probe = Borrowed::NEW;
}

/// The field's own indices along one axis that are at least `width` from both edges of the grid. A negative width
/// reaches beyond them.
#[inline(always)]
pub(super) fn inside<T: Element, const N: usize, M: Mode>(
    cx: &M,
    field: &V<Field<T, N>, M>,
    axis: usize,
    width: Option<&V<i32, M>>,
) -> V<Range<i32>, M> {
    let [start, extent] = cx.bounds(field, axis, Span::Own);
    let end = cx.op::<{ op::WRAPPING_ADD }, i32>(start, extent, "");
    let Some(&width) = width else { return range(cx, "", &start, &end) };
    let [start, end] = narrowed(cx, [start, end], cx.op::<{ op::MIN }, i32>(width, cx.splat(0), ""));
    let [edge, extent] = cx.bounds(field, axis, Span::Edges);
    let [low, high] = narrowed(cx, [edge, cx.op::<{ op::WRAPPING_ADD }, i32>(edge, extent, "")], width);
    range(cx, "", &cx.op::<{ op::MAX }, i32>(start, low, ""), &cx.op::<{ op::MIN }, i32>(end, high, ""))
}

#[inline(always)]
fn narrowed<M: Mode>(cx: &M, [start, end]: [V<i32, M>; 2], width: V<i32, M>) -> [V<i32, M>; 2] {
    [
        cx.op::<{ op::SATURATING_ADD }, i32>(start, width, ""),
        cx.op::<{ op::SATURATING_SUB }, i32>(end, width, ""),
    ]
}

/// The origin and the extent of an axis.
#[inline(always)]
fn along<K: Integer, const N: usize, M: Mode>(
    cx: &M,
    site: Site,
    field: &View<N>,
    axis: &V<K, M>,
    span: Span,
) -> V<[i32; 2], M> {
    let mut all = <[[i32; 2]; N]>::blank(cx);
    unrolled!(N, |k| { all[k] = V::new(cx.bounds(field, k, span)) });
    sequence::get::<[[i32; 2]; N], M>(cx, &all, below(cx, axis, N, site, "the field's axes"))
}

impl<T: Element, const N: usize> Borrowed<Field<T, N>> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn extent_in_kernel<K: Integer, M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, N>, M>,
        axis: &V<K, M>,
    ) -> V<i32, M> {
        along(cx, pass.site(), field, axis, Span::Grid)[1]
    }

    /// The grid's first index, for the library.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn __first_in_kernel<K: Integer, M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, N>, M>,
        axis: &V<K, M>,
    ) -> V<i32, M> {
        along(cx, pass.site(), field, axis, Span::Grid)[0]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn range_in_kernel<K: Integer, M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, N>, M>,
        axis: &V<K, M>,
    ) -> V<Range<i32>, M> {
        let site = pass.site();
        let [start, extent] = *along(cx, site, field, axis, Span::Own);
        let end = cx.op::<{ op::WRAPPING_ADD }, i32>(start, extent, site);
        range(cx, site, &start, &end)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn contains_in_kernel<I: Coords<N>, M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, N>, M>,
        index: &V<I, M>,
    ) -> V<bool, M> {
        let site = pass.site();
        let index = I::coords(index);
        for_all!(cx, N, |k| {
            let [origin, extent] = cx.bounds(field, k, Span::Edges);
            let along = cx.op::<{ op::WRAPPING_SUB }, i32>(index[k], origin, site);
            cx.compare::<{ op::LT }, u32>(cx.convert::<false, _, _>(along), cx.convert::<false, _, _>(extent))
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn len_in_kernel<M: Mode>(self, cx: &M, _: impl Pass, field: &V<Field<T, N>, M>) -> V<usize, M> {
        let mut len = cx.splat(1usize);
        unrolled!(N, |k| {
            let extent = cx.convert::<false, i32, usize>(cx.bounds(field, k, Span::Grid)[1]);
            len = cx.op::<{ op::WRAPPING_MUL }, usize>(len, extent, "");
        });
        len
    }
}

/// At rank 1 an index is an `i32`. These are inherent, so they win over [`FieldLoops`].
impl<T: Element> Borrowed<Field<T, 1>> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn indices_in_kernel<M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, 1>, M>,
    ) -> V<Range<i32>, M> {
        check_dense(cx, pass.site(), field);
        inside(cx, field, 0, None)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn interior_in_kernel<M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, 1>, M>,
        width: &V<i32, M>,
    ) -> V<Range<i32>, M> {
        check_dense(cx, pass.site(), field);
        inside(cx, field, 0, Some(width))
    }
}

/// At any other rank, or a generic one, an index is a [`Coord`].
pub trait FieldLoops<T: Element, const N: usize>: Sized {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn indices_in_kernel<M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, N>, M>,
    ) -> V<Grid<N, true>, M> {
        check_dense(cx, pass.site(), field);
        grid_between(
            cx,
            #[inline(always)]
            |axis| inside(cx, field, axis, None),
        )
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn interior_in_kernel<M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        field: &V<Field<T, N>, M>,
        width: &V<i32, M>,
    ) -> V<Grid<N, true>, M> {
        check_dense(cx, pass.site(), field);
        grid_between(
            cx,
            #[inline(always)]
            |axis| inside(cx, field, axis, Some(width)),
        )
    }
}

impl<T: Element, const N: usize> FieldLoops<T, N> for Borrowed<Field<T, N>> {}

/// The entry of a list, with the list's own permissions.
#[inline(always)]
fn entry<F: Value, I: Integer, M: Mode>(
    cx: &M,
    list: &List<F>,
    index: &V<I, M>,
    mention: Mention,
) -> V<F, M> {
    let entries = list.entries();
    let at = cx.list_entry(checked(cx, index, entries.len(), mention), entries.len(), mention);
    // A survey does not fault, so it may get here with any index.
    match entries.get(at) {
        Some(entry) => spread(cx, entry, list.permission),
        None => F::blank(cx),
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty => $field:ty;)*) => { $(
        impl<$($generics)*> Indexable for $list {
            type Out = $field;
        }

        impl<I: Integer, $($generics)*> Indexed<I> for $list {
            #[inline(always)]
            fn step<M: Mode>(cx: &M, list: &V<Self, M>, index: &V<I, M>, mention: Mention) -> V<$field, M> {
                entry(cx, list, index, mention)
            }
        }

        impl<I: Value, P: Value, $($generics)*> PutBack<I, P> for $list {}

        impl<$($generics)*> Receiver for $list {
            type Probe = Borrowed<Self>;
            const PROBE: Self::Probe = Borrowed::NEW;
        }

        impl<$($generics)*> Borrowed<$list> {
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn len_in_kernel<M: Mode>(self, cx: &M, _: impl Pass, list: &V<$list, M>) -> V<usize, M> {
                cx.splat(list.entries().len())
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            #[allow(clippy::wrong_self_convention)]
            pub fn is_empty_in_kernel<M: Mode>(self, cx: &M, _: impl Pass, list: &V<$list, M>) -> V<bool, M> {
                cx.splat(list.entries().is_empty())
            }
        }
    )* };
}
lists! {
    [E: Entry] [E] => E::Field;
    [E: Entry] Vec<E> => E::Field;
}

impl<T: Element, const N: usize, const K: usize> Indexable for [Field<T, N>; K] {
    type Out = Field<T, N>;
}

impl<I: Integer, T: Element, const N: usize, const K: usize> Indexed<I> for [Field<T, N>; K] {
    #[inline(always)]
    fn step<M: Mode>(cx: &M, list: &V<Self, M>, index: &V<I, M>, mention: Mention) -> V<Field<T, N>, M> {
        let at = cx.list_entry(checked(cx, index, K, mention), K, mention);
        if at < K { list[at] } else { Value::blank(cx) }
    }
}

impl<I: Value, P: Value, T: Element, const N: usize, const K: usize> PutBack<I, P> for [Field<T, N>; K] {}

impl<T: Element, const N: usize, const K: usize> Receiver for [Field<T, N>; K] {
    type Probe = [(); K];
    const PROBE: Self::Probe = [(); K];
}
