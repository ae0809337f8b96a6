//! The adjoints of the decompositions. Differentiating their iterations would fail at the identity, where a
//! simulation starts.

use crate::math::{select, vec3};
use crate::value::{Matrix, Real, Vector};
use crate::{detach, func};

/// `1 / x`, or zero where `x` is lost in the rounding of numbers as large as `scale`.
#[func]
#[inline(always)]
fn reciprocal<T: Real>(x: T, scale: T) -> T {
    select(x.abs() > 4 * T::EPSILON * scale, 1 / x, T::ZERO)
}

/// A sum whose terms cancel leaves their rounding, which a small gap between two values would magnify.
#[func]
#[inline(always)]
fn denoised<T: Real>(sum: T, scale: T) -> T {
    sum - detach(select(sum.abs() < 8 * T::EPSILON * scale, sum, T::ZERO))
}

#[func]
pub(super) fn polar<T: Real, const N: usize>(
    m: Matrix<T, N, N>,
    (dr, ds): (Matrix<T, N, N>, Matrix<T, N, N>),
) -> Matrix<T, N, N> {
    let ((r, s), symmetric) = (m.polar(), 0.5 * (ds + ds.transpose()));
    let turn = r.transpose() * dr - symmetric * s;
    let (k, scale) = (turn - turn.transpose(), detach(s.abs().max_element()));
    // `x` is below the diagonal of the skew matrix that solves `x * s + s * x == k`.
    let mut x = Matrix::<T, N, N>::ZERO;
    if N == 2 {
        x[[1, 0]] = k[[1, 0]] * reciprocal(s.trace(), scale);
    } else {
        let unit = reciprocal(scale, T::ZERO);
        let g = (Matrix::<T, N, N>::IDENTITY * s.trace() - s) * unit;
        let (a, b) = (vec3(g[[0, 0]], g[[0, 1]], g[[0, 2]]), vec3(g[[1, 0]], g[[1, 1]], g[[1, 2]]));
        let c = vec3(g[[2, 0]], g[[2, 1]], g[[2, 2]]);
        let axis = vec3(k[[2, 1]], k[[0, 2]], k[[1, 0]]) * unit * reciprocal(a.dot(b.cross(c)), T::ONE);
        (x[[2, 1]], x[[2, 0]], x[[1, 0]]) =
            (b.cross(c).dot(axis), -c.cross(a).dot(axis), a.cross(b).dot(axis));
    }
    r * (x - x.transpose() + symmetric)
}

#[func]
pub(super) fn sym_eigen<T: Real, const N: usize>(
    m: Matrix<T, N, N>,
    (d, dv): (Vector<T, N>, Matrix<T, N, N>),
) -> Matrix<T, N, N> {
    let (values, v) = m.sym_eigen();
    let (p, mut g) = (v.transpose() * dv, Matrix::from_diagonal(d));
    let (noise, scale) = (p.abs().max_element(), values.abs().max_element());
    for i in 0..N {
        for j in 0..i {
            g[[i, j]] = denoised(p[[i, j]] - p[[j, i]], noise) * reciprocal(values[j] - values[i], scale);
        }
    }
    // An entry above the diagonal stands for its mirror image too.
    let (whole, mut upper) = (v * g * v.transpose(), Matrix::<T, N, N>::ZERO);
    for i in 0..N {
        for j in 0..N {
            upper[[i.min(j), i.max(j)]] += whole[[i, j]];
        }
    }
    upper
}

#[func]
pub(super) fn svd<T: Real, const N: usize>(
    m: Matrix<T, N, N>,
    (du, d, dv): (Matrix<T, N, N>, Vector<T, N>, Matrix<T, N, N>),
) -> Matrix<T, N, N> {
    let (u, sigma, v) = m.svd();
    let (p, q, mut g) = (u.transpose() * du, v.transpose() * dv, Matrix::from_diagonal(d));
    let noise = p.abs().max_element() + q.abs().max_element();
    for i in 0..N {
        for j in 0..i {
            let (a, b) = (p[[i, j]] - p[[j, i]], q[[i, j]] - q[[j, i]]);
            let together = 0.5 * denoised(a + b, noise) * reciprocal(sigma[j] - sigma[i], sigma[0]);
            let apart = 0.5 * denoised(a - b, noise) * reciprocal(sigma[j] + sigma[i], sigma[0]);
            (g[[i, j]], g[[j, i]]) = (together + apart, together - apart);
        }
    }
    u * g * v.transpose()
}
