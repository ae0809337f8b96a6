//! What `FIELDLOOM_PROFILE` does: times each launch, and finds out how its loops use their fields.
//!
//! The launch runs exactly as it would without. Most loops have no survey, and one for each would slow every build. So
//! a [`Probe`] then takes the kernel through a dry run, on the code that it has for GPUs anyway.

mod probe;
mod table;

use std::cell::Cell;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::program::{Abilities, Run};
use crate::device::{Engine, environment};
use crate::error::or_panic;
use crate::gpu::{Capture, Queue};
pub(crate) use probe::Probe;

/// This kernel is a part of the launch that is called `matmul`, whose time includes it.
const PLAIN_PRODUCT: &str = "fieldloom::tensor::product::plain";

/// Set once the environment has been read and asks for no profile.
static OFF: AtomicBool = AtomicBool::new(false);

thread_local! {
    static COMPILING: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// All that a launch asks, unless the answer is no.
#[inline(always)]
pub(super) fn is_known_to_be_off() -> bool {
    OFF.load(Relaxed)
}

#[track_caller]
pub(super) fn is_wanted(abilities: &Abilities) -> bool {
    if is_known_to_be_off() {
        return false;
    }
    let is_on = or_panic(environment::profile());
    if !is_on {
        OFF.store(true, Relaxed);
    }
    is_on && !abilities.is_func && abilities.module != PLAIN_PRODUCT
}

/// Leaves `work` out of the time of the launch that it is for.
pub(crate) fn compiling<R>(work: impl FnOnce() -> R) -> R {
    let (start, result) = (Instant::now(), work());
    _ = COMPILING.try_with(|total| total.set(total.get() + start.elapsed()));
    result
}

/// A launch, as the table tells it from others.
#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub abilities: &'static Abilities,
    pub engine: Engine,
    pub site: &'static Location<'static>,
    pub run: Option<&'a Run<'a>>,
    pub has_sparse: bool,
}

/// Times a launch from its start to its end on the device.
pub(super) struct Stopwatch<'a> {
    launch: Launch<'a>,
    start: Instant,
    compiling: Duration,
}

impl<'a> Stopwatch<'a> {
    #[track_caller]
    pub fn start(launch: Launch<'a>) -> Self {
        // A graph's replay would pass by unseen.
        Capture::interrupt();
        wait(launch.engine);
        Stopwatch { launch, compiling: time_compiling(), start: Instant::now() }
    }

    /// Stops, and adds the launch to the table with what a dry run of it finds.
    #[track_caller]
    pub fn stop(self, probe: &Probe, dry_run: &mut dyn FnMut()) {
        wait(self.launch.engine);
        let time = self.start.elapsed().saturating_sub(time_compiling() - self.compiling);
        table::add(self.launch, time, probe.inspect(dry_run));
    }
}

fn time_compiling() -> Duration {
    COMPILING.try_with(Cell::get).unwrap_or_default()
}

/// A fault is left for the wait that would report it without a profile.
#[track_caller]
fn wait(engine: Engine) {
    if let Some(gpu) = engine.gpu() {
        or_panic(Queue::current(gpu).and_then(|queue| queue.finish(u64::MAX)));
    }
}
