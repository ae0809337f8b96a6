//! From checked IR to Rust. The output is calls into `fieldloom::__private`, generic over the mode.

mod as_type;
mod back;
mod call;
mod flow;
mod item;
mod parallel;
mod place;
mod pullback;
mod value;

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::format_ident;

use crate::ir::{Check, Expr, Function, Report, Stmt, Var};
use crate::signature::{Kind, Signature};
pub use item::{function, required, stub};

/// Like `quote!`, but errors in the tokens point at `$span`. They keep the macro's hygiene, so they cannot
/// capture a user's names and draw no lints.
macro_rules! at {
    ($span:expr => $($tokens:tt)*) => {{
        let span = proc_macro2::Span::mixed_site().located_at($span);
        quote::quote_spanned!(span=> $($tokens)*)
    }};
}
pub(crate) use at;

pub fn here() -> Span {
    Span::call_site()
}

struct Emitter<'a> {
    function: &'a Function,
    is_kernel: bool,
    /// Whether a tape or forward mode may want to know what a parallel loop does.
    has_derivatives: bool,
    /// The joins that are open, outermost first.
    joins: Vec<flow::Join>,
    /// The Rust labels to leave by when no lane is left, innermost last.
    regions: Vec<syn::Lifetime>,
    /// How many loops enclose the statement being emitted.
    loops: usize,
    /// For each partial sum, what follows an addition to it in an inner loop.
    drains: BTreeMap<Var, TokenStream>,
    /// The indices of the current parallel loop whose cells another access has asked for already.
    trailing: BTreeSet<Var>,
    names: usize,
    /// The users' methods that are called, with their numbers of arguments.
    methods: BTreeSet<(Ident, usize)>,
}

/// Where `span` is, as a fault reports it. Outside the compiler, as in a unit test, it is nowhere.
fn site(span: Span) -> String {
    if !proc_macro::is_available() {
        return String::new();
    }
    let span = span.unwrap();
    format!("{}:{}", span.file(), span.line())
}

impl<'a> Emitter<'a> {
    fn new(signature: &Signature, function: &'a Function) -> Self {
        Emitter {
            function,
            is_kernel: signature.kind == Kind::Kernel,
            has_derivatives: signature.options.grad || signature.options.dual,
            joins: Vec::new(),
            regions: Vec::new(),
            loops: 0,
            drains: BTreeMap::new(),
            trailing: BTreeSet::new(),
            names: 0,
            methods: BTreeSet::new(),
        }
    }

    fn span(&self, var: Var) -> Span {
        self.function.vars[var].span
    }

    fn var(&self, var: Var) -> Ident {
        let info = &self.function.vars[var];
        let name = info.name.as_deref().unwrap_or("t").trim_start_matches("r#");
        format_ident!("{name}_{}", var.0, span = Span::mixed_site().located_at(info.span))
    }

    fn fresh(&mut self, stem: &str, span: Span) -> Ident {
        self.names += 1;
        format_ident!("{stem}{}", self.names, span = Span::mixed_site().located_at(span))
    }

    fn block(&mut self, block: &[Stmt]) -> TokenStream {
        block.iter().map(|stmt| self.stmt(stmt)).collect()
    }

    fn stmt(&mut self, stmt: &Stmt) -> TokenStream {
        match stmt {
            Stmt::Let(var, ty, expr) => {
                let (name, info) = (self.var(*var), &self.function.vars[*var]);
                let mut value = self.expr_with(expr, info.span, None);
                if info.name.is_some() && !info.borrowed && !matches!(expr, Expr::Unset) {
                    value = at!(info.span=> __rt::bind(&#value));
                }
                let ty = ty.as_ref().map(|ty| at!(info.span=> : __rt::V<#ty, _>));
                // The narrow copy of a float literal may be out of range where only the wide one is used.
                let lints =
                    matches!(expr, Expr::Float(..)).then(|| at!(info.span=> #[allow(overflowing_literals)]));
                at!(info.span=> #lints let mut #name #ty = #value;)
            }
            Stmt::Assign(place, value) => self.assign(place, *value),
            Stmt::Update(place, op, operand) => {
                let update = self.update(place, *op, *operand);
                let drain = self.drains.get(&place.root).filter(|_| self.loops > 0);
                at!(place.span=> #update #drain)
            }
            Stmt::If(condition, then, otherwise) => self.if_else(stmt, *condition, then, otherwise),
            Stmt::IfConst(condition, then, otherwise) => {
                let (then, otherwise) = (self.block(then), self.block(otherwise));
                at!(here()=> if #condition { #then } else { #otherwise })
            }
            Stmt::Block(label, body) => self.labelled(stmt, *label, body),
            Stmt::Loop(label, range, body) => self.repeated(stmt, *label, *range, body),
            Stmt::Exit(label) => self.exit(*label),
            Stmt::Parallel(parallel) => self.parallel(parallel),
            Stmt::Scope(items, body) => {
                let body = self.block(body);
                at!(Span::call_site()=> { #items #body })
            }
            Stmt::Unused(body) => {
                let body = self.block(body);
                at!(here()=> if false { #body })
            }
            Stmt::Back(back) => self.back(back),
            Stmt::Report(kind, subject, closure, span) => {
                let (subject, site) = (self.var(*subject), site(*span));
                match kind {
                    Report::Print => at!(*span=> __rt::print(&cx, #site, &#subject, #closure);),
                    Report::Fail => at!(*span=> __rt::fail(&cx, #site, &#subject, #closure);),
                }
            }
            Stmt::Check(subject, Check::Tuple(count), span) => {
                let (subject, holes) = (self.var(*subject), (0..*count).map(|_| at!(*span=> _,)));
                at!(*span=> let _: &__rt::V<(#(#holes)*), _> = &#subject;)
            }
            Stmt::Check(subject, Check::Arms(arms), span) => {
                let subject = self.var(*subject);
                at!(*span=> __rt::check_patterns(&#subject, |subject| match *subject { #arms });)
            }
            Stmt::Check(subject, Check::Let(pattern), span) => {
                let subject = self.var(*subject);
                at!(*span=> __rt::check_patterns(&#subject, |subject| { let (#pattern) = *subject; });)
            }
        }
    }
}
