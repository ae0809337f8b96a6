//! The oracle's floats, which know how far a correct device may be from them.
//!
//! A [`Real`] is a value and a bound on its error that holds with or without fused multiply-add, for any order of a
//! sum, and for maths functions within 4 ulp. Small multiples of 1/256 stay exact, so their bound is zero. A comparison or
//! a rounding that the bound leaves open is noted as a doubt, and such inputs are not judged.
//!
//! Each also carries its derivative along one direction, with a bound of its own.

use std::cmp::Ordering;
use std::f64::consts::LN_2;

use super::oracle::{Arithmetic, Event, note};

#[derive(Clone, Copy, Debug, Default)]
pub struct Ball {
    pub value: f64,
    pub error: f64,
    pub tangent: f64,
    /// It grows along each path of the chain rule apart, so it holds for reverse mode too.
    pub tangent_error: f64,
    /// What the tangent would be if nothing cancelled.
    pub mass: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Real<const WIDE: bool> {
    ball: Ball,
    /// The additions that led here, whose rounding is not yet in `ball`, and the sum of their terms' magnitudes.
    additions: f64,
    bulk: f64,
}

fn is_small_fraction(value: f64) -> bool {
    value.abs() < 32768.0 && (value * 256.0).fract() == 0.0
}

macro_rules! smooth {
    ($($name:ident $slope:expr;)*) => { $(
        pub fn $name(self) -> Self {
            self.smooth(f64::$name, $slope)
        }
    )* };
}

macro_rules! level {
    ($($name:ident)*) => { $(
        pub fn $name(self) -> Self {
            Self::rounded(self.decide(f64::$name))
        }
    )* };
}

impl<const WIDE: bool> Real<WIDE> {
    /// Four times the error of one rounding, so two to four ulp.
    const ROUNDING: f64 = 2.0 * if WIDE { f64::EPSILON } else { f32::EPSILON as f64 };

    pub fn of(value: f64) -> Self {
        Self::input(value, 0.0)
    }

    pub fn input(value: f64, tangent: f64) -> Self {
        Self::new(Ball { value, tangent, mass: tangent.abs(), ..Self::rounded(value).ball })
    }

    /// The nearest float to an integer, say.
    pub fn rounded(value: f64) -> Self {
        let error = if is_small_fraction(value) { 0.0 } else { Self::ROUNDING * value.abs() };
        Self::new(Ball { value, error, ..Ball::default() })
    }

    fn new(ball: Ball) -> Self {
        let is_normal = |x: f64| x == 0.0 || (1e-30..1e30).contains(&x.abs());
        if !(is_normal(ball.value) && is_normal(ball.mass) && ball.error < 1e30) {
            note(Event::Doubt);
        }
        Self { ball, additions: 0.0, bulk: ball.value.abs() }
    }

    pub fn ball(self) -> Ball {
        let mut ball = self.ball;
        if ball.error > 0.0 || self.bulk >= 32768.0 {
            ball.error += Self::ROUNDING * self.additions * self.bulk;
        }
        ball.tangent_error += Self::ROUNDING * self.additions * ball.mass;
        ball
    }

    pub fn convert<const OTHER: bool>(self) -> Real<OTHER> {
        Real::chain(self.ball.value, 1.0, &[(self.ball(), 1.0, 0.0)])
    }

    /// The result of an operation that is exact where it can be, or else within so many `roundings`. Each
    /// operand comes with its slope and the error of that.
    fn chain(value: f64, roundings: f64, operands: &[(Ball, f64, f64)]) -> Self {
        let mut ball = Ball { value, ..Ball::default() };
        for &(operand, slope, slope_error) in operands {
            let steepest = slope.abs() + slope_error;
            ball.error += steepest * operand.error;
            ball.tangent += slope * operand.tangent;
            ball.tangent_error += steepest * operand.tangent_error + slope_error * operand.mass;
            ball.mass += steepest * operand.mass;
        }
        if roundings > 1.0 || ball.error > 0.0 || !is_small_fraction(value) {
            ball.error += roundings * Self::ROUNDING * value.abs();
        }
        ball.tangent_error += 2.0 * roundings * Self::ROUNDING * ball.mass;
        Self::new(ball)
    }

    fn smooth(self, f: impl Fn(f64) -> f64, slope: impl Fn(f64) -> f64) -> Self {
        let x = self.ball();
        if x.error > 0.01 {
            note(Event::Doubt);
        }
        let (here, change) = (slope(x.value), |to: f64| (slope(x.value + to) - slope(x.value)).abs());
        // A slope may be worked out from the result, as `1 - y * y` is.
        let slope_error = change(x.error) + change(-x.error) + 4.0 * Self::ROUNDING * (1.0 + here.abs());
        Self::chain(f(x.value), 2.0, &[(x, here, slope_error)])
    }

