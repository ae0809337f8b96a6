//! The operators and componentwise methods of vectors, matrices and quaternions for host code. Each runs
//! the kernel language's own definition on one lane, so the two cannot disagree.

use std::ops;

use super::Quaternion;
use crate::lang::arith;
use crate::lang::methods::NumberMethods;
use crate::lang::num::{Meet, Num, Times};
use crate::launch::on_host;
use crate::value::{Element, Integer, Matrix, Real, Scalar, Vector};

const SITE: &str = "a vector or matrix on the host";

macro_rules! operators {
    ($t:ty, [$($generics:tt)*]) => {
        operators!(@each $t, [$($generics)*]:
            Add add AddAssign add_assign Meet, Sub sub SubAssign sub_assign Meet,
            Mul mul MulAssign mul_assign Times, Div div DivAssign div_assign Meet,
            Rem rem RemAssign rem_assign Meet);

        impl<T: Scalar + ops::Neg, $($generics)*> ops::Neg for $t {
            type Output = Self;
            #[inline]
            fn neg(self) -> Self {
                on_host(|cx| arith::neg(cx, SITE, &Self::lift(self)))
            }
        }

        impl<T: Scalar, $($generics)*> std::iter::Sum for $t {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(<Self as Element>::ZERO, |sum, item| sum + item)
            }
        }
    };
    (@each $t:ty, $generics:tt: $($op:ident $method:ident $assign:ident $assign_method:ident $meet:ident),*) => {
        $(operators!(@one $t, $generics, $op $method $assign $assign_method $meet);)*
    };
    (@one $t:ty, [$($generics:tt)*], $op:ident $method:ident $assign:ident $assign_method:ident $meet:ident) => {
        impl<T: Scalar, B: Element, $($generics)*> ops::$op<B> for $t
        where
            Self: $meet<B, Out: Num<S: Scalar>>,
        {
            type Output = <Self as $meet<B>>::Out;
            #[inline]
            fn $method(self, other: B) -> Self::Output {
                on_host(|cx| arith::$method(cx, SITE, &Self::lift(self), &B::lift(other)))
            }
        }

        impl<T: Scalar, B: Element, $($generics)*> ops::$assign<B> for $t
        where
            Self: ops::$op<B, Output = Self>,
        {
            #[inline]
            fn $assign_method(&mut self, other: B) {
                *self = ops::$op::$method(*self, other);
            }
        }
    };
}
operators!(Vector<T, N>, [const N: usize]);
operators!(Matrix<T, R, C>, [const R: usize, const C: usize]);
operators!(Quaternion<T>, []);

