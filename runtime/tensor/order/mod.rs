//! Sorting and `unique`. Both first find an order, as positions, and then gather by it in a kernel, which gives the values
//! their derivatives. The order comes from `host` on the CPU and from `device` on a GPU.

mod device;
mod host;
mod key;
mod radix;
mod repeats;

use super::frame::{Axis, Frame, refusal};
use super::term::{Term, dense};
use super::{Operand, Rank};
use crate::autodiff::no_grad;
use crate::error::{Error, or_panic};
use crate::field::Field;
use crate::kernel;
use crate::value::{Element, Prim};

/// The lengths of three axes in row-major order, of which the middle one is being put in order.
type Lines = [usize; 3];

/// `order` has `count` positions for each line, or with a `pitch` of zero the same ones for all.
#[kernel(grad, dual, __derivatives_if = T::MAY_HOLD_FLOAT)]
fn gather<T: Element>(cells: &Field<T, 1>, order: &Field<i32, 1>, sizes: [i32; 4], out: &mut Field<T, 1>) {
    let [length, inner, count, pitch] = sizes;
    for i in out.indices() {
        let row = i / inner;
        let line = row / count;
        let position = order[line * pitch + row - line * count];
        out[i] = cells[(line * length + position) * inner + i - row * inner];
    }
}

#[track_caller]
fn gathered<T: Element, const N: usize>(
    cells: &Field<T, 1>,
    order: &Field<i32, 1>,
    sizes: [usize; 4],
    result: &Frame,
) -> Result<Field<T, N>, Error> {
    let mut out = result.zeros([result.len()])?;
    gather(cells, order, sizes.map(|size| size as i32), &mut out);
    out.rearranged(result.shape(), [0; N])
}

#[track_caller]
fn flat<E: Term, const N: usize>(
    term: E,
    operation: &'static str,
) -> Result<(Field<E::Item, 1>, Frame), Error> {
    let frame = term.frame()?;
    Ok((dense::<E, N, 1>(term, [frame.numbered(operation)?])?, frame))
}

/// For each row, its positions in sorted order.
fn sorted_rows<T: Prim>(keys: &Field<T, 1>, frame: &Frame) -> Result<(Field<i32, 1>, [usize; 4]), Error> {
    let length = frame.axes().last().map_or(1, |axis| axis.length);
    let order = no_grad(|| match keys.device().is_gpu() {
        _ if keys.is_empty() => frame.zeros([0]),
        true => device::argsort(keys, length),
        false => host::argsort(keys, length),
    });
    Ok((order?, [length, 1, length, length]))
}

/// Returns the cells in ascending order along the last axis. Equal ones keep their order, `-0.0` equals `0.0`, and NaNs
/// come last. For another axis, `permute` first.
///
/// # Panics
///
/// Where `eval` would, or with more than `i32::MAX` cells.
#[track_caller]
pub fn sort<T: Prim, const N: usize>(a: impl Operand<Item = T, Rank = Rank<N>>) -> Field<T, N> {
    let (cells, frame) = or_panic(flat::<_, N>(a.term(), "sort"));
    let (order, sizes) = or_panic(sorted_rows(&cells, &frame));
    or_panic(gathered(&cells, &order, sizes, &frame))
}

/// Returns the position along the last axis, from zero, that each cell of [`sort`] comes from.
///
/// # Panics
///
/// As [`sort`] does.
#[track_caller]
pub fn argsort<T: Prim, const N: usize>(a: impl Operand<Item = T, Rank = Rank<N>>) -> Field<i32, N> {
    let (cells, frame) = or_panic(flat::<_, N>(a.term(), "argsort"));
    or_panic(or_panic(sorted_rows(&cells, &frame)).0.rearranged(frame.shape(), [0; N]))
}

/// Sorts `keys` as [`sort`] does, and returns them with the elements of `values` in the same order.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let cells = Field::from_vec([3], vec![7, 2, 7])?;
/// let points = Field::from_fn([3], |[i]| ivec2(i, -i));
/// let (cells, points) = sort_by_key(&cells, &points);
/// assert_eq!((cells.to_vec(), points.get([0])), (vec![2, 7, 7], ivec2(1, -1)));
/// # Ok::<(), fieldloom::Error>(())
/// ```
///
/// # Panics
///
/// If the two have different shapes, and as [`sort`] does.
#[track_caller]
pub fn sort_by_key<K: Prim, T: Element, const N: usize>(
    keys: impl Operand<Item = K, Rank = Rank<N>>,
    values: impl Operand<Item = T, Rank = Rank<N>>,
) -> (Field<K, N>, Field<T, N>) {
    const NAME: &str = "sort_by_key";
    let (keys, frame) = or_panic(flat::<_, N>(keys.term(), NAME));
    let (values, other) = or_panic(flat::<_, N>(values.term(), NAME));
    assert!(
        frame.has_shape_of(&other),
        "{}",
        refusal(NAME, [&frame, &other], "each key needs one value".into())
    );
    or_panic(frame.beside(&other, NAME));
    let (order, sizes) = or_panic(sorted_rows(&keys, &frame));
    (or_panic(gathered(&keys, &order, sizes, &frame)), or_panic(gathered(&values, &order, sizes, &other)))
}

