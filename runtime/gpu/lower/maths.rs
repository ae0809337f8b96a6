//! The float functions of a WGSL program. WGSL's own may be wrong in the fourth digit, and have no `f64` forms, so
//! these are written by running the vector maths of the CPU on terms.

use std::ops::{Add, BitAnd, BitXor, Div, Mul, Neg, Sub};

use super::arithmetic::{fused, in_wgsl, is_nan, opaque};
use crate::gpu::ir::{Code, Id, Kind, Program, Term, Ty};
use crate::simd::Maths;
use crate::simd::maths::{self, Flags, Real, Word};
use crate::value::op;

/// A float of the given width, or its bits, with the word that is always zero and whether the device fuses.
#[derive(Clone, Copy)]
struct Number<'a, const SINGLE: bool>(Term<'a>, Term<'a>, bool);

/// The body and the result of the function for a row of [`op`]. `zero` is the word that is always zero.
pub(crate) fn function(row: u8, ty: Ty, zero: u32, fuses: bool) -> (Program, Id) {
    fn of<'a, const SINGLE: bool>(row: u8, [a, b]: [Term<'a>; 2], zero: Term<'a>, fuses: bool) -> Id {
        let (a, b) = (Number::<SINGLE>(a, zero, fuses), Number(b, zero, fuses));
        macro_rules! rows {
            ($($row:ident $function:ident $arguments:tt)*) => {
                match row {
                    $(op::$row => apart(&|| maths::$function $arguments.0.id),)*
                    _ => remainder(a.0, b.0).id,
                }
            };
        }
        rows! {
            CBRT cbrt(a) HYPOT hypot(a, b) EXP exp(a) EXP2 exp2(a) EXP_M1 exp_m1(a) LN ln(a) LN_1P ln_1p(a) LOG2 log2(a)
            LOG10 log10(a) POWF powf(a, b) SIN sin(a) COS cos(a) TAN tan(a) ASIN asin(a) ACOS acos(a) ATAN atan(a)
            ATAN2 atan2(a, b) SINH sinh(a) COSH cosh(a) TANH tanh(a) ASINH asinh(a) ACOSH acosh(a) ATANH atanh(a)
        }
    }
    // These functions take long to compile, and the constant leaves them out of other builds.
    if const { !cfg!(feature = "wgpu") } {
        unreachable!("fieldloom bug: WGSL is printed without feature `wgpu`");
    }
    let code = Code::default();
    let (parameters, zero) = ([0, 1].map(|k| code.pure(Kind::Parameter(k), ty, &[])), code.word(zero));
    let result = if ty == Ty::F32 {
        of::<true>(row, parameters, zero, fuses)
    } else {
        of::<false>(row, parameters, zero, fuses)
    };
    (code.0.into_inner(), result)
}

/// LLVM's time grows faster than the size of a function, so each row is one of its own.
#[inline(never)]
fn apart(row: &dyn Fn() -> Id) -> Id {
    row()
}

/// Long division in base two, in which every step is exact.
fn remainder<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let (code, a, b) = (x.code, x.of(op::ABS), y.of(op::ABS));
    let is_defined = a.lt(x.number(f64::INFINITY)) & x.number(0.0).lt(b) & !is_nan(a) & !is_nan(b);
    let (rest, part) = (a.to_variable(), b.to_variable());
    code.when(is_defined & b.le(a), || {
        code.repeat(|done| {
            let twice = part.get() * x.number(2.0);
            code.leave_if(!(twice.le(a) & b.lt(twice)), done);
            part.set(twice);
        });
        code.repeat(|done| {
            let (left, now) = (rest.get(), part.get());
            rest.set(now.le(left).pick(left - now, left));
            code.leave_if(now.le(b), done);
            part.set(now * x.number(0.5));
        });
    });
    is_defined.pick(in_wgsl(op::COPYSIGN, rest.get(), x), x.number(f64::NAN))
}

impl<'a, const SINGLE: bool> Number<'a, SINGLE> {
    const FLOAT: Ty = if SINGLE { Ty::F32 } else { Ty::F64 };
    const BITS: Ty = if SINGLE { Ty::I32 } else { Ty::of::<i64>() };

    fn like(self, term: Term<'a>) -> Self {
        Number(term, self.1, self.2)
    }

    /// A sum, which must be rounded just where it is written.
    fn rounded(self, sum: Term<'a>) -> Self {
        self.like(if sum.ty().is_float() { opaque(sum, self.1) } else { sum })
    }

    fn row(self, code: u8, other: Self) -> Self {
        self.like(in_wgsl(code, self.0, other.0))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $result:ident),*) => { $(
        impl<const SINGLE: bool> $name for Number<'_, SINGLE> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.$result(self.0.$method(other.0))
            }
        }
    )* };
}
operators!(Add add rounded, Sub sub rounded, Mul mul like, Div div like, BitAnd bitand like, BitXor bitxor like);

