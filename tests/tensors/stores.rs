use fieldloom::ndarray::Axis;
use fieldloom::prelude::*;

use crate::random::{array, assert_same, each_seed};
use crate::support::{assert_cells, each_device, each_device_and_length, fault};
use crate::views::any_slice;

#[test]
fn compound_assignments_broadcast() {
    each_seed(30, |random| {
        let shape = random.shape::<2>();
        let row = random.within::<1>(&shape);
        let ((mut a, mut x), (b, y)) = (random.operand::<i32, 2>(shape), random.operand::<i32, 1>(row));
        let (before, old) = (a.clone(), x.clone());
        a += &b;
        a *= 12;
        a -= &b;
        a /= 5;
        x = ((x + &y) * 12 - &y) / 5;
        assert_same(&a, x.view());
        assert_same(&before, old.view());
    });
}

#[test]
fn slices_are_written_and_nothing_else() {
    each_seed(80, |random| {
        let (shape, axis, dropped) =
            (random.shape::<3>().map(|length| length.max(1)), random.below(2), random.below(3));
        let ((mut a, mut x), at) = (random.operand::<i32, 3>(shape), random.below(shape[dropped]));
        let mut plane = x.index_axis_mut(Axis(dropped), at);
        let slice = any_slice(random, plane.shape()[axis]);
        let mut expected = plane.slice_axis_mut(Axis(axis), slice);
        let row = random.within::<1>(expected.shape());
        let (b, y) = random.operand::<i32, 1>(row);
        let mut plane = a.index_axis_mut(dropped as isize, at as isize - shape[dropped] as isize);
        let mut part = plane.slice_axis_mut(axis as isize, slice);
        if random.below(3) == 0 {
            part.assign(&b);
            expected.assign(&y);
        } else {
            part += &b;
            part.update(|old| old - old.slice_axis(1, fieldloom::ndarray::Slice::new(0, None, -1)));
            expected += &y;
            let mut reversed = expected.to_owned();
            reversed.invert_axis(Axis(1));
            expected -= &reversed;
        }
        assert_same(&a, x.view());
    });
}

#[test]
fn update_reads_old_values_everywhere() {
    each_seed(20, |random| {
        let [n] = random.shape();
        let (mut a, x) = random.operand::<i32, 2>([n, n]);
        a.update(|a| a - a.t() + a.sum_all() * a.sum());
        assert_eq!(array(&a), &x - &x.t() + x.sum() * x.sum());
    });
}

#[test]
fn an_update_inside_another_keeps_the_fields_apart() {
    each_device_and_length(|on, n| {
        let (mut a, mut b) = (on.field([n], |[i]| i), on.field([n], |[i]| 100 * i));
        a.update(|a| {
            b.update(|b| b + a);
            a + a
        });
        assert_cells(&a, |[i]| 2 * i);
        assert_cells(&b, |[i]| 101 * i);
    });
}

#[test]
fn a_field_in_a_placement_is_updated_beside_its_sibling() {
    each_device(|on| {
        let (mut a, mut b) = Placement::dense([40]).device(&on.device).place::<(i32, i32)>().unwrap();
        a.fill(3);
        b.fill(4);
        a.update(|a| a + &b);
        assert_eq!((a.to_vec(), sort(&b).to_vec()), (vec![7; 40], vec![4; 40]));
    });
}

#[test]
fn a_fault_leaves_the_target_usable() {
    each_device(|on| {
        let mut a = on.zeros::<i32, 2>([2, 3]);
        assert!(fault(|| a /= 0).contains("attempt to divide by zero"));
        a *= 1;
        assert_eq!((a.shape(), a.to_vec()), ([2, 3], vec![0; 6]));
    });
}
