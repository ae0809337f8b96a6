//! The values that a tape may need again.
//!
//! A history is one storage over time. It has the cells as they are now, and knows which of them some step so far
//! needs. Whoever writes needed cells saves them first. So undoing the saves, from the last back to those of some
//! step, leaves every cell that this step needs as the step found it.

use std::ops::Range;

use crate::field::Intervals;
use crate::field::{Buffer, Excerpt, Form};

/// The index of a history.
pub(super) type Id = usize;

pub(super) struct History {
    pub form: Form,
    /// `None` if no cell is needed and no field has the storage any more.
    pub cells: Option<Buffer>,
    pub needed: Intervals,
}

/// Cells from before a write.
pub(super) enum Saved {
    Whole(Buffer),
    Part(Excerpt),
}

pub(super) struct Undo {
    pub history: Id,
    pub saved: Saved,
}

/// What one step has saved of one history.
#[derive(Default)]
pub(super) struct Saving {
    saved: Option<Saved>,
    cells: Intervals,
}

impl History {
    pub fn new(form: Form, cells: Option<Buffer>) -> Self {
        History { form, cells, needed: Intervals::default() }
    }

    /// The cells, where those that were never needed may hold anything.
    pub fn cells_mut(&mut self) -> &mut Buffer {
        self.cells.get_or_insert_with(|| Buffer::zeroed(self.form))
    }

    /// The step that is `saving` needs these cells.
    pub fn keep(&mut self, saving: &Saving, cells: Range<usize>) {
        let cells = cells.start..cells.end.min(self.form.len);
        if !saving.cells.covers(&cells) {
            self.needed.insert(cells);
        }
    }

    /// The step that is `saving` is about to write these cells.
    pub fn save(&mut self, saving: &mut Saving, cells: Range<usize>) {
        let (form, mut doomed) = (self.form, self.needed.remove(cells));
        let Some(now) = self.cells.as_ref().filter(|_| !doomed.is_empty()) else { return };
        // Going backward, a whole copy is used where it lies, and a part has to be copied again.
        if saving.saved.is_none() && 2 * doomed.iter().map(Range::len).sum::<usize>() > form.len {
            self.needed = Intervals::default();
            saving.cells.insert(0..form.len);
            saving.saved = Some(Saved::Whole(now.copy()));
            return;
        }
        let Saved::Part(excerpt) = saving.saved.get_or_insert_with(|| Saved::Part(Excerpt::new(form))) else {
            return;
        };
        while let Some(run) = doomed.pop() {
            // A cell that the step has saved already has since been written.
            let mut unsaved = Intervals::default();
            unsaved.insert(run.clone());
            saving.cells.remove(run.clone()).into_iter().for_each(|saved| drop(unsaved.remove(saved)));
            saving.cells.insert(run);
            unsaved.into_runs().for_each(|cells| excerpt.push(now, cells));
        }
    }

    /// Saves what a step destroys that writes these cells and needs none.
    pub fn overwrite(&mut self, history: Id, cells: Range<usize>) -> Option<Undo> {
        let mut saving = Saving::default();
        self.save(&mut saving, cells);
        saving.finish(history)
    }

    /// Ends the history. What is still needed of it is saved without a copy.
    pub fn end(&mut self, history: Id) -> Option<Undo> {
        let (cells, needed) = (self.cells.take()?, std::mem::take(&mut self.needed));
        if !needed.is_empty() {
            cells.set_aside();
        }
        (!needed.is_empty()).then(|| Undo { history, saved: Saved::Whole(cells) })
    }

    /// Gives up the cells, which the tape or a field may still hold.
    pub fn release(&mut self) {
        self.cells.take().filter(|cells| cells.holders() > 1).inspect(Buffer::set_aside);
    }

    pub fn restore(&mut self, saved: &Saved) {
        match saved {
            Saved::Whole(cells) => {
                self.release();
                self.cells = Some(cells.clone());
            }
            Saved::Part(excerpt) => excerpt.restore(self.cells_mut()),
        }
    }
}

impl Saving {
    pub fn finish(self, history: Id) -> Option<Undo> {
        self.saved.map(|saved| Undo { history, saved })
    }
}

impl Saved {
    pub fn bytes(&self) -> usize {
        match self {
            Saved::Whole(cells) => cells.bytes(),
            Saved::Part(excerpt) => excerpt.bytes(),
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let (whole, parts) = match self {
            Saved::Whole(cells) => (Some(0..cells.form().len), &[][..]),
            Saved::Part(excerpt) => (None, excerpt.cells()),
        };
        whole.into_iter().chain(parts.iter().cloned())
    }
}
