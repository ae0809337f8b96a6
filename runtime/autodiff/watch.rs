//! Saves the needed cells that a launch destroys, as it runs.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use super::scope::{Direction, Site};
use super::session::{Plan, Session, Slot};
use super::values::{Id, Saving};
use crate::field::Buffer;
use crate::launch::Observer;

/// For the offset of each leaf, the runs of cells in which it was written.
pub(super) type Leaves = BTreeMap<usize, Vec<Range<usize>>>;

pub(super) struct Watch<'a> {
    session: &'a Session,
    plan: Plan,
    site: Site,
    pub slots: RefCell<Vec<Watched>>,
}

pub(super) struct Watched {
    pub active: bool,
    /// Of the values and of the tangents.
    pub histories: [(Option<Id>, Saving); 2],
    pub leaves: Leaves,
}

impl<'a> Watch<'a> {
    pub fn new(session: &'a Session, plan: Plan, site: Site, active: Vec<bool>) -> Self {
        let mut journal = session.context.journal();
        let mut history = |cells: Option<&Buffer>| {
            let (journal, cells) = (journal.as_mut()?, cells?);
            if !(plan.kept && plan.limited) {
                return journal.find(cells);
            }
            let history = journal.follow(cells);
            journal.catch_up(history);
            Some(history)
        };
        let watched = |(slot, active): (&Slot, bool)| {
            let histories = plan.storage(slot).map(|cells| (history(cells), Saving::default()));
            Watched { active, histories, leaves: Leaves::new() }
        };
        let slots = RefCell::new(session.slots.iter().zip(active).map(watched).collect());
        Watch { session, plan, site, slots }
    }
}

impl Plan {
    /// The values and the tangents that the launch uses.
    fn storage(self, slot: &Slot) -> [Option<&Buffer>; 2] {
        [Some(&slot.values), slot.tangents.as_ref().filter(|_| self.dual)]
    }
}

impl Observer for Watch<'_> {
    fn keep(&self, slot: usize, cells: Range<usize>) {
        let Some(mut journal) = self.session.context.journal().filter(|_| self.plan.kept) else { return };
        let storage = self.plan.storage(&self.session.slots[slot]);
        for ((history, saving), storage) in self.slots.borrow_mut()[slot].histories.iter_mut().zip(storage) {
            if let Some(storage) = storage {
                let history = *history.get_or_insert_with(|| journal.follow(storage));
                journal.histories[history].keep(saving, cells.clone());
            }
        }
    }

    fn write(&self, slot: usize, cells: Range<usize>) {
        let Some(mut journal) = self.session.context.journal() else { return };
        let cells = cells.start..cells.end.min(self.session.slots[slot].subject.form.len);
        for (history, saving) in &mut self.slots.borrow_mut()[slot].histories {
            if let Some(history) = *history {
                journal.histories[history].save(saving, cells.clone());
                if !self.plan.kept {
                    journal.note_unknown(history, cells.clone());
                }
            }
        }
    }

    fn write_leaf(&self, slot: usize, offset: usize, cell: usize) {
        let Slot { node, tangents, .. } = &self.session.slots[slot];
        if node.is_some() || tangents.is_some() {
            let mut slots = self.slots.borrow_mut();
            let runs = slots[slot].leaves.entry(offset).or_default();
            match runs.last_mut() {
                Some(run) if (run.start..=run.end).contains(&cell) => run.end = run.end.max(cell + 1),
                _ => runs.push(cell..cell + 1),
            }
        }
    }

    fn race(&self, message: String) {
        let reason = format!(
            "kernel `{}` has no derivative, because its result depends on the order of iterations: {message}; \
             write to a second field, or make the loop `#[serial]`",
            self.session.abilities.name
        );
        for (is_needed, direction) in
            [(self.plan.active, Direction::Reverse), (self.plan.dual, Direction::Forward)]
        {
            if let Some(scope) = self.session.context.scope(direction).filter(|_| is_needed) {
                scope.lose(self.site, reason.clone());
            }
        }
    }
}
