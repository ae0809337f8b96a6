//! The product as an ordinary kernel, for integers and for GPUs without a library.

use std::marker::PhantomData;

use super::gemm::{Cells, Gemm, Line};
use crate::device::Engine;
use crate::field::{Field, Raw};
use crate::kernel;
use crate::lang::place::{At, Indexable, Indexed, PutBack};
use crate::launch::{Arg, Binder, Fields};
use crate::mode::{Mention, Mode, One};
use crate::prelude::ndrange;
use crate::value::{Scalar, V, Value, Zip};

/// Storage of a running launch, which an inner one indexes as a field of rank 1.
struct Loan<T>(Raw<'static, 1>, PhantomData<T>);

// SAFETY: its leaves are those of a field, which has none.
unsafe impl<T: Scalar> Value for Loan<T> {
    type Repr<M: Mode> = V<Field<T, 1>, M>;

    #[inline(always)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M> {
        V::new(Field::blank(cx))
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        <Field<T, 1> as Value>::zip(a, b, visitor);
    }
}

impl<T: Scalar> Arg for Loan<T> {
    fn bind(&self, binder: &mut Binder) -> V<Self, One> {
        // SAFETY: only `run` makes a loan, and its caller vouches for the cells.
        V::new(unsafe { binder.borrows(self.0, false) })
    }

    fn bind_mut(&mut self, binder: &mut Binder) -> V<Self, One> {
        // SAFETY: likewise, and only the output is passed by `&mut`.
        V::new(unsafe { binder.borrows(self.0, true) })
    }
}

impl<T: Scalar> Fields for Loan<T> {}
impl<T: Scalar, I: Value, P: Value> PutBack<I, P> for Loan<T> {}
impl<T> crate::lang::place::Takes<true> for Loan<T> {}
crate::__holds_fields!([T: Scalar,] Loan<T>);

impl<T: Scalar> Indexable for Loan<T> {
    type Out = At<T>;
}

impl<T: Scalar> Indexed<i32> for Loan<T> {
    #[inline(always)]
    fn step<M: Mode>(cx: &M, loan: &V<Self, M>, index: &V<i32, M>, mention: Mention) -> V<At<T>, M> {
        <Field<T, 1> as Indexed<i32>>::step(cx, loan, index, mention)
    }
}

/// The terms that are added apart, since one long sum of floats would lose the later ones.
const RUN: i32 = 1024;

/// For each side, its first cell and its strides along the batch, the rows, the columns and the sum.
type Steps = [[i32; 5]; 3];

#[kernel]
fn matmul<T: Scalar>(
    left: &Loan<T>,
    right: &Loan<T>,
    out: &mut Loan<T>,
    lengths: [i32; 4],
    steps: Steps,
    scale: T,
    adds: bool,
) {
    let [a, b, c] = steps;
    #[shared(out)]
    for [n, i, j] in ndrange([0..lengths[0], 0..lengths[1], 0..lengths[2]]) {
        let (row, column) = (a[0] + n * a[1] + i * a[2], b[0] + n * b[1] + j * b[3]);
        let (mut sum, mut first) = (T::ZERO, 0);
        while first < lengths[3] {
            let (mut run, end) = (T::ZERO, first + (lengths[3] - first).min(RUN));
            for k in first..end {
                run += left[row + k * a[4]] * right[column + k * b[4]];
            }
            sum += run;
            first = end;
        }
        let cell = c[0] + n * c[1] + i * c[2] + j * c[3];
        out[cell] = if adds { out[cell] + scale * sum } else { scale * sum };
    }
}

/// # Safety
/// Each side has that many cells of type `T`, which the engine can use. Nothing else writes them, or uses the output.
pub(super) unsafe fn run<T: Scalar>(engine: Engine, gemm: &Gemm<T>) {
    let [left, right, mut out] = gemm.sides.map(|Cells { at, len, .. }| {
        let extent = i32::try_from(len).unwrap_or_else(|_| {
            panic!(
                "on {engine}, `matmul` takes fields of this type with at most {} cells, but one has {len}",
                i32::MAX
            )
        });
        Loan(
            Raw { at, len, strides: [1], extents: [extent], origin: [0], subgrid: None, name: None, engine },
            PhantomData,
        )
    });
    let lines: [Line; 4] = [gemm.batch, gemm.rows, gemm.columns, gemm.inner];
    let steps = [0, 1, 2].map(|side| {
        let [batch, rows, columns, inner] = lines.map(|line| line.strides[side]);
        [gemm.sides[side].first, batch, rows, columns, inner].map(|cells| cells as i32)
    });
    matmul(&left, &right, &mut out, lines.map(|line| line.length as i32), steps, gemm.scale, gemm.adds);
}
