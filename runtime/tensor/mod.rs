//! Lazy expressions over fields, matrix products, sorting and `unique`. [The guide](crate::guide::tensors) describes them.
//!
//! Most of this is reached through the prelude and the methods of [`Field`]. The names here are for writing functions that
//! take or return expressions:
//!
//! ```
//! use fieldloom::prelude::*;
//! use fieldloom::tensor::{Expr, Rank, Term};
//!
//! fn relu(x: Expr<impl Term<Item = f32>, Rank<1>>) -> Expr<impl Term<Item = f32>, Rank<1>> {
//!     maximum(x, 0.0)
//! }
//!
//! let a = Field::from_vec([2], vec![1.0f32, 3.0])?;
//! assert_eq!(relu(&a - 2.0).eval().to_vec(), [0.0, 1.0]);
//! # Ok::<(), fieldloom::Error>(())
//! ```

// An expression is a tree of `Term`s on the host. To store it, its `Frame` is checked, and it is lowered to a tree of
// `Node`s, which is one argument of an ordinary generic kernel. So devices and the tape see nothing but launches.

/// Implements some methods for both a borrowed field and an expression.
macro_rules! on_operands {
    ($methods:ident) => {
        #[allow(clippy::type_complexity, clippy::should_implement_trait)]
        impl<'a, T: Element, const N: usize> Field<T, N> {
            $methods!(&'a Self, &'a Field<T, N>);
        }

        #[allow(clippy::type_complexity, clippy::should_implement_trait)]
        impl<E: $crate::tensor::term::Term<Item = T>, T: Element, const N: usize> Expr<E, Rank<N>> {
            $methods!(Self, E);
        }
    };
}

mod choices;
mod current;
mod elementwise;
mod extremes;
mod fold;
mod frame;
mod functions;
mod indices;
mod node;
mod operators;
mod order;
mod product;
mod rank;
mod reduce;
mod scan;
mod source;
mod store;
mod term;
mod views;
mod window;

use std::marker::PhantomData;

use crate::error::{Error, or_panic};
use crate::field::Field;
use crate::value::Element;
pub use elementwise::{equal, greater, greater_equal, less, less_equal, maximum, minimum, not_equal, select};
pub use order::{Unique, argsort, sort, sort_by_key, unique, unique_all, unique_axis};
pub use product::{matmul, outer};
pub use rank::Rank;
use rank::Unranked;
use seal::Seal;
pub use store::SliceMut;
use term::Constant;
pub use window::AxisRange;

mod seal {
    /// Other crates cannot name it, and so cannot implement a trait that has a constant of it. A private supertrait would
    /// do that too, but would appear in their errors.
    pub struct Seal;
}

/// The inside of an [`Expr`], whose elements have the type `Item`. Only fieldloom implements it.
// The methods are the supertrait's, so that importing this one adds none to a field.
pub trait Term: term::Term {}

#[diagnostic::do_not_recommend]
impl<E: term::Term> Term for E {}

/// A computation over fields that has not run yet. `R` is its [`Rank`].
///
/// It is `Copy` if it only borrows its fields, and each use computes it again.
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing until it is stored, as by `eval` or `assign`"]
pub struct Expr<E, R> {
    term: E,
    rank: PhantomData<R>,
}

impl<E, R> Expr<E, R> {
    fn new(term: E) -> Self {
        Expr { term, rank: PhantomData }
    }
}

impl<E: term::Term, const N: usize> Expr<E, Rank<N>> {
    /// Computes the expression into a new row-major field, on the device of its operands and with the offset that they share.
    ///
    /// # Panics
    ///
    /// Where [`try_eval`](Self::try_eval) returns an error or panics.
    #[track_caller]
    pub fn eval(self) -> Field<E::Item, N> {
        or_panic(self.try_eval())
    }

    /// The same as [`eval`](Self::eval).
    ///
    /// # Errors
    ///
    /// If shapes, axes, offsets or devices do not fit, or there is no memory for the result.
    ///
    /// # Panics
    ///
    /// Where a kernel would: on a computed index that is out of range, an integer division by zero, or a type that the
    /// device lacks.
    #[track_caller]
    pub fn try_eval(self) -> Result<Field<E::Item, N>, Error> {
        let frame = self.term.cellwise()?;
        let offset = frame.offset()?;
        Ok(self.term.evaluate::<N>()?.rearranged(frame.shape(), offset)?.in_subgrid(frame.subgrid))
    }

    /// Returns the shape of the result, and computes nothing.
    ///
    /// # Panics
    ///
    /// If shapes, axes or devices do not fit.
    #[track_caller]
    pub fn shape(&self) -> [usize; N] {
        or_panic(self.term.cellwise()).shape()
    }
}

impl<E: term::Term, R> std::fmt::Debug for Expr<E, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Expr").field("shape", &self.term.cellwise().map(|frame| frame.lengths())).finish()
    }
}

/// What an expression can be made of: a field or an expression, by value or by reference, or one element for every cell.
/// Only fieldloom implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a tensor expression",
    note = "operands are fields, expressions and single elements; for a `&mut Field`, write `&*field`"
)]
pub trait Operand: Sized {
    /// The type of its elements.
    type Item: Element;
    /// Its [`Rank`], if it is not a single element.
    type Rank;
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    type Term: term::Term<Item = Self::Item>;
    #[doc(hidden)]
    fn term(self) -> Self::Term;
}

macro_rules! operands {
    ($([$($generics:tt)*] $operand:ty: $item:ty, $rank:ty, $term:ty = |$this:ident| $convert:expr;)*) => { $(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Operand for $operand {
            type Item = $item;
            type Rank = $rank;
            type Term = $term;
            const SEAL: Seal = Seal;

            #[inline]
            fn term(self) -> $term {
                let $this = self;
                $convert
            }
        }
    )* };
}
operands! {
    [T: Element] T: T, Unranked, Constant<T> = |value| Constant(value);
    [T: Element, const N: usize] Field<T, N>: T, Rank<N>, Self = |field| field;
    [T: Element, const N: usize] &Field<T, N>: T, Rank<N>, Self = |field| field;
    [E: term::Term, R] Expr<E, R>: E::Item, R, E = |expr| expr.term;
    [E: term::Term + Clone, R] &Expr<E, R>: E::Item, R, E = |expr| expr.term.clone();
}
