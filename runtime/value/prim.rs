//! The leaves of every value: numbers and `bool`.

use std::fmt::Display;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign};

use super::{Element, Outline, V, Value, Zip, op};
use crate::mode::{Mode, OnLanes, One};
use crate::simd::Maths;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Float,
    Signed,
    Unsigned,
    Bool,
}

/// A type that fits one register. Nothing here takes `self`, so that a user's `T: Scalar` gains no methods.
/// That bound does reach the members, so they are hidden from editors.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a number or `bool`")]
pub trait Prim: Element + std::fmt::Debug + PartialOrd + OnLanes {
    #[doc(hidden)]
    const CLASS: Class;
    #[doc(hidden)]
    const IS_FLOAT: bool = matches!(Self::CLASS, Class::Float);
    #[doc(hidden)]
    const IS_SIGNED: bool = matches!(Self::CLASS, Class::Signed);

    #[doc(hidden)]
    fn wrap<M: Mode>(register: M::Reg<Self>) -> V<Self, M>;
    #[doc(hidden)]
    fn register<M: Mode>(value: V<Self, M>) -> M::Reg<Self>;

    /// The result of an [`op`], and whether it overflowed.
    #[doc(hidden)]
    fn apply<const OP: u8>(a: Self, b: Self) -> (Self, bool);
    /// `a * b + c` for floats: fused if `EXACT`, else whichever is faster.
    #[doc(hidden)]
    #[inline(always)]
    fn fuse<const EXACT: bool>(_a: Self, _b: Self, _c: Self) -> Self {
        unreachable!("fieldloom bug: only floats are fused")
    }

    /// Rust's `as`.
    #[doc(hidden)]
    fn convert<D: Prim>(value: Self) -> D;
    #[doc(hidden)]
    fn of_i64(value: i64) -> Self;
    #[doc(hidden)]
    fn of_u64(value: u64) -> Self;
    #[doc(hidden)]
    fn of_f32(value: f32) -> Self;
    #[doc(hidden)]
    fn of_f64(value: f64) -> Self;
    /// The bits, sign-extended for signed integers.
    #[doc(hidden)]
    fn encode(value: Self) -> u64;
    #[doc(hidden)]
    fn decode(bits: u64) -> Self;
}

/// A number: `f32`, `f64`, `i8` to `i64`, `u8` to `u64`, `isize` or `usize`.
///
/// In a kernel, an integer literal beside a `T: Scalar` has type `T`, and `x as T` converts any number.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a number", label = "arithmetic needs numbers")]
pub trait Scalar:
    Prim
    + Default
    + Display
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
{
    /// One.
    const ONE: Self;
    /// The lowest finite value.
    const MIN: Self;
    /// The highest finite value.
    const MAX: Self;
}

/// A float: `f32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float",
    label = "this needs `f32`, `f64` or a `T: Real`",
    note = "nothing converts by itself: write `as f32`, or `.cast::<f32>()` for a vector"
)]
pub trait Real: Scalar + Neg<Output = Self> {
    /// The gap between 1 and the next larger value.
    const EPSILON: Self;
    /// The smallest positive normal value.
    const MIN_POSITIVE: Self;
    /// Positive infinity.
    const INFINITY: Self;
    /// Negative infinity.
    const NEG_INFINITY: Self;
    /// Not a number.
    const NAN: Self;
    /// π.
    const PI: Self;
    #[doc(hidden)]
    type Raw: Integer;

    /// `1 / sqrt(self)`, within 2 ulp.
    fn rsqrt(self) -> Self {
        Self::apply::<{ op::RSQRT }>(self, self).0
    }
}

/// An integer of any width.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer",
    note = "nothing converts by itself: write `as i32`, or `.cast::<i32>()` for a vector"
)]
pub trait Integer: Scalar + Bits {
    #[doc(hidden)]
    type Unsigned: Integer;
}

#[diagnostic::on_unimplemented(message = "`{Self}` has no bitwise operators: they need integers or `bool`")]
pub trait Bits: Prim {}
impl Bits for bool {}

macro_rules! leaf {
    ($t:ty, $zero:expr, $class:ident, { $($items:tt)* }) => {
        // SAFETY: the value is its own leaf.
        unsafe impl Value for $t {
            type Repr<M: Mode> = M::Reg<$t>;
            #[inline(always)]
            fn blank<M: Mode>(cx: &M) -> V<Self, M> {
                cx.splat($zero)
            }
            #[inline(always)]
            fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
                visitor.leaf(a, b);
            }
        }

        impl Element for $t {
            const MAY_HOLD_RECORD: bool = false;
            const MAY_HOLD_FLOAT: bool = Self::IS_FLOAT;
            const ZERO: Self = $zero;
            #[inline(always)]
            fn lift(value: Self) -> V<Self, One> {
                V::new(value)
            }
            #[inline(always)]
            fn lower(value: V<Self, One>) -> Self {
                *value
            }
            fn outline() -> Outline {
                Outline::Number(Class::$class, size_of::<Self>())
            }
        }

        impl Prim for $t {
            const CLASS: Class = Class::$class;
            #[inline(always)]
            fn wrap<M: Mode>(register: M::Reg<Self>) -> V<Self, M> {
                V::new(register)
            }
            #[inline(always)]
            fn register<M: Mode>(value: V<Self, M>) -> M::Reg<Self> {
                *value
            }
            $($items)*
        }
    };
}

