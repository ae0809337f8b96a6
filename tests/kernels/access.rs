//! What a parallel loop may do to a `&mut` field, and what happens when it would race.
//!
//! The races that the macro can prove are in `tests/ui`.

use fieldloom::prelude::*;

use crate::support::*;

#[kernel]
fn update_owned(a: &mut Field<i32, 1>, rows: &mut Field<i32, 2>, table: &mut Field<i32, 1>) {
    for i in a.indices() {
        a[i] = a[i] * 2 + table[(i * 7) % 5];
        if a[i] % 3 == 0 {
            a[i] = -a[i];
        }
        for k in 1..3 {
            rows[[i, k]] = rows[[i, k - 1]] + a[i];
        }
    }
}

#[test]
fn an_iteration_reads_back_its_own_cells_and_anything_unwritten() {
    let updated = |i: i32| match i * 2 + (i * 7) % 5 * 10 {
        x if x % 3 == 0 => -x,
        x => x,
    };
    each_device_and_length(|on, n| {
        let (mut a, mut rows) = (on.field([n], |[i]| i), on.field([n, 3], |_| 1));
        update_owned(&mut a, &mut rows, &mut on.field([5], |[k]| k * 10));
        assert_cells(&a, |[i]| updated(i));
        assert_cells(&rows, |[i, k]| 1 + k * updated(i));
    });
}

#[kernel]
fn transpose_and_stride(a: &Field<i32, 2>, transposed: &mut Field<i32, 2>, spread: &mut Field<i32, 2>) {
    for [i, j] in a.indices() {
        transposed[[j, i]] += a[[i, j]];
        spread[[i, 2 * j + 1]] = a[[i, a.extent(1) - 1 - j]];
    }
}

#[test]
fn transposed_strided_and_reversed_indices_reach_the_right_cells() {
    each_device_and_length(|on, n| {
        let (mut transposed, mut spread) = (on.field([n, 3], |_| 1), on.field([3, 2 * n], |_| -1));
        transpose_and_stride(&on.field([3, n], |[i, j]| i + 3 * j), &mut transposed, &mut spread);
        assert_cells(&transposed, |[j, i]| 1 + i + 3 * j);
        assert_cells(&spread, |[i, j]| if j % 2 == 1 { i + 3 * (n as i32 - 1 - j / 2) } else { -1 });
    });
}

#[kernel]
fn scatter(moves: &Field<(i32, i16), 1>, out: &mut Field<i16, 1>) {
    for i in moves.indices() {
        let (to, value) = moves[i];
        out[to] = value;
    }
}

#[test]
fn a_scatter_writes_only_its_cells() {
    each_device_and_length(|on, n| {
        let last = n as i32 - 1;
        let mut out = on.field([2 * n], |_| -1);
        scatter(&on.field([n], |[i]| (2 * (last - i), i as i16)), &mut out);
        assert_cells(&out, |[k]| if k % 2 == 0 { (last - k / 2) as i16 } else { -1 });
    });
}

#[test]
fn scattering_one_value_twice_is_no_race() {
    each_device_and_length(|on, n| {
        let mut out = on.zeros([3]);
        scatter(&on.field([n], |[i]| (i % 3, 7)), &mut out);
        assert_cells(&out, |[k]| if k < n as i32 { 7 } else { 0 });
    });
}

#[test]
fn scattering_two_values_is_reported_by_checked_and_keeps_one_elsewhere() {
    let moves = [(0, 1), (2, 5), (1, 3), (2, 6)];
    let checked = Target::checked();
    assert_faults(&["race", "`out`"], || scatter(&checked.line(&moves), &mut checked.zeros([3])));
    each_unchecked(|on| {
        let mut out = on.zeros([3]);
        scatter(&on.line(&moves), &mut out);
        assert!(matches!(out.to_vec()[..], [1, 3, 5 | 6]));
    });
}

#[kernel]
fn shift_slice(x: &mut Field<i32, 2>, from: i32, to: i32) {
    for i in 1..x.extent(1) {
        x[[to, i]] = x[[from, i - 1]] + 1;
    }
}

#[kernel]
fn step_in_time(x: &mut Field<i32, 2>, t: i32) {
    for i in 1..x.extent(1) {
        x[[t + 1, i]] = x[[t, i - 1]] + 1;
    }
}

#[test]
fn different_slices_of_a_field_are_separate() {
    each_device_and_length(|on, n| {
        let mut x = on.field([3, n], |[t, i]| if t == 0 { 10 * i } else { -1 });
        step_in_time(&mut x, 0);
        shift_slice(&mut x, 1, 2);
        assert_cells(&x, |[t, i]| match (t, i) {
            (1 | 2, 0) => -1,
            (2, 1) => 0,
            _ => 10 * (i - t) + t,
        });
    });
}

