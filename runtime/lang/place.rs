//! Places such as `a[i].x`, where only the types say what is a field, a list or a local array.
//!
//! The macro walks a place step by step, acts on the last step, and puts each step back. For a local, a step
//! is a copy of the part and putting it back is an assignment. For a field, a step is an [`At`], which names
//! cells without touching them, and there is nothing to put back.

use std::marker::PhantomData;

use super::adjoint::{add_adjoint, emptied, take_local};
use super::fields::Coords;
use super::sequence::{self, Sequence, Subscript};
use crate::field::Field;
use crate::launch::Entry;
use crate::mode::{Mention, Mode, One};
use crate::value::{Element, Prim, Scalar, V, Value, Zip, op, planes};

/// A `T` in a field: a cell, or part of one.
pub struct At<T: ?Sized>(PhantomData<T>);

// SAFETY: a cell has no leaves.
unsafe impl<T: ?Sized> Value for At<T> {
    type Repr<M: Mode> = Cursor<M>;

    fn blank<M: Mode>(_: &M) -> V<Self, M> {
        unreachable!("fieldloom bug: a cell is never a variable")
    }

    fn zip<A: Mode, B: Mode>(_: &mut V<Self, A>, _: &V<Self, B>, _: &mut impl Zip<A, B>) {}
}

/// A cell that holds the `T` of its `At<T>`. Only this module makes one, from a field of that type or a part
/// of such a cell, and every `unsafe` block here relies on that.
#[derive(Clone, Copy)]
pub struct Cursor<M: Mode>(M::Cell);

/// `self[index]`
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be indexed",
    note = "fields, lists of fields, arrays, vectors and matrices can"
)]
pub trait Indexable: Value {
    type Out: Value;
}

/// Apart from [`Indexable`] so that the result has a type, and draws no second error, when the index is wrong.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be indexed by `{I}`")]
pub trait Indexed<I: Value>: Indexable {
    fn step<M: Mode>(cx: &M, whole: &V<Self, M>, index: &V<I, M>, mention: Mention) -> V<Self::Out, M>;
}

/// Something that takes an index which, if `VARIES`, depends on the iteration of a parallel loop.
#[diagnostic::on_unimplemented(
    message = "an index into a list of fields must be the same in all iterations",
    label = "this index depends on the loop's",
    note = "loop over the list outside the parallel loop with `#[repeat]`, or stack the fields into one of higher rank"
)]
pub trait Takes<const VARIES: bool> {}
impl<A: ?Sized> Takes<false> for A {}
#[diagnostic::do_not_recommend]
impl<T: Element> Takes<true> for T {}
#[diagnostic::do_not_recommend]
impl<T, const N: usize> Takes<true> for Field<T, N> {}
#[diagnostic::do_not_recommend]
impl<T> Takes<true> for At<T> {}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn index<const VARIES: bool, A: Indexed<I> + Takes<VARIES> + ?Sized, I: Value, M: Mode>(
    cx: &M,
    mention: Mention,
    whole: &V<A, M>,
    index: &V<I, M>,
) -> V<A::Out, M> {
    A::step(cx, whole, index, mention)
}

/// Undoes [`index`]. Fields and lists take any index here, so that a wrong one is reported only once.
pub trait PutBack<I: Value, P: Value>: Value {
    #[inline(always)]
    fn put_back<M: Mode>(_cx: &M, _: Mention, _whole: &mut V<Self, M>, _index: &V<I, M>, _part: &V<P, M>) {}
}

impl<Q: Sequence<Item = P>, I: Subscript<Q>, P: Element> PutBack<I, P> for Q {
    #[inline(always)]
    fn put_back<M: Mode>(cx: &M, mention: Mention, whole: &mut V<Q, M>, index: &V<I, M>, part: &V<P, M>) {
        sequence::set(cx, whole, I::position(cx, index, mention), part);
    }
}

impl<T, I: Value, P: Value> PutBack<I, P> for At<T> {}
impl<T: Element, const N: usize, I: Value, P: Value> PutBack<I, P> for Field<T, N> {}

impl<Q: Sequence> Indexable for Q {
    type Out = Q::Item;
}

