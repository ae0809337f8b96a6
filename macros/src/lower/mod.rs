//! From Rust syntax to the IR. This is also where whatever is not in the kernel language is refused.

mod call;
mod condition;
mod control;
mod expr;
mod literal;
mod loops;
mod pattern;
mod place;
mod prepare;
mod record;
mod report;
mod search;

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Result};

use crate::Errors;
use crate::ir::{Block, Expr, Function, Label, Place, Stmt, Var, VarInfo, Vars};
use crate::signature::{Kind, Passing, Signature};
use crate::types::{HEAP_TYPES, NO_HEAP};
use control::Target;
use literal::Hint;
use place::Binding;

/// Nested `#[unroll]`s multiply, and three of 256 copies each would never finish.
const MOST_LABELS: usize = 20_000;

/// What is known at a point in the program, whichever way it was reached.
#[derive(Clone)]
struct Flow {
    reachable: bool,
    /// Variables from `let x;` that may not have been assigned yet.
    unset: BTreeSet<Var>,
}

impl Flow {
    const NEVER: Flow = Flow { reachable: false, unset: BTreeSet::new() };

    fn join(&mut self, other: Flow) {
        if other.reachable {
            self.reachable = true;
            self.unset.extend(other.unset);
        }
    }
}

struct Lower<'a> {
    signature: &'a Signature,
    vars: Vars,
    labels: usize,
    /// The block being built.
    out: Block,
    names: Vec<(Ident, Binding)>,
    /// What `break`, `continue` and `return` can leave, outermost first.
    targets: Vec<Target>,
    flow: Flow,
    /// Whether a `for` here would be parallel.
    outermost: bool,
    /// The last `|` pattern that bound a name.
    alternative: Option<Span>,
    /// The names that `|` patterns bound to copies, where Rust would bind references that can write.
    copies: BTreeSet<Var>,
    unrolled: BTreeMap<Label, TokenStream>,
    errors: Errors,
}

/// Where the value of a branch or block goes.
#[derive(Clone, Copy)]
struct Destination {
    var: Var,
    hint: Hint,
    /// Some branch has a type of its own, which a branch that is only a literal follows.
    typed: bool,
}

impl Destination {
    fn new(var: Var, hint: Hint) -> Self {
        Destination { var, hint, typed: false }
    }

    fn hint_for(self, expr: &syn::Expr) -> Hint {
        if self.typed && literal::number(expr).is_some() { Hint::Inferred } else { self.hint }
    }
}

pub fn function(signature: &Signature, mut body: syn::Block) -> Result<Function> {
    prepare::body(&mut body)?;
    let mut lower = Lower {
        signature,
        vars: Vars::default(),
        labels: 0,
        out: Vec::new(),
        names: Vec::new(),
        targets: Vec::new(),
        flow: Flow { reachable: true, unset: BTreeSet::new() },
        outermost: signature.kind == Kind::Kernel,
        alternative: None,
        copies: BTreeSet::new(),
        unrolled: BTreeMap::new(),
        errors: Errors::default(),
    };
    let params = signature.params.iter().map(|param| lower.param(param)).collect::<Result<_>>()?;
    let result = lower.unset(signature.host.output.span(), Some(signature.output()));
    lower.function_body(&body, Destination::new(result, Hint::Inferred))?;
    // Each loop that was open has reported it too.
    lower.check_length()?;
    lower.errors.finish()?;
    Ok(Function {
        vars: lower.vars,
        params,
        body: lower.out,
        result,
        varying: BTreeSet::new(),
        unrolled: lower.unrolled,
    })
}

/// Looks through parentheses, and the invisible ones that `macro_rules!` adds.
fn bare(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Paren(syn::ExprParen { expr, .. }) | syn::Expr::Group(syn::ExprGroup { expr, .. }) => {
            bare(expr)
        }
        _ => expr,
    }
}

/// Source text as a message shows it.
pub fn text(tokens: &impl ToTokens) -> String {
    let spaced = tokens.to_token_stream().to_string();
    [(" [", "["), (" (", "("), (" .", "."), (". ", "."), (" ,", ","), (" :: ", "::")]
        .iter()
        .fold(spaced, |text, (from, to)| text.replace(from, to))
}

fn refuse<T>(tokens: impl ToTokens, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(tokens, message))
}

/// Lint levels and comments change nothing. Any other attribute would be silently lost.
fn only_inert(attrs: &[Attribute]) -> Result<()> {
    let inert = |attr: &&Attribute| {
        ["allow", "expect", "warn", "deny", "doc"].iter().any(|name| attr.path().is_ident(name))
            || attr.path().segments[0].ident == "rustfmt"
    };
    match attrs.iter().find(|attr| !inert(attr)) {
        Some(attr) => {
            let name = text(attr.path());
            let near = |known: &&str| strsim::damerau_levenshtein(known, &name) <= 2;
            let advice = match ["serial", "shared", "unroll", "repeat"].into_iter().find(near) {
                Some(known) if known == name => "it goes on a loop".to_owned(),
                Some(known) => format!("did you mean `#[{known}]`?"),
                None => "a `for` in a kernel takes `#[serial]`, `#[shared(..)]`, `#[unroll]` or `#[repeat]`"
                    .to_owned(),
            };
            refuse(attr, format!("`#[{name}]` has no meaning here; {advice}"))
        }
        None => Ok(()),
    }
}

