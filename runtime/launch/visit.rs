//! A parallel loop over the active blocks of a sparse field.
//!
//! It runs as a loop over two axes, the blocks and the cells of one, so lanes stay full however short a block's rows are.
//! Cells that lie outside the loop's ranges are skipped.

use std::sync::{Arc, Mutex};

use super::blocks::Block;
use super::reduce::{BlockTotals, Partials, STEPS_PER_PARTIAL};
use super::space::{Axis, Cursor, Domain, MAX_RANK, Space};
use super::task::Task;
use super::width::Width;
use crate::field::{ActiveBlocks, Tiling};
use crate::gpu::lock;
use crate::mode::{Mode, Site, View};
use crate::value::{V, op, unrolled};

#[derive(Clone)]
pub struct Visit {
    pub(crate) blocks: Arc<ActiveBlocks>,
    pub(crate) tiling: Tiling,
    /// The field's first index.
    pub(crate) origin: [i32; MAX_RANK],
    /// Along each axis, how far from there the loop's range starts, and its length. Both are within the field.
    pub(crate) ranges: [[i32; 2]; MAX_RANK],
}

/// The blocks that the loops of a recorded launch ran over. Its adjoint, and any later run, takes the same.
#[derive(Default)]
pub(crate) struct Visits(Mutex<Log>);

#[derive(Default)]
struct Log {
    /// By the loop's line and the field's slot.
    loops: Vec<((Site, usize), Arc<ActiveBlocks>)>,
    conflict: Option<Site>,
}

impl Visits {
    /// A loop that ran more than once, and not over the same blocks.
    pub fn conflict(&self) -> Option<Site> {
        lock(&self.0).conflict
    }

    fn latest(&self, key: (Site, usize)) -> Option<Arc<ActiveBlocks>> {
        lock(&self.0).loops.iter().find(|known| known.0 == key).map(|known| known.1.clone())
    }

    fn note(&self, key: (Site, usize), now: &Arc<ActiveBlocks>) {
        let Log { loops, conflict } = &mut *lock(&self.0);
        match loops.iter_mut().find(|known| known.0 == key) {
            None => loops.push((key, now.clone())),
            Some((_, known)) if known[..] != now[..] => (*known, *conflict) = (now.clone(), Some(key.0)),
            Some(_) => {}
        }
    }
}

impl Visit {
    /// For a loop over a box of a field, if that is sparse. The box is the start and the end along each axis. A loop that
    /// has `begun` under a trace keeps the blocks that it began with.
    #[inline(never)]
    pub(crate) fn of<const N: usize>(
        task: &Task,
        (view, site): (&View<N>, Site),
        bounds: [[i32; 2]; N],
        begun: bool,
    ) -> Option<Self> {
        let (field, key) = (view.planes.at.blocks()?, (site, view.slot));
        let blocks = match task.trace {
            Some(trace) if begun || trace.quiet || task.dry_run().is_some() => {
                trace.visits.latest(key).expect("fieldloom bug: a loop runs again that has not run")
            }
            trace => {
                let now = field.active();
                trace.inspect(|trace| trace.visits.note(key, &now));
                now
            }
        };
        let (mut origin, mut ranges) = ([0; MAX_RANK], [[0, 1]; MAX_RANK]);
        for (k, bounds) in bounds.into_iter().enumerate() {
            let along =
                |at| (i64::from(at) - i64::from(view.origin[k])).clamp(0, view.extents[k].into()) as i32;
            let [start, end] = bounds.map(along);
            (origin[k], ranges[k]) = (view.origin[k], [start, (end - start).max(0)]);
        }
        Some(Visit { blocks, tiling: field.tiling, origin, ranges })
    }

    /// What the loop runs as.
    pub(crate) fn space(&self) -> Space {
        let is_empty = self.ranges.iter().any(|range| range[1] == 0);
        let counts = [if is_empty { 0 } else { self.blocks.len() }, self.tiling.block_cells()];
        Space::new(counts.map(|count| Axis { first: 0, step: 1, count: count as u64 }))
    }

