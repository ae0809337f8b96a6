//! What happens inside a kernel with `grad` or `dual`: reverse mode, forward mode and finite differences must agree
//! on every device.
//!
//! Lanes exist only without debug assertions, so only `cargo test --release` covers them. A kernel with both
//! derivatives is compiled ten times, so to keep the build short, each serves several checks.

#![forbid(unsafe_code)]
#![deny(warnings)]

#[allow(dead_code, unused_macros)]
#[path = "../kernels/support.rs"]
mod support;

mod agreement;
mod cases;
mod control_flow;
mod fields;
mod library;
mod pitfalls;
mod values;
