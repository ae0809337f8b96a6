//! Sums, means, products and extremes, over one axis or all.

use std::cell::Cell;
use std::marker::PhantomData;

use super::choices::Choices;
use super::current::Current;
use super::extremes::Counted;
use super::fold::{Kernel, Tracked, Untracked, fold};
use super::frame::{Axis, Frame, refusal};
use super::functions as f;
use super::indices::{Here, Ravel, factors};
use super::node::{Both, Everywhere, Node, Two, positions, two, value_at};
use super::rank::Fewer;
use super::source::Source;
use super::store::store;
use super::term::{Apply, Constant, Lowering, Term, Zip};
use super::views::strides;
use super::{Expr, Operand, Rank};
use crate::autodiff::no_grad;
use crate::error::{Error, or_panic};
use crate::field::Field;
use crate::lang::func::{Func, Inferred};
use crate::lang::num::{Num, componentwise};
use crate::launch::on_host;
use crate::math::{Componentwise, Linear, select};
use crate::mode::Mode;
use crate::value::{Coord, Element, Prim, Real, Scalar, op};
use crate::{func, kernel};

#[diagnostic::on_unimplemented(
    message = "cannot take the `{Self}` of `{T}`",
    note = "`sum`, `min` and `max` take numbers, vectors and matrices, `mean` those of floats, `prod` no matrices, and `argmin` and `argmax` only numbers",
    note = "to count `bool`s or to average integers, `cast` them first"
)]
pub trait Reduction<T: Element> {
    type Out: Element;
    const NAME: &'static str;
    const NEEDS_CELLS: bool = false;

    /// The results in row-major order.
    #[track_caller]
    fn cells<E: Node<Item = T>, const N: usize>(
        expression: E,
        frame: &Frame,
        axis: Option<usize>,
    ) -> Result<Field<Self::Out, 1>, Error>;

    /// The result for all cells. Nothing is tracked here, so it compiles no derivatives.
    #[track_caller]
    fn value<E: Node<Item = T>, const N: usize>(expression: E, frame: &Frame) -> Result<Self::Out, Error>;
}

#[kernel]
fn sum<S: Scalar, T: Linear<S>, E: Node<Item = T>, const N: usize>(expression: &E, extents: Coord<N>) -> T {
    let mut total = T::ZERO;
    for p in positions(extents) {
        total += value_at(expression, p);
    }
    total
}

#[kernel(grad, dual, __derivatives_if = T::MAY_HOLD_FLOAT)]
fn sum_axis<S: Scalar, T: Linear<S>, E: Node<Item = T>, const N: usize>(
    expression: &E,
    extents: Coord<N>,
    kept: &Two<Here<N>, Choices, ()>,
    totals: &mut Field<T, N>,
) {
    for p in positions(extents) {
        totals[value_at(kept, p)] += value_at(expression, p);
    }
}

pub struct Sum;

impl<S: Scalar, T: Num<S = S> + Linear<S>> Reduction<T> for Sum {
    type Out = T;
    const NAME: &'static str = "sum";

    fn cells<E: Node<Item = T>, const N: usize>(
        expression: E,
        frame: &Frame,
        axis: Option<usize>,
    ) -> Result<Field<T, 1>, Error> {
        let kept =
            axis.map_or(frame.with([Axis::SINGLE; N]), |axis| frame.replacing(axis, Some(Axis::SINGLE)));
        let mut totals = frame.zeros(kept.shape())?;
        sum_axis::<S, T, E, N>(
            &expression,
            frame.extents(),
            &two(Choices::single(kept.shape::<N>()), ()),
            &mut totals,
        );
        totals.rearranged([kept.len()], [0])
    }

    fn value<E: Node<Item = T>, const N: usize>(expression: E, frame: &Frame) -> Result<T, Error> {
        Ok(sum::<S, T, E, N>(&expression, frame.extents()))
    }
}

pub struct Mean;

#[func]
fn divided<S: Real, T: Linear<S>>(total: T, count: S) -> T {
    total / count
}

impl<S: Real, T: Num<S = S> + Linear<S>> Reduction<T> for Mean {
    type Out = T;
    const NAME: &'static str = "mean";

    fn cells<E: Node<Item = T>, const N: usize>(
        expression: E,
        frame: &Frame,
        axis: Option<usize>,
    ) -> Result<Field<T, 1>, Error> {
        let mut totals = Sum::cells::<E, N>(expression, frame, axis)?;
        let (target, count) = (Current(Cell::from_mut(&mut totals)), S::of_u64(frame.around(axis)[1] as u64));
        store(target, Apply::<divided, _>::new(Zip(target, Constant(count))), "mean")?;
        Ok(totals)
    }

    fn value<E: Node<Item = T>, const N: usize>(expression: E, frame: &Frame) -> Result<T, Error> {
        Ok(divided(Sum::value::<E, N>(expression, frame)?, S::of_u64(frame.len() as u64)))
    }
}

pub struct Product;

