//! How one function serves as an operation and as its own pullback.
//!
//! Every operator, method and `#[func]` takes a [`Pass`]. Given a site, it runs forward. Given a [`Back`], it
//! takes the adjoint of its result, gives each operand its share, and returns nothing of use. So a call and its
//! pullback are the same call to rustc, which then reports a user's mistake in it once.
//!
//! For the same reason a slot fits any type. The call itself proves that the types agree, and the test here
//! folds away.

use super::adjoint::{add_adjoint, emptied, take_local, zero_adjoint};
use super::place::Slot;
use crate::mode::{Mode, Site};
use crate::value::{V, Value};

pub trait Pass: Sized {
    const BACK: bool;
    type Slots: Slots;
    fn site(&self) -> Site;
    /// The adjoint of the result, and then one for each operand.
    fn slots(self) -> Self::Slots;
}

impl Pass for Site {
    const BACK: bool = false;
    type Slots = ();

    #[inline(always)]
    fn site(&self) -> Site {
        self
    }

    #[inline(always)]
    fn slots(self) {}
}

pub struct Back<L>(pub Site, pub L);

impl<L: Slots> Pass for Back<L> {
    const BACK: bool = true;
    type Slots = L;

    #[inline(always)]
    fn site(&self) -> Site {
        self.0
    }

    #[inline(always)]
    fn slots(self) -> L {
        self.1
    }
}

/// A list of adjoints, as `(first, (second, ()))`. Past its end, none is wanted.
pub trait Slots {
    type First: Adjoint;
    type Rest: Slots;
    fn split(self) -> (Self::First, Self::Rest);
}

impl Slots for () {
    type First = ();
    type Rest = ();

    #[inline(always)]
    fn split(self) -> ((), ()) {
        ((), ())
    }
}

impl<First: Adjoint, Rest: Slots> Slots for (First, Rest) {
    type First = First;
    type Rest = Rest;

    #[inline(always)]
    fn split(self) -> Self {
        self
    }
}

/// Names the slots of a pass, in order.
macro_rules! slots {
    ($pass:ident => $($slot:ident),*) => {
        let _rest = $crate::lang::pass::Pass::slots($pass);
        $(#[allow(unused_mut)] let (mut $slot, _rest) = $crate::lang::pass::Slots::split(_rest);)*
    };
}
pub(crate) use slots;

/// Where the adjoint of one operand, `value`, is kept.
pub trait Adjoint {
    /// Zero in the operand's numbers, and the gradients of its fields.
    #[inline(always)]
    fn zero<T: Value + ?Sized, M: Mode>(&mut self, cx: &M, value: &V<T, M>) -> V<T, M> {
        zero_adjoint(cx, value)
    }
    /// Moves out what has been gathered, for an operand that was overwritten.
    #[inline(always)]
    fn take<T: Value + ?Sized, M: Mode>(&mut self, cx: &M, value: &V<T, M>) -> V<T, M> {
        zero_adjoint(cx, value)
    }
    #[inline(always)]
    fn give<T: Value + ?Sized, M: Mode>(&mut self, _cx: &M, _share: &V<T, M>) {}
    /// The adjoint of a result.
    #[inline(always)]
    fn seed<T: Value, M: Mode>(&mut self, cx: &M) -> V<T, M> {
        self.take(cx, &T::blank(cx))
    }
}

/// Nobody wants it.
impl Adjoint for () {}

impl<U: Value + ?Sized, N: Mode> Adjoint for &mut V<U, N> {
    #[inline(always)]
    fn zero<T: Value + ?Sized, M: Mode>(&mut self, cx: &M, _: &V<T, M>) -> V<T, M> {
        emptied(cx, known(*self))
    }

    #[inline(always)]
    fn take<T: Value + ?Sized, M: Mode>(&mut self, cx: &M, _: &V<T, M>) -> V<T, M> {
        take_local(cx, known(*self))
    }

    #[inline(always)]
    fn give<T: Value + ?Sized, M: Mode>(&mut self, cx: &M, share: &V<T, M>) {
        add_adjoint(cx, known::<_, V<T, M>>(*self), share);
    }
}

/// The last step of a place with an index, which may be a cell of a gradient.
pub struct Placed<'a, P: Slot, M: Mode>(pub &'a M, pub &'a mut V<P, M>);

impl<P: Slot, N: Mode> Adjoint for Placed<'_, P, N> {
    #[inline(always)]
    fn zero<T: Value + ?Sized, M: Mode>(&mut self, cx: &M, value: &V<T, M>) -> V<T, M> {
        emptied(cx, &if P::IN_FIELD { *value } else { *known(&mut P::read(self.0, self.1)) })
    }

    #[inline(always)]
    fn take<T: Value + ?Sized, M: Mode>(&mut self, _: &M, _: &V<T, M>) -> V<T, M> {
        *known(&mut P::take_adjoint(self.0, self.1))
    }

    #[inline(always)]
    fn give<T: Value + ?Sized, M: Mode>(&mut self, _: &M, share: &V<T, M>) {
        P::add_adjoint(self.0, self.1, known(&mut { *share }));
    }
}

/// `value`, whose type is known to be `B`.
#[inline(always)]
pub(super) fn known<A: Plain, B: Plain>(value: &mut A) -> &mut B {
    #[inline]
    fn check<A, B>() {
        assert!(typeid::of::<A>() == typeid::of::<B>(), "fieldloom bug: an adjoint of another type");
    }
    check::<A, B>();
    // SAFETY: the two types are one up to lifetimes, on which nothing in a value depends.
    unsafe { &mut *std::ptr::from_mut(value).cast() }
}

/// Holds no reference, whatever lifetimes its type names.
pub(super) trait Plain {}
impl<T: Value + ?Sized, M: Mode> Plain for V<T, M> {}
