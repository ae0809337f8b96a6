//! Finds the driver, and holds a device's primary context, which other CUDA libraries in the process share.

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};

use cudarc::driver::sys::{self, CUresult};

use super::super::{Failure, Outcome};

/// Every function of the driver that is called. All are in CUDA 11.4.
const SYMBOLS: &str = "cuInit cuGetErrorString cuDeviceGetCount cuDeviceGet cuDeviceGetName cuDeviceGetAttribute \
    cuDeviceTotalMem_v2 cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxGetCurrent cuCtxSetCurrent \
    cuCtxSynchronize cuMemAlloc_v2 cuMemFree_v2 cuMemsetD32Async cuMemcpyDtoDAsync_v2 cuMemcpyHtoDAsync_v2 \
    cuMemcpyDtoHAsync_v2 cuModuleLoadData cuModuleUnload cuModuleGetFunction cuFuncSetAttribute cuLaunchKernel \
    cuStreamCreate cuStreamDestroy_v2 cuStreamSynchronize cuStreamBeginCapture_v2 cuStreamEndCapture \
    cuGraphInstantiateWithFlags cuGraphDestroy cuGraphLaunch cuGraphExecDestroy";

/// One of the driver's handles.
#[derive(Clone, Copy)]
pub(super) struct Handle<T>(pub T);

// SAFETY: the driver API takes its handles on any thread. Graphs, which it does not lock, are behind a mutex.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<*mut T> {}

pub(super) struct Context {
    device: sys::CUdevice,
    handle: Handle<sys::CUcontext>,
    /// Waiting for the whole context is an error while any of its streams is capturing, and spoils the capture.
    capture: RwLock<()>,
}

/// `doing` completes "CUDA could not".
#[inline]
pub(super) fn check(result: CUresult, doing: &str) -> Outcome<()> {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(result, doing)) }
}

#[cold]
fn failure(result: CUresult, doing: &str) -> Failure {
    use CUresult::*;
    let advice = match result {
        CUDA_ERROR_OUT_OF_MEMORY => return Failure::OutOfMemory,
        CUDA_ERROR_NO_DEVICE => {
            "; check that `nvidia-smi` lists a GPU and that CUDA_VISIBLE_DEVICES does not hide it"
        }
        CUDA_ERROR_STUB_LIBRARY => {
            "; take the toolkit's `stubs` folder off the library path, and install the driver"
        }
        CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => "; restart the machine to finish updating the NVIDIA driver",
        CUDA_ERROR_INVALID_IMAGE
        | CUDA_ERROR_NO_BINARY_FOR_GPU
        | CUDA_ERROR_INVALID_PTX
        | CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            "; update the NVIDIA driver, or use an NVRTC no newer than the CUDA version that `nvidia-smi` shows"
        }
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_LAUNCH_TIMEOUT => {
            "; a kernel crashed, and the GPU cannot be used until the program restarts"
        }
        _ => "",
    };
    let mut text = null();
    // SAFETY: a result came from the driver, so it is loaded. It leaves `text` null or points it at a static string.
    let text = unsafe {
        sys::cuGetErrorString(result, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    Failure::Other(format!("CUDA could not {doing}: {} ({result:?}){advice}", text.to_string_lossy()))
}

fn find_driver() -> Outcome<()> {
    // SAFETY: this only loads the vendor's library.
    if !unsafe { sys::is_culib_present() } {
        return Err(Failure::Other(
            "the NVIDIA driver (libcuda.so.1 or nvcuda.dll) was not found: install it, or use another device"
                .into(),
        ));
    }
    // SAFETY: the library is present, and the symbols are only looked up.
    let absent = |name: &&str| unsafe { sys::culib().get::<*const ()>(name.as_bytes()).is_err() };
    match SYMBOLS.split(' ').find(absent) {
        Some(name) => Err(Failure::Other(format!(
            "the NVIDIA driver is too old, as it lacks {name}: update it to one for CUDA 12 or later"
        ))),
        None => Ok(()),
    }
}

impl Context {
    pub fn open(ordinal: usize) -> Outcome<Self> {
        find_driver()?;
        let (mut count, mut device, mut handle) = (0, 0, null_mut());
        // SAFETY: `find_driver` found these functions, and they write only to the locals above.
        unsafe {
            check(sys::cuInit(0), "start")?;
            check(sys::cuDeviceGetCount(&mut count), "count the GPUs")?;
            if ordinal >= count as usize {
                return Err(Failure::Other(format!(
                    "there is no CUDA device {ordinal}: the driver shows {count}, numbered from 0; \
                     pick one of those, or check CUDA_VISIBLE_DEVICES"
                )));
            }
            check(sys::cuDeviceGet(&mut device, ordinal as i32), "find the GPU")?;
            check(sys::cuDevicePrimaryCtxRetain(&mut handle, device), "open the GPU")?;
        }
        Ok(Self { device, handle: Handle(handle), capture: RwLock::new(()) })
    }

    /// Makes this the calling thread's context. Other code may have changed that since the last call.
    #[inline]
    pub fn bind(&self) -> Outcome<()> {
        let mut current = null_mut();
        // SAFETY: the context is retained for as long as `self` lives.
        unsafe {
            check(sys::cuCtxGetCurrent(&mut current), "find this thread's context")?;
            if current != self.handle.0 {
                check(sys::cuCtxSetCurrent(self.handle.0), "use the GPU on this thread")?;
            }
        }
        Ok(())
    }

    /// Calls `release` once every command so far has run. If the context has crashed, none ever will.
    pub fn when_idle(&self, release: impl FnOnce()) {
        let _no_capture = self.capture.read().unwrap_or_else(PoisonError::into_inner);
        if self.bind().is_ok() {
            // SAFETY: the context is current.
            unsafe { sys::cuCtxSynchronize() };
            release();
        }
    }

    /// Holds back [`Self::when_idle`], so this thread must drop no block or program meanwhile.
    pub fn capturing(&self) -> RwLockWriteGuard<'_, ()> {
        self.capture.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn attribute(&self, which: sys::CUdevice_attribute) -> Outcome<u32> {
        let mut value = 0;
        // SAFETY: the device is the driver's own, and it writes one integer.
        check(unsafe { sys::cuDeviceGetAttribute(&mut value, which, self.device) }, "describe the GPU")?;
        Ok(value as u32)
    }

    pub fn memory(&self) -> Outcome<u64> {
        let mut bytes = 0;
        // SAFETY: the device is the driver's own, and it writes one integer.
        check(unsafe { sys::cuDeviceTotalMem_v2(&mut bytes, self.device) }, "describe the GPU")?;
        Ok(bytes as u64)
    }

    pub fn name(&self) -> Outcome<String> {
        let mut name = [0u8; 256];
        // SAFETY: the driver writes no more than the length it is given.
        check(unsafe { sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device) }, "name the GPU")?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this undoes the retain in `open`, and everything made in the context holds an `Arc` of it.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}
