//! Loops that the compiler or the launch reshapes, or runs without lanes, with inputs on both sides of each condition.

use fieldloom::__private::lane_count;
use fieldloom::prelude::*;

use crate::support::{
    Target, assert_cells, assert_faults, each_cpu, each_device, indices, same_on_any_pool, scrambled,
};

fn cell<const N: usize>(index: [i32; N]) -> i32 {
    scrambled(index.iter().fold(0, |n, k| 1009 * n + k), 1000)
}

/// A field of [`cell`]s whose axes are in storage as given.
fn laid_out<const N: usize>(
    on: &Target,
    offset: [i32; N],
    shape: [usize; N],
    axes: [usize; N],
) -> Field<i32, N> {
    let mut field = Field::builder(shape).offset(offset).axes(axes).device(&on.device).build().unwrap();
    indices(offset, shape).for_each(|index| field.set(index, cell(index)));
    field
}

/// What `lane_count()` gives in a loop on lanes.
fn lanes(on: &Target) -> i32 {
    match on.simd {
        Some(Simd::Avx512) if !cfg!(debug_assertions) => 32,
        Some(Simd::Avx2) if !cfg!(debug_assertions) => 16,
        _ => 1,
    }
}

#[kernel]
fn add_inside(a: &Field<i32, 2>, width: i32, out: &mut Field<i32, 2>) -> i32 {
    let mut total = 0;
    for [i, j] in out.interior(width) {
        out[[i, j]] += 2 * a[[i, j]];
        total += a[[i, j]];
    }
    total
}

#[test]
fn a_pointwise_loop_pairs_cells_by_index_however_they_lie() {
    each_device(|on| {
        let orders = [[0, 1], [1, 0]];
        for (shape, width) in
            [([50, 3], 0), ([3, 50], 0), ([37, 5], 1), ([1, 1], 0), ([0, 3], 0), ([9, 64], 0)]
        {
            for (from, to) in crate::support::pairs(&orders, &orders) {
                // The second source has more cells than the loop visits.
                for (offset, size) in [([-2, 5], shape), ([-3, 5], shape.map(|extent| extent + 1))] {
                    let (a, mut out) = (laid_out(on, offset, size, from), laid_out(on, [-2, 5], shape, to));
                    let inner = shape.map(|extent| extent - 2 * width as usize);
                    let visited: Vec<_> = indices([width - 2, width + 5], inner).collect();
                    assert_eq!(add_inside(&a, width, &mut out), visited.iter().map(|&p| cell(p)).sum());
                    let expected =
                        indices([-2, 5], shape).map(|p| cell(p) * if visited.contains(&p) { 3 } else { 1 });
                    assert_eq!(out.to_vec(), expected.collect::<Vec<_>>(), "{shape:?}, {from:?}, {to:?}");
                }
            }
        }
        // As many cells, in another shape.
        assert_faults(&["out of range"], || add_inside(&on.zeros([3, 4]), 0, &mut on.zeros([4, 3])));
    });
}

#[kernel]
fn almost_pointwise(a: &Field<i32, 2>, out: &mut Field<i32, 2>) {
    for p in out.indices() {
        out[p] = a[p] + a.extent(0);
    }
    for [i, j] in out.indices() {
        out[[i, j]] += a[[j, i]];
    }
    for p in out.indices() {
        out[p] += a[p] + p.x;
    }
    for p in out.indices() {
        out[p] += a[p] * a[[1, 2]];
    }
}

#[test]
fn any_other_use_of_the_index_or_a_field_sees_the_real_shape() {
    each_device(|on| {
        let mut out = on.zeros([7, 7]);
        almost_pointwise(&on.field([7, 7], cell), &mut out);
        assert_cells(&out, |p @ [i, j]| cell(p) * (2 + cell([1, 2])) + 7 + cell([j, i]) + i);
    });
}

#[kernel]
fn number_rows(first: i32, out: &mut Field<i32, 3>) -> i64 {
    let mut total = 0;
    for [i, j, k] in ndrange([out.range(0), (first..out.extent(1)).step_by(2), out.range(2)]) {
        out[[i, j, k]] += 1 + 10_000 * i + 100 * j + k;
        total += (i * j + k) as i64;
    }
    total
}

#[test]
fn rows_that_run_together_are_each_visited_once() {
    each_device(|on| {
        for (shape, first) in [
            ([3, 70, 3], 0),
            ([40, 3, 1], 1),
            ([2, 75, 32], 1),
            ([2, 41, 64], 0),
            ([2, 37, 33], 0),
            ([2, 39, 100], 1),
        ] {
            let (mut out, is_visited) = (on.zeros(shape), |j: i32| j >= first && (j - first) % 2 == 0);
            let terms =
                indices([0; 3], shape).filter(|p| is_visited(p[1])).map(|[i, j, k]| i64::from(i * j + k));
            assert_eq!(number_rows(first, &mut out), terms.sum());
            assert_cells(&out, |[i, j, k]| if is_visited(j) { 1 + 10_000 * i + 100 * j + k } else { 0 });
        }
    });
}

