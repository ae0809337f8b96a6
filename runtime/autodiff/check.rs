//! Compares a tape's gradient with finite differences.

use std::fmt;

use super::field::refusal;
use super::scope::no_grad;
use super::tape::Tape;
use crate::error::Error;
use crate::field::Field;
use crate::value::{Element, Real};

/// Checks the gradient of `loss` at `x` against central differences, with the defaults of [`GradientCheck`].
///
/// `loss` is given a copy of `x`, which it may overwrite, and returns a field of one cell. It is called once on a
/// tape and then twice or more for each float that is checked, so it must start afresh each time.
///
/// ```
/// use fieldloom::prelude::*;
///
/// #[kernel(grad)]
/// fn energy(x: &Field<DVec2, 1>, loss: &mut Field<f64, 0>) {
///     for i in x.indices() {
///         loss[[]] += x[i].x.sin() * x[i].y;
///     }
/// }
///
/// let x = Field::from_fn([5], |[i]| dvec2(0.3 * i as f64, 2.0));
/// let report = check_gradient(&x, |x| {
///     let mut loss = Field::scalar(0.0);
///     energy(&x, &mut loss);
///     loss
/// })?;
/// assert_eq!(report.checked, 10);
/// # Ok::<(), fieldloom::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::GradientMismatch`] if the two disagree, and where [`Tape::backward`] fails.
#[track_caller]
pub fn check_gradient<T: Element, L: Real, const N: usize, const M: usize>(
    x: &Field<T, N>,
    loss: impl FnMut(Field<T, N>) -> Field<L, M>,
) -> Result<GradientReport, Error> {
    GradientCheck::default().run(x, loss)
}

/// The options of [`check_gradient`].
#[derive(Clone, Debug)]
#[must_use = "nothing is checked until `run` is called"]
pub struct GradientCheck {
    step: Option<f64>,
    tolerance: Option<f64>,
    samples: usize,
}

/// How a gradient compares with finite differences.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GradientReport {
    /// The floats in the field.
    pub floats: usize,
    /// How many of them were checked.
    pub checked: usize,
    /// How many of those are outside the tolerance.
    pub wrong: usize,
    /// The tolerance, as a share of the largest derivative.
    pub tolerance: f64,
    /// The worst difference, as a share of the largest derivative.
    pub error: f64,
    /// The cell with the worst difference.
    pub index: Vec<i32>,
    /// The float within that cell, such as `.pos.x`.
    pub member: String,
    /// The tape's derivative there.
    pub gradient: f64,
    /// The finite difference there.
    pub difference: f64,
}

impl Default for GradientCheck {
    fn default() -> Self {
        GradientCheck { step: None, tolerance: None, samples: 100 }
    }
}

impl GradientCheck {
    /// Sets how far each float is moved to either side. Unset, a few steps are tried that suit its size and
    /// precision.
    ///
    /// # Panics
    ///
    /// Unless the step is positive and finite.
    #[track_caller]
    pub fn step(self, step: f64) -> Self {
        assert!(step > 0.0 && step.is_finite(), "a step must be positive and finite, but is {step}");
        Self { step: Some(step), ..self }
    }

