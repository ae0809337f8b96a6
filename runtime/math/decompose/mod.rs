//! The polar, eigenvalue and singular value decompositions. Each size has its own module, with one function
//! for each.

mod rules;
mod three;
mod two;

use crate::func;
use crate::value::{Matrix, Real, Vector};

#[func]
impl<T: Real, const N: usize> Matrix<T, N, N> {
    /// Returns `(r, s)` with `self == r * s`, where `r` is the nearest rotation and `s` is symmetric.
    /// If `self` reflects, `s` has a negative eigenvalue. The matrix is 2×2 or 3×3.
    #[func(adjoint = rules::polar)]
    pub fn polar(self) -> (Self, Self) {
        const { assert!(N == 2 || N == 3, "`polar` needs a 2x2 or 3x3 matrix") };
        if N == 2 {
            let (r, s) = two::polar(same_matrix(self));
            (same_matrix(r), same_matrix(s))
        } else {
            let (r, s) = three::polar(same_matrix(self));
            (same_matrix(r), same_matrix(s))
        }
    }

    /// Returns the eigenvalues of a symmetric 2×2 or 3×3 matrix in ascending order, and a rotation whose
    /// columns are their eigenvectors. It reads only the diagonal and the entries above it.
    #[func(adjoint = rules::sym_eigen)]
    pub fn sym_eigen(self) -> (Vector<T, N>, Self) {
        const { assert!(N == 2 || N == 3, "`sym_eigen` needs a 2x2 or 3x3 matrix") };
        if N == 2 {
            let (values, vectors) = two::sym_eigen(same_matrix(self));
            (same_vector(values), same_matrix(vectors))
        } else {
            let (values, vectors) = three::sym_eigen(same_matrix(self));
            (same_vector(values), same_matrix(vectors))
        }
    }

    /// Returns `(u, sigma, v)` with `self == u * Matrix::from_diagonal(sigma) * v.transpose()`.
    ///
    /// `u` and `v` are rotations. `sigma` has the largest value first, and its last carries the sign of the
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
    ///
    /// The matrix is 2×2 or 3×3. Any other size does not compile:
    ///
    /// ```compile_fail,E0080
    /// fieldloom::Mat4::IDENTITY.svd();
    /// ```
    #[func(adjoint = rules::svd)]
    pub fn svd(self) -> (Self, Vector<T, N>, Self) {
        const { assert!(N == 2 || N == 3, "`svd` needs a 2x2 or 3x3 matrix") };
        if N == 2 {
            let (u, sigma, v) = two::svd(same_matrix(self));
            (same_matrix(u), same_vector(sigma), same_matrix(v))
        } else {
            let (u, sigma, v) = three::svd(same_matrix(self));
            (same_matrix(u), same_vector(sigma), same_matrix(v))
        }
    }
}

/// Renames a size, in a branch that runs only if `FROM == TO`.
#[func]
#[inline(always)]
fn same_vector<T: Real, const FROM: usize, const TO: usize>(v: Vector<T, FROM>) -> Vector<T, TO> {
    let mut same = Vector::<T, TO>::ZERO;
    if FROM == TO {
        #[unroll]
        for k in 0..TO {
            same[k] = v[k];
        }
    }
    same
}

/// Renames a size, in a branch that runs only if `FROM == TO`.
#[func]
#[inline(always)]
fn same_matrix<T: Real, const FROM: usize, const TO: usize>(m: Matrix<T, FROM, FROM>) -> Matrix<T, TO, TO> {
    let mut same = Matrix::<T, TO, TO>::ZERO;
    if FROM == TO {
        #[unroll]
        for r in 0..TO {
            #[unroll]
            for c in 0..TO {
                same[[r, c]] = m[[r, c]];
            }
        }
    }
    same
}
