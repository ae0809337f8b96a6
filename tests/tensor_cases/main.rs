//! The conformance cases for tensor expressions, whose expected values come from NumPy.
//!
//! Each operation, element type and rank is a kernel of its own. To keep the build short, operands get leading axes of length
//! one up to a common rank; `ranks_broadcast_as_they_are` checks the shapes without them.
#![forbid(unsafe_code)]
#![deny(warnings)]

#[allow(dead_code, unused_macros)]
#[path = "../kernels/support.rs"]
mod support;

mod broadcast;
mod case;
mod matmul;
mod reduce;
mod unique;
