//! Rust's arithmetic from a GPU's, where dividing by zero, shifting too far and converting out of range mean nothing.

use super::{Extra, Lower};
use crate::gpu::ir::{Kind, Term, Ty};
use crate::value::op::*;

/// The type that holds a value of type `ty`.
pub(super) fn widened(ty: Ty) -> Ty {
    if ty == Ty::BOOL { ty } else { Ty { size: ty.size.max(4), ..ty } }
}

/// Cuts a widened integer to `ty`.
pub(super) fn wrapped(x: Term, ty: Ty) -> Term {
    match 32u64.saturating_sub(ty.bits()) {
        _ if ty == widened(ty) => x,
        spare if ty.is_signed() => x << spare >> spare,
        _ => x & ty.bounds().1 as u64,
    }
}

/// The same float, of which a compiler knows nothing, so that it cannot regroup the arithmetic around it.
pub(super) fn opaque<'a>(x: Term<'a>, zero: Term<'a>) -> Term<'a> {
    let bits = x.ty().unsigned();
    (x.bits(bits) ^ zero.to(bits)).bits(x.ty())
}

/// By its bits, since WGSL lets a compiler assume that there is none.
pub(super) fn is_nan(x: Term) -> Term {
    let bits = x.ty().unsigned();
    x.number(f64::INFINITY).bits(bits).lt(x.bits(bits) & !0 >> (65 - bits.bits()))
}

/// `a * b + c` with one rounding, for a device whose `fma` rounds twice. The product is a sum of products of halves, each
/// of which is exact. With `exactly`, what the sums lose is rounded to odd, so that the last sum sees no false tie.
pub(super) fn fused<'a>([a, b, c]: [Term<'a>; 3], zero: Term<'a>, exactly: bool) -> Term<'a> {
    let (ty, kept, nothing) = (a.ty(), |x| opaque(x, zero), a.number(0.0));
    let halves = |x: Term<'a>| {
        let low_bits = if ty == Ty::F32 { 12 } else { 27 };
        let high = ((x.bits(ty.unsigned()) + (1 << (low_bits - 1))) & !0 << low_bits).bits(ty);
        (high, kept(x - high))
    };
    let sum_and_error = |x: Term<'a>, y: Term<'a>| {
        let sum = kept(x + y);
        let taken = kept(sum - x);
        (sum, kept(kept(x - kept(sum - taken)) + kept(y - taken)))
    };
    let ((a1, a0), (b1, b0), product) = (halves(a), halves(b), kept(a * b));
    let lost = kept(kept(kept(a1 * b1 - product) + a1 * b0) + a0 * b1) + a0 * b0;
    let (sum, error) = sum_and_error(product, c);
    let (rest, beyond) = sum_and_error(error, kept(lost));
    let (bits, is_short) = (rest.bits(ty.unsigned()), beyond.lt(nothing).eq(rest.lt(nothing)));
    let odd = (is_short.pick(bits, bits - 1) | 1).bits(ty);
    let is_useful = !rest.eq(nothing) & !is_nan(rest) & rest.of(ABS).lt(a.number(f64::INFINITY));
    let rest = if exactly { beyond.eq(nothing).pick(rest, odd) } else { rest };
    is_useful.pick(sum + rest, sum)
}

/// The float operations that WGSL lacks, or leaves open for NaN.
pub(super) fn in_wgsl<'a>(code: u8, a: Term<'a>, b: Term<'a>) -> Term<'a> {
    let (ty, sign) = (a.ty(), a.ty().float(-0.0));
    match code {
        EQ if a.id == b.id => !is_nan(a),
        MIN => (b.lt(a) | is_nan(a)).pick(b, a),
        MAX => (a.lt(b) | is_nan(a)).pick(b, a),
        COPYSIGN => (a.bits(ty.unsigned()) & !sign | b.bits(ty.unsigned()) & sign).bits(ty),
        ROUND => {
            let almost_half = a.code.constant(ty, ty.float(0.5) - 1);
            in_wgsl(TRUNC, a + in_wgsl(COPYSIGN, almost_half, a), b)
        }
        // Of these for `f64`, Mesa's software adapter gets only `floor` right, and that but for the sign of zero.
        FLOOR if ty == Ty::F64 => in_wgsl(COPYSIGN, a.of(FLOOR), a),
        CEIL if ty == Ty::F64 => in_wgsl(COPYSIGN, (-a).of(FLOOR), a),
        TRUNC if ty == Ty::F64 => in_wgsl(COPYSIGN, a.of(ABS).of(FLOOR), a),
        ROUND_TIES_EVEN if ty == Ty::F64 => {
            let (below, half) = (a.of(FLOOR), a.number(0.5));
            let is_odd = (below * half).of(FLOOR).lt(below * half);
            let goes_up = (below + half).lt(a) | (below + half).eq(a) & below.lt(a) & is_odd;
            in_wgsl(COPYSIGN, goes_up.pick(below + a.number(1.0), below), a)
        }
        RSQRT => a.number(1.0) / a.of(SQRT),
        _ if code == REM || !is_exact(code) => a.code.pure(Kind::Call(code), ty, &[a, b]),
        _ => a.with(code, b),
    }
}

