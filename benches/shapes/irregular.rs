//! Indices that come from memory, with little arithmetic between them.

use anyhow::Result;
use fieldloom::prelude::*;
use rayon::prelude::*;

use crate::inputs::{hash, signed};
use crate::race::{Outcome, Race, both};

#[kernel]
fn multiply(
    starts: &Field<i32, 1>,
    columns: &Field<i32, 1>,
    values: &Field<f32, 1>,
    x: &Field<f32, 1>,
    y: &mut Field<f32, 1>,
) {
    for i in y.indices() {
        let mut sum = 0.0;
        for k in starts[i]..starts[i + 1] {
            sum += values[k] * x[columns[k]];
        }
        y[i] = sum;
    }
}

/// Rows have 4 to 27 entries, in any columns.
pub fn csr(race: &Race) -> Result<Outcome> {
    let n = 1 << 16;
    let mut offsets = vec![0];
    (0..n).for_each(|i| offsets.push(offsets[i] + 4 + (hash(i, 1) % 24) as i32));
    let (starts, entries) = (Field::from_vec([n + 1], offsets.clone())?, [offsets[n] as usize]);
    let (columns, plain_columns) = both(entries, |k| (hash(k, 2) as usize % n) as i32)?;
    let (values, plain_values) = both(entries, |k| signed(k, 3))?;
    let ((x, plain_x), (mut y, mut plain)) = (both([n], |i| signed(i, 4))?, both([n], |_| 0.0)?);
    let rayon = || {
        plain.par_iter_mut().enumerate().for_each(|(i, y)| {
            let row = offsets[i] as usize..offsets[i + 1] as usize;
            *y = row.map(|k| plain_values[k] * plain_x[plain_columns[k] as usize]).sum();
        });
    };
    let seconds = race.time(|| multiply(&starts, &columns, &values, &x, &mut y), rayon);
    Outcome::new(seconds, [y.to_vec(), plain], 1e-5)
}

#[kernel]
fn pick(from: &Field<i32, 1>, a: &Field<f32, 1>, out: &mut Field<f32, 1>) {
    for i in out.indices() {
        out[i] = a[from[i]];
    }
}

pub fn gather(race: &Race) -> Result<Outcome> {
    let (n, table) = (1 << 20, 1 << 16);
    let (from, plain_from) = both([n], |i| (hash(i, 1) as usize % table) as i32)?;
    let ((a, cells), (mut out, mut plain)) = (both([table], |i| signed(i, 2))?, both([n], |_| 0.0)?);
    let rayon = || plain.par_iter_mut().zip(&plain_from).for_each(|(out, &k)| *out = cells[k as usize]);
    Outcome::new(race.time(|| pick(&from, &a, &mut out), rayon), [out.to_vec(), plain], 0.0)
}

#[kernel]
fn place(to: &Field<i32, 1>, a: &Field<f32, 1>, out: &mut Field<f32, 1>) {
    for i in a.indices() {
        out[to[i]] = a[i];
    }
}

/// Safe Rust scatters from many threads only through atomics.
pub fn permute(race: &Race) -> Result<Outcome> {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    let n = 1 << 20;
    let (to, plain_to) = both([n], |i| (i * 40_503 % n) as i32)?;
    let ((a, cells), mut out) = (both([n], |i| signed(i, 1))?, Field::zeros([n]));
    let plain: Vec<_> = (0..n).map(|_| AtomicU32::new(0)).collect();
    let rayon =
        || plain_to.par_iter().zip(&cells).for_each(|(&k, a)| plain[k as usize].store(a.to_bits(), Relaxed));
    let seconds = race.time(|| place(&to, &a, &mut out), rayon);
    let plain = plain.into_iter().map(|bits| f32::from_bits(bits.into_inner())).collect();
    Outcome::new(seconds, [out.to_vec(), plain], 0.0)
}

#[kernel]
fn deposit(to: &Field<i32, 1>, amounts: &Field<f32, 1>, out: &mut Field<f32, 1>) {
    for i in to.indices() {
        out[to[i]] += amounts[i];
    }
}

/// Few updates into a large field. The plain loop is sequential, since atomics and private copies both lose to that.
pub fn scatter_add(race: &Race) -> Result<Outcome> {
    let (n, cells) = (1 << 18, 1 << 22);
    let (to, plain_to) = both([n], |i| (hash(i, 1) as usize % cells) as i32)?;
    let ((amounts, plain_amounts), (mut out, mut plain)) =
        (both([n], |i| signed(i, 2))?, both([cells], |_| 0.0)?);
    let rayon = || plain_to.iter().zip(&plain_amounts).for_each(|(&k, amount)| plain[k as usize] += amount);
    Outcome::new(race.time(|| deposit(&to, &amounts, &mut out), rayon), [out.to_vec(), plain], 0.0)
}