    /// The number and the index of the first iteration after number `n`, or with `back` the last before it.
    pub(crate) fn after(&self, n: Option<usize>, back: bool) -> Option<(usize, [i32; MAX_RANK])> {
        let cells = self.tiling.block_cells();
        let index = |n: usize| {
            let position = self.tiling.position(self.blocks[n / cells], n % cells);
            let is_within = |(&at, [start, length]): (&i64, [i32; 2])| {
                (0..i64::from(length)).contains(&(at - i64::from(start)))
            };
            let is_inside = position.iter().zip(self.ranges).all(is_within);
            is_inside.then(|| (n, std::array::from_fn(|k| self.origin[k] + position[k] as i32)))
        };
        let count = self.blocks.len() * cells;
        match back {
            false => (n.map_or(0, |n| n + 1)..count).find_map(index),
            true => (0..n.unwrap_or(count)).rev().find_map(index),
        }
    }

    /// The index of iteration number `n`, as a message shows it.
    pub(super) fn describe(&self, n: u64) -> String {
        let cells = self.tiling.block_cells();
        let position = self.tiling.position(self.blocks[n as usize / cells], n as usize % cells);
        let index: Vec<_> =
            (0..self.tiling.rank()).map(|k| i64::from(self.origin[k]) + position[k]).collect();
        if let [only] = index[..] { only.to_string() } else { format!("{index:?}") }
    }

    /// The indices of some cells of a block, and whether the loop takes each.
    #[inline(always)]
    fn cells<D: Domain, M: Mode>(
        &self,
        cx: &M,
        corner: &[i32; MAX_RANK],
        within: V<i32, M>,
    ) -> (V<D::Item, M>, V<bool, M>) {
        let (mut index, mut is_inside) = ([within; MAX_RANK], cx.splat(true));
        let plus = |a, b: i32| cx.op::<{ op::WRAPPING_ADD }, i32>(a, cx.splat(b), "");
        unrolled!(D::RANK, |k| {
            let (shift, [start, length]) = (self.tiling.shifts.along(k) as i32, self.ranges[k]);
            let below: u32 = (k + 1..D::RANK).map(|later| self.tiling.shifts.along(later)).sum();
            let fine = cx.op::<{ op::SHR }, i32>(within, cx.splat(below as i32), "");
            let fine = cx.op::<{ op::AND }, i32>(fine, cx.splat((1 << shift) - 1), "");
            let along = cx.convert::<false, i32, u32>(plus(fine, corner[k].wrapping_sub(start)));
            let is_within = cx.compare::<{ op::LT }, u32>(along, cx.splat(length as u32));
            is_inside = cx.op::<{ op::AND }, bool>(is_inside, is_within, "");
            index[k] = plus(fine, corner[k].wrapping_add(self.origin[k]));
        });
        let last = cx.convert::<false, i32, D::Counter>(index[D::RANK.saturating_sub(1)]);
        let item = D::item(
            cx,
            #[inline(always)]
            |k| index[k],
            last,
        );
        (item, is_inside)
    }

    /// Runs `body` on the CPU, for some steps of [`Visit::space`].
    #[inline(always)]
    pub(super) fn sweep<W: Width, D: Domain, P: Partials<W::Mode>>(
        &self,
        cx: &W::Mode,
        Block { steps, range, totals }: Block,
        start: P,
        body: &impl Fn(&W::Mode, &V<D::Item, W::Mode>, &mut P, &mut BlockTotals<'_, W>),
    ) {
        let (lanes, [blocks, cells, ..]) = (W::Mode::LANES as u64, steps.space.axes);
        let (mut cursor, mut drain) = (Cursor::new(steps, range), BlockTotals::new(totals));
        while let Some(run) = cursor.next(2, lanes, if P::ANY { STEPS_PER_PARTIAL } else { u64::MAX }) {
            let (corner, mut partials) =
                (self.tiling.corner(self.blocks[blocks.at(cursor.row[0]) as usize]), start);
            for done in 0..run.steps {
                let mut all = W::with_lanes(cx, run.lanes);
                let within = W::count_from(&all, cells.at(run.start.wrapping_add(done * lanes)) as i32);
                let (item, is_inside) = self.cells::<D, _>(&all, &corner, within);
                let mut inside = all.take::<true, false>(is_inside);
                if inside.alive() {
                    *inside.splits() = 0;
                    W::set_iteration(&mut inside, run.number + done);
                    let before = partials;
                    (*body)(&inside, &item, &mut partials, &mut drain);
                    partials.keep(&inside, &before);
                }
            }
            partials.flush::<W>(cx, drain.totals);
        }
    }
}
