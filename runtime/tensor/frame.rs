//! What is known of an expression before it runs: its shape, its offset and its device. Every refusal starts here.

use crate::device::{Device, Engine};
use crate::error::Error;
use crate::field::{Field, Subgrid};
use crate::value::{Coord, Element};

const MAX_RANK: usize = 6;

/// The first index of an axis.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// The axis was sliced or made up, so it goes with any offset.
    Free,
    At(i32),
    Clash(i32, i32),
}

/// Its length fits in an `i32`.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub length: usize,
    start: Start,
}

impl Axis {
    pub const SINGLE: Axis = Axis::of(1);

    pub const fn of(length: usize) -> Self {
        Axis { length, start: Start::Free }
    }

    fn meet(self, other: Axis) -> Option<Axis> {
        let start = match (self.start, other.start) {
            _ if self.length != other.length => {
                return [(self, other), (other, self)]
                    .into_iter()
                    .find(|pair| pair.1.length == 1)
                    .map(|pair| pair.0);
            }
            (Start::At(a), Start::At(b)) if a != b => Start::Clash(a, b),
            (Start::Free, start) | (_, start @ Start::Clash(..)) | (start, _) => start,
        };
        Some(Axis { start, ..self })
    }
}

#[derive(Clone, Copy)]
pub struct Frame {
    rank: usize,
    axes: [Axis; MAX_RANK],
    /// `None` if there is no field in the expression.
    engine: Option<Engine>,
    /// Set if the cells are one rank's part of a grid, with a halo.
    pub(super) subgrid: Option<&'static Subgrid>,
}

impl Frame {
    pub(super) const ELEMENT: Frame =
        Frame { rank: 0, axes: [Axis::SINGLE; MAX_RANK], engine: None, subgrid: None };

    pub(super) fn of<T, const N: usize>(field: &Field<T, N>) -> Self {
        let axes = field.shape().into_iter().zip(field.offset());
        let frame = Frame::ELEMENT.with(axes.map(|(length, first)| Axis { length, start: Start::At(first) }));
        Frame { engine: Some(field.device().engine()), subgrid: field.subgrid(), ..frame }
    }

    /// Refuses a part of a grid, where positions differ between ranks and some cells are a neighbour's.
    pub(super) fn entire(self) -> Result<Self, Error> {
        let reason = "a field of a domain takes only expressions that work cell by cell; `owned()` gives this rank's \
                      cells as an ordinary field, as in `domain.sum(u.owned().sum())`";
        self.subgrid.map_or(Ok(self), |_| Err(Error::InvalidInput { reason: reason.into() }))
    }

    /// The same device, with other axes.
    pub(super) fn with(&self, axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut frame = Frame { engine: self.engine, ..Frame::ELEMENT };
        for axis in axes {
            frame.axes[frame.rank] = axis;
            frame.rank += 1;
        }
        frame
    }

    /// The same device, with a shape that the user gave.
    pub(super) fn with_shape<const K: usize>(&self, shape: [usize; K]) -> Result<Self, Error> {
        const { assert!(K <= MAX_RANK, "an expression's rank is at most 6") };
        match shape.iter().position(|&length| length > i32::MAX as usize) {
            Some(axis) => Err(Error::AxisTooLong { shape: shape.to_vec(), axis, offset: 0 }),
            None => Ok(self.with(shape.map(Axis::of))),
        }
    }

    /// The same with one axis replaced, or dropped.
    pub(super) fn replacing(&self, axis: usize, new: Option<Axis>) -> Self {
        self.with(
            self.axes().iter().enumerate().filter_map(|(k, &old)| if k == axis { new } else { Some(old) }),
        )
    }

    /// The same axes, on the device that also runs `other`.
    pub(super) fn beside(&self, other: &Frame, operation: &str) -> Result<Self, Error> {
        let engine = match (self.engine, other.engine) {
            (Some(a), Some(b)) if a != b && a.max(b).gpu().is_some() => {
                let reason =
                    format!("`{operation}` is also given a field on {b}; move one of them with `to`");
                return Err(Error::Device { device: a.to_string(), reason });
            }
            (Some(a), Some(b)) => Some(a.min(b)),
            (a, b) => a.or(b),
        };
        Ok(Frame { engine, ..*self })
    }

    /// The axes that both broadcast to, or why there are none.
    pub(super) fn broadcast(&self, other: &Frame) -> Result<Self, String> {
        let mut frame =
            Frame { rank: self.rank.max(other.rank), subgrid: self.subgrid.or(other.subgrid), ..*self };
        let is_alike = self.subgrid == other.subgrid && self.has_shape_of(other);
        if frame.subgrid.is_some() && !is_alike && self.rank.min(other.rank) > 0 {
            return Err(
                "a field of a domain goes only with scalars and with fields of the same domain".into()
            );
        }
        for back in 1..=frame.rank {
            let [a, b] = [self, other].map(|side| side.rank.checked_sub(back).map(|k| side.axes[k]));
            frame.axes[frame.rank - back] = match (a, b) {
                (Some(a), Some(b)) => a.meet(b).ok_or_else(|| {
                    format!(
                        "axis -{back} has lengths {} and {}, which must be equal or 1",
                        a.length, b.length
                    )
                })?,
                _ => a.or(b).expect("the longer side has the axis"),
            };
        }
        Ok(frame)
    }

