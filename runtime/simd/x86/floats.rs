//! Float vectors.

/// Defines methods that call their namesakes in `maths`, compiled once rather than at every use.
macro_rules! compiled_once {
    ($($name:ident($($argument:ident),*))*) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            self.isa().body(#[inline(always)] move || maths::$name(self $(, $argument)*))
        }
    )*};
}

/// The single-precision `exp` and `ln` are so short that a call would cost as much as they do.
macro_rules! exp_and_ln {
    (f32) => {
        #[inline(always)]
        fn exp(self) -> Self {
            maths::exp(self)
        }

        #[inline(always)]
        fn ln(self) -> Self {
            maths::ln(self)
        }
    };
    (f64) => {
        compiled_once!(exp() ln());
    };
}

macro_rules! from_small {
    (f32, $isa:ident, $integers:ident) => {
        $isa::i32_to_f32($integers)
    };
    (f64, $isa:ident, $integers:ident) => {{
        let rounder = Self::splat($integers.isa(), Self::ROUNDER);
        Self::from_bits($integers + rounder.to_bits()) - rounder
    }};
}

/// Adds the registers of a vector pairwise.
macro_rules! fold {
    (two, $ops:ident, $x:expr) => {
        $ops::add($x[0], $x[1])
    };
    (four, $ops:ident, $x:expr) => {
        $ops::add($ops::add($x[0], $x[2]), $ops::add($x[1], $x[3]))
    };
}

/// Defines a float vector whose bits are a `$bits`.
macro_rules! floats {
    ($isa:ident, $vector:ident = [$ops:ident; $count:literal] of $scalar:ident, $each:ident, $bits:ident) => {
        vector!($isa, $vector = [$ops; $count] of $scalar, $each);
        operators!($vector, $each, $ops: Div::div);

        impl std::ops::Neg for $vector {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self(proven!($each!(|K| $ops::xor(self.0[K], $ops::splat(-0.0)))))
            }
        }

        impl Floats<$isa> for $vector {
            type Bits = $bits;

            #[inline(always)]
            fn to_bits(self) -> $bits {
                $bits(proven!($each!(|K| $ops::to_bits(self.0[K]))))
            }

            #[inline(always)]
            fn from_bits(bits: $bits) -> Self {
                Self(proven!($each!(|K| $ops::from_bits(bits.0[K]))))
            }

            #[inline(always)]
            fn sum(self) -> $scalar {
                proven!($ops::sum(fold!($each, $ops, self.0)))
            }
        }

        impl Maths for $vector {
            register_wise! { $each, $ops:
                mul_add(a, b) min(other) max(other) floor() ceil() trunc() round_ties_even() sqrt()
            }

            rsqrt!($scalar, $each, $ops);

            #[inline(always)]
            fn mul_then_add(self, a: Self, b: Self) -> Self {
                Self(proven!($each!(|K| $ops::mul_add(self.0[K], a.0[K], b.0[K]))))
            }

            #[inline(always)]
            fn abs(self) -> Self {
                Self(proven!($each!(|K| $ops::and_not($ops::splat(-0.0), self.0[K]))))
            }

            #[inline(always)]
            fn copysign(self, sign: Self) -> Self {
                proven!({
                    let bit = $ops::splat(-0.0);
                    Self($each!(|K| $ops::or($ops::and_not(bit, self.0[K]), $ops::and(bit, sign.0[K]))))
                })
            }

            #[inline(always)]
            fn signum(self) -> Self {
                let (x, unit) = (self.0, Self::splat(self.isa(), 1.0).copysign(self).0);
                Self(proven!($each!(|K| $ops::select($ops::equal(x[K], x[K]), unit[K], x[K]))))
            }

            #[inline(always)]
            fn round(self) -> Self {
                // A whole half would carry the number just below 0.5 up to 1.
                const ALMOST_HALF: $scalar = $scalar::next_down(0.5);
                (self + Self::splat(self.isa(), ALMOST_HALF).copysign(self)).trunc()
            }

            exp_and_ln!($scalar);
            compiled_once! {
                rem(other) cbrt() hypot(other) exp2() exp_m1() ln_1p() log2() log10() powf(exponent)
                sin() cos() tan() asin() acos() atan() atan2(x) sinh() cosh() tanh() asinh() acosh() atanh()
            }
        }

        impl maths::Word<Truths> for $bits {
            #[inline(always)]
            fn shifted_left(self, by: Self) -> Self {
                self.shift_left(by)
            }

            #[inline(always)]
            fn shifted_right(self, by: Self) -> Self {
                self.shift_right::<true>(by)
            }

            #[inline(always)]
            fn is_below_unsigned(self, other: Self) -> Truths {
                self.less_unsigned(other)
            }
        }

        impl Real for $vector {
            type Lane = $scalar;
            type Word = $bits;
            type Rare = Truths;
            type Flags = [$ops::Flags; $count];

            const SINGLE: bool = size_of::<$scalar>() == 4;

            #[inline(always)]
            fn constant(self, value: f64) -> Self {
                Self::splat($isa(()), value as $scalar)
            }

            #[inline(always)]
            fn integer(self, value: i64) -> $bits {
                $bits::splat($isa(()), value as _)
            }

            #[inline(always)]
            fn word(self) -> $bits {
                self.to_bits()
            }

            #[inline(always)]
            fn from_word(bits: $bits) -> Self {
                Self::from_bits(bits)
            }

            #[inline(always)]
            fn rarely_below(self, other: Self) -> Truths {
                self.less(other)
            }

            #[inline(always)]
            fn redo(self, rare: Truths, a: Self, b: Self, f: fn($scalar, $scalar) -> $scalar) -> Self {
                if !rare.any() {
                    return self;
                }
                let mut lanes = self.to_array();
                crate::simd::x86::floats::redo_each(&mut lanes, rare.bits(), &a.to_array(), &b.to_array(), f);
                Self::from_array(self.isa(), lanes)
            }

            #[inline(always)]
            fn from_small(integers: $bits) -> Self {
                from_small!($scalar, $isa, integers)
            }

            #[inline(always)]
            fn below(self, other: Self) -> Self::Flags {
                proven!($each!(|K| $ops::less(self.0[K], other.0[K])))
            }

            #[inline(always)]
            fn same(self, other: Self) -> Self::Flags {
                proven!($each!(|K| $ops::equal(self.0[K], other.0[K])))
            }

            #[inline(always)]
            fn pick(flags: Self::Flags, on: Self, off: Self) -> Self {
                Self(proven!($each!(|K| $ops::select(flags[K], on.0[K], off.0[K]))))
            }

            #[inline(always)]
            fn at_most(self, limit: f64) -> Self {
                Self(proven!($each!(|K| $ops::min_or_second($ops::splat(limit as $scalar), self.0[K]))))
            }

            #[inline(always)]
            fn at_least(self, limit: f64) -> Self {
                Self(proven!($each!(|K| $ops::max_or_second($ops::splat(limit as $scalar), self.0[K]))))
            }

            scale!($each, $ops);
        }
    };
}

#[cold]
#[inline(never)]
pub(super) fn redo_each<T: Copy>(lanes: &mut [T], bits: u32, a: &[T], b: &[T], f: fn(T, T) -> T) {
    for lane in (0..lanes.len()).filter(|lane| bits >> lane & 1 != 0) {
        lanes[lane] = f(a[lane], b[lane]);
    }
}
