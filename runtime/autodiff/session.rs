//! One launch, as the tapes and forward-mode scopes that are open see it.

use std::panic::Location;
use std::rc::Rc;

use super::host;
use super::journal::{self, Launch, Node, Step};
use super::lineage::{Access, Lineage, Stamps, Subject};
use super::scope::{self, Context, Direction, Site};
use super::watch::{Leaves, Watch, Watched};
use crate::error::Error;
use crate::field::{Buffer, Field, Raw};
use crate::launch::{Abilities, Buffers, Observer, Program, Run, Visits, Way};
use crate::value::Element;

pub(crate) struct Session {
    pub(super) abilities: &'static Abilities,
    pub(super) context: Rc<Context>,
    pub(super) slots: Vec<Slot>,
    visits: Visits,
}

pub(super) struct Slot {
    pub subject: Subject,
    lineage: Lineage,
    writable: bool,
    pub values: Buffer,
    pub node: Option<Node>,
    pub tangents: Option<Buffer>,
}

impl Slot {
    fn writes_floats(&self) -> bool {
        self.writable && self.subject.form.has_floats
    }
}

/// How a launch is run and recorded.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// Its adjoint is needed.
    pub active: bool,
    /// It is kept as a step, to go backward through it or to run it again.
    pub kept: bool,
    pub dual: bool,
    /// It makes some cells of tracked fields constant.
    exact: bool,
    pub limited: bool,
}

impl Session {
    /// Begins a launch. It is `None`, after one relaxed load, if no thread is recording or in forward mode.
    #[inline(always)]
    pub fn start(abilities: &'static Abilities) -> Option<Box<Session>> {
        scope::is_open().then(|| Self::new(abilities))
    }

    #[cold]
    fn new(abilities: &'static Abilities) -> Box<Session> {
        Box::new(Session {
            abilities,
            context: Context::current(),
            slots: Vec::new(),
            visits: Visits::default(),
        })
    }

    /// Gives the next slot to a field that is only read.
    #[cold]
    pub fn bind<T: Element, const N: usize>(&mut self, field: &Field<T, N>) {
        self.push(field.subject(), field.lineage(), false, field.buffer());
    }

