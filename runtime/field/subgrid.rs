//! Fields that hold one rank's part of a larger grid, with a halo around it.
//!
//! Only what a kernel asks about such a field differs: loops take its own cells, and sizes and edges are the grid's. An
//! index is checked against the stored cells as for any field, so memory safety relies on nothing here.

#![allow(dead_code)]

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::Field;
use super::shape::MAX_RANK;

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

    pub fn spans(&self, axis: usize) -> Spans {
        self.axes[axis]
    }

    /// The spans that a launch on this thread gets.
    #[cold]
    pub fn launched<const N: usize>(&self) -> [Spans; N] {
        std::array::from_fn(|axis| self.axes[axis])
    }
}

impl<T, const N: usize> Field<T, N> {
    #[inline]
    pub(crate) fn subgrid(&self) -> Option<&'static Subgrid> {
        self.shape.subgrid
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
            Some(subgrid) => subgrid.spans(axis)[span as usize],
            None => [stored.start, stored.end - stored.start],
        }
    }
}