impl Product {
    #[track_caller]
    fn of<K: Kernel, S: Scalar, T: Componentwise<S>, E: Node<Item = T>, const N: usize>(
        expression: E,
        frame: &Frame,
        axis: Option<usize>,
    ) -> Result<Field<T, 1>, Error> {
        let [before, 0, after] = frame.around(axis) else {
            return fold::<K, f::Mul, T, E, N>(&expression, frame, axis);
        };
        let mut ones = frame.zeros([before.saturating_mul(after)])?;
        ones.fill(on_host(|cx| componentwise!(cx, T, |_k| cx.splat(S::ONE))));
        Ok(ones)
    }
}

impl<S: Scalar, T: Num<S = S> + Componentwise<S>> Reduction<T> for Product {
    type Out = T;
    const NAME: &'static str = "prod";

    fn cells<E: Node<Item = T>, const N: usize>(
        expression: E,
        frame: &Frame,
        axis: Option<usize>,
    ) -> Result<Field<T, 1>, Error> {
        Self::of::<Tracked, S, T, E, N>(expression, frame, axis)
    }

    fn value<E: Node<Item = T>, const N: usize>(expression: E, frame: &Frame) -> Result<T, Error> {
        no_grad(|| Ok(Self::of::<Untracked, S, T, E, N>(expression, frame, None)?.get([0])))
    }
}

/// The better of two numbers with their positions: a NaN, or else the greater or the lesser, or else the first.
#[func]
#[inline(always)]
fn better<const GREATER: bool, T: Prim>(a: (T, i32), b: (T, i32)) -> (T, i32) {
    let (a_is_nan, b_is_nan) = (a.0 != a.0, b.0 != b.0);
    let beats = if GREATER { b.0 > a.0 } else { b.0 < a.0 };
    let ties = (a.0 == b.0) | a_is_nan & b_is_nan;
    select(beats | b_is_nan & !a_is_nan | ties & (b.1 < a.1), b, a)
}

macro_rules! extremes {
    ($($kind:ident $name:literal $function:ident $op:ident, $place:ident $place_name:literal $greater:literal;)*) => { $(
        pub struct $kind;

        impl<T: Num> Reduction<T> for $kind
        where
            f::$function: Func<(T, T), Out = T>,
        {
            type Out = T;
            const NAME: &'static str = $name;
            const NEEDS_CELLS: bool = true;

            fn cells<E: Node<Item = T>, const N: usize>(
                expression: E,
                frame: &Frame,
                axis: Option<usize>,
            ) -> Result<Field<T, 1>, Error> {
                let once: T = on_host(|cx| componentwise!(cx, T, |_k| cx.splat(Prim::of_f64(1.0))));
                let counted = two::<Both, _, _>(expression, two::<Everywhere, _, _>(once, ()));
                Ok(fold::<Tracked, Counted<{ op::$op }>, _, _, N>(&counted, frame, axis)?.member(|best| &best.0))
            }

            fn value<E: Node<Item = T>, const N: usize>(expression: E, frame: &Frame) -> Result<T, Error> {
                no_grad(|| Ok(fold::<Untracked, f::$function, T, E, N>(&expression, frame, None)?.get([0])))
            }
        }

        pub struct $place;

        impl<T: Prim> Reduction<T> for $place {
            type Out = i32;
            const NAME: &'static str = $place_name;
            const NEEDS_CELLS: bool = true;

            fn cells<E: Node<Item = T>, const N: usize>(
                expression: E,
                frame: &Frame,
                axis: Option<usize>,
            ) -> Result<Field<i32, 1>, Error> {
                let strides = match axis {
                    Some(axis) => std::array::from_fn(|k| i32::from(k == axis)),
                    None => frame.numbered($place_name).map(|_| strides::<N>(frame.shape()))?,
                };
                let pairs = two::<Both, _, _>(expression, two::<Ravel, _, _>(factors::<N>(strides), ()));
                no_grad(|| {
                    let best = fold::<Untracked, better<$greater, Inferred>, _, _, N>(&pairs, frame, axis)?;
                    Ok(best.member(|pair| &pair.1))
                })
            }

            fn value<E: Node<Item = T>, const N: usize>(expression: E, frame: &Frame) -> Result<i32, Error> {
                Ok(Self::cells::<E, N>(expression, frame, None)?.get([0]))
            }
        }
    )* };
}
extremes! {
    Min "min" Minimum MIN, ArgMin "argmin" false;
    Max "max" Maximum MAX, ArgMax "argmax" true;
}

/// Rank `K` from rank `N`, along one axis or all. If the two are equal, the reduced axes are kept with length one.
pub struct Reduced<O, E, const N: usize, const K: usize>(E, Option<isize>, PhantomData<O>);

impl<O, E: Copy, const N: usize, const K: usize> Copy for Reduced<O, E, N, K> {}

impl<O, E: Clone, const N: usize, const K: usize> Clone for Reduced<O, E, N, K> {
    fn clone(&self) -> Self {
        Reduced(self.0.clone(), self.1, PhantomData)
    }
}

