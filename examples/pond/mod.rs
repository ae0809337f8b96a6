//! The kernels of a pond, which `ripple` runs in one process and `wave` on any number.

use fieldloom::prelude::*;

pub type Grid = Field<f32, 2>;

/// The square of the cells that a wave crosses in a step. Above a half, the scheme is unstable.
const SPEED: f32 = 0.25;
const DAMPING: f32 = 0.001;

#[kernel(grad)]
pub fn wave(before: &Grid, now: &Grid, next: &mut Grid) {
    for [i, j] in now.interior(1) {
        let u = now[[i, j]];
        let around = now[[i - 1, j]] + now[[i + 1, j]] + now[[i, j - 1]] + now[[i, j + 1]];
        next[[i, j]] = u + (1.0 - DAMPING) * (u - before[[i, j]]) + SPEED * (around - 4.0 * u);
    }
}

/// Leaves the banks at zero.
#[kernel(grad)]
pub fn pour(start: &Grid, pond: &mut Grid) {
    for cell in start.interior(1) {
        pond[cell] = start[cell];
    }
}

#[kernel(grad)]
pub fn compare(height: &Grid, picture: &Grid, loss: &mut Field<f32, 0>) {
    let cells = (height.extent(0) * height.extent(1)) as f32;
    for cell in height.interior(1) {
        loss[[]] += (height[cell] - picture[cell]).powi(2) / cells;
    }
}
