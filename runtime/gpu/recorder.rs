//! Writes down what a loop's body does when it runs on [`Staged`](crate::mode::Staged) values.
//!
//! Numbers, shapes and offsets from before the loop become words. Whatever else the program depends on goes into
//! the key. If the body adds to neither, a later launch with the same key need not run it again.

use std::collections::HashMap;
use std::ptr::NonNull;

use super::ir::{Id, Kind, Label, Program, Slice, Ty};
use super::sparse::SparseSeat;
use crate::field::{Span, Spans};
use crate::mode::{Mention, Permission, Site, View};
use crate::value::op;
use crate::value::planes::Addresses;

pub(crate) const MAX_RANK: usize = 6;

/// A field of the launch, which all its views have in common.
pub(super) struct Shape {
    pub slot: usize,
    pub rank: usize,
    pub name: Option<NonNull<str>>,
    pub origin: [i32; MAX_RANK],
    pub extents: [i32; MAX_RANK],
    /// The origin, extent and stride of each axis.
    axes: [[Id; 3]; MAX_RANK],
    /// The spans of each axis, if the field is a part of a larger grid.
    spans: Vec<[[Id; 2]; 3]>,
}

/// A view, as far as the program depends on it.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub shape: usize,
    pub permission: Permission,
    /// The first view of the same block.
    pub block: usize,
    /// The bytes of a cell on the device, or zero for planes.
    pub step: usize,
    /// Whether it starts elsewhere than its block does.
    pub is_moved: bool,
    /// The type that counts the block's bytes.
    pub index: Ty,
}

pub(super) type Describe<R> = Box<dyn Fn(&[u64]) -> R + Send + Sync>;

pub(super) enum Text {
    /// The subjects are an index into this shape, which the source calls by this name.
    OutOfRange(usize, &'static str),
    Fault(Describe<String>),
    Print(Describe<()>),
}

/// Something that an iteration can tell the host.
pub(super) struct Report {
    pub site: Site,
    pub subjects: Vec<Id>,
    pub text: Text,
}

/// The variable that gathers one leaf at a join.
struct Joined {
    scope: Label,
    /// What has arrived, if it was always the same.
    only: Option<Id>,
}

#[derive(Default)]
pub(crate) struct Recorder {
    pub(crate) program: Program,
    pub(super) words: Vec<u32>,
    pub(super) key: Vec<u64>,
    pub(super) shapes: Vec<Shape>,
    pub(super) seats: Vec<Seat>,
    /// The storage of each seat.
    pub(super) addresses: Vec<Addresses>,
    pub(super) sparse: Vec<SparseSeat>,
    pub(super) reports: Vec<Report>,
    /// Where each instruction that uses a view comes from.
    pub(super) mentions: Vec<(Id, Mention)>,
    /// The iterations along each axis.
    pub(super) counts: [u64; MAX_RANK],
    /// Integers are constants and loops are written out, so that every index into a list is known.
    pub(crate) specialised: bool,
    /// The body used the value of a word.
    pub(super) peeked: bool,
    /// An index into a list that is not known.
    pub(super) unknown_entry: Option<Mention>,
    joined: HashMap<Id, Joined>,
    /// For each loop, its variables that have yet to get their next values, the first one last.
    carried: HashMap<Label, Vec<Id>>,
}

impl Recorder {
    pub(super) fn new(specialised: bool) -> Self {
        Recorder {
            specialised,
            key: Vec::with_capacity(32),
            words: Vec::with_capacity(16),
            ..Self::default()
        }
    }

    pub(crate) fn depend_on(&mut self, fact: u64) {
        self.key.push(fact);
    }

    pub(crate) fn parameter(&mut self, ty: Ty, bits: u64) -> Id {
        if self.specialised && !ty.is_float() {
            self.depend_on(bits);
            return self.program.constant(ty, bits);
        }
        let id = self.program.unlisted(Kind::Word(self.words.len() as u32), ty);
        self.words.extend((0..ty.words()).map(|k| (bits >> (32 * k)) as u32));
        id
    }

    /// A parameter, unless it has the usual value.
    pub(super) fn usually(&mut self, ty: Ty, usual: u64, bits: u64) -> Id {
        self.depend_on((bits == usual).into());
        if bits == usual { self.program.constant(ty, bits) } else { self.parameter(ty, bits) }
    }

