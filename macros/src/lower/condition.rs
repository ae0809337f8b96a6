//! `if`, and the conditions that are more than a value: those that bind names, and those that are constants.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr as Syntax, Result, UnOp};

use super::control::TargetKind;
use super::literal::Hint;
use super::{Destination, Flow, Lower, bare, only_inert, refuse};
use crate::ir::{Block, Stmt, Var};

/// The sides of a chain of `&&`s.
fn links(condition: &Syntax) -> Vec<&Syntax> {
    match bare(condition) {
        Syntax::Binary(syn::ExprBinary { left, op: BinOp::And(_), right, .. }) => {
            [links(left), links(right)].concat()
        }
        link => vec![link],
    }
}

impl Lower<'_> {
    /// Lowers the two arms of a branch, and joins what is known after them.
    fn arms_of(
        &mut self,
        then: impl FnOnce(&mut Self) -> Result<()>,
        otherwise: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<(Block, Block)> {
        let before = self.flow.clone();
        let (then, ()) = self.nested(then)?;
        let after_then = std::mem::replace(&mut self.flow, before);
        let (otherwise, ()) = self.nested(otherwise)?;
        let after_otherwise = std::mem::replace(&mut self.flow, Flow::NEVER);
        self.flow.join(after_then);
        self.flow.join(after_otherwise);
        Ok((then, otherwise))
    }

    pub(super) fn branch(
        &mut self,
        condition: Var,
        then: impl FnOnce(&mut Self) -> Result<()>,
        otherwise: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (then, otherwise) = self.arms_of(then, otherwise)?;
        self.out.push(Stmt::If(condition, then, otherwise));
        Ok(())
    }

    pub(super) fn constant_branch(
        &mut self,
        condition: TokenStream,
        then: impl FnOnce(&mut Self) -> Result<()>,
        otherwise: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (then, otherwise) = self.arms_of(then, otherwise)?;
        self.out.push(Stmt::IfConst(condition, then, otherwise));
        Ok(())
    }

    /// Whether an expression is a `bool` that rustc can work out, and cannot fail to.
    fn is_constant_condition(&self, expr: &Syntax) -> bool {
        let is_number = |side: &Syntax| match bare(side) {
            Syntax::Lit(_) => true,
            Syntax::Path(path) => {
                self.binding(side).is_none() && self.signature.is_const_parameter(&path.path)
            }
            _ => false,
        };
        match bare(expr) {
            Syntax::Const(_) | Syntax::Lit(syn::ExprLit { lit: syn::Lit::Bool(_), .. }) => true,
            Syntax::Path(_) => self.binding(expr).is_none(),
            Syntax::Unary(syn::ExprUnary { op: UnOp::Not(_), expr, .. }) => self.is_constant_condition(expr),
            Syntax::Binary(syn::ExprBinary { left, op, right, .. }) => match op {
                BinOp::And(_) | BinOp::Or(_) => {
                    self.is_constant_condition(left) && self.is_constant_condition(right)
                }
                BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_) => {
                    is_number(left) && is_number(right)
                }
                _ => false,
            },
            _ => false,
        }
    }

    /// Runs `then` where one link of a condition holds, with the names that it binds.
    fn test(
        &mut self,
        link: &Syntax,
        then: impl FnOnce(&mut Self) -> Result<()>,
        otherwise: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.is_constant_condition(link) {
            let link = link.to_token_stream();
            return self.constant_branch(quote_spanned!(link.span()=> const { #link }), then, otherwise);
        }
        let outer = self.names.len();
        let holds = self.link(link)?;
        let bound = self.names.split_off(outer);
        let then = |this: &mut Self| {
            this.names.extend(bound);
            then(this)
        };
        self.branch(holds, then, otherwise)
    }

    /// Whether a link holds. The names that it binds stay in scope.
    fn link(&mut self, link: &Syntax) -> Result<Var> {
        let Syntax::Let(binding) = bare(link) else { return self.value(link, Hint::Plain) };
        let subject = self.subject(&binding.expr, &[&binding.pat])?;
        match self.pattern(&binding.pat, &subject, true)? {
            Some(matches) => Ok(matches),
            None => self.value(&syn::parse_quote!(true), Hint::Plain),
        }
    }

    pub(super) fn if_else(&mut self, branch: &syn::ExprIf, destination: Option<Destination>) -> Result<()> {
        only_inert(&branch.attrs)?;
        let otherwise = |this: &mut Self| match &branch.else_branch {
            Some((_, otherwise)) => this.send(otherwise, destination),
            None => {
                this.deliver_unit(branch.if_token.span, destination);
                Ok(())
            }
        };
        let links = links(&branch.cond);
        let splits = links.iter().any(|link| matches!(link, Syntax::Let(_)))
            || branch.else_branch.is_none() && self.is_constant_condition(links[0]);
        if links.len() == 1 || !splits {
            return self.test(&branch.cond, |this| this.block(&branch.then_branch, destination), otherwise);
        }
        // A link that fails falls out of the nest, to the one copy of the `else`.
        self.exit_block(TargetKind::Block, None, None, |this| {
            this.chain(&links, &branch.then_branch, destination)?;
            otherwise(this)
        })
    }

    fn chain(
        &mut self,
        links: &[&Syntax],
        then: &syn::Block,
        destination: Option<Destination>,
    ) -> Result<()> {
        let Some((link, rest)) = links.split_first() else {
            self.block(then, destination)?;
            self.exit(self.targets.len() - 1, false);
            return Ok(());
        };
        self.test(link, |this| this.chain(rest, then, destination), |_| Ok(()))
    }

    /// Each side of an `&&` gets its own exit, so that a side that all lanes agree on is a plain branch.
    pub(super) fn go_on_while(&mut self, condition: &Syntax) -> Result<()> {
        for link in links(condition) {
            let holds = self.link(link)?;
            let leave = |this: &mut Self| {
                this.exit(this.targets.len() - 1, false);
                Ok(())
            };
            self.branch(holds, |_| Ok(()), leave)?;
        }
        Ok(())
    }

    /// `let pattern = subject else { otherwise };`
    pub(super) fn let_else(
        &mut self,
        pattern: &syn::Pat,
        subject: &super::Binding,
        otherwise: &Syntax,
    ) -> Result<()> {
        let outer = self.names.len();
        let Some(matches) = self.pattern(pattern, subject, true)? else { return Ok(()) };
        let (bound, mut goes_on) = (self.names.split_off(outer), false);
        let failures = self.errors.count();
        self.branch(
            matches,
            |_| Ok(()),
            |this| {
                this.send(otherwise, None)?;
                goes_on = this.flow.reachable;
                Ok(())
            },
        )?;
        self.names.extend(bound);
        if goes_on && self.errors.count() == failures {
            return refuse(
                otherwise,
                "this `else` must not go on; end it with `continue`, `break`, `return` or `panic!`",
            );
        }
        Ok(())
    }
}
