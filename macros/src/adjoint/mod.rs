//! Reverse mode, as a pass from IR to IR.
//!
//! The adjoint of a block runs the block again and then visits its statements from last to first. An operand is
//! a temporary that still holds its value then. A branch, a loop or a call is run once more at that point, from
//! copies of the variables and a mark in the journal that were taken on the way forward.
//!
//! Fields start as they were before the launch. A write is repeated only if something later reads it.

mod activity;
mod effects;
mod flatten;
mod loops;
mod parallel;
mod statement;
mod sweep;

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Span, TokenStream};

use crate::ir::{Block, Expr, Function, Place, Stmt, Var, VarInfo, Vars, walk};
use crate::signature::{Kind, Signature};
use effects::Effects;

pub struct Adjoint {
    pub body: Block,
    /// The adjoint of each parameter that has one. A `#[func]` gets them from its caller.
    pub params: Vec<Option<Var>>,
    /// The adjoint of a `#[func]`'s result, which it also gets from its caller.
    pub seed: Var,
    /// It may write fields, and undo that.
    pub replays_writes: bool,
    /// It runs a parallel loop forward.
    pub reruns: bool,
}

struct Pass<'a> {
    vars: &'a mut Vars,
    effects: Effects,
    is_kernel: bool,
    /// The parameters of a kernel that may hold fields. Their adjoints are never sums.
    holders: BTreeSet<Var>,
    /// The adjoint of each variable that needs one.
    adjoints: BTreeMap<Var, Var>,
    /// In a parallel loop, what gathers the additions to the adjoint of a local from before it.
    partials: BTreeMap<Var, Var>,
    /// The fields that the code so far may write.
    replayed: Vec<Place>,
    reruns: bool,
}

/// Prepares a function for the derivatives that it asks for, and gives its adjoint if that is one of them.
pub fn differentiate(signature: &Signature, function: &mut Function) -> Option<Adjoint> {
    let (is_kernel, options) = (signature.kind == Kind::Kernel, &signature.options);
    if is_kernel && !options.grad && !options.dual || options.adjoint.is_some() {
        return None;
    }
    let Function { vars, params, body, result, varying, .. } = function;
    let may_hold_fields = |(var, param): &(&Var, &crate::signature::Param)| {
        vars[**var].borrowed || signature.is_opaque(&param.ty)
    };
    let holders: BTreeSet<_> =
        params.iter().zip(&signature.params).filter(may_hold_fields).map(|param| *param.0).collect();
    let (sources, mut sinks) =
        (if is_kernel { holders.clone() } else { params.iter().copied().collect() }, holders.clone());
    sinks.extend((!is_kernel).then_some(*result));
    let active = activity::active(body, &sources, &sinks);

    let mut primal = body.clone();
    parallel::serialise_extremes(body, vars, &active, true);
    if is_kernel && !options.grad {
        return None;
    }
    parallel::serialise_extremes(&mut primal, vars, &active, false);
    let primal = flatten::without_exits(primal, vars);

    let adjoint_of = |&var: &Var| (var, vars.add(VarInfo { name: None, ..vars[var].clone() }));
    let adjoints = active.iter().map(adjoint_of).collect();
    let effects = Effects::new(&primal, vars, varying.clone());
    let (partials, replayed) = (BTreeMap::new(), Vec::new());
    let holders = if is_kernel { holders } else { BTreeSet::new() };
    let mut pass = Pass { vars, effects, is_kernel, holders, adjoints, partials, replayed, reruns: false };

    let seed = pass.temporary(signature.host.ident.span());
    let seeded = pass.adjoints.get(result).filter(|_| !is_kernel).map(|&d| pass.add(d, seed));
    let swept = pass.sweep(&primal, seeded);
    let replays_writes = !pass.replayed.is_empty();
    let mut body = Vec::new();
    if is_kernel {
        params.iter().for_each(|&param| body.extend(pass.declare_adjoint(param)));
    }
    body.extend(pass.undone(swept, is_kernel && replays_writes));
    let params = params.iter().map(|param| pass.adjoints.get(param).copied()).collect();
    Some(Adjoint { body, params, seed, replays_writes, reruns: pass.reruns })
}

/// Whether some statements change any adjoint.
fn has_effect(block: &[Stmt]) -> bool {
    let mut found = false;
    walk(block, &mut |stmt| found |= matches!(stmt, Stmt::Back(back) if back.changes_adjoints()));
    found
}

fn temporary(vars: &mut Vars, span: Span) -> Var {
    vars.add(VarInfo { name: None, span, borrowed: false })
}

/// Appends `let new = value;`.
fn define(out: &mut Block, vars: &mut Vars, span: Span, value: Expr) -> Var {
    let var = temporary(vars, span);
    out.push(Stmt::Let(var, None, value));
    var
}

fn op(name: &'static str, operands: impl Into<Vec<Var>>) -> Expr {
    Expr::Op(name, TokenStream::new(), operands.into())
}

impl Pass<'_> {
    fn temporary(&mut self, span: Span) -> Var {
        temporary(self.vars, span)
    }

    fn whole(&self, var: Var) -> Place {
        Place::whole(var, self.vars[var].span)
    }

    fn declare_adjoint(&self, var: Var) -> Option<Stmt> {
        Some(Stmt::Let(*self.adjoints.get(&var)?, None, op("adjoint_of", [var])))
    }

    /// Appends a mark in the journal.
    fn mark(&mut self, out: &mut Block) -> Var {
        define(out, self.vars, Span::call_site(), op("mark", []))
    }

    fn rewind(&mut self, out: &mut Block, mark: Var) {
        define(out, self.vars, Span::call_site(), op("rewind", [mark]));
    }

    /// `block`, followed if it `writes` by undoing that.
    fn undone(&mut self, block: Block, writes: bool) -> Block {
        if !writes {
            return block;
        }
        let mut out = Vec::new();
        let mark = self.mark(&mut out);
        out.extend(block);
        self.rewind(&mut out, mark);
        out
    }
}
