//! Tensor expressions against ndarray, plain loops and finite differences.
//!
//! Each expression is a kernel of its own, so each serves many shapes.
#![forbid(unsafe_code)]
#![deny(warnings)]

#[allow(dead_code)]
#[path = "../derivatives/agreement.rs"]
mod agreement;
#[allow(dead_code, unused_macros)]
#[path = "../kernels/support.rs"]
mod support;

mod derivatives;
mod elementwise;
mod large_field;
mod ordering;
mod products;
mod random;
mod reductions;
mod refusals;
mod stores;
mod views;
