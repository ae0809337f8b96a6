//! What a thread tells the host: a fault, of which the first one wins, or a line to print.

use std::cell::{Cell, RefCell};

use super::{Binding, Extra, Lower, Phase};
use crate::gpu::ir::{Code, Kind, Label, Term, Ty};
use crate::value::op;

/// The words of the block that a stream has for faults.
pub(crate) struct Status;

impl Status {
    pub const FAULTED: u32 = 0;
    pub const TICKET: u32 = 1;
    /// The number of the report, plus one.
    pub const REPORT: u32 = 2;
    /// A trial has found the stacks too short.
    pub const OVERFLOWED: u32 = 3;
    pub const SUBJECTS: u32 = 4;
    pub const WORDS: u32 = 1024;
}

/// Stands for the number of a report.
pub(crate) const LOOPS_CUT_SHORT: u32 = u32::MAX - 1;

/// The block for printing holds the words that were asked for, and then each line's report and subjects.
pub(crate) const PRINTED_WORDS: u32 = 1 << 22;

pub(super) struct Faults<'a> {
    pub work: Cell<Label>,
    report: Term<'a>,
    subjects: RefCell<Vec<Term<'a>>>,
    is_possible: Cell<bool>,
}

impl<'a> Faults<'a> {
    pub fn new(code: &'a Code) -> Self {
        let report = code.variable(Ty::U32);
        Faults { work: Cell::new(0), report, subjects: RefCell::default(), is_possible: Cell::new(false) }
    }
}

impl<'a> Lower<'a> {
    fn subjects(&self, report: u32) -> Vec<Term<'a>> {
        self.staging.reports[report as usize]
            .subjects
            .iter()
            .flat_map(|&id| self.value(id).to_words())
            .collect()
    }

    pub(super) fn check(&self, report: u32, bad: Term<'a>) {
        if self.choices.proven[report as usize] {
            return;
        }
        self.code.when(bad, || {
            let mut variables = self.faults.subjects.borrow_mut();
            for (k, word) in self
                .subjects(report)
                .into_iter()
                .take((Status::WORDS - Status::SUBJECTS) as usize)
                .enumerate()
            {
                if k == variables.len() {
                    variables.push(self.code.variable(Ty::U32));
                }
                variables[k].set(word);
            }
            self.faults.report.set(u64::from(report) + 1);
            self.faults.is_possible.set(true);
            self.code.leave(self.faults.work.get());
        });
    }

    pub(super) fn print(&self, report: u32) {
        if self.choices.phase != Phase::Main {
            return;
        }
        let (code, block) = (self.code, self.space(Binding::Printed));
        let line: Vec<_> = [code.u32(report + 1)].into_iter().chain(self.subjects(report)).collect();
        // Counting stops soon after the block is full, so it cannot wrap.
        code.when(self.load_word(block, code.u32(0)).lt(u64::from(PRINTED_WORDS)), || {
            let start = code.effect(
                Kind::Atomic(block, op::ADD),
                Ty::U32,
                &[code.u32(0), code.u32(line.len() as u32)],
            );
            code.when((start + line.len() as u64).lt(u64::from(PRINTED_WORDS)), || {
                (1..).zip(&line).for_each(|(k, &word)| self.store_word(block, start + k, word));
            });
        });
    }

    pub(super) fn report_fault(&self) {
        let (code, faults) = (self.code, &self.faults);
        if self.limits.cuts_loops {
            // Once a thread has had its share of passes, every loop ends after one.
            let (zero, sum) = (self.extra(Extra::Zero), code.u32(0).to_variable());
            code.count([zero, zero + 2, code.u32(1)], |_| sum.set(sum.get() * 3 + 1));
            code.when(!sum.get().eq(4), || faults.report.set(u64::from(LOOPS_CUT_SHORT) + 1));
        } else if !faults.is_possible.get() {
            return;
        }
        let (block, report) = (self.space(Binding::Status), faults.report.get());
        code.when(!report.eq(0), || {
            let before =
                code.effect(Kind::Atomic(block, op::OR), Ty::U32, &[code.u32(Status::FAULTED), code.u32(1)]);
            code.when(before.eq(0), || {
                let subjects = faults.subjects.borrow();
                let head = [(Status::TICKET, self.extra(Extra::Ticket)), (Status::REPORT, report)];
                for (at, word) in
                    head.into_iter().chain((Status::SUBJECTS..).zip(subjects.iter().map(|word| word.get())))
                {
                    self.store_word(block, code.u32(at), word);
                }
            });
        });
    }
}
