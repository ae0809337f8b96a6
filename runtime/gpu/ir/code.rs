//! Writing a program by hand, with operators.

use std::cell::RefCell;

use super::{Id, Kind, Label, Program, Ty};
use crate::value::op;

#[derive(Default)]
pub(crate) struct Code(pub RefCell<Program>);

/// A value, or a variable, of a program that is being written.
#[derive(Clone, Copy)]
pub(crate) struct Term<'a> {
    pub code: &'a Code,
    pub id: Id,
}

/// A term, or an integer that takes the type of the term beside it.
pub(crate) trait Operand<'a> {
    fn beside(self, other: Term<'a>) -> Term<'a>;
}

impl<'a> Operand<'a> for Term<'a> {
    fn beside(self, _: Term<'a>) -> Self {
        self
    }
}

impl<'a> Operand<'a> for u64 {
    fn beside(self, other: Term<'a>) -> Term<'a> {
        other.code.constant(other.ty(), self)
    }
}

fn ids(terms: &[Term]) -> Vec<Id> {
    terms.iter().map(|term| term.id).collect()
}

impl Code {
    fn add(&self, add: impl FnOnce(&mut Program) -> Id) -> Term<'_> {
        Term { code: self, id: add(&mut self.0.borrow_mut()) }
    }

    pub fn constant(&self, ty: Ty, bits: u64) -> Term<'_> {
        self.add(|program| program.constant(ty, bits))
    }

    pub fn u32(&self, value: u32) -> Term<'_> {
        self.constant(Ty::U32, value.into())
    }

    pub fn word(&self, at: u32) -> Term<'_> {
        self.add(|program| program.unlisted(Kind::Word(at), Ty::U32))
    }

    pub fn pure(&self, kind: Kind, ty: Ty, operands: &[Term]) -> Term<'_> {
        self.add(|program| program.pure(kind, ty, &ids(operands)))
    }

    pub fn effect(&self, kind: Kind, ty: Ty, operands: &[Term]) -> Term<'_> {
        self.add(|program| program.effect(kind, ty, &ids(operands)))
    }

    /// A variable that starts as zero.
    pub fn variable(&self, ty: Ty) -> Term<'_> {
        self.add(|program| program.unlisted(Kind::Variable, ty))
    }

    fn nest(&self, kind: fn(Label) -> Kind, condition: Id, body: impl FnOnce(Label)) {
        let label = self.0.borrow_mut().open(kind, condition);
        let outer = std::mem::replace(&mut self.0.borrow_mut().at, label);
        body(label);
        self.0.borrow_mut().at = outer;
    }

    pub fn when(&self, condition: Term, body: impl FnOnce()) {
        match condition.value() {
            Some(0) => {}
            Some(_) => body(),
            None => self.nest(Kind::If, condition.id, |_| body()),
        }
    }

    pub fn scope(&self, body: impl FnOnce(Label)) {
        self.nest(Kind::Scope, Id::NONE, body);
    }

    pub fn repeat(&self, body: impl FnOnce(Label)) {
        self.nest(Kind::Loop, Id::NONE, body);
    }

    pub fn leave(&self, label: Label) {
        self.effect(Kind::Leave(label), Ty::BOOL, &[]);
    }

    pub fn leave_if(&self, condition: Term, label: Label) {
        self.when(condition, || self.leave(label));
    }

    /// Runs `body` for `first`, `first + step` and so on, below `end`.
    pub fn count<'a>(&'a self, [first, end, step]: [Term<'a>; 3], body: impl FnOnce(Term<'a>)) {
        let next = first.to_variable();
        self.repeat(|done| {
            let now = next.get();
            self.leave_if(end.le(now), done);
            body(now);
            next.set(now + step);
        });
    }
}

impl<'a> Term<'a> {
    pub fn ty(self) -> Ty {
        self.code.0.borrow()[self.id].ty
    }

    pub fn value(self) -> Option<u64> {
        self.code.0.borrow().value(self.id)
    }

    pub fn zero(self) -> Self {
        Operand::beside(0, self)
    }

    pub fn with(self, code: u8, other: impl Operand<'a>) -> Self {
        let other = other.beside(self);
        self.code.add(|program| program.op(code, self.id, other.id))
    }

    pub fn of(self, code: u8) -> Self {
        self.with(code, self)
    }

    pub fn lt(self, other: impl Operand<'a>) -> Self {
        self.with(op::LT, other)
    }

    pub fn le(self, other: impl Operand<'a>) -> Self {
        self.with(op::LE, other)
    }

    pub fn eq(self, other: impl Operand<'a>) -> Self {
        self.with(op::EQ, other)
    }

    /// A float of the same type.
    pub fn number(self, value: f64) -> Self {
        self.ty().float(value).beside(self)
    }

    /// `on` where this holds, and otherwise `off`.
    pub fn pick(self, on: impl Operand<'a>, off: Self) -> Self {
        self.code.pure(Kind::Select, off.ty(), &[self, on.beside(off), off])
    }

    pub fn fuse(self, factor: Self, addend: Self) -> Self {
        self.code.pure(Kind::Fuse(false), self.ty(), &[self, factor, addend])
    }

    pub fn bits(self, ty: Ty) -> Self {
        self.code.pure(Kind::Bits, ty, &[self])
    }

    /// Rust's `as`, for a value that is not a float out of range.
    pub fn to(self, ty: Ty) -> Self {
        let from = self.ty();
        if from == Ty::BOOL && ty != from {
            let one = if ty.is_float() { ty.float(1.0) } else { 1 };
            return self.pick(one, self.code.constant(ty, 0));
        }
        if from.is_float() || ty.is_float() {
            return self.code.pure(Kind::Convert, ty, &[self]);
        }
        self.code.pure(Kind::Convert, Ty { size: ty.size, ..from }, &[self]).bits(ty)
    }

    pub fn to_variable(self) -> Self {
        let variable = self.code.variable(self.ty());
        variable.set(self);
        variable
    }

    pub fn get(self) -> Self {
        self.code.effect(Kind::Get, self.ty(), &[self])
    }

    pub fn set(self, value: impl Operand<'a>) {
        self.code.effect(Kind::Set, self.ty(), &[self, value.beside(self)]);
    }

    /// The bits as one or two words, the low one first.
    pub fn to_words(self) -> Vec<Self> {
        let bits = if self.ty() == Ty::BOOL { self.to(Ty::U32) } else { self.bits(self.ty().unsigned()) };
        (0..self.ty().words()).map(|k| (bits >> u64::from(32 * k)).to(Ty::U32)).collect()
    }

    /// The reverse, given each word by its number.
    pub fn from_words(ty: Ty, mut word: impl FnMut(u32) -> Self) -> Self {
        match ty {
            Ty::BOOL => !word(0).eq(0),
            Ty { size: 8, .. } => (word(0).to(Ty::U64) | word(1).to(Ty::U64) << 32).bits(ty),
            _ => word(0).bits(ty),
        }
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $code:ident),*) => { $(
        impl<'a, B: Operand<'a>> std::ops::$name<B> for Term<'a> {
            type Output = Self;

            fn $method(self, other: B) -> Self {
                self.with(op::$code, other)
            }
        }
    )* };
}
operators!(Add add ADD, Sub sub SUB, Mul mul MUL, Div div DIV, Rem rem REM);
operators!(BitAnd bitand AND, BitOr bitor OR, BitXor bitxor XOR, Shl shl SHL, Shr shr SHR);

impl std::ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.of(op::NOT)
    }
}

impl std::ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.of(op::NEG) } else { 0.beside(self) - self }
    }
}