    /// Checks that this broadcasts to exactly the shape of `target`, and gives the frame of that.
    pub(super) fn stretched_to(&self, target: &Frame, operation: &'static str) -> Result<Self, Error> {
        let reason = match target.broadcast(self) {
            Ok(both) if both.has_shape_of(target) => return both.beside(self, operation),
            Ok(both) => format!("the first would have to grow to {:?}", both.lengths()),
            Err(reason) => reason,
        };
        Err(refusal(operation, [target, self], reason))
    }

    pub(super) fn has_shape_of(&self, other: &Frame) -> bool {
        self.axes().iter().map(|axis| axis.length).eq(other.axes().iter().map(|axis| axis.length))
    }

    pub(super) fn axes(&self) -> &[Axis] {
        &self.axes[..self.rank]
    }

    /// The number of an axis that may count from the end.
    pub(super) fn axis(&self, axis: isize, operation: &'static str) -> Result<usize, Error> {
        let number = if axis < 0 { self.rank.wrapping_add_signed(axis) } else { axis as usize };
        (number < self.rank).then_some(number).ok_or_else(|| Error::NoSuchAxis {
            operation,
            axis,
            shape: self.lengths(),
        })
    }

    pub(super) fn lengths(&self) -> Vec<usize> {
        self.axes().iter().map(|axis| axis.length).collect()
    }

    pub(super) fn shape<const N: usize>(&self) -> [usize; N] {
        assert!(self.rank == N, "fieldloom bug: an expression has another rank than its type");
        std::array::from_fn(|k| self.axes[k].length)
    }

    pub(super) fn extents<const N: usize>(&self) -> Coord<N> {
        self.shape::<N>().map(|length| length as i32).into()
    }

    /// The number of cells. It saturates.
    pub(super) fn len(&self) -> usize {
        cells(self.axes())
    }

    /// The same, for an operation that numbers the cells with an `i32`.
    pub(super) fn numbered(&self, operation: &'static str) -> Result<usize, Error> {
        let reason = || format!("it takes at most {} cells; work on a slice at a time", i32::MAX);
        (self.len() <= i32::MAX as usize)
            .then(|| self.len())
            .ok_or_else(|| refusal(operation, [self], reason()))
    }

    /// The cells of the axes before `axis`, along it, and of those after it. Without an axis, all are along it.
    pub(super) fn around(&self, axis: Option<usize>) -> [usize; 3] {
        let (start, end) = axis.map_or((0, self.rank), |axis| (axis, axis + 1));
        [0..start, start..end, end..self.rank].map(|axes| cells(&self.axes[axes]))
    }

    pub(super) fn offset<const N: usize>(&self) -> Result<[i32; N], Error> {
        let mut offset = [0; N];
        for (axis, (first, Axis { start, .. })) in offset.iter_mut().zip(self.axes()).enumerate() {
            *first = match *start {
                Start::Free => 0,
                Start::At(first) => first,
                Start::Clash(a, b) => return Err(Error::OffsetMismatch { axis, offsets: [a, b] }),
            };
        }
        Ok(offset)
    }

    pub(super) fn device(&self) -> Result<Device, Error> {
        self.engine.map_or_else(Device::try_default, |engine| Ok(Device::of(engine)))
    }

    /// A new field for the expression's result.
    pub(super) fn result<T: Element, const N: usize>(&self) -> Result<Field<T, N>, Error> {
        let Some(subgrid) = self.subgrid else { return self.zeros(self.shape()) };
        Field::builder(self.shape()).offset(self.offset()?).subgrid(subgrid).device(&self.device()?).build()
    }

    /// A new field on the expression's device.
    pub(super) fn zeros<T: Element, const N: usize>(&self, shape: [usize; N]) -> Result<Field<T, N>, Error> {
        Field::builder(shape).device(&self.device()?).build()
    }
}

fn cells(axes: &[Axis]) -> usize {
    axes.iter().fold(1, |cells, axis| cells.saturating_mul(axis.length))
}

#[cold]
pub(super) fn refusal<'a>(
    operation: &'static str,
    operands: impl IntoIterator<Item = &'a Frame>,
    reason: String,
) -> Error {
    Error::Shapes { operation, shapes: operands.into_iter().map(Frame::lengths).collect(), reason }
}
