//! The iterations of a parallel loop, cut into steps of one register's worth of lanes.
//!
//! Lanes run along the last axis. A row's steps are a head that ends on an aligned index, whole steps, and
//! a tail; steps are numbered row by row, and threads share out ranges of those numbers.

use std::ops::Range;

use super::task::Task;
use super::visit::Visit;
use crate::mode::{Mode, One, Site};
use crate::value::{Element, Integer, V, Value};

pub(super) const MAX_RANK: usize = 6;
/// One `f32` for each of these fills about a core's share of the last cache, and eight times as many fill a whole one.
const CACHED_ITERATIONS: u64 = 1 << 20;
/// The rows whose heads run together, then their whole steps and then their tails, so that each run's setup serves them
/// all. Chosen with the `jacobi` workload.
const BAND: u64 = 16;
/// The iterations of a row in one tile. A cache line for each fills half of the first cache.
const TILE: u64 = 256;

/// `count` indices from `first`, `step` apart. The arithmetic wraps, and is cut to the index's type.
#[derive(Clone, Copy)]
pub struct Axis {
    pub first: i64,
    pub step: i64,
    pub count: u64,
}

impl Axis {
    const SINGLE: Axis = Axis { first: 0, step: 1, count: 1 };

    #[inline(always)]
    pub(super) fn at(&self, k: u64) -> i64 {
        self.first.wrapping_add(self.step.wrapping_mul(k as i64))
    }

    /// The least and the greatest index plus `shift`, if they rise and no sum wraps in 32 bits.
    pub(super) fn bounds(&self, shift: i32) -> Option<(i64, i64)> {
        let first = self.first.checked_add(shift.into())?;
        let last = first.checked_add(self.step.checked_mul(i64::try_from(self.count).ok()? - 1)?)?;
        (self.step > 0 && i32::try_from(first).is_ok() && i32::try_from(last).is_ok())
            .then_some((first, last))
    }
}

#[derive(Clone, Copy)]
pub struct Space {
    /// Those from `rank` on are single.
    pub(super) axes: [Axis; MAX_RANK],
    pub(super) rank: usize,
}

impl Space {
    #[inline(always)]
    pub(crate) fn new<const N: usize>(given: [Axis; N]) -> Self {
        const { assert!(N <= MAX_RANK, "a parallel loop has at most 6 axes") };
        let mut axes = [Axis::SINGLE; MAX_RANK];
        axes[..N].copy_from_slice(&given);
        Space { axes, rank: N }
    }

    #[inline(always)]
    pub(super) fn last(&self) -> Axis {
        self.axes[self.rank.saturating_sub(1)]
    }

    /// Saturates.
    #[inline]
    pub(crate) fn iterations(&self) -> u64 {
        self.axes[..self.rank].iter().fold(1, |count, axis| axis.count.saturating_mul(count))
    }

    pub(crate) fn axes(&self) -> &[Axis] {
        &self.axes[..self.rank]
    }

    /// Faults if there are more than any machine will finish. The limit keeps the counting of steps from overflowing.
    #[inline(always)]
    pub(crate) fn has_iterations(&self, task: &Task, site: Site) -> bool {
        if self.iterations() >= 1 << 62 {
            task.fault(site, &"a parallel loop must have fewer than 2^62 iterations");
        }
        self.iterations() > 0
    }

    /// The index of iteration number `n`, as a message shows it.
    pub(super) fn describe(&self, mut n: u64) -> String {
        let mut index = vec![0; self.rank];
        for (slot, axis) in index.iter_mut().zip(&self.axes).rev() {
            *slot = axis.at(n % axis.count);
            n /= axis.count;
        }
        if let [only] = index[..] { only.to_string() } else { format!("{index:?}") }
    }
}

/// What a parallel loop can run over.
#[diagnostic::on_unimplemented(
    message = "a loop cannot run over `{Self}`",
    note = "loops run over `a.indices()`, `a.interior(width)`, `a.range(axis)`, `lo..hi`, `lo..=hi` or `ndrange(..)`"
)]
pub trait Domain: Value {
    type Item: Element;
    /// The type of the index along the last axis.
    type Counter: Integer;
    const RANK: usize;
    /// Whether the last axis is known to count in ones, so that its lanes reach a run of cells.
    const DENSE: bool;
    /// Whether [`Domain::visit`] can give one.
    const MAY_VISIT: bool = false;
    fn space(cx: &One, domain: &V<Self, One>) -> Space;
    /// The part of the space that the loop takes, if that is the active blocks of a sparse field.
    #[inline(always)]
    fn visit(_cx: &One, _domain: &V<Self, One>) -> Option<Visit> {
        None
    }
    /// The indices from zero to `len` along the last axis, with zero on the others, if the type can hold them.
    #[inline(always)]
    fn one_row<M: Mode>(_cx: &M, _len: i32) -> Option<V<Self, M>> {
        None
    }
    fn item<M: Mode>(
        cx: &M,
        outer: impl Fn(usize) -> V<i32, M>,
        last: V<Self::Counter, M>,
    ) -> V<Self::Item, M>;
}

/// A space that is not empty, cut for a number of lanes.
pub(super) struct Steps {
    pub space: Space,
    pub count: u64,
    /// Whether what they store will have left the caches before another loop reads it.
    pub outgrow_caches: bool,
    lanes: u64,
    /// The number of the first step.
    number: u64,
    per_row: u64,
    /// The lanes before the first index, in a row's first step.
    skipped: u64,
    head: u32,
    tail: u32,
}

