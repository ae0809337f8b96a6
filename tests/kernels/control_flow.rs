//! Iterations that take different paths, though they share a vector.

use fieldloom::prelude::*;

use crate::support::*;

/// Every pair from `-6..20`, in an order that puts unrelated cases side by side.
fn cases() -> Vec<(i32, i32)> {
    let values = Vec::from_iter(-6..20);
    let mut cases: Vec<_> = (0..).zip(pairs(&values, &values)).collect();
    cases.sort_by_key(|&(k, _)| scrambled(k, i32::MAX));
    cases.into_iter().map(|(_, case)| case).collect()
}

mirrored! {
    fn branches(x: i32, y: i32) -> (i32, f64, u8) {
        let mut wide = 0.5;
        let mut narrow = 1u8;
        let class = if x < 0 {
            wide += x as f64;
            if y < 0 { 1 } else { 2 }
        } else if x == y {
            narrow = 9;
            3
        } else {
            let x = x * 2;
            if x > y {
                narrow += 1;
                wide *= 4.0;
            }
            x + 100
        };
        let late;
        if y % 3 == 0 {
            late = x;
            narrow += 10;
        } else {
            late = -y;
        }
        (class * 100 + late, wide, narrow)
    }
}

#[test]
fn if_and_else_merge_locals_of_every_width() {
    branches::check(&cases());
}

const LUCKY: i32 = 7;

mirrored! {
    fn patterns(x: i32, y: i32) -> [i32; 3] {
        let single = match x {
            0 => 10,
            LUCKY => 11,
            1 | 3 | -5 => 12,
            n if n == y => n * 100,
            4..=9 => 13,
            n @ 12..15 => -n,
            ..0 => 14,
            _ => 15,
        };
        let pair = match (x % 3, y > 4) {
            (0, true) => 1,
            (1 | 2, false) => 2,
            (rest, true) if rest < 0 => rest,
            (_, true) => 3,
            _ => 4,
        };
        let mut guards_run = 0;
        match [x, y] {
            [0, n] | [n, 0] => guards_run -= n,
            [_, n] if n > 0 && 12 / n > 2 => guards_run += 50,
            _ => {}
        }
        [single, pair, guards_run]
    }
}

#[test]
fn match_takes_the_first_arm_that_fits() {
    patterns::check(&cases());
}

mirrored! {
    fn open_loops(x: i32, y: i32) -> [i32; 4] {
        let mut n = x.abs() + 1;
        let mut steps = 0;
        while n != 1 {
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        let mut k = 0;
        let mut skipped = 0;
        let root = loop {
            k += 1;
            if k % 3 == 0 {
                skipped += 1;
                continue;
            }
            if k * k > x * y {
                break k * 10;
            }
        };
        [steps, root, k, skipped]
    }
}

#[test]
fn while_and_loop_stop_for_each_iteration_separately() {
    open_loops::check(&cases());
}

mirrored! {
    fn labels(x: i32, y: i32) -> [i32; 3] {
        let mut trace = 0;
        let mut rows = 0;
        'rows: for i in 0..x {
            for j in y / 2..10 {
                if j == i {
                    continue 'rows;
                }
                if i * j > 60 {
                    break 'rows;
                }
                if (i + j) % 4 == 0 {
                    continue;
                }
                if j > i + 5 {
                    break;
                }
                trace = (trace * 3 + j) % 10_007;
            }
            rows += 1;
        }
        let early = 'block: {
            if x > y {
                break 'block x - y;
            }
            trace += 1;
            -1
        };
        [trace, rows, early]
    }
}

#[test]
fn labelled_break_and_continue_leave_the_right_loop() {
    labels::check(&cases());
}

mirrored! {
    fn ranges(x: i32, y: i32) -> [i32; 4] {
        let mut traces = [0; 4];
        for k in x..=y {
            traces[0] = (traces[0] * 3 + k) % 10_007;
        }
        for k in (x..y).rev() {
            traces[1] = (traces[1] * 3 + k) % 10_007;
        }
        for k in (x..y).step_by(3) {
            traces[2] = (traces[2] * 3 + k) % 10_007;
        }
        for k in (x..=y).rev().step_by(4) {
            traces[3] = (traces[3] * 3 + k) % 10_007;
        }
        traces
    }
}

