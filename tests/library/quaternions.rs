//! Quaternions, against glam.

use fieldloom::prelude::*;
use fieldloom::{DQuat, Quat, Quaternion};

use crate::everywhere;
use crate::plain::*;
use crate::support::each_device;

/// Two rotations, a vector and a number.
type Inputs<T> = ([Quaternion<T>; 2], Vector<T, 3>, T);
type Results<T> = ([Quaternion<T>; 11], [Vector<T, 3>; 2], Matrix<T, 3, 3>);

#[func]
fn results<T: Real>(([q, r], v, t): Inputs<T>) -> Results<T> {
    let (long, mut chained) = (3 * q, q);
    chained *= r;
    chained += q * r;
    let quaternions = [
        q * r,
        r - q * r + chained / 2,
        -q + r * t,
        long.inverse(),
        long.normalize().conjugate(),
        Quaternion::from_axis_angle(r.rotate(Vector::unit(0)), t),
        Quaternion::from_scaled_axis(v),
        q.slerp(r, t),
        q.nlerp(r, t),
        Quaternion::<T>::IDENTITY * q.dot(r),
        Quaternion::from_matrix(q.to_matrix()),
    ];
    (quaternions, [q.rotate(v), q.to_scaled_axis()], q.to_matrix())
}

#[kernel]
fn results_all(inputs: &Field<Inputs<f32>, 1>, out: &mut Field<Results<f32>, 1>) {
    for i in out.indices() {
        out[i] = results(inputs[i]);
    }
}

fn inputs<T: Float>() -> Vec<Inputs<T>> {
    let unit = |parts| glam::DQuat::from_array(parts).normalize();
    let ours = |q: glam::DQuat| Quaternion::from(q.to_array().map(T::narrow));
    let case = |seed: i32| {
        // Turns of every size, down to those on each side of where a series takes over, and none.
        let size = [3.0, 1.0, 1e-2, 1e-3, 1e-4, 1e-7, 1e-9, 0.0][seed as usize % 8];
        let v = noise(seed).map(|x| x * size);
        let turn = glam::DQuat::from_scaled_axis(v.into());
        let q = match seed % 7 {
            0 => turn,
            1 => -turn,
            // Nearly half a turn about an axis, where the trace says least.
            2 => unit(std::array::from_fn(|k| if k == seed as usize % 3 { 1.0 } else { 1e-3 })),
            _ => unit(noise(!seed)),
        };
        let r = if seed % 3 == 0 { -(q * turn) } else { q * turn };
        ([q, r].map(ours), v.map(T::narrow).into(), T::narrow(noise::<4>(seed)[3].abs()))
    };
    (0..400).map(case).collect()
}

fn check<T: Float>(input: Inputs<T>, (quaternions, [rotated, scaled_axis], matrix): Results<T>) {
    let theirs = |q: Quaternion<T>| glam::DQuat::from_array(<[T; 4]>::from(q).map(Into::into));
    let ([q, r], v, t) = (input.0.map(theirs), glam::DVec3::from(components(input.1)), input.2.into());
    let near = |what: &str, actual: &[f64], expected: &[f64], size: f64| {
        assert_near(what, input, actual, expected, 8.0 * T::EPSILON.into() * size);
    };
    // glam's own `to_scaled_axis` and `slerp` cut corners at small angles.
    let logarithm = |q: glam::DQuat| {
        let (q, sine) = (if q.w < 0.0 { -q } else { q }, q.xyz().length());
        if sine == 0.0 { q.xyz() } else { q.xyz() * (2.0 * sine.atan2(q.w) / sine) }
    };
    let expected = [
        q * r,
        r,
        r * t - q,
        q.conjugate() / 3.0,
        q.conjugate(),
        glam::DQuat::from_axis_angle(r * glam::DVec3::X, t),
        glam::DQuat::from_scaled_axis(v),
        q * glam::DQuat::from_scaled_axis(logarithm(q.conjugate() * r) * t),
        q.lerp(r, t),
        glam::DQuat::IDENTITY * q.dot(r),
        q * q.dot(theirs(quaternions[10])).signum(),
    ];
    for (k, (actual, expected)) in quaternions.into_iter().zip(expected).enumerate() {
        near(&format!("quaternion {k}"), &theirs(actual).to_array(), &expected.to_array(), 1.0);
    }
    near(
        "the small turn",
        &theirs(quaternions[6]).xyz().to_array(),
        &expected[6].xyz().to_array(),
        v.length(),
    );
    near("the rotated vector", &components(rotated), &(q * v).to_array(), v.length());
    near("the scaled axis", &components(scaled_axis), &logarithm(q).to_array(), logarithm(q).length());
    near(
        "the matrix",
        transposed(widen(matrix)).as_flattened(),
        &glam::DMat3::from_quat(q).to_cols_array(),
        1.0,
    );
}

#[test]
fn results_match_glam() {
    let narrow = inputs::<f32>();
    everywhere(&narrow, results, results_all, |k, results| check(narrow[k], results));
    inputs::<f64>().into_iter().for_each(|input| check(input, results(input)));
}

#[test]
fn host_operators_follow_hamilton() {
    let [i, j, k, one] = diagonal([1.0; 4]).map(DQuat::from);
    assert_eq!([i * j, j * k, k * i, j * i, i * j * k], [k, i, j, -k, -one]);
    let mut q = 2.0 * i + j * 3.0 - one / 2.0;
    q *= k;
    assert_eq!(q.cast::<f32>(), Quat { x: 3.0, y: -2.0, z: -0.5, w: 0.0 });
    assert_eq!(DQuat::default(), one);
}

#[kernel]
fn accumulate(turns: &mut Field<Quat, 1>, by: Quat) -> Quat {
    let mut total = Quat::ZERO;
    for i in turns.indices() {
        turns[i].w += i as f32;
        turns[i] *= by;
        total += turns[i];
    }
    total
}

#[test]
fn cells_are_updated_and_reduced() {
    each_device(|on| {
        let i = Quat::from([1.0, 0.0, 0.0, 0.0]);
        let mut turns = on.line(&[Quat::from([0.0, 1.0, 0.0, 0.0]); 41]);
        assert_eq!(accumulate(&mut turns, i), Quat::from([820.0, 0.0, -41.0, 0.0]));
        assert_eq!(turns.get([7]), Quat::from([7.0, 0.0, -1.0, 0.0]));
    });
}
