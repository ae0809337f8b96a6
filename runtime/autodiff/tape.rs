//! Reverse mode, as users see it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use super::backward::{self, Adjoint};
use super::field::{UNMARKED, refusal};
use super::journal::Journal;
use super::lineage::{Access, Author, Gradient, Past, Stamp, lock};
use super::ranks::{self, Start};
use super::scope::{self, Context, Direction, Opened, Scope};
use crate::error::{Error, or_panic};
use crate::field::{Buffer, Field};
use crate::value::{Element, Real};
use crate::world::together;

/// A recording of launches and host writes, from which gradients are computed.
///
/// The tape keeps the values that it needs, so fields may be overwritten, swapped or dropped, both while it
/// records and afterwards. Whatever it cannot follow is an error from [`backward`](Self::backward). See
/// [the guide](crate::guide::autodiff).
///
/// ```
/// use fieldloom::prelude::*;
///
/// #[kernel(grad)]
/// fn sum_of_squares(x: &Field<f32, 1>, loss: &mut Field<f32, 0>) {
///     for i in x.indices() {
///         loss[[]] += x[i] * x[i];
///     }
/// }
///
/// let x = Field::from_fn([3], |[i]| i as f32).with_grad();
/// let mut loss = Field::scalar(0.0);
/// let tape = Tape::record(|| sum_of_squares(&x, &mut loss));
/// tape.backward(&loss)?;
/// assert_eq!(x.grad().to_vec(), [0.0, 2.0, 4.0]);
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[must_use = "a tape computes no gradient until `backward` is called"]
pub struct Tape {
    scope: Arc<Scope>,
    /// The forward mode that it was recorded in.
    forward: Option<Arc<Scope>>,
    journal: Journal,
    /// From the latest `backward`, by the address of the mark.
    gradients: Mutex<BTreeMap<usize, Gradient>>,
}

/// The options for a recording, from [`Tape::builder`].
#[derive(Clone, Debug, Default)]
#[must_use = "a builder records nothing until `record` is called"]
pub struct TapeBuilder {
    memory_limit: Option<usize>,
}

impl TapeBuilder {
    /// Keeps the values that the tape saves within this many bytes, by running launches again from checkpoints
    /// during `backward`. The gradient is the same.
    ///
    /// The limit does not count the fields themselves, their gradients, one working copy of each field, or the
    /// list of launches. If it is too low, `backward` returns [`Error::MemoryLimit`].
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Runs `work` and records it, as [`Tape::record`] does.
    #[track_caller]
    pub fn record(self, work: impl FnOnce()) -> Tape {
        let opened = Opened::new(Direction::Reverse, Location::caller());
        let scope = opened.0.clone();
        let journal = Rc::new(RefCell::new(Journal::new(scope.clone(), self.memory_limit)));
        let context = Context::current().inside(&scope, Some(journal.clone()));
        let forward = context.forward.clone();
        scope::to_the_end(context, work);
        drop(opened);
        let mut journal = journal.replace(Journal::new(scope.clone(), None));
        journal.sweep(true);
        Tape { scope, forward, journal, gradients: Mutex::default() }
    }
}

impl Tape {
    /// Runs `work`, and records what this thread does to fields meanwhile.
    ///
    /// Nothing is cleared first, so zero a loss that is accumulated. What was computed earlier is constant to
    /// this tape.
    #[track_caller]
    pub fn record(work: impl FnOnce()) -> Tape {
        Self::builder().record(work)
    }

    /// Starts a recording that has a memory limit.
    pub fn builder() -> TapeBuilder {
        TapeBuilder::default()
    }

    /// Computes the gradient of `loss`, a field of one cell, with respect to each marked field that the tape met,
    /// as that field was when the recording began.
    ///
    /// It replaces earlier gradients, changes no field's values, and can be called again. If tracked data has passed between
    /// [ranks](crate::guide::scaling), all of them must call it, and all get an error if any does.
    ///
    /// # Errors
    ///
    /// - Tracked data went somewhere that the tape could not follow. The error says where, and what to do.
    /// - `loss` has more than one cell, or this tape was not the last to write it.
    /// - The memory limit is too low.
    #[track_caller]
    pub fn backward<T: Real, const N: usize>(&self, loss: &Field<T, N>) -> Result<(), Error> {
        self.differentiate(loss, self.start_at_loss(loss))
    }

    #[track_caller]
    fn start_at_loss<T: Real, const N: usize>(
        &self,
        loss: &Field<T, N>,
    ) -> Result<(Start, Option<Stamp>), Error> {
        self.scope.status()?;
        if loss.len() != 1 {
            let reason = "is not a loss, since it does not have exactly one cell; add its cells up in a kernel, or \
                          weigh them with `backward_with`";
            return Err(refusal(loss, reason));
        }
        let mut one = Field::zeros_like(loss);
        scope::unattended(|| one.fill(T::ONE));
        self.start(loss, one.buffer(), None, None)
    }

    /// Computes the gradient of the sum of `output * seed` over all floats: a vector-Jacobian product.
    ///
    /// # Errors
    ///
    /// If the shapes differ, and as [`backward`](Self::backward) does.
    #[track_caller]
    pub fn backward_with<T: Element, const N: usize>(
        &self,
        output: &Field<T, N>,
        seed: &Field<T, N>,
    ) -> Result<(), Error> {
        self.differentiate(output, self.start_at_seed(output, seed))
    }

