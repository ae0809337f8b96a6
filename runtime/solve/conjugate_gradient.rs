//! The method of conjugate gradients.
//!
//! Its recurrence for the residual drifts from `b - A x`, and keeps falling when that no longer does. So it runs in
//! rounds, each of which starts from the true residual, and only the true one is ever judged or reported.

use std::fmt;

use super::operator::{Operator, Outcome, admit};
use super::vectors::{cg_dot, cg_residual, cg_scale, cg_step, cg_turn};
use crate::error::Error;
use crate::field::Field;
use crate::math::Linear;
use crate::value::{Element, Real};

const DEFAULT_ITERATIONS: usize = 10_000;
/// A round after the first aims at this share of the tolerance, so that it has to gain more than rounding can lose.
const MARGIN: f64 = 0.5;
/// A round that reaches its aim and still leaves this share of the true residual has met the limit of the floats.
const STALLED: f64 = 0.75;

const OUT_OF_ITERATIONS: &str = "that is the limit on iterations; raise `max_iterations`, add a preconditioner, or \
    check that the operator is symmetric and that the system has a solution";
const STAGNATED: &str = "the residual no longer falls; ask for a larger tolerance or use `f64`, or check that the \
    operator is linear, with no constant term";
const INDEFINITE: &str = "the operator is not positive definite, since `x . A x` is not positive for some `x`; check \
    its sign and its boundary conditions, or add a multiple of `x` to it";
const INDEFINITE_PRECONDITIONER: &str = "the preconditioner is not positive definite, since `r . M r` is not \
    positive for some `r`; check its sign, and that it writes every cell";
const BAD_RIGHT_SIDE: &str = "the right side holds a NaN or an infinity; check what computes it";
const BAD_PRODUCT: &str = "`x` or the operator's output holds a NaN or an infinity, or is so large that a sum \
    overflows; start from a finite `x`, and check the operator";
const BAD_PRECONDITIONER: &str = "the preconditioner's output holds a NaN or an infinity, or is so large that a sum \
    overflows; check it for a division by zero";

/// Solves `A x = b` for a symmetric, positive definite `A` that is given only as a closure.
///
/// The fields may have any rank and be on any device. Their elements are `f32` or `f64`, or vectors or matrices of
/// them. See [the guide](crate::guide::solvers).
///
/// ```
/// use fieldloom::prelude::*;
/// use fieldloom::solve::ConjugateGradient;
///
/// #[kernel]
/// fn second_difference(x: &Field<f32, 1>, out: &mut Field<f32, 1>) {
///     for i in x.interior(1) {
///         out[i] = 2.0 * x[i] - x[i - 1] - x[i + 1];
///     }
/// }
///
/// let b = Field::from_vec([5], vec![0.0, 2.0, 2.0, 2.0, 0.0])?;
/// let mut x = Field::zeros([5]);
/// let report = ConjugateGradient::new(&b, second_difference).solve(&mut x)?;
/// assert!((x.get([2]) - 4.0).abs() < 1e-5 && report.iterations <= 3);
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[must_use = "nothing is solved until `solve` is called"]
pub struct ConjugateGradient<'a, T, const N: usize> {
    b: &'a Field<T, N>,
    operator: Operator<'a, T, N>,
    preconditioner: Option<Operator<'a, T, N>>,
    tolerance: Option<f64>,
    max_iterations: usize,
}

/// How a solve went.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The steps that were taken. Each called the operator and the preconditioner once.
    pub iterations: usize,
    /// The norm of `b - A x` for the `x` that was returned, relative to that of `b`.
    pub residual: f64,
}

impl<'a, T: Element, const N: usize> ConjugateGradient<'a, T, N> {
    /// Takes the right side and an `operator` that, given `x` and a field of zeros, leaves `A x` in the second.
    ///
    /// The operator returns `()` or `Result<(), Error>`. It may write, add to or replace its output.
    pub fn new<R: Outcome>(
        b: &'a Field<T, N>,
        operator: impl FnMut(&Field<T, N>, &mut Field<T, N>) -> R + 'a,
    ) -> Self {
        let operator = Operator::new("the operator's output", operator);
        Self { b, operator, preconditioner: None, tolerance: None, max_iterations: DEFAULT_ITERATIONS }
    }

