//! Checks what each parallel loop does to the variables and fields around it, and records what crosses in
//! and out.
//!
//! Memory safety does not rest on this pass: every access to a field that a loop may write is
//! atomic-equivalent. What it cannot decide, it leaves to a survey at launch.

mod nest;
mod pace;
mod pointwise;
mod races;
mod stencil;
mod symbols;

use std::collections::{BTreeMap, BTreeSet};

use syn::{Error, Result};

use crate::Errors;
use crate::ir::{
    Argument, Block, Callee, Expr, Function, Parallel, Place, Reduction, Stmt, UpdateOp, Var, VarInfo, Vars,
    walk_mut,
};
use crate::uses::Uses;
pub use stencil::Stencil;

pub fn check(function: &mut Function) -> Result<()> {
    let (Function { vars, body, varying, .. }, mut errors) = (function, Errors::default());
    nest::collapse(body, vars);
    walk_mut(body, &mut |stmt| {
        if let Stmt::Parallel(parallel) = stmt {
            keep_outer_locals(parallel, vars);
            let mut uses = Uses::of(&parallel.body, vars);
            uses.read.remove(&parallel.item);
            uses.sampled.remove(&parallel.item);
            let symbols = symbols::Symbols::of(parallel, vars);
            varying.extend(symbols.varying());
            let (fields, locals) = uses.changes.iter().partition(|place| vars[place.root].borrowed);
            parallel.crossing.written = outermost(fields);
            races::check(parallel, vars, &symbols, &mut errors);
            parallel.crossing.pointwise = pointwise::fields(parallel, vars, &symbols).unwrap_or_default();
            parallel.crossing.pace = parallel.crossing.pace.max(pace::of(parallel, vars, &symbols));

            let mentioned = &(&uses.read | &uses.sampled) | &uses.written;
            parallel.crossing.captures = mentioned.into_iter().collect();
            reduce_locals(parallel, vars, &outermost(locals), &mut errors);
        }
    });
    errors.finish()
}

/// The places that lie within no other, each once.
pub fn outermost(mut places: Vec<&Place>) -> Vec<Place> {
    places.sort_by_key(|place| (place.root, place.steps.len()));
    let mut kept: Vec<Place> = Vec::new();
    for place in places {
        if !kept.iter().any(|outer| outer.holds(place)) {
            kept.push(place.clone());
        }
    }
    kept
}

/// A local from before the loop is not lent to methods, so rustc refuses one that takes `&mut self`. The length
/// of an array is known even while the array is being reduced.
fn keep_outer_locals(parallel: &mut Parallel, vars: &Vars) {
    let changed = |body: &Block| -> BTreeSet<_> {
        Uses::of(body, vars).written.into_iter().filter(|&var| !vars[var].borrowed).collect()
    };
    let outer = changed(&parallel.body);
    walk_mut(&mut parallel.body, &mut |stmt| {
        if let Stmt::Let(_, _, Expr::Call(_, arguments)) = stmt
            && let Some(Argument::Lent(place)) = arguments.first()
            && outer.contains(&place.root)
        {
            arguments[0] = Argument::Shared(place.clone());
        }
    });
    let reduced = changed(&parallel.body);
    walk_mut(&mut parallel.body, &mut |stmt| {
        if let Stmt::Let(_, _, expr) = stmt
            && let Expr::Call(Callee::Method(name, _), arguments) = expr
            && let [Argument::Shared(place)] = &arguments[..]
            && name == "len"
            && reduced.contains(&place.root)
        {
            *expr = Expr::Length(place.clone());
        }
    });
}

/// Sends the updates of each outer local, or member of one, to a partial result, and refuses any other change.
fn reduce_locals(parallel: &mut Parallel, vars: &mut Vars, locals: &[Place], errors: &mut Errors) {
    let (name, uses) =
        (|vars: &Vars, var: Var| vars[var].name.clone().unwrap_or_default(), Uses::of(&parallel.body, vars));
    for local in locals.chunk_by(|a, b| a.root == b.root) {
        let name = name(vars, local[0].root);
        let is_reduced = |read: &&Place| local.iter().any(|part| part.holds(read) || read.holds(part));
        if let Some(&span) = uses.assigned.get(&local[0].root) {
            let message = format!(
                "`{name}` is declared outside this parallel loop, so its iterations cannot assign to it; reduce \
                 into it with `+=`, `-=`, `{name} = {name}.min(..)` or `{name} = {name}.max(..)`, declare it \
                 inside the loop, or mark the loop `#[serial]`"
            );
            errors.push(Error::new(span, message));
        } else if let Some(read) = uses.reads.iter().find(is_reduced) {
            let message = format!(
                "`{name}` is being reduced by this parallel loop, so it has no value until the loop ends; read it \
                 afterwards, or mark the loop `#[serial]`"
            );
            errors.push(Error::new(read.span, message));
        }
    }

    let mut partials: BTreeMap<(usize, UpdateOp), Var> = BTreeMap::new();
    walk_mut(&mut parallel.body, &mut |stmt| {
        let Stmt::Update(place, op, _) = stmt else { return };
        let Some(local) = locals.iter().position(|local| local.holds(place)) else { return };
        let family = |op| if op == UpdateOp::Sub { UpdateOp::Add } else { op };
        if partials.keys().any(|&(other, seen)| other == local && family(seen) != family(*op)) {
            let message = format!(
                "`{}` is reduced in two ways in this parallel loop, and the result would depend on the order of \
                 its iterations; use a variable for each",
                name(vars, place.root)
            );
            return errors.push(Error::new(place.span, message));
        }
        let info = VarInfo { span: place.span, ..vars[place.root].clone() };
        place.steps.drain(..locals[local].steps.len());
        place.root = *partials.entry((local, *op)).or_insert_with(|| vars.add(info));
        // What is subtracted is summed apart, so that an unsigned partial result does not go below zero.
        *op = family(*op);
    });
    let reduction =
        |((local, op), partial): ((usize, _), _)| Reduction { local: locals[local].clone(), partial, op };
    parallel.crossing.reductions = partials.into_iter().map(reduction).collect();
}
