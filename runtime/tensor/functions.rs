//! The language's operators and methods, as functions that an expression can name.

use std::marker::PhantomData;

use super::extremes::extreme;
use crate::lang::arith;
use crate::lang::func::{Count, Func};
use crate::lang::methods::{NumberMethods, ScalarMethods};
use crate::lang::num::{Meet, Num, Times};
use crate::lang::pass::Pass;
use crate::math;
use crate::mode::Mode;
use crate::value::{Bits, Element, Prim, Real, Scalar, V, op};

macro_rules! functions {
    (|$cx:ident, $pass:ident, $x:ident| $(
        $kind:ident $name:literal $count:literal [$($generics:tt)*] $arguments:ty => $out:ty = $call:expr;
    )*) => { $(
        pub struct $kind;

        impl<$($generics)*> Func<$arguments> for $kind {
            type Out = $out;
            type Arity = Count<$count>;
            const NAME: &'static str = $name;

            #[inline(always)]
            fn call<M: Mode, P: Pass>($cx: &M, $pass: P, $x: &V<$arguments, M>) -> V<$out, M> {
                $call
            }
        }
    )* };
}

functions! { |cx, pass, x|
    Add "+" 2 [A: Meet<B, Out: Num<S: Scalar>>, B: Element] (A, B) => A::Out = arith::add(cx, pass, &x.0, &x.1);
    Sub "-" 2 [A: Meet<B, Out: Num<S: Scalar>>, B: Element] (A, B) => A::Out = arith::sub(cx, pass, &x.0, &x.1);
    Mul "*" 2 [A: Times<B>, B: Element] (A, B) => A::Out = arith::mul(cx, pass, &x.0, &x.1);
    Div "/" 2 [A: Meet<B, Out: Num<S: Scalar>>, B: Element] (A, B) => A::Out = arith::div(cx, pass, &x.0, &x.1);
    Rem "%" 2 [A: Meet<B, Out: Num<S: Scalar>>, B: Element] (A, B) => A::Out = arith::rem(cx, pass, &x.0, &x.1);
    BitAnd "&" 2 [A: Meet<B, Out: Num<S: Bits>>, B: Element] (A, B) => A::Out = arith::bitand(cx, pass, &x.0, &x.1);
    BitOr "|" 2 [A: Meet<B, Out: Num<S: Bits>>, B: Element] (A, B) => A::Out = arith::bitor(cx, pass, &x.0, &x.1);
    BitXor "^" 2 [A: Meet<B, Out: Num<S: Bits>>, B: Element] (A, B) => A::Out = arith::bitxor(cx, pass, &x.0, &x.1);
    Neg "-" 1 [A: Num<S: Scalar>] A => A = arith::neg(cx, pass, x);
    Not "!" 1 [A: Num<S: Bits>] A => A = arith::not(cx, pass.site(), x);

    Less "less" 2 [A: Prim] (A, A) => bool = arith::lt(cx, pass.site(), &x.0, &x.1);
    LessEqual "less_equal" 2 [A: Prim] (A, A) => bool = arith::le(cx, pass.site(), &x.0, &x.1);
    Greater "greater" 2 [A: Prim] (A, A) => bool = arith::gt(cx, pass.site(), &x.0, &x.1);
    GreaterEqual "greater_equal" 2 [A: Prim] (A, A) => bool = arith::ge(cx, pass.site(), &x.0, &x.1);
    Equal "equal" 2 [A: Element + PartialEq] (A, A) => bool = arith::eq(cx, pass.site(), &x.0, &x.1);
    NotEqual "not_equal" 2 [A: Element + PartialEq] (A, A) => bool = arith::ne(cx, pass.site(), &x.0, &x.1);
    IsNan "is_nan" 1 [A: Real] A => bool = A::ZERO.is_nan_in_kernel(cx, pass, x);
    IsFinite "is_finite" 1 [A: Real] A => bool = A::ZERO.is_finite_in_kernel(cx, pass, x);
    IsInfinite "is_infinite" 1 [A: Real] A => bool = A::ZERO.is_infinite_in_kernel(cx, pass, x);
    Select "select" 3 [A: Element] ((bool, A), A) => A = math::select::run(cx, pass, &x.0.0, &x.0.1, &x.1);

    Minimum "minimum" 2 [A: Meet<B>, B: Element] (A, B) => A::Out = extreme::<{ op::MIN }, A, B, M, P>(cx, pass, x);
    Maximum "maximum" 2 [A: Meet<B>, B: Element] (A, B) => A::Out = extreme::<{ op::MAX }, A, B, M, P>(cx, pass, x);
    Abs "abs" 1 [A: Num<S: Scalar>] A => A = A::ZERO.abs_in_kernel(cx, pass, x);
    Signum "signum" 1 [A: Num<S: Scalar>] A => A = A::ZERO.signum_in_kernel(cx, pass, x);
    Powi "powi" 2 [A: Num<S: Real>] (A, i32) => A = A::ZERO.powi_in_kernel(cx, pass, &x.0, &x.1);
    Powf "powf" 2 [A: Num<S: Real> + Meet<B, Out = A>, B: Element] (A, B) => A = A::ZERO.powf_in_kernel(cx, pass, &x.0, &x.1);
    Atan2 "atan2" 2 [A: Num<S: Real> + Meet<B, Out = A>, B: Element] (A, B) => A = A::ZERO.atan2_in_kernel(cx, pass, &x.0, &x.1);
    Hypot "hypot" 2 [A: Num<S: Real> + Meet<B, Out = A>, B: Element] (A, B) => A = A::ZERO.hypot_in_kernel(cx, pass, &x.0, &x.1);
    Log "log" 2 [A: Num<S: Real> + Meet<B, Out = A>, B: Element] (A, B) => A = A::ZERO.log_in_kernel(cx, pass, &x.0, &x.1);
    Copysign "copysign" 2 [A: Num<S: Real> + Meet<B, Out = A>, B: Element] (A, B) => A =
        A::ZERO.copysign_in_kernel(cx, pass, &x.0, &x.1);
    Clamp "clamp" 3 [A: Num<S: Scalar> + Meet<B, Out = A> + Meet<C, Out = A>, B: Element, C: Element] ((A, B), C) => A =
        A::ZERO.clamp_in_kernel(cx, pass, &x.0.0, &x.0.1, &x.1);
}