    #[track_caller]
    fn start_at_seed<T: Element, const N: usize>(
        &self,
        output: &Field<T, N>,
        seed: &Field<T, N>,
    ) -> Result<(Start, Option<Stamp>), Error> {
        self.scope.status()?;
        let (values, context) = (output.floats_of(seed)?, Context::current());
        let (mut tangents, mut stamp) = (None, None);
        if let Some(state) = seed.lineage().state() {
            let (site, by, name) = (Location::caller(), "backward_with", seed.name());
            stamp = state.inspect(Access { context: &context, site, by, name, writes: false }).1;
            tangents = state.tangents(&context).filter(|_| !context.paused);
        }
        if let Some(forward) = context.forward.as_ref().filter(|_| !context.paused) {
            forward.proceed();
        }
        let tangents =
            tangents.map(|tangents| output.floats_of(&seed.around(&tangents, "", Default::default())));
        self.start(output, values, tangents.transpose()?, stamp)
    }

    fn start<T: Element, const N: usize>(
        &self,
        output: &Field<T, N>,
        values: Buffer,
        tangents: Option<Buffer>,
        stamp: Option<Stamp>,
    ) -> Result<(Start, Option<Stamp>), Error> {
        let state = output.lineage().state().filter(|state| state.reverse.is_from(Some(&self.scope)));
        let Some((node, forward_stamp)) =
            state.map(|state| (state.reverse.derivative.clone(), state.forward.stamp))
        else {
            let reason = "was not last written by this tape; compute it inside the recording, and call `backward` \
                          before anything else writes it";
            return Err(refusal(output, reason));
        };
        let mut seed = Adjoint { values, tangents };
        output.clear_halo(&mut seed);
        Ok(((node.map(|node| node.index()), seed), Stamp::later(stamp, forward_stamp)))
    }

    #[track_caller]
    fn differentiate<T: Element, const N: usize>(
        &self,
        output: &Field<T, N>,
        start: Result<(Start, Option<Stamp>), Error>,
    ) -> Result<(), Error> {
        let (stamp, start) = (start.as_ref().ok().and_then(|start| start.1), start.map(|start| start.0));
        match self.scope.spans_ranks() {
            true => self.walk(ranks::start_together(&self.journal, output, start)?, stamp),
            false => self.walk(start?, stamp),
        }
    }

    #[track_caller]
    fn walk(&self, (node, mut seed): Start, forward_stamp: Option<Stamp>) -> Result<(), Error> {
        let (context, site) = (Context::current(), Location::caller());
        if let Some(forward) = context.forward.as_ref().filter(|_| !context.paused)
            && self.forward.as_ref().is_none_or(|own| !Arc::ptr_eq(own, forward))
        {
            let reason = format!(
                "`backward` is called inside `forward_mode` on the tape at {}, which was recorded outside it and has \
                 no tangents; record it inside too",
                self.scope.site
            );
            forward.lose(site, reason);
        }
        let journal = &self.journal;
        lock(&self.gradients).clear();
        if journal.has_tangents() && seed.tangents.is_none() {
            seed.tangents = Some(Buffer::zeroed(seed.values.form()));
        }
        let mut adjoints = match node {
            _ if self.scope.spans_ranks() => {
                let is_dual = seed.tangents.is_some();
                let (node, seed) =
                    node.map_or_else(|| ranks::idle_start(journal, is_dual), |node| (node, seed));
                let adjoints = backward::run(journal, node, seed);
                together("the end of `backward`", |call| call.agree(adjoints))?.into_iter()
            }
            Some(node) => backward::run(journal, node, seed)?.into_iter(),
            None => Vec::new().into_iter(),
        };
        let stamp = Stamp { time: scope::now(), site, by: Author::Backward(self.scope.site) };
        let mut gradients = BTreeMap::new();
        for (&address, root) in &journal.roots {
            let zeros = || Adjoint::zeroed(journal.nodes[root.node.index()], false);
            let Adjoint { values, tangents } = adjoints.next().flatten().unwrap_or_else(zeros);
            let forward = Past { writer: self.forward.clone(), derivative: tangents, stamp: forward_stamp };
            let gradient = Gradient { values, stamp, forward };
            *lock(&root.mark.0) = Some(gradient.clone());
            gradients.insert(address, gradient);
        }
        *lock(&self.gradients) = gradients;
        Ok(())
    }

    /// Returns the gradient of `field` from this tape's latest `backward`. Threads that share a marked field use
    /// this, since [`Field::grad`] is from whichever tape came last.
    ///
    /// # Panics
    ///
    /// Where [`try_grad`](Self::try_grad) returns an error.
    #[track_caller]
    pub fn grad<T: Element, const N: usize>(&self, field: &Field<T, N>) -> Field<T, N> {
        or_panic(self.try_grad(field))
    }

    /// Returns the gradient of `field` from this tape's latest `backward`.
    ///
    /// # Errors
    ///
    /// If the field is not marked, this tape did not meet it, or `backward` has not succeeded.
    pub fn try_grad<T: Element, const N: usize>(&self, field: &Field<T, N>) -> Result<Field<T, N>, Error> {
        self.scope.status()?;
        let mark = field.mark().ok_or_else(|| refusal(field, UNMARKED))?;
        let address = Arc::as_ptr(&mark).addr();
        let gradient = lock(&self.gradients).get(&address).cloned();
        let gradient = gradient.ok_or_else(|| {
            let reason = match self.journal.has_met(&mark) {
                true => "has no gradient on this tape yet; call `backward` first",
                false => "has no gradient on this tape, which never met it; use it inside the recording",
            };
            refusal(field, reason)
        });
        field.gradient(gradient?)
    }

    /// Returns the bytes of values that are held only for this tape: the cells that it saved before they were
    /// overwritten, and those that their fields have since left.
    pub fn saved_bytes(&self) -> usize {
        self.journal.saved_bytes()
    }
}

impl fmt::Debug for Tape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tape")
            .field("saved_bytes", &self.saved_bytes())
            .field("status", &self.scope.status())
            .finish_non_exhaustive()
    }
}
