//! Moves AVX2 registers to and from memory.
//!
//! Cells that other threads may use go through `asm!`, which the compiler must treat as it would the
//! relaxed atomic accesses that have the same effect. Every function asks that the cells of the lanes that
//! are on be valid, as `Ints::load` and `Ints::store` describe.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;
use std::sync::atomic::{AtomicU8, AtomicU16, Ordering::Relaxed};

use super::{ALL, LANES};
use crate::simd::x86::nodes::add_part;

#[inline]
#[target_feature(enable = "avx2")]
pub unsafe fn read_pair(from: *const u8) -> [__m256i; 2] {
    let (a, b);
    // SAFETY: the caller vouches for all 64 bytes.
    unsafe {
        asm!(
            "vmovups {a}, [{from}]",
            "vmovups {b}, [{from} + 32]",
            from = in(reg) from, a = out(ymm_reg) a, b = out(ymm_reg) b,
            options(nostack, preserves_flags, readonly),
        );
    }
    [a, b]
}

#[inline]
#[target_feature(enable = "avx2")]
pub unsafe fn write_pair(to: *mut u8, a: __m256i, b: __m256i) {
    // SAFETY: the caller vouches for all 64 bytes.
    unsafe {
        asm!(
            "vmovups [{to}], {a}",
            "vmovups [{to} + 32], {b}",
            to = in(reg) to, a = in(ymm_reg) a, b = in(ymm_reg) b,
            options(nostack, preserves_flags),
        );
    }
}

#[inline]
#[target_feature(enable = "avx2")]
pub unsafe fn stream_pair(to: *mut u8, a: __m256i, b: __m256i) {
    // SAFETY: the caller vouches for all 64 bytes, their alignment and the fence.
    unsafe {
        asm!(
            "vmovntps [{to}], {a}",
            "vmovntps [{to} + 32], {b}",
            to = in(reg) to, a = in(ymm_reg) a, b = in(ymm_reg) b,
            options(nostack, preserves_flags),
        );
    }
}

macro_rules! cells {
    ($name:ident, $int:ty, $indices:ty: $class:ident, $masked_move:literal, $racy:literal, $load:ident, $gather:ident) => {
        pub mod $name {
            use super::*;

            #[inline]
            #[target_feature(enable = "avx2")]
            pub unsafe fn load<const RACY: bool>(from: *const $int, flags: __m256i) -> __m256i {
                // SAFETY: both forms read only the flagged lanes, which the caller vouches for.
                unsafe {
                    if !RACY {
                        return $load(from, flags);
                    }
                    let x;
                    asm!(
                        concat!($masked_move, " {x}, {flags}, [{from}]"),
                        from = in(reg) from, flags = in(ymm_reg) flags, x = lateout(ymm_reg) x,
                        options(nostack, preserves_flags, readonly),
                    );
                    x
                }
            }

            /// `bits` are those of `flags`. A masked store takes dozens of micro-operations on AMD, so
            /// empty and full registers avoid it; the branches are in `asm!` to keep them from the optimiser.
            #[inline]
            #[target_feature(enable = "avx2")]
            pub unsafe fn store(to: *mut $int, flags: __m256i, bits: u32, x: __m256i) {
                // SAFETY: each path writes only the flagged lanes, which the caller vouches for.
                unsafe {
                    asm!(
                        "test {bits:e}, {bits:e}",
                        "jz 3f",
                        "cmp {bits:e}, {full}",
                        "jne 2f",
                        "vmovups [{to}], {x}",
                        "jmp 3f",
                        "2:",
                        concat!($masked_move, " [{to}], {flags}, {x}"),
                        "3:",
                        to = in(reg) to, flags = in(ymm_reg) flags, bits = in(reg) bits, x = in(ymm_reg) x,
                        full = const (1 << (32 / size_of::<$int>())) - 1,
                        options(nostack),
                    );
                }
            }

            #[inline]
            #[target_feature(enable = "avx2")]
            pub unsafe fn gather<const RACY: bool>(from: *const $int, at: $indices, flags: __m256i) -> __m256i {
                let mut x = _mm256_setzero_si256();
                // SAFETY: both forms read only the flagged lanes, which the caller vouches for. The instruction
                // clears its flags, and `inout` gives it three distinct registers, as it requires.
                unsafe {
                    if !RACY {
                        return $gather::<{ size_of::<$int>() as i32 }>(x, from, at, flags);
                    }
                    asm!(
                        concat!($racy, " {x}, [{from} + {at} * {size}], {flags}"),
                        from = in(reg) from, at = in($class) at, flags = inout(ymm_reg) flags => _,
                        x = inout(ymm_reg) x, size = const size_of::<$int>(),
                        options(nostack, preserves_flags, readonly),
                    );
                }
                x
            }
        }
    };
}

