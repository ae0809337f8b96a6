//! The kernels of all topics. Each costs build time, so they are few and shared.

use fieldloom::prelude::*;

use crate::support::{Line, Loss};

#[kernel(grad, dual)]
pub fn sine(a: &Line, b: &mut Line) {
    for i in a.indices() {
        b[i] = a[i].sin();
    }
}

#[kernel(grad, dual)]
pub fn square(y: &mut Line) {
    for i in y.indices() {
        y[i] = y[i] * y[i];
    }
}

/// Writes only the cells from `start` to `end`.
#[kernel(grad, dual)]
pub fn multiply(a: &Line, b: &Line, out: &mut Line, start: i32, end: i32) {
    for i in start..end {
        out[i] = a[i] * b[i];
    }
}

/// Reads a neighbour, and the cell that it overwrites.
#[kernel(grad, dual)]
pub fn stir(a: &Line, out: &mut Line) {
    for i in 1..a.extent(0) {
        out[i] = (a[i - 1] + 0.5 * a[i] + out[i]).cos();
    }
}

#[kernel(grad, dual)]
pub fn total(a: &Line, loss: &mut Loss) {
    for i in a.indices() {
        loss[[]] += a[i];
    }
}

#[kernel(grad, dual)]
pub fn advance(x: &mut Field<f64, 2>, t: i32) {
    for i in 0..x.extent(1) {
        x[[t + 1, i]] = x[[t, i]].sin();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Body {
    pub kind: u8,
    pub position: DVec2,
    pub mass: f64,
}

#[kernel(grad, dual)]
pub fn moment(bodies: &Field<Body, 1>, loss: &mut Loss) {
    for i in bodies.indices() {
        loss[[]] += bodies[i].mass * bodies[i].position.x * bodies[i].position.y;
    }
}

#[kernel]
pub fn set_mass(bodies: &mut Field<Body, 1>, i: i32, mass: f64) {
    bodies[i].mass = mass;
}

/// Has no derivatives.
#[kernel]
pub fn copy(a: &Line, b: &mut Line, start: i32, end: i32) {
    for i in start..end {
        b[i] = a[i];
    }
}

#[kernel]
pub fn first(a: &Line) -> f64 {
    a[0]
}

/// Has no forward mode. Its iterations touch each other's cells if `distance` is less than `count`.
#[kernel(grad)]
pub fn shift(a: &mut Line, count: i32, distance: i32) {
    #[shared(a)]
    for i in 0..count {
        a[i + distance] = 2.0 * a[i];
    }
}
