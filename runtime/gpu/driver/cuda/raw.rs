//! What the user's own CUDA code needs of the driver.

use std::any::Any;
use std::ffi::c_void;

use cudarc::driver::sys::{self, CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES};

use super::super::{Block, Channel, Compiled, Driver, Failure, Outcome};
use super::Cuda;
use super::context::check;
use super::resources::{Memory, Program};
use super::stream::Stream;

/// A kernel gets more shared memory than this only by asking.
const USUAL_SHARED_BYTES: u32 = 48 << 10;

fn not_cuda() -> Failure {
    Failure::Other("CUDA source runs only on a CUDA device: choose one, as with FIELDLOOM_DEVICE=cuda".into())
}

/// The device pointer of a CUDA block.
pub(crate) fn address(block: &Block) -> Option<u64> {
    block.downcast_ref::<Memory>().map(|memory| memory.address)
}

/// Compiles with NVRTC's default options.
pub(crate) fn compile_raw(driver: &dyn Driver, text: &str, entry: &str) -> Outcome<Compiled> {
    (driver as &dyn Any).downcast_ref::<Cuda>().ok_or_else(not_cuda)?.build(text, entry, &[])
}

/// # Safety
/// There is one argument for each parameter, pointing at a value of its type, and the program is sound with them.
pub(crate) unsafe fn launch_raw(
    channel: &mut dyn Channel,
    program: &Compiled,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    arguments: &mut [*mut c_void],
) -> Outcome<()> {
    let stream = (channel as &dyn Any).downcast_ref::<Stream>().ok_or_else(not_cuda)?;
    let program = program.downcast_ref::<Program>().ok_or_else(not_cuda)?;
    stream.context.bind()?;
    if shared_bytes > USUAL_SHARED_BYTES {
        let (limit, bytes) =
            (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes.min(i32::MAX as u32));
        // SAFETY: the program keeps its function loaded.
        let result = unsafe { sys::cuFuncSetAttribute(program.function.0, limit, bytes as i32) };
        check(result, &format!("give a kernel {shared_bytes} bytes of shared memory"))?;
    }
    // SAFETY: the context is current, and the caller vouches for the rest.
    let launched = unsafe { stream.launch(program, grid, block, shared_bytes, arguments.as_mut_ptr()) };
    launched.map_err(|failure| match failure {
        Failure::Other(text) => Failure::Other(format!(
            "{text}; the grid was {grid:?}, the block {block:?}, and shared memory {shared_bytes} bytes"
        )),
        failure => failure,
    })
}
