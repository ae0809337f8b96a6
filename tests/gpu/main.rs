//! What is particular to GPUs. These run on the one that `FIELDLOOM_DEVICE` names, as the other suites then do.

#![forbid(unsafe_op_in_unsafe_fn)]
#![deny(warnings)]

#[allow(dead_code, unused_macros)]
#[path = "../kernels/support.rs"]
mod support;

/// The GPU under test. Without one, the test says so and ends.
macro_rules! gpu {
    () => {
        match $crate::support::Target::gpu() {
            Some(gpu) => gpu,
            None => return $crate::skipped("FIELDLOOM_DEVICE names no GPU"),
        }
    };
}

mod derivatives;
mod faults;
mod graphs;
mod limits;
mod mirrors;
#[cfg(feature = "cuda")]
mod raw;
mod shapes;
mod sources;
mod streams;

/// Not `eprintln!`, which the harness would hide.
#[allow(clippy::explicit_write)]
fn skipped(reason: &str) {
    use std::io::Write;
    writeln!(std::io::stderr(), "skipped {}: {reason}", std::thread::current().name().unwrap_or("a test"))
        .unwrap();
}
