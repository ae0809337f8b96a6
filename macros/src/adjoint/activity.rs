//! Which variables need an adjoint: those that may depend on an input and may reach an output.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::{Argument, Expr, Stmt, Var, walk};

/// The operands that a derivative flows back to.
pub fn operands(expr: &Expr) -> Vec<Var> {
    match expr {
        Expr::Read(place) | Expr::FetchAdd(place, _) => vec![place.root],
        Expr::Tuple(items) | Expr::Array(items) => items.clone(),
        Expr::Op(name, _, items) if crate::ir::has_pullback(name) => items.clone(),
        Expr::Repeat(item, _) | Expr::Parts(item, _) => vec![*item],
        Expr::Record(record) => record.members.iter().map(|member| member.1).chain(record.base).collect(),
        Expr::Call(_, arguments) => arguments.iter().map(Argument::root).collect(),
        _ => Vec::new(),
    }
}

pub fn active(body: &[Stmt], sources: &BTreeSet<Var>, sinks: &BTreeSet<Var>) -> BTreeSet<Var> {
    let mut flows = Vec::new();
    walk(body, &mut |stmt| match stmt {
        Stmt::Let(var, _, expr) => {
            let mut results = vec![*var];
            match expr {
                Expr::Call(_, arguments) => {
                    results.extend(arguments.iter().filter_map(Argument::written).map(|place| place.root))
                }
                Expr::FetchAdd(place, value) => flows.push((*value, place.root)),
                _ => {}
            }
            flows.extend(
                operands(expr).into_iter().flat_map(|from| results.iter().map(move |&to| (from, to))),
            );
        }
        Stmt::Assign(place, value) => flows.push((*value, place.root)),
        Stmt::Update(place, _, operand) => {
            flows.extend(operand.vars().into_iter().map(|from| (from, place.root)))
        }
        Stmt::Parallel(parallel) => {
            flows.extend(
                parallel
                    .crossing
                    .reductions
                    .iter()
                    .map(|reduction| (reduction.partial, reduction.local.root)),
            );
        }
        _ => {}
    });
    &reached(sources, flows.iter().copied()) & &reached(sinks, flows.iter().map(|&(from, to)| (to, from)))
}

fn reached(start: &BTreeSet<Var>, edges: impl Iterator<Item = (Var, Var)>) -> BTreeSet<Var> {
    let mut next: BTreeMap<Var, Vec<Var>> = BTreeMap::new();
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let (mut seen, mut open) = (start.clone(), Vec::from_iter(start.iter().copied()));
    while let Some(var) = open.pop() {
        open.extend(next.remove(&var).into_iter().flatten().filter(|&to| seen.insert(to)));
    }
    seen
}
