//! Runs recorded steps again from a checkpoint, on private copies, to get back the saves that were dropped.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;

use super::backward::Pass;
use super::journal::{Content, Launch, Step, births};
use super::log::{Log, Span};
use super::scope;
use super::values::{History, Id, Saving, Undo};
use crate::error::Error;
use crate::launch::{Buffers, Observer, Run, Way};

/// Into how many spans to split steps of this weight, so that the fewest levels of checkpoints fit in `budget`.
/// It is `None` if all their saves fit, and two if nothing does.
fn ways(weight: usize, checkpoint: usize, budget: usize) -> Option<usize> {
    let slots = budget / checkpoint.max(1);
    let fits = |levels: usize, ways: usize| {
        levels * (ways - 1) * checkpoint + weight.div_ceil(ways.saturating_pow(levels as u32)) <= budget
    };
    let with = |levels: usize| (2..=(1 + slots / levels).min(MOST_WAYS)).find(|&ways| fits(levels, ways));
    (weight > budget).then(|| (1..=slots.min(usize::BITS as usize)).find_map(with).unwrap_or(2))
}

/// Only bounds the search.
const MOST_WAYS: usize = 4096;

impl Pass<'_> {
    /// Returns a finer log of the steps of `span`, and leaves the values from after them. `entry` leads to the
    /// values before them, and `held` bytes are taken already.
    pub fn replay(&mut self, span: &Span, entry: &[Undo], held: usize) -> Result<Log, Error> {
        let limit = self.journal.limit().unwrap_or(usize::MAX);
        let budget = limit.saturating_sub(held);
        let checkpoint: usize = entry.iter().map(|undo| undo.saved.bytes()).sum();
        // What the steps saved when they were recorded is only an estimate of what they save now.
        let mut ways = ways(span.weight, checkpoint, budget);
        loop {
            self.undo(entry);
            let stride = ways.map_or(0, |ways| span.weight.div_ceil(ways).max(1));
            let log = self.run_steps(span.steps.clone(), stride, budget);
            ways = match ways {
                _ if log.bytes <= budget => return Ok(log),
                Some(2) => return Err(Error::MemoryLimit { limit, reached: held + log.bytes }),
                _ => Some((ways.unwrap_or(0) / 2).max(2)),
            };
        }
    }

    /// Logs the steps in spans of the weight `stride`, and stops as soon as that is over budget.
    fn run_steps(&mut self, steps: Range<usize>, stride: usize, budget: usize) -> Log {
        let (journal, mut log, mut touched) = (self.journal, Log::new(), BTreeSet::new());
        let births = births(&journal.lives);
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
            // A single span would be no finer.
            let must_split = index + 1 == steps.end && log.spans.len() == 2;
            log.gather(if must_split { 0 } else { stride }, &births);
            if log.bytes > budget {
                break;
            }
        }
        for history in touched {
            self.histories[history].needed = Default::default();
        }
        log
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
        let run =
            Run { way, dual: launch.dual, again: true, fields: &fields, observer, visits: &launch.visits };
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