/// What [`unique_all`] and [`unique_axis`] return. Positions count from zero, in row-major order.
#[derive(Clone)]
#[non_exhaustive]
pub struct Unique<T: Element, const N: usize, const K: usize> {
    /// The distinct values or slices, in ascending order.
    pub values: Field<T, N>,
    /// The position at which each first occurs.
    pub index: Field<i32, 1>,
    /// For each value or slice of the input, its position in `values`.
    pub inverse: Field<i32, K>,
    /// How often each occurs.
    pub counts: Field<i32, 1>,
}

impl<T: Element + std::fmt::Debug, const N: usize, const K: usize> std::fmt::Debug for Unique<T, N, K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Unique { values, index, inverse, counts } = self;
        let mut all = f.debug_struct("Unique");
        all.field("values", values)
            .field("index", index)
            .field("inverse", inverse)
            .field("counts", counts)
            .finish()
    }
}

/// What counts as one value, and what is wanted of it.
#[derive(Clone, Copy, PartialEq)]
enum Grouping {
    Values,
    /// With the inverse, which `Values` may leave empty.
    All,
    /// The same for slices, where one that holds a NaN equals no other.
    Slices,
}

/// The `index`, `inverse` and `counts` of a [`Unique`].
type Groups = [Field<i32, 1>; 3];

#[track_caller]
fn distinct<T: Prim, const N: usize>(
    (cells, frame): (&Field<T, 1>, &Frame),
    axis: Option<usize>,
    grouping: Grouping,
) -> Result<Unique<T, N, 1>, Error> {
    let lines @ [_, length, inner] = frame.around(axis);
    let [index, inverse, counts] = no_grad(|| match cells.device().is_gpu() {
        true if length > 0 => device::groups(cells, lines, grouping),
        _ => host::groups(cells, lines, grouping),
    })?;
    let count = Axis::of(index.len());
    let result = axis.map_or(frame.with([count]), |axis| frame.replacing(axis, Some(count)));
    Ok(Unique {
        values: gathered(cells, &index, [length, inner, index.len(), 0], &result)?,
        index,
        inverse,
        counts,
    })
}

/// Returns the distinct values in ascending order. `-0.0` and `0.0` are one value, and so are all NaNs, which comes last.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let a = Field::from_vec([3], vec![0.5, 0.25, 0.5])?;
/// assert_eq!(unique(&a).to_vec(), [0.25, 0.5]);
/// # Ok::<(), fieldloom::Error>(())
/// ```
///
/// # Panics
///
/// As [`sort`] does.
#[track_caller]
pub fn unique<T: Prim, const N: usize>(a: impl Operand<Item = T, Rank = Rank<N>>) -> Field<T, 1> {
    let (cells, frame) = or_panic(flat::<_, N>(a.term(), "unique"));
    or_panic(distinct((&cells, &frame), None, Grouping::Values)).values
}

/// The same as [`unique`], with where and how often each value occurs. `inverse` has the shape of `a`.
///
/// # Panics
///
/// As [`sort`] does.
#[track_caller]
pub fn unique_all<T: Prim, const N: usize>(a: impl Operand<Item = T, Rank = Rank<N>>) -> Unique<T, 1, N> {
    let (cells, frame) = or_panic(flat::<_, N>(a.term(), "unique_all"));
    let Unique { values, index, inverse, counts } = or_panic(distinct((&cells, &frame), None, Grouping::All));
    Unique { values, index, inverse: or_panic(inverse.rearranged(frame.shape(), [0; N])), counts }
}

/// The same as [`unique_all`] for whole slices along one axis, such as rows, which compare cell by cell in row-major order.
/// As in NumPy, a slice that holds a NaN equals no other.
///
/// # Errors
///
/// If there is no such axis, there are more than `i32::MAX` cells, or where `try_eval` fails.
#[track_caller]
pub fn unique_axis<T: Prim, const N: usize>(
    a: impl Operand<Item = T, Rank = Rank<N>>,
    axis: isize,
) -> Result<Unique<T, N, 1>, Error> {
    let term = a.term();
    let axis = term.frame()?.axis(axis, "unique_axis")?;
    let (cells, frame) = flat::<_, N>(term, "unique_axis")?;
    distinct((&cells, &frame), Some(axis), Grouping::Slices)
}
