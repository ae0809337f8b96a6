//! `#[derive(Element)]` and `#[derive(Args)]`. Each gives the type a twin whose members are kernel values.

mod args;
mod element;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{DeriveInput, Generics, Member, Type, Visibility, parse_quote};

use crate::emit::{at, here};
pub use args::args;
pub use element::element;

/// A member of a twin.
struct Slot {
    vis: Visibility,
    name: Member,
    ty: Type,
}

/// The twin, and the walk over it. `generics` carry the bounds that make each member a value.
fn value(input: &DeriveInput, generics: &Generics, slots: &[Slot]) -> TokenStream {
    let (name, vis) = (&input.ident, &input.vis);
    let (params, arguments, clause) = generics.split_for_impl();
    let mut with_mode = generics.clone();
    for param in &mut with_mode.params {
        match param {
            syn::GenericParam::Type(param) => param.default = None,
            syn::GenericParam::Const(param) => param.default = None,
            syn::GenericParam::Lifetime(_) => {}
        }
    }
    with_mode.params.push(parse_quote!(__M: __rt::Mode));
    let (twin_params, twin_arguments, _) = with_mode.split_for_impl();
    let members = slots.iter().map(|Slot { vis, name, ty }| match name {
        Member::Named(name) => quote!(#vis #name: __rt::V<#ty, __M>),
        Member::Unnamed(_) => quote!(#vis __rt::V<#ty, __M>),
    });
    let marker = quote!(::core::marker::PhantomData<fn() -> (#name #arguments, __M)>);
    let body = match is_tuple(slots) {
        true => quote!((#(#members,)* #marker) #clause;),
        false => quote!(#clause { #(#members,)* __of: #marker }),
    };
    let blank =
        twin(slots, slots.iter().map(|Slot { ty, .. }| at!(here()=> <#ty as __rt::Value>::blank(cx))));
    let (names, types): (Vec<_>, Vec<_>) = slots.iter().map(|slot| (&slot.name, &slot.ty)).unzip();
    // SAFETY, for the impl below: `zip` walks each member once.
    at!(here()=>
        #[repr(C)]
        #vis struct __Twin #with_mode #body

        impl #twin_params ::core::marker::Copy for __Twin #twin_arguments #clause {}

        impl #twin_params ::core::clone::Clone for __Twin #twin_arguments #clause {
            #[inline(always)]
            fn clone(&self) -> Self {
                *self
            }
        }

        unsafe impl #params __rt::Value for #name #arguments #clause {
            type Repr<__M: __rt::Mode> = __Twin #twin_arguments;

            #[inline(always)]
            fn blank<__M: __rt::Mode>(cx: &__M) -> __rt::V<Self, __M> {
                #blank
            }

            #[inline(always)]
            fn zip<__A: __rt::Mode, __B: __rt::Mode>(
                a: &mut __rt::V<Self, __A>,
                b: &__rt::V<Self, __B>,
                visitor: &mut impl __rt::Zip<__A, __B>,
            ) {
                #(<#types as __rt::Value>::zip(&mut a.#names, &b.#names, visitor);)*
            }
        }
    )
}

/// A value with these members, one for each slot.
fn twin(slots: &[Slot], members: impl Iterator<Item = TokenStream>) -> TokenStream {
    let names = slots.iter().map(|slot| &slot.name);
    let marker =
        if is_tuple(slots) { syn::Index::from(slots.len()).into_token_stream() } else { quote!(__of) };
    quote!(__rt::V::new(__Twin { #(#names: #members,)* #marker: ::core::marker::PhantomData }))
}

fn is_tuple(slots: &[Slot]) -> bool {
    matches!(slots.first(), Some(Slot { name: Member::Unnamed(_), .. }))
}

/// Keeps the items out of the user's namespace, and their lints out of the user's build.
fn hidden(items: TokenStream) -> TokenStream {
    at!(here()=>
        #[allow(unused, non_snake_case, unreachable_patterns, private_bounds, private_interfaces, missing_docs)]
        #[allow(irrefutable_let_patterns, clippy::all, clippy::pedantic, clippy::nursery)]
        const _: () = {
            use ::fieldloom::__private as __rt;
            #items
        };
    )
}
