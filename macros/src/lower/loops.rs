//! Loops: parallel, sequential and unrolled.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Expr as Syntax, Ident, Result, Token};

use super::control::{End, TargetKind};
use super::expr::is_integer_type;
use super::literal::{Hint, Number, number};
use super::{Binding, Destination, Flow, Lower, bare, only_inert, refuse, text};
use crate::ir::{Expr, Label, Parallel, Role, Stmt, Var, loop_over};

/// `#[unroll]` writes a body out at most this many times; a longer loop stays a loop.
const MOST_COPIES: i128 = 256;

#[derive(Default)]
struct Marks<'a> {
    serial: Option<&'a Attribute>,
    unroll: Option<&'a Attribute>,
    repeat: Option<&'a Attribute>,
    shared: Vec<&'a Attribute>,
}

fn marks(attrs: &[Attribute]) -> Result<Marks<'_>> {
    let mut marks = Marks::default();
    for attr in attrs {
        let slot = match attr.path().get_ident().map(Ident::to_string).as_deref() {
            Some("serial") => &mut marks.serial,
            Some("unroll") => &mut marks.unroll,
            Some("repeat") => &mut marks.repeat,
            Some("shared") => {
                marks.shared.push(attr);
                continue;
            }
            _ => {
                only_inert(std::slice::from_ref(attr))?;
                continue;
            }
        };
        attr.meta.require_path_only()?;
        *slot = Some(attr);
    }
    Ok(marks)
}

/// One axis of a sequential loop.
enum Axis {
    /// With a constant bound on its length, if it is to be written out.
    Range(Var, Option<TokenStream>),
    Unrolled(std::ops::Range<i128>),
}

/// The ranges of `ndrange([..])`, and the path that names it.
fn ndrange(expr: &Syntax) -> Result<Option<(&syn::Path, Vec<&Syntax>)>> {
    if let Syntax::Call(call) = bare(expr) { ndrange_call(call) } else { Ok(None) }
}

pub fn ndrange_call(call: &syn::ExprCall) -> Result<Option<(&syn::Path, Vec<&Syntax>)>> {
    let Syntax::Path(syn::ExprPath { path, .. }) = bare(&call.func) else { return Ok(None) };
    if path.segments.last().is_none_or(|segment| segment.ident != "ndrange") {
        return Ok(None);
    }
    match call.args.iter().map(bare).collect::<Vec<_>>()[..] {
        [Syntax::Array(array)] if !array.elems.is_empty() => Ok(Some((path, array.elems.iter().collect()))),
        _ => refuse(call, "`ndrange` takes its ranges written out, as in `ndrange([a..b, c..d])`"),
    }
}

fn literal_range(expr: &Syntax) -> Option<std::ops::Range<i128>> {
    let Syntax::Range(range) = bare(expr) else { return None };
    let (Number::Int(start), Number::Int(end)) =
        (number(range.start.as_ref()?)?, number(range.end.as_ref()?)?)
    else {
        return None;
    };
    Some(start..end.checked_add(matches!(range.limits, syn::RangeLimits::Closed(_)).into())?)
}

/// The `.rev()` in a chain of range methods.
fn reversal(expr: &Syntax) -> Option<&Ident> {
    let Syntax::MethodCall(call) = bare(expr) else { return None };
    if call.method == "rev" { Some(&call.method) } else { reversal(&call.receiver) }
}

/// `a.indices()` or `a.interior(width)`, as the method that leaves out the inactive blocks of a sparse field.
fn over_active_blocks(expr: &Syntax) -> Option<Syntax> {
    let Syntax::MethodCall(call) = bare(expr) else { return None };
    let method = Ident::new(&format!("__active_{}", call.method.unraw()), call.method.span());
    (call.method == "indices" || call.method == "interior")
        .then(|| syn::ExprMethodCall { method, ..call.clone() }.into())
}

