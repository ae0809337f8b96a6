//! Arithmetic on one AVX2 register.

/// A lane of flags is all ones or all zeros, and as wide as the elements that it goes with.
pub mod flags {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        __m256i as Flags, _mm256_and_si256 as bitand, _mm256_or_si256 as bitor, _mm256_xor_si256 as bitxor,
    };

    register_ops! {
        fn splat(value: bool) -> Flags { _mm256_set1_epi32(-(value as i32)) }
        fn not(x: Flags) -> Flags { bitxor(x, _mm256_set1_epi32(-1)) }
        fn bits(x: Flags) -> u32 { _mm256_movemask_ps(_mm256_castsi256_ps(x)) as u32 }
        fn from_bits(bits: u32) -> [Flags; 2] {
            let bits = _mm256_set1_epi32(bits as i32);
            let low = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
            let high = _mm256_slli_epi32::<8>(low);
            [_mm256_cmpeq_epi32(bitand(bits, low), low), _mm256_cmpeq_epi32(bitand(bits, high), high)]
        }
        fn low_half(x: Flags) -> Flags { _mm256_cvtepi32_epi64(_mm256_castsi256_si128(x)) }
        fn high_half(x: Flags) -> Flags { _mm256_cvtepi32_epi64(_mm256_extracti128_si256::<1>(x)) }
        fn join(low: Flags, high: Flags) -> Flags { super::convert::i64_to_i32(low, high) }
    }
}

/// What `f32s` and `f64s` share, given their renamed intrinsics and the integers of their width.
macro_rules! float_ops {
    ($float:ident, $ints:ident) => {
        pub type Flags = __m256i;

        register_ops! {
            fn select(flags: __m256i, on: Register, off: Register) -> Register {
                blend(off, on, from_bits(flags))
            }
            fn equal(a: Register, b: Register) -> __m256i { to_bits(compare::<_CMP_EQ_OQ>(a, b)) }
            fn less(a: Register, b: Register) -> __m256i { to_bits(compare::<_CMP_LT_OQ>(a, b)) }
            fn less_equal(a: Register, b: Register) -> __m256i { to_bits(compare::<_CMP_LE_OQ>(a, b)) }
            /// Compares as integers, which LLVM folds for a constant; the float comparison is opaque.
            fn is_nan(x: Register) -> __m256i {
                super::$ints::greater(to_bits(and_not(splat(-0.0), x)), to_bits(splat($float::INFINITY)))
            }
            fn min(a: Register, b: Register) -> Register { select(is_nan(b), a, min_or_second(a, b)) }
            fn max(a: Register, b: Register) -> Register { select(is_nan(b), a, max_or_second(a, b)) }
            fn trunc(x: Register) -> Register { round::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>(x) }
            fn round_ties_even(x: Register) -> Register {
                round::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(x)
            }
        }
    };
}

pub mod f32s {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        __m256 as Register, _mm256_add_ps as add, _mm256_and_ps as and, _mm256_andnot_ps as and_not,
        _mm256_blendv_ps as blend, _mm256_castps_si256 as to_bits, _mm256_castps256_ps128 as low_half,
        _mm256_castsi256_ps as from_bits, _mm256_ceil_ps as ceil, _mm256_cmp_ps as compare,
        _mm256_div_ps as div, _mm256_floor_ps as floor, _mm256_fmadd_ps as mul_add,
        _mm256_max_ps as max_or_second, _mm256_min_ps as min_or_second, _mm256_mul_ps as mul,
        _mm256_or_ps as or, _mm256_round_ps as round, _mm256_set1_ps as splat, _mm256_sqrt_ps as sqrt,
        _mm256_sub_ps as sub, _mm256_xor_ps as xor,
    };

    /// Gives the same registers, neither of which is ready before the other. LLVM would otherwise finish one's long
    /// chain of instructions before it starts the other's.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn abreast([mut a, mut b]: [Register; 2]) -> [Register; 2] {
        // SAFETY: there is no instruction.
        unsafe {
            std::arch::asm!(
                "/* {a} {b} */",
                a = inout(ymm_reg) a, b = inout(ymm_reg) b,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        [a, b]
    }

    float_ops!(f32, i32s);
    register_ops! {
        fn high_half(x: Register) -> __m128 { _mm256_extractf128_ps::<1>(x) }
        fn sum(x: Register) -> f32 {
            let x = _mm_add_ps(low_half(x), high_half(x));
            let x = _mm_add_ps(x, _mm_movehl_ps(x, x));
            _mm_cvtss_f32(_mm_add_ss(x, _mm_movehdup_ps(x)))
        }
        /// Transposes within each 128-bit part.
        fn transpose(a: Register, b: Register, c: Register, d: Register) -> [Register; 4] {
            let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
            [
                _mm256_shuffle_ps::<0b01_00_01_00>(ab_low, cd_low),
                _mm256_shuffle_ps::<0b11_10_11_10>(ab_low, cd_low),
                _mm256_shuffle_ps::<0b01_00_01_00>(ab_high, cd_high),
                _mm256_shuffle_ps::<0b11_10_11_10>(ab_high, cd_high),
            ]
        }
    }
}

