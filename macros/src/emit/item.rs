//! The items around a body: the function that the host calls, and the generic one that kernels call.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::spanned::Spanned;
use syn::{GenericParam, Generics, parse_quote};

use super::call::{associated_name, method_name};
use super::{Emitter, as_type, at, here, site};
use crate::adjoint::Adjoint;
use crate::ir::{Function, Pace, Stmt, has_parallel, walk};
use crate::signature::{Kind, Param, Passing, Signature};

/// Generated bodies declare everything as mutable, label every block and use what the user wrote.
fn quiet() -> TokenStream {
    at!(here()=> #[allow(unused, non_snake_case, unreachable_patterns, clippy::all, clippy::pedantic, clippy::nursery)])
}

fn imports() -> TokenStream {
    at!(here()=> use ::fieldloom::__private::{self as __rt, methods::*};)
}

/// The function's type and const parameters as a turbofish, followed by `extra`.
fn turbofish(generics: &Generics, extra: TokenStream) -> TokenStream {
    let names = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    at!(here()=> ::<#(#names,)* #extra>)
}

fn with_params(generics: &Generics, params: impl IntoIterator<Item = GenericParam>) -> Generics {
    let mut generics = generics.clone();
    generics.params.extend(params);
    generics
}

/// The names that generated functions give their parameters.
fn passed(signature: &Signature) -> Vec<Ident> {
    let name = |(k, param): (usize, &Param)| {
        format_ident!("passed{k}", span = Span::mixed_site().located_at(param.ty.span()))
    };
    signature.params.iter().enumerate().map(name).collect()
}

/// Binds each of the host's arguments. `more` are the function's other `Abilities`.
fn bind(signature: &Signature, more: TokenStream) -> TokenStream {
    let (name, is_func) = (signature.host.ident.to_string(), signature.kind != Kind::Kernel);
    let abilities = at!(here()=> &__rt::Abilities { name: #name, module: ::core::module_path!(), is_func: #is_func, #more ..__rt::Abilities::NONE });
    let binds =
        signature.params.iter().zip(passed(signature)).map(|(Param { name, ty, passing, .. }, value)| {
            let label = name.to_string();
            let bound = match (passing, signature.kind) {
                (Passing::Value, _) if signature.is_opaque(ty) => {
                    at!(ty.span()=> <#ty as __rt::Arg>::bind(&#name, binder.at(#label)))
                }
                (Passing::Value, _) => at!(ty.span()=> <#ty as ::fieldloom::Element>::lift(#name)),
                (Passing::Shared, _) => at!(ty.span()=> <#ty as __rt::Arg>::bind(#name, binder.at(#label))),
                (Passing::Mutable, Kind::Kernel) => {
                    at!(ty.span()=> <#ty as __rt::Fields>::bind_fields(#name, binder.at(#label)))
                }
                (Passing::Mutable, _) => {
                    at!(ty.span()=> <#ty as __rt::Arg>::bind_mut(#name, binder.at(#label)))
                }
            };
            at!(here()=> let mut #value = #bound;)
        });
    // SAFETY, for the block below: the arguments are the host function's own parameters, and it lets no value
    // but an element out.
    at!(here()=> let mut binder = unsafe { __rt::Binder::start(#abilities) }; #(#binds)*)
}

fn host_function(signature: &Signature, extra: TokenStream, body: TokenStream) -> TokenStream {
    let Signature { attrs, vis, host, .. } = signature;
    let (quiet, imports) = (quiet(), imports());
    at!(here()=>
        #(#attrs)* #extra
        #[allow(clippy::too_many_arguments)]
        #vis #host { #quiet { #imports #body } }
    )
}

pub fn function(signature: &Signature, function: &Function, adjoint: Option<&Adjoint>) -> TokenStream {
    let mut emitter = Emitter::new(signature, function);
    let (params, passed) = (emitter.vars(&function.params), passed(signature));
    let (body, result) = (emitter.block(&function.body), emitter.var(function.result));
    let copy_in = at!(here()=> let mut cx = *cx; #(let mut #params = *#passed;)*);
    // The adjoint is in the same function, and after the body, so that rustc reports a mistake in both once.
    if signature.kind == Kind::Kernel {
        let (back, fallbacks) = (adjoint.map(|adjoint| emitter.block(&adjoint.body)), emitter.fallbacks());
        let body = match back {
            Some(back) => at!(here()=> if !__BACK { #body #result } else { #back __rt::Value::blank(&cx) }),
            None => at!(here()=> #body #result),
        };
        return kernel(signature, function, adjoint, at!(here()=> #fallbacks #copy_in #body));
    }
    let [back, first] = match (&signature.options.adjoint, adjoint) {
        (Some(rule), _) => emitter.by_rule(signature, rule, &callee(signature)),
        (None, adjoint) => {
            [emitter.pullback(signature, adjoint.expect("a func has an adjoint")), TokenStream::new()]
        }
    };
    let lent = (0..params.len()).filter(|&k| signature.params[k].passing == Passing::Mutable);
    let copy_out =
        lent.map(|k| (&passed[k], &params[k])).map(|(passed, param)| at!(here()=> *#passed = #param;));
    let (site, fallbacks) = (site(signature.host.ident.span()), emitter.fallbacks());
    // A short branch runs with no lane on, and takes a method of such a name for the runtime's own.
    let guard = crate::uses::CHEAP_METHODS.iter().any(|name| signature.host.ident == name).then(|| {
        at!(here()=>
            __rt::Mode::recount(&mut cx);
            if !__rt::Mode::alive(&cx) { return __rt::Value::blank(&cx); }
        )
    });
    // As a closure, the pullback costs little where it is not called.
    let body = at!(here()=>
        #fallbacks
        #guard
        __rt::Mode::enter_func(&mut cx, #site);
        if !__P::BACK {
            #first #body #(#copy_out)* #result
        } else {
            __rt::run(#[cfg_attr(not(debug_assertions), inline(always))] move || { #back })
        }
    );
    // A function that can reach a field is always inlined, so that the shapes of its indices fold.
    let forced =
        |attr: &syn::Attribute| attr.meta.to_token_stream().to_string().replace(' ', "") == "inline(always)";
    if signature.attrs.iter().any(forced)
        || signature.params.iter().any(|param| param.passing != Passing::Value)
    {
        return func(signature, Some(at!(here()=> #copy_in #body)));
    }
    let scoped = at!(here()=> let outer = cx; #copy_in __rt::Mode::body_scope(outer, #[inline(always)] move || { #body }));
    func(signature, Some(scoped))
}

/// The items without a body, for when there was an error.
pub fn stub(signature: &Signature) -> TokenStream {
    let never = at!(here()=> ::core::unreachable!());
    if signature.kind == Kind::Kernel || signature.check().is_err() {
        let Signature { attrs, vis, host, .. } = signature;
        return at!(here()=> #(#attrs)* #[allow(unused)] #vis #host { #never });
    }
    func(signature, Some(never))
}

/// A method that a trait leaves to its implementations.
pub fn required(signature: &Signature) -> TokenStream {
    let Signature { attrs, host, .. } = signature;
    match signature.check() {
        Ok(()) => func(signature, None),
        Err(errors) => {
            let errors = errors.into_compile_error();
            at!(here()=> #errors #(#attrs)* #host;)
        }
    }
}

fn kernel(
    signature: &Signature,
    function: &Function,
    adjoint: Option<&Adjoint>,
    body: TokenStream,
) -> TokenStream {
    let (host, output, passed) = (&signature.host, signature.output(), passed(signature));
    let generics =
        with_params(&host.generics, [parse_quote!(__X: __rt::Executor), parse_quote!(const __BACK: bool)]);
    let (clause, types) = (&host.generics.where_clause, signature.params.iter().map(|param| &param.ty));
    let types = types.map(|ty| at!(ty.span()=> __rt::V<#ty, __X::Serial>));
    let options = &signature.options;
    let run = |back: bool, dual: bool| {
        let stages = turbofish(&host.generics, at!(here()=> _, #back));
        let backend = match has_parallel(&function.body) {
            false => at!(here()=> portable),
            true if options.no_lanes || dual && options.derivatives_if.is_some() => {
                at!(here()=> scalar backend)
            }
            true => at!(here()=> backend),
        };
        let dispatch = if dual { at!(here()=> dispatch_dual) } else { at!(here()=> dispatch) };
        let call = |backend| at!(here()=> __rt::#dispatch!(#backend, __stages #stages, cx #(, &#passed)*));
        if !(options.sparse && has_parallel(&function.body)) {
            return call(backend);
        }
        let (sparse, dense) = (call(at!(here()=> sparse backend)), call(backend));
        at!(here()=> if __rt::Mode::task(cx).has_sparse() { #sparse } else { #dense })
    };
    let (grad, dual, forward) = (options.grad, options.dual, run(false, false));
    let launch = if grad || dual {
        let list = passed.iter().rev().fold(at!(here()=> ()), |rest, first| at!(here()=> (#first, #rest)));
        let wanted = [(true, false), (false, true), (true, true)]
            .into_iter()
            .filter(|v| (grad || !v.0) && (dual || !v.1));
        let guard = options.derivatives_if.as_ref().map(|wanted| at!(here()=> if const { #wanted }));
        let arms = wanted
            .map(|(back, dual)| (back, dual, run(back, dual)))
            .map(|(back, dual, run)| at!(here()=> (#back, #dual) #guard => #run,));
        at!(here()=> binder.launch_with_derivatives(#list, |backend, cx, variant, &#list| match (variant.back, variant.dual) {
            (false, false) => #forward,
            #(#arms)*
            _ => ::core::unreachable!(),
        }))
    } else {
        at!(here()=> binder.launch(|backend, cx| #forward))
    };
    let (replays_writes, reruns) =
        adjoint.map_or((false, false), |adjoint| (adjoint.replays_writes, adjoint.reruns));
    let (mut shared, mut paces) = (false, BTreeSet::new());
    walk(&function.body, &mut |stmt| {
        if let Stmt::Parallel(parallel) = stmt {
            shared |= !parallel.shared.is_empty();
            paces.insert(parallel.crossing.pace);
        }
    });
    // A loop that only gathers may be a short one along an edge, so it does not decide for others.
    let walks = paces.last() == Some(&Pace::Walks) || paces.iter().eq(&[Pace::Gathers]);
    let (is_bare, sparse) = (paces.iter().eq(&[Pace::Bare]), options.sparse);
    let abilities = at!(here()=> grad: #grad, dual: #dual, sparse: #sparse, replays_writes: #replays_writes, reruns: #reruns, shared: #shared, walks: #walks, is_bare: #is_bare,);
    let bind = bind(signature, abilities);
    let body = at!(here()=>
        fn __stages #generics(
            executor: __X,
            cx: &__X::Serial,
            #(#passed: &#types,)*
        ) -> __rt::V<#output, __X::Serial> #clause {
            #body
        }
        #bind
        #launch
    );
    host_function(signature, at!(here()=> #[track_caller]), body)
}

/// The generic twin of a `#[func]`, as its own body and its host function name it.
fn callee(Signature { host, kind, owner, .. }: &Signature) -> TokenStream {
    let (name, associated) = (&host.ident, associated_name(&host.ident));
    let arguments =
        turbofish(&host.generics, if *kind == Kind::Func { TokenStream::new() } else { at!(here()=> _, _) });
    match &owner.implements {
        _ if *kind == Kind::Func => at!(here()=> #name #arguments::run),
        Some(path) => at!(here()=> <Self as #path>::#associated #arguments),
        None => at!(here()=> Self::#associated #arguments),
    }
}

fn func(signature: &Signature, body: Option<TokenStream>) -> TokenStream {
    let Signature { vis, host, params, .. } = signature;
    let (name, output, passed, quiet, imports) =
        (&host.ident, signature.output(), passed(signature), quiet(), imports());
    let mutability: Vec<_> =
        params.iter().map(|p| (p.passing == Passing::Mutable).then(|| at!(here()=> mut))).collect();
    let types = params.iter().map(|param| &param.ty);
    let input = |((name, mutability), ty): (_, &syn::Type)| at!(ty.span()=> #name: &#mutability ::fieldloom::__private::V<#ty, __M>,);
    let each_input: Vec<_> = passed.iter().zip(&mutability).zip(types).map(input).collect();
    let inputs = at!(here()=> #(#each_input)*);
    let output = at!(output.span()=> ::fieldloom::__private::V<#output, __M>);
    let cfgs: Vec<_> = signature.attrs.iter().filter(|attr| attr.path().is_ident("cfg")).collect();
    let prefix =
        at!(here()=> #(#cfgs)* #[doc(hidden)] #quiet #[cfg_attr(not(debug_assertions), inline(always))] #vis);
    let how: [GenericParam; 2] =
        [parse_quote!(__M: ::fieldloom::__private::Mode), parse_quote!(__P: ::fieldloom::__private::Pass)];
    let (callee, clause) = (callee(signature), &host.generics.where_clause);

    let twin = if signature.kind == Kind::Func {
        let types = host.generics.type_params().map(|param| &param.ident);
        let (bare_params, as_type) = as_type::twin(signature);
        let (lifetimes, bounded): (Vec<_>, Vec<_>) =
            host.generics.params.iter().partition(|param| matches!(param, GenericParam::Lifetime(_)));
        let arguments = turbofish(&host.generics, TokenStream::new());
        // A braced struct lives only among types, so it can share the function's name, imports and turbofish.
        at!(here()=>
            #(#cfgs)* #[doc(hidden)] #[allow(non_camel_case_types, dead_code)]
            #vis struct #name<#(#bare_params),*> { types: ::core::marker::PhantomData<(#(fn(&#types),)*)> }
            #(#cfgs)* impl<#(#bounded),*> #name #arguments #clause {
                #prefix fn run<#(#lifetimes,)* #(#how),*>(cx: &__M, pass: __P, #inputs) -> #output { #imports #body }
            }
            #as_type
        )
    } else {
        let (associated, method) = (associated_name(name), method_name(name));
        let generics = with_params(&host.generics, how);
        // A trait provides this once for all its implementations.
        let method = host.receiver().filter(|_| signature.owner.implements.is_none()).map(|_| {
            let (this, others, more) = (&passed[0], &passed[1..], &each_input[1..]);
            let (input, opened) = match params[0].passing {
                Passing::Mutable => (
                    at!(here()=> mut #this: impl ::fieldloom::__private::Lend<Self, __M>,),
                    at!(here()=> #this.open()),
                ),
                _ => (each_input[0].clone(), this.to_token_stream()),
            };
            at!(here()=>
                #prefix fn #method #generics(self, cx: &__M, pass: __P, #input #(#more)*) -> #output #clause {
                    ::fieldloom::__private::discard(self);
                    #callee(cx, pass, #opened, #(#others),*)
                }
            )
        });
        let head = at!(here()=> fn #associated #generics(cx: &__M, pass: __P, #inputs) -> #output #clause);
        let Some(body) = body else {
            let attrs = &signature.attrs;
            return at!(here()=> #(#attrs)* #host; #(#cfgs)* #[doc(hidden)] #quiet #head; #method);
        };
        at!(here()=> #prefix #head { #imports #body } #method)
    };

    let lent = params.iter().zip(&passed).filter(|(param, _)| param.passing == Passing::Mutable);
    let unbind = lent.map(|(Param { name, .. }, value)| at!(here()=> __rt::Arg::unbind(#name, #value);));
    let bind = bind(signature, TokenStream::new());
    let call = at!(here()=>
        #bind
        let result = binder.call(|cx| #callee(cx, "", #(&#mutability #passed),*));
        #(#unbind)*
        result
    );
    let inline =
        (!signature.attrs.iter().any(|attr| attr.path().is_ident("inline"))).then(|| at!(here()=> #[inline]));
    // A tape names the line that gave it a field.
    let tracked =
        params.iter().any(|param| param.passing != Passing::Value).then(|| at!(here()=> #[track_caller]));
    // A function that only kernels call is used through its twin.
    let host = host_function(signature, at!(here()=> #inline #tracked #[allow(dead_code)]), call);
    at!(here()=> #host #twin)
}
