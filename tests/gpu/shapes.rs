//! The programs that only a large launch gets: batches, many groups, and a copy of a small field for each group.

use fieldloom::prelude::*;

use crate::support::{assert_cells, assert_faults, scrambled};

const MANY: usize = 1_300_021;

#[kernel]
fn number<const N: usize>(out: &mut Field<i32, N>) {
    for p in out.indices() {
        let mut code = 1;
        for axis in 0..N {
            code = code * 7 + p[axis];
        }
        out[p] += code;
    }
}

#[test]
fn every_iteration_of_a_large_grid_runs_once() {
    fn check<const N: usize>(on: &crate::support::Target, shape: [usize; N]) {
        let mut out = on.zeros(shape);
        number(&mut out);
        assert_cells(&out, |index| index.into_iter().fold(1, |code, at| code * 7 + at));
    }
    let on = gpu!();
    check(&on, [MANY]);
    check(&on, [1021, 1283]);
    check(&on, [433_337, 3]);
    check(&on, [3, 5, 2, 7, 11, 13]);
}

#[kernel]
fn add_tenths(count: i64, cell: &mut Field<f32, 0>) -> f32 {
    let mut sum = 0.0f32;
    for _ in 0..count {
        cell[[]] += 0.1;
        sum += 0.1;
    }
    sum
}

#[test]
fn a_long_sum_keeps_its_digits() {
    let (mut cell, count) = (gpu!().zeros([]), 30_000_000);
    for sum in [add_tenths(count, &mut cell), cell.get([])] {
        assert!((f64::from(sum) / (count as f64 * f64::from(0.1f32)) - 1.0).abs() < 1e-6, "{sum}");
    }
}

#[kernel]
fn tally(keys: &Field<i32, 1>, counts: &mut Field<i32, 1>, weights: &mut Field<f32, 1>) {
    for i in keys.indices() {
        counts[keys[i]] += 1;
        weights[keys[i] / 2] -= 0.5;
    }
}

#[test]
fn a_histogram_loses_no_update() {
    let on = gpu!();
    let (mut keys, mut expected) = (on.field([MANY], |[i]| scrambled(i, 100)), [0; 100]);
    keys.to_vec().into_iter().for_each(|key| expected[key as usize] += 1);
    let (mut counts, mut weights) = (on.zeros([100]), on.zeros([50]));
    let sources = Device::sources(|| tally(&keys, &mut counts, &mut weights));
    assert!(sources[0].contains("copy"), "the groups have no copies");
    assert_eq!(counts.to_vec(), expected);
    assert_cells(&weights, |[k]| -0.5 * (expected[2 * k as usize] + expected[2 * k as usize + 1]) as f32);
    keys.set([777_777], 100);
    assert_faults(&["index [100]", "`counts`"], || tally(&keys, &mut counts, &mut weights));
}
