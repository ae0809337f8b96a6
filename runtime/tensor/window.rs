//! Slices, single positions and permutations of axes, as one affine map.

use std::iter::{Rev, StepBy};
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use ndarray::Slice;

use super::Seal;
use super::choices::Choices;
use super::frame::{Axis, Frame, refusal};
use super::indices::{Affine, Factors, factors};
use super::node::{Two, two};
use crate::error::Error;
use crate::value::{Coord, Integer};

/// Positions along one axis: a range such as `2..5`, `..-1` or `..`, whose negative ends count from the axis's end, a range
/// of `usize` with a step, such as `(0..).step_by(2)` or `(0..10).rev()`, or an [`ndarray::Slice`], which can have both.
/// Only fieldloom implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name positions along an axis",
    note = "give a range, a range of `usize` with `step_by` or `rev`, or an `ndarray::Slice` for a step with negative ends"
)]
pub trait AxisRange {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn slice(self) -> Slice;
}

/// Saturates, so that what is out of range stays so.
pub(super) fn position<I: Integer>(value: I) -> isize {
    I::convert::<f64>(value) as isize
}

/// The end just after a position. That of the last is no number.
fn after(position: isize) -> Option<isize> {
    (position != -1).then(|| position.saturating_add(1))
}

macro_rules! ranges {
    ($([$($generics:tt)*] $range:ty = |$this:pat_param| $slice:expr;)*) => { $(
        impl<$($generics)*> AxisRange for $range {
            const SEAL: Seal = Seal;

            fn slice(self) -> Slice {
                let $this = self;
                let (start, end, step) = $slice;
                Slice { start, end, step }
            }
        }
    )* };
}
ranges! {
    [] Slice = |Slice { start, end, step }| (start, end, step);
    [] RangeFull = |_| (0, None, 1);
    [I: Integer] Range<I> = |range| (position(range.start), Some(position(range.end)), 1);
    [I: Integer] RangeFrom<I> = |range| (position(range.start), None, 1);
    [I: Integer] RangeTo<I> = |range| (0, Some(position(range.end)), 1);
    [I: Integer] RangeInclusive<I> = |range| (position(*range.start()), after(position(*range.end())), 1);
    [I: Integer] RangeToInclusive<I> = |range| (0, after(position(range.end)), 1);
    [R: Even] StepBy<R> = |steps| evenly(steps);
    [R: Even + DoubleEndedIterator] Rev<R> = |steps| evenly(steps);
}

/// An iterator over evenly spaced positions. They are unsigned, since `(1..-1).step_by(2)` is empty before it gets here.
#[diagnostic::on_unimplemented(
    message = "a step needs a range of `usize`, but this is `{Self}`",
    note = "for negative ends, write `ndarray::Slice::new(1, Some(-1), 2)`"
)]
pub trait Even: Iterator<Item = usize> {
    const HAS_END: bool = true;
}

impl Even for Range<usize> {}
impl Even for RangeInclusive<usize> {}
impl<R: Even + DoubleEndedIterator> Even for Rev<R> {}

impl Even for RangeFrom<usize> {
    const HAS_END: bool = false;
}

impl<R: Even> Even for StepBy<R> {
    const HAS_END: bool = R::HAS_END;
}

fn evenly<R: Even>(steps: R) -> (isize, Option<isize>, isize) {
    let more = position(steps.size_hint().0.saturating_sub(1));
    let mut steps = steps.map(position);
    let Some(first) = steps.next() else { return (0, Some(0), 1) };
    let step = steps.next().map_or(1, |second| second - first);
    let last = first.saturating_add(step.saturating_mul(more)).max(0);
    if R::HAS_END { (first.min(last), after(first.max(last)), step) } else { (first, None, step) }
}

#[derive(Clone, Copy)]
pub(super) enum Change<const N: usize> {
    Slice(isize, Slice),
    Index(isize, isize),
    Permute([isize; N]),
}

