//! What a field remembers of where its values came from, and the rules for using them.
//!
//! Both directions follow the same rules. A *source* is a marked field, or one with `set_dual`. Values that a
//! scope computed from a source are on its *trail*, and using them outside that scope fails it. Values computed
//! from a source anywhere have a *stamp*, and a scope fails if it uses any that were stamped while it was open
//! but are not on its trail. So threads can share a source, and no dependence on one is lost unnoticed.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::journal::Node;
use super::scope::{self, Context, Direction, Scope, Site};
use crate::field::{Buffer, Form};

/// The field that an access is to.
#[derive(Clone)]
pub(crate) struct Subject {
    pub form: Form,
    pub name: Option<Arc<str>>,
}

/// Most fields have none. A launch shares it with the field for as long as it borrows that.
#[derive(Default)]
pub(crate) struct Lineage(Option<Arc<Mutex<State>>>);

#[derive(Default)]
pub(super) struct State {
    pub mark: Option<Arc<Mark>>,
    /// What `set_dual` was given.
    pub seed: Option<Buffer>,
    pub reverse: Past<Node>,
    /// Holds the tangents of the values.
    pub forward: Past<Buffer>,
}

/// Says that a field's gradient is wanted, and holds the latest. It also says whether the field is of a domain.
pub(super) struct Mark(pub Mutex<Option<Gradient>>, pub bool);

#[derive(Clone)]
pub(super) struct Gradient {
    pub values: Buffer,
    pub stamp: Stamp,
    pub forward: Past<Buffer>,
}

/// The past of some values, in one direction.
#[derive(Clone)]
pub(super) struct Past<D> {
    /// The scope that wrote them last.
    pub writer: Option<Arc<Scope>>,
    /// Their derivative there, unless they are constant.
    pub derivative: Option<D>,
    pub stamp: Option<Stamp>,
}

/// The latest time at which a source went into some values.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub time: u64,
    pub site: Site,
    pub by: Author,
}

#[derive(Clone, Copy)]
pub(super) enum Author {
    /// Code that no scope of this direction was following.
    Unrecorded,
    /// The scope that started here.
    Scope(Site),
    /// `backward` on the tape that started here.
    Backward(Site),
    /// `Field::dual`.
    Dual,
}

/// Who uses a field, and how.
#[derive(Clone, Copy)]
pub(super) struct Access<'a> {
    pub context: &'a Context,
    pub site: Site,
    /// A kernel or a method.
    pub by: &'a str,
    pub name: Option<&'a str>,
    /// Some of the cells may be written, while others keep their values.
    pub writes: bool,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Lineage {
    pub const NONE: Self = Lineage(None);

    pub(super) fn of(state: State) -> Self {
        Lineage(Some(Arc::new(Mutex::new(state))))
    }

    #[inline]
    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn state(&self) -> Option<MutexGuard<'_, State>> {
        self.0.as_deref().map(lock)
    }

    pub(super) fn state_mut(&mut self) -> MutexGuard<'_, State> {
        lock(self.0.get_or_insert_default())
    }

    pub(super) fn share(&self) -> Self {
        Lineage(self.0.clone())
    }

    /// The field is written while no scope is open.
    #[inline]
    pub fn forget_values(&mut self) {
        if self.0.is_some() {
            self.forget();
        }
    }

    #[cold]
    fn forget(&mut self) {
        let mut state = self.state_mut();
        (state.reverse, state.forward) = Default::default();
        if state.mark.is_none() && state.seed.is_none() {
            drop(state);
            self.0 = None;
        }
    }
}

impl<D> Default for Past<D> {
    fn default() -> Self {
        Past { writer: None, derivative: None, stamp: None }
    }
}

impl Stamp {
    pub fn now(context: &Context, direction: Direction, site: Site) -> Self {
        let by = context.scope(direction).map_or(Author::Unrecorded, |scope| Author::Scope(scope.site));
        Stamp { time: scope::now(), site, by }
    }

    pub fn later(a: Option<Stamp>, b: Option<Stamp>) -> Option<Stamp> {
        a.into_iter().chain(b).max_by_key(|stamp| stamp.time)
    }

    fn explain(&self, scope: &Scope) -> String {
        let (Stamp { site, .. }, noun) = (self, scope.noun());
        let constant = "or make it a constant with `no_grad(|| field.clone())`";
        match self.by {
            Author::Unrecorded => format!(
                "was computed from a tracked field at {site}, where this {noun} could not see it, such as on another \
                 thread; compute it on the thread of this {noun}, {constant}"
            ),
            Author::Scope(inner) => format!(
                "was computed from a tracked field inside the inner {noun} at {inner}; compute it directly inside \
                 this one, {constant}"
            ),
            Author::Backward(inner) => format!(
                "comes from a gradient of the inner tape at {inner}, and gradients have no gradients; write that \
                 derivative as a kernel, use `forward_mode` around one tape for Hessian-vector products, {constant}"
            ),
            Author::Dual => format!(
                "comes from `dual()` at {site}, which has no derivative; call it after this {noun} has ended, \
                 {constant}"
            ),
        }
    }
}

impl<D> Past<D> {
    pub fn is_from(&self, scope: Option<&Arc<Scope>>) -> bool {
        self.writer.as_ref().zip(scope).is_some_and(|(writer, scope)| Arc::ptr_eq(writer, scope))
    }

    /// The open scope that these values are tracked by.
    fn tracker(&self) -> Option<&Arc<Scope>> {
        self.writer.as_ref().filter(|writer| self.derivative.is_some() && writer.is_open())
    }

    /// The stamp that would fail this scope.
    fn unseen_by(&self, scope: &Arc<Scope>) -> Option<Stamp> {
        self.stamp.filter(|stamp| stamp.time >= scope.start && !self.is_from(Some(scope)))
    }