pub mod f64s {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        __m256d as Register, _mm256_add_pd as add, _mm256_and_pd as and, _mm256_andnot_pd as and_not,
        _mm256_blendv_pd as blend, _mm256_castpd_si256 as to_bits, _mm256_castsi256_pd as from_bits,
        _mm256_ceil_pd as ceil, _mm256_cmp_pd as compare, _mm256_div_pd as div, _mm256_floor_pd as floor,
        _mm256_fmadd_pd as mul_add, _mm256_max_pd as max_or_second, _mm256_min_pd as min_or_second,
        _mm256_mul_pd as mul, _mm256_or_pd as or, _mm256_round_pd as round, _mm256_set1_pd as splat,
        _mm256_sqrt_pd as sqrt, _mm256_sub_pd as sub, _mm256_xor_pd as xor,
    };

    float_ops!(f64, i64s);
    register_ops! {
        fn sum(x: Register) -> f64 {
            let x = _mm_add_pd(_mm256_castpd256_pd128(x), _mm256_extractf128_pd::<1>(x));
            _mm_cvtsd_f64(_mm_add_sd(x, _mm_unpackhi_pd(x, x)))
        }
    }
}

/// What `i32s` and `i64s` share, given their renamed intrinsics and the floats of their width.
macro_rules! int_ops {
    ($int:ident, $floats:ident) => {
        pub use std::arch::x86_64::{
            __m256i as Register, _mm256_and_si256 as bitand, _mm256_or_si256 as bitor,
            _mm256_xor_si256 as bitxor,
        };

        register_ops! {
            fn select(flags: Register, on: Register, off: Register) -> Register {
                use super::$floats::{blend, from_bits, to_bits};
                to_bits(blend(from_bits(off), from_bits(on), from_bits(flags)))
            }
            fn less(a: Register, b: Register) -> Register { greater(b, a) }
            fn less_equal(a: Register, b: Register) -> Register { bitxor(greater(a, b), splat(-1)) }
            fn less_unsigned(a: Register, b: Register) -> Register {
                greater(bitxor(b, splat($int::MIN)), bitxor(a, splat($int::MIN)))
            }
        }
    };
}

pub mod i32s {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        _mm256_add_epi32 as add, _mm256_castsi256_si128 as low_half, _mm256_cmpeq_epi32 as equal,
        _mm256_cmpgt_epi32 as greater, _mm256_mullo_epi32 as mul, _mm256_set1_epi32 as splat,
        _mm256_sllv_epi32 as shift_left, _mm256_sub_epi32 as sub,
    };

    int_ops!(i32, f32s);
    register_ops! {
        fn high_half(x: Register) -> __m128i { _mm256_extracti128_si256::<1>(x) }
        fn min<const SIGNED: bool>(a: Register, b: Register) -> Register {
            if SIGNED { _mm256_min_epi32(a, b) } else { _mm256_min_epu32(a, b) }
        }
        fn max<const SIGNED: bool>(a: Register, b: Register) -> Register {
            if SIGNED { _mm256_max_epi32(a, b) } else { _mm256_max_epu32(a, b) }
        }
        fn shift_right<const SIGNED: bool>(x: Register, by: Register) -> Register {
            if SIGNED { _mm256_srav_epi32(x, by) } else { _mm256_srlv_epi32(x, by) }
        }
    }
}

