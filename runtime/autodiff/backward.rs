//! Walks a journal from its last step to its first.
//!
//! It writes only memory of its own: histories start as shares, and are copied before they are changed. Gradients
//! are made when something first flows into them, and given up when the walk passes the start of their node.

use super::journal::{Content, Journal, Launch, Slot, Step};
use super::log::{Log, Span};
use super::scope;
use super::values::{History, Id, Undo};
use crate::error::Error;
use crate::field::{Buffer, Form};
use crate::launch::{Buffers, Run, Way};
use crate::value::planes::Addresses;

/// A gradient and, in a dual pass, its tangents.
pub(super) struct Adjoint {
    pub values: Buffer,
    pub tangents: Option<Buffer>,
}

impl Adjoint {
    pub fn zeroed(form: Form, dual: bool) -> Self {
        Adjoint { values: Buffer::zeroed(form), tangents: dual.then(|| Buffer::zeroed(form)) }
    }

    fn buffers(&mut self) -> impl Iterator<Item = &mut Buffer> {
        [&mut self.values].into_iter().chain(&mut self.tangents)
    }
}

pub(super) struct Pass<'a> {
    pub journal: &'a Journal,
    pub histories: Vec<History>,
    /// For each node. `None` stands for zeros.
    adjoints: Vec<Option<Adjoint>>,
    is_root: Vec<bool>,
    dual: bool,
    /// Zeros that stand in for values that were not kept.
    blanks: Vec<Buffer>,
    /// The steps that have yet to be walked.
    left: usize,
}

/// Returns the adjoint of each root, given that of one node. The pass is dual if that has tangents.
pub(super) fn run(journal: &Journal, node: usize, seed: Adjoint) -> Result<Vec<Option<Adjoint>>, Error> {
    let mut pass = Pass {
        journal,
        histories: journal
            .histories
            .iter()
            .map(|history| History::new(history.form, history.cells.clone()))
            .collect(),
        adjoints: journal.nodes.iter().map(|_| None).collect(),
        is_root: vec![false; journal.nodes.len()],
        dual: seed.tangents.is_some(),
        blanks: Vec::new(),
        left: journal.steps.len(),
    };
    pass.adjoints[node] = Some(seed);
    journal.roots.values().for_each(|root| pass.is_root[root.node.index()] = true);
    let mut spans = journal.log.spans.iter().rev();
    if let Err(error) = spans.try_for_each(|span| pass.unwind(span, &span.undos, journal.logged_bytes())) {
        // Other ranks hear of it only at the end, and need this one's part in the steps until then.
        for step in journal.steps[..pass.left].iter().rev() {
            match step {
                Step::Launch(launch) if launch.program.role().is_some() => pass.launch(launch)?,
                _ => {}
            }
        }
        return Err(error);
    }
    Ok(journal.roots.values().map(|root| pass.adjoints[root.node.index()].take()).collect())
}

