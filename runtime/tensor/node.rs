//! An expression as a kernel holds it: a tree that gives the element at a position.
//!
//! Positions count from zero and line up at their last axis. A node takes any position along an axis of length one, and
//! along axes that it lacks, which is all there is to broadcasting.

use std::marker::PhantomData;

use crate::lang::adjoint::emptied;
use crate::lang::func::{Func, pulled};
use crate::lang::pass::{Adjoint, Pass, slots};
use crate::lang::ranges::{Grid, grid_between, range};
use crate::launch::{Arg, Binder};
use crate::mode::{Mode, One, Site};
use crate::value::{Coord, Element, V, Value, Zip, filled, unrolled};

/// What a fault names in place of a line, since the caller's is in the panic.
pub(super) const SITE: Site = "a tensor expression";

pub(super) type Position<M, const L: usize> = [V<i32, M>; L];

/// The last `N` axes of a position.
#[inline(always)]
pub(super) fn trailing<const N: usize, const L: usize, M: Mode>(
    cx: &M,
    p: &Position<M, L>,
) -> Position<M, N> {
    let mut own = filled(cx.splat(0));
    unrolled!(N, |k| { own[k] = p[L + k - N] });
    own
}

/// Whether a mode is the usual way to run expressions on this CPU. Only there are they inlined whole: each function that is
/// left apart is compiled once for all expressions, which more than halves their build time.
pub(super) const fn is_hot<M: Mode>() -> bool {
    M::REPEATS && !M::DUAL && !M::STAGED && (M::LANES > 1 || !cfg!(target_arch = "x86_64"))
}

pub trait Node: Arg + Sized {
    type Item: Element;

    fn at<const L: usize, M: Mode>(cx: &M, node: &V<Self, M>, p: &Position<M, L>) -> V<Self::Item, M>;

    /// Hands the element to `adjoint_of`, and adds what that returns to the gradients of the fields. So each node runs once
    /// in each direction. The default is for nodes with no derivative.
    #[inline(always)]
    fn pull<const L: usize, M: Mode>(
        cx: &M,
        [node, _gradients]: [&V<Self, M>; 2],
        p: &Position<M, L>,
        adjoint_of: impl FnOnce(&V<Self::Item, M>) -> V<Self::Item, M>,
    ) {
        adjoint_of(&Self::at(cx, node, p));
    }
}

#[inline(always)]
pub(super) fn at_apart<E: Node, const L: usize, M: Mode>(
    cx: &M,
    node: &V<E, M>,
    p: &Position<M, L>,
) -> V<E::Item, M> {
    cx.apart(
        #[inline(always)]
        || E::at(cx, node, p),
    )
}

/// A node of the kind `K`. Each of its two parts is a node or an element.
pub struct Two<K, A, B>(A, B, PhantomData<K>);

pub(super) fn two<K, A, B>(a: A, b: B) -> Two<K, A, B> {
    Two(a, b, PhantomData)
}

// SAFETY: each part is walked once.
unsafe impl<K, A: Value, B: Value> Value for Two<K, A, B> {
    type Repr<M: Mode> = (V<A, M>, V<B, M>);

    #[inline(always)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M> {
        V::new((A::blank(cx), B::blank(cx)))
    }

    #[inline(always)]
    fn zip<X: Mode, Y: Mode>(a: &mut V<Self, X>, b: &V<Self, Y>, visitor: &mut impl Zip<X, Y>) {
        A::zip(&mut a.0, &b.0, visitor);
        B::zip(&mut a.1, &b.1, visitor);
    }
}

impl<K, A: Arg, B: Arg> Arg for Two<K, A, B> {
    #[inline]
    fn bind(&self, binder: &mut Binder) -> V<Self, One> {
        V::new((self.0.bind(binder), self.1.bind(binder)))
    }

    fn bind_mut(&mut self, binder: &mut Binder) -> V<Self, One> {
        self.bind(binder)
    }
}

/// One element everywhere.
pub struct Everywhere;

impl<T: Element> Node for Two<Everywhere, T, ()> {
    type Item = T;

    #[inline(always)]
    fn at<const L: usize, M: Mode>(_: &M, node: &V<Self, M>, _: &Position<M, L>) -> V<T, M> {
        node.0
    }
}

/// The elements of two nodes side by side.
pub struct Both;

impl<A: Node, B: Node> Node for Two<Both, A, B> {
    type Item = (A::Item, B::Item);

    #[inline(always)]
    fn at<const L: usize, M: Mode>(cx: &M, node: &V<Self, M>, p: &Position<M, L>) -> V<Self::Item, M> {
        V::new((A::at(cx, &node.0, p), B::at(cx, &node.1, p)))
    }

