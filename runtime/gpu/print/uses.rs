//! Where each value is used, which decides whether it needs a name and where that is declared.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::Stmt;
use super::{Needs, Usage};
use crate::gpu::ir::{Id, Inst, Kind, Label, Program};

/// Where something is used, as to the scope that holds a thread's iterations.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Inside,
    Outside,
    Anywhere,
}

#[derive(Clone, Copy)]
pub(super) struct Use {
    pub count: u32,
    pub place: Place,
    /// It is used in another block than its own.
    pub travels: bool,
    /// It is used outside its own block.
    pub escapes: bool,
}

pub(super) struct Uses {
    pub all: BTreeMap<Id, Use>,
    /// The statements.
    pub done: BTreeSet<Id>,
}

impl Uses {
    pub fn of(program: &Program, tree: &[Stmt], result: Id, work: Label) -> Self {
        struct Walk<'a> {
            program: &'a Program,
            work: Label,
            uses: Uses,
            /// The block and the place of each statement.
            homes: BTreeMap<Id, (usize, Place)>,
            open: Vec<usize>,
            blocks: usize,
        }
        impl Walk<'_> {
            fn uses(&mut self, id: Id, place: Place) {
                let home = self.homes.get(&id).copied();
                let first = Use {
                    count: 0,
                    place: home.map_or(place, |home| home.1),
                    travels: false,
                    escapes: false,
                };
                let entry = self.uses.all.entry(id).or_insert(first);
                let is_new = entry.count == 0 || ![place, Place::Anywhere].contains(&entry.place);
                entry.count += 1;
                entry.place = if entry.place == place { place } else { Place::Anywhere };
                entry.travels |= home.is_none_or(|home| self.open.last() != Some(&home.0));
                entry.escapes |= home.is_some_and(|home| !self.open.contains(&home.0));
                // The prologue is not in the tree.
                if is_new && home.is_none() && self.program.is_uniform(id) && id != Id::NONE {
                    self.operands(id, place);
                }
            }

            fn operands(&mut self, id: Id, place: Place) {
                let Inst { kind, args: [a, b, c], .. } = self.program[id];
                let is_unary = matches!(kind, Kind::Op(code) if a == b && is_unary(code));
                [a, if is_unary { Id::NONE } else { b }, c].into_iter().for_each(|arg| self.uses(arg, place));
            }

            fn block(&mut self, block: &[Stmt], place: Place) {
                self.blocks += 1;
                self.open.push(self.blocks);
                for stmt in block {
                    match *stmt {
                        Stmt::Do(id) => {
                            self.operands(id, place);
                            self.homes.insert(id, (self.open[self.open.len() - 1], place));
                            self.uses.done.insert(id);
                        }
                        Stmt::If(condition, ..) => self.uses(condition, place),
                        _ => {}
                    }
                    let place = if matches!(*stmt, Stmt::Scope(label, _) if label == self.work) {
                        Place::Inside
                    } else {
                        place
                    };
                    stmt.blocks().for_each(|inner| self.block(inner, place));
                }
                self.open.pop();
            }
        }
        let uses = Uses { all: BTreeMap::new(), done: BTreeSet::new() };
        let mut walk = Walk { program, work, uses, homes: BTreeMap::new(), open: Vec::new(), blocks: 0 };
        walk.block(tree, Place::Outside);
        walk.open.push(1);
        walk.uses(result, Place::Outside);
        walk.uses
    }

    pub fn note(&self, program: &Program, needs: &mut Needs) {
        for &id in self.all.keys().chain(&self.done) {
            let Inst { kind, ty, .. } = program[id];
            needs.types.insert((ty.is_float(), ty.size));
            let (space, usage) = match kind {
                Kind::Load(space) => (space, Usage::Read),
                Kind::Store(space) => (space, Usage::Written),
                Kind::Atomic(space, _) | Kind::Swap(space) => (space, Usage::Atomic),
                Kind::Call(row) => {
                    needs.functions.insert((row, ty.size));
                    continue;
                }
                _ => continue,
            };
            let known = needs.spaces.entry(space).or_default();
            *known = if usage > *known { usage } else { *known };
        }
    }
}

pub(super) fn is_unary(code: u8) -> bool {
    use crate::value::op::*;
    !matches!(code, LT..=REM | MIN | MAX | AND | OR | XOR | SHL | SHR | COPYSIGN | HYPOT | POWF | ATAN2)
}
