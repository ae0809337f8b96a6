//! Type and const parameters, lists of fields and type aliases.

use fieldloom::prelude::*;

use crate::support::*;

#[kernel]
fn inc<T: Scalar, const N: usize>(a: &mut Field<T, N>, b: T) {
    for p in a.indices() {
        a[p] += b;
    }
}

#[kernel]
fn inc_after_scalar<T: Scalar, const N: usize>(z: T, a: &mut Field<T, N>, b: T) {
    for p in a.indices() {
        a[p] += b + z;
    }
}

#[test]
fn one_kernel_serves_integer_and_float_fields() {
    each_device_and_length(|on, n| {
        let mut x = on.zeros::<i32, 1>([n]);
        let mut y = on.zeros::<f32, 1>([n]);
        inc(&mut x, 1);
        inc(&mut y, 2.0);
        assert_cells(&x, |_| 1);
        assert_cells(&y, |_| 2.0);

        inc_after_scalar(10, &mut x, 1);
        assert_cells(&x, |_| 12);
    });
}

#[func]
fn sample<T: Element>(levels: &[Field<T, 2>], l: usize, p: Coord<2>) -> T {
    levels[l][p]
}

#[kernel]
fn copy_level<T: Element>(levels: &[Field<T, 2>], l: usize, out: &mut Field<T, 2>) {
    for p in out.indices() {
        out[p] = sample(levels, l, p);
    }
}

#[kernel]
fn copy_const_level<T: Element, const L: usize>(levels: &[Field<T, 2>], out: &mut Field<T, 2>) {
    for p in out.indices() {
        out[p] = sample(levels, L, p);
    }
}

#[func]
fn sample_one<T: Element>(level: &Field<T, 2>, p: Coord<2>) -> T {
    level[p]
}

#[kernel]
fn copy_one<T: Element>(level: &Field<T, 2>, out: &mut Field<T, 2>) {
    for p in out.indices() {
        out[p] = sample_one(level, p);
    }
}

fn label(l: usize, [i, j]: [i32; 2]) -> f32 {
    (l as i32 * 1000 + i * 16 + j) as f32
}

fn three_levels(on: &Target) -> Vec<Field<f32, 2>> {
    (0..3).map(|l| on.field([16, 16], |p| label(l, p))).collect()
}

#[test]
fn a_func_samples_the_level_named_by_an_argument() {
    each_device(|on| {
        let levels = three_levels(on);
        let mut out = on.zeros::<f32, 2>([16, 16]);
        for l in 0..3 {
            copy_level(&levels, l, &mut out);
            assert_cells(&out, |p| label(l, p));
        }
        assert_eq!(sample(&levels, 1, ivec2(2, 3)), label(1, [2, 3]));
        assert_faults(&["copy_level", "levels", "out of range"], || copy_level(&levels, 3, &mut out));
    });
}

#[test]
fn a_func_samples_the_level_named_by_a_const_parameter() {
    each_device(|on| {
        let levels = three_levels(on);
        let mut out = on.zeros::<f32, 2>([16, 16]);
        copy_const_level::<f32, 0>(&levels, &mut out);
        assert_cells(&out, |p| label(0, p));
        copy_const_level::<f32, 2>(&levels, &mut out);
        assert_cells(&out, |p| label(2, p));
    });
}

#[test]
fn a_func_samples_a_single_field() {
    each_device(|on| {
        let mut out = on.zeros::<f32, 2>([16, 16]);
        for (l, level) in three_levels(on).iter().enumerate() {
            copy_one(level, &mut out);
            assert_cells(&out, |p| label(l, p));
        }
    });
}

type Grid = Field<f32, 2>;
type Pyramid = [Grid];
type Weight = f32;

#[kernel]
fn flatten<const AVERAGE: bool>(levels: &Pyramid, weight: Weight, out: &mut Grid) {
    for p in out.indices() {
        let mut sum: Weight = 0.0;
        for l in 0..levels.len() {
            sum += levels[l][p];
        }
        if AVERAGE {
            sum /= levels.len() as Weight;
        }
        out[p] = weight * sum;
    }
}

#[test]
fn aliases_hide_fields_and_lists_and_a_flag_picks_the_code() {
    each_device(|on| {
        let levels = three_levels(on);
        let mut out = on.zeros([16, 16]);
        flatten::<true>(&levels, 2.0, &mut out);
        assert_cells(&out, |p| 2.0 * label(1, p));
        flatten::<false>(&levels, 2.0, &mut out);
        assert_cells(&out, |p| 6.0 * label(1, p));
        flatten::<false>(&[], 2.0, &mut out);
        assert_cells(&out, |_| 0.0);
    });
}
