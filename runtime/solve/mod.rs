//! Solves linear systems that are given as kernels.