    /// The result of a step function, which must be the same throughout the bound.
    pub fn decide<T: PartialEq>(self, f: impl Fn(f64) -> T) -> T {
        let Ball { value, error, .. } = self.ball();
        if f(value - error) != f(value + error) {
            note(Event::Doubt);
        }
        f(value)
    }

    smooth! {
        sqrt |x| 0.5 / x.sqrt();
        cbrt |x| x.cbrt() / (3.0 * x);
        recip |x| -1.0 / (x * x);
        exp f64::exp;
        exp2 |x| LN_2 * x.exp2();
        exp_m1 f64::exp;
        ln f64::recip;
        ln_1p |x| 1.0 / (1.0 + x);
        log2 |x| 1.0 / (LN_2 * x);
        sin f64::cos;
        cos |x| -x.sin();
        atan |x| 1.0 / (1.0 + x * x);
        tanh |x| x.cosh().powi(-2);
        sinh f64::cosh;
        asinh |x| 1.0 / x.hypot(1.0);
    }

    level!(floor ceil trunc round round_ties_even);

    pub fn rsqrt(self) -> Self {
        self.smooth(|x| x.powf(-0.5), |x| -0.5 * x.powf(-1.5))
    }

    pub fn powi(self, power: i32) -> Self {
        (1..power).fold(self, |product, _| product.times(self))
    }

    pub fn fract(self) -> Self {
        self.minus(self.trunc())
    }

    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        self.times(factor).plus(term)
    }

    pub fn over(self, other: Self) -> Self {
        self.times(other.recip())
    }

    pub fn clamp(self, low: Self, high: Self) -> Self {
        self.greater(low).lesser(high)
    }

    /// The greater of two. With `splits`, an exact tie takes half of each slope; any other tie may go either way.
    fn larger(self, other: Self, splits: bool) -> Self {
        let (a, b) = (self.ball(), other.ball());
        if (a.value - b.value).abs() > a.error + b.error {
            return Self::new(if a.value > b.value { a } else { b });
        }
        let open = if splits && a.error + b.error == 0.0 { 0.0 } else { (a.tangent - b.tangent).abs() };
        Self::new(Ball {
            value: a.value.max(b.value),
            error: a.error.max(b.error),
            tangent: 0.5 * (a.tangent + b.tangent),
            tangent_error: a.tangent_error.max(b.tangent_error) + 0.5 * open,
            mass: a.mass.max(b.mass),
        })
    }
}

impl<const WIDE: bool> Arithmetic for Real<WIDE> {
    fn plus(self, other: Self) -> Self {
        let (a, b) = (self.ball, other.ball);
        let ball = Ball {
            value: a.value + b.value,
            error: a.error + b.error,
            tangent: a.tangent + b.tangent,
            tangent_error: a.tangent_error + b.tangent_error,
            mass: a.mass + b.mass,
        };
        Self {
            additions: self.additions.max(other.additions) + 1.0,
            bulk: self.bulk + other.bulk,
            ..Self::new(ball)
        }
    }

    fn minus(self, other: Self) -> Self {
        self.plus(other.negated())
    }

    fn times(self, other: Self) -> Self {
        let (a, b) = (self.ball(), other.ball());
        Self::chain(a.value * b.value, 1.0, &[(a, b.value, b.error), (b, a.value, a.error)])
    }

    fn negated(self) -> Self {
        Self { ball: Ball { value: -self.ball.value, tangent: -self.ball.tangent, ..self.ball }, ..self }
    }

    fn abs(self) -> Self {
        let x = self.ball();
        let open = if x.value.abs() <= x.error && x.error > 0.0 { 2.0 * x.tangent.abs() } else { 0.0 };
        let x = Self::new(Ball { tangent_error: x.tangent_error + open, ..x });
        if self.ball.value < 0.0 { x.negated() } else { x }
    }

    fn lesser(self, other: Self) -> Self {
        self.negated().larger(other.negated(), true).negated()
    }

    fn greater(self, other: Self) -> Self {
        self.larger(other, true)
    }

    fn atomic_min(&mut self, other: Self) {
        *self = self.negated().larger(other.negated(), false).negated();
    }

    fn atomic_max(&mut self, other: Self) {
        *self = self.larger(other, false);
    }
}

impl<const WIDE: bool> PartialEq for Real<WIDE> {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl<const WIDE: bool> PartialOrd for Real<WIDE> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.minus(*other).decide(|difference| difference.partial_cmp(&0.0))
    }
}
