//! Which thread takes which iterations.
//!
//! The iterations are rows along the last axis, and are cut into tiles. A group takes every so many tiles. Its threads
//! lie along a row, or along several if rows are short, and each takes a batch of places in the tile.

use super::{Extra, Lower};
use crate::gpu::driver::GROUP;
use crate::gpu::ir::{Kind, Label, Term, Ty};
use crate::gpu::recorder::MAX_RANK;

const TILES: usize = MAX_RANK;
const TILES_ACROSS: usize = TILES + 1;
/// The base-two logarithm of the threads along one row.
const SHIFT: usize = TILES + 2;
const ROWS: usize = TILES + 3;

pub(crate) struct Grid {
    /// The iterations along each axis, and then the constants above.
    pub numbers: [u64; ROWS + 1],
}

impl Grid {
    /// The type that counts so many iterations. It leaves room for the places past the end of a tile.
    pub fn counter(iterations: u64) -> Ty {
        if iterations < 1 << 31 { Ty::U32 } else { Ty::U64 }
    }

    pub fn new(counts: &[u64], batch: u32) -> Self {
        let (mut numbers, group, batch) = ([1; ROWS + 1], u64::from(GROUP), u64::from(batch));
        numbers[..counts.len()].copy_from_slice(counts);
        match counts {
            [outer @ .., last] if !outer.is_empty() => {
                let (rows, width) = (outer.iter().product::<u64>(), last.next_power_of_two().min(group));
                let across = last.div_ceil(width);
                let tiles = across * rows.div_ceil(group / width * batch);
                numbers[TILES..].copy_from_slice(&[tiles, across, width.ilog2().into(), rows]);
            }
            _ => numbers[TILES] = numbers[0].div_ceil(group * batch),
        }
        Grid { numbers }
    }

    pub fn tiles(&self) -> u64 {
        self.numbers[TILES]
    }
}

impl<'a> Lower<'a> {
    /// Runs `body` with the counters of each of this thread's iterations, and gives the loop over a batch.
    pub(super) fn each_iteration(&self, body: impl FnOnce(&[Term<'a>])) -> Option<Label> {
        let (code, ty, rank, batch) =
            (self.code, self.staging.counter, self.staging.rank, self.choices.batch);
        let number = |k: usize| Term::from_words(ty, |half| self.extra(Extra::Grid(k, half)));
        let [group, groups] = [Kind::Group, Kind::Groups].map(|kind| code.pure(kind, Ty::U32, &[]).to(ty));
        let (thread, mut batch_loop) = (self.thread().to(ty), None);
        code.count([group, number(TILES), groups], |tile| {
            let (down, across) = if rank > 1 {
                (tile / number(TILES_ACROSS), tile % number(TILES_ACROSS))
            } else {
                (tile, tile)
            };
            let place = |k: Term<'a>| {
                let part = down * u64::from(batch) + k;
                if rank <= 1 {
                    let counter = part * u64::from(GROUP) + thread;
                    return code.when(counter.lt(number(0)), || body(&[counter]));
                }
                let shift = number(SHIFT);
                let column = (across << shift) + (thread & ((code.constant(ty, 1) << shift) - 1));
                let mut row = (part << (code.constant(ty, GROUP.ilog2().into()) - shift)) + (thread >> shift);
                code.when(column.lt(number(rank - 1)) & row.lt(number(ROWS)), || {
                    let mut counters = vec![column; rank];
                    for axis in (1..rank - 1).rev() {
                        (counters[axis], row) = (row % number(axis), row / number(axis));
                    }
                    counters[0] = row;
                    body(&counters);
                });
            };
            let [first, end, step] = [0, batch, 1].map(|k| code.constant(ty, k.into()));
            if batch == 1 {
                return place(first);
            }
            code.count([first, end, step], |k| {
                batch_loop = Some(code.0.borrow().at);
                place(k);
            });
        });
        batch_loop
    }
}
