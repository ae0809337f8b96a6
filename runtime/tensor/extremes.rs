//! The lesser or the greater of two elements, where a NaN wins as in NumPy, and its gradient goes to what won.

use crate::lang::adjoint::gather;
use crate::lang::arith;
use crate::lang::func::{Count, Func};
use crate::lang::num::{Meet, Num, componentwise, part};
use crate::lang::pass::Pass;
use crate::lang::pullback::pullback;
use crate::mode::Mode;
use crate::value::{Element, Prim, V, op, unrolled};

type Sides<S, M> = [V<S, M>; 2];

#[inline(always)]
fn is_number<S: Prim, M: Mode>(cx: &M, x: V<S, M>) -> V<bool, M> {
    cx.compare::<{ op::EQ }, S>(x, x)
}

/// `ordinary`, or else the first NaN's own alternative.
#[inline(always)]
fn unless_nan<S: Prim, M: Mode>(
    cx: &M,
    [a, b]: Sides<S, M>,
    ordinary: V<S, M>,
    nans: Sides<S, M>,
) -> V<S, M> {
    cx.select(is_number(cx, a), cx.select(is_number(cx, b), ordinary, nans[1]), nans[0])
}

/// How many of the cells that each side stands for are the result.
#[inline(always)]
fn winners<const OP: u8, S: Prim, M: Mode>(cx: &M, sides: Sides<S, M>, counts: Sides<S, M>) -> Sides<S, M> {
    let (best, none) = (cx.op::<OP, S>(sides[0], sides[1], ""), cx.splat(S::ZERO));
    let first = cx.select(cx.compare::<{ op::EQ }, S>(sides[0], best), counts[0], none);
    let second = cx.select(cx.compare::<{ op::EQ }, S>(sides[1], best), counts[1], none);
    [unless_nan(cx, sides, first, [counts[0], none]), unless_nan(cx, sides, second, [none, counts[1]])]
}

/// Splits `d` in proportion to some counts.
#[inline(always)]
fn split<S: Prim, M: Mode>(cx: &M, d: V<S, M>, [first, second]: Sides<S, M>) -> Sides<S, M> {
    let all = cx.op::<{ op::ADD }, S>(first, second, "");
    [
        cx.times(d, cx.op::<{ op::DIV }, S>(first, all, "")),
        cx.times(d, cx.op::<{ op::DIV }, S>(second, all, "")),
    ]
}

/// `OP` is `MIN` or `MAX`.
#[inline(always)]
pub(super) fn extreme<const OP: u8, A: Meet<B>, B: Element, M: Mode, P: Pass>(
    cx: &M,
    pass: P,
    x: &V<(A, B), M>,
) -> V<A::Out, M> {
    let (a, b) = (&x.0, &x.1);
    if const { !<A::Out as Num>::S::IS_FLOAT } {
        return arith::binary::<OP, A, B, M, P>(cx, pass, a, b);
    }
    if const { P::BACK } {
        return pullback!(cx, pass, <A::Out as Num>::S, |d: A::Out, da of a in first, db of b in second| {
            let one = cx.splat(Prim::of_f64(1.0));
            unrolled!(A::Out::LEN, |k| {
                let counts = winners::<OP, _, M>(cx, [A::left(a, k), A::right(b, k)], [one; 2]);
                let [left, right] = split(cx, part(&d, k), counts);
                gather(cx, A::left_mut(&mut da, k), left);
                gather(cx, A::right_mut(&mut db, k), right);
            });
        });
    }
    componentwise!(cx, A::Out, |k| {
        let sides = [A::left(a, k), A::right(b, k)];
        unless_nan(cx, sides, cx.op::<OP, _>(sides[0], sides[1], ""), sides)
    })
}

/// The same for two extremes, each with the number of cells that equal it. With those, all such cells get one share of the
/// gradient, in whatever order they are combined.
pub struct Counted<const OP: u8>;

impl<const OP: u8, T: Num> Func<((T, T), (T, T))> for Counted<OP> {
    type Out = (T, T);
    type Arity = Count<2>;
    const NAME: &'static str = "an extreme";

    #[inline(always)]
    fn call<M: Mode, P: Pass>(cx: &M, pass: P, x: &V<((T, T), (T, T)), M>) -> V<(T, T), M> {
        let (a, b) = (&x.0, &x.1);
        if const { P::BACK } {
            return pullback!(cx, pass, T::S, |d: (T, T), da of a in first, db of b in second| {
                unrolled!(T::LEN, |k| {
                    let [left, right] = split(cx, part(&d.0, k), component::<OP, T, M>(cx, a, b, k).1);
                    (*T::component_mut(&mut da.0, k), *T::component_mut(&mut db.0, k)) = (left, right);
                });
            });
        }
        let mut out = *a;
        unrolled!(T::LEN, |k| {
            if const { T::S::IS_FLOAT } {
                let (best, [first, second]) = component::<OP, T, M>(cx, a, b, k);
                *T::component_mut(&mut out.0, k) = best;
                *T::component_mut(&mut out.1, k) = cx.op::<{ op::ADD }, _>(first, second, "");
            } else {
                *T::component_mut(&mut out.0, k) = cx.op::<OP, _>(part(&a.0, k), part(&b.0, k), "");
            }
        });
        out
    }
}

/// One float of [`Counted`], and the winners on each side.
#[inline(always)]
fn component<const OP: u8, T: Num, M: Mode>(
    cx: &M,
    a: &V<(T, T), M>,
    b: &V<(T, T), M>,
    k: usize,
) -> (V<T::S, M>, Sides<T::S, M>) {
    let sides = [part(&a.0, k), part(&b.0, k)];
    let counts = winners::<OP, _, M>(cx, sides, [part(&a.1, k), part(&b.1, k)]);
    let best = unless_nan(cx, sides, cx.op::<OP, _>(sides[0], sides[1], ""), sides);
    if const { !M::DUAL } {
        return (best, counts);
    }
    // At a finite tie this blend has the same value, and the tangents weighted by the counts.
    let gap = cx.op::<{ op::SUB }, _>(sides[0], sides[1], "");
    let blend = cx.op::<{ op::SUB }, _>(sides[0], split(cx, gap, counts)[1], "");
    (cx.select(cx.compare::<{ op::EQ }, _>(gap, cx.splat(T::S::ZERO)), blend, best), counts)
}
