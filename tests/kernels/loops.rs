//! Each form of loop visits exactly its indices, once.

use fieldloom::prelude::*;

use crate::support::*;

#[kernel]
fn add_into<const N: usize>(a: &Field<i32, N>, out: &mut Field<i32, N>) {
    for p in a.indices() {
        out[p] += a[p];
    }
}

fn check_visits<const N: usize>(on: &Target, shape: [usize; N]) {
    for offset in [[0; N], std::array::from_fn(|axis| 3 * axis as i32 - 8)] {
        let mut a = on.zeros_at(offset, shape);
        for (number, index) in (1..).zip(indices(offset, shape)) {
            a.set(index, number);
        }
        let mut out = on.zeros_at(offset, shape);
        add_into(&a, &mut out);
        assert!(out.to_vec().into_iter().eq(1..=a.len() as i32), "shape {shape:?} at {offset:?}");
    }
}

#[test]
fn indices_cover_every_rank_with_and_without_offsets() {
    each_device(|on| check_visits(on, []));
    each_device_and_length(|on, n| {
        check_visits(on, [n]);
        check_visits(on, [2, n]);
        check_visits(on, [n, 2]);
        let n = n.min(100);
        check_visits(on, [3, n, 5]);
        check_visits(on, [2, 1, 3, n]);
        check_visits(on, [n, 2, 1, 2, 3]);
        check_visits(on, [2, 1, 2, 3, 2, n]);
    });
}

#[test]
fn fields_of_different_bounds_meet_by_index() {
    each_device(|on| {
        let mut a = on.zeros_at([1, 2], [3, 33]);
        a.fill(7);
        let mut out = on.zeros([5, 40]);
        add_into(&a, &mut out);
        assert_cells(&out, |[i, j]| if (1..4).contains(&i) && (2..35).contains(&j) { 7 } else { 0 });
    });
}

#[kernel]
fn describe(a: &mut Field<(IVec3, IVec3, bool), 3>) {
    for p in a.indices() {
        let [i, j, k] = p;
        a[[i, j, k]] = (p, ivec3(a.extent(0), j - i, p.z + p[0]), a.contains(p + ivec3(1, -1, 1)));
    }
}

#[test]
fn a_coordinate_is_a_vector_and_includes_the_offset() {
    each_device(|on| {
        for n in [0, 1, 17, 33] {
            let (offset, shape) = ([-1, 5, -20], [2, 3, n]);
            let mut a = on.zeros_at(offset, shape);
            describe(&mut a);
            let expected = indices(offset, shape).map(|[i, j, k]| {
                (ivec3(i, j, k), ivec3(2, j - i, k + i), i < 0 && j > 5 && k < n as i32 - 21)
            });
            assert_eq!(a.to_vec(), Vec::from_iter(expected));
        }
    });
}

#[kernel]
fn mark_regions(a: &mut Field<i32, 2>, width: i32) {
    for p in a.interior(width) {
        a[p] += 1;
    }
    for j in a.range(1) {
        for i in a.range(0) {
            a[[i, j]] += 10;
        }
    }
}

#[test]
fn interior_and_range_follow_the_offset() {
    each_device_and_length(|on, n| {
        let (offset, shape) = ([-2, 7], [5, n]);
        for width in [0, 1, 2, 3] {
            let mut a = on.zeros_at(offset, shape);
            mark_regions(&mut a, width);
            let inside =
                |[i, j]: [i32; 2]| (width..5 - width).contains(&i) && (width..n as i32 - width).contains(&j);
            assert!(
                a.to_vec().into_iter().eq(indices([0, 0], shape).map(|p| 10 + i32::from(inside(p)))),
                "width {width}"
            );
        }
    });
}

#[kernel]
fn relax(u: &Field<f32, 2>, next: &mut Field<f32, 2>) -> f32 {
    let mut change = 0.0;
    for [i, j] in u.interior(1) {
        let v = 0.25 * (u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]]);
        next[[i, j]] = v;
        change += (v - u[[i, j]]).abs();
    }
    change
}

#[test]
fn a_stencil_reads_its_neighbours() {
    // Small whole numbers keep the sum exact in any order.
    let u = |i, j| scrambled(j * 4 + i, 4) as f32;
    let mean = |i, j| 0.25 * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1));
    each_device_and_length(|on, n| {
        let mut next = on.field([4, n + 2], |_| -1.0);
        let change = relax(&on.field([4, n + 2], |[i, j]| u(i, j)), &mut next);
        assert_cells(&next, |[i, j]| {
            if (1..=2).contains(&i) && (1..=n as i32).contains(&j) { mean(i, j) } else { -1.0 }
        });
        assert_eq!(change, indices([1, 1], [2, n]).map(|[i, j]| (mean(i, j) - u(i, j)).abs()).sum::<f32>());
    });
}

