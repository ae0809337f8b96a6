//! The adjoint of a block: what is run again, what is kept on the way, and the order of the pullbacks.

use std::collections::BTreeSet;
use std::slice;

use proc_macro2::TokenStream;

use super::effects::overlap;
use super::{Pass, define, has_effect, parallel};
use crate::ir::{Block, Expr, Place, Stmt, Var, has_parallel};
use crate::uses::Uses;

/// What the statements after some point do.
#[derive(Default)]
pub(super) struct Later {
    needs: Vec<Place>,
    sampled: BTreeSet<Var>,
    /// The variables that change, in the statement at hand too.
    pub written: BTreeSet<Var>,
}

impl Later {
    pub fn uses(&self, var: Var) -> bool {
        self.sampled.contains(&var) || self.needs.iter().any(|place| place.root == var)
    }
}

/// One statement's part in an adjoint.
#[derive(Default)]
pub(super) struct Step {
    /// What is kept before the statement runs.
    pub before: Block,
    /// A form of the statement that must run in its place.
    pub instead: Option<Stmt>,
    pub back: Block,
    /// Whether `back` reads fields, and counts on finding them as the statement did.
    pub rereads: bool,
}

/// Whether a statement does nothing that tells rustc about types.
fn is_bare(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Let(_, _, Expr::Tuple(items)) if items.is_empty())
        || matches!(stmt, Stmt::Assign(..))
}

impl Pass<'_> {
    /// `seed` goes between the two sweeps. The variables that `block` changes must be copies.
    pub(super) fn sweep(&mut self, block: &[Stmt], seed: Option<Stmt>) -> Block {
        let (mut later, first_replayed) = (Later::default(), self.replayed.len());
        let (mut forward, mut back) = (Vec::new(), Vec::new());
        for (position, stmt) in block.iter().enumerate().rev() {
            let alone = slice::from_ref(stmt);
            let uses = Uses::of(alone, self.vars);
            later.written.extend(&uses.written);
            let written_later = self.replayed[first_replayed..].to_vec();
            let Step { mut before, instead, back: pullback, rereads } = self.step(stmt, &uses, &later);

            let is_live = match stmt {
                Stmt::Let(var, _, Expr::Call(..) | Expr::FetchAdd(..)) if !later.uses(*var) => {
                    overlap(&uses.changes, &later.needs)
                }
                Stmt::Let(..) | Stmt::Check(..) => true,
                _ => instead.is_some() || overlap(&uses.changes, &later.needs),
            };
            let written = if is_live { self.effects.fields_written(alone, self.vars) } else { Vec::new() };
            if rereads
                && overlap(
                    &[written_later, written.clone()].concat(),
                    &self.effects.fields_read(alone, self.vars),
                )
            {
                let mark = self.mark(&mut before);
                self.rewind(&mut back, mark);
            }
            self.replayed.extend(written);
            // Rustc may need an idle statement to infer types, unless it sees it again before it asks for them.
            let is_seen_again = !stmt.blocks().is_empty()
                && !pullback.is_empty()
                && block[position + 1..].iter().all(is_bare);
            if is_live {
                self.reruns |= has_parallel(alone);
                before.push(instead.unwrap_or_else(|| stmt.clone()));
            } else if !is_seen_again {
                before.push(Stmt::Unused(parallel::serial(vec![stmt.clone()], self.vars)));
            }
            forward.push(before);
            back.extend(pullback);
            later.needs.extend(self.effects.needs(alone, self.vars));
            later.sampled.extend(uses.sampled);
        }
        let declared = block
            .iter()
            .filter_map(|stmt| if let Stmt::Let(var, ..) = stmt { self.declare_adjoint(*var) } else { None });
        forward.into_iter().rev().flatten().chain(declared).chain(seed).chain(back).collect()
    }

    fn step(&mut self, stmt: &Stmt, uses: &Uses, later: &Later) -> Step {
        let (mut before, replayed, reruns) = (Vec::new(), self.replayed.len(), self.reruns);
        let is_nested = !matches!(stmt, Stmt::Let(..)) && !stmt.blocks().is_empty();
        if !is_nested {
            return self.pull_back(stmt, later);
        }
        let touched = &(&uses.read | &uses.written) & &later.written;
        let copies = self.copies(&mut before, touched);
        let mut again = |block: &[Stmt]| [self.restored(&copies), self.sweep(block, None)].concat();
        let mut step = match stmt {
            Stmt::If(condition, then, otherwise) => {
                Step::again(Stmt::If(*condition, again(then), again(otherwise)))
            }
            Stmt::IfConst(condition, then, otherwise) => {
                Step::again(Stmt::IfConst(condition.clone(), again(then), again(otherwise)))
            }
            Stmt::Scope(items, body) => Step::again(Stmt::Scope(items.clone(), again(body))),
            Stmt::Loop(label, range, body) => self.reversed_loop(*label, *range, body, &copies),
            Stmt::Parallel(parallel) => {
                let loops = self.adjoint_loop(parallel, &copies);
                Step::again(Stmt::Scope(TokenStream::new(), loops))
            }
            _ => unreachable!("blocks with labels are gone"),
        };
        if !has_effect(&step.back) {
            self.replayed.truncate(replayed);
            self.reruns = reruns;
            return Step::default();
        }
        step.before.splice(..0, before);
        step
    }

    /// Appends a copy of each variable that can change, and pairs the two.
    pub(super) fn copies(&mut self, out: &mut Block, vars: BTreeSet<Var>) -> Vec<(Var, Var)> {
        let vars: Vec<_> =
            vars.into_iter().filter(|&var| !(self.is_kernel && self.vars[var].borrowed)).collect();
        let copy = |var| {
            let place = self.whole(var);
            (var, define(out, self.vars, place.span, Expr::Read(place)))
        };
        vars.into_iter().map(copy).collect()
    }

    /// Declares each variable anew, from its copy.
    pub(super) fn restored(&self, copies: &[(Var, Var)]) -> Block {
        copies.iter().map(|&(var, copy)| Stmt::Let(var, None, Expr::Read(self.whole(copy)))).collect()
    }
}

impl Step {
    fn again(stmt: Stmt) -> Self {
        Step { back: vec![stmt], rereads: true, ..Step::default() }
    }
}
