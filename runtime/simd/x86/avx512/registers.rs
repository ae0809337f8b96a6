//! Arithmetic on one AVX-512 register.

/// Flags are plain integers, which LLVM folds and keeps in mask registers.
pub mod flags {
    pub type Flags = u16;

    register_ops! {
        fn splat(value: bool) -> Flags { (value as Flags).wrapping_neg() }
        fn bitand(a: Flags, b: Flags) -> Flags { a & b }
        fn bitor(a: Flags, b: Flags) -> Flags { a | b }
        fn bitxor(a: Flags, b: Flags) -> Flags { a ^ b }
        fn not(x: Flags) -> Flags { !x }
        fn bits(x: Flags) -> u32 { x as u32 }
        fn from_bits(bits: u32) -> [Flags; 2] { [bits as Flags, (bits >> 16) as Flags] }
        fn low_half(x: Flags) -> u8 { x as u8 }
        fn high_half(x: Flags) -> u8 { (x >> 8) as u8 }
        fn join(low: u8, high: u8) -> Flags { low as Flags | (high as Flags) << 8 }
    }
}

/// What `f32s` and `f64s` share, given their renamed intrinsics.
macro_rules! float_ops {
    ($float:ident, $flags:ty) => {
        pub type Flags = $flags;

        register_ops! {
            fn select(flags: $flags, on: Register, off: Register) -> Register { blend(flags, off, on) }
            fn equal(a: Register, b: Register) -> $flags { compare::<_CMP_EQ_OQ>(a, b) }
            fn less(a: Register, b: Register) -> $flags { compare::<_CMP_LT_OQ>(a, b) }
            fn less_equal(a: Register, b: Register) -> $flags { compare::<_CMP_LE_OQ>(a, b) }
            // `range` ignores a quiet NaN. Its high control bits, 01, keep the sign of the chosen operand.
            fn min(a: Register, b: Register) -> Register { range::<0b01_00>(a, b) }
            fn max(a: Register, b: Register) -> Register { range::<0b01_01>(a, b) }
            fn floor(x: Register) -> Register { round::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(x) }
            fn ceil(x: Register) -> Register { round::<{ _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC }>(x) }
            fn trunc(x: Register) -> Register { round::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>(x) }
            fn round_ties_even(x: Register) -> Register {
                round::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(x)
            }
            /// One Newton step for `y`, an estimate of `1 / sqrt(x)`. At zero and infinity the estimate is exact, and
            /// the error is NaN and becomes one, which leaves it so.
            fn refine_rsqrt(x: Register, y: Register) -> Register {
                let error = min_or_second(negated_mul_add(mul(x, y), y, splat(1.0)), splat(1.0));
                // An estimate is never subnormal, so a lower exponent halves it, and spares the multipliers.
                let half = from_bits(_mm512_subs_epu16(to_bits(y), to_bits(splat($float::MIN_POSITIVE))));
                mul_add(half, error, y)
            }
        }
    };
}

pub mod f32s {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        __m512 as Register, _mm512_add_ps as add, _mm512_and_ps as and, _mm512_andnot_ps as and_not,
        _mm512_castps_si512 as to_bits, _mm512_castps512_ps256 as low_half, _mm512_castsi512_ps as from_bits,
        _mm512_cmp_ps_mask as compare, _mm512_div_ps as div, _mm512_fmadd_ps as mul_add,
        _mm512_fnmadd_ps as negated_mul_add, _mm512_mask_blend_ps as blend, _mm512_max_ps as max_or_second,
        _mm512_min_ps as min_or_second, _mm512_mul_ps as mul, _mm512_or_ps as or, _mm512_range_ps as range,
        _mm512_roundscale_ps as round, _mm512_scalef_ps as scale, _mm512_set1_ps as splat,
        _mm512_sqrt_ps as sqrt, _mm512_sub_ps as sub, _mm512_xor_ps as xor,
    };

    float_ops!(f32, u16);
    register_ops! {
        fn high_half(x: Register) -> __m256 { _mm512_extractf32x8_ps::<1>(x) }
        fn rsqrt(x: Register) -> Register { refine_rsqrt(x, _mm512_rsqrt14_ps(x)) }
        fn sum(x: Register) -> f32 {
            crate::simd::x86::avx2::registers::f32s::sum(_mm256_add_ps(low_half(x), high_half(x)))
        }
        /// Transposes within each 128-bit part.
        fn transpose(a: Register, b: Register, c: Register, d: Register) -> [Register; 4] {
            let (ab_low, ab_high) = (_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
            let (cd_low, cd_high) = (_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
            [
                _mm512_shuffle_ps::<0b01_00_01_00>(ab_low, cd_low),
                _mm512_shuffle_ps::<0b11_10_11_10>(ab_low, cd_low),
                _mm512_shuffle_ps::<0b01_00_01_00>(ab_high, cd_high),
                _mm512_shuffle_ps::<0b11_10_11_10>(ab_high, cd_high),
            ]
        }
    }
}

pub mod f64s {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        __m512d as Register, _mm512_add_pd as add, _mm512_and_pd as and, _mm512_andnot_pd as and_not,
        _mm512_castpd_si512 as to_bits, _mm512_castsi512_pd as from_bits, _mm512_cmp_pd_mask as compare,
        _mm512_div_pd as div, _mm512_fmadd_pd as mul_add, _mm512_fnmadd_pd as negated_mul_add,
        _mm512_mask_blend_pd as blend, _mm512_max_pd as max_or_second, _mm512_min_pd as min_or_second,
        _mm512_mul_pd as mul, _mm512_or_pd as or, _mm512_range_pd as range, _mm512_roundscale_pd as round,
        _mm512_scalef_pd as scale, _mm512_set1_pd as splat, _mm512_sqrt_pd as sqrt, _mm512_sub_pd as sub,
        _mm512_xor_pd as xor,
    };

    float_ops!(f64, u8);
    register_ops! {
        fn rsqrt(x: Register) -> Register { refine_rsqrt(x, refine_rsqrt(x, _mm512_rsqrt14_pd(x))) }
        fn sum(x: Register) -> f64 {
            let halves = _mm256_add_pd(_mm512_castpd512_pd256(x), _mm512_extractf64x4_pd::<1>(x));
            crate::simd::x86::avx2::registers::f64s::sum(halves)
        }
    }
}

