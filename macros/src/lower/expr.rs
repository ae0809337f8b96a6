//! Expressions that give a value and do not branch.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr as Syntax, Result, UnOp};

use super::literal::{Hint, Number, is_untyped, number};
use super::{Destination, Lower, bare, refuse};
use crate::ir::{Expr, Var};

/// The runtime's function for an operator, also where it is part of an assignment.
pub fn operator(op: &BinOp) -> &'static str {
    match op {
        BinOp::Add(_) | BinOp::AddAssign(_) => "add",
        BinOp::Sub(_) | BinOp::SubAssign(_) => "sub",
        BinOp::Mul(_) | BinOp::MulAssign(_) => "mul",
        BinOp::Div(_) | BinOp::DivAssign(_) => "div",
        BinOp::Rem(_) | BinOp::RemAssign(_) => "rem",
        BinOp::BitAnd(_) | BinOp::BitAndAssign(_) | BinOp::And(_) => "bitand",
        BinOp::BitOr(_) | BinOp::BitOrAssign(_) | BinOp::Or(_) => "bitor",
        BinOp::BitXor(_) | BinOp::BitXorAssign(_) => "bitxor",
        BinOp::Shl(_) | BinOp::ShlAssign(_) => "shl",
        BinOp::Shr(_) | BinOp::ShrAssign(_) => "shr",
        BinOp::Lt(_) => "lt",
        BinOp::Le(_) => "le",
        BinOp::Gt(_) => "gt",
        BinOp::Ge(_) => "ge",
        BinOp::Eq(_) => "eq",
        _ => "ne",
    }
}

pub fn is_compound_assignment(op: &BinOp) -> bool {
    use BinOp::*;
    matches!(op, AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_) | RemAssign(_))
        || matches!(op, BitAndAssign(_) | BitOrAssign(_) | BitXorAssign(_) | ShlAssign(_) | ShrAssign(_))
}

/// The factors, if `expr` is a product that is worked out at run time.
pub fn product(expr: &Syntax) -> Option<(&Syntax, &Syntax)> {
    match bare(expr) {
        Syntax::Binary(syn::ExprBinary { left, op: BinOp::Mul(_), right, .. }) if number(expr).is_none() => {
            Some((left, right))
        }
        _ => None,
    }
}

pub fn is_integer_type(ty: &str) -> bool {
    ["i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize"].contains(&ty)
}