    /// Gives the next slot to a field that may be written, and passes its write gate.
    #[cold]
    pub fn bind_mut<'a, T: Element, const N: usize>(&mut self, field: &'a mut Field<T, N>) -> Raw<'a, N> {
        let values = host::pass_gate(&self.context, field.buffer(), 0..0, &mut || {
            field.unshare();
            field.buffer()
        });
        let subject = field.subject();
        if subject.form.has_floats {
            drop(field.lineage_mut().state_mut());
        }
        self.push(subject, field.lineage(), true, values);
        field.raw()
    }

    fn push(&mut self, subject: Subject, lineage: &Lineage, writable: bool, values: Buffer) {
        self.slots.push(Slot {
            subject,
            lineage: lineage.share(),
            writable,
            values,
            node: None,
            tangents: None,
        });
    }

    /// Calls `launch` exactly once: with `None` for an ordinary run, or else with values at the addresses that
    /// were bound. `program` gives the launch in a form that can be kept, if the kernel has `grad` or `dual`.
    #[track_caller]
    pub fn launch(
        mut self: Box<Self>,
        returns_floats: bool,
        program: &dyn Fn() -> Option<Box<dyn Program>>,
        launch: &mut dyn FnMut(Option<&Run>),
    ) {
        if self.slots.is_empty() {
            return scope::unattended(|| launch(None));
        }
        let site = Location::caller();
        let stamps = self.inspect(site, returns_floats);
        let plan = self.plan(site);
        let was_active: Vec<bool> = self.slots.iter().map(|slot| slot.node.is_some()).collect();
        self.prepare(plan);

        let watch = Watch::new(&self, plan, site, was_active);
        let unfinished = Unfinished(&self, site, stamps);
        self.run(plan, &watch, launch);
        std::mem::forget(unfinished);

        let watched = watch.slots.into_inner();
        if let Some((tape, the_loop)) = self.context.scope(Direction::Reverse).zip(self.visits.conflict())
            && plan.kept
        {
            tape.lose(site, format!(
                "the loop at {the_loop} runs over other active blocks each time that `{}` reaches it, and a tape keeps \
                 one list for each loop and launch; repeat the launch on the host instead",
                self.abilities.name
            ));
        }
        let program = plan.kept.then(|| program().expect("a kernel with `grad` has a program"));
        self.record(plan, site, program, watched);
        for slot in self.slots.drain(..).filter(Slot::writes_floats) {
            if let Some(mut state) = slot.lineage.state() {
                state.rewrite(&self.context, slot.node, slot.tangents, stamps);
            }
        }
        if let Some(mut journal) = self.context.journal() {
            journal.sweep(false);
        }
    }

    /// Applies the rules to each field, and gives each slot its derivatives from before the launch.
    fn inspect(&mut self, site: Site, returns_floats: bool) -> Stamps {
        let (context, mut stamps) = (&*self.context, Stamps::default());
        let writes_floats = self.slots.iter().any(Slot::writes_floats);
        if writes_floats {
            context.proceed();
        }
        for Slot { subject, lineage, writable, node, tangents, .. } in &mut self.slots {
            let Some(mut state) = lineage.state() else { continue };
            let (by, name) = (self.abilities.name, subject.name.as_deref());
            let access = Access { context, site, by, name, writes: *writable };
            if returns_floats {
                state.leak(access);
            }
            if writes_floats {
                stamps = stamps.join(state.inspect(access));
            }
            (*node, *tangents) = match writable {
                true => state.take(context, subject.form),
                false => (state.node(context, subject.form), state.tangents(context)),
            };
            if !*writable && (context.paused || !writes_floats) {
                (*node, *tangents) = (None, None);
            }
        }
        stamps
    }

    fn plan(&self, site: Site) -> Plan {
        let Session { abilities, context, slots, .. } = self;
        let has_nodes = slots.iter().any(|slot| slot.node.is_some());
        let has_tangents = slots.iter().any(|slot| slot.tangents.is_some());
        let can = |direction, lacks, able: bool| {
            let (kernel, able) = (abilities.name, able && !abilities.is_func);
            match context.scope(direction).filter(|_| !able) {
                Some(scope) if abilities.is_func => scope.lose(site, format!(
                    "the host calls `#[func]` `{kernel}` to write a field from tracked data, which has no derivative; \
                     call it from a `#[kernel({lacks})]`, or inside `no_grad` to make what it writes constant"
                )),
                Some(scope) => scope.fail(Error::NotDifferentiable { kernel, lacks, site }),
                None => {}
            }
            able
        };
        let dual = has_tangents && !context.paused && can(Direction::Forward, "dual", abilities.dual);
        let active = has_nodes && !context.paused && can(Direction::Reverse, "grad", abilities.grad);
        let limited = context.journal().map(|journal| journal.limit().is_some());
        let exact = context.paused && (has_nodes || has_tangents);
        let (active, limited) = (active && limited.is_some(), limited == Some(true));
        let repeats = limited && abilities.grad && !abilities.is_func && !exact;
        Plan {
            active,
            kept: active || (repeats && slots.iter().any(|slot| slot.writable)),
            dual,
            exact,
            limited,
        }
    }

    /// Gives each field that is written a node and tangents of its own.
    fn prepare(&mut self, plan: Plan) {
        let context = &*self.context;
        for slot in self.slots.iter_mut().filter(|slot| slot.writes_floats()) {
            if let Some(mut journal) = context.journal().filter(|_| plan.active) {
                slot.node = Some(match slot.node.take() {
                    Some(node) => journal.own_node(node),
                    None => journal.new_node(slot.subject.form),
                });
            }
            if plan.dual {
                let tangents = slot.tangents.get_or_insert_with(|| Buffer::zeroed(slot.subject.form));
                host::change(context, tangents, 0..0, |tangents| _ = tangents.addresses_mut());
            }
        }
    }

    fn run(&self, plan: Plan, watch: &Watch, launch: &mut dyn FnMut(Option<&Run>)) {
        let is_observed = plan.kept || plan.exact;
        if !is_observed {
            for (index, slot) in self.slots.iter().enumerate().filter(|(_, slot)| slot.writable) {
                watch.write(index, 0..slot.subject.form.len);
            }
            if !plan.dual {
                return scope::unattended(|| launch(None));
            }
        }
        let fields: Vec<Buffers> = (self.slots.iter().zip(&*watch.slots.borrow()))
            .map(|(slot, watched)| Buffers {
                value: slot.values.addresses(),
                writable: slot.writable,
                active: watched.active,
                name: slot.subject.name.as_deref(),
                tangent: slot.tangents.as_ref().filter(|_| plan.dual).map(Buffer::addresses),
                gradient: None,
                gradient_tangent: None,
            })
            .collect();
        let way = match plan {
            Plan { exact: true, .. } => Way::Exact,
            Plan { kept: true, limited: true, .. } => Way::ForwardKeepingAll,
            _ => Way::Forward,
        };
        let observer = is_observed.then_some(watch as &dyn Observer);
        scope::unattended(|| {
            launch(Some(&Run {
                way,
                dual: plan.dual,
                again: false,
                fields: &fields,
                observer,
                visits: &self.visits,
            }))
        });
    }

    fn record(&mut self, plan: Plan, site: Site, program: Option<Box<dyn Program>>, watched: Vec<Watched>) {
        let (mut slots, mut used, mut undos, mut constants) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (slot, Watched { active, histories, leaves }) in self.slots.iter().zip(watched) {
            let [values, tangents] = histories.map(|(history, saving)| {
                used.extend(history);
                undos.extend(saving.finish(history?));
                history
            });
            let (subject, node) = (slot.subject.clone(), slot.node.as_ref().map(Node::index));
            slots.push(journal::Slot { subject, writable: slot.writable, active, node, values, tangents });
            constants.push(leaves);
        }
        if let Some(mut journal) = self.context.journal() {
            let Plan { active, dual, .. } = plan;
            if let Some(program) = program {
                let (abilities, visits) = (self.abilities, std::mem::take(&mut self.visits));
                let launch = Launch { program, abilities, site, dual, active, slots: slots.into(), visits };
                journal.push(Step::Launch(launch), used, undos);
            } else if !undos.is_empty() {
                journal.push(Step::Overwrite, used, undos);
            }
        }
        for (slot, leaves) in self.slots.iter_mut().zip(constants).filter(|(_, leaves)| !leaves.is_empty()) {
            make_constant(&self.context, slot, leaves);
        }
    }
}