#[test]
fn coinciding_slices_are_refused_before_any_write() {
    each_device(|on| {
        let mut x = on.field([3, 65], |[_, i]| 10 * i);
        assert_faults(&["race", "`x`"], || shift_slice(&mut x, 1, 1));
        assert_cells(&x, |[_, i]| 10 * i);
    });
}

#[kernel]
fn restrict(levels: &mut [Field<i32, 1>], fine: usize, coarse: usize) {
    for i in levels[coarse].indices() {
        levels[coarse][i] += levels[fine][i / 2] + 1;
    }
}

#[kernel]
fn coarsen(levels: &mut [Field<i32, 1>], l: usize) {
    for i in levels[l + 1].indices() {
        levels[l + 1][i] = levels[l][2 * i] + levels[l][2 * i + 1];
    }
}

#[test]
fn different_entries_of_a_list_are_separate() {
    each_device_and_length(|on, n| {
        let mut levels = [on.field([2 * n], |[i]| i), on.zeros([n])];
        coarsen(&mut levels, 0);
        assert_cells(&levels[1], |[i]| 4 * i + 1);
        restrict(&mut levels, 1, 0);
        assert_cells(&levels[0], |[i]| i + 4 * (i / 2) + 2);
    });
}

#[test]
fn coinciding_entries_are_refused_before_any_write() {
    each_device(|on| {
        let mut levels = [on.zeros([65]), on.field([65], |[i]| i)];
        assert_faults(&["race", "levels"], || restrict(&mut levels, 1, 1));
        assert_cells(&levels[1], |[i]| i);
    });
}

#[func]
fn add_cell(a: &mut Field<i32, 1>, to: i32, from: i32) {
    a[to] = a[to] * 2 + a[from];
}

#[func]
fn triple(a: &mut Field<i32, 1>, i: i32) {
    add_cell(a, i, i);
}

#[func]
fn store(a: &mut Field<i32, 1>, i: i32, value: i32) {
    a[i] = value;
}

#[func]
fn load(a: &Field<i32, 1>, i: i32) -> i32 {
    a[i]
}

#[func]
fn take_ticket(counter: &mut Field<i32, 0>) -> i32 {
    counter[[]].fetch_add(1)
}

#[kernel]
fn through_funcs(
    owned: &mut Field<i32, 1>,
    read: &mut Field<i32, 1>,
    scattered: &mut Field<i32, 1>,
    counter: &mut Field<i32, 0>,
) {
    for i in owned.indices() {
        triple(owned, i);
        let value = load(owned, i) + load(read, i % 2);
        store(scattered, take_ticket(counter), value);
    }
}

#[test]
fn funcs_own_read_scatter_and_fetch() {
    each_device_and_length(|on, n| {
        let (mut owned, mut scattered, mut counter) = (on.field([n], |[i]| i), on.zeros([n]), on.zeros([]));
        through_funcs(&mut owned, &mut on.line(&[0, 1]), &mut scattered, &mut counter);
        assert_cells(&owned, |[i]| 3 * i);
        assert_eq!(counter.get([]), n as i32);
        let mut values = scattered.to_vec();
        values.sort_unstable();
        assert!(values.into_iter().eq((0..n as i32).map(|i| 3 * i + i % 2)));
    });
}

#[kernel]
fn add_left_neighbour(cells: &mut Field<i32, 1>) {
    for i in 1..cells.extent(0) {
        add_cell(cells, i, i - 1);
    }
}

#[func]
fn add_to_half(a: &mut Field<i32, 1>, i: i32) {
    let i = i / 2;
    a[i] = a[i] * 2 + 1;
}

#[kernel]
fn update_halves(cells: &mut Field<i32, 1>) {
    for i in cells.indices() {
        add_to_half(cells, i);
    }
}

#[test]
fn a_race_hidden_in_a_func_is_refused_before_any_write() {
    each_device(|on| {
        let mut cells = on.field([65], |[i]| i);
        assert_faults(&["race", "`cells`"], || add_left_neighbour(&mut cells));
        assert_faults(&["race", "`cells`"], || update_halves(&mut cells));
        assert_cells(&cells, |[i]| i);
    });
}

#[func]
fn shift_cell(x: &mut Field<i32, 2>, from: i32, to: i32, i: i32) {
    x[[to, i]] = x[[from, i - 1]];
}

#[func]
fn shift_entry(list: &mut [Field<i32, 1>], from: usize, to: usize, i: i32) {
    list[to][i] = list[from][i - 1];
}

#[kernel]
fn shift_through_funcs(
    x: &mut Field<i32, 2>,
    rows: (i32, i32),
    list: &mut [Field<i32, 1>],
    from: usize,
    to: usize,
) {
    let (from_row, to_row) = rows;
    for i in 1..x.extent(1) {
        shift_cell(x, from_row, to_row, i);
        shift_entry(list, from, to, i);
    }
}

