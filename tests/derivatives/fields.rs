//! Each thing that a parallel loop may do to a field.

use fieldloom::prelude::*;

use crate::agreement::{CELLS, Line, assert_agreement, assert_near, gradient, launch, spread};
use crate::support::{LARGE, each_device, each_unchecked, fault, same_on_any_pool_of};

#[kernel(grad, dual)]
fn unflatten(x: &Line, u: &mut Field<f64, 3>) {
    for [i, j] in ndrange([u.range(1), u.range(2)]) {
        u[[0, i, j]] = x[((i + 1) * u.extent(2) + j - 5) % x.extent(0)];
    }
}

#[kernel(grad, dual)]
fn diffuse(u: &mut Field<f64, 3>, rate: &Line, t: i32) {
    for [i, j] in ndrange([0..u.extent(1) - 2, 6..u.extent(2) + 4]) {
        let around = u[[t, i - 1, j]] + u[[t, i + 1, j]] + u[[t, i, j - 1]] * u[[t, i, j + 1]];
        u[[t + 1, i, j]] = u[[t, i, j]] + 0.1 * rate[0] * around;
    }
}

#[kernel(grad, dual)]
fn row_sums(u: &Field<f64, 3>, y: &mut Line) {
    for [i, j] in ndrange([u.range(1), u.range(2)]) {
        y[i + 1] += u[[u.extent(0) - 1, i, j]];
    }
}

fn diffusion(on: &crate::support::Target, x: &Line, [rows, columns]: [usize; 2], axes: [usize; 3]) -> Line {
    let placement = Placement::dense([4, rows, columns]).offset([0, -1, 5]).axes(axes).device(&on.device);
    let ((mut u, _), mut y) = (placement.place::<(f64, u8)>().unwrap(), on.zeros([rows]));
    unflatten(x, &mut u);
    (0..3).for_each(|t| diffuse(&mut u, x, t));
    row_sums(&u, &mut y);
    y
}

#[test]
fn a_stencil_through_time_with_offsets_in_any_order_of_axes() {
    for axes in [[0, 1, 2], [2, 1, 0]] {
        assert_agreement(&spread(CELLS, -1.0, 1.0), |on, x| diffusion(on, x, [5, 37], axes));
    }
}

#[test]
fn a_large_gradient_has_the_same_bits_on_any_number_of_threads() {
    let (x, shape) = (spread(LARGE, -1.0, 1.0), [LARGE / 100, 101]);
    let of = |on: &crate::support::Target| {
        let u = on.zeros_at([0, -1, 5], [4, shape[0], shape[1]]);
        gradient(on, &x, &spread(shape[0], -1.0, 1.0), |x| {
            let (mut u, mut y) = (u.clone(), on.zeros([shape[0]]));
            unflatten(x, &mut u);
            (0..3).for_each(|t| diffuse(&mut u, x, t));
            row_sums(&u, &mut y);
            y
        })
    };
    let expected = of(&crate::support::Target::checked());
    each_unchecked(|on| assert_near(&same_on_any_pool_of(on, || of(on)), &expected, 1e-10, "threads"));
}

#[kernel(grad, dual)]
fn scatters(x: &Line, sums: &mut Line, peaks: &mut Line, y: &mut Line) {
    let n = x.extent(0);
    for i in x.indices() {
        sums[(x[i] * 3) as i32] -= x[i] * x[(7 * i) % n];
        peaks[i % 4].atomic_max(x[i] * x[i]);
        peaks[4 + i % 2].atomic_max(-x[i]);
        y[(5 * i) % n] = x[i].exp();
    }
    for i in x.indices() {
        y[i] *= sums[i % 6].sin() + peaks[i % 6];
    }
}

#[test]
fn gathers_scatters_sums_and_greatest_values() {
    assert_agreement(&spread(CELLS, 0.1, 1.9), |on, x| {
        launch(|x, y| scatters(x, &mut on.zeros([6]), &mut on.line(&[0.0, 9.0, 0.0, 0.0, -9.0, -9.0]), y))(
            on, x,
        )
    });
}

#[func]
fn claim(counts: &mut Field<i32, 1>, bin: i32) -> i32 {
    counts[bin].fetch_add(1)
}

#[kernel(grad, dual)]
fn sort_into_bins(x: &Line, counts: &mut Field<i32, 1>, bins: &mut Field<f64, 2>) {
    for i in x.indices() {
        let bin = x[i] as i32;
        bins[[bin, claim(counts, bin)]] = x[i] * x[i] * i as f64;
    }
}

#[kernel(grad, dual)]
fn weigh_bins(bins: &Field<f64, 2>, y: &mut Line) {
    for [bin, slot] in bins.indices() {
        y[bin] += bins[[bin, slot]].sin();
    }
}

#[test]
fn slots_from_fetch_add_are_the_ones_that_the_forward_run_got() {
    let program = |on: &crate::support::Target, x: &Line| {
        let (mut bins, mut y) = (on.zeros([3, x.len()]), on.zeros([3]));
        sort_into_bins(x, &mut on.zeros([3]), &mut bins);
        weigh_bins(&bins, &mut y);
        y
    };
    assert_agreement(&spread(CELLS, 0.0, 3.0), program);

    let x = spread(LARGE, 0.0, 3.0);
    let slope = |(i, x): (usize, &f64)| 2.0 * x * i as f64 * (x * x * i as f64).cos();
    let expected: Vec<_> = x.iter().enumerate().map(slope).collect();
    each_unchecked(|on| {
        assert_near(&gradient(on, &x, &[1.0; 3], |x| program(on, x)), &expected, 1e-9, "many")
    });
}

#[kernel(grad, dual)]
fn sweep(y: &mut Line, step: i32) {
    #[shared(y)]
    for i in (1..y.extent(0) - 1).step_by(step) {
        y[i] *= y[i - 1] * y[i + 1];
        y[i] = y[i].sin();
    }
}

#[test]
fn a_shared_loop_has_a_derivative_only_if_its_iterations_stay_apart() {
    assert_agreement(&spread(CELLS, 0.5, 1.5), |_, x| {
        let mut y = x.clone();
        sweep(&mut y, 2);
        y
    });
    each_unchecked(|on| {
        let mut y = on.line(&spread(CELLS, 0.5, 1.5)).with_grad();
        let tape = Tape::record(|| sweep(&mut y, 1));
        let message = tape.backward_with(&y, &on.zeros([CELLS])).unwrap_err().to_string();
        assert!(message.contains("sweep") && message.contains("race on cell"), "{message}");
    });
}

#[func]
fn square_into(from: &Line, to: &mut Line) {
    to[0] = from[1];
    to[1] = from[0] * from[0];
}

#[kernel(grad)]
fn between(lines: &mut [Line], from: usize, to: usize) {
    square_into(&lines[from], &mut lines[to]);
}

#[test]
fn a_field_that_is_lent_twice_to_one_call_is_refused() {
    each_device(|on| {
        let run = |from| {
            gradient(on, &[3.0, 5.0], &[1.0, 1.0], |x| {
                let mut lines = [x.clone(), x.clone()];
                between(&mut lines, from, 1);
                let [_, last] = lines;
                last
            })
        };
        assert_eq!(run(0), [6.0, 1.0]);
        assert!(fault(|| run(1)).contains("pass that field once"));
    });
}
