//! Integers on lanes. Those below 32 bits ride in 32-bit lanes, extended by their own sign rule.

use super::float::Float;
use super::register::{LINEAR, Register, Shape, UNIFORM, VARYING, build, convert_slowly};
use super::truth::Truth;
use super::width::Width;
use crate::simd::{Ints, Isa, Mask, On, Vector};
use crate::value::{Prim, convert, op};

/// `vector` is always valid, and `first` is its lane 0 unless the shape is varying.
#[derive(Clone, Copy)]
pub struct Int<S, X> {
    pub vector: X,
    pub first: S,
    pub shape: Shape,
}

pub(super) const fn is_u32<S: Prim>() -> bool {
    !S::IS_SIGNED && size_of::<S>() == 4
}

#[inline(always)]
pub(super) fn int_lanes<I: Isa, S: Prim, X: Ints<I, Scalar: Prim>>(x: X) -> impl Fn(usize) -> S {
    let lanes = x.to_array();
    move |l| S::decode(Prim::encode(lanes.as_ref()[l % I::LANES]))
}

#[inline(always)]
pub(super) fn constant<I: Isa, X: Ints<I, Scalar: Prim>>(isa: I, bits: u64) -> X {
    X::splat(isa, Prim::decode(bits))
}

/// Wraps each lane to the range of `S`.
#[inline(always)]
fn wrapped<I: Isa, S: Prim, X: Ints<I, Scalar: Prim>>(isa: I, x: X) -> X {
    let spare = 8 * (size_of::<X::Scalar>() - size_of::<S>()) as u64;
    if const { size_of::<S>() >= 4 } {
        x
    } else if const { S::IS_SIGNED } {
        x.shift_left(constant(isa, spare)).shift_right::<true>(constant(isa, spare))
    } else {
        x & constant(isa, u64::from(u32::MAX) >> spare)
    }
}

/// Calls a method whose const parameter says whether `$s` is signed.
macro_rules! by_sign {
    ($s:ty, $a:ident.$method:ident($b:expr)) => {
        if const { <$s>::IS_SIGNED } { $a.$method::<true>($b) } else { $a.$method::<false>($b) }
    };
}

#[inline(always)]
fn vector_op<const OP: u8, I: Isa, S: Prim, X: Ints<I, Scalar: Prim>>(isa: I, a: X, b: X) -> X {
    let (zero, bits) = (constant::<I, X>(isa, 0), 8 * size_of::<S>() as u64);
    let exact = match OP {
        op::ADD | op::WRAPPING_ADD => a + b,
        op::SUB | op::WRAPPING_SUB => a - b,
        op::MUL | op::WRAPPING_MUL => a * b,
        op::DIV => by_sign!(S, a.divide(b)),
        op::REM => {
            // An index that wraps round a periodic edge is below twice the divisor, and needs no division.
            let rest = a.min::<false>(a - b);
            let small = rest.less_unsigned(b) & zero.less(b) & zero.less_equal(a);
            if (!small).any() { a - by_sign!(S, a.divide(b)) * b } else { rest }
        }
        op::NEG => zero - a,
        op::ABS if const { S::IS_SIGNED } => a.max::<true>(zero - a),
        op::NOT => a ^ constant(isa, !0),
        op::SHL => a.shift_left(b & constant(isa, bits - 1)),
        op::SHR => return by_sign!(S, a.shift_right(b & constant(isa, bits - 1))),
        op::MIN => return by_sign!(S, a.min(b)),
        op::MAX => return by_sign!(S, a.max(b)),
        op::AND => return a & b,
        op::OR => return a | b,
        op::XOR => return a ^ b,
        // One short loop in a function of its own, which LLVM vectorises where it can.
        _ => {
            return isa.apart(move || {
                let (a, b) = (int_lanes::<I, S, X>(a), int_lanes::<I, S, X>(b));
                build(isa, Prim::decode(0), |l| Prim::decode(S::encode(S::apply::<OP>(a(l), b(l)).0)))
            });
        }
    };
    wrapped::<I, S, X>(isa, exact)
}

/// `/` or `%`, given the divisor if it is positive and the same in all lanes.
#[inline(always)]
fn divide<const OP: u8, I: Isa, S: Prim, X: Ints<I, Scalar: Prim>>(
    isa: I,
    a: X,
    b: X,
    divisor: Option<u64>,
) -> X {
    match divisor {
        Some(divisor) if divisor.is_power_of_two() => isa.op(
            #[inline(always)]
            move || by_power_of_two::<OP, I, S, X>(isa, a, divisor),
        ),
        Some(divisor) if const { size_of::<S>() == 8 } => {
            let inverse = u64::MAX / divisor;
            isa.op(
                #[inline(always)]
                move || by_inverse::<OP, I, S, X>(isa, a, [divisor, inverse]),
            )
        }
        _ => isa.op(
            #[inline(always)]
            move || vector_op::<OP, I, S, X>(isa, a, b),
        ),
    }
}

