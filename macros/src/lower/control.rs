//! Branches and exits.

use proc_macro2::Span;
use quote::quote;
use syn::spanned::Spanned;
use syn::{Expr as Syntax, Lifetime, Result};

use super::expr::is_compound_assignment;
use super::literal::{Hint, is_untyped};
use super::pattern::{binds, skeleton};
use super::{Binding, Destination, Flow, Lower, bare, only_inert, refuse};
use crate::ir::{Check, Expr, Label, Place, Stmt, UpdateOp, Var};
use crate::uses::Uses;

/// The end of a block or loop, with what is known on the ways to it.
pub struct End {
    pub label: Label,
    pub flow: Flow,
}

#[derive(PartialEq, Eq, Clone, Copy)]
pub enum TargetKind {
    Function,
    Block,
    Loop,
    Parallel,
}

/// Something that `break`, `continue` or `return` can leave.
pub struct Target {
    pub kind: TargetKind,
    pub name: Option<Lifetime>,
    pub destination: Option<Destination>,
    pub end: End,
    /// The end of the iteration, inside the body of a loop.
    pub next: Option<End>,
}

/// Whether an expression is lowered by [`Lower::send`], because it may branch or gives no value.
pub fn is_statement(expr: &Syntax) -> bool {
    use Syntax::*;
    match expr {
        If(_) | Match(_) | Block(_) | Loop(_) | While(_) | ForLoop(_) | Break(_) | Continue(_)
        | Return(_) => true,
        Assign(_) | Macro(_) => true,
        Binary(binary) => is_compound_assignment(&binary.op),
        MethodCall(call) => call.method == "atomic_min" || call.method == "atomic_max",
        _ => false,
    }
}

/// An arm for each side of a `|` whose names cannot be merged into copies: they may be written through, or a guard is
/// tried on each side in turn.
fn sides(arm: &syn::Arm, subject: &Binding) -> Vec<syn::Arm> {
    match &arm.pat {
        syn::Pat::Or(or) if binds(&arm.pat) && (arm.guard.is_some() || subject.may_lend(&arm.pat)) => {
            or.cases.iter().map(|case| syn::Arm { pat: case.clone(), ..arm.clone() }).collect()
        }
        _ => vec![arm.clone()],
    }
}

