//! The adjoint of a parallel loop, which is another parallel loop.
//!
//! A read of a field becomes an accumulation into its gradient, and a read of a local from before the loop a
//! reduction. The launch surveys the new loop as it does any other.

use std::collections::BTreeSet;

use super::{Pass, define, op};
use crate::access::outermost;
use crate::ir::{
    Block, Crossing, Label, Parallel, Reduction, Role, Stmt, Survey, UpdateOp, Var, Vars, loop_over, walk_mut,
};
use crate::uses::Uses;

/// The body, with its updates going to the locals themselves.
fn without_partials(Parallel { body, crossing, .. }: &Parallel) -> Block {
    let mut body = body.clone();
    walk_mut(&mut body, &mut |stmt| {
        if let Stmt::Update(place, op, _) = stmt
            && let Some(reduction) =
                crossing.reductions.iter().find(|reduction| reduction.partial == place.root)
        {
            place.steps.splice(..0, reduction.local.steps.iter().cloned());
            (place.root, *op) = (reduction.local.root, reduction.op);
        }
    });
    body
}

/// Replaces the parallel loops for which `change` gives other statements.
fn replace(block: &mut Block, change: &mut impl FnMut(&Parallel) -> Option<Block>) {
    for mut stmt in std::mem::take(block) {
        match if let Stmt::Parallel(parallel) = &stmt { change(parallel) } else { None } {
            Some(others) => block.extend(others),
            None => {
                stmt.blocks_mut().into_iter().for_each(|inner| replace(inner, change));
                block.push(stmt);
            }
        }
    }
}

fn in_order(parallel: &Parallel, vars: &mut Vars) -> Block {
    loop_over(vars, Label::SPARE, parallel.domain, parallel.item, without_partials(parallel))
}

/// The same statements with no parallel loop, which are less to compile.
pub fn serial(mut block: Block, vars: &mut Vars) -> Block {
    replace(&mut block, &mut |parallel| Some(in_order(parallel, vars)));
    block
}

/// The derivative of a least or greatest value goes to the iteration that it came from, which partial results do
/// not remember. So such a loop runs in order; with `when_traced`, only where a derivative is being taken.
pub fn serialise_extremes(body: &mut Block, vars: &mut Vars, active: &BTreeSet<Var>, when_traced: bool) {
    let matters = |reduction: &Reduction| {
        // Either the iterations or the local's value from before them may have one.
        matches!(reduction.op, UpdateOp::Min | UpdateOp::Max)
            && [reduction.partial, reduction.local.root].iter().any(|var| active.contains(var))
    };
    replace(body, &mut |parallel| {
        let ordered = parallel.crossing.reductions.iter().any(matters).then(|| in_order(parallel, vars))?;
        if !when_traced {
            return Some(ordered);
        }
        let mut either = Vec::new();
        let traced = define(&mut either, vars, parallel.span, op("is_traced", []));
        either.push(Stmt::If(traced, ordered, vec![Stmt::Parallel(parallel.clone())]));
        Some(either)
    });
}

impl Pass<'_> {
    /// `copies` hold what the locals were before the loop.
    pub(super) fn adjoint_loop(&mut self, parallel: &Parallel, copies: &[(Var, Var)]) -> Block {
        let (mut out, primal, first_replayed) =
            (self.restored(copies), without_partials(parallel), self.replayed.len());
        let uses = Uses::of(&primal, self.vars);
        for &var in &(&uses.read - &self.holders) {
            self.gather_apart(var);
        }
        let reduced: Vec<_> = copies.iter().copied().filter(|(var, _)| uses.written.contains(var)).collect();
        let body = [self.restored(&reduced), self.sweep(&primal, None)].concat();
        let replayed = self.replayed[first_replayed..].to_vec();
        let body = self.undone(body, !replayed.is_empty());

        let uses = Uses::of(&body, self.vars);
        let partials = std::mem::take(&mut self.partials)
            .into_iter()
            .filter(|(_, partial)| uses.written.contains(partial));
        let reduction = |(local, partial)| Reduction { local: self.whole(local), partial, op: UpdateOp::Add };
        let reductions: Vec<_> = partials.map(reduction).collect();
        let gradients: BTreeSet<_> =
            self.holders.iter().filter_map(|var| self.adjoints.get(var).copied()).collect();
        let written = uses.changes.iter().filter(|place| gradients.contains(&place.root)).chain(&replayed);
        let mut captures = &(&uses.read | &uses.sampled) | &uses.written;
        captures.retain(|var| {
            *var != parallel.item && reductions.iter().all(|reduction| reduction.partial != *var)
        });
        captures.extend(reductions.iter().map(|reduction| reduction.local.root));
        let crossing = Crossing {
            captures: captures.into_iter().collect(),
            written: outermost(written.collect()),
            gradients,
            reductions,
            survey: Survey::Always,
            asked: BTreeSet::new(),
            ..Crossing::default()
        };

        if self.effects.may_depend_on_order(&primal, self.vars) {
            self.replayed.extend(self.effects.fields_written(&primal, self.vars));
            out.push(Stmt::Parallel(Parallel {
                role: Role::Rehearsal,
                shared: Vec::new(),
                ..parallel.clone()
            }));
        }
        out.push(Stmt::Parallel(Parallel {
            role: Role::Adjoint,
            shared: Vec::new(),
            body,
            crossing,
            ..*parallel
        }));
        out
    }
}
