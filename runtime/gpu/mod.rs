//! Running parallel loops on GPUs.
//!
//! ```text
//! body --Staged--> recorder --> staging --lower--> program --print--> CUDA C or WGSL --> driver
//! ```
//!
//! `executor` stages a loop, `launch` issues it to the thread's `queue`, and `field::Home` keeps each field's cells
//! wherever they were last written.

#[cfg(feature = "cuda")]
mod blas;
#[cfg_attr(not(any(feature = "cuda", feature = "wgpu")), allow(dead_code))]
mod driver;
mod executor;
mod graph;
mod interpret;
pub(crate) mod ir;
mod launch;
mod leaves;
mod lower;
mod pool;
mod print;
mod queue;
#[cfg(feature = "cuda")]
mod raw;
mod recorder;
mod sparse;
mod staging;
mod stream;
mod ticket;
mod usage;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use crate::error::Error;
#[cfg(feature = "cuda")]
pub(crate) use blas::{Matrices, multiply};
use driver::{Driver, Failure};
pub use executor::OnGpu;
pub(crate) use graph::Capture;
pub use graph::Graph;
pub(crate) use leaves::{Change, change_leaves};
pub(crate) use lower::Sharing;
pub(crate) use pool::Allocation;
pub(crate) use queue::Queue;
#[cfg(feature = "cuda")]
pub use raw::{Argument, RawKernel};
pub(crate) use recorder::Recorder;
pub use stream::Stream;
pub(crate) use usage::{Spread, Usage};

/// Which GPU: zero for wgpu, and from one up for CUDA's ordinals.
pub(crate) type Number = u8;

static GPUS: [OnceLock<Result<Gpu, Error>>; 65] = [const { OnceLock::new() }; 65];
static ANY_IS_OPEN: AtomicBool = AtomicBool::new(false);

/// A device stays open until the process ends.
pub(crate) struct Gpu {
    pub number: Number,
    driver: Box<dyn Driver>,
    cache: staging::Cache,
    pool: Mutex<pool::Pool>,
    queues: Mutex<Vec<Weak<Queue>>>,
}

impl Gpu {
    /// Opens CUDA's device `ordinal`, or without one wgpu's.
    pub fn open(ordinal: Option<usize>) -> Result<&'static Gpu, Error> {
        let name = ordinal.map_or("wgpu".into(), |ordinal| format!("cuda {ordinal}"));
        let unavailable = |reason| Error::DeviceUnavailable { name: name.clone(), reason };
        let number = ordinal.map_or(0, |ordinal| ordinal.saturating_add(1));
        let slot = GPUS.get(number).ok_or_else(|| unavailable("ordinals go up to 63".into()))?;
        let open = || {
            let driver = ordinal
                .map_or_else(driver::wgpu, driver::cuda)
                .map_err(|failure| unavailable(reason(failure)))?;
            ANY_IS_OPEN.store(true, Relaxed);
            let (cache, pool, queues) = Default::default();
            Ok(Gpu { number: number as Number, driver, cache, pool, queues })
        };
        slot.get_or_init(open).as_ref().map_err(Error::clone)
    }

    /// One that is open.
    #[inline]
    pub fn get(number: Number) -> &'static Gpu {
        GPUS[usize::from(number)].get().and_then(|gpu| gpu.as_ref().ok()).expect("a device names an open GPU")
    }

    pub fn any_is_open() -> bool {
        ANY_IS_OPEN.load(Relaxed)
    }

    pub fn is_software(&self) -> bool {
        self.driver.is_software()
    }

    /// Waits for all queues, and fails if this thread's had a fault.
    pub fn sync(&'static self) -> Result<(), Error> {
        Capture::interrupt();
        let queues: Vec<_> = lock(&self.queues).iter().filter_map(Weak::upgrade).collect();
        queues.iter().try_for_each(|queue| queue.finish(u64::MAX))?;
        Queue::current(self)?.report(u64::MAX)
    }

    /// The source of each program that this thread launches during `work`, on any GPU.
    pub fn sources(work: impl FnOnce()) -> Vec<String> {
        Queue::sources(work).iter().map(|source| source.to_string()).collect()
    }

    pub(crate) fn error(&self, reason: String) -> Error {
        Error::Device { device: self.to_string(), reason }
    }

    fn failure(&self, failure: Failure) -> Error {
        self.error(reason(failure))
    }
}

fn reason(failure: Failure) -> String {
    match failure {
        Failure::OutOfMemory => {
            "its memory is full; drop some fields, or end other programs that use it".into()
        }
        Failure::Other(reason) => reason,
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            0 => write!(f, "wgpu ({})", self.driver.name()),
            number => write!(f, "cuda {} ({})", number - 1, self.driver.name()),
        }
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a closure when it is dropped.
pub(crate) struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}