impl<Q: Sequence, I: Subscript<Q>> Indexed<I> for Q {
    #[inline(always)]
    fn step<M: Mode>(cx: &M, whole: &V<Q, M>, index: &V<I, M>, mention: Mention) -> V<Q::Item, M> {
        sequence::get(cx, whole, I::position(cx, index, mention))
    }
}

impl<T: Element, const N: usize> Indexable for Field<T, N> {
    type Out = At<T>;
}

impl<T: Element, I: Coords<N>, const N: usize> Indexed<I> for Field<T, N> {
    #[inline(always)]
    fn step<M: Mode>(cx: &M, field: &V<Self, M>, index: &V<I, M>, mention: Mention) -> V<At<T>, M> {
        V::new(Cursor(cx.locate(field, &I::coords(index), mention)))
    }
}

impl<Q: Sequence> Indexable for At<Q> {
    type Out = At<Q::Item>;
}

impl<Q: Sequence, I: Subscript<Q>> Indexed<I> for At<Q> {
    #[inline(always)]
    fn step<M: Mode>(cx: &M, cell: &V<Self, M>, index: &V<I, M>, mention: Mention) -> V<Self::Out, M> {
        const { assert!(Q::LEN * planes::bytes::<Q::Item>() == planes::bytes::<Q>()) };
        V::new(Cursor(cx.item(cell.0, I::position(cx, index, mention), Q::LEN, planes::bytes::<Q::Item>())))
    }
}

/// Picks a member. The macro writes `|v| &mut v.x` twice, since a closure cannot be generic over the mode.
pub trait Pick<T: Value, U: Value + ?Sized, M: Mode>: Fn(&mut V<T, M>) -> &mut V<U, M> {}
impl<T: Value, U: Value + ?Sized, M: Mode, F: Fn(&mut V<T, M>) -> &mut V<U, M>> Pick<T, U, M> for F {}

/// `self.member`, after an index.
#[diagnostic::on_unimplemented(message = "`{Self}` has no members in a kernel")]
pub trait Members: Value {
    type Whole: Value;
    type Part<U: Value + ?Sized>: Value + ?Sized;
    fn step<U: Value + ?Sized, M: Mode>(
        cx: &M,
        whole: &V<Self, M>,
        pick: impl Pick<Self::Whole, U, M>,
        model: impl Pick<Self::Whole, U, One>,
    ) -> V<Self::Part<U>, M>;
    #[inline(always)]
    fn put_back<U: Value + ?Sized, M: Mode>(
        _: &mut V<Self, M>,
        _: &V<Self::Part<U>, M>,
        _: impl Pick<Self::Whole, U, M>,
    ) {
    }
}

/// `T`, once `Self` is known. If the first pick names no member, the second has no type and is not reported too.
pub trait Then<T> {
    type Same;
}

