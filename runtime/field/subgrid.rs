//! Fields that hold one rank's part of a larger grid, with a halo around it.
//!
//! Only what a kernel asks about such a field differs: loops take its own cells, and sizes and edges are the grid's. An
//! index is checked against the stored cells as for any field, so memory safety relies on nothing here.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};

use super::Field;
use super::shape::{MAX_RANK, Shape, row_major};
use crate::error::Error;
use crate::gpu::{Finally, lock};
use crate::value::Element;

/// What a question about an axis refers to. For an ordinary field, all are the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Span {
    /// The cells that loops visit.
    Own,
    /// The whole grid.
    Grid,
    /// The same, but every index where the grid has no edges because it is periodic.
    Edges,
    /// The cells in memory.
    Stored,
}

/// The first index and the extent along an axis, for each [`Span`] but the last.
pub(crate) type Spans = [[i32; 2]; 3];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Subgrid {
    axes: [Spans; MAX_RANK],
}

thread_local! {
    /// A subgrid, and what stands in for it on this thread.
    static NARROWED: Cell<Option<(&'static Subgrid, Subgrid)>> = const { Cell::new(None) };
}

/// The addresses of the fields whose halos are on their way, each with the only thread whose loops leave those out.
static CONFINED: Mutex<Vec<(usize, ThreadId)>> = Mutex::new(Vec::new());

impl Subgrid {
    /// For each axis, the rank's own indices, the grid's extent and whether it is periodic. Equal subgrids share one
    /// allocation that is never freed, so fields, expressions and tapes copy a pointer.
    pub fn new(axes: impl Iterator<Item = (Range<i32>, i32, bool)>) -> &'static Self {
        static KNOWN: Mutex<BTreeSet<&Subgrid>> = Mutex::new(BTreeSet::new());
        let mut new = Subgrid::default();
        for (spans, (own, extent, is_periodic)) in new.axes.iter_mut().zip(axes) {
            let edges = if is_periodic { [i32::MIN, u32::MAX as i32] } else { [0, extent] };
            *spans = [[own.start, own.end - own.start], [0, extent], edges];
        }
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let subgrid = known.get(&new).copied().unwrap_or_else(|| Box::leak(Box::new(new)));
        known.insert(subgrid);
        subgrid
    }

    /// The spans that this thread sees.
    #[cold]
    pub fn launched<const N: usize>(&self) -> [Spans; N] {
        let seen = NARROWED
            .get()
            .filter(|narrowed| std::ptr::eq(narrowed.0, self))
            .map_or(*self, |narrowed| narrowed.1);
        std::array::from_fn(|axis| seen.axes[axis])
    }

    /// Runs `work` with only some of the own cells left to this thread's loops.
    pub fn narrowed(&'static self, own: &[Range<i32>], work: impl FnOnce()) {
        struct Restore(Option<(&'static Subgrid, Subgrid)>);
        impl Drop for Restore {
            fn drop(&mut self) {
                NARROWED.set(self.0);
            }
        }
        let mut narrow = *self;
        for (spans, own) in narrow.axes.iter_mut().zip(own) {
            spans[Span::Own as usize] = [own.start, own.end - own.start];
        }
        let _outer = Restore(NARROWED.replace(Some((self, narrow))));
        work();
    }

    pub fn is_narrowed() -> bool {
        NARROWED.get().is_some()
    }
}

impl<T, const N: usize> Field<T, N> {
    #[inline]
    pub(crate) fn subgrid(&self) -> Option<&'static Subgrid> {
        self.shape.subgrid
    }

    /// Runs `work`, during which a launch on this field from another thread panics.
    pub(crate) fn confined(&self, work: impl FnOnce()) {
        let entry = (std::ptr::from_ref(self).addr(), thread::current().id());
        lock(&CONFINED).push(entry);
        let _end = Finally(|| lock(&CONFINED).retain(|&other| other != entry));
        work();
    }

    /// The subgrid, for a launch.
    #[inline]
    pub(super) fn subgrid_at_launch(&self) -> Option<&'static Subgrid> {
        #[cold]
        fn check_thread(field: usize) {
            let is_elsewhere =
                lock(&CONFINED).iter().any(|entry| entry.0 == field && entry.1 != thread::current().id());
            assert!(
                !is_elsewhere,
                "the work of `overlap` launches a kernel from another thread, which would take all cells each time; \
                 call it directly, and put `pool.install` around `overlap` instead. Nothing has run"
            );
        }
        self.subgrid().inspect(|_| check_thread(std::ptr::from_ref(self).addr()))
    }

    /// The stored cells cover the subgrid's own.
    pub(crate) fn in_subgrid(mut self, subgrid: Option<&'static Subgrid>) -> Self {
        self.shape.subgrid = subgrid;
        self
    }

    /// The first index and the extent.
    #[inline]
    #[track_caller]
    pub(crate) fn span(&self, axis: usize, span: Span) -> [i32; 2] {
        let stored = self.shape.range(axis);
        match self.subgrid().filter(|_| span != Span::Stored) {
            Some(subgrid) => subgrid.launched::<N>()[axis][span as usize],
            None => [stored.start, stored.end - stored.start],
        }
    }

    /// Refuses a part of a grid, which `method` would take for the whole.
    pub(crate) fn check_entire(&self, method: &str) -> Result<(), Error> {
        let reason = || {
            format!(
                "`{method}` does not take a field of a domain, which is one rank's part and a halo; the domain's `gather` and \
                 `save_npy` take the whole grid, and `owned()` gives this rank's cells as an ordinary field"
            )
        };
        self.subgrid().map_or(Ok(()), |_| Err(Error::InvalidInput { reason: reason() }))
    }

    /// The cells that are not the field's own. Some may come twice. The ghosts lie beyond an edge of the grid.
    pub(crate) fn halo(&self, with_ghosts: bool) -> Vec<Range<usize>> {
        let Some(subgrid) = self.subgrid() else { return Vec::new() };
        let stored: [_; N] = std::array::from_fn(|axis| self.shape.range(axis));
        let beside = |axis: usize| {
            let [[first, count], _, [edge, extent]] = subgrid.axes[axis];
            let (own, all) = (first..first + count, stored[axis].clone());
            let sides = [
                (all.start..own.start, edge == own.start),
                (own.end..all.end, edge.wrapping_add(extent) == own.end),
            ];
            sides.into_iter().filter(move |side| with_ghosts || !side.1).map(move |side| (axis, side.0))
        };
        let runs = |(axis, side): (usize, Range<i32>)| {
            self.runs(&std::array::from_fn(|k| if k == axis { side.clone() } else { stored[k].clone() }))
        };
        (0..N).flat_map(beside).flat_map(runs).collect()
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// The own cells in row-major order. No tape hears of it.
    pub(crate) fn own_values(&self) -> impl Iterator<Item = T> {
        let own: [_; N] = std::array::from_fn(|axis| self.range(axis));
        let own = Shape::new(own.clone().map(|own| own.len()), own.map(|own| own.start), row_major());
        let indices = own.expect("a box within a shape is a shape").indices();
        indices.map(|index| self.storage.read(self.shape.cell(index).expect("own cells are stored")))
    }
}