/// `/` or `%` without a division.
#[inline(always)]
fn by_power_of_two<const OP: u8, I: Isa, S: Prim, X: Ints<I, Scalar: Prim>>(isa: I, a: X, divisor: u64) -> X {
    let mut rounded = a;
    if const { S::IS_SIGNED } {
        // A shift rounds down, but division rounds towards zero.
        let negative = a.shift_right::<true>(constant(isa, 8 * size_of::<X::Scalar>() as u64 - 1));
        rounded = a + (negative & constant(isa, divisor - 1));
    }
    match OP {
        op::DIV => by_sign!(S, rounded.shift_right(constant(isa, divisor.ilog2().into()))),
        _ => a - (rounded & constant(isa, divisor.wrapping_neg())),
    }
}

/// `/` or `%` of 64-bit lanes by a positive number, given `u64::MAX` over that.
#[inline(always)]
fn by_inverse<const OP: u8, I: Isa, S: Prim, X: Ints<I, Scalar: Prim>>(
    isa: I,
    a: X,
    [divisor, inverse]: [u64; 2],
) -> X {
    let (zero, low, half) =
        (constant::<I, X>(isa, 0), constant::<I, X>(isa, u32::MAX.into()), constant(isa, 32));
    let sign = if const { S::IS_SIGNED } { a.shift_right::<true>(constant(isa, 63)) } else { zero };
    let (size, divisor, inverse) =
        ((a ^ sign) - sign, constant::<I, X>(isa, divisor), constant::<I, X>(isa, inverse));
    // The high half of `size * inverse`, from products of 32 bits. It is the quotient, or one less.
    let (x0, x1, y0, y1) =
        (size & low, size.shift_right::<false>(half), inverse & low, inverse.shift_right::<false>(half));
    let middle = x1 * y0 + (x0 * y0).shift_right::<false>(half);
    let carry = (x0 * y1 + (middle & low)).shift_right::<false>(half);
    let estimate = x1 * y1 + middle.shift_right::<false>(half) + carry;
    let rest = size - estimate * divisor;
    let result = match OP {
        op::DIV => X::select(rest.less_unsigned(divisor), estimate, estimate + constant(isa, 1)),
        _ => rest.min::<false>(rest - divisor),
    };
    (result ^ sign) - sign
}

impl<S: Prim, X> Int<S, X> {
    #[inline(always)]
    pub fn varying(vector: X) -> Self {
        Int { vector, first: S::ZERO, shape: VARYING }
    }
}

/// The shape of an integer `F` after `as S`. Counting survives truncation, but not extension, which would
/// move the point where it wraps.
#[inline(always)]
fn converted_shape<F, S>(shape: Shape) -> Shape {
    if const { 4 <= size_of::<S>() && size_of::<S>() <= size_of::<F>() } || shape == UNIFORM {
        shape
    } else {
        VARYING
    }
}

impl<I: Isa, S: Prim, X: Ints<I, Scalar: Width<I, X>>> Register<I, S> for Int<S, X> {
    #[inline(always)]
    fn splat(isa: I, value: S) -> Self {
        Int { vector: constant(isa, S::encode(value)), first: value, shape: UNIFORM }
    }

    #[inline(always)]
    fn linear(isa: I, first: S) -> Self {
        let vector = wrapped::<I, S, X>(isa, constant::<I, X>(isa, S::encode(first)) + X::iota(isa));
        Int { vector, first, shape: converted_shape::<S, S>(LINEAR) }
    }

    #[inline(always)]
    fn from_fn(isa: I, mut lane: impl FnMut(usize) -> S) -> Self {
        Int::varying(build(isa, Prim::decode(0), |l| Prim::decode(S::encode(lane(l)))))
    }

    #[inline(always)]
    fn lanes(self) -> impl Fn(usize) -> S {
        int_lanes::<I, S, X>(self.vector)
    }

    #[inline(always)]
    fn uniform(self) -> Option<S> {
        if self.shape == UNIFORM { Some(self.first) } else { None }
    }

    #[inline(always)]
    fn vary(self) -> Self {
        Int::varying(self.vector)
    }

    #[inline(always)]
    fn select(mask: I::Mask, on: Self, off: Self) -> Self {
        Int::varying(X::select(mask, on.vector, off.vector))
    }

