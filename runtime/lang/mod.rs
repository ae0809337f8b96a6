//! What generated code calls: one function for each operator, method, place and branch of the language.
//!
//! The macro knows no types, so everything here resolves through traits. Bounds mention the user's types and
//! never the mode, and they are blanket impls where they can be, so that they resolve while a literal's type
//! is still open.
//!
//! In a debug build these functions stay calls: inlining them all, unoptimised, triples the time to compile.

pub mod active;
pub mod adjoint;
pub mod arith;
pub mod custom;
pub mod fields;
pub mod flow;
pub mod func;
pub mod iterate;
pub mod literal;
pub mod methods;
pub mod num;
pub mod pass;
pub mod place;
pub(crate) mod pullback;
pub mod ranges;
pub mod receiver;
pub mod records;
mod scalar;
pub mod search;
pub mod sequence;
pub mod stack;
pub mod update;
