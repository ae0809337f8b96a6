//! What the host keeps of a launch that may fault, to word the fault when it comes back.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::ir;
use super::lower::LOOPS_CUT_SHORT;
use super::recorder::{MAX_RANK, Recorder, Report, Text};
use super::staging::Staging;
use crate::field::out_of_range;

pub(super) struct Ticket {
    pub number: u32,
    staging: Arc<Staging>,
    /// The name, origin and extents of each shape.
    shapes: Vec<(Option<String>, [[i32; MAX_RANK]; 2])>,
}

/// Takes the subjects of a report from the front of `words`. Those that there was no room for are zero.
pub(super) fn subjects(staging: &Staging, report: &Report, words: &mut &[u32]) -> Vec<u64> {
    let take = |&id: &ir::Id| {
        let ty = staging.program[id].ty;
        words.split_off(..ty.words() as usize).map_or(0, |words| ir::word(words, 0, ty))
    };
    report.subjects.iter().map(take).collect()
}

impl Ticket {
    pub fn new(staging: &Arc<Staging>, recorder: &Recorder) -> Arc<Self> {
        static ISSUED: AtomicU32 = AtomicU32::new(0);
        // SAFETY: a name belongs to its field, which outlives the launch.
        let name =
            |shape: &super::recorder::Shape| shape.name.map(|name| unsafe { name.as_ref() }.to_owned());
        let shapes =
            recorder.shapes.iter().map(|shape| (name(shape), [shape.origin, shape.extents])).collect();
        Arc::new(Ticket { number: ISSUED.fetch_add(1, Relaxed), staging: staging.clone(), shapes })
    }

    /// Where a fault was, and its cause.
    pub fn cause(&self, report: u32, subjects: &[u64]) -> (&'static str, String) {
        let Report { site, text, .. } = &self.staging.reports[report as usize];
        let cause = match text {
            Text::Fault(describe) => describe(subjects),
            &Text::OutOfRange(shape, mention) => {
                let (index, (name, [origin, extents])): (Vec<_>, _) =
                    (subjects.iter().map(|&bits| bits as i32).collect(), &self.shapes[shape]);
                let name = name.as_deref().unwrap_or(mention);
                out_of_range(Some(name), &index, &origin[..index.len()], &extents[..index.len()]).to_string()
            }
            Text::Print(_) => unreachable!("fieldloom bug: a line to print is reported as a fault"),
        };
        (site, cause)
    }

    /// The message of the CPU's panic, given the number of a report and the words that came with it.
    pub fn message(&self, report: u32, mut words: &[u32]) -> String {
        let kernel = self.staging.kernel;
        if report == LOOPS_CUT_SHORT {
            return format!(
                "kernel `{kernel}`: this software adapter ends a thread's loops after 65535 passes in all, so the \
                 results are incomplete; split the work over several launches, or use a real GPU or the CPU"
            );
        }
        let (site, cause) =
            self.cause(report, &subjects(&self.staging, &self.staging.reports[report as usize], &mut words));
        format!("kernel `{kernel}` at {site}: {cause}")
    }
}
