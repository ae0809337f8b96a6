//! Turns a staged loop into a whole GPU program, in the few operations and types that both printers know.
//!
//! Integers narrower than 32 bits are held in 32. A fault leaves the scope that holds all of a thread's iterations,
//! so that the thread still reaches the barriers after it.

mod angles;
mod arithmetic;
mod grid;
mod maths;
mod memory;
mod reduce;
mod reports;
mod stacks;

use std::cell::RefCell;
use std::collections::BTreeMap;

pub(super) use grid::Grid;
pub(super) use maths::function;
pub(super) use reduce::RESULT_WORDS;
pub(super) use reports::{LOOPS_CUT_SHORT, PRINTED_WORDS, Status};
pub(super) use stacks::Depth;

use super::driver::{Dialect, Limits};
use super::ir::{BODY, Code, Id, Inst, Kind, Label, PROLOGUE, Program, Space, Term, Ty};
use super::staging::Staging;
use arithmetic::widened;

/// Whether several iterations may update one cell of a view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    No,
    Yes,
    /// Yes, and nothing in the loop looks at those cells, so the updates can wait.
    Deferrable,
    /// The same, and each group gathers its updates to these few words by itself.
    Private(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Main,
    /// Changes nothing, and only finds out whether the stacks are deep enough.
    Trial,
    /// One group combines what each group of the main phase has gathered.
    Finish,
}

/// What a launch decides about its program.
#[derive(Clone, PartialEq)]
pub(super) struct Choices {
    pub phase: Phase,
    /// For each report, whether its check cannot fail.
    pub proven: Vec<bool>,
    /// For each seat.
    pub sharing: Vec<Sharing>,
    /// The iterations that a thread takes at once.
    pub batch: u32,
    pub depth: Depth,
}

/// A word that the launch appends to the staged ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extra {
    /// A zero that no compiler can know of.
    Zero,
    Ticket,
    /// The groups of the main phase.
    Groups,
    /// One half of one of [`Grid::numbers`].
    Grid(usize, u32),
    /// One half of where a seat starts in its block, or of the length of its planes.
    Start(u32, u32),
    Plane(u32, u32),
    /// The words in each thread's stacks.
    Depth,
}

/// What the launch passes as one block.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    /// The block of a seat.
    Field(usize),
    /// Copies of the blocks that there is no room for, end to end.
    Packed,
    Status,
    Totals,
    Stacks,
    Printed,
}

pub(super) struct Lowered {
    pub program: Program,
    /// The scope that a fault leaves.
    pub work: Label,
    /// The loop over a batch.
    pub batch: Option<Label>,
    /// The word that is always zero.
    pub zero: u32,
    /// The type that WGSL sees each block as an array of.
    pub word_types: Vec<Ty>,
    pub layout: Layout,
}

/// What a launch must give a lowered program, and what it gets back.
pub(super) struct Layout {
    pub extras: Vec<Extra>,
    pub bindings: Vec<Binding>,
    /// The seats whose blocks are packed.
    pub packed: Vec<usize>,
    /// For each total, the leaf of a local that it is for, if any, with its operation and type.
    pub totals: Vec<(Option<u32>, u8, Ty)>,
}

struct Lower<'a> {
    code: &'a Code,
    staging: &'a Staging,
    choices: &'a Choices,
    limits: &'a Limits,
    /// What each staged value has become.
    values: RefCell<Vec<Option<Term<'a>>>>,
    labels: RefCell<BTreeMap<Label, Label>>,
    extras: RefCell<Vec<(Extra, Term<'a>)>>,
    bindings: RefCell<Vec<Binding>>,
    packed: Vec<usize>,
    totals: RefCell<Vec<reduce::Total<'a>>>,
    faults: reports::Faults<'a>,
    stacks: stacks::Stacks<'a>,
}

/// Fails with the name of what the device lacks.
pub(super) fn lower(staging: &Staging, choices: &Choices, limits: &Limits) -> Result<Lowered, &'static str> {
    let code = Code::default();
    let lower = Lower {
        code: &code,
        staging,
        choices,
        limits,
        values: RefCell::new(vec![None; staging.program.insts.len()]),
        labels: RefCell::default(),
        extras: RefCell::default(),
        bindings: RefCell::default(),
        packed: memory::packed(staging, limits),
        totals: RefCell::default(),
        faults: reports::Faults::new(&code),
        stacks: stacks::Stacks::new(&code),
    };
    lower.extra(Extra::Zero);
    lower.block(PROLOGUE, &[]);
    lower.start_totals();
    lower.clear_private_copies();
    let mut batch = None;
    code.scope(|work| {
        lower.faults.work.set(work);
        if choices.phase == Phase::Finish {
            lower.gather_groups();
        } else {
            batch = lower.each_iteration(|counters| lower.guarding_stacks(|| lower.block(BODY, counters)));
        }
    });
    lower.add_private_copies();
    lower.finish_totals();
    lower.report_fault();

    let bindings = lower.bindings.take();
    let word_types: Vec<_> = bindings.iter().map(|&binding| lower.word_type(binding)).collect();
    if word_types.contains(&Ty::U64) && !limits.atomic64 {
        return Err("atomic operations on 64-bit numbers (SHADER_INT64_ATOMIC_ALL_OPS)");
    }
    let layout = Layout {
        extras: lower.extras.take().into_iter().map(|extra| extra.0).collect(),
        bindings,
        totals: lower.totals.take().iter().map(|total| (total.local, total.op, total.ty)).collect(),
        packed: lower.packed.clone(),
    };
    let work = lower.faults.work.get();
    drop(lower);
    Ok(Lowered { program: code.0.into_inner(), work, batch, zero: staging.words as u32, word_types, layout })
}

