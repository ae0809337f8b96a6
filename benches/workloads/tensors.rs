//! Tensor expressions, a matrix product and `unique`.

use anyhow::{Context, Result};
use fieldloom::prelude::*;
use fieldloom::tensor::Unique;

use crate::inputs::{hash, signed};
use crate::protocol::{Bench, Report};

pub fn broadcast(bench: &Bench) -> Result<Report> {
    let (m, n, steps) = bench.size((2048, 8192, 4), (4096, 16384, 20));
    let a = bench.field([m, n], |i| signed(i, 1))?;
    let (row, col) = (bench.field([n], |i| signed(i, 2))?, bench.field([m, 1], |i| signed(i, 3))?);
    let mut out = bench.field([m, n], |_| 0.0f32)?;
    let timing = bench.time(|| (0..steps).for_each(|_| out.assign(maximum(&a * &row + &col, 0.0) * 1.5)))?;
    Ok(Report::new(timing).output(out.to_vec()))
}

pub fn product(bench: &Bench) -> Result<Report> {
    let (m, n, k) = bench.size((1024, 1280, 768), (4096, 5120, 6144));
    let (a, b) = (bench.field([m, k], |i| signed(i, 1))?, bench.field([n, k], |i| signed(i, 2))?);
    let (start, mut c) = (bench.field([m, n], |i| signed(i, 3))?, bench.field([m, n], |_| 0.0f32)?);
    let timing = bench.time_from(&mut c, |c| c.assign(&start), |c| *c += 0.5 * matmul(&a, b.t()))?;
    Ok(Report::new(timing).output(c.to_vec()))
}

fn groups<const N: usize>(bench: &Bench, find: impl Fn() -> Result<Unique<i32, N, 1>>) -> Result<Report> {
    let mut found = None;
    let timing = bench.time(|| found = Some(find()))?;
    let found = found.context("nothing ran")??;
    Ok(Report::new(timing)
        .output(found.values.to_vec())
        .output(found.inverse.to_vec())
        .output(found.counts.to_vec()))
}

pub fn unique_values(bench: &Bench) -> Result<Report> {
    let n = bench.size(1 << 20, 1 << 26);
    let x = bench.field([n], |i| hash(hash(i, 1) as usize % (n / 16), 2) as i32)?;
    groups(bench, || Ok(unique_all(&x)))
}

pub fn unique_rows(bench: &Bench) -> Result<Report> {
    let n = bench.size(1 << 17, 1 << 23);
    let cell =
        |row, c: usize| hash(4 * (hash(row, 1) as usize % (n / 16)) + c, 2) as i32 >> [28, 26, 24, 0][c];
    let x = bench.field([n, 4], |i| cell(i / 4, i % 4))?;
    groups(bench, || Ok(unique_axis(&x, 0)?))
}
