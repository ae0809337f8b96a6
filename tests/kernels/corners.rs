//! Corners of Rust whose meaning a kernel could easily change, or that it could easily refuse.

use fieldloom::prelude::*;

use crate::support::*;

#[func]
fn product(a: &Field<i32, 1>, b: &Field<i32, 1>, i: i32) -> i32 {
    a[i] * b[i]
}

#[kernel]
fn square(a: &mut Field<i32, 1>) {
    for i in a.indices() {
        a[i] = product(a, a, i);
    }
}

#[test]
fn a_mutable_field_can_be_lent_twice_for_reading() {
    each_device(|on| {
        let mut a = on.field([65], |[i]| i - 9);
        square(&mut a);
        assert_cells(&a, |[i]| (i - 9) * (i - 9));
    });
}

#[func]
fn exchange(a: &mut i32, b: &mut i32) {
    let held = *a;
    *a = *b;
    *b = held;
}

mirrored! {
    fn expressions(x: i32, y: i32) -> ((i32, i32), [i32; 2], i8) {
        let mut pair = (x, y);
        exchange(&mut pair.0, &mut pair.1);

        // The right side runs first, so the index is the one that it leaves behind.
        let (mut bins, mut k) = ([0, 0], 0usize);
        bins[k] += if x > y {
            k += 1;
            5
        } else {
            7
        };

        // Without its sign, this literal is out of range.
        (pair, bins, -128i8)
    }
}

#[test]
fn lent_members_compound_assignments_and_negative_literals_act_as_in_rust() {
    expressions::check(&pairs(&[-2, 0, 3, 8], &[-1, 3, 5]));
}

#[kernel]
fn rectify_and_scale<T: Real>(a: &mut Field<T, 1>) {
    for i in a.indices() {
        let positive = if a[i] > 0 { a[i] } else { 0 };
        // The last factor fits no 64-bit integer.
        a[i] = 2 * 3 * positive * 100_000_000_000_000_000_000;
    }
}

#[test]
fn integer_literals_become_floats_in_branches_in_products_and_beyond_64_bits() {
    each_device(|on| {
        let mut a = on.field([33], |[i]| f64::from(i % 5 - 2));
        rectify_and_scale(&mut a);
        assert_cells(&a, |[i]| 6.0 * f64::from((i % 5 - 2).max(0)) * 1e20);
    });
}

macro_rules! define_twice {
    ($value:expr) => {
        #[kernel]
        fn twice(out: &mut Field<i32, 0>) {
            out[[]] = $value * 2;
        }
    };
}

define_twice!(1 + 2);

#[test]
fn an_expression_from_a_macro_keeps_its_precedence() {
    each_device(|on| {
        let mut out = on.zeros([]);
        twice(&mut out);
        assert_eq!(out.get([]), 6);
    });
}

#[kernel]
fn tally(keys: &Field<i32, 1>, counts: &mut Field<f32, 1>) -> ([i32; 4], (f32, bool)) {
    let mut bins = [0; 4];
    let mut flagged = (0.0f32, true);
    for i in keys.indices() {
        bins[keys[i] as usize % bins.len()] += 1;
        flagged.0 += 1.0;
        counts[keys[i]] += 1.0;
    }
    (bins, flagged)
}

#[test]
fn a_reduction_leaves_the_length_and_the_other_members_usable() {
    each_device(|on| {
        let totals = tally(&on.field([40], |[i]| i), &mut on.zeros([40]));
        assert_eq!(totals, ([10; 4], (40.0, true)));
    });
}

#[test]
fn accumulation_keeps_the_sign_of_a_zero_that_it_does_not_touch() {
    each_device_and_length(|on, n| {
        let mut counts = on.line(&[0.0, -0.0f32]);
        tally(&on.zeros([n]), &mut counts);
        assert_eq!(counts.get([0]), n as f32);
        assert!(counts.get([1]).is_sign_negative());
    });
}

#[kernel]
fn nested_sum(term: &Field<f32, 0>, outer: i32, inner: i32) -> f32 {
    let mut sum = 0.0;
    for _ in 0..outer {
        for _ in 0..inner {
            sum += term[[]];
        }
    }
    sum
}

#[track_caller]
fn assert_nested_sum_of_tenths(on: &Target, outer: i32, inner: i32) {
    let sum = f64::from(nested_sum(&on.field([], |_| 0.1), outer, inner));
    let exact = 0.1 * f64::from(outer) * f64::from(inner);
    assert!((sum / exact - 1.0).abs() < 1e-5, "the sum is {sum}, not {exact}");
}

