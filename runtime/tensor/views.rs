//! The expressions that change shapes. None moves a cell: each reads its operand at other positions.

use super::choices::Choices;
use super::frame::{Axis, Frame, refusal};
use super::indices::{Factors, Here, Ravel, Swapped, Taking, Unravel, Within, factors};
use super::node::{Lookup, Two, two};
use super::rank::{Fewer, Fits};
use super::source::Source;
use super::term::{Apply, Constant, Lowering, Term, Zip, dense, ranked};
use super::window::{AxisRange, Change, Mapping, Window, position};
use super::{Expr, Operand, Rank};
use crate::error::Error;
use crate::field::Field;
use crate::lang::func::Func;
use crate::value::{Coord, Element, Integer};

#[derive(Clone, Copy)]
pub struct Transposed<E, const N: usize>(E);

impl<E, const N: usize> Transposed<E, N> {
    fn order() -> [usize; N] {
        std::array::from_fn(|k| if N > 1 && k + 2 >= N { 2 * N - 3 - k } else { k })
    }
}

impl<E: Term, const N: usize> Term for Transposed<E, N> {
    type Item = E::Item;
    type Node = Two<Lookup, E::Node, Two<Swapped<N>, (), ()>>;

    fn frame(&self) -> Result<Frame, Error> {
        let frame = self.0.frame()?;
        Ok(frame.with(Self::order().map(|axis| frame.axes()[axis])))
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        Ok(two(self.0.lower(cx.displaced())?, two((), ())))
    }

    fn field<const K: usize>(self) -> Result<Field<E::Item, K>, Error> {
        Ok(ranked(self.0.field::<N>()?.with_axes_at(Self::order())))
    }
}

/// Rank `K` from rank `N`. Without `MOVES`, each axis stays in its place.
#[derive(Clone, Copy)]
pub struct View<E, const N: usize, const K: usize, const MOVES: bool>(E, Change<N>);

impl<E: Term, const N: usize, const K: usize, const MOVES: bool> View<E, N, K, MOVES> {
    fn window(&self) -> Result<Window<N>, Error> {
        Window::whole(self.0.frame()?).changed(self.1)
    }
}

impl<E: Term, const N: usize, const K: usize, const MOVES: bool> Term for View<E, N, K, MOVES> {
    type Item = E::Item;
    type Node = Two<Lookup, E::Node, Mapping<N, K, MOVES>>;

    fn frame(&self) -> Result<Frame, Error> {
        Ok(self.window()?.frame)
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        let window = self.window()?;
        Ok(two(self.0.lower(cx.displaced())?, window.node()))
    }

    fn field<const R: usize>(self) -> Result<Field<E::Item, R>, Error> {
        // Of the changes that move axes, only a permutation keeps the rank.
        if const { MOVES && N == K } {
            let order = self.window()?.order();
            Ok(ranked(self.0.field::<N>()?.with_axes_at(order)))
        } else {
            self.evaluate()
        }
    }
}

#[derive(Clone, Copy)]
pub struct Stretched<E, const K: usize>(E, [usize; K]);

impl<E: Term, const K: usize> Term for Stretched<E, K> {
    type Item = E::Item;
    type Node = E::Node;

    fn frame(&self) -> Result<Frame, Error> {
        self.0.frame()?.stretched_to(&Frame::ELEMENT.with_shape(self.1)?, "broadcast_to")
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        self.0.lower(cx.displaced())
    }
}

fn reshaped<const K: usize>(frame: Frame, shape: [usize; K]) -> Result<Frame, Error> {
    let new = frame.with_shape(shape)?;
    if new.len() != frame.len() {
        let reason = format!("one has {} cells and the other {}", frame.len(), new.len());
        return Err(refusal("reshape", [&frame, &new], reason));
    }
    Ok(new)
}

/// The strides of row-major order, which are zero along an axis of one cell.
pub(super) fn strides<const N: usize>(shape: [usize; N]) -> [i32; N] {
    let after =
        |k: usize| shape[k + 1..].iter().fold(1i32, |cells, &length| cells.wrapping_mul(length as i32));
    std::array::from_fn(|k| if shape[k] == 1 { 0 } else { after(k) })
}

