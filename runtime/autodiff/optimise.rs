//! Gradient descent over fields.

use std::sync::{Arc, Weak};

use super::lineage::Mark;
use crate::field::Field;
use crate::value::Element;

/// What an optimiser remembers of each field. It is found by the field's mark, so it follows a field that moves.
#[derive(Clone, Debug, Default)]
struct Memories<M>(Vec<(Weak<Mark>, M)>);

impl<M: Default> Memories<M> {
    /// Lets `rule` change the floats of a field, given its memory and its gradient.
    #[track_caller]
    fn step<T: Element, const N: usize>(
        &mut self,
        field: &mut Field<T, N>,
        rule: impl FnOnce(&mut M, &mut [f64], &[f64]),
    ) {
        let gradient = field.grad().floats();
        let mark = Arc::downgrade(&field.mark().expect("a field with a gradient is marked"));
        self.0.retain(|(mark, _)| mark.strong_count() > 0);
        let at = self.0.iter().position(|(known, _)| known.ptr_eq(&mark)).unwrap_or_else(|| {
            self.0.push((mark, M::default()));
            self.0.len() - 1
        });
        field.note_read("step");
        let mut floats = field.floats();
        rule(&mut self.0[at].1, &mut floats, &gradient);
        field.set_floats(&floats);
    }
}

#[track_caller]
fn checked_rate(rate: f64) -> f64 {
    assert!(
        rate.is_finite() && rate >= 0.0,
        "a learning rate must be finite and not negative, but is {rate}"
    );
    rate
}

#[track_caller]
fn checked_decay(name: &str, decay: f64) -> f64 {
    assert!((0.0..1.0).contains(&decay), "{name} must be at least 0 and less than 1, but is {decay}");
    decay
}

/// Gradient descent, with momentum if it is asked for.
///
/// A step sets `velocity = momentum * velocity + gradient`, and then `x -= rate * velocity`, as PyTorch does. It
/// changes every float in the elements, and nothing else. One optimiser can step any number of fields, and keeps
/// a velocity for each.
///
/// ```
/// use fieldloom::prelude::*;
///
/// #[kernel(grad)]
/// fn square(x: &Field<f32, 0>, loss: &mut Field<f32, 0>) {
///     loss[[]] = x[[]] * x[[]];
/// }
///
/// let (mut x, mut loss) = (Field::scalar(4.0f32).with_grad(), Field::scalar(0.0));
/// Tape::record(|| square(&x, &mut loss)).backward(&loss)?;
/// Sgd::new(0.25).step(&mut x);
/// assert_eq!(x.get([]), 2.0);
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sgd {
    rate: f64,
    momentum: f64,
    velocities: Memories<Vec<f64>>,
}

impl Sgd {
    /// Starts with this learning rate and no momentum.
    ///
    /// # Panics
    ///
    /// If the rate is negative or not finite.
    #[track_caller]
    pub fn new(rate: f64) -> Self {
        Sgd { rate: checked_rate(rate), momentum: 0.0, velocities: Memories::default() }
    }

    /// Sets the share of the velocity that carries over to the next step.
    ///
    /// # Panics
    ///
    /// Unless it is in `0.0..1.0`.
    #[must_use = "the changed optimiser is returned"]
    #[track_caller]
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum: checked_decay("momentum", momentum), ..self }
    }

    /// Changes the learning rate for the steps that follow.
    ///
    /// # Panics
    ///
    /// As [`new`](Self::new) does.
    #[track_caller]
    pub fn set_rate(&mut self, rate: f64) {
        self.rate = checked_rate(rate);
    }

    /// Moves `field` against [its gradient](Field::grad).
    ///
    /// # Panics
    ///
    /// If it has none.
    #[track_caller]
    pub fn step<T: Element, const N: usize>(&mut self, field: &mut Field<T, N>) {
        let Sgd { rate, momentum, .. } = *self;
        self.velocities.step(field, |velocities, floats, gradient| {
            let mut direction = gradient;
            if momentum > 0.0 {
                velocities.resize(gradient.len(), 0.0);
                velocities.iter_mut().zip(gradient).for_each(|(v, g)| *v = momentum * *v + g);
                direction = velocities;
            }
            floats.iter_mut().zip(direction).for_each(|(x, along)| *x -= rate * along);
        });
    }
}