pub mod i64s {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        _mm256_add_epi64 as add, _mm256_cmpeq_epi64 as equal, _mm256_cmpgt_epi64 as greater,
        _mm256_set1_epi64x as splat, _mm256_sllv_epi64 as shift_left, _mm256_sub_epi64 as sub,
    };

    int_ops!(i64, f64s);
    register_ops! {
        fn mul(a: Register, b: Register) -> Register {
            let (a_high, b_high) = (_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
            let cross = add(_mm256_mul_epu32(a_high, b), _mm256_mul_epu32(a, b_high));
            add(_mm256_mul_epu32(a, b), _mm256_slli_epi64::<32>(cross))
        }
        fn min<const SIGNED: bool>(a: Register, b: Register) -> Register {
            select(if SIGNED { less(a, b) } else { less_unsigned(a, b) }, a, b)
        }
        fn max<const SIGNED: bool>(a: Register, b: Register) -> Register {
            select(if SIGNED { less(a, b) } else { less_unsigned(a, b) }, b, a)
        }
        fn shift_right<const SIGNED: bool>(x: Register, by: Register) -> Register {
            let shifted = _mm256_srlv_epi64(x, by);
            if !SIGNED {
                return shifted;
            }
            // Flipping the shifted sign bit and subtracting it copies it into the bits above.
            let sign = _mm256_srlv_epi64(splat(i64::MIN), by);
            sub(bitxor(shifted, sign), sign)
        }
    }
}

/// The hardware converts to signed integers only, and gives `i32::MIN` for NaN and whatever does not fit.
pub mod convert {
    use std::arch::x86_64::*;
    pub use std::arch::x86_64::{
        _mm256_cvtepi32_epi64 as i32_to_i64, _mm256_cvtepi32_pd as i32_to_f64,
        _mm256_cvtepi32_ps as i32_to_f32, _mm256_cvtepu32_epi64 as u32_to_i64, _mm256_cvtps_pd as f32_to_f64,
    };

    use super::{f32s, f64s, i32s};

    const TWO_TO_31: f32 = (1_u32 << 31) as f32;

    register_ops! {
        fn u32_to_f32(x: __m256i) -> __m256 {
            let (high, low) = (_mm256_srli_epi32::<16>(x), i32s::bitand(x, i32s::splat(0xffff)));
            f32s::mul_add(i32_to_f32(high), f32s::splat(65536.0), i32_to_f32(low))
        }
        fn u32_to_f64(x: __m128i) -> __m256d {
            f64s::add(i32_to_f64(_mm_xor_si128(x, _mm_set1_epi32(i32::MIN))), f64s::splat(TWO_TO_31 as f64))
        }
        fn f32_to_i32(x: __m256) -> __m256i {
            let too_large = f32s::less_equal(f32s::splat(TWO_TO_31), x);
            i32s::bitand(i32s::bitxor(_mm256_cvttps_epi32(x), too_large), f32s::equal(x, x))
        }
        fn f32_to_u32(x: __m256) -> __m256i {
            let x = f32s::max_or_second(x, f32s::splat(0.0));
            let small = _mm256_cvttps_epi32(x);
            let excess = _mm256_cvttps_epi32(f32s::sub(x, f32s::splat(TWO_TO_31)));
            let value = i32s::bitor(small, i32s::bitand(excess, _mm256_srai_epi32::<31>(small)));
            i32s::bitor(value, f32s::less_equal(f32s::splat(2.0 * TWO_TO_31), x))
        }
        fn saturate(x: __m256d) -> __m128i {
            let number = f64s::and(x, f64s::compare::<_CMP_ORD_Q>(x, x));
            _mm256_cvttpd_epi32(f64s::min_or_second(number, f64s::splat(i32::MAX as f64)))
        }
        fn f64_to_i32(low: __m256d, high: __m256d) -> __m256i {
            _mm256_set_m128i(saturate(high), saturate(low))
        }
        fn f64_to_f32(low: __m256d, high: __m256d) -> __m256 {
            _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low))
        }
        fn i64_to_i32(low: __m256i, high: __m256i) -> __m256i {
            let even = _mm256_shuffle_ps::<0b10_00_10_00>(f32s::from_bits(low), f32s::from_bits(high));
            _mm256_permute4x64_epi64::<0b11_01_10_00>(f32s::to_bits(even))
        }
    }
}
