//! The material point method for one elastic solid: scattered accumulation, gathers and 2x2 matrices.

use anyhow::Result;
use fieldloom::prelude::*;

use crate::inputs::{signed, unit};
use crate::protocol::{Bench, Report, copy};

const STEPS: usize = 10;
const DT: f32 = 0.1;

/// The first of a particle's 3x3 nodes, the particle's offset from it, and the weights along each axis.
#[func]
fn spline(x: Vec2) -> (IVec2, Vec2, [Vec2; 3]) {
    let base = (x - 0.5).floor();
    let f = x - base;
    (base.cast::<i32>(), f, [0.5 * (f - 1.5).powi(2), 0.75 - (f - 1.0).powi(2), 0.5 * (f - 0.5).powi(2)])
}

/// A node of `grid` holds momentum, later velocity, and then mass.
#[kernel]
fn step(
    x: &mut Field<Vec2, 1>,
    v: &mut Field<Vec2, 1>,
    c: &mut Field<Mat2, 1>,
    f: &mut Field<Mat2, 1>,
    grid: &mut Field<Vec3, 2>,
) {
    let g = grid.extent(0);
    for node in grid.indices() {
        grid[node] = Vec3::ZERO;
    }
    for p in x.indices() {
        let (base, offset, w) = spline(x[p]);
        let (velocity, strain) = (v[p], (Mat2::IDENTITY + DT * c[p]) * f[p]);
        f[p] = strain;
        let (rotation, _) = strain.polar();
        let j = strain.determinant();
        let stress = 8.0 * (strain - rotation) * strain.transpose() + 4.0 * j * (j - 1.0) * Mat2::IDENTITY;
        let affine = c[p] - DT * stress;
        #[unroll]
        for a in 0..3 {
            #[unroll]
            for b in 0..3 {
                let d = vec2(a as f32, b as f32) - offset;
                grid[base + ivec2(a, b)] += w[a].x * w[b].y * (velocity + affine * d).extend(1.0);
            }
        }
    }
    for [i, j] in grid.indices() {
        let node = grid[[i, j]];
        if node.z > 0.0 {
            let mut u = node.truncate() / node.z - vec2(0.0, 0.01);
            if (i < 3 && u.x < 0.0) || (i >= g - 3 && u.x > 0.0) {
                u.x = 0.0;
            }
            if (j < 3 && u.y < 0.0) || (j >= g - 3 && u.y > 0.0) {
                u.y = 0.0;
            }
            grid[[i, j]] = u.extend(node.z);
        }
    }
    for p in x.indices() {
        let (base, offset, w) = spline(x[p]);
        let (mut velocity, mut affine) = (Vec2::ZERO, Mat2::ZERO);
        #[unroll]
        for a in 0..3 {
            #[unroll]
            for b in 0..3 {
                let share = w[a].x * w[b].y * grid[base + ivec2(a, b)].truncate();
                velocity += share;
                affine += share.outer(vec2(a as f32, b as f32) - offset);
            }
        }
        x[p] += DT * velocity;
        v[p] = velocity;
        c[p] = 4.0 * affine;
    }
}

fn initial_position(p: usize, side: usize) -> Vec2 {
    vec2(unit(2 * p, 1), unit(2 * p + 1, 1)) * (side - 6) as f32 + 3.0
}

fn initial_velocity(p: usize, side: usize) -> Vec2 {
    let x = initial_position(p, side) * 2.0 / side as f32;
    vec2(1.0 - x.y, x.x - 1.0) + vec2(signed(2 * p, 2), signed(2 * p + 1, 2)) * 0.5
}

pub fn measure(bench: &Bench) -> Result<Report> {
    let (n, side) = bench.size((1 << 16, 128), (1 << 22, 1024));
    let x0 = bench.field([n], |p| initial_position(p, side))?;
    let v0 = bench.field([n], |p| initial_velocity(p, side))?;
    let vectors = || bench.field([n], |_| Vec2::ZERO);
    let matrices = || bench.field([n], |_| Mat2::ZERO);
    let mut particles = (vectors()?, vectors()?, matrices()?, matrices()?);
    let mut grid = bench.field([side, side], |_| Vec3::ZERO)?;
    let timing = bench.time_from(
        &mut particles,
        |(x, v, c, f)| {
            copy(&x0, x);
            copy(&v0, v);
            c.fill(Mat2::ZERO);
            f.fill(Mat2::IDENTITY);
        },
        |(x, v, c, f)| (0..STEPS).for_each(|_| step(x, v, c, f, &mut grid)),
    )?;
    let (x, v, _, f) = particles;
    Ok(Report::new(timing)
        .output(x.to_vec().into_iter().flat_map(|x| [x.x, x.y]))
        .output(v.to_vec().into_iter().flat_map(|v| [v.x, v.y]))
        .output(f.to_vec().into_iter().flat_map(|f| [f[[0, 0]], f[[0, 1]], f[[1, 0]], f[[1, 1]]])))
}
