//! Matrix products. A product reads its operands through their strides, so a transpose costs no copy.

mod cpu;
mod gemm;
mod launch;
mod plain;

use std::any::{Any, TypeId};
use std::cell::Cell;

use super::current::Out;
use super::frame::{Axis, Frame, refusal};
use super::rank::Multiplies;
use super::source::Source;
use super::term::{Lowering, Scaling, Term};
use super::{Expr, Operand, Rank};
use crate::error::Error;
use crate::field::Field;
use crate::value::Scalar;
use gemm::{BATCH_AXES, Line, Shape};

/// The product of two matrices, as NumPy's `@` takes them: an operand of rank 1 is a vector, and the axes before the last
/// two are batches, which broadcast.
///
/// Transposed operands cost no copy. A product of floats goes straight into a whole field, with factors on it and with `+=`
/// or `-=`.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let a = Field::from_vec([2, 2], vec![1.0f32, 2.0, 3.0, 4.0])?;
/// let mut c = Field::filled([2, 2], 1.0);
/// c += 0.5 * matmul(a.t(), &a);
/// assert_eq!(c.to_vec(), [6.0, 8.0, 8.0, 11.0]);
/// # Ok::<(), fieldloom::Error>(())
/// ```
pub fn matmul<T: Scalar, A, B, const N: usize, const M: usize, const K: usize>(
    a: A,
    b: B,
) -> Expr<Product<A::Term, B::Term, N, M, K>, Rank<K>>
where
    A: Operand<Item = T, Rank = Rank<N>>,
    B: Operand<Item = T, Rank = Rank<M>>,
    Rank<N>: Multiplies<M, K>,
{
    Expr::new(Product(a.term(), b.term()))
}

/// The matrix with `a[i] * b[j]` at `[i, j]`. It is stored as [`matmul`] is.
pub fn outer<T: Scalar, A, B>(a: A, b: B) -> Expr<Product<A::Term, B::Term, 1, 1, 2>, Rank<2>>
where
    A: Operand<Item = T, Rank = Rank<1>>,
    B: Operand<Item = T, Rank = Rank<1>>,
{
    Expr::new(Product(a.term(), b.term()))
}

/// Rank `K` from ranks `N` and `M`.
#[derive(Clone, Copy)]
pub struct Product<A, B, const N: usize, const M: usize, const K: usize>(A, B);

impl<T: Scalar, A: Term<Item = T>, B: Term<Item = T>, const N: usize, const M: usize, const K: usize>
    Product<A, B, N, M, K>
{
    const IS_OUTER: bool = N == 1 && M == 1 && K == 2;
    /// Whether the result has an axis for the first operand's rows, and one for the second's columns.
    const KEEPS: [bool; 2] = [N > 1 || Self::IS_OUTER, M > 1 || Self::IS_OUTER];

    #[track_caller]
    fn multiply(self, c: &Cell<Field<T, K>>, scale: T, adds: bool) -> Result<(), Error> {
        let (a, b) = (self.0.field::<N>()?, self.1.field::<M>()?);
        let (c, [rows, columns], inner) = (&mut Out::of(c).1, Self::KEEPS, !Self::IS_OUTER);
        let mut shape = Shape::SINGLE;
        describe(&mut shape, 0, &a, [(rows, Shape::ROWS), (inner, Shape::INNER)]);
        describe(&mut shape, 1, &b, [(inner, Shape::INNER), (columns, Shape::COLUMNS)]);
        describe(&mut shape, 2, c, [(rows, Shape::ROWS), (columns, Shape::COLUMNS)]);
        launch::multiply(&a, &b, c, launch::Settings { shape, scale, adds });
        Ok(())
    }
}

/// Enters the axes of one of the three fields, given which lines its matrices have.
fn describe<T: Scalar, const N: usize>(
    shape: &mut Shape,
    side: usize,
    field: &Field<T, N>,
    matrix: [(bool, usize); 2],
) {
    let lines = (0..BATCH_AXES).chain(matrix.into_iter().filter(|line| line.0).map(|line| line.1));
    for (line, (length, stride)) in lines.rev().zip(field.shape().into_iter().zip(field.raw().strides).rev())
    {
        if length != 1 {
            let Line { length: known, strides } = &mut shape.lines[line];
            (*known, strides[side]) = (length, stride);
        }
    }
}

impl<T: Scalar, A: Term<Item = T>, B: Term<Item = T>, const N: usize, const M: usize, const K: usize> Term
    for Product<A, B, N, M, K>
{
    type Item = T;
    type Node = Source<'static, T, K>;

    fn frame(&self) -> Result<Frame, Error> {
        let (a, b, name) =
            (self.0.frame()?, self.1.frame()?, if Self::IS_OUTER { "outer" } else { "matmul" });
        let (columns, rows) = (a.axes()[N - 1].length, b.axes()[M.saturating_sub(2)].length);
        if columns != rows && !Self::IS_OUTER {
            let reason = format!("the first has {columns} columns, but the second has {rows} rows");
            return Err(refusal(name, [&a, &b], reason));
        }
        let batches = |side: &Frame| side.with(side.axes().iter().rev().skip(2).rev().copied());
        let batches = (batches(&a).broadcast(&batches(&b))).map_err(|reason| {
            refusal(name, [&a, &b], format!("of the axes before the last two, {reason}"))
        })?;
        let matrix = [a.axes()[N.saturating_sub(2)], b.axes()[M - 1]].into_iter().zip(Self::KEEPS);
        a.with(
            batches
                .axes()
                .iter()
                .map(|axis| Axis::of(axis.length))
                .chain(matrix.filter(|axis| axis.1).map(|axis| axis.0)),
        )
        .beside(&b, name)
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        self.evaluate::<K>()?.lower(cx)
    }

    fn evaluate<const R: usize>(self) -> Result<Field<T, R>, Error> {
        let frame = self.frame()?;
        let mut out = frame.zeros(frame.shape())?;
        self.multiply(Cell::from_mut(&mut out), T::ONE, false)?;
        Ok(super::term::ranked(out))
    }

    /// An integer product could overflow where a factor is moved.
    fn product_type() -> Option<TypeId> {
        T::IS_FLOAT.then(TypeId::of::<Cell<Field<T, K>>>)
    }

    fn store_product(
        self,
        target: &dyn Any,
        Scaling { adds, negated, factors }: Scaling,
    ) -> Result<(), Error> {
        const KNOWN: &str =
            "the target's type and shape were checked, and the factors have that of its elements";
        let sign = T::of_i64(if negated { -1 } else { 1 });
        let scale = factors.iter().fold(sign, |scale, factor| scale * *factor.downcast_ref().expect(KNOWN));
        let target = target.downcast_ref().expect(KNOWN);
        // Strides into memory come from these shapes.
        assert!(self.frame()?.shape() == Out::<T, K>::of(target).1.shape(), "{KNOWN}");
        self.multiply(target, scale, adds)
    }
}
