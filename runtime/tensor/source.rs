//! The nodes that read fields.

use super::node::{Node, Position, SITE, trailing};
use crate::field::{Field, Raw};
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
    pub(super) fn borrowed(field: &'a Field<T, N>) -> Self {
        Source(Kind::Borrowed(field))
    }

    pub(super) fn owned(field: Field<T, N>) -> Self {
        Source(Kind::Owned(field))
    }

    /// # Safety
    /// The node is only given to a kernel that has `field` as its first argument, by `&mut`. Each iteration reads it only at
    /// a cell that no other iteration writes.
    pub(super) unsafe fn target(field: &Field<T, N>) -> Self {
        let Raw { at, len, strides, extents, origin, engine, .. } = field.raw();
        Source(Kind::Target(Raw { at, len, strides, extents, origin, engine, name: None }))
    }
}

// SAFETY: its leaves are those of a field, which has none.
unsafe impl<T: Element, const N: usize> Value for Source<'_, T, N> {
    type Repr<M: Mode> = V<Field<T, N>, M>;

    #[inline(always)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M> {
        V::new(Field::blank(cx))
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        <Field<T, N> as Value>::zip(a, b, visitor);
    }
}

impl<T: Element, const N: usize> Arg for Source<'_, T, N> {
    fn bind(&self, binder: &mut Binder) -> V<Self, One> {
        binder.within();
        V::new(match &self.0 {
            Kind::Borrowed(field) => Field::bind(field, binder),
            Kind::Owned(field) => field.bind(binder),
            // SAFETY: the caller of `Source::target` vouches for the kernel.
            Kind::Target(raw) => unsafe { binder.reads_first_again(*raw) },
        })
    }

    fn bind_mut(&mut self, binder: &mut Binder) -> V<Self, One> {
        self.bind(binder)
    }
}

/// The choice is the same in all lanes and known to a survey, so a run of cells stays a run.
#[inline(always)]
fn cell<T: Element, const N: usize, const L: usize, M: Mode>(
    cx: &M,
    field: &V<Field<T, N>, M>,
    p: &Position<M, L>,
) -> V<At<T>, M> {
    let mut index = trailing::<N, L, M>(cx, p);
    unrolled!(N, |k| {
        let [origin, extent] = cx.bounds(field, k);
        let moved = cx.op::<{ op::WRAPPING_ADD }, i32>(index[k], origin, SITE);
        index[k] = cx.select(cx.compare::<{ op::EQ }, i32>(extent, cx.splat(1)), origin, moved);
    });
    place::index::<false, _, [i32; N], M>(cx, &(SITE, "operand"), field, &V::new(index))
}

impl<T: Element, const N: usize> Node for Source<'_, T, N> {
    type Item = T;

    #[inline(always)]
    fn at<const L: usize, M: Mode>(cx: &M, node: &V<Self, M>, p: &Position<M, L>) -> V<T, M> {
        place::read(cx, &cell::<T, N, L, M>(cx, node, p))
    }

    #[inline(always)]
    fn pull<const L: usize, M: Mode>(
        cx: &M,
        [node, gradients]: [&V<Self, M>; 2],
        p: &Position<M, L>,
        adjoint_of: impl FnOnce(&V<T, M>) -> V<T, M>,
    ) {
        let share = adjoint_of(&Self::at(cx, node, p));
        if const { T::MAY_HOLD_FLOAT } {
            At::add_adjoint(cx, &mut cell::<T, N, L, M>(cx, gradients, p), &share);
        }
    }
}