    /// Sets the greatest difference that passes, as a share of the largest derivative. Unset, that is 1e-6, or
    /// 1e-2 if the field or the loss has an `f32`.
    ///
    /// # Panics
    ///
    /// If the tolerance is negative or not finite.
    #[track_caller]
    pub fn tolerance(self, tolerance: f64) -> Self {
        assert!(
            tolerance >= 0.0 && tolerance.is_finite(),
            "a tolerance must be finite and not negative, but is {tolerance}"
        );
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Sets how many floats of a larger field are checked. They are spread over it, and include the one with the
    /// largest derivative. Unset, that is 100.
    ///
    /// # Panics
    ///
    /// If that is none.
    #[track_caller]
    pub fn samples(self, samples: usize) -> Self {
        assert!(samples > 0, "a check needs at least one sample");
        Self { samples, ..self }
    }

    /// Checks the gradient of `loss` at `x`, as [`check_gradient`] does.
    ///
    /// # Errors
    ///
    /// Where [`check_gradient`] fails.
    #[track_caller]
    pub fn run<T: Element, L: Real, const N: usize, const M: usize>(
        &self,
        x: &Field<T, N>,
        mut loss: impl FnMut(Field<T, N>) -> Field<L, M>,
    ) -> Result<GradientReport, Error> {
        x.check_entire("check_gradient")?;
        let (x, mut output) = (no_grad(|| x.clone()).with_grad(), None);
        let floats = x.floats();
        if floats.is_empty() {
            return Err(refusal(&x, "holds no floats, so it has no gradient to check"));
        }
        let tape = Tape::record(|| output = Some(loss(x.clone())));
        let output = output.expect("the recording has run");
        tape.backward(&output)?;
        let gradient = tape.grad(&x).floats();
        drop(tape);

        let is_single = x.has_single_precision() || output.has_single_precision();
        let (epsilon, tolerance) = if is_single { (f32::EPSILON.into(), 1e-2) } else { (f64::EPSILON, 1e-6) };
        let tolerance = self.tolerance.unwrap_or(tolerance);
        let typical = (floats.iter().map(|x| x * x).sum::<f64>() / floats.len() as f64).sqrt();
        let typical = if typical.is_normal() { typical } else { 1.0 };
        let mut loss_at = |position: usize, value: f64| {
            no_grad(|| {
                let (mut moved, mut floats) = (x.clone(), floats.clone());
                floats[position] = value;
                moved.set_floats(&floats);
                (moved.floats()[position], loss(moved).floats()[0])
            })
        };

        let allowed = tolerance * largest(gradient.iter().copied());
        let mut compared = Vec::new();
        for position in self.positions(&gradient) {
            let (at, mut best) = (floats[position], f64::NAN);
            let natural = epsilon.cbrt() * typical.max(at.abs());
            // A smaller step stays clear of a kink, and a larger one of rounding.
            for step in self.step.map_or(vec![natural, natural / 16.0, natural * 16.0], |step| vec![step]) {
                let ((right, above), (left, below)) =
                    (loss_at(position, at + step), loss_at(position, at - step));
                let difference = (above - below) / (right - left);
                let miss = |difference: f64| (difference - gradient[position]).abs();
                if best.is_nan() || miss(difference) < miss(best) {
                    best = difference;
                }
                if miss(best) <= allowed {
                    break;
                }
            }
            compared.push((position, gradient[position], best));
        }
        let report = report(&x, floats.len(), &compared, tolerance);
        if report.wrong == 0 { Ok(report) } else { Err(Error::GradientMismatch { report: Box::new(report) }) }
    }

    fn positions(&self, gradient: &[f64]) -> Vec<usize> {
        let count = gradient.len();
        if count <= self.samples {
            return (0..count).collect();
        }
        // Steps of the golden ratio do not fall in with the rows of a grid, as even steps would.
        let spread =
            (1..self.samples).map(|k| ((k as f64 * 0.618_033_988_749_895).fract() * count as f64) as usize);
        let steepest = (0..count).max_by(|&a, &b| gradient[a].abs().total_cmp(&gradient[b].abs()));
        let mut positions: Vec<usize> = spread.chain(steepest).collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.map(f64::abs).filter(|size| size.is_finite()).fold(0.0, f64::max)
}

/// `compared` has the position, the gradient and the finite difference of each float that was checked.
fn report<T: Element, const N: usize>(
    x: &Field<T, N>,
    floats: usize,
    compared: &[(usize, f64, f64)],
    tolerance: f64,
) -> GradientReport {
    let scale = largest(compared.iter().flat_map(|&(_, gradient, difference)| [gradient, difference]));
    let error = |&(_, gradient, difference): &(usize, f64, f64)| match (gradient - difference).abs() {
        0.0 => 0.0,
        miss if miss.is_nan() => f64::INFINITY,
        miss => miss / scale,
    };
    let worst = compared.iter().max_by(|a, b| error(a).total_cmp(&error(b))).expect("there is a sample");
    let (&(position, gradient, difference), checked) = (worst, compared.len());
    let (index, member) = x.locate_float(position);
    let wrong = compared.iter().filter(|sample| error(sample) > tolerance).count();
    GradientReport {
        floats,
        checked,
        wrong,
        tolerance,
        error: error(worst),
        index,
        member,
        gradient,
        difference,
    }
}

impl fmt::Display for GradientReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let GradientReport { floats, checked, wrong, tolerance, error, index, member, gradient, difference } =
            self;
        write!(
            f,
            "{wrong} of {checked} derivatives checked (out of {floats}) differ from finite differences by more than \
             {tolerance:e} of the largest; the worst, by {error:.1e}, is at {index:?}{member}, where the tape gives \
             {gradient:.6e} and the difference is {difference:.6e}"
        )
    }
}
