//! Programs that lanes take a shorter way through, with inputs on both sides of each way's condition.

use fieldloom::prelude::*;

use crate::support::{
    LARGE, assert_cells, assert_faults, each_cpu, each_device, each_device_and_length, scrambled,
};

#[kernel]
fn divide_all<T: fieldloom::Integer>(a: &Field<T, 1>, by: T, out: &mut Field<(T, T), 1>) {
    for i in a.indices() {
        out[i] = (a[i] / by, a[i] % by);
    }
}

macro_rules! check_division {
    ($($t:ty),*) => { $(
        each_device(|on| {
            // The first 64 are below twice the divisor 40, and the rest are of any size and sign.
            let value = |i: i32| if i < 64 { i as $t } else { <$t>::MAX.wrapping_mul(i as $t) >> (i % 7) };
            let (a, mut out) = (on.field([200], |[i]| value(i)), on.zeros([200]));
            for by in [1, 2, 40, 64, <$t>::MAX / 2 + 1, <$t>::MAX, (-4i8) as $t] {
                divide_all(&a, by, &mut out);
                assert_cells(&out, |[i]| (value(i) / by, value(i) % by));
            }
        });
    )* };
}

#[test]
fn powers_of_two_and_small_dividends_divide_as_any_other() {
    check_division!(i8, i32, u32, i64);
}

macro_rules! check_wide_division {
    ($($t:ty),*) => { $(
        each_cpu(|on| {
            for by in [3, 10, 1_000_000_007, (1 << 32) + 1, <$t>::MAX / 3, <$t>::MAX - 1, <$t>::MAX] {
                // On both sides of multiples of the divisor, up to both ends of the type.
                let multiples = [0, by, <$t>::MAX / by * by, <$t>::MIN / by * by, <$t>::MAX / by / 2 * by];
                let near = |x: $t| [x.wrapping_sub(1), x, x.wrapping_add(1), x.wrapping_neg()];
                let values: Vec<$t> = multiples.into_iter().chain([<$t>::MIN, <$t>::MAX]).flat_map(near).collect();
                let mut out = on.zeros([values.len()]);
                divide_all(&on.line(&values), by, &mut out);
                assert_cells(&out, |[i]| (values[i as usize] / by, values[i as usize] % by));
            }
        });
    )* };
}

#[test]
fn wide_numbers_divide_exactly_by_one_divisor() {
    check_wide_division!(i64, u64);
}

const SHIFTS: [[i32; 2]; 6] = [[0, 1], [1, 2], [-1, 3], [2, 5], [-2, 7], [17, 11]];

#[kernel]
fn wrap_and_clamp(a: &Field<i32, 1>, picks: &Field<i32, 1>, out: &mut Field<i32, 1>) {
    let n = a.extent(0);
    for i in a.indices() {
        let mut sum = SHIFTS[picks[i]][1];
        for k in 0..6 {
            let j = i + SHIFTS[k][0];
            sum += SHIFTS[k][1] * (a[j.rem_euclid(n)] - 3 * a[j.clamp(0, n - 1)]);
        }
        out[i] = sum;
    }
}

#[test]
fn tables_and_indices_that_are_runs_except_at_the_edges() {
    each_device_and_length(|on, n| {
        let (cell, pick, last) = (|i: i32| scrambled(i, 1000), |i: i32| scrambled(i, 6), n as i32 - 1);
        let mut out = on.zeros([n]);
        wrap_and_clamp(&on.field([n], |[i]| cell(i)), &on.field([n], |[i]| pick(i)), &mut out);
        assert_cells(&out, |[i]| {
            let term = |[shift, weight]: [i32; 2]| {
                weight * (cell((i + shift).rem_euclid(last + 1)) - 3 * cell((i + shift).clamp(0, last)))
            };
            SHIFTS[pick(i) as usize][1] + SHIFTS.map(term).iter().sum::<i32>()
        });
    });
    each_device(|on| {
        let (picks, mut out) = (on.field([40], |[i]| if i == 37 { 6 } else { 0 }), on.zeros([40]));
        let message = "index 6 is out of range for `SHIFTS`, whose bounds are 0..6";
        assert_faults(&[message], || wrap_and_clamp(&on.zeros([40]), &picks, &mut out));
    });
}

#[kernel]
fn vote(keys: &Field<i32, 1>, net: &mut Field<i16, 1>, latest: &mut Field<i32, 1>) {
    for i in keys.indices() {
        net[keys[i]] += 2;
        net[(keys[i] + 1) % 100] -= 1;
        latest[keys[i]].atomic_max(i);
    }
}

#[test]
fn batched_updates_of_a_small_field_all_arrive() {
    each_device(|on| {
        let (mut net, mut latest) = (on.zeros([100]), on.zeros([100]));
        vote(&on.field([LARGE], |[i]| scrambled(i, 100)), &mut net, &mut latest);
        let (mut expected_net, mut expected_latest) = ([0i16; 100], [0; 100]);
        for i in 0..LARGE as i32 {
            let key = scrambled(i, 100) as usize;
            expected_net[key] += 2;
            expected_net[(key + 1) % 100] -= 1;
            expected_latest[key] = i;
        }
        assert_eq!((net.to_vec(), latest.to_vec()), (expected_net.to_vec(), expected_latest.to_vec()));
    });
}

#[kernel]
fn differences(a: &Field<i32, 1>, out: &mut Field<i32, 1>) {
    for i in a.interior(1) {
        out[i] = (a[i + 1] - a[i - 1]).wrapping_add(i);
    }
}

#[test]
fn runs_far_from_index_zero_reach_the_same_cells() {
    each_device(|on| {
        for first in [i32::MIN, -(1 << 29) - 100, -100, (1 << 29) - 100, i32::MAX - 200] {
            let (mut a, mut out) = (on.zeros_at([first], [200]), on.zeros_at([first], [200]));
            (0..200).for_each(|k| a.set([first + k], k * k));
            differences(&a, &mut out);
            let expected = (0..200).map(|k| if k % 199 == 0 { 0 } else { (first + k).wrapping_add(4 * k) });
            assert_eq!(out.to_vec(), expected.collect::<Vec<_>>(), "from {first}");
        }
    });
}
