//! Derivatives of a run on several ranks, each of which has a tape of its own.
//!
//! 1. A collective call is a step on the tape of every rank or of none, and `backward` runs each such step. So no rank waits
//!    for one that had nothing to differentiate.
//! 2. Under a memory limit each rank replays other steps, so a replay sends nothing. The tape keeps what arrived instead.
//! 3. The gradient of a value that all ranks hold is the sum of their gradients for it. So only rank 0 seeds a loss, and a
//!    parameter needs `share` to get that sum. [`kind_of`] refuses the tapes on which this would go wrong.

use std::panic::Location;
use std::sync::Arc;

use super::backward::Adjoint;
use super::journal::{Journal, Launch, Step};
use super::lineage::{Access, Named};
use super::scope::{self, Context, Direction};
use super::session::Session;
use crate::error::Error;
use crate::field::{Buffer, Cells, Field, Form, Runs};
use crate::launch::{Abilities, Program, Run, Way};
use crate::value::Element;
use crate::world::together;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Exchange,
    Reduce,
    Share,
}

/// Something that all ranks do together, each to one field and in place.
pub(crate) trait Collective: Send + Sync {
    fn role(&self) -> Role;
    /// The cells whose values change.
    fn written(&self) -> &Runs;
    /// Whether `backward` reads what those cells held before.
    fn needs_values(&self) -> bool {
        false
    }
    /// Is linear in the gradient. `what` names the call.
    fn backward(&self, what: &str, values: &Cells, gradient: &mut Cells);
}

#[derive(Clone)]
struct Recorded {
    collective: Arc<dyn Collective>,
    what: String,
    form: Form,
}

impl Recorded {
    fn announce(&self, run: &Run, leaves: &[usize]) {
        let Some(observer) = run.observer else { return };
        for cells in self.collective.written() {
            if self.collective.needs_values() && run.way != Way::Exact {
                observer.keep(0, cells.clone());
            }
            observer.write(0, cells.clone());
            for &offset in leaves.iter().filter(|_| run.way == Way::Exact) {
                cells.clone().for_each(|cell| observer.write_leaf(0, offset, cell));
            }
        }
    }
}

impl Program for Recorded {
    unsafe fn run(&self, run: &Run) {
        if run.way != Way::Backward {
            return self.announce(run, &[]);
        }
        let (field, what) = (&run.fields[0], format!("the adjoint of {}", self.what));
        for gradient in [field.gradient, field.gradient_tangent].into_iter().flatten() {
            // SAFETY: the caller vouches for both. The values are only read.
            let (values, mut gradient) =
                unsafe { (Cells::new(field.value, self.form), Cells::new(gradient, self.form)) };
            self.collective.backward(&what, &values, &mut gradient);
        }
    }

    fn has_parts(&self) -> bool {
        self.collective.role() == Role::Exchange
    }

    fn role(&self) -> Option<Role> {
        Some(self.collective.role())
    }
}

const fn abilities(name: &'static str) -> Abilities {
    Abilities { name, module: "fieldloom::distributed", grad: true, dual: true, ..Abilities::NONE }
}

