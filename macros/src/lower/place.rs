//! Names, places, and the statements that bind or change them.

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{BinOp, Expr as Syntax, Pat, Result, UnOp};

use super::expr::{operator, product};
use super::literal::{Hint, is_untyped};
use super::{Lower, bare, only_inert, refuse, text};
use crate::ir::{Expr, Operand, Place, Step, Stmt, UpdateOp, Var, VarInfo};

/// What a name stands for.
#[derive(Clone)]
pub struct Binding {
    pub place: Place,
    pub writable: bool,
    pub is_reference: bool,
}

impl Binding {
    pub fn variable(var: Var, span: Span, writable: bool) -> Self {
        Binding { place: Place::whole(var, span), writable, is_reference: false }
    }

    pub fn reference(place: Place, writable: bool) -> Self {
        Binding { place, writable, is_reference: true }
    }
}

/// Tells apart equal names that `macro_rules!` keeps apart. Spans cannot be compared on stable Rust, but
/// with their location made equal, they print alike exactly when their hygiene is alike.
fn hygiene(name: &Ident) -> String {
    format!("{:?}", Span::call_site().resolved_at(name.span()))
}

/// The name that a place starts from.
fn root_of(expr: &Syntax) -> &Syntax {
    match bare(expr) {
        Syntax::Field(field) => root_of(&field.base),
        Syntax::Index(index) => root_of(&index.expr),
        Syntax::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) => root_of(expr),
        other => other,
    }
}

