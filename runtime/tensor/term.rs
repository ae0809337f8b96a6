//! An expression as the host holds it, and the terms that work cell by cell.

use std::any::{Any, TypeId};
use std::cell::Cell;
use std::marker::PhantomData;

use super::current::Current;
use super::frame::{Frame, refusal};
use super::node::{Both, Everywhere, Node, Through, Two, two};
use super::source::Source;
use super::store::store;
use crate::error::Error;
use crate::field::Field;
use crate::lang::func::Func;
use crate::value::Element;

/// What a term is lowered for.
#[derive(Clone, Copy, Default)]
pub struct Lowering {
    /// The address of the field being written, while the term is read at just the position that is written.
    pub(super) target: Option<usize>,
    /// The method by which the values go to the host, unseen by any launch.
    pub(super) reader: Option<&'static str>,
}

impl Lowering {
    /// For a term that is read at other positions than its parent.
    pub(super) fn displaced(self) -> Self {
        Lowering { target: None, ..self }
    }
}

/// How a matrix product goes into a field.
#[derive(Default)]
pub struct Scaling {
    pub(super) adds: bool,
    pub(super) negated: bool,
    pub(super) factors: Vec<Box<dyn Any>>,
}

/// The inside of an [`Expr`](super::Expr).
pub trait Term: Sized {
    /// The type of its elements.
    type Item: Element;
    type Node: Node<Item = Self::Item>;

    /// Checks the whole term, and computes nothing. The methods that take `self` come only after it has passed.
    fn frame(&self) -> Result<Frame, Error>;

    /// The same for a caller that works cell by cell, and so can take one rank's part of a grid.
    fn cellwise(&self) -> Result<Frame, Error> {
        self.frame()
    }

    /// Computes the temporaries.
    #[track_caller]
    fn lower(self, cx: Lowering) -> Result<Self::Node, Error>;

    /// The result in row-major order, with any offset.
    #[track_caller]
    fn evaluate<const N: usize>(self) -> Result<Field<Self::Item, N>, Error> {
        let mut out = self.cellwise()?.result()?;
        store(Current(Cell::from_mut(&mut out)), self, "eval")?;
        Ok(out)
    }

    /// The result in any order of axes, which shares the cells of a field if it can.
    #[track_caller]
    fn field<const N: usize>(self) -> Result<Field<Self::Item, N>, Error> {
        self.evaluate()
    }

    /// Shows the frame of each operand that a function of this term takes.
    fn operands(&self, visit: &mut dyn FnMut(Frame)) -> Result<(), Error> {
        self.cellwise().map(visit)
    }

    const IS_CONSTANT: bool = false;

    fn constant(self) -> Box<dyn Any> {
        unreachable!("fieldloom bug: a term is not a constant")
    }

    /// If the term is a matrix product times constants, the type of the field that it can go straight into.
    fn product_type() -> Option<TypeId> {
        None
    }

    /// `target` is a `Cell` of such a field.
    #[track_caller]
    fn store_product(self, _target: &dyn Any, _scaling: Scaling) -> Result<(), Error> {
        unreachable!("fieldloom bug: a term is not a product")
    }
}

/// A field whose rank is known to be `K`.
pub(super) fn ranked<T: Element, const N: usize, const K: usize>(field: Field<T, N>) -> Field<T, K> {
    let same = (&mut Some(field) as &mut dyn Any).downcast_mut().and_then(Option::take);
    same.expect("fieldloom bug: an expression has another rank than its type")
}

/// The cells of a term in row-major order, under another shape. It copies only if it must.
#[track_caller]
pub(super) fn dense<E: Term, const N: usize, const K: usize>(
    term: E,
    shape: [usize; K],
) -> Result<Field<E::Item, K>, Error> {
    let field = term.field::<N>()?;
    let field = if field.is_row_major() { field } else { (&field).evaluate::<N>()? };
    field.rearranged(shape, [0; K])
}

impl<'a, T: Element, const N: usize> Term for &'a Field<T, N> {
    type Item = T;
    type Node = Source<'a, T, N>;

    fn frame(&self) -> Result<Frame, Error> {
        self.cellwise()?.entire()
    }

    fn cellwise(&self) -> Result<Frame, Error> {
        self.may_densify("a tensor expression").map(|()| Frame::of(self))
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        if let Some(reader) = cx.reader {
            self.note_read(reader);
        }
        Source::borrowed(self)
    }

    fn field<const K: usize>(self) -> Result<Field<T, K>, Error> {
        Ok(ranked(if self.is_sparse() { self.densified()? } else { self.share() }))
    }
}

