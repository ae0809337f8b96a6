//! Compares the three ways to differentiate a program from one field of numbers to another.

use fieldloom::prelude::*;

use crate::support::{Target, each_device, scrambled};

pub type Line = Field<f64, 1>;

/// More than one step of the widest lanes, and a part of another.
pub const CELLS: usize = 41;

/// Numbers in `low..high` with no pattern, so that lanes diverge.
pub fn spread(count: usize, low: f64, high: f64) -> Vec<f64> {
    (0..count as i32)
        .map(|i| low + (high - low) * (f64::from(scrambled(i, 100_003)) + 0.5) / 100_003.0)
        .collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
pub fn assert_near(actual: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (k, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!((a - e).abs() <= tolerance * (1.0 + e.abs()), "{what}: entry {k} is {a}, not {e}");
    }
}

/// The gradient of `weights . program(x)`.
pub fn gradient(on: &Target, x: &[f64], weights: &[f64], program: impl Fn(&Line) -> Line) -> Vec<f64> {
    let (x, mut y) = (on.line(x).with_grad(), None);
    let tape = Tape::record(|| y = Some(program(&x)));
    let (y, weights) = (y.unwrap(), on.line(weights));
    let before = y.to_vec();
    tape.backward_with(&y, &weights).unwrap();
    let first = x.grad().to_vec();
    tape.backward_with(&y, &weights).unwrap();
    assert_eq!(format!("{:?}", y.to_vec()), format!("{before:?}"), "the values after backward");
    let second = x.grad().to_vec();
    if on.device.is_gpu() && first.iter().all(|slope| slope.is_finite()) {
        // It adds in any order.
        assert_near(&second, &first, 1e-11, "a second backward");
    } else {
        assert_eq!(format!("{second:?}"), format!("{first:?}"), "a second backward");
    }
    first
}

/// The derivative of `program` along `direction`.
pub fn tangent(on: &Target, x: &[f64], direction: &[f64], program: impl Fn(&Line) -> Line) -> Vec<f64> {
    let mut x = on.line(x);
    x.set_dual(&on.line(direction));
    forward_mode(|| program(&x)).unwrap().dual().to_vec()
}

/// The Hessian of `weights . program(x)` times `direction`.
pub fn curvature(
    on: &Target,
    x: &[f64],
    [weights, direction]: [&[f64]; 2],
    program: impl Fn(&Line) -> Line,
) -> Vec<f64> {
    let (mut x, mut y) = (on.line(x).with_grad(), None);
    x.set_dual(&on.line(direction));
    let weights = on.line(weights);
    forward_mode(|| Tape::record(|| y = Some(program(&x))).backward_with(y.as_ref().unwrap(), &weights))
        .unwrap()
        .unwrap();
    x.grad().dual().to_vec()
}

/// Central differences of `f` along `direction`.
fn slope(x: &[f64], direction: &[f64], f: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    const STEP: f64 = 1e-6;
    let at = |step: f64| f(&x.iter().zip(direction).map(|(x, d)| x + step * d).collect::<Vec<_>>());
    at(STEP).iter().zip(at(-STEP)).map(|(above, below)| (above - below) / (2.0 * STEP)).collect()
}

/// Checks both modes against finite differences of the program's values, and a Hessian-vector product against
/// those of its gradient.
pub fn assert_agreement(x: &[f64], program: impl Fn(&Target, &Line) -> Line) {
    let plain = Target::cpu(Simd::Portable);
    let values = |x: &[f64]| program(&plain, &plain.line(x)).to_vec();
    let outputs = values(x).len();
    let numbers = spread(outputs + x.len() + 7, -1.0, 1.0);
    let (weights, direction) = numbers[7..].split_at(outputs);
    let unit = |k| (0..x.len()).map(|j| f64::from(j == k)).collect::<Vec<_>>();
    let expected: Vec<_> = (0..x.len()).map(|k| dot(weights, &slope(x, &unit(k), values))).collect();
    assert!(expected.iter().any(|slope| slope.abs() > 1e-3), "the program does not depend on its input");
    let along = slope(x, direction, values);
    let bending = slope(x, direction, |x| gradient(&plain, x, weights, |x| program(&plain, x)));
    each_device(|on| {
        let (reverse, forward) =
            (gradient(on, x, weights, |x| program(on, x)), tangent(on, x, direction, |x| program(on, x)));
        assert_near(&reverse, &expected, 1e-6, "reverse mode");
        assert_near(&forward, &along, 1e-6, "forward mode");
        assert_near(&[dot(&reverse, direction)], &[dot(&forward, weights)], 1e-11, "the two modes");
        assert_near(
            &curvature(on, x, [weights, direction], |x| program(on, x)),
            &bending,
            1e-5,
            "the Hessian",
        );
    });
}

/// A program that is one launch, into a field as long as its input.
pub fn launch(kernel: impl Fn(&Line, &mut Line)) -> impl Fn(&Target, &Line) -> Line {
    move |on, x| {
        let mut y = on.zeros([x.len()]);
        kernel(x, &mut y);
        y
    }
}
