//! `#[derive(Args)]`: a struct of fields and plain values, which a kernel takes as one argument.

use proc_macro2::TokenStream;
use quote::quote;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Result, parse_quote};

use super::{Slot, hidden, twin, value};
use crate::emit::{at, here};
use crate::signature::{Passing, passing};
use crate::types::{erroneous, is_erroneous, refusal};

pub fn args(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        let message = "`Args` goes on a struct; for an enum of plain values, derive `Element`";
        return Err(Error::new(input.ident.span(), message));
    };
    let (mut slots, mut passings, mut generics) = (Vec::new(), Vec::new(), input.generics.clone());
    for (field, name) in data.fields.iter().zip(data.fields.members()) {
        let (ty, passing) = passing(&field.ty);
        let ty = refusal(ty).map_or_else(|| ty.clone(), erroneous);
        slots.push(Slot { vis: field.vis.clone(), name, ty });
        passings.push(passing);
    }
    let members = || slots.iter().zip(passings.iter().copied());
    let mut checks = TokenStream::new();
    for Slot { ty, .. } in slots.iter().filter(|slot| !is_erroneous(&slot.ty)) {
        // As for an element, a member that does not fit is reported once, or else where the struct is used.
        generics.make_where_clause().predicates.push(parse_quote!(for<'__any> #ty: __rt::Arg));
        if input.generics.params.is_empty() {
            checks.extend(at!(ty.span()=> const _: fn() = __rt::is_arg::<#ty>;));
        }
    }
    let bound = |mutably: bool| {
        let bind = |(Slot { name, ty, .. }, passing): (&Slot, _)| match passing {
            Passing::Value | Passing::Mutable if mutably => {
                at!(here()=> <#ty as __rt::Arg>::bind_mut(&mut self.#name, binder))
            }
            _ => at!(here()=> <#ty as __rt::Arg>::bind(&self.#name, binder)),
        };
        twin(&slots, members().map(bind))
    };
    let (shared, mutable, value) = (bound(false), bound(true), value(input, &generics, &slots));
    let (name, (params, arguments, clause)) = (&input.ident, generics.split_for_impl());
    let bare_params = {
        let all = params.clone();
        let all: syn::Generics = parse_quote!(#all);
        let each = all.params.iter();
        quote!(#(#each,)*)
    };
    let this = quote!(#name #arguments);

    let mut lasting = generics.clone();
    lasting.make_where_clause().predicates.push(parse_quote!(Self: 'static));
    let lasting = &lasting.where_clause;

    // No constant can hold a `&mut`.
    let probe = passings.iter().all(|&passing| passing != Passing::Mutable).then(|| {
        let (mut hollow, mut values) = (generics.clone(), Vec::new());
        for ((Slot { name, ty, .. }, passing), field) in members().zip(&data.fields) {
            let (bound, constant) = match crate::signature::bare(&field.ty) {
                syn::Type::Reference(syn::TypeReference { lifetime, .. }) if passing == Passing::Shared => {
                    (quote!(__rt::HollowRef<#lifetime>), quote!(REFERENCE))
                }
                _ => (quote!(__rt::Hollow), quote!(HOLLOW)),
            };
            hollow.make_where_clause().predicates.push(parse_quote!(for<'__any> #ty: #bound));
            values.push(quote!(#name: <#ty as #bound>::#constant));
        }
        let clause = &hollow.where_clause;
        quote! {
            impl #params __rt::Hollow for #this #clause {
                const HOLLOW: Self = Self { #(#values),* };
            }

            impl #params __rt::Receiver for #this #clause {
                type Probe = Self;
                const PROBE: Self = <Self as __rt::Hollow>::HOLLOW;
            }
        }
    });

    Ok(hidden(at!(here()=>
        #checks
        #value
        #probe
        __rt::holds_fields!([#bare_params] #this #clause);

        impl #params __rt::Arg for #this #clause {
            const HAS_OWN_METHODS: bool = true;

            #[inline]
            fn bind(&self, binder: &mut __rt::Binder) -> __rt::V<Self, __rt::One> {
                binder.within();
                #shared
            }

            #[inline]
            fn bind_mut(&mut self, binder: &mut __rt::Binder) -> __rt::V<Self, __rt::One> {
                binder.within();
                #mutable
            }
        }

        impl #params __rt::Fields for #this #clause {}

        impl #params __rt::Members for #this #clause {
            type Whole = Self;
            type Part<__U: __rt::Value + ?::core::marker::Sized> = __U;

            #[inline(always)]
            fn step<__U: __rt::Value + ?::core::marker::Sized, __M: __rt::Mode>(
                _: &__M,
                whole: &__rt::V<Self, __M>,
                pick: impl __rt::Pick<Self, __U, __M>,
                _: impl __rt::Pick<Self, __U, __rt::One>,
            ) -> __rt::V<__U, __M> {
                *pick(&mut { *whole })
            }
        }

        impl #params __rt::Entry for #this #lasting {
            type Field = Self;

            fn field(&self) -> &Self {
                self
            }

            fn field_mut(&mut self) -> ::core::option::Option<&mut Self> {
                ::core::option::Option::Some(self)
            }
        }

        impl #params __rt::EntryMut for #this #lasting {}
    )))
}
