//! The maths library, on the host and in kernels on every device.
//!
//! Lanes exist only without debug assertions, so only `cargo test --release` covers them. Each kernel is
//! compiled once per instruction set, so to keep the build short, each serves several checks.

#![forbid(unsafe_code)]
#![deny(warnings)]

#[allow(dead_code, unused_macros)]
#[path = "../kernels/support.rs"]
mod support;

mod blend;
mod interop;
mod linalg;
mod plain;
mod quaternions;
mod random;
mod sampling;
mod vectors;

use fieldloom::prelude::*;

/// Shows `check` the result for each input: first from the host, and then from `kernel` on each device.
fn everywhere<A: Element, R: Element>(
    inputs: &[A],
    host: impl Fn(A) -> R,
    kernel: impl Fn(&Field<A, 1>, &mut Field<R, 1>),
    check: impl Fn(usize, R),
) {
    assert!(!inputs.is_empty());
    inputs.iter().enumerate().for_each(|(k, &input)| check(k, host(input)));
    support::each_device(|on| {
        let mut out = on.zeros([inputs.len()]);
        kernel(&on.line(inputs), &mut out);
        out.to_vec().into_iter().enumerate().for_each(|(k, result)| check(k, result));
    });
}
