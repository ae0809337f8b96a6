//! A fault is a panic in the caller that says where and why, and leaves everything usable.

use fieldloom::prelude::*;

use crate::support::*;

/// How a fault of `kernel` begins, at the first line of this file that holds `code`.
fn place(kernel: &str, code: &str) -> String {
    let line = 1 + include_str!("faults.rs").lines().position(|line| line.contains(code)).unwrap();
    format!("kernel `{kernel}` at {}:{line}", file!())
}

fn out_of_range(kernel: &str, code: &str, index: &str, field: &str, bounds: &str) -> String {
    format!(
        "{}: index {index} is out of range for field `{field}`, whose bounds are {bounds}",
        place(kernel, code)
    )
}

const UNIFORM: i32 = 0;
const CONTIGUOUS: i32 = 1;
const GATHERED: i32 = 2;
const ACCUMULATED: i32 = 3;
const FETCHED: i32 = 4;
const SERIAL: i32 = 5;

#[kernel]
fn peek(a: &Field<i32, 2>, form: i32, row: i32, columns: &Field<i32, 1>) -> i32 {
    let first = columns[0];
    if form == SERIAL {
        return a[[row, columns[0]]];
    }
    let mut sum = 0;
    for i in columns.indices() {
        sum += match form {
            UNIFORM => a[[row, first]],
            CONTIGUOUS => a[[row, first + i]],
            _ => a[[row, columns[i]]],
        };
    }
    sum
}

#[kernel]
fn poke(a: &mut Field<i32, 2>, form: i32, row: i32, columns: &Field<i32, 1>) {
    let first = columns[0];
    match form {
        UNIFORM => {
            for _ in columns.indices() {
                a[[row, first]] = 1;
            }
        }
        CONTIGUOUS => {
            for i in columns.indices() {
                a[[row, first + i]] = 1;
            }
        }
        GATHERED => {
            for i in columns.indices() {
                a[[row, columns[i]]] = 1;
            }
        }
        ACCUMULATED => {
            for i in columns.indices() {
                a[[row, columns[i]]] += 1;
            }
        }
        FETCHED => {
            for i in columns.indices() {
                let _slot = a[[row, columns[i]]].fetch_add(1);
            }
        }
        _ => a[[row, columns[0]]] = 1,
    }
}

const READS: [(i32, &str); 4] = [
    (UNIFORM, "=> a[[row, first]]"),
    (CONTIGUOUS, "=> a[[row, first + i]]"),
    (GATHERED, "=> a[[row, columns[i]]]"),
    (SERIAL, "return a[[row, columns[0]]]"),
];

const WRITES: [(i32, &str); 6] = [
    (UNIFORM, "a[[row, first]] = 1"),
    (CONTIGUOUS, "a[[row, first + i]] = 1"),
    (GATHERED, "a[[row, columns[i]]] = 1"),
    (ACCUMULATED, "a[[row, columns[i]]] += 1"),
    (FETCHED, "a[[row, columns[i]]].fetch_add"),
    (SERIAL, "a[[row, columns[0]]] = 1"),
];

#[test]
fn each_axis_is_checked_in_every_form_of_access() {
    each_device(|on| {
        let mut a = on.zeros([4, 4]);
        // The first three have flat offsets inside the allocation, and the fourth has one that wraps to zero.
        for [row, column] in
            [[0, 5], [0, 4], [1, -1], [1 << 30, 0], [4, 0], [-1, 3], [0, i32::MIN], [0, i32::MAX]]
        {
            let (columns, index) = (on.line(&[column]), format!("[{row}, {column}]"));
            for (form, code) in READS {
                let expected = out_of_range("peek", code, &index, "a", "[0..4, 0..4]");
                assert_eq!(fault(|| peek(&a, form, row, &columns)), expected);
            }
            for (form, code) in WRITES {
                let expected = out_of_range("poke", code, &index, "a", "[0..4, 0..4]");
                assert_eq!(fault(|| poke(&mut a, form, row, &columns)), expected);
            }
        }
        assert_cells(&a, |_| 0);
    });
}

