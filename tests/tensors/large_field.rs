//! A field of more than 2^31 cells, whose positions do not fit the 32 bits of a lane.

use fieldloom::prelude::*;

use crate::support::assert_faults;

const ROWS: i32 = (1 << 16) + 3;
const COLUMNS: i32 = (1 << 15) + 1;

#[kernel]
fn paint(a: &mut Field<u8, 2>, first_row: i32) {
    for [i, j] in ndrange([first_row..ROWS, 0..COLUMNS]) {
        a[[i, j]] += (i + j) as u8;
    }
}

#[kernel]
fn total(a: &Field<u8, 2>, first_row: i32) -> (u64, u8) {
    let (mut sum, mut peak) = (0, 0);
    for [i, j] in ndrange([first_row..ROWS, 0..COLUMNS]) {
        sum += a[[i, j]] as u64;
        peak = peak.max(a[[i, j]]);
    }
    (sum, peak)
}

/// Gathers from each place, accumulates into the cell before it, and scatters to the one before that.
#[kernel]
fn visit(a: &mut Field<u8, 2>, places: &Field<IVec2, 1>, found: &mut Field<u8, 1>) {
    for k in places.indices() {
        found[k] = a[places[k]];
    }
    for k in places.indices() {
        a[places[k] - ivec2(0, 1)] += 2;
    }
    for k in places.indices() {
        a[places[k] - ivec2(0, 2)] = 7;
    }
}

fn painted(i: i32, j: i32) -> u8 {
    (i + j) as u8
}

/// Paints the rows from `first_row` on, and returns the field with the sum of its cells.
fn check_large_field(device: &Device, first_row: i32) -> (Field<u8, 2>, u64) {
    let mut a = Field::builder([ROWS as usize, COLUMNS as usize]).device(device).build().unwrap();
    assert!(a.len() > (1 << 31) + 4 * COLUMNS as usize);
    paint(&mut a, first_row);
    // A row holds every byte 128 times, and its first once more.
    let sum = (first_row..ROWS).map(|i| 128 * 255 * 128 + u64::from(painted(i, 0))).sum();
    assert_eq!(total(&a, first_row), (sum, 255));
    assert_eq!(a.view()[[ROWS as usize - 1, 9]], painted(ROWS - 1, 9));

    // On both sides of cell 2^31, which is in the fifth row from the end.
    let place = |k: i32| ivec2(ROWS - 1 - k % 7, COLUMNS - 1 - 3 * k);
    let places = Field::from_fn([70], |[k]| place(k / 2)).to(device).unwrap();
    let mut found = Field::builder([70]).device(device).build().unwrap();
    visit(&mut a, &places, &mut found);
    for k in 0..35 {
        let [i, j] = place(k).to_array();
        assert_eq!(found.get([2 * k]), painted(i, j));
        assert_eq!([a.get([i, j - 1]), a.get([i, j - 2])], [painted(i, j - 1).wrapping_add(4), 7]);
        (1..3).for_each(|back| a.set([i, j - back], painted(i, j - back)));
    }
    assert_faults(&["index [65539, 0] is out of range"], || {
        visit(&mut a, &Field::filled([70], ivec2(ROWS, 0)).to(device).unwrap(), &mut found);
    });
    (a, sum)
}

/// Pages that are never touched cost nothing.
#[test]
fn the_last_rows_of_a_field_of_over_two_billion_cells() {
    let (a, _) = check_large_field(&Device::cpu(), ROWS - 8);
    assert_eq!([a.get([0, 5]), a.get([ROWS - 9, COLUMNS - 1])], [0, 0]);
}

#[test]
#[ignore = "needs 5 GB and a release build"]
fn every_cell_of_a_field_of_over_two_billion_cells() {
    let (mut a, sum) = check_large_field(&Device::cpu(), 0);
    assert_eq!(a.cast::<u64>().sum(), sum);
    let rows = a.cast::<u32>().sum_axis(1).eval();
    assert_eq!(rows.get([ROWS - 1]), 128 * 255 * 128 + u32::from(painted(ROWS - 1, 0)));

    let halves = (&a / 2).eval();
    a.update(|a| a - &halves);
    for [i, j] in [[0, 7], [ROWS - 5, 0], [ROWS - 5, COLUMNS - 1], [ROWS - 1, COLUMNS - 2]] {
        assert_eq!([halves.get([i, j]), a.get([i, j])], [painted(i, j) / 2, painted(i, j).div_ceil(2)]);
    }
    drop(halves);
    assert_eq!(a.max(), 128);
    assert_faults(&["at most 2147483647 cells"], || a.argmax());
    assert_faults(&["at most 2147483647 cells"], || unique(&a));

    let mut copy = a.clone();
    copy.fill(3);
    assert_eq!([copy.get([ROWS - 1, 1]), a.get([ROWS - 1, 1])], [3, painted(ROWS - 1, 1).div_ceil(2)]);
}
