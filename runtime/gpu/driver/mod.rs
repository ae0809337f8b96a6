//! The little that fieldloom asks of a GPU: memory, programs, and channels that run commands in order.
//!
//! Every program has one entry point, `run`, for groups of [`GROUP`] threads along one axis. It is given some
//! 32-bit words and at least one block:
//!
//! | | CUDA | WGSL |
//! |---|---|---|
//! | Words | The first parameter, a struct of that many `unsigned` | `var<uniform>` at binding 0, as `array<vec4<u32>, _>` |
//! | Block `k` | Parameter `k + 1`, a pointer | `var<storage>` at binding `k + 1` |

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(test)]
mod tests;
#[cfg(feature = "wgpu")]
mod wgpu;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

#[cfg(feature = "cuda")]
pub(crate) use cuda::blas::{Factor, gemm, has_cublas};
#[cfg(feature = "cuda")]
pub(crate) use cuda::raw::{address, compile_raw, launch_raw};

pub(crate) const GROUP: u32 = 256;

/// Opens an NVIDIA GPU, numbered as CUDA numbers them.
#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
pub(crate) fn cuda(ordinal: usize) -> Outcome<Box<dyn Driver>> {
    #[cfg(feature = "cuda")]
    return cuda::open(ordinal);
    #[cfg(not(feature = "cuda"))]
    Err(Failure::not_built("cuda"))
}

/// Opens the adapter that wgpu's environment variables pick, or else the fastest.
pub(crate) fn wgpu() -> Outcome<Box<dyn Driver>> {
    #[cfg(feature = "wgpu")]
    return wgpu::open();
    #[cfg(not(feature = "wgpu"))]
    Err(Failure::not_built("wgpu"))
}

/// What went wrong, and what to do about it.
#[derive(Debug)]
pub(crate) enum Failure {
    OutOfMemory,
    Other(String),
}

impl Failure {
    #[cfg(not(all(feature = "cuda", feature = "wgpu")))]
    fn not_built(feature: &str) -> Self {
        Self::Other(format!("fieldloom was built without {feature}: enable its cargo feature `{feature}`"))
    }
}

pub(crate) type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Cuda,
    Wgsl,
}

#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub dialect: Dialect,
    pub int64: bool,
    pub float64: bool,
    /// Every atomic operation works on 64-bit integers in blocks.
    pub atomic64: bool,
    /// The most blocks that one program can be given.
    pub blocks: usize,
    /// The largest block that can be made and given to a program.
    pub block_bytes: u64,
    /// The most words that one program can be given.
    pub words: usize,
    /// The most groups in one launch.
    pub groups: u32,
    /// About how many groups keep the device busy.
    pub busy_groups: u32,
    /// Mesa's software adapter ends all of a thread's loops, without a word, after 65535 passes.
    pub cuts_loops: bool,
    /// Whether `fma` rounds once, as it does in hardware.
    pub fuses: bool,
}

/// Device memory, which is freed on drop. The commands that were issued with it still run.
pub(crate) type Block = Arc<dyn Any + Send + Sync>;
/// A compiled program. As with a block, it may be dropped while commands that use it are waiting.
pub(crate) type Compiled = Arc<dyn Any + Send + Sync>;
/// Commands in the form that is cheapest to issue again.
pub(crate) type Recording = Box<dyn Any + Send + Sync>;

pub(crate) struct Source<'a> {
    pub text: &'a str,
    /// For each block, whether the program may write it.
    #[cfg_attr(not(feature = "wgpu"), allow(dead_code))]
    pub writes: &'a [bool],
}

/// Offsets and lengths are multiples of four and lie within their blocks.
#[derive(Clone)]
pub(crate) enum Command {
    Zero {
        block: Block,
        bytes: Range<u64>,
    },
    /// From the start of one block to an offset in another, or with `back` the other way.
    Copy {
        whole: Block,
        within: Block,
        bytes: Range<u64>,
        back: bool,
    },
    /// A block that the program writes is there only once.
    Launch {
        program: Compiled,
        groups: u32,
        words: Vec<u32>,
        blocks: Vec<Block>,
    },
}

pub(crate) trait Driver: Any + Send + Sync {
    /// What the maker calls the device.
    fn name(&self) -> &str;
    /// Whether the CPU plays the device, as with lavapipe and WARP.
    fn is_software(&self) -> bool;
    fn limits(&self) -> &Limits;
    /// `bytes` is a multiple of 16, and not zero. The block may hold anything.
    fn allocate(&self, bytes: u64) -> Outcome<Block>;
    fn compile(&self, source: &Source) -> Outcome<Compiled>;
    fn channel(&self) -> Outcome<Box<dyn Channel>>;
}

/// Any thread may use a channel. What is issued to it starts without a wait, though it may be sent in batches.
pub(crate) trait Channel: Any + Send {
    /// # Safety
    /// A program stays within its blocks and fits its words, and the handles are this driver's.
    unsafe fn issue(&mut self, command: &Command) -> Outcome<()>;
    /// Writes `from` at `offset`, a multiple of four, after the commands so far. It may write zeros up to the next
    /// multiple of four, and does not keep the borrow.
    fn upload(&mut self, block: &Block, offset: u64, from: &[u8]) -> Outcome<()>;
    /// Waits for the commands so far, and then copies each part, which is `len` bytes from an `offset` that is a
    /// multiple of four. With no parts it only waits.
    ///
    /// # Safety
    /// Each `to` has room for its bytes, which may be uninitialised, and nothing else uses them.
    unsafe fn download(&mut self, parts: &[Part]) -> Outcome<()>;
    /// Prepares commands without running them.
    ///
    /// # Safety
    /// As for [`Channel::issue`].
    unsafe fn record(&mut self, commands: &[Command]) -> Outcome<Recording>;
    /// Issues a recording from any channel of this driver.
    fn replay(&mut self, recording: &Recording) -> Outcome<()>;
}

pub(crate) struct Part<'a> {
    pub block: &'a Block,
    pub offset: u64,
    pub len: usize,
    pub to: *mut u8,
}

/// What a driver keeps behind one of its handles.
#[cfg(any(feature = "cuda", feature = "wgpu"))]
fn own<T: Any>(handle: &(dyn Any + Send + Sync)) -> &T {
    handle.downcast_ref().expect("a bug in fieldloom: a GPU driver was given another driver's handle")
}
