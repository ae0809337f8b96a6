//! A channel is a stream that does not wait for the default one, and a recording is a graph.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{from_ref, null_mut};
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys;

use super::super::{Block, Channel, Command, GROUP, Outcome, Part, Recording, own};
use super::MAX_BLOCKS;
use super::blas::Blas;
use super::context::{Context, Handle, check};
use super::resources::{Memory, Program};

pub(super) struct Stream {
    pub context: Arc<Context>,
    pub handle: Handle<sys::CUstream>,
    /// Made by the first matrix product.
    pub blas: Option<Blas>,
}

struct Graph {
    context: Arc<Context>,
    handle: Mutex<Handle<sys::CUgraphExec>>,
    /// Keeps the blocks and programs alive.
    _commands: Vec<Command>,
}

fn address(block: &Block) -> &u64 {
    &own::<Memory>(&**block).address
}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Outcome<Self> {
        context.bind()?;
        let (mut handle, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the context is current.
        check(unsafe { sys::cuStreamCreate(&mut handle, flags) }, "create a stream")?;
        Ok(Self { context: context.clone(), handle: Handle(handle), blas: None })
    }

    /// # Safety
    /// The context is current, each argument points at a value of its parameter's type, and the program is sound
    /// with those values.
    pub unsafe fn launch(
        &self,
        program: &Program,
        [x, y, z]: [u32; 3],
        [width, height, depth]: [u32; 3],
        shared_bytes: u32,
        arguments: *mut *mut c_void,
    ) -> Outcome<()> {
        let (function, stream) = (program.function.0, self.handle.0);
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        let result = unsafe {
            sys::cuLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_bytes,
                stream,
                arguments,
                null_mut(),
            )
        };
        check(result, "launch a kernel")
    }

    /// # Safety
    /// As for [`Channel::issue`], and the context is current.
    unsafe fn enqueue(&self, command: &Command) -> Outcome<()> {
        let stream = self.handle.0;
        match command {
            Command::Zero { bytes, .. } | Command::Copy { bytes, .. } if bytes.is_empty() => Ok(()),
            Command::Launch { groups: 0, .. } => Ok(()),
            Command::Zero { block, bytes } => {
                let (start, words) = (address(block) + bytes.start, (bytes.end - bytes.start) as usize / 4);
                // SAFETY: a command's range is whole words within its block.
                check(unsafe { sys::cuMemsetD32Async(start, 0, words, stream) }, "clear memory")
            }
            Command::Copy { whole, within, bytes, back } => {
                let (whole, within) = (*address(whole), address(within) + bytes.start);
                let (from, to) = if *back { (within, whole) } else { (whole, within) };
                let len = (bytes.end - bytes.start) as usize;
                // SAFETY: a command's range lies within its blocks.
                check(unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, len, stream) }, "copy memory")
            }
            Command::Launch { program, groups, words, blocks } => {
                let mut arguments = [MaybeUninit::<*const c_void>::uninit(); 1 + MAX_BLOCKS];
                arguments[0].write(words.as_ptr().cast());
                for (argument, block) in arguments[1..=blocks.len()].iter_mut().zip(blocks) {
                    argument.write(from_ref(address(block)).cast());
                }
                let arguments = arguments.as_mut_ptr().cast();
                // SAFETY: the caller says that these are the program's parameters, so the driver reads no others.
                unsafe { self.launch(own(&**program), [*groups, 1, 1], [GROUP, 1, 1], 0, arguments) }
            }
        }
    }
}

impl Channel for Stream {
    unsafe fn issue(&mut self, command: &Command) -> Outcome<()> {
        self.context.bind()?;
        // SAFETY: the caller vouches for the command, and the context is current.
        unsafe { self.enqueue(command) }
    }

    fn upload(&mut self, block: &Block, offset: u64, from: &[u8]) -> Outcome<()> {
        if from.is_empty() {
            return Ok(());
        }
        self.context.bind()?;
        let to = address(block) + offset;
        // SAFETY: fieldloom pins no host memory, and the driver has staged pageable memory by the time it returns.
        let result =
            unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), self.handle.0) };
        check(result, "copy to the GPU")
    }

    unsafe fn download(&mut self, parts: &[Part]) -> Outcome<()> {
        self.context.bind()?;
        let copied = parts.iter().filter(|part| part.len > 0).try_for_each(|part| {
            let from = address(part.block) + part.offset;
            // SAFETY: the caller gave room for the bytes, and the wait below comes even after a failure.
            let result = unsafe { sys::cuMemcpyDtoHAsync_v2(part.to.cast(), from, part.len, self.handle.0) };
            check(result, "copy from the GPU")
        });
        // SAFETY: the stream is this value's own.
        copied.and(check(unsafe { sys::cuStreamSynchronize(self.handle.0) }, "finish its work"))
    }

    unsafe fn record(&mut self, commands: &[Command]) -> Outcome<Recording> {
        self.context.bind()?;
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        let (mut graph, mut handle) = (null_mut(), null_mut());
        let capturing = self.context.capturing();
        // SAFETY: the context is current and the caller vouches for the commands. The capture ends on every path.
        let captured = unsafe {
            check(sys::cuStreamBeginCapture_v2(self.handle.0, mode), "start a graph")?;
            let issued = commands.iter().try_for_each(|command| self.enqueue(command));
            issued.and(check(sys::cuStreamEndCapture(self.handle.0, &mut graph), "finish a graph"))
        };
        drop(capturing);
        let built = captured.and_then(|()| {
            // SAFETY: the capture succeeded, so `graph` is one.
            check(unsafe { sys::cuGraphInstantiateWithFlags(&mut handle, graph, 0) }, "prepare a graph")
        });
        if !graph.is_null() {
            // SAFETY: the graph is this call's own, and its executable form does not need it.
            unsafe { sys::cuGraphDestroy(graph) };
        }
        built?;
        let handle = Mutex::new(Handle(handle));
        Ok(Box::new(Graph { context: self.context.clone(), handle, _commands: commands.to_vec() }))
    }

    fn replay(&mut self, recording: &Recording) -> Outcome<()> {
        self.context.bind()?;
        let graph = own::<Graph>(&**recording).handle.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: whoever recorded the commands vouched for them, and the recording holds all that they use.
        check(unsafe { sys::cuGraphLaunch(graph.0, self.handle.0) }, "launch a graph")
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        drop(self.blas.take());
        if self.context.bind().is_ok() {
            // SAFETY: the stream is this value's own. The driver lets its commands finish.
            unsafe { sys::cuStreamDestroy_v2(self.handle.0) };
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let handle = self.handle.get_mut().unwrap_or_else(PoisonError::into_inner).0;
        // SAFETY: the graph is this value's own, and no launch of it is left.
        self.context.when_idle(|| unsafe {
            sys::cuGraphExecDestroy(handle);
        });
    }
}
