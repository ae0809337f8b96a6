//! Rows of every width and place, whose ends overlap and whose bounds are tested once.

use fieldloom::prelude::*;

use crate::shapes::sum_rows;
use crate::support::{Target, assert_faults, each_device, indices, scrambled};

/// On both sides of one and two steps, and of the length from which steps are aligned, with 16 lanes and with 32.
const WIDTHS: [usize; 12] = [1, 15, 16, 17, 31, 32, 33, 47, 65, 255, 259, 530];

fn value([i, j]: [i32; 2]) -> i32 {
    scrambled(i.wrapping_mul(1009).wrapping_add(j), 1000)
}

fn filled(on: &Target, offset: [i32; 2], shape: [usize; 2]) -> Field<i32, 2> {
    let mut field = Field::builder(shape).offset(offset).build().unwrap();
    indices(offset, shape).for_each(|index| field.set(index, value(index)));
    field.to(&on.device).unwrap()
}

#[kernel]
fn slope(a: &Field<i32, 2>, out: &mut Field<i32, 2>) {
    for [i, j] in a.interior(2) {
        out[[i, j + 1]] = a[[i + 1, j + 2]] - 3 * a[[i - 1, j - 2]] + a[[i, j]];
    }
}

#[kernel]
fn add_slope(a: &Field<i32, 2>, first: i32, out: &mut Field<i32, 2>) {
    for [i, j] in ndrange([2..a.extent(0) - 2, first + 3..first + a.extent(1) - 1]) {
        out[[i, j]] = out[[i, j]] + a[[i + 1, j + 1]] - 3 * a[[i - 1, j - 3]] + a[[i, j - 1]];
    }
}

#[kernel]
fn count_stores(a: &Field<i32, 2>, out: &mut Field<i32, 2>) -> i32 {
    let mut count = 0;
    for [i, j] in a.interior(2) {
        out[[i, j + 1]] = 0;
        count += 1;
    }
    count
}

#[test]
fn each_cell_of_a_row_is_visited_with_the_effect_of_once() {
    each_device(|on| {
        for (width, first) in WIDTHS.into_iter().flat_map(|width| [0, -7, 14].map(|first| (width, first))) {
            // The output has other bounds than the input, and cells that no iteration stores.
            let (a, (offset, shape)) =
                (filled(on, [0, first], [23, width + 4]), ([1, first - 3], [21, width + 40]));
            let expected = |times: i32| {
                Vec::from_iter(indices(offset, shape).map(|[i, j]| {
                    let is_stored = (2..21).contains(&i) && (3..width as i32 + 3).contains(&(j - first));
                    let slope = value([i + 1, j + 1]) - 3 * value([i - 1, j - 3]) + value([i, j - 1]);
                    if is_stored { times * slope } else { value([i, j]) }
                }))
            };
            let mut out = filled(on, offset, shape);
            slope(&a, &mut out);
            assert_eq!(out.to_vec(), expected(1), "{width} from {first}");
            add_slope(&a, first, &mut out);
            assert_eq!(out.to_vec(), expected(2), "{width} from {first}");
            assert_eq!(count_stores(&a, &mut out), 19 * width as i32);
            assert_eq!(out.to_vec(), expected(0), "{width} from {first}");
        }
    });
}

#[kernel]
fn spread(a: &Field<i32, 1>, out: &mut Field<i32, 1>) {
    for i in out.indices() {
        out[i] = a[i + 2] - a[i - 1];
    }
}

#[test]
fn a_stencil_that_is_one_cell_too_wide_faults() {
    each_device(|on| {
        for width in [16, 64, 70] {
            let mut out = on.zeros([width]);
            spread(&on.zeros_at([-1], [width + 3]), &mut out);
            assert_faults(&["[-1]", "`a`"], || spread(&on.zeros_at([0], [width + 3]), &mut out));
            let beyond = format!("[{}]", width + 1);
            assert_faults(&[&beyond, "`a`"], || {
                spread(&on.zeros_at([-1], [width + 2]), &mut on.zeros([width]))
            });
        }
    });
}

