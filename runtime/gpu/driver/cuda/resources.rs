//! Memory and programs. Dropping one waits for the GPU, since a waiting command may still use it.

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys;

use super::super::{Failure, Outcome};
use super::context::{Context, Handle, check};

pub(super) struct Memory {
    context: Arc<Context>,
    pub address: u64,
}

impl Memory {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Outcome<Self> {
        context.bind()?;
        let mut address = 0;
        // SAFETY: the context is current.
        check(unsafe { sys::cuMemAlloc_v2(&mut address, bytes) }, "allocate memory")?;
        Ok(Self { context: context.clone(), address })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the allocation is this value's own, and no command is left that uses it.
        self.context.when_idle(|| unsafe {
            sys::cuMemFree_v2(self.address);
        });
    }
}

pub(super) struct Module {
    context: Arc<Context>,
    handle: Handle<sys::CUmodule>,
}

impl Module {
    /// `image` is the whole of what NVRTC made, since the driver takes no length.
    pub fn load(context: &Arc<Context>, image: &[u8], compiler: &str) -> Outcome<Self> {
        context.bind()?;
        let mut handle = null_mut();
        // SAFETY: the context is current, and the image is fresh from NVRTC or has passed the cache's checksum.
        let result = unsafe { sys::cuModuleLoadData(&mut handle, image.as_ptr().cast()) };
        check(result, &format!("load a kernel made by {compiler}"))?;
        Ok(Self { context: context.clone(), handle: Handle(handle) })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is this value's own, and no command is left that uses it.
        self.context.when_idle(|| unsafe {
            sys::cuModuleUnload(self.handle.0);
        });
    }
}

pub(super) struct Program {
    _module: Module,
    pub function: Handle<sys::CUfunction>,
}

impl Program {
    pub fn find(module: Module, entry: &str) -> Outcome<Self> {
        let absent = || {
            Failure::Other(format!(
                "the CUDA source has no kernel named {entry:?}: declare it `extern \"C\" __global__`"
            ))
        };
        let name = CString::new(entry).map_err(|_| absent())?;
        let mut function = null_mut();
        // SAFETY: the module is loaded, and the name ends in a zero.
        match unsafe { sys::cuModuleGetFunction(&mut function, module.handle.0, name.as_ptr()) } {
            sys::CUresult::CUDA_ERROR_NOT_FOUND => return Err(absent()),
            result => check(result, "load a kernel")?,
        }
        Ok(Self { _module: module, function: Handle(function) })
    }
}
