//! Determinants, inverses and decompositions of 2×2 matrices, all in closed form.

use super::vec2;
use crate::func;
use crate::value::{Matrix, Real, Scalar, Vector};

/// The rotation by the angle of the unit vector `direction`.
#[func]
fn rotation<T: Real>(direction: Vector<T, 2>) -> Matrix<T, 2, 2> {
    Matrix::from_rows([[direction.x, -direction.y], [direction.y, direction.x]])
}

/// The direction and length of `v`; the zero vector points along x. Scaling first keeps the squares from
/// overflowing or vanishing.
#[func]
#[inline(always)]
fn direction_and_length<T: Real>(v: Vector<T, 2>) -> (Vector<T, 2>, T) {
    let scale = v.abs().max_element();
    let scaled = if scale == 0 { vec2(T::ONE, T::ZERO) } else { v / scale };
    let length = scaled.norm();
    (scaled * (1 / length), scale * length)
}

#[func]
impl<T: Scalar> Matrix<T, 2, 2> {
    /// Returns the determinant.
    pub fn determinant(self) -> T {
        self.row(0).cross(self.row(1))
    }
}

#[func]
impl<T: Real> Matrix<T, 2, 2> {
    /// Returns the inverse. A singular matrix gives infinities or NaNs.
    pub fn inverse(self) -> Self {
        Self::from_rows([[self[[1, 1]], -self[[0, 1]]], [-self[[1, 0]], self[[0, 0]]]]) / self.determinant()
    }

    /// Returns the `x` with `self * x == b`. A singular matrix gives infinities or NaNs.
    pub fn solve(self, b: Vector<T, 2>) -> Vector<T, 2> {
        vec2(b.cross(self.col(1)), self.col(0).cross(b)) / self.determinant()
    }

    /// Returns `(r, s)` with `self == r * s`, where `r` is the nearest rotation and `s` is symmetric.
    /// If `self` reflects, `s` has a negative eigenvalue.
    pub fn polar(self) -> (Self, Self) {
        let (direction, _) = direction_and_length(vec2(self.trace(), self[[1, 0]] - self[[0, 1]]));
        let r = rotation(direction);
        let mut s = r.transpose() * self;
        s[[1, 0]] = s[[0, 1]];
        (r, s)
    }

    /// Returns the eigenvalues of a symmetric matrix in ascending order, and a rotation whose columns are
    /// their eigenvectors. It reads only the diagonal and the entry above it.
    pub fn sym_eigen(self) -> (Vector<T, 2>, Self) {
        let (values, major) = principal_axis(self);
        (vec2(values.y, values.x), rotation(vec2(major.y, -major.x)))
    }

    /// Returns `(u, sigma, v)` with `self == u * Matrix::from_diagonal(sigma) * v.transpose()`.
    ///
    /// `u` and `v` are rotations. `sigma` has the larger value first, and its last carries the sign of the
    /// determinant.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let m = DMat2::from_rows([[0.0, 2.0], [3.0, 0.0]]);
    /// let (u, sigma, v) = m.svd();
    /// assert_eq!(sigma, dvec2(3.0, -2.0));
    /// assert!((u * Matrix::from_diagonal(sigma) * v.transpose() - m).norm() < 1e-15);
    /// ```
    pub fn svd(self) -> (Self, Vector<T, 2>, Self) {
        let (r, s) = self.polar();
        let (sigma, major) = principal_axis(s);
        let v = rotation(major);
        (r * v, sigma, v)
    }
}

/// The eigenvalues of a symmetric matrix, the greater first, and the greater one's unit eigenvector.
#[func]
#[inline(always)]
fn principal_axis<T: Real>(m: Matrix<T, 2, 2>) -> (Vector<T, 2>, Vector<T, 2>) {
    let (a, d) = (0.5 * m[[0, 0]], 0.5 * m[[1, 1]]);
    // This points along twice the eigenvector's angle. Each way of halving it is stable on its own side.
    let (twice, radius) = direction_and_length(vec2(a - d, m[[0, 1]]));
    let half = if twice.x >= 0 { vec2(1 + twice.x, twice.y) } else { vec2(twice.y, 1 - twice.x) };
    (vec2(a + d + radius, a + d - radius), half.normalize())
}