/// Maps the positions of a frame into something of rank `N`, each to another.
#[derive(Clone, Copy)]
pub(super) struct Window<const N: usize> {
    pub frame: Frame,
    start: [i32; N],
    /// Zero where there is at most one position.
    step: [i32; N],
    /// The frame's axis that runs along each, or -1.
    from: [i32; N],
}

pub(super) type Mapping<const N: usize, const K: usize, const MOVES: bool> =
    Two<Affine<K, MOVES>, Two<(), Coord<N>, Factors<N>>, Choices>;

impl<const N: usize> Window<N> {
    pub fn whole(frame: Frame) -> Self {
        Window { frame, start: [0; N], step: [1; N], from: std::array::from_fn(|k| k as i32) }
    }

    pub fn node<const K: usize, const MOVES: bool>(&self) -> Mapping<N, K, MOVES> {
        two(two(self.start.into(), factors(self.step)), Choices::of(self.from.map(|axis| axis as u8)))
    }

    /// The frame's axis for each of the source's.
    pub fn order(&self) -> [usize; N] {
        self.from.map(|axis| axis as usize)
    }

    pub fn changed(self, change: Change<N>) -> Result<Self, Error> {
        match change {
            Change::Slice(axis, slice) => self.sliced(axis, slice),
            Change::Index(axis, index) => self.indexed(axis, index),
            Change::Permute(axes) => self.permuted(axes),
        }
    }

    fn narrow(&mut self, axis: usize, first: isize, step: isize) {
        let k = self.from.iter().position(|&from| from == axis as i32).expect("each axis runs along one");
        self.start[k] += self.step[k] * first as i32;
        self.step[k] *= step as i32;
    }

    fn sliced(mut self, axis: isize, Slice { start, end, step }: Slice) -> Result<Self, Error> {
        let axis = self.frame.axis(axis, "slice_axis")?;
        let length = self.frame.axes()[axis].length as isize;
        let [low, high] = [start, end.unwrap_or(length)].map(|end| if end < 0 { end + length } else { end });
        if [low, high].iter().any(|end| !(0..=length).contains(end)) || step == 0 {
            let reason = match end {
                _ if step == 0 => "the step must not be zero".into(),
                Some(end) => format!("{start}..{end} is not within axis {axis}, which has only 0..{length}"),
                None => format!("{start}.. is not within axis {axis}, which has only 0..{length}"),
            };
            return Err(refusal("slice_axis", [&self.frame], reason));
        }
        let count = ((high - low).max(0) as usize).div_ceil(step.unsigned_abs());
        let first = if step < 0 { high - 1 } else { low };
        self.narrow(axis, if count == 0 { 0 } else { first }, if count > 1 { step } else { 0 });
        Ok(Window { frame: self.frame.replacing(axis, Some(Axis::of(count))), ..self })
    }

    fn indexed(mut self, axis: isize, index: isize) -> Result<Self, Error> {
        let axis = self.frame.axis(axis, "index_axis")?;
        let length = self.frame.axes()[axis].length as isize;
        if !(-length..length).contains(&index) {
            let reason = format!("position {index} is not within axis {axis}, which has only 0..{length}");
            return Err(refusal("index_axis", [&self.frame], reason));
        }
        self.narrow(axis, index.rem_euclid(length), 0);
        let from =
            self.from.map(|from| if from == axis as i32 { -1 } else { from - i32::from(from > axis as i32) });
        Ok(Window { frame: self.frame.replacing(axis, None), from, ..self })
    }

    /// Only for a whole window.
    fn permuted(self, axes: [isize; N]) -> Result<Self, Error> {
        let (mut from, mut moved) = ([-1; N], [Axis::SINGLE; N]);
        for (k, &axis) in axes.iter().enumerate() {
            let axis = self.frame.axis(axis, "permute")?;
            (from[axis], moved[k]) = (k as i32, self.frame.axes()[axis]);
        }
        if from.contains(&-1) {
            return Err(refusal("permute", [&self.frame], format!("{axes:?} must name each axis once")));
        }
        Ok(Window { frame: self.frame.with(moved), from, ..self })
    }
}
