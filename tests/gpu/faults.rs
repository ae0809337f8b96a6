//! A fault touches no memory, and comes back at the next wait in the CPU's words.

use fieldloom::Error;
use fieldloom::prelude::*;

use crate::support::{Target, assert_faults, fault};

#[kernel]
fn poke(grid: &mut Field<f32, 2>, at: &Field<IVec2, 1>) {
    for k in at.indices() {
        grid[at[k]] = 7.0;
    }
}

fn poked(on: &Target) -> Field<f32, 2> {
    let mut grid = Field::builder([4, 4]).name("heights").offset([-1, 0]).device(&on.device).build().unwrap();
    poke(&mut grid, &on.line(&[ivec2(0, 5)]));
    grid
}

#[test]
fn each_kind_of_wait_reports_a_fault_once_in_the_words_of_the_cpu() {
    let (on, expected) = (gpu!(), fault(|| poked(&Target::cpu(Simd::Portable))));
    assert!(expected.contains("`heights`") && expected.contains("[0, 5]"), "{expected}");

    let grid = poked(&on);
    assert!(matches!(on.device.sync(), Err(Error::Fault { message, .. }) if message == expected));
    on.device.sync().unwrap();
    assert_eq!(grid.to_vec(), [0.0; 16]);

    let waits: [fn(&Field<f32, 2>); 4] = [
        |grid| _ = grid.get([0, 0]),
        |grid| _ = grid.view(),
        |grid| _ = grid.to(&Device::cpu()),
        |grid| _ = total(grid),
    ];
    for wait in waits {
        let grid = poked(&on);
        let panic = std::panic::catch_unwind(|| wait(&grid)).unwrap_err();
        assert_eq!(panic.downcast_ref::<String>(), Some(&expected));
        assert_eq!(grid.to_vec(), [0.0; 16]);
    }
}

#[kernel]
fn total(grid: &Field<f32, 2>) -> f32 {
    let mut sum = 0.0;
    for p in grid.indices() {
        sum += grid[p];
    }
    sum
}

#[test]
fn a_fault_follows_its_field_to_another_thread_and_stays_away_from_the_rest() {
    let on = gpu!();
    let elsewhere = || std::thread::scope(|scope| scope.spawn(|| poked(&on)).join().unwrap());
    let grid = elsewhere();
    assert_eq!(total(&on.field([2, 2], |_| 1.0)), 4.0);
    on.device.sync().unwrap();
    assert_faults(&["kernel `poke`", "[0, 5]"], || total(&grid));
    let grid = elsewhere();
    assert_faults(&["kernel `poke`", "[0, 5]"], || grid.to_vec());
}

#[test]
fn the_first_fault_is_remembered_across_many_launches() {
    let on = gpu!();
    let (mut grid, inside) = (poked(&on), on.line(&[ivec2(0, 0)]));
    (0..5000).for_each(|_| poke(&mut grid, &inside));
    assert!(on.device.sync().unwrap_err().to_string().contains("[0, 5]"));
}

#[kernel]
fn search(keys: &Field<i32, 1>, wanted: i32, found: &mut Field<i32, 1>) {
    for i in found.indices() {
        let mut j = 0;
        while keys[j] != wanted {
            j += 1;
        }
        found[i] = j;
    }
}

#[test]
fn a_search_that_runs_off_the_end_stops() {
    let on = gpu!();
    assert_faults(&["[3]", "`keys`"], || search(&on.line(&[1, 2, 3]), 4, &mut on.zeros([300])));
}

#[kernel]
fn add_all(fields: &[Field<i32, 1>], to: &mut Field<i32, 1>) {
    to[0] = -1;
    for i in to.indices() {
        to[i] = fields[0][i];
    }
}

#[test]
fn fields_on_two_devices_are_refused_by_name_before_any_write() {
    let (on, cpu) = (gpu!(), Target::checked());
    for (first, second) in [(&on, &cpu), (&cpu, &on)] {
        let source = Field::builder([2]).name("source").device(&first.device).build().unwrap();
        let mut to = second.line(&[5, 6]);
        let names =
            [format!("field `source` on {}", first.device), format!("field `to` on {}", second.device)];
        assert_faults(&["`add_all`", &names[0], &names[1]], || add_all(&[source], &mut to));
        assert_eq!(to.to_vec(), [5, 6]);
    }
}
