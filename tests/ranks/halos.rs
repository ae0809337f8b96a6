use fieldloom::distributed::Domain;
use fieldloom::prelude::*;

use crate::{assert_panics, stored, world};

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Cell {
    flag: bool,
    wind: Vec2,
    small: u8,
    maybe: Option<i64>,
}

pub fn cell<const N: usize>(index: [i32; N]) -> Cell {
    let number = index.iter().fold(0, |number, at| 64 * number + at + 8);
    let maybe = (number % 3 == 0).then_some(i64::from(number) << 33);
    Cell { flag: number % 2 == 1, wind: vec2(number as f32, 0.5), small: number as u8, maybe }
}

fn check<const N: usize>(
    shape: [usize; N],
    halo: [usize; N],
    periodic: [bool; N],
    split: [usize; N],
) -> [usize; N] {
    let domain = Domain::builder(shape).halos(halo).periodic(periodic).split(split).build().unwrap();
    let last = shape.map(|length| length as i32 - 1);
    for builder in [domain.field(), domain.field().layout(Layout::Aos).column_major()] {
        let mut field = builder.build().unwrap();
        // A rank writes its own cells, and the ghost cells beside them.
        for index in stored(&field) {
            let nearest: [_; N] =
                std::array::from_fn(|k| if periodic[k] { index[k] } else { index[k].clamp(0, last[k]) });
            if domain.owns(nearest) {
                field.set(index, cell(index));
            }
        }
        let before = (field.clone(), field.to_vec());
        domain.exchange(&mut field);
        for index in stored(&field) {
            let source: [_; N] =
                std::array::from_fn(
                    |k| if periodic[k] { index[k].rem_euclid(last[k] + 1) } else { index[k] },
                );
            assert_eq!(field.get(index), cell(source), "at {index:?} in {domain:?}");
        }
        assert_eq!(before.0.to_vec(), before.1);
    }
    domain.split()
}

pub fn every_halo_cell_gets_the_cell_that_it_stands_for() {
    let ranks = world().ranks();
    check([25], [3], [false], [0]);
    check([3 * ranks], [3], [true], [0]);
    for periodic in [[false, false], [true, false], [true, true]] {
        check([9, 13], [1, 2], periodic, [0; 2]);
    }
    check([3, 17], [2, 2], [true, true], [1, 0]);
    check([11, 5], [1, 0], [false, true], [0; 2]);
    for periodic in [[false; 3], [true, false, true]] {
        let split = check([5, 5, 9], [1; 3], periodic, [0; 3]);
        assert!(ranks != 8 || split == [2; 3], "{split:?}");
    }
}

#[kernel]
fn add_corners(u: &Field<i32, 2>, out: &mut Field<i32, 2>) -> i32 {
    let mut visits = 0;
    for [i, j] in out.interior(2) {
        out[[i, j]] += u[[i - 2, j - 2]] + 3 * u[[i + 2, j + 2]];
        visits += 1;
    }
    visits
}

pub fn overlapped_work_takes_each_cell_once_and_sees_the_halo() {
    // In the second, no cell is far enough from the neighbours to start early.
    for [rows, columns] in [[21, 26], [5, 9]] {
        let domain = Domain::builder([rows as usize, columns as usize])
            .halo(2)
            .periodic([true, false])
            .build()
            .unwrap();
        let value = |i: i32, j: i32| 100 * i.rem_euclid(rows) + j;
        let (mut u, mut out, mut visits) = (domain.from_fn(|[i, j]| value(i, j)), domain.zeros(), 0);
        domain.overlap(&mut u, |u| visits += add_corners(u, &mut out));
        assert_eq!(domain.sum(visits), rows * (columns - 4));
        for [i, j] in stored(&out) {
            let is_visited = domain.owns([i, j]) && (2..columns - 2).contains(&j);
            assert_eq!(
                out.get([i, j]),
                if is_visited { value(i - 2, j - 2) + 3 * value(i + 2, j + 2) } else { 0 }
            );
        }
        domain.overlap(&mut u, |u| {
            let elsewhere = std::thread::scope(|scope| scope.spawn(|| add_corners(u, &mut out)).join());
            assert!(elsewhere.unwrap_err().downcast::<&str>().unwrap().contains("from another thread"));
        });
        domain.overlap(&mut u, |_| assert_panics(|| domain.sum(1), "the work of `overlap`"));
    }
}
