//! Finds loops that cannot tell in which shape they meet their cells, so that a launch may take them as they lie.

use std::collections::BTreeSet;

use super::symbols::{Symbol, Symbols};
use crate::ir::{Expr, Parallel, Place, Step, Stmt, Var, Vars, walk};
use crate::uses::Uses;

/// Whether a symbol is made of the loop's index alone.
fn is_index(symbol: &Symbol) -> bool {
    match symbol {
        Symbol::Item | Symbol::Axis(_) => true,
        Symbol::List(items) => !items.is_empty() && items.iter().all(is_index),
        _ => false,
    }
}

/// The parameters that the loop's whole index picks a cell of, unless they or the index have any other use.
pub fn fields(parallel: &Parallel, vars: &Vars, symbols: &Symbols) -> Option<BTreeSet<Var>> {
    let in_order = symbols.rank.map(|rank| Symbol::List((0..rank).map(Symbol::Axis).collect()));
    let is_own = |place: &Place| match place.steps.first() {
        Some(&Step::Index { index, .. }) if vars[place.root].borrowed => {
            let symbol = symbols.get(index);
            symbol == Symbol::Item || Some(symbol) == in_order
        }
        _ => false,
    };
    let (mut fields, mut others) = (BTreeSet::new(), BTreeSet::new());
    walk(&parallel.body, &mut |stmt| {
        match stmt {
            Stmt::Let(
                var,
                _,
                Expr::Read(_) | Expr::Parts(..) | Expr::Array(_) | Expr::Op("from_start", ..),
            ) if is_index(&symbols.get(*var)) => return,
            // Their operands are truth values, and their blocks are walked next.
            _ if !stmt.blocks().is_empty() => return,
            _ => {}
        }
        let mut named = Uses::operands(stmt, vars);
        for place in stmt.places() {
            if is_own(place) {
                fields.insert(place.root);
                for var in [place.root].into_iter().chain(place.indices().take(1)) {
                    named.iter().position(|&named| named == var).map(|at| named.swap_remove(at));
                }
            }
        }
        others.extend(named);
    });
    others.iter().all(|var| !fields.contains(var) && !is_index(&symbols.get(*var))).then_some(fields)
}
