//! `println!`, `assert!`, `panic!` and their kin. The format string goes to Rust's own macro untouched.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr as Syntax, Ident, LitStr, Result, Token};

use super::literal::Hint;
use super::{Destination, Flow, Lower, bare, only_inert, refuse, text};
use crate::ir::{Expr, Report, Stmt, Var};

/// The names that a format string mentions, as `{x}` or as a width or precision `{:w$}`.
fn mentioned(format: &str) -> Vec<String> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut names = Vec::new();
    for spec in format.replace("{{", "").split('{').skip(1).filter_map(|rest| rest.split('}').next()) {
        let (argument, options) = spec.split_once(':').unwrap_or((spec, ""));
        let counts = options.split_inclusive('$').filter_map(|part| part.strip_suffix('$'));
        let counts = counts.filter_map(|part| part.rsplit(|c| !is_name(c)).next());
        let counts = counts.map(|name| name.trim_start_matches(|c: char| c.is_ascii_digit()));
        names.extend(counts.chain([argument.trim()]).map(str::to_owned));
    }
    names.sort();
    names.dedup();
    names
}

/// An assertion's condition with the user's own spacing, which only tokens that were never parsed keep.
fn written(assertion: &syn::Macro) -> String {
    assertion.tokens.to_string().trim_end_matches(',').to_owned()
}

/// The values that a message needs, and the names that its closure gives them.
#[derive(Default)]
struct Subjects(Vec<(Var, Ident)>);

impl Subjects {
    fn add(&mut self, value: Var) -> Ident {
        let name = format_ident!("subject_{}", self.0.len(), span = Span::mixed_site());
        self.0.push((value, name.clone()));
        name
    }
}

