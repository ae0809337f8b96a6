//! Hash grids and meshes on every device, against plain loops over all points or triangles.
//!
//! Lanes exist only without debug assertions, so only `cargo test --release` covers them. Each kernel is
//! compiled once per instruction set, so to keep the build short, each serves several checks.

#![forbid(unsafe_code)]
#![deny(warnings)]

#[allow(dead_code, unused_macros)]
#[path = "../kernels/support.rs"]
mod support;

mod derivatives;
mod grid;
mod mesh;

use fieldloom::prelude::*;
use support::Target;

/// Random points in a cube around the origin.
fn cloud<T: Real, const N: usize>(seed: u32, count: usize, half_side: T) -> Vec<Vector<T, N>> {
    let mut rng = Rng::new(seed, 0);
    let mut coordinate = |_| (rng.uniform::<T>() - rng.uniform::<T>()) * half_side;
    (0..count).map(|_| Vector::from_array(std::array::from_fn(&mut coordinate))).collect()
}

fn line_at<T: Element>(on: &Target, first: i32, cells: &[T]) -> Field<T, 1> {
    let mut field = Target::checked().zeros_at([first], [cells.len()]);
    (first..).zip(cells).for_each(|(i, &cell)| field.set([i], cell));
    field.to(&on.device).unwrap()
}
