//! Guesses whether a parallel loop is faster without lanes.
//!
//! When each iteration walks along a row of its own, as in a row sum or a sparse product, every access is a gather. That
//! costs more than the scalar loads do, and only arithmetic can win the time back.

use std::collections::BTreeMap;

use super::symbols::{Symbol, Symbols};
use crate::ir::{Expr, HEADER, Pace, Parallel, Place, Stmt, Survey, Var, Vars, walk, walk_mut};
use crate::uses::{Uses, bounded_cost, definitions, is_cheap, literal_length};

/// The operations that a gather costs as much as. Chosen with the `shapes` benchmark.
const OPERATIONS_PER_GATHER: usize = 4;
/// What a loop may do besides walking.
const LIGHT: usize = 32;
/// A shorter inner loop stays within a cache line or two.
pub const LONG: i128 = 12;

/// How a value differs between neighbouring iterations.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    #[default]
    Uniform,
    /// By one.
    Linear,
    Scattered,
    /// It may well be uniform, or linear away from an edge.
    Unsure,
}

struct Spreads<'a> {
    of: BTreeMap<Var, Spread>,
    definitions: BTreeMap<Var, &'a Expr>,
}

impl<'a> Spreads<'a> {
    fn new(parallel: &'a Parallel, vars: &Vars, symbols: &Symbols) -> Self {
        let of = BTreeMap::from([(parallel.item, Spread::Linear)]);
        let (mut spreads, mut changed) = (Spreads { of, definitions: definitions(&parallel.body) }, true);
        while std::mem::take(&mut changed) {
            walk(&parallel.body, &mut |stmt| {
                let (var, spread) = match stmt {
                    Stmt::Let(var, _, expr) => (*var, spreads.defined(*var, expr, stmt, vars, symbols)),
                    Stmt::Assign(place, _) | Stmt::Update(place, ..) if !vars[place.root].borrowed => {
                        (place.root, spreads.joined(Uses::operands(stmt, vars)))
                    }
                    _ => return,
                };
                if spread > spreads.get(var) {
                    spreads.of.insert(var, spread);
                    changed = true;
                }
            });
        }
        spreads
    }

    fn get(&self, var: Var) -> Spread {
        self.of.get(&var).copied().unwrap_or_default()
    }

    fn joined(&self, vars: Vec<Var>) -> Spread {
        vars.into_iter().map(|var| self.get(var)).max().unwrap_or_default()
    }

    fn defined(&self, var: Var, expr: &Expr, stmt: &Stmt, vars: &Vars, symbols: &Symbols) -> Spread {
        let operands = self.joined(Uses::operands(stmt, vars));
        if let (Symbol::Axis(k), Some(rank)) = (symbols.get(var), symbols.rank) {
            return if k + 1 == rank { Spread::Linear } else { Spread::Uniform };
        }
        match expr {
            // Only its start decides how a counter differs.
            Expr::Op("range" | "range_inclusive", _, ends) => self.get(ends[0]),
            _ if operands != Spread::Linear => operands,
            Expr::Read(place) if place.reaches_field(vars) => self.cells(place).max(Spread::Scattered),
            Expr::Op("mul" | "product_add" | "product_sub" | "add_product" | "sub_product", _, terms) => {
                if self.joined(terms[..2].to_vec()) == Spread::Uniform {
                    operands
                } else {
                    Spread::Scattered
                }
            }
            Expr::Read(Place { steps, .. }) if steps.is_empty() => operands,
            Expr::Op("add" | "sub" | "cast" | "begin" | "advance" | "item", ..) | Expr::Array(_) => operands,
            _ => Spread::Unsure,
        }
    }

    /// How many of a block's accesses to fields are gathers, and how many may be runs.
    fn accesses(&self, block: &[Stmt], vars: &Vars) -> [usize; 2] {
        let mut all = Vec::new();
        walk(block, &mut |stmt| {
            if !matches!(stmt, Stmt::Let(_, _, Expr::Sample(_))) {
                all.extend(
                    stmt.places()
                        .into_iter()
                        .filter(|place| place.reaches_field(vars))
                        .map(|place| self.cells(place)),
                );
            }
        });
        let count = |kind| all.iter().filter(|&&spread| spread == kind).count();
        [count(Spread::Scattered), count(Spread::Linear) + count(Spread::Unsure)]
    }

