//! The nodes whose elements are positions.

use super::choices::Choices;
use super::node::{Node, Position, SITE, Two, trailing, two};
use crate::lang::num::for_all;
use crate::mode::Mode;
use crate::value::{Coord, V, Vector, filled, op, unrolled};

#[inline(always)]
fn plus<M: Mode>(cx: &M, a: V<i32, M>, b: V<i32, M>) -> V<i32, M> {
    cx.op::<{ op::WRAPPING_ADD }, i32>(a, b, SITE)
}

/// A number for each axis to multiply by, which leaves a position as it is if it can.
pub type Factors<const N: usize> = Two<(), Coord<N>, Choices>;

pub(super) fn factors<const N: usize>(numbers: [i32; N]) -> Factors<N> {
    two(numbers.into(), Choices::of(numbers.map(|number| (number as u32).min(2) as u8)))
}

#[inline(always)]
fn times<const N: usize, M: Mode>(
    cx: &M,
    value: V<i32, M>,
    factors: &V<Factors<N>, M>,
    k: usize,
) -> V<i32, M> {
    match factors.1.at(k) {
        0 => cx.splat(0),
        1 => value,
        _ => cx.op::<{ op::WRAPPING_MUL }, i32>(value, factors.0.items[k], SITE),
    }
}

#[inline(always)]
fn along<const N: usize, M: Mode>(cx: &M, p: &Position<M, N>, axis: usize) -> V<i32, M> {
    let mut found = cx.splat(0);
    unrolled!(N, |k| { found = if axis == k { p[k] } else { found } });
    found
}

#[inline(always)]
fn is_below<M: Mode>(cx: &M, value: V<i32, M>, extent: V<i32, M>) -> V<bool, M> {
    cx.compare::<{ op::LT }, u32>(cx.convert::<false, _, _>(value), cx.convert::<false, _, _>(extent))
}

/// Defines a kind of node by the body of its `at`.
macro_rules! node {
    ($(#[$doc:meta])* $kind:ident $(<$(const $name:ident: $type:ty),*>)?, [$($generics:tt)*] ($a:ty, $b:ty) -> $item:ty,
        |$cx:ident, $parts:pat, $p:ident| $body:block) => {
        $(#[$doc])*
        pub struct $kind $(<$(const $name: $type),*>)?;

        impl<$($generics)* $($(const $name: $type),*)?> Node for Two<$kind $(<$($name),*>)?, $a, $b> {
            type Item = $item;

            #[inline(always)]
            fn at<const L: usize, M: Mode>($cx: &M, node: &V<Self, M>, $p: &Position<M, L>) -> V<$item, M> {
                let $parts = &**node;
                $body
            }
        }
    };
}

node! {
    /// The position itself, but zero along the chosen axes.
    Here<const N: usize>, [] (Choices, ()) -> Coord<N>, |cx, (stretches, _), p| {
        let mut items = trailing::<N, L, M>(cx, p);
        unrolled!(N, |k| { items[k] = if stretches.at(k) != 0 { cx.splat(0) } else { items[k] } });
        V::new(Vector { items })
    }
}

node! {
    /// The position with its last two axes swapped.
    Swapped<const N: usize>, [] ((), ()) -> Coord<N>, |cx, _, p| {
        let mut items = trailing::<N, L, M>(cx, p);
        if const { N > 1 } {
            items.swap(N.wrapping_sub(1), N.wrapping_sub(2));
        }
        V::new(Vector { items })
    }
}

node! {
    /// For each axis, a start plus a step times the chosen one of the position's `K` axes. Without `MOVES`, that is the same.
    Affine<const K: usize, const MOVES: bool>, [const N: usize,] (Two<(), Coord<N>, Factors<N>>, Choices) -> Coord<N>,
    |cx, (line, from), p| {
        let (p, (start, steps)) = (trailing::<K, L, M>(cx, p), &**line);
        let mut items = start.items;
        unrolled!(N, |k| {
            let position = if const { MOVES } { along(cx, &p, from.at(k)) } else { p[k] };
            items[k] = plus(cx, times(cx, position, steps, k), items[k]);
        });
        V::new(Vector { items })
    }
}

node! {
    /// The position as one number, given a stride for each axis.
    Ravel, [const N: usize] (Factors<N>, ()) -> i32, |cx, (strides, _), p| {
        let (p, mut number) = (trailing::<N, L, M>(cx, p), cx.splat(0));
        unrolled!(N, |k| { number = plus(cx, number, times(cx, p[k], strides, k)) });
        number
    }
}

node! {
    /// The position that has the first part's number in row-major order, within some extents. If both shapes end in the same
    /// axis, that is chosen and the number leaves it out, which spares lanes their divisions.
    Unravel, [I: Node<Item = i32>, const N: usize] (I, Two<(), Coord<N>, Choices>) -> Coord<N>, |cx, (number, shape), p| {
        let ((extents, keeps_last), mut rest) = (&**shape, I::at(cx, number, p));
        let mut items = filled(rest);
        unrolled!(N, |back| {
            let k = N - 1 - back;
            let quotient = if k == 0 { cx.splat(0) } else { cx.op::<{ op::DIV }, i32>(rest, extents.items[k], SITE) };
            let whole = cx.op::<{ op::WRAPPING_MUL }, i32>(quotient, extents.items[k], SITE);
            items[k] = cx.op::<{ op::WRAPPING_SUB }, i32>(std::mem::replace(&mut rest, quotient), whole, SITE);
            if let (0, 1, Some(&last)) = (back, keeps_last.at(0), p.last()) {
                items[k] = last;
            }
        });
        V::new(Vector { items })
    }
}

node! {
    /// The position with the chosen axis, which has some extent, looked up in the first part.
    Taking<const N: usize>, [I: Node<Item = i32>,] (I, Two<(), i32, Choices>) -> Coord<N>, |cx, (indices, source), p| {
        let (extent, axis, mut items) = (source.0, source.1.at(0), trailing::<N, L, M>(cx, p));
        let index = I::at(cx, indices, &[along(cx, &items, axis)]);
        let inside = is_below(cx, index, extent);
        let outside = cx.op::<{ op::NOT }, bool>(inside, inside, SITE);
        cx.fault_if::<[i32; 2]>(outside, &V::new([index, extent]), SITE, move |[index, extent]| {
            format!("`take` is given the position {index}, but axis {axis} has only 0..{extent}")
        });
        unrolled!(N, |k| { items[k] = if axis == k { index } else { items[k] } });
        V::new(Vector { items })
    }
}

node! {
    /// The first part's positions, which must be within some extents.
    Within, [I: Node<Item = Coord<N>>, const N: usize] (I, Coord<N>) -> Coord<N>, |cx, (positions, extents), p| {
        let position = I::at(cx, positions, p);
        let inside = for_all!(cx, N, |k| is_below(cx, position.items[k], extents.items[k]));
        let outside = cx.op::<{ op::NOT }, bool>(inside, inside, SITE);
        cx.fault_if::<[[i32; N]; 2]>(outside, &V::new([V::new(position.items), V::new(extents.items)]), SITE, |[position, shape]| {
            format!("the function of a `remap` returns the position {position:?}, which is outside the shape {shape:?}")
        });
        position
    }
}
