//! Many threads at once, and panics at every stage of a tape.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;

use fieldloom::prelude::*;
use rayon::prelude::*;

use crate::kernels::*;
use crate::support::*;

/// Enough for a launch to be split among threads.
const CELLS: usize = if cfg!(debug_assertions) { 1_000 } else { 50_000 };

/// `cpu` and not `checked`, which would run each launch on its caller.
fn on_threads(field: Line) -> Line {
    if field.device().is_gpu() { field } else { field.to(&Device::cpu()).unwrap() }
}

/// A plain launch, an accumulation and a tape, whose results tell jobs apart.
fn job(x: &Line, number: usize) {
    let (scale, mut y) = (number as f64 + 1.0, Field::zeros_like(x));
    let factors = on_threads(Field::filled([CELLS], scale));
    let mut loss = Field::scalar(0.0).to(x.device()).unwrap();
    copy(&factors, &mut y, 0, x.extent(0));
    assert_eq!(y.to_vec(), [scale; CELLS]);
    let tape = Tape::record(|| {
        multiply(x, &factors, &mut y, 0, x.extent(0));
        square(&mut y);
        total(&y, &mut loss);
    });
    tape.backward(&loss).unwrap();
    assert_eq!(loss.get([]), 0.25 * scale * scale * CELLS as f64);
    assert_eq!(tape.grad(x).to_vec(), [scale * scale; CELLS]);
}

fn shared_input() -> Line {
    on_threads(Field::filled([CELLS], 0.5)).with_grad()
}

#[test]
fn thirty_two_host_threads_launch_and_record_at_once() {
    let (x, barrier) = (&shared_input(), &Barrier::new(32));
    std::thread::scope(|scope| {
        for number in 0..32 {
            scope.spawn(move || {
                barrier.wait();
                (0..2).for_each(|round| job(x, number + 32 * round));
            });
        }
    });
}

#[test]
fn jobs_in_par_iter_go_on_while_others_panic() {
    let x = shared_input();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let work = |number| {
        if number % 3 == 0 && !x.device().is_gpu() {
            let mut y = Field::zeros_like(&x);
            assert!(panics(|| Tape::record(|| multiply(&x, &x, &mut y, 0, CELLS as i32 + 1))));
        }
        job(&x, number);
    };
    pool.install(|| (0..24).into_par_iter().for_each(work));
}

fn panics<R>(work: impl FnOnce() -> R) -> bool {
    catch_unwind(AssertUnwindSafe(work)).is_err()
}

#[func(adjoint = refusing_slope)]
fn same(x: f64) -> f64 {
    x
}

#[func]
fn refusing_slope(x: f64, d: f64) -> f64 {
    assert!(x >= 0.0);
    d
}

#[kernel(grad)]
fn double(a: &Line, b: &mut Line) {
    for i in a.indices() {
        b[i] = 2.0 * same(a[i]);
    }
}

type Stage<'a> = &'a dyn Fn(&Line, &mut Line);

/// A GPU reports its faults later, and `tests/gpu` covers those.
#[test]
fn a_panic_at_any_stage_leaves_the_thread_and_its_fields_usable() {
    let mut x = Field::filled([CELLS], 0.5).to(&Device::cpu()).unwrap().with_grad();
    x.set_dual(&x.clone());
    let stray = |x: &Line, y: &mut Line| multiply(x, x, y, 0, CELLS as i32 + 1);
    let stages: [Stage; 6] = [
        &stray,
        &|x, y| drop(Tape::record(|| stray(x, y))),
        &|x, y| drop(Tape::builder().memory_limit(1).record(|| no_grad(|| stray(x, y)))),
        &|x, y| drop(forward_mode(|| Tape::record(|| stray(x, y)))),
        &|x, y| {
            let _ = Tape::record(|| {
                sine(x, y);
                panic!("in the host's own code");
            });
        },
        &|x, y| {
            let mut negative = Field::zeros_like(x);
            negative.fill(-1.0);
            let tape = Tape::record(|| {
                multiply(x, &negative, y, 0, CELLS as i32);
                double(&y.clone(), y);
            });
            assert!(panics(|| tape.backward_with(y, &negative)));
            assert_eq!(y.to_vec(), [-1.0; CELLS], "the values after a backward that panicked");
            let _ = tape.backward_with(y, &negative);
        },
    ];
    for (k, stage) in stages.iter().enumerate() {
        let mut y = Field::zeros_like(&x);
        assert!(panics(|| stage(&x, &mut y)), "stage {k}");
        let seed = x.clone();
        Tape::record(|| sine(&x, &mut y)).backward_with(&y, &seed).unwrap();
        assert_close(&x.grad().to_vec(), &[0.5 * 0.5f64.cos(); CELLS]);
        forward_mode(|| sine(&x, &mut y)).unwrap();
        assert_close(&y.dual().to_vec(), &[0.5 * 0.5f64.cos(); CELLS]);
        assert_close(&y.to_vec(), &[0.5f64.sin(); CELLS]);
    }
}
