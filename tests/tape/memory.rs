//! A tape saves only what it needs and a write destroys, and recomputes under a limit.

use std::mem::swap;

use fieldloom::Error;
use fieldloom::prelude::*;

use crate::kernels::*;
use crate::support::*;

const CELLS: usize = 50;
const FIELD: usize = CELLS * size_of::<f64>();

fn start() -> Line {
    Field::from_fn([CELLS], |[i]| 0.01 * f64::from(i)).with_grad()
}

#[test]
fn a_time_indexed_field_saves_nothing() {
    let steps = 200;
    let mut x = Field::filled([steps + 1, CELLS], 0.5).with_grad();
    let (address, tape) = (x.as_ptr(), Tape::record(|| (0..steps as i32).for_each(|t| advance(&mut x, t))));
    assert_eq!((tape.saved_bytes(), x.as_ptr()), (0, address));
    let last = Field::from_fn(x.shape(), |[t, _]| f64::from(t as usize == steps));
    tape.backward_with(&x, &last).unwrap();
    let gradient = x.grad().to_vec();
    assert_close(&gradient[..CELLS], &[slope_of_sines(0.5, steps); CELLS]);
    assert!(gradient[CELLS..].iter().all(|&slope| slope == 0.0));
}

#[test]
fn only_the_cells_that_are_overwritten_are_saved() {
    let mut x = Field::filled([10, CELLS], 0.5).with_grad();
    let tape = Tape::record(|| {
        (0..9).for_each(|t| advance(&mut x, t));
        advance(&mut x, 3);
        x.set([0, 0], 1.0);
    });
    assert_eq!(tape.saved_bytes(), FIELD + size_of::<f64>());
}

#[test]
fn swapped_buffers_save_one_field_for_each_step() {
    for steps in [10, 100] {
        let (mut a, mut b) = (start(), Line::zeros([CELLS]));
        let tape = Tape::record(|| {
            for _ in 0..steps {
                sine(&a, &mut b);
                swap(&mut a, &mut b);
            }
        });
        assert_eq!(tape.saved_bytes(), (steps - 1) * FIELD);
        drop((a, b));
        assert!(tape.saved_bytes() >= steps * FIELD);
    }
}

#[test]
fn values_that_no_adjoint_uses_are_not_kept() {
    let (x, mut constant, mut loss) = (start(), Line::zeros([CELLS]), Field::scalar(0.0));
    let tape = Tape::record(|| {
        for _ in 0..10 {
            let mut y = Line::zeros([CELLS]);
            sine(&x, &mut y);
            total(&y, &mut loss);
            square(&mut constant);
        }
    });
    assert_eq!(tape.saved_bytes(), 0);
}

/// Ways to take `a` to its sine, given a second field to use.
const STEPS: [fn(&mut Line, &mut Line); 5] = [
    |a, b| {
        sine(a, b);
        swap(a, b);
    },
    |a, b| {
        b.fill(1.0);
        sine(&product(a, b), a);
    },
    |a, _| sine(&a.clone(), a),
    |a, _| {
        let mut next = Field::zeros_like(a);
        sine(a, &mut next);
        *a = next;
    },
    |a, b| {
        b.set([0], 7.0);
        sine(a, b);
        swap(a, b);
    },
];

fn sines(
    step: fn(&mut Line, &mut Line),
    steps: usize,
    limit: Option<usize>,
) -> Result<(usize, Vec<f64>), Error> {
    let (x, mut loss) = (start(), Field::scalar(0.0));
    let builder = limit.map_or(Tape::builder(), |bytes| Tape::builder().memory_limit(bytes));
    let tape = builder.record(|| {
        let (mut a, mut b) = (x.clone(), Line::zeros([CELLS]));
        (0..steps).for_each(|_| step(&mut a, &mut b));
        total(&a, &mut loss);
    });
    tape.backward(&loss)?;
    let gradient = x.grad();
    tape.backward(&loss)?;
    assert_eq!(x.grad(), gradient);
    Ok((tape.saved_bytes(), gradient.to_vec()))
}

#[test]
fn a_limit_gives_the_same_bits_in_less_memory() {
    let steps = 500;
    let expected: Vec<f64> = start().to_vec().into_iter().map(|x| slope_of_sines(x, steps)).collect();
    for step in STEPS {
        let (saved, unlimited) = sines(step, steps, None).unwrap();
        assert!(saved >= (steps - 1) * FIELD);
        assert_close(&unlimited, &expected);
        // The lowest is too low for one level of checkpoints, and the highest needs none.
        for limit in [60, 200, 2000].map(|fields| fields * FIELD) {
            let (saved, gradient) = sines(step, steps, Some(limit)).unwrap();
            assert!(saved <= limit, "{saved} bytes are over {limit}");
            assert_eq!(gradient, unlimited);
        }
    }
}

#[test]
fn a_limit_that_cannot_be_met_is_an_error() {
    for limit in [0, FIELD, 4 * FIELD] {
        let result = sines(STEPS[0], 100, Some(limit));
        assert!(matches!(result, Err(Error::MemoryLimit { .. })), "{result:?}");
        assert_refused(result, &[&format!("memory limit of {limit};"), "raise the limit"]);
    }
}