/// A scalar on the left. The orphan rule allows that only type by type.
macro_rules! scalar_first {
    ($($s:ty),*) => { $(
        scalar_first!(@one $s: Add add, Sub sub, Mul mul, Div div, Rem rem);
        scalar_first!(@impl $s, Mul mul, Quaternion<$s>, []);
    )* };
    (@one $s:ty: $($op:ident $method:ident),*) => { $(
        scalar_first!(@impl $s, $op $method, Vector<$s, N>, [const N: usize]);
        scalar_first!(@impl $s, $op $method, Matrix<$s, R, C>, [const R: usize, const C: usize]);
    )* };
    (@impl $s:ty, $op:ident $method:ident, $t:ty, [$($generics:tt)*]) => {
        impl<$($generics)*> ops::$op<$t> for $s {
            type Output = $t;
            #[inline]
            fn $method(self, other: $t) -> $t {
                on_host(|cx| arith::$method(cx, SITE, &Self::lift(self), &Element::lift(other)))
            }
        }
    };
}
scalar_first!(f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

macro_rules! methods {
    ($bound:ident: $($name:ident $in_kernel:ident($($like:ident: $t:ident),* $(; $plain:ident: $type:ty)?),)*) => {
        methods!(@on Vector<T, N>, [const N: usize], $bound: $($name $in_kernel($($like: $t),* $(; $plain: $type)?),)*);
        methods!(@on Matrix<T, R, C>, [const R: usize, const C: usize], $bound:
            $($name $in_kernel($($like: $t),* $(; $plain: $type)?),)*);
    };
    (@on $self:ty, [$($generics:tt)*], $bound:ident:
        $($name:ident $in_kernel:ident($($like:ident: $t:ident),* $(; $plain:ident: $type:ty)?),)*) => {
        impl<T: $bound, $($generics)*> $self { $(
            #[doc = concat!("Applies `", stringify!($name), "` to each component.")]
            #[inline]
            pub fn $name<$($t: Element),*>(self, $($like: $t,)* $($plain: $type)?) -> Self
            where
                $(Self: Meet<$t, Out = Self>,)*
            {
                let this = Self::lift(self);
                on_host(|cx| self.$in_kernel(cx, SITE, &this, $(&$t::lift($like),)* $(&Element::lift($plain))?))
            }
        )* }
    };
}

methods! { Scalar:
    abs abs_in_kernel(), signum signum_in_kernel(), min min_in_kernel(other: B), max max_in_kernel(other: B),
    clamp clamp_in_kernel(min: A, max: B), rem_euclid rem_euclid_in_kernel(other: B),
    div_euclid div_euclid_in_kernel(other: B),
}

methods! { Real:
    floor floor_in_kernel(), ceil ceil_in_kernel(), trunc trunc_in_kernel(), round round_in_kernel(),
    round_ties_even round_ties_even_in_kernel(), fract fract_in_kernel(), recip recip_in_kernel(),
    sqrt sqrt_in_kernel(), rsqrt rsqrt_in_kernel(), cbrt cbrt_in_kernel(), exp exp_in_kernel(),
    exp2 exp2_in_kernel(), exp_m1 exp_m1_in_kernel(), ln ln_in_kernel(), ln_1p ln_1p_in_kernel(),
    log2 log2_in_kernel(), log10 log10_in_kernel(), sin sin_in_kernel(), cos cos_in_kernel(),
    tan tan_in_kernel(), asin asin_in_kernel(), acos acos_in_kernel(), atan atan_in_kernel(),
    sinh sinh_in_kernel(), cosh cosh_in_kernel(), tanh tanh_in_kernel(), asinh asinh_in_kernel(),
    acosh acosh_in_kernel(), atanh atanh_in_kernel(), to_degrees to_degrees_in_kernel(),
    to_radians to_radians_in_kernel(), powi powi_in_kernel(; n: i32), powf powf_in_kernel(exponent: B),
    log log_in_kernel(base: B), atan2 atan2_in_kernel(other: B), hypot hypot_in_kernel(other: B),
    copysign copysign_in_kernel(sign: B), mul_add mul_add_in_kernel(a: A, b: B),
}

methods! { Integer:
    pow pow_in_kernel(; n: u32), wrapping_add wrapping_add_in_kernel(other: B),
    wrapping_sub wrapping_sub_in_kernel(other: B), wrapping_mul wrapping_mul_in_kernel(other: B),
    saturating_add saturating_add_in_kernel(other: B), saturating_sub saturating_sub_in_kernel(other: B),
}

impl<T: Scalar, const N: usize> Vector<T, N> {
    /// Converts each component as `as` does.
    #[inline]
    pub fn cast<D: Scalar>(self) -> Vector<D, N> {
        Vector { items: self.items.map(T::convert) }
    }
}

impl<T: Scalar, const R: usize, const C: usize> Matrix<T, R, C> {
    /// Converts each entry as `as` does.
    #[inline]
    pub fn cast<D: Scalar>(self) -> Matrix<D, R, C> {
        Matrix { items: self.items.map(|row| row.map(T::convert)) }
    }
}

impl<T: Scalar> Quaternion<T> {
    /// Converts each component as `as` does.
    #[inline]
    pub fn cast<D: Scalar>(self) -> Quaternion<D> {
        <[T; 4]>::from(self).map(T::convert).into()
    }
}
