//! Follows what ordinary Rust does to a field while a scope is open.

use std::ops::Range;

use super::journal::Step;
use super::lineage::{Access, Lineage, Named, Stamp, Stamps, State, Subject};
use super::scope::{self, Context, Direction, Site};
use crate::field::{Buffer, Form};

fn access<'a>(context: &'a Context, subject: &'a Subject, by: &'a str, site: Site) -> Access<'a> {
    Access { context, site, by, name: subject.name.as_deref(), writes: false }
}

/// The values go to the host.
#[cold]
pub(crate) fn read(lineage: &Lineage, name: Option<&str>, by: &'static str, site: Site) {
    if let Some(state) = lineage.state() {
        state.leak(Access { context: &Context::current(), site, by, name, writes: false });
    }
}

/// The lineage for a copy, in the form `part`, of what starts at `offset` in each element.
pub(crate) fn derive(lineage: &Lineage, whole: &Subject, offset: usize, part: Form, site: Site) -> Lineage {
    let Some(mut state) = lineage.state().filter(|_| part.has_floats) else { return Lineage::NONE };
    let (context, mut copy) = (Context::current(), State::default());
    if context.paused {
        copy.rewrite(&context, None, None, Stamps::default());
        return Lineage::of(copy);
    }
    let is_clone = part == whole.form;
    let tangents = |of: Buffer| if is_clone { of } else { of.floats_at(offset, part) };
    if context.enclosing.is_empty() && (is_clone || !scope::is_open()) {
        // Nothing has to be recorded, so a thread with no scope can do this for one that has.
        (copy.reverse, copy.forward) = (state.reverse.clone(), state.forward.clone());
        copy.forward.derivative = copy.forward.derivative.map(tangents);
        if !is_clone {
            copy.reverse = Default::default();
        }
        if state.mark.is_some() {
            copy.reverse.stamp = Some(Stamp::now(&context, Direction::Reverse, site));
        }
        if state.seed.is_some() {
            copy.forward.stamp = Some(Stamp::now(&context, Direction::Forward, site));
        }
        return Lineage::of(copy);
    }
    let by = if part.element() == whole.form.element() { "clone" } else { "member" };
    let stamps = state.inspect(access(&context, whole, by, site));
    let node = state.node(&context, whole.form).and_then(|node| match is_clone {
        true => Some(node),
        false => Some(context.journal()?.copy_node(&node, offset, part)),
    });
    copy.rewrite(&context, node, state.tangents(&context).map(tangents), stamps);
    if context.forward.is_none() && state.forward.writer.as_ref().is_some_and(|writer| !writer.is_open()) {
        copy.forward.writer = state.forward.writer.clone();
        copy.forward.derivative = state.forward.derivative.clone().map(tangents);
    }
    Lineage::of(copy)
}

/// Has `write` overwrite these cells with constants. It passes the gate, and returns a share as `before` is one.
pub(crate) fn write(
    lineage: &mut Lineage,
    subject: &Subject,
    before: Buffer,
    cells: Range<usize>,
    site: Site,
    write: &mut dyn FnMut() -> Buffer,
) {
    let (context, form) = (Context::current(), subject.form);
    pass_gate(&context, before, cells.clone(), write);
    if let Some(mut journal) = context.journal() {
        journal.sweep(false);
    }
    if !form.has_floats || (lineage.is_none() && context.enclosing.is_empty()) {
        return;
    }
    context.proceed();
    let mut state = lineage.state_mut();
    if cells.len() == form.len {
        return replace(&mut state, &context, form, site);
    }
    let stamps = state.inspect(Access { writes: true, ..access(&context, subject, "set", site) });
    let (node, mut tangents) = state.take(&context, form);
    let bytes = 0..form.cell_bytes();
    let node =
        node.and_then(|node| Some(context.journal()?.clear_node(node, vec![(bytes.clone(), cells.clone())])));
    if let Some(tangents) = &mut tangents {
        change(&context, tangents, cells.clone(), |tangents| tangents.clear(bytes.clone(), cells.clone()));
    }
    state.rewrite(&context, node, tangents, stamps);
}

/// All the values become constants.
fn replace(state: &mut State, context: &Context, form: Form, site: Site) {
    state.take(context, form);
    // A scope that has yet to meet this source would take the new values for the old.
    let stamp = |is_source: bool, direction| is_source.then(|| Stamp::now(context, direction, site));
    let stamps = Stamps(
        stamp(state.mark.is_some(), Direction::Reverse),
        stamp(state.seed.is_some(), Direction::Forward),
    );
    state.rewrite(context, None, None, stamps);
}