impl<T: Element, const N: usize> Term for Field<T, N> {
    type Item = T;
    type Node = Source<'static, T, N>;

    fn frame(&self) -> Result<Frame, Error> {
        self.cellwise()?.entire()
    }

    fn cellwise(&self) -> Result<Frame, Error> {
        self.may_densify("a tensor expression").map(|()| Frame::of(self))
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        if let Some(reader) = cx.reader {
            self.note_read(reader);
        }
        Ok(Source::owned(if self.is_sparse() { self.densified()? } else { self }))
    }

    fn field<const K: usize>(self) -> Result<Field<T, K>, Error> {
        Ok(ranked(if self.is_sparse() { self.densified()? } else { self }))
    }
}

#[derive(Clone, Copy)]
pub struct Constant<T>(pub(super) T);

impl<T: Element> Term for Constant<T> {
    type Item = T;
    type Node = Two<Everywhere, T, ()>;
    const IS_CONSTANT: bool = true;

    fn frame(&self) -> Result<Frame, Error> {
        Ok(Frame::ELEMENT)
    }

    fn lower(self, _: Lowering) -> Result<Self::Node, Error> {
        Ok(two(self.0, ()))
    }

    fn constant(self) -> Box<dyn Any> {
        Box::new(self.0)
    }
}

/// Shows a visitor the frame of each operand.
type Operands<'a> = &'a dyn Fn(&mut dyn FnMut(Frame)) -> Result<(), Error>;

/// The frame that some operands broadcast to.
fn broadcast(operation: &'static str, operands: Operands) -> Result<Frame, Error> {
    let mut all = Ok(Ok(Frame::ELEMENT));
    operands(&mut |frame| {
        if let Ok(Ok(so_far)) = all {
            all = so_far.broadcast(&frame).map(|both| both.beside(&frame, operation));
        }
    })?;
    all.unwrap_or_else(|reason| {
        let mut frames = Vec::new();
        operands(&mut |frame| frames.push(frame))?;
        Err(refusal(operation, &frames, reason))
    })
}

#[derive(Clone, Copy)]
pub struct Zip<A, B>(pub(super) A, pub(super) B);

impl<A: Term, B: Term> Term for Zip<A, B> {
    type Item = (A::Item, B::Item);
    type Node = Two<Both, A::Node, B::Node>;

    fn frame(&self) -> Result<Frame, Error> {
        self.cellwise()?.entire()
    }

    fn cellwise(&self) -> Result<Frame, Error> {
        broadcast("zip", &|visit| self.operands(visit))
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        Ok(two(self.0.lower(cx)?, self.1.lower(cx)?))
    }

    fn operands(&self, visit: &mut dyn FnMut(Frame)) -> Result<(), Error> {
        self.0.operands(visit)?;
        self.1.operands(visit)
    }

    fn product_type() -> Option<TypeId> {
        A::product_type().filter(|_| B::IS_CONSTANT).or(B::product_type().filter(|_| A::IS_CONSTANT))
    }

    fn store_product(self, target: &dyn Any, mut scaling: Scaling) -> Result<(), Error> {
        if A::IS_CONSTANT {
            scaling.factors.push(self.0.constant());
            self.1.store_product(target, scaling)
        } else {
            scaling.factors.push(self.1.constant());
            self.0.store_product(target, scaling)
        }
    }
}

pub struct Apply<F, A>(A, PhantomData<fn() -> F>);

impl<F, A> Apply<F, A> {
    pub(super) fn new(operands: A) -> Self {
        Apply(operands, PhantomData)
    }
}

impl<F, A: Copy> Copy for Apply<F, A> {}

impl<F, A: Clone> Clone for Apply<F, A> {
    fn clone(&self) -> Self {
        Apply::new(self.0.clone())
    }
}

impl<F: Func<A::Item>, A: Term> Term for Apply<F, A> {
    type Item = F::Out;
    type Node = Two<Through<F>, A::Node, ()>;

    fn frame(&self) -> Result<Frame, Error> {
        self.cellwise()?.entire()
    }

    fn cellwise(&self) -> Result<Frame, Error> {
        broadcast(F::NAME, &|visit| self.0.operands(visit))
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        Ok(two(self.0.lower(cx)?, ()))
    }

    fn product_type() -> Option<TypeId> {
        A::product_type().filter(|_| F::NAME == "*")
    }

    fn store_product(self, target: &dyn Any, scaling: Scaling) -> Result<(), Error> {
        self.0.store_product(target, scaling)
    }
}
