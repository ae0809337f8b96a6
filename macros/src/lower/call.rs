//! Calls of `#[func]`s, associated functions and methods.

use quote::quote;
use syn::spanned::Spanned;
use syn::{Expr as Syntax, Ident, Result};

use super::expr::is_integer_type;
use super::literal::{Hint, Number, number};
use super::loops::ndrange_call;
use super::{Lower, bare, only_inert, refuse};
use crate::ir::{Argument, Callee, Expr, Var};
use crate::signature::Kind;

/// Methods whose arguments have the scalar type of their receiver, so that `x.max(0)` works for a float.
const LIKE_RECEIVER: &[&str] = &[
    "min",
    "max",
    "clamp",
    "powf",
    "log",
    "atan2",
    "hypot",
    "copysign",
    "mul_add",
    "rem_euclid",
    "div_euclid",
    "wrapping_add",
    "wrapping_sub",
    "wrapping_mul",
    "saturating_add",
    "saturating_sub",
    "saturating_mul",
    "abs_diff",
    "div_ceil",
    "is_multiple_of",
    "extend",
];

/// Methods that ask about a field or list without reading a cell.
const ABOUT_FIELDS: &[&str] = &["extent", "range", "contains", "indices", "interior", "len", "is_empty"];

const ITERATOR_METHODS: &[&str] =
    &["iter", "iter_mut", "into_iter", "map", "filter", "zip", "enumerate", "fold"];

fn is_number_type(name: &Ident) -> bool {
    name == "f32" || name == "f64" || is_integer_type(&name.to_string())
}

impl Lower<'_> {
    fn arguments(&mut self, args: &[&Syntax], hint: Hint) -> Result<Vec<Argument>> {
        let root = |this: &Self, arg: &Syntax| this.binding(arg).map(|binding| binding.place.root);
        let mut arguments = Vec::new();
        for &arg in args {
            // The macro cannot see whether a `&mut` name is wanted as `&`. Named twice, it can only be.
            let twice = root(self, arg).is_some()
                && args.iter().filter(|other| root(self, other) == root(self, arg)).count() > 1;
            arguments.push(match self.borrow(arg)? {
                Some(binding) if binding.writable && !(twice && binding.place.steps.is_empty()) => {
                    Argument::Mutable(binding.place)
                }
                Some(binding) => Argument::Shared(binding.place),
                None => Argument::Value(self.value(arg, hint)?),
            });
        }
        Ok(arguments)
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall, hint: Hint) -> Result<Var> {
        only_inert(&call.attrs)?;
        let (span, args) = (call.span(), call.args.iter().collect::<Vec<_>>());
        if let Some((path, ranges)) = ndrange_call(call)? {
            return self.grid(span, path, &ranges);
        }
        let path = match bare(&call.func) {
            Syntax::Path(path) if self.binding(&call.func).is_none() => path,
            other => return refuse(other, "a kernel can call a `#[func]` only by its name"),
        };
        let segments: Vec<_> = path.path.segments.iter().collect();
        let name = &segments[segments.len() - 1].ident;
        let owner = segments.len().checked_sub(2).map(|k| &segments[k].ident);
        if owner.is_none() && self.signature.kind == Kind::Func && *name == self.signature.host.ident {
            return refuse(
                name,
                "a `#[func]` cannot call itself, since lanes have no call stack; use a loop",
            );
        }
        if let Some(ty) = owner.filter(|&ty| is_number_type(ty) || self.is_type_parameter(ty)) {
            return self.number_function(call, ty, name, &args);
        }
        let associated =
            path.qself.is_some() || owner.is_some_and(|ty| ty.to_string().starts_with(char::is_uppercase));
        let callee =
            if associated { Callee::Associated(path.clone()) } else { Callee::Func(path.path.clone()) };
        let arguments = if !associated && ["vec2", "vec3", "vec4"].iter().any(|vec| name == vec) {
            // These are generic, so their literals get no type from the signature.
            let hint = if let Hint::Like(_) = hint { Hint::Free } else { hint };
            self.alike(args, hint)?.into_iter().map(Argument::Value).collect()
        } else {
            self.arguments(&args, Hint::Argument)?
        };
        Ok(self.define(span, Expr::Call(callee, arguments)))
    }

    fn is_type_parameter(&self, name: &Ident) -> bool {
        self.signature.host.generics.type_params().any(|param| param.ident == *name)
    }

    /// `f32::max(a, b)` and the like, which are the methods under another spelling.
    fn number_function(
        &mut self,
        call: &syn::ExprCall,
        ty: &Ident,
        name: &Ident,
        args: &[&Syntax],
    ) -> Result<Var> {
        let Some((first, rest)) = args.split_first() else {
            return refuse(
                call,
                format!("kernels have no `{ty}::{name}()`; use a constant such as `{ty}::MAX`"),
            );
        };
        if let Some(op) = ["from", "from_bits"].into_iter().find(|op| name == op && rest.is_empty()) {
            let operand = self.value(first, Hint::Plain)?;
            return Ok(self.define(call.span(), Expr::Op(op, quote!(#ty, _), vec![operand])));
        }
        let receiver = self.value(first, Hint::Inferred)?;
        let receiver = self.typed(receiver, syn::parse_quote!(#ty));
        self.method(call.span(), Callee::Method(name.clone(), None), Argument::Value(receiver), rest)
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Var> {
        only_inert(&call.attrs)?;
        let (name, args) = (call.method.to_string(), call.args.iter().collect::<Vec<_>>());
        if ITERATOR_METHODS.contains(&&*name) {
            return refuse(&call.method, "kernels have no iterators; loop over a range, and index");
        }
        if name == "fetch_add" {
            let [value] = args[..] else {
                return refuse(call, "`fetch_add` takes one value, and no ordering");
            };
            let place = self.writable_place(&call.receiver)?;
            if !place.reaches_field(&self.vars) {
                return refuse(&call.receiver, "`fetch_add` needs a cell of a field; for a local, use `+=`");
            }
            let value = self.value(value, Hint::Inferred)?;
            return Ok(self.define(call.span(), Expr::FetchAdd(place, value)));
        }
        let callee = Callee::Method(call.method.clone(), call.turbofish.clone());
        if let ("min" | "max", Some(Number::Float(_) | Number::Int(_)), [other]) =
            (&*name, number(&call.receiver), &args[..])
        {
            let other = Argument::Value(self.value(other, Hint::Free)?);
            return self.method(call.span(), callee, other, &[&call.receiver]);
        }
        let receiver = if ABOUT_FIELDS.contains(&&*name) && self.is_place(&call.receiver) {
            let place = self.place(&call.receiver)?;
            // The length of an array is in its type, so it is known even while the array is being reduced.
            if name == "len" && !self.vars[place.root].borrowed {
                Argument::Value(self.define(place.span, Expr::Sample(place)))
            } else {
                Argument::Shared(place)
            }
        } else {
            Argument::Value(self.value(&call.receiver, Hint::Free)?)
        };
        self.method(call.span(), callee, receiver, &args)
    }

    fn method(
        &mut self,
        span: proc_macro2::Span,
        callee: Callee,
        receiver: Argument,
        args: &[&Syntax],
    ) -> Result<Var> {
        let hint = match (&callee, &receiver) {
            (Callee::Method(name, _), &Argument::Value(receiver))
                if LIKE_RECEIVER.iter().any(|like| name == like) =>
            {
                Hint::Like(receiver)
            }
            _ => Hint::Argument,
        };
        let mut arguments = vec![receiver];
        arguments.extend(self.arguments(args, hint)?);
        Ok(self.define(span, Expr::Call(callee, arguments)))
    }
}
