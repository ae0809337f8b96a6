//! The pullback of one statement that has no blocks.

use std::collections::btree_map::Entry;

use quote::quote;

use super::activity::operands;
use super::effects::overlap;
use super::sweep::{Later, Step};
use super::{Pass, define, op, temporary};
use crate::ir::{
    Argument, Back, Block, Callee, Expr, Operand, Place, Share, Step as PlaceStep, Stmt, UpdateOp, Var,
};

impl Pass<'_> {
    /// The adjoint of a place.
    fn adjoint(&self, place: &Place) -> Option<Place> {
        Some(Place { root: *self.adjoints.get(&place.root)?, ..place.clone() })
    }

    /// The same, to be added to.
    fn sum(&self, place: &Place) -> Option<Place> {
        let place = self.adjoint(place)?;
        Some(Place { root: self.partials.get(&place.root).copied().unwrap_or(place.root), ..place })
    }

    /// Makes additions to the adjoint of `var` go to a partial sum.
    pub(super) fn gather_apart(&mut self, var: Var) {
        if let Some(Entry::Vacant(entry)) = self.adjoints.get(&var).map(|&d| self.partials.entry(d)) {
            entry.insert(temporary(self.vars, self.vars[var].span));
        }
    }

    pub(super) fn add(&self, adjoint: Var, share: Var) -> Stmt {
        Stmt::Back(Back::Add(self.whole(adjoint), share))
    }

    /// Adds `share` to the adjoint of `var`, if it has one.
    fn give(&mut self, out: &mut Block, var: Var, share: Expr) {
        if let Some(sum) = self.sum(&self.whole(var)) {
            let share = define(out, self.vars, sum.span, share);
            out.push(Stmt::Back(Back::Add(sum, share)));
        }
    }

    /// Clears an adjoint, and gives what it held to `var`.
    fn hand_over(&mut self, out: &mut Block, from: Place, var: Var) {
        let taken = self.temporary(from.span);
        out.push(Stmt::Back(Back::Take(taken, from)));
        out.extend(self.sum(&self.whole(var)).map(|sum| Stmt::Back(Back::Add(sum, taken))));
    }

    fn shares(&self, operands: &[Var]) -> Vec<Option<Share>> {
        operands
            .iter()
            .map(|&var| self.sum(&self.whole(var)).map(|place| Share { place, written: false }))
            .collect()
    }

    pub(super) fn pull_back(&mut self, stmt: &Stmt, later: &Later) -> Step {
        let mut step = Step::default();
        match stmt {
            Stmt::Assign(place, value) => {
                if let Some(adjoint) = self.adjoint(place) {
                    self.hand_over(&mut step.back, adjoint, *value);
                }
            }
            Stmt::Update(place, op, operand) => self.update(&mut step, place, *op, *operand),
            Stmt::Let(var, _, Expr::Call(callee, arguments)) => {
                self.call(&mut step, *var, callee, arguments, later)
            }
            Stmt::Let(var, _, expr) => {
                if let Expr::FetchAdd(place, value) = expr {
                    self.update(&mut step, place, UpdateOp::Add, Operand::Value(*value));
                }
                if let Some(&seed) = self.adjoints.get(var) {
                    self.value(&mut step.back, *var, seed, expr);
                }
            }
            _ => {}
        }
        step
    }

    fn value(&mut self, out: &mut Block, result: Var, seed: Var, expr: &Expr) {
        let whole = self.whole(seed);
        let part = |step| Place { steps: vec![step], ..whole.clone() };
        match expr {
            Expr::Read(place) | Expr::FetchAdd(place, _) => {
                out.extend(self.sum(place).map(|sum| Stmt::Back(Back::Add(sum, seed))))
            }
            Expr::Tuple(items) => {
                for (k, &item) in items.iter().enumerate() {
                    self.give(out, item, Expr::Read(part(PlaceStep::Member(k.into()))));
                }
            }
            Expr::Array(items) => {
                for (k, &item) in items.iter().enumerate() {
                    self.give(out, item, Expr::Op("item_of", quote!(#k, _, _), vec![seed]));
                }
            }
            Expr::Repeat(item, _) => self.give(out, *item, op("sum_of_items", [seed])),
            Expr::Record(record) => {
                for (member, value) in &record.members {
                    self.hand_over(
                        out,
                        part(PlaceStep::Variant(record.path.clone(), member.clone())),
                        *value,
                    );
                }
                record.base.into_iter().for_each(|base| self.give(out, base, Expr::Read(whole.clone())));
            }
            _ => {
                let shares = self.shares(&operands(expr));
                out.push(Stmt::Back(Back::Call {
                    call: expr.clone(),
                    span: self.vars[result].span,
                    result: Some(result),
                    seed: Some(seed),
                    shares,
                }));
            }
        }
    }

    fn update(&mut self, step: &mut Step, place: &Place, op: UpdateOp, operand: Operand) {
        let (is_sum, shares) = (matches!(op, UpdateOp::Add | UpdateOp::Sub), self.shares(&operand.vars()));
        let Some(adjoint) = self.adjoint(place).filter(|_| !is_sum || shares.iter().any(Option::is_some))
        else {
            return;
        };
        let old =
            (!is_sum).then(|| define(&mut step.before, self.vars, place.span, Expr::Read(place.clone())));
        step.back.push(Stmt::Back(Back::Update { adjoint, op, operand, old, shares }));
    }

    fn call(&mut self, step: &mut Step, result: Var, callee: &Callee, arguments: &[Argument], later: &Later) {
        let seed = self.adjoints.get(&result).copied();
        if seed.is_none()
            && !arguments.iter().filter_map(Argument::written).any(|place| self.adjoint(place).is_some())
        {
            return;
        }
        let share = |argument: &Argument| {
            let place =
                self.sum(&argument.place().cloned().unwrap_or_else(|| self.whole(argument.root())))?;
            Some(Share { place, written: argument.written().is_some() })
        };
        let shares = arguments.iter().map(share).collect();

        let field = |argument: &Argument| {
            argument.place().filter(|place| self.effects.may_be_field(place, self.vars)).map(Place::members)
        };
        let fields: Vec<_> = arguments.iter().map(field).collect();
        let pairs = (0..arguments.len()).flat_map(|a| (0..arguments.len()).map(move |b| (a, b)));
        let may_alias = |&(a, b): &(usize, usize)| {
            a != b && arguments[a].written().is_some() && overlap(fields[a].as_slice(), fields[b].as_slice())
        };
        let suspects: Vec<_> = pairs.filter(may_alias).collect();

        let mut copied = arguments.to_vec();
        for (argument, field) in copied.iter_mut().zip(fields) {
            self.replayed.extend(field.filter(|_| argument.written().is_some()));
            let (Argument::Shared(place) | Argument::Mutable(place) | Argument::Lent(place)) = argument
            else {
                continue;
            };
            let changes = later.written.contains(&place.root) && !self.holders.contains(&place.root);
            if changes || place.indices().next().is_some() || !suspects.is_empty() {
                *place = Place::whole(
                    define(&mut step.before, self.vars, place.span, Expr::Read(place.clone())),
                    place.span,
                );
            }
        }
        let span = self.vars[result].span;
        for (a, b) in suspects {
            define(&mut step.back, self.vars, span, op("check_apart", [copied[a].root(), copied[b].root()]));
        }
        let (call, result) = (Expr::Call(callee.clone(), copied), later.uses(result).then_some(result));
        step.back.push(Stmt::Back(Back::Call { call, span, result, seed, shares }));
        step.rereads = true;
    }
}
