//! Storing an expression in a field or a slice of one.

use std::any::TypeId;
use std::cell::Cell;
use std::ops;

use super::current::{Current, Destination, Part};
use super::frame::Frame;
use super::functions as f;
use super::rank::{Fewer, Fits};
use super::term::{Apply, Scaling, Term, Zip};
use super::window::{AxisRange, Change, Window, position};
use super::{Expr, Operand, Rank};
use crate::error::{Error, or_panic};
use crate::field::Field;
use crate::lang::func::Func;
use crate::value::{Element, Integer};

/// Checks the shapes, and gives the cell if the term is a matrix product that can go straight into it.
fn checked<'a, D: Destination, E: Term>(
    target: &'a D,
    term: &E,
    operation: &'static str,
) -> Result<Option<&'a dyn std::any::Any>, Error> {
    let (frame, own) = (term.cellwise()?, target.cellwise()?);
    frame.stretched_to(&own, operation)?;
    let is_alike = frame.has_shape_of(&own) && TypeId::of::<E::Item>() == TypeId::of::<D::Item>();
    Ok(target.whole().filter(|&cell| is_alike && E::product_type() == Some(cell.type_id())))
}

#[track_caller]
pub(super) fn store<D: Destination, E: Term<Item = D::Item>>(
    target: D,
    term: E,
    operation: &'static str,
) -> Result<(), Error> {
    match checked(&target, &term, operation)? {
        Some(cell) => term.store_product(cell, Scaling::default()),
        None => target.write(term),
    }
}

#[track_caller]
fn combine<F, D: Destination, E: Term>(target: D, term: E, operation: &'static str) -> Result<(), Error>
where
    F: Func<(D::Item, E::Item), Out = D::Item>,
{
    match (checked(&target, &term, operation)?, operation) {
        (Some(cell), "+=" | "-=") => {
            term.store_product(cell, Scaling { adds: true, negated: operation == "-=", factors: Vec::new() })
        }
        _ => target.write(Apply::<F, _>::new(Zip(target, term))),
    }
}

/// Says that two types are one, with a message of our own if they are not.
#[diagnostic::on_unimplemented(
    message = "cannot store `{Self}` in a field of `{T}`",
    label = "nothing converts by itself",
    note = "write `.cast::<T>()` on the expression"
)]
pub trait StoredAs<T>: Element {
    #[track_caller]
    fn store(
        target: impl Destination<Item = T>,
        term: impl Term<Item = Self>,
        by: &'static str,
    ) -> Result<(), Error>;
}

#[diagnostic::do_not_recommend]
impl<T: Element> StoredAs<T> for T {
    fn store(
        target: impl Destination<Item = T>,
        term: impl Term<Item = T>,
        by: &'static str,
    ) -> Result<(), Error> {
        store(target, term, by)
    }
}

/// Some cells of a field of rank `N`, to be written as a field of rank `K` is. It comes from [`Field::slice_axis_mut`] or
/// [`Field::index_axis_mut`]. If their axis or positions are out of range, the write fails.
#[must_use = "a slice does nothing until it is written"]
pub struct SliceMut<'a, T, const N: usize, const K: usize> {
    field: &'a mut Field<T, N>,
    window: Result<Window<N>, Error>,
}

impl<T: Element, const N: usize, const K: usize> SliceMut<'_, T, N, K> {
    fn destination(&mut self) -> Result<Part<'_, T, N, K>, Error> {
        Ok(Part(Current(Cell::from_mut(self.field)), self.window.clone()?))
    }

    fn changed<const R: usize>(&mut self, change: Change<N>) -> SliceMut<'_, T, N, R> {
        SliceMut { window: self.window.clone().and_then(|window| window.changed(change)), field: self.field }
    }
}