cells!(cells32, i32, __m256i: ymm_reg, "vmaskmovps", "vpgatherdd", _mm256_maskload_epi32, _mm256_mask_i32gather_epi32);
cells!(cells64, i64, __m128i: xmm_reg, "vmaskmovpd", "vpgatherdq", _mm256_maskload_epi64, _mm256_mask_i32gather_epi64);

#[inline]
#[target_feature(enable = "avx2")]
pub unsafe fn load_narrow<const BYTES: usize, const RACY: bool>(from: *const u8, bits: u32) -> [__m256i; 2] {
    // SAFETY: the caller vouches for the lanes that are on, and a whole run is read only if all are.
    // Registers and arrays of lanes have the same size and accept any bits.
    unsafe {
        if bits != ALL {
            return transmute::<[u32; LANES], [__m256i; 2]>(load_each::<BYTES, RACY>(from, bits));
        }
        if !RACY && BYTES == 1 {
            return two!(|K| _mm256_cvtepu8_epi32(_mm_loadu_si64(from.add(K * 8))));
        }
        if !RACY {
            return two!(|K| _mm256_cvtepu16_epi32(_mm_loadu_si128(from.add(K * 16).cast())));
        }
        let (a, b);
        if BYTES == 1 {
            asm!(
                "vpmovzxbd {a}, qword ptr [{from}]",
                "vpmovzxbd {b}, qword ptr [{from} + 8]",
                from = in(reg) from, a = out(ymm_reg) a, b = out(ymm_reg) b,
                options(nostack, preserves_flags, readonly),
            );
        } else {
            asm!(
                "vpmovzxwd {a}, xmmword ptr [{from}]",
                "vpmovzxwd {b}, xmmword ptr [{from} + 16]",
                from = in(reg) from, a = out(ymm_reg) a, b = out(ymm_reg) b,
                options(nostack, preserves_flags, readonly),
            );
        }
        [a, b]
    }
}

#[inline]
#[target_feature(enable = "avx2")]
pub unsafe fn store_narrow<const BYTES: usize>(to: *mut u8, bits: u32, a: __m256i, b: __m256i) {
    // SAFETY: as for `load_narrow`.
    unsafe {
        if bits != ALL {
            return store_each::<BYTES>(to, bits, &transmute::<[__m256i; 2], [u32; LANES]>([a, b]));
        }
        // Packing saturates, so the high bytes must go first; it also interleaves the 128-bit parts.
        let low = _mm256_set1_epi32((1 << (8 * BYTES)) - 1);
        let words = _mm256_packus_epi32(_mm256_and_si256(a, low), _mm256_and_si256(b, low));
        let words = _mm256_permute4x64_epi64::<0b11_01_10_00>(words);
        if BYTES == 1 {
            let bytes = _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words));
            asm!("vmovdqu [{}], {}", in(reg) to, in(xmm_reg) bytes, options(nostack, preserves_flags));
        } else {
            asm!("vmovdqu [{}], {}", in(reg) to, in(ymm_reg) words, options(nostack, preserves_flags));
        }
    }
}

/// AVX2 has no masked moves for cells under four bytes.
#[inline(never)]
unsafe fn load_each<const BYTES: usize, const RACY: bool>(from: *const u8, mut bits: u32) -> [u32; LANES] {
    let mut lanes = [0; LANES];
    while bits != 0 {
        let lane = bits.trailing_zeros() as usize % LANES;
        let cell = from.wrapping_add(lane * BYTES);
        // SAFETY: this lane is on, so its cell is aligned and readable, and raced for only with `RACY`.
        lanes[lane] = unsafe {
            match (BYTES, RACY) {
                (1, false) => cell.read().into(),
                (_, false) => cell.cast::<u16>().read().into(),
                (1, true) => (*cell.cast::<AtomicU8>()).load(Relaxed).into(),
                (_, true) => (*cell.cast::<AtomicU16>()).load(Relaxed).into(),
            }
        };
        bits &= bits - 1;
    }
    lanes
}

#[inline(never)]
unsafe fn store_each<const BYTES: usize>(to: *mut u8, mut bits: u32, lanes: &[u32; LANES]) {
    while bits != 0 {
        let lane = bits.trailing_zeros() as usize % LANES;
        let cell = to.wrapping_add(lane * BYTES);
        // SAFETY: this lane is on, so its cell is aligned and writable, and others use it only atomically.
        unsafe {
            match BYTES {
                1 => AtomicU8::from_ptr(cell).store(lanes[lane] as u8, Relaxed),
                _ => AtomicU16::from_ptr(cell.cast()).store(lanes[lane] as u16, Relaxed),
            }
        }
        bits &= bits - 1;
    }
}

/// Adds one register's transposed lanes to the nodes whose doubled indices start at `doubled`.
#[inline(always)]
pub unsafe fn add_rows(nodes: *mut [f32; 4], doubled: *const i32, rows: [__m256; 4]) {
    // SAFETY: the caller vouches for eight indices and their nodes.
    unsafe {
        add_part!(nodes, doubled, rows, _mm256_extractf128_ps, 0 1);
    }
}
