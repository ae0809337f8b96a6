//! `#[derive(Element)]`. The runtime's `value::record` explains how an enum is held.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Member, Result, Type, parse_quote};

use super::{Slot, hidden, twin, value};
use crate::emit::{at, here};
use crate::types::{erroneous, has_arguments, is_erroneous, is_heap, type_name};

/// A variant, or a whole struct.
struct Variant {
    path: TokenStream,
    /// What precedes a member's name in the outline: `.Glass.` if there are several variants, else `.`.
    prefix: String,
    /// Each member, with its position among the slots.
    members: Vec<(Member, usize)>,
}

impl Variant {
    /// The variant as a pattern or an expression, with `part` for the member in each slot.
    fn with(&self, part: impl ::core::ops::Fn(usize) -> TokenStream) -> TokenStream {
        let (path, members) = (&self.path, self.members.iter().map(|(name, _)| name));
        let parts = self.members.iter().map(|&(_, slot)| part(slot));
        quote!(#path { #(#members: #parts),* })
    }

    fn pattern(&self) -> TokenStream {
        self.with(binding)
    }

    fn zero(&self) -> TokenStream {
        self.with(|_| quote!(::fieldloom::Element::ZERO))
    }

    fn slots(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|&(_, slot)| slot)
    }
}

fn binding(slot: usize) -> TokenStream {
    format_ident!("member{slot}", span = proc_macro2::Span::mixed_site()).into_token_stream()
}

fn refusal(ty: &Type) -> Option<&'static str> {
    Some(match (crate::signature::bare(ty), type_name(ty).as_deref()) {
        (Type::Reference(_) | Type::Ptr(_), _) => {
            "an element cannot hold a reference; hold the value itself, or an index into a field"
        }
        (_, Some("Field")) if has_arguments(ty) => {
            "an element cannot hold a field; for a struct of fields, derive `Args` instead"
        }
        (_, Some("char")) => "an element cannot hold text; use a `u8` or a `u32`",
        _ if is_heap(ty) => "an element cannot own heap memory; use a fixed array, or an index into a field",
        _ => return None,
    })
}

fn mentions(tokens: TokenStream, names: &[&Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        proc_macro2::TokenTree::Ident(name) => names.contains(&&name),
        proc_macro2::TokenTree::Group(group) => mentions(group.stream(), names),
        _ => false,
    })
}