impl Lower<'_> {
    /// Lowers an expression and assigns its value to `destination`, on each path that gives one.
    pub(super) fn send(&mut self, expr: &Syntax, destination: Option<Destination>) -> Result<()> {
        let among = |destination: Destination| Destination {
            typed: destination.typed || !is_untyped(expr),
            ..destination
        };
        match bare(expr) {
            Syntax::If(branch) => return self.if_else(branch, destination.map(among)),
            Syntax::Match(choice) => return self.match_arms(choice, destination.map(among)),
            Syntax::Block(block) => return self.labelled_block(block, destination),
            Syntax::Loop(body) => return self.endless_loop(body, destination),
            Syntax::Macro(call) => return self.macro_call(call, destination),
            Syntax::While(body) => self.while_loop(body)?,
            Syntax::ForLoop(body) => self.for_loop(body)?,
            Syntax::Break(exit) => {
                self.leave(exit.break_token.span, "break", &exit.label, exit.expr.as_deref())?
            }
            Syntax::Continue(exit) => self.leave(exit.continue_token.span, "continue", &exit.label, None)?,
            Syntax::Return(exit) => {
                self.leave(exit.return_token.span, "return", &None, exit.expr.as_deref())?
            }
            Syntax::Assign(assign) => {
                only_inert(&assign.attrs)?;
                self.assign(&assign.left, &assign.right)?;
            }
            Syntax::Binary(binary) if is_compound_assignment(&binary.op) => {
                only_inert(&binary.attrs)?;
                self.compound_assign(binary)?;
            }
            statement @ Syntax::MethodCall(call) if is_statement(statement) => {
                let [value] = call.args.iter().collect::<Vec<_>>()[..] else {
                    return refuse(call, format!("`{}` takes one value", call.method));
                };
                let op = if call.method == "atomic_min" { UpdateOp::Min } else { UpdateOp::Max };
                self.update(&call.receiver, op, value)?;
            }
            _ => {
                let value = match destination {
                    Some(destination) => self.moved(expr, destination.hint_for(expr))?,
                    None => self.value(expr, Hint::Plain)?,
                };
                self.deliver(value, destination);
                return Ok(());
            }
        }
        self.deliver_unit(expr.span(), destination);
        Ok(())
    }

    /// `left && right`, or `left || right`.
    pub(super) fn short_circuit(
        &mut self,
        span: Span,
        or: bool,
        left: Var,
        right: impl FnOnce(&mut Self) -> Result<Var>,
    ) -> Result<Var> {
        let before = self.flow.clone();
        let (mut block, right) = self.nested(right)?;
        let reachable = self.flow.reachable;
        self.flow.join(before);
        let uses = Uses::of(&block, &self.vars);
        if uses.written.is_empty() && uses.exits.is_empty() {
            return Ok(self.define(span, Expr::ShortCircuit { or, left, block, right }));
        }
        let result = self.temporary(span);
        self.out.push(Stmt::Let(result, None, Expr::Read(Place::whole(left, span))));
        if reachable {
            block.push(Stmt::Assign(Place::whole(result, span), right));
        }
        self.out.push(if or { Stmt::If(left, Vec::new(), block) } else { Stmt::If(left, block, Vec::new()) });
        Ok(result)
    }

    fn match_arms(&mut self, choice: &syn::ExprMatch, destination: Option<Destination>) -> Result<()> {
        only_inert(&choice.attrs)?;
        let subject =
            self.subject(&choice.expr, &choice.arms.iter().map(|arm| &arm.pat).collect::<Vec<_>>())?;
        // Rustc checks that the arms leave nothing out, so the last one needs no test. With a catch-all there
        // is nothing to check, and patterns may then take vectors apart, which Rust's own cannot.
        if !choice.arms.iter().any(|arm| arm.guard.is_none() && matches!(arm.pat, syn::Pat::Wild(_))) {
            let arms = choice.arms.iter().filter(|arm| arm.guard.is_none()).map(|arm| skeleton(&arm.pat));
            self.check(&subject.place, Check::Arms(quote!(#(#arms => {})*)), choice.expr.span());
        }
        let arms: Vec<_> = choice.arms.iter().flat_map(|arm| sides(arm, &subject)).collect();
        self.arms(&arms, &subject, destination)
    }

    fn arms(&mut self, arms: &[syn::Arm], subject: &Binding, destination: Option<Destination>) -> Result<()> {
        let Some((arm, rest)) = arms.split_first() else { return Ok(()) };
        only_inert(&arm.attrs)?;
        let outer = self.names.len();
        self.alternative = None;
        let mut test = self.pattern(&arm.pat, subject, true)?;
        if let Some((_, guard)) = &arm.guard {
            // Rust would try the guard again for each side that matches.
            if let Some(span) = self.alternative {
                let message = "a `|` inside a pattern cannot bind names for a guard in a kernel; write an arm for each side";
                return Err(syn::Error::new(span, message));
            }
            let passes = |this: &mut Self| this.value(guard, Hint::Plain);
            test = Some(match test {
                Some(test) => self.short_circuit(guard.span(), false, test, passes)?,
                None => passes(self)?,
            });
        }
        let bound = self.names.split_off(outer);
        let body = |this: &mut Self| {
            this.names.extend(bound);
            this.send(&arm.body, destination)
        };
        match test {
            Some(test) if !rest.is_empty() || arm.guard.is_some() => {
                self.branch(test, body, |this| this.arms(rest, subject, destination))
            }
            _ => self.scoped(body),
        }
    }

    /// Lowers `body` as something that can be left, and gives its statements and its ends.
    pub(super) fn leavable(
        &mut self,
        kind: TargetKind,
        name: Option<&syn::Label>,
        destination: Option<Destination>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<(Vec<Stmt>, End)> {
        let end = End { label: self.label(), flow: Flow::NEVER };
        let name = name.map(|label| label.name.clone());
        self.nested(|this| {
            this.targets.push(Target { kind, name, destination, end, next: None });
            body(this)?;
            Ok(this.targets.pop().expect("it was just pushed").end)
        })
    }

    /// A block that ends by an exit or by running out.
    pub(super) fn exit_block(
        &mut self,
        kind: TargetKind,
        name: Option<&syn::Label>,
        destination: Option<Destination>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (block, end) = self.leavable(kind, name, destination, body)?;
        self.close_block(block, end);
        Ok(())
    }

    pub(super) fn close_block(&mut self, mut block: Vec<Stmt>, end: End) {
        if end.flow.reachable {
            self.out.push(Stmt::Block(end.label, block));
        } else {
            self.out.append(&mut block);
        }
        self.flow.join(end.flow);
    }

    pub(super) fn function_body(&mut self, body: &syn::Block, result: Destination) -> Result<()> {
        self.exit_block(TargetKind::Function, None, Some(result), |this| this.block(body, Some(result)))
    }

    fn labelled_block(&mut self, block: &syn::ExprBlock, destination: Option<Destination>) -> Result<()> {
        only_inert(&block.attrs)?;
        match &block.label {
            None => self.block(&block.block, destination),
            label => self.exit_block(TargetKind::Block, label.as_ref(), destination, |this| {
                this.block(&block.block, destination)
            }),
        }
    }

    /// The target that `break`, `continue`, `return` or `?` leaves.
    pub(super) fn target_of(&self, span: Span, word: &str, name: &Option<Lifetime>) -> Result<usize> {
        let fail = |message: String| Err(syn::Error::new(span, message));
        let found = self.targets.iter().rposition(|target| match (word, name) {
            ("return" | "?", _) => target.kind == TargetKind::Function,
            (_, Some(_)) => {
                target.name.as_ref().map(|name| &name.ident) == name.as_ref().map(|name| &name.ident)
            }
            _ => matches!(target.kind, TargetKind::Loop | TargetKind::Parallel),
        });
        let Some(found) = found.filter(|&k| word != "continue" || self.targets[k].next.is_some()) else {
            return fail(format!("this `{word}` is not in the body of a loop that it can name"));
        };
        let left = &self.targets[found + usize::from(word == "continue")..];
        if left.iter().any(|target| target.kind == TargetKind::Parallel) {
            return fail(format!(
                "`{word}` cannot leave a parallel loop, whose iterations have no order; use `continue` to skip \
                 one, or mark the loop `#[serial]`"
            ));
        }
        Ok(found)
    }

    fn leave(
        &mut self,
        span: Span,
        word: &str,
        name: &Option<Lifetime>,
        value: Option<&Syntax>,
    ) -> Result<()> {
        let found = self.target_of(span, word, name)?;
        if word != "continue" {
            let destination = self.targets[found].destination;
            match value {
                Some(value) => self.send(value, destination)?,
                None => self.deliver_unit(span, destination),
            }
        }
        self.exit(found, word == "continue");
        Ok(())
    }

    /// Leaves a target, or only its current iteration.
    pub(super) fn exit(&mut self, target: usize, to_next: bool) {
        if self.flow.reachable {
            let target = &mut self.targets[target];
            let end = target.next.as_mut().filter(|_| to_next).unwrap_or(&mut target.end);
            end.flow.join(std::mem::replace(&mut self.flow, Flow::NEVER));
            self.out.push(Stmt::Exit(end.label));
        }
    }
}
