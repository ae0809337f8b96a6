//! The kernel language, tested as a user writes it.
//!
//! Every kernel runs on `checked` and on each SIMD level that the CPU has, and is compared with plain Rust or
//! a formula. Lanes exist only without debug assertions, so only `cargo test --release` covers them.
//!
//! Each kernel is compiled once per instruction set. To keep the build short, each serves several checks.

// Generated code must be acceptable in a crate that forbids both.
#![forbid(unsafe_code)]
#![deny(warnings)]

#[macro_use]
mod support;

mod access;
mod accumulation;
mod arguments;
mod compound;
mod control_flow;
mod corners;
mod devices;
mod enums;
mod fast_paths;
mod faults;
mod funcs;
mod layouts;
mod literals;
mod loops;
mod maths;
mod names;
mod reductions;
mod references;
mod rows;
mod scalars;
mod shapes;
pub mod specialising;
mod stages;
mod structs;
mod templates;
