//! Determinants, inverses and linear systems.

use super::{Linear, select, vec3};
use crate::func;
use crate::value::{Matrix, Real, Scalar, Vector};

#[func]
impl<T: Scalar, const N: usize> Matrix<T, N, N> {
    /// Returns the determinant of a matrix from 1×1 to 4×4. It is exact for signed integers that do not
    /// overflow.
    ///
    /// A larger matrix does not compile:
    ///
    /// ```compile_fail,E0080
    /// fieldloom::Matrix::<f32, 5, 5>::IDENTITY.determinant();
    /// ```
    pub fn determinant(self) -> T {
        const { assert!(1 <= N && N <= 4, "`determinant` needs a matrix from 1x1 to 4x4") };
        // A polynomial, unlike a product of pivots, has the right derivative at a singular matrix too.
        if N == 1 {
            self[[0, 0]]
        } else if N == 2 {
            minor(self, 0, 0, 1)
        } else if N == 3 {
            vec3(self[[0, 0]], self[[0, 1]], self[[0, 2]]).dot(vec3(
                minor(self, 1, 1, 2),
                minor(self, 1, 2, 0),
                minor(self, 1, 0, 1),
            ))
        } else {
            complementary(self, [0, 1, 2, 3])
                + complementary(self, [0, 2, 3, 1])
                + complementary(self, [0, 3, 1, 2])
        }
    }
}

/// The determinant of columns `left` and `right` in rows `top` and `top + 1`.
#[func]
#[inline(always)]
fn minor<T: Scalar, const N: usize>(m: Matrix<T, N, N>, top: i32, left: i32, right: i32) -> T {
    m[[top, left]] * m[[top + 1, right]] - m[[top, right]] * m[[top + 1, left]]
}

/// The two terms of a 4×4 determinant that pair the columns in this way. The permutation is even.
#[func]
#[inline(always)]
fn complementary<T: Scalar, const N: usize>(m: Matrix<T, N, N>, [a, b, c, d]: [i32; 4]) -> T {
    minor(m, 0, a, b) * minor(m, 2, c, d) + minor(m, 0, c, d) * minor(m, 2, a, b)
}

#[func]
impl<T: Real, const N: usize> Matrix<T, N, N> {
    /// Returns the inverse. A singular matrix gives infinities, NaNs or, through rounding, huge entries.
    #[func(adjoint = inverse_adjoint)]
    pub fn inverse(self) -> Self {
        Self::from_cols(eliminate(self.row_vectors(), Self::IDENTITY.row_vectors())).transpose()
    }

    /// Returns the `x` with `self * x == b`. A singular matrix gives infinities, NaNs or, through rounding,
    /// huge components.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let m = Mat2::from_rows([[0.0, 2.0], [4.0, 1.0]]);
    /// assert_eq!(m.solve(vec2(6.0, 7.0)), vec2(1.0, 3.0));
    /// ```
    #[func(adjoint = solve_adjoint)]
    pub fn solve(self, b: Vector<T, N>) -> Vector<T, N> {
        Vector::from_array(eliminate(self.row_vectors(), b.to_array()))
    }
}

#[func]
fn inverse_adjoint<T: Real, const N: usize>(m: Matrix<T, N, N>, d: Matrix<T, N, N>) -> Matrix<T, N, N> {
    let turned = m.inverse().transpose();
    -(turned * d * turned)
}

#[func]
fn solve_adjoint<T: Real, const N: usize>(
    m: Matrix<T, N, N>,
    b: Vector<T, N>,
    d: Vector<T, N>,
) -> (Matrix<T, N, N>, Vector<T, N>) {
    let db = m.transpose().solve(d);
    (-db.outer(m.solve(b)), db)
}

/// Swaps rows `k` and `r` if that gives a larger pivot.
#[func]
#[inline(always)]
fn pivot<T: Real, B: Linear<T>, const N: usize>(a: &mut [Vector<T, N>; N], b: &mut [B; N], k: i32, r: i32) {
    let larger = a[r][k].abs() > a[k][k].abs();
    (a[k], a[r]) = (select(larger, a[r], a[k]), select(larger, a[k], a[r]));
    (b[k], b[r]) = (select(larger, b[r], b[k]), select(larger, b[k], b[r]));
}

/// Subtracts the multiple of row `k` that clears column `k` of row `r`.
#[func]
#[inline(always)]
fn clear<T: Real, B: Linear<T>, const N: usize>(a: &mut [Vector<T, N>; N], b: &mut [B; N], k: i32, r: i32) {
    let factor = a[r][k] / a[k][k];
    a[r] -= a[k] * factor;
    b[r] -= b[k] * factor;
}

/// Each list gives a row and the rows after it. Up to 4×4 the steps are written out, since LLVM folds the
/// counters of nested loops too late to keep the rows in registers.
macro_rules! elimination {
    (down $($k:literal [$($r:literal)*])* up $($j:literal [$($c:literal)*])*) => {
        /// Solves `a * x == b`, all given by rows, by Gaussian elimination with partial pivoting. Cramer's rule is
        /// shorter, but its products overflow long before the answer does, and it can lose twice as many digits.
        #[func]
        #[inline(always)]
        fn eliminate<T: Real, B: Linear<T>, const N: usize>(mut a: [Vector<T, N>; N], mut b: [B; N]) -> [B; N] {
            if N <= 4 {
                $(
                    $(if N > $r { pivot(&mut a, &mut b, $k, $r) })*
                    $(if N > $r { clear(&mut a, &mut b, $k, $r) })*
                )*
                $(if N > $j {
                    $(if N > $c { b[$j] -= b[$c] * a[$j][$c] })*
                    b[$j] = b[$j] / a[$j][$j];
                })*
            } else {
                for k in 0..N as i32 {
                    for r in k + 1..N as i32 {
                        pivot(&mut a, &mut b, k, r);
                    }
                    for r in k + 1..N as i32 {
                        clear(&mut a, &mut b, k, r);
                    }
                }
                for j in (0..N).rev() {
                    for c in j + 1..N {
                        b[j] -= b[c] * a[j][c];
                    }
                    b[j] = b[j] / a[j][j];
                }
            }
            b
        }
    };
}
elimination!(down 0 [1 2 3] 1 [2 3] 2 [3] up 3 [] 2 [3] 1 [2 3] 0 [1 2 3]);
