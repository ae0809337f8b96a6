//! Locals that a parallel loop reduces into.

use fieldloom::prelude::*;

use crate::support::*;

#[kernel]
fn statistics<T: Scalar>(a: &Field<T, 1>, start: T) -> [T; 5] {
    let (mut sum, mut rest, mut low, mut high, mut high_of_odd) = (start, start, start, start, start);
    for i in a.indices() {
        sum += a[i];
        rest -= a[i];
        low = low.min(a[i]);
        high = high.max(a[i]);
        if i % 2 == 1 {
            high_of_odd = high_of_odd.max(a[i]);
        }
    }
    [sum, rest, low, high, high_of_odd]
}

#[test]
fn sums_and_extremes_start_from_the_local() {
    each_device_and_length(|on, n| {
        // With values of one sign, an idle lane that contributed a zero would show in an extreme.
        for sign in [1, -1] {
            let cells: Vec<i32> = (0..n as i32).map(|i| sign * (scrambled(i, 60) + 5)).collect();
            let start = sign * 30;
            let sum: i32 = cells.iter().sum();
            let expected = [
                start + sum,
                start - sum,
                cells.iter().copied().fold(start, i32::min),
                cells.iter().copied().fold(start, i32::max),
                cells.iter().copied().skip(1).step_by(2).fold(start, i32::max),
            ];
            assert_eq!(statistics(&on.line(&cells), start), expected);
            let floats = on.field([n], |[i]| cells[i as usize] as f32);
            assert_eq!(statistics(&floats, start as f32), expected.map(|x| x as f32));
        }
    });
}

#[test]
fn extremes_skip_nan_and_sums_keep_it() {
    each_device(|on| {
        let a = on.field([65], |[i]| if i % 16 == 0 { f32::NAN } else { i as f32 });
        let [sum, _, low, high, _] = statistics(&a, 30.0);
        assert!(sum.is_nan());
        assert_eq!((low, high), (1.0, 63.0));

        let a = on.field([LARGE], |[i]| if i == 40 { f32::INFINITY } else { 1.0 });
        assert_eq!(statistics(&a, 0.0)[..2], [f32::INFINITY, f32::NEG_INFINITY]);
    });
}

#[test]
fn an_integer_sum_wraps_on_cpu_and_panics_on_checked() {
    let cells = [i32::MAX; 33];
    each_unchecked(|on| assert_eq!(statistics(&on.line(&cells), 0)[0], i32::MAX.wrapping_mul(33)));
    assert_faults(&["overflow"], || statistics(&Target::checked().line(&cells), 0));
}

#[test]
fn a_float_sum_has_the_same_bits_on_any_thread_count() {
    let cells: Vec<f32> = (0..5 * LARGE as i32).map(|i| 1.0 / (scrambled(i, 10_000) + 1) as f32).collect();
    let exact: f64 = cells.iter().copied().map(f64::from).sum();
    each_device(|on| {
        let a = on.line(&cells);
        let [sum, ..] = same_on_any_pool(|| statistics(&a, 0.0).map(f32::to_bits));
        let sum = f64::from(f32::from_bits(sum));
        assert!((sum / exact - 1.0).abs() < 1e-5, "{sum} is far from {exact}");
    });
}

#[kernel]
fn centre(points: &mut Field<DVec2, 2>) -> (DVec2, DVec2, i64) {
    let mut sum = DVec2::ZERO;
    let mut corner = DVec2::splat(-1000.0);
    let mut steps = 0i64;
    for p in points.indices() {
        sum += points[p];
        corner = corner.max(points[p]);
        for _ in 0..p.y % 3 {
            steps += 2;
            steps -= 1;
        }
    }
    let mean = sum / (points.extent(0) * points.extent(1)) as f64;
    for p in points.indices() {
        points[p] -= mean;
    }
    (sum, corner, steps)
}

#[test]
fn vectors_reduce_and_the_next_loop_reads_the_result() {
    each_device_and_length(|on, n| {
        let mut points = on.field([3, n], |[i, j]| dvec2(f64::from(i - 5), f64::from(j)));
        let (sum, corner, steps) = centre(&mut points);
        let (count, last) = (3.0 * n as f64, n as f64 - 1.0);
        assert_eq!(sum, dvec2(-4.0 * count, last / 2.0 * count));
        assert_eq!(corner, if n == 0 { dvec2(-1000.0, -1000.0) } else { dvec2(-3.0, last) });
        assert_eq!(steps, (0..n as i64).map(|j| 3 * (j % 3)).sum::<i64>());
        assert_cells(&points, |[i, j]| dvec2(f64::from(i - 1), f64::from(j) - last / 2.0));
    });
}

#[kernel]
fn add_repeatedly(n: i32, x: f32, cell: &mut Field<f32, 0>) -> f32 {
    let mut sum = 0.0;
    for _ in 0..n {
        sum += x;
        cell[[]] += x;
    }
    sum
}

/// A running `f32` sum of ones stalls at 2^24.
#[test]
#[cfg_attr(debug_assertions, ignore = "too slow without optimisation")]
fn a_hundred_million_ones_sum_exactly() {
    each_device(|on| {
        let mut cell = on.zeros([]);
        assert_eq!(add_repeatedly(100_000_000, 1.0, &mut cell), 1e8);
        assert_eq!(cell.get([]), 1e8);
    });
}

#[test]
#[cfg_attr(debug_assertions, ignore = "too slow without optimisation")]
fn a_hundred_million_tenths_sum_to_ten_million() {
    each_device(|on| {
        let mut cell = on.zeros([]);
        let local = add_repeatedly(100_000_000, 0.1, &mut cell);
        for sum in [local, cell.get([])] {
            assert!((f64::from(sum) / 1e7 - 1.0).abs() <= 1e-6, "{sum} is far from 1e7");
        }
    });
}

#[test]
fn a_sum_into_one_cell_adds_to_what_it_held() {
    each_device_and_length(|on, n| {
        let mut cell = on.field([], |_| 3.0);
        assert_eq!(add_repeatedly(n as i32, 0.5, &mut cell), n as f32 / 2.0);
        assert_eq!(cell.get([]), 3.0 + n as f32 / 2.0);
    });
}
