//! The items that the attributes go on: a function, an `impl` or a `trait`.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, Error, Item, Result, parse_quote};

use crate::signature::{Kind, Owner, Signature};
use crate::{access, adjoint, emit, lower, nesting};

/// Traits of the standard library that users may hope to bring into kernels.
const OPERATORS: &[&str] = &[
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Rem",
    "Neg",
    "Not",
    "AddAssign",
    "SubAssign",
    "MulAssign",
    "DivAssign",
    "Index",
    "IndexMut",
    "PartialEq",
    "PartialOrd",
    "Default",
    "From",
];

pub fn expand(options: TokenStream, item: TokenStream, kind: Kind) -> TokenStream {
    if let Err(error) = nesting::check_source(item.clone()) {
        return [error.into_compile_error(), without_body(item, kind)].into_iter().collect();
    }
    let attribute = kind.attribute();
    let parsed = syn::parse2(item.clone());
    if matches!(parsed, Ok(Item::Impl(_) | Item::Trait(_))) && !options.is_empty() {
        let error =
            Error::new_spanned(options, "options go on a single function, which may be inside this block");
        return [error.into_compile_error(), expand(TokenStream::new(), item, kind)].into_iter().collect();
    }
    match parsed {
        Ok(Item::Fn(function)) => {
            // A function that is marked by itself cannot see whether it is in an `impl`, except by these signs.
            let in_impl = function.sig.receiver().is_some() || mentions_self(function.sig.to_token_stream());
            let kind = if in_impl && kind == Kind::Func { Kind::Method } else { kind };
            let signature =
                Signature::new(function.attrs, function.vis, function.sig, kind, Owner::default());
            function_item(signature, options, &function.block)
        }
        Ok(Item::Impl(block)) if kind == Kind::Func => impl_item(block),
        Ok(Item::Trait(block)) if kind == Kind::Func => trait_item(block),
        Ok(other) => {
            let advice = match (&other, kind) {
                (Item::Struct(_) | Item::Enum(_), _) => "a function; on a type, write `#[derive(Element)]`",
                (_, Kind::Kernel) => "a function; an `impl` or a `trait` takes `#[func]`",
                _ => "a function, an `impl` or a `trait`",
            };
            let error = Error::new(proc_macro2::Span::call_site(), format!("`{attribute}` goes on {advice}"));
            let error = error.into_compile_error();
            quote!(#error #item)
        }
        Err(error) => error.into_compile_error(),
    }
}

/// A stand-in for a function whose body is too deep to parse.
fn without_body(item: TokenStream, kind: Kind) -> TokenStream {
    let mut head = Vec::from_iter(item);
    head.pop();
    let item = quote!(#(#head)* { panic!() });
    let is_function =
        nesting::check_source(item.clone()).and_then(|()| syn::parse2::<syn::ItemFn>(item.clone()));
    if is_function.is_ok() { expand(TokenStream::new(), item, kind) } else { TokenStream::new() }
}

fn mentions_self(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => name == "Self",
        TokenTree::Group(group) => mentions_self(group.stream()),
        _ => false,
    })
}

/// What is in the brackets of a `#[func(..)]` inside a block that is marked as a whole.
fn own_options(attrs: &[Attribute]) -> TokenStream {
    let lists = attrs
        .iter()
        .filter(|attr| attr.path().is_ident("func"))
        .filter_map(|attr| attr.meta.require_list().ok());
    lists.map(|list| list.tokens.clone()).collect()
}

/// Apart from those, such a `#[func]` says nothing new.
fn unmarked(attrs: &[Attribute]) -> Vec<Attribute> {
    attrs.iter().filter(|attr| !attr.path().is_ident("func")).cloned().collect()
}

fn impl_item(mut block: syn::ItemImpl) -> TokenStream {
    let implements = block.trait_.as_ref().map(|(_, path, _)| path.clone());
    let last = implements.as_ref().and_then(|path| path.segments.last());
    if let Some(name) = last.filter(|last| OPERATORS.iter().any(|name| last.ident == name)) {
        let message = format!(
            "kernels cannot use an `impl` of `{}`; remove `#[func]`, and give them a named method in a `#[func] impl`",
            name.ident
        );
        let error = Error::new_spanned(name, message).into_compile_error();
        return quote!(#error #block);
    }
    let owner = Owner {
        generics: block.generics.clone(),
        ty: Some((*block.self_ty).clone()),
        implements,
        declares: false,
    };
    for item in &mut block.items {
        if let syn::ImplItem::Fn(function) = item {
            let syn::ImplItemFn { attrs, vis, sig, block: body, .. } = function.clone();
            let signature = Signature::new(unmarked(&attrs), vis, sig, Kind::Method, owner.clone());
            *item = syn::ImplItem::Verbatim(function_item(signature, own_options(&attrs), &body));
        }
    }
    if let Some(path) = &owner.implements {
        let mark = emit::at!(syn::spanned::Spanned::span(path)=> const BOTH_TRAIT_AND_IMPL_NEED_FUNC_ATTRIBUTE: () = (););
        block.items.push(syn::ImplItem::Verbatim(mark));
    }
    quote!(#block)
}

fn trait_item(mut block: syn::ItemTrait) -> TokenStream {
    let owner = Owner { generics: block.generics.clone(), declares: true, ..Owner::default() };
    for item in &mut block.items {
        if let syn::TraitItem::Fn(function) = item {
            let syn::TraitItemFn { attrs, sig, default, .. } = function.clone();
            let signature = Signature::new(
                unmarked(&attrs),
                syn::Visibility::Inherited,
                sig,
                Kind::Method,
                owner.clone(),
            );
            *item = syn::TraitItem::Verbatim(match default {
                Some(body) => function_item(signature, own_options(&attrs), &body),
                None if own_options(&attrs).is_empty() => emit::required(&signature),
                None => {
                    let error = Error::new_spanned(
                        own_options(&attrs),
                        "a rule goes with a body; put it on each implementation",
                    );
                    [error.into_compile_error(), emit::required(&signature)].into_iter().collect()
                }
            });
        }
    }
    // Without this, a plain `impl` could replace a provided method for the host alone.
    block.items.push(parse_quote!(
        #[doc(hidden)]
        const BOTH_TRAIT_AND_IMPL_NEED_FUNC_ATTRIBUTE: ();
    ));
    block.colon_token.get_or_insert_default();
    block.supertraits.push(parse_quote!(::fieldloom::__private::Behaviour));
    // Kernels call the generic twins, so the host's methods may look unused.
    quote!(#[allow(dead_code)] #block)
}

/// On an error the signature is still emitted, so that callers compile and one mistake gives one message.
fn function_item(mut signature: Signature, options: TokenStream, body: &syn::Block) -> TokenStream {
    signature.options.parse(options, signature.kind).and_then(|()| compile(&signature, body)).unwrap_or_else(
        |errors| {
            let errors = errors.into_compile_error();
            signature.excuse_refused_types();
            let stub = emit::stub(&signature);
            quote!(#errors #stub)
        },
    )
}

fn compile(signature: &Signature, body: &syn::Block) -> Result<TokenStream> {
    signature.check()?;
    let mut function = lower::function(signature, body.clone())?;
    access::check(&mut function)?;
    let adjoint = adjoint::differentiate(signature, &mut function);
    let output = emit::function(signature, &function, adjoint.as_ref());
    nesting::check_output(&output, signature.host.ident.span())?;
    Ok(output)
}
