//! Checks what each parallel loop does to the variables and fields around it, and records what crosses in
//! and out.
//!
//! Memory safety does not rest on this pass: every access to a field that a loop may write is
//! atomic-equivalent. What it cannot decide, it leaves to a survey at launch.

mod races;
mod symbols;

use std::collections::BTreeMap;

use syn::{Error, Result};

use crate::Errors;
use crate::ir::{Function, Parallel, Reduction, Stmt, UpdateOp, Var, VarInfo, Vars, walk_mut};
use crate::uses::Uses;

pub fn check(function: &mut Function) -> Result<()> {
    let (Function { vars, body, varying, .. }, mut errors) = (function, Errors::default());
    walk_mut(body, &mut |stmt| {
        if let Stmt::Parallel(parallel) = stmt {
            let mut uses = Uses::of(&parallel.body, vars);
            uses.read.remove(&parallel.item);
            uses.sampled.remove(&parallel.item);
            let symbols = symbols::Symbols::of(parallel, vars);
            varying.extend(symbols.varying());
            parallel.crossing.survey = races::check(parallel, vars, &uses, &symbols, &mut errors);

            let mentioned = &(&uses.read.keys().copied().collect() | &uses.sampled) | &uses.written;
            let writes = |var: Var| vars[var].borrowed && uses.written.contains(&var);
            parallel.crossing.captures = mentioned.into_iter().map(|var| (var, writes(var))).collect();
            reduce_locals(parallel, vars, &uses, &mut errors);
        }
    });
    errors.finish()
}

/// Sends the updates of each outer local to a partial result, and refuses any other change to one.
fn reduce_locals(parallel: &mut Parallel, vars: &mut Vars, uses: &Uses, errors: &mut Errors) {
    let name = |vars: &Vars, var: Var| vars[var].name.clone().unwrap_or_default();
    let locals: Vec<_> = uses.written.iter().copied().filter(|&var| !vars[var].borrowed).collect();
    for &local in &locals {
        let name = name(vars, local);
        if let Some(&span) = uses.assigned.get(&local) {
            let message = format!(
                "`{name}` is declared outside this parallel loop, so its iterations cannot assign to it; reduce \
                 into it with `+=`, `-=`, `{name} = {name}.min(..)` or `{name} = {name}.max(..)`, declare it \
                 inside the loop, or mark the loop `#[serial]`"
            );
            errors.push(Error::new(span, message));
        } else if let Some(&span) = uses.read.get(&local) {
            let message = format!(
                "`{name}` is being reduced by this parallel loop, so it has no value until the loop ends; read it \
                 afterwards, or mark the loop `#[serial]`"
            );
            errors.push(Error::new(span, message));
        }
    }

    let mut partials: BTreeMap<(Var, UpdateOp), Var> = BTreeMap::new();
    walk_mut(&mut parallel.body, &mut |stmt| {
        let Stmt::Update(place, op, _) = stmt else { return };
        let local = place.root;
        if !locals.contains(&local) {
            return;
        }
        let family = |op| if op == UpdateOp::Sub { UpdateOp::Add } else { op };
        if partials.keys().any(|&(other, seen)| other == local && family(seen) != family(*op)) {
            let message = format!(
                "`{}` is reduced in two ways in this parallel loop, and the result would depend on the order of \
                 its iterations; use a variable for each",
                name(vars, local)
            );
            return errors.push(Error::new(place.span, message));
        }
        let info = VarInfo { span: place.span, ..vars[local].clone() };
        place.root = *partials.entry((local, *op)).or_insert_with(|| vars.add(info));
        // What is subtracted is summed apart, so that an unsigned partial result does not go below zero.
        *op = family(*op);
    });
    let reduction = |((local, op), partial)| Reduction { local, partial, op };
    parallel.crossing.reductions = partials.into_iter().map(reduction).collect();
}