#[derive(Clone, Copy)]
pub struct Reshaped<E, const N: usize, const K: usize>(E, [usize; K]);

impl<E: Term, const N: usize, const K: usize> Term for Reshaped<E, N, K> {
    type Item = E::Item;
    type Node = Two<Lookup, E::Node, Two<Unravel, Two<Ravel, Factors<K>, ()>, Two<(), Coord<N>, Choices>>>;

    fn frame(&self) -> Result<Frame, Error> {
        let frame = reshaped(self.0.frame()?, self.1)?;
        frame.numbered("reshape").map(|_| frame)
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        let (frame, mut strides) = (self.0.frame()?, strides(self.1));
        let keeps_last =
            self.1.last().is_some_and(|&last| last > 1 && frame.shape::<N>().last() == Some(&last));
        if let Some(last) = strides.last_mut().filter(|_| keeps_last) {
            *last = 0;
        }
        let index = two(two(factors(strides), ()), two(frame.extents(), Choices::of([keeps_last])));
        Ok(two(self.0.lower(cx.displaced())?, index))
    }
}

/// A field under another shape, which needs no arithmetic on positions.
#[derive(Clone, Copy)]
pub struct ReshapedField<'a, T, const N: usize, const K: usize>(&'a Field<T, N>, [usize; K]);

impl<T: Element, const N: usize, const K: usize> Term for ReshapedField<'_, T, N, K> {
    type Item = T;
    type Node = Source<'static, T, K>;

    fn frame(&self) -> Result<Frame, Error> {
        reshaped(Frame::of(self.0).entire()?, self.1)
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        self.evaluate::<K>()?.lower(cx)
    }

    fn evaluate<const R: usize>(self) -> Result<Field<T, R>, Error> {
        dense::<_, N, K>(self.0, self.1).map(ranked)
    }
}

#[derive(Clone, Copy)]
pub struct Taken<E, I, const N: usize>(E, isize, I);

impl<E: Term, I: Term<Item = i32>, const N: usize> Term for Taken<E, I, N> {
    type Item = E::Item;
    type Node = Two<Lookup, E::Node, Two<Taking<N>, I::Node, Two<(), i32, Choices>>>;

    fn frame(&self) -> Result<Frame, Error> {
        let (frame, positions) = (self.0.frame()?, self.2.frame()?);
        frame
            .replacing(frame.axis(self.1, "take")?, Some(Axis::of(positions.len())))
            .beside(&positions, "take")
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        let frame = self.0.frame()?;
        let axis = frame.axis(self.1, "take")?;
        let source = two(frame.axes()[axis].length as i32, Choices::of([axis as u8]));
        let index = two(self.2.lower(Lowering::default())?, source);
        Ok(two(self.0.lower(cx.displaced())?, index))
    }
}

/// Each position of a shape.
#[derive(Clone, Copy)]
pub struct Positions<const K: usize>([usize; K]);

impl<const K: usize> Term for Positions<K> {
    type Item = Coord<K>;
    type Node = Two<Here<K>, Choices, ()>;

    fn frame(&self) -> Result<Frame, Error> {
        Frame::ELEMENT.with_shape(self.0)
    }

    fn lower(self, _: Lowering) -> Result<Self::Node, Error> {
        Ok(two(Choices::single(self.0), ()))
    }
}

#[derive(Clone, Copy)]
pub struct Remapped<E, I>(E, I);

impl<E: Term, I: Term<Item = Coord<N>>, const N: usize> Term for Remapped<E, I> {
    type Item = E::Item;
    type Node = Two<Lookup, E::Node, Two<Within, I::Node, Coord<N>>>;

    fn frame(&self) -> Result<Frame, Error> {
        self.1.frame()?.beside(&self.0.frame()?, "remap")
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        let index = two(self.1.lower(Lowering::default())?, self.0.frame()?.extents());
        Ok(two(self.0.lower(cx.displaced())?, index))
    }
}