/// The operand's frame, and the axis.
fn checked<O: Reduction<E::Item>, E: Term>(
    operand: &E,
    axis: Option<isize>,
) -> Result<(Frame, Option<usize>), Error> {
    let frame = operand.frame()?;
    let axis = axis.map(|axis| frame.axis(axis, O::NAME)).transpose()?;
    if O::NEEDS_CELLS && frame.around(axis)[1] == 0 {
        let along = axis.map_or(String::new(), |axis| format!(" along axis {axis}"));
        return Err(refusal(
            O::NAME,
            [&frame],
            format!("there is no cell{along} to choose; test for that first"),
        ));
    }
    Ok((frame, axis))
}

impl<O: Reduction<E::Item>, E: Term, const N: usize, const K: usize> Term for Reduced<O, E, N, K> {
    type Item = O::Out;
    type Node = Source<'static, O::Out, K>;

    fn frame(&self) -> Result<Frame, Error> {
        Ok(match checked::<O, E>(&self.0, self.1)? {
            (frame, Some(axis)) => frame.replacing(axis, (K == N).then_some(Axis::SINGLE)),
            (frame, None) => frame.with([Axis::SINGLE; K]),
        })
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        self.evaluate::<K>()?.lower(cx)
    }

    fn evaluate<const R: usize>(self) -> Result<Field<O::Out, R>, Error> {
        let (shape, (frame, axis)) = (self.frame()?.shape(), checked::<O, E>(&self.0, self.1)?);
        O::cells::<_, N>(self.0.lower(Lowering::default())?, &frame, axis)?.rearranged(shape, [0; R])
    }
}

impl<O, E, const N: usize, const K: usize> Expr<Reduced<O, E, N, K>, Rank<K>> {
    /// Keeps the reduced axes with length one, so that the result broadcasts against its operand.
    pub fn keep_dims(self) -> Expr<Reduced<O, E, N, N>, Rank<N>> {
        Expr::new(Reduced(self.term.0, self.term.1, PhantomData))
    }
}

#[track_caller]
fn value<O: Reduction<E::Item>, E: Term, const N: usize>(operand: E) -> O::Out {
    let (frame, _) = or_panic(checked::<O, E>(&operand, None));
    let reader = O::Out::MAY_HOLD_FLOAT.then_some(O::NAME);
    or_panic(O::value::<_, N>(or_panic(operand.lower(Lowering { target: None, reader })), &frame))
}

macro_rules! reductions {
    ($receiver:ty, $term:ty; $(
        $what:literal $note:literal: $name:ident -> $out:ty $(as $host:ty)?, $all:ident $axis:ident $kind:ty;
    )*) => { $(
        #[doc = concat!("Returns ", $what, " of all cells. ", $note)]
        #[doc = concat!("\n\nOn a tape, use [`", stringify!($all), "`](Self::", stringify!($all), ").")]
        #[doc = "\n\n# Panics\n\nWhere evaluating that does."]
        #[track_caller]
        pub fn $name(self: $receiver) -> reductions!(@host $out $(, $host)?)
        where
            $kind: Reduction<T, Out = $out>,
        {
            value::<$kind, _, N>(self.term()) $(as $host)?
        }

        #[doc = concat!("As an expression of rank 0, ", $what, " of all cells. ", $note)]
        pub fn $all(self: $receiver) -> Expr<Reduced<$kind, $term, N, 0>, Rank<0>>
        where
            $kind: Reduction<T>,
        {
            Expr::new(Reduced(self.term(), None, PhantomData))
        }

        #[doc = concat!("As an expression, ", $what, " of the cells along one axis. ", $note)]
        pub fn $axis<const K: usize>(self: $receiver, axis: isize) -> Expr<Reduced<$kind, $term, N, K>, Rank<K>>
        where
            $kind: Reduction<T>,
            Rank<N>: Fewer<K>,
        {
            Expr::new(Reduced(self.term(), Some(axis), PhantomData))
        }
    )* };
    (@host $out:ty) => { $out };
    (@host $out:ty, $host:ty) => { $host };
}

macro_rules! methods {
    ($receiver:ty, $term:ty) => {
        reductions! { $receiver, $term;
            "the sum" "Integers keep their type.": sum -> T, sum_all sum_axis Sum;
            "the mean" "That of no cells is NaN.": mean -> T, mean_all mean_axis Mean;
            "the product" "Integers keep their type.": prod -> T, prod_all prod_axis Product;
            "the least" "A NaN wins, and no cells are an error.": min -> T, min_all min_axis Min;
            "the greatest" "A NaN wins, and no cells are an error.": max -> T, max_all max_axis Max;
            "the position of the least" "It counts from zero in row-major order. The first NaN wins, or else the first of equals.":
                argmin -> i32 as usize, argmin_all argmin_axis ArgMin;
            "the position of the greatest" "It counts from zero in row-major order. The first NaN wins, or else the first of equals.":
                argmax -> i32 as usize, argmax_all argmax_axis ArgMax;
        }
    };
}
on_operands!(methods);
