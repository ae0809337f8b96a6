//! Vector updates: two that are bound by memory, and one so short that it times the launch itself.

use anyhow::Result;
use fieldloom::prelude::*;

use crate::inputs::{hash, signed};
use crate::protocol::{Bench, Report, copy};

#[kernel]
fn axpy(a: f32, x: &Field<f32, 1>, y: &mut Field<f32, 1>) {
    for i in x.indices() {
        y[i] += a * x[i];
    }
}

#[kernel]
fn add_products(x: &Field<f32, 1>, y: &Field<f32, 1>, total: &mut Field<f32, 0>) {
    for i in x.indices() {
        total[[]] += x[i] * y[i];
    }
}

pub fn saxpy(bench: &Bench) -> Result<Report> {
    let (n, steps) = bench.size((1 << 24, 4), (1 << 26, 20));
    let x = bench.field([n], |i| signed(i, 1))?;
    let start = bench.field([n], |i| signed(i, 2))?;
    let mut y = bench.field([n], |_| 0.0f32)?;
    let timing =
        bench.time_from(&mut y, |y| copy(&start, y), |y| (0..steps).for_each(|_| axpy(0.75, &x, y)))?;
    Ok(Report::new(timing).output(y.to_vec()))
}

pub fn dot(bench: &Bench) -> Result<Report> {
    let (n, steps) = bench.size((1 << 24, 4), (1 << 26, 20));
    let x = bench.field([n], |i| signed(i, 1))?;
    let y = bench.field([n], |i| signed(i, 2))?;
    let mut total = bench.field([], |_| 0.0f32)?;
    let run = |total: &mut Field<f32, 0>| (0..steps).for_each(|_| add_products(&x, &y, total));
    let timing = bench.time_from(&mut total, |total| total.fill(0.0), run)?;
    Ok(Report::new(timing).output(total.to_vec()))
}

pub fn launch(bench: &Bench) -> Result<Report> {
    let (n, steps) = bench.size((256, 20_000), (256, 5000));
    let x = bench.field([n], |i| (hash(i, 1) >> 24) as f32)?;
    let mut y = bench.field([n], |_| 0.0f32)?;
    let run = |y: &mut Field<f32, 1>| (0..steps).for_each(|k| axpy((1 + k % 4) as f32, &x, y));
    let timing = bench.time_from(&mut y, |y| y.fill(0.0), run)?;
    Ok(Report::new(timing).output(y.to_vec()))
}