    #[inline(always)]
    fn op<const OP: u8>(isa: I, a: Self, b: Self) -> Self {
        let (first, both) = (S::apply::<OP>(a.first, b.first).0, a.shape | b.shape);
        if const { matches!(OP, op::DIV | op::REM) } {
            if both == UNIFORM {
                return Int {
                    vector: isa.op(
                        #[inline(always)]
                        move || constant(isa, S::encode(first)),
                    ),
                    first,
                    shape: UNIFORM,
                };
            }
            let divisor = (b.shape == UNIFORM && b.first > S::ZERO).then_some(S::encode(b.first));
            return Int::varying(divide::<OP, I, S, X>(isa, a.vector, b.vector, divisor));
        }
        if const { !matches!(OP, op::ADD | op::SUB | op::WRAPPING_ADD | op::WRAPPING_SUB) } {
            if both == UNIFORM {
                return Self::splat(isa, first);
            }
            return Int::varying(vector_op::<OP, I, S, X>(isa, a.vector, b.vector));
        }
        let commutes = const { matches!(OP, op::ADD | op::WRAPPING_ADD) };
        let keeps = (b.shape == UNIFORM) | (commutes & (a.shape == UNIFORM));
        let vector = vector_op::<OP, I, S, X>(isa, a.vector, b.vector);
        Int { vector, first, shape: if keeps { both } else { VARYING } }
    }

    #[inline(always)]
    fn compare<const OP: u8>(isa: I, a: Self, b: Self) -> Truth<I> {
        if a.shape | b.shape == UNIFORM {
            return Truth::splat(isa, op::compare::<OP, S>(a.first, b.first));
        }
        let (a, b) = (a.vector, b.vector);
        Truth::varying(match OP {
            op::EQ => a.equal(b),
            op::LT if const { S::IS_SIGNED || size_of::<S>() < 4 } => a.less(b),
            op::LT => a.less_unsigned(b),
            _ if const { S::IS_SIGNED || size_of::<S>() < 4 } => a.less_equal(b),
            _ => !b.less_unsigned(a),
        })
    }

    #[inline(always)]
    fn convert<const BITS: bool, D: Prim>(self, isa: I) -> D::Register<I> {
        if self.shape == UNIFORM {
            return Register::splat(isa, convert::<BITS, S, D>(self.first));
        }
        X::Scalar::convert_lanes::<BITS, S, D>(isa, self)
    }

    #[inline(always)]
    fn of_f32<const BITS: bool>(isa: I, x: I::F32) -> Self {
        match X::Scalar::from_f32::<BITS, S>(isa, x) {
            Some(vector) => Int::varying(vector),
            None => convert_slowly::<I, f32, S, Self>(isa, Register::<I, f32>::lanes(Float(x))),
        }
    }

    #[inline(always)]
    fn of_f64<const BITS: bool>(isa: I, x: I::F64) -> Self {
        match X::Scalar::from_f64::<BITS, S>(isa, x) {
            Some(vector) => Int::varying(vector),
            None => convert_slowly::<I, f64, S, Self>(isa, Register::<I, f64>::lanes(Float(x))),
        }
    }

    #[inline(always)]
    fn of_narrow<const BITS: bool, F: Prim>(isa: I, x: Int<F, I::I32>) -> Self {
        let vector = wrapped::<I, S, X>(isa, X::Scalar::from_narrow::<F>(x.vector));
        Int { vector, first: F::convert(x.first), shape: converted_shape::<F, S>(x.shape) }
    }

    #[inline(always)]
    fn of_wide<const BITS: bool, F: Prim>(isa: I, x: Int<F, I::I64>) -> Self {
        let vector = wrapped::<I, S, X>(isa, X::Scalar::from_wide(x.vector));
        Int { vector, first: F::convert(x.first), shape: converted_shape::<F, S>(x.shape) }
    }

    #[inline(always)]
    unsafe fn load<const RACY: bool>(from: *const S, on: On<I>) -> Self {
        // SAFETY: passed on to the caller; each arm moves cells of the size of `S`.
        let narrow = unsafe {
            match const { size_of::<S>() } {
                1 => I::load_narrow::<1, RACY>(from.cast(), on),
                2 => I::load_narrow::<2, RACY>(from.cast(), on),
                _ => return Int::varying(X::load::<RACY>(from.cast(), on)),
            }
        };
        Int::varying(wrapped::<I, S, X>(narrow.isa(), X::Scalar::from_narrow::<u32>(narrow)))
    }

    #[inline(always)]
    unsafe fn store(self, _: I, to: *mut S, on: On<I>) {
        // SAFETY: passed on to the caller; each arm moves cells of the size of `S`.
        unsafe {
            match const { size_of::<S>() } {
                1 => I::store_narrow::<1>(X::Scalar::to_narrow(self.vector), to.cast(), on),
                2 => I::store_narrow::<2>(X::Scalar::to_narrow(self.vector), to.cast(), on),
                _ => self.vector.store(to.cast(), on),
            }
        }
    }

    #[inline(always)]
    unsafe fn gather<const RACY: bool>(from: *const S, at: I::I32, on: On<I>) -> Self {
        // SAFETY: passed on to the caller, who also vouches that `S` fills its lane.
        Int::varying(unsafe { X::gather::<RACY>(from.cast(), at, on) })
    }
}
