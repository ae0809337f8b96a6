//! Turns exits into flags, so that every statement ends where it is written and can be reversed alone.
//!
//! The only exits left are a loop's own: the one in the header of a loop over a range, and one as the last
//! statement of a body. Messages are dropped too, since the forward run has shown them.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::Span;
use quote::quote;

use super::{define, op};
use crate::ir::{Block, Expr, HEADER, Label, Parallel, Place, Stmt, Var, Vars};
use crate::uses::Uses;

struct Flatten<'a> {
    vars: &'a mut Vars,
    /// For each label, whether it has been left.
    flags: BTreeMap<Label, Var>,
}

pub fn without_exits(body: Block, vars: &mut Vars) -> Block {
    Flatten { vars, flags: BTreeMap::new() }.block(body)
}

fn always_exits(block: &[Stmt]) -> bool {
    matches!(block.last(), Some(Stmt::Exit(_)))
}

impl Flatten<'_> {
    fn exits(&self, block: &[Stmt]) -> BTreeSet<Label> {
        Uses::of(block, self.vars).exits
    }

    fn define(&mut self, out: &mut Block, value: Expr) -> Var {
        define(out, self.vars, Span::call_site(), value)
    }

    fn declare_flag(&mut self, out: &mut Block, label: Label) {
        let flag = self.define(out, Expr::Constant(quote!(false)));
        self.flags.insert(label, flag);
    }

    /// Whether any of the labels has been left, if there are any.
    fn has_left(&mut self, out: &mut Block, labels: &BTreeSet<Label>) -> Option<Var> {
        let read = |label| self.define(out, Expr::Read(Place::whole(self.flags[label], Span::call_site())));
        let flags: Vec<_> = labels.iter().map(read).collect();
        flags.into_iter().reduce(|a, b| self.define(out, op("bitor", [a, b])))
    }

    fn block(&mut self, block: Block) -> Block {
        let (mut out, mut rest) = (Vec::new(), block.into_iter());
        while let Some(mut stmt) = rest.next() {
            // What follows `if .. { break }` is its `else`.
            if let Stmt::If(_, then, otherwise) | Stmt::IfConst(_, then, otherwise) = &mut stmt {
                match (always_exits(then), always_exits(otherwise)) {
                    (true, false) => otherwise.extend(&mut rest),
                    (false, true) => then.extend(&mut rest),
                    _ => {}
                }
            }
            let exits = self.exits(std::slice::from_ref(&stmt));
            self.stmt(&mut out, stmt);
            if rest.len() > 0
                && let Some(left) = self.has_left(&mut out, &exits)
            {
                out.push(Stmt::If(left, Vec::new(), self.block(rest.collect())));
                break;
            }
        }
        out
    }

    fn stmt(&mut self, out: &mut Block, stmt: Stmt) {
        let flat = match stmt {
            Stmt::Report(..) => return,
            Stmt::Exit(label) => {
                let left = self.define(out, Expr::Constant(quote!(true)));
                Stmt::Assign(Place::whole(self.flags[&label], Span::call_site()), left)
            }
            Stmt::Block(label, body) => {
                self.declare_flag(out, label);
                return out.extend(self.block(body));
            }
            Stmt::Loop(label, range, mut body) => {
                let inner = body.split_off(if range.is_some() { HEADER } else { 0 });
                let exits = self.exits(&inner);
                if exits.contains(&label) {
                    self.declare_flag(out, label);
                }
                body.extend(self.block(inner));
                if let Some(left) = self.has_left(&mut body, &exits) {
                    body.push(Stmt::If(left, vec![Stmt::Exit(label)], Vec::new()));
                }
                Stmt::Loop(label, range, body)
            }
            Stmt::If(condition, then, otherwise) => {
                Stmt::If(condition, self.block(then), self.block(otherwise))
            }
            Stmt::IfConst(condition, then, otherwise) => {
                Stmt::IfConst(condition, self.block(then), self.block(otherwise))
            }
            Stmt::Scope(items, body) => Stmt::Scope(items, self.block(body)),
            Stmt::Parallel(parallel) => {
                Stmt::Parallel(Parallel { body: self.block(parallel.body), ..parallel })
            }
            simple => simple,
        };
        out.push(flat);
    }
}
