//! Points sorted by a hash of their cells.
//!
//! A *row* is a line of cells along the last axis. Only the row is scrambled, and its cells take successive buckets, so a
//! query reads one run of points for each row that it crosses.
//!
//! 1. A cell's coordinate never falls as a point's rises, however large either is. So the cells of the corners of a box
//!    bound those of every point in it.
//! 2. A run holds no point twice, and a point is accepted only in the run of its own row. So collisions repeat nothing.

use std::fmt;

use super::{Search, zeros_on};
use crate::autodiff::no_grad;
use crate::error::Error;
use crate::field::Field;
use crate::lang::custom::detach;
use crate::math::select;
use crate::tensor::argsort;
use crate::value::{Coord, Real, Vector};
use crate::{Args, Element, func, kernel};

/// Points further out share the outermost cells. The distance between any two cells fits an `i32`.
const OUTERMOST_CELL: i32 = 1_000_000_000;

/// The golden ratio for one axis and the R2 sequence for two, as fractions of 2^32. They spread a block of rows evenly.
const SCRAMBLERS: [u32; 3] = [0x9e37_79b9, 0xc13f_a9a9, 0x91e1_0da5];

/// How points map to cells, and cells to `2^bits` buckets.
#[derive(Clone, Copy, Element)]
struct Table<T: Real> {
    cells_per_unit: T,
    bits: u32,
}

#[func]
impl<T: Real> Table<T> {
    fn buckets(&self) -> i32 {
        1 << self.bits
    }

    fn cell<const N: usize>(&self, point: Vector<T, N>) -> Coord<N> {
        let outermost = OUTERMOST_CELL as T;
        (point * self.cells_per_unit).floor().max(-outermost).min(outermost).cast::<i32>()
    }

    fn bucket<const N: usize>(&self, cell: Coord<N>) -> i32 {
        let mut row = 0u32;
        for axis in 0..const { N - 1 } {
            row = row.wrapping_add((cell[axis] as u32).wrapping_mul(SCRAMBLERS[(axis + N + 1) % 3]));
        }
        (row >> (32 - self.bits)).wrapping_add(cell[const { N - 1 }] as u32) as i32 & (self.buckets() - 1)
    }
}

/// Finds the points within a distance of any place, in `N` dimensions. Space has no bounds, and empty space costs nothing.
///
/// It holds a copy of the points, so build a new one whenever they move.
///
/// ```
/// use fieldloom::prelude::*;
/// use fieldloom::spatial::HashGrid;
///
/// #[kernel]
/// fn crowding(x: &Field<Vec2, 1>, grid: &HashGrid<f32, 2>, others: &mut Field<i32, 1>) {
///     for i in x.indices() {
///         for j in grid.near(x[i], 1.0) {
///             others[i] += (j != i) as i32;
///         }
///     }
/// }
///
/// let x = Field::from_vec([3], vec![vec2(0.0, 0.0), vec2(-0.5, 0.5), vec2(0.0, 9.0)])?;
/// let mut others = Field::zeros([3]);
/// crowding(&x, &HashGrid::new(&x, 1.0)?, &mut others);
/// assert_eq!(others.to_vec(), [1, 1, 0]);
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[derive(Clone, Args)]
pub struct HashGrid<T: Real, const N: usize> {
    table: Table<T>,
    /// The first slot of each bucket, and then the end of the last. Points that are not finite come after that.
    starts: Field<i32, 1>,
    /// The point in each slot.
    points: Field<Vector<T, N>, 1>,
    /// Its index in the user's field.
    indices: Field<i32, 1>,
}

impl<T: Real, const N: usize> fmt::Debug for HashGrid<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HashGrid").field("points", &self.points.len()).finish_non_exhaustive()
    }
}

#[kernel(__no_lanes)]
fn count_buckets<T: Real, const N: usize>(
    points: &Field<Vector<T, N>, 1>,
    first: i32,
    table: Table<T>,
    buckets: &mut Field<i32, 1>,
    counts: &mut Field<i32, 1>,
) {
    for i in buckets.indices() {
        let (point, mut bucket) = (points[first + i], table.buckets());
        if super::is_finite(point) {
            bucket = table.bucket(table.cell(point));
            counts[bucket + 1] += 1;
        }
        buckets[i] = bucket;
    }
}

/// Turns `indices` from positions into indices.
#[kernel(__no_lanes)]
fn fill_slots<T: Real, const N: usize>(
    points: &Field<Vector<T, N>, 1>,
    first: i32,
    indices: &mut Field<i32, 1>,
    sorted: &mut Field<Vector<T, N>, 1>,
) {
    for slot in indices.indices() {
        let index = first + indices[slot];
        indices[slot] = index;
        sorted[slot] = points[index];
    }
}

