//! Running totals along an axis. Long lines are cut into chunks, whose totals are scanned in turn.

use std::marker::PhantomData;

use super::frame::Frame;
use super::functions as f;
use super::node::apply;
use super::source::Source;
use super::term::{Lowering, Term, dense};
use super::{Expr, Operand, Rank};
use crate::error::Error;
use crate::field::Field;
use crate::lang::func::Func;
use crate::value::Element;
use crate::{func, kernel};

/// Not a power of two, or the chunks of neighbouring lanes would share a few cache sets.
const CHUNK: usize = 80;

/// Lines of `length` cells that are `inner` apart, in `chunks` chunks each.
#[derive(Clone, Copy, crate::Element)]
struct Lines {
    length: i32,
    inner: i32,
    chunks: i32,
}

/// Gives a chunk's number within its line, its first cell and its length.
#[func]
fn chunk(lines: Lines, number: i32) -> (i32, i32, i32) {
    let (row, column) = (number / lines.inner, number % lines.inner);
    let (line, k) = (row / lines.chunks, row % lines.chunks);
    let start = k * CHUNK as i32;
    (k, (line * lines.length + start) * lines.inner + column, (lines.length - start).min(CHUNK as i32))
}

#[kernel(grad, dual, __derivatives_if = T::MAY_HOLD_FLOAT)]
fn total_chunks<F: Func<(T, T), Out = T>, T: Element>(
    cells: &Field<T, 1>,
    lines: Lines,
    totals: &mut Field<T, 1>,
) {
    for number in totals.indices() {
        let (_, first, length) = chunk(lines, number);
        let mut total = cells[first];
        for k in 1..length {
            total = apply::<F>((total, cells[first + k * lines.inner]));
        }
        totals[number] = total;
    }
}

#[kernel(grad, dual, __derivatives_if = T::MAY_HOLD_FLOAT)]
fn scan_chunks<F: Func<(T, T), Out = T>, T: Element>(
    cells: &Field<T, 1>,
    lines: Lines,
    count: i32,
    totals: &Field<T, 1>,
    out: &mut Field<T, 1>,
) {
    for number in 0..count {
        let (within, first, length) = chunk(lines, number);
        let mut total = cells[first];
        if within > 0 {
            total = apply::<F>((totals[number - lines.inner], total));
        }
        out[first] = total;
        for k in 1..length {
            total = apply::<F>((total, cells[first + k * lines.inner]));
            out[first + k * lines.inner] = total;
        }
    }
}

/// Scans the middle axis of cells that have this shape in row-major order.
#[track_caller]
pub(super) fn scan<F: Func<(T, T), Out = T>, T: Element>(
    cells: &Field<T, 1>,
    [outer, length, inner]: [usize; 3],
) -> Result<Field<T, 1>, Error> {
    let frame = Frame::of(cells);
    let mut out = frame.zeros(cells.shape())?;
    if cells.is_empty() {
        return Ok(out);
    }
    let chunks = length.div_ceil(CHUNK);
    let (lines, count) =
        (Lines { length: length as i32, inner: inner as i32, chunks: chunks as i32 }, outer * chunks * inner);
    let mut totals = frame.zeros([if chunks > 1 { count } else { 0 }])?;
    if chunks > 1 {
        total_chunks::<F, T>(cells, lines, &mut totals);
        totals = scan::<F, T>(&totals, [outer, chunks, inner])?;
    }
    scan_chunks::<F, T>(cells, lines, count as i32, &totals, &mut out);
    Ok(out)
}

pub struct Scanned<F, E, const N: usize>(E, isize, &'static str, PhantomData<fn() -> F>);

impl<F, E: Copy, const N: usize> Copy for Scanned<F, E, N> {}

impl<F, E: Clone, const N: usize> Clone for Scanned<F, E, N> {
    fn clone(&self) -> Self {
        Scanned(self.0.clone(), self.1, self.2, PhantomData)
    }
}

impl<F: Func<(T, T), Out = T>, T: Element, E: Term<Item = T>, const N: usize> Term for Scanned<F, E, N> {
    type Item = T;
    type Node = Source<'static, T, N>;

    fn frame(&self) -> Result<Frame, Error> {
        let frame = self.0.frame()?;
        frame.axis(self.1, self.2).and(frame.numbered(self.2)).map(|_| frame)
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        self.evaluate::<N>()?.lower(cx)
    }

    fn evaluate<const R: usize>(self) -> Result<Field<T, R>, Error> {
        let frame = self.frame()?;
        let lines = frame.around(Some(frame.axis(self.1, self.2)?));
        scan::<F, T>(&dense::<E, N, 1>(self.0, [frame.len()])?, lines)?.rearranged(frame.shape(), [0; R])
    }
}

macro_rules! named {
    ($receiver:ty, $term:ty; $($name:ident $function:ident $what:literal),*) => { $(
        #[doc = concat!("As an expression, ", $what, " of each cell and those before it along one axis.")]
        pub fn $name(self: $receiver, axis: isize) -> Expr<Scanned<f::$function, $term, N>, Rank<N>>
        where
            f::$function: Func<(T, T), Out = T>,
        {
            Expr::new(Scanned(self.term(), axis, stringify!($name), PhantomData))
        }
    )* };
}

macro_rules! methods {
    ($receiver:ty, $term:ty) => {
        named!($receiver, $term;
            cumsum Add "the sum", cumprod Mul "the product", cummin Minimum "the least", cummax Maximum "the greatest"
        );

        /// Combines each cell with those before it along one axis, by a `#[func]` of the earlier and the later element.
        /// It must be associative, since the library chooses the grouping.
        pub fn scan<F: Func<(T, T), Out = T>>(self: $receiver, axis: isize) -> Expr<Scanned<F, $term, N>, Rank<N>> {
            Expr::new(Scanned(self.term(), axis, "scan", PhantomData))
        }
    };
}
on_operands!(methods);