impl Lower<'_> {
    pub(super) fn lookup(&self, name: &Ident) -> Option<&Binding> {
        let mut candidates = self.names.iter().rev().filter(|(bound, _)| bound == name).peekable();
        let nearest = *candidates.peek()?;
        let wanted = hygiene(name);
        Some(&candidates.find(|(bound, _)| hygiene(bound) == wanted).unwrap_or(nearest).1)
    }

    pub(super) fn binding(&self, expr: &Syntax) -> Option<&Binding> {
        match bare(expr) {
            Syntax::Path(path) if path.qself.is_none() => self.lookup(path.path.get_ident()?),
            _ => None,
        }
    }

    /// Whether `expr` is a variable or part of one, and not of a temporary.
    pub(super) fn is_place(&self, expr: &Syntax) -> bool {
        self.binding(root_of(expr)).is_some()
    }

    /// Works out a place's indices. Anything that is not a place goes into a temporary.
    fn any_place(&mut self, expr: &Syntax) -> Result<Place> {
        let mut place = match bare(expr) {
            Syntax::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) => self.any_place(expr)?,
            Syntax::Field(field) => {
                let mut place = self.any_place(&field.base)?;
                place.steps.push(Step::Member(field.member.clone()));
                place
            }
            Syntax::Index(indexing) => 'place: {
                if let (Syntax::Path(table), None) = (bare(&indexing.expr), self.binding(&indexing.expr)) {
                    let index = self.value(&indexing.index, Hint::Plain)?;
                    break 'place Place::whole(
                        self.define(expr.span(), Expr::LookUp(table.clone(), index)),
                        expr.span(),
                    );
                }
                let mut place = self.any_place(&indexing.expr)?;
                let index = self.value(&indexing.index, Hint::Plain)?;
                place.steps.push(Step::Index { index, of: text(&indexing.expr), span: indexing.span() });
                place
            }
            other => match self.binding(other) {
                Some(binding) => binding.place.clone(),
                None => Place::whole(self.value(other, Hint::Free)?, expr.span()),
            },
        };
        place.span = expr.span();
        Ok(place)
    }

    pub(super) fn place(&mut self, expr: &Syntax) -> Result<Place> {
        let place = self.any_place(expr)?;
        if self.flow.unset.contains(&place.root) {
            let name = text(root_of(expr));
            return refuse(
                expr,
                format!("`{name}` may be used here before it is assigned; give it a first value"),
            );
        }
        Ok(place)
    }

    fn check_writable(&self, expr: &Syntax) -> Result<()> {
        let root = root_of(expr);
        match self.binding(root) {
            Some(binding) if binding.writable => Ok(()),
            Some(binding) if self.copies.contains(&binding.place.root) => refuse(
                expr,
                format!(
                    "cannot write through `{}`, which this `|` binds to a copy; use a `match` with an arm for each side",
                    text(root)
                ),
            ),
            Some(binding) if binding.is_reference => refuse(
                expr,
                format!("cannot write through `{}`, which is a `&` reference; make it `&mut`", text(root)),
            ),
            Some(_) => refuse(expr, format!("cannot change `{0}`; declare it as `mut {0}`", text(root))),
            None => refuse(expr, "only a local variable, a field or a part of one can be written"),
        }
    }

    pub(super) fn writable_place(&mut self, expr: &Syntax) -> Result<Place> {
        self.check_writable(expr)?;
        self.place(expr)
    }

    /// The left side of an assignment.
    fn target(&mut self, expr: &Syntax) -> Result<Place> {
        if self.binding(expr).is_some_and(|binding| binding.is_reference) {
            let message = format!(
                "a reference cannot be reassigned in a kernel; to write through it, use `*{}`",
                text(expr)
            );
            return refuse(expr, message);
        }
        self.writable_place(expr)
    }

    pub(super) fn read(&mut self, expr: &Syntax) -> Result<Var> {
        let place = self.place(expr)?;
        Ok(self.define(place.span, Expr::Read(place)))
    }

    /// Names a reference. If it is into a temporary, that must be fit for a variable, so that no field gets a second name.
    pub(super) fn declare_reference(&mut self, name: &Ident, reference: Binding) {
        let (root, span) = (reference.place.root, name.span());
        if self.vars[root].name.is_none() {
            let copy = self.vars.add(VarInfo { name: Some(name.to_string()), span, borrowed: false });
            self.out.push(Stmt::Let(copy, None, Expr::Read(Place::whole(root, span))));
        }
        self.names.push((name.clone(), reference));
    }

    pub(super) fn declare(&mut self, name: &Ident, mutable: bool, ty: Option<syn::Type>, value: Expr) -> Var {
        let var = self.vars.add(VarInfo { name: Some(name.to_string()), span: name.span(), borrowed: false });
        self.out.push(Stmt::Let(var, ty.map(Box::new), value));
        self.names.push((name.clone(), Binding::variable(var, name.span(), mutable)));
        var
    }

    pub(super) fn local(&mut self, local: &syn::Local) -> Result<()> {
        only_inert(&local.attrs)?;
        let result = self.binding_statement(local);
        // After an error, the names still exist, so that using them is not a second one.
        if result.is_err() {
            let nothing = self.unset(local.span(), None);
            for name in super::pattern::names(&local.pat) {
                self.names.push((name, Binding::variable(nothing, local.span(), true)));
            }
        }
        result
    }

    fn binding_statement(&mut self, local: &syn::Local) -> Result<()> {
        let (pattern, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some((*typed.ty).clone())),
            pattern => (pattern, None),
        };
        let Some(init) = &local.init else {
            let Pat::Ident(name) = pattern else {
                return refuse(pattern, "without a value, `let` takes one name");
            };
            let var = self.declare(&name.ident, true, ty, Expr::Unset);
            self.flow.unset.insert(var);
            return Ok(());
        };
        let otherwise = init.diverge.as_ref().map(|(_, otherwise)| &**otherwise);
        let subject = match (self.borrow(&init.expr)?, pattern) {
            (Some(reference), Pat::Ident(name)) if name.subpat.is_none() && otherwise.is_none() => {
                self.declare_reference(&name.ident, reference);
                return Ok(());
            }
            (Some(reference), _) => reference,
            // Only the members that are named are read, which is what the race rules should see.
            (None, _)
                if ty.is_none()
                    && self.is_place(&init.expr)
                    && (matches!(pattern, Pat::Struct(_) | Pat::TupleStruct(_) | Pat::Tuple(_))
                        || super::pattern::has_ref(pattern.to_token_stream())) =>
            {
                self.owned_place(&init.expr)?
            }
            (None, _) => {
                let mut value =
                    self.value(&init.expr, if ty.is_some() { Hint::Inferred } else { Hint::Free })?;
                if !self.flow.reachable {
                    return Ok(());
                }
                if let Some(ty) = ty {
                    value = self.typed(value, ty);
                }
                Binding::variable(value, pattern.span(), false)
            }
        };
        match otherwise {
            Some(otherwise) => self.let_else(pattern, &subject, otherwise),
            None => self.bind_to(pattern, &subject),
        }
    }

    /// A place that is named by value, and whether it could be written.
    pub(super) fn owned_place(&mut self, expr: &Syntax) -> Result<Binding> {
        Ok(Binding {
            writable: self.check_writable(expr).is_ok(),
            place: self.place(expr)?,
            is_reference: false,
        })
    }

    /// A copy of `value` that must have the type `ty`.
    pub(super) fn typed(&mut self, value: Var, ty: syn::Type) -> Var {
        let span = self.vars[value].span;
        let copy = self.temporary(span);
        self.out.push(Stmt::Let(copy, Some(Box::new(ty)), Expr::Read(Place::whole(value, span))));
        copy
    }

    /// What `expr` refers to, if it is a reference to a place.
    pub(super) fn borrow(&mut self, expr: &Syntax) -> Result<Option<Binding>> {
        Ok(match bare(expr) {
            Syntax::Reference(reference) if self.is_place(&reference.expr) => {
                Some(match reference.mutability {
                    Some(_) => Binding::reference(self.writable_place(&reference.expr)?, true),
                    None => Binding::reference(self.place(&reference.expr)?, false),
                })
            }
            Syntax::Reference(reference) if reference.mutability.is_some() => {
                let value = self.value(&reference.expr, Hint::Free)?;
                let copy = self.temporary(expr.span());
                self.out.push(Stmt::Let(copy, None, Expr::Read(Place::whole(value, expr.span()))));
                Some(Binding::reference(Place::whole(copy, expr.span()), true))
            }
            name => self.binding(name).filter(|binding| binding.is_reference).cloned().map(|mut binding| {
                binding.place.span = expr.span();
                binding
            }),
        })
    }

    pub(super) fn assign(&mut self, left: &Syntax, right: &Syntax) -> Result<()> {
        if let Some((op, other)) = self.extreme_with_itself(left, right) {
            return self.update(left, op, other);
        }
        // The first assignment to `let x;` may be all that gives `x` its type.
        let first = self.binding(left).is_some_and(|binding| self.flow.unset.contains(&binding.place.root));
        let value = self.moved(right, if first { Hint::Argument } else { Hint::Inferred })?;
        self.store(left, value)
    }

    fn store(&mut self, left: &Syntax, value: Var) -> Result<()> {
        let parts = match bare(left) {
            Syntax::Infer(_) => return Ok(()),
            Syntax::Tuple(tuple) => {
                tuple.elems.iter().zip(self.tuple_parts(value, tuple.elems.len(), left.span()))
            }
            Syntax::Array(array) => {
                array.elems.iter().zip(self.array_parts(value, array.elems.len(), left.span()))
            }
            _ => {
                if let Some(root) = self.binding(left).map(|binding| binding.place.root) {
                    self.flow.unset.remove(&root);
                }
                let place = self.target(left)?;
                self.out.push(Stmt::Assign(place, value));
                return Ok(());
            }
        };
        parts.into_iter().try_for_each(|(left, part)| self.store(left, part))
    }

    /// Recognises `m = m.min(x)` and `m = x.min(m)` on a local, which a parallel loop can reduce.
    fn extreme_with_itself<'e>(&self, left: &Syntax, right: &'e Syntax) -> Option<(UpdateOp, &'e Syntax)> {
        let Syntax::MethodCall(call) = bare(right) else { return None };
        let op =
            [("min", UpdateOp::Min), ("max", UpdateOp::Max)].into_iter().find(|op| call.method == op.0)?.1;
        let (root, source) =
            (self.binding(root_of(left))?.place.root, bare(left).to_token_stream().to_string());
        let is_left = |side: &Syntax| {
            bare(side).to_token_stream().to_string() == source
                && self.binding(root_of(side)).is_some_and(|binding| binding.place.root == root)
        };
        // An index with a call or a block in it could have effects, and would be worked out once too few.
        if self.vars[root].borrowed || call.args.len() != 1 || source.contains(['(', '{']) {
            return None;
        }
        let sides = [&*call.receiver, &call.args[0]];
        (0..2).find(|&k| is_left(sides[k])).map(|k| (op, sides[1 - k]))
    }

    /// Lowers the right side of `left op= right` and then the left, as Rust does. A right side of literals
    /// takes its type from the left all the same.
    fn right_then_left(&mut self, left: &Syntax, right: &Syntax) -> Result<(Var, Place)> {
        if !is_untyped(right) {
            return Ok((self.value(right, Hint::Free)?, self.target(left)?));
        }
        let model = self.unset(left.span(), None);
        let (value, place) = (self.value(right, Hint::Like(model))?, self.target(left)?);
        let sample = self.define(left.span(), Expr::Sample(place.clone()));
        self.out.push(Stmt::Assign(Place::whole(model, left.span()), sample));
        Ok((value, place))
    }

    /// `left op= right`, where the order of several such updates does not matter.
    pub(super) fn update(&mut self, left: &Syntax, op: UpdateOp, right: &Syntax) -> Result<()> {
        let (operand, place) = if let (Some((a, b)), UpdateOp::Add | UpdateOp::Sub) = (product(right), op) {
            let (a, b) = self.operands(a, b)?;
            (Operand::Product(a, b), self.target(left)?)
        } else {
            let (value, place) = self.right_then_left(left, right)?;
            (Operand::Value(value), place)
        };
        self.out.push(Stmt::Update(place, op, operand));
        Ok(())
    }

    pub(super) fn compound_assign(&mut self, binary: &syn::ExprBinary) -> Result<()> {
        let syn::ExprBinary { left, op, right, .. } = binary;
        let (operand, place) = match op {
            BinOp::AddAssign(_) => return self.update(left, UpdateOp::Add, right),
            BinOp::SubAssign(_) => return self.update(left, UpdateOp::Sub, right),
            BinOp::ShlAssign(_) | BinOp::ShrAssign(_) => {
                (self.value(right, Hint::Plain)?, self.target(left)?)
            }
            _ => self.right_then_left(left, right)?,
        };
        let old = self.define(left.span(), Expr::Read(place.clone()));
        let new = self.op(binary.span(), operator(op), [old, operand]);
        self.out.push(Stmt::Assign(place, new));
        Ok(())
    }
}