impl Lower<'_> {
    fn param(&mut self, param: &crate::signature::Param) -> Result<Var> {
        let (span, borrowed) = (param.pattern.span(), param.passing != Passing::Value);
        let mutable = param.passing == Passing::Mutable;
        let var = self.vars.add(VarInfo { name: Some(param.name.to_string()), span, borrowed });
        match &param.pattern {
            syn::Pat::Ident(name) if borrowed => {
                self.names.push((name.ident.clone(), Binding::reference(Place::whole(var, span), mutable)));
            }
            syn::Pat::Ident(name) if name.mutability.is_none() => {
                self.names.push((name.ident.clone(), Binding::variable(var, span, false)));
            }
            syn::Pat::Wild(_) => {}
            pattern if borrowed => {
                self.bind_to(pattern, &Binding::reference(Place::whole(var, span), mutable))?
            }
            pattern => self.bind(pattern, var)?,
        }
        Ok(var)
    }

    fn temporary(&mut self, span: Span) -> Var {
        self.vars.add(VarInfo { name: None, span, borrowed: false })
    }

    fn define(&mut self, span: Span, value: Expr) -> Var {
        let var = self.temporary(span);
        self.out.push(Stmt::Let(var, None, value));
        var
    }

    fn op(&mut self, span: Span, name: &'static str, operands: impl Into<Vec<Var>>) -> Var {
        self.define(span, Expr::Op(name, TokenStream::new(), operands.into()))
    }

    fn unset(&mut self, span: Span, ty: Option<syn::Type>) -> Var {
        let var = self.temporary(span);
        self.out.push(Stmt::Let(var, ty.map(Box::new), Expr::Unset));
        var
    }

    fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    /// Lowers into a block of its own, with a scope of its own.
    fn nested<R>(&mut self, fill: impl FnOnce(&mut Self) -> Result<R>) -> Result<(Block, R)> {
        self.check_length()?;
        let outer = std::mem::take(&mut self.out);
        let result = self.scoped(fill);
        let block = std::mem::replace(&mut self.out, outer);
        Ok((block, result?))
    }

    fn check_length(&self) -> Result<()> {
        if self.labels <= MOST_LABELS {
            return Ok(());
        }
        let message = format!(
            "this function has over {MOST_LABELS} loop bodies and blocks, counting the copies that `#[unroll]` writes out; \
             remove that from an outer loop"
        );
        refuse(&self.signature.host.ident, message)
    }

    fn scoped<R>(&mut self, fill: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let (names, targets, outermost) = (self.names.len(), self.targets.len(), self.outermost);
        let result = fill(self);
        self.names.truncate(names);
        self.targets.truncate(targets);
        self.outermost = outermost;
        result
    }

    fn block(&mut self, block: &syn::Block, destination: Option<Destination>) -> Result<()> {
        let items: TokenStream = (block.stmts.iter())
            .filter(|stmt| matches!(stmt, syn::Stmt::Item(_)))
            .map(ToTokens::into_token_stream)
            .collect();
        let (mut body, ()) = self.nested(|this| {
            this.statements(block, destination);
            Ok(())
        })?;
        if items.is_empty() {
            self.out.append(&mut body);
        } else {
            self.out.push(Stmt::Scope(items, body));
        }
        Ok(())
    }

    fn statements(&mut self, block: &syn::Block, mut destination: Option<Destination>) {
        for (position, stmt) in block.stmts.iter().enumerate() {
            if !self.flow.reachable {
                return;
            }
            let last = position + 1 == block.stmts.len();
            let result = match stmt {
                syn::Stmt::Item(_) => Ok(()),
                syn::Stmt::Local(local) => self.local(local),
                syn::Stmt::Expr(expr, None) if last => self.send(expr, destination.take()),
                syn::Stmt::Expr(expr, _) => self.send(expr, None),
                syn::Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token }) => {
                    let expr = syn::Expr::Macro(syn::ExprMacro { attrs: attrs.clone(), mac: mac.clone() });
                    self.send(&expr, if last && semi_token.is_none() { destination.take() } else { None })
                }
            };
            if let Err(error) = result {
                self.errors.push(error);
            }
        }
        self.deliver_unit(block.brace_token.span.close(), destination);
    }

    fn deliver(&mut self, value: Var, destination: Option<Destination>) {
        if let Some(Destination { var, .. }) = destination.filter(|_| self.flow.reachable) {
            self.out.push(Stmt::Assign(Place::whole(var, self.vars[value].span), value));
        }
    }

    fn deliver_unit(&mut self, span: Span, destination: Option<Destination>) {
        if destination.is_some() && self.flow.reachable {
            let unit = self.define(span, Expr::Tuple(Vec::new()));
            self.deliver(unit, destination);
        }
    }
}
