//! Lets an expression name a `#[func]` by its twin, as in `a.map::<softplus>()`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident};
use syn::{Expr, GenericArgument, GenericParam, PathArguments, Type};

use super::{at, here};
use crate::signature::{Passing, Signature, bare};
use crate::types::is_erroneous;

/// Types that are known not to be aliases, which could hide a parameter from rustc.
const PLAIN_TYPES: &[&str] = &["Vector", "Matrix", "Coord", "Quaternion", "Option"];

/// Whether knowing a type tells rustc the parameter `name`.
fn reveals(ty: &Type, name: &Ident) -> bool {
    match bare(ty) {
        Type::Tuple(tuple) => tuple.elems.iter().any(|item| reveals(item, name)),
        Type::Array(array) => {
            reveals(&array.elem, name) || matches!(&array.len, Expr::Path(len) if len.path.is_ident(name))
        }
        Type::Path(syn::TypePath { qself: None, path }) => match path.segments.last() {
            Some(syn::PathSegment { ident, arguments: PathArguments::AngleBracketed(list) }) => {
                let is_revealing =
                    |item: &_| matches!(item, GenericArgument::Type(item) if reveals(item, name));
                PLAIN_TYPES.iter().any(|plain| ident == plain) && list.args.iter().any(is_revealing)
            }
            _ => path.is_ident(name),
        },
        _ => false,
    }
}

/// The twin's generic parameters, and its impl of `Func` if it takes one to three elements.
///
/// The last parameters that the arguments reveal get defaults, and the impl then infers them.
pub fn twin(signature: &Signature) -> (Vec<TokenStream>, Option<TokenStream>) {
    let Signature { host, params, attrs, .. } = signature;
    let (name, output, types) = (&host.ident, signature.output(), params.iter().map(|param| &param.ty));
    let is_function = (1..=3).contains(&params.len())
        && params.iter().all(|param| param.passing == Passing::Value && !is_erroneous(&param.ty))
        && host.generics.lifetimes().next().is_none();
    let (mut declared, mut named, mut own, mut extra, mut bounds) = (vec![], vec![], vec![], vec![], vec![]);
    let mut is_inferred = is_function;
    for param in host.generics.params.iter().rev() {
        let (ident, kind) = match param {
            GenericParam::Type(param) => (&param.ident, None),
            GenericParam::Const(param) => (&param.ident, Some(&param.ty)),
            GenericParam::Lifetime(_) => continue,
        };
        is_inferred &= types.clone().any(|ty| reveals(ty, ident));
        let any = if is_inferred { format_ident!("__Named{}", own.len()) } else { ident.clone() };
        declared.insert(
            0,
            match (kind, is_inferred) {
                (None, false) => at!(here()=> #ident),
                (Some(ty), false) => at!(here()=> const #ident: #ty),
                (None, true) => at!(here()=> #ident = ::fieldloom::__private::Inferred),
                (Some(ty), true) => at!(here()=> const #ident: #ty = 0),
            },
        );
        match kind {
            _ if !is_inferred => {}
            None => extra.push(at!(here()=> #any: __rt::Names<#ident>)),
            Some(ty) => extra.push(at!(here()=> const #any: #ty)),
        }
        named.insert(0, any);
        own.insert(0, ident);
    }
    if !is_function {
        return (declared, None);
    }
    // A type that is no element is reported at the function, so here it only makes the impl apply to nothing.
    bounds
        .extend(types.clone().chain([&output]).map(|ty| at!(here()=> for<'__any> #ty: ::fieldloom::Element)));
    bounds.extend(
        host.generics.where_clause.iter().flat_map(|clause| &clause.predicates).map(|own| at!(here()=> #own)),
    );
    let names: Vec<_> = (0..params.len()).map(|k| format_ident!("argument{k}", span = here())).collect();
    let (first, types): (_, Vec<_>) = (&names[0], types.collect());
    let (mut arguments, mut unpack) = (types[0].to_token_stream(), TokenStream::new());
    for (ty, last) in types.iter().zip(&names).skip(1) {
        unpack = at!(here()=> let (#first, #last) = __rt::halves::<#arguments, #ty, __M>(#first); #unpack);
        arguments = at!(here()=> (#arguments, #ty));
    }
    let (generics, count, label) = (host.generics.params.iter(), params.len(), name.to_string());
    let cfgs = attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
    let as_type = at!(here()=>
        #(#cfgs)*
        #[allow(unused, deprecated, private_bounds, non_upper_case_globals, clippy::all, clippy::pedantic, clippy::nursery)]
        const _: () = {
            use ::fieldloom::__private as __rt;
            impl<#(#generics,)* #(#extra,)* __Out: ::fieldloom::Element> __rt::Func<#arguments> for #name<#(#named),*>
            where
                #(#bounds,)*
                for<'__any> #output: __rt::Returns<Is = __Out>,
            {
                type Out = __Out;
                type Arity = __rt::Count<#count>;
                const NAME: &'static ::core::primitive::str = #label;

                #[inline(always)]
                fn call<__M: __rt::Mode, __P: __rt::Pass>(cx: &__M, pass: __P, #first: &__rt::V<#arguments, __M>) -> __rt::V<__Out, __M> {
                    #unpack
                    <#output as __rt::Returns>::result(#name::<#(#own),*>::run(cx, pass, #(#names),*))
                }
            }
        };
    );
    (declared, Some(as_type))
}
