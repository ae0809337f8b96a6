//! What one thread needs to know about the launch that it works on, and how it reports a fault.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use super::sink::Sink;
use super::watch::Watch;
use crate::mode::{Site, Use};

pub struct Task<'a> {
    /// `None` in a `#[func]` that the host called.
    pub(super) kernel: Option<&'static str>,
    pub(super) sinks: &'a [Sink<'a>],
    pub(super) watch: Option<&'a Watch<'a>>,
    /// Whether the loop has captured a strided field.
    pub(super) strided: Cell<bool>,
}

/// Unwinds from wherever a kernel faults to its caller, without running the panic hook on the way.
struct Fault(String);

impl Task<'_> {
    #[inline(always)]
    pub(super) fn new(kernel: Option<&'static str>) -> Self {
        Task { kernel, sinks: &[], watch: None, strided: Cell::new(false) }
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
        let message = format!("kernel `{kernel}` at {site}: {cause}");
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
    }

    /// Shows the race detector one use of one leaf, given as its field's base and its offset.
    #[inline(never)]
    pub(crate) fn watch(
        &self,
        leaf: (*mut u8, usize),
        cell: usize,
        by: u64,
        kind: Use,
        bits: u64,
        site: Site,
    ) {
        if let Some(Err(race)) = self.watch.map(|watch| watch.note(leaf, cell, by, kind, bits, site)) {
            self.fault(site, &race);
        }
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
