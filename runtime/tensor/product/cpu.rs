//! Products of floats on the CPU. The output is cut into tiles by its size alone, and each goes to the `gemm` crate.

use gemm_common::Parallelism;

use super::gemm::Gemm;
use crate::launch::{Cost, Order};
use crate::value::{Real, Scalar};

/// Each tile packs its own parts of both factors, so smaller ones cost more. Chosen with the `matmul` workload.
const TILE: [usize; 2] = [512, 320];
/// The cells of a thin product's output that one thread takes at once.
const THIN_TILE: usize = 512;
/// Below this many multiplications, packing costs more than it saves.
const SMALL: usize = 256;

/// The terms of a thin product that are added in their own type, before that sum joins one in `f64`.
const RUN: usize = 1024;

/// A matrix, by its first cell and its strides in numbers.
#[derive(Clone, Copy)]
struct Matrix<T>(*mut T, [isize; 2]);

// SAFETY: threads only read the factors, and write tiles that do not overlap.
unsafe impl<T> Sync for Matrix<T> {}

impl<T> Matrix<T> {
    fn at(&self, i: usize, j: usize) -> *mut T {
        self.0.wrapping_offset(i as isize * self.1[0] + j as isize * self.1[1])
    }

    fn t(self) -> Self {
        Matrix(self.0, [self.1[1], self.1[0]])
    }
}

/// The arguments of `gemm::gemm`. It is fastest when the output's columns are contiguous.
#[rustfmt::skip]
type Library<T> = unsafe fn(
    usize, usize, usize, *mut T, isize, isize, bool, *const T, isize, isize, *const T, isize, isize, T, T,
    bool, bool, bool, Parallelism,
);

/// # Safety
/// As for [`plain::run`](super::plain::run), on the host, and `T` is a float.
pub(super) unsafe fn run<T: Scalar>(gemm: &Gemm<T>) {
    fn retyped<T: Scalar, F: Scalar>(gemm: &Gemm<T>) -> Gemm<F> {
        let Gemm { sides, batch, rows, columns, inner, scale, adds } = *gemm;
        Gemm { sides, batch, rows, columns, inner, scale: T::convert(scale), adds }
    }
    // SAFETY: passed on to the caller.
    unsafe { if size_of::<T>() == 4 { single(&retyped(gemm)) } else { double(&retyped(gemm)) } }
}

// These two are compiled once, and not in each user's crate.
unsafe fn single(gemm: &Gemm<f32>) {
    // SAFETY: passed on to the caller.
    unsafe { in_tiles(gemm, gemm_f32::gemm::f32::get_gemm_fn()) }
}

unsafe fn double(gemm: &Gemm<f64>) {
    // SAFETY: passed on to the caller.
    unsafe { in_tiles(gemm, gemm_f64::gemm::f64::get_gemm_fn()) }
}

unsafe fn in_tiles<T: Real>(gemm: &Gemm<T>, library: Library<T>) {
    static COSTS: [Cost; 2] = [const { Cost::new() }; 2];
    let Gemm { sides, batch, rows, columns, inner, scale, adds } = *gemm;
    let apart = sides.map(|side| side.at.step_of::<T>() / size_of::<T>());
    let [mut a, mut b, mut c] =
        [(0, rows, inner), (1, inner, columns), (2, rows, columns)].map(|(k, down, across)| {
            let strides = [down, across].map(|line| (line.strides[k] * apart[k]) as isize);
            Matrix(sides[k].at.leaf::<T>(0, sides[k].first as isize), strides)
        });
    let (mut m, mut n, k, mut order) = (rows.length, columns.length, inner.length, [0, 1, 2]);
    // The loops for thin products run along the output's rows.
    if n == 1 || m > 1 && c.1[0] < c.1[1] {
        (a, b, c, m, n, order) = (b.t(), a.t(), c.t(), n, m, [1, 0, 2]);
    }
    let (work, pitch) = ((m * n).saturating_mul(k), order.map(|side| batch.strides[side] * apart[side]));
    let is_thin = m == 1 || k <= 1 || work < SMALL;
    let most = if is_thin { [(THIN_TILE / n).max(1), THIN_TILE] } else { TILE };
    let counts = [m.div_ceil(most[0]), n.div_ceil(most[1])];
    let size = [m.div_ceil(counts[0]), n.div_ceil(counts[1]).next_multiple_of(16)];
    let counts = [m.div_ceil(size[0]), n.div_ceil(size[1])];
    let (units, matrices) = (work.max(m * n).saturating_mul(batch.length) as u64, &[a, b, c]);
    COSTS[usize::from(is_thin)].run(units, batch.length * counts[0] * counts[1], Order::Any, &|tiles| {
        for tile in tiles {
            let (row, which) = (tile / counts[1], tile / counts[1] / counts[0]);
            let (i, j) = (row % counts[0] * size[0], tile % counts[1] * size[1]);
            let [a, b, c] = [(0, i, 0), (1, 0, j), (2, i, j)].map(|(side, i, j)| {
                Matrix(matrices[side].at(i, j).wrapping_add(which * pitch[side]), matrices[side].1)
            });
            let (m, n) = (size[0].min(m - i), size[1].min(n - j));
            // SAFETY: the tile is within the matrices that the caller vouches for, and no other has its part of the output.
            unsafe {
                if is_thin {
                    thin([a, b, c], [m, k, n], scale, adds);
                } else {
                    packed(library, [a, b, c], [m, k, n], scale, adds);
                }
            }
        }
    });
}

