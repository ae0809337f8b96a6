//! Building structs and enums, and the two ways to open an `Option` that are not patterns.

use proc_macro2::{Ident, Span};
use quote::quote;
use syn::spanned::Spanned;
use syn::{Expr as Syntax, Member, Result, parse_quote_spanned};

use super::literal::Hint;
use super::{Destination, Lower, only_inert, refuse};
use crate::ir::{Expr, Place, Record, Step, Var};

/// Whether a name is spelt like a type or a variant, and not like a function or a constant.
pub fn is_camel_case(name: &Ident) -> bool {
    let name = name.to_string();
    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase) && !name.contains('_')
}

fn is_capitalised(segment: &syn::PathSegment) -> bool {
    segment.ident.to_string().starts_with(char::is_uppercase)
}

pub fn is_surely_variant(path: &syn::Path) -> bool {
    let mut segments = path.segments.iter().rev();
    let last = segments.next();
    last.is_some_and(|last| last.ident == "Some")
        || last.is_some_and(is_capitalised) && segments.next().is_some_and(is_capitalised)
}

/// Whether a call builds a tuple struct or a variant. `RGB(..)` and `V2(..)` do, but a single letter, as in `W(r)`,
/// is taken for a function.
pub fn is_constructor(path: &syn::Path) -> bool {
    let is_word = |name: String| name.chars().count() > 1 && !name.contains('_');
    is_surely_variant(path)
        || path.segments.last().is_some_and(|last| is_capitalised(last) && is_word(last.ident.to_string()))
}

fn some(span: Span) -> syn::Path {
    parse_quote_spanned!(span=> ::core::option::Option::Some)
}

/// What a `Some` holds.
pub fn payload(option: Var, span: Span) -> Place {
    let steps = vec![Step::Variant(some(span), Member::Unnamed(syn::Index { index: 0, span }))];
    Place { root: option, steps, span }
}

impl Lower<'_> {
    pub(super) fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Result<Var> {
        only_inert(&literal.attrs)?;
        if literal.qself.is_some() {
            return refuse(&literal.path, "name this type without `<..>::`");
        }
        let mut members = Vec::new();
        for field in &literal.fields {
            members.push((field.member.clone(), self.moved(&field.expr, Hint::Argument)?));
        }
        let base = literal.rest.as_ref().map(|base| self.value(base, Hint::Plain)).transpose()?;
        let record = Record { path: literal.path.clone(), members, base, braced: true };
        Ok(self.define(literal.span(), Expr::Record(record)))
    }

    pub(super) fn constructor(&mut self, call: &syn::ExprCall, path: &syn::Path, hint: Hint) -> Result<Var> {
        let name = &path.segments[path.segments.len() - 1].ident;
        if name == "Ok" || name == "Err" {
            return refuse(
                name,
                "kernels have no `Result`; use an `Option`, or an enum that derives `Element`",
            );
        }
        let hint = if name == "Some" { hint.inside() } else { Hint::Argument };
        let mut members = Vec::new();
        for (index, arg) in (0..).zip(&call.args) {
            members.push((Member::Unnamed(syn::Index { index, span: arg.span() }), self.moved(arg, hint)?));
        }
        Ok(self.define(
            call.span(),
            Expr::Record(Record { path: path.clone(), members, base: None, braced: false }),
        ))
    }

    /// `option?`
    pub(super) fn question(&mut self, question: &syn::ExprTry) -> Result<Var> {
        let (span, option) = (question.question_token.span, self.value(&question.expr, Hint::Free)?);
        let (target, present) = (self.target_of(span, "?", &None)?, self.is_some(option, span));
        self.branch(
            present,
            |_| Ok(()),
            |this| {
                let none = this.op(span, "none", []);
                this.deliver(none, this.targets[target].destination);
                this.exit(target, false);
                Ok(())
            },
        )?;
        Ok(self.define(question.span(), Expr::Read(payload(option, span))))
    }

    pub(super) fn is_some(&mut self, option: Var, span: Span) -> Var {
        let some = some(span);
        self.define(span, Expr::Is(option, quote!(#some(_))))
    }

    /// `option.expect("text")`, whose text only `panic!` can hold.
    pub(super) fn expect(&mut self, call: &syn::ExprMethodCall, text: &Syntax) -> Result<Var> {
        let (span, option) = (call.method.span(), &call.receiver);
        let (some, value) = (some(span), Ident::new("value", Span::mixed_site()));
        let choice: Syntax =
            parse_quote_spanned!(span=> match #option { #some(#value) => *#value, _ => panic!("{}", #text) });
        let result = self.unset(call.span(), None);
        self.send(&choice, Some(Destination::new(result, Hint::Free)))?;
        Ok(result)
    }
}
