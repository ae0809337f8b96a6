//! Values as generated code holds them: a user's type `T`, spread over the registers of a [`Mode`].
//!
//! A value is a tree whose leaves are primitives or field handles. [`Value::zip`] is the one walk over that
//! tree; loads, stores, merges and reductions are all a [`Zip`].

mod compound;
pub mod op;
mod outline;
pub(crate) mod partials;
pub(crate) mod planes;
mod prim;
mod quaternion;
mod record;
mod vector;

use std::ops::{Deref, DerefMut};

use crate::mode::{Handle, Mode, One, Permission};
pub(crate) use compound::filled;
pub use outline::{Outline, Part, path_to};
pub(crate) use prim::convert;
pub use prim::{Bits, Class, Integer, Prim, Real, Scalar};
pub use quaternion::{DQuat, Quat, Quaternion};
pub use record::{Optional, Record, is_member, no_such_member, retyped};
pub use vector::*;

/// A value of the user's type `T` in mode `M`. It dereferences to a twin of `T` whose members are values
/// too, so `v.x` and `t.0` need no help from the macro.
#[repr(transparent)]
pub struct V<T: Value + ?Sized, M: Mode> {
    __repr: T::Repr<M>,
}

// SAFETY: a value is plain data, or a handle whose cells are only written through atomic-equivalent stores
// (invariant 2 of `mode::view`). The handles that a launch shares between threads have no sink.
unsafe impl<T: Value + ?Sized, M: Mode> Sync for V<T, M> {}

impl<T: Value + ?Sized, M: Mode> V<T, M> {
    #[inline(always)]
    pub fn new(repr: T::Repr<M>) -> Self {
        V { __repr: repr }
    }
}

impl<T: Value + ?Sized, M: Mode> Copy for V<T, M> {}

impl<T: Value + ?Sized, M: Mode> Clone for V<T, M> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Value + ?Sized, M: Mode> Deref for V<T, M> {
    type Target = T::Repr<M>;
    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.__repr
    }
}

impl<T: Value + ?Sized, M: Mode> DerefMut for V<T, M> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.__repr
    }
}

/// A type that can exist inside a kernel.
///
/// # Safety
/// `zip` shows each leaf once, and only leaves that lie inside the values it was given: a leaf's address
/// decides where it is stored in a field.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    note = "kernels work on elements, fields and lists of fields, and have no heap; derive `Element` on a struct or enum of plain values, or `Args` on a struct of fields"
)]
pub unsafe trait Value {
    #[doc(hidden)]
    type Repr<M: Mode>: Copy;
    /// Zero, or a handle to nothing.
    #[doc(hidden)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M>;
    /// Shows `visitor` each leaf of `a` beside the same leaf of `b`.
    #[doc(hidden)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>);
}

/// What [`Value::zip`] does at the leaves.
pub trait Zip<A: Mode, B: Mode> {
    fn leaf<S: Prim>(&mut self, a: &mut V<S, A>, b: &V<S, B>);
    /// A handle is the same in all lanes and is never reassigned, so most walks pass over it.
    #[inline(always)]
    fn handle<H: Handle>(&mut self, _a: &mut H, _b: &H) {}
}

/// A type that fields can hold and kernels can take by value: the [`Scalar`]s, `bool`, vectors, matrices,
/// arrays, tuples and `Option`s of elements, and the structs and enums that [derive](macro@crate::Element) it.
/// There is no other way to implement it.
///
/// ```
/// use fieldloom::prelude::*;
///
/// #[kernel]
/// fn clear<T: Element, const N: usize>(a: &mut Field<T, N>) {
///     for p in a.indices() {
///         a[p] = T::ZERO;
///     }
/// }
///
/// let mut a = Field::filled([3], (7, vec2(1.0f32, 2.0)));
/// clear(&mut a);
/// assert_eq!(a.get([2]), (0, Vec2::ZERO));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an element",
    note = "elements are numbers, `bool`, vectors, matrices, arrays, tuples and `Option`s, and structs or enums with `#[derive(Clone, Copy, Element)]`",
    note = "a field or an `Args` struct cannot be copied or assigned: pass it by `&` or `&mut`, and name it with `let a = &list[0];`"
)]
pub trait Element: Value + Copy + Send + Sync + 'static {
    /// Zero in every component: `false` for `bool`, `None` for an `Option`, and the first variant of an enum.
    const ZERO: Self;
    #[doc(hidden)]
    const MAY_HOLD_RECORD: bool = true;
    #[doc(hidden)]
    const MAY_HOLD_FLOAT: bool = true;
    #[doc(hidden)]
    fn lift(value: Self) -> V<Self, One>;
    #[doc(hidden)]
    fn lower(value: V<Self, One>) -> Self;
    #[doc(hidden)]
    fn outline() -> Outline;
}

/// Gives every lane of `cx` the same value.
#[inline(always)]
pub(crate) fn spread<T: Value + ?Sized, M: Mode, Serial: Mode<Plain = One>>(
    cx: &M,
    value: &V<T, Serial>,
    permission: Permission,
) -> V<T, M> {
    struct Spread<'a, M>(&'a M, Permission);
    impl<M: Mode, Serial: Mode<Plain = One>> Zip<M, Serial> for Spread<'_, M> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, a: &mut V<S, M>, b: &V<S, Serial>) {
            let [value, tangent] = Serial::unpair(*b);
            *a = if const { M::STAGED } {
                self.0.parameter([S::lower(value), if Serial::DUAL { S::lower(tangent) } else { S::ZERO }])
            } else if const { Serial::DUAL } {
                self.0.splat_pair([S::lower(value), S::lower(tangent)])
            } else {
                self.0.splat(S::lower(value))
            };
        }
        #[inline(always)]
        fn handle<H: Handle>(&mut self, a: &mut H, b: &H) {
            *a = b.enter(self.0, self.1);
        }
    }
    let mut out = T::blank(cx);
    T::zip(&mut out, value, &mut Spread(cx, permission));
    out
}

/// Runs a block for each `k` below a constant. Short runs are written out, because a loop would keep the
/// lanes' shape tags in memory, where LLVM cannot fold them.
macro_rules! unrolled {
    ($count:expr, |$k:ident| $body:block) => {
        if const { $count <= 4 } {
            $crate::value::unrolled!(@at 0, $count, $k, $body);
            $crate::value::unrolled!(@at 1, $count, $k, $body);
            $crate::value::unrolled!(@at 2, $count, $k, $body);
            $crate::value::unrolled!(@at 3, $count, $k, $body);
        } else {
            #[allow(clippy::needless_range_loop)]
            for $k in 0..$count $body
        }
    };
    (@at $index:literal, $count:expr, $k:ident, $body:block) => {
        if const { $index < $count } {
            // Through a call, so that the branch that is never taken does not trip the lint on constant indices.
            let $k = $crate::value::opaque($index);
            $body
        }
    };
}
pub(crate) use unrolled;

#[inline(always)]
pub(crate) const fn opaque(index: usize) -> usize {
    index
}
