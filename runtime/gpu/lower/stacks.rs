//! The two stacks of a thread in an adjoint: what its loops carried, and the journal of what it overwrote.
//!
//! They grow towards each other from the ends of one array. Where a loop decides how far, a trial finds out first
//! whether the array is long enough, so the run that counts never overflows.

use std::cell::Cell;

use super::arithmetic::widened;
use super::memory::Place;
use super::{Binding, Extra, Lower, Phase, Status};
use crate::gpu::driver::GROUP;
use crate::gpu::ir::{Code, Inst, Kind, Label, Space, Term, Ty};
use crate::value::op;

/// Where the array is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// So many words in the thread's own memory.
    Local(u32),
    /// In a block, with the words of all threads interleaved.
    Global,
}

pub(super) struct Stacks<'a> {
    /// The words in the loops' stack and in the journal.
    used: [Term<'a>; 2],
    /// The scope that a trial leaves when the array is full.
    iteration: Cell<Label>,
}

const LOOPS: usize = 0;
const JOURNAL: usize = 1;

impl<'a> Stacks<'a> {
    pub fn new(code: &'a Code) -> Self {
        Stacks { used: [(); 2].map(|()| code.variable(Ty::U32)), iteration: Cell::new(0) }
    }
}

impl<'a> Lower<'a> {
    fn depth(&self) -> Term<'a> {
        match self.choices.depth {
            Depth::Local(words) => self.code.u32(words),
            Depth::Global => self.extra(Extra::Depth),
        }
    }

    fn stack_word(&self, stack: usize, position: Term<'a>) -> (Space, Term<'a>) {
        let position = if stack == LOOPS { position } else { self.depth() - 1 - position };
        let Depth::Local(words) = self.choices.depth else {
            let [group, groups] = [Kind::Group, Kind::Groups].map(|kind| self.code.pure(kind, Ty::U32, &[]));
            return (
                self.space(Binding::Stacks),
                (position * groups + group) * u64::from(GROUP) + self.thread(),
            );
        };
        (Space::Local(0, words), position)
    }

    fn push(&self, stack: usize, values: &[Term<'a>]) {
        let (code, used) = (self.code, self.stacks.used.map(Term::get));
        let words: Vec<_> = values.iter().flat_map(|value| value.to_words()).collect();
        if self.choices.phase == Phase::Trial {
            code.when(self.depth().lt(used[LOOPS] + used[JOURNAL] + words.len() as u64), || {
                let flag = [code.u32(Status::OVERFLOWED), code.u32(1)];
                code.effect(Kind::Atomic(self.space(Binding::Status), op::OR), Ty::U32, &flag);
                code.leave(self.stacks.iteration.get());
            });
        }
        for (k, &word) in (0..).zip(&words) {
            let (space, index) = self.stack_word(stack, used[stack] + k);
            self.store_word(space, index, word);
        }
        self.stacks.used[stack].set(used[stack] + words.len() as u64);
    }

    fn pop(&self, stack: usize, ty: Ty) -> Term<'a> {
        let start = self.stacks.used[stack].get() - u64::from(ty.words());
        self.stacks.used[stack].set(start);
        Term::from_words(ty, |half| {
            let (space, index) = self.stack_word(stack, start + u64::from(half));
            self.load_word(space, index)
        })
    }

    /// The seats and types of the leaves that are kept. An entry ends with its position in this list.
    fn kept(&self) -> Vec<(u32, Inst)> {
        let mut kinds: Vec<(u32, Inst)> = Vec::new();
        for &inst in &self.staging.writes {
            if let Kind::Keep(seat) = inst.kind
                && !kinds.iter().any(|known| (known.0, known.1.ty) == (seat, inst.ty))
            {
                kinds.push((seat, Inst { args: Default::default(), ..inst }));
            }
        }
        kinds
    }

    fn rewind(&self, mark: Term<'a>) {
        let (code, kinds) = (self.code, self.kept());
        if kinds.is_empty() {
            return;
        }
        code.repeat(|done| {
            code.leave_if(self.stacks.used[JOURNAL].get().le(mark), done);
            let kind = self.pop(JOURNAL, Ty::U32);
            for (k, &(seat, inst)) in (0..).zip(&kinds) {
                code.when(kind.eq(k), || {
                    let place = self.place(seat, inst);
                    let index = self.pop(JOURNAL, place.index.ty());
                    self.store(Place { index, ..place }, self.pop(JOURNAL, widened(inst.ty)));
                });
            }
        });
    }

    pub(super) fn use_stacks(&self, inst: Inst) -> Option<Term<'a>> {
        match inst.kind {
            Kind::Push => self.push(LOOPS, &[self.value(inst.args[0])]),
            Kind::Pop => return Some(self.pop(LOOPS, widened(inst.ty))),
            Kind::Depth => return Some(self.stacks.used[LOOPS].get()),
            Kind::Mark => return Some(self.stacks.used[JOURNAL].get()),
            Kind::Keep(seat) => {
                let kind =
                    self.kept().iter().take_while(|known| (known.0, known.1.ty) != (seat, inst.ty)).count();
                let place = self.place(seat, inst);
                self.push(JOURNAL, &[self.load(place), place.index, self.code.u32(kind as u32)]);
            }
            _ => self.rewind(self.value(inst.args[0])),
        }
        None
    }

    /// In a trial, leaves the fields as they were even if an iteration overflows.
    pub(super) fn guarding_stacks(&self, iteration: impl FnOnce()) {
        if self.choices.phase != Phase::Trial {
            return iteration();
        }
        self.code.scope(|scope| {
            self.stacks.iteration.set(scope);
            iteration();
        });
        self.rewind(self.code.u32(0));
        self.stacks.used[LOOPS].set(0);
    }
}