#[test]
fn slices_and_entries_are_told_apart_through_funcs() {
    each_device(|on| {
        let mut x = on.field([2, 65], |[_, i]| i);
        let mut list = [on.field([65], |[i]| i), on.field([65], |[i]| i)];
        assert_faults(&["race", "`x`"], || shift_through_funcs(&mut x, (1, 1), &mut list, 0, 1));
        assert_faults(&["race", "list"], || shift_through_funcs(&mut x, (0, 1), &mut list, 1, 1));
        assert_cells(&x, |[_, i]| i);
        assert_cells(&list[1], |[i]| i);

        shift_through_funcs(&mut x, (0, 1), &mut list, 0, 1);
        assert_cells(&x, |[t, i]| (i - t).max(0));
        assert_cells(&list[1], |[i]| (i - 1).max(0));
    });
}

/// With two colours no iteration reads what another writes. With one, neighbours race.
#[kernel]
fn sweep(u: &mut Field<i32, 2>, colours: i32, colour: i32) {
    #[shared(u)]
    for [i, j] in u.interior(1) {
        if (i + j) % colours == colour {
            u[[i, j]] = (u[[i, j]] + u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]]) / 5;
        }
    }
}

#[test]
fn a_shared_red_black_sweep_matches_a_plain_loop() {
    each_device_and_length(|on, n| {
        let width = n + 2;
        let mut expected: Vec<i32> = (0..4 * width as i32).map(|k| scrambled(k, 1000)).collect();
        let at = |[i, j]: [i32; 2]| i as usize * width + j as usize;
        let mut u = on.field([4, width], |p| expected[at(p)]);
        for colour in [0, 1] {
            sweep(&mut u, 2, colour);
            for k in indices([1, 1], [2, n]).filter(|[i, j]| (i + j) % 2 == colour).map(at) {
                expected[k] =
                    [k, k - width, k + width, k - 1, k + 1].map(|k| expected[k]).iter().sum::<i32>() / 5;
            }
        }
        assert_cells(&u, |p| expected[at(p)]);
    });
}

#[test]
fn a_real_race_under_shared_is_reported_by_checked_and_defined_elsewhere() {
    let cell = |[i, j]: [i32; 2]| 100 + scrambled(i + 4 * j, 100);
    assert_faults(&["race", "`u`"], || sweep(&mut Target::checked().field([4, 40], cell), 1, 0));
    each_unchecked(|on| {
        let mut u = on.field([4, LARGE], cell);
        sweep(&mut u, 1, 0);
        // In any order, an average of old and new values stays within their range.
        assert!(u.to_vec().iter().all(|x| (100..200).contains(x)));
    });
}

/// Only row 0 is read, and only row 1 is written.
#[kernel]
fn pick_from_first_row(u: &mut Field<(f32, i64, u8), 2>, picks: &Field<i32, 1>) {
    #[shared(u)]
    for i in picks.indices() {
        if picks[i] >= 0 {
            u[[1, i]] = u[[0, picks[i]]];
        }
    }
}

#[test]
fn a_loop_gathers_from_a_field_that_it_writes() {
    each_device_and_length(|on, n| {
        let cell = |[row, i]: [i32; 2]| ((i + row) as f32, i64::from(i) << 33, (i - row) as u8);
        let pick = |i: i32| if i % 5 == 3 { i32::MIN } else { scrambled(i, n as i32) };
        let mut u = on.field([2, n], cell);
        pick_from_first_row(&mut u, &on.field([n], |[i]| pick(i)));
        assert_cells(
            &u,
            |[row, i]| if row == 1 && pick(i) >= 0 { cell([0, pick(i)]) } else { cell([row, i]) },
        );
    });
}

#[kernel]
fn wrap_boundary(u: &mut Field<i32, 2>) {
    let last = u.extent(1) - 1;
    #[shared(u)]
    for k in 1..last {
        u[[0, k]] = u[[last - 1, k]];
        u[[k, 0]] = u[[k, last - 1]];
    }
}

#[test]
fn a_shared_loop_copies_a_row_and_a_column() {
    each_device(|on| {
        for last in [1, 2, 17, 33, 34] {
            let mut u = on.field([last as usize + 1; 2], |[i, j]| 100 * i + j);
            wrap_boundary(&mut u);
            assert_cells(&u, |p| match p {
                [0, j] if (1..last).contains(&j) => 100 * (last - 1) + j,
                [i, 0] if (1..last).contains(&i) => 100 * i + last - 1,
                [i, j] => 100 * i + j,
            });
        }
    });
}
