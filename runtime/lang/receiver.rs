//! How a method call finds its method and hands over its receiver.
//!
//! `x.sqrt()` becomes `probe(&x).sqrt_in_kernel(cx, site, &x)`. The probe is a plain value of the user's own
//! type, so rustc's method lookup decides between the runtime's traits, a `#[func] impl` and a `#[func] trait`.

use std::marker::PhantomData;
use std::ops::Deref;

use super::place::{Slot, Writes};
use crate::field::Field;
use crate::launch::Arg;
use crate::mode::Mode;
use crate::value::{Element, V, Value};

/// Something that methods can be called on.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no methods in a kernel",
    note = "if it is an `Args` struct that holds a `&mut`, write `Type::method(value, ..)`"
)]
pub trait Receiver: Value {
    type Probe;
    const PROBE: Self::Probe;
}

impl<T: Element> Receiver for T {
    type Probe = T;
    const PROBE: T = T::ZERO;
}

/// The probe of a field, a list or a range.
pub struct Borrowed<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> Borrowed<T> {
    pub(super) const NEW: Self = Borrowed(PhantomData);
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn probe<T: Receiver + ?Sized, M: Mode>(_: &V<T, M>) -> T::Probe {
    T::PROBE
}

/// Ends a probe without running the user's `Drop`.
#[inline(always)]
pub fn discard<T>(probe: T) {
    std::mem::forget(probe);
}

/// A member of the probe of an `Args` struct.
pub trait Hollow: Sized {
    const HOLLOW: Self;
}

impl<T: Element> Hollow for T {
    const HOLLOW: T = T::ZERO;
}

impl<T: Element, const N: usize> Hollow for Field<T, N> {
    const HOLLOW: Self = Field::HOLLOW;
}

impl<T: Element, const N: usize, const K: usize> Hollow for [Field<T, N>; K] {
    const HOLLOW: Self = [const { Field::HOLLOW }; K];
}

impl<E> Hollow for Vec<E> {
    const HOLLOW: Self = Vec::new();
}

/// What a member that is a `&` refers to in a probe.
pub trait HollowRef<'a>: 'a {
    const REFERENCE: &'a Self;
}

impl<'a, T: Element, const N: usize> HollowRef<'a> for Field<T, N> {
    const REFERENCE: &'a Self = &Field::HOLLOW;
}

impl<'a, E: 'a> HollowRef<'a> for [E] {
    const REFERENCE: &'a Self = &[];
}

impl<'a, E: 'a> HollowRef<'a> for Vec<E> {
    const REFERENCE: &'a Self = &Vec::new();
}

/// What a type needs to implement a `#[func] trait`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot implement a `#[func] trait`",
    note = "derive `Element` on a struct of plain values, or `Args` on one that holds fields"
)]
pub trait Behaviour: Arg + Receiver<Probe = Self> + Slot<Held = Self> + Writes<Self> + Sized {}
impl<T: Arg + Receiver<Probe = T> + Slot<Held = T> + Writes<T>> Behaviour for T {}

/// A copy of a receiver that could be written. Only the method knows whether it takes `&mut self`: one that
/// does opens the copy, which is then put back, and any other takes it through `Deref`.
pub struct Lent<Root: ?Sized, P: Slot, M: Mode> {
    pub value: V<P::Held, M>,
    pub opened: bool,
    root: PhantomData<Root>,
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn lend<Root: Value + ?Sized, P: Slot, M: Mode>(
    cx: &M,
    _: &V<Root, M>,
    slot: &V<P, M>,
) -> Lent<Root, P, M> {
    Lent { value: P::read(cx, slot), opened: false, root: PhantomData }
}

impl<Root: ?Sized, P: Slot, M: Mode> Deref for Lent<Root, P, M> {
    type Target = V<P::Held, M>;
    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.value
    }
}

#[diagnostic::on_unimplemented(
    message = "this method takes `&mut self`, but this `{T}` cannot be changed here",
    label = "cannot be changed",
    note = "a local must be `mut`, and be declared inside the parallel loop that changes it; a field must be `&mut`",
    note = "if the method is named like one of a number or a vector, write `(&mut x).method(..)`",
    note = "in an argument of another method of the same value, call it first and name the result with `let`"
)]
pub trait Lend<T: Value, M: Mode> {
    fn open(&mut self) -> &mut V<T, M>;
}

impl<Root: Writes<P> + ?Sized, P: Slot<Held = T>, T: Value, M: Mode> Lend<T, M> for &mut Lent<Root, P, M> {
    #[inline(always)]
    fn open(&mut self) -> &mut V<T, M> {
        self.opened = true;
        &mut self.value
    }
}

/// The bound of the method that a call falls back on if its receiver has none of that name. Nothing meets it.
#[diagnostic::on_unimplemented(
    message = "`{T}` has no method of this name that a kernel can call",
    label = "not a `#[func]`",
    note = "put `#[func]` on the `impl` or `trait` that has the method, and import the trait"
)]
pub trait HasMethod<T: ?Sized> {}
