use fieldloom::ndarray::Axis;
use fieldloom::prelude::*;

use crate::random::{assert_same, each_seed};
use crate::support::{LARGE, assert_cells, each_device, same_on_any_pool_of, scrambled};

fn first_greatest<'a>(cells: impl IntoIterator<Item = &'a i32>) -> usize {
    cells.into_iter().enumerate().min_by_key(|&(_, x)| -x).unwrap().0
}

#[test]
fn reductions_of_expressions_agree_with_ndarray() {
    each_seed(60, |random| {
        let (shape, axis) = (random.shape::<3>(), random.below(3));
        let (a, x) = random.operand::<i32, 3>(shape);
        let (a, x, along) = (&a * 3, x * 3, axis as isize);
        assert_same(&a.sum_axis(along).eval(), x.sum_axis(Axis(axis)).view());
        assert_eq!((a.sum(), a.sum_all().eval().get([])), (x.sum(), x.sum()));
        let mut sums = x.clone();
        sums.accumulate_axis_inplace(Axis(axis), |&before, cell| *cell += before);
        assert_same(&a.cumsum(along).eval(), sums.view());
        if shape[axis] > 0 {
            assert_same(
                &a.min_axis(along).eval(),
                x.fold_axis(Axis(axis), i32::MAX, |&a, &b| a.min(b)).view(),
            );
            assert_same(
                &a.argmax_axis(along).eval(),
                x.map_axis(Axis(axis), |line| first_greatest(line) as i32).view(),
            );
        }
        if !x.is_empty() {
            assert_eq!((a.min(), a.argmax()), (*x.iter().min().unwrap(), first_greatest(&x)));
        }
    });
}

#[func]
fn then(first: IVec2, second: IVec2) -> IVec2 {
    ivec2(first.x * second.x % 1009, (first.y * second.x + second.y) % 1009)
}

#[test]
fn long_lines_take_several_passes() {
    each_device(|on| {
        let a = on.field([LARGE, 1, 2], |[i, _, j]| scrambled(2 * i + j, 5000));
        let (cells, a) = (a.to_vec(), &a * 3);
        assert_eq!(a.argmax(), first_greatest(&cells));
        let least = |j: usize| 3 * cells.iter().skip(j).step_by(2).min().unwrap();
        assert_eq!(a.min_axis(0).eval().to_vec(), [least(0), least(1)]);

        // Composing affine maps does not commute.
        let maps = on.field([LARGE], |[i]| ivec2(1 + scrambled(i, 1000), i % 7));
        let mut expected = maps.to_vec();
        (1..LARGE).for_each(|k| expected[k] = then(expected[k - 1], expected[k]));
        assert_cells(&maps.scan::<then>(0).eval(), |[i]| expected[i as usize]);
    });
}

#[test]
fn float_sums_are_accurate_and_repeat() {
    each_device(|on| {
        let a = on.field([LARGE], |[i]| vec2(0.1, scrambled(i, 1000) as f32 / 7.0));
        let expected = a.to_vec().iter().fold(DVec2::ZERO, |sum, v| sum + v.cast::<f64>()) / LARGE as f64;
        for mean in same_on_any_pool_of(on, || [a.mean(), a.mean_all().eval().get([])]) {
            assert!((mean.cast::<f64>() / expected - 1.0).norm() < 2e-6, "{mean:?} is not {expected:?}");
        }
    });
}

#[test]
fn values_on_the_host_follow_numpy() {
    each_device(|on| {
        let (a, empty) = (on.line(&[2.0, f32::NAN, -1.0, f32::NAN]), on.zeros::<f32, 1>([0]));
        assert!(a.max().is_nan() && empty.mean().is_nan());
        assert_eq!(
            (a.argmin(), empty.sum(), empty.prod(), on.line(&[2.0f32, -3.0]).prod()),
            (1, 0.0, 1.0, -6.0)
        );
    });
}
