//! A parallel loop over rows, with a sequential loop along each.

use anyhow::Result;
use fieldloom::prelude::*;
use rayon::prelude::*;

use crate::inputs::signed;
use crate::race::{Outcome, Race, both};

#[kernel]
fn scale_rows(a: &Field<f32, 2>, gains: &Field<f32, 1>, out: &mut Field<f32, 2>) {
    for i in a.range(0) {
        let gain = gains[i];
        for j in 0..a.extent(1) {
            out[[i, j]] = gain * a[[i, j]] + 1.0;
        }
    }
}

fn scaled(race: &Race, shape @ [rows, columns]: [usize; 2]) -> Result<Outcome> {
    let ((a, cells), (mut out, mut plain)) = (both(shape, |i| signed(i, 1))?, both(shape, |_| 0.0)?);
    let (gains, plain_gains) = both([rows], |i| signed(i, 2))?;
    let rayon = || {
        plain.par_chunks_mut(columns).zip(cells.par_chunks(columns)).zip(&plain_gains).for_each(
            |((out, row), gain)| out.iter_mut().zip(row).for_each(|(out, a)| *out = gain * a + 1.0),
        );
    };
    Outcome::new(race.time(|| scale_rows(&a, &gains, &mut out), rayon), [out.to_vec(), plain], 1e-6)
}

pub fn nested(race: &Race) -> Result<Outcome> {
    scaled(race, [1000, 1000])
}

pub fn short_outer(race: &Race) -> Result<Outcome> {
    scaled(race, [4, 250_000])
}

#[kernel]
fn sum_rows(a: &Field<f32, 2>, sums: &mut Field<f32, 1>) {
    for i in sums.indices() {
        let mut sum = 0.0;
        for j in a.range(1) {
            sum += a[[i, j]];
        }
        sums[i] = sum;
    }
}

pub fn row_sums(race: &Race) -> Result<Outcome> {
    let n = 1024;
    let ((a, cells), (mut sums, mut plain)) = (both([n; 2], |i| signed(i, 1))?, both([n], |_| 0.0)?);
    let rayon =
        || plain.par_iter_mut().zip(cells.par_chunks(n)).for_each(|(sum, row)| *sum = row.iter().sum());
    Outcome::new(race.time(|| sum_rows(&a, &mut sums), rayon), [sums.to_vec(), plain], 1e-6)
}

/// A recursive filter, in which each cell of a row needs the one before.
#[kernel]
fn smooth_rows(a: &Field<f32, 2>, out: &mut Field<f32, 2>) {
    for i in a.range(0) {
        let mut level = 0.0;
        for j in a.range(1) {
            level = 0.75 * level + 0.25 * a[[i, j]];
            out[[i, j]] = level;
        }
    }
}

pub fn row_scan(race: &Race) -> Result<Outcome> {
    let n = 1024;
    let ((a, cells), (mut out, mut plain)) = (both([n; 2], |i| signed(i, 1))?, both([n; 2], |_| 0.0)?);
    let rayon = || {
        plain.par_chunks_mut(n).zip(cells.par_chunks(n)).for_each(|(out, row)| {
            let mut level = 0.0;
            for (out, a) in out.iter_mut().zip(row) {
                level = 0.75 * level + 0.25 * a;
                *out = level;
            }
        });
    };
    Outcome::new(race.time(|| smooth_rows(&a, &mut out), rayon), [out.to_vec(), plain], 1e-6)
}
