//! A device whose errors are returned to the thread that caused them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use pollster::block_on;
use wgpu::ErrorFilter;

use super::super::{Failure, Outcome};

pub(super) struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// What the offset of a launch's words is a multiple of.
    pub word_alignment: usize,
    /// Why the device can no longer be used.
    lost: Arc<OnceLock<String>>,
}

impl Gpu {
    pub fn open(adapter: &wgpu::Adapter) -> Outcome<Self> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & super::adapter::WANTED,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = block_on(adapter.request_device(&descriptor)).map_err(|error| {
            Failure::Other(format!(
                "wgpu could not open {}: {error}; update its driver, or pick another with WGPU_ADAPTER_NAME",
                adapter.get_info().name
            ))
        })?;
        let lost = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (lost.clone(), lost.clone());
        device.set_device_lost_callback(move |_, why| drop(on_loss.set(why)));
        // The default handler panics. An error outside every scope has no owner, so everyone hears of it.
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| drop(on_error.set(error.to_string()))));
        let word_alignment = device.limits().min_uniform_buffer_offset_alignment as usize;
        Ok(Self { device, queue, word_alignment, lost })
    }

    /// Runs wgpu calls and returns their first error. Error scopes are per thread.
    pub fn checked<T>(&self, calls: impl FnOnce() -> T) -> Outcome<T> {
        let [invalid, internal, memory] =
            [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
                .map(|filter| self.device.push_error_scope(filter));
        // `Device::poll` has no way but a panic to say that the device was lost during the wait.
        let result = catch_unwind(AssertUnwindSafe(calls));
        let errors = [memory, internal, invalid].map(|scope| block_on(scope.pop()));
        self.alive()?;
        match errors.into_iter().flatten().next() {
            Some(wgpu::Error::OutOfMemory { .. }) => Err(Failure::OutOfMemory),
            Some(error) => Err(Failure::Other(format!("wgpu: {error}"))),
            None => result.map_err(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
                Failure::Other(format!("wgpu failed: {text}"))
            }),
        }
    }

    fn alive(&self) -> Outcome<()> {
        let Some(why) = self.lost.get() else { return Ok(()) };
        Err(Failure::Other(format!(
            "the GPU was lost ({why}): restart the program, and if a kernel ran for seconds, split it up"
        )))
    }

    pub fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> Outcome<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.checked(|| self.device.create_buffer(&descriptor))
    }

    pub fn wait(&self, submission: wgpu::SubmissionIndex) -> Outcome<()> {
        self.alive()?;
        let until = wgpu::PollType::Wait { submission_index: Some(submission), timeout: None };
        let waited = self.checked(|| self.device.poll(until))?;
        waited.map(drop).map_err(|error| Failure::Other(format!("wgpu could not wait for the GPU: {error}")))
    }
}
