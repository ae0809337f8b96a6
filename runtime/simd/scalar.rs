//! [`Maths`] for one number at a time.

use super::Maths;

/// Without a fused instruction `mul_add` calls a library routine that is dozens of times slower.
const FUSING_IS_FAST: bool = cfg!(any(target_feature = "fma", target_arch = "aarch64"));

macro_rules! from_std {
    ($float:ident: $($name:ident($($argument:ident),*))*) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            $float::$name(self $(, $argument)*)
        }
    )*};
}

macro_rules! scalar_maths {
    ($float:ident) => {
        impl Maths for $float {
            from_std! { $float:
                mul_add(a, b) abs() signum() copysign(sign) min(other) max(other)
                floor() ceil() trunc() round() round_ties_even() sqrt() cbrt() hypot(other)
                exp() exp2() exp_m1() ln() ln_1p() log2() log10() powf(exponent)
                sin() cos() tan() asin() acos() atan() atan2(x) sinh() cosh() tanh()
            }

            #[inline(always)]
            fn mul_then_add(self, a: Self, b: Self) -> Self {
                if FUSING_IS_FAST { $float::mul_add(self, a, b) } else { self * a + b }
            }

            #[inline(always)]
            fn rem(self, other: Self) -> Self {
                self % other
            }

            #[inline(always)]
            fn rsqrt(self) -> Self {
                1.0 / $float::sqrt(self)
            }

            // The standard library's inverse hyperbolic functions overflow early or lose digits near ±1.
            #[inline]
            fn asinh(self) -> Self {
                libm::Libm::<$float>::asinh(self)
            }

            #[inline]
            fn acosh(self) -> Self {
                // `libm` gives numbers for some negative arguments.
                if self < 1.0 { $float::NAN } else { libm::Libm::<$float>::acosh(self) }
            }

            #[inline]
            fn atanh(self) -> Self {
                libm::Libm::<$float>::atanh(self)
            }
        }
    };
}

scalar_maths!(f32);
scalar_maths!(f64);
