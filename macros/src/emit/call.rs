//! Calls of `#[func]`s, associated functions and methods.

use proc_macro2::{Ident, Span, TokenStream};
use quote::format_ident;
use syn::spanned::Spanned;

use super::{Emitter, at, here, site};
use crate::ir::{Argument, Callee};
use crate::methods::is_built_in;

/// What an associated `#[func]` is called in generic code.
pub fn associated_name(name: &Ident) -> Ident {
    format_ident!("{}_as_func", name)
}

/// What a method is called in generic code.
pub fn method_name(name: &Ident) -> Ident {
    format_ident!("{}_in_kernel", name)
}

/// A user's turbofish, with holes added for the mode and the pass.
fn with_mode(generics: Option<&syn::AngleBracketedGenericArguments>) -> TokenStream {
    let Some(generics) = generics else { return TokenStream::new() };
    let args = generics.args.iter();
    at!(generics.span()=> ::<#(#args,)* _, _>)
}

impl Emitter<'_> {
    /// What each call of a user's method finds if there is no other, so that the error is ours. These take
    /// `&self`, which rustc tries after `self`.
    pub(super) fn fallbacks(&self) -> TokenStream {
        let fallback = |(k, (name, count)): (usize, &(Ident, usize))| {
            let (fallback, inputs) = (
                format_ident!("__Fallback{k}"),
                (0..*count).map(|_| at!(here()=> _: impl ::core::marker::Sized)),
            );
            at!(here()=>
                trait #fallback {
                    fn #name<M: __rt::Mode + __rt::HasMethod<Self>, R: ::fieldloom::Element>(
                        &self, cx: &M, _: impl ::core::marker::Sized, #(#inputs),*
                    ) -> __rt::V<R, M> {
                        __rt::unset(cx)
                    }
                }
                impl<T> #fallback for T {}
            )
        };
        self.methods.iter().enumerate().map(fallback).collect()
    }

    pub(super) fn call(
        &mut self,
        callee: &Callee,
        arguments: &[Argument],
        span: Span,
        pass: Option<TokenStream>,
    ) -> TokenStream {
        let (mut before, mut after, mut passed) = (TokenStream::new(), TokenStream::new(), Vec::new());
        for argument in arguments {
            passed.push(match argument {
                Argument::Value(var) => {
                    let name = self.var(*var);
                    at!(self.span(*var)=> &#name)
                }
                Argument::Lent(place) => {
                    let copy = self.fresh("lent", place.span);
                    let value =
                        self.with_root(place, |root, slot| at!(place.span=> __rt::lend(&cx, &#root, &#slot)));
                    before.extend(at!(place.span=> let mut #copy = #value;));
                    let write = |slot: &_| at!(place.span=> __rt::write_back(&cx, &mut #slot, &#copy.value));
                    let write = self.visit(place, true, write);
                    after.extend(at!(place.span=> if #copy.opened { #write; }));
                    at!(place.span=> &mut #copy)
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
                    before.extend(self.check_written(place));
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
        let site = if let Callee::Method(name, _) = callee { site(name.span()) } else { String::new() };
        let pass = pass.unwrap_or(at!(span=> #site));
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
                    { use #name as Callee; #callee(#context, #pass, #(#passed),*) }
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
                at!(span=> #path #generics(&cx, #pass, #(#passed),*))
            }
            Callee::Method(name, generics) => {
                let (mut method, generics) = (method_name(name), with_mode(generics.as_ref()));
                // Rustc points at an argument only if it has the same hygiene as the method's name.
                method.set_span(Span::mixed_site().located_at(name.span()));
                let context = at!(name.span()=> &cx);
                let (receiver, rest) = (&passed[0], &passed[1..]);
                if generics.is_empty() && !is_built_in(callee) {
                    self.methods.insert((method.clone(), passed.len()));
                }
                let variable = at!(receiver.span()=> receiver);
                at!(span=> {
                    let receiver = #receiver;
                    __rt::probe(&*receiver).#method #generics(#context, #pass, #variable, #(#rest),*)
                })
            }
        };
        if before.is_empty() { call } else { at!(span=> { #before let result = #call; #after result }) }
    }
}
