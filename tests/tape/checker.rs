//! `check_gradient` passes right gradients and points at wrong ones.

use fieldloom::prelude::*;
use fieldloom::{Error, GradientCheck};

use crate::kernels::*;
use crate::support::*;

#[test]
fn a_right_gradient_passes_at_any_scale() {
    for scale in [1e-6, 1.0, 1e6] {
        let x = line(&[0.3, -1.2, 0.0].map(|x| x * scale));
        let report = check_gradient(&x, |mut x| {
            square(&mut x);
            sum(&product(&x, &x))
        });
        let report = report.unwrap();
        assert_eq!((report.floats, report.checked, report.wrong), (3, 3, 0));
    }
}

#[test]
fn a_stopped_gradient_is_found_with_its_cell_and_member() {
    let mut bodies = Field::builder([3]).offset([-1]).layout(Layout::Aos).build().unwrap();
    bodies.fill(Body { kind: 1, position: dvec2(2.0, 3.0), mass: 5.0 });
    let result = check_gradient(&bodies, |mut bodies| {
        no_grad(|| {
            let mass = bodies.get([1]).mass;
            set_mass(&mut bodies, 1, mass);
        });
        let mut loss = Field::scalar(0.0);
        moment(&bodies, &mut loss);
        loss
    });
    let Err(Error::GradientMismatch { report, .. }) = &result else { panic!("{result:?}") };
    assert_eq!((report.checked, report.wrong, report.gradient), (9, 1, 0.0));
    assert!((report.difference - 6.0).abs() < 1e-6);
    assert_refused(result, &["1 of 9", "at [1].mass", "`no_grad`"]);
}

#[test]
fn the_options_are_used() {
    let x = Field::from_fn([40], |[i]| 1.0 + f64::from(i == 17));
    let cubes = |x: Line| sum(&product(&product(&x, &x), &x));
    let report = GradientCheck::default().samples(1).run(&x, cubes).unwrap();
    assert_eq!((report.floats, report.checked, report.index, report.gradient), (40, 1, vec![17], 12.0));
    // The central difference of a cube is too large by the square of the step.
    let coarse = GradientCheck::default().step(0.5);
    assert_refused(coarse.run(&x, cubes), &["40 of 40"]);
    assert_eq!(coarse.tolerance(0.1).run(&x, cubes).unwrap().error, 0.25 / 12.25);
}

#[test]
fn a_nan_never_passes() {
    assert_refused(check_gradient(&line(&[1.0]), |x| sum(&product(&x, &line(&[f64::NAN])))), &["1 of 1"]);
}

#[test]
fn what_has_no_gradient_is_refused() {
    assert_refused(check_gradient(&line(&[1.0]), |x| sum(&line(&x.to_vec()))), &["`to_vec`"]);
    assert_refused(check_gradient(&Field::scalar(1), |_| Field::scalar(0.0)), &["holds no floats"]);
}
