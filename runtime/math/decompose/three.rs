//! The decompositions of 3×3 matrices, by Jacobi's plane rotations.
//!
//! Each step turns the first two axes and then renames the axes cyclically, so three equal steps make a sweep
//! over all pairs and leave the names as they were.

use super::two::direction_and_length;
use crate::func;
use crate::math::{select, vec2, vec3};
use crate::value::{Matrix, Real, Vector};

type Square<T> = Matrix<T, 3, 3>;
type Columns<T> = [Vector<T, 3>; 3];

/// Convergence is quadratic or better, and ends the sweeps well before this. They are `while` loops, because a GPU would
/// write out a `for` of constant length, and take minutes to compile it.
const MOST_SWEEPS: i32 = 10;

#[func]
pub(super) fn polar<T: Real>(m: Square<T>) -> (Square<T>, Square<T>) {
    let (u, sigma, v) = svd(m);
    let stretched = Matrix::from_cols([v.col(0) * sigma.x, v.col(1) * sigma.y, v.col(2) * sigma.z]);
    let mut s = stretched * v.transpose();
    (s[[1, 0]], s[[2, 0]], s[[2, 1]]) = (s[[0, 1]], s[[0, 2]], s[[1, 2]]);
    (u * v.transpose(), s)
}

#[func]
pub(super) fn sym_eigen<T: Real>(m: Square<T>) -> (Vector<T, 3>, Square<T>) {
    // `off[k]` couples the two axes other than `k`.
    let (diagonal, off) = (vec3(m[[0, 0]], m[[1, 1]], m[[2, 2]]), vec3(m[[1, 2]], m[[0, 2]], m[[0, 1]]));
    let unit = working_unit([diagonal, off, off]);
    let (mut diagonal, mut off, mut v) = (diagonal * (1 / unit), off * (1 / unit), axes::<T>());
    let mut sweeps = 0;
    while sweeps < MOST_SWEEPS && any_coupled(diagonal, off) {
        sweeps += 1;
        for _ in 0..3 {
            let (cos, sin, tan) = decoupling(diagonal.x, diagonal.y, off.z);
            diagonal = vec3(diagonal.y + tan * off.z, diagonal.z, diagonal.x - tan * off.z);
            off = vec3(cos * off.y - sin * off.x, 0, sin * off.y + cos * off.x);
            v = turn_and_cycle(v, cos, sin);
        }
    }
    let v = descending(-diagonal, v);
    (ascending(diagonal) * unit, Matrix::from_cols(v))
}

/// Turns the columns of `m` until they are orthogonal. Unlike the eigenvalues of `mᵀ m`, their lengths keep the
/// small singular values.
#[func]
pub(super) fn svd<T: Real>(m: Square<T>) -> (Square<T>, Vector<T, 3>, Square<T>) {
    let [x, y, z] = [m.col(0), m.col(1), m.col(2)];
    let unit = working_unit([x, y, z]);
    let (mut b, mut v) = ([x * (1 / unit), y * (1 / unit), z * (1 / unit)], axes::<T>());
    let mut sweeps = 0;
    while sweeps < MOST_SWEEPS
        && any_coupled(squares(b), vec3(b[1].dot(b[2]), b[0].dot(b[2]), b[0].dot(b[1])))
    {
        sweeps += 1;
        for _ in 0..3 {
            let (cos, sin, _) = decoupling(b[0].dot(b[0]), b[1].dot(b[1]), b[0].dot(b[1]));
            (b, v) = (turn_and_cycle(b, cos, sin), turn_and_cycle(v, cos, sin));
        }
    }
    let (b, v) = (descending(squares(b), b), descending(squares(b), v));

    // Short columns may be zero or noise, so each only picks a direction among those still free.
    let large = b[0].norm();
    let first = select(large == 0, axes::<T>()[0], b[0] / large);
    let (p, q) = perpendiculars(first);
    let (turn, middle) = direction_and_length(vec2(b[1].dot(p), b[1].dot(q)));
    let (second, third) = (turn.x * p + turn.y * q, turn.x * q - turn.y * p);
    // Rounding must not put equal values out of order.
    let (middle, small) = (middle.min(large), b[2].dot(third));
    let sigma = vec3(large, middle, small.abs().min(middle).copysign(small));
    (Matrix::from_cols([first, second, third]), sigma * unit, Matrix::from_cols(v))
}

