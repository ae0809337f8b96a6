//! NVIDIA GPUs through the driver API and NVRTC, both loaded at run time.
//!
//! cudarc panics on a missing library or symbol. So a [`Context`] or an [`Nvrtc`] is made only after every
//! function used through it has been found, and holding one is the proof that calls are safe to make.

pub(super) mod blas;
mod cache;
mod context;
mod nvrtc;
pub(super) mod raw;
mod resources;
mod stream;

use std::ffi::CStr;
use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::*;

use super::{Block, Channel, Compiled, Dialect, Driver, Failure, GROUP, Limits, Outcome, Source};
use cache::Cache;
use context::Context;
use nvrtc::Nvrtc;
use resources::{Memory, Program};

/// Arithmetic as on the CPU: nothing is fused or approximated unless the source asks.
const EXACT: [&CStr; 4] = [c"--fmad=false", c"--prec-div=true", c"--prec-sqrt=true", c"--ftz=false"];

const PARAMETER_BYTES: usize = 4096;
const MAX_BLOCKS: usize = 128;

struct Cuda {
    context: Arc<Context>,
    nvrtc: Nvrtc,
    cache: Cache,
    name: String,
    limits: Limits,
}

pub(super) fn open(ordinal: usize) -> Outcome<Box<dyn Driver>> {
    let context = Arc::new(Context::open(ordinal)?);
    let name = context.name()?;
    let major = context.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = context.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let nvrtc = Nvrtc::open(10 * major + minor)?;
    let resident = context.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? / GROUP;
    let limits = Limits {
        dialect: Dialect::Cuda,
        int64: true,
        float64: true,
        atomic64: true,
        blocks: MAX_BLOCKS,
        block_bytes: context.memory()? / 16 * 16,
        words: (PARAMETER_BYTES - 8 * MAX_BLOCKS) / 4,
        groups: context.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
        cuts_loops: false,
        fuses: true,
        busy_groups: context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? * resident,
    };
    Ok(Box::new(Cuda { context, nvrtc, cache: Cache::from_environment(), name, limits }))
}

impl Cuda {
    fn build(&self, text: &str, entry: &str, options: &[&CStr]) -> Outcome<Compiled> {
        let compiler = self.nvrtc.to_string();
        let key =
            [text.as_bytes(), compiler.as_bytes()].into_iter().chain(options.iter().map(|o| o.to_bytes()));
        let module = self.cache.load_or_build(
            key,
            || self.nvrtc.compile(text, options),
            |image| resources::Module::load(&self.context, image, &compiler),
        )?;
        Ok(Arc::new(Program::find(module, entry)?))
    }
}

impl Driver for Cuda {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_software(&self) -> bool {
        false
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(&self, bytes: u64) -> Outcome<Block> {
        let bytes = usize::try_from(bytes).map_err(|_| Failure::OutOfMemory)?;
        Ok(Arc::new(Memory::new(&self.context, bytes)?))
    }

    fn compile(&self, source: &Source) -> Outcome<Compiled> {
        self.build(source.text, "run", &EXACT)
    }

    fn channel(&self) -> Outcome<Box<dyn Channel>> {
        Ok(Box::new(stream::Stream::new(&self.context)?))
    }
}
