//! Reads off a staged program how it uses its fields, for a profile.
//!
//! A value's shape says how it changes from one iteration to the next along the loop's last axis, by the rules that
//! lanes follow. The same shapes decide whether a GPU's threads reach neighbouring cells.

use std::collections::HashMap;

use super::ir::{BODY, Id, Inst, Kind, Label, Program};
use super::recorder::Recorder;
use super::staging::Staging;
use crate::mode::{Mention, Site, Use};
use crate::value::op;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Uniform,
    Linear,
    Varying,
}

/// Where the cells of neighbouring iterations lie.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spread {
    /// The whole loop has one cell.
    Nowhere,
    /// They are the same, or side by side.
    Near,
    /// They are side by side, but with their other leaves in between.
    Interleaved,
    Anywhere,
}

/// One use of one leaf, in one launch.
pub(crate) struct Usage {
    pub site: Site,
    pub field: String,
    pub kind: Use,
    pub spread: Spread,
    pub base: *mut u8,
    /// Unless a computed index picks the leaf.
    pub offset: Option<u64>,
    pub size: usize,
    pub cells: u64,
}

/// The instructions that use a view to some effect.
pub(super) struct Accesses(Vec<(Inst, Mention, Spread)>);

pub(super) fn usages(staging: &Staging, recorder: &Recorder) -> Vec<Usage> {
    let usage = |&(inst, &(site, spelling), spread): &(Inst, Mention, Spread)| {
        let (seat, kind) = used(inst.kind)?;
        let (at, seat) = (recorder.addresses[seat], staging.seats[seat]);
        let shape = &recorder.shapes[seat.shape];
        // SAFETY: the name belongs to a field of the launch, which is still bound.
        let name = shape.name.map_or(spelling, |name| unsafe { name.as_ref() });
        Some(Usage {
            site,
            field: format!("{name}{}", if seat.permission.is_gradient() { ".grad" } else { "" }),
            kind,
            spread,
            base: at.base,
            offset: staging.program.value(inst.args[1]),
            size: inst.ty.size,
            cells: shape.extents[..shape.rank]
                .iter()
                .fold(1, |cells, &extent| (extent as u64).saturating_mul(cells)),
        })
    };
    staging.accesses.get_or_init(|| accesses(staging)).0.iter().filter_map(usage).collect()
}

fn used(kind: Kind) -> Option<(usize, Use)> {
    let (seat, kind) = match kind {
        Kind::Read(seat) => (seat, Use::Read),
        Kind::Write(seat) => (seat, Use::Store),
        Kind::Update(seat, code) => (seat, Use::Update(code)),
        Kind::FetchAdd(seat) => (seat, Use::FetchAdd),
        _ => return None,
    };
    Some((seat as usize, kind))
}

fn accesses(staging: &Staging) -> Accesses {
    let (program, shapes) = (&staging.program, Shapes::of(staging));
    let live = live(program);
    let access = |&(id, mention): &(Id, Mention)| {
        let inst @ Inst { args: [cell, offset, _], .. } = program[id];
        let spread = match (shapes.of_value(cell), shapes.of_value(offset)) {
            _ if program.is_uniform(cell) && program.is_uniform(offset) => Spread::Nowhere,
            (Shape::Linear, Shape::Uniform) if staging.seats[used(inst.kind)?.0].step != 0 => {
                Spread::Interleaved
            }
            (Shape::Uniform | Shape::Linear, Shape::Uniform) => Spread::Near,
            _ => Spread::Anywhere,
        };
        live[id.0 as usize].then_some((inst, mention, spread))
    };
    Accesses(staging.mentions.iter().filter_map(access).collect())
}

/// Which instructions matter. Compilers drop the other reads, such as those of members that a kernel does not use.
fn live(program: &Program) -> Vec<bool> {
    let mut live = vec![false; program.insts.len()];
    loop {
        let mut changed = false;
        for (id, Inst { kind, args, .. }) in program.insts.iter().enumerate().rev() {
            live[id] |= match kind {
                Kind::Set => live[args[0].0 as usize],
                Kind::Read(_) | Kind::Get | Kind::Variable => false,
                kind => !kind.is_pure(),
            };
            if live[id] {
                args.iter().for_each(|arg| changed |= !std::mem::replace(&mut live[arg.0 as usize], true));
            }
        }
        if !changed {
            return live;
        }
    }
}

struct Shapes<'a> {
    program: &'a Program,
    last_axis: usize,
    /// Of each value and variable.
    shapes: Vec<Shape>,
    /// What each variable is first set to in this pass, and the branch that has parted the iterations there.
    first_sets: HashMap<Id, (Shape, Label)>,
    stack: Vec<Shape>,
    /// This pass has found a variable to vary, after which its uses have to be looked at again.
    changed: bool,
}

impl<'a> Shapes<'a> {
    fn of(staging: &'a Staging) -> Self {
        let (program, last_axis) = (&staging.program, staging.rank.saturating_sub(1));
        let (shapes, first_sets) = (vec![Shape::Uniform; program.insts.len()], HashMap::new());
        let mut found = Shapes { program, last_axis, shapes, first_sets, stack: Vec::new(), changed: true };
        while std::mem::take(&mut found.changed) {
            found.first_sets.clear();
            found.block(BODY, BODY);
        }
        found
    }

    fn of_value(&self, id: Id) -> Shape {
        self.shapes[id.0 as usize]
    }

    fn block(&mut self, block: Label, branch: Label) {
        use Shape::{Linear, Uniform, Varying};
        for &id in &self.program.blocks[block as usize].items {
            let Inst { kind, ty, args } = self.program[id];
            let operands = args.map(|arg| self.of_value(arg));
            match kind {
                Kind::If(inner) if operands[0] != Uniform => self.block(inner, inner),
                Kind::If(inner) | Kind::Scope(inner) | Kind::Loop(inner) => self.block(inner, branch),
                Kind::Set => self.set(args[0], (operands[1], branch)),
                Kind::Push => self.stack.push(operands[0]),
                _ => {}
            }
            self.shapes[id.0 as usize] = match (kind, operands) {
                (Kind::Counter(axis), _) if usize::from(axis) == self.last_axis => Linear,
                (Kind::Pop, _) => self.stack.pop().unwrap_or(Varying),
                (Kind::FetchAdd(_), _) => Varying,
                (_, [Uniform, Uniform, Uniform]) => Uniform,
                (Kind::Get, [Linear, ..]) => Linear,
                (Kind::Op(op::ADD | op::SUB), [Linear, Uniform, _])
                | (Kind::Op(op::ADD), [Uniform, Linear, _]) => Linear,
                (Kind::Convert, [Linear, ..]) if !ty.is_float() && ty.size >= 4 => Linear,
                _ => Varying,
            };
        }
    }

    fn set(&mut self, variable: Id, value: (Shape, Label)) {
        let agrees = *self.first_sets.entry(variable).or_insert(value) == value;
        let shape = &mut self.shapes[variable.0 as usize];
        if *shape != Shape::Varying {
            *shape = if agrees { value.0 } else { Shape::Varying };
            self.changed |= *shape == Shape::Varying;
        }
    }
}
