//! What a pure instruction gives, by the same code that a kernel runs on the CPU.

use super::{Inst, Kind, Ty};
use crate::value::{Class, Prim, op};

macro_rules! with_type {
    ($ty:expr, $function:ident $arguments:tt) => {
        with_type!($ty, $function $arguments;
            Float 4 f32, Float 8 f64, Signed 1 i8, Signed 2 i16, Signed 4 i32, Signed 8 i64,
            Unsigned 1 u8, Unsigned 2 u16, Unsigned 4 u32, Unsigned 8 u64)
    };
    ($ty:expr, $function:ident $arguments:tt; $($class:ident $size:literal $t:ty),*) => {
        match ($ty.class, $ty.size) {
            $((Class::$class, $size) => $function::<$t> $arguments,)*
            _ => $function::<bool> $arguments,
        }
    };
}

/// Applies a row of [`op`] to operands of type `ty`.
pub(crate) fn apply(code: u8, ty: Ty, a: u64, b: u64) -> u64 {
    fn typed<S: Prim>(code: u8, a: u64, b: u64) -> u64 {
        let (a, b) = (S::decode(a), S::decode(b));
        macro_rules! rows {
            ($($name:ident)*) => {
                match code {
                    op::LT => u64::from(a < b),
                    op::LE => u64::from(a <= b),
                    op::EQ => u64::from(a == b),
                    $(op::$name => S::encode(S::apply::<{ op::$name }>(a, b).0),)*
                    _ => unreachable!("fieldloom bug: an unknown operation"),
                }
            };
        }
        rows!(
            ADD SUB MUL DIV REM NEG MIN MAX ABS SIGNUM AND OR XOR NOT SHL SHR
            SATURATING_ADD SATURATING_SUB SATURATING_MUL COUNT_ONES LEADING_ZEROS TRAILING_ZEROS SWAP_BYTES
            REVERSE_BITS ISQRT COPYSIGN FLOOR CEIL TRUNC ROUND ROUND_TIES_EVEN SQRT RSQRT CBRT HYPOT
            EXP EXP2 EXP_M1 LN LN_1P LOG2 LOG10 POWF SIN COS TAN ASIN ACOS ATAN ATAN2 SINH COSH TANH ASINH ACOSH ATANH
        )
    }
    with_type!(ty, typed(code, a, b))
}

fn convert<D: Prim>(from: Ty, bits: u64) -> u64 {
    D::encode(match (from.class, from.size) {
        (Class::Float, 4) => D::of_f32(f32::decode(bits)),
        (Class::Float, _) => D::of_f64(f64::decode(bits)),
        (Class::Signed, _) => D::of_i64(bits as i64),
        _ => D::of_u64(bits),
    })
}

/// `from` is the type of the first operand.
pub(crate) fn evaluate(inst: &Inst, from: Ty, [a, b, c]: [u64; 3]) -> u64 {
    match inst.kind {
        Kind::Constant(bits) => bits,
        Kind::Op(code) | Kind::Call(code) => apply(code, from, a, b),
        Kind::Fuse(_) if from == Ty::F32 => {
            f32::encode(f32::decode(a).mul_add(f32::decode(b), f32::decode(c)))
        }
        Kind::Fuse(_) => f64::encode(f64::decode(a).mul_add(f64::decode(b), f64::decode(c))),
        Kind::Select if a != 0 => b,
        Kind::Select => c,
        Kind::Convert => with_type!(inst.ty, convert(from, a)),
        Kind::Bits => inst.ty.encode(a),
        _ => unreachable!("fieldloom bug: evaluating an instruction that is not pure"),
    }
}
