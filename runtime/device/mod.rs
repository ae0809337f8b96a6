//! Says where a field lives, and so how the kernels that take it run.
//!
//! A [`Device`] only ever names an instruction set that this CPU has: every constructor checks.

pub(crate) mod environment;
mod level;

use std::fmt;

use crate::error::{Error, or_panic};
use crate::gpu::{self, Gpu};
pub use level::Simd;

/// Where fields live and kernels run.
///
/// The CPU devices share memory and mix freely in one launch; the most cautious of them runs it. A GPU mixes with
/// no other device: see [the guide](crate::guide::devices).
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
    /// It mixes with no other.
    Gpu(gpu::Number),
}

impl Engine {
    #[inline(always)]
    pub fn gpu(self) -> Option<&'static Gpu> {
        if let Engine::Gpu(number) = self { Some(Gpu::get(number)) } else { None }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.gpu() {
            Some(gpu) => f.pad(&gpu.to_string()),
            None if *self == Engine::Checked => f.pad("checked"),
            None => f.pad(&format!("cpu ({})", Device { engine: *self }.simd())),
        }
    }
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

    /// Opens the NVIDIA GPU with this ordinal. That takes its driver and NVRTC, which are loaded now.
    ///
    /// # Errors
    ///
    /// If either is missing, there is no such GPU, or the cargo feature `cuda` is off.
    pub fn cuda(ordinal: usize) -> Result<Self, Error> {
        Gpu::open(Some(ordinal)).map(Self::on_gpu)
    }

    /// Opens the fastest GPU that Vulkan, Metal or DX12 offers, or the one that `WGPU_ADAPTER_NAME` names.
    ///
    /// # Errors
    ///
    /// If there is none, or the cargo feature `wgpu` is off.
    pub fn wgpu() -> Result<Self, Error> {
        Gpu::open(None).map(Self::on_gpu)
    }

    /// Returns the first of these that opens: CUDA's first GPU, wgpu's unless it is a software one, and the CPU.
    ///
    /// # Panics
    ///
    /// As [`Device::cpu`] does.
    #[track_caller]
    pub fn best() -> Self {
        match Gpu::open(Some(0)).or_else(|_| Gpu::open(None)) {
            Ok(gpu) if !gpu.is_software() => Self::on_gpu(gpu),
            _ => Self::cpu(),
        }
    }

    /// Returns whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        matches!(self.engine, Engine::Gpu(_))
    }

    /// Waits for the kernels launched on this device, from any thread. On the CPU they have finished when they return.
    ///
    /// # Errors
    ///
    /// If one that this thread launched on a GPU has faulted, and no earlier wait has said so.
    pub fn sync(&self) -> Result<(), Error> {
        self.gpu().map_or(Ok(()), Gpu::sync)
    }

    /// Calls `work`, and returns the CUDA C or WGSL of each program that it launches on a GPU from this thread. The text
    /// is for reading, and may change in any release.
    pub fn sources(work: impl FnOnce()) -> Vec<String> {
        Gpu::sources(work)
    }

    #[inline]
    pub(crate) fn gpu(&self) -> Option<&'static Gpu> {
        self.engine.gpu()
    }

    fn on_gpu(gpu: &Gpu) -> Self {
        Self { engine: Engine::Gpu(gpu.number) }
    }

    /// Returns the instruction set that kernels may use; for `checked` and a GPU that is [`Simd::Portable`].
    pub fn simd(&self) -> Simd {
        match self.engine {
            Engine::Checked | Engine::Portable | Engine::Gpu(_) => Simd::Portable,
            Engine::Avx2 => Simd::Avx2,
            Engine::Avx512 => Simd::Avx512,
        }
    }

    #[inline]
    pub(crate) fn engine(&self) -> Engine {
        self.engine
    }

    /// The engine must be that of another device.
    pub(crate) fn of(engine: Engine) -> Self {
        Self { engine }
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
    /// Returns the device that new fields live on, which `FIELDLOOM_DEVICE` names: `cpu`, `checked`, `cuda` or `wgpu`.
    /// If it is unset or empty, that is `checked` with debug assertions and `cpu` without.
    ///
    /// The environment is read once, at first use.
    ///
    /// # Panics
    ///
    /// If `FIELDLOOM_DEVICE`, `FIELDLOOM_SIMD` or `FIELDLOOM_PROFILE` is invalid, or the first names a GPU that does not open.
    #[track_caller]
    fn default() -> Self {
        or_panic(Self::try_default())
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.engine.fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
