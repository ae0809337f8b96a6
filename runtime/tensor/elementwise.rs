//! The functions and methods that work cell by cell.

use super::functions::{self as f, float_methods};
use super::rank::Broadcast;
use super::term::{Apply, Zip};
use super::{Expr, Operand, Rank};
use crate::field::Field;
use crate::lang::func::Func;
use crate::value::{Element, Scalar};

type Joint<A, B> = <<A as Operand>::Rank as Broadcast<<B as Operand>::Rank>>::Out;
type Pair<A, B> = Zip<<A as Operand>::Term, <B as Operand>::Term>;
pub(super) type Binary<F, A, B> = Expr<Apply<F, Pair<A, B>>, Joint<A, B>>;
type Ternary<F, A, B, C> = Binary<F, Expr<Pair<A, B>, Joint<A, B>>, C>;

pub(super) fn binary<F, A: Operand<Rank: Broadcast<B::Rank>>, B: Operand>(a: A, b: B) -> Binary<F, A, B> {
    Expr::new(Apply::new(Zip(a.term(), b.term())))
}

/// The lesser of two operands in each cell. Unlike `f32::min`, and as in NumPy, a NaN on either side is the result.
pub fn minimum<A: Operand<Rank: Broadcast<B::Rank>>, B: Operand>(a: A, b: B) -> Binary<f::Minimum, A, B>
where
    f::Minimum: Func<(A::Item, B::Item)>,
{
    binary(a, b)
}

/// The greater of two operands in each cell. Unlike `f32::max`, and as in NumPy, a NaN on either side is the result.
pub fn maximum<A: Operand<Rank: Broadcast<B::Rank>>, B: Operand>(a: A, b: B) -> Binary<f::Maximum, A, B>
where
    f::Maximum: Func<(A::Item, B::Item)>,
{
    binary(a, b)
}

macro_rules! comparisons {
    ($($name:ident $kind:ident $symbol:literal),*) => { $(
        #[doc = concat!("`a ", $symbol, " b` in each cell. Unlike the method, it takes a single element on the left too.")]
        pub fn $name<A: Operand<Rank: Broadcast<B::Rank>>, B: Operand>(a: A, b: B) -> Binary<f::$kind, A, B>
        where
            f::$kind: Func<(A::Item, B::Item)>,
        {
            binary(a, b)
        }
    )* };
}
comparisons!(
    less Less "<", less_equal LessEqual "<=", greater Greater ">", greater_equal GreaterEqual ">=",
    equal Equal "==", not_equal NotEqual "!="
);

/// `on` in each cell where `condition` holds, and `off` in the others. Both are computed in every cell.
///
/// For single elements and in kernels, import [`math::select`](crate::math::select()).
pub fn select<C, A, B>(condition: C, on: A, off: B) -> Ternary<f::Select, C, A, B>
where
    C: Operand<Rank: Broadcast<A::Rank, Out: Broadcast<B::Rank>>>,
    A: Operand,
    B: Operand,
    f::Select: Func<((C::Item, A::Item), B::Item)>,
{
    Expr::new(Apply::new(Zip(Zip(condition.term(), on.term()), off.term())))
}

macro_rules! unary {
    ($receiver:ty, $term:ty; $($name:ident $kind:ident $($_method:ident)?),*) => { $(
        #[doc = concat!("`", stringify!($name), "` of each element, or of each of its components, as an expression.")]
        pub fn $name(self: $receiver) -> Expr<Apply<f::$kind, $term>, Rank<N>>
        where
            f::$kind: Func<T>,
        {
            Expr::new(Apply::new(self.term()))
        }
    )* };
}

macro_rules! with_operand {
    ($receiver:ty, $term:ty; $($name:ident $kind:ident $doc:literal),*) => { $(
        #[doc = concat!($doc, " in each cell, as an expression.")]
        pub fn $name<X: Operand>(
            self: $receiver,
            other: X,
        ) -> Expr<Apply<f::$kind, Zip<$term, X::Term>>, <Rank<N> as Broadcast<X::Rank>>::Out>
        where
            f::$kind: Func<(T, X::Item)>,
            Rank<N>: Broadcast<X::Rank>,
        {
            binary(self, other)
        }
    )* };
}

macro_rules! methods {
    ($receiver:ty, $term:ty) => {
        unary!($receiver, $term; abs Abs, signum Signum, is_nan IsNan, is_finite IsFinite, is_infinite IsInfinite);
        float_methods!(unary!($receiver, $term;));
        with_operand!($receiver, $term;
            less Less "`self < other`", less_equal LessEqual "`self <= other`",
            greater Greater "`self > other`", greater_equal GreaterEqual "`self >= other`",
            equal Equal "`self == other`", not_equal NotEqual "`self != other`",
            powi Powi "`self` to the power of an `i32`", powf Powf "`self` to the power of a float",
            atan2 Atan2 "The angle of the point `(other, self)`", hypot Hypot "The length of `(self, other)`",
            log Log "The logarithm of `self` to a base", copysign Copysign "`self` with the sign of `other`"
        );

        /// Keeps each element, or each of its components, in `low..=high`. Storing it panics unless `low <= high`.
        pub fn clamp<A: Operand, B: Operand>(
            self: $receiver,
            low: A,
            high: B,
        ) -> Ternary<f::Clamp, Expr<$term, Rank<N>>, A, B>
        where
            f::Clamp: Func<((T, A::Item), B::Item)>,
            Rank<N>: Broadcast<A::Rank, Out: Broadcast<B::Rank>>,
        {
            Expr::new(Apply::new(Zip(Zip(self.term(), low.term()), high.term())))
        }

        /// Converts each number, `bool` or component as `as` does.
        pub fn cast<D: Scalar>(self: $receiver) -> Expr<Apply<f::Cast<D>, $term>, Rank<N>>
        where
            f::Cast<D>: Func<T>,
        {
            Expr::new(Apply::new(self.term()))
        }

        /// Applies a `#[func]` to each element. For one that takes two or three, [`zip`](Self::zip) the operands first.
        pub fn map<F: Func<T>>(self: $receiver) -> Expr<Apply<F, $term>, Rank<N>> {
            Expr::new(Apply::new(self.term()))
        }

        /// Pairs each element with that of another operand, after broadcasting.
        pub fn zip<X: Operand>(
            self: $receiver,
            other: X,
        ) -> Expr<Zip<$term, X::Term>, <Rank<N> as Broadcast<X::Rank>>::Out>
        where
            Rank<N>: Broadcast<X::Rank>,
        {
            Expr::new(Zip(self.term(), other.term()))
        }
    };
}
on_operands!(methods);
