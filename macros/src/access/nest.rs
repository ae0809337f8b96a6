//! Lets lanes run along an inner loop, by making it an axis of the parallel loop around it.
//!
//! In `for i in rows { .. for j in columns { out[[i, j]] = .. } }`, lanes over `i` would gather every cell. If each `[i, j]`
//! owns what it writes, a loop over both gives the same results. That needs a long inner loop, so the kernel keeps both
//! versions and picks one at launch.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Span, TokenStream};
use quote::quote;

use super::pace::LONG;
use super::symbols::{Symbol, Symbols};
use super::{outermost, races};
use crate::Errors;
use crate::ir::{
    Argument, Block, Callee, Expr, HEADER, LiteralType, Pace, Parallel, Place, Report, Step, Stmt,
};
use crate::ir::{Survey, Var, VarInfo, Vars, walk};
use crate::methods::is_built_in;
use crate::uses::{Uses, bounded_cost, definitions, literal_length};

/// What comes before an inner loop runs again at each step, so it must cost no more than this.
const CHEAP: usize = 64;
const MOST_AXES: usize = 6;

pub fn collapse(block: &mut Block, vars: &mut Vars) {
    for mut stmt in std::mem::take(block) {
        if let Stmt::Parallel(parallel) = &mut stmt {
            let levels = if visits_blocks(parallel, block) { Vec::new() } else { levels(parallel, vars) };
            let deepest =
                (1..=levels.len()).rev().find_map(|depth| collapsed(parallel, &levels[..depth], vars));
            if let Some((before, pays, collapsed)) = deepest {
                // The old version would walk, which says nothing of the kernel as it mostly runs.
                parallel.crossing.pace = Pace::NeedsLanes;
                block.extend(before);
                stmt = Stmt::If(pays, vec![Stmt::Parallel(collapsed)], vec![stmt]);
            }
        } else {
            stmt.blocks_mut().into_iter().for_each(|inner| collapse(inner, vars));
        }
        block.push(stmt);
    }
}

/// Whether a loop that follows `before` may run over the active blocks of a sparse field, which are not a range.
fn visits_blocks(parallel: &Parallel, before: &[Stmt]) -> bool {
    matches!(
        before.last(),
        Some(Stmt::Let(domain, _, Expr::Call(Callee::Method(name, _), _)))
            if *domain == parallel.domain && name.to_string().starts_with("__active")
    )
}

/// A sequential loop that ends its block, and whose iterations pass nothing to each other through locals.
struct Level<'a> {
    before: &'a [Stmt],
    range: Var,
    item: Var,
    body: &'a [Stmt],
}

fn levels<'a>(parallel: &'a Parallel, vars: &Vars) -> Vec<Level<'a>> {
    let (mut levels, mut block) = (Vec::new(), &parallel.body[..]);
    let outer = Uses::of(block, vars).written;
    while let [before @ .., Stmt::Let(_, _, Expr::Op("begin", ..)), Stmt::Loop(_, Some(range), passes)] =
        block
        && let Some(([.., Stmt::Let(item, _, Expr::Op("item", ..))], body)) = passes.split_at_checked(HEADER)
        && levels.len() + 1 < MOST_AXES
    {
        let (first, then) = (Uses::of(before, vars), Uses::of(body, vars));
        let can_repeat = first.written.is_empty() && bounded_cost(before).is_some_and(|cost| cost <= CHEAP);
        if !(can_repeat && first.exits.is_empty() && then.exits.is_empty() && then.written.is_subset(&outer))
        {
            break;
        }
        levels.push(Level { before, range: *range, item: *item, body });
        block = body;
    }
    levels
}

/// Statements that go before the parallel loop.
struct Prelude<'a> {
    out: Block,
    vars: &'a mut Vars,
    span: Span,
    inside: BTreeMap<Var, &'a Expr>,
    symbols: Symbols,
    copies: BTreeMap<Var, Var>,
}

impl Prelude<'_> {
    fn temporary(&mut self) -> Var {
        self.vars.add(VarInfo { name: None, span: self.span, borrowed: false })
    }

    fn define(&mut self, expr: Expr) -> Var {
        let var = self.temporary();
        self.out.push(Stmt::Let(var, None, expr));
        var
    }

    fn op(&mut self, name: &'static str, operands: Vec<Var>) -> Var {
        self.define(Expr::Op(name, TokenStream::new(), operands))
    }

    /// A copy of a variable, if it is the same in all iterations and comes from shapes and arguments alone.
    fn hoist(&mut self, var: Var) -> Option<Var> {
        if !matches!(self.symbols.get(var), Symbol::Fixed(_)) {
            return None;
        }
        let (Some(&expr), None) = (self.inside.get(&var), self.copies.get(&var)) else {
            return Some(self.copies.get(&var).copied().unwrap_or(var));
        };
        let expr = match expr {
            // A copy of a literal could be given another type than its other uses give it.
            Expr::Op("cast", _, operands) if !self.has_own_type(operands[0]) => return None,
            Expr::Int(value, LiteralType::Like(other)) => {
                Expr::Int(*value, LiteralType::Like(self.hoist(*other)?))
            }
            Expr::Constant(_) | Expr::Int(..) => expr.clone(),
            Expr::Read(place) => Expr::Read(self.hoist_place(place)?),
            Expr::Op(
                name @ ("range" | "range_inclusive" | "add" | "sub" | "mul" | "neg" | "cast"),
                generics,
                operands,
            ) => Expr::Op(
                name,
                generics.clone(),
                operands.iter().map(|&var| self.hoist(var)).collect::<Option<_>>()?,
            ),
            Expr::Call(callee @ Callee::Method(name, _), arguments)
                if name == "extent" || name == "range" =>
            {
                let [Argument::Shared(field), Argument::Value(axis)] = &arguments[..] else { return None };
                let arguments =
                    vec![Argument::Shared(self.hoist_place(field)?), Argument::Value(self.hoist(*axis)?)];
                Expr::Call(callee.clone(), arguments)
            }
            _ => return None,
        };
        let copy = self.define(expr);
        self.copies.insert(var, copy);
        Some(copy)
    }

    /// Whether a variable is a named constant, or was read from before the loop.
    fn has_own_type(&self, var: Var) -> bool {
        match self.inside.get(&var) {
            Some(Expr::Read(place)) => !self.inside.contains_key(&place.root),
            Some(Expr::Constant(tokens)) => syn::parse2::<syn::Path>(tokens.clone()).is_ok(),
            other => other.is_none(),
        }
    }

    fn hoist_place(&mut self, place: &Place) -> Option<Place> {
        let is_plain = place.steps.iter().all(|step| matches!(step, Step::Member(_)));
        Some(Place { root: self.hoist(place.root).filter(|_| is_plain)?, ..place.clone() })
    }
}

