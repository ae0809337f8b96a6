//! The methods of numbers, which vectors and matrices apply to each component.

use super::adjoint::gather;
use super::arith::{self, Castable, binary, unary};
use super::num::{Meet, Num, componentwise, part};
use super::pass::{Back, Pass};
use super::pullback::{pullback, shares};
use super::scalar;
use crate::mode::Mode;
use crate::value::partials::scaled;
use crate::value::{Element, Integer, Prim, Real, Scalar, V, Value, op, unrolled};

pub trait ArrayMethods<const N: usize>: Sized {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn len_in_kernel<T: Value, M: Mode>(self, cx: &M, _: impl Pass, _: &V<[T; N], M>) -> V<usize, M> {
        cx.splat(N)
    }
}

impl<T, const N: usize> ArrayMethods<N> for [T; N] {}

/// Methods that are one primitive operation.
macro_rules! primitive {
    ($bound:ident: $($name:ident $op:ident),*; $($name2:ident $op2:ident),*) => {
        $(
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $name<M: Mode, P: Pass>(self, cx: &M, pass: P, x: &V<Self, M>) -> V<Self, M>
            where
                Self::S: $bound,
            {
                unary::<{ op::$op }, Self, M, P>(cx, pass, x)
            }
        )*
        $(
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $name2<B: Element, M: Mode, P: Pass>(self, cx: &M, pass: P, x: &V<Self, M>, y: &V<B, M>) -> V<Self, M>
            where
                Self: Meet<B, Out = Self>,
                Self::S: $bound,
            {
                binary::<{ op::$op2 }, Self, B, M, P>(cx, pass, x, y)
            }
        )*
    };
}

/// Methods that are a `#[func]` of `scalar`. An argument of type `Like` is a scalar or has the shape
/// of the receiver.
macro_rules! derived {
    ($($bound:ident: $name:ident($($like:ident: $t:ident),* $(; $plain:ident: $type:ty)?) = $func:ident;)*) => { $(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name<$($t: Element,)* M: Mode, P: Pass>(
            self,
            cx: &M,
            pass: P,
            x: &V<Self, M>,
            $($like: &V<$t, M>,)*
            $($plain: &V<$type, M>)?
        ) -> V<Self, M>
        where
            $(Self: Meet<$t, Out = Self>,)*
            Self::S: $bound,
        {
            if P::BACK {
                return pullback!(cx, pass, Self::S, |d: Self, dx of x in first $(, share of $like in second)*| {
                    unrolled!(Self::LEN, |k| {
                        let rest = ($(<Self as Meet<$t>>::right_mut(&mut share, k), ())*);
                        let back = Back("", (&mut part(&d, k), (Self::component_mut(&mut dx, k), rest)));
                        scalar::$func::run(cx, back, &part(x, k), $(&<Self as Meet<$t>>::right($like, k),)* $($plain)?);
                    });
                });
            }
            componentwise!(inline cx, Self, |k| {
                scalar::$func::run(cx, "", &part(x, k), $(&<Self as Meet<$t>>::right($like, k),)* $($plain)?)
            })
        }
    )* };
}

pub trait NumberMethods: Num {
    primitive!(Scalar: abs_in_kernel ABS, signum_in_kernel SIGNUM; min_in_kernel MIN, max_in_kernel MAX);

    primitive!(Real:
        floor_in_kernel FLOOR, ceil_in_kernel CEIL, trunc_in_kernel TRUNC, round_in_kernel ROUND,
        round_ties_even_in_kernel ROUND_TIES_EVEN, sqrt_in_kernel SQRT, rsqrt_in_kernel RSQRT,
        cbrt_in_kernel CBRT, exp_in_kernel EXP, exp2_in_kernel EXP2, exp_m1_in_kernel EXP_M1, ln_in_kernel LN,
        ln_1p_in_kernel LN_1P, log2_in_kernel LOG2, log10_in_kernel LOG10, sin_in_kernel SIN, cos_in_kernel COS,
        tan_in_kernel TAN, asin_in_kernel ASIN, acos_in_kernel ACOS, atan_in_kernel ATAN, sinh_in_kernel SINH,
        cosh_in_kernel COSH, tanh_in_kernel TANH, asinh_in_kernel ASINH, acosh_in_kernel ACOSH,
        atanh_in_kernel ATANH;
        copysign_in_kernel COPYSIGN, hypot_in_kernel HYPOT, powf_in_kernel POWF, atan2_in_kernel ATAN2
    );

