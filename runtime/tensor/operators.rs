//! Rust's operators on fields and expressions.

use std::ops;

use super::elementwise::{Binary, binary};
use super::functions as f;
use super::rank::Broadcast;
use super::term::{Apply, Term};
use super::{Expr, Operand, Rank};
use crate::field::Field;
use crate::lang::func::Func;
use crate::value::{Element, Matrix, Scalar, Vector};

/// Calls a macro for each operand that is not a single element, with its generics, its type, its item and its rank.
macro_rules! each_operand {
    ($then:ident!($($first:tt)*)) => {
        $then!($($first)* [T: Element, const N: usize] Field<T, N>, T, Rank<N>);
        $then!($($first)* ['a, T: Element, const N: usize] &'a Field<T, N>, T, Rank<N>);
        $then!($($first)* [E: Term, R] Expr<E, R>, E::Item, R);
        $then!($($first)* ['a, E: Term + Clone, R] &'a Expr<E, R>, E::Item, R);
    };
}

macro_rules! on_the_left {
    ($op:ident $method:ident [$($generics:tt)*] $left:ty, $item:ty, $rank:ty) => {
        impl<$($generics)*, X: Operand> ops::$op<X> for $left
        where
            f::$op: Func<($item, X::Item)>,
            $rank: Broadcast<X::Rank>,
        {
            type Output = Binary<f::$op, Self, X>;

            fn $method(self, right: X) -> Self::Output {
                binary(self, right)
            }
        }
    };
}

macro_rules! on_the_right {
    ($op:ident $method:ident [$($own:tt)*] $left:ty, [$($generics:tt)*] $right:ty, $item:ty, $rank:ty) => {
        impl<$($generics)*, $($own)*> ops::$op<$right> for $left
        where
            f::$op: Func<(Self, $item)>,
        {
            type Output = Binary<f::$op, Self, $right>;

            fn $method(self, right: $right) -> Self::Output {
                binary(self, right)
            }
        }
    };
}

macro_rules! unary {
    ($op:ident $method:ident [$($generics:tt)*] $operand:ty, $item:ty, $rank:ty) => {
        impl<$($generics)*> ops::$op for $operand
        where
            f::$op: Func<$item>,
        {
            type Output = Expr<Apply<f::$op, <Self as Operand>::Term>, $rank>;

            fn $method(self) -> Self::Output {
                Expr::new(Apply::new(self.term()))
            }
        }
    };
}

macro_rules! operator {
    ($op:ident $method:ident: $($number:ty)*) => {
        each_operand!(on_the_left!($op $method));
        $(each_operand!(on_the_right!($op $method [] $number,));)*
    };
}

macro_rules! arithmetic {
    ($($op:ident $method:ident),*) => { $(
        operator!($op $method: f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
        each_operand!(on_the_right!($op $method [S: Scalar, const K: usize,] Vector<S, K>,));
        each_operand!(on_the_right!($op $method [S: Scalar, const K: usize, const C: usize,] Matrix<S, K, C>,));
    )* };
}

macro_rules! bitwise {
    ($($op:ident $method:ident),*) => { $(operator!($op $method: bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize);)* };
}

arithmetic!(Add add, Sub sub, Mul mul, Div div, Rem rem);
bitwise!(BitAnd bitand, BitOr bitor, BitXor bitxor);
each_operand!(unary!(Neg neg));
each_operand!(unary!(Not not));
