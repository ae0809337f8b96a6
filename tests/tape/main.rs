//! Derivatives across launches, tested as a user writes them: the tape, forward mode, and what they refuse.
//!
//! Expected values are closed forms, or finite differences of plain Rust. Kernels run on the default device, which
//! is `checked` in a debug build and has lanes in a release build.

#![forbid(unsafe_code)]
#![deny(warnings)]

mod checker;
mod endurance;
mod forward;
mod gradients;
mod kernels;
mod memory;
mod optimisers;
mod overwrites;
mod parts;
mod random_programs;
mod refusals;
mod support;
mod threads;
