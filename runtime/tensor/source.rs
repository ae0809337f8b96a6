//! The nodes that read fields.

use super::choices::Choices;
use super::node::{Node, Position, SITE, is_hot, trailing};
use crate::error::Error;
use crate::field::{Field, Raw, Span};
use crate::lang::place::{self, At, Slot};
use crate::launch::{Arg, Binder};
use crate::mode::{Mode, One};
use crate::value::{Element, V, Value, Zip, op, unrolled};

/// One type for all three kinds, so that they share a kernel.
pub struct Source<'a, T, const N: usize>(Kind<'a, T, N>);

enum Kind<'a, T, const N: usize> {
    Borrowed(&'a Field<T, N>),
    Owned(Field<T, N>),
    /// The field that the launch writes. Only its shape counts here, since the write gate may move its cells.
    Target(Raw<'a, N>),
}

impl<'a, T: Element, const N: usize> Source<'a, T, N> {
    #[track_caller]
    pub(super) fn borrowed(field: &'a Field<T, N>) -> Result<Self, Error> {
        Ok(if field.is_sparse() { Self::owned(field.densified()?) } else { Source(Kind::Borrowed(field)) })
    }

    pub(super) fn owned(field: Field<T, N>) -> Self {
        Source(Kind::Owned(field))
    }

    /// # Safety
    /// The node is only given to a kernel that has `field` as its first argument, by `&mut`. Each iteration reads it only at
    /// a cell that no other iteration writes.
    pub(super) unsafe fn target(field: &Field<T, N>) -> Self {
        let Raw { at, len, strides, extents, origin, subgrid, engine, .. } = field.raw();
        Source(Kind::Target(Raw { at, len, strides, extents, origin, subgrid, engine, name: None }))
    }
}

/// The field, and which of its axes stretch.
type Cells<T, const N: usize> = (Field<T, N>, Choices);

// SAFETY: its leaves are those of a field, which has none.
unsafe impl<T: Element, const N: usize> Value for Source<'_, T, N> {
    type Repr<M: Mode> = V<Cells<T, N>, M>;

    #[inline(always)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M> {
        V::new(Value::blank(cx))
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        #[inline(never)]
        fn apart<T: Value, A: Mode, B: Mode>(a: &mut V<T, A>, b: &V<T, B>, visitor: &mut impl Zip<A, B>) {
            T::zip(a, b, visitor);
        }
        if const { is_hot::<A>() } {
            Cells::zip(&mut **a, &**b, visitor)
        } else {
            apart(&mut **a, &**b, visitor)
        }
    }
}

impl<T: Element, const N: usize> Arg for Source<'_, T, N> {
    #[inline(never)]
    fn bind(&self, binder: &mut Binder) -> V<Self, One> {
        binder.within();
        let field = match &self.0 {
            Kind::Borrowed(field) => Field::bind(field, binder),
            Kind::Owned(field) => field.bind(binder),
            // SAFETY: the caller of `Source::target` vouches for the kernel.
            Kind::Target(raw) => unsafe { binder.reads_first_again(*raw) },
        };
        V::new(V::new((field, V::new(Choices::single(field.extents.map(|extent| extent as usize))))))
    }

    fn bind_mut(&mut self, binder: &mut Binder) -> V<Self, One> {
        self.bind(binder)
    }
}

#[inline(always)]
fn cell<T: Element, const N: usize, const L: usize, M: Mode>(
    cx: &M,
    cells: &V<Cells<T, N>, M>,
    p: &Position<M, L>,
) -> V<At<T>, M> {
    let ((field, stretches), mut index) = (&**cells, trailing::<N, L, M>(cx, p));
    unrolled!(N, |k| {
        let position = if stretches.at(k) != 0 { cx.splat(0) } else { index[k] };
        index[k] = cx.op::<{ op::WRAPPING_ADD }, i32>(position, cx.bounds(field, k, Span::Stored)[0], SITE);
    });
    place::index::<false, _, [i32; N], M>(cx, &(SITE, "operand"), field, &V::new(index))
}

#[inline(always)]
fn read_apart<T: Element, const N: usize, const L: usize, M: Mode>(
    cx: &M,
    cells: &V<Cells<T, N>, M>,
    p: &Position<M, L>,
) -> V<T, M> {
    cx.apart(
        #[inline(always)]
        || place::read(cx, &cell(cx, cells, p)),
    )
}

#[inline(always)]
fn add_apart<T: Element, const N: usize, const L: usize, M: Mode>(
    cx: &M,
    gradients: &V<Cells<T, N>, M>,
    p: &Position<M, L>,
    share: &V<T, M>,
) {
    cx.apart(
        #[inline(always)]
        || At::add_adjoint(cx, &mut cell(cx, gradients, p), share),
    );
}

impl<T: Element, const N: usize> Node for Source<'_, T, N> {
    type Item = T;

    #[inline(always)]
    fn at<const L: usize, M: Mode>(cx: &M, node: &V<Self, M>, p: &Position<M, L>) -> V<T, M> {
        if const { is_hot::<M>() } { place::read(cx, &cell(cx, node, p)) } else { read_apart(cx, node, p) }
    }

    #[inline(always)]
    fn pull<const L: usize, M: Mode>(
        cx: &M,
        [node, gradients]: [&V<Self, M>; 2],
        p: &Position<M, L>,
        adjoint_of: impl FnOnce(&V<T, M>) -> V<T, M>,
    ) {
        let share = adjoint_of(&read_apart(cx, node, p));
        if const { T::MAY_HOLD_FLOAT } {
            add_apart(cx, gradients, p, &share);
        }
    }
}
