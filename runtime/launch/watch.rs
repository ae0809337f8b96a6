//! The race detector of the `checked` device, for the leaves whose rules cannot be proved before a loop.
//!
//! `checked` runs iterations in order, so it is enough to remember each cell's first reader and writer.

use std::sync::Mutex;

use super::plan::Suspect;
use super::space::Space;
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
    suspects: &'a [Suspect],
    /// Whether a race stops the kernel. If not, it only costs the derivative.
    pub(super) faults: bool,
    /// For each suspect, its pages; those that nobody has touched are empty.
    pages: Mutex<Vec<Vec<Vec<History>>>>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(space: &'a Space, suspects: &'a [Suspect], faults: bool) -> Self {
        Watch { space, suspects, faults, pages: Mutex::new(vec![Vec::new(); suspects.len()]) }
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
        let pages = &mut pages[k];
        pages.resize(pages.len().max(cell / PAGE + 1), Vec::new());
        pages[cell / PAGE].resize(PAGE, History::default());
        let history = &mut pages[cell / PAGE][cell % PAGE];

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
        let (first, second) = (self.space.describe(before.iteration), self.space.describe(now.iteration));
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
