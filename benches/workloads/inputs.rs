//! The pseudo-random arrays `Hs`, `Us` and `Ss` that every implementation draws its inputs from.

pub fn hash(index: usize, stream: u32) -> u32 {
    let mut x = (index as u32).wrapping_add(stream.wrapping_mul(0x9E37_79B9));
    x = (x ^ (x >> 16)).wrapping_mul(0x85EB_CA6B);
    x = (x ^ (x >> 13)).wrapping_mul(0xC2B2_AE35);
    x ^ (x >> 16)
}

/// Uniform in [0, 1).
pub fn unit(index: usize, stream: u32) -> f32 {
    (hash(index, stream) >> 8) as f32 / (1 << 24) as f32
}

/// Uniform in [-1, 1).
pub fn signed(index: usize, stream: u32) -> f32 {
    2.0 * unit(index, stream) - 1.0
}