    /// Sets the norm of `b - A x`, relative to that of `b`, that is small enough. Unset, it is the square root of the
    /// floats' epsilon: 3.5e-4 for `f32` and 1.5e-8 for `f64`.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Sets the most steps to take. Unset, that is 10,000.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Sets a cheap stand-in for the inverse of `A`, which is called as the operator is. It too must be linear,
    /// symmetric and positive definite.
    pub fn preconditioner<R: Outcome>(
        self,
        preconditioner: impl FnMut(&Field<T, N>, &mut Field<T, N>) -> R + 'a,
    ) -> Self {
        Self { preconditioner: Some(Operator::new("the preconditioner's output", preconditioner)), ..self }
    }

    /// Improves `x` until it meets the tolerance. If `b` is zero, that is relative to the first residual.
    ///
    /// The solution has no derivative: a tape or forward mode that tracks what goes into it fails.
    ///
    /// # Errors
    ///
    /// - [`Error::NotConverged`] if the iterations run out, rounding keeps the tolerance out of reach, a closure turns
    ///   out not to be positive definite, or a number is not finite. `x` then holds the last iterate.
    /// - [`Error::ShapeMismatch`] or [`Error::InvalidInput`] if `x` or an output differs from `b` in shape, offset or
    ///   device, or the tolerance is not a positive number.
    /// - Any error that a closure returns.
    #[track_caller]
    pub fn solve<S: Real>(self, x: &mut Field<T, N>) -> Result<Report, Error>
    where
        T: Linear<S>,
    {
        let (b, tolerance) = (self.b, self.tolerance.unwrap_or(wide(S::EPSILON).sqrt()));
        if !(tolerance.is_finite() && tolerance > 0.0) {
            let reason = format!("a solver's tolerance must be finite and above zero, but is {tolerance}");
            return Err(Error::InvalidInput { reason });
        }
        admit(b, "the right side", b)?;
        admit(x, "`x`", b)?;
        let [residual, direction, product] = [(); 3].map(|()| Field::zeros_like(b));
        let mut search = Search { system: self, x, residual, direction, product, iterations: 0 };
        search.run::<S>(tolerance)
    }
}

impl<T, const N: usize> fmt::Debug for ConjugateGradient<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConjugateGradient")
            .field("shape", &self.b.shape())
            .field("tolerance", &self.tolerance)
            .field("max_iterations", &self.max_iterations)
            .finish_non_exhaustive()
    }
}

fn wide<S: Real>(number: S) -> f64 {
    S::convert(number)
}

/// The norm of a field that has been scaled to about one, so that its squares neither overflow nor vanish.
#[derive(Clone, Copy)]
struct Norm {
    /// A power of two, by which scaling is exact.
    scale: f64,
    /// Of the scaled field.
    square: f64,
}

impl Norm {
    fn over(self, other: Norm) -> f64 {
        if self.square == 0.0 {
            0.0
        } else {
            (self.square / other.square).sqrt() * (other.scale / self.scale)
        }
    }
}

/// A solve that is under way. Between its methods, `product` is zero.
struct Search<'a, 'x, T, const N: usize> {
    system: ConjugateGradient<'a, T, N>,
    x: &'x mut Field<T, N>,
    residual: Field<T, N>,
    direction: Field<T, N>,
    product: Field<T, N>,
    iterations: usize,
}