/// As `Journal::pass_gate`, with or without a tape.
pub(super) fn pass_gate(
    context: &Context,
    before: Buffer,
    written: Range<usize>,
    gate: &mut dyn FnMut() -> Buffer,
) -> Buffer {
    match context.journal() {
        Some(mut journal) => journal.pass_gate(before, written, gate),
        None => {
            drop(before);
            gate()
        }
    }
}

/// Has `work` write these cells of some tangents, whose old values a tape may need.
pub(super) fn change(
    context: &Context,
    tangents: &mut Buffer,
    cells: Range<usize>,
    mut work: impl FnMut(&mut Buffer),
) {
    pass_gate(context, tangents.clone(), cells, &mut || {
        work(tangents);
        tangents.clone()
    });
}

/// A view is about to read and write cells, and nothing will say which.
#[cold]
pub(crate) fn expose(lineage: &mut Lineage, subject: &Subject, by: &'static str, site: Site) {
    if !scope::is_open() {
        return lineage.forget_values();
    }
    let (context, mut state) = (Context::current(), lineage.state_mut());
    context.proceed();
    let stamps = state.inspect(Access { writes: true, ..access(&context, subject, by, site) });
    let (node, tangents) = state.take(&context, subject.form);
    for (is_tracked, direction) in
        [(node.is_some(), Direction::Reverse), (tangents.is_some(), Direction::Forward)]
    {
        if let Some(scope) = context.scope(direction).filter(|_| is_tracked) {
            scope.lose(site, format!(
                "`{by}` hands tracked data of {} to the host, and the {} cannot see which cells are read or written; \
                 use `set`, `fill` or a kernel, or first make the whole field a constant with \
                 `field = no_grad(|| field.clone())`",
                Named(subject.name.as_deref()),
                scope.noun()
            ));
        }
    }
    state.rewrite(&context, None, None, stamps);
}

/// The part of each element that starts at `offset` has taken the values of a member that was on loan.
pub(crate) fn insert(
    (lineage, whole): (&mut Lineage, &Subject),
    (member, part): (&Lineage, &Subject),
    offset: usize,
    lines_up: bool,
    site: Site,
) {
    let (context, by) = (Context::current(), "with_member_mut");
    if part.form.has_floats {
        context.proceed();
    }
    if !whole.form.has_floats || (lineage.is_none() && member.is_none()) {
        return;
    }
    let (bytes, cells) = (offset..offset + part.form.cell_bytes(), 0..whole.form.len);
    let (mut from, mut stamps) = ((None, None), Stamps::default());
    if let Some(mut member) = member.state() {
        stamps = member.inspect(Access { writes: true, ..access(&context, part, by, site) });
        from = (member.node(&context, part.form), member.tangents(&context));
    }
    if !lines_up && (from.0.is_some() || from.1.is_some()) {
        from = (None, None);
        for scope in context.scopes() {
            scope.lose(site, format!(
                "`{by}` is left with a tracked field of another shape or order of axes than it lent; write the \
                 member that it lends instead of replacing it"
            ));
        }
    }
    let mut state = lineage.state_mut();
    stamps = stamps.join(state.inspect(Access { writes: true, ..access(&context, whole, by, site) }));
    let (mut node, mut tangents) = state.take(&context, whole.form);
    if let Some(mut journal) = context.journal() {
        node = node.map(|node| journal.clear_node(node, vec![(bytes.clone(), cells.clone())]));
        if let Some(from) = from.0 {
            let to = node.get_or_insert_with(|| journal.new_node(whole.form)).index();
            journal.push(Step::Insert { from: from.index(), offset, to }, [], Vec::new());
        }
    }
    if from.1.is_some() || tangents.is_some() {
        let tangents = tangents.get_or_insert_with(|| Buffer::zeroed(whole.form));
        change(&context, tangents, cells.clone(), |tangents| {
            tangents.clear(bytes.clone(), cells.clone());
            if let Some(from) = &from.1 {
                tangents.add(offset, from, 0..bytes.len());
            }
        });
    }
    state.rewrite(&context, node, tangents, stamps);
}

/// The lineage for a member that goes on loan. Unlike a copy, it keeps its derivatives inside `no_grad`, since
/// the cells that the borrower does not write come back as they were.
pub(crate) fn lend(lineage: &Lineage, whole: &Subject, offset: usize, part: Form, site: Site) -> Lineage {
    let mut context = Context::clone(&Context::current());
    context.paused = false;
    context.enter(|| derive(lineage, whole, offset, part, site))
}