impl<const SINGLE: bool> Neg for Number<'_, SINGLE> {
    type Output = Self;

    fn neg(self) -> Self {
        self.like(-self.0)
    }
}

impl Flags for Term<'_> {
    /// A program has no faster way round rare values.
    fn may_be_set(self) -> bool {
        true
    }
}

impl<'a, const SINGLE: bool> Word<Term<'a>> for Number<'a, SINGLE> {
    fn shifted_left(self, by: Self) -> Self {
        self.like(self.0 << by.0)
    }

    fn shifted_right(self, by: Self) -> Self {
        self.like(self.0 >> by.0)
    }

    fn is_below_unsigned(self, other: Self) -> Term<'a> {
        self.0.bits(Self::BITS.unsigned()).lt(other.0.bits(Self::BITS.unsigned()))
    }
}

macro_rules! rows {
    ($($method:ident $row:ident),*; $($binary:ident $second:ident),*) => {
        $(fn $method(self) -> Self {
            self.row(op::$row, self)
        })*
        $(fn $binary(self, other: Self) -> Self {
            self.row(op::$second, other)
        })*
    };
}

impl<const SINGLE: bool> Maths for Number<'_, SINGLE> {
    fn mul_then_add(self, a: Self, b: Self) -> Self {
        self.like(self.0.fuse(a.0, b.0))
    }

    fn mul_add(self, a: Self, b: Self) -> Self {
        self.rounded(if self.2 { self.0.fuse(a.0, b.0) } else { fused([self.0, a.0, b.0], self.1, false) })
    }

    fn signum(self) -> Self {
        self.like(is_nan(self.0).pick(self.0, self.constant(1.0).copysign(self).0))
    }

    rows! {
        abs ABS, floor FLOOR, ceil CEIL, trunc TRUNC, round ROUND, round_ties_even ROUND_TIES_EVEN, sqrt SQRT,
        rsqrt RSQRT, cbrt CBRT, exp EXP, exp2 EXP2, exp_m1 EXP_M1, ln LN, ln_1p LN_1P, log2 LOG2, log10 LOG10,
        sin SIN, cos COS, tan TAN, asin ASIN, acos ACOS, atan ATAN, sinh SINH, cosh COSH, tanh TANH,
        asinh ASINH, acosh ACOSH, atanh ATANH;
        copysign COPYSIGN, min MIN, max MAX, rem REM, hypot HYPOT, powf POWF, atan2 ATAN2
    }
}

impl<'a, const S: bool> Real for Number<'a, S> {
    type Lane = f64;
    type Word = Self;
    type Flags = Term<'a>;
    type Rare = Term<'a>;

    const SINGLE: bool = S;

    fn constant(self, value: f64) -> Self {
        self.like(self.0.code.constant(Self::FLOAT, Self::FLOAT.float(value)))
    }

    fn integer(self, value: i64) -> Self {
        self.like(self.0.code.constant(Self::BITS, value as u64))
    }

    fn word(self) -> Self {
        self.like(self.0.bits(Self::BITS))
    }

    fn from_word(bits: Self) -> Self {
        bits.like(bits.0.bits(Self::FLOAT))
    }

    fn from_small(integers: Self) -> Self {
        integers.like(integers.0.to(Ty::I32).to(Self::FLOAT))
    }

    fn below(self, other: Self) -> Term<'a> {
        self.0.lt(other.0)
    }

    fn rarely_below(self, other: Self) -> Term<'a> {
        self.below(other)
    }

    fn same(self, other: Self) -> Term<'a> {
        self.row(op::EQ, other).0
    }

    fn pick(flags: Term<'a>, on: Self, off: Self) -> Self {
        on.like(flags.pick(on.0, off.0))
    }

    fn at_most(self, limit: f64) -> Self {
        Self::pick(self.constant(limit).below(self) & !is_nan(self.0), self.constant(limit), self)
    }

    fn at_least(self, limit: f64) -> Self {
        Self::pick(self.below(self.constant(limit)) & !is_nan(self.0), self.constant(limit), self)
    }

    fn reduce_again(self, huge: Term<'a>, quadrant: Self, rest: Self) -> (Self, Self) {
        let (quadrant, rest) = (quadrant.0.to_variable(), rest.0.to_variable());
        self.0.code.when(huge, || {
            let (n, r) = super::angles::reduce(self.0);
            quadrant.set(n.to(Self::BITS));
            rest.set(r);
        });
        (self.like(quadrant.get()), self.like(rest.get()))
    }

    fn redo(self, _: Term<'a>, _: Self, _: Self, _: fn(f64, f64) -> f64) -> Self {
        self
    }
}