/// Has the library multiply the transposes, so that the output's rows are its columns.
///
/// # Safety
/// The matrices have these extents, and nothing else uses the cells of `c`.
#[rustfmt::skip]
unsafe fn packed<T: Real>(library: Library<T>, [a, b, c]: [Matrix<T>; 3], [m, k, n]: [usize; 3], scale: T, adds: bool) {
    // SAFETY: passed on to the caller.
    unsafe {
        library(
            n, m, k, c.0, c.1[0], c.1[1], adds, b.0, b.1[0], b.1[1], a.0, a.1[0], a.1[1], T::ONE, scale,
            false, false, false, Parallelism::None,
        );
    }
}

/// A product with too little reuse to gain from packing. It reads the second factor along whichever axis is contiguous.
///
/// # Safety
/// As for [`packed`], and `n` is at most [`THIN_TILE`].
unsafe fn thin<T: Real>([a, b, c]: [Matrix<T>; 3], [m, k, n]: [usize; 3], scale: T, adds: bool) {
    let (mut sums, mut totals) = ([T::ZERO; THIN_TILE], [0.0; THIN_TILE]);
    let (sums, totals) = (&mut sums[..n], &mut totals[..n]);
    // SAFETY: every index is below its length, so the caller vouches for the cell.
    unsafe {
        for i in 0..m {
            if k > RUN {
                totals.fill(0.0);
                for first in (0..k).step_by(RUN) {
                    row_times(
                        Matrix(a.at(i, first), a.1),
                        Matrix(b.at(first, 0), b.1),
                        RUN.min(k - first),
                        sums,
                    );
                    totals.iter_mut().zip(&*sums).for_each(|(total, &sum)| *total += T::convert::<f64>(sum));
                }
                sums.iter_mut().zip(&*totals).for_each(|(sum, &total)| *sum = T::of_f64(total));
            } else {
                row_times(Matrix(a.at(i, 0), a.1), b, k, sums);
            }
            for (j, &sum) in sums.iter().enumerate() {
                *c.at(i, j) = if adds { *c.at(i, j) + scale * sum } else { scale * sum };
            }
        }
    }
}

/// # Safety
/// `a` has a row of `k` cells, and `b` has `k` rows with a cell for each sum.
#[inline(always)]
unsafe fn row_times<T: Real>(a: Matrix<T>, b: Matrix<T>, k: usize, sums: &mut [T]) {
    const LANES: usize = 16;
    // SAFETY: every index is below its length, so the caller vouches for the cell.
    unsafe {
        if a.1[1] == 1 && b.1[0] == 1 && k >= LANES {
            let (row, rest) = std::slice::from_raw_parts(a.0, k).as_chunks::<LANES>();
            for (j, sum) in sums.iter_mut().enumerate() {
                let (column, tail) = std::slice::from_raw_parts(b.at(0, j), k).as_chunks::<LANES>();
                let mut lanes = [T::ZERO; LANES];
                for (x, y) in row.iter().zip(column) {
                    (0..LANES).for_each(|l| lanes[l] += x[l] * y[l]);
                }
                let rest = rest.iter().zip(tail).map(|(&x, &y)| x * y);
                *sum = lanes.into_iter().chain(rest).fold(T::ZERO, |sum, term| sum + term);
            }
        } else {
            sums.fill(T::ZERO);
            for l in 0..k {
                let x = *a.at(0, l);
                sums.iter_mut().enumerate().for_each(|(j, sum)| *sum += x * *b.at(l, j));
            }
        }
    }
}