impl Steps {
    #[inline(always)]
    pub fn new(space: Space, lanes: u64) -> Self {
        let last = space.last();
        let steps_with = |skipped: u64| (last.count + skipped).div_ceil(lanes);
        // An aligned head spares every other step from straddling cache lines, which is worth one more step
        // in a long row.
        let misaligned = last.first as u64 % lanes;
        let aligns = last.step == 1 && (last.count >= 16 * lanes || steps_with(misaligned) == steps_with(0));
        let skipped = if aligns { misaligned } else { 0 };
        let per_row = steps_with(skipped);
        let rows: u64 = space.axes[..space.rank.saturating_sub(1)].iter().map(|axis| axis.count).product();
        let all = u32::MAX >> (32 - lanes);
        let tail = all >> (per_row * lanes - skipped - last.count);
        let shares = rows * last.count / CACHED_ITERATIONS;
        Steps {
            space,
            count: rows * per_row,
            outgrow_caches: shares >= 8 && shares >= rayon::current_num_threads() as u64,
            lanes,
            number: 0,
            per_row,
            skipped,
            head: all << skipped & all,
            tail,
        }
    }

    pub fn has_lanes(&self) -> bool {
        self.lanes > 1
    }

    /// Iteration number `n` alone.
    pub fn single(&self, n: u64) -> Self {
        let (mut space, mut rest) = (self.space, n);
        for axis in space.axes[..self.space.rank].iter_mut().rev() {
            (*axis, rest) =
                (Axis { first: axis.at(rest % axis.count), count: 1, ..*axis }, rest / axis.count);
        }
        Steps { number: n, ..Steps::new(space, self.lanes) }
    }

    /// So many steps that iterations with all those between them are more than `reach` apart on the first axis.
    pub fn spanning(&self, reach: u64) -> u64 {
        match self.space.rank {
            0 | 1 => reach.div_ceil(self.lanes).max(1),
            _ => (reach + 1).saturating_mul(self.count / self.space.axes[0].count),
        }
    }
}

/// Steps that follow each other with the same lanes on, at the same place in one row or several.
pub(super) struct Run {
    /// The position along the last axis of the first step's lane 0; it wraps below zero in a head.
    pub start: u64,
    /// In each row.
    pub steps: u64,
    /// They lie along the last axis but one.
    pub rows: u64,
    pub lanes: u32,
    /// The number of the first step.
    pub number: u64,
}

/// Walks a range of steps, run by run.
pub(super) struct Cursor<'a> {
    steps: &'a Steps,
    left: Range<u64>,
    in_row: u64,
    /// The lanes of a row's first and last step.
    ends: [u32; 2],
    /// The most steps of one row in a run.
    widest: u64,
    /// The rows of the latest run.
    rows: u64,
    /// The position of the first of them along each outer axis.
    pub row: [u64; MAX_RANK],
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(steps: &'a Steps, range: Range<u64>) -> Self {
        let (in_row, ends) = (range.start, [steps.head, steps.tail]);
        let mut cursor =
            Cursor { steps, in_row, ends, widest: u64::MAX, left: range, rows: 1, row: [0; MAX_RANK] };
        if cursor.in_row >= steps.per_row {
            let mut row = cursor.in_row / steps.per_row;
            cursor.in_row %= steps.per_row;
            for k in (0..steps.space.rank - 1).rev() {
                cursor.row[k] = row % steps.space.axes[k].count;
                row /= steps.space.axes[k].count;
            }
        }
        cursor
    }

    /// Has every step count as whole. The caller then keeps a row's first and last step within it.
    #[inline(always)]
    pub fn fill_ends(&mut self) {
        self.ends = [u32::MAX >> (32 - self.steps.lanes); 2];
    }

    /// Has a band go in narrow tiles, so that cells which lie across its rows are still cached for the next row.
    #[inline(always)]
    pub fn tile(&mut self) {
        self.widest = TILE / self.steps.lanes;
    }

    /// The next run, of at most `longest` steps. `rank` and `lanes` are passed again so that they fold.
    #[inline(always)]
    pub fn next(&mut self, rank: usize, lanes: u64, longest: u64) -> Option<Run> {
        self.advance::<false>(rank, lanes, longest)
    }

    /// The same, but a run may take the same steps of several rows.
    #[inline(always)]
    pub fn next_rows(&mut self, rank: usize, lanes: u64, longest: u64) -> Option<Run> {
        self.advance::<true>(rank, lanes, longest)
    }

    #[inline(always)]
    fn advance<const ROWS: bool>(&mut self, rank: usize, lanes: u64, longest: u64) -> Option<Run> {
        if self.left.is_empty() {
            return None;
        }
        let (Steps { space, per_row, skipped, number, .. }, [head, tail]) = (self.steps, self.ends);
        if rank > 1 && self.in_row == *per_row {
            self.in_row = 0;
            self.row[rank - 2] += self.rows - 1;
            for k in (0..rank - 1).rev() {
                self.row[k] += 1;
                if self.row[k] < space.axes[k].count {
                    break;
                }
                self.row[k] = 0;
            }
        }
        let (all, at) = (u32::MAX >> (32 - lanes), self.in_row);
        let mut on = all;
        let mut steps = per_row - at;
        if lanes > 1 {
            on = if at == 0 { head } else { all } & if steps == 1 { tail } else { all };
            steps = if on == all { steps - u64::from(tail != all) } else { 1 };
        }
        let most = longest.min(self.left.end - self.left.start);
        let steps = steps.min(most).min(self.widest);
        if ROWS && rank > 1 && at == 0 {
            let band = if steps == *per_row { u64::MAX } else { BAND };
            self.rows = (most / per_row).min(space.axes[rank - 2].count - self.row[rank - 2]).clamp(1, band);
        }
        let run = Run {
            start: (at * lanes).wrapping_sub(*skipped),
            steps,
            rows: self.rows,
            lanes: on,
            number: number + self.left.start,
        };
        self.in_row += steps;
        self.left.start += steps * self.rows;
        Some(run)
    }
}