    #[inline(always)]
    fn pull<const L: usize, M: Mode>(
        cx: &M,
        [node, gradients]: [&V<Self, M>; 2],
        p: &Position<M, L>,
        adjoint_of: impl FnOnce(&V<Self::Item, M>) -> V<Self::Item, M>,
    ) {
        A::pull(
            cx,
            [&node.0, &gradients.0],
            p,
            #[inline(always)]
            |a| {
                let (mut of_a, mut of_b) = (*a, B::Item::blank(cx));
                B::pull(
                    cx,
                    [&node.1, &gradients.1],
                    p,
                    #[inline(always)]
                    |b| {
                        (of_a, of_b) = *adjoint_of(&V::new((*a, *b)));
                        of_b
                    },
                );
                of_a
            },
        );
    }
}

/// A function of a node's elements.
pub struct Through<F>(F);

impl<F: Func<A::Item>, A: Node> Node for Two<Through<F>, A, ()> {
    type Item = F::Out;

    #[inline(always)]
    fn at<const L: usize, M: Mode>(cx: &M, node: &V<Self, M>, p: &Position<M, L>) -> V<F::Out, M> {
        F::call(cx, SITE, &A::at(cx, &node.0, p))
    }

    #[inline(always)]
    fn pull<const L: usize, M: Mode>(
        cx: &M,
        [node, gradients]: [&V<Self, M>; 2],
        p: &Position<M, L>,
        adjoint_of: impl FnOnce(&V<F::Out, M>) -> V<F::Out, M>,
    ) {
        A::pull(
            cx,
            [&node.0, &gradients.0],
            p,
            #[inline(always)]
            |a| pulled::<F, _, M>(cx, SITE, a, adjoint_of(&F::call(cx, SITE, a))),
        );
    }
}

/// The first node, at the positions that the second gives.
pub struct Lookup;

impl<A: Node, I: Node<Item = Coord<N>>, const N: usize> Node for Two<Lookup, A, I> {
    type Item = A::Item;

    #[inline(always)]
    fn at<const L: usize, M: Mode>(cx: &M, node: &V<Self, M>, p: &Position<M, L>) -> V<A::Item, M> {
        A::at(cx, &node.0, &I::at(cx, &node.1, p).items)
    }

    #[inline(always)]
    fn pull<const L: usize, M: Mode>(
        cx: &M,
        [node, gradients]: [&V<Self, M>; 2],
        p: &Position<M, L>,
        adjoint_of: impl FnOnce(&V<A::Item, M>) -> V<A::Item, M>,
    ) {
        A::pull(cx, [&node.0, &gradients.0], &at_apart(cx, &node.1, p).items, adjoint_of);
    }
}

/// In a kernel, `value_at(node, p)` is the element at a position.
#[allow(non_camel_case_types)]
pub(super) struct value_at {}

impl value_at {
    #[inline(always)]
    pub fn run<E: Node, const N: usize, M: Mode, P: Pass>(
        cx: &M,
        pass: P,
        node: &V<E, M>,
        p: &V<Coord<N>, M>,
    ) -> V<E::Item, M> {
        if const { !P::BACK } {
            return if const { is_hot::<M>() } {
                E::at(cx, node, &p.items)
            } else {
                at_apart(cx, node, &p.items)
            };
        }
        slots!(pass => seed, of_node);
        let d = seed.seed(cx);
        let gradients = of_node.zero(cx, node);
        cx.apart(
            #[inline(always)]
            || {
                E::pull(
                    cx,
                    [node, &gradients],
                    &p.items,
                    #[inline(always)]
                    |_| d,
                )
            },
        );
        d
    }
}

/// In a kernel, `apply::<F>((a, b))` calls a function that is a type parameter.
#[allow(non_camel_case_types)]
pub(super) struct apply<F>(F);

impl<F> apply<F> {
    #[inline(always)]
    pub fn run<A: Element, M: Mode, P: Pass>(cx: &M, pass: P, arguments: &V<A, M>) -> V<F::Out, M>
    where
        F: Func<A>,
    {
        if const { !P::BACK } {
            return F::call(cx, SITE, arguments);
        }
        slots!(pass => seed, of_arguments);
        let d = seed.seed(cx);
        of_arguments.give(cx, &pulled::<F, A, M>(cx, SITE, arguments, d));
        emptied(cx, &d)
    }
}

/// In a kernel, `for p in positions(extents)` runs over a shape that no field has.
#[allow(non_camel_case_types)]
pub(super) struct positions {}

impl positions {
    #[inline(always)]
    pub fn run<const N: usize, M: Mode>(
        cx: &M,
        _: impl Pass,
        extents: &V<Coord<N>, M>,
    ) -> V<Grid<N, true>, M> {
        grid_between(
            cx,
            #[inline(always)]
            |axis| range(cx, SITE, &cx.splat(0), &extents.items[axis]),
        )
    }
}
