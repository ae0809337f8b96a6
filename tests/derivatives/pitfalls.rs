//! Small kernels whose gradients other tools get wrong. They are in `f32`, and every expected value is a formula.

use fieldloom::math::select;
use fieldloom::prelude::*;

use crate::support::{Target, each_device};

type Line = Field<f32, 1>;

/// The gradient of the sum of what `kernel` leaves in a field that starts as `start`.
fn gradient(on: &Target, x: &[f32], start: &[f32], kernel: impl Fn(&Line, &mut Line)) -> Vec<f32> {
    let (x, mut y) = (on.line(x).with_grad(), on.line(start));
    Tape::record(|| kernel(&x, &mut y)).backward_with(&y, &on.field([start.len()], |_| 1.0)).unwrap();
    x.grad().to_vec()
}

#[kernel(grad)]
fn carried(x: &Line, y: &mut Line, n: i32) {
    for i in y.indices() {
        let mut v = 1.0f32;
        if n == -1 {
            v = x[0];
            while v < 100.0 {
                v *= x[0];
            }
        } else if n == -2 {
            let mut sum = 0.0f32;
            for k in x.indices() {
                sum += x[k];
            }
            v = sum * sum;
        } else if n == -3 {
            for k in x.indices() {
                if k == 2 {
                    break;
                }
                v += x[k] * x[k];
            }
        }
        for _ in 0..n {
            v *= x[0];
        }
        y[i] = v;
    }
}

#[test]
fn loops_that_carry_a_value() {
    each_device(|on| {
        let of = |x: &[f32], n| gradient(on, x, &[0.0], |x, y| carried(x, y, n));
        assert_eq!(of(&[3.0], -1), [405.0]);
        assert_eq!(of(&[1.0, 2.0, 3.0, 4.0], -2), [20.0; 4]);
        assert_eq!(of(&[1.0, 2.0, 3.0, 4.0], -3), [2.0, 4.0, 0.0, 0.0]);
        for (x, n) in [(2.0f32, 0), (2.0, 1), (2.0, 17), (2.0, 31), (1.0, 10_000), (-1.0, 10_000)] {
            assert_eq!(of(&[x], n), [n as f32 * x.powi(n - 1)], "to the power {n}");
        }
    });
}

#[kernel(grad)]
fn before_the_loop(x: &Line, y: &mut Line) {
    let s = x[0] * x[0];
    for _ in 0..4 {
        y[0] += s;
    }
}

#[test]
fn a_local_from_before_a_parallel_loop() {
    each_device(|on| assert_eq!(gradient(on, &[3.0], &[0.0], before_the_loop), [24.0]));
}

#[kernel(grad)]
fn greatest(x: &Line, y: &mut Line) {
    for i in x.indices() {
        y[0].atomic_max(x[i]);
    }
}

#[test]
fn atomic_max_gives_its_gradient_to_the_first_that_reaches_it() {
    each_device(|on| {
        assert_eq!(gradient(on, &[1.0, 4.0, 2.0], &[0.0], greatest), [0.0, 1.0, 0.0]);
        assert_eq!(gradient(on, &[4.0, 4.0, 2.0], &[0.0], greatest), [1.0, 0.0, 0.0]);
        assert_eq!(gradient(on, &[4.0, 4.0, 2.0], &[5.0], greatest), [0.0; 3]);
    });
}

#[kernel(grad)]
fn kinks(x: &Line, y: &mut Line, which: i32) {
    for i in x.indices() {
        let (x, v) = (x[i], vec3(x[i], 2 * x[i], 0.0));
        y[i] = match which {
            0 if x > 0.0 => x.sqrt(),
            0 => 0.0,
            1 => select(x > 0.0, x.sqrt(), 0.0),
            2 => select(x > 0.0, x.powi(-2) * x.ln(), 0.0),
            3 => v.norm() + x.hypot(v.y) + (x.powi(2) + v.y.powi(2)).sqrt(),
            4 => v.norm() * v.norm(),
            _ => x * detach(x),
        };
    }
}

#[test]
fn kinks_and_branches_that_were_not_taken_give_no_nan() {
    each_device(|on| {
        let of = |x: &[f32], which| gradient(on, x, x, |x, y| kinks(x, y, which));
        assert_eq!(of(&[-1.0, 0.0, 4.0], 0), [0.0, 0.0, 0.25]);
        assert_eq!(of(&[-1.0, 0.0, 4.0], 1), [0.0, 0.0, 0.25]);
        assert_eq!(of(&[-1.0, 0.0, 1.0], 2), [0.0, 0.0, 1.0]);
        assert_eq!((of(&[0.0], 3), of(&[0.0], 4)), (vec![0.0], vec![0.0]));
        assert_eq!(of(&[3.0], 5), [3.0]);
    });
}

#[kernel(grad)]
fn square_twice(y: &mut Line, in_one_loop: bool) {
    for i in y.indices() {
        y[i] = y[i] * y[i];
        if in_one_loop {
            y[i] = y[i] * y[i];
        }
    }
    if !in_one_loop {
        for i in y.indices() {
            y[i] = y[i] * y[i];
        }
    }
}

#[test]
fn a_kernel_that_overwrites_what_it_reads() {
    each_device(|on| {
        for in_one_loop in [true, false] {
            let twice = |x: &Line, y: &mut Line| {
                *y = x.clone();
                square_twice(y, in_one_loop);
            };
            assert_eq!(gradient(on, &[3.0; 70], &[0.0; 70], twice), [108.0; 70]);
        }
    });
}

#[kernel(grad)]
fn rotation_part(f: &Field<Mat3, 1>, w: Mat3, by_svd: bool, y: &mut Line) {
    for i in f.indices() {
        let (u, _, v) = f[i].svd();
        let r = if by_svd { u * v.transpose() } else { f[i].polar().0 };
        y[i] = (w.transpose() * r).trace();
    }
}

#[test]
fn the_rotation_of_a_matrix_at_rest() {
    let w = Mat3::from_rows([[1.0, 2.0, -3.0], [0.5, 4.0, 7.0], [-2.0, 1.0, 0.25]]);
    // The second differs from the identity by less than rounding would let its factors show.
    let states = [Mat3::IDENTITY, Mat3::IDENTITY + (w + w.transpose()) * 1e-7];
    each_device(|on| {
        for by_svd in [false, true] {
            let (f, mut y) = (on.line(&states).with_grad(), on.zeros([2]));
            Tape::record(|| rotation_part(&f, w, by_svd, &mut y))
                .backward_with(&y, &on.line(&[1.0; 2]))
                .unwrap();
            for gradient in f.grad().to_vec() {
                assert!((gradient - (w - w.transpose()) / 2.0).norm() < 1e-4, "{gradient:?}");
            }
        }
    });
}

#[kernel(grad, dual)]
fn cube(x: &Field<f32, 0>, y: &mut Field<f32, 0>) {
    y[[]] = x[[]] * x[[]] * x[[]];
}

#[test]
fn the_second_derivative_of_a_cube() {
    // At zero the adjoint of `x * x` is zero, and its tangent is not.
    for (at, expected) in [(2.0, 12.0), (0.0, 0.0)] {
        let (mut x, mut y) = (Field::scalar(at).with_grad(), Field::scalar(0.0));
        x.set_dual(&Field::scalar(1.0));
        forward_mode(|| Tape::record(|| cube(&x, &mut y)).backward(&y)).unwrap().unwrap();
        assert_eq!((x.grad().get([]), x.grad().dual().get([])), (3.0 * at * at, expected));
    }
}
