//! Stencils whose indices are not plain runs.

use anyhow::Result;
use fieldloom::prelude::*;
use rayon::prelude::*;

use crate::inputs::{hash, signed, unit};
use crate::race::{Outcome, Race, both};

#[kernel]
fn diffuse(u: &Field<f32, 3>, next: &mut Field<f32, 3>) {
    let last = u.extent(0) - 1;
    for [i, j, k] in u.indices() {
        let around = u[[(i - 1).max(0), j, k]]
            + u[[(i + 1).min(last), j, k]]
            + u[[i, (j - 1).max(0), k]]
            + u[[i, (j + 1).min(last), k]]
            + u[[i, j, (k - 1).max(0)]]
            + u[[i, j, (k + 1).min(last)]];
        next[[i, j, k]] = 0.4 * u[[i, j, k]] + 0.1 * around;
    }
}

pub fn clamped_3d(race: &Race) -> Result<Outcome> {
    let n = 128;
    let ((u, cells), (mut next, mut plain)) = (both([n; 3], |i| signed(i, 1))?, both([n; 3], |_| 0.0)?);
    let at = |i: usize, j: usize, k: usize| cells[(i * n + j) * n + k];
    let (down, up) = (|i: usize| i.saturating_sub(1), |i: usize| (i + 1).min(n - 1));
    let rayon = || {
        plain.par_chunks_mut(n).enumerate().for_each(|(row, out)| {
            let (i, j) = (row / n, row % n);
            for (k, out) in out.iter_mut().enumerate() {
                let around = at(down(i), j, k)
                    + at(up(i), j, k)
                    + at(i, down(j), k)
                    + at(i, up(j), k)
                    + at(i, j, down(k))
                    + at(i, j, up(k));
                *out = 0.4 * at(i, j, k) + 0.1 * around;
            }
        });
    };
    Outcome::new(race.time(|| diffuse(&u, &mut next), rayon), [next.to_vec(), plain], 1e-5)
}

const MOVES: [[i32; 2]; 9] = [[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]];
const SHARES: [f32; 9] =
    [4.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0];
const OMEGA: f32 = 1.2;

/// One D2Q9 step on a periodic grid.
#[kernel]
fn stream_and_collide(f: &Field<[f32; 9], 2>, next: &mut Field<[f32; 9], 2>) {
    let n = f.extent(0);
    for [i, j] in f.indices() {
        let (mut here, mut density, mut momentum) = ([0.0f32; 9], 0.0f32, Vec2::ZERO);
        for q in 0..9 {
            let [di, dj] = MOVES[q];
            here[q] = f[[(i - di + n) % n, (j - dj + n) % n]][q];
            density += here[q];
            momentum += here[q] * vec2(di as f32, dj as f32);
        }
        let u = momentum / density;
        for q in 0..9 {
            let along = MOVES[q][0] as f32 * u.x + MOVES[q][1] as f32 * u.y;
            let rest = SHARES[q] * density * (1.0 + 3.0 * along + 4.5 * along * along - 1.5 * u.dot(u));
            next[[i, j]][q] = here[q] + OMEGA * (rest - here[q]);
        }
    }
}

pub fn boltzmann(race: &Race) -> Result<Outcome> {
    let n = 400;
    let start = |i| std::array::from_fn(|q| SHARES[q] * (1.0 + 0.25 * unit(9 * i + q, 1)));
    let ((f, cells), (mut next, mut plain)) = (both([n; 2], start)?, both([n; 2], |_| [0.0; 9])?);
    let back = |i: usize, by: i32| ((i + n) as i32 - by) as usize % n;
    let rayon = || {
        plain.par_chunks_mut(n).enumerate().for_each(|(i, row)| {
            for (j, out) in row.iter_mut().enumerate() {
                let (mut here, mut density, mut x, mut y) = ([0.0f32; 9], 0.0, 0.0, 0.0);
                for (q, [di, dj]) in MOVES.into_iter().enumerate() {
                    here[q] = cells[back(i, di) * n + back(j, dj)][q];
                    (density, x, y) = (density + here[q], x + here[q] * di as f32, y + here[q] * dj as f32);
                }
                let (x, y) = (x / density, y / density);
                for (q, [di, dj]) in MOVES.into_iter().enumerate() {
                    let along = di as f32 * x + dj as f32 * y;
                    let shape = 1.0 + 3.0 * along + 4.5 * along * along - 1.5 * (x * x + y * y);
                    out[q] = here[q] + OMEGA * (SHARES[q] * density * shape - here[q]);
                }
            }
        });
    };
    let seconds = race.time(|| stream_and_collide(&f, &mut next), rayon);
    Outcome::new(seconds, [next.to_vec().into_flattened(), plain.into_flattened()], 1e-5)
}

