//! `for item in source.query(..)`, which becomes two loops over ranges and calls of the runtime's `Search`.
//!
//! Nothing passes from one candidate to the next, so an adjoint can run both loops backward with no stack.

use proc_macro2::{Ident, Span};
use quote::quote;
use syn::spanned::Spanned;
use syn::{Expr as Syntax, Result, parse_quote_spanned};

use super::control::TargetKind;
use super::record::payload;
use super::{Lower, bare, only_inert};
use crate::ir::{Argument, Callee, Expr, Place, Var};
use crate::methods::{ITERATOR_METHODS, is_among, is_built_in};

fn callee(call: &syn::ExprMethodCall) -> Callee {
    Callee::Method(call.method.clone(), call.turbofish.clone())
}

impl Lower<'_> {
    /// The call that a loop runs over, if it is a search. No method of a user's can return a range.
    pub(super) fn query<'e>(&self, expr: &'e Syntax) -> Option<&'e syn::ExprMethodCall> {
        let Syntax::MethodCall(call) = bare(expr) else { return None };
        let is_users = !is_built_in(&callee(call)) && !is_among(&call.method, ITERATOR_METHODS);
        (is_users && self.is_place(&call.receiver)).then_some(call)
    }

    pub(super) fn search_loop(
        &mut self,
        syntax: &syn::ExprForLoop,
        call: &syn::ExprMethodCall,
        outermost: bool,
    ) -> Result<()> {
        only_inert(&call.attrs)?;
        let (span, source) = (call.span(), self.place(&call.receiver)?);
        let args: Vec<_> = call.args.iter().collect();
        let query = self.method(span, callee(call), Argument::Shared(source.clone()), &args)?;
        let ask = |this: &mut Self, name, rest: &[Var]| this.ask(span, name, query, &source, rest);
        let groups = ask(self, "groups", &[]);
        self.exit_block(TargetKind::Loop, syntax.label.as_ref(), None, |this| {
            this.outermost = outermost;
            this.count_to(groups, |this, number| {
                let found = ask(this, "group", &[number]);
                let parts = this.tuple_parts(found, 2, span);
                this.count_to(parts[1], |this, position| {
                    let candidate = ask(this, "candidate", &[parts[0], position]);
                    let is_item = this.is_some(candidate, span);
                    let body = |this: &mut Self| {
                        let item = this.define(span, Expr::Read(payload(candidate, span)));
                        this.bind(&syntax.pat, item)?;
                        this.iteration(&syntax.body)
                    };
                    this.branch(is_item, body, |_| Ok(()))
                })
            })
        })
    }

    fn ask(&mut self, span: Span, name: &str, query: Var, source: &Place, rest: &[Var]) -> Var {
        let at = Span::mixed_site().located_at(span);
        let name = Ident::new(name, at);
        let arguments = [Argument::Value(query), Argument::Shared(source.clone())]
            .into_iter()
            .chain(rest.iter().copied().map(Argument::Value))
            .collect();
        let callee = Callee::Associated(parse_quote_spanned!(at=> __rt::Search::#name));
        self.define(span, Expr::Call(callee, arguments))
    }

    /// A loop over `0..end`.
    fn count_to(&mut self, end: Var, body: impl FnOnce(&mut Self, Var) -> Result<()>) -> Result<()> {
        let span = self.vars[end].span;
        let zero = self.define(span, Expr::Constant(quote!(0i32)));
        let range = self.op(span, "range", [zero, end]);
        self.range_loop(span, range, body).map(drop)
    }
}
