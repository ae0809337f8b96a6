//! What rustc would have done to a body before looking at its meaning, and leaves to a macro.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Error, Expr, Ident, Item, Member, Result};

use crate::Errors;

pub fn body(body: &mut syn::Block) -> Result<()> {
    let mut prepare = Prepare { errors: Errors::default(), items: 0 };
    prepare.visit_block_mut(body);
    prepare.errors.finish()
}

struct Prepare {
    errors: Errors,
    /// How many items enclose the node. They go to rustc as they are, attributes and all.
    items: usize,
}

impl VisitMut for Prepare {
    /// Turns the invisible brackets that `macro_rules!` puts around an expression into real ones. Constants are
    /// emitted as they were written, and rustc ignores invisible brackets in a macro's output.
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(group) = expr
            && matches!(*group.expr, Expr::Binary(_) | Expr::Unary(_) | Expr::Cast(_))
        {
            let inner = &group.expr;
            *expr = syn::parse_quote_spanned!(inner.span()=> (#inner));
        }
    }

    /// Members are compared by spelling, and `r#mass` is `mass`. Syn does not know `gen` as a keyword.
    fn visit_member_mut(&mut self, member: &mut Member) {
        if let Member::Named(name) = member
            && let plain = name.unraw()
            && plain != "gen"
            && syn::parse2::<Ident>(plain.to_token_stream()).is_ok()
        {
            *name = plain;
        }
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        self.items += 1;
        visit_mut::visit_item_mut(self, item);
        self.items -= 1;
    }

    /// A macro cannot evaluate a `cfg`, and must not run code that one would have removed.
    fn visit_attribute_mut(&mut self, attr: &mut Attribute) {
        if self.items == 0 && (attr.path().is_ident("cfg") || attr.path().is_ident("cfg_attr")) {
            let message = "`cfg` cannot be used inside a kernel; write `if const { cfg!(..) }` instead";
            self.errors.push(Error::new_spanned(attr, message));
        }
    }
}
