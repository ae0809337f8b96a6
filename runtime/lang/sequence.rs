//! Indexing arrays, vectors and matrices, with an index that may differ from lane to lane.

use super::adjoint::emptied;
use super::flow::select;
use super::literal::constant;
use super::num::Num;
use super::pass::Pass;
use super::pullback::rearranged;
use crate::mode::{Mention, Mode, Site, scoped};
use crate::value::{Element, Integer, Matrix, Scalar, V, Value, Vector, op, unrolled};

/// An element that is a row of items, in storage too.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an array, a vector or a matrix")]
pub trait Sequence: Element {
    type Item: Element;
    const LEN: usize;
    fn on_host(value: &Self) -> &[Self::Item];
    fn items<M: Mode>(value: &V<Self, M>) -> &[V<Self::Item, M>];
    fn items_mut<M: Mode>(value: &mut V<Self, M>) -> &mut [V<Self::Item, M>];
}

impl<T: Element, const N: usize> Sequence for [T; N] {
    type Item = T;
    const LEN: usize = N;

    #[inline(always)]
    fn on_host(value: &Self) -> &[T] {
        value
    }

    #[inline(always)]
    fn items<M: Mode>(value: &V<Self, M>) -> &[V<T, M>] {
        &**value
    }

    #[inline(always)]
    fn items_mut<M: Mode>(value: &mut V<Self, M>) -> &mut [V<T, M>] {
        &mut **value
    }
}

macro_rules! numeric {
    ($($name:ident<$($size:ident),*> $flatten:ident $flatten_mut:ident;)*) => { $(
        impl<T: Scalar, $(const $size: usize),*> Sequence for $name<T, $($size),*> {
            type Item = T;
            const LEN: usize = <Self as Num>::LEN;

            #[inline(always)]
            fn on_host(value: &Self) -> &[T] {
                value.items.$flatten()
            }

            #[inline(always)]
            fn items<M: Mode>(value: &V<Self, M>) -> &[V<T, M>] {
                value.items.$flatten()
            }

            #[inline(always)]
            fn items_mut<M: Mode>(value: &mut V<Self, M>) -> &mut [V<T, M>] {
                value.items.$flatten_mut()
            }
        }
    )* };
}
numeric!(Vector<N> as_slice as_mut_slice; Matrix<R, C> as_flattened as_flattened_mut;);

/// An index into a `Q`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot index `{Q}`",
    note = "arrays and vectors take an integer, and matrices take `[row, column]`"
)]
pub trait Subscript<Q>: Value {
    /// The position among the items, checked in the lanes that are on.
    fn position<M: Mode>(cx: &M, index: &V<Self, M>, mention: Mention) -> V<i32, M>;
}

#[inline(always)]
pub(crate) fn checked<I: Integer, M: Mode>(
    cx: &M,
    index: &V<I, M>,
    len: usize,
    mention: Mention,
) -> V<i32, M> {
    below(cx, index, len, mention.0, mention.1)
}

/// Faults unless `index` is below `len` in every lane that is on.
#[inline(always)]
pub(crate) fn below<I: Integer, M: Mode>(
    cx: &M,
    index: &V<I, M>,
    len: usize,
    site: Site,
    name: &'static str,
) -> V<i32, M> {
    scoped!(cx, {
        // As unsigned numbers, negative indices are too large.
        let outside = if const { size_of::<I>() <= 4 } {
            cx.compare::<{ op::LE }, u32>(cx.splat(len as u32), cx.convert::<false, I, u32>(*index))
        } else {
            cx.compare::<{ op::LE }, u64>(cx.splat(len as u64), cx.convert::<false, I, u64>(*index))
        };
        cx.fault_if(outside, index, site, move |index| {
            format!("index {index} is out of range for `{name}`, whose bounds are 0..{len}")
        });
        cx.convert::<false, I, i32>(*index)
    })
}

impl<I: Integer, T: Element, const N: usize> Subscript<[T; N]> for I {
    #[inline(always)]
    fn position<M: Mode>(cx: &M, index: &V<I, M>, mention: Mention) -> V<i32, M> {
        checked(cx, index, N, mention)
    }
}

impl<I: Integer, T: Scalar, const N: usize> Subscript<Vector<T, N>> for I {
    #[inline(always)]
    fn position<M: Mode>(cx: &M, index: &V<I, M>, mention: Mention) -> V<i32, M> {
        checked(cx, index, N, mention)
    }
}

impl<I: Integer, T: Scalar, const R: usize, const C: usize> Subscript<Matrix<T, R, C>> for [I; 2] {
    #[inline(always)]
    fn position<M: Mode>(cx: &M, index: &V<Self, M>, mention: Mention) -> V<i32, M> {
        let (row, column) = (checked(cx, &index[0], R, mention), checked(cx, &index[1], C, mention));
        let start = cx.op::<{ op::WRAPPING_MUL }, i32>(row, cx.splat(C as i32), mention.0);
        cx.op::<{ op::WRAPPING_ADD }, i32>(start, column, mention.0)
    }
}

/// Runs a block for each value that a varying `$at` may have, with the lanes that have it. A few items are
/// tried in turn, which keeps them in registers.
macro_rules! for_each_position {
    ($cx:ident, $at:ident, $len:expr, |$k:ident, $here:ident| $body:block) => {
        scoped!($cx, {
            if const { $len <= 4 } {
                unrolled!($len, |$k| {
                    let $here = $cx.compare::<{ op::EQ }, i32>($at, $cx.splat($k as i32));
                    $body
                });
            } else {
                $cx.for_each_value(
                    $at,
                    $len,
                    #[inline(always)]
                    |$k, $here| $body,
                );
            }
        })
    };
}