/// The Adam optimiser of Kingma and Ba, with bias correction.
///
/// It changes every float in the elements, and nothing else. One optimiser can step any number of fields, and
/// keeps the moments and the count of steps for each, so make it once, outside the loop.
///
/// ```
/// use fieldloom::prelude::*;
///
/// #[kernel(grad)]
/// fn miss(x: &Field<Vec2, 0>, loss: &mut Field<f32, 0>) {
///     let error = x[[]] - vec2(1.0, -2.0);
///     loss[[]] = error.dot(error);
/// }
///
/// let (mut x, mut loss) = (Field::scalar(Vec2::ZERO).with_grad(), Field::scalar(0.0));
/// let mut adam = Adam::new(0.1);
/// for _ in 0..200 {
///     Tape::record(|| miss(&x, &mut loss)).backward(&loss)?;
///     adam.step(&mut x);
/// }
/// assert!((x.get([]) - vec2(1.0, -2.0)).norm() < 1e-3);
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Adam {
    rate: f64,
    betas: (f64, f64),
    epsilon: f64,
    moments: Memories<Moments>,
}

#[derive(Clone, Debug, Default)]
struct Moments {
    steps: f64,
    /// The running means of each gradient and of its square.
    means: Vec<(f64, f64)>,
}

impl Adam {
    /// Starts with this learning rate, betas of 0.9 and 0.999, and an epsilon of 1e-8.
    ///
    /// # Panics
    ///
    /// If the rate is negative or not finite.
    #[track_caller]
    pub fn new(rate: f64) -> Self {
        Adam { rate: checked_rate(rate), betas: (0.9, 0.999), epsilon: 1e-8, moments: Memories::default() }
    }

    /// Sets how slowly the means of the gradient and of its square forget.
    ///
    /// # Panics
    ///
    /// Unless both are in `0.0..1.0`.
    #[must_use = "the changed optimiser is returned"]
    #[track_caller]
    pub fn betas(self, first: f64, second: f64) -> Self {
        Self { betas: (checked_decay("a beta", first), checked_decay("a beta", second)), ..self }
    }

    /// Sets what is added to the root of the mean square before dividing by it.
    ///
    /// # Panics
    ///
    /// Unless it is positive.
    #[must_use = "the changed optimiser is returned"]
    #[track_caller]
    pub fn epsilon(self, epsilon: f64) -> Self {
        assert!(epsilon > 0.0, "epsilon must be positive, but is {epsilon}");
        Self { epsilon, ..self }
    }

    /// Changes the learning rate for the steps that follow.
    ///
    /// # Panics
    ///
    /// As [`new`](Self::new) does.
    #[track_caller]
    pub fn set_rate(&mut self, rate: f64) {
        self.rate = checked_rate(rate);
    }

    /// Moves `field` against [its gradient](Field::grad).
    ///
    /// # Panics
    ///
    /// If it has none.
    #[track_caller]
    pub fn step<T: Element, const N: usize>(&mut self, field: &mut Field<T, N>) {
        let Adam { rate, betas: (first, second), epsilon, .. } = *self;
        self.moments.step(field, |Moments { steps, means }, floats, gradient| {
            *steps += 1.0;
            means.resize(gradient.len(), (0.0, 0.0));
            let (stride, boost) = (rate / (1.0 - first.powf(*steps)), 1.0 / (1.0 - second.powf(*steps)));
            for ((x, g), (mean, square)) in floats.iter_mut().zip(gradient).zip(means) {
                *mean = first * *mean + (1.0 - first) * g;
                *square = second * *square + (1.0 - second) * g * g;
                *x -= stride * *mean / ((boost * *square).sqrt() + epsilon);
            }
        });
    }
}