#[test]
fn a_sum_in_an_inner_loop_stays_accurate() {
    // One running `f32` sum of this many tenths is off by a part in a thousand.
    each_device(|on| assert_nested_sum_of_tenths(on, 2, 50_000));
}

#[test]
#[cfg_attr(debug_assertions, ignore = "too slow without optimisation")]
fn a_sum_in_an_inner_loop_grows_past_the_precision_of_its_type() {
    each_device(|on| {
        // Adding one to an `f32` has no effect from 2^24 on.
        assert_eq!(nested_sum(&on.field([], |_| 1.0), 2, 20_000_000), 4e7);
        assert_nested_sum_of_tenths(on, 5_000, 5_000);
    });
}

#[func]
fn entry_at(list: &[Field<i32, 1>], entry: i32, i: i32) -> i32 {
    list[entry][i]
}

#[kernel]
fn alternate(list: &[Field<i32, 1>], out: &mut Field<i32, 1>) {
    for i in out.indices() {
        out[i] = entry_at(list, i % 2, i);
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "there are no lanes with debug assertions")]
fn lanes_that_pick_different_entries_of_a_list_fault() {
    each_unchecked(|on| {
        // The portable path takes one iteration at a time, so it has no lanes to disagree.
        if on.simd == Some(Simd::Portable) {
            return;
        }
        let list = [on.zeros([64]), on.zeros([64])];
        assert_faults(&["`alternate`", "entries 0 and 1", "`list`", "must pick the same"], || {
            alternate(&list, &mut on.zeros([64]));
        });
    });
}

#[func]
fn column_into_row(table: &mut Field<[[i32; 8]; 8], 0>, i: i32) {
    for j in 0..8 {
        table[[]][i][j] = table[[]][j][i] + 1;
    }
}

#[kernel]
fn columns_into_rows(table: &mut Field<[[i32; 8]; 8], 0>) {
    for i in 0..8 {
        column_into_row(table, i);
    }
}

#[test]
fn a_row_that_crosses_a_column_inside_one_cell_is_a_race() {
    each_device(|on| {
        let mut table = on.zeros([]);
        assert_faults(&["race", "`table`"], || columns_into_rows(&mut table));
        assert_eq!(table.get([]), [[0; 8]; 8]);
    });
}

#[func]
fn is_even(n: i32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[func]
fn is_odd(n: i32) -> bool {
    n != 0 && is_even(n - 1)
}

#[kernel]
fn count_parities(counts: &mut Field<i32, 1>) {
    for i in 0..10 {
        counts[is_even(i) as i32] += 1;
    }
}

#[test]
fn mutual_recursion_faults_instead_of_overflowing_the_stack() {
    each_device(|on| {
        assert_faults(&["`count_parities`", "recursion"], || count_parities(&mut on.zeros([2])));
    });
}

mirrored! {
    fn exits(x: i32, limit: i32) -> i32 {
        let mut sum = 0;
        'outer: for a in 0..x % 7 {
            for b in (0..=a).rev().step_by(2) {
                if (a + b + x) % 5 == 0 {
                    continue 'outer;
                }
                if sum > limit {
                    break 'outer;
                }
                if b == 3 && x > 100 {
                    return -sum;
                }
                sum += a + b;
            }
            sum += 1;
        }
        let mut root = 0;
        let scaled_root = loop {
            root += 1;
            if root * root > x {
                // The value names an item whose scope the `break` leaves.
                const SCALE: i32 = 1000;
                break root * SCALE;
            }
        };
        sum + scaled_root
    }
}

#[test]
fn loops_are_left_by_label_by_return_and_with_a_value() {
    exits::check(&pairs(&Vec::from_iter(0..131), &[4, 20]));
}

mirrored! {
    fn guards(x: i32, divisor: i32) -> [i32; 4] {
        let mut effects = 0;
        let hit = x % 3 == 0
            || {
                effects += 2;
                x % 2 == 0
            } && {
                effects += 5;
                x > 50
            };
        let quotient = if divisor != 0 { 100 / divisor } else { 0 };
        let table = [5, 6, 7];
        let item = if divisor < 3 { table[divisor as usize] } else { 1 };
        // A step past the end of this range would overflow.
        let mut residues = 0;
        for k in (i32::MAX - x..=i32::MAX).step_by(7) {
            residues += k % 3;
        }
        [if hit { effects } else { -effects }, quotient, item, residues]
    }
}

#[test]
fn what_a_condition_skips_neither_takes_effect_nor_faults() {
    guards::check(&pairs(&Vec::from_iter(0..131), &[0, 1, 2, 3]));
}