    /// Fails each scope that cannot follow this access, and returns the stamp for what is computed from it.
    fn inspect(&self, direction: Direction, is_source: bool, access: Access) -> Option<Stamp> {
        let Access { context, site, by, writes, .. } = access;
        let (own, field) = (context.scope(direction), Named(access.name));
        if let Some(other) = self.tracker().filter(|_| !self.is_from(own))
            && (writes || !context.excuses(other))
        {
            let (noun, started) = (other.noun(), other.site);
            let place = match context.enclosing.last().filter(|inner| !Arc::ptr_eq(inner, other)) {
                Some(inner) => format!("inside a second scope, the {} at {}", inner.noun(), inner.site),
                None => format!("on a thread with no {noun}"),
            };
            let advice = if writes { "" } else { ", or inside `no_grad` if it needs no derivative" };
            other.lose(site, format!(
                "`{by}` uses {field} {place}, but the {noun} at {started} is tracking that field; call it directly \
                 inside that {noun} and on its thread{advice}"
            ));
        }
        if context.paused && !writes {
            return None;
        }
        if let Some(own) = own
            && let Some(stamp) = self.unseen_by(own)
        {
            own.lose(site, format!("`{by}` uses {field}, which {}", stamp.explain(own)));
        }
        let is_fresh = is_source || (self.is_from(own) && self.derivative.is_some());
        if is_fresh { Some(Stamp::now(context, direction, site)) } else { self.stamp }
    }

    /// Tells each scope that the values depend on that they go to the host.
    fn leak(&self, direction: Direction, is_source: bool, access: Access) {
        let Access { context, site, by, .. } = access;
        let depends = |scope: &&Arc<Scope>| {
            scope.direction == direction
                && ((is_source && !self.is_from(Some(scope))) || self.unseen_by(scope).is_some())
        };
        for scope in context.enclosing.iter().filter(depends).chain(self.tracker()) {
            if !context.excuses(scope) {
                scope.leak(site, || {
                    let origin = match self.unseen_by(scope).map(|stamp| stamp.by) {
                        Some(Author::Backward(inner)) => format!(", which comes from the inner tape at {inner},"),
                        _ => String::new(),
                    };
                    format!(
                        "`{by}` takes tracked data from {}{origin} to the host, where the {} cannot follow it, \
                         and more is computed afterwards; keep the value in a field, or read it inside `no_grad` \
                         to use it as a constant",
                        Named(access.name),
                        scope.noun()
                    )
                });
            }
        }
    }

    /// Records a write by the thread of `context`.
    pub fn rewrite(&mut self, scope: Option<&Arc<Scope>>, derivative: Option<D>, stamp: Option<Stamp>) {
        *self = Past { writer: scope.cloned(), derivative, stamp };
    }
}

/// The stamps for values that are computed from others, in reverse and in forward mode.
#[derive(Clone, Copy, Default)]
pub(super) struct Stamps(pub Option<Stamp>, pub Option<Stamp>);

impl Stamps {
    pub fn join(self, other: Stamps) -> Stamps {
        Stamps(Stamp::later(self.0, other.0), Stamp::later(self.1, other.1))
    }
}

impl State {
    /// Applies the rules to an access that computes other values from these.
    pub fn inspect(&self, access: Access) -> Stamps {
        Stamps(
            self.reverse.inspect(Direction::Reverse, self.mark.is_some(), access),
            self.forward.inspect(Direction::Forward, self.seed.is_some(), access),
        )
    }

    /// Applies the rules to an access that takes the values to the host.
    pub fn leak(&self, access: Access) {
        self.reverse.leak(Direction::Reverse, self.mark.is_some(), access);
        self.forward.leak(Direction::Forward, self.seed.is_some(), access);
    }

    /// The node of these values on the thread's tape, which thereby meets the mark.
    pub fn node(&mut self, context: &Context, form: Form) -> Option<Node> {
        let (mut journal, past) = (context.journal()?, &mut self.reverse);
        if !past.is_from(context.scope(Direction::Reverse)) {
            return self.mark.as_ref().map(|mark| journal.root(mark, form, None));
        }
        if let Some(mark) = self.mark.as_ref().filter(|mark| !journal.has_met(mark)) {
            // It was marked after this tape wrote it.
            past.derivative = Some(journal.root(mark, form, past.derivative.as_ref()));
        }
        past.derivative.clone()
    }

    /// The tangents of these values in the thread's forward mode.
    pub fn tangents(&self, context: &Context) -> Option<Buffer> {
        let scope = context.forward.as_ref()?;
        if self.forward.is_from(Some(scope)) { self.forward.derivative.clone() } else { self.seed.clone() }
    }

    /// Both derivatives, for a write that puts them back. The field no longer counts as sharing them.
    pub fn take(&mut self, context: &Context, form: Form) -> (Option<Node>, Option<Buffer>) {
        let taken = (self.node(context, form), self.tangents(context));
        (self.reverse, self.forward) = Default::default();
        taken
    }

    /// The thread of `context` has written the values.
    pub fn rewrite(
        &mut self,
        context: &Context,
        node: Option<Node>,
        tangents: Option<Buffer>,
        stamps: Stamps,
    ) {
        self.reverse.rewrite(context.scope(Direction::Reverse), node, stamps.0);
        self.forward.rewrite(context.scope(Direction::Forward), tangents, stamps.1);
    }
}

/// A field, as a message names it.
pub(super) struct Named<'a>(pub Option<&'a str>);

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(name) => write!(f, "field `{name}`"),
            None => f.write_str("a field"),
        }
    }
}
