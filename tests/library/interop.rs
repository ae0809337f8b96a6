//! Conversions to arrays, glam and nalgebra. Each is checked by meaning, since a round trip alone would hide a
//! transposition made both ways.

use fieldloom::mint::{self, IntoMint};
use fieldloom::prelude::*;
use fieldloom::{DQuat, Quat};

fn convert<A: IntoMint, B: From<A::MintType>>(value: A) -> B {
    value.into().into()
}

#[test]
fn nested_arrays_are_rows() {
    let m = Matrix::from([[1, 2, 3], [4, 5, 6]]);
    assert_eq!((m[[0, 2]], m[[1, 0]]), (3, 4));
    assert_eq!(<[[i32; 3]; 2]>::from(m), [[1, 2, 3], [4, 5, 6]]);
    assert_eq!(Quat::from([1.0, 2.0, 3.0, 4.0]), Quat { x: 1.0, y: 2.0, z: 3.0, w: 4.0 });
}

#[test]
fn glam_means_the_same() {
    let (m, v) =
        (Mat3::from_rows([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 10.0]]), vec3(1.0, -2.0, 4.0));
    let (their_m, their_v): (glam::Mat3, glam::Vec3) = (convert(m), convert(v));
    assert_eq!(their_m * their_v, glam::vec3(9.0, 18.0, 31.0));
    assert_eq!((convert(their_m), convert(their_v)), (m, v));
    assert_eq!(convert::<_, glam::IVec2>(ivec2(1, 2)), glam::ivec2(1, 2));
    assert_eq!(convert::<_, DVec4>(glam::dvec4(1.0, 2.0, 3.0, 4.0)), dvec4(1.0, 2.0, 3.0, 4.0));

    let q = Quat { x: 1.0, y: 2.0, z: 3.0, w: 4.0 };
    assert_eq!(convert::<_, glam::Quat>(q), glam::Quat::from_xyzw(1.0, 2.0, 3.0, 4.0));
    assert_eq!(convert::<_, Quat>(glam::Quat::from_xyzw(1.0, 2.0, 3.0, 4.0)), q);
}

#[test]
fn nalgebra_means_the_same() {
    let (m, their_m) = (Matrix::from([[1, 2, 3], [4, 5, 6]]), nalgebra::Matrix2x3::new(1, 2, 3, 4, 5, 6));
    assert_eq!(convert::<_, nalgebra::Matrix2x3<i32>>(m), their_m);
    assert_eq!(Matrix::from(Into::<mint::ColumnMatrix2x3<i32>>::into(their_m)), m);

    let point = nalgebra::Point3::new(1, 2, 3);
    assert_eq!(nalgebra::Point3::from(mint::Point3::from(ivec3(1, 2, 3))), point);
    assert_eq!(IVec3::from(Into::<mint::Point3<i32>>::into(point)), ivec3(1, 2, 3));

    let theirs: nalgebra::Quaternion<f64> = convert(DQuat { x: 1.0, y: 2.0, z: 3.0, w: 4.0 });
    assert_eq!([theirs.i, theirs.j, theirs.k, theirs.w], [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn row_matrices_hold_rows() {
    let m = Matrix::from([[1, 2], [3, 4], [5, 6]]);
    let rows = mint::RowMatrix3x2::from(m);
    assert_eq!((rows.x.y, rows.z.x), (2, 5));
    assert_eq!(Matrix::from(rows), m);
    assert_eq!(Mat2::from(mint::RowMatrix2::from([[1.0, 2.0], [3.0, 4.0]]))[[0, 1]], 2.0);
}