/// The statements to run first, the variable that says whether to take the new loop, and that loop.
fn collapsed(parallel: &Parallel, levels: &[Level], vars: &mut Vars) -> Option<(Block, Var, Parallel)> {
    let (inside, last) = (definitions(&parallel.body), levels.last()?);
    if !parallel.shared.is_empty() || literal_length(last.range, &inside).is_some_and(|length| length < LONG)
    {
        return None;
    }
    let (symbols, span) = (Symbols::of(parallel, vars), parallel.span);
    let mut prelude = Prelude { out: Vec::new(), vars, span, inside, symbols, copies: BTreeMap::new() };
    let inner = levels.iter().map(|level| prelude.hoist(level.range)).collect::<Option<Vec<_>>>()?;
    let axes = [parallel.domain].iter().chain(&inner).map(|&range| prelude.op("axis", vec![range])).collect();
    let (axes, last_range) = (prelude.define(Expr::Array(axes)), inner[inner.len() - 1]);
    let domain = prelude.op("grid", vec![axes, last_range]);

    let (item, parts) = (prelude.temporary(), prelude.temporary());
    let axis = |k: usize, var| Stmt::Let(var, None, Expr::Op("from_start", quote!(#k, _), vec![parts]));
    let mut body = vec![Stmt::Let(parts, None, Expr::Parts(item, levels.len() + 1)), axis(0, parallel.item)];
    for (k, level) in levels.iter().enumerate() {
        body.extend(level.before.iter().cloned().chain([axis(k + 1, level.item)]));
    }
    body.extend(last.body.iter().cloned());
    let collapsed = Parallel { domain, item, body, ..parallel.clone() };

    let least = prelude.define(Expr::Int(LONG, LiteralType::Named(syn::Ident::new("u32", span))));
    let mut pays = prelude.op("has_at_least", vec![last_range, least]);
    for argument in independent(collapsed.clone(), prelude.vars)? {
        let plain = prelude.op("has_no_list", vec![argument]);
        pays = prelude.op("bitand", vec![pays, plain]);
    }
    Some((prelude.out, pays, collapsed))
}

/// `None` unless the iterations of a collapsed loop plainly own their cells, with a field's last axis as their own. That
/// also shows the counters to be `i32`. Gives the parameters that go to `#[func]`s, where a counter might index a list.
fn independent(mut parallel: Parallel, vars: &Vars) -> Option<BTreeSet<Var>> {
    let (uses, symbols) = (Uses::of(&parallel.body, vars), Symbols::of(&parallel, vars));
    parallel.crossing.written =
        outermost(uses.changes.iter().filter(|place| vars[place.root].borrowed).collect());
    let mut errors = Errors::default();
    races::check(&mut parallel, vars, &symbols, &mut errors);
    let crossing = &parallel.crossing;
    let asks_a_struct =
        crossing.written.iter().any(|part| !part.steps.is_empty() && crossing.asked.contains(&part.root));
    let mut fits = errors.count() == 0 && crossing.survey == Survey::Never && !asks_a_struct;

    let (last, mut runs, mut lent) = (Symbol::Axis(symbols.rank? - 1), false, BTreeSet::new());
    walk(&parallel.body, &mut |stmt| {
        fits &= !matches!(stmt, Stmt::Report(Report::Print, ..) | Stmt::Let(_, _, Expr::FetchAdd(..)));
        let callee = if let Stmt::Let(_, _, Expr::Call(callee, _)) = stmt { Some(callee) } else { None };
        for place in stmt.places().into_iter().filter(|place| vars[place.root].borrowed) {
            let mut indices = place.indices().map(|index| symbols.get(index));
            match indices.next() {
                Some(Symbol::List(axes)) if matches!(stmt, Stmt::Assign(..) | Stmt::Update(..)) => {
                    runs |= axes.last() == Some(&last)
                        && (0..symbols.rank.unwrap_or(0)).all(|k| axes.contains(&Symbol::Axis(k)));
                }
                Some(Symbol::List(_)) => {}
                // It may be an entry of a list, which lanes cannot differ in.
                Some(first) if !matches!(first, Symbol::Fixed(_)) => {
                    fits &= indices.next().is_none() && callee.is_none()
                }
                _ => {
                    fits &= indices.all(|index| matches!(index, Symbol::List(_) | Symbol::Fixed(_)));
                    lent.extend(callee.filter(|callee| !is_built_in(callee)).map(|_| place.root));
                }
            }
        }
    });
    (fits && runs).then_some(lent)
}
