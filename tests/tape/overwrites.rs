//! Gradients stay right when fields are overwritten, swapped, cloned or dropped.

use std::mem::swap;

use fieldloom::prelude::*;

use crate::kernels::*;
use crate::support::*;

#[test]
fn sines_on_two_swapped_buffers() {
    for steps in [4, 5] {
        let (mut a, mut b) = (input(&[0.3, 1.1]), line(&[0.0; 2]));
        differentiate(|| {
            for _ in 0..steps {
                sine(&a, &mut b);
                swap(&mut a, &mut b);
            }
            sum(&a)
        })
        .unwrap();
        let (marked, other) = if steps % 2 == 0 { (a, b) } else { (b, a) };
        assert_close(&marked.grad().to_vec(), &[0.3, 1.1].map(|x| slope_of_sines(x, steps)));
        assert!(other.try_grad().is_err());
    }
}

#[test]
fn squaring_in_place() {
    for (times, slope) in [(1, 6.0), (2, 108.0)] {
        let mut y = input(&[3.0]);
        differentiate(|| {
            (0..times).for_each(|_| square(&mut y));
            sum(&y)
        })
        .unwrap();
        assert_eq!(y.grad().to_vec(), [slope]);
    }
}

#[test]
fn an_input_may_be_changed_or_dropped_before_backward() {
    let changes: [fn(&mut Line); 4] =
        [|x| x.set([0], 5.0), |x| x.fill(5.0), |x| x.view_mut().fill(5.0), |x| square(x)];
    for change in changes {
        let (mut x, factor) = (input(&[3.0]), line(&[10.0]));
        let (tape, loss) = record(|| sum(&product(&product(&x, &x), &factor)));
        drop(factor);
        change(&mut x);
        let changed = x.to_vec();
        tape.backward(&loss).unwrap();
        assert_eq!((x.grad().to_vec(), x.to_vec()), (vec![60.0], changed));
    }
}

#[test]
fn a_view_that_outlives_the_recording_does_not_reach_the_tape() {
    let (x, mut factor) = (input(&[3.0]), line(&[10.0]));
    let factor = &mut factor;
    let (tape, (loss, mut view)) = record(|| (sum(&product(&x, factor)), { factor }.view_mut()));
    view.fill(-1.0);
    tape.backward(&loss).unwrap();
    assert_eq!(x.grad().to_vec(), [10.0]);
}

#[test]
fn a_constant_may_be_rewritten_between_launches() {
    let (x, mut factor) = (input(&[1.0, 1.0]), line(&[1.0, 2.0]));
    let changes: [fn(&mut Line); 4] = [
        |factor| factor.set([0], 10.0),
        |factor| factor.fill(100.0),
        |factor| factor.view_mut()[1] = 1000.0,
        |factor| copy(&line(&[0.5, 0.5]), factor, 0, 1),
    ];
    differentiate(|| {
        let mut loss = sum(&product(&x, &factor));
        for change in changes {
            change(&mut factor);
            total(&product(&x, &factor), &mut loss);
        }
        loss
    })
    .unwrap();
    assert_eq!(x.grad().to_vec(), [211.5, 2104.0]);
}

#[test]
fn overwriting_cuts_exactly_the_cells_that_are_written() {
    let overwrites: [fn(&mut Line); 5] = [
        |y| y.set([1], 4.0),
        |y| y.try_set([1], 4.0).unwrap(),
        |y| no_grad(|| y.set([1], y.get([1]))),
        |y| no_grad(|| copy(&y.clone(), y, 1, 2)),
        |y| multiply(&line(&[2.0; 3]), &line(&[2.0; 3]), y, 1, 2),
    ];
    for overwrite in overwrites {
        let x = input(&[1.0, 2.0, 3.0]);
        differentiate(|| {
            let mut y = product(&x, &x);
            let mut loss = sum(&y);
            overwrite(&mut y);
            total(&product(&y, &y), &mut loss);
            loss
        })
        .unwrap();
        assert_eq!(x.grad().to_vec(), [2.0 + 4.0, 4.0, 6.0 + 108.0]);
    }
}

#[test]
fn a_grid_that_is_cleared_every_step() {
    let (x, mut grid, mut loss) = (input(&[2.0, 3.0]), line(&[0.0; 2]), Field::scalar(0.0));
    let tape = Tape::record(|| {
        for cell in [0, 1, 1] {
            grid.fill(0.0);
            multiply(&x, &x, &mut grid, cell, cell + 1);
            square(&mut grid);
            total(&grid, &mut loss);
        }
    });
    tape.backward(&loss).unwrap();
    assert_eq!(x.grad().to_vec(), [4.0 * 8.0, 2.0 * 4.0 * 27.0]);
}

#[test]
fn a_marked_field_that_is_filled_before_its_use_has_a_zero_gradient() {
    let mut x = input(&[2.0, 3.0]);
    differentiate(|| {
        x.fill(1.0);
        sum(&x)
    })
    .unwrap();
    assert_eq!(x.grad().to_vec(), [0.0; 2]);
}

#[test]
fn a_copy_is_tracked_apart_from_its_original_and_is_not_marked() {
    let copies: [fn(&Line) -> Line; 3] = [
        Line::clone,
        |x| x.to(&Device::checked()).unwrap().to(x.device()).unwrap(),
        |x| x.to_layout(Layout::Aos).unwrap(),
    ];
    for copy in copies {
        let mut x = input(&[2.0]);
        let (tape, (y, loss)) = record(|| {
            let mut y = copy(&x);
            square(&mut x);
            let z = copy(&x);
            square(&mut x);
            square(&mut y);
            let loss = sum(&product(&product(&x, &y), &z));
            (y, loss)
        });
        tape.backward(&loss).unwrap();
        assert_eq!(x.grad().to_vec(), [8.0 * 2f64.powi(7)]);
        assert_refused(y.try_grad(), &["not marked", "clone"]);
    }
}

#[test]
fn no_grad_stops_a_gradient_on_purpose() {
    let constants: [fn(&Line) -> Line; 3] = [
        |x| no_grad(|| x.clone()),
        |x| no_grad(|| product(x, &line(&[1.0]))),
        |x| line(&[no_grad(|| first(x))]),
    ];
    for constant in constants {
        let x = input(&[3.0]);
        differentiate(|| sum(&product(&x, &constant(&x)))).unwrap();
        assert_eq!(x.grad().to_vec(), [3.0]);
    }
}