#[test]
fn inner_ranges_differ_between_iterations() {
    ranges::check(&cases());
}

mirrored! {
    fn returns(x: i32, y: i32) -> i32 {
        if y == 0 {
            return -1;
        }
        let quotient = x / y;
        for k in 2..x {
            let mut multiple = k;
            while multiple < x {
                multiple += k;
                if multiple == x {
                    return k * 100 + quotient;
                }
            }
        }
        let rest = match x % 4 {
            0 => return 7,
            rest => rest,
        };
        quotient + 12 / rest
    }
}

#[test]
fn early_return_leaves_only_its_own_iteration() {
    returns::check(&cases());
}

mirrored! {
    fn short_circuits(x: i32, y: i32) -> (bool, bool, i32) {
        let mut evaluated = 0;
        let divides = y != 0 && {
            evaluated += 1;
            x % y == 0
        };
        let small = x == 0 || {
            evaluated += 10;
            y / x < 2
        };
        (divides, small, evaluated)
    }
}

#[test]
fn and_and_or_skip_their_right_side() {
    short_circuits::check(&cases());
}

#[kernel]
fn guarded(
    keys: &Field<i32, 1>,
    short: &Field<i32, 1>,
    zero: i32,
    out: &mut Field<i32, 1>,
    seen: &mut Field<i32, 1>,
) {
    for i in keys.indices() {
        let key = keys[i];
        let mut sum = 0;
        if short.contains(key) {
            sum += short[key];
        }
        if i < short.extent(0) {
            sum += short[i];
            seen[i] = 1;
        }
        if i > 0 && keys[i - 1] > 0 {
            sum += 1000;
        }
        if key > 1000 {
            // No iteration comes here, so not even operations that are the same for all of them may run.
            sum += short[-1] + 1 / zero;
            assert!(zero != 0, "nobody takes this branch");
        }
        if key == 0 {
            continue;
        }
        assert!(key != 0, "`continue` has removed these");
        out[i] = sum + 840 / key;
    }
}

#[test]
fn inactive_iterations_never_load_store_divide_or_assert() {
    let key = |i| scrambled(i, 31) - 8;
    let short = |i| if (0..19).contains(&i) { i + 1 } else { 0 };
    each_device_and_length(|on, n| {
        let mut out = on.field([n], |_| -1);
        let mut seen = on.zeros([19]);
        guarded(&on.field([n], |[i]| key(i)), &on.field([19], |[i]| short(i)), 0, &mut out, &mut seen);
        assert_cells(&seen, |[i]| i32::from(i < n as i32));
        assert_cells(&out, |[i]| match key(i) {
            0 => -1,
            k => short(k) + short(i) + if i > 0 && key(i - 1) > 0 { 1000 } else { 0 } + 840 / k,
        });
    });
}

#[kernel]
fn distance_to_mark(marks: &Field<bool, 1>, out: &mut Field<i32, 1>) {
    for i in marks.indices() {
        let mut j = i;
        while !marks[j] {
            j += 1;
        }
        out[i] = j - i;
    }
}

#[test]
fn a_finished_search_loads_no_further() {
    each_device_and_length(|on, n| {
        let marked = |i| i == n as i32 - 1 || scrambled(i, 9) == 0;
        let mut out = on.zeros([n]);
        distance_to_mark(&on.field([n], |[i]| marked(i)), &mut out);
        assert_cells(&out, |[i]| (i..).take_while(|&j| !marked(j)).count() as i32);
    });
}

#[test]
fn a_search_that_finds_nothing_faults_instead_of_hanging() {
    each_device(|on| {
        let marks = on.field([65], |_| false);
        assert_faults(&["index [65]", "`marks`"], || distance_to_mark(&marks, &mut on.zeros([65])));
    });
}