/// What `i32s` and `i64s` share, given the signed and the unsigned intrinsic for each operation.
macro_rules! int_ops {
    ($flags:ty, $($name:ident: $signed:ident $unsigned:ident),*) => {
        pub use std::arch::x86_64::{
            __m512i as Register, _mm512_and_si512 as bitand, _mm512_or_si512 as bitor,
            _mm512_xor_si512 as bitxor,
        };

        register_ops! {
            fn select(flags: $flags, on: Register, off: Register) -> Register { blend(flags, off, on) }
            $(fn $name<const SIGNED: bool>(a: Register, b: Register) -> Register {
                if SIGNED { $signed(a, b) } else { $unsigned(a, b) }
            })*
        }
    };
}

pub mod i32s {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        _mm512_add_epi32 as add, _mm512_castsi512_si256 as low_half, _mm512_cmpeq_epi32_mask as equal,
        _mm512_cmple_epi32_mask as less_equal, _mm512_cmplt_epi32_mask as less,
        _mm512_cmplt_epu32_mask as less_unsigned, _mm512_mask_blend_epi32 as blend,
        _mm512_mullo_epi32 as mul, _mm512_set1_epi32 as splat, _mm512_sllv_epi32 as shift_left,
        _mm512_sub_epi32 as sub,
    };

    int_ops! { u16,
        min: _mm512_min_epi32 _mm512_min_epu32,
        max: _mm512_max_epi32 _mm512_max_epu32,
        shift_right: _mm512_srav_epi32 _mm512_srlv_epi32
    }
    register_ops! {
        fn high_half(x: Register) -> __m256i { _mm512_extracti64x4_epi64::<1>(x) }
        fn join(low: __m256i, high: __m256i) -> Register {
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high)
        }
    }
}

pub mod i64s {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        _mm512_add_epi64 as add, _mm512_cmpeq_epi64_mask as equal, _mm512_cmple_epi64_mask as less_equal,
        _mm512_cmplt_epi64_mask as less, _mm512_cmplt_epu64_mask as less_unsigned,
        _mm512_mask_blend_epi64 as blend, _mm512_mullo_epi64 as mul, _mm512_set1_epi64 as splat,
        _mm512_sllv_epi64 as shift_left, _mm512_sub_epi64 as sub,
    };

    int_ops! { u8,
        min: _mm512_min_epi64 _mm512_min_epu64,
        max: _mm512_max_epi64 _mm512_max_epu64,
        shift_right: _mm512_srav_epi64 _mm512_srlv_epi64
    }
}

/// For NaN and whatever does not fit, the hardware gives `i32::MIN` if signed and `u32::MAX` if not.
pub mod convert {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        _mm512_cvtepi32_epi64 as i32_to_i64, _mm512_cvtepi32_pd as i32_to_f64,
        _mm512_cvtepi32_ps as i32_to_f32, _mm512_cvtepu32_epi64 as u32_to_i64,
        _mm512_cvtepu32_pd as u32_to_f64, _mm512_cvtepu32_ps as u32_to_f32, _mm512_cvtps_pd as f32_to_f64,
    };

    use super::{f32s, f64s, i32s};

    register_ops! {
        fn f32_to_i32(x: __m512) -> __m512i {
            let too_large = f32s::less_equal(f32s::splat((1_u32 << 31) as f32), x);
            i32s::select(too_large, i32s::splat(i32::MAX), _mm512_maskz_cvttps_epi32(f32s::equal(x, x), x))
        }
        fn f32_to_u32(x: __m512) -> __m512i { _mm512_maskz_cvttps_epu32(f32s::less(f32s::splat(0.0), x), x) }
        fn saturate(x: __m512d) -> __m256i {
            _mm512_maskz_cvttpd_epi32(f64s::equal(x, x), f64s::min_or_second(x, f64s::splat(i32::MAX as f64)))
        }
        fn f64_to_i32(low: __m512d, high: __m512d) -> __m512i { i32s::join(saturate(low), saturate(high)) }
        fn f64_to_f32(low: __m512d, high: __m512d) -> __m512 {
            _mm512_insertf32x8::<1>(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high))
        }
        fn i64_to_i32(low: __m512i, high: __m512i) -> __m512i {
            i32s::join(_mm512_cvtepi64_epi32(low), _mm512_cvtepi64_epi32(high))
        }
    }
}
