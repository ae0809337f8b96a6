//! Queues that users make.

use std::fmt;
use std::sync::Arc;

use super::Queue;
use crate::device::Device;
use crate::error::Error;

/// A queue of launches on a device, which may run beside those of other streams.
///
/// Each thread has a stream of its own, so this is only needed to overlap work from one thread. Results never depend
/// on the streams: a launch first waits for any other stream that still writes its fields, or reads those that it
/// writes. On the CPU a stream does nothing.
///
/// ```
/// use fieldloom::Stream;
/// use fieldloom::prelude::*;
///
/// #[kernel]
/// fn double(a: &mut Field<f32, 1>) {
///     for i in a.indices() {
///         a[i] *= 2.0;
///     }
/// }
///
/// let (mut a, mut b) = (Field::filled([100], 1.0), Field::filled([100], 2.0));
/// let side = Stream::new(a.device())?;
/// side.run(|| double(&mut a));
/// double(&mut b);
/// side.sync()?;
/// assert_eq!((a.get([0]), b.get([0])), (2.0, 4.0));
/// # Ok::<(), fieldloom::Error>(())
/// ```
pub struct Stream {
    device: Device,
    queue: Option<Arc<Queue>>,
}

impl Stream {
    /// Makes a stream on `device`.
    ///
    /// # Errors
    ///
    /// If the driver refuses.
    pub fn new(device: &Device) -> Result<Self, Error> {
        Ok(Stream { device: device.clone(), queue: device.gpu().map(Queue::new).transpose()? })
    }

    /// Calls `work`, and sends what it launches on this thread and this stream's device to this stream.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        match &self.queue {
            Some(queue) => queue.enter(work),
            None => work(),
        }
    }

    /// Waits for this stream's launches.
    ///
    /// # Errors
    ///
    /// If one of them faulted, and no earlier wait has said so.
    pub fn sync(&self) -> Result<(), Error> {
        super::Capture::interrupt();
        self.queue.iter().try_for_each(|queue| queue.finish(u64::MAX).and_then(|()| queue.report(u64::MAX)))
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("device", &self.device).finish_non_exhaustive()
    }
}
