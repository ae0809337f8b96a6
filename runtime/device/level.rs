//! The instruction sets that kernels are compiled for, and which of them this CPU has.

use std::fmt;

#[cfg(target_arch = "x86_64")]
use crate::simd::{Avx2, Avx512, Isa};

/// An instruction set for the CPU device. Wider ones compare greater.
///
/// ```
/// use fieldloom::prelude::*;
///
/// for simd in Simd::available() {
///     assert_eq!(Device::cpu_with(simd)?.simd(), simd);
/// }
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Simd {
    /// Whatever the compiler's target offers. Every CPU has it.
    Portable,
    /// x86-64 with 256-bit vectors and fused multiply-add.
    Avx2,
    /// x86-64 with 512-bit vectors and mask registers.
    Avx512,
}

impl Simd {
    pub(super) const ALL: [Self; 3] = [Self::Portable, Self::Avx2, Self::Avx512];
    /// In the order of `ALL`.
    pub(super) const NAMES: [&str; 3] = ["portable", "avx2", "avx512"];

    /// Returns the levels that this CPU has, narrowest first, whatever `FIELDLOOM_SIMD` says.
    pub fn available() -> Vec<Self> {
        Self::ALL.into_iter().filter(|simd| simd.is_available()).collect()
    }

    pub(super) fn best_up_to(cap: Self) -> Self {
        Self::ALL.into_iter().rfind(|simd| *simd <= cap && simd.is_available()).unwrap_or(Self::Portable)
    }

    pub(super) fn is_available(self) -> bool {
        match self {
            Self::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Avx2::detect().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Avx512::detect().is_some(),
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 | Self::Avx512 => false,
        }
    }
}

/// Prints the spelling that `FIELDLOOM_SIMD` takes.
impl fmt::Display for Simd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize])
    }
}
