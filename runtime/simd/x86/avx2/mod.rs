//! AVX2 with FMA: 256-bit registers, and masks that fill a register.

mod memory;
pub(super) mod registers;

use registers::{convert, f32s, f64s, flags, i32s, i64s};

/// Proof that the CPU has AVX2, FMA and the bit instructions of their generation. Vectors have 16 lanes.
#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

/// AVX2 has no instruction for `Real::scale`, so the portable one stays.
macro_rules! scale {
    ($each:ident, $ops:ident) => {};
}

instruction_set!(Avx2, lanes: 16, features: ["avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt"]);
