//! A field or a slice that is about to be written. It is a term too, so that it can be read on the way.
//!
//! It lives in a `Cell`, since an expression that reads it is alive while it is written.

use std::any::Any;
use std::cell::Cell;

use super::frame::Frame;
use super::node::{Lookup, Node, Two, positions, two, value_at};
use super::source::Source;
use super::term::{Lowering, Term, ranked};
use super::window::{Mapping, Window};
use crate::error::Error;
use crate::field::Field;
use crate::kernel;
use crate::value::{Coord, Element};

#[kernel(grad, dual, __derivatives_if = T::MAY_HOLD_FLOAT)]
fn assign<T: Element, E: Node<Item = T>, const N: usize>(
    target: &mut Field<T, N>,
    origin: Coord<N>,
    expression: &E,
) {
    for p in target.indices() {
        target[p] = value_at(expression, p - origin);
    }
}

#[kernel(grad, dual, __derivatives_if = T::MAY_HOLD_FLOAT)]
fn assign_slice<T: Element, E: Node<Item = T>, W: Node<Item = Coord<N>>, const N: usize, const K: usize>(
    target: &mut Field<T, N>,
    origin: Coord<N>,
    extents: Coord<K>,
    window: &W,
    expression: &E,
) {
    for p in positions(extents) {
        target[value_at(window, p) + origin] = value_at(expression, p);
    }
}

pub trait Destination: Term + Copy {
    /// The cell, if all of its field is written.
    fn whole(&self) -> Option<&dyn Any>;
    /// Stores a term whose frame fits.
    #[track_caller]
    fn write<E: Term<Item = Self::Item>>(self, term: E) -> Result<(), Error>;
}

/// A field that is out of its cell until this is dropped.
pub(super) struct Out<'a, T: Element, const N: usize>(&'a Cell<Field<T, N>>, pub Field<T, N>);

impl<'a, T: Element, const N: usize> Out<'a, T, N> {
    pub fn of(cell: &'a Cell<Field<T, N>>) -> Self {
        Out(cell, cell.replace(Field::HOLLOW))
    }
}

impl<T: Element, const N: usize> Drop for Out<'_, T, N> {
    fn drop(&mut self) {
        self.0.swap(Cell::from_mut(&mut self.1));
    }
}

#[derive(Clone, Copy)]
pub struct Current<'a, T, const N: usize>(pub(super) &'a Cell<Field<T, N>>);

impl<T: Element, const N: usize> Current<'_, T, N> {
    fn lowering(self) -> Lowering {
        Lowering { target: Some(std::ptr::from_ref(self.0).addr()), reader: None }
    }
}

impl<T: Element, const N: usize> Term for Current<'_, T, N> {
    type Item = T;
    type Node = Source<'static, T, N>;

    fn frame(&self) -> Result<Frame, Error> {
        self.cellwise()?.entire()
    }

    fn cellwise(&self) -> Result<Frame, Error> {
        let target = &Out::of(self.0).1;
        target.may_be_target().map(|()| Frame::of(target))
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        if cx.target != self.lowering().target {
            return self.field::<N>()?.lower(cx);
        }
        // SAFETY: only the two `write`s below name a target, and both hand its field to their kernel first. It stays named
        // only through terms that pass each position on unchanged. A field is borrowed by one `Current` or `Part` at a
        // time, so this one maps that position to the very cell that is written.
        Ok(unsafe { Source::target(&Out::of(self.0).1) })
    }

    fn field<const K: usize>(self) -> Result<Field<T, K>, Error> {
        Ok(ranked(Out::of(self.0).1.share()))
    }
}

impl<T: Element, const N: usize> Destination for Current<'_, T, N> {
    fn whole(&self) -> Option<&dyn Any> {
        Some(self.0)
    }

    fn write<E: Term<Item = T>>(self, term: E) -> Result<(), Error> {
        let node = term.lower(self.lowering())?;
        let target = &mut Out::of(self.0).1;
        assign(target, target.offset().into(), &node);
        Ok(())
    }
}

/// A window of rank `K` into a field.
#[derive(Clone, Copy)]
pub struct Part<'a, T, const N: usize, const K: usize>(pub(super) Current<'a, T, N>, pub(super) Window<N>);

impl<T: Element, const N: usize, const K: usize> Term for Part<'_, T, N, K> {
    type Item = T;
    type Node = Two<Lookup, Source<'static, T, N>, Mapping<N, K, true>>;

    fn frame(&self) -> Result<Frame, Error> {
        Ok(self.1.frame)
    }

    fn lower(self, cx: Lowering) -> Result<Self::Node, Error> {
        Ok(two(self.0.lower(cx)?, self.1.node()))
    }
}

impl<T: Element, const N: usize, const K: usize> Destination for Part<'_, T, N, K> {
    fn whole(&self) -> Option<&dyn Any> {
        None
    }

    fn write<E: Term<Item = T>>(self, term: E) -> Result<(), Error> {
        let Part(current, window) = self;
        let node = term.lower(current.lowering())?;
        let target = &mut Out::of(current.0).1;
        assign_slice(
            target,
            target.offset().into(),
            window.frame.extents::<K>(),
            &window.node::<K, true>(),
            &node,
        );
        Ok(())
    }
}