impl<U: ?Sized, T> Then<T> for U {
    type Same = T;
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn member<A: Members, U: Value + ?Sized, M: Mode>(
    cx: &M,
    whole: &V<A, M>,
    pick: impl Fn(&mut V<A::Whole, M>) -> &mut V<U, M>,
    model: impl Fn(&mut <U as Then<V<A::Whole, One>>>::Same) -> &mut V<U, One>,
) -> V<A::Part<U>, M> {
    A::step(cx, whole, pick, model)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn put_back_member<A: Members, U: Value + ?Sized, M: Mode>(
    whole: &mut V<A, M>,
    pick: impl Fn(&mut V<A::Whole, M>) -> &mut V<U, M>,
    part: &V<A::Part<U>, M>,
) {
    A::put_back(whole, part, pick);
}

impl<T: Element> Members for T {
    type Whole = T;
    type Part<U: Value + ?Sized> = U;

    #[inline(always)]
    fn step<U: Value + ?Sized, M: Mode>(
        _: &M,
        whole: &V<T, M>,
        pick: impl Pick<T, U, M>,
        _: impl Pick<T, U, One>,
    ) -> V<U, M> {
        *pick(&mut { *whole })
    }

    #[inline(always)]
    fn put_back<U: Value + ?Sized, M: Mode>(whole: &mut V<T, M>, part: &V<U, M>, pick: impl Pick<T, U, M>) {
        *pick(whole) = *part;
    }
}

impl<T: Element> Members for At<T> {
    type Whole = T;
    type Part<U: Value + ?Sized> = At<U>;

    #[inline(always)]
    fn step<U: Value + ?Sized, M: Mode>(
        cx: &M,
        cell: &V<Self, M>,
        _: impl Pick<T, U, M>,
        pick: impl Pick<T, U, One>,
    ) -> V<At<U>, M> {
        let mut model = T::lift(T::ZERO);
        let start = (&raw const model).addr();
        let offset = std::ptr::from_mut(pick(&mut model)).addr().wrapping_sub(start);
        let room = planes::bytes::<T>().checked_sub(size_of::<V<U, One>>());
        assert!(room.is_some_and(|room| offset <= room), "fieldloom bug: a member outside its element");
        V::new(Cursor(cx.member(cell.0, offset)))
    }
}

/// The last step of a place.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be read or written in a kernel")]
pub trait Slot: Value {
    type Held: Value + ?Sized;
    const IN_FIELD: bool = false;
    fn read<M: Mode>(cx: &M, slot: &V<Self, M>) -> V<Self::Held, M>;
    #[inline(always)]
    fn write<M: Mode>(_: &M, _: &mut V<Self, M>, _: &V<Self::Held, M>) {}
    /// Accumulates into a slot that is in a field.
    fn accumulate<const OP: u8, M: Mode>(_: &M, _: &V<Self, M>, _: &V<Self::Held, M>) {}

    /// Reads a slot of an adjoint.
    #[inline(always)]
    fn read_adjoint<M: Mode>(cx: &M, slot: &V<Self, M>) -> V<Self::Held, M> {
        Self::read(cx, slot)
    }

    /// The same, leaving zero.
    #[inline(always)]
    fn take_adjoint<M: Mode>(cx: &M, slot: &mut V<Self, M>) -> V<Self::Held, M> {
        Self::read(cx, &take_local(cx, slot))
    }

    #[inline(always)]
    fn add_adjoint<M: Mode>(cx: &M, slot: &mut V<Self, M>, share: &V<Self::Held, M>) {
        add_adjoint(cx, slot, share);
    }
}

impl<T: Element> Slot for T {
    type Held = T;

    #[inline(always)]
    fn read<M: Mode>(_: &M, slot: &V<T, M>) -> V<T, M> {
        *slot
    }

    #[inline(always)]
    fn write<M: Mode>(_: &M, slot: &mut V<T, M>, value: &V<T, M>) {
        *slot = *value;
    }
}

/// Something that holds fields, which is what a place that starts at an `Args` struct must end in to be written.
#[diagnostic::on_unimplemented(
    message = "this `{Self}` is a plain member of an `Args` struct, which kernels can only read",
    label = "the change would be lost",
    note = "return the new value, or keep it in a field of rank 0"
)]
pub trait Stored {}
impl<T> Stored for At<T> {}

/// The start of a place whose last step, a `P`, may be written.
#[diagnostic::on_unimplemented(
    message = "this `{P}` is a plain member of an `Args` struct, which kernels can only read",
    label = "the change would be lost",
    note = "return the new value, or keep it in a field of rank 0"
)]
pub trait Writes<P: ?Sized> {}
impl<T: Element, P: ?Sized> Writes<P> for T {}

/// Has rustc check that a write to `slot` would last. Nothing runs.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn check_written<Root: Writes<P> + Value + ?Sized, P: Value + ?Sized, M: Mode>(
    _: &V<Root, M>,
    _: &V<P, M>,
) {
}

/// Makes a type that holds fields the start or the end of a place. It is the same in all lanes and never
/// changes, so there is nothing to write back to it.
#[doc(hidden)]
#[macro_export]
macro_rules! __holds_fields {
    ([$($generics:tt)*] $holder:ty $(where $($clause:tt)*)?) => {
        impl<$($generics)*> $crate::__private::Stored for $holder $(where $($clause)*)? {}

        impl<$($generics)* __P: $crate::__private::Stored + ?::core::marker::Sized> $crate::__private::Writes<__P> for $holder
        $(where $($clause)*)? {}

        impl<$($generics)*> $crate::__private::Slot for $holder $(where $($clause)*)? {
            type Held = Self;

            #[inline(always)]
            fn read<__M: $crate::__private::Mode>(_: &__M, slot: &$crate::__private::V<Self, __M>) -> $crate::__private::V<Self, __M> {
                *slot
            }
        }
    };
}
__holds_fields!([T: Element, const N: usize,] Field<T, N>);
__holds_fields!([T: Element, const N: usize, const K: usize,] [Field<T, N>; K]);
__holds_fields!([E: Entry,] Vec<E>);
__holds_fields!([E: Entry,] [E]);

