//! Patterns: what they test, and what they bind.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr as Syntax, Member, Pat, Result};

use super::literal::Hint;
use super::place::Binding;
use super::record::{is_camel_case, is_surely_variant};
use super::{Lower, refuse};
use crate::ir::{Check, Expr, Place, Step, Stmt, Var};

/// A name in a pattern is a constant or a variant if it is spelt like one: the macro cannot look it up.
fn is_constant(name: &syn::PatIdent) -> bool {
    let plain = name.by_ref.is_none() && name.mutability.is_none() && name.subpat.is_none();
    plain && name.ident.to_string().starts_with(|first: char| first.is_uppercase())
}

/// A pattern as rustc checks it against a place of the host's type: it binds nothing and expects no `&`.
pub fn skeleton(pattern: &Pat) -> Pat {
    struct Unbind;
    impl VisitMut for Unbind {
        fn visit_pat_mut(&mut self, pattern: &mut Pat) {
            visit_mut::visit_pat_mut(self, pattern);
            *pattern = match &*pattern {
                Pat::Reference(syn::PatReference { pat, .. }) => (**pat).clone(),
                Pat::Ident(syn::PatIdent { subpat: Some((_, pat)), .. }) => (**pat).clone(),
                Pat::Ident(name) if !is_constant(name) => syn::parse_quote_spanned!(name.span()=> _),
                _ => return,
            };
        }

        fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
            self.visit_pat_mut(&mut field.pat);
            field.colon_token.get_or_insert_default();
        }
    }
    let mut pattern = pattern.clone();
    Unbind.visit_pat_mut(&mut pattern);
    pattern
}

/// The names that a pattern binds.
pub fn names(pattern: &Pat) -> Vec<Ident> {
    struct Collect(Vec<Ident>);
    impl VisitMut for Collect {
        fn visit_pat_ident_mut(&mut self, name: &mut syn::PatIdent) {
            self.0.push(name.ident.clone());
        }
    }
    let mut found = Collect(Vec::new());
    found.visit_pat_mut(&mut pattern.clone());
    found.0
}

pub fn binds(pattern: &Pat) -> bool {
    names(pattern).iter().any(|name| !name.to_string().starts_with(char::is_uppercase))
}

pub fn has_ref(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        proc_macro2::TokenTree::Ident(word) => word == "ref",
        proc_macro2::TokenTree::Group(group) => has_ref(group.stream()),
        _ => false,
    })
}

fn position(k: usize, span: Span) -> Member {
    Member::Unnamed(syn::Index { index: k as u32, span })
}

/// The patterns in a tuple that come before its `..`, which must be last, and whether there is one.
fn before_rest<'p>(inner: impl IntoIterator<Item = &'p Pat>) -> Result<(Vec<&'p Pat>, bool)> {
    let mut inner: Vec<_> = inner.into_iter().collect();
    let open = inner.pop_if(|last| matches!(last, Pat::Rest(_))).is_some();
    match inner.iter().find(|pattern| matches!(pattern, Pat::Rest(_))) {
        Some(rest) => refuse(rest, "in a tuple, `..` must come last; write `_`s"),
        None => Ok((inner, open)),
    }
}

impl Binding {
    /// Whether a pattern may bind names that write to this.
    pub(super) fn may_lend(&self, pattern: &impl ToTokens) -> bool {
        self.writable && (self.is_reference || has_ref(pattern.to_token_stream()))
    }

    fn step(&self, step: Step, span: Span) -> Self {
        let mut part = self.clone();
        part.place.steps.push(step);
        part.place.span = span;
        part
    }
}

