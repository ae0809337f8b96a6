//! Calls of `#[func]`s, associated functions and methods.

use quote::quote;
use syn::spanned::Spanned;
use syn::{Expr as Syntax, Ident, Result};

use super::expr::is_integer_type;
use super::literal::{Hint, Number, number};
use super::loops::ndrange_call;
use super::record::is_constructor;
use super::{HEAP_TYPES, Lower, NO_HEAP, bare, only_inert, refuse};
use crate::ir::{Argument, Callee, Expr, Place, Step, Stmt, Var, walk_mut};
use crate::methods::{
    ABOUT_FIELDS, ITERATOR_METHODS, LIKE_RECEIVER, OF_NUMBERS, OF_VECTORS, is_among, is_built_in,
};
use crate::signature::Kind;

const RECURSION: &str =
    "a function in the kernel language cannot call itself, since lanes have no call stack; use a loop";

fn is_number_type(name: &Ident) -> bool {
    name == "f32" || name == "f64" || is_integer_type(&name.to_string())
}

/// Whether two places may share a part.
fn overlap(a: &Place, b: &Place) -> bool {
    let apart = |pair: (&Step, &Step)| match pair {
        (Step::Member(a) | Step::Variant(_, a), Step::Member(b) | Step::Variant(_, b)) => a != b,
        _ => false,
    };
    a.root == b.root && !a.steps.iter().zip(&b.steps).any(apart)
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
            // Most likely a closure, which has been reported.
            Syntax::Path(_) if self.errors.count() > 0 => return Ok(self.unset(span, None)),
            other => return refuse(other, "a kernel can call a `#[func]` only by its name"),
        };
        let segments: Vec<_> = path.path.segments.iter().collect();
        let name = &segments[segments.len() - 1].ident;
        let owner = segments.len().checked_sub(2).map(|k| &segments[k].ident);
        let own_type = self.signature.owner.ty.as_ref().map(super::text);
        let is_self = |ty: &Ident| ty == "Self" || own_type.is_some_and(|own| *ty == own);
        let is_own = match self.signature.kind {
            Kind::Method => owner.is_some_and(is_self) && self.signature.owner.implements.is_none(),
            Kind::Func | Kind::Kernel => owner.is_none(),
        };
        if is_own && *name == self.signature.host.ident {
            return refuse(name, RECURSION);
        }
        if owner.is_some_and(|ty| is_among(ty, HEAP_TYPES)) {
            return refuse(path, NO_HEAP);
        }
        if path.qself.is_none() && is_constructor(&path.path) {
            return self.constructor(call, &path.path, hint);
        }
        let is_numeric = is_among(name, OF_NUMBERS) || name == "from" || name == "from_bits";
        if let Some(ty) =
            owner.filter(|&ty| is_number_type(ty) || is_numeric && self.signature.is_type_parameter(ty))
        {
            return self.number_function(call, ty, name, &args);
        }
        if owner.is_some() && name == "default" && args.is_empty() {
            // It takes nothing, so it is a constant in all but name.
            return Ok(self.define(span, Expr::Constant(quote!(#call))));
        }
        let callee = Callee::of_path(path);
        let arguments =
            if matches!(callee, Callee::Func(_)) && ["vec2", "vec3", "vec4"].iter().any(|vec| name == vec) {
                // These are generic, so their literals get no type from the signature.
                let hint = if let Hint::Like(_) = hint { Hint::Free } else { hint };
                self.alike(args, hint)?.into_iter().map(Argument::Value).collect()
            } else {
                self.arguments(&args, Hint::Argument)?
            };
        Ok(self.define(span, Expr::Call(callee, arguments)))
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
        if is_among(&call.method, ITERATOR_METHODS) {
            return refuse(&call.method, "kernels have no iterators; loop over a range, and index");
        }
        if let Some(closure) = args.iter().find(|arg| matches!(bare(arg), Syntax::Closure(_))) {
            return refuse(
                closure,
                "kernels have no closures or iterator adapters; use a loop, `match` or a `#[func]`",
            );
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
        if let ("expect", [text @ Syntax::Lit(syn::ExprLit { lit: syn::Lit::Str(_), .. })]) =
            (&*name, &args[..])
        {
            return self.expect(call, text);
        }
        let on_self = matches!(bare(&call.receiver), Syntax::Path(path) if path.path.is_ident("self"));
        if on_self && call.method == self.signature.host.ident && self.signature.owner.implements.is_none() {
            return refuse(&call.method, RECURSION);
        }
        let callee = Callee::Method(call.method.clone(), call.turbofish.clone());
        if let ("min" | "max", Some(Number::Float(_) | Number::Int(_)), [other]) =
            (&*name, number(&call.receiver), &args[..])
        {
            let other = Argument::Value(self.value(other, Hint::Free)?);
            return self.method(call.span(), callee, other, &[&call.receiver]);
        }
        let receiver = self.receiver(call)?;
        self.method(call.span(), callee, receiver, &args)
    }

    /// A receiver is lent wherever the method could be one that takes `&mut self`.
    fn receiver(&mut self, call: &syn::ExprMethodCall) -> Result<Argument> {
        let (expr, name) = (&*call.receiver, &call.method);
        if let Syntax::Reference(syn::ExprReference { mutability: Some(_), .. }) = bare(expr)
            && let Some(reference) = self.borrow(expr)?
        {
            return Ok(Argument::Lent(reference.place));
        }
        let (is_numeric, of_vectors) = (is_among(name, OF_NUMBERS), is_among(name, OF_VECTORS));
        if !self.is_place(expr) {
            let value = self.value(expr, Hint::Free)?;
            let by_value = is_numeric || of_vectors || is_among(name, ABOUT_FIELDS);
            return Ok(if by_value {
                Argument::Value(value)
            } else {
                Argument::Lent(Place::whole(value, expr.span()))
            });
        }
        let super::Binding { place, writable, .. } = self.owned_place(expr)?;
        let borrowed = self.vars[place.root].borrowed;
        Ok(if is_among(name, ABOUT_FIELDS) {
            Argument::Shared(place)
        } else if is_numeric || of_vectors && place.reaches_field(&self.vars) || !writable && !borrowed {
            Argument::Value(self.define(place.span, Expr::Read(place)))
        } else if writable {
            Argument::Lent(place)
        } else {
            Argument::Shared(place)
        })
    }

    /// Keeps the statements from `start` on, which work out a method's arguments, from changing its receiver, and
    /// says whether they do all the same. In `p.advance(p.speed())` either method could take `&mut self`. It is
    /// mostly the outer one, so the inner calls only borrow, and rustc refuses one that needs more.
    fn reserve(&mut self, receiver: &Place, start: usize, callee: &Callee) -> bool {
        let (borrowed, mut changed) = (self.vars[receiver.root].borrowed, false);
        walk_mut(&mut self.out[start..], &mut |stmt| match stmt {
            Stmt::Assign(place, _) | Stmt::Update(place, ..) => changed |= overlap(place, receiver),
            Stmt::Let(_, _, Expr::Call(_, arguments)) => {
                for argument in arguments {
                    // A parameter that is `&mut` is passed on as such even where `&` is wanted.
                    let (place, may_only_read) = match argument {
                        Argument::Lent(place) => (place, true),
                        Argument::Mutable(place) => (place, borrowed),
                        _ => continue,
                    };
                    if overlap(place, receiver) && may_only_read && !is_built_in(callee) {
                        *argument = Argument::Shared(place.clone());
                    } else {
                        changed |= overlap(place, receiver);
                    }
                }
            }
            _ => {}
        });
        changed
    }

    pub(super) fn method(
        &mut self,
        span: proc_macro2::Span,
        callee: Callee,
        receiver: Argument,
        args: &[&Syntax],
    ) -> Result<Var> {
        let hint = match (&callee, &receiver) {
            (Callee::Method(name, _), &Argument::Value(receiver)) if is_among(name, LIKE_RECEIVER) => {
                Hint::Like(receiver)
            }
            _ => Hint::Argument,
        };
        let start = self.out.len();
        let rest = self.arguments(args, hint)?;
        let receiver = match receiver {
            // As in Rust, a receiver is read before the arguments can change it.
            Argument::Lent(place) if self.reserve(&place, start, &callee) => {
                let before = self.temporary(place.span);
                self.out.insert(start, Stmt::Let(before, None, Expr::Read(place)));
                Argument::Value(before)
            }
            receiver => receiver,
        };
        let arguments = [receiver].into_iter().chain(rest).collect();
        Ok(self.define(span, Expr::Call(callee, arguments)))
    }
}
