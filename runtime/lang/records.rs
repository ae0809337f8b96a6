//! Building structs and enums, taking them apart, and the methods of `Option`.

use super::arith::not;
use super::flow::select;
use super::pass::{Adjoint, Pass, slots};
use super::pullback::{chosen, rearranged};
use super::receiver::Lend;
use crate::mode::{Mode, Site};
use crate::value::{Element, Optional, Record, Scalar, V, Value, op, retyped};

/// Stands for a member in the host's own struct literal, which rustc checks and which gives the variant.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn stand_in<T: Element, M: Mode>(_: &V<T, M>) -> T {
    T::ZERO
}

/// Whether a value is of the variant that `test` accepts.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn is_variant<T: Record, M: Mode>(cx: &M, value: &V<T, M>, test: impl Fn(&T) -> bool) -> V<bool, M> {
    T::is(cx, value, T::variant(test))
}

/// The member that `pick` gives. In lanes that hold another variant, it is zero.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn variant_member<T: Record, U: Element, M: Mode>(
    value: &mut V<T, M>,
    pick: impl Fn(&T) -> Option<&U>,
) -> &mut V<U, M> {
    T::member(value, T::position(pick))
}

/// Sets a member of a struct literal. The host's literal has shown that `U` is `W`, and reports it if not.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn set_member<T: Record, U: Element, W: Element, M: Mode>(
    value: &mut V<T, M>,
    pick: impl Fn(&T) -> Option<&U>,
    member: &V<W, M>,
) {
    *variant_member(value, pick) = *retyped(&mut { *member });
}

#[inline(always)]
pub fn has_tag<M: Mode>(cx: &M, tag: V<u32, M>, variant: u32) -> V<bool, M> {
    cx.compare::<{ op::EQ }, u32>(tag, cx.splat(variant))
}

/// `value as D` for an enum without data, given the discriminants that differ from their tags.
#[inline(always)]
pub fn discriminant<D: Scalar, M: Mode>(cx: &M, tag: V<u32, M>, numbers: &[i64]) -> V<D, M> {
    let mut number = cx.convert::<false, u32, D>(tag);
    for (variant, &own) in numbers.iter().enumerate() {
        number = cx.select(has_tag(cx, tag, variant as u32), cx.splat(D::of_i64(own)), number);
    }
    number
}

#[diagnostic::on_unimplemented(
    message = "`?` can be used only in a function that returns an `Option`, and this one returns `{Self}`",
    note = "use `let Some(x) = .. else {{ .. }};`, or `unwrap_or`"
)]
pub trait Tries: Element {}
impl<T: Element> Tries for Option<T> {}

/// What `?` returns.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn none<T: Tries, M: Mode>(cx: &M, _: Site) -> V<T, M> {
    T::blank(cx)
}

type Maybe<T, M> = V<Option<T>, M>;

/// An option or its adjoint, whose flag means nothing.
#[inline(always)]
fn holding<T: Element, M: Mode>(cx: &M, value: V<T, M>) -> Maybe<T, M> {
    V::new(Optional { value, some: cx.splat(true) })
}

/// The pullback of `if x.some { x.value } else { other }`. The result's adjoint, like `other`, is an `R`.
#[inline(always)]
fn either<T: Element, R: Element, M: Mode>(
    cx: &M,
    pass: impl Pass,
    x: &Maybe<T, M>,
    as_option: impl FnOnce(V<R, M>) -> Maybe<T, M>,
) -> V<R, M> {
    slots!(pass => seed, first, second);
    let [some, none] = chosen::<R, M>(cx, x.some, &seed.seed(cx));
    first.give(cx, &as_option(some));
    second.give(cx, &none);
    R::blank(cx)
}

/// The pullback of a result that is the second operand where `condition` holds, and otherwise constant.
#[inline(always)]
fn second_if<T: Element, R: Element, M: Mode>(
    cx: &M,
    pass: impl Pass,
    condition: V<bool, M>,
    inner: impl FnOnce(V<R, M>) -> V<T, M>,
) -> V<R, M> {
    slots!(pass => seed, _first, second);
    second.give(cx, &inner(chosen::<R, M>(cx, condition, &seed.seed(cx))[0]));
    R::blank(cx)
}

/// Puts `new` in the place of `x`, and gives the old value.
#[inline(always)]
fn exchange<T: Element, M: Mode, P: Pass>(
    cx: &M,
    pass: P,
    x: &mut Maybe<T, M>,
    new: Maybe<T, M>,
) -> Maybe<T, M> {
    if P::BACK {
        slots!(pass => seed, first, second);
        second.give(cx, &first.take(cx, x).value);
        first.give::<Option<T>, M>(cx, &seed.seed(cx));
    }
    std::mem::replace(x, new)
}

#[allow(clippy::wrong_self_convention)]
pub trait OptionMethods<T: Element>: Sized {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_some_in_kernel<M: Mode>(self, _: &M, _: impl Pass, x: &Maybe<T, M>) -> V<bool, M> {
        x.some
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_none_in_kernel<M: Mode>(self, cx: &M, _: impl Pass, x: &Maybe<T, M>) -> V<bool, M> {
        not(cx, "", &x.some)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn unwrap_in_kernel<M: Mode, P: Pass>(self, cx: &M, pass: P, x: &Maybe<T, M>) -> V<T, M> {
        if P::BACK {
            return rearranged(cx, pass, |d| holding(cx, d));
        }
        let message = |()| "called `Option::unwrap()` on a `None` value".into();
        cx.fault_if::<()>(not(cx, "", &x.some), &V::new(()), pass.site(), message);
        x.value
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn unwrap_or_in_kernel<M: Mode, P: Pass>(
        self,
        cx: &M,
        pass: P,
        x: &Maybe<T, M>,
        other: &V<T, M>,
    ) -> V<T, M> {
        if P::BACK { either(cx, pass, x, |d| holding(cx, d)) } else { select(cx, x.some, &x.value, other) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn or_in_kernel<M: Mode, P: Pass>(
        self,
        cx: &M,
        pass: P,
        x: &Maybe<T, M>,
        other: &Maybe<T, M>,
    ) -> Maybe<T, M> {
        if P::BACK { either(cx, pass, x, |d| d) } else { select(cx, x.some, x, other) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn and_in_kernel<U: Element, M: Mode, P: Pass>(
        self,
        cx: &M,
        pass: P,
        x: &Maybe<T, M>,
        other: &Maybe<U, M>,
    ) -> Maybe<U, M> {
        if P::BACK {
            second_if(cx, pass, x.some, |d| d)
        } else {
            select(cx, x.some, other, &Value::blank(cx))
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_in_kernel<M: Mode>(self, cx: &M, pass: impl Pass, mut x: impl Lend<Option<T>, M>) -> Maybe<T, M> {
        exchange(cx, pass, x.open(), Value::blank(cx))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn replace_in_kernel<M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        mut x: impl Lend<Option<T>, M>,
        value: &V<T, M>,
    ) -> Maybe<T, M> {
        exchange(cx, pass, x.open(), holding(cx, *value))
    }
}

impl<T: Element> OptionMethods<T> for Option<T> {}

pub trait BoolMethods: Sized {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn then_some_in_kernel<T: Element, M: Mode, P: Pass>(
        self,
        cx: &M,
        pass: P,
        some: &V<bool, M>,
        value: &V<T, M>,
    ) -> Maybe<T, M> {
        if P::BACK {
            return second_if(cx, pass, *some, |d: Maybe<T, M>| d.value);
        }
        V::new(Optional { value: select(cx, *some, value, &T::blank(cx)), some: *some })
    }
}

impl BoolMethods for bool {}
