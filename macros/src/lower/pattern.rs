//! Patterns: what they test, and what they bind.

use proc_macro2::{Ident, Span};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Pat, Result};

use super::literal::Hint;
use super::{Lower, refuse};
use crate::ir::{Check, Expr, Place, Step, Stmt, Var};

/// A name in a pattern is a constant if it is spelt like one: the macro cannot look it up.
fn is_constant(name: &Ident) -> bool {
    name.to_string().starts_with(|first: char| first.is_uppercase())
}

impl Lower<'_> {
    pub(super) fn tuple_parts(&mut self, value: Var, count: usize, span: Span) -> Vec<Var> {
        self.out.push(Stmt::Check(value, Check::Tuple(count), span));
        (0..count).map(|k| self.tuple_member(value, k, span)).collect()
    }

    fn tuple_member(&mut self, value: Var, k: usize, span: Span) -> Var {
        let member = Step::Member(syn::Member::Unnamed(syn::Index { index: k as u32, span }));
        self.define(span, Expr::Read(Place { root: value, steps: vec![member], span }))
    }

    pub(super) fn array_parts(&mut self, value: Var, count: usize, span: Span) -> Vec<Var> {
        let parts = self.define(span, Expr::Parts(value, count));
        (0..count).map(|k| self.define(span, Expr::Op("from_start", quote!(#k, _), vec![parts]))).collect()
    }

    /// The patterns inside a tuple or slice pattern, each with its part of `value`.
    fn split<'p>(&mut self, pattern: &'p Pat, value: Var) -> Result<Vec<(&'p Pat, Var)>> {
        let span = pattern.span();
        let inner: Vec<_> = match pattern {
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                elems.iter().collect()
            }
            _ => Vec::new(),
        };
        let rest = inner.iter().position(|pattern| matches!(pattern, Pat::Rest(_)));
        let parts = match (pattern, rest) {
            (Pat::Tuple(_), None) => self.tuple_parts(value, inner.len(), span),
            (Pat::Tuple(_), Some(at)) if at + 1 == inner.len() => {
                (0..at).map(|k| self.tuple_member(value, k, span)).collect()
            }
            (Pat::Tuple(_), Some(at)) => {
                return refuse(inner[at], "in a tuple, `..` must come last; write `_`s");
            }
            (_, None) => self.array_parts(value, inner.len(), span),
            (_, Some(at)) => {
                let leading = (0..at).map(|k| ("from_start", k));
                let places = leading.chain((0..inner.len() - at - 1).rev().map(|back| ("from_end", back)));
                places.map(|(end, k)| self.define(span, Expr::Op(end, quote!(#k, _), vec![value]))).collect()
            }
        };
        Ok(inner.into_iter().filter(|pattern| !matches!(pattern, Pat::Rest(_))).zip(parts).collect())
    }

    /// Binds a pattern that cannot fail.
    pub(super) fn bind(&mut self, pattern: &Pat, value: Var) -> Result<()> {
        match self.pattern(pattern, value, false)? {
            None => Ok(()),
            Some(_) => refuse(pattern, "this pattern can fail to match; use `match`"),
        }
    }

    /// Binds the names of a pattern, and gives whether it matches unless it always does.
    pub(super) fn pattern(&mut self, pattern: &Pat, value: Var, refutable: bool) -> Result<Option<Var>> {
        let span = pattern.span();
        match pattern {
            Pat::Wild(_) => Ok(None),
            Pat::Paren(syn::PatParen { pat, .. }) => self.pattern(pat, value, refutable),
            Pat::Ident(name) if name.by_ref.is_some() => {
                refuse(name.by_ref, "kernels have no `ref`; bind the value")
            }
            Pat::Ident(name) if refutable && is_constant(&name.ident) => self.equals(value, &name.ident),
            Pat::Ident(name) => {
                self.declare(
                    &name.ident,
                    name.mutability.is_some(),
                    None,
                    Expr::Read(Place::whole(value, span)),
                );
                name.subpat.as_ref().map_or(Ok(None), |(_, inner)| self.pattern(inner, value, refutable))
            }
            Pat::Lit(_) | Pat::Path(_) => self.equals(value, pattern),
            Pat::Range(range) => {
                let upper = if let syn::RangeLimits::Closed(_) = range.limits { "le" } else { "lt" };
                let mut tests = Vec::new();
                for (name, bound) in [("ge", &range.start), (upper, &range.end)] {
                    if let Some(bound) = bound {
                        let bound = self.value(bound, Hint::Like(value))?;
                        tests.push(self.op(span, name, [value, bound]));
                    }
                }
                Ok(self.combine(span, "bitand", tests))
            }
            Pat::Tuple(_) | Pat::Slice(_) => {
                let mut tests = Vec::new();
                for (inner, part) in self.split(pattern, value)? {
                    tests.extend(self.pattern(inner, part, refutable)?);
                }
                Ok(self.combine(span, "bitand", tests))
            }
            Pat::Or(or) => self.either(&or.cases.iter().collect::<Vec<_>>(), value, refutable),
            _ => refuse(
                pattern,
                "a pattern in a kernel is made of names, numbers, constants, ranges, tuples and arrays",
            ),
        }
    }

    /// The sides of `|`. A name takes its value from the first side that matches.
    fn either(&mut self, cases: &[&Pat], value: Var, refutable: bool) -> Result<Option<Var>> {
        let (outer, span) = (self.names.len(), cases[0].span());
        let first = self.pattern(cases[0], value, refutable)?;
        if cases.len() > 1 && self.names.len() > outer {
            self.alternative = Some(span);
        }
        let Some(first) = first.filter(|_| cases.len() > 1) else { return Ok(first) };
        let bound = self.names.split_off(outer);
        let rest = self.either(&cases[1..], value, refutable)?;
        let others = self.names.split_off(outer);
        for (name, _) in bound.iter().chain(&others) {
            if ![&bound, &others].iter().all(|side| side.iter().any(|(other, _)| other == name)) {
                return refuse(name, format!("`{name}` must be bound on every side of `|`"));
            }
        }
        for (name, binding) in bound {
            let other = others.iter().filter(|(other, _)| *other == name).map(|(_, other)| other.place.root);
            let operands = [first, binding.place.root].into_iter().chain(other).collect();
            self.declare(&name, binding.writable, None, Expr::Op("choose", quote!(), operands));
        }
        Ok(rest.map(|rest| self.op(span, "bitor", [first, rest])))
    }

    fn equals(&mut self, value: Var, constant: &impl ToTokens) -> Result<Option<Var>> {
        let other = self.value(&syn::parse2(constant.to_token_stream())?, Hint::Like(value))?;
        Ok(Some(self.op(constant.span(), "eq", [value, other])))
    }

    fn combine(&mut self, span: Span, name: &'static str, tests: Vec<Var>) -> Option<Var> {
        tests.into_iter().reduce(|a, b| self.op(span, name, [a, b]))
    }
}