    /// The seat of a view, unless it is a view of nothing.
    pub(crate) fn admit<const N: usize>(&mut self, view: &View<N>) -> Option<u32> {
        let View { planes, origin, extents, strides, name, slot, .. } = view;
        let shapes = self.shapes.len();
        let seat = self.seat(planes.at, planes.permission, (*slot, *name), [origin, extents], strides);
        if self.shapes.len() > shapes {
            self.add_spans(if view.is_subgrid() { &view.spans } else { &[] });
        }
        seat
    }

    /// Gives them to the latest shape.
    fn add_spans(&mut self, axes: &[Spans]) {
        self.depend_on(axes.len() as u64);
        let mut word = |number: i32| self.parameter(Ty::I32, number as u64);
        let spans = axes.iter().map(|spans| spans.map(|span| span.map(&mut word))).collect();
        self.shapes.last_mut().expect("a shape has been added").spans = spans;
    }

    /// The same for a view that has been admitted, as a rule.
    pub(crate) fn find<const N: usize>(&mut self, view: &View<N>) -> Option<u32> {
        self.known(view.planes.at, view.planes.permission, view.slot).or_else(|| self.admit(view))
    }

    fn known(&self, at: Addresses, permission: Permission, slot: usize) -> Option<u32> {
        let is_same = |(seat, other): (&Seat, &Addresses)| {
            self.shapes[seat.shape].slot == slot && seat.permission == permission && other.base == at.base
        };
        self.seats.iter().zip(&self.addresses).position(is_same).map(|seat| seat as u32)
    }

    pub(super) fn seat(
        &mut self,
        at: Addresses,
        permission: Permission,
        (slot, name): (usize, Option<NonNull<str>>),
        [origin, extents]: [&[i32]; 2],
        strides: &[usize],
    ) -> Option<u32> {
        let home = at.home()?;
        if let Some(seat) = self.known(at, permission, slot) {
            self.depend_on(seat.into());
            return Some(seat);
        }
        let shape = self.shapes.iter().position(|shape| shape.slot == slot);
        let shape = shape.unwrap_or_else(|| {
            let mut shape = Shape {
                slot,
                rank: origin.len(),
                name,
                origin: [0; MAX_RANK],
                extents: [0; MAX_RANK],
                axes: Default::default(),
                spans: Vec::new(),
            };
            let cells = extents.iter().fold(1usize, |cells, &extent| cells.saturating_mul(extent as usize));
            let index = if u32::try_from(cells).is_ok() { Ty::U32 } else { Ty::U64 };
            self.depend_on(index.bits());
            for k in 0..shape.rank {
                (shape.origin[k], shape.extents[k]) = (origin[k], extents[k]);
                shape.axes[k] = [
                    self.usually(Ty::I32, 0, origin[k] as u64),
                    self.parameter(Ty::I32, extents[k] as u64),
                    self.usually(index, 1, strides[k] as u64),
                ];
            }
            self.shapes.push(shape);
            self.shapes.len() - 1
        });
        let number = self.seats.len();
        let block = self.addresses.iter().position(|other| other.home == at.home).unwrap_or(number);
        let (start, step) = home.on_device_at(at);
        let index = if u32::try_from(home.device_bytes()).is_ok() { Ty::U32 } else { Ty::U64 };
        let flags = [permission as usize, usize::from(start != 0), index.size];
        let flags = flags.into_iter().fold(0, |all, flag| all << 8 | flag);
        self.key.extend([number, slot, block, step, flags].map(|fact| fact as u64));
        self.seats.push(Seat { shape, permission, block, step, is_moved: start != 0, index });
        self.addresses.push(at);
        Some(number as u32)
    }

    /// What a plan knows the storage of a seat by.
    pub(super) fn base(&self, seat: usize) -> *mut u8 {
        let sparse = self.sparse.iter().find(|sparse| sparse.pool as usize == seat);
        sparse.map_or(self.addresses[seat].base, |sparse| sparse.base)
    }

    /// The origin and the extent of an axis.
    pub(crate) fn bounds(&mut self, seat: Option<u32>, axis: usize, span: Span) -> [Id; 2] {
        let Some(seat) = seat else { return [self.program.constant(Ty::I32, 0); 2] };
        let shape = &self.shapes[self.seats[seat as usize].shape];
        let [origin, extent, _] = shape.axes[axis];
        shape.spans.get(axis).and_then(|spans| spans.get(span as usize).copied()).unwrap_or([origin, extent])
    }

