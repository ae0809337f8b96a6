//! Sparse fields, tested as a user writes them. Lanes exist only without debug assertions, so only
//! `cargo test --release` covers them.

#![forbid(unsafe_code)]
#![deny(warnings)]

#[allow(dead_code, unused_macros)]
#[path = "../kernels/support.rs"]
mod support;

mod derivatives;
mod host;
mod loops;