macro_rules! methods {
    ($receiver:ty, $term:ty) => {
        /// Swaps the last two axes. Below rank 2 it changes nothing.
        pub fn t(self: $receiver) -> Expr<Transposed<$term, N>, Rank<N>> {
            Expr::new(Transposed(self.term()))
        }

        /// Reorders the axes: axis `k` of the result is `axes[k]`.
        pub fn permute(self: $receiver, axes: [isize; N]) -> Expr<View<$term, N, N, true>, Rank<N>> {
            Expr::new(View(self.term(), Change::Permute(axes)))
        }

        /// Keeps some positions along one axis. They count from zero, whatever the offset.
        pub fn slice_axis(
            self: $receiver,
            axis: isize,
            range: impl AxisRange,
        ) -> Expr<View<$term, N, N, false>, Rank<N>> {
            Expr::new(View(self.term(), Change::Slice(axis, range.slice())))
        }

        /// Keeps one position along an axis, and drops the axis. A negative position counts from the end.
        pub fn index_axis<const K: usize>(
            self: $receiver,
            axis: isize,
            at: impl Integer,
        ) -> Expr<View<$term, N, K, true>, Rank<K>>
        where
            Rank<N>: Fewer<K>,
        {
            Expr::new(View(self.term(), Change::Index(axis, position(at))))
        }

        /// Repeats the cells along new leading axes and along axes of length one.
        pub fn broadcast_to<const K: usize>(
            self: $receiver,
            shape: [usize; K],
        ) -> Expr<Stretched<$term, K>, Rank<K>>
        where
            Rank<N>: Fits<Rank<K>>,
        {
            Expr::new(Stretched(self.term(), shape))
        }

        /// Picks positions along one axis, in any order and any number of times. Storing it panics if one is negative or
        /// past the end.
        pub fn take<I: Operand<Item = i32, Rank = Rank<1>>>(
            self: $receiver,
            axis: isize,
            positions: I,
        ) -> Expr<Taken<$term, I::Term, N>, Rank<N>> {
            Expr::new(Taken(self.term(), axis, positions.term()))
        }

        /// An expression of any shape, whose cell at `p` is this one's at `F(p)`. `F` is a `#[func]` from a `Coord` to a
        /// `Coord`, which both count from zero. Storing it panics if `F` leaves this one's shape.
        pub fn remap<F: Func<Coord<K>, Out = Coord<N>>, const K: usize>(
            self: $receiver,
            shape: [usize; K],
        ) -> Expr<Remapped<$term, Apply<F, Positions<K>>>, Rank<K>> {
            Expr::new(Remapped(self.term(), Apply::new(Positions(shape))))
        }

        /// The same as [`remap`](Self::remap), with `F(p, settings)`.
        pub fn remap_with<F: Func<(Coord<K>, S), Out = Coord<N>>, const K: usize, S: Element>(
            self: $receiver,
            shape: [usize; K],
            settings: S,
        ) -> Expr<Remapped<$term, Apply<F, Zip<Positions<K>, Constant<S>>>>, Rank<K>> {
            Expr::new(Remapped(self.term(), Apply::new(Zip(Positions(shape), Constant(settings)))))
        }
    };
}
on_operands!(methods);

impl<T: Element, const N: usize> Field<T, N> {
    /// The same cells in row-major order under another shape, as an expression. It copies them only if the field's axes
    /// are in another order.
    pub fn reshape<const K: usize>(&self, shape: [usize; K]) -> Expr<ReshapedField<'_, T, N, K>, Rank<K>> {
        Expr::new(ReshapedField(self, shape))
    }
}

impl<E: Term, const N: usize> Expr<E, Rank<N>> {
    /// The same cells in row-major order under another shape.
    pub fn reshape<const K: usize>(self, shape: [usize; K]) -> Expr<Reshaped<E, N, K>, Rank<K>> {
        Expr::new(Reshaped(self.term, shape))
    }
}