    /// How the cells of a place in a field differ.
    fn cells(&self, place: &Place) -> Spread {
        let along = |index: Var| match self.definitions.get(&index) {
            Some(Expr::Array(axes))
                if axes.iter().rev().skip(1).any(|&axis| self.get(axis) > Spread::Uniform) =>
            {
                self.get(index).max(Spread::Scattered)
            }
            _ => self.get(index),
        };
        place.indices().map(along).max().unwrap_or_default()
    }
}

/// The cost of a block if its loops did nothing, unless it calls a `#[func]`.
fn cost_between_loops(block: &[Stmt]) -> Option<usize> {
    let mut block = block.to_vec();
    walk_mut(&mut block, &mut |stmt| {
        if matches!(stmt, Stmt::Loop(..)) {
            *stmt = Stmt::Unused(Vec::new());
        }
    });
    bounded_cost(&block)
}

pub fn of(parallel: &Parallel, vars: &Vars, symbols: &Symbols) -> Pace {
    // Accumulation is tuned for lanes.
    let own_cost = cost_between_loops(&parallel.body).filter(|_| parallel.crossing.survey != Survey::Always);
    let Some(mut cost) = own_cost.filter(|&cost| cost <= LIGHT) else { return Pace::NeedsLanes };
    let (spreads, mut pace) = (Spreads::new(parallel, vars, symbols), Pace::Bare);
    let mut has_short_loop = false;
    walk(&parallel.body, &mut |stmt| match stmt {
        Stmt::Let(_, _, Expr::Call(callee, _)) if !is_cheap(callee) => pace = pace.max(Pace::Light),
        Stmt::Loop(_, range, body) => {
            let body = &body[if range.is_some() { HEADER } else { 0 }..];
            let ([gathers, runs], own_cost) =
                (spreads.accesses(body, vars), cost_between_loops(body).unwrap_or(LIGHT));
            if range
                .and_then(|range| literal_length(range, &spreads.definitions))
                .is_some_and(|len| len < LONG)
            {
                (has_short_loop, cost) = (true, cost + own_cost);
            } else if gathers > runs && own_cost <= OPERATIONS_PER_GATHER * gathers {
                pace = pace.max(Pace::Walks);
            } else {
                pace = Pace::NeedsLanes;
            }
        }
        _ => {}
    });
    match spreads.accesses(&parallel.body, vars) {
        [gathers, 0] if gathers > 0 && cost <= OPERATIONS_PER_GATHER * gathers => pace.max(Pace::Gathers),
        _ if has_short_loop => Pace::NeedsLanes,
        _ => pace,
    }
}

#[cfg(test)]
mod tests {
    use proc_macro2::TokenStream;
    use quote::quote;

    use crate::signature::Kind;

    /// Whether a kernel with this body asks to run without lanes.
    fn walks(body: TokenStream) -> bool {
        let item = quote!(fn f(a: &A, b: &B, at: &C, out: &mut D, n: i32) { #body });
        let text = crate::items::expand(TokenStream::new(), item, Kind::Kernel).to_string();
        assert!(text.contains("walks : "), "{text}");
        text.contains("walks : true")
    }

    #[test]
    fn only_loops_that_gather_and_do_little_else_leave_lanes() {
        let summing = |range, term| {
            walks(quote!(for i in 0..n { let mut s = 0.0; for k in #range { s += #term; } out[i] = s; }))
        };
        assert!(summing(quote!(0..n), quote!(a[[i, k]])));
        assert!(summing(quote!(0..n), quote!(a[k + i * n])));
        assert!(summing(quote!(at[i]..at[i + 1]), quote!(a[k] * b[at[k]])));
        assert!(!summing(quote!(0..n), quote!(a[[k, i]])));
        assert!(!summing(quote!(0..n), quote!(a[i + k * n])));
        assert!(!summing(quote!(0..at[i]), quote!(a[k])));
        assert!(!summing(quote!(i - n..i + n), quote!(a[k.clamp(0, n)])));
        assert!(!summing(quote!(0..n), quote!(a[[i, k]].exp())));

        let edge = quote!(for i in 0..n {
            out[[i, 0]] = a[[i, 1]];
        });
        assert!(walks(edge.clone()));
        assert!(!walks(quote!(#edge for p in a.indices() { out[p] = a[p]; })));
        assert!(!walks(quote!(for p in a.indices() {
            out[[p.x, p.y]] = b[p.x * n + p.y];
        })));
        assert!(!walks(quote!(for i in 0..n {
            for j in 0..n {
                out[[i, j]] = a[[i, j]];
            }
        })));
    }
}
