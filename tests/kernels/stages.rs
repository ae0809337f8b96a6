//! Serial statements and parallel loops run in the order they are written.

use fieldloom::prelude::*;

use crate::support::*;

#[kernel]
fn bump_and_mirror(
    a: &mut Field<i32, 1>,
    b: &mut Field<i32, 1>,
    launches: &mut Field<i32, 0>,
) -> (i32, bool) {
    launches[[]] += 1;
    let last = a.extent(0) - 1;
    if last < 0 {
        return (0, false);
    }
    for i in a.indices() {
        a[i] += launches[[]];
    }
    a[0] = a[last] * 2;
    for i in b.indices() {
        b[i] = a[last - i];
    }
    (b[last], true)
}

#[test]
fn each_stage_sees_the_whole_of_the_one_before() {
    each_device_and_length(|on, n| {
        let (mut a, mut b) = (on.field([n], |[i]| i), on.zeros([n]));
        let mut launches = on.field([], |_| 4);
        let last = n as i32 - 1;
        let expected = if n == 0 { (0, false) } else { (2 * (last + 5), true) };
        assert_eq!(bump_and_mirror(&mut a, &mut b, &mut launches), expected);
        assert_eq!(launches.get([]), 5);
        assert_cells(&b, |[i]| if i == last { 2 * (last + 5) } else { last - i + 5 });
    });
}

#[kernel]
fn divide_by_first(a: &mut Field<f32, 1>) {
    let pivot = a[0];
    for i in a.indices() {
        a[i] /= pivot;
    }
}

#[test]
fn a_local_keeps_the_value_from_before_the_loop() {
    each_device_and_length(|on, n| {
        let mut a = on.field([n + 1], |[i]| (i + 3) as f32);
        divide_by_first(&mut a);
        assert_cells(&a, |[i]| (i + 3) as f32 / 3.0);
    });
}

#[kernel]
fn dispatch(a: &mut Field<i32, 1>, command: i32, stop_early: bool) -> i32 {
    let mut visited = 0;
    match command {
        0 => {
            for i in a.indices() {
                a[i] = i;
                visited += 1;
            }
        }
        1 | 2 => {
            let factor = command * 10;
            for i in a.indices() {
                a[i] *= factor;
            }
        }
        _ => return -1,
    }
    if !stop_early {
        for i in a.indices() {
            a[i] += 1;
            visited += 1;
        }
    }
    visited
}

#[test]
fn loops_under_if_and_match_run_only_when_chosen() {
    each_device_and_length(|on, n| {
        let mut a = on.zeros([n]);
        assert_eq!(dispatch(&mut a, 0, false), 2 * n as i32);
        assert_cells(&a, |[i]| i + 1);
        assert_eq!(dispatch(&mut a, 2, true), 0);
        assert_eq!(dispatch(&mut a, 9, false), -1);
        assert_cells(&a, |[i]| 20 * (i + 1));
    });
}

#[kernel]
fn greatest_common_divisor(x: u64, y: u64) -> u64 {
    let (mut x, mut y) = (x, y);
    while y != 0 {
        (x, y) = (y, x % y);
    }
    x
}

#[test]
fn a_kernel_needs_neither_fields_nor_a_parallel_loop() {
    assert_eq!(greatest_common_divisor(12 << 40, 18 << 40), 6 << 40);
}

#[kernel]
fn report_negatives(a: &Field<i32, 1>) -> i32 {
    let mut count = 0;
    for i in a.indices() {
        if a[i] < 0 {
            println!("cell {i} holds {}", a[i]);
            count += 1;
        }
    }
    println!("{count} negative cells");
    count
}

#[test]
fn println_runs_once_for_each_active_iteration() {
    const CHILD: &str = "FIELDLOOM_TEST_PRINTS";
    if std::env::var_os(CHILD).is_some() {
        return each_device(|on| assert_eq!(report_negatives(&on.field([40], |[i]| 37 - i)), 2));
    }
    // The harness captures what a test prints, so the kernel runs in a second process.
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "stages::println_runs_once_for_each_active_iteration", "--nocapture"])
        .env(CHILD, "1")
        .output()
        .unwrap();
    assert!(output.status.success());
    let printed = String::from_utf8(output.stdout).unwrap();
    let devices = if Target::gpu().is_some() { 1 } else { 1 + Simd::available().len() };
    for line in ["cell 38 holds -1\n", "cell 39 holds -2\n", "2 negative cells\n"] {
        assert_eq!(printed.matches(line).count(), devices, "{line:?} in {printed:?}");
    }
    assert_eq!(printed.matches("holds").count(), 2 * devices);
}
