//! Reading a field between its cells.

use super::{Linear, select};
use crate::field::Field;
use crate::func;
use crate::value::{Coord, Element, Real, Vector};

/// Interpolates a field at `position`: linearly at rank 1, bilinearly at rank 2, trilinearly at rank 3, and so
/// on. Beyond an edge, the field has the value at that edge.
///
/// Positions are in index space: cell `[i, j]` is at `vec2(i, j)`, offset included. A NaN gives NaN.
///
/// ```
/// use fieldloom::math::sample_clamped;
/// use fieldloom::prelude::*;
///
/// let heights = Field::from_vec([2, 2], vec![0.0, 1.0, 2.0, 3.0])?;
/// assert_eq!(sample_clamped(&heights, vec2(0.5, 0.25)), 1.25);
/// assert_eq!(sample_clamped(&heights, vec2(7.0, -1.0)), 2.0);
/// # Ok::<(), fieldloom::Error>(())
/// ```
///
/// # Panics
/// If the field is empty.
#[func]
pub fn sample_clamped<T: Real, A: Linear<T>, const N: usize>(
    field: &Field<A, N>,
    position: Vector<T, N>,
) -> A {
    let (first, extents) = bounds(field);
    let last = first + (extents - 1);
    // This leaves no infinity, and moves nothing that an index can reach.
    let finite = position.clamp(-4e9, 4e9);
    let floor = finite.floor();
    let below = floor.cast::<i32>().min(last);
    let (low, high) = (below.max(first), (below + 1).min(last).max(first));
    // Beyond an edge the box has no width, and its one cell gets a weight of exactly one.
    blend_corners(field, low, high, (finite - floor) * (high - low).cast::<T>())
}

/// Like [`sample_clamped`], but the field repeats: along each axis, the first cell follows the last.
///
/// A NaN or an infinity gives NaN. A position so large that floats no longer count in ones there gives some
/// cell of the field.
///
/// ```
/// use fieldloom::math::sample_wrapped;
/// use fieldloom::prelude::*;
///
/// let ring = Field::from_vec([3], vec![2.0, 0.0, 4.0])?;
/// assert_eq!(sample_wrapped(&ring, Vector::splat(-0.5)), 3.0);
/// # Ok::<(), fieldloom::Error>(())
/// ```
///
/// # Panics
/// If the field is empty.
#[func]
pub fn sample_wrapped<T: Real, A: Linear<T>, const N: usize>(
    field: &Field<A, N>,
    position: Vector<T, N>,
) -> A {
    let (first, extents) = bounds(field);
    let (floor, period) = (position.floor(), extents.cast::<T>());
    // Lanes divide floats much faster than integers, and whole numbers keep this exact.
    let cells = floor - first.cast::<T>();
    let low = (cells - (cells / period).floor() * period).cast::<i32>().max(0).min(extents - 1);
    let mut high = low + 1;
    #[unroll]
    for axis in 0..N {
        high[axis] = select(high[axis] == extents[axis], 0, high[axis]);
    }
    blend_corners(field, first + low, first + high, position - floor)
}

/// The first index and the extents.
#[func]
fn bounds<A: Element, const N: usize>(field: &Field<A, N>) -> (Coord<N>, Coord<N>) {
    let (mut first, mut extents) = (Coord::<N>::ZERO, Coord::<N>::ZERO);
    #[unroll]
    for axis in 0..N {
        (first[axis], extents[axis]) = (field.__first(axis), field.extent(axis));
        assert!(extents[axis] > 0, "cannot sample an empty field: axis {axis} has no cells");
    }
    (first, extents)
}

/// The mean of the corners of a box, weighted by their nearness to the point that lies `along` its sides.
#[func]
fn blend_corners<T: Real, A: Linear<T>, const N: usize>(
    field: &Field<A, N>,
    low: Coord<N>,
    high: Coord<N>,
    along: Vector<T, N>,
) -> A {
    let mut sum = A::ZERO;
    // With `#[unroll]` on these loops, a trilinear sample takes five times as long to compile.
    for corner in 0..const { 1 << N } {
        let (mut index, mut weight) = (low, T::ONE);
        for axis in 0..N {
            let far = corner >> axis & 1 == 1;
            index[axis] = select(far, high[axis], low[axis]);
            weight *= select(far, along[axis], 1 - along[axis]);
        }
        sum += field[index] * weight;
    }
    sum
}
