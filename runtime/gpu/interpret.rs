//! Runs a staged loop on the host, one iteration at a time, for the few adjoints whose iterations have an order. One
//! thread of a GPU would be slower still.

use std::sync::Arc;

use super::ir::{self, BODY, Id, Inst, Kind, Label, PROLOGUE, Ty};
use super::launch::Reduced;
use super::recorder::{Recorder, Text};
use super::staging::Staging;
use super::ticket::Ticket;
use crate::field::Need;
use crate::launch::Task;
use crate::value::op;

pub(super) struct Interpreter<'a> {
    task: &'a Task<'a>,
    staging: &'a Arc<Staging>,
    recorder: &'a Recorder,
    values: Vec<u64>,
    stack: Vec<u64>,
    counters: Vec<u64>,
    reduce: &'a mut dyn FnMut(Reduced),
}

impl<'a> Interpreter<'a> {
    pub fn new(
        task: &'a Task,
        staging: &'a Arc<Staging>,
        recorder: &'a Recorder,
        reduce: &'a mut dyn FnMut(Reduced),
    ) -> Self {
        for &(seat, is_written) in &staging.blocks {
            recorder.addresses[seat].all_on_host(if is_written { Need::Change } else { Need::Read });
        }
        if let Some(trace) = task.trace {
            recorder.sparse.iter().for_each(|seat| trace.journal.hold(seat.resident.clone()));
        }
        let start = |inst: &Inst| match inst.kind {
            Kind::Constant(bits) => bits,
            Kind::Word(at) => ir::word(&recorder.words, at, inst.ty),
            _ => 0,
        };
        let values = staging.program.insts.iter().map(start).collect();
        let counters = vec![0; staging.rank];
        let mut interpreter =
            Interpreter { task, staging, recorder, values, stack: Vec::new(), counters, reduce };
        interpreter.block(PROLOGUE);
        interpreter
    }

    pub fn run(&mut self, mut iteration: u64) {
        for (counter, count) in self.counters.iter_mut().zip(self.recorder.counts).rev() {
            (*counter, iteration) = (iteration % count, iteration / count);
        }
        self.block(BODY);
    }

    /// Gives the scope that is being left.
    fn block(&mut self, block: Label) -> Option<Label> {
        let program = &self.staging.program;
        for &id in &program.blocks[block as usize].items {
            let inst = program[id];
            let operands = inst.args.map(|arg| self.values[arg.0 as usize]);
            let left = match inst.kind {
                Kind::If(body) => (operands[0] != 0).then(|| self.block(body)).flatten(),
                Kind::Scope(body) => self.block(body).filter(|&label| label != body),
                Kind::Loop(body) => std::iter::repeat_with(|| self.block(body)).flatten().next(),
                Kind::Leave(label) => Some(label),
                _ => {
                    self.values[id.0 as usize] = self.inst(inst, operands);
                    None
                }
            };
            if left.is_some() {
                return left;
            }
        }
        None
    }

    fn inst(&mut self, inst @ Inst { kind, ty, args }: Inst, [a, b, c]: [u64; 3]) -> u64 {
        let journal = || &self.task.trace().journal;
        match kind {
            Kind::Counter(axis) => return self.counters[usize::from(axis)],
            Kind::Get => return a,
            Kind::Set => self.values[args[0].0 as usize] = b,
            Kind::Read(seat) => return self.change(seat, [a, b], ty, |_| None),
            Kind::Write(seat) => return self.change(seat, [a, b], ty, |_| Some(c)),
            Kind::Update(seat, code) => {
                return self.change(seat, [a, b], ty, |old| Some(ir::apply(code, ty, old, c)));
            }
            Kind::FetchAdd(seat) => {
                return self.change(seat, [a, b], ty, |old| Some(ir::apply(op::ADD, ty, old, c)));
            }
            Kind::Claim(seat) => return self.change(seat, [a, b], ty, |old| (old == 0).then_some(c)),
            // SAFETY: as in `change`, and the view is one that an adjoint replays.
            Kind::Keep(seat) => unsafe {
                journal().keep_leaf(self.recorder.addresses[seat as usize], b as usize, ty.size, a as usize)
            },
            Kind::Mark => return journal().mark().into(),
            Kind::Rewind => journal().rewind(a as u32),
            Kind::Push => self.stack.push(a),
            Kind::Pop => return self.stack.pop().unwrap_or_default(),
            Kind::Depth => return self.stack.len() as u64,
            Kind::Reduce(leaf, code) => (self.reduce)((leaf, code, ty, a)),
            Kind::Check(_) if a == 0 => {}
            Kind::Check(number) | Kind::Print(number) => {
                let report = &self.staging.reports[number as usize];
                let subjects: Vec<_> =
                    report.subjects.iter().map(|id: &Id| self.values[id.0 as usize]).collect();
                if let Text::Print(print) = &report.text {
                    print(&subjects);
                } else {
                    let (site, cause) = Ticket::new(self.staging, self.recorder).cause(number, &subjects);
                    self.task.fault(site, &cause);
                }
            }
            _ => return ir::evaluate(&inst, self.staging.program[args[0]].ty, [a, b, c]),
        }
        0
    }

    /// Gives the old value of a leaf, and stores what `new` makes of it.
    fn change(
        &self,
        seat: u32,
        [cell, offset]: [u64; 2],
        ty: Ty,
        new: impl FnOnce(u64) -> Option<u64>,
    ) -> u64 {
        let at = self.recorder.addresses[seat as usize];
        macro_rules! leaf {
            ($bits:ty) => {{
                let leaf = at.leaf::<$bits>(offset as usize, cell as isize);
                // SAFETY: the program has checked the cell, whose leaf has this size, and writes only writable views.
                // The cells are on the host, and no other thread has a view that this launch may write.
                unsafe {
                    let old = ty.encode(leaf.read().into());
                    new(old).into_iter().for_each(|new| leaf.write(new as $bits));
                    old
                }
            }};
        }
        match ty.size {
            1 => leaf!(u8),
            2 => leaf!(u16),
            4 => leaf!(u32),
            _ => leaf!(u64),
        }
    }
}
