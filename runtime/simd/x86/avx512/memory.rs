//! Moves AVX-512 registers to and from memory.
//!
//! Cells that other threads may use go through `asm!`, which the compiler must treat as it would the
//! relaxed atomic accesses that have the same effect. Every function asks that the cells of the lanes that
//! are on be valid, as `Ints::load` and `Ints::store` describe.

use std::arch::asm;
use std::arch::x86_64::*;

use super::i32s;
use crate::simd::x86::nodes::add_part;

#[inline]
#[target_feature(enable = "avx512f")]
pub unsafe fn read_pair(from: *const u8) -> [__m512i; 2] {
    let (a, b);
    // SAFETY: the caller vouches for all 128 bytes.
    unsafe {
        asm!(
            "vmovups {a}, [{from}]",
            "vmovups {b}, [{from} + 64]",
            from = in(reg) from, a = out(zmm_reg) a, b = out(zmm_reg) b,
            options(nostack, preserves_flags, readonly),
        );
    }
    [a, b]
}

#[inline]
#[target_feature(enable = "avx512f")]
pub unsafe fn write_pair(to: *mut u8, a: __m512i, b: __m512i) {
    // SAFETY: the caller vouches for all 128 bytes.
    unsafe {
        asm!(
            "vmovups [{to}], {a}",
            "vmovups [{to} + 64], {b}",
            to = in(reg) to, a = in(zmm_reg) a, b = in(zmm_reg) b,
            options(nostack, preserves_flags),
        );
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
pub unsafe fn stream_pair(to: *mut u8, a: __m512i, b: __m512i) {
    // SAFETY: the caller vouches for all 128 bytes, their alignment and the fence.
    unsafe {
        asm!(
            "vmovntps [{to}], {a}",
            "vmovntps [{to} + 64], {b}",
            to = in(reg) to, a = in(zmm_reg) a, b = in(zmm_reg) b,
            options(nostack, preserves_flags),
        );
    }
}

/// Reads the flagged cells into a register of class `$class`, and zeroes the other lanes.
macro_rules! read_flagged {
    ($move:literal, $class:ident, $from:ident, $flags:ident) => {{
        let x;
        asm!(
            concat!($move, " {x} {{{flags}}} {{z}}, [{from}]"),
            from = in(reg) $from, flags = in(kreg) $flags, x = lateout($class) x,
            options(nostack, preserves_flags, readonly),
        );
        x
    }};
}

macro_rules! write_flagged {
    ($move:literal, $class:ident, $to:ident, $flags:ident, $x:ident) => {
        asm!(
            concat!($move, " [{to}] {{{flags}}}, {x}"),
            to = in(reg) $to, flags = in(kreg) $flags, x = in($class) $x,
            options(nostack, preserves_flags),
        )
    };
}

macro_rules! cells {
    ($name:ident, $int:ty, $flags:ty, $indices:ty: $class:ident, $move:literal, $racy:literal, $load:ident, $gather:ident) => {
        pub mod $name {
            use super::*;

            #[inline]
            #[target_feature(enable = "avx512f,avx512dq")]
            pub unsafe fn load<const RACY: bool>(from: *const $int, flags: $flags) -> __m512i {
                // SAFETY: both forms read only the flagged lanes, which the caller vouches for.
                unsafe { if RACY { read_flagged!($move, zmm_reg, from, flags) } else { $load(flags, from) } }
            }

            #[inline]
            #[target_feature(enable = "avx512f,avx512dq")]
            pub unsafe fn store(to: *mut $int, flags: $flags, _bits: u32, x: __m512i) {
                // SAFETY: this writes only the flagged lanes, which the caller vouches for.
                unsafe { write_flagged!($move, zmm_reg, to, flags, x) }
            }

            #[inline]
            #[target_feature(enable = "avx512f,avx512dq")]
            pub unsafe fn gather<const RACY: bool>(from: *const $int, at: $indices, flags: $flags) -> __m512i {
                let mut x = _mm512_setzero_si512();
                // SAFETY: both forms read only the flagged lanes, which the caller vouches for. The instruction
                // clears its flags, and `inout` keeps its result out of the register of its indices, as it requires.
                unsafe {
                    if !RACY {
                        return $gather::<{ size_of::<$int>() as i32 }>(x, flags, at, from);
                    }
                    asm!(
                        concat!($racy, " {x} {{{flags}}}, [{from} + {at} * {size}]"),
                        from = in(reg) from, at = in($class) at, flags = inout(kreg) flags => _,
                        x = inout(zmm_reg) x, size = const size_of::<$int>(),
                        options(nostack, preserves_flags, readonly),
                    );
                }
                x
            }
        }
    };
}

cells!(cells32, i32, u16, __m512i: zmm_reg, "vmovdqu32", "vpgatherdd", _mm512_maskz_loadu_epi32, _mm512_mask_i32gather_epi32);
cells!(cells64, i64, u8, __m256i: ymm_reg, "vmovdqu64", "vpgatherdq", _mm512_maskz_loadu_epi64, _mm512_mask_i32gather_epi64);

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
pub unsafe fn load_narrow<const BYTES: usize, const RACY: bool>(from: *const u8, bits: u32) -> [__m512i; 2] {
    // SAFETY: each form reads only the lanes whose bits are set, which the caller vouches for.
    unsafe {
        if BYTES == 1 {
            let bytes: __m256i = match RACY {
                true => read_flagged!("vmovdqu8", ymm_reg, from, bits),
                false => _mm256_maskz_loadu_epi8(bits, from.cast()),
            };
            let (low, high) = (_mm256_castsi256_si128(bytes), _mm256_extracti128_si256::<1>(bytes));
            [_mm512_cvtepu8_epi32(low), _mm512_cvtepu8_epi32(high)]
        } else {
            let words: __m512i = match RACY {
                true => read_flagged!("vmovdqu16", zmm_reg, from, bits),
                false => _mm512_maskz_loadu_epi16(bits, from.cast()),
            };
            [_mm512_cvtepu16_epi32(i32s::low_half(words)), _mm512_cvtepu16_epi32(i32s::high_half(words))]
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
pub unsafe fn store_narrow<const BYTES: usize>(to: *mut u8, bits: u32, a: __m512i, b: __m512i) {
    // SAFETY: each form writes only the lanes whose bits are set, which the caller vouches for.
    unsafe {
        if BYTES == 1 {
            let bytes = _mm256_set_m128i(_mm512_cvtepi32_epi8(b), _mm512_cvtepi32_epi8(a));
            write_flagged!("vmovdqu8", ymm_reg, to, bits, bytes);
        } else {
            let words = i32s::join(_mm512_cvtepi32_epi16(a), _mm512_cvtepi32_epi16(b));
            write_flagged!("vmovdqu16", zmm_reg, to, bits, words);
        }
    }
}

/// Adds one register's transposed lanes to the nodes whose doubled indices start at `doubled`.
#[inline(always)]
pub unsafe fn add_rows(nodes: *mut [f32; 4], doubled: *const i32, rows: [__m512; 4]) {
    // SAFETY: the caller vouches for sixteen indices and their nodes.
    unsafe {
        add_part!(nodes, doubled, rows, _mm512_extractf32x4_ps, 0 1 2 3);
    }
}
