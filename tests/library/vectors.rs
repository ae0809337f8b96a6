//! The geometry of vectors, and matrices that are not square.

use fieldloom::prelude::*;

use crate::everywhere;

const TARGET: Vec2 = vec2(3.0, 4.0);

#[func]
fn geometry(v: Vec2) -> ([Vec2; 4], f32) {
    let extended = Vector::<f32, 1>::splat(v.y).extend(7);
    ([v.normalize_or_zero(), v.reflect(Vec2::unit(1)), v.perp(), extended], v.distance(TARGET))
}

#[kernel]
fn geometry_all(v: &Field<Vec2, 1>, out: &mut Field<([Vec2; 4], f32), 1>) {
    for i in out.indices() {
        out[i] = geometry(v[i]);
    }
}

#[test]
fn vectors_are_measured_mirrored_and_turned() {
    let cases = [
        ([0.0, 8.0], [0.0, 1.0], 5.0),
        ([0.0, 0.0], [0.0, 0.0], 5.0),
        ([1e-30, 0.0], [0.0, 0.0], 5.0),
        ([-2.0, 0.0], [-1.0, 0.0], 41f32.sqrt()),
        ([3e30, 1.0], [0.0, 0.0], f32::INFINITY),
    ];
    everywhere(&cases.map(|case| case.0.into()), geometry, geometry_all, |k, (vectors, distance)| {
        let ([x, y], direction, expected) = cases[k];
        assert_eq!(vectors.map(<[f32; 2]>::from), [direction, [x, -y], [-y, x], [y, 7.0]]);
        assert_eq!(distance, expected);
    });
}

#[test]
fn oblong_matrices_multiply_and_come_apart() {
    let m = Matrix::from([[1, 2, 3], [4, 5, 6]]);
    assert_eq!((m * m.transpose()).to_rows(), [[14, 32], [32, 77]]);
    assert_eq!(m * const { ivec3(1, 0, -1) }, ivec2(-2, -2));
    assert_eq!((m.row(1), m.col(2), m.sum(), m.max_element()), (ivec3(4, 5, 6), ivec2(3, 6), 21, 6));
    assert_eq!((m - Matrix::<i32, 2, 3>::splat(1)).to_rows(), [[0, 1, 2], [3, 4, 5]]);
    assert_eq!(ivec4(1, 2, 3, 4).outer(Vector::from([2])).to_rows(), [[2], [4], [6], [8]]);
}