impl Lower<'_> {
    pub(super) fn value(&mut self, expr: &Syntax, hint: Hint) -> Result<Var> {
        if let Some(literal) = number(expr) {
            return Ok(self.number(expr, literal, hint));
        }
        let (expr, span) = (bare(expr), expr.span());
        Ok(match expr {
            _ if super::control::is_statement(expr) => {
                let var = self.unset(span, None);
                self.send(expr, Some(Destination::new(var, hint)))?;
                var
            }
            Syntax::Lit(syn::ExprLit {
                lit: syn::Lit::Str(_) | syn::Lit::ByteStr(_) | syn::Lit::Char(_),
                ..
            }) => {
                return refuse(expr, "kernels have no text, except in `println!`, `assert!` and `panic!`");
            }
            Syntax::Path(_) if self.binding(expr).is_some() => self.read(expr)?,
            Syntax::Lit(_) | Syntax::Path(_) | Syntax::Const(_) => {
                self.define(span, Expr::Constant(expr.to_token_stream()))
            }
            Syntax::Field(_)
            | Syntax::Index(_)
            | Syntax::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. }) => self.read(expr)?,
            Syntax::Reference(reference) if reference.mutability.is_none() => {
                self.value(&reference.expr, hint)?
            }
            // `-128i8` is one literal: without its sign it would be out of range.
            Syntax::Unary(unary) if matches!(bare(&unary.expr), Syntax::Lit(_)) => {
                self.define(span, Expr::Constant(expr.to_token_stream()))
            }
            Syntax::Unary(unary) => {
                let operand = self.value(&unary.expr, hint)?;
                self.op(span, if let UnOp::Neg(_) = unary.op { "neg" } else { "not" }, [operand])
            }
            Syntax::Binary(binary) => self.binary(binary)?,
            Syntax::Cast(cast) => self.cast(cast)?,
            Syntax::Tuple(tuple) if tuple.elems.len() > 12 => {
                return refuse(tuple, "a tuple in a kernel has at most 12 members; nest it, or use an array");
            }
            Syntax::Tuple(tuple) => {
                let items =
                    tuple.elems.iter().map(|item| self.moved(item, hint.inside())).collect::<Result<_>>()?;
                self.define(span, Expr::Tuple(items))
            }
            Syntax::Array(array) => {
                let items = self.alike(array.elems.iter().collect(), hint.inside())?;
                self.define(span, Expr::Array(items))
            }
            Syntax::Repeat(repeat) => {
                let item = self.value(&repeat.expr, hint.inside())?;
                self.define(span, Expr::Repeat(item, repeat.len.clone()))
            }
            Syntax::Range(range) => self.range(range)?,
            Syntax::Call(call) => self.call(call, hint)?,
            Syntax::MethodCall(call) => self.method_call(call)?,
            Syntax::Struct(literal) => self.struct_literal(literal)?,
            Syntax::Try(question) => self.question(question)?,
            other => return refuse(other, unsupported(other)),
        })
    }

    /// A value that is kept somewhere. A `&mut` would become a copy there, and writes through it would be lost.
    pub(super) fn moved(&mut self, expr: &Syntax, hint: Hint) -> Result<Var> {
        if self.binding(expr).is_some_and(|binding| binding.is_reference && binding.writable) {
            let message = format!(
                "`{0}` is a `&mut`, which a kernel cannot store or choose by a branch; use it inside each branch, or \
                 write `*{0}` for a copy of the value",
                super::text(bare(expr))
            );
            return refuse(expr, message);
        }
        self.value(expr, hint)
    }

    /// Lowers expressions that must all have one type.
    pub(super) fn alike(&mut self, items: Vec<&Syntax>, hint: Hint) -> Result<Vec<Var>> {
        // The first item that is not an integer literal sets the type, and the literals follow it.
        let rank = |item: &Syntax| match number(item) {
            None if !is_untyped(item) => 0,
            Some(Number::Float(_)) => 1,
            _ => 2,
        };
        let Some(leader) = (0..items.len()).min_by_key(|&k| rank(items[k])) else { return Ok(Vec::new()) };
        let follower = |item: &Syntax| if is_untyped(item) { Hint::Inferred } else { Hint::Argument };
        let hints = items.iter().enumerate().map(|(k, item)| if k == leader { hint } else { follower(item) });
        let hints: Vec<_> = hints.collect();
        items.into_iter().zip(hints).map(|(item, hint)| self.moved(item, hint)).collect()
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Var> {
        let (syn::ExprBinary { left, op, right, .. }, span) = (binary, binary.span());
        let name = operator(op);
        // Only a product that is written directly in a sum is fused, so naming it with `let` rounds it.
        match (op, product(left), product(right)) {
            (BinOp::And(_) | BinOp::Or(_), ..) => {
                let left = self.value(left, Hint::Plain)?;
                self.short_circuit(span, matches!(op, BinOp::Or(_)), left, |this| {
                    this.value(right, Hint::Plain)
                })
            }
            (BinOp::Shl(_) | BinOp::Shr(_), ..) => {
                let operands = [self.value(left, Hint::Plain)?, self.value(right, Hint::Plain)?];
                Ok(self.op(span, name, operands))
            }
            (BinOp::Add(_) | BinOp::Sub(_), _, Some((a, b))) if number(left).is_none() => {
                let c = self.value(left, Hint::Free)?;
                let (a, b) = self.operands(a, b)?;
                Ok(self.op(span, if name == "add" { "add_product" } else { "sub_product" }, [a, b, c]))
            }
            (BinOp::Add(_) | BinOp::Sub(_), _, Some((a, b))) => {
                let (a, b) = self.operands(a, b)?;
                let c = self.value(left, Hint::Like(a))?;
                Ok(self.op(span, if name == "add" { "add_product" } else { "sub_product" }, [a, b, c]))
            }
            (BinOp::Add(_) | BinOp::Sub(_), Some((a, b)), _) => {
                let (a, b) = self.operands(a, b)?;
                let c = self.value(right, Hint::Like(a))?;
                Ok(self.op(span, if name == "add" { "product_add" } else { "product_sub" }, [a, b, c]))
            }
            _ => {
                let operands = self.operands(left, right)?;
                Ok(self.op(span, name, <[Var; 2]>::from(operands)))
            }
        }
    }

    fn cast(&mut self, cast: &syn::ExprCast) -> Result<Var> {
        let (ty, span) = (&cast.ty, cast.span());
        // As in Rust, the target of a cast is the type of an integer literal before it.
        if matches!(number(&cast.expr), Some(Number::Int(_))) && is_integer_type(&super::text(ty)) {
            return Ok(self.define(span, Expr::Constant(cast.to_token_stream())));
        }
        let operand = self.value(&cast.expr, Hint::Plain)?;
        Ok(self.define(span, Expr::Op("cast", quote!(#ty, _), vec![operand])))
    }

    fn range(&mut self, range: &syn::ExprRange) -> Result<Var> {
        let (Some(start), Some(end)) = (&range.start, &range.end) else {
            return refuse(range, "a range in a kernel needs both ends; for an endless loop, use `loop`");
        };
        let bounds = self.alike(vec![start, end], Hint::Plain)?;
        let name = if let syn::RangeLimits::Closed(_) = range.limits { "range_inclusive" } else { "range" };
        Ok(self.op(range.span(), name, bounds))
    }
}

fn unsupported(expr: &Syntax) -> &'static str {
    match expr {
        Syntax::Closure(_) => "kernels have no closures; write a `#[func]` instead",
        Syntax::Let(_) => "`let` can be a condition only directly in an `if` or a `while`",
        Syntax::Unsafe(_) => "kernels have no `unsafe`",
        Syntax::Reference(_) => "`&mut` can only be bound by `let` or passed to a `#[func]`",
        _ => "this kind of expression is not part of the kernel language",
    }
}
