//! The maths library beyond the conformance cases. It is in serial kernels, which compile once for each mode; that
//! its code runs on lanes is `cases`' to show.

use fieldloom::math::{lerp, sample_clamped, sample_wrapped, smoothstep};
use fieldloom::prelude::*;
use fieldloom::{DQuat, Quaternion};

use crate::agreement::{Line, assert_agreement, gradient, launch, spread};
use crate::support::Target;

#[kernel(grad, dual)]
fn methods(x: &Line, y: &mut Line) {
    let (v, w) = (dvec3(x[0], x[1], x[2]), dvec3(x[3], -x[4], x[5]));
    let (sin, cos) = v.sin_cos();
    y[0] = (sin * cos.mul_add(w, x[6])).product();
    y[1] = (w.rem_euclid(0.3 * x[6]) + v.div_euclid(0.4) * w.fract()).sum();
    y[2] = (v.log(2 + x[6]) * v.copysign(w).to_degrees().to_radians()).max_element();
    y[3] = v.clamp(0.7 * x[7], w.abs() + 0.7 * x[7]).reflect(w.normalize()).distance(v);
    y[4] = lerp(v, w, smoothstep(0.0, 3 * x[7], x[6])).min_element();
    let q = DQuat::from_axis_angle(v.normalize(), x[6]) * Quaternion::from_scaled_axis(w);
    y[5] = q.slerp(Quaternion::from_scaled_axis(v), 0.3 * x[7]).rotate(w).x;
    y[6] = Quaternion::from_matrix(q.inverse().to_matrix()).to_scaled_axis().y;
    y[7] = sample_clamped(x, Vector::from_array([5 * x[0]]))
        * sample_wrapped(x, Vector::from_array([-9 * x[1]]));
}

#[test]
fn methods_of_numbers_vectors_and_quaternions() {
    assert_agreement(&spread(8, 0.3, 1.2), launch(methods));
}

#[kernel(grad, dual)]
fn rotations_near_rest(x: &Line, y: &mut Line) {
    let turn = DQuat::from_scaled_axis(dvec3(x[0], x[1], x[2]));
    let (moved, back) =
        (turn.rotate(dvec3(1.0, 2.0, 3.0)), turn.slerp(DQuat::IDENTITY, 0.25).to_scaled_axis());
    #[serial]
    for k in 0..3 {
        y[k] = moved[k] + back[k];
    }
}

#[test]
fn rotations_are_smooth_at_the_identity() {
    assert_agreement(&[0.0; 3], launch(rotations_near_rest));
}

#[kernel(grad, dual)]
fn factors<const N: usize>(x: &Line, y: &mut Line) {
    let mut m = Matrix::<f64, N, N>::ZERO;
    #[serial]
    for [r, c] in ndrange([0..N as i32, 0..N as i32]) {
        m[[r, c]] = x[r * N as i32 + c];
    }
    let ((r, s), (u, sigma, v), (values, vectors)) = (m.polar(), m.svd(), m.sym_eigen());
    // Each column is known only up to its sign.
    y[0] = (r * m * s).sum();
    y[1] = (u * Matrix::from_diagonal(sigma.exp()) * v.transpose())[[0, 1]]
        + u[[1, 0]].powi(2) * v[[0, 1]].powi(2);
    y[2] = (vectors * Matrix::from_diagonal(values.sin()) * vectors.transpose() * m).trace();
    y[3] = (m.inverse() * m.solve(sigma)).sum();
}

#[test]
fn every_factor_of_each_decomposition() {
    assert_agreement(&[1.1, -0.4, 0.7, 0.6], launch(factors::<2>));
    assert_agreement(&[0.2, 0.9, 1.3, -0.5], launch(factors::<2>));
    assert_agreement(&[1.3, 0.2, -0.5, 0.4, -0.9, 0.1, 0.6, 0.8, 1.7], launch(factors::<3>));
}

#[test]
fn decompositions_stay_finite_where_they_have_no_derivative() {
    let on = Target::checked();
    for diagonal in [[1.0, 1.0, 1.0], [0.0, 0.0, 0.0], [2.0, 0.0, 0.0], [1.0, 1.0, -1.0], [2.0, 2.0, 1.0]] {
        let m: Vec<_> = (0..9).map(|k| if k % 4 == 0 { diagonal[k / 4] } else { 0.0 }).collect();
        let weights = [1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        let slopes = gradient(&on, &m, &weights, |x| launch(factors::<3>)(&on, x));
        assert!(slopes.iter().all(|slope| slope.abs() < 100.0), "{slopes:?} at {diagonal:?}");
    }
}

/// Rounds, and claims the slope of `scale * x * x`.
#[func(adjoint = pretend)]
fn rounded(x: f64, scale: f32, _unused: i32) -> (f64, bool) {
    ((x * scale as f64).round(), true)
}

#[func]
fn pretend(x: f64, scale: f32, _: i32, (d, _): (f64, bool)) -> (f64, f32, i32) {
    (2 * x * scale as f64 * d, (x * x * d) as f32, 0)
}

#[kernel(grad, dual)]
fn with_rule(x: &Line, y: &mut Line) {
    for i in x.indices() {
        y[i] = rounded(x[i], f32::from(2u8) * x[i] as f32, i).0;
    }
}

#[test]
fn both_modes_follow_a_rule() {
    let (x, ones) = ([0.5, -1.0, 2.0], [1.0; 3]);
    crate::support::each_device(|on| {
        let program = |x: &Line| launch(with_rule)(on, x);
        assert_eq!(gradient(on, &x, &ones, program), x.map(|x| 6.0 * x * x));
        assert_eq!(crate::agreement::tangent(on, &x, &ones, program), x.map(|x| 6.0 * x * x));
        assert_eq!(crate::agreement::curvature(on, &x, [&ones, &ones], program), x.map(|x| 12.0 * x));
    });
}
