//! Literals, constants and the values that the macro builds itself.

use super::num::Num;
use super::ranges::Local;
use crate::mode::{Mode, One, scoped};
use crate::value::{Element, Prim, Real, Scalar, V, Value, Zip, filled};

/// A constant of the host.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn constant<T: Element, M: Mode>(cx: &M, value: T) -> V<T, M> {
    struct Splat<'a, M>(&'a M);
    impl<M: Mode> Zip<M, One> for Splat<'_, M> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, to: &mut V<S, M>, from: &V<S, One>) {
            *to = self.0.splat(S::lower(*from));
        }
    }
    scoped!(cx, {
        let mut constant = T::blank(cx);
        T::zip(&mut constant, &T::lift(value), &mut Splat(cx));
        constant
    })
}

/// A variable that is assigned before it is read.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn unset<T: Element, M: Mode>(cx: &M) -> V<T, M> {
    T::blank(cx)
}

/// A float literal, which the macro writes once for each width so that it is rounded only once.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn float<T: Real, M: Mode>(cx: &M, narrow: f32, wide: f64) -> V<T, M> {
    cx.splat(narrow_or_wide(narrow, wide))
}

#[inline(always)]
fn narrow_or_wide<T: Prim>(narrow: f32, wide: f64) -> T {
    if size_of::<T>() == 4 { T::of_f32(narrow) } else { T::of_f64(wide) }
}

/// A float literal beside `other`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn float_like<T: Num<S: Real>, M: Mode>(cx: &M, _other: &V<T, M>, narrow: f32, wide: f64) -> V<T::S, M> {
    float(cx, narrow, wide)
}

const fn fits<T: Prim>(value: i128) -> bool {
    let bits = 8 * size_of::<T>() as u32;
    if T::IS_FLOAT {
        true
    } else if T::IS_SIGNED {
        -(1 << (bits - 1)) <= value && value < 1 << (bits - 1)
    } else {
        0 <= value && value < 1 << bits
    }
}

/// An integer literal, as any number.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn int<const VALUE: i128, T: Scalar, M: Mode>(cx: &M) -> V<T, M> {
    const { assert!(fits::<T>(VALUE), "a literal is out of range for the type that it takes") };
    cx.splat(if T::IS_FLOAT { narrow_or_wide(VALUE as f32, VALUE as f64) } else { T::decode(VALUE as u64) })
}

/// An integer literal beside `other`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn int_like<const VALUE: i128, T: Num<S: Scalar>, M: Mode>(cx: &M, _other: &V<T, M>) -> V<T::S, M> {
    int::<VALUE, T::S, M>(cx)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn array<T: Value, const N: usize, M: Mode>(_: &M, items: [V<T, M>; N]) -> V<[T; N], M> {
    V::new(items)
}

/// `[item; N]`
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn repeat<const N: usize, T: Element, M: Mode>(_: &M, item: &V<T, M>) -> V<[T; N], M> {
    V::new(filled(*item))
}

/// A tuple of values, which knows the type that it stands for.
pub trait Tuple<M: Mode> {
    type Of: Value;
    fn build(self, cx: &M) -> V<Self::Of, M>;
}

macro_rules! tuples {
    () => {
        tuples!(@one);
    };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($t:ident)*) => {
        impl<M: Mode, $($t: Value),*> Tuple<M> for ($(V<$t, M>,)*) {
            type Of = ($($t,)*);
            #[inline(always)]
            fn build(self, _: &M) -> V<Self::Of, M> {
                V::new(self)
            }
        }
    };
}
tuples!(A B C D E F G H I J K L);

/// What `let` binds. A field is refused: under a second name, it would escape the macro's race rules.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn bind<T: Local, M: Mode>(value: &V<T, M>) -> V<T, M> {
    *value
}

/// What `=` assigns. A field is refused: it is the same in all lanes.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn assigned<T: Element, M: Mode>(value: &V<T, M>) -> V<T, M> {
    *value
}
