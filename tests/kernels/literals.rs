//! A literal takes the type of what it meets, and is never rounded through a narrower one.

use fieldloom::prelude::*;

use crate::support::*;

#[kernel]
fn generic_literals<T: Real>(a: &Field<T, 1>, n: i32, out: &mut Field<[T; 8], 1>) {
    for i in a.indices() {
        let x = a[i];
        let h = 0.1;
        out[i] = [x * 2 + 1, 0.5 * x, 1 - x, x * 0.1, h, (1.0 / 3.0) as T, n as T, x.max(3) / -4];
    }
}

#[test]
fn literals_take_the_generic_type() {
    each_device_and_length(|on, n| {
        let mut single = on.zeros([n]);
        generic_literals(&on.field([n], |[i]| i as f32), 7, &mut single);
        assert_cells(&single, |[i]| {
            let x = i as f32;
            [x * 2.0 + 1.0, 0.5 * x, 1.0 - x, x * 0.1, 0.1, 1.0 / 3.0, 7.0, x.max(3.0) / -4.0]
        });

        let mut double = on.zeros([n]);
        generic_literals(&on.field([n], |[i]| f64::from(i)), 7, &mut double);
        assert_cells(&double, |[i]| {
            let x = f64::from(i);
            [x * 2.0 + 1.0, 0.5 * x, 1.0 - x, x * 0.1, 0.1, 1.0 / 3.0, 7.0, x.max(3.0) / -4.0]
        });
    });
}

const GRAVITY: f32 = 9.5;

#[kernel]
fn concrete_literals(
    a: &Field<f32, 1>,
    floats: &mut Field<([f32; 4], [f64; 3]), 1>,
    integers: &mut Field<(u64, i64, i8, i32), 1>,
) {
    const STEP: i32 = 3;
    for i in a.indices() {
        let x = a[i];
        let free = 0.1;
        // The comparison holds in `f64`, and fails in `f32`, where the sum rounds to 1.
        let wide = if 1.0 + 1e-12 > 1.0 { 1.0 } else { 0.0 };
        let singles = [x * 2 + 1, (vec2(x, 1.0) * 2).sum(), GRAVITY - x, x * std::f32::consts::PI];
        floats[i] = (singles, [(x as f64) * 0.1, free as f64, wide]);
        integers[i] = (0xffff_ffff_ffff_ffff - i as u64, i as i64 + 5_000_000_000, -128, 7 / 2 * i + STEP);
    }
}

#[test]
fn literals_and_consts_take_concrete_types() {
    each_device_and_length(|on, n| {
        let (mut floats, mut integers) = (on.zeros([n]), on.zeros([n]));
        concrete_literals(&on.field([n], |[i]| i as f32), &mut floats, &mut integers);
        assert_cells(&floats, |[i]| {
            let x = i as f32;
            (
                [x * 2.0 + 1.0, x * 2.0 + 2.0, 9.5 - x, x * std::f32::consts::PI],
                [f64::from(x) * 0.1, 0.1, 1.0],
            )
        });
        assert_cells(&integers, |[i]| (u64::MAX - i as u64, i64::from(i) + 5_000_000_000, -128, 3 * i + 3));
    });
}
