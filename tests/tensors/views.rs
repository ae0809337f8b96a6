use fieldloom::ndarray::{Axis, Slice};
use fieldloom::prelude::*;

use crate::random::{Random, each_seed, stored};
use crate::support::{assert_cells, assert_faults, each_device, scrambled};

pub fn any_slice(random: &mut Random, length: usize) -> Slice {
    let [a, b] = [0; 2].map(|_| random.below(length + 1) as isize);
    let from_end = if a.min(b) < length as isize && random.below(2) == 0 { length as isize } else { 0 };
    Slice::new(a.min(b) - from_end, Some(a.max(b)), [1, 1, 2, -1, -3][random.below(5)])
}

#[test]
fn slices_and_permutations_agree_with_ndarray() {
    each_seed(80, |random| {
        let (shape, order, axis) = (random.shape::<3>(), random.order::<3>(), random.below(3));
        let ((a, x), slice) = (random.operand::<i32, 3>(shape), any_slice(random, shape[order[axis]]));
        let mut expected = x.permuted_axes(&order[..]);
        expected.slice_axis_inplace(Axis(axis), slice);
        expected.swap_axes(1, 2);
        // A slice of one position must stretch as an axis of length one does.
        let wide = [0, 1, 2].map(|k| if expected.shape()[k] == 1 { 35 } else { expected.shape()[k] });
        let view = a.permute(order.map(|axis| axis as isize)).slice_axis(axis as isize - 3, slice).t();
        assert_eq!(stored(random.on, view.broadcast_to(wide)), expected.broadcast(&wide[..]).unwrap());
    });
}

#[test]
fn index_axis_and_take_agree_with_ndarray() {
    each_seed(60, |random| {
        let (shape, axis, other) =
            (random.shape::<3>().map(|length| length.max(1)), random.below(3), random.below(2));
        let ((a, x), at) = (random.operand::<i32, 3>(shape), random.below(shape[axis]));
        let x = x.index_axis(Axis(axis), at);
        let picks: Vec<_> = (0..random.shape::<1>()[0]).map(|_| random.below(x.shape()[other])).collect();
        let positions = random.on.field([picks.len()], |[k]| picks[k as usize] as i32);
        let picked = a.index_axis(axis as isize, at).take(other as isize, &positions);
        assert_eq!(stored(random.on, picked), x.select(Axis(other), &picks));
    });
}

#[test]
fn reshape_keeps_row_major_order() {
    each_seed(60, |random| {
        let [i, j, k] = random.shape();
        let (a, x) = random.operand::<i32, 3>([i, j, k]);
        for shape in [[i * j, k], [i, j * k], [k * i, j], [i * j * k, 1]] {
            let expected = x.to_shape(&shape[..]).unwrap();
            assert_eq!(stored(random.on, a.reshape(shape)), expected);
            assert_eq!(stored(random.on, (-&a).reshape(shape)), -&expected);
        }
    });
}

#[test]
fn ranges_of_every_kind_name_positions() {
    each_device(|on| {
        let a = on.field([6], |[i]| i);
        macro_rules! check {
            ($($range:expr => $expected:expr),*) => { $(assert_eq!(a.slice_axis(0, $range).eval().to_vec(), $expected);)* };
        }
        check!(2..5usize => [2, 3, 4], 4.. => [4, 5], ..-4 => [0, 1], -2..=-1 => [4, 5], ..=1 => [0, 1], 3..3 => [0; 0]);
        check!((0..6).step_by(4) => [0, 4], (1..4).rev() => [3, 2, 1], (0..6).rev().step_by(2) => [5, 3, 1]);
        check!((1..).step_by(2) => [1, 3, 5], (0..=4).step_by(2) => [0, 2, 4], (0..6).step_by(4).rev() => [4, 0]);
        check!((2..2).rev() => [0; 0], (5..).step_by(3) => [5], Slice::new(1, Some(-1), 2) => [1, 3]);
    });
}

#[func]
fn wrapped(p: Coord<2>, length: i32) -> Coord<1> {
    Coord::<1>::splat((p.x + p.y) % length)
}

#[test]
fn positions_that_are_computed_are_checked() {
    each_device(|on| {
        let a = on.field([50], |[i]| scrambled(i, 100));
        let windows = |length| a.slice_axis(0, ..40).remap_with::<wrapped, _, _>([40, 3], length).eval();
        assert_cells(&windows(40), |[i, j]| scrambled((i + j) % 40, 100));
        assert_faults(&["`remap` returns the position [40], which is outside the shape [40]"], || {
            windows(41).to_vec()
        });
        let taken = || a.take(0, &on.line(&[3, -1])).eval().to_vec();
        assert_faults(&["`take` is given the position -1, but axis 0 has only 0..50"], taken);
    });
}