fn make_constant(context: &Context, slot: &mut Slot, leaves: Leaves) {
    let runs =
        |(offset, runs): (usize, Vec<_>)| runs.into_iter().map(move |cells| (offset..offset + 1, cells));
    let parts: Vec<_> = leaves.into_iter().flat_map(runs).collect();
    if let Some(tangents) = &mut slot.tangents {
        for (bytes, cells) in &parts {
            host::change(context, tangents, cells.clone(), |tangents| {
                tangents.clear(bytes.clone(), cells.clone())
            });
        }
    }
    slot.node = slot.node.take().and_then(|node| Some(context.journal()?.clear_node(node, parts)));
}

/// Fails the thread's scopes if a launch panics, since it may have written anything.
struct Unfinished<'a>(&'a Session, Site, Stamps);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        let Unfinished(session, site, stamps) = *self;
        for slot in session.slots.iter().filter(|slot| slot.writes_floats()) {
            if let Some(mut state) = slot.lineage.state() {
                state.rewrite(&session.context, None, None, stamps);
            }
        }
        for scope in session.context.scopes() {
            let (kernel, noun) = (session.abilities.name, scope.noun());
            scope.lose(site, format!(
                "`{kernel}` panicked and the panic was caught inside the {noun}, so what it wrote is unknown; \
                 start again with a new {noun}"
            ));
        }
    }
}
