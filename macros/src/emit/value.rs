//! Expressions.

use proc_macro2::{Ident, Literal, Span, TokenStream};

use super::place::pick;
use super::{Emitter, at, site};
use crate::ir::{Expr, LiteralType, Record, Var, has_pullback};
use crate::lower::text;

impl Emitter<'_> {
    pub(super) fn vars(&self, vars: &[Var]) -> Vec<Ident> {
        vars.iter().map(|&var| self.var(var)).collect()
    }

    /// With a `pass`, an operation or a call is its own pullback.
    pub(super) fn expr_with(&mut self, expr: &Expr, span: Span, pass: Option<TokenStream>) -> TokenStream {
        match expr {
            Expr::Constant(tokens) => at!(span=> __rt::constant(&cx, #tokens)),
            Expr::Int(value, ty) => {
                let value = Literal::i128_unsuffixed(*value);
                match ty {
                    LiteralType::Like(other) => {
                        let other = self.var(*other);
                        at!(span=> __rt::int_like::<{ #value }, _, _>(&cx, &#other))
                    }
                    LiteralType::Named(ty) => at!(span=> __rt::int::<{ #value }, #ty, _>(&cx)),
                    LiteralType::Inferred => at!(span=> __rt::int::<{ #value }, _, _>(&cx)),
                }
            }
            Expr::Float(tokens, LiteralType::Like(other)) => {
                let other = self.var(*other);
                at!(span=> __rt::float_like(&cx, &#other, #tokens, #tokens))
            }
            Expr::Float(tokens, LiteralType::Named(ty)) => {
                at!(span=> __rt::float::<#ty, _>(&cx, #tokens, #tokens))
            }
            Expr::Float(tokens, LiteralType::Inferred) => at!(span=> __rt::float(&cx, #tokens, #tokens)),
            Expr::Unset => at!(span=> __rt::unset(&cx)),
            Expr::Read(place) => self.read(place),
            Expr::LookUp(table, index) => {
                let (index, site, name) = (self.var(*index), site(span), text(table));
                at!(span=> __rt::look_up(&cx, &(#site, #name), &#table, &#index))
            }
            Expr::Sample(place) => self.visit(place, false, |slot| at!(span=> __rt::sample(&cx, &#slot))),
            Expr::Length(place) => self.visit(place, false, |slot| at!(span=> __rt::length(&cx, &#slot))),
            Expr::Record(record) => self.record(record, span),
            Expr::Is(value, pattern) => {
                let value = self.var(*value);
                at!(span=> __rt::is_variant(&cx, &#value, #[inline(always)] |whole| ::core::matches!(*whole, #pattern)))
            }
            Expr::Tuple(items) => {
                let items = self.vars(items);
                at!(span=> __rt::Tuple::build((#(#items,)*), &cx))
            }
            Expr::Array(items) => {
                let items = self.vars(items);
                at!(span=> __rt::array(&cx, [#(#items),*]))
            }
            Expr::Repeat(item, count) => {
                let item = self.var(*item);
                match &**count {
                    syn::Expr::Infer(_) => at!(span=> __rt::repeat(&cx, &#item)),
                    count => at!(span=> __rt::repeat::<{ #count }, _, _>(&cx, &#item)),
                }
            }
            Expr::Parts(whole, count) => {
                let (whole, pass) = (self.var(*whole), pass.unwrap_or(at!(span=> "")));
                at!(span=> __rt::parts::<#count, _, _, _>(&cx, #pass, &#whole))
            }
            Expr::Op(name, generics, operands) => {
                let (site, hole) = (site(span), has_pullback(name).then(|| at!(span=> , _)));
                let (name, pass) = (
                    Ident::new(name, Span::mixed_site().located_at(span)),
                    pass.unwrap_or(at!(span=> #site)),
                );
                let generics = (!generics.is_empty()).then(|| at!(span=> ::<#generics, _ #hole>));
                let operands = operands.iter().map(|&var| {
                    let name = self.var(var);
                    at!(self.span(var)=> &#name)
                });
                at!(span=> __rt::#name #generics(&cx, #pass, #(#operands),*))
            }
            Expr::Call(callee, arguments) => self.call(callee, arguments, span, pass),
            Expr::IsEmpty(stack) => {
                let stack = self.var(*stack);
                at!(span=> #stack.is_empty(&cx))
            }
            Expr::FetchAdd(place, value) => {
                let value = self.var(*value);
                self.visit(place, false, |cell| at!(span=> __rt::fetch_add(&cx, &mut #cell, &#value)))
            }
            Expr::ShortCircuit { or, left, block, right } => self.short_circuit(*or, *left, block, *right),
        }
    }

    /// The host's own literal, which rustc checks, gives the type and the variant. The members follow.
    fn record(&self, Record { path, members, base, braced }: &Record, span: Span) -> TokenStream {
        let stand_in = |var: Var| {
            let name = self.var(var);
            at!(self.span(var)=> { let member = __rt::stand_in(&#name); member })
        };
        let (names, values) =
            (members.iter().map(|member| &member.0), members.iter().map(|member| stand_in(member.1)));
        let rest = base.map(stand_in).map(|base| at!(span=> ..#base));
        let host = if *braced {
            at!(span=> #path { #(#names: #values,)* #rest })
        } else {
            at!(span=> #path(#(#values),*))
        };
        let start = base.map(|base| self.var(base)).map(|base| at!(span=> record = #base;));
        let members = members.iter().map(|&(ref member, value)| {
            let (pick, value) = (pick(path, member, span), self.var(value));
            at!(span=> __rt::set_member(&mut record, #pick, &#value);)
        });
        at!(span=> { let mut record = __rt::constant(&cx, #host); #start #(#members)* record })
    }
}
