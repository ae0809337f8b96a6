//! Vectors of lanes, and the instruction sets that provide them.

pub(crate) mod maths;
mod scalar;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
mod traits;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use traits::{
    CACHE_LINE, Floats, Ints, Isa, Mask, Maths, On, PREFETCH_BYTES, StreamFence, Vector, prefetch,
};
#[cfg(target_arch = "x86_64")]
pub use x86::{Avx2, Avx512};
