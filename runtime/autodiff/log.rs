//! The saved values of a run of steps, within a budget.
//!
//! At first each step has its own saves. Over budget, neighbours merge into a span that keeps only the earliest
//! save of each cell. That is a checkpoint: undoing it leads to the start of the span, and running the steps again
//! gives back the saves that were dropped. That run has a log too, with what is left of the budget, and may have
//! checkpoints of its own.

use std::collections::BTreeMap;
use std::ops::Range;

use super::values::{Id, Undo};
use crate::field::Intervals;

pub(super) struct Span {
    pub steps: Range<usize>,
    /// In the order in which they were saved.
    pub undos: Vec<Undo>,
    /// The bytes that the steps would save if they were apart.
    pub weight: usize,
}

pub(super) struct Log {
    pub spans: Vec<Span>,
    pub bytes: usize,
    /// The weight up to which spans merge. It is zero until the budget is first exceeded.
    stride: usize,
}

/// Gives the step that can make a history from nothing, if there is one. Nothing earlier is needed of it.
pub(super) type Births<'a> = &'a dyn Fn(Id) -> Option<usize>;

impl Span {
    pub fn bytes(&self) -> usize {
        self.undos.iter().map(|undo| undo.saved.bytes()).sum()
    }

    fn absorb(&mut self, mut next: Span) {
        self.steps.end = next.steps.end;
        self.weight += next.weight;
        self.undos.append(&mut next.undos);
    }

    /// Drops the saves that running the steps again makes up for, and returns their bytes.
    fn prune(&mut self, births: Births) -> usize {
        if self.steps.len() == 1 {
            return 0;
        }
        let (before, mut covered) = (self.bytes(), BTreeMap::<Id, Intervals>::new());
        self.undos.retain(|Undo { history, saved }| {
            let covered = covered.entry(*history).or_default();
            let is_first = !saved.runs().all(|cells| covered.covers(&cells));
            saved.runs().for_each(|cells| covered.insert(cells));
            is_first && births(*history).is_none_or(|step| step < self.steps.start)
        });
        before - self.bytes()
    }
}

impl Log {
    pub fn new() -> Self {
        Log { spans: Vec::new(), bytes: 0, stride: 0 }
    }

    /// Adds the step after the last.
    pub fn push(&mut self, step: usize, undos: Vec<Undo>) {
        let mut span = Span { steps: step..step + 1, undos, weight: 0 };
        span.weight = span.bytes();
        self.bytes += span.weight;
        self.spans.push(span);
    }

    /// Adds a save that was made just after `step`.
    pub fn amend(&mut self, step: usize, undo: Undo, births: Births) {
        let at = self.spans.partition_point(|span| span.steps.end <= step);
        let (span, bytes) = (&mut self.spans[at], undo.saved.bytes());
        span.undos.push(undo);
        span.weight += bytes;
        self.bytes = self.bytes + bytes - span.prune(births);
    }

    /// Merges spans until the log is within `budget`, and returns whether it is.
    pub fn fit(&mut self, budget: usize, births: Births) -> bool {
        if self.stride == 0 && self.bytes <= budget {
            return true;
        }
        // Merging at once hands a dropped copy to the next step while it is still in the cache.
        if let [.., before, last] = &self.spans[..]
            && before.weight + last.weight <= self.stride
            && before.undos.len() <= EAGER_UNDOS
        {
            self.merge_from(self.spans.len() - 2, births);
        }
        // The other half is for running a span again.
        let share = budget / 2;
        if self.bytes > share {
            self.merge_from(0, births);
            while self.bytes > share - share / 8 && self.spans.len() > 1 {
                self.stride = (self.stride + self.stride / 4).max(budget / 8).max(4);
                self.merge_from(0, births);
            }
        }
        self.bytes <= budget
    }

    /// For steps that are run again: adds the last step to the span before it, unless that has `weight` already.
    /// The first span keeps no saves, since the checkpoint that the run began from leads to its start.
    pub fn gather(&mut self, weight: usize, births: Births) {
        if let [.., before, _] = &self.spans[..]
            && before.weight < weight
            && let Some(last) = self.spans.pop()
            && let Some(before) = self.spans.last_mut()
        {
            before.absorb(last);
            self.bytes -= before.prune(births);
        }
        self.bytes -= self.spans[0].bytes();
        self.spans[0].undos.clear();
    }

    fn merge_from(&mut self, first: usize, births: Births) {
        let mut rest = self.spans.split_off(first).into_iter().peekable();
        while let Some(mut span) = rest.next() {
            let alone = span.steps.len();
            while let Some(next) = rest.next_if(|next| span.weight + next.weight <= self.stride) {
                span.absorb(next);
            }
            if span.steps.len() > alone {
                self.bytes -= span.prune(births);
            }
            self.spans.push(span);
        }
    }
}

/// Pruning looks at every save of a span, so one with many is not pruned after every step.
const EAGER_UNDOS: usize = 64;
