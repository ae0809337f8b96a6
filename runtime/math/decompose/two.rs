//! The decompositions of 2×2 matrices, all in closed form.

use crate::func;
use crate::math::vec2;
use crate::value::{Matrix, Real, Vector};

type Square<T> = Matrix<T, 2, 2>;

#[func]
#[inline(always)]
pub(super) fn polar<T: Real>(m: Square<T>) -> (Square<T>, Square<T>) {
    // Halving first keeps the sums finite.
    let half = 0.5 * m;
    let (direction, _) = direction_and_length(vec2(half[[0, 0]] + half[[1, 1]], half[[1, 0]] - half[[0, 1]]));
    let r = rotation(direction);
    let mut s = r.transpose() * m;
    s[[1, 0]] = s[[0, 1]];
    (r, s)
}

#[func]
#[inline(always)]
pub(super) fn sym_eigen<T: Real>(m: Square<T>) -> (Vector<T, 2>, Square<T>) {
    let (values, major) = principal_axis(m);
    (vec2(values.y, values.x), rotation(vec2(major.y, -major.x)))
}

#[func]
#[inline(always)]
pub(super) fn svd<T: Real>(m: Square<T>) -> (Square<T>, Vector<T, 2>, Square<T>) {
    let (r, s) = polar(m);
    let (values, major) = principal_axis(s);
    let (large, v) = (values.x, rotation(major));
    // `values.y` is a difference, in which a small singular value would drown. The determinant keeps it.
    let small = (m.row(0) / if large == 0 { T::ONE } else { large }).cross(m.row(1));
    (r * v, vec2(large, small.abs().min(large).copysign(small)), v)
}

/// The rotation by the angle of the unit vector `direction`.
#[func]
fn rotation<T: Real>(direction: Vector<T, 2>) -> Matrix<T, 2, 2> {
    Matrix::from_rows([[direction.x, -direction.y], [direction.y, direction.x]])
}

/// The direction and length of `v`; the zero vector points along x. Scaling first keeps the squares from
/// overflowing or vanishing.
#[func]
#[inline(always)]
pub(super) fn direction_and_length<T: Real>(v: Vector<T, 2>) -> (Vector<T, 2>, T) {
    let scale = v.abs().max_element();
    let scaled = if v == Vector::ZERO { vec2(T::ONE, T::ZERO) } else { v / scale };
    let length = scaled.norm();
    (scaled * (1 / length), scale * length)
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