impl Lower<'_> {
    /// What some patterns are matched against. It is read once, unless a pattern may refer to a part of it.
    pub(super) fn subject(&mut self, expr: &Syntax, patterns: &[&Pat]) -> Result<Binding> {
        if let Some(reference) = self.borrow(expr)? {
            return Ok(reference);
        }
        if self.is_place(expr) && patterns.iter().any(|pattern| has_ref(pattern.to_token_stream())) {
            return self.owned_place(expr);
        }
        let value = self.value(expr, Hint::Free)?;
        Ok(Binding::variable(value, expr.span(), false))
    }

    /// The value at a place, which stays as it is while a pattern looks at it.
    fn look(&mut self, place: &Place) -> Var {
        match place.steps.is_empty() && self.vars[place.root].name.is_none() {
            true => place.root,
            false => self.define(place.span, Expr::Read(place.clone())),
        }
    }

    /// Has rustc check the type at a place, without reading it.
    pub(super) fn check(&mut self, place: &Place, check: Check, span: Span) {
        let sample = self.define(span, Expr::Sample(place.clone()));
        self.out.push(Stmt::Check(sample, check, span));
    }

    pub(super) fn tuple_parts(&mut self, value: Var, count: usize, span: Span) -> Vec<Var> {
        self.out.push(Stmt::Check(value, Check::Tuple(count), span));
        let member = |k| Place { root: value, steps: vec![Step::Member(position(k, span))], span };
        (0..count).map(|k| self.define(span, Expr::Read(member(k)))).collect()
    }

    pub(super) fn array_parts(&mut self, value: Var, count: usize, span: Span) -> Vec<Var> {
        let parts = self.define(span, Expr::Parts(value, count));
        (0..count).map(|k| self.define(span, Expr::Op("from_start", quote!(#k, _), vec![parts]))).collect()
    }

    /// The patterns inside a slice pattern, each with its part. That is a copy unless it may be written.
    fn items<'p>(&mut self, slice: &'p syn::PatSlice, subject: &Binding) -> Vec<(&'p Pat, Binding)> {
        let (span, count, lends) = (slice.span(), slice.elems.len(), subject.may_lend(slice));
        // The parts of a sample serve only to have rustc check the length.
        let value = if lends {
            self.define(span, Expr::Sample(subject.place.clone()))
        } else {
            self.look(&subject.place)
        };
        let rest = slice.elems.iter().position(|pattern| matches!(pattern, Pat::Rest(_)));
        let parts = match rest {
            None => self.array_parts(value, count, span),
            Some(at) => {
                let leading = (0..at).map(|k| ("from_start", k));
                let places = leading.chain((0..count - at - 1).rev().map(|back| ("from_end", back)));
                places.map(|(end, k)| self.define(span, Expr::Op(end, quote!(#k, _), vec![value]))).collect()
            }
        };
        let inner = slice.elems.iter().enumerate().filter(|(_, pattern)| !matches!(pattern, Pat::Rest(_)));
        let mut item = |k: usize| {
            let index = if rest.is_some_and(|rest| rest < k) {
                let (length, back) = (self.define(span, Expr::Length(Place::whole(value, span))), count - k);
                let back = self.define(span, Expr::Constant(quote!(#back)));
                self.op(span, "sub", [length, back])
            } else {
                self.define(span, Expr::Constant(quote!(#k)))
            };
            subject.step(Step::Index { index, of: super::text(slice), span }, span)
        };
        let part =
            |((k, inner), copy)| (inner, if lends { item(k) } else { Binding::variable(copy, span, false) });
        inner.zip(parts).map(part).collect()
    }

    pub(super) fn bind(&mut self, pattern: &Pat, value: Var) -> Result<()> {
        self.bind_to(pattern, &Binding::variable(value, pattern.span(), false))
    }

    /// Binds a pattern that must not fail, which rustc checks.
    pub(super) fn bind_to(&mut self, pattern: &Pat, subject: &Binding) -> Result<()> {
        if self.pattern(pattern, subject, false)?.is_some() {
            self.check(&subject.place, Check::Let(skeleton(pattern).into_token_stream()), pattern.span());
        }
        Ok(())
    }

    /// Binds the names of a pattern, and gives whether it matches unless it always does.
    pub(super) fn pattern(
        &mut self,
        pattern: &Pat,
        subject: &Binding,
        refutable: bool,
    ) -> Result<Option<Var>> {
        let span = pattern.span();
        match pattern {
            Pat::Wild(_) => Ok(None),
            Pat::Paren(syn::PatParen { pat, .. }) => self.pattern(pat, subject, refutable),
            Pat::Reference(syn::PatReference { pat, .. }) => {
                self.pattern(pat, &Binding { is_reference: false, ..subject.clone() }, refutable)
            }
            // No local can share its name with a constant, so a local's name binds anew.
            Pat::Ident(name)
                if is_constant(name)
                    && (refutable || name.ident == "None")
                    && self.lookup(&name.ident).is_none() =>
            {
                self.named_constant(&name.ident.clone().into(), subject)
            }
            Pat::Ident(name) => {
                if refutable {
                    // Rustc refuses this if the name is a constant or a variant after all.
                    let ident = &name.ident;
                    self.out.push(Stmt::Check(subject.place.root, Check::Let(quote!(ref #ident)), span));
                }
                self.name(name, subject)?;
                name.subpat.as_ref().map_or(Ok(None), |(_, inner)| self.pattern(inner, subject, refutable))
            }
            Pat::Path(path) if path.qself.is_none() => self.named_constant(&path.path, subject),
            Pat::Lit(_) | Pat::Path(_) => self.equals(subject, pattern),
            Pat::Range(range) => {
                let upper = if let syn::RangeLimits::Closed(_) = range.limits { "le" } else { "lt" };
                let (value, mut tests) = (self.look(&subject.place), Vec::new());
                for (name, bound) in [("ge", &range.start), (upper, &range.end)] {
                    if let Some(bound) = bound {
                        let bound = self.value(bound, Hint::Like(value))?;
                        tests.push(self.op(span, name, [value, bound]));
                    }
                }
                Ok(self.all(span, tests))
            }
            Pat::Tuple(tuple) => {
                let (inner, open) = before_rest(&tuple.elems)?;
                if !open {
                    self.check(&subject.place, Check::Tuple(inner.len()), span);
                }
                let part = |(k, inner)| (inner, subject.step(Step::Member(position(k, span)), span));
                self.each(inner.into_iter().enumerate().map(part).collect(), None, refutable)
            }
            Pat::Slice(slice) => {
                let parts = self.items(slice, subject);
                self.each(parts, None, refutable)
            }
            Pat::TupleStruct(record) => {
                let inner = before_rest(&record.elems)?.0.into_iter().enumerate();
                let members = inner.map(|(k, inner)| (position(k, inner.span()), inner)).collect();
                self.record_pattern(pattern, &record.path, members, subject, refutable)
            }
            Pat::Struct(record) => {
                let members = record.fields.iter().map(|field| (field.member.clone(), &*field.pat)).collect();
                self.record_pattern(pattern, &record.path, members, subject, refutable)
            }
            Pat::Or(or) => self.either(&or.cases.iter().collect::<Vec<_>>(), subject),
            _ => refuse(
                pattern,
                "a pattern in a kernel is made of names, numbers, constants, ranges, tuples, arrays, structs and \
                 variants",
            ),
        }
    }

    fn name(&mut self, name: &syn::PatIdent, subject: &Binding) -> Result<()> {
        let mutable = name.mutability.is_some();
        let place = Place { span: name.span(), ..subject.place.clone() };
        if name.by_ref.is_some() && mutable && !subject.writable {
            return refuse(
                name,
                "this cannot be changed; match on a `mut` local, or on a `&mut` field's cell",
            );
        }
        if name.by_ref.is_some() || subject.is_reference && !mutable {
            let writable = subject.writable && (name.by_ref.is_none() || mutable);
            self.declare_reference(&name.ident, Binding::reference(place, writable));
        } else {
            self.declare(&name.ident, mutable, None, Expr::Read(place));
        }
        Ok(())
    }

    /// Matches the parts of something that has passed the test `first`.
    fn each(
        &mut self,
        parts: Vec<(&Pat, Binding)>,
        first: Option<Var>,
        refutable: bool,
    ) -> Result<Option<Var>> {
        let mut all = first;
        for (inner, part) in parts {
            let test = self.pattern(inner, &part, refutable)?;
            all = self.all(inner.span(), all.into_iter().chain(test).collect());
        }
        Ok(all)
    }

    fn record_pattern(
        &mut self,
        whole: &Pat,
        path: &syn::Path,
        members: Vec<(Member, &Pat)>,
        subject: &Binding,
        refutable: bool,
    ) -> Result<Option<Var>> {
        // Rustc checks that the members are all there. What is inside them is checked when its turn comes.
        let mut shallow = whole.clone();
        let hide = |inner: &mut Pat| match inner {
            Pat::Rest(_) => {}
            _ => *inner = syn::parse_quote!(_),
        };
        match &mut shallow {
            Pat::Struct(record) => record.fields.iter_mut().for_each(|field| hide(&mut field.pat)),
            Pat::TupleStruct(record) => record.elems.iter_mut().for_each(hide),
            _ => {}
        }
        let (shallow, span) = (skeleton(&shallow).into_token_stream(), whole.span());
        let by_variant = refutable || is_surely_variant(path);
        let test = if by_variant {
            let value = self.look(&subject.place);
            Some(self.define(span, Expr::Is(value, shallow)))
        } else {
            self.check(&subject.place, Check::Let(shallow), span);
            None
        };
        let part = |(member, inner): (Member, _)| {
            let span = member.span();
            let step = if by_variant { Step::Variant(path.clone(), member) } else { Step::Member(member) };
            (inner, subject.step(step, span))
        };
        self.each(members.into_iter().map(part).collect(), test, refutable)
    }

    /// The sides of `|`. A name takes its value from the first side that matches.
    fn either(&mut self, cases: &[&Pat], subject: &Binding) -> Result<Option<Var>> {
        let (outer, span) = (self.names.len(), cases[0].span());
        let first = self.pattern(cases[0], subject, true)?;
        if cases.len() > 1 && self.names.len() > outer {
            self.alternative = Some(span);
        }
        let Some(first) = first.filter(|_| cases.len() > 1) else { return Ok(first) };
        let bound = self.names.split_off(outer);
        let rest = self.either(&cases[1..], subject)?;
        let others = self.names.split_off(outer);
        let find =
            |side: &[(Ident, Binding)], name: &Ident| match side.iter().find(|(other, _)| other == name) {
                Some((_, binding)) => Ok(binding.place.clone()),
                None => refuse(name, format!("`{name}` must be bound on every side of `|`")),
            };
        for (name, _) in &others {
            find(&bound, name)?;
        }
        for (name, binding) in &bound {
            let operands = vec![first, self.look(&binding.place), self.look(&find(&others, name)?)];
            let mutable = binding.writable && !binding.is_reference;
            let copy = self.declare(name, mutable, None, Expr::Op("choose", quote!(), operands));
            self.copies.extend((binding.writable && binding.is_reference).then_some(copy));
        }
        Ok(rest.map(|rest| self.op(span, "bitor", [first, rest])))
    }

    /// A variant without members, or a constant. Comparing all leaves suits both; the tag alone is less to
    /// compare, and rustc refuses that test if a name in camel case is a constant after all.
    fn named_constant(&mut self, path: &syn::Path, subject: &Binding) -> Result<Option<Var>> {
        if !path.segments.last().is_some_and(|last| is_camel_case(&last.ident)) {
            return self.equals(subject, path);
        }
        let value = self.look(&subject.place);
        Ok(Some(self.define(path.span(), Expr::Is(value, quote!(#path {})))))
    }

    fn equals(&mut self, subject: &Binding, constant: &impl ToTokens) -> Result<Option<Var>> {
        let value = self.look(&subject.place);
        let other = self.value(&syn::parse2(constant.to_token_stream())?, Hint::Like(value))?;
        Ok(Some(self.op(constant.span(), "same", [value, other])))
    }

    fn all(&mut self, span: Span, tests: Vec<Var>) -> Option<Var> {
        tests.into_iter().reduce(|a, b| self.op(span, "bitand", [a, b]))
    }
}
