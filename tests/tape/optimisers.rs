//! The optimisers, against their formulas.

use std::panic::catch_unwind;

use fieldloom::prelude::*;

use crate::kernels::*;
use crate::support::*;

fn differentiate_squares(x: &Line) {
    differentiate(|| sum(&product(x, x))).unwrap();
}

#[test]
fn sgd_with_and_without_momentum() {
    // From 1, the velocities with momentum are 2, 2 and 1.
    for (mut sgd, path) in
        [(Sgd::new(0.25), [0.5, 0.25, 0.125]), (Sgd::new(0.25).momentum(0.5), [0.5, 0.0, -0.25])]
    {
        let mut x = input(&[1.0]);
        for expected in path {
            differentiate_squares(&x);
            sgd.step(&mut x);
            assert_eq!(x.to_vec(), [expected]);
        }
        sgd.set_rate(0.0);
        sgd.step(&mut x);
        assert_eq!(x.to_vec(), [path[2]]);
    }
}

/// Algorithm 1 of Kingma and Ba, on the square of one number.
fn adam_on_a_square(mut x: f64, steps: i32, (rate, b1, b2, epsilon): (f64, f64, f64, f64)) -> f64 {
    let (mut m, mut v) = (0.0, 0.0);
    for t in 1..=steps {
        let g = 2.0 * x;
        (m, v) = (b1 * m + (1.0 - b1) * g, b2 * v + (1.0 - b2) * g * g);
        x -= rate * (m / (1.0 - b1.powi(t))) / ((v / (1.0 - b2.powi(t))).sqrt() + epsilon);
    }
    x
}

#[test]
fn one_adam_keeps_its_fields_apart_through_swaps() {
    let tuned = Adam::new(0.05).betas(0.5, 0.8).epsilon(0.1);
    for (mut adam, constants) in [(Adam::new(0.1), (0.1, 0.9, 0.999, 1e-8)), (tuned, (0.05, 0.5, 0.8, 0.1))] {
        let (mut a, mut b) = (input(&[3.0, -1.0]), input(&[0.5, 8.0]));
        for _ in 0..7 {
            differentiate_squares(&a);
            adam.step(&mut a);
            std::mem::swap(&mut a, &mut b);
        }
        assert_close(&b.to_vec(), &[3.0, -1.0].map(|x| adam_on_a_square(x, 4, constants)));
        assert_close(&a.to_vec(), &[0.5, 8.0].map(|x| adam_on_a_square(x, 3, constants)));
    }
}

#[test]
fn a_step_changes_only_floats_and_only_in_its_own_field() {
    for layout in [Layout::Soa, Layout::Aos] {
        let mut bodies = Field::builder([2]).layout(layout).needs_grad().build().unwrap();
        let body = Body { kind: 7, position: dvec2(2.0, 3.0), mass: 5.0 };
        bodies.fill(body);
        let (before, mut loss) = (bodies.clone(), Field::scalar(0.0));
        let tape = Tape::record(|| moment(&bodies, &mut loss));
        tape.backward(&loss).unwrap();
        Sgd::new(0.5).step(&mut bodies);
        assert_eq!(bodies.to_vec(), [Body { kind: 7, position: dvec2(-5.5, -2.0), mass: 2.0 }; 2]);
        assert_eq!(before.to_vec(), [body; 2]);
    }
}

#[test]
fn bad_settings_and_a_missing_gradient_panic() {
    let mistakes: [(fn(), &str); 5] = [
        (|| drop(Adam::new(f64::NAN)), "learning rate"),
        (|| drop(Sgd::new(-1.0)), "learning rate"),
        (|| drop(Sgd::new(0.1).momentum(1.0)), "momentum"),
        (|| drop(Adam::new(0.1).betas(0.9, 1.0)), "beta"),
        (|| Adam::new(0.1).step(&mut line(&[1.0])), "not marked"),
    ];
    for (mistake, phrase) in mistakes {
        assert!(catch_unwind(mistake).unwrap_err().downcast_ref::<String>().unwrap().contains(phrase));
    }
}
