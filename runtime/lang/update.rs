//! Accumulating into a place, and the pullback of that.
//!
//! Going back, the slot is the place's adjoint. A sum leaves it as it is, and hands it to what was added.

use super::adjoint::{emptied, gather};
use super::arith::{add_product, binary, mul, sub_product};
use super::num::{Meet, Num, Times, componentwise, part, stretched};
use super::pass::{Adjoint, Pass, slots};
use super::place::Slot;
use super::pullback::{chosen, shares, signed, to_factors};
use crate::mode::{Mode, replaces, scoped};
use crate::value::{Element, Prim, Scalar, V, op, unrolled};

/// `slot += value`, and likewise for `SUB`, `MIN` and `MAX`. For the last two, a pullback is given the place's old
/// value where others have the adjoint of their result.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn update<const OP: u8, P, T, B, M: Mode, Q: Pass>(cx: &M, pass: Q, slot: &mut V<P, M>, value: &V<B, M>)
where
    P: Slot<Held = T>,
    T: Meet<B, Out = T> + Num<S: Scalar>,
    B: Element,
{
    if Q::BACK {
        if const { T::S::IS_FLOAT } {
            update_back::<OP, P, T, B, M>(cx, pass, slot, value);
        }
    } else if const { P::IN_FIELD } {
        P::accumulate::<OP, M>(cx, slot, &componentwise!(cx, T, |k| T::right(value, k)));
    } else {
        P::write(cx, slot, &binary::<OP, T, B, M, Q>(cx, pass, &P::read(cx, slot), value));
    }
}

#[inline(always)]
fn update_back<const OP: u8, P, T, B, M: Mode>(cx: &M, pass: impl Pass, slot: &mut V<P, M>, value: &V<B, M>)
where
    P: Slot<Held = T>,
    T: Meet<B, Out = T> + Num,
    B: Element,
{
    slots!(pass => old, operand);
    let mut share = emptied(cx, value);
    if const { matches!(OP, op::ADD | op::SUB) } {
        let d = P::read_adjoint(cx, slot);
        unrolled!(T::LEN, |k| {
            gather(cx, T::right_mut(&mut share, k), signed::<OP, _, M>(cx, part(&d, k)))
        });
    } else {
        let (old, mut d): (V<T, M>, _) = (old.seed(cx), P::take_adjoint(cx, slot));
        unrolled!(T::LEN, |k| {
            let (old, new) = (part(&old, k), T::right(value, k));
            // A cell is given to one writer, the first. A local is no different from `old.max(new)`.
            let [of_new, of_old] = if const { P::IN_FIELD } {
                chosen(cx, replaces::<OP, _, M>(cx, old, new), &part(&d, k))
            } else {
                shares::<OP, _, M>(cx, new, old, part(&d, k))
            };
            gather(cx, T::right_mut(&mut share, k), of_new);
            *T::component_mut(&mut d, k) = of_old;
        });
        P::add_adjoint(cx, slot, &d);
    }
    operand.give(cx, &share);
}

/// `slot += a * b` or `slot -= a * b`, which a local may fuse.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn update_by_product<const OP: u8, P, T, A, B, Q, M: Mode, R: Pass>(
    cx: &M,
    pass: R,
    slot: &mut V<P, M>,
    a: &V<A, M>,
    b: &V<B, M>,
) where
    P: Slot<Held = T>,
    A: Times<B, Out = Q>,
    B: Element,
    Q: Num<S: Scalar>,
    T: Meet<Q, Out = T> + Num<S = Q::S>,
{
    let site = pass.site();
    if R::BACK {
        if const { Q::S::IS_FLOAT } {
            slots!(pass => _old, first, second);
            let (d, mut da, mut db) = (P::read_adjoint(cx, slot), emptied(cx, a), emptied(cx, b));
            let (da, db) = (&mut da, &mut db);
            scoped!(cx, {
                unrolled!(T::LEN, |k| {
                    to_factors(
                        cx,
                        (a, b),
                        (&mut *da, &mut *db),
                        stretched::<Q>(k),
                        signed::<OP, _, M>(cx, part(&d, k)),
                    );
                });
                first.give(cx, da);
                second.give(cx, db);
            });
        }
    } else if const { P::IN_FIELD } {
        update::<OP, P, T, Q, M, _>(cx, site, slot, &mul(cx, site, a, b));
    } else if const { OP == op::ADD } {
        P::write(cx, slot, &add_product::<A, B, T, Q, T, M, _>(cx, site, a, b, &P::read(cx, slot)));
    } else {
        P::write(cx, slot, &sub_product::<A, B, T, Q, T, M, _>(cx, site, a, b, &P::read(cx, slot)));
    }
}
