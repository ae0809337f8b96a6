//! Choosing and interpolating between values.

use crate::func;
use crate::lang::num::{Meet, Num, Times};
use crate::value::{Element, Matrix, Real, Scalar, Vector};

/// A number of type `T`, or a vector or matrix of them: what can be added to its like and scaled by a `T`.
///
/// ```
/// use fieldloom::math::Linear;
/// use fieldloom::prelude::*;
///
/// #[func]
/// fn midpoint<A: Linear<f32>>(a: A, b: A) -> A {
///     (a + b) * 0.5
/// }
///
/// assert_eq!(midpoint(1.0, 2.0), 1.5);
/// assert_eq!(midpoint(Vec2::ZERO, vec2(2.0, 4.0)), vec2(1.0, 2.0));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `{T}`, or a vector or matrix of `{T}`",
    note = "nothing converts by itself: write `as` on a number or `.cast::<T>()` on a vector"
)]
pub trait Linear<T: Scalar>:
    Num<S = T> + Meet<Self, Out = Self> + Meet<T, Out = Self> + Times<T, Out = Self>
{
}

impl<T: Scalar> Linear<T> for T {}
impl<T: Scalar, const N: usize> Linear<T> for Vector<T, N> {}
impl<T: Scalar, const R: usize, const C: usize> Linear<T> for Matrix<T, R, C> {}

/// A [`Linear`] value that `*` multiplies component by component.
#[diagnostic::on_unimplemented(message = "`{Self}` is not `{T}` or a vector of `{T}`")]
pub trait Componentwise<T: Scalar>: Linear<T> + Times<Self, Out = Self> {}

impl<T: Scalar> Componentwise<T> for T {}
impl<T: Scalar, const N: usize> Componentwise<T> for Vector<T, N> {}

/// Returns `on` if `condition` holds, and otherwise `off`. Unlike `if`, it works out both.
#[func]
#[inline(always)]
pub fn select<T: Element>(condition: bool, on: T, off: T) -> T {
    if condition { on } else { off }
}

/// Keeps a number, or each component of a vector or matrix, in `low..=high`. A NaN stays a NaN.
///
/// For bounds that are vectors, use the method: `v.clamp(low, high)`.
///
/// # Panics
/// Unless `low <= high`.
#[func]
pub fn clamp<T: Scalar, A: Linear<T>>(x: A, low: T, high: T) -> A {
    x.clamp(low, high)
}

/// Goes in a straight line from exactly `a` at `t = 0` to exactly `b` at `t = 1`, and beyond them outside that
/// range. `a` and `b` are numbers, vectors or matrices.
#[func]
pub fn lerp<T: Real, A: Linear<T>>(a: A, b: A, t: T) -> A {
    a * (1 - t) + b * t
}

/// Rises smoothly from 0 at `x = low` to 1 at `x = high`, and is level outside that range. For a vector, it
/// acts on each component.
///
/// ```
/// assert_eq!(fieldloom::math::smoothstep(2.0, 4.0, 3.0), 0.5);
/// ```
#[func]
pub fn smoothstep<T: Real, A: Componentwise<T>>(low: T, high: T, x: A) -> A {
    let t = ((x - low) / (high - low)).clamp(0, 1);
    t * t * (t * -2 + 3)
}
