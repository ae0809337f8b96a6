//! The passes over whole fields that a solver is made of.
//!
//! A pass that uses up a product also clears it, so that an operator finds zeros there without a pass for that.

use crate::field::Field;
use crate::kernel;
use crate::lang::num::part;
use crate::lang::pass::Pass;
use crate::math::Linear;
use crate::mode::Mode;
use crate::value::{Real, V, op, unrolled};

/// In a kernel, `inner(a, b)` is the sum of the products of two elements' components.
#[allow(non_camel_case_types)]
struct inner {}

impl inner {
    #[inline(always)]
    fn run<S: Real, T: Linear<S>, M: Mode>(cx: &M, _: impl Pass, a: &V<T, M>, b: &V<T, M>) -> V<S, M> {
        let mut sum = cx.splat(S::ZERO);
        unrolled!(T::LEN, |k| { sum = cx.fuse::<false, S>(part(a, k), part(b, k), sum) });
        sum
    }
}

/// In a kernel, `magnitude(a)` is the greatest size among an element's components. It passes over NaNs.
#[allow(non_camel_case_types)]
struct magnitude {}

impl magnitude {
    #[inline(always)]
    fn run<S: Real, T: Linear<S>, M: Mode>(cx: &M, _: impl Pass, a: &V<T, M>) -> V<S, M> {
        let mut most = cx.splat(S::ZERO);
        unrolled!(T::LEN, |k| {
            most = cx.op::<{ op::MAX }, S>(most, cx.op::<{ op::ABS }, S>(part(a, k), part(a, k), ""), "");
        });
        most
    }
}

/// Returns the greatest magnitude in the new residual.
#[kernel]
pub(super) fn cg_residual<S: Real, T: Linear<S>, const N: usize>(
    b: &Field<T, N>,
    product: &mut Field<T, N>,
    residual: &mut Field<T, N>,
) -> S {
    let mut most = S::ZERO;
    for i in b.indices() {
        let rest = b[i] - product[i];
        residual[i] = rest;
        product[i] = T::ZERO;
        most = most.max(magnitude(rest));
    }
    most
}

/// Returns the square of the new norm.
#[kernel]
pub(super) fn cg_scale<S: Real, T: Linear<S>, const N: usize>(residual: &mut Field<T, N>, by: S) -> S {
    let mut square = S::ZERO;
    for i in residual.indices() {
        let scaled = residual[i] * by;
        residual[i] = scaled;
        square += inner(scaled, scaled);
    }
    square
}

#[kernel]
pub(super) fn cg_dot<S: Real, T: Linear<S>, const N: usize>(a: &Field<T, N>, b: &Field<T, N>) -> S {
    let mut sum = S::ZERO;
    for i in a.indices() {
        sum += inner(a[i], b[i]);
    }
    sum
}

#[kernel]
pub(super) fn cg_turn<S: Real, T: Linear<S>, const N: usize>(
    direction: &mut Field<T, N>,
    kept: S,
    descent: &Field<T, N>,
) {
    for i in direction.indices() {
        direction[i] = direction[i] * kept + descent[i];
    }
}

/// Moves `x` and the residual, each by its own length. Returns the square of the residual's new norm.
#[kernel]
pub(super) fn cg_step<S: Real, T: Linear<S>, const N: usize>(
    x: &mut Field<T, N>,
    direction: &Field<T, N>,
    residual: &mut Field<T, N>,
    product: &mut Field<T, N>,
    lengths: (S, S),
) -> S {
    let mut square = S::ZERO;
    for i in x.indices() {
        x[i] = direction[i] * lengths.0 + x[i];
        let rest = residual[i] - product[i] * lengths.1;
        residual[i] = rest;
        product[i] = T::ZERO;
        square += inner(rest, rest);
    }
    square
}