/// Whether this thread is inside a recording or forward mode.
pub(crate) fn is_in_scope() -> bool {
    scope::is_open() && Context::current().scopes().next().is_some()
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Calls `forward` once, with the values and any tangents, and records it.
    #[track_caller]
    pub(crate) fn collective(
        &mut self,
        what: &str,
        collective: Arc<dyn Collective>,
        forward: &mut dyn FnMut(&mut Cells, Option<&mut Cells>),
    ) {
        let abilities = match collective.role() {
            Role::Exchange => const { &abilities("exchange") },
            Role::Reduce => const { &abilities("a reduction over the ranks") },
            Role::Share => const { &abilities("share") },
        };
        let form = self.form();
        let Some(mut session) = Session::start(abilities) else {
            // SAFETY: the gate has made the cells ours.
            return forward(&mut unsafe { Cells::new(self.raw_mut().at, form) }, None);
        };
        let context = Context::current();
        if form.has_floats && !context.paused && context.scopes().next().is_some() {
            self.track_as_other_ranks_do(&context, what, abilities.name);
        }
        let (at, recorded) = (session.bind_mut(self).at, Recorded { collective, what: what.into(), form });
        session.launch(false, &|| Some(Box::new(recorded.clone())), &mut |run| {
            let tangents = run.and_then(|run| run.fields[0].tangent);
            // SAFETY: the session has passed the gate for the values and for the tangents, which have the same form.
            let (mut values, mut tangents) =
                unsafe { (Cells::new(at, form), tangents.map(|at| Cells::new(at, form))) };
            let leaves: Vec<_> = values.leaves().into_iter().map(|leaf| leaf.0).collect();
            run.inspect(|run| recorded.announce(run, &leaves));
            forward(&mut values, tangents.as_mut());
        });
        let tangents = self.lineage().state().and_then(|state| state.tangents(&context));
        if let Some(mut journal) = context.journal() {
            for cells in [self.buffer()].into_iter().chain(tangents) {
                let Some(history) = journal.find(&cells) else { continue };
                recorded
                    .collective
                    .written()
                    .iter()
                    .for_each(|cells| journal.note_unknown(history, cells.clone()));
            }
        }
    }

    /// Gives the field a node or tangents if it has them on any rank.
    #[track_caller]
    fn track_as_other_ranks_do(&mut self, context: &Context, what: &str, by: &str) {
        let (subject, site) = (self.subject(), Location::caller());
        let [tape, forward] =
            [Direction::Reverse, Direction::Forward].map(|direction| context.scope(direction));
        let mut state = self.lineage_mut().state_mut();
        let stamps = state.inspect(Access { context, site, by, name: subject.name.as_deref(), writes: true });
        let own = [state.node(context, subject.form).is_some(), state.tangents(context).is_some()];
        let places = [tape.map(|_| " on a tape"), forward.map(|_| " in forward mode")];
        let what: String = [what].into_iter().chain(places.into_iter().flatten()).collect();
        let [needs_node, needs_tangents] = together(&what, |call| call.any(own));
        if let Some(tape) = tape.filter(|_| needs_node) {
            tape.span_ranks();
            if let Some(mut journal) = context.journal().filter(|_| !own[0]) {
                state.reverse.rewrite(Some(tape), Some(journal.new_node(subject.form)), stamps.0);
            }
        }
        if needs_tangents && !own[1] {
            state.forward.rewrite(forward, Some(Buffer::zeroed(subject.form)), stamps.1);
        }
    }

    /// Refuses a gradient of this field if some of it belongs to cells of another rank.
    pub(super) fn check_halo(&self, gradient: &Buffer) -> Result<(), Error> {
        // SAFETY: nothing writes a buffer while it is borrowed, and these cells are only read.
        let cells = || unsafe { Cells::new(gradient.addresses(), gradient.form()) };
        if self.subgrid().is_none() || cells().are_floats_zero(&self.halo(false)) {
            return Ok(());
        }
        let reason = "has some of its gradient in its halo, where the cells' owners miss it, because kernels read a halo that \
                      the tape did not see filled; call `exchange` inside the recording";
        Err(super::field::refusal(self, reason))
    }

    /// Leaves a seed for this field only in the rank's own cells.
    pub(super) fn clear_halo(&self, seed: &mut Adjoint) {
        for buffer in
            [&mut seed.values].into_iter().chain(&mut seed.tangents).filter(|_| self.subgrid().is_some())
        {
            // SAFETY: `addresses_mut` has made the cells private.
            unsafe { Cells::new(buffer.addresses_mut(), buffer.form()) }.clear_floats(&self.halo(true));
        }
    }
}

/// What a tracked value is to the ranks.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Kind {
    /// A marked field that all hold, or a function of such fields alone. Each rank has its whole gradient.
    Parameter,
    /// The same on all, each of which has a share of its gradient.
    Common,
    /// Different on each.
    Local,
    /// Partly a parameter and partly not, so no gradient for it is right.
    Mixed,
}

fn join(a: Option<Kind>, b: Option<Kind>) -> Option<Kind> {
    match (a, b) {
        (Some(a), Some(b)) if a != b && (a == Kind::Parameter || b == Kind::Parameter) => Some(Kind::Mixed),
        _ if a < b => b,
        _ => a,
    }
}

