//! The pullbacks of operators, component by component.

use super::adjoint::gather;
use super::num::{Meet, Num, Times, part};
use super::pass::{Adjoint, Pass, slots};
use crate::mode::{Mode, scoped};
use crate::value::partials::scaled;
use crate::value::{Element, Prim, V, Value, op, unrolled};

/// Of `y = a OP b` for one number: the shares of `a` and `b` in `d`.
#[inline(always)]
pub(super) fn shares<const OP: u8, S: Prim, M: Mode>(
    cx: &M,
    a: V<S, M>,
    b: V<S, M>,
    d: V<S, M>,
) -> [V<S, M>; 2] {
    let at = [a, b, cx.op::<OP, S>(a, b, "")];
    [scaled::<OP, false, S, M>(cx, at, d), scaled::<OP, true, S, M>(cx, at, d)]
}

/// Runs a pullback if its numbers are floats. Each operand gets a zero adjoint to add to, and then its slot
/// gets that.
macro_rules! pullback {
    ($cx:ident, $pass:ident, $s:ty, |$d:ident: $out:ty $(, $share:ident of $operand:ident in $slot:ident)*| $body:block) => {
        $crate::mode::scoped!($cx, {
            if const { <$s as $crate::value::Prim>::IS_FLOAT } {
                $crate::lang::pass::slots!($pass => seed $(, $slot)*);
                let $d: $crate::value::V<$out, _> = $crate::lang::pass::Adjoint::seed(&mut seed, $cx);
                $(let mut $share = $crate::lang::adjoint::emptied($cx, $operand);)*
                $body
                $($crate::lang::pass::Adjoint::give(&mut $slot, $cx, &$share);)*
            }
            <$out as $crate::value::Value>::blank($cx)
        })
    };
}
pub(crate) use pullback;

#[inline(always)]
pub(super) fn unary<const OP: u8, T: Num, M: Mode>(cx: &M, pass: impl Pass, a: &V<T, M>) -> V<T, M> {
    pullback!(cx, pass, T::S, |d: T, da of a in first| {
        unrolled!(T::LEN, |k| {
            *T::component_mut(&mut da, k) = shares::<OP, _, M>(cx, part(a, k), part(a, k), part(&d, k))[0];
        });
    })
}

#[inline(always)]
pub(super) fn binary<const OP: u8, A: Meet<B>, B: Element, M: Mode>(
    cx: &M,
    pass: impl Pass,
    a: &V<A, M>,
    b: &V<B, M>,
) -> V<A::Out, M> {
    pullback!(cx, pass, <A::Out as Num>::S, |d: A::Out, da of a in first, db of b in second| {
        unrolled!(A::Out::LEN, |k| {
            let [left, right] = shares::<OP, _, M>(cx, A::left(a, k), A::right(b, k), part(&d, k));
            gather(cx, A::left_mut(&mut da, k), left);
            gather(cx, A::right_mut(&mut db, k), right);
        });
    })
}

/// `d`, or with `SUB` its negative.
#[inline(always)]
pub(super) fn signed<const OP: u8, S: Prim, M: Mode>(cx: &M, d: V<S, M>) -> V<S, M> {
    if OP == op::SUB { cx.op::<{ op::NEG }, S>(d, d, "") } else { d }
}

/// Gives the factors of component `k` of a product their shares in `d`.
#[inline(always)]
pub(super) fn to_factors<A: Times<B>, B: Element, M: Mode>(
    cx: &M,
    (a, b): (&V<A, M>, &V<B, M>),
    (da, db): (&mut V<A, M>, &mut V<B, M>),
    k: usize,
    d: V<<A::Out as Num>::S, M>,
) {
    unrolled!(A::TERMS, |term| {
        let ([x, y], [dx, dy]) = (A::factors(a, b, k, term), A::factors_mut(da, db, k, term));
        let d = if const { A::SUBTRACTS } && A::negated(k, term) {
            signed::<{ op::SUB }, _, M>(cx, d)
        } else {
            d
        };
        gather(cx, dx, cx.times(d, y));
        gather(cx, dy, cx.times(d, x));
    });
}

#[inline(always)]
pub(super) fn product<A: Times<B>, B: Element, M: Mode>(
    cx: &M,
    pass: impl Pass,
    a: &V<A, M>,
    b: &V<B, M>,
) -> V<A::Out, M> {
    pullback!(cx, pass, <A::Out as Num>::S, |d: A::Out, da of a in first, db of b in second| {
        unrolled!(A::Out::LEN, |k| { to_factors(cx, (a, b), (&mut da, &mut db), k, part(&d, k)) });
    })
}

/// Of a function that only moves leaves about. `rule` turns the result's adjoint into the operand's.
#[inline(always)]
pub(super) fn rearranged<A: Value, R: Value, M: Mode>(
    cx: &M,
    pass: impl Pass,
    rule: impl FnOnce(V<R, M>) -> V<A, M>,
) -> V<R, M> {
    scoped!(cx, {
        slots!(pass => seed, operand);
        operand.give(cx, &rule(seed.seed(cx)));
        R::blank(cx)
    })
}

/// Of `select(condition, on, off)`, where the slots of `on` and `off` are given.
#[inline(always)]
pub(super) fn chosen<T: Value, M: Mode>(cx: &M, condition: V<bool, M>, d: &V<T, M>) -> [V<T, M>; 2] {
    let none = super::adjoint::emptied(cx, d);
    [super::flow::select(cx, condition, d, &none), super::flow::select(cx, condition, &none, d)]
}
