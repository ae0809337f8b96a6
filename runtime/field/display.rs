//! Prints a field as ndarray prints an array, reading only the cells that are shown.

use std::fmt::{self, Formatter};

use super::{Field, Layout};
use crate::value::Element;

/// Fields with fewer cells are printed whole.
const ELIDE_FROM: usize = 500;
/// The most entries that an elided field prints along its last two axes, and along the others.
const INNER_LIMIT: usize = 11;
const OUTER_LIMIT: usize = 6;

/// Prints nested brackets. Width and precision apply to each element. Long axes of a field with 500 cells
/// or more are elided, unless the format is `{:#}` and the field is not a huge sparse one.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let x = Field::from_fn([2, 2], |[i, j]| (2 * i + j) as f32);
/// assert_eq!(format!("{x:.1}"), "[[0.0, 1.0],\n [2.0, 3.0]]");
/// ```
impl<T: Element + fmt::Display, const N: usize> fmt::Display for Field<T, N> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let elide = self.len() >= ELIDE_FROM && (!f.alternate() || self.may_densify("print").is_err());
        write_cells(f, &self.shape(), elide, &|f, at| fmt::Display::fmt(&self.nth(at), f))
    }
}

/// Prints the cells, then the shape and whatever else is set. It always elides a large field, because
/// `dbg!` asks for `{:#?}`.
impl<T: Element + fmt::Debug, const N: usize> fmt::Debug for Field<T, N> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let elide = self.len() >= ELIDE_FROM;
        write_cells(f, &self.shape(), elide, &|f, at| fmt::Debug::fmt(&self.nth(at), f))?;
        write!(f, ", shape={:?}", self.shape())?;
        if self.offset() != [0; N] {
            write!(f, ", offset={:?}", self.offset())?;
        }
        if self.layout() != Layout::default() {
            write!(f, ", layout={:?}", self.layout())?;
        }
        if !self.shape.is_row_major() {
            write!(f, ", axes={:?}", self.axes())?;
        }
        if let Some(name) = self.name() {
            write!(f, ", name={name:?}")?;
        }
        write!(f, ", device={}", self.device())
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    fn nth(&self, position: usize) -> T {
        self.storage.read(self.shape.cell_at(position))
    }
}

type WriteCell<'a> = &'a dyn Fn(&mut Formatter<'_>, usize) -> fmt::Result;

fn write_cells(f: &mut Formatter<'_>, shape: &[usize], elide: bool, cell: WriteCell<'_>) -> fmt::Result {
    if shape.contains(&0) {
        return write!(f, "{}{}", "[".repeat(shape.len()), "]".repeat(shape.len()));
    }
    Printer { shape, elide, cell }.write(f, 0, 0)
}

struct Printer<'a> {
    shape: &'a [usize],
    elide: bool,
    cell: WriteCell<'a>,
}

impl Printer<'_> {
    /// Writes the part that spans the axes from `axis` on, and is the `part`th such in row-major order.
    fn write(&self, f: &mut Formatter<'_>, axis: usize, part: usize) -> fmt::Result {
        let Some(&length) = self.shape.get(axis) else {
            return (self.cell)(f, part);
        };
        let inner_axes = self.shape.len() - axis - 1;
        let separator = match inner_axes {
            0 => ", ".to_owned(),
            _ => format!(",{}{}", "\n".repeat(inner_axes), " ".repeat(axis + 1)),
        };
        let limit = if inner_axes < 2 { INNER_LIMIT } else { OUTER_LIMIT };
        let hidden =
            if self.elide && length > limit { limit / 2..length - limit / 2 } else { length..length };

        f.write_str("[")?;
        for at in (0..hidden.start).chain(hidden.end..length) {
            if at == hidden.end {
                write!(f, "{separator}...")?;
            }
            if at > 0 {
                f.write_str(&separator)?;
            }
            self.write(f, axis + 1, part * length + at)?;
        }
        f.write_str("]")
    }
}