macro_rules! conversions {
    (|$value:ident| $body:expr) => {
        conversions!(|$value| $body; of_i64 i64, of_u64 u64, of_f32 f32, of_f64 f64);
    };
    (|$value:ident| $body:expr; $($name:ident $from:ty),*) => { $(
        #[inline(always)]
        fn $name($value: $from) -> Self {
            $body
        }
    )* };
}

macro_rules! number {
    ($t:ty, $class:ident, $of:ident, { $($items:tt)* }) => {
        leaf!($t, 0 as $t, $class, {
            #[inline(always)]
            fn convert<D: Prim>(value: Self) -> D {
                D::$of(value as _)
            }
            conversions!(|value| value as $t);
            $($items)*
        });

        impl Scalar for $t {
            const ONE: Self = 1 as $t;
            const MIN: Self = <$t>::MIN;
            const MAX: Self = <$t>::MAX;
        }
    };
}

macro_rules! floats {
    ($($t:ident $of:ident $raw:ty),*) => { $(
        number!($t, Float, $of, {
            #[inline(always)]
            fn apply<const OP: u8>(a: Self, b: Self) -> (Self, bool) {
                (op::float::<OP, $t>(a, b), false)
            }
            #[inline(always)]
            fn fuse<const EXACT: bool>(a: Self, b: Self, c: Self) -> Self {
                if EXACT { Maths::mul_add(a, b, c) } else { a.mul_then_add(b, c) }
            }
            #[inline(always)]
            fn encode(value: Self) -> u64 {
                value.to_bits() as u64
            }
            #[inline(always)]
            fn decode(bits: u64) -> Self {
                <$t>::from_bits(bits as $raw)
            }
        });

        impl Real for $t {
            const EPSILON: Self = <$t>::EPSILON;
            const MIN_POSITIVE: Self = <$t>::MIN_POSITIVE;
            const INFINITY: Self = <$t>::INFINITY;
            const NEG_INFINITY: Self = <$t>::NEG_INFINITY;
            const NAN: Self = <$t>::NAN;
            const PI: Self = std::$t::consts::PI;
            type Raw = $raw;
        }
    )* };
}
floats!(f32 of_f32 u32, f64 of_f64 u64);

macro_rules! integers {
    ($class:ident $of:ident: $($t:ty => $unsigned:ty),*) => { $(
        number!($t, $class, $of, {
            #[inline(always)]
            fn apply<const OP: u8>(a: Self, b: Self) -> (Self, bool) {
                op::integer!(OP, $t, a, b)
            }
            #[inline(always)]
            fn encode(value: Self) -> u64 {
                value as u64
            }
            #[inline(always)]
            fn decode(bits: u64) -> Self {
                bits as $t
            }
        });

        impl Bits for $t {}

        impl Integer for $t {
            type Unsigned = $unsigned;
        }
    )* };
}
integers!(Signed of_i64: i8 => u8, i16 => u16, i32 => u32, i64 => u64, isize => usize);
integers!(Unsigned of_u64: u8 => u8, u16 => u16, u32 => u32, u64 => u64, usize => usize);

leaf!(bool, false, Bool, {
    #[inline(always)]
    fn apply<const OP: u8>(a: Self, b: Self) -> (Self, bool) {
        let result = match OP {
            op::AND | op::MIN => a & b,
            op::OR | op::MAX => a | b,
            op::XOR => a ^ b,
            op::NOT => !a,
            _ => unreachable!("fieldloom bug: arithmetic on `bool`"),
        };
        (result, false)
    }
    #[inline(always)]
    fn convert<D: Prim>(value: Self) -> D {
        D::of_u64(value as u64)
    }
    conversions!(|value| value as u8 != 0);
    #[inline(always)]
    fn encode(value: Self) -> u64 {
        value as u64
    }
    #[inline(always)]
    fn decode(bits: u64) -> Self {
        bits != 0
    }
});

/// Rust's `as`, or with `BITS` the same bits as a type of the same size.
#[inline(always)]
pub(crate) fn convert<const BITS: bool, S: Prim, D: Prim>(value: S) -> D {
    if BITS { D::decode(S::encode(value)) } else { S::convert(value) }
}
