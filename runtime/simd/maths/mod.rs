//! Transcendental functions on vectors, written once for both precisions and every instruction set.
//!
//! 1. Results are within 4 ulp, and a lane's result never depends on the other lanes.
//! 2. Each polynomial is a Remez fit, in 60-digit arithmetic, that minimises the error of the function it
//!    is part of. The comment beside it says what it stands for, and on which interval.

/// Evaluates the polynomial for `$x`'s precision. Coefficients start with the constant term.
macro_rules! polynomial {
    ($x:ident: $vector:ident, single: $single:tt, double: $double:tt $(,)?) => {
        if const { $vector::SINGLE } { polynomial!($x, $single) } else { polynomial!($x, $double) }
    };
    ($x:ident, [$last:expr $(,)?]) => {
        $x.constant($last)
    };
    ($x:ident, [$first:expr, $($rest:tt)+]) => {
        polynomial!($x, [$($rest)+]).mul_then_add($x, $x.constant($first))
    };
}

mod exp;
mod hyperbolic;
mod inverse_trig;
mod log;
mod pow;
mod real;
mod rem;
mod roots;
mod trig;

pub use exp::{exp, exp_m1, exp2};
pub use hyperbolic::{acosh, asinh, atanh, cosh, sinh, tanh};
pub use inverse_trig::{acos, asin, atan, atan2};
pub use log::{ln, ln_1p, log2, log10};
pub use pow::powf;
pub use real::{Exponent, Flags, Real, Word};
pub use rem::rem;
pub use roots::{cbrt, hypot};
pub use trig::{cos, sin, tan};
