//! One product as strides into storage, cut into the calls that a library takes.

use crate::value::planes::Addresses;

pub(super) const BATCH_AXES: usize = 4;

/// An axis of a product, with the stride in cells that each of the three fields has along it.
#[derive(Clone, Copy, crate::Element)]
pub(super) struct Line {
    pub length: usize,
    pub strides: [usize; 3],
}

impl Line {
    const SINGLE: Line = Line { length: 1, strides: [0; 3] };

    /// Takes in `outer`, if stepping along it goes on where this one ends. `absent` has no cells along this one.
    fn absorb(&mut self, outer: Line, absent: Option<usize>) -> bool {
        let strides = if self.length == 1 { outer.strides } else { self.strides };
        let continues = (0..3).all(|side| outer.strides[side] == strides[side] * self.length)
            && (0..3).all(|side| absent.is_none_or(|absent| (strides[side] == 0) == (side == absent)));
        if continues {
            *self = Line { length: self.length * outer.length, strides };
        }
        continues
    }
}

/// The axes of `c = a b`, with the strides of `a`, `b` and `c`.
#[derive(Clone, Copy, crate::Element)]
pub(super) struct Shape {
    /// The batch axes, and then the axis that each of the three lacks.
    pub lines: [Line; BATCH_AXES + 3],
}

impl Shape {
    pub const SINGLE: Shape = Shape { lines: [Line::SINGLE; BATCH_AXES + 3] };
    pub const COLUMNS: usize = BATCH_AXES;
    pub const ROWS: usize = BATCH_AXES + 1;
    pub const INNER: usize = BATCH_AXES + 2;
}

/// The storage of `len` cells, and the first one that a call uses.
#[derive(Clone, Copy)]
pub(super) struct Cells {
    pub at: Addresses,
    pub len: usize,
    pub first: usize,
}

/// `out = scale * left * right`, or with `adds` `out +=` that, for each of a batch of distinct outputs. The strides are
/// those of `left`, `right` and `out`, and stay within their cells. Only `inner` may be empty.
#[derive(Clone, Copy)]
pub(super) struct Gemm<T> {
    pub sides: [Cells; 3],
    pub batch: Line,
    pub rows: Line,
    pub columns: Line,
    pub inner: Line,
    pub scale: T,
    pub adds: bool,
}

/// Calls `run` for the product of two of a shape's fields into the third, which is a transposed one for an adjoint. `roles`
/// says which are left, right and out. Batches that share an output are summed, which needs `adds`.
pub(super) fn each_gemm<T: Copy>(
    shape: &Shape,
    roles: [usize; 3],
    sides: [Cells; 3],
    (scale, adds): (T, bool),
    run: &mut dyn FnMut(&Gemm<T>),
) {
    let lines = shape.lines.map(|line| Line { strides: roles.map(|role| line.strides[role]), ..line });
    let mut matrix = roles.map(|role| lines[BATCH_AXES + role]);
    if lines[..BATCH_AXES].iter().chain(&matrix[..2]).any(|line| line.length == 0) {
        return;
    }
    let (mut batch, mut loops) = (Line::SINGLE, Vec::new());
    for &line in lines[..BATCH_AXES].iter().rev().filter(|line| line.length > 1) {
        let joins_matrix =
            (0..3).any(|side| matrix[side].length > 0 && matrix[side].absorb(line, Some(side)));
        if !joins_matrix && (line.strides[2] == 0 || !batch.absorb(line, None)) {
            loops.push(line);
        }
    }
    let [columns, rows, inner] = matrix;
    for mut number in 0..loops.iter().map(|line| line.length).product() {
        let mut sides = sides;
        for line in &loops {
            sides
                .iter_mut()
                .zip(line.strides)
                .for_each(|(side, stride)| side.first += number % line.length * stride);
            number /= line.length;
        }
        run(&Gemm { sides, batch, rows, columns, inner, scale, adds });
    }
}
