//! Literals, which take their type from what they stand beside.
//!
//! Rust's own literals cannot be a `T`, and `2` cannot be a float. So a literal beside an operator borrows
//! the other side's scalar type, and one that nothing constrains stays Rust's own, with Rust's defaults.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Lit, UnOp};

use super::{Lower, bare};
use crate::ir::{Expr, LiteralType, Var};

/// What the context says about the type of an expression.
#[derive(Clone, Copy)]
pub enum Hint {
    Free,
    /// Exactly as Rust would have it, as before `as`.
    Plain,
    /// The context fixes the type.
    Inferred,
    /// The context fixes the type unless it is generic, as for an argument.
    Argument,
    /// It has the scalar type of this variable.
    Like(Var),
}

/// An expression that is made of unsuffixed number literals alone.
pub enum Number {
    Int(i128),
    /// Such as `1 / 2`, which never becomes a float.
    IntGroup,
    Float(TokenStream),
}

pub fn number(expr: &syn::Expr) -> Option<Number> {
    let as_float = |number| match number {
        Number::Int(value) => Some(Literal::f64_unsuffixed(value as f64).into_token_stream()),
        Number::IntGroup => None,
        Number::Float(tokens) => Some(tokens),
    };
    match bare(expr) {
        syn::Expr::Lit(literal) => match &literal.lit {
            Lit::Int(int) if int.suffix().is_empty() => int.base10_parse().ok().map(Number::Int),
            Lit::Float(float) if float.suffix().is_empty() => Some(Number::Float(float.to_token_stream())),
            _ => None,
        },
        syn::Expr::Unary(syn::ExprUnary { op, expr, .. }) => match (op, number(expr)?) {
            (UnOp::Neg(_), Number::Int(value)) => value.checked_neg().map(Number::Int),
            (UnOp::Neg(_), Number::Float(tokens)) => Some(Number::Float(quote!((#op #tokens)))),
            (UnOp::Neg(_) | UnOp::Not(_), Number::Int(_) | Number::IntGroup) => Some(Number::IntGroup),
            _ => None,
        },
        syn::Expr::Binary(syn::ExprBinary { left, op, right, .. }) => {
            let arithmetic =
                matches!(op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_) | BinOp::Rem(_));
            let bitwise = matches!(
                op,
                BinOp::Shl(_) | BinOp::Shr(_) | BinOp::BitAnd(_) | BinOp::BitOr(_) | BinOp::BitXor(_)
            );
            // The right side first: sums lean left, so that keeps the search short.
            match (number(right)?, number(left)?) {
                (Number::Int(right), Number::Int(left))
                    if matches!(op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_)) =>
                {
                    let exact = match op {
                        BinOp::Add(_) => left.checked_add(right),
                        BinOp::Sub(_) => left.checked_sub(right),
                        _ => left.checked_mul(right),
                    };
                    Some(exact.map_or(Number::IntGroup, Number::Int))
                }
                (Number::Int(_) | Number::IntGroup, Number::Int(_) | Number::IntGroup) => {
                    (arithmetic || bitwise).then_some(Number::IntGroup)
                }
                (right, left) if arithmetic => {
                    let (left, right) = (as_float(left)?, as_float(right)?);
                    Some(Number::Float(quote!((#left #op #right))))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// Whether an expression has no type but that of its literals, whichever way it branches.
pub fn is_untyped(expr: &syn::Expr) -> bool {
    let tail = |block: &syn::Block| match block.stmts.last() {
        Some(syn::Stmt::Expr(tail, None)) => is_untyped(tail),
        _ => true,
    };
    match bare(expr) {
        syn::Expr::If(branch) => {
            tail(&branch.then_branch)
                && branch.else_branch.as_ref().is_some_and(|(_, other)| is_untyped(other))
        }
        syn::Expr::Match(choice) => choice.arms.iter().all(|arm| is_untyped(&arm.body)),
        syn::Expr::Block(block) => block.label.is_none() && tail(&block.block),
        syn::Expr::Return(_) | syn::Expr::Break(_) | syn::Expr::Continue(_) | syn::Expr::Macro(_) => true,
        other => number(other).is_some(),
    }
}

impl Hint {
    /// The hint for a part of a tuple or an array.
    pub fn inside(self) -> Hint {
        if let Hint::Like(_) = self { Hint::Argument } else { self }
    }
}

impl Lower<'_> {
    pub(super) fn number(&mut self, expr: &syn::Expr, number: Number, hint: Hint) -> Var {
        let (span, generic) = (expr.span(), self.signature.generic);
        let value = match (number, hint) {
            (Number::Int(value), Hint::Like(other)) => Expr::Int(value, LiteralType::Like(other)),
            (Number::Int(value), Hint::Inferred) => Expr::Int(value, LiteralType::Inferred),
            (Number::Int(_) | Number::IntGroup, _) => Expr::Constant(expr.to_token_stream()),
            (Number::Float(tokens), Hint::Like(other)) => Expr::Float(tokens, LiteralType::Like(other)),
            (Number::Float(tokens), Hint::Inferred | Hint::Argument) if generic => {
                Expr::Float(tokens, LiteralType::Inferred)
            }
            (Number::Float(tokens), hint) => match (&self.signature.real, hint) {
                (Some(real), Hint::Free) => Expr::Float(tokens, LiteralType::Named(real.clone())),
                _ => Expr::Constant(quote_spanned!(span=> #tokens)),
            },
        };
        self.define(span, value)
    }

    /// Lowers the two sides of an operator, so that a literal on either takes the other's type.
    pub(super) fn operands(&mut self, left: &syn::Expr, right: &syn::Expr) -> syn::Result<(Var, Var)> {
        if number(left).is_some() && !matches!(number(right), Some(Number::Int(_))) {
            let right = self.value(right, Hint::Free)?;
            return Ok((self.value(left, Hint::Like(right))?, right));
        }
        let left = self.value(left, Hint::Free)?;
        Ok((left, self.value(right, Hint::Like(left))?))
    }
}
