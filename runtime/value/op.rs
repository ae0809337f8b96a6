//! The primitive operations, and what each does to one number.
//!
//! An operation is a `u8`, so that it can be a const parameter and only its own arm is ever compiled.
//! Unary operations ignore their second operand.

use crate::simd::Maths;

macro_rules! codes {
    ($next:expr;) => {};
    ($next:expr; $name:ident $($rest:ident)*) => {
        pub const $name: u8 = $next;
        codes!($name + 1; $($rest)*);
    };
}

// Comparisons.
codes!(0; LT LE EQ);
// For every number.
codes!(EQ + 1; ADD SUB MUL DIV REM NEG MIN MAX ABS SIGNUM);
// For integers. The wrapping ones differ from the plain ones only in never reporting overflow.
codes!(SIGNUM + 1; AND OR XOR NOT SHL SHR WRAPPING_ADD WRAPPING_SUB WRAPPING_MUL SATURATING_ADD SATURATING_SUB);
codes!(SATURATING_SUB + 1; SATURATING_MUL COUNT_ONES LEADING_ZEROS TRAILING_ZEROS SWAP_BYTES REVERSE_BITS ISQRT);
// For floats, correctly rounded.
codes!(ISQRT + 1; COPYSIGN FLOOR CEIL TRUNC ROUND ROUND_TIES_EVEN SQRT);
// For floats, within a few ulp.
codes!(SQRT + 1; RSQRT CBRT HYPOT EXP EXP2 EXP_M1 LN LN_1P LOG2 LOG10 POWF);
codes!(POWF + 1; SIN COS TAN ASIN ACOS ATAN ATAN2 SINH COSH TANH ASINH ACOSH ATANH);

/// Whether every mode gives the same bits.
pub(crate) const fn is_exact(op: u8) -> bool {
    op < RSQRT
}

/// How an overflow in `op` is described, in the words that Rust uses.
pub(crate) const fn overflow_message(op: u8) -> &'static str {
    match op {
        ADD => "attempt to add with overflow",
        SUB => "attempt to subtract with overflow",
        MUL => "attempt to multiply with overflow",
        DIV => "attempt to divide with overflow",
        REM => "attempt to calculate the remainder with overflow",
        _ => "attempt to negate with overflow",
    }
}

#[inline(always)]
pub(crate) fn compare<const OP: u8, S: PartialOrd>(a: S, b: S) -> bool {
    match OP {
        LT => a < b,
        LE => a <= b,
        _ => a == b,
    }
}

/// Applies `OP` to floats or to vectors of them.
#[inline(always)]
pub(crate) fn float<const OP: u8, F: Maths>(a: F, b: F) -> F {
    match OP {
        ADD => a + b,
        SUB => a - b,
        MUL => a * b,
        DIV => a / b,
        REM => a.rem(b),
        NEG => -a,
        MIN => a.min(b),
        MAX => a.max(b),
        ABS => a.abs(),
        SIGNUM => a.signum(),
        COPYSIGN => a.copysign(b),
        FLOOR => a.floor(),
        CEIL => a.ceil(),
        TRUNC => a.trunc(),
        ROUND => a.round(),
        ROUND_TIES_EVEN => a.round_ties_even(),
        SQRT => a.sqrt(),
        RSQRT => a.rsqrt(),
        CBRT => a.cbrt(),
        HYPOT => a.hypot(b),
        EXP => a.exp(),
        EXP2 => a.exp2(),
        EXP_M1 => a.exp_m1(),
        LN => a.ln(),
        LN_1P => a.ln_1p(),
        LOG2 => a.log2(),
        LOG10 => a.log10(),
        POWF => a.powf(b),
        SIN => a.sin(),
        COS => a.cos(),
        TAN => a.tan(),
        ASIN => a.asin(),
        ACOS => a.acos(),
        ATAN => a.atan(),
        ATAN2 => a.atan2(b),
        SINH => a.sinh(),
        COSH => a.cosh(),
        TANH => a.tanh(),
        ASINH => a.asinh(),
        ACOSH => a.acosh(),
        ATANH => a.atanh(),
        _ => unreachable!("fieldloom bug: an integer operation on floats"),
    }
}

/// Applies `OP` to integers of type `$t`, giving the wrapped result and whether it overflowed. It never
/// panics, because lanes that are off run it too: the caller has refused a zero divisor.
macro_rules! integer {
    ($op:ident, $t:ty, $a:ident, $b:ident) => {{
        use $crate::value::op::*;
        let zero: $t = 0;
        match $op {
            ADD => $a.overflowing_add($b),
            SUB => $a.overflowing_sub($b),
            MUL => $a.overflowing_mul($b),
            DIV | REM if $b == 0 => (0, false),
            DIV => $a.overflowing_div($b),
            REM => $a.overflowing_rem($b),
            NEG => $a.overflowing_neg(),
            ABS if $a < zero => $a.overflowing_neg(),
            ABS => ($a, false),
            SIGNUM => ((($a > zero) as $t).wrapping_sub(($a < zero) as $t), false),
            MIN => (if $a < $b { $a } else { $b }, false),
            MAX => (if $a > $b { $a } else { $b }, false),
            AND => ($a & $b, false),
            OR => ($a | $b, false),
            XOR => ($a ^ $b, false),
            NOT => (!$a, false),
            SHL => ($a.wrapping_shl($b as u32), false),
            SHR => ($a.wrapping_shr($b as u32), false),
            WRAPPING_ADD => ($a.wrapping_add($b), false),
            WRAPPING_SUB => ($a.wrapping_sub($b), false),
            WRAPPING_MUL => ($a.wrapping_mul($b), false),
            SATURATING_ADD => ($a.saturating_add($b), false),
            SATURATING_SUB => ($a.saturating_sub($b), false),
            SATURATING_MUL => ($a.saturating_mul($b), false),
            COUNT_ONES => ($a.count_ones() as $t, false),
            LEADING_ZEROS => ($a.leading_zeros() as $t, false),
            TRAILING_ZEROS => ($a.trailing_zeros() as $t, false),
            SWAP_BYTES => ($a.swap_bytes(), false),
            REVERSE_BITS => ($a.reverse_bits(), false),
            ISQRT => (if $a < zero { 0 } else { $a.isqrt() }, false),
            _ => unreachable!("fieldloom bug: a float operation on integers"),
        }
    }};
}
pub(crate) use integer;
