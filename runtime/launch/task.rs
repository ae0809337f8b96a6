//! What one thread needs to know about the launch that it works on, and how it reports a fault.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use super::profile::Probe;
use super::program::Way;
use super::sink::Sink;
use super::trace::Trace;
use super::watch::{Touch, Watch};
use crate::field::Need;
use crate::gpu::Gpu;
use crate::mode::{Permission, Site, Use};
use crate::value::planes::Addresses;

pub struct Task<'a> {
    /// `None` in a `#[func]` that the host called.
    pub(crate) kernel: Option<&'static str>,
    pub(super) sinks: &'a [Sink<'a>],
    pub(super) watch: Option<&'a Watch<'a>>,
    /// Whether the loop has captured a field that rules out the faster copy of its body.
    pub(super) irregular: Cell<bool>,
    /// Where the parallel loops run. The stages between them have to ask for each cell.
    pub(crate) gpu: Option<&'static Gpu>,
    pub(crate) trace: Option<&'a Trace<'a>>,
    /// Whether the trace's observer hears of each leaf that is used.
    pub(super) reports: bool,
    /// Only on the launching thread.
    pub(crate) probe: Option<&'a Probe>,
    /// Whether there is a trace or a probe, so that a plain loop needs one test for both.
    pub(super) is_followed: bool,
    /// The launch has a sparse field, for whose cells serial code has to ask. Only on the launching thread.
    pub(super) has_sparse: bool,
}

/// Unwinds from wherever a kernel faults to its caller, without running the panic hook on the way.
struct Fault(String);

impl<'a> Task<'a> {
    #[inline(always)]
    pub(crate) fn new(kernel: Option<&'static str>) -> Self {
        Task {
            kernel,
            sinks: &[],
            watch: None,
            irregular: Cell::new(false),
            gpu: None,
            trace: None,
            reports: false,
            probe: None,
            is_followed: false,
            has_sparse: false,
        }
    }

    pub(super) fn traced(kernel: Option<&'static str>, trace: &'a Trace<'a>) -> Self {
        let (irregular, reports) = (Cell::new(trace.strided), trace.observer.is_some());
        Task { irregular, trace: Some(trace), reports, is_followed: true, ..Task::new(kernel) }
    }

    #[inline(always)]
    pub fn has_sparse(&self) -> bool {
        self.has_sparse
    }

    #[inline(always)]
    pub(crate) fn is_traced(&self) -> bool {
        self.trace.is_some()
    }

    /// The probe, if it is in its dry run, where nothing may have an effect.
    #[inline(always)]
    pub(crate) fn dry_run(&self) -> Option<&Probe> {
        self.probe.filter(|probe| probe.is_dry())
    }

    /// For code that runs only under a trace.
    #[inline(always)]
    pub(crate) fn trace(&self) -> &Trace<'a> {
        self.trace.expect("fieldloom bug: a derivative runs with no trace")
    }

    /// Whether a tape wants to know what a parallel loop reads.
    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.reports && matches!(self.trace().way, Way::Forward | Way::ForwardKeepingAll)
    }

    #[inline]
    pub(crate) fn has_active_locals(&self) -> bool {
        self.trace.is_some_and(|trace| trace.active_locals.get())
    }

    /// Whether `println!` has had its say in an earlier run.
    #[inline(always)]
    pub(crate) fn is_quiet(&self) -> bool {
        self.trace.is_some_and(|trace| trace.quiet) || self.probe.is_some_and(Probe::is_dry)
    }

    /// Where accumulations into the field at `base` go, or null.
    #[inline(always)]
    pub(crate) fn sink_for(&self, base: *mut u8) -> *const Sink<'static> {
        self.sinks
            .iter()
            .find(|sink| sink.base() == base)
            .map_or(std::ptr::null(), |sink| std::ptr::from_ref(sink).cast())
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn fault(&self, site: Site, cause: &dyn Display) -> ! {
        let Some(kernel) = self.kernel else { panic!("at {site}: {cause}") };
        self.raise(format!("kernel `{kernel}` at {site}: {cause}"))
    }

    #[cold]
    pub(crate) fn raise(&self, message: String) -> ! {
        if cfg!(panic = "unwind") {
            panic::resume_unwind(Box::new(Fault(message)))
        }
        panic!("{message}")
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn fault_about<T>(&self, site: Site, subject: T, cause: impl FnOnce(T) -> String) -> ! {
        self.fault(site, &cause(subject))
    }

    #[inline(always)]
    pub(crate) fn is_watched(&self) -> bool {
        self.watch.is_some()
            || self.reports
            || self.has_sparse
            || self.gpu.is_some()
            || self.dry_run().is_some()
    }

    /// Shows the observer and the race detector one use of one leaf, and brings its cell to the host. Gives the
    /// address of the leaf, which has `size` bytes, or null if a write is not to go ahead.
    #[inline(never)]
    pub(crate) fn watch(
        &self,
        (slot, permission): (usize, Permission),
        (at, offset): (Addresses, usize),
        (cell, size): (usize, usize),
        touch: Touch,
    ) -> *mut u8 {
        if let Some(probe) = self.dry_run() {
            probe.check_serial(touch.kind, permission);
            if touch.kind != Use::Read {
                return std::ptr::null_mut();
            }
        }
        if self.reports {
            self.trace().report(slot, offset, cell, touch.kind);
        }
        let need = match touch.kind {
            Use::Read => Need::Read,
            Use::Store => Need::Replace,
            _ => Need::Change,
        };
        let address = at.leaf_on_host(offset, size, cell, need);
        let leaf = (at.base, offset);
        let Some((watch, Err(race))) = self.watch.map(|watch| (watch, watch.note(leaf, cell, touch))) else {
            return address;
        };
        match self.trace.and_then(|trace| trace.observer).filter(|_| !watch.faults) {
            Some(observer) => observer.race(race),
            None => self.fault(touch.site, &race),
        }
        address
    }
}

/// Runs a kernel, and turns a fault on any thread into one panic that points at the caller.
#[inline(always)]
#[track_caller]
pub(super) fn report_faults<R>(kernel: impl FnOnce() -> R) -> R {
    #[cold]
    #[track_caller]
    fn report(payload: Box<dyn std::any::Any + Send>) -> ! {
        match payload.downcast::<Fault>() {
            Ok(fault) => panic!("{}", fault.0),
            Err(other) => panic::resume_unwind(other),
        }
    }
    match panic::catch_unwind(AssertUnwindSafe(kernel)) {
        Ok(result) => result,
        Err(payload) => report(payload),
    }
}