    /// Checks an index, and gives its cell.
    pub(crate) fn locate(&mut self, seat: u32, index: &[Id], mention: Mention) -> Id {
        let (shape, program) = (self.seats[seat as usize].shape, &mut self.program);
        let (mut cell, mut outside) = (None, Id::NONE);
        for (&index, [origin, extent, stride]) in index.iter().zip(self.shapes[shape].axes) {
            let along = program.op(op::SUB, index, origin);
            let [along, extent] = [along, extent].map(|id| program.pure(Kind::Convert, Ty::U32, &[id]));
            let beyond = program.op(op::LE, extent, along);
            outside = program.op(op::OR, outside, beyond);
            let along = program.pure(Kind::Convert, program[stride].ty, &[along]);
            let part = program.op(op::MUL, along, stride);
            cell = Some(cell.map_or(part, |cell| program.op(op::ADD, cell, part)));
        }
        self.report(outside, mention.0, index.to_vec(), Text::OutOfRange(shape, mention.1));
        cell.unwrap_or_else(|| self.program.constant(Ty::U32, 0))
    }

    /// Adds an instruction that uses a view.
    pub(crate) fn access(&mut self, kind: Kind, ty: Ty, operands: &[Id], mention: Mention) -> Id {
        let id = self.program.effect(kind, ty, operands);
        self.mentions.push((id, mention));
        id
    }

    pub(crate) fn check(&mut self, bad: Id, site: Site, subjects: Vec<Id>, message: Describe<String>) {
        self.report(bad, site, subjects, Text::Fault(message));
    }

    pub(crate) fn print(&mut self, subjects: Vec<Id>, print: Describe<()>) {
        self.program.effect(Kind::Print(self.reports.len() as u32), Ty::BOOL, &[]);
        self.reports.push(Report { site: "", subjects, text: Text::Print(print) });
    }

    fn report(&mut self, bad: Id, site: Site, subjects: Vec<Id>, text: Text) {
        let program = &mut self.program;
        let earlier =
            program.enclosing().flat_map(|block| program.blocks[block as usize].items.iter().rev().take(64));
        let is_checked =
            { earlier }.any(|&id| matches!(program[id].kind, Kind::Check(_)) && program[id].args[0] == bad);
        if bad != Id::NONE && !is_checked {
            program.effect(Kind::Check(self.reports.len() as u32), Ty::BOOL, &[bad]);
            self.reports.push(Report { site, subjects, text });
        }
    }

    /// The value that an index into a list has in this launch.
    pub(crate) fn entry(&mut self, index: Id, mention: Mention) -> usize {
        self.peeked |= self.program.value(index).is_none();
        let slice = Slice::of(&self.program, [index]);
        let (low, high) = slice.bounds(&self.words, &self.counts).next().expect("there is one root");
        self.unknown_entry = self.unknown_entry.or((low != high).then_some(mention));
        low as usize
    }

    /// Records that a leaf has `value` at the end of `scope`. `kept` stands for it from then on.
    pub(crate) fn merge(&mut self, scope: Label, kept: &mut Id, value: Id) {
        let ty = self.program[value].ty;
        match self.joined.get_mut(kept).filter(|joined| joined.scope == scope) {
            Some(joined) => joined.only = joined.only.filter(|&only| only == value),
            None => {
                *kept = self.program.unlisted(Kind::Variable, ty);
                self.joined.insert(*kept, Joined { scope, only: Some(value) });
            }
        }
        self.program.effect(Kind::Set, ty, &[*kept, value]);
    }

    /// The value of such a leaf after its scope.
    pub(crate) fn settle(&mut self, kept: Id) -> Id {
        match self.joined.get(&kept) {
            Some(joined) => {
                joined.only.unwrap_or_else(|| self.program.effect(Kind::Get, self.program[kept].ty, &[kept]))
            }
            None => kept,
        }
    }

    /// Makes a variable of a leaf that the loop which has just been opened assigns.
    pub(crate) fn carry(&mut self, first: Id) -> Id {
        let (body, program) = (self.program.at, &mut self.program);
        let (ty, outer) = (program[first].ty, program.blocks[body as usize].parent);
        let variable = program.unlisted(Kind::Variable, ty);
        program.at = outer;
        program.effect(Kind::Set, ty, &[variable, first]);
        if let [.., the_loop, set] = &mut program.blocks[outer as usize].items[..] {
            std::mem::swap(the_loop, set);
        }
        program.at = body;
        self.carried.entry(body).or_default().insert(0, variable);
        program.effect(Kind::Get, ty, &[variable])
    }

    /// Gives the next such variable its value for the next pass.
    pub(crate) fn carry_on(&mut self, next: Id) {
        let variable = self.carried.get_mut(&self.program.at).and_then(Vec::pop);
        let variable = variable.expect("fieldloom bug: a loop ends with other variables than it began with");
        self.program.effect(Kind::Set, self.program[next].ty, &[variable, next]);
    }
}
