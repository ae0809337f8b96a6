//! What a survey knows of a number.

use crate::value::{Prim, op};

/// What is known about a value across all iterations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symbol<S> {
    /// The same in all of them.
    Fixed(S),
    /// This axis of the loop's index plus a constant, in the low 32 bits.
    Axis(usize, i32),
    Unknown(Source),
}

/// Where a float comes from, which tells a tape what the adjoint will need.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source {
    /// It may depend on a marked field.
    pub(super) active: bool,
    /// A bit for each read that it may depend on. Reads share bits when there are many.
    pub(super) reads: u64,
}

impl Source {
    pub(super) const NONE: Source = Source { active: false, reads: 0 };
    /// A survey makes one pass through a loop, so it cannot tell what a later one brings.
    pub(super) const CARRIED: Source = Source { active: true, reads: !0 };

    pub(super) fn bit(region: usize) -> u64 {
        1 << (region % 64)
    }

    pub(super) fn join(self, other: Source) -> Source {
        Source { active: self.active | other.active, reads: self.reads | other.reads }
    }

    /// The reads whose values the pullback of `a OP b` uses.
    pub(super) fn needed_by(code: u8, a: Source, b: Source) -> u64 {
        let when = |active: bool, reads| if active { reads } else { 0 };
        match code {
            op::ADD | op::SUB | op::NEG => 0,
            op::MUL => when(a.active, b.reads) | when(b.active, a.reads),
            op::DIV => when(a.active, b.reads) | when(b.active, a.reads | b.reads),
            _ => when(a.active | b.active, a.reads | b.reads),
        }
    }
}

impl<S> Symbol<S> {
    pub(crate) const UNKNOWN: Self = Symbol::Unknown(Source::NONE);
}

impl<S: Prim> Symbol<S> {
    /// The result of an integer operation, if it is an axis moved by a constant.
    #[inline]
    pub(super) fn moved<const OP: u8>(a: Self, b: Self) -> Option<Self> {
        let adds = matches!(OP, op::ADD | op::WRAPPING_ADD);
        let (axis, shift, by) = match (a, b) {
            (Symbol::Axis(axis, shift), Symbol::Fixed(by)) => (axis, shift, S::encode(by) as i32),
            (Symbol::Fixed(by), Symbol::Axis(axis, shift)) if adds => (axis, shift, S::encode(by) as i32),
            _ => return None,
        };
        let by = if adds { by } else { by.wrapping_neg() };
        let moves = size_of::<S>() >= 4 && (adds || matches!(OP, op::SUB | op::WRAPPING_SUB));
        moves.then_some(Symbol::Axis(axis, shift.wrapping_add(by)))
    }
}
