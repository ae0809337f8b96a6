//! Solves linear systems that are given as kernels. See [the guide](crate::guide::solvers).
//!
//! A solver reports success only for a residual that it has computed from the solution that it returns.

mod conjugate_gradient;
mod operator;
mod vectors;

pub use conjugate_gradient::{ConjugateGradient, Report};
