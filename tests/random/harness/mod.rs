//! What generated programs link to: the oracle's types, their inputs, and the comparison.
//!
//! The driver compiles this as a crate of its own, once for all batches.

mod argument;
mod case;
mod compare;
mod derivatives;
mod dice;
pub mod draw;
pub mod oracle;
mod real;

pub use argument::{Argument, Parameter, Place, cast};
pub use case::Program;
pub use compare::main;
