use std::fmt::Debug;

use fieldloom::Error;
use fieldloom::prelude::*;

use crate::kernels::{multiply, total};

pub type Line = Field<f64, 1>;
pub type Loss = Field<f64, 0>;

pub fn line(cells: &[f64]) -> Line {
    Field::from_vec([cells.len()], cells.to_vec()).unwrap()
}

/// A marked field called `x`.
pub fn input(cells: &[f64]) -> Line {
    let mut x = Line::builder([cells.len()]).name("x").needs_grad().build().unwrap();
    (0..).zip(cells).for_each(|(i, &value)| x.set([i], value));
    x
}

pub fn product(a: &Line, b: &Line) -> Line {
    let mut out = Line::builder(a.shape()).name("product").build().unwrap();
    multiply(a, b, &mut out, 0, a.extent(0));
    out
}

pub fn sum(a: &Line) -> Loss {
    let mut loss = Loss::builder([]).name("loss").build().unwrap();
    total(a, &mut loss);
    loss
}

/// Records `work`, and returns the tape with what `work` returns.
pub fn record<R>(work: impl FnOnce() -> R) -> (Tape, R) {
    let mut result = None;
    let tape = Tape::record(|| result = Some(work()));
    (tape, result.unwrap())
}

/// Records `work`, and differentiates the loss that it returns.
pub fn differentiate(work: impl FnOnce() -> Loss) -> Result<(), Error> {
    let (tape, loss) = record(work);
    tape.backward(&loss)
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64]) {
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-11 * b.abs();
    let agree = found.len() == expected.len() && found.iter().zip(expected).all(is_close);
    assert!(agree, "found {found:?}, expected {expected:?}");
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, Error>, phrases: &[&str]) {
    let message = result.unwrap_err().to_string();
    for phrase in phrases {
        assert!(message.contains(phrase), "`{phrase}` is not in: {message}");
    }
}

/// The derivative of `steps` nested sines.
pub fn slope_of_sines(x: f64, steps: usize) -> f64 {
    std::iter::successors(Some(x), |x| Some(x.sin())).take(steps).map(f64::cos).product()
}