impl<'a> Lower<'a> {
    pub(super) fn opaque(&self, x: Term<'a>) -> Term<'a> {
        if self.is_wgsl() { opaque(x, self.extra(Extra::Zero)) } else { x }
    }

    /// Applies a row of [`op`](crate::value::op) to operands that were staged as `ty`.
    pub(super) fn op(&self, code: u8, ty: Ty, a: Term<'a>, b: Term<'a>) -> Term<'a> {
        match code {
            SIGNUM if ty.is_float() => self.op(EQ, ty, a, a).pick(self.op(COPYSIGN, ty, a.number(1.0), a), a),
            // A compiler would take `x + 0` for `x` and `x * 0` for zero, whatever `x` is.
            ADD | SUB | MUL if ty.is_float() && self.is_wgsl() => {
                let [a, b] = [a, b].map(|x| if x.value() == Some(0) { self.opaque(x) } else { x });
                a.with(code, b)
            }
            _ if ty.is_float() && self.is_wgsl() => in_wgsl(code, a, b),
            _ if ty.is_float() => a.with(code, b),
            _ if ty != Ty::BOOL => self.integer(code, ty, a, b),
            LT => !a & b,
            LE => !a | b,
            XOR => !a.eq(b),
            MIN => a & b,
            MAX => a | b,
            _ => a.with(code, b),
        }
    }

    fn integer(&self, code: u8, ty: Ty, a: Term<'a>, b: Term<'a>) -> Term<'a> {
        let number = |value: i128| self.code.constant(a.ty(), value as u64);
        let (zero, least, most) = (number(0), number(ty.bounds().0), number(ty.bounds().1));
        let negative = |x: Term<'a>| if ty.is_signed() { x.lt(0) } else { self.code.constant(Ty::BOOL, 0) };
        let minus_one = |x: Term<'a>| negative(x) & x.eq(!0);
        let unsigned = wrapped(a.bits(a.ty().unsigned()), ty.unsigned());
        let halves = |code| unsigned.to_words().into_iter().map(|half| half.of(code)).collect::<Vec<_>>();
        let result = match code {
            LT | LE | EQ | AND | OR | XOR => return a.with(code, b),
            MIN => return a.lt(b).pick(a, b),
            MAX => return a.lt(b).pick(b, a),
            NEG => -a,
            ABS => negative(a).pick(-a, a),
            SIGNUM => zero.lt(a).to(a.ty()) - negative(a).to(a.ty()),
            SHL | SHR => a.with(code, b & (ty.bits() - 1)),
            DIV | REM => {
                let divisor = (b.eq(0) | minus_one(b)).pick(1, b);
                match code {
                    DIV => minus_one(b).pick(-a, a / divisor),
                    // Vulkan leaves the remainder of negative numbers undefined.
                    _ if ty.is_signed() && self.is_wgsl() => a - a / divisor * divisor,
                    _ => a % divisor,
                }
            }
            SATURATING_ADD if ty.is_signed() => {
                let sum = wrapped(a + b, ty);
                negative((a ^ sum) & (b ^ sum)).pick(negative(a).pick(least, most), sum)
            }
            SATURATING_SUB if ty.is_signed() => {
                let rest = wrapped(a - b, ty);
                negative((a ^ b) & (a ^ rest)).pick(negative(a).pick(least, most), rest)
            }
            SATURATING_ADD => wrapped(a + b, ty).lt(a).pick(most, a + b),
            SATURATING_SUB => a.lt(b).pick(0, a - b),
            SATURATING_MUL => {
                let product = wrapped(a * b, ty);
                let fits = a.eq(0) | self.integer(DIV, ty, product, a).eq(b) & !(minus_one(a) & b.eq(least));
                fits.pick(product, negative(a ^ b).pick(least, most))
            }
            COUNT_ONES => halves(code).into_iter().fold(self.code.u32(0), |sum, count| sum + count),
            LEADING_ZEROS => match halves(code)[..] {
                [low, high] => high.eq(32).pick(low + 32, high),
                ref only => only[0] - (32 - ty.bits()),
            },
            TRAILING_ZEROS => self.integer(COUNT_ONES, ty, !a & (a - 1), b),
            REVERSE_BITS => match halves(code)[..] {
                [low, high] => low.to(Ty::U64) << 32 | high.to(Ty::U64),
                ref only => only[0] >> (32 - ty.bits()),
            },
            SWAP_BYTES => (1..ty.size as u64)
                .fold(unsigned & 255, |swapped, k| swapped << 8 | unsigned >> (8 * k) & 255),
            ISQRT => (0..ty.bits() / 2).rev().fold(unsigned.zero(), |root, k| {
                let larger = root | 1 << k;
                (larger * larger).le(unsigned).pick(larger, root)
            }),
            _ => a.with(code, b),
        };
        wrapped(result.to(a.ty()), ty)
    }

    /// Rust's `as`.
    pub(super) fn convert(&self, x: Term<'a>, to: Ty) -> Term<'a> {
        if !x.ty().is_float() || to.is_float() {
            return wrapped(x.to(widened(to)), to);
        }
        // Both limits are zero or powers of two, so they are floats.
        let ((least, most), wide) = (to.bounds(), widened(to));
        let (low, high) = (x.le(x.number(least as f64)), x.number((most + 1) as f64).le(x));
        let is_number = self.op(EQ, x.ty(), x, x);
        let inside = (low | high | !is_number).pick(0, x).to(wide);
        low.pick(least as u64, high.pick(most as u64, inside))
    }
}