/// The variants and their members. With several variants, the last slot is the tag.
fn variants(input: &DeriveInput) -> Result<(Vec<Variant>, Vec<Slot>)> {
    let listed: Vec<_> = match &input.data {
        Data::Struct(data) => vec![(quote!(Self), &input.ident, &data.fields)],
        Data::Enum(data) if data.variants.is_empty() => {
            return Err(Error::new(input.ident.span(), "an element needs a value; give this enum a variant"));
        }
        Data::Enum(data) => data
            .variants
            .iter()
            .map(|syn::Variant { ident, fields, .. }| (quote!(Self::#ident), ident, fields))
            .collect(),
        Data::Union(data) => {
            return Err(Error::new(data.union_token.span, "a union cannot be an element; use an enum"));
        }
    };
    let (mut variants, mut slots, tagged) = (Vec::new(), Vec::new(), listed.len() > 1);
    for (path, ident, fields) in listed {
        let mut members = Vec::new();
        for (field, member) in fields.iter().zip(fields.members()) {
            let refused = refusal(&field.ty).map(|message| erroneous(Error::new_spanned(&field.ty, message)));
            let name = if tagged { format_ident!("__member{}", slots.len()).into() } else { member.clone() };
            let vis = if let Data::Enum(_) = input.data { &input.vis } else { &field.vis };
            members.push((member, slots.len()));
            slots.push(Slot { vis: vis.clone(), name, ty: refused.unwrap_or_else(|| field.ty.clone()) });
        }
        let prefix = if tagged { format!(".{ident}.") } else { ".".into() };
        variants.push(Variant { path, prefix, members });
    }
    if tagged {
        slots.push(Slot {
            vis: syn::Visibility::Inherited,
            name: parse_quote!(__tag),
            ty: parse_quote!(u32),
        });
    }
    Ok((variants, slots))
}

pub fn element(input: &DeriveInput) -> Result<TokenStream> {
    if let Some(lifetime) = input.generics.lifetimes().next() {
        return Err(Error::new_spanned(
            lifetime,
            "an element cannot borrow; for a struct of fields, derive `Args`",
        ));
    }
    let ((variants, slots), name) = (variants(input)?, &input.ident);
    let params = input.generics.type_params().map(|param| &param.ident);
    let params: Vec<_> = params.chain(input.generics.const_params().map(|param| &param.ident)).collect();
    let (mut generics, mut checks) = (input.generics.clone(), TokenStream::new());
    let arguments = input.generics.split_for_impl().1;
    let bounds = &mut generics.make_where_clause().predicates;
    let (refused, accepted): (Vec<_>, Vec<_>) =
        slots.iter().map(|slot| &slot.ty).partition(|ty| is_erroneous(ty));
    for ty in accepted {
        // Behind a binder, a false bound is no error, so a member that is no element is reported only once.
        bounds.push(parse_quote!(for<'__any> #ty: ::fieldloom::Element));
        if !mentions(ty.to_token_stream(), &params) {
            checks.extend(at!(ty.span()=> const _: fn() = __rt::is_element::<#ty>;));
        }
    }
    if !params.is_empty() {
        bounds.push(parse_quote!(#name #arguments: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static));
    }
    let value = value(input, &generics, &slots);
    // A member that is refused is mostly not `Copy` either, which would be a second error.
    generics
        .make_where_clause()
        .predicates
        .extend(refused.iter().map(|ty| -> syn::WherePredicate { parse_quote!(#ty: ::core::marker::Copy) }));
    let (params, _, clause) = generics.split_for_impl();
    let (host, record) = (host(&variants, &slots), record(&variants, &slots));
    let cast = castable(input, &variants)
        .map(|body| quote!(impl #params __rt::Castable for #name #arguments #clause { #body }));
    // The `Element` impl reports a type that is not `Copy`, and this bound keeps the `Record` impl from repeating it.
    let mut copied = generics.clone();
    copied.make_where_clause().predicates.push(parse_quote!(for<'__any> Self: ::core::marker::Copy));
    let copied = &copied.where_clause;
    Ok(hidden(quote! {
        #checks
        #value
        impl #params ::fieldloom::Element for #name #arguments #clause { #host }
        impl #params __rt::Record for #name #arguments #copied { #record }
        #cast
    }))
}

/// The conversions between the host's value and its twin.
fn host(variants: &[Variant], slots: &[Slot]) -> TokenStream {
    let tagged = variants.len() > 1;
    let lifts = variants.iter().enumerate().map(|(tag, variant)| {
        let member = |slot: usize| match slot {
            _ if tagged && slot + 1 == slots.len() => (tag as u32).into_token_stream(),
            _ if variant.slots().any(|own| own == slot) => binding(slot),
            _ => quote!(::fieldloom::Element::ZERO),
        };
        let members = (0..slots.len()).map(member).map(|member| quote!(::fieldloom::Element::lift(#member)));
        let (pattern, twin) = (variant.pattern(), twin(slots, members));
        quote!(#pattern => #twin,)
    });
    let lowered = |variant: &Variant| {
        variant.with(|slot| {
            let name = &slots[slot].name;
            at!(here()=> ::fieldloom::Element::lower(value.#name))
        })
    };
    let later = variants.iter().zip(0u32..).skip(1).map(|(variant, tag)| {
        let lowered = lowered(variant);
        at!(here()=> if *value.__tag == #tag { return #lowered; })
    });
    let outline = outline(variants, slots);
    let (zero, first) = (variants[0].zero(), lowered(&variants[0]));
    at!(here()=>
        const ZERO: Self = #zero;

        #[inline(always)]
        fn lift(value: Self) -> __rt::V<Self, __rt::One> {
            match value { #(#lifts)* }
        }

        #[inline(always)]
        fn lower(value: __rt::V<Self, __rt::One>) -> Self {
            #(#later)*
            #first
        }

        fn outline() -> __rt::Outline {
            #outline
        }
    )
}

fn outline(variants: &[Variant], slots: &[Slot]) -> TokenStream {
    let part = |text: String, slot: usize| {
        let name = &slots[slot].name;
        at!(here()=> __rt::Part::of::<Self, _>(#text, |whole| &whole.#name))
    };
    let members = variants.iter().flat_map(|Variant { prefix, members, .. }| {
        members.iter().map(move |(member, slot)| part(format!("{prefix}{}", member.to_token_stream()), *slot))
    });
    let members = at!(here()=> ::std::vec![#(#members),*]);
    if variants.len() == 1 {
        return at!(here()=> __rt::Outline::Struct(#members));
    }
    let (count, tag) = (variants.len() as u32, part(".variant".into(), slots.len() - 1));
    at!(here()=> __rt::Outline::Enum { variants: #count, tag: #tag, members: #members })
}

/// The searches are not forced inline, so that LLVM reduces each to a number before it meets any lanes.
fn record(variants: &[Variant], slots: &[Slot]) -> TokenStream {
    let tests = variants.iter().zip(0u32..).map(|(variant, tag)| {
        let zero = variant.zero();
        at!(here()=> if test(&#zero) { return #tag; })
    });
    let searches = variants.iter().filter(|variant| !variant.members.is_empty()).map(|variant| {
        let (zero, pattern, (slots, names)) =
            (variant.zero(), variant.pattern(), (variant.slots(), variant.slots().map(binding)));
        at!(here()=>
            let sample = #zero;
            if let (::core::option::Option::Some(picked), #pattern) = (pick(&sample), &sample) {
                #(if __rt::is_member(#names, picked) { return #slots; })*
            }
        )
    });
    let (positions, names) = (0..slots.len(), slots.iter().map(|slot| &slot.name));
    let is = match variants.len() {
        1 => at!(here()=> __rt::Mode::splat(cx, true)),
        _ => at!(here()=> __rt::has_tag(cx, value.__tag, variant)),
    };
    at!(here()=>
        #[inline]
        fn variant(test: impl ::core::ops::Fn(&Self) -> bool) -> u32 {
            #(#tests)*
            __rt::no_such_member()
        }

        #[inline(always)]
        fn is<__M: __rt::Mode>(cx: &__M, value: &__rt::V<Self, __M>, variant: u32) -> __rt::V<bool, __M> {
            #is
        }

        #[inline]
        fn position<__U: ::fieldloom::Element>(pick: impl ::core::ops::Fn(&Self) -> ::core::option::Option<&__U>) -> usize {
            #(#searches)*
            __rt::no_such_member()
        }

        #[inline(always)]
        fn member<__U: ::fieldloom::Element, __M: __rt::Mode>(
            value: &mut __rt::V<Self, __M>,
            position: usize,
        ) -> &mut __rt::V<__U, __M> {
            match position {
                #(#positions => __rt::retyped(&mut value.#names),)*
                _ => __rt::no_such_member(),
            }
        }
    )
}

/// `as`, for an enum without data.
fn castable(input: &DeriveInput, variants: &[Variant]) -> Option<TokenStream> {
    let Data::Enum(data) = &input.data else { return None };
    if data.variants.iter().any(|variant| !matches!(variant.fields, syn::Fields::Unit)) {
        return None;
    }
    let numbered = data.variants.iter().any(|variant| variant.discriminant.is_some());
    let paths = variants.iter().filter(|_| numbered).map(|variant| &variant.path);
    let tag =
        if variants.len() > 1 { at!(here()=> value.__tag) } else { at!(here()=> __rt::Mode::splat(cx, 0)) };
    Some(at!(here()=>
        #[inline(always)]
        fn number<__D: ::fieldloom::Scalar, __M: __rt::Mode>(cx: &__M, value: &__rt::V<Self, __M>) -> __rt::V<__D, __M> {
            __rt::discriminant(cx, #tag, &[#(#paths as i64),*])
        }
    ))
}