impl Lower<'_> {
    /// Counts the user's import of `ndrange` as used, although no call of it is left.
    fn mention(&mut self, path: &syn::Path) {
        self.out.push(Stmt::Scope(quote!(use #path as _;), Vec::new()));
    }

    pub(super) fn grid(&mut self, span: Span, path: &syn::Path, ranges: &[&Syntax]) -> Result<Var> {
        self.mention(path);
        let ranges = ranges.iter().map(|range| self.value(range, Hint::Plain)).collect::<Result<Vec<_>>>()?;
        if let [only] = ranges[..] {
            return Ok(only);
        }
        let axes = ranges.iter().map(|&range| self.op(self.vars[range].span, "axis", [range])).collect();
        let axes = self.define(span, Expr::Array(axes));
        Ok(self.op(span, "grid", [axes, ranges[ranges.len() - 1]]))
    }

    /// Refuses the attributes that a sequential loop cannot have, and says whether `for`s directly inside it
    /// are parallel.
    fn keeps_outermost(&self, marks: &Marks) -> Result<bool> {
        if let Some(shared) = marks.shared.first() {
            return refuse(
                shared,
                "`#[shared]` goes on a parallel loop, and this one is sequential; remove it",
            );
        }
        if let Some(repeat) = marks.repeat.filter(|_| !self.outermost || marks.serial.is_some()) {
            return refuse(
                repeat,
                "`#[repeat]` goes on an outermost loop of a kernel that is not `#[serial]`",
            );
        }
        Ok(self.outermost && marks.serial.is_none() && (marks.repeat.is_some() || marks.unroll.is_some()))
    }

    /// One pass through the body of the innermost target, which `continue` ends.
    pub(super) fn iteration(&mut self, body: &syn::Block) -> Result<()> {
        let fresh = End { label: self.label(), flow: Flow::NEVER };
        let target = self.targets.len() - 1;
        self.targets[target].next = Some(fresh);
        let (block, ()) = self.nested(|this| this.block(body, None))?;
        let end = self.targets[target].next.take().expect("it was set above");
        self.close_block(block, end);
        Ok(())
    }

    fn plain_loop(
        &mut self,
        attrs: &[Attribute],
        name: Option<&syn::Label>,
        destination: Option<Destination>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let marks = marks(attrs)?;
        if let Some(unroll) = marks.unroll {
            return refuse(unroll, "`#[unroll]` goes on a `for` over a constant range");
        }
        let outermost = self.keeps_outermost(&marks)?;
        let (block, end) = self.leavable(TargetKind::Loop, name, destination, |this| {
            this.outermost = outermost;
            body(this)
        })?;
        self.out.push(Stmt::Loop(end.label, None, block));
        self.flow = end.flow;
        Ok(())
    }

    pub(super) fn endless_loop(
        &mut self,
        syntax: &syn::ExprLoop,
        destination: Option<Destination>,
    ) -> Result<()> {
        self.plain_loop(&syntax.attrs, syntax.label.as_ref(), destination, |this| {
            this.iteration(&syntax.body)
        })
    }

    pub(super) fn while_loop(&mut self, syntax: &syn::ExprWhile) -> Result<()> {
        self.plain_loop(&syntax.attrs, syntax.label.as_ref(), None, |this| {
            this.go_on_while(&syntax.cond)?;
            this.iteration(&syntax.body)
        })
    }

    pub(super) fn for_loop(&mut self, syntax: &syn::ExprForLoop) -> Result<()> {
        let marks = marks(&syntax.attrs)?;
        if self.outermost && marks.serial.or(marks.unroll).or(marks.repeat).is_none() {
            return self.parallel_loop(syntax, &marks);
        }
        let outermost = self.keeps_outermost(&marks)?;
        if let Some(call) = self.query(&syntax.expr) {
            return self.search_loop(syntax, call, outermost);
        }
        // Nested loops give LLVM plain counters, which it can unroll.
        let ranges = match ndrange(&syntax.expr)? {
            Some((path, ranges)) => {
                self.mention(path);
                ranges
            }
            None => vec![&*syntax.expr],
        };
        let (mut axes, mut copies) = (Vec::new(), 1);
        for range in ranges {
            let len = |range: &std::ops::Range<i128>| range.end.saturating_sub(range.start);
            let fits = |range: &_| marks.unroll.is_some() && (1..=MOST_COPIES / copies).contains(&len(range));
            axes.push(match literal_range(range).filter(fits) {
                Some(range) => {
                    copies *= len(&range);
                    Axis::Unrolled(range)
                }
                None => Axis::Range(
                    self.value(range, Hint::Plain)?,
                    marks.unroll.and_then(|_| self.constant_length(range)),
                ),
            });
        }
        self.exit_block(TargetKind::Loop, syntax.label.as_ref(), None, |this| {
            this.outermost = outermost;
            this.nest(syntax, &axes, &mut Vec::new())
        })
    }

    fn is_constant_integer(&self, expr: &Syntax) -> bool {
        match bare(expr) {
            Syntax::Lit(_) | Syntax::Const(_) => true,
            Syntax::Path(_) => self.binding(expr).is_none(),
            Syntax::Unary(syn::ExprUnary { expr, .. }) => self.is_constant_integer(expr),
            Syntax::Cast(cast) => is_integer_type(&text(&cast.ty)) && self.is_constant_integer(&cast.expr),
            Syntax::Binary(binary) => {
                self.is_constant_integer(&binary.left) && self.is_constant_integer(&binary.right)
            }
            _ => false,
        }
    }

    /// A constant that a range of constants is no longer than.
    fn constant_length(&self, range: &Syntax) -> Option<TokenStream> {
        match bare(range) {
            Syntax::MethodCall(call) => self.constant_length(&call.receiver),
            Syntax::Range(syn::ExprRange { start: Some(start), limits, end: Some(end), .. })
                if self.is_constant_integer(start) && self.is_constant_integer(end) =>
            {
                let last = i128::from(matches!(limits, syn::RangeLimits::Closed(_)));
                Some(quote!((#end) as i128 - (#start) as i128 + #last))
            }
            _ => None,
        }
    }

    /// A sequential loop that gives `body` each item of `range`.
    pub(super) fn range_loop(
        &mut self,
        span: Span,
        range: Var,
        body: impl FnOnce(&mut Self, Var) -> Result<()>,
    ) -> Result<Label> {
        let (label, before) = (self.label(), self.flow.clone());
        let item = self.temporary(span);
        let (body, ()) = self.nested(|this| body(this, item))?;
        self.out.extend(loop_over(&mut self.vars, label, range, item, body));
        self.flow = before;
        Ok(label)
    }

    /// The loops over `axes`, inside those that have already given `items`.
    fn nest(&mut self, syntax: &syn::ExprForLoop, axes: &[Axis], items: &mut Vec<Var>) -> Result<()> {
        let span = syntax.expr.span();
        let mut inner = |this: &mut Self, item| {
            items.push(item);
            let result = this.nest(syntax, &axes[1..], items);
            items.pop();
            result
        };
        match axes.first() {
            Some(Axis::Unrolled(range)) => {
                for value in range.clone() {
                    if self.flow.reachable {
                        let mut literal = Literal::i128_unsuffixed(value);
                        literal.set_span(span);
                        let item = self.define(span, Expr::Constant(literal.into_token_stream()));
                        inner(self, item)?;
                    }
                }
                Ok(())
            }
            Some(&Axis::Range(range, ref length)) => {
                let label = self.range_loop(span, range, inner)?;
                self.unrolled.extend(length.clone().map(|length| (label, length)));
                Ok(())
            }
            None => self.scoped(|this| {
                let mut item = items[0];
                if items.len() > 1 {
                    let parts = this.define(span, Expr::Array(items.clone()));
                    item = this.op(span, "coord", [parts]);
                }
                this.bind(&syntax.pat, item)?;
                this.iteration(&syntax.body)
            }),
        }
    }

    fn parallel_loop(&mut self, syntax: &syn::ExprForLoop, marks: &Marks) -> Result<()> {
        let ranges = ndrange(&syntax.expr)?.map_or(vec![&*syntax.expr], |(_, ranges)| ranges);
        if let Some(rev) = ranges.into_iter().find_map(reversal) {
            let message = "a parallel loop has no order to reverse; mark it `#[serial]`, or remove `.rev()`";
            return refuse(rev, message);
        }
        if let Some(syn::ExprMethodCall { method, .. }) = self.query(&syntax.expr) {
            let message = format!(
                "a parallel loop runs over `indices()`, `interior(..)` or a range; if `{method}` is a search, put the \
                 loop inside another or mark it `#[serial]`"
            );
            return refuse(method, message);
        }
        let mut shared = Vec::new();
        for attr in &marks.shared {
            for name in attr.parse_args_with(Punctuated::<Syntax, Token![,]>::parse_separated_nonempty)? {
                match self.is_place(&name).then(|| self.owned_place(&name)).transpose()? {
                    Some(Binding { place, writable: true, .. }) if self.vars[place.root].borrowed => {
                        shared.push(place.members());
                    }
                    _ => {
                        let message =
                            format!("`#[shared]` takes `&mut` fields, and `{}` is not one", text(&name));
                        return refuse(&name, message);
                    }
                }
            }
        }
        let active = over_active_blocks(&syntax.expr).filter(|_| self.signature.options.sparse);
        let domain = self.value(active.as_ref().unwrap_or(&syntax.expr), Hint::Plain)?;
        let (item, before) = (self.temporary(syntax.pat.span()), self.flow.clone());
        let (body, _) = self.leavable(TargetKind::Parallel, syntax.label.as_ref(), None, |this| {
            this.outermost = false;
            this.bind(&syntax.pat, item)?;
            this.iteration(&syntax.body)
        })?;
        let span = syntax.for_token.span;
        self.out.push(Stmt::Parallel(Parallel {
            span,
            role: Role::Forward,
            domain,
            item,
            body,
            shared,
            crossing: Default::default(),
        }));
        self.flow = before;
        Ok(())
    }
}