impl<'a> Lower<'a> {
    fn is_wgsl(&self) -> bool {
        self.limits.dialect == Dialect::Wgsl
    }

    fn extra(&self, extra: Extra) -> Term<'a> {
        let mut extras = self.extras.borrow_mut();
        extras.iter().find(|known| known.0 == extra).map(|known| known.1).unwrap_or_else(|| {
            let word = self.code.word((self.staging.words + extras.len()) as u32);
            extras.push((extra, word));
            word
        })
    }

    fn space(&self, binding: Binding) -> Space {
        let mut bindings = self.bindings.borrow_mut();
        let known = bindings.iter().position(|&known| known == binding);
        bindings.extend(known.is_none().then_some(binding));
        Space::Global(known.unwrap_or(bindings.len() - 1) as u32)
    }

    fn thread(&self) -> Term<'a> {
        self.code.pure(Kind::Thread, Ty::U32, &[])
    }

    /// What a staged value has become. One from code that never runs is anything.
    fn value(&self, id: Id) -> Term<'a> {
        let (Inst { kind, ty, .. }, code) = (self.staging.program[id], self.code);
        *self.values.borrow_mut()[id.0 as usize].get_or_insert_with(|| match kind {
            Kind::Constant(bits) => code.constant(widened(ty), bits),
            Kind::Word(at) => Term::from_words(widened(ty), |k| code.word(at + k)),
            Kind::Variable => code.variable(widened(ty)),
            _ => code.constant(widened(ty), 0),
        })
    }

    fn block(&self, label: Label, counters: &[Term<'a>]) {
        for &id in &self.staging.program.blocks[label as usize].items {
            let value = self.inst(self.staging.program[id], counters);
            self.values.borrow_mut()[id.0 as usize] = value;
        }
    }

    fn inst(&self, inst @ Inst { kind, ty, args }: Inst, counters: &[Term<'a>]) -> Option<Term<'a>> {
        let (code, [a, b, c], from) =
            (self.code, args.map(|id| self.value(id)), self.staging.program[args[0]].ty);
        let nested = |body: Label| {
            move |label| {
                self.labels.borrow_mut().insert(body, label);
                self.block(body, counters);
            }
        };
        match kind {
            Kind::Op(code) => return Some(self.op(code, from, a, b)),
            Kind::Fuse(true) if !self.limits.fuses => {
                return Some(arithmetic::fused([a, b, c], self.extra(Extra::Zero), true));
            }
            Kind::Fuse(_) => return Some(a.fuse(b, c)),
            Kind::Select => return Some(a.pick(b, c)),
            Kind::Convert => return Some(self.convert(a, ty)),
            Kind::Bits => return Some(arithmetic::wrapped(a.bits(widened(ty)), ty)),
            Kind::Counter(axis) => return Some(counters[usize::from(axis)]),
            Kind::Get => return Some(a.get()),
            Kind::Set => a.set(b),
            Kind::If(body) => code.when(a, || self.block(body, counters)),
            Kind::Scope(body) => code.scope(nested(body)),
            Kind::Loop(body) => code.repeat(nested(body)),
            Kind::Leave(scope) => code.leave(self.labels.borrow()[&scope]),
            Kind::Read(_) | Kind::Write(_) | Kind::Update(..) | Kind::FetchAdd(_) | Kind::Claim(_) => {
                return self.access(inst);
            }
            Kind::Keep(_) | Kind::Mark | Kind::Rewind | Kind::Push | Kind::Pop | Kind::Depth => {
                return self.use_stacks(inst);
            }
            Kind::Reduce(..) => _ = self.add_to_total(inst),
            Kind::Check(report) => self.check(report, a),
            Kind::Print(report) => self.print(report),
            _ => unreachable!("fieldloom bug: a staged program with a lowered instruction"),
        }
        None
    }
}
