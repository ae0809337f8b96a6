//! What adjoint code does besides calling pullbacks.
//!
//! An adjoint has the type of its value. Its floats are the derivatives of the loss, its other leaves mean
//! nothing, and each of its fields is a view of that field's gradient.

use super::pass::known;
use super::place::Slot;
use crate::mode::{Census, Handle, Mode, Permission, Site, scoped};
use crate::value::partials::nothing;
use crate::value::{Prim, V, Value, Zip, op, unrolled};

/// Zeroes the leaves, and with `GRADIENTS` turns views of fields into views of their gradients.
struct Clear<'a, const GRADIENTS: bool, M>(&'a M);

impl<const GRADIENTS: bool, M: Mode> Zip<M, M> for Clear<'_, GRADIENTS, M> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, leaf: &mut V<S, M>, _: &V<S, M>) {
        *leaf = nothing(self.0);
    }

    #[inline(always)]
    fn handle<H: Handle>(&mut self, gradient: &mut H, field: &H) {
        if GRADIENTS {
            *gradient = field.enter(self.0, Permission::Gradient);
        }
    }
}

/// The adjoint of `value` before anything has used it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn zero_adjoint<T: Value + ?Sized, M: Mode>(cx: &M, value: &V<T, M>) -> V<T, M> {
    let mut zero = *value;
    T::zip(&mut zero, value, &mut Clear::<true, M>(cx));
    zero
}

/// The same, as the macro calls it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn adjoint_of<T: Value + ?Sized, M: Mode>(cx: &M, _: Site, value: &V<T, M>) -> V<T, M> {
    zero_adjoint(cx, value)
}

/// The same, given an adjoint.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn emptied<T: Value + ?Sized, M: Mode>(cx: &M, adjoint: &V<T, M>) -> V<T, M> {
    let mut zero = *adjoint;
    T::zip(&mut zero, adjoint, &mut Clear::<false, M>(cx));
    zero
}

/// Moves an adjoint out of a variable.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn take_local<T: Value + ?Sized, M: Mode>(cx: &M, adjoint: &mut V<T, M>) -> V<T, M> {
    std::mem::replace(adjoint, emptied(cx, adjoint))
}

/// `sum += share` for one number.
#[inline(always)]
pub(crate) fn gather<S: Prim, M: Mode>(cx: &M, sum: &mut V<S, M>, share: V<S, M>) {
    if const { S::IS_FLOAT } {
        *sum = cx.op::<{ op::ADD }, S>(*sum, share, "");
    }
}

/// `adjoint += share`, where both have one type.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn add_adjoint<T: Value + ?Sized, U: Value + ?Sized, M: Mode>(
    cx: &M,
    adjoint: &mut V<T, M>,
    share: &V<U, M>,
) {
    struct Add<'a, M>(&'a M);
    impl<M: Mode> Zip<M, M> for Add<'_, M> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, sum: &mut V<S, M>, share: &V<S, M>) {
            gather(self.0, sum, *share);
        }
    }
    scoped!(cx, T::zip(adjoint, known(&mut { *share }), &mut Add(cx)));
}

/// The same for the last step of a place with an index.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn add_adjoint_at<P: Slot + ?Sized, U: Value + ?Sized, M: Mode>(
    cx: &M,
    slot: &mut V<P, M>,
    share: &V<U, M>,
) {
    P::add_adjoint(cx, slot, known(&mut { *share }));
}

/// Moves an adjoint out of such a step.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn take_adjoint_at<P: Slot + ?Sized, M: Mode>(cx: &M, slot: &mut V<P, M>) -> V<P::Held, M> {
    P::take_adjoint(cx, slot)
}

/// One item of the adjoint of an array.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn item_of<const K: usize, T: Value, const N: usize, M: Mode>(
    _: &M,
    _: Site,
    array: &V<[T; N], M>,
) -> V<T, M> {
    array[K]
}

/// The pullback of `[item; N]`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn sum_of_items<T: Value, const N: usize, M: Mode>(cx: &M, _: Site, array: &V<[T; N], M>) -> V<T, M> {
    let mut sum = emptied(cx, &T::blank(cx));
    unrolled!(N, |k| { add_adjoint(cx, &mut sum, &array[k]) });
    sum
}

/// Has rustc give two values one type. Nothing runs.
#[inline(always)]
pub fn alike<T>(_: &T, _: &T) {}

/// Lets the closure carry an attribute, which only an argument can.
#[inline(always)]
pub fn run<R>(pullback: impl FnOnce() -> R) -> R {
    pullback()
}

/// See [`Mode::mark`].
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn mark<M: Mode>(cx: &M, _: Site) -> V<u32, M> {
    cx.mark()
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn rewind<M: Mode>(cx: &M, _: Site, mark: &V<u32, M>) -> V<(), M> {
    cx.rewind(*mark);
    V::new(())
}

/// Whether the launch is being recorded, or is a derivative.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn is_traced<M: Mode>(cx: &M, _: Site) -> V<bool, M> {
    cx.splat(cx.task().is_traced())
}

/// Faults if two arguments of a call hold one field. A pullback takes its parameters to be apart.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn check_apart<A: Value + ?Sized, B: Value + ?Sized, M: Mode>(
    cx: &M,
    site: Site,
    written: &V<A, M>,
    other: &V<B, M>,
) -> V<(), M> {
    let mut shared = false;
    Census::each_slot(written, &mut |slot| Census::each_slot(other, &mut |other| shared |= slot == other));
    cx.fault_if::<()>(cx.splat(shared), &V::new(()), site, |()| {
        "this call has no derivative, because it is given a field by `&mut` and again in another argument; \
         pass that field once"
            .into()
    });
    V::new(())
}
