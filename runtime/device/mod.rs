//! Says where a field lives, and so how the kernels that take it run.
//!
//! A [`Device`] only ever names an instruction set that this CPU has: every constructor checks.

mod environment;
mod level;

use std::fmt;

use crate::error::{Error, or_panic};
pub use level::Simd;

/// Where fields live and kernels run.
///
/// The CPU devices share memory and mix freely in one launch; the most cautious of them runs it.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let x = Field::<f32, 1>::builder([8]).device(&Device::checked()).build()?;
/// let fast = x.to(&Device::cpu())?;
/// assert_eq!(fast.device(), &Device::cpu());
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Device {
    engine: Engine,
}

/// The code that runs a launch. The least of several is the most cautious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Engine {
    Checked,
    Portable,
    Avx2,
    Avx512,
}

impl Device {
    /// Returns the CPU with the best instruction set that it has, or that `FIELDLOOM_SIMD` allows.
    ///
    /// # Panics
    ///
    /// If `FIELDLOOM_SIMD` is set to anything but `avx512`, `avx2` or `portable`.
    #[track_caller]
    pub fn cpu() -> Self {
        Self::on_lanes(or_panic(environment::simd()))
    }

    /// Returns the CPU with exactly this instruction set, whatever `FIELDLOOM_SIMD` says.
    ///
    /// # Errors
    ///
    /// If `simd` is not among [`Simd::available`].
    pub fn cpu_with(simd: Simd) -> Result<Self, Error> {
        if simd.is_available() {
            Ok(Self::on_lanes(simd))
        } else {
            Err(Error::SimdUnavailable { requested: simd, best: Simd::best_up_to(simd) })
        }
    }

    /// Returns the scalar CPU device that detects races and integer overflow.
    pub const fn checked() -> Self {
        Self { engine: Engine::Checked }
    }

    /// Returns the fastest device of this machine, which in this version is [`Device::cpu`].
    ///
    /// # Panics
    ///
    /// As [`Device::cpu`] does.
    #[track_caller]
    pub fn best() -> Self {
        Self::cpu()
    }

    /// Waits for the kernels launched on this device. On the CPU they have finished when they return.
    ///
    /// # Errors
    ///
    /// Never on a CPU device.
    pub fn sync(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Returns the instruction set that kernels may use; for `checked` that is [`Simd::Portable`].
    pub fn simd(&self) -> Simd {
        match self.engine {
            Engine::Checked | Engine::Portable => Simd::Portable,
            Engine::Avx2 => Simd::Avx2,
            Engine::Avx512 => Simd::Avx512,
        }
    }

    #[inline]
    pub(crate) fn engine(&self) -> Engine {
        self.engine
    }

    pub(crate) fn try_default() -> Result<Self, Error> {
        environment::device()
    }

    fn on_lanes(simd: Simd) -> Self {
        let engine = match simd {
            Simd::Portable => Engine::Portable,
            Simd::Avx2 => Engine::Avx2,
            Simd::Avx512 => Engine::Avx512,
        };
        Self { engine }
    }
}

impl Default for Device {
    /// Returns the device that new fields live on, which `FIELDLOOM_DEVICE` names: `cpu` or `checked`.
    /// If it is unset or empty, that is `checked` with debug assertions and `cpu` without.
    ///
    /// The environment is read once, at first use.
    ///
    /// # Panics
    ///
    /// If `FIELDLOOM_DEVICE` or `FIELDLOOM_SIMD` is invalid.
    #[track_caller]
    fn default() -> Self {
        or_panic(Self::try_default())
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.engine {
            Engine::Checked => f.pad("checked"),
            _ => f.pad(&format!("cpu ({})", self.simd())),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