#[kernel]
fn nested(a: &Field<i32, 3>, gains: &Field<i32, 1>, from: i32, out: &mut Field<i32, 3>) -> i32 {
    let mut total = 0;
    for i in out.range(0) {
        let gain = gains[i];
        for j in 0..out.extent(1) {
            let row = i - j;
            for k in from..=out.extent(2) - 1 {
                if k % 5 == 0 {
                    continue;
                }
                out[[i, j, k]] = gain * a[[i, j, k]] + row;
                total += k;
            }
        }
    }
    total
}

#[test]
fn nested_loops_give_the_same_with_short_and_long_rows() {
    each_device(|on| {
        for (shape, from) in
            [0, 1, 11, 12, 13, 32, 75].into_iter().flat_map(|n| [([3, 4, n], 0), ([35, 1, n], 2)])
        {
            let (gains, mut out) = (on.field([shape[0]], |[i]| i + 2), on.zeros(shape));
            let is_set = |k: i32| k >= from && k % 5 != 0;
            let total = nested(&on.field(shape, cell), &gains, from, &mut out);
            assert_eq!(total, indices([0; 3], shape).map(|p| p[2]).filter(|&k| is_set(k)).sum());
            assert_cells(&out, |p @ [i, j, k]| if is_set(k) { (i + 2) * cell(p) + i - j } else { 0 });
        }
        let (a, gains) = (on.zeros([2, 2, 39]), on.zeros([2]));
        assert_faults(&["39] is out of range"], || nested(&a, &gains, 0, &mut on.zeros([2, 2, 40])));
        // What comes before an empty inner loop still runs.
        assert_faults(&["`gains`"], || nested(&a, &gains, 0, &mut on.zeros([3, 2, 0])));
    });
}

#[func]
fn level(levels: &[Field<i32, 1>], l: i32, i: i32) -> i32 {
    levels[l as usize][i]
}

/// Each inner loop has a reason to stay sequential.
#[kernel]
fn in_order(levels: &[Field<i32, 1>], out: &mut Field<i32, 2>) {
    for i in out.range(0) {
        for j in out.range(1) {
            out[[i, j]] = level(levels, j, i);
        }
    }
    for i in out.range(0) {
        for j in 1..out.extent(1) {
            out[[i, j]] += out[[i, j - 1]];
        }
    }
    for i in out.range(0) {
        let mut count = 0;
        for j in out.range(1) {
            count += 2;
            out[[i, j]] += count;
        }
    }
    for i in out.range(0) {
        for j in out.range(1) {
            if j == 14 {
                break;
            }
            out[[i, j]] += 1;
        }
    }
    for i in out.range(0) {
        for j in 0..i {
            out[[i, j]] *= 2;
        }
    }
}

#[test]
fn inner_loops_that_depend_on_their_order_keep_it() {
    each_cpu(|on| {
        let (levels, mut out) =
            ((0..20).map(|l| on.field([18], |[i]| cell([i, l]))).collect::<Vec<_>>(), on.zeros([18, 20]));
        in_order(&levels, &mut out);
        assert_cells(&out, |[i, j]| {
            let sum = (0..=j).map(|l| cell([i, l])).sum::<i32>() + 2 * (j + 1) + i32::from(j < 14);
            if j < i { 2 * sum } else { sum }
        });
    });
}

#[kernel(grad)]
fn scale_rows(a: &Field<f32, 2>, gains: &Field<f32, 1>, out: &mut Field<f32, 2>, loss: &mut Field<f32, 0>) {
    for i in a.range(0) {
        let gain = gains[i];
        for j in a.range(1) {
            out[[i, j]] = gain * a[[i, j]];
        }
    }
    for p in out.indices() {
        loss[[]] += out[p] * out[p];
    }
}

#[test]
fn reshaped_loops_have_their_derivatives() {
    each_device(|on| {
        for n in [3, 40] {
            let value = |p| (cell(p) % 7) as f32;
            let (a, gains) = (on.field([5, n], value).with_grad(), on.field([5], |[i]| i as f32).with_grad());
            let (mut out, mut loss) = (on.zeros([5, n]), on.zeros([]));
            Tape::record(|| scale_rows(&a, &gains, &mut out, &mut loss)).backward(&loss).unwrap();
            assert_cells(&a.grad(), |p| 2.0 * (p[0] * p[0]) as f32 * value(p));
            assert_cells(&gains.grad(), |[i]| {
                (0..n as i32).map(|j| 2.0 * i as f32 * value([i, j]).powi(2)).sum()
            });
        }
    });
}

#[kernel]
pub fn sum_rows(a: &Field<i32, 2>, sums: &mut Field<i32, 1>) {
    for i in sums.indices() {
        let mut sum = 0;
        for j in a.range(1) {
            sum += a[[i, j]];
        }
        sums[i] = sum;
    }
}