#[inline(always)]
fn has_gradient<T: Element, M: Mode>(cx: &M, cell: &V<At<T>, M>) -> bool {
    planes::has_floats::<T>() && cx.is_gradient(&cell.0)
}

impl<T: Element> Slot for At<T> {
    type Held = T;
    const IN_FIELD: bool = true;

    #[inline(always)]
    fn read<M: Mode>(cx: &M, cell: &V<Self, M>) -> V<T, M> {
        // SAFETY: see `Cursor`.
        unsafe { cx.load(&cell.0) }
    }

    #[inline(always)]
    fn write<M: Mode>(cx: &M, cell: &mut V<Self, M>, value: &V<T, M>) {
        // SAFETY: see `Cursor`.
        unsafe { cx.store(&cell.0, value) }
    }

    #[inline(always)]
    fn accumulate<const OP: u8, M: Mode>(cx: &M, cell: &V<Self, M>, value: &V<T, M>) {
        // SAFETY: see `Cursor`.
        unsafe { cx.update::<OP, T>(&cell.0, value) }
    }

    #[inline(always)]
    fn read_adjoint<M: Mode>(cx: &M, cell: &V<Self, M>) -> V<T, M> {
        if has_gradient(cx, cell) { Self::read(cx, cell) } else { emptied(cx, &T::blank(cx)) }
    }

    #[inline(always)]
    fn take_adjoint<M: Mode>(cx: &M, cell: &mut V<Self, M>) -> V<T, M> {
        // SAFETY: see `Cursor`.
        if has_gradient(cx, cell) { unsafe { cx.take_cell(&cell.0) } } else { emptied(cx, &T::blank(cx)) }
    }

    #[inline(always)]
    fn add_adjoint<M: Mode>(cx: &M, cell: &mut V<Self, M>, share: &V<T, M>) {
        struct Floats<'a, M: Mode>(&'a M, M::Cell);
        impl<M: Mode> planes::Leaves<M> for Floats<'_, M> {
            #[inline(always)]
            fn leaf<S: Prim>(&mut self, share: &mut V<S, M>, offset: usize) {
                if const { S::IS_FLOAT } {
                    // SAFETY: see `Cursor`; the leaf at `offset` is an `S`.
                    unsafe { self.0.update::<{ op::ADD }, S>(&self.0.member(self.1, offset), share) }
                }
            }
        }
        match has_gradient(cx, cell) {
            false => {}
            true if const { T::MAY_HOLD_RECORD } && !planes::is_all_floats::<T>() => {
                planes::walk(&mut { *share }, Floats(cx, cell.0));
            }
            true => Self::accumulate::<{ op::ADD }, M>(cx, cell, share),
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn read<P: Slot + ?Sized, M: Mode>(cx: &M, slot: &V<P, M>) -> V<P::Held, M> {
    P::read(cx, slot)
}

/// `slot = value`
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn assign<P: Slot<Held = T>, T: Element, M: Mode>(cx: &M, slot: &mut V<P, M>, value: &V<T, M>) {
    P::write(cx, slot, value);
}

/// Takes back what a `#[func]` made of a `&mut` argument.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn write_back<P: Slot + ?Sized, M: Mode>(cx: &M, slot: &mut V<P, M>, value: &V<P::Held, M>) {
    P::write(cx, slot, value);
}

/// A value of the slot's type, which lends a literal its type without reading a cell.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn sample<P: Slot + ?Sized, M: Mode>(cx: &M, _: &V<P, M>) -> V<P::Held, M> {
    Value::blank(cx)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn fetch_add<T: Scalar, M: Mode>(cx: &M, cell: &mut V<At<T>, M>, value: &V<T, M>) -> V<T, M> {
    // SAFETY: see `Cursor`.
    unsafe { cx.fetch_add(&cell.0, *value) }
}
