//! The derivative of each primitive operation. Forward and reverse mode read the same rows.
//!
//! At a kink the rule is that of JAX: a tie of `min` or `max` splits evenly, and `abs` has slope 1 at zero.

use std::f64::consts::{LN_2, LN_10};

use super::{Prim, V, op};
use crate::mode::Mode;

/// A float with its context, so that a rule reads as a formula.
#[derive(Clone, Copy)]
struct Term<'a, S: Prim, M: Mode>(&'a M, V<S, M>);

impl<S: Prim, M: Mode> Term<'_, S, M> {
    #[inline(always)]
    fn of<const OP: u8>(self) -> Self {
        self.with::<OP>(self)
    }

    #[inline(always)]
    fn with<const OP: u8>(self, other: Self) -> Self {
        Term(self.0, self.0.op::<OP, S>(self.1, other.1, ""))
    }

    #[inline(always)]
    fn number(self, value: f64) -> Self {
        Term(self.0, self.0.splat(S::of_f64(value)))
    }

    /// See [`Mode::times`].
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Term(self.0, self.0.times(self.1, other.1))
    }

    /// `on` where `self OP other` holds, and otherwise `off`.
    #[inline(always)]
    fn pick<const OP: u8>(self, other: Self, on: Self, off: Self) -> Self {
        Term(self.0, self.0.select(self.0.compare::<OP, S>(self.1, other.1), on.1, off.1))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => { $(
        impl<S: Prim, M: Mode> std::ops::$name for Term<'_, S, M> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with::<{ op::$op }>(other)
            }
        }
    )* };
}
operators!(Add add ADD, Sub sub SUB, Mul mul MUL, Div div DIV);

impl<S: Prim, M: Mode> std::ops::Neg for Term<'_, S, M> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.of::<{ op::NEG }>()
    }
}

/// Whether the result of a float operation varies smoothly with its second operand.
pub(crate) const fn has_second(code: u8) -> bool {
    use op::*;
    matches!(code, ADD | SUB | MUL | DIV | REM | MIN | MAX | HYPOT | POWF | ATAN2)
}

/// Whether a float operation is level between its steps.
pub(crate) const fn is_level(code: u8) -> bool {
    use op::*;
    matches!(code, SIGNUM | FLOOR | CEIL | TRUNC | ROUND | ROUND_TIES_EVEN)
}

/// The adjoint or tangent that adds nothing. It is negative because LLVM can drop an addition of that.
#[inline(always)]
pub(crate) fn nothing<S: Prim, M: Mode>(cx: &M) -> V<S, M> {
    cx.splat(S::of_f32(-0.0))
}

/// `d` times the slope of `y = a OP b` in `a`, or with `SECOND` in `b`.
#[inline(always)]
pub(crate) fn scaled<const OP: u8, const SECOND: bool, S: Prim, M: Mode>(
    cx: &M,
    [a, b, y]: [V<S, M>; 3],
    d: V<S, M>,
) -> V<S, M> {
    use op::*;
    if const { !S::IS_FLOAT || is_level(OP) || SECOND && !has_second(OP) } {
        return nothing(cx);
    }
    let (a, b, y, d) = (Term(cx, a), Term(cx, b), Term(cx, y), Term(cx, d));
    let (own, other) = if SECOND { (b, a) } else { (a, b) };
    let (zero, half, one) = (a.number(0.0), a.number(0.5), a.number(1.0));
    let slope = match OP {
        ADD => return d.1,
        SUB | REM if !SECOND => return d.1,
        SUB | NEG => return (-d).1,
        MUL => other,
        DIV if SECOND => -y.times(one / b),
        DIV => one / b,
        REM => ((y - a) / b).of::<ROUND_TIES_EVEN>(),
        MIN | MAX => own.pick::<EQ>(y, other.pick::<EQ>(y, half, one), zero),
        ABS => a.pick::<LT>(zero, -one, one),
        COPYSIGN => one.with::<COPYSIGN>(a) * one.with::<COPYSIGN>(b),
        SQRT => half / y.of::<ABS>(),
        RSQRT => -half * y * y * y,
        CBRT => one / (a.number(3.0) * y * y),
        HYPOT => own.times(one / y),
        EXP => y,
        EXP2 => y * a.number(LN_2),
        EXP_M1 => a.of::<EXP>(),
        LN => one / a,
        LN_1P => one / (one + a),
        LOG2 => a.number(1.0 / LN_2) / a,
        LOG10 => a.number(1.0 / LN_10) / a,
        POWF if SECOND => y.times(a.of::<LN>()),
        POWF => b.times(a.with::<POWF>(b - one)),
        SIN => a.of::<COS>(),
        COS => -a.of::<SIN>(),
        TAN => one + y * y,
        ASIN => ((one - a) * (one + a)).of::<RSQRT>(),
        ACOS => -((one - a) * (one + a)).of::<RSQRT>(),
        ATAN => one / (one + a * a),
        ATAN2 => {
            // Divided twice by the length, whose square could overflow.
            let inverse = one / a.with::<HYPOT>(b);
            (if SECOND { -a } else { b }).times(inverse).times(inverse)
        }
        SINH => a.of::<COSH>(),
        COSH => a.of::<SINH>(),
        TANH => (one - y) * (one + y),
        ASINH => one / a.with::<HYPOT>(one),
        ACOSH => (a - one).of::<RSQRT>() * (a + one).of::<RSQRT>(),
        ATANH => one / ((one - a) * (one + a)),
        _ => unreachable!("fieldloom bug: an integer operation on floats"),
    };
    d.times(slope).1
}
