//! The race detector of the `checked` device, for the leaves whose rules cannot be proved before a loop.
//!
//! `checked` runs iterations in order, so it is enough to remember each cell's first reader and writer.

use std::collections::HashMap;
use std::sync::Mutex;

use super::plan::{Plan, Suspect};
use super::space::Space;
use super::visit::Visit;
use crate::mode::{Site, Use};

/// Cells are remembered in pages, so that a few stores into a huge field cost little.
const PAGE: usize = 256;

#[derive(Clone, Copy)]
pub(crate) struct Touch {
    pub iteration: u64,
    pub kind: Use,
    pub bits: u64,
    pub site: Site,
}

#[derive(Clone, Copy, Default)]
struct History {
    read: Option<Touch>,
    written: Option<Touch>,
}

pub(crate) struct Watch<'a> {
    space: &'a Space,
    visit: Option<&'a Visit>,
    suspects: &'a [Suspect],
    /// Whether a race stops the kernel. If not, it only costs the derivative.
    pub(super) faults: bool,
    /// By the suspect and the page's number.
    pages: Mutex<HashMap<(usize, usize), Vec<History>>>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(space: &'a Space, plan: &'a Plan, faults: bool) -> Self {
        Watch {
            space,
            visit: plan.visit.as_deref(),
            suspects: &plan.suspects,
            faults,
            pages: Mutex::default(),
        }
    }

    /// Remembers a use of a cell, or describes the race that it completes.
    pub(super) fn note(&self, leaf: (*mut u8, usize), cell: usize, now: Touch) -> Result<(), String> {
        let Touch { iteration, kind, bits, .. } = now;
        let Some(k) = self.suspects.iter().position(|s| (s.region.at.base, s.offset) == leaf) else {
            return Ok(());
        };
        if self.suspects[k].stores_only && kind != Use::Store {
            return Ok(());
        }
        let mut pages = self.pages.lock().expect("nothing panics under this lock");
        let page = pages.entry((k, cell / PAGE)).or_insert_with(|| vec![History::default(); PAGE]);
        let history = &mut page[cell % PAGE];

        let clashes = |before: &Touch| match (before.kind, kind) {
            _ if before.iteration == iteration => false,
            (Use::Read, Use::Read) | (Use::FetchAdd, Use::FetchAdd) => false,
            (Use::Store, Use::Store) => before.bits != bits,
            _ => true,
        };
        if let Some(before) = history.written.into_iter().chain(history.read).find(clashes) {
            return Err(self.describe(&self.suspects[k], cell, before, now));
        }
        match (kind, &mut history.written) {
            (Use::Read, _) => _ = history.read.get_or_insert(now),
            // What counts is the last value that an iteration leaves.
            (_, Some(first)) if first.iteration == iteration => *first = now,
            (_, written) => _ = written.get_or_insert(now),
        }
        Ok(())
    }

    fn describe(&self, suspect: &Suspect, cell: usize, before: Touch, now: Touch) -> String {
        let region = &suspect.region;
        let along = |k: usize| (cell / region.strides[k] % region.extents[k] as usize) as i32;
        let index: Vec<_> = region.origin.iter().enumerate().map(|(k, origin)| origin + along(k)).collect();
        let describe = |n| self.visit.map_or_else(|| self.space.describe(n), |visit| visit.describe(n));
        let (first, second) = (describe(before.iteration), describe(now.iteration));
        let what = match (before.kind, now.kind) {
            (Use::Store, Use::Store) => "stores a different value in",
            _ => now.kind.verb(),
        };
        format!(
            "race on cell {index:?} of field `{}`: iteration {first} {} it at {}, and iteration {second} {what} it. \
             Give each cell to one iteration, or mark the loop `#[serial]`",
            region.leaf_name(suspect.offset),
            before.kind.verb(),
            before.site,
        )
    }
}