/// Calls a macro with the methods of floats that take no other argument.
macro_rules! float_methods {
    ($then:ident!($($first:tt)*)) => {
        $then!($($first)*
            floor Floor floor_in_kernel, ceil Ceil ceil_in_kernel, trunc Trunc trunc_in_kernel,
            round Round round_in_kernel, fract Fract fract_in_kernel, recip Recip recip_in_kernel,
            sqrt Sqrt sqrt_in_kernel, rsqrt Rsqrt rsqrt_in_kernel, cbrt Cbrt cbrt_in_kernel,
            exp Exp exp_in_kernel, exp2 Exp2 exp2_in_kernel, exp_m1 ExpM1 exp_m1_in_kernel,
            ln Ln ln_in_kernel, ln_1p Ln1p ln_1p_in_kernel, log2 Log2 log2_in_kernel, log10 Log10 log10_in_kernel,
            sin Sin sin_in_kernel, cos Cos cos_in_kernel, tan Tan tan_in_kernel,
            asin Asin asin_in_kernel, acos Acos acos_in_kernel, atan Atan atan_in_kernel,
            sinh Sinh sinh_in_kernel, cosh Cosh cosh_in_kernel, tanh Tanh tanh_in_kernel,
            asinh Asinh asinh_in_kernel, acosh Acosh acosh_in_kernel, atanh Atanh atanh_in_kernel,
            round_ties_even RoundTiesEven round_ties_even_in_kernel,
            to_degrees ToDegrees to_degrees_in_kernel, to_radians ToRadians to_radians_in_kernel
        );
    };
}
pub(super) use float_methods;

macro_rules! of_floats {
    ($($name:ident $kind:ident $method:ident),*) => {
        functions!(|cx, pass, x| $($kind "map" 1 [A: Num<S: Real>] A => A = A::ZERO.$method(cx, pass, x);)*);
    };
}
float_methods!(of_floats!());

pub struct Cast<D>(PhantomData<D>);

impl<A: Num, D: Scalar> Func<A> for Cast<D> {
    type Out = A::With<D>;
    type Arity = Count<1>;
    const NAME: &'static str = "cast";

    #[inline(always)]
    fn call<M: Mode, P: Pass>(cx: &M, pass: P, x: &V<A, M>) -> V<Self::Out, M> {
        A::ZERO.cast_in_kernel::<D, M, P>(cx, pass, x)
    }
}
