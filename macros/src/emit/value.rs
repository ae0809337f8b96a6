//! Expressions and calls.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::format_ident;
use syn::spanned::Spanned;

use super::{Emitter, at, site};
use crate::ir::{Argument, Callee, Expr, LiteralType, Var};
use crate::lower::text;

/// What an associated `#[func]` is called in generic code.
pub fn associated_name(name: &Ident) -> Ident {
    format_ident!("{name}_as_func")
}

/// What a method is called in generic code.
pub fn method_name(name: &Ident) -> Ident {
    format_ident!("{name}_in_kernel")
}

/// A user's turbofish, with a hole added for the mode.
fn with_mode(generics: Option<&syn::AngleBracketedGenericArguments>) -> TokenStream {
    let Some(generics) = generics else { return TokenStream::new() };
    let args = generics.args.iter();
    at!(generics.span()=> ::<#(#args,)* _>)
}

impl Emitter<'_> {
    fn vars(&self, vars: &[Var]) -> Vec<Ident> {
        vars.iter().map(|&var| self.var(var)).collect()
    }

    pub(super) fn expr(&mut self, expr: &Expr, span: Span) -> TokenStream {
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
                let whole = self.var(*whole);
                at!(span=> __rt::parts::<#count, _, _>(&cx, &#whole))
            }
            Expr::Op(name, generics, operands) => {
                let (name, site) = (Ident::new(name, Span::mixed_site().located_at(span)), site(span));
                let generics = (!generics.is_empty()).then(|| at!(span=> ::<#generics, _>));
                let operands = operands.iter().map(|&var| {
                    let name = self.var(var);
                    at!(self.span(var)=> &#name)
                });
                at!(span=> __rt::#name #generics(&cx, #site, #(#operands),*))
            }
            Expr::Call(callee, arguments) => self.call(callee, arguments, span),
            Expr::FetchAdd(place, value) => {
                let value = self.var(*value);
                self.visit(place, false, |cell| at!(span=> __rt::fetch_add(&cx, &mut #cell, &#value)))
            }
            Expr::ShortCircuit { or, left, block, right } => self.short_circuit(*or, *left, block, *right),
        }
    }

    fn call(&mut self, callee: &Callee, arguments: &[Argument], span: Span) -> TokenStream {
        let (mut before, mut after, mut passed) = (TokenStream::new(), TokenStream::new(), Vec::new());
        for argument in arguments {
            passed.push(match argument {
                Argument::Value(var) => {
                    let name = self.var(*var);
                    at!(self.span(*var)=> &#name)
                }
                // A whole variable is lent directly, so that rustc refuses to lend a field twice.
                Argument::Shared(place) | Argument::Mutable(place) if place.steps.is_empty() => {
                    let mutability = matches!(argument, Argument::Mutable(_)).then(|| at!(place.span=> mut));
                    let direct = self.direct(place);
                    at!(place.span=> &#mutability #direct)
                }
                Argument::Shared(place) => {
                    let value = self.read(place);
                    at!(place.span=> &#value)
                }
                Argument::Mutable(place) => {
                    let (copy, value) = (self.fresh("lent", place.span), self.read(place));
                    before.extend(at!(place.span=> let mut #copy = #value;));
                    let write = self.visit(
                        place,
                        true,
                        |slot| at!(place.span=> __rt::write_back(&cx, &mut #slot, &#copy)),
                    );
                    after.extend(at!(place.span=> #write;));
                    at!(place.span=> &mut #copy)
                }
            });
        }
        let call = match callee {
            Callee::Func(path) => {
                let mut name = path.clone();
                let last = name.segments.last_mut().expect("a path has a segment");
                let generics = std::mem::take(&mut last.arguments);
                // A function without a twin imports no type, so `Callee` stays the stand-in and the error is ours.
                let (callee, count) = (at!(path.span()=> Callee #generics::run), passed.len());
                let context = at!(path.span()=> &cx);
                at!(span=> {
                    type Callee = __rt::NotAFunc<#count>;
                    { use #name as Callee; #callee(#context, #(#passed),*) }
                })
            }
            Callee::Associated(path) => {
                let mut path = path.clone();
                let last = path.path.segments.last_mut().expect("a path has a segment");
                last.ident = associated_name(&last.ident);
                let generics = match std::mem::take(&mut last.arguments) {
                    syn::PathArguments::AngleBracketed(generics) => with_mode(Some(&generics)),
                    _ => TokenStream::new(),
                };
                at!(span=> #path #generics(&cx, #(#passed),*))
            }
            Callee::Method(name, generics) => {
                let (method, generics, site) =
                    (method_name(name), with_mode(generics.as_ref()), site(name.span()));
                let (receiver, rest) = (&passed[0], &passed[1..]);
                at!(span=> {
                    let receiver = #receiver;
                    __rt::probe(receiver).#method #generics(&cx, #site, receiver, #(#rest),*)
                })
            }
        };
        if before.is_empty() { call } else { at!(span=> { #before let result = #call; #after result }) }
    }
}