#[kernel]
fn shifted(a: &Field<i32, 1>, by: i32, out: &mut Field<i32, 1>) {
    for i in out.indices() {
        out[i] = a[i] + a[i + 1] + a[i + by];
    }
}

#[test]
fn an_access_beyond_the_tested_reach_has_a_test_of_its_own() {
    each_device(|on| {
        let (a, mut out) = (on.field([65], |[i]| i * i), on.zeros([64]));
        shifted(&a, 1, &mut out);
        assert_eq!(out.to_vec(), Vec::from_iter((0..64).map(|i| i * i + 2 * (i + 1) * (i + 1))));
        assert_faults(&["[65]"], || shifted(&a, 2, &mut out));
        assert_faults(&["[-1]"], || shifted(&a, -1, &mut on.zeros([64])));
    });
}

#[kernel]
fn flip(a: &Field<i32, 2>, out: &mut Field<i32, 2>) {
    for [i, j] in out.indices() {
        out[[i, j]] = a[[j, i]];
    }
}

#[test]
fn a_transpose_in_tiles_stores_every_cell() {
    each_device(|on| {
        for (rows, width, first) in [(3, 15, 0), (17, 256, 0), (35, 257, -5), (40, 700, 9)] {
            let mut out = on.zeros_at([0, first], [rows, width]);
            flip(&filled(on, [first, 0], [width, rows]), &mut out);
            assert_eq!(
                out.to_vec(),
                Vec::from_iter(indices([0, first], [rows, width]).map(|[i, j]| value([j, i])))
            );
        }
    });
}

#[kernel]
fn last_row(a: &Field<i32, 2>, row_of: &Field<i32, 1>, out: &mut Field<i32, 2>) {
    for [i, j] in out.indices() {
        out[[row_of[i], j]] = a[[j, i]];
    }
}

#[test]
fn a_race_in_a_transpose_names_its_iterations() {
    let on = Target::checked();
    let (a, mut out) = (on.field([300, 400], |[_, i]| i), on.zeros([400, 300]));
    assert_faults(&["[0, 0]", "[1, 0]"], || last_row(&a, &on.zeros([400]), &mut out));
}

#[test]
fn a_walk_along_rows_heeds_their_offsets() {
    each_device(|on| {
        for offset @ [top, left] in [[0, 0], [0, 5], [-3, 0]] {
            let mut sums = on.zeros_at([top], [9]);
            sum_rows(&filled(on, offset, [9, 20]), &mut sums);
            let sum = |i| (left..left + 20).map(|j| value([i, j])).sum::<i32>();
            assert_eq!(sums.to_vec(), Vec::from_iter((top..top + 9).map(sum)));
        }
    });
}

#[derive(Clone, Copy, Element)]
struct Loud {
    cell: i32,
}

#[func]
impl Loud {
    /// It has the name of a built-in method, so the kernel that calls it cannot tell that it prints.
    fn abs(self) -> i32 {
        println!("visited {}", self.cell);
        self.cell
    }
}

#[kernel]
fn announce(out: &mut Field<i32, 1>) {
    for i in out.indices() {
        out[i] = Loud { cell: i }.abs();
    }
}

#[test]
fn steps_that_overlap_print_once() {
    const CHILD: &str = "ROWS_TEST_PRINTS";
    if std::env::var_os(CHILD).is_some() {
        return announce(&mut Field::builder([600]).offset([3]).device(&Device::cpu()).build().unwrap());
    }
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "rows::steps_that_overlap_print_once", "--nocapture"])
        .env(CHILD, "1")
        .output();
    let text = String::from_utf8(child.unwrap().stdout).unwrap();
    let cell = |line: &str| line.split_once("visited ").map(|(_, cell)| cell.parse::<i32>().unwrap());
    let mut cells = Vec::from_iter(text.lines().filter_map(cell));
    cells.sort();
    assert_eq!(cells, Vec::from_iter(3..603));
}
