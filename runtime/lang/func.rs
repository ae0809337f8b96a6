//! Functions as types, which is how an expression names one in `map::<f>()`.

use super::adjoint::emptied;
use super::pass::{Back, Pass, Slots};
use crate::mode::{Mode, Site};
use crate::value::{Element, V};

/// A function of elements. Two arguments are `(A, B)`, and three `((A, B), C)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be applied to `{A}`",
    label = "the types do not fit",
    note = "nothing converts by itself: write `.cast::<T>()` on one operand",
    note = "`map` needs a `#[func]` that takes one, two or three elements by value, and `remap` one from a `Coord` to a `Coord`"
)]
pub trait Func<A: Element> {
    type Out: Element;
    type Arity: Arity<A>;
    const NAME: &'static str;
    /// A pass that goes back has a slot for each argument.
    fn call<M: Mode, P: Pass>(cx: &M, pass: P, arguments: &V<A, M>) -> V<Self::Out, M>;
}

/// The adjoint of the arguments, given that of the result.
#[inline(always)]
pub(crate) fn pulled<F: Func<A>, A: Element, M: Mode>(
    cx: &M,
    site: Site,
    arguments: &V<A, M>,
    mut d: V<F::Out, M>,
) -> V<A, M> {
    let mut shares = emptied(cx, arguments);
    if const { F::Out::MAY_HOLD_FLOAT } {
        F::call(cx, Back(site, (&mut d, F::Arity::slots(&mut shares))), arguments);
    }
    shares
}

#[inline(always)]
pub fn halves<A: Element, B: Element, M: Mode>(pair: &V<(A, B), M>) -> (&V<A, M>, &V<B, M>) {
    (&pair.0, &pair.1)
}

pub trait Arity<A: Element> {
    fn slots<M: Mode>(adjoint: &mut V<A, M>) -> impl Slots;
}

pub struct Count<const COUNT: usize>;

impl<A: Element> Arity<A> for Count<1> {
    #[inline(always)]
    fn slots<M: Mode>(a: &mut V<A, M>) -> impl Slots {
        (a, ())
    }
}

impl<A: Element, B: Element> Arity<(A, B)> for Count<2> {
    #[inline(always)]
    fn slots<M: Mode>(adjoint: &mut V<(A, B), M>) -> impl Slots {
        let (a, b) = &mut **adjoint;
        (a, (b, ()))
    }
}

impl<A: Element, B: Element, C: Element> Arity<((A, B), C)> for Count<3> {
    #[inline(always)]
    fn slots<M: Mode>(adjoint: &mut V<((A, B), C), M>) -> impl Slots {
        let (first, c) = &mut **adjoint;
        let (a, b) = &mut **first;
        (a, (b, (c, ())))
    }
}

/// The default for a type parameter of a `#[func]` that its arguments give away.
pub struct Inferred;

#[diagnostic::on_unimplemented(message = "the function is named with `{Self}`, but the elements need `{T}`")]
pub trait Names<T> {}
impl<T> Names<T> for Inferred {}
impl<T: Element> Names<T> for T {}

/// Lets an impl name its function's result by a parameter. As an associated type, a private one would be an error.
pub trait Returns {
    type Is: Element;
    fn result<M: Mode>(value: V<Self, M>) -> V<Self::Is, M>
    where
        Self: Element;
}

impl<T: Element> Returns for T {
    type Is = T;

    #[inline(always)]
    fn result<M: Mode>(value: V<T, M>) -> V<T, M> {
        value
    }
}
