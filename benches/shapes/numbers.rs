//! Wide numbers, and operations that have no vector instruction.

use std::hint::black_box;

use anyhow::Result;
use fieldloom::prelude::*;
use rayon::prelude::*;

use crate::inputs::{hash, unit};
use crate::race::{Outcome, Race, both};

/// The sum of a Lennard-Jones and a screened Coulomb potential.
#[kernel]
fn potential(r: &Field<f64, 1>, energy: &mut Field<f64, 1>) {
    for i in r.indices() {
        let sixth = (1.0 / (r[i] * r[i])).powi(3);
        energy[i] = 4.0 * sixth * (sixth - 1.0) + (-0.5 * r[i]).exp() / r[i];
    }
}

pub fn potential_f64(race: &Race) -> Result<Outcome> {
    let n = 1 << 19;
    let (r, distances) = both([n], |i| 1.0 + 2.0 * f64::from(unit(i, 1)))?;
    let (mut energy, mut plain) = both([n], |_| 0.0)?;
    let rayon = || {
        plain.par_iter_mut().zip(&distances).for_each(|(energy, r)| {
            let sixth = (1.0 / (r * r)).powi(3);
            *energy = 4.0 * sixth * (sixth - 1.0) + (-0.5 * r).exp() / r;
        });
    };
    Outcome::new(race.time(|| potential(&r, &mut energy), rayon), [energy.to_vec(), plain], 1e-13)
}

#[kernel]
fn add_digits(a: &Field<i32, 1>, base: i32, out: &mut Field<i32, 1>) {
    for i in a.indices() {
        out[i] = a[i] / base + a[i] % base + a[i] % 10;
    }
}

pub fn divide_i32(race: &Race) -> Result<Outcome> {
    let (n, base) = (1 << 19, black_box(1000));
    let ((a, cells), (mut out, mut plain)) = (both([n], |i| hash(i, 1) as i32)?, both([n], |_| 0)?);
    let rayon = || plain.par_iter_mut().zip(&cells).for_each(|(out, a)| *out = a / base + a % base + a % 10);
    Outcome::new(race.time(|| add_digits(&a, base, &mut out), rayon), [out.to_vec(), plain], 0.0)
}

const PRIME: i64 = 1_000_000_007;

#[kernel]
fn cube_modulo(a: &Field<i64, 1>, out: &mut Field<i32, 1>) {
    for i in a.indices() {
        out[i] = (a[i] * a[i] % PRIME * a[i] % PRIME) as i32;
    }
}

pub fn modulo_i64(race: &Race) -> Result<Outcome> {
    let n = 1 << 19;
    let ((a, cells), (mut out, mut plain)) =
        (both([n], |i| i64::from(hash(i, 1) as i32))?, both([n], |_| 0)?);
    let rayon =
        || plain.par_iter_mut().zip(&cells).for_each(|(out, a)| *out = (a * a % PRIME * a % PRIME) as i32);
    Outcome::new(race.time(|| cube_modulo(&a, &mut out), rayon), [out.to_vec(), plain], 0.0)
}