/// Counts visits relative to `base`, because no field reaches the ends of `i32`.
#[kernel]
fn count_visits(lo: i32, hi: i32, step: usize, base: i32, visits: &mut Field<[i32; 4], 1>) {
    for i in lo..hi {
        visits[i - base][0] += 1;
    }
    for i in lo..=hi {
        visits[i - base][1] += 1;
    }
    for i in (lo..hi).step_by(step) {
        visits[i - base][2] += 1;
    }
    #[serial]
    for i in (lo..=hi).step_by(step) {
        visits[i - base][3] += 1;
    }
}

fn check_ranges(on: &Target, lo: i32, hi: i32) {
    let base = lo.min(hi);
    for step in [1, 3, 40] {
        let mut visits = on.zeros([lo.abs_diff(hi) as usize + 2]);
        count_visits(lo, hi, step, base, &mut visits);
        assert_cells(&visits, |[k]| {
            let (i, lo, hi) = (i64::from(base) + i64::from(k), i64::from(lo), i64::from(hi));
            let (open, closed, on_step) =
                ((lo..hi).contains(&i), (lo..=hi).contains(&i), (i - lo) % step as i64 == 0);
            [open, closed, open && on_step, closed && on_step].map(i32::from)
        });
    }
}

#[test]
fn ranges_visit_what_they_do_in_rust() {
    each_device_and_length(|on, n| check_ranges(on, -5, n as i32 - 5));
}

#[test]
fn reversed_ranges_do_nothing() {
    each_device(|on| {
        check_ranges(on, 1, 0);
        check_ranges(on, 40, -40);
        let mut visits = on.zeros([1]);
        count_visits(i32::MAX, i32::MIN, 1, 0, &mut visits);
        assert_cells(&visits, |_| [0; 4]);
    });
}

#[test]
fn ranges_at_the_ends_of_i32_neither_wrap_nor_hang() {
    each_device(|on| {
        for n in [0, 1, 15, 16, 31, 32, 33, 100] {
            check_ranges(on, i32::MAX - n, i32::MAX);
            check_ranges(on, i32::MIN, i32::MIN + n);
        }
    });
}

#[test]
fn a_step_of_zero_panics() {
    each_device(|on| assert_faults(&["step"], || count_visits(0, 4, 0, 0, &mut on.zeros([5]))));
}

#[kernel]
fn mark_box(a: &mut Field<i32, 2>, lo: IVec2, hi: IVec2) {
    for [i, j] in ndrange([lo.x..hi.x, lo.y..hi.y]) {
        a[[i, j]] += 1;
        for q in ndrange([0..2, -1..j % 3]) {
            a[[i, j]] = a[[i, j]] * 2 + q.x - q.y;
        }
    }
}

#[test]
fn ndrange_is_parallel_outside_and_row_major_inside() {
    let marked =
        |j: i32| indices([0, -1], [2, (j % 3 + 1) as usize]).fold(1, |code, [x, y]| code * 2 + x - y);
    each_device_and_length(|on, n| {
        let end = n as i32 + 2;
        let mut a = on.zeros([4, n + 3]);
        mark_box(&mut a, ivec2(1, 2), ivec2(3, end));
        // Two reversed axes must not multiply into a positive count.
        mark_box(&mut a, ivec2(3, end), ivec2(1, 0));
        assert_cells(&a, |[i, j]| if (1..3).contains(&i) && (2..end).contains(&j) { marked(j) } else { 0 });
    });
}

#[kernel]
fn scan_both_ways(forward: &mut Field<i32, 1>, backward: &mut Field<i32, 1>) -> i32 {
    #[serial]
    for i in 1..forward.extent(0) {
        forward[i] += forward[i - 1];
    }
    #[serial]
    for i in (1..backward.extent(0)).rev() {
        backward[i - 1] += backward[i];
    }
    let mut found = -1;
    #[serial]
    for i in forward.indices() {
        if forward[i] > 20 {
            found = i;
            break;
        }
    }
    found
}

#[test]
fn serial_loops_carry_values_and_break() {
    each_device_and_length(|on, n| {
        let (mut forward, mut backward) = (on.field([n], |_| 1), on.field([n], |_| 1));
        assert_eq!(scan_both_ways(&mut forward, &mut backward), if n > 20 { 20 } else { -1 });
        assert_cells(&forward, |[i]| i + 1);
        assert_cells(&backward, |[i]| n as i32 - i);
    });
}

#[kernel]
fn unrolled(a: &mut Field<i32, 1>) {
    #[unroll]
    for pass in 1..3 {
        for i in a.indices() {
            let mut digits = a[i];
            #[unroll]
            for k in 0..4 {
                if k == i % 5 {
                    continue;
                }
                if k > i % 7 {
                    break;
                }
                digits = digits * 5 + k * pass;
            }
            a[i] = digits;
        }
    }
}

#[test]
fn unrolling_keeps_order_break_and_continue() {
    each_device_and_length(|on, n| {
        let mut a = on.field([n], |_| 1);
        unrolled(&mut a);
        assert_cells(&a, |[i]| {
            let pass = |digits, pass| {
                (0..4).filter(|&k| k != i % 5 && k <= i % 7).fold(digits, |d, k| d * 5 + k * pass)
            };
            pass(pass(1, 1), 2)
        });
    });
}
