//! The nodes whose elements are positions. Every choice in them that depends on shapes alone is a `select` on a value
//! from before the loop, which leaves lanes and surveys knowing what they knew of a position.

use super::node::{Node, Position, SITE, Two, trailing};
use crate::lang::num::for_all;
use crate::mode::Mode;
use crate::value::{Coord, V, Vector, filled, op, unrolled};

#[inline(always)]
fn is<M: Mode>(cx: &M, value: V<i32, M>, constant: usize) -> V<bool, M> {
    cx.compare::<{ op::EQ }, i32>(value, cx.splat(constant as i32))
}

#[inline(always)]
fn plus<M: Mode>(cx: &M, a: V<i32, M>, b: V<i32, M>) -> V<i32, M> {
    cx.op::<{ op::WRAPPING_ADD }, i32>(a, b, SITE)
}

#[inline(always)]
fn times<M: Mode>(cx: &M, value: V<i32, M>, by: V<i32, M>) -> V<i32, M> {
    let product = cx.op::<{ op::WRAPPING_MUL }, i32>(value, by, SITE);
    cx.select(is(cx, by, 1), value, cx.select(is(cx, by, 0), by, product))
}

#[inline(always)]
fn along<const N: usize, M: Mode>(cx: &M, p: &Position<M, N>, axis: V<i32, M>) -> V<i32, M> {
    let mut found = cx.splat(0);
    unrolled!(N, |k| { found = cx.select(is(cx, axis, k), p[k], found) });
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
    /// The position itself, in a shape with these extents.
    Here, [const N: usize] (Coord<N>, ()) -> Coord<N>, |cx, (extents, _), p| {
        let mut items = trailing::<N, L, M>(cx, p);
        unrolled!(N, |k| { items[k] = cx.select(is(cx, extents.items[k], 1), cx.splat(0), items[k]) });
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
    /// For each axis, a start plus a step times one of the `K` axes of the position. Without `MOVES`, that is the same axis.
    Affine<const K: usize, const MOVES: bool>, [const N: usize,] ([Coord<N>; 3], ()) -> Coord<N>, |cx, (window, _), p| {
        let (p, [start, step, from]) = (trailing::<K, L, M>(cx, p), &**window);
        let mut items = start.items;
        unrolled!(N, |k| {
            let position = if const { MOVES } { along(cx, &p, from.items[k]) } else { p[k] };
            items[k] = plus(cx, times(cx, position, step.items[k]), items[k]);
        });
        V::new(Vector { items })
    }
}

node! {
    /// The position as one number, given a stride for each axis.
    Ravel, [const N: usize] (Coord<N>, ()) -> i32, |cx, (strides, _), p| {
        let (p, mut number) = (trailing::<N, L, M>(cx, p), cx.splat(0));
        unrolled!(N, |k| { number = plus(cx, number, times(cx, p[k], strides.items[k])) });
        V::new(*number)
    }
}

node! {
    /// The position that has the first part's number in row-major order, within some extents. If both shapes end in the same
    /// axis, the flag is set and the number leaves that axis out, which spares lanes their divisions.
    Unravel, [I: Node<Item = i32>, const N: usize] (I, (Coord<N>, bool)) -> Coord<N>, |cx, (number, shape), p| {
        let ((extents, keeps_last), mut rest) = (&**shape, I::at(cx, number, p));
        let mut items = filled(rest);
        unrolled!(N, |back| {
            let k = N - 1 - back;
            let quotient = if k == 0 { cx.splat(0) } else { cx.op::<{ op::DIV }, i32>(rest, extents.items[k], SITE) };
            let whole = times(cx, quotient, extents.items[k]);
            items[k] = cx.op::<{ op::WRAPPING_SUB }, i32>(std::mem::replace(&mut rest, quotient), whole, SITE);
            if let (0, Some(&last)) = (back, p.last()) {
                items[k] = cx.select(*keeps_last, last, items[k]);
            }
        });
        V::new(Vector { items })
    }
}

node! {
    /// The position with one axis looked up in the first part. The second is that axis and its extent.
    Taking<const N: usize>, [I: Node<Item = i32>,] (I, (i32, i32)) -> Coord<N>, |cx, (indices, source), p| {
        let ((axis, extent), mut items) = (**source, trailing::<N, L, M>(cx, p));
        let index = I::at(cx, indices, &[along(cx, &items, axis)]);
        let inside = is_below(cx, index, extent);
        let outside = cx.op::<{ op::NOT }, bool>(inside, inside, SITE);
        cx.fault_if::<[i32; 3]>(outside, &V::new([index, axis, extent]), SITE, |[index, axis, extent]| {
            format!("`take` is given the position {index}, but axis {axis} has only 0..{extent}")
        });
        unrolled!(N, |k| { items[k] = cx.select(is(cx, axis, k), index, items[k]) });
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
