//! Branches, loops and exits, with lanes that go different ways.

use fieldloom::prelude::*;

use crate::agreement::{CELLS, Line, assert_agreement, launch, spread};

#[func]
fn first_past(x: f64, limit: f64) -> Option<f64> {
    if x < 0.4 {
        return None;
    }
    let mut power = x;
    for k in 0..6 {
        if power > limit {
            return Some(power.ln() * k as f64);
        }
        power *= 1 + x;
    }
    Some(power.sin())
}

#[func]
fn halved(x: f64) -> Option<f64> {
    Some(first_past(x, 5.0)? * 0.5 * x)
}

#[kernel(grad, dual)]
fn branches(x: &Line, y: &mut Line) {
    for i in x.indices() {
        let mut v = x[i];
        if v > 1.7 {
            y[i] = v * v;
            continue;
        }
        let w = match i % 3 {
            0 => v.exp(),
            1 if v > 1.0 => {
                v *= v;
                3.0
            }
            _ => -v,
        };
        let Some(half) = halved(v) else {
            y[i] = w * v;
            continue;
        };
        y[i] = 'choice: {
            if half > 1.0 && w > 0.0 {
                break 'choice half * w;
            }
            half + w * v
        };
    }
}

#[test]
fn branches_and_early_exits() {
    assert_agreement(&spread(CELLS, 0.1, 2.0), launch(branches));
}

#[kernel(grad, dual)]
fn loops(x: &Line, y: &mut Line) {
    for i in x.indices() {
        let (mut a, mut b) = (x[i], 0.5);
        'outer: for j in 0..i % 5 {
            let mut k = 0;
            while k < 4 {
                k += 1;
                if (k + j) % 3 == 0 {
                    continue;
                }
                (a, b) = (b + a.sin(), a * x[(i + k) % x.extent(0)]);
                if b > 2.5 {
                    break 'outer;
                }
                if a < 0.9 {
                    continue 'outer;
                }
            }
            b -= 0.1 * a;
        }
        y[i] = a * loop {
            b = 0.5 * b + 0.1 * a.cos();
            if b.abs() < 0.25 {
                break b;
            }
        };
    }
}

#[test]
fn nested_loops_that_carry_values() {
    assert_agreement(&spread(CELLS, 0.1, 2.0), launch(loops));
}

#[kernel(grad, dual)]
fn arrays<const SQUARE: bool, const N: usize>(x: &Line, y: &mut Line) {
    for i in x.indices() {
        let mut slots = [x[i]; N];
        // Later passes overwrite earlier ones, so their order shows.
        for k in (0..7).step_by(2).rev() {
            slots[(k + i) as usize % N] = x[(i + k) % x.extent(0)] * k as f64;
        }
        #[unroll]
        for k in 1..N {
            slots[k] *= slots[k - 1].cos();
        }
        let [first, .., last] = slots;
        let mut sum = first * last;
        for p in ndrange([0..2, 0..i % 3]) {
            sum += slots[p.x + p.y] * slots[i % 2];
        }
        y[i] = if SQUARE { sum * sum } else { sum };
    }
}

#[test]
fn local_arrays_and_const_parameters() {
    assert_agreement(&spread(CELLS, 0.1, 1.0), launch(arrays::<true, 3>));
}

#[kernel(grad, dual)]
fn stages(x: &Line, work: &mut Line, y: &mut Line, steps: i32) {
    let mut scale = x[0] * x[1];
    for i in x.indices() {
        work[i] = x[i];
    }
    #[repeat]
    for step in 0..steps {
        let mut sums = dvec2(1.0, 0.0);
        for i in x.indices() {
            work[i] = (work[i] * scale).sin() + 0.1;
            sums.x += work[i] * work[i];
            sums.y -= work[i];
        }
        if step == 2 {
            break;
        }
        scale = 1 + sums.y / sums.x;
        work[step] *= scale;
    }
    #[serial]
    for i in 1..x.extent(0) {
        work[i] = work[i] * work[i - 1].cos() + 0.5 * work[i - 1];
    }
    let mut highest = scale;
    for i in x.indices() {
        highest = highest.max(work[i] + x[i]);
    }
    for i in x.indices() {
        y[i] = work[i] / highest;
    }
}

#[test]
fn stages_with_reductions_and_serial_code_between_them() {
    for steps in [0, 1, 5] {
        assert_agreement(&spread(CELLS, 0.5, 1.5), |on, x| {
            launch(|x, y| stages(x, &mut on.zeros([CELLS]), y, steps))(on, x)
        });
    }
}

#[kernel(grad, dual)]
fn bounded_by_constants(x: &Line, y: &mut Line) {
    let (mut highest, mut lowest) = (x[0], x[1]);
    for i in 0..40 {
        highest = highest.max(i as f64 / 40.0);
        lowest = lowest.min(i as f64 / 40.0);
    }
    y[0] = highest;
    y[1] = lowest;
}

#[test]
fn an_extreme_that_starts_from_a_tracked_value_has_its_slope_only_where_that_wins() {
    crate::support::each_device(|on| {
        let program = |x: &Line| {
            let mut y = on.zeros([2]);
            bounded_by_constants(x, &mut y);
            y
        };
        for (start, slope) in [([2.0, -2.0], 1.0), ([-0.5, 1.5], 0.0)] {
            assert_eq!(
                crate::agreement::gradient(on, &start, &[3.0, 5.0], program),
                [3.0 * slope, 5.0 * slope]
            );
            for direction in [[-3.0, 5.0], [3.0, -5.0]] {
                let mut x = on.line(&start);
                x.set_dual(&on.line(&direction));
                let mut y = None;
                forward_mode(|| y = Some(program(&x))).unwrap();
                assert_eq!(y.unwrap().dual().to_vec(), direction.map(|along| along * slope));
            }
        }
    });
}
