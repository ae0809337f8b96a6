//! The statements of one function, as text.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::tree::{self, Stmt};
use super::uses::{Place, Use, Uses};
use super::{Needs, Syntax, bare, wgsl};
use crate::gpu::ir::{Id, Inst, Kind, Label, Program, Ty};

/// The longest expression that is written in place of its name.
const LONGEST_INLINE: usize = 60;

pub(super) struct Printer<'a, S> {
    syntax: &'a S,
    program: &'a Program,
    uses: &'a Uses,
    needs: &'a Needs,
    unrolled: Option<Label>,
    /// A scope that has become a function.
    work: Option<Label>,
    /// How each value is written.
    names: BTreeMap<Id, String>,
    count: usize,
    /// The scopes and loops around, innermost last.
    open: Vec<Label>,
    out: String,
    indent: usize,
}

impl<'a, S: Syntax> Printer<'a, S> {
    pub fn new(
        syntax: &'a S,
        program: &'a Program,
        uses: &'a Uses,
        needs: &'a Needs,
        unrolled: Option<Label>,
    ) -> Self {
        let (names, open, out) = (BTreeMap::new(), Vec::new(), String::new());
        Printer { syntax, program, uses, needs, unrolled, work: None, names, count: 0, open, out, indent: 1 }
    }

    fn line(&mut self, text: &str) {
        _ = writeln!(self.out, "{:width$}{text}", "", width = 4 * self.indent);
    }

    fn name(&mut self, id: Id, stem: char) -> String {
        self.count += 1;
        self.names.insert(id, format!("{stem}{}", self.count));
        self.operand(id)
    }

    pub fn operand(&self, id: Id) -> String {
        self.names.get(&id).cloned().unwrap_or_else(|| self.expression(id))
    }

    fn expression(&self, id: Id) -> String {
        let inst = self.program[id];
        let [a, b, c] =
            if id == Id::NONE { Default::default() } else { inst.args.map(|arg| self.operand(arg)) };
        self.syntax.expression(inst, [&a, &b, &c], inst.args.map(|arg| self.program[arg].ty), self.needs)
    }

    fn is_variable(&self, id: Id) -> bool {
        let crosses = |usage: &Use| usage.escapes || self.work.is_some() && usage.place == Place::Anywhere;
        self.program[id].kind == Kind::Variable
            || self.uses.done.contains(&id) && self.uses.all.get(&id).is_some_and(crosses)
    }

    /// Declares what is used in `place` and made nowhere in the tree, and prints the tree.
    pub fn function(&mut self, tree: &[Stmt], place: Place) -> String {
        let is_whole = place == Place::Anywhere || self.work.is_none();
        for (&id, usage) in &self.uses.all {
            let Inst { kind, ty, .. } = self.program[id];
            if self.is_variable(id) {
                if is_whole || usage.place == place {
                    let name = self.name(id, 'm');
                    self.line(&self.syntax.variable(&name, ty));
                }
            } else if self.program.is_uniform(id)
                && !matches!(kind, Kind::Constant(_))
                && (is_whole || [place, Place::Anywhere].contains(&usage.place))
            {
                self.define(id, 'p', usage.count == 1 && matches!(kind, Kind::Word(_)));
            }
        }
        let start = self.out.len();
        self.block(tree);
        if self.out[start..].contains("leaving = ") {
            self.out.insert_str(start, &format!("    {}\n", self.syntax.variable("leaving", Ty::U32)));
        }
        std::mem::take(&mut self.out)
    }

    fn define(&mut self, id: Id, stem: char, may_inline: bool) {
        let value = self.expression(id);
        if may_inline && value.len() <= LONGEST_INLINE {
            self.names.insert(id, value);
        } else {
            let name = self.name(id, stem);
            self.line(&self.syntax.constant(&name, self.program[id].ty, bare(&value)));
        }
    }

