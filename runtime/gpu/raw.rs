//! Users' own CUDA source, and the pointers that it works on.

use std::ffi::c_void;
use std::fmt;

use super::driver::{self, Compiled};
use super::{Capture, Gpu, Queue};
use crate::device::Device;
use crate::error::Error;
use crate::field::Field;
use crate::value::planes::Addresses;
use crate::value::{Element, Prim, Scalar};

fn cuda_of(device: &Device) -> Result<&'static Gpu, Error> {
    let reason = "it is not a CUDA device; use `Device::cuda(0)`".into();
    device
        .gpu()
        .filter(|gpu| gpu.number > 0)
        .ok_or_else(|| Error::Device { device: device.to_string(), reason })
}

/// The address of a field's first cell, once its cells are on the device.
pub(super) fn address(
    queue: &std::sync::Arc<Queue>,
    at: Addresses,
    writes: bool,
) -> Result<(std::sync::Arc<super::Allocation>, u64), Error> {
    let home = at.home().expect("a field has storage");
    let allocation = home.on_device(queue, writes)?;
    let start = driver::address(&allocation.block).expect("a CUDA device has CUDA blocks");
    Ok((allocation, start + home.on_device_at(at).0 as u64))
}

impl<T: Scalar, const N: usize> Field<T, N> {
    /// Returns the CUDA address of the cells, to be read by other libraries. It waits until they are there.
    ///
    /// The cells lie side by side in the order of [`axes`](Self::axes), unless this is a [`member`](Self::member) of a field
    /// with `Layout::Aos`. The address holds until the field is next written or dropped.
    ///
    /// # Errors
    ///
    /// If the field is not on a CUDA device, or an earlier launch faulted.
    #[track_caller]
    pub fn device_ptr(&self) -> Result<u64, Error> {
        self.note_read("device_ptr");
        settled(cuda_of(self.device())?, self.raw().at, false)
    }

    /// The same, to be written. Finish writing before fieldloom next uses the field, and ask again after that.
    ///
    /// # Errors
    ///
    /// As for [`device_ptr`](Self::device_ptr).
    #[track_caller]
    pub fn device_ptr_mut(&mut self) -> Result<u64, Error> {
        let gpu = cuda_of(self.device())?;
        self.expose("device_ptr_mut");
        settled(gpu, self.raw().at, true)
    }
}

fn settled(gpu: &'static Gpu, at: Addresses, writes: bool) -> Result<u64, Error> {
    let queue = Queue::current(gpu)?;
    let (allocation, address) = address(&queue, at, writes)?;
    Capture::interrupt();
    queue.with(&[(allocation, writes)], |_| Ok(()))?;
    queue.finish(u64::MAX).and_then(|()| queue.report(u64::MAX)).map(|()| address)
}

/// One argument of a [`RawKernel`]. It is made with `into()` from a number, which is passed by value, or from a `&Field`
/// or `&mut Field`, which is passed as a pointer to its cells.
pub struct Argument<'a>(Passed<'a>);

enum Passed<'a> {
    Number(u64),
    Field(&'a Device, Addresses, bool),
}

impl<S: Scalar> From<S> for Argument<'_> {
    fn from(number: S) -> Self {
        Argument(Passed::Number(Prim::encode(number)))
    }
}

impl<'a, T: Element, const N: usize> From<&'a Field<T, N>> for Argument<'a> {
    #[track_caller]
    fn from(field: &'a Field<T, N>) -> Self {
        field.note_read("RawKernel::launch");
        Argument(Passed::Field(field.device(), field.raw().at, false))
    }
}

impl<'a, T: Element, const N: usize> From<&'a mut Field<T, N>> for Argument<'a> {
    #[track_caller]
    fn from(field: &'a mut Field<T, N>) -> Self {
        field.expose("RawKernel::launch");
        Argument(Passed::Field(field.device(), field.raw().at, true))
    }
}

/// A kernel in CUDA C, which runs on the same streams and fields as the others.
///
/// ```no_run
/// use fieldloom::cuda::RawKernel;
/// use fieldloom::prelude::*;
///
/// let device = Device::cuda(0)?;
/// let source = r#"extern "C" __global__ void scale(float* x, float by, int n) {
///     int i = blockIdx.x * blockDim.x + threadIdx.x;
///     if (i < n) x[i] *= by;
/// }"#;
/// let scale = RawKernel::compile(&device, source, "scale")?;
/// let mut x = Field::filled([1000], 2.0f32).to(&device)?;
/// // SAFETY: the arguments fit the parameters, and the kernel stays within `x`.
/// unsafe { scale.launch([4, 1, 1], [256, 1, 1], 0, [(&mut x).into(), 3.0f32.into(), 1000.into()]) }?;
/// assert_eq!(x.get([999]), 6.0);
/// # Ok::<(), fieldloom::Error>(())
/// ```
pub struct RawKernel {
    device: Device,
    program: Compiled,
}

impl RawKernel {
    /// Compiles `source` with NVRTC, and finds the `extern "C"` function `entry` in it.
    ///
    /// # Errors
    ///
    /// If `device` is not a CUDA device, the source does not compile, or it has no such function.
    pub fn compile(device: &Device, source: &str, entry: &str) -> Result<Self, Error> {
        let gpu = cuda_of(device)?;
        let program =
            driver::compile_raw(&*gpu.driver, source, entry).map_err(|failure| gpu.failure(failure))?;
        Ok(RawKernel { device: device.clone(), program })
    }

    /// Launches `grid` blocks of `block` threads, each with `shared_bytes` of dynamic shared memory.
    ///
    /// # Safety
    ///
    /// The arguments have the number and the types of the kernel's parameters. It stays within its fields, writes only
    /// those that were given by `&mut`, and leaves valid elements in them.
    ///
    /// # Errors
    ///
    /// If a field is on another device, or the driver refuses the launch.
    pub unsafe fn launch<const K: usize>(
        &self,
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: u32,
        arguments: [Argument; K],
    ) -> Result<(), Error> {
        let (queue, mut values, mut uses) = (Queue::current(cuda_of(&self.device)?)?, [0u64; K], Vec::new());
        for (k, (Argument(passed), value)) in arguments.iter().zip(&mut values).enumerate() {
            *value = match *passed {
                Passed::Number(bits) => bits,
                Passed::Field(device, ..) if *device != self.device => {
                    return Err(queue
                        .gpu
                        .error(format!("argument {k} is a field on {device}; move it with `to`")));
                }
                Passed::Field(_, at, writes) => {
                    let (allocation, address) = address(&queue, at, writes)?;
                    uses.push((allocation, writes));
                    address
                }
            };
        }
        Capture::interrupt();
        // CUDA's hosts are little-endian, so a narrow number starts where its bits do.
        let mut pointers = values.each_mut().map(|value| std::ptr::from_mut(value).cast::<c_void>());
        // SAFETY: passed on to the caller.
        queue.with(&uses, |state| unsafe {
            driver::launch_raw(&mut *state.channel, &self.program, grid, block, shared_bytes, &mut pointers)
        })
    }
}

impl fmt::Debug for RawKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawKernel").field("device", &self.device).finish_non_exhaustive()
    }
}
