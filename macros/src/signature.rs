//! A function's signature, with the outer `&` or `&mut` of each parameter taken off its type.

use proc_macro2::{Ident, Span};
use quote::format_ident;
use syn::spanned::Spanned;
use syn::{Attribute, Error, FnArg, Generics, Pat, Result, ReturnType, Type, Visibility, parse_quote};

use crate::Errors;
use crate::options::Options;
use crate::types::{erroneous, refusal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Kernel,
    Func,
    /// A `#[func]` in an `impl`, with or without `self`.
    Method,
}

impl Kind {
    pub fn attribute(self) -> &'static str {
        if self == Kind::Kernel { "#[kernel]" } else { "#[func]" }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Value,
    Shared,
    Mutable,
}

pub struct Param {
    pub pattern: Pat,
    /// What the host's function calls it.
    pub name: Ident,
    pub ty: Type,
    pub passing: Passing,
}

/// The `impl` or `trait` around a function.
#[derive(Clone, Default)]
pub struct Owner {
    pub generics: Generics,
    /// The type that an `impl` is for.
    pub ty: Option<Type>,
    pub implements: Option<syn::Path>,
    /// Whether it is a `trait`.
    pub declares: bool,
}

pub struct Signature {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    /// As the host sees it: each parameter is a plain name.
    pub host: syn::Signature,
    pub kind: Kind,
    pub options: Options,
    pub owner: Owner,
    pub params: Vec<Param>,
    /// Whether any type parameter is in scope, so that a literal may need a type that Rust's cannot have.
    pub generic: bool,
    /// The first type parameter that is bounded by `Real`.
    pub real: Option<Ident>,
}

/// Looks through the brackets that `macro_rules!` and users put around a type.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => bare(elem),
        _ => ty,
    }
}

fn param(position: usize, arg: &mut FnArg) -> Param {
    let (pattern, name, ty) = match arg {
        FnArg::Receiver(receiver) => {
            let name = Ident::from(receiver.self_token);
            let mutability = if receiver.reference.is_none() { receiver.mutability.take() } else { None };
            let ident = name.clone();
            let pattern = syn::PatIdent { attrs: Vec::new(), by_ref: None, mutability, ident, subpat: None };
            (Pat::Ident(pattern), name, &receiver.ty)
        }
        FnArg::Typed(typed) => {
            let name = match &*typed.pat {
                Pat::Ident(pattern) => pattern.ident.clone(),
                _ => format_ident!("argument_{position}", span = Span::mixed_site()),
            };
            (std::mem::replace(&mut *typed.pat, parse_quote!(#name)), name, &typed.ty)
        }
    };
    let (ty, passing) = passing(ty);
    Param { pattern, name, ty: ty.clone(), passing }
}

/// A type without its outer reference, and what that was.
pub fn passing(ty: &Type) -> (&Type, Passing) {
    match bare(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => (&reference.elem, Passing::Mutable),
        Type::Reference(reference) => (&reference.elem, Passing::Shared),
        ty => (ty, Passing::Value),
    }
}

fn first_real(generics: &Generics) -> Option<Ident> {
    let is_real = |bound: &syn::TypeParamBound| matches!(bound, syn::TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|s| s.ident == "Real"));
    let in_clause = |name: &Ident| {
        generics.where_clause.iter().flat_map(|clause| &clause.predicates).any(|predicate| {
            matches!(predicate, syn::WherePredicate::Type(p)
                if matches!(bare(&p.bounded_ty), Type::Path(ty) if ty.path.is_ident(name)) && p.bounds.iter().any(is_real))
        })
    };
    let real =
        generics.type_params().find(|param| param.bounds.iter().any(is_real) || in_clause(&param.ident));
    real.map(|param| param.ident.clone())
}

impl Signature {
    pub fn new(
        attrs: Vec<Attribute>,
        vis: Visibility,
        mut host: syn::Signature,
        kind: Kind,
        owner: Owner,
    ) -> Self {
        let params = host.inputs.iter_mut().enumerate().map(|(position, arg)| param(position, arg)).collect();
        let scopes = || [&owner.generics, &host.generics].into_iter();
        let generic = scopes().any(|generics| generics.type_params().next().is_some());
        let real = scopes().find_map(first_real);
        Signature { attrs, vis, host, kind, options: Options::default(), owner, params, generic, real }
    }

    fn generics(&self) -> impl Iterator<Item = &syn::GenericParam> {
        self.owner.generics.params.iter().chain(&self.host.generics.params)
    }

    pub fn is_type_parameter(&self, name: &Ident) -> bool {
        self.generics().any(|param| matches!(param, syn::GenericParam::Type(param) if param.ident == *name))
    }

    pub fn is_const_parameter(&self, path: &syn::Path) -> bool {
        self.generics()
            .any(|param| matches!(param, syn::GenericParam::Const(param) if path.is_ident(&param.ident)))
    }

    /// Whether all that is known of a type is its bounds, so that a body cannot reach into it.
    pub fn is_opaque(&self, ty: &Type) -> bool {
        let Type::Path(syn::TypePath { qself: None, path }) = bare(ty) else { return false };
        match (path.get_ident(), &self.owner.ty) {
            (Some(name), Some(own)) if name == "Self" => self.is_opaque(own),
            (Some(name), None) if name == "Self" => self.owner.declares,
            (name, _) => name.is_some_and(|name| self.is_type_parameter(name)),
        }
    }

    pub fn output(&self) -> Type {
        match &self.host.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        }
    }

    /// Puts its error in the place of each parameter's type that is refused. Rustc reports the error once, and lets
    /// callers pass anything there.
    pub fn excuse_refused_types(&mut self) {
        for param in &mut self.params {
            if let Some(error) = refusal(&param.ty) {
                param.ty = erroneous(error);
            }
        }
    }

    pub fn check(&self) -> Result<()> {
        let (mut errors, attribute, host) = (Errors::default(), self.kind.attribute(), &self.host);
        let qualifiers = [
            ("const", host.constness.map(|token| token.span)),
            ("async", host.asyncness.map(|token| token.span)),
            ("unsafe", host.unsafety.map(|token| token.span)),
            ("extern", host.abi.as_ref().map(Spanned::span)),
        ];
        for (word, span) in qualifiers {
            if let Some(span) = span {
                errors.push(Error::new(span, format!("a `{attribute}` cannot be `{word}`")));
            }
        }
        if let (Kind::Kernel, Some(receiver)) = (self.kind, host.receiver()) {
            let message = "a kernel cannot take `self`; make it a free function and pass it the fields";
            errors.push(Error::new_spanned(receiver, message));
        }
        if self.options.adjoint.is_some() {
            let message = "a `#[func]` with an `adjoint` rule takes its arguments by value; read the cells in its caller";
            let borrowed = self.params.iter().filter(|param| param.passing != Passing::Value);
            borrowed.for_each(|param| errors.push(Error::new(param.pattern.span(), message)));
        }
        let output = self.output();
        let types = self.params.iter().map(|param| &param.ty).chain([&output]);
        types.filter_map(refusal).for_each(|error| errors.push(error));
        if let Type::Reference(reference) = bare(&self.output()) {
            errors.push(Error::new_spanned(
                reference,
                format!("a `{attribute}` returns a value, not a reference"),
            ));
        }
        errors.finish()
    }
}