/// A power of two, so that dividing by it is exact, which brings the largest entry near 2²⁴. Its fourth power
/// then fits an `f32`, with the most room below it for small entries. If an entry is not finite, nor is this.
#[func]
#[inline(always)]
fn working_unit<T: Real>([x, y, z]: Columns<T>) -> T {
    let shrink = 1.0 / 16_777_216.0;
    let size = (x.abs() * shrink + y.abs() * shrink + z.abs() * shrink).sum();
    T::from_bits(size.to_bits() & T::INFINITY.to_bits()).max(T::MIN_POSITIVE)
}

/// Whether the symmetric matrix `[[a, off], [off, b]]` is further from diagonal than rounding explains.
#[func]
#[inline(always)]
fn coupled<T: Real>(a: T, b: T, off: T) -> bool {
    off * off > (4 * T::EPSILON * T::EPSILON * (a * b).abs()).max(T::MIN_POSITIVE)
}

#[func]
#[inline(always)]
fn any_coupled<T: Real>(diagonal: Vector<T, 3>, off: Vector<T, 3>) -> bool {
    coupled(diagonal.y, diagonal.z, off.x)
        | coupled(diagonal.x, diagonal.z, off.y)
        | coupled(diagonal.x, diagonal.y, off.z)
}

/// The cosine, sine and tangent of the least turn that makes `[[a, off], [off, b]]` diagonal.
#[func]
#[inline(always)]
fn decoupling<T: Real>(a: T, b: T, off: T) -> (T, T, T) {
    let gap = 0.5 * (b - a);
    let tan = select(coupled(a, b, off), off / (gap + (gap * gap + off * off).sqrt().copysign(gap)), T::ZERO);
    let cos = 1 / (1 + tan * tan).sqrt();
    (cos, cos * tan, tan)
}

#[func]
#[inline(always)]
fn turn_and_cycle<T: Real>([x, y, z]: Columns<T>, cos: T, sin: T) -> Columns<T> {
    [sin * x + cos * y, z, cos * x - sin * y]
}

/// Puts the columns in descending order of their keys. Each swap negates one, which keeps the determinant.
#[func]
#[inline(always)]
fn descending<T: Real>(keys: Vector<T, 3>, [x, y, z]: Columns<T>) -> Columns<T> {
    let (high, low) = (keys.x.max(keys.y), keys.x.min(keys.y));
    let (x, y) = select(keys.x < keys.y, (y, -x), (x, y));
    let (y, z) = select(low < keys.z, (z, -y), (y, z));
    let (x, y) = select(high < keys.z, (y, -x), (x, y));
    [x, y, z]
}

#[func]
#[inline(always)]
fn ascending<T: Real>(v: Vector<T, 3>) -> Vector<T, 3> {
    let (x, y) = select(v.x > v.y, (v.y, v.x), (v.x, v.y));
    let (y, z) = select(y > v.z, (v.z, y), (y, v.z));
    select(x > y, vec3(y, x, z), vec3(x, y, z))
}

/// The other two columns of a rotation whose first is the unit vector `n`. They come from the reflection that
/// swaps `n` with the end of the x axis that is further from it.
#[func]
#[inline(always)]
fn perpendiculars<T: Real>(n: Vector<T, 3>) -> (Vector<T, 3>, Vector<T, 3>) {
    let side = T::ONE.copysign(n.x);
    let mirror = vec3(n.x + side, n.y, n.z) * (1 / (1 + n.x.abs()));
    let [_, y, z] = axes::<T>();
    (y - n.y * mirror, side * (z - n.z * mirror))
}

#[func]
#[inline(always)]
fn axes<T: Real>() -> Columns<T> {
    [vec3(T::ONE, 0, 0), vec3(0, T::ONE, 0), vec3(0, 0, T::ONE)]
}

#[func]
#[inline(always)]
fn squares<T: Real>([x, y, z]: Columns<T>) -> Vector<T, 3> {
    vec3(x.dot(x), y.dot(y), z.dot(z))
}
