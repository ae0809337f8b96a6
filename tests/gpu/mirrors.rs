//! The host and the device each see what the other has written.

use fieldloom::prelude::*;

use crate::support::scrambled;

type Cell = (u8, Vec2, i64, bool);

#[func]
fn stepped((a, b, c, d): Cell, by: i32) -> Cell {
    (a.wrapping_add(by as u8), b + by as f32, c - by as i64, !d)
}

#[kernel]
fn step(cells: &mut Field<Cell, 1>, from: i32, to: i32) {
    for i in from..to {
        cells[i] = stepped(cells[i], i);
    }
}

/// Its serial stages run on the host, around a loop on the device.
#[kernel]
fn staged(cells: &mut Field<Cell, 1>, at: i32) {
    cells[at].2 += 1;
    let by = cells[at].0 as i32;
    for i in cells.indices() {
        cells[i] = stepped(cells[i], by);
    }
    cells[at].1.y = cells[0].1.x;
}

#[kernel]
fn double(numbers: &mut Field<i64, 1>) {
    for i in numbers.indices() {
        numbers[i] = numbers[i] % 1000 * 2;
    }
}

#[kernel]
fn sum(numbers: &Field<i64, 1>) -> i64 {
    let mut sum = 0;
    for i in numbers.indices() {
        sum += numbers[i];
    }
    sum
}

#[test]
fn any_mix_of_host_and_device_work_matches_a_vector() {
    const LEN: i32 = 1501;
    let on = gpu!();
    let (placed, mut neighbour) =
        Placement::dense([LEN as usize]).device(&on.device).place::<(Cell, i64)>().unwrap();
    let alone = |layout| Field::builder([LEN as usize]).layout(layout).device(&on.device).build().unwrap();
    neighbour.fill(3);
    for mut field in [alone(Layout::Soa), alone(Layout::Aos), placed] {
        let mut model = vec![Cell::ZERO; LEN as usize];
        let mut snapshot = (field.clone(), model.clone());
        for turn in 0..400 {
            let (at, other) = (scrambled(3 * turn, LEN), scrambled(3 * turn + 1, LEN));
            let (k, value) = (at as usize, (turn as u8, vec2(1.0, turn as f32), i64::from(other), true));
            match scrambled(3 * turn + 2, 12) {
                0 | 1 => {
                    step(&mut field, at, other);
                    (at..other).for_each(|i| model[i as usize] = stepped(model[i as usize], i));
                }
                2 | 3 => {
                    field.set([at], value);
                    model[k] = value;
                }
                4 | 5 => assert_eq!(field.get([at]), model[k]),
                6 => {
                    staged(&mut field, at);
                    model[k].2 += 1;
                    let by = model[k].0.into();
                    model.iter_mut().for_each(|cell| *cell = stepped(*cell, by));
                    model[k].1.y = model[0].1.x;
                }
                7 => {
                    assert_eq!(snapshot.0.to_vec(), snapshot.1);
                    snapshot = (field.clone(), model.clone());
                }
                8 => {
                    field.with_member_mut(|cell| &cell.2, double);
                    model.iter_mut().for_each(|cell| cell.2 = cell.2 % 1000 * 2);
                }
                9 => assert_eq!(sum(&field.member(|cell| &cell.2)), model.iter().map(|cell| cell.2).sum()),
                10 => {
                    field.member_view_mut(|cell| &cell.0)[k] = 9;
                    model[k].0 = 9;
                }
                _ if turn % 4 == 0 => {
                    field.fill(value);
                    model.fill(value);
                }
                _ => assert_eq!(field.to(&Device::cpu()).unwrap().to(&on.device).unwrap().to_vec(), model),
            }
        }
        assert_eq!(field.to_vec(), model);
    }
    assert_eq!(neighbour.to_vec(), [3; LEN as usize]);
}

#[test]
fn the_fields_of_a_placement_are_written_from_two_threads() {
    let on = gpu!();
    let (a, b) = Placement::dense([700]).device(&on.device).place::<(i64, i64)>().unwrap();
    std::thread::scope(|scope| {
        for (mut field, start) in [(a, 1), (b, 5)] {
            scope.spawn(move || {
                for turn in 0..50 {
                    field.view_mut().fill(start + turn);
                    double(&mut field);
                    assert_eq!(field.to_vec(), [2 * (start + turn); 700]);
                }
            });
        }
    });
}