    fn nested(&mut self, head: &str, label: Option<Label>, body: &[Stmt]) {
        self.line(head);
        self.open.extend(label);
        self.indent += 1;
        self.block(body);
        self.indent -= 1;
        self.open.pop_if(|_| label.is_some());
    }

    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            match stmt {
                Stmt::Do(id) => self.inst(*id),
                Stmt::If(condition, then, otherwise) if then.is_empty() => {
                    self.nested(&format!("if (!{}) {{", self.operand(*condition)), None, otherwise);
                    self.line("}");
                }
                Stmt::If(condition, then, otherwise) => {
                    self.nested(&format!("if ({}) {{", bare(&self.operand(*condition))), None, then);
                    if !otherwise.is_empty() {
                        self.nested("} else {", None, otherwise);
                    }
                    self.line("}");
                }
                Stmt::Scope(label, _) if self.work == Some(*label) => self.line("work();"),
                Stmt::Scope(label, body) if S::STRUCTURED => {
                    self.breakable(["switch 0 { default {", "} }"], *label, body)
                }
                Stmt::Loop(label, body) if S::STRUCTURED => self.breakable(["loop {", "}"], *label, body),
                Stmt::Scope(label, body) => {
                    self.nested("{", None, body);
                    self.line(&format!("}} end{label}:;"));
                }
                Stmt::Loop(label, body) => {
                    if self.unrolled == Some(*label) {
                        self.line("#pragma unroll");
                    }
                    let start = self.out.len();
                    self.nested("for (;;) {", Some(*label), body);
                    let has_jumps = self.out[start..].contains(&format!("goto end{label};"));
                    self.line(&if has_jumps { format!("}} end{label}:;") } else { "}".into() });
                }
                Stmt::Leave(label) if self.open.last() == Some(label) => self.line("break;"),
                Stmt::Leave(label) if self.work == Some(*label) => self.line("return;"),
                Stmt::Leave(label) if S::STRUCTURED => self.line(&format!("leaving = {label}; break;")),
                Stmt::Leave(label) => self.line(&format!("goto end{label};")),
            }
        }
    }

    /// Without `goto`, a jump over several levels breaks out of each in turn.
    fn breakable(&mut self, [head, tail]: [&str; 2], label: Label, body: &[Stmt]) {
        self.nested(head, Some(label), body);
        self.line(tail);
        let Some((&parent, outer)) = self.open.split_last() else { return };
        let (to_parent, further) =
            (tree::leaves(body, |to| to == parent), tree::leaves(body, |to| outer.contains(&to)));
        if to_parent {
            self.line(&format!("if (leaving == {parent}) {{ leaving = 0; break; }}"));
        }
        if further {
            self.line("if (leaving != 0) { break; }");
        }
    }

    fn inst(&mut self, id: Id) {
        let (kind, usage) = (self.program[id].kind, self.uses.all.get(&id));
        match usage {
            _ if self.is_variable(id) => {
                self.line(&format!("{} = {};", self.operand(id), bare(&self.expression(id))))
            }
            Some(usage) => {
                let is_builtin =
                    matches!(kind, Kind::Thread | Kind::Group | Kind::Groups | Kind::Parameter(_));
                self.define(id, 'v', is_builtin || kind.is_pure() && usage.count == 1 && !usage.travels);
            }
            None => self.line(&format!("{};", self.expression(id))),
        }
    }
}

impl Printer<'_, wgsl::Wgsl> {
    /// Makes a function of the scope `work`, so that a fault can return from it.
    pub fn split(&mut self, tree: &[Stmt], work: Label) -> String {
        let body = tree.iter().find_map(|stmt| match stmt {
            Stmt::Scope(label, body) if *label == work => Some(body),
            _ => None,
        });
        let Some(body) = body else { return String::new() };
        self.work = Some(work);
        let mut text = String::new();
        for (&id, usage) in &self.uses.all {
            if usage.place == Place::Anywhere && self.is_variable(id) {
                text += &wgsl::shared_variable(&self.name(id, 'm'), self.program[id].ty);
            }
        }
        format!("{text}\nfn work() {{\n{}}}\n", self.function(body, Place::Inside))
    }
}