    primitive!(Integer:
        swap_bytes_in_kernel SWAP_BYTES, reverse_bits_in_kernel REVERSE_BITS;
        wrapping_add_in_kernel WRAPPING_ADD, wrapping_sub_in_kernel WRAPPING_SUB,
        wrapping_mul_in_kernel WRAPPING_MUL, saturating_add_in_kernel SATURATING_ADD,
        saturating_sub_in_kernel SATURATING_SUB, saturating_mul_in_kernel SATURATING_MUL
    );

    derived! {
        Real: fract_in_kernel() = fract;
        Real: recip_in_kernel() = recip;
        Real: to_degrees_in_kernel() = to_degrees;
        Real: to_radians_in_kernel() = to_radians;
        Real: powi_in_kernel(; n: i32) = powi;
        Real: log_in_kernel(base: B) = log;
        Integer: pow_in_kernel(; n: u32) = pow;
        Integer: wrapping_pow_in_kernel(; n: u32) = wrapping_pow;
        Integer: wrapping_neg_in_kernel() = wrapping_neg;
        Integer: wrapping_abs_in_kernel() = wrapping_abs;
        Integer: wrapping_shl_in_kernel(; n: u32) = wrapping_shl;
        Integer: wrapping_shr_in_kernel(; n: u32) = wrapping_shr;
        Integer: rotate_left_in_kernel(; n: u32) = rotate_left;
        Integer: rotate_right_in_kernel(; n: u32) = rotate_right;
    }