impl Pass<'_> {
    /// Goes from the state after a span to that before it, which undoing `entry` leads to. Logs hold `held` bytes.
    fn unwind(&mut self, span: &Span, entry: &[Undo], held: usize) -> Result<(), Error> {
        if span.steps.len() == 1 {
            self.undo(entry);
            return self.step_back(span.steps.start);
        }
        let Log { mut spans, mut bytes, .. } = self.replay(span, entry, held)?;
        while let Some(inner) = spans.pop() {
            self.unwind(&inner, if spans.is_empty() { entry } else { &inner.undos }, held + bytes)?;
            bytes -= inner.bytes();
        }
        Ok(())
    }

    pub fn undo(&mut self, undos: &[Undo]) {
        for undo in undos.iter().rev() {
            self.histories[undo.history].restore(&undo.saved);
        }
    }

    fn step_back(&mut self, index: usize) -> Result<(), Error> {
        let journal = self.journal;
        self.left = index;
        match &journal.steps[index] {
            Step::Launch(launch) => {
                self.launch(launch)?;
                for slot in &launch.slots {
                    if let Some(node) = slot.node.filter(|_| !slot.active) {
                        self.adjoints[node] = None;
                    }
                    self.leave([slot.values, slot.tangents], index);
                }
            }
            &Step::Copy { from, offset, to } => self.copy(from, offset, to),
            &Step::Insert { from, offset, to } => {
                if let Some(mut whole) = self.adjoints[to].take() {
                    let bytes = offset..offset + journal.nodes[from].cell_bytes();
                    for (part, whole) in self.adjoint(from).buffers().zip(whole.buffers()) {
                        part.add(0, whole, bytes.clone());
                    }
                    self.adjoints[to] = Some(whole);
                }
            }
            Step::Clear { node, parts } => {
                for buffer in self.adjoints[*node].iter_mut().flat_map(Adjoint::buffers) {
                    parts.iter().for_each(|(bytes, cells)| buffer.clear(bytes.clone(), cells.clone()));
                }
            }
            Step::Put { history, content: Content::CopyOf(source) } => {
                self.leave([Some(*history), Some(*source)], index)
            }
            Step::Put { history, .. } => self.leave([Some(*history), None], index),
            Step::Overwrite => {}
        }
        Ok(())
    }

    /// Frees the histories that no step before this one uses.
    fn leave(&mut self, histories: [Option<Id>; 2], step: usize) {
        for history in histories.into_iter().flatten() {
            if self.journal.lives[history].steps.start == step {
                self.histories[history].release();
            }
        }
    }

    fn adjoint(&mut self, node: usize) -> &mut Adjoint {
        self.adjoints[node].get_or_insert_with(|| Adjoint::zeroed(self.journal.nodes[node], self.dual))
    }

    fn copy(&mut self, from: usize, offset: usize, to: usize) {
        let Some(mut part) = self.adjoints[to].take() else { return };
        let form = self.journal.nodes[to];
        if self.adjoints[from].is_none() && self.journal.nodes[from] == form && !self.is_root[to] {
            self.adjoints[from] = Some(part);
            return;
        }
        for (whole, part) in self.adjoint(from).buffers().zip(part.buffers()) {
            whole.add(offset, part, 0..form.cell_bytes());
        }
        self.adjoints[to] = self.is_root[to].then_some(part);
    }

    fn launch(&mut self, launch: &Launch) -> Result<(), Error> {
        let Launch { abilities, site, .. } = *launch;
        let matters =
            |slot: &Slot| slot.writable && slot.node.is_some_and(|node| self.adjoints[node].is_some());
        if !launch.active || !launch.slots.iter().any(matters) && launch.program.role().is_none() {
            return Ok(());
        }
        if self.dual && !abilities.dual {
            return Err(Error::NotDifferentiable { kernel: abilities.name, lacks: "dual", site });
        }
        let (mut fields, mut borrowed) = (Vec::with_capacity(launch.slots.len()), Vec::new());
        for slot in &launch.slots {
            let (form, writable) = (slot.subject.form, slot.writable && abilities.replays_writes);
            let has_tangents = self.dual && (slot.tangents.is_some() || (writable && form.has_floats));
            let value = self.cells(slot.values, form, writable, &mut borrowed);
            let tangent = has_tangents.then(|| self.cells(slot.tangents, form, writable, &mut borrowed));
            let adjoint = slot.node.map(|node| self.adjoint(node));
            let mut gradients = adjoint.into_iter().flat_map(Adjoint::buffers).map(Buffer::addresses_mut);
            let (gradient, gradient_tangent) = (gradients.next(), gradients.next());
            let (active, name) = (slot.active, slot.subject.name.as_deref());
            fields.push(Buffers { value, writable, active, name, tangent, gradient, gradient_tangent });
        }
        let (way, visits) = (Way::Backward, &launch.visits);
        let run = Run { way, dual: self.dual, again: true, fields: &fields, observer: None, visits };
        // SAFETY: each buffer has the form of the field that was bound to its slot, and `self` or
        // `borrowed` keeps it alive. Those that may be written were just made private. Two slots have the same
        // history or node only if neither was bound by `&mut`, which unshares both.
        scope::unattended(|| unsafe { launch.program.run(&run) });
        self.blanks.append(&mut borrowed);
        Ok(())
    }

    /// The cells of a history, or else zeros that no other slot has.
    fn cells(
        &mut self,
        history: Option<Id>,
        form: Form,
        writable: bool,
        borrowed: &mut Vec<Buffer>,
    ) -> Addresses {
        if let Some(cells) = history.and_then(|history| self.histories[history].cells.as_mut()) {
            return if writable { cells.addresses_mut() } else { cells.addresses() };
        }
        let spare = self.blanks.iter().position(|blank| blank.form() == form);
        let mut blank = spare.map_or_else(|| Buffer::untouched(form), |at| self.blanks.swap_remove(at));
        let addresses = blank.addresses_mut();
        borrowed.push(blank);
        addresses
    }
}
