//! A tape follows its own thread. Others may share its inputs, but not work on its behalf.

use std::sync::Barrier;
use std::thread;

use fieldloom::prelude::*;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::kernels::*;
use crate::support::*;

fn elsewhere<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(work)
}

#[test]
fn tapes_that_record_at_once_share_a_marked_field() {
    let (x, barrier) = (input(&[3.0]), Barrier::new(3));
    let slope_of_power = |power| {
        let (tape, loss) = record(|| {
            barrier.wait();
            let loss = sum(&(1..power).fold(x.clone(), |y, _| product(&y, &x)));
            barrier.wait();
            loss
        });
        tape.backward(&loss).unwrap();
        barrier.wait();
        tape.grad(&x).get([0])
    };
    let slopes = thread::scope(|scope| {
        [2, 3, 4].map(|power| scope.spawn(move || slope_of_power(power))).map(|job| job.join().unwrap())
    });
    assert_eq!(slopes, [6.0, 27.0, 108.0]);
}

#[test]
fn tapes_in_rayon_jobs_do_not_see_each_other() {
    // Enough cells for a launch to be split, so that its thread waits and takes other jobs.
    let cells = if cfg!(debug_assertions) { 3_000 } else { 100_000 };
    let x = Field::filled([cells], 0.5).to(&Device::cpu()).unwrap().with_grad();
    let job = |steps: usize| {
        let (mut a, mut b) = (Field::zeros_like(&x), Field::zeros_like(&x));
        sine(&x, &mut b);
        let tape = Tape::record(|| {
            sine(&x, &mut a);
            for _ in 1..steps {
                sine(&a, &mut b);
                std::mem::swap(&mut a, &mut b);
            }
        });
        tape.backward_with(&a, &Field::filled([cells], 1.0).to(x.device()).unwrap()).unwrap();
        assert_close(&tape.grad(&x).to_vec(), &vec![slope_of_sines(0.5, steps); cells]);
    };
    let pool = ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    pool.install(|| (0..24usize).into_par_iter().for_each(|k| job(1 + k % 5)));
}

#[test]
fn a_tape_can_go_backward_on_another_thread() {
    let x = input(&[3.0]);
    let (tape, loss) = record(|| sum(&product(&x, &x)));
    elsewhere(move || tape.backward(&loss)).unwrap();
    assert_eq!(x.grad().to_vec(), [6.0]);
}

#[test]
fn an_intermediate_can_be_marked_on_another_thread() {
    let x = input(&[3.0]);
    let (tape, (loss, y)) = record(|| {
        let y = product(&x, &x);
        let y = elsewhere(|| y.with_grad());
        (sum(&product(&y, &y)), y)
    });
    tape.backward(&loss).unwrap();
    assert_eq!((y.grad().to_vec(), x.grad().to_vec()), (vec![18.0], vec![108.0]));
}

#[test]
fn a_model_that_runs_in_a_pool_is_refused() {
    let models: [fn(&Line) -> Line; 3] =
        [|w| product(w, w), Line::clone, |w| product(&w.clone(), &line(&[1.0]))];
    for model in models {
        let w = input(&[3.0]);
        let result = differentiate(|| sum(&product(&elsewhere(|| model(&w)), &w)));
        assert_refused(result, &["`multiply`", "another thread", "compute it on the thread of this tape"]);
    }
}

#[test]
fn a_launch_on_tracked_data_from_a_thread_with_no_tape_is_refused() {
    let x = input(&[3.0]);
    let result = differentiate(|| {
        let mut y = product(&x, &x);
        elsewhere(|| square(&mut y));
        sum(&y)
    });
    assert_refused(result, &["`square`", "field `product`", "on a thread with no tape", file!()]);
}

#[test]
fn tracked_data_that_goes_to_the_host_on_another_thread_is_refused() {
    let x = input(&[3.0]);
    let result = differentiate(|| {
        let y = product(&x, &x);
        sum(&product(&y, &line(&elsewhere(|| y.to_vec()))))
    });
    assert_refused(result, &["`to_vec`", "field `product`", file!()]);
}

#[test]
fn a_marked_field_that_another_thread_changes_before_its_use_is_refused() {
    let changes: [fn(&mut Line); 3] = [|x| square(x), |x| x.set([0], 1.0), |x| x.fill(1.0)];
    for change in changes {
        let mut x = input(&[3.0, 4.0]);
        let result = differentiate(|| {
            elsewhere(|| change(&mut x));
            sum(&x)
        });
        assert_refused(result, &["field `x`", "another thread"]);
    }
}

#[test]
fn other_threads_may_do_what_the_gradient_does_not_depend_on() {
    let (x, mut factor) = (input(&[3.0]), line(&[2.0]));
    differentiate(|| {
        let y = product(&x, &factor);
        elsewhere(|| {
            assert_eq!(product(&x, &x).get([0]), 9.0);
            assert_eq!(no_grad(|| sum(&y).get([])), 6.0);
            square(&mut factor);
        });
        sum(&product(&elsewhere(|| y.clone()), &factor))
    })
    .unwrap();
    assert_eq!(x.grad().to_vec(), [8.0]);
}
