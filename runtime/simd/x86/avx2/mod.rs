//! AVX2 with FMA: 256-bit registers, and masks that fill a register.

mod memory;
pub(super) mod registers;

/// Masked moves are too slow here to pick spaced cells with.
mod spaced {
    use std::arch::x86_64::__m256i;

    pub const WIDEST: usize = 0;

    pub unsafe fn load(_: *const i32, _: usize) -> [__m256i; 2] {
        unreachable!("fieldloom bug: AVX2 has no spaced loads")
    }

    pub unsafe fn store(_: *mut i32, _: usize, _: [__m256i; 2]) {
        unreachable!("fieldloom bug: AVX2 has no spaced stores")
    }
}

use registers::{convert, f32s, f64s, flags, i32s, i64s};

/// Proof that the CPU has AVX2, FMA and the bit instructions of their generation. Vectors have 16 lanes.
#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

/// AVX2 has no instruction for `Real::scale`, so the portable one stays.
macro_rules! scale {
    ($each:ident, $ops:ident) => {};
}

/// The 12-bit estimate needs so much refining and fixing that the divider is as fast.
macro_rules! rsqrt {
    (f32, $each:ident, $ops:ident) => {
        #[inline(always)]
        fn rsqrt(self) -> Self {
            let abreast = |x: Self| Self(proven!(f32s::abreast(x.0)));
            abreast(Self::splat(self.isa(), 1.0) / abreast(abreast(self).sqrt()))
        }
    };
    (f64, $each:ident, $ops:ident) => {
        #[inline(always)]
        fn rsqrt(self) -> Self {
            Self::splat(self.isa(), 1.0) / self.sqrt()
        }
    };
}

instruction_set!(Avx2, lanes: 16, features: ["avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt"]);