/// A 3x3 binomial filter with clamped edges.
#[kernel]
fn blur(image: &Field<u8, 2>, out: &mut Field<u8, 2>) {
    let (height, width) = (image.extent(0), image.extent(1));
    for [i, j] in image.indices() {
        let mut sum = 8;
        for di in -1..2i32 {
            for dj in -1..2i32 {
                let pixel = image[[(i + di).clamp(0, height - 1), (j + dj).clamp(0, width - 1)]];
                sum += (2 - di.abs()) * (2 - dj.abs()) * pixel as i32;
            }
        }
        out[[i, j]] = (sum / 16) as u8;
    }
}

pub fn blur_u8(race: &Race) -> Result<Outcome> {
    let shape @ [height, width] = [720, 1280];
    let ((image, pixels), (mut out, mut plain)) = (both(shape, |i| hash(i, 1) as u8)?, both(shape, |_| 0)?);
    let clamp = |i: usize, by: i32, count: usize| (i as i32 + by).clamp(0, count as i32 - 1) as usize;
    let rayon = || {
        plain.par_chunks_mut(width).enumerate().for_each(|(i, row)| {
            for (j, out) in row.iter_mut().enumerate() {
                let mut sum = 8;
                for di in -1..2i32 {
                    for dj in -1..2i32 {
                        let pixel = pixels[clamp(i, di, height) * width + clamp(j, dj, width)];
                        sum += (2 - di.abs()) * (2 - dj.abs()) * i32::from(pixel);
                    }
                }
                *out = (sum / 16) as u8;
            }
        });
    };
    Outcome::new(race.time(|| blur(&image, &mut out), rayon), [out.to_vec(), plain], 0.0)
}

#[kernel]
fn relax_red(u: &Field<f32, 2>, next: &mut Field<f32, 2>) {
    for [i, j] in u.interior(1) {
        if (i + j) % 2 == 0 {
            next[[i, j]] = 0.25 * (u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]]);
        }
    }
}

pub fn red_black(race: &Race) -> Result<Outcome> {
    let n = 1000;
    let ((u, cells), (mut next, mut plain)) = (both([n; 2], |i| signed(i, 1))?, both([n; 2], |_| 0.0)?);
    let rayon = || {
        plain.par_chunks_mut(n).enumerate().take(n - 1).skip(1).for_each(|(i, row)| {
            for j in (2 - i % 2..n - 1).step_by(2) {
                let at = i * n + j;
                row[j] = 0.25 * (cells[at - n] + cells[at + n] + cells[at - 1] + cells[at + 1]);
            }
        });
    };
    Outcome::new(race.time(|| relax_red(&u, &mut next), rayon), [next.to_vec(), plain], 1e-6)
}

#[kernel]
fn flip(a: &Field<f32, 2>, out: &mut Field<f32, 2>) {
    for [i, j] in out.indices() {
        out[[i, j]] = a[[j, i]];
    }
}

pub fn transpose(race: &Race) -> Result<Outcome> {
    let n = 1000;
    let ((a, cells), (mut out, mut plain)) = (both([n; 2], |i| signed(i, 1))?, both([n; 2], |_| 0.0)?);
    let rayon = || {
        plain.par_chunks_mut(n).enumerate().for_each(|(i, row)| {
            row.iter_mut().enumerate().for_each(|(j, out)| *out = cells[j * n + i]);
        });
    };
    Outcome::new(race.time(|| flip(&a, &mut out), rayon), [out.to_vec(), plain], 0.0)
}
