//! Building matrices, and what those of any size offer.

use crate::func;
use crate::value::{Element, Integer, Matrix, Real, Scalar, Vector};

#[func]
impl<T: Scalar, const R: usize, const C: usize> Matrix<T, R, C> {
    /// Zero in every entry.
    pub const ZERO: Self = Element::ZERO;

    /// Builds a matrix from its rows.
    pub fn from_rows(rows: [[T; C]; R]) -> Self {
        let mut m = Self::ZERO;
        for r in 0..R {
            for c in 0..C {
                m[[r, c]] = rows[r][c];
            }
        }
        m
    }

    /// Builds a matrix from its columns.
    pub fn from_cols(columns: [Vector<T, R>; C]) -> Self {
        let mut m = Self::ZERO;
        for r in 0..R {
            for c in 0..C {
                m[[r, c]] = columns[c][r];
            }
        }
        m
    }

    /// Builds a matrix with `value` in every entry.
    pub fn splat(value: T) -> Self {
        Self::from_rows([[value; C]; R])
    }

    /// Returns the rows.
    pub fn to_rows(self) -> [[T; C]; R] {
        let mut rows = [[T::ZERO; C]; R];
        for r in 0..R {
            for c in 0..C {
                rows[r][c] = self[[r, c]];
            }
        }
        rows
    }

    pub(super) fn row_vectors(self) -> [Vector<T, C>; R] {
        let mut rows = [Vector::<T, C>::ZERO; R];
        for r in 0..R {
            for c in 0..C {
                rows[r][c] = self[[r, c]];
            }
        }
        rows
    }

    /// Returns row `r`.
    // Left to itself, LLVM sees the code for an index that differs between lanes, and does not inline this.
    #[inline(always)]
    pub fn row<K: Integer>(self, r: K) -> Vector<T, C> {
        let rows = self.row_vectors();
        rows[r]
    }

    /// Returns column `c`.
    #[inline(always)]
    pub fn col<K: Integer>(self, c: K) -> Vector<T, R> {
        let columns = self.transpose().row_vectors();
        columns[c]
    }

    /// Swaps rows and columns.
    pub fn transpose(self) -> Matrix<T, C, R> {
        let mut m = Matrix::<T, C, R>::ZERO;
        for r in 0..R {
            for c in 0..C {
                m[[c, r]] = self[[r, c]];
            }
        }
        m
    }

    /// Returns the sum of the entries.
    pub fn sum(self) -> T {
        (self * Vector::<T, C>::ONE).sum()
    }

    /// Returns the greatest entry.
    pub fn max_element(self) -> T {
        let mut greatest = self.row(0);
        for r in 1..R {
            greatest = greatest.max(self.row(r));
        }
        greatest.max_element()
    }

    /// Returns the least entry.
    pub fn min_element(self) -> T {
        let mut least = self.row(0);
        for r in 1..R {
            least = least.min(self.row(r));
        }
        least.min_element()
    }

    /// Returns the sum of the squares of the entries.
    pub fn norm_squared(self) -> T {
        let mut sum = self.row(0).norm_squared();
        for r in 1..R {
            sum += self.row(r).norm_squared();
        }
        sum
    }
}

#[func]
impl<T: Real, const R: usize, const C: usize> Matrix<T, R, C> {
    /// Returns the Frobenius norm.
    pub fn norm(self) -> T {
        self.norm_squared().sqrt()
    }
}

#[func]
impl<T: Scalar, const N: usize> Matrix<T, N, N> {
    /// One on the diagonal and zero elsewhere.
    pub const IDENTITY: Self = {
        let (mut items, mut k) = ([[T::ZERO; N]; N], 0);
        while k < N {
            items[k][k] = T::ONE;
            k += 1;
        }
        Matrix { items }
    };

    /// Builds a matrix that is zero off its diagonal.
    pub fn from_diagonal(diagonal: Vector<T, N>) -> Self {
        let mut m = Self::ZERO;
        for k in 0..N {
            m[[k, k]] = diagonal[k];
        }
        m
    }

    /// Returns the diagonal.
    pub fn diagonal(self) -> Vector<T, N> {
        let mut diagonal = Vector::<T, N>::ZERO;
        for k in 0..N {
            diagonal[k] = self[[k, k]];
        }
        diagonal
    }

    /// Returns the sum of the diagonal.
    pub fn trace(self) -> T {
        self.diagonal().sum()
    }
}