    /// Faults as Rust does if the bounds are out of order.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn clamp_in_kernel<A: Element, B: Element, M: Mode, P: Pass>(
        self,
        cx: &M,
        pass: P,
        x: &V<Self, M>,
        low: &V<A, M>,
        high: &V<B, M>,
    ) -> V<Self, M>
    where
        Self: Meet<A, Out = Self> + Meet<B, Out = Self>,
        Self::S: Scalar,
    {
        if P::BACK {
            return pullback!(cx, pass, Self::S, |d: Self, dx of x in first, dlow of low in second, dhigh of high in third| {
                unrolled!(Self::LEN, |k| {
                    let (x, low) = (part(x, k), <Self as Meet<A>>::right(low, k));
                    let (raised, high) = (cx.op::<{ op::MAX }, _>(x, low, ""), <Self as Meet<B>>::right(high, k));
                    let [rest, of_high] = shares::<{ op::MIN }, _, M>(cx, raised, high, part(&d, k));
                    let [of_x, of_low] = shares::<{ op::MAX }, _, M>(cx, x, low, rest);
                    gather(cx, Self::component_mut(&mut dx, k), of_x);
                    gather(cx, <Self as Meet<A>>::right_mut(&mut dlow, k), of_low);
                    gather(cx, <Self as Meet<B>>::right_mut(&mut dhigh, k), of_high);
                });
            });
        }
        let site = pass.site();
        componentwise!(cx, Self, long: true, |k| {
            let (x, low, high) =
                (part(x, k), <Self as Meet<A>>::right(low, k), <Self as Meet<B>>::right(high, k));
            let disordered = arith::not(cx, site, &arith::le(cx, site, &low, &high));
            cx.fault_if::<(Self::S, Self::S)>(disordered, &V::new((low, high)), site, |(low, high)| {
                format!("`clamp` needs min <= max, but min is {low} and max is {high}")
            });
            if const { !Self::S::IS_FLOAT || M::DUAL } {
                // For a tangent, these two split a tie as the pullback does.
                let within = cx.op::<{ op::MIN }, _>(cx.op::<{ op::MAX }, _>(x, low, site), high, site);
                if const { M::DUAL } {
                    cx.select(cx.compare::<{ op::EQ }, _>(x, x), within, x)
                } else {
                    within
                }
            } else {
                // Unlike `min` and `max`, this keeps a NaN.
                let x = cx.select(arith::lt(cx, site, &x, &low), low, x);
                cx.select(arith::gt(cx, site, &x, &high), high, x)
            }
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn mul_add_in_kernel<A: Element, B: Element, M: Mode, P: Pass>(
        self,
        cx: &M,
        pass: P,
        x: &V<Self, M>,
        a: &V<A, M>,
        b: &V<B, M>,
    ) -> V<Self, M>
    where
        Self: Meet<A, Out = Self> + Meet<B, Out = Self>,
        Self::S: Real,
    {
        if P::BACK {
            return pullback!(cx, pass, Self::S, |d: Self, dx of x in first, da of a in second, db of b in third| {
                unrolled!(Self::LEN, |k| {
                    let (d, a) = (part(&d, k), <Self as Meet<A>>::right(a, k));
                    gather(cx, Self::component_mut(&mut dx, k), cx.times(d, a));
                    gather(cx, <Self as Meet<A>>::right_mut(&mut da, k), cx.times(d, part(x, k)));
                    gather(cx, <Self as Meet<B>>::right_mut(&mut db, k), d);
                });
            });
        }
        componentwise!(cx, Self, |k| {
            cx.fuse::<true, _>(part(x, k), <Self as Meet<A>>::right(a, k), <Self as Meet<B>>::right(b, k))
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn rem_euclid_in_kernel<B: Element, M: Mode, P: Pass>(
        self,
        cx: &M,
        pass: P,
        x: &V<Self, M>,
        y: &V<B, M>,
    ) -> V<Self, M>
    where
        Self: Meet<B, Out = Self>,
        Self::S: Scalar,
    {
        let site = pass.site();
        if P::BACK {
            return pullback!(cx, pass, Self::S, |d: Self, dx of x in first, dy of y in second| {
                let rest = self.rem_euclid_in_kernel(cx, site, x, y);
                unrolled!(Self::LEN, |k| {
                    let at = [part(x, k), Self::right(y, k), part(&rest, k)];
                    gather(cx, Self::component_mut(&mut dx, k), part(&d, k));
                    gather(cx, Self::right_mut(&mut dy, k), scaled::<{ op::REM }, true, _, M>(cx, at, part(&d, k)));
                });
            });
        }
        let rest = arith::rem(cx, site, x, y);
        componentwise!(cx, Self, |k| {
            let (rest, y, zero) = (part(&rest, k), Self::right(y, k), cx.splat(Element::ZERO));
            let raised = if const { Self::S::IS_FLOAT } {
                cx.op::<{ op::ADD }, _>(rest, cx.op::<{ op::ABS }, _>(y, y, site), site)
            } else {
                let (less, more) = (
                    cx.op::<{ op::WRAPPING_SUB }, _>(rest, y, site),
                    cx.op::<{ op::WRAPPING_ADD }, _>(rest, y, site),
                );
                cx.select(arith::lt(cx, site, &y, &zero), less, more)
            };
            cx.select(arith::lt(cx, site, &rest, &zero), raised, rest)
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn div_euclid_in_kernel<B: Element, M: Mode>(
        self,
        cx: &M,
        pass: impl Pass,
        x: &V<Self, M>,
        y: &V<B, M>,
    ) -> V<Self, M>
    where
        Self: Meet<B, Out = Self>,
        Self::S: Scalar,
    {
        let site = pass.site();
        let (quotient, rest) = (arith::div(cx, site, x, y), arith::rem(cx, site, x, y));
        componentwise!(cx, Self, |k| {
            let (quotient, y, zero) = (part(&quotient, k), Self::right(y, k), cx.splat(Element::ZERO));
            let quotient = if const { Self::S::IS_FLOAT } {
                cx.op::<{ op::TRUNC }, _>(quotient, y, site)
            } else {
                quotient
            };
            let sign = cx.select(
                arith::lt(cx, site, &part(&rest, k), &zero),
                cx.op::<{ op::SIGNUM }, _>(y, y, site),
                zero,
            );
            cx.op::<{ op::SUB }, _>(quotient, sign, site)
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sin_cos_in_kernel<M: Mode, P: Pass>(self, cx: &M, pass: P, x: &V<Self, M>) -> V<(Self, Self), M>
    where
        Self::S: Real,
    {
        if P::BACK {
            return pullback!(cx, pass, Self::S, |d: (Self, Self), dx of x in first| {
                unary::<{ op::SIN }, Self, M, _>(cx, Back("", (&mut { d.0 }, (&mut dx, ()))), x);
                unary::<{ op::COS }, Self, M, _>(cx, Back("", (&mut { d.1 }, (&mut dx, ()))), x);
            });
        }
        V::new((unary::<{ op::SIN }, Self, M, _>(cx, "", x), unary::<{ op::COS }, Self, M, _>(cx, "", x)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn cast_in_kernel<D: Scalar, M: Mode, P: Pass>(
        self,
        cx: &M,
        pass: P,
        x: &V<Self, M>,
    ) -> V<Self::With<D>, M> {
        if P::BACK {
            return pullback!(cx, pass, Self::S, |d: Self::With<D>, dx of x in first| {
                unrolled!(Self::LEN, |k| { *Self::component_mut(&mut dx, k) = Self::S::back::<D, M>(cx, &part(&d, k)) });
            });
        }
        componentwise!(cx, Self::With<D>, |k| cx.convert::<false, _, D>(part(x, k)))
    }
}

impl<T: Num> NumberMethods for T {}

/// Methods of a single number that are a `#[func]` of `scalar`.
macro_rules! queries {
    ($($bound:ident: $name:ident($($other:ident)?) -> $out:ty = $func:ident;)*) => { $(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name<M: Mode>(self, cx: &M, _: impl Pass, x: &V<Self, M> $(, $other: &V<Self, M>)?) -> V<$out, M>
        where
            Self: $bound,
        {
            scalar::$func::run(cx, "", x $(, $other)?)
        }
    )* };
}

macro_rules! bit_counts {
    ($($name:ident $op:ident),*) => { $(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name<M: Mode>(self, cx: &M, _: impl Pass, x: &V<Self, M>) -> V<u32, M>
        where
            Self: Integer,
        {
            cx.convert::<false, Self, u32>(cx.op::<{ op::$op }, Self>(*x, *x, ""))
        }
    )* };
}

pub trait ScalarMethods: Scalar {
    queries! {
        Real: is_nan_in_kernel() -> bool = is_nan;
        Real: is_finite_in_kernel() -> bool = is_finite;
        Real: is_infinite_in_kernel() -> bool = is_infinite;
        Real: is_normal_in_kernel() -> bool = is_normal;
        Real: is_sign_negative_in_kernel() -> bool = is_sign_negative;
        Real: is_sign_positive_in_kernel() -> bool = is_sign_positive;
        Integer: is_negative_in_kernel() -> bool = is_negative;
        Integer: is_positive_in_kernel() -> bool = is_positive;
        Integer: is_power_of_two_in_kernel() -> bool = is_power_of_two;
        Integer: is_multiple_of_in_kernel(other) -> bool = is_multiple_of;
        Integer: next_power_of_two_in_kernel() -> Self = next_power_of_two;
        Integer: div_ceil_in_kernel(other) -> Self = div_ceil;
        Integer: count_zeros_in_kernel() -> u32 = count_zeros;
        Integer: ilog2_in_kernel() -> u32 = ilog2;
        Integer: unsigned_abs_in_kernel() -> <Self as Integer>::Unsigned = unsigned_abs;
        Integer: abs_diff_in_kernel(other) -> <Self as Integer>::Unsigned = abs_diff;
    }

    bit_counts!(count_ones_in_kernel COUNT_ONES, leading_zeros_in_kernel LEADING_ZEROS);
    bit_counts!(trailing_zeros_in_kernel TRAILING_ZEROS);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn isqrt_in_kernel<M: Mode>(self, cx: &M, pass: impl Pass, x: &V<Self, M>) -> V<Self, M>
    where
        Self: Integer,
    {
        let site = pass.site();
        let negative = arith::lt(cx, site, x, &Self::blank(cx));
        cx.fault_if(negative, x, site, |x| format!("{x} has no integer square root"));
        cx.op::<{ op::ISQRT }, Self>(*x, *x, site)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn to_bits_in_kernel<M: Mode>(self, cx: &M, _: impl Pass, x: &V<Self, M>) -> V<<Self as Real>::Raw, M>
    where
        Self: Real,
    {
        cx.convert::<true, Self, _>(*x)
    }
}

impl<T: Scalar> ScalarMethods for T {}
