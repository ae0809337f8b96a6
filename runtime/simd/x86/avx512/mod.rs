//! AVX-512: 512-bit registers, and masks of one bit a lane.

mod memory;
mod registers;
mod spaced;

use registers::{convert, f32s, f64s, flags, i32s, i64s};

/// Proof that the CPU has AVX-512 F, DQ, BW and VL, and all that [`Avx2`](super::Avx2) stands for.
/// Vectors have 32 lanes.
#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

/// Overrides `Real::scale` with the one instruction that does it.
macro_rules! scale {
    ($each:ident, $ops:ident) => {
        #[inline(always)]
        fn scale(self, n: maths::Exponent<Self>) -> Self {
            Self(proven!($each!(|K| $ops::scale(self.0[K], n.value.0[K]))))
        }
    };
}

macro_rules! rsqrt {
    ($scalar:ident, $each:ident, $ops:ident) => {
        register_wise!($each, $ops: rsqrt());
    };
}

instruction_set!(Avx512, lanes: 32, features: [
    "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt", "avx512f", "avx512dq", "avx512bw", "avx512vl",
]);
