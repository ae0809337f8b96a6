//! Arithmetic on arrays of `f64` that owes nothing to the library.

use std::array::from_fn;
use std::fmt::Debug;

use fieldloom::prelude::*;

use crate::support::scrambled;

pub type Square<const N: usize> = [[f64; N]; N];

pub trait Float: Real + Into<f64> {
    const NAME: &str;
    fn narrow(x: f64) -> Self;
}

impl Float for f32 {
    const NAME: &str = "f32";
    fn narrow(x: f64) -> Self {
        x as f32
    }
}

impl Float for f64 {
    const NAME: &str = "f64";
    fn narrow(x: f64) -> Self {
        x
    }
}

pub fn narrow<T: Float, const N: usize>(m: Square<N>) -> Matrix<T, N, N> {
    m.map(|row| row.map(T::narrow)).into()
}

pub fn widen<T: Float, const N: usize>(m: Matrix<T, N, N>) -> Square<N> {
    <[[T; N]; N]>::from(m).map(|row| row.map(Into::into))
}

pub fn components<T: Float, const N: usize>(v: Vector<T, N>) -> [f64; N] {
    <[T; N]>::from(v).map(Into::into)
}

pub fn diagonal<const N: usize>(values: [f64; N]) -> Square<N> {
    from_fn(|r| from_fn(|c| if r == c { values[r] } else { 0.0 }))
}

pub fn product<const N: usize>(a: Square<N>, b: Square<N>) -> Square<N> {
    from_fn(|r| from_fn(|c| (0..N).map(|k| a[r][k] * b[k][c]).sum()))
}

pub fn applied<const N: usize>(a: Square<N>, v: [f64; N]) -> [f64; N] {
    a.map(|row| (0..N).map(|k| row[k] * v[k]).sum())
}

pub fn transposed<const N: usize>(a: Square<N>) -> Square<N> {
    from_fn(|r| from_fn(|c| a[c][r]))
}

/// `left * diag(values) * rightᵀ`
pub fn recomposed<const N: usize>(left: Square<N>, values: [f64; N], right: Square<N>) -> Square<N> {
    product(product(left, diagonal(values)), transposed(right))
}

/// Laplace's expansion.
pub fn determinant<const N: usize>(a: Square<N>) -> f64 {
    fn expand<const N: usize>(rows: &[[f64; N]], columns: &[usize]) -> f64 {
        let Some((top, rest)) = rows.split_first() else { return 1.0 };
        let term = |k: usize| top[columns[k]] * expand(rest, &[&columns[..k], &columns[k + 1..]].concat());
        (0..columns.len()).map(|k| if k % 2 == 0 { term(k) } else { -term(k) }).sum()
    }
    expand(&a, &from_fn::<_, N, _>(|k| k))
}

pub fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |size, x| size.max(x.abs()))
}

/// Numbers in `[-1, 1)` that depend only on `seed`.
pub fn noise<const N: usize>(seed: i32) -> [f64; N] {
    from_fn(|k| f64::from(scrambled(seed * 16 + k as i32, 1 << 30)) / f64::from(1 << 29) - 1.0)
}

/// A rotation that depends only on `seed`: one turn in each plane.
pub fn rotation<const N: usize>(seed: i32) -> Square<N> {
    let planes = (0..N).flat_map(|p| (0..p).map(move |q| (p, q)));
    planes.zip(noise::<6>(seed)).fold(diagonal([1.0; N]), |so_far, ((p, q), angle)| {
        let ((sin, cos), mut turn) = ((angle * std::f64::consts::PI).sin_cos(), diagonal([1.0; N]));
        (turn[p][p], turn[p][q], turn[q][p], turn[q][q]) = (cos, -sin, sin, cos);
        product(so_far, turn)
    })
}

/// A NaN is near nothing.
#[track_caller]
pub fn assert_near(what: &str, of: impl Debug, actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    let near = actual.iter().zip(expected).all(|(a, e)| (a - e).abs() <= tolerance);
    assert!(near, "{what} of {of:?} is {actual:?}, not within {tolerance:e} of {expected:?}");
}