impl<T: Real, const N: usize> HashGrid<T, N> {
    /// Sorts `points` into cells of side `cell_size`, on their own device. Queries are fastest when that is about their radius.
    ///
    /// A point with a NaN or an infinity is near nothing. The points may be tracked: which of them are near has no derivative.
    ///
    /// # Errors
    ///
    /// If `cell_size` is not positive, it or its reciprocal is not a normal float, `points` is sparse, or there is no memory.
    #[track_caller]
    pub fn new(points: &Field<Vector<T, N>, 1>, cell_size: T) -> Result<Self, Error> {
        const { assert!(N > 0, "a hash grid needs at least one dimension") };
        points.check_plain("HashGrid::new")?;
        if !(T::MIN_POSITIVE..=T::ONE / T::MIN_POSITIVE).contains(&cell_size) {
            let reason = format!(
                "the cells of a hash grid cannot have the size {cell_size:?}; give a positive, finite size, such as the \
                 radius of the queries"
            );
            return Err(Error::InvalidInput { reason });
        }
        // Two to four buckets for each point, as far as an `i32` can count them.
        let bits = (points.len().max(1).ilog2() + 2).min(30);
        let table = Table { cells_per_unit: T::ONE / cell_size, bits };
        let (device, [first]) = (points.device(), points.offset());
        no_grad(|| {
            let mut buckets = zeros_on(device, points.shape())?;
            let mut counts = zeros_on(device, [(1 << bits) + 1])?;
            count_buckets(points, first, table, &mut buckets, &mut counts);
            let (mut indices, mut sorted) = (argsort(&buckets), zeros_on(device, points.shape())?);
            fill_slots(points, first, &mut indices, &mut sorted);
            Ok(HashGrid { table, starts: counts.cumsum(0).try_eval()?, points: sorted, indices })
        })
    }
}

/// What [`HashGrid::near`] returns, for a `for` loop to run over.
#[derive(Clone, Copy, Debug, Element)]
pub struct Near<T: Real, const N: usize> {
    centre: Vector<T, N>,
    /// A power of two that keeps the square of the radius from overflowing or vanishing.
    scale: T,
    /// The square of the scaled radius.
    limit: T,
    /// The first of the cells that the ball may touch, and their number along each axis.
    corner: Coord<N>,
    extents: Coord<N>,
    rows: i32,
    /// There are more such cells than buckets, so one run of all points takes the place of the rows.
    scans_all: bool,
}

#[func]
impl<T: Real, const N: usize> HashGrid<T, N> {
    /// Gives a `for` loop in a kernel or a `#[func]` the index of each point that is at most `radius` from `centre`, once.
    /// A point at the centre itself is among them.
    ///
    /// The order depends only on the arguments, the points and the cell size. Any radius works, and none costs much more than
    /// a look at every point. Nothing is within a negative radius or a NaN, or near a centre that is not finite.
    pub fn near(&self, centre: Vector<T, N>, radius: T) -> Near<T, N> {
        let (centre, radius) = detach((centre, radius));
        let small = T::MIN_POSITIVE.sqrt();
        let scale = select(radius * small > 0.5, 0.25 * small, select(radius < small, 1 / small, T::ONE));
        // The test of a distance rounds, and may accept a point that is slightly too far.
        let reach = radius * (1 + 4 * T::EPSILON);
        let is_valid = super::is_finite(centre) & !radius.is_nan() & (radius >= 0);
        let corner = self.table.cell(centre - reach);
        let extents = self.table.cell(centre + reach) - corner + 1;
        let scans_all = extents.cast::<f32>().product() > self.table.buckets() as f32;
        let mut rows = is_valid as i32;
        for axis in 0..const { N - 1 } {
            rows *= select(scans_all | !is_valid, 1, extents[axis]);
        }
        Near { centre, scale, limit: (radius * scale).powi(2), corner, extents, rows, scans_all }
    }
}

/// The candidates from one row of cells.
#[derive(Clone, Copy, Debug, Element)]
pub struct Run<const N: usize> {
    first_cell: Coord<N>,
    first_slot: i32,
    /// The number of slots from the first to the end of the table, after which the run goes on from its start.
    room: i32,
}

#[func]
impl<T: Real, const N: usize> Search for Near<T, N> {
    type Source = HashGrid<T, N>;
    type Group = Run<N>;
    type Item = i32;

    fn groups(&self, _: &HashGrid<T, N>) -> i32 {
        self.rows
    }

    fn group(&self, grid: &HashGrid<T, N>, number: i32) -> (Run<N>, i32) {
        let (mut first_cell, mut rest) = (self.corner, number);
        for axis in (1..const { N - 1 }).rev() {
            first_cell[axis] += rest % self.extents[axis];
            rest /= self.extents[axis];
        }
        first_cell[0] += rest;
        let buckets = grid.table.buckets();
        let first = select(self.scans_all, 0, grid.table.bucket(first_cell));
        let beyond =
            select(self.scans_all, buckets, self.extents[const { N - 1 }].min(buckets)) - (buckets - first);
        let (first_slot, wraps) = (grid.starts[first], beyond > 0);
        let room = grid.starts[buckets] - first_slot;
        let end = grid.starts[beyond + select(wraps, 0, buckets)];
        (Run { first_cell, first_slot, room }, end + select(wraps, room, -first_slot))
    }

    fn candidate(&self, grid: &HashGrid<T, N>, run: Run<N>, position: i32) -> Option<i32> {
        let slot = position + select(position < run.room, run.first_slot, -run.room);
        let point = grid.points[slot];
        let apart = (point - self.centre) * self.scale;
        // Named, so that no device fuses them with their sum and comes to another verdict.
        let squares = apart * apart;
        let (cell, mut accepted) = (grid.table.cell(point), squares.sum() <= self.limit);
        for axis in 0..const { N - 1 } {
            accepted &= self.scans_all | (cell[axis] == run.first_cell[axis]);
        }
        if accepted { Some(grid.indices[slot]) } else { None }
    }
}
