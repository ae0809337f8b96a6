//! Adds transposed lanes to grid nodes of four floats.
//!
//! Transposing four registers gives four rows. Lane `l` of a register has its node's four values in row
//! `l % 4`, at the 128-bit part `l / 4`.

use std::arch::x86_64::{__m128, _mm_add_ps, _mm_loadu_ps, _mm_storeu_ps};

/// Adds `x` to the node whose doubled index is at `doubled`.
///
/// # Safety
/// `doubled` is readable. The node is valid for reads and writes, and no other thread uses it.
#[inline(always)]
pub unsafe fn add(nodes: *mut [f32; 4], doubled: *const i32, x: __m128) {
    // SAFETY: the caller vouches for both pointers, and all of x86-64 has SSE.
    unsafe {
        // Volatile keeps the indices in memory: a load is cheaper than extracting a lane.
        let node = nodes.cast::<[f32; 2]>().add(doubled.read_volatile() as u32 as usize).cast::<f32>();
        _mm_storeu_ps(node, _mm_add_ps(x, _mm_loadu_ps(node)));
    }
}

/// Adds part `$part` of each of four rows to its lane's node; `$extract` takes a part from a row.
macro_rules! add_part {
    ($nodes:ident, $doubled:ident, $rows:ident, $extract:ident, $($part:literal)*) => {$(
        four!(|K| {
            const LANE: usize = [K, K + 4, K + 8, K + 12][$part];
            crate::simd::x86::nodes::add($nodes, $doubled.add(LANE), $extract::<$part>($rows[K]))
        });
    )*};
}
pub(super) use add_part;

/// Adds the lanes whose bits are set, in ascending order.
///
/// # Safety
/// `rows` holds the rows of two registers of `LANES / 2` lanes, and `bits` has no bit beyond them.
/// The nodes are as for [`add`].
#[inline(never)]
pub unsafe fn add_some<const LANES: usize>(
    nodes: *mut [f32; 4],
    doubled: &[i32; LANES],
    rows: *const __m128,
    mut bits: u32,
) {
    let width = LANES / 2;
    while bits != 0 {
        let lane = bits.trailing_zeros() as usize % LANES;
        let (register, row, part) = (lane / width, lane % 4, lane % width / 4);
        // SAFETY: the offset is below `LANES`, and the caller vouches for this lane's node.
        unsafe { add(nodes, &doubled[lane], *rows.add(register * width + row * (width / 4) + part)) };
        bits &= bits - 1;
    }
}