#[test]
fn rows_are_summed_in_either_order_of_axes() {
    each_device(|on| {
        for axes in [[0, 1], [1, 0]] {
            let mut sums = on.zeros([70]);
            sum_rows(&laid_out(on, [0; 2], [70, 45], axes), &mut sums);
            assert_cells(&sums, |[i]| (0..45).map(|j| cell([i, j])).sum());
        }
    });
}

/// Its call of a function keeps it on lanes.
#[kernel]
fn along_columns<T: Scalar>(a: &Field<T, 2>, column: i32, skip: i32, out: &mut Field<T, 2>) -> i32 {
    let mut width = 0;
    for i in out.range(0) {
        if i != skip {
            out[[i, 0]] = a[[i, column]];
            out[[i, column]] += a[[i, 0]];
        }
        width = width.max(lane_count());
    }
    width
}

fn check_columns<T: Scalar + std::fmt::Debug>(of: fn(i32) -> T) {
    each_cpu(|on| {
        for (columns, skip) in (2..=18).flat_map(|columns| [(columns, -1), (columns, 40)]) {
            let (shape, last, value) = ([75, columns], columns as i32 - 1, |p| cell(p) % 50);
            let mut out = on.field(shape, |_| of(7));
            assert_eq!(along_columns(&on.field(shape, |p| of(value(p))), last, skip, &mut out), lanes(on));
            assert_cells(&out, |[i, j]| match j {
                0 if i != skip => of(value([i, last])),
                _ if i != skip && j == last => of(7 + value([i, 0])),
                _ => of(7),
            });
        }
        let mut out = on.zeros::<T, 2>([75, 3]);
        assert_faults(&["[70, 2] is out of range"], || along_columns(&on.zeros([70, 3]), 2, -1, &mut out));
    });
}

#[test]
fn runs_along_a_column_leave_the_cells_between_alone() {
    check_columns(|n| n as f32);
    check_columns(i64::from);
    check_columns(|n| n as u8);
}

#[kernel]
fn diagonal(a: &Field<i32, 2>, picks: &Field<u8, 1>, out: &mut Field<i32, 1>) {
    for i in out.indices() {
        if i % 7 != 0 {
            out[i] = a[[i, i + 1]] + picks[3 * i - 1] as i32;
        }
    }
}

#[test]
fn diagonals_and_scattered_bytes_are_read_only_where_lanes_are_on() {
    each_device(|on| {
        let (picks, mut out) = (on.field([3 * 68], |p| cell(p) as u8), on.zeros([69]));
        diagonal(&on.field([69, 70], cell), &picks, &mut out);
        assert_cells(&out, |[i]| if i % 7 == 0 { 0 } else { cell([i, i + 1]) + cell([3 * i - 1]) % 256 });
        assert_faults(&["[68, 69] is out of range"], || diagonal(&on.zeros([69, 69]), &picks, &mut out));
    });
}

#[kernel]
fn deposit(to: &Field<i32, 1>, amounts: &Field<f32, 1>, out: &mut Field<f32, 1>) {
    for i in to.indices() {
        if i % 100 != 7 {
            out[to[i]] -= amounts[i];
        }
    }
}

#[test]
fn few_updates_of_a_large_field_arrive_in_order() {
    each_cpu(|on| {
        // Cells recur, in steps with all lanes on and with some off, and the order changes their rounding.
        let (cells, mut expected) = (1 << 19, vec![0.0; 1 << 19]);
        let (target, amount) =
            (|i| cells - 1 - 13_000 * scrambled(i, 40), |i: i32| 1.0 / (1 + scrambled(-i, 999)) as f32);
        (0..5003).filter(|i| i % 100 != 7).for_each(|i| expected[target(i) as usize] -= amount(i));
        let found = same_on_any_pool(|| {
            let mut out = on.zeros([cells as usize]);
            deposit(&on.field([5003], |[i]| target(i)), &on.field([5003], |[i]| amount(i)), &mut out);
            out.to_vec()
        });
        assert!(found == expected);
    });
}

#[kernel]
fn stamp(hole: i32, out: &mut Field<(f32, i64, u8), 2>) {
    for [i, j] in out.indices() {
        if j != hole {
            out[[i, j]] = (j as f32, (i - j) as i64, i as u8);
        }
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "only lanes store past the caches")]
fn stores_past_the_caches_reach_every_cell() {
    // Enough for two threads to stream, in rows of which only some are aligned.
    let (shape, pool) = ([2051, 4100], rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    each_cpu(|on| {
        let mut out = on.zeros(shape);
        pool.install(|| stamp(77, &mut out));
        let expected =
            |[i, j]: [i32; 2]| if j == 77 { (0.0, 0, 0) } else { (j as f32, i64::from(i - j), i as u8) };
        assert!(out.to_vec().into_iter().eq(indices([0; 2], shape).map(expected)));
    });
}
