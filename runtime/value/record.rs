//! Structs and enums as values.
//!
//! An enum is a tag and the members of all its variants side by side, since lanes may hold different variants
//! at once. The members of the other variants are zero, so equal values have equal leaves.
//!
//! A macro cannot tell what the path in `Glass { ior }` names. So it hands over the user's own pattern as a
//! closure, which is tried on a sample of each variant. Nothing there depends on data, and LLVM folds it away.

use std::any::TypeId;

use super::{Element, Outline, Part, V, Value, Zip};
use crate::mode::{Mode, One};

/// An element that has named members or variants. A struct has one variant.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a struct or an enum that kernels know",
    note = "put `#[derive(Clone, Copy, Element)]` on the type"
)]
pub trait Record: Element {
    /// The number of the variant that `test` accepts.
    fn variant(test: impl Fn(&Self) -> bool) -> u32;
    fn is<M: Mode>(cx: &M, value: &V<Self, M>, variant: u32) -> V<bool, M>;
    /// The number, among the members of all variants, of the one that `pick` gives.
    fn position<U: Element>(pick: impl Fn(&Self) -> Option<&U>) -> usize;
    fn member<U: Element, M: Mode>(value: &mut V<Self, M>, position: usize) -> &mut V<U, M>;
}

/// Whether `picked` is `member`. Members of no size may share an address, and are then alike if their types are.
#[inline(always)]
pub fn is_member<A: Element, U: Element>(member: &A, picked: &U) -> bool {
    TypeId::of::<A>() == TypeId::of::<U>() && std::ptr::addr_eq(member, picked)
}

/// `value`, whose type is known to be `U`.
#[inline(always)]
pub fn retyped<A: Element, U: Element, M: Mode>(value: &mut V<A, M>) -> &mut V<U, M> {
    if TypeId::of::<A>() != TypeId::of::<U>() {
        no_such_member()
    }
    // SAFETY: the two types are one.
    unsafe { &mut *std::ptr::from_mut(value).cast() }
}

#[cold]
pub fn no_such_member() -> ! {
    unreachable!("fieldloom bug: a pattern names no member or variant of its type")
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Optional<T: Element, M: Mode> {
    pub(crate) value: V<T, M>,
    pub(crate) some: V<bool, M>,
}

// SAFETY: each member is walked once.
unsafe impl<T: Element> Value for Option<T> {
    type Repr<M: Mode> = Optional<T, M>;

    #[inline(always)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M> {
        V::new(Optional { value: T::blank(cx), some: cx.splat(false) })
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        T::zip(&mut a.value, &b.value, visitor);
        visitor.leaf(&mut a.some, &b.some);
    }
}

impl<T: Element> Element for Option<T> {
    const ZERO: Self = None;

    #[inline(always)]
    fn lift(value: Self) -> V<Self, One> {
        V::new(Optional { value: T::lift(value.unwrap_or(T::ZERO)), some: V::new(value.is_some()) })
    }

    #[inline(always)]
    fn lower(value: V<Self, One>) -> Self {
        value.some.then_some(T::lower(value.value))
    }

    fn outline() -> Outline {
        let members = vec![Part::of::<Self, T>(".value", |option| &option.value)];
        Outline::Enum { variants: 2, tag: Part::of::<Self, bool>(".is_some", |option| &option.some), members }
    }
}

impl<T: Element> Record for Option<T> {
    #[inline(always)]
    fn variant(test: impl Fn(&Self) -> bool) -> u32 {
        u32::from(!test(&None))
    }

    #[inline(always)]
    fn is<M: Mode>(cx: &M, value: &V<Self, M>, variant: u32) -> V<bool, M> {
        if variant == 1 { value.some } else { cx.op::<{ super::op::NOT }, bool>(value.some, value.some, "") }
    }

    #[inline(always)]
    fn position<U: Element>(_: impl Fn(&Self) -> Option<&U>) -> usize {
        0
    }

    #[inline(always)]
    fn member<U: Element, M: Mode>(value: &mut V<Self, M>, _: usize) -> &mut V<U, M> {
        retyped(&mut value.value)
    }
}