/// The item at a checked position.
#[inline(always)]
pub(crate) fn get<Q: Sequence, M: Mode>(cx: &M, sequence: &V<Q, M>, at: V<i32, M>) -> V<Q::Item, M> {
    let items = Q::items(sequence);
    if let Some(at) = cx.uniform(at) {
        // A survey does not fault, so it may get here with any position.
        return if (at as usize) < Q::LEN { items[at as usize] } else { Value::blank(cx) };
    }
    let mut found = Value::blank(cx);
    let item = &mut found;
    for_each_position!(cx, at, Q::LEN, |k, here| { *item = select(cx, here, &items[k], item) });
    found
}

/// An item of a constant. The table stays on the host, and only the item is spread over the lanes.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn look_up<Q: Sequence, I: Subscript<Q>, M: Mode>(
    cx: &M,
    mention: Mention,
    table: &Q,
    index: &V<I, M>,
) -> V<Q::Item, M> {
    let (items, at) = (Q::on_host(table), I::position(cx, index, mention));
    if let Some(at) = cx.uniform(at) {
        return constant(cx, if (at as usize) < Q::LEN { items[at as usize] } else { Element::ZERO });
    }
    let mut found = Value::blank(cx);
    let item = &mut found;
    for_each_position!(cx, at, Q::LEN, |k, here| { *item = select(cx, here, &constant(cx, items[k]), item) });
    found
}

/// Replaces the item at a checked position.
#[inline(always)]
pub(crate) fn set<Q: Sequence, M: Mode>(cx: &M, sequence: &mut V<Q, M>, at: V<i32, M>, item: &V<Q::Item, M>) {
    let items = Q::items_mut(sequence);
    match cx.uniform(at) {
        Some(at) if (at as usize) < Q::LEN => items[at as usize] = *item,
        Some(_) => {}
        None => {
            for_each_position!(cx, at, Q::LEN, |k, here| { items[k] = select(cx, here, item, &items[k]) })
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn length<Q: Sequence, M: Mode>(cx: &M, _: &V<Q, M>) -> V<usize, M> {
    cx.splat(Q::LEN)
}

/// Something that the pattern `[a, b, ..]` takes apart.
#[diagnostic::on_unimplemented(
    message = "the pattern has {K} parts, but `{Self}` does not",
    note = "the index of a loop has one part for each axis"
)]
pub trait Parts<const K: usize>: Element {
    type Item: Element;
    fn parts<M: Mode>(value: &V<Self, M>) -> V<[Self::Item; K], M>;
    fn whole<M: Mode>(parts: V<[Self::Item; K], M>) -> V<Self, M>;
}

impl<T: Element, const K: usize> Parts<K> for [T; K] {
    type Item = T;
    #[inline(always)]
    fn parts<M: Mode>(value: &V<Self, M>) -> V<Self, M> {
        *value
    }

    #[inline(always)]
    fn whole<M: Mode>(parts: V<Self, M>) -> V<Self, M> {
        parts
    }
}

impl<T: Scalar, const K: usize> Parts<K> for Vector<T, K> {
    type Item = T;
    #[inline(always)]
    fn parts<M: Mode>(value: &V<Self, M>) -> V<[T; K], M> {
        V::new(value.items)
    }

    #[inline(always)]
    fn whole<M: Mode>(parts: V<[T; K], M>) -> V<Self, M> {
        V::new(Vector { items: *parts })
    }
}

/// The index of a loop of rank 1.
impl Parts<1> for i32 {
    type Item = i32;
    #[inline(always)]
    fn parts<M: Mode>(value: &V<Self, M>) -> V<[i32; 1], M> {
        V::new([*value])
    }

    #[inline(always)]
    fn whole<M: Mode>(parts: V<[i32; 1], M>) -> V<Self, M> {
        parts[0]
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn parts<const K: usize, T: Parts<K>, M: Mode, P: Pass>(
    cx: &M,
    pass: P,
    value: &V<T, M>,
) -> V<[T::Item; K], M> {
    if P::BACK { rearranged(cx, pass, T::whole) } else { T::parts(value) }
}

#[inline(always)]
fn item_at<Q: Sequence, M: Mode, P: Pass>(cx: &M, pass: P, value: &V<Q, M>, k: usize) -> V<Q::Item, M> {
    if P::BACK {
        let mut share = emptied(cx, value);
        return rearranged(
            cx,
            pass,
            #[inline(always)]
            move |d| {
                Q::items_mut(&mut share)[k] = d;
                share
            },
        );
    }
    Q::items(value)[k]
}

/// The item that is `back` places before the last, for a pattern such as `[.., last]`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn from_end<const BACK: usize, Q: Sequence, M: Mode, P: Pass>(
    cx: &M,
    pass: P,
    value: &V<Q, M>,
) -> V<Q::Item, M> {
    const { assert!(BACK < Q::LEN, "the pattern has more parts than the value") };
    item_at(cx, pass, value, Q::LEN - 1 - BACK)
}

/// Item `K`, for a pattern such as `[first, ..]`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn from_start<const K: usize, Q: Sequence, M: Mode, P: Pass>(
    cx: &M,
    pass: P,
    value: &V<Q, M>,
) -> V<Q::Item, M> {
    const { assert!(K < Q::LEN, "the pattern has more parts than the value") };
    item_at(cx, pass, value, K)
}