impl<T, const N: usize, const K: usize> std::fmt::Debug for SliceMut<'_, T, N, K> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("SliceMut")
            .field("shape", &self.window.as_ref().map(|own| own.frame.lengths()))
            .finish()
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    fn destination(&mut self) -> Result<Current<'_, T, N>, Error> {
        Ok(Current(Cell::from_mut(self)))
    }

    fn changed<const R: usize>(&mut self, change: Change<N>) -> SliceMut<'_, T, N, R> {
        SliceMut {
            window: self
                .may_be_target()
                .and_then(|()| Frame::of(self).entire())
                .and_then(|frame| Window::whole(frame).changed(change)),
            field: self,
        }
    }
}

macro_rules! compound {
    ([$($generics:tt)*] $target:ty, $rank:ident; $op:ident $method:ident $function:ident $symbol:literal) => {
        impl<X: Operand<Rank: Fits<Rank<$rank>>>, $($generics)*> ops::$op<X> for $target
        where
            f::$function: Func<(T, X::Item), Out = T>,
        {
            #[track_caller]
            fn $method(&mut self, operand: X) {
                or_panic(combine::<f::$function, _, _>(or_panic(self.destination()), operand.term(), $symbol));
            }
        }
    };
}

macro_rules! targets {
    ($([$($generics:tt)*] $target:ty, $rank:ident, $current:ty;)*) => { $(
        impl<$($generics)*> $target {
            /// Stores a field, an expression or one element in every cell, with broadcasting.
            ///
            /// # Panics
            ///
            /// Where [`try_assign`](Self::try_assign) returns an error or panics.
            #[track_caller]
            pub fn assign<X: Operand<Item: StoredAs<T>, Rank: Fits<Rank<$rank>>>>(&mut self, operand: X) {
                or_panic(self.try_assign(operand));
            }

            /// The same as [`assign`](Self::assign).
            ///
            /// # Errors
            ///
            /// If shapes, axes or devices do not fit, or there is no memory for a temporary. Nothing is written then.
            ///
            /// # Panics
            ///
            /// Where a kernel would: on a computed index that is out of range, an integer division by zero, or a type that the
            /// device lacks.
            #[track_caller]
            pub fn try_assign<X: Operand<Item: StoredAs<T>, Rank: Fits<Rank<$rank>>>>(
                &mut self,
                operand: X,
            ) -> Result<(), Error> {
                X::Item::store(self.destination()?, operand.term(), "assign")
            }

            /// Stores an expression of the old values. The field is copied first only if a cell is computed from other cells.
            ///
            /// # Panics
            ///
            /// As [`assign`](Self::assign) does.
            #[track_caller]
            pub fn update<'w, X: Operand<Item: StoredAs<T>, Rank: Fits<Rank<$rank>>>>(
                &'w mut self,
                new: impl FnOnce(Expr<$current, Rank<$rank>>) -> X,
            ) {
                let target = or_panic(self.destination());
                or_panic(X::Item::store(target, new(Expr::new(target)).term(), "update"));
            }

            /// Some positions along one axis, to be written. They count from zero, whatever the offset.
            pub fn slice_axis_mut(&mut self, axis: isize, range: impl AxisRange) -> SliceMut<'_, T, N, $rank> {
                self.changed(Change::Slice(axis, range.slice()))
            }

            /// One position along an axis, to be written without that axis. A negative position counts from the end.
            pub fn index_axis_mut<const R: usize>(&mut self, axis: isize, at: impl Integer) -> SliceMut<'_, T, N, R>
            where
                Rank<$rank>: Fewer<R>,
            {
                self.changed(Change::Index(axis, position(at)))
            }
        }

        compound!([$($generics)*] $target, $rank; AddAssign add_assign Add "+=");
        compound!([$($generics)*] $target, $rank; SubAssign sub_assign Sub "-=");
        compound!([$($generics)*] $target, $rank; MulAssign mul_assign Mul "*=");
        compound!([$($generics)*] $target, $rank; DivAssign div_assign Div "/=");
    )* };
}
targets! {
    [T: Element, const N: usize] Field<T, N>, N, Current<'w, T, N>;
    [T: Element, const N: usize, const K: usize] SliceMut<'_, T, N, K>, K, Part<'w, T, N, K>;
}
