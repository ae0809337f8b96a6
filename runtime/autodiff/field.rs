//! The methods of a field that ask for derivatives and return them.

use std::panic::Location;
use std::sync::Arc;

use super::lineage::{Author, Gradient, Lineage, Mark, Past, Stamp, State, lock};
use super::scope::{self, Context, Direction};
use crate::error::{Error, or_panic};
use crate::field::{Buffer, Field};
use crate::value::Element;

pub(super) const UNMARKED: &str = "has no gradient, because it is not marked or holds no floats; make it with \
    `.with_grad()` or `.needs_grad()` before recording (a clone is not marked, and the mark moves with a field \
    under `swap`)";

pub(super) fn refusal<T, const N: usize>(field: &Field<T, N>, reason: &str) -> Error {
    Error::NoDerivative { name: field.name().map(str::to_owned), reason: reason.into() }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Marks the field as one whose gradient is wanted. Only inputs need this; a [`Tape`](crate::Tape) tracks
    /// whatever is computed from them.
    ///
    /// The mark survives writes and moves with the field. A clone is not marked.
    #[must_use = "the marked field is returned"]
    pub fn with_grad(mut self) -> Self {
        let (form, is_part) = (self.form(), self.subgrid().is_some());
        if form.has_floats && self.mark().is_none() {
            let (context, mut state) = (Context::current(), self.lineage_mut().state_mut());
            state.mark = Some(Arc::new(Mark(Default::default(), is_part)));
            if state.reverse.is_from(context.scope(Direction::Reverse)) {
                state.node(&context, form);
            }
        }
        self
    }

    /// Returns the gradient from the latest [`backward`](crate::Tape::backward) that met this field: the
    /// derivative of the loss by each float, as it was when that recording began. Integers and `bool`s are zero,
    /// except within an enum or `Option`, which has the variant that it has in this field now.
    ///
    /// # Panics
    ///
    /// Where [`try_grad`](Self::try_grad) returns an error.
    #[track_caller]
    pub fn grad(&self) -> Self {
        or_panic(self.try_grad())
    }

    /// Returns the gradient, as [`grad`](Self::grad) does.
    ///
    /// # Errors
    ///
    /// If the field is not marked, or no `backward` has met it. For a field of a domain, also if kernels read its
    /// halo and the tape did not see that exchanged.
    pub fn try_grad(&self) -> Result<Self, Error> {
        let mark = self.mark().ok_or_else(|| refusal(self, UNMARKED))?;
        let gradient = lock(&mark.0).clone();
        let unmet = "has no gradient, because no `backward` has met it; use it inside `Tape::record`, and call \
                     `backward` on that tape";
        self.gradient(gradient.ok_or_else(|| refusal(self, unmet))?)
    }

    /// Sets the tangents that every later [`forward_mode`](crate::forward_mode) starts this field with. They
    /// survive writes and move with the field, as a mark does.
    ///
    /// # Panics
    ///
    /// If the shapes differ.
    #[track_caller]
    pub fn set_dual(&mut self, direction: &Self) {
        direction.note_read("set_dual");
        let seed = or_panic(self.floats_of(direction));
        if seed.form().has_floats {
            let mut state = self.lineage_mut().state_mut();
            state.seed = Some(seed);
            if state.forward.is_from(Context::current().forward.as_ref()) {
                state.forward.derivative = state.seed.clone();
            } else if state.forward.writer.as_ref().is_none_or(|writer| !writer.is_open()) {
                (state.forward.writer, state.forward.derivative) = (None, None);
            }
        }
    }

    /// Returns the tangents of the values: those from the [`forward_mode`](crate::forward_mode) that wrote them,
    /// or else those given to [`set_dual`](Self::set_dual).
    ///
    /// # Panics
    ///
    /// Where [`try_dual`](Self::try_dual) returns an error.
    #[track_caller]
    pub fn dual(&self) -> Self {
        or_panic(self.try_dual())
    }

    /// Returns the tangents, as [`dual`](Self::dual) does.
    ///
    /// # Errors
    ///
    /// If there are none, or the `forward_mode` that wrote the field failed.
    #[track_caller]
    pub fn try_dual(&self) -> Result<Self, Error> {
        let none = "has no dual, because no `forward_mode` wrote its values; compute it inside one, after \
                    `set_dual` on an input";
        let state = self.lineage().state().ok_or_else(|| refusal(self, none))?;
        let tangents = match &state.forward.writer {
            Some(writer) => {
                writer.status()?;
                state.forward.derivative.clone().unwrap_or_else(|| Buffer::zeroed(self.form()))
            }
            None => state.seed.clone().ok_or_else(|| refusal(self, none))?,
        };
        let site = Location::caller();
        let restamp = |stamp: Option<Stamp>| stamp.map(|stamp| Stamp { site, by: Author::Dual, ..stamp });
        let mut lineage = State::default();
        if scope::is_open() && state.forward.writer.is_some() && !Context::current().paused {
            lineage.reverse.stamp = restamp(state.reverse.stamp);
            lineage.forward.stamp = restamp(state.forward.stamp);
        }
        Ok(self.around(&tangents, ".dual", Lineage::of(lineage)))
    }

    /// The values go into something that has no derivative, which fails each of this thread's scopes that tracks them.
    #[track_caller]
    pub(crate) fn end_derivatives(&self, reason: &str) {
        let Some(mut state) = self.lineage().state().filter(|_| scope::is_open()) else { return };
        let (context, site) = (Context::current(), Location::caller());
        for scope in context.scopes().filter(|_| !context.paused) {
            let is_tracked = match scope.direction {
                Direction::Reverse => state.node(&context, self.form()).is_some(),
                Direction::Forward => state.tangents(&context).is_some(),
            };
            if is_tracked {
                scope.lose(site, reason.to_owned());
            }
        }
    }

    pub(super) fn mark(&self) -> Option<Arc<Mark>> {
        self.lineage().state()?.mark.clone()
    }

    /// A gradient of this field, as a field.
    pub(super) fn gradient(&self, Gradient { values, stamp, forward }: Gradient) -> Result<Self, Error> {
        self.check_halo(&values)?;
        let mut state = State::default();
        if !Context::current().paused {
            (state.reverse, state.forward) = (Past { stamp: Some(stamp), ..Past::default() }, forward);
        }
        Ok(self.around(&values, ".grad", Lineage::of(state)))
    }
}