#[test]
fn one_stray_iteration_is_found_and_everything_stays_usable() {
    each_device_and_length(|on, n| {
        let (index, bounds) = (format!("[0, {n}]"), format!("[0..2, 0..{n}]"));
        let columns = on.field([n + 1], |[i]| i);
        for (form, code) in [READS[1], READS[2]] {
            let expected = out_of_range("peek", code, &index, "a", &bounds);
            assert_eq!(fault(|| peek(&on.zeros([2, n]), form, 0, &columns)), expected);
        }
        for &(form, code) in &WRITES[1..5] {
            let mut a = on.zeros([2, n]);
            assert_eq!(
                fault(|| poke(&mut a, form, 0, &columns)),
                out_of_range("poke", code, &index, "a", &bounds)
            );
            let cells = a.to_vec();
            assert!(cells[..n].iter().all(|cell| matches!(cell, 0 | 1)), "a cell is neither old nor new");
            assert!(cells[n..].iter().all(|&cell| cell == 0), "the write spilled into the next row");

            if n > 0 {
                a.fill(0);
                poke(&mut a, form, 1, &on.field([n], |[i]| i));
                assert_cells(&a, |[row, _]| row);
            }
        }
    });
}

#[test]
fn a_pool_survives_faults_on_all_of_its_threads() {
    each_device(|on| {
        let a = on.field([1, 4], |_| 1);
        let (bad, good) = (on.field([LARGE], |_| 9), on.field([LARGE], |[i]| i % 4));
        let sum = same_on_any_pool(|| {
            assert_faults(&["index [0, 9]"], || peek(&a, GATHERED, 0, &bad));
            peek(&a, GATHERED, 0, &good)
        });
        assert_eq!(sum, LARGE as i32);
    });
}

#[test]
fn the_message_has_the_name_and_offset_from_the_builder() {
    each_device(|on| {
        let a = Field::<i32, 2>::builder([4, 40])
            .name("pressure")
            .offset([-2, 8])
            .device(&on.device)
            .build()
            .unwrap();
        let columns = on.field([33], |[i]| i + 7);
        for (form, code) in READS {
            let expected = out_of_range("peek", code, "[-2, 7]", "pressure", "[-2..2, 8..48]");
            assert_eq!(fault(|| peek(&a, form, -2, &columns)), expected);
        }
    });
}

#[kernel]
fn copy(from: &Field<f32, 1>, to: &mut Field<f32, 1>) {
    for i in from.indices() {
        to[i] = from[i];
    }
}

#[test]
fn a_loop_over_one_field_is_checked_against_a_shorter_one() {
    each_device(|on| {
        let fragments =
            [&place("copy", "to[i] = from[i]"), "out of range for field `to`, whose bounds are [0..2]"];
        assert_faults(&fragments, || copy(&on.zeros([10]), &mut on.zeros([2])));
    });
}

#[func]
fn share(total: i32, parts: i32) -> i32 {
    total / parts
}

#[kernel]
fn validate(a: &Field<i32, 1>, out: &mut Field<i32, 1>) {
    for i in a.indices() {
        let x = a[i];
        assert!(x != -1, "cell {i} holds {}", x);
        assert!(x != -2);
        let table = [10, 20, 30];
        let picked = table[x % 4];
        let shared = share(60, x);
        out[i] = x + picked + shared;
    }
}

/// Runs `validate` on ones, except for `value` in the last cell.
fn validate_last(on: &Target, n: usize, value: i32) -> i32 {
    let mut out = on.zeros([n + 1]);
    validate(&on.field([n + 1], |[i]| if i == n as i32 { value } else { 1 }), &mut out);
    out.get([n as i32])
}

#[test]
fn division_by_zero_names_the_line_inside_the_func() {
    let expected = format!("{}: attempt to divide by zero", place("validate", "total / parts"));
    each_device_and_length(|on, n| assert_eq!(fault(|| validate_last(on, n, 0)), expected));
}

#[test]
fn a_failed_assertion_shows_the_values_of_its_iteration() {
    let (formatted, bare) = (place("validate", "assert!(x != -1"), place("validate", "assert!(x != -2"));
    each_device_and_length(|on, n| {
        assert_faults(&[&formatted, &format!("cell {n} holds -1")], || validate_last(on, n, -1));
        assert_faults(&[&bare, "x != -2"], || validate_last(on, n, -2));
    });
}

#[test]
fn a_computed_index_into_a_local_array_is_checked() {
    let place = place("validate", "table[x % 4]");
    each_device_and_length(|on, n| {
        assert_faults(&[&place, "index", "3"], || validate_last(on, n, 3));
        assert_faults(&[&place, "index", "-3"], || validate_last(on, n, -3));
    });
}

#[test]
fn overflow_names_the_line_on_checked_and_wraps_on_cpu() {
    let value = i32::MAX - 1;
    let expected = format!("{}: attempt to add with overflow", place("validate", "x + picked + shared"));
    assert_eq!(fault(|| validate_last(&Target::checked(), 33, value)), expected);
    each_unchecked(|on| assert_eq!(validate_last(on, 33, value), value.wrapping_add(30)));
}
