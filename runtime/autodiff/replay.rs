//! Runs recorded steps again from a checkpoint, on private copies, to get back the saves that were dropped.

use std::cell::RefCell;
use std::ops::Range;

use super::backward::Pass;
use super::journal::{Content, Launch, Step, births};
use super::log::Log;
use super::scope;
use super::values::{History, Id, Saving, Undo};
use crate::error::Error;
use crate::launch::{Buffers, Observer, Run, Way};

impl Pass<'_> {
    /// Starts from the values before `steps`, and leaves those after them. `held` bytes are taken already.
    pub fn replay(&mut self, steps: Range<usize>, held: usize) -> Result<Log, Error> {
        let (journal, mut log) = (self.journal, Log::new());
        let (limit, births) = (journal.limit().unwrap_or(usize::MAX), births(&journal.lives));
        let mut touched = Vec::new();
        for index in steps.clone() {
            let (used, undos) = match &journal.steps[index] {
                Step::Launch(launch) => self.run_again(launch),
                Step::Put { history, content } => self.put(*history, content),
                _ => Default::default(),
            };
            log.push(index, undos);
            for &history in &used {
                let has_ended = journal.lives[history].steps.end == index + 1;
                if has_ended
                    && births(history).is_some_and(|birth| birth >= steps.start)
                    && let Some(undo) = self.histories[history].end(history)
                {
                    log.amend(index, undo, &births);
                }
            }
            touched.extend(used);
            let fits = log.fit(limit.saturating_sub(held), &births);
            if !fits || (index + 1 == steps.end && log.spans.len() == 1) {
                return Err(Error::MemoryLimit { limit, reached: held + log.bytes });
            }
        }
        for history in touched {
            self.histories[history].needed = Default::default();
        }
        Ok(log)
    }

    fn put(&mut self, id: Id, content: &Content) -> (Vec<Id>, Vec<Undo>) {
        let (all, mut saving, mut used) = (0..self.histories[id].form.len, Saving::default(), vec![id]);
        match content {
            Content::Cells(excerpt) => {
                let history = &mut self.histories[id];
                excerpt.cells().iter().for_each(|cells| history.save(&mut saving, cells.clone()));
                excerpt.restore(history.cells_mut());
            }
            Content::Uniform(excerpt) => {
                self.histories[id].save(&mut saving, all.clone());
                excerpt.repeat(self.histories[id].cells_mut(), all);
            }
            Content::CopyOf(source) => {
                self.histories[*source].keep(&saving, all);
                self.histories[id].cells = Some(self.histories[*source].cells_mut().copy());
                used.push(*source);
            }
        }
        (used, saving.finish(id).into_iter().collect())
    }

    fn run_again(&mut self, launch: &Launch) -> (Vec<Id>, Vec<Undo>) {
        let mut fields = Vec::with_capacity(launch.slots.len());
        for slot in &launch.slots {
            let mut addresses = |history: Id| match self.histories[history].cells_mut() {
                cells if slot.writable => cells.addresses_mut(),
                cells => cells.addresses(),
            };
            fields.push(Buffers {
                value: addresses(slot.values.expect("with a limit, every slot has a history")),
                writable: slot.writable,
                active: slot.active,
                name: slot.subject.name.as_deref(),
                tangent: slot.tangents.map(addresses),
                gradient: None,
                gradient_tangent: None,
            });
        }
        let savings = launch.slots.iter().map(|_| Default::default()).collect();
        let watch = Watch { launch, state: RefCell::new((&mut self.histories[..], savings)) };
        let (way, observer) = (Way::ForwardKeepingAll, Some(&watch as &dyn Observer));
        let run = Run { way, dual: launch.dual, again: true, fields: &fields, observer };
        // SAFETY: each history has the form of the field that was bound to its slot. Those that are written were
        // just made private, and no other slot has them, since that field was borrowed by `&mut`.
        scope::unattended(|| unsafe { launch.program.run(&run) });

        let (mut used, mut undos) = (Vec::new(), Vec::new());
        for (slot, savings) in launch.slots.iter().zip(watch.state.into_inner().1) {
            for (history, saving) in [slot.values, slot.tangents].into_iter().flatten().zip(savings) {
                used.push(history);
                undos.extend(saving.finish(history));
            }
        }
        (used, undos)
    }
}

struct Watch<'a> {
    launch: &'a Launch,
    /// All histories, and what each slot has saved of its values and its tangents.
    state: RefCell<(&'a mut [History], Vec<[Saving; 2]>)>,
}

impl Watch<'_> {
    fn each(&self, slot: usize, mut visit: impl FnMut(&mut History, &mut Saving)) {
        let ((histories, savings), bound) = (&mut *self.state.borrow_mut(), &self.launch.slots[slot]);
        for (history, saving) in [bound.values, bound.tangents].into_iter().flatten().zip(&mut savings[slot])
        {
            visit(&mut histories[history], saving);
        }
    }
}

impl Observer for Watch<'_> {
    fn keep(&self, slot: usize, cells: Range<usize>) {
        self.each(slot, |history, saving| history.keep(saving, cells.clone()));
    }

    fn write(&self, slot: usize, cells: Range<usize>) {
        self.each(slot, |history, saving| history.save(saving, cells.clone()));
    }

    fn write_leaf(&self, _: usize, _: usize, _: usize) {}

    // The first run would have met the same race, and failed the tape.
    fn race(&self, _: String) {}
}
