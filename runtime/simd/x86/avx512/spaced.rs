//! Moves 32-bit cells that lie a few apart, as in an array of structures.
//!
//! The cells of one register's lanes span `spacing` registers' worth of memory. Each of those pieces is one masked move
//! and one permutation, where a gather costs over a cycle for each lane.

use std::arch::x86_64::*;

use super::memory::cells32;
use crate::simd::PREFETCH_BYTES;

const WIDTH: usize = 16;
pub const WIDEST: usize = 16;

/// For each spacing and piece, which of its cells are meant, and whose lanes those are.
static PIECES: [[(u16, u16); WIDEST]; WIDEST + 1] = {
    let (mut pieces, mut k) = ([[(0, 0); WIDEST]; WIDEST + 1], 0);
    while k < (WIDEST + 1) * WIDTH {
        let (spacing, lane) = (k / WIDTH, k % WIDTH);
        let piece = &mut pieces[spacing][lane * spacing / WIDTH];
        *piece = (piece.0 | 1 << (lane * spacing % WIDTH), piece.1 | 1 << lane);
        k += 1;
    }
    pieces
};

/// Each lane's cell. A permutation reads only the low bits, which are its place within its piece.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn cells(spacing: usize) -> __m512i {
    _mm512_mullo_epi16(iota(), _mm512_set1_epi32(spacing as i32))
}

#[inline]
#[target_feature(enable = "avx512f")]
fn iota() -> __m512i {
    _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
}

#[inline]
#[target_feature(enable = "avx512f")]
fn prefetched(piece: *const i32) -> *const i32 {
    _mm_prefetch::<_MM_HINT_T0>(piece.wrapping_byte_add(PREFETCH_BYTES).cast());
    piece
}

#[inline]
#[target_feature(enable = "avx512f,avx512dq,avx512bw")]
pub unsafe fn load(from: *const i32, spacing: usize) -> [__m512i; 2] {
    let (at, mut x) = (cells(spacing), [_mm512_setzero_si512(); 2]);
    for (piece, &(meant, lanes)) in PIECES[spacing][..spacing].iter().enumerate() {
        x = two!(|K| {
            let from = prefetched(from.wrapping_add((K * spacing + piece) * WIDTH));
            // SAFETY: only the cells of lanes are read, which the caller vouches for.
            let loaded = unsafe { cells32::load::<true>(from, meant) };
            _mm512_mask_permutexvar_epi32(x[K], lanes, at, loaded)
        });
    }
    x
}

#[inline]
#[target_feature(enable = "avx512f,avx512dq,avx512bw")]
pub unsafe fn store(to: *mut i32, spacing: usize, x: [__m512i; 2]) {
    // The high half of a product with this divides any number below 256 by the spacing.
    let inverse = _mm512_set1_epi32((1u32 << 16).div_ceil(spacing as u32) as i32);
    let mut at = iota();
    for (piece, &(meant, _)) in PIECES[spacing][..spacing].iter().enumerate() {
        let lanes = _mm512_mulhi_epu16(at, inverse);
        for (k, x) in x.into_iter().enumerate() {
            let (to, values) =
                (to.wrapping_add((k * spacing + piece) * WIDTH), _mm512_permutexvar_epi32(lanes, x));
            // SAFETY: only the cells of lanes are written, which the caller vouches for.
            unsafe { cells32::store(prefetched(to).cast_mut(), meant, meant.into(), values) };
        }
        at = _mm512_add_epi32(at, _mm512_set1_epi32(WIDTH as i32));
    }
}
