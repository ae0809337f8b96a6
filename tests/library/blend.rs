//! `clamp`, `lerp` and `smoothstep`, on each shape and beside literals.

use fieldloom::math::{clamp, lerp, smoothstep};
use fieldloom::prelude::*;

use crate::everywhere;
use crate::support::assert_faults;

type Blends<T> = ([T; 4], [Vector<T, 2>; 4], Matrix<T, 1, 2>, i32);

#[func]
fn blends<T: Real>(t: T) -> Blends<T> {
    let (v, ends) = (vec2(t, -t), vec2(T::ONE, 3));
    let row = Matrix::from_cols([ends]).transpose();
    (
        [lerp(t, 8.0, 0.25), lerp(0.1, 1e9, t), smoothstep(0.0, 2.0, t), clamp(t, 0.0, 1.0)],
        [lerp(ends, -ends, t), ends.lerp(-ends, t), smoothstep(0.0, 2.0, v), clamp(v, 0.0, 1.0)],
        lerp(row, -row, t),
        clamp(t as i32, 0, 2),
    )
}

#[kernel]
fn blend_all(t: &Field<f32, 1>, out: &mut Field<Blends<f32>, 1>) {
    for i in out.indices() {
        out[i] = blends(t[i]);
    }
}

#[test]
fn blends_follow_their_formulas() {
    let ts = [-3.0f32, -0.5, 0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 4.0];
    let smooth = |x: f32| 3.0 * (x / 2.0).clamp(0.0, 1.0).powi(2) - 2.0 * (x / 2.0).clamp(0.0, 1.0).powi(3);
    everywhere(&ts, blends, blend_all, |k, ([quarter, wide, step, kept], vectors, row, whole)| {
        let t = ts[k];
        assert_eq!([quarter, step, kept], [0.75 * t + 2.0, smooth(t), t.clamp(0.0, 1.0)]);
        assert!(t != 0.0 || wide == 0.1);
        assert!(t != 1.0 || wide == 1e9);
        let line = [1.0 - 2.0 * t, 3.0 - 6.0 * t];
        let expected = [line, line, [t, -t].map(smooth), [t, -t].map(|x| x.clamp(0.0, 1.0))];
        assert_eq!(vectors.map(<[f32; 2]>::from), expected);
        assert_eq!((row.to_rows(), whole), ([line], (t as i32).clamp(0, 2)));
    });
}

#[func]
fn literal_ends(t: f32) -> f32 {
    lerp(2.0, 4.0, t) * smoothstep(0.0, 1.0, t) + clamp(t, 0.0, 0.25)
}

#[test]
fn literals_take_the_type_of_the_other_argument() {
    assert_eq!(literal_ends(0.5), 1.75);
    assert_eq!(lerp(1e9, 0.1, 1.0f32), 0.1f32);
}

#[test]
fn clamp_keeps_a_nan_and_refuses_crossed_bounds() {
    assert!(clamp(f32::NAN, 0.0, 1.0).is_nan());
    assert_faults(&["min is 2 and max is 1"], || clamp(0, 2, 1));
}