/// Follows the steps to find what one node is at the end.
fn kind_of(journal: &Journal, node: Option<usize>) -> Result<Option<Kind>, Error> {
    let mut kinds = vec![None; journal.nodes.len()];
    for root in journal.roots.values() {
        kinds[root.node.index()] = Some(if root.mark.1 { Kind::Local } else { Kind::Parameter });
    }
    for step in &journal.steps {
        match step {
            Step::Copy { from, to, .. } | Step::Insert { from, to, .. } => {
                kinds[*to] = join(kinds[*to], kinds[*from])
            }
            Step::Launch(launch) if launch.active => {
                let kind = kind_after(launch, &kinds)?;
                launch
                    .slots
                    .iter()
                    .filter(|slot| slot.writable)
                    .filter_map(|slot| slot.node)
                    .for_each(|node| kinds[node] = kind);
            }
            _ => {}
        }
    }
    Ok(node.and_then(|node| kinds[node]))
}

fn kind_after(launch: &Launch, kinds: &[Option<Kind>]) -> Result<Option<Kind>, Error> {
    let kind = |slot: &super::journal::Slot| kinds[slot.node?];
    let parts = launch.program.has_parts().then_some(Kind::Local);
    let (before, role) = (launch.slots.iter().map(kind).fold(parts, join), launch.program.role());
    let reason = match (role, before) {
        (Some(Role::Share), None | Some(Kind::Parameter)) => return Ok(Some(Kind::Common)),
        (Some(Role::Share), _) => {
            "`share` is given a field that comes from a domain, a reduction or another `share`, whose gradient would count \
             once for each rank; use that field as it is"
                .into()
        }
        (_, Some(Kind::Mixed)) | (Some(Role::Reduce), Some(Kind::Parameter)) => {
            let slot = launch.slots.iter().find(|slot| matches!(kind(slot), Some(Kind::Parameter | Kind::Mixed)));
            format!(
                "`{}` uses {} whose gradient is wanted and that belongs to no domain, so each rank would get only its \
                 own share of that gradient; inside the recording, use `domain.share(&parameter)` in its place",
                launch.abilities.name,
                Named(slot.and_then(|slot| slot.subject.name.as_deref()))
            )
        }
        (Some(Role::Reduce), _) => return Ok(Some(Kind::Common)),
        _ => return Ok(before),
    };
    Err(Error::DerivativeLost { reason, site: launch.site })
}

/// Where `backward` starts: the output's node, and its gradient.
pub(super) type Start = (Option<usize>, Adjoint);

/// Makes all ranks start `backward` alike, or all fail.
#[track_caller]
pub(super) fn start_together<T: Element, const N: usize>(
    journal: &Journal,
    output: &Field<T, N>,
    start: Result<Start, Error>,
) -> Result<Start, Error> {
    let start = start.and_then(|start| match kind_of(journal, start.0)? {
        _ if output.subgrid().is_some() => Ok((start, Some(Kind::Local))),
        _ if output.is_sparse() => {
            let reason = "is sparse, so it cannot be the output of a tape that spans ranks; weigh its cells in a kernel";
            Err(super::field::refusal(output, reason))
        }
        Some(Kind::Local | Kind::Mixed) => {
            let reason = "is only one rank's part of a loss; inside the recording, add up the parts with `domain.sum_field`";
            Err(super::field::refusal(output, reason))
        }
        kind => Ok((start, kind)),
    });
    together("`backward`", |call| {
        let ((node, mut seed), kind) = call.agree(start)?;
        let own = match kind {
            Some(Kind::Local) => "a field of a domain".into(),
            _ => format!(
                "{} values with the hash {:x}",
                if kind.is_some() { "tracked" } else { "constant" },
                output.fingerprint()
            ),
        };
        if let Some(difference) = call.difference(&own) {
            let reason = format!(
                "`backward` needs the same loss on every rank, and {difference}; make `domain.sum_field` the last step that \
                 involves what only one rank has"
            );
            return Err(Error::Ranks { reason });
        }
        let [is_dual] = call.any([seed.tangents.is_some() || journal.has_tangents()]);
        if kind == Some(Kind::Common) && call.rank() != 0 {
            seed = Adjoint::zeroed(seed.values.form(), false);
        }
        seed.tangents = seed.tangents.or_else(|| is_dual.then(|| Buffer::zeroed(seed.values.form())));
        Ok((node, seed))
    })
}

/// A start with no gradient, for a rank that has only the others to answer.
pub(super) fn idle_start(journal: &Journal, is_dual: bool) -> (usize, Adjoint) {
    (0, Adjoint::zeroed(journal.nodes[0], is_dual))
}