impl Lower<'_> {
    pub(super) fn macro_call(
        &mut self,
        call: &syn::ExprMacro,
        destination: Option<Destination>,
    ) -> Result<()> {
        only_inert(&call.attrs)?;
        let (mac, span) = (&call.mac, call.span());
        let path = &mac.path;
        let name = path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default();
        if name == "matches" {
            let (subject, pattern) = mac.parse_body_with(|input: ParseStream| {
                let subject: Syntax = input.parse()?;
                input.parse::<Token![,]>()?;
                let mut pattern: Vec<_> = input.parse::<TokenStream>()?.into_iter().collect();
                pattern.pop_if(|last| last.to_string() == ",");
                Ok((subject, pattern))
            })?;
            let choice = quote::quote_spanned!(span=> match #subject { #(#pattern)* => true, _ => false });
            return self.send(&syn::parse2(choice)?, destination);
        }
        let parse = || mac.parse_body_with(Punctuated::<Syntax, Token![,]>::parse_terminated);
        match name.strip_prefix("debug_").unwrap_or(&name) {
            "print" | "println" | "eprint" | "eprintln" => {
                let mut subjects = Subjects::default();
                let arguments = self.format(&parse()?.iter().collect::<Vec<_>>(), &mut subjects)?;
                self.report(span, Report::Print, subjects, quote!(#path!(#arguments)));
            }
            "panic" => self.fail(span, "explicit panic", "", &parse()?.iter().collect::<Vec<_>>(), None)?,
            "unreachable" | "todo" | "unimplemented" => {
                let cause =
                    if name == "unreachable" { "entered unreachable code" } else { "not implemented" };
                self.fail(span, cause, &format!("{cause}: "), &parse()?.iter().collect::<Vec<_>>(), None)?;
            }
            kind @ ("assert" | "assert_eq" | "assert_ne") => {
                let args = parse()?;
                let assertion = |this: &mut Self| this.assertion(mac, kind, &args.iter().collect::<Vec<_>>());
                if name == kind {
                    assertion(self)?;
                } else {
                    self.constant_branch(quote!(::core::cfg!(debug_assertions)), assertion, |_| Ok(()))?;
                }
            }
            "vec" | "format" => return refuse(path, super::NO_HEAP),
            _ => {
                return refuse(
                    path,
                    format!(
                        "`{name}!` cannot be used in a kernel, which has `println!`, `assert!`, `panic!`, \
                         `matches!` and their kin; for a constant, name it with `const`"
                    ),
                );
            }
        }
        self.deliver_unit(span, destination);
        Ok(())
    }

    fn assertion(&mut self, mac: &syn::Macro, kind: &str, args: &[&Syntax]) -> Result<()> {
        let span = mac.span();
        match (kind, args) {
            ("assert", [condition, message @ ..]) => {
                let (holds, cause) =
                    (self.value(condition, Hint::Plain)?, format!("assertion failed: {}", written(mac)));
                self.branch(holds, |_| Ok(()), |this| this.fail(span, &cause, "", message, None))
            }
            (_, [left, right, message @ ..]) => {
                let (op, sign) = if kind == "assert_eq" { ("eq", "==") } else { ("ne", "!=") };
                let sides = self.operands(left, right)?;
                let (holds, cause) = (
                    self.op(span, op, <[Var; 2]>::from(sides)),
                    format!("assertion `left {sign} right` failed"),
                );
                self.branch(
                    holds,
                    |_| Ok(()),
                    |this| this.fail(span, &cause, &format!("{cause}: "), message, Some(sides)),
                )
            }
            _ => refuse(mac, format!("`{kind}!` needs something to check")),
        }
    }

    /// Faults with `plain`, or with `prefix` and the user's message if there is one.
    fn fail(
        &mut self,
        span: Span,
        plain: &str,
        prefix: &str,
        message: &[&Syntax],
        sides: Option<(Var, Var)>,
    ) -> Result<()> {
        let mut subjects = Subjects::default();
        let mut cause = match self.format(message, &mut subjects)? {
            arguments if arguments.is_empty() => quote!(::std::string::String::from(#plain)),
            arguments => quote!(::std::format!("{}{}", #prefix, ::core::format_args!(#arguments))),
        };
        if let Some((left, right)) = sides {
            let (left, right) = (subjects.add(left), subjects.add(right));
            cause = quote!(::std::format!("{}\n  left: {:?}\n right: {:?}", #cause, #left, #right));
        }
        self.report(span, Report::Fail, subjects, cause);
        self.flow = Flow::NEVER;
        Ok(())
    }

    /// The arguments of a formatting macro, with each value moved into `subjects`.
    fn format(&mut self, args: &[&Syntax], subjects: &mut Subjects) -> Result<TokenStream> {
        let Some((format, values)) = args.split_first() else { return Ok(TokenStream::new()) };
        let literal: LitStr = match bare(format) {
            Syntax::Lit(syn::ExprLit { lit: syn::Lit::Str(literal), .. }) => literal.clone(),
            other => return refuse(other, "the format must be a string literal"),
        };
        let (mut arguments, mut implicit) = (quote!(#literal), mentioned(&literal.value()));
        for &value in values {
            let (name, value) = match value {
                Syntax::Assign(syn::ExprAssign { left, right, .. }) => {
                    implicit.retain(|name| *name != text(left));
                    (quote!(#left =), &**right)
                }
                value => (quote!(), value),
            };
            if let Syntax::Lit(syn::ExprLit { lit: syn::Lit::Str(_) | syn::Lit::Char(_), .. }) = bare(value) {
                arguments.extend(quote!(, #name #value));
            } else {
                let subject = subjects.add(self.value(value, Hint::Plain)?);
                arguments.extend(quote!(, #name #subject));
            }
        }
        for mut name in implicit.iter().filter_map(|name| syn::parse_str::<Ident>(name).ok()) {
            name.set_span(literal.span());
            if self.lookup(&name).is_some() {
                let subject = subjects.add(self.read(&syn::parse_quote!(#name))?);
                arguments.extend(quote!(, #name = #subject));
            }
        }
        Ok(arguments)
    }

    fn report(&mut self, span: Span, kind: Report, subjects: Subjects, body: TokenStream) {
        let (mut list, mut pattern) = (self.define(span, Expr::Tuple(Vec::new())), quote!(()));
        for (value, name) in subjects.0 {
            list = self.define(span, Expr::Tuple(vec![value, list]));
            pattern = quote!((#name, #pattern));
        }
        self.out.push(Stmt::Report(kind, list, quote!(|#pattern| #body), span));
    }
}
