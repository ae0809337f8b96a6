//! Fields whose last axis is short, or is not where neighbouring numbers lie.

use anyhow::Result;
use fieldloom::prelude::*;
use rayon::prelude::*;

use crate::inputs::{signed, unit};
use crate::race::{Outcome, Race, both};

const POINTS: usize = 1 << 18;
const DT: f32 = 0.001;

#[kernel]
fn drift(v: &Field<f32, 2>, x: &mut Field<f32, 2>) {
    for p in x.indices() {
        x[p] += DT * v[p];
    }
}

/// The plain loop goes through the cells as they lie, whatever the shape.
fn drifted(race: &Race, shape: [usize; 2], column_major: bool) -> Result<Outcome> {
    let ((mut v, speeds), (mut x, mut plain)) = (both(shape, |i| signed(i, 1))?, both(shape, |_| 0.0)?);
    if column_major {
        let columns = || Field::builder(shape).column_major().build();
        let rows = std::mem::replace(&mut v, columns()?);
        v.assign(&rows);
        x = columns()?;
    }
    let rayon = || plain.par_iter_mut().zip(&speeds).for_each(|(x, v)| *x += DT * v);
    Outcome::new(race.time(|| drift(&v, &mut x), rayon), [x.to_vec(), plain], 1e-4)
}

pub fn short_axis(race: &Race) -> Result<Outcome> {
    drifted(race, [POINTS, 3], false)
}

pub fn column_major(race: &Race) -> Result<Outcome> {
    drifted(race, [1000, 1000], true)
}

#[kernel]
fn weigh(x: &Field<f32, 2>, mass: &Field<f32, 1>, centre: &Field<f32, 1>, out: &mut Field<f32, 2>) {
    for [i, k] in x.indices() {
        out[[i, k]] = mass[i] * (x[[i, k]] - centre[k]);
    }
}

pub fn short_axis_indexed(race: &Race) -> Result<Outcome> {
    let shape = [POINTS, 3];
    let ((x, cells), (mut out, mut plain)) = (both(shape, |i| signed(i, 1))?, both(shape, |_| 0.0)?);
    let ((mass, masses), (centre, middle)) = (both([POINTS], |i| unit(i, 2))?, both([3], |k| signed(k, 3))?);
    let rayon = || {
        plain.par_chunks_mut(3).zip(cells.par_chunks(3)).zip(&masses).for_each(|((out, x), mass)| {
            (0..3).for_each(|k| out[k] = mass * (x[k] - middle[k]));
        });
    };
    Outcome::new(race.time(|| weigh(&x, &mass, &centre, &mut out), rayon), [out.to_vec(), plain], 1e-6)
}

#[kernel]
fn normalise(x: &Field<f32, 2>, out: &mut Field<f32, 2>) {
    for i in x.range(0) {
        let length = (x[[i, 0]] * x[[i, 0]] + x[[i, 1]] * x[[i, 1]] + x[[i, 2]] * x[[i, 2]]).sqrt();
        for k in 0..3 {
            out[[i, k]] = x[[i, k]] / length;
        }
    }
}

pub fn short_inner(race: &Race) -> Result<Outcome> {
    let shape = [POINTS, 3];
    let ((x, cells), (mut out, mut plain)) = (both(shape, |i| signed(i, 1))?, both(shape, |_| 0.0)?);
    let rayon = || {
        plain.par_chunks_mut(3).zip(cells.par_chunks(3)).for_each(|(out, x)| {
            let length = (x[0] * x[0] + x[1] * x[1] + x[2] * x[2]).sqrt();
            (0..3).for_each(|k| out[k] = x[k] / length);
        });
    };
    Outcome::new(race.time(|| normalise(&x, &mut out), rayon), [out.to_vec(), plain], 1e-6)
}

#[derive(Clone, Copy, Element)]
struct Particle {
    pos: Vec3,
    vel: Vec3,
    mass: f32,
    kind: i32,
}

#[kernel]
fn swing(ps: &mut Field<Particle, 1>) {
    for i in ps.indices() {
        let vel = ps[i].vel * 0.999 - ps[i].pos * (DT / ps[i].mass);
        ps[i].vel = vel;
        ps[i].pos += vel * DT;
    }
}

pub fn aos(race: &Race) -> Result<Outcome> {
    let vector =
        |i, stream| vec3(signed(3 * i, stream), signed(3 * i + 1, stream), signed(3 * i + 2, stream));
    let particle = |i| Particle { pos: vector(i, 1), vel: vector(i, 2), mass: 1.0 + unit(i, 3), kind: 0 };
    let (ps, mut plain) = both([POINTS], particle)?;
    let mut ps = ps.to_layout(Layout::Aos)?;
    let rayon = || {
        plain.par_iter_mut().for_each(|p| {
            for k in 0..3 {
                p.vel[k] = p.vel[k] * 0.999 - p.pos[k] * (DT / p.mass);
                p.pos[k] += p.vel[k] * DT;
            }
        });
    };
    let seconds = race.time(|| swing(&mut ps), rayon);
    let positions = |ps: Vec<Particle>| ps.into_iter().flat_map(|p| p.pos.to_array()).collect();
    Outcome::new(seconds, [ps.to_vec(), plain].map(positions), 1e-3)
}
