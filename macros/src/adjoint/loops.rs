//! The adjoint of a sequential loop.
//!
//! If no pass reads what an earlier one wrote, the range is simply run backward. Otherwise the loop pushes what
//! each pass starts from onto a stack that grows, and the passes are reversed from there.

use proc_macro2::Span;

use super::effects::overlap;
use super::sweep::Step;
use super::{Pass, define, op};
use crate::ir::{Back, Block, Expr, HEADER, Label, Stmt, Var, loop_over};
use crate::uses::Uses;

impl Pass<'_> {
    /// `copies` hold what the loop's variables were when it started.
    pub(super) fn reversed_loop(
        &mut self,
        label: Label,
        range: Option<Var>,
        body: &[Stmt],
        copies: &[(Var, Var)],
    ) -> Step {
        let (header, mut inner) = body.split_at(if range.is_some() { HEADER } else { 0 });
        let item =
            header.last().and_then(|stmt| if let Stmt::Let(item, ..) = stmt { Some(*item) } else { None });
        let breaks =
            matches!(inner.last(), Some(Stmt::If(_, exit, _)) if matches!(exit[..], [Stmt::Exit(_)]));
        inner = &inner[..inner.len() - usize::from(breaks)];

        let (needs, changes) = (self.effects.needs(inner, self.vars), Uses::of(inner, self.vars).changes);
        let is_carried = |var: Var| {
            changes.iter().any(|change| change.root == var && overlap(std::slice::from_ref(change), &needs))
        };
        let (carried, steady): (Vec<_>, Vec<_>) = copies.iter().partition(|(var, _)| is_carried(*var));
        let through_fields = overlap(
            &self.effects.fields_written(inner, self.vars),
            &self.effects.fields_read(inner, self.vars),
        );
        let pass = [self.restored(&steady), self.sweep(inner, None)].concat();

        if let (Some(range), Some(item), false, false, []) =
            (range, item, breaks, through_fields, &carried[..])
        {
            let (mut back, span) = (Vec::new(), self.vars[range].span);
            let reversed = define(&mut back, self.vars, span, op("reversed", [range]));
            back.extend(loop_over(self.vars, label, reversed, item, pass));
            return Step { back, rereads: true, ..Step::default() };
        }

        let (mut step, span) = (Step::default(), Span::call_site());
        let stack = self.temporary(span);
        step.before.push(Stmt::Back(Back::Stack(stack)));
        let mut pushing = header.to_vec();
        let mark = through_fields.then(|| self.mark(&mut pushing));
        let pushed: Vec<_> = carried.iter().map(|(var, _)| *var).chain(item).chain(mark).collect();
        pushing.push(Stmt::Back(Back::Push(stack, pushed.clone())));
        pushing.extend_from_slice(&body[header.len()..]);
        step.instead = Some(Stmt::Loop(label, range, pushing));

        let popped: Vec<_> = pushed.iter().map(|&var| (var, self.temporary(span))).collect();
        let (mut popping, mut again): (Block, _) = (Vec::new(), self.restored(&popped));
        mark.into_iter().for_each(|mark| self.rewind(&mut again, mark));
        again.extend(pass);
        let (done, on) = (define(&mut popping, self.vars, span, Expr::IsEmpty(stack)), self.temporary(span));
        popping.push(Stmt::If(done, vec![Stmt::Exit(label)], Vec::new()));
        popping.push(Stmt::Back(Back::Pop { stack, on, values: popped.iter().map(|pair| pair.1).collect() }));
        popping.push(Stmt::If(on, again, Vec::new()));
        step.back.push(Stmt::Loop(label, range, popping));
        // Going back to the start would undo what the marks of the passes count on.
        step.rereads = !through_fields;
        step
    }
}