impl<T: Element, const N: usize> Search<'_, '_, T, N> {
    #[track_caller]
    fn run<S: Real>(&mut self, tolerance: f64) -> Result<Report, Error>
    where
        T: Linear<S>,
    {
        let mut whole = self.subtract_product::<S>();
        if !whole.square.is_finite() {
            return Err(Error::NotConverged {
                iterations: 0,
                residual: f64::NAN,
                reason: BAD_RIGHT_SIDE.into(),
            });
        }
        let (mut before, mut obstacle, mut is_first) = (f64::INFINITY, None, true);
        loop {
            self.system.operator.apply(self.x, &mut self.product)?;
            let (rest, iterations) = (self.subtract_product::<S>(), self.iterations);
            if whole.square == 0.0 {
                whole = rest;
            }
            let residual = rest.over(whole);
            if residual <= tolerance {
                return Ok(Report { iterations, residual });
            }
            obstacle = obstacle.or((!residual.is_finite()).then_some(BAD_PRODUCT));
            if let Some(reason) = obstacle.or((residual > STALLED * before).then_some(STAGNATED)) {
                return Err(Error::NotConverged { iterations, residual, reason: reason.into() });
            }
            let aim = if is_first { tolerance } else { MARGIN * tolerance };
            // No round can gain more digits than the floats have.
            obstacle = self.round::<S>(rest, (aim / residual).max(wide(S::EPSILON)))?;
            // From a good guess the first round aims to gain next to nothing, so it cannot show a stall.
            (before, is_first) = (if is_first { f64::INFINITY } else { residual }, false);
        }
    }

    /// Makes `b - product`, scaled, the residual.
    #[track_caller]
    fn subtract_product<S: Real>(&mut self) -> Norm
    where
        T: Linear<S>,
    {
        let most = wide(cg_residual::<S, T, N>(self.system.b, &mut self.product, &mut self.residual));
        let least = wide(S::MIN_POSITIVE);
        let scale = 2f64.powi(-most.max(least).min(least.recip()).log2().round() as i32);
        Norm { scale, square: wide(cg_scale::<S, T, N>(&mut self.residual, S::of_f64(scale))) }
    }

    /// Iterates until the recurrence has shrunk the residual by a factor, or else says what stopped it.
    #[track_caller]
    fn round<S: Real>(&mut self, start: Norm, factor: f64) -> Result<Option<&'static str>, Error>
    where
        T: Linear<S>,
    {
        let Search { system, x, residual, direction, product, iterations } = self;
        let (mut square, mut last_weight) = (start.square, f64::INFINITY);
        while *iterations < system.max_iterations {
            let mut weight = square;
            if let Some(preconditioner) = &mut system.preconditioner {
                preconditioner.apply(residual, product)?;
                weight = wide(cg_dot::<S, T, N>(residual, product));
                if let Some(reason) = unless_positive(weight, BAD_PRECONDITIONER, INDEFINITE_PRECONDITIONER) {
                    product.fill(T::ZERO);
                    return Ok(Some(reason));
                }
                cg_turn::<S, T, N>(direction, S::of_f64(weight / last_weight), product);
                product.fill(T::ZERO);
            } else {
                cg_turn::<S, T, N>(direction, S::of_f64(weight / last_weight), residual);
            }
            system.operator.apply(direction, product)?;
            let curvature = wide(cg_dot::<S, T, N>(direction, product));
            if let Some(reason) = unless_positive(curvature, BAD_PRODUCT, INDEFINITE) {
                product.fill(T::ZERO);
                return Ok(Some(reason));
            }
            let length = weight / curvature;
            let lengths = (S::of_f64(length / start.scale), S::of_f64(length));
            square = wide(cg_step::<S, T, N>(x, direction, residual, product, lengths));
            (*iterations, last_weight) = (*iterations + 1, weight);
            if !square.is_finite() {
                return Ok(Some(BAD_PRODUCT));
            }
            if square <= factor * factor * start.square {
                return Ok(None);
            }
        }
        Ok(Some(OUT_OF_ITERATIONS))
    }
}

fn unless_positive(
    number: f64,
    not_finite: &'static str,
    not_positive: &'static str,
) -> Option<&'static str> {
    if number.is_finite() { (number <= 0.0).then_some(not_positive) } else { Some(not_finite) }
}
