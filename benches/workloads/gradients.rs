//! Two simulations that are recorded on a tape and differentiated.

use anyhow::Result;
use fieldloom::prelude::*;

use crate::inputs::{hash, signed, unit};
use crate::protocol::{Bench, Report, Timing, copy};

const WAVE_STEPS: i32 = 100;
const SPRING_STEPS: usize = 32;

/// Times `program` with its gradient, and then alone.
fn time_both(bench: &Bench, mut program: impl FnMut(&mut Field<f32, 0>)) -> Result<(Timing, Timing)> {
    let (mut loss, mut outcome) = (bench.field([], |_| 0.0)?, Ok(()));
    let both = bench.time_from(
        &mut loss,
        |loss| loss.fill(0.0),
        |loss| outcome = Tape::record(|| program(loss)).backward(loss),
    )?;
    outcome?;
    Ok((both, bench.time_from(&mut loss, |loss| loss.fill(0.0), program)?))
}

#[kernel(grad)]
fn start_wave(first: &Field<f32, 2>, u: &mut Field<f32, 3>) {
    for [i, j] in first.indices() {
        u[[1, i, j]] = first[[i, j]];
    }
}

#[kernel(grad)]
fn step_wave(c: &Field<f32, 2>, u: &mut Field<f32, 3>, t: i32) {
    for [i, j] in c.interior(1) {
        let here = u[[t, i, j]];
        let around = u[[t, i - 1, j]] + u[[t, i + 1, j]] + u[[t, i, j - 1]] + u[[t, i, j + 1]];
        u[[t + 1, i, j]] = 2.0 * here - u[[t - 1, i, j]] + c[[i, j]] * (around - 4.0 * here);
    }
}

#[kernel(grad)]
fn wave_loss(u: &Field<f32, 3>, loss: &mut Field<f32, 0>) {
    let last = u.extent(0) - 1;
    for [i, j] in ndrange([u.range(1), u.range(2)]) {
        loss[[]] += 0.5 * u[[last, i, j]] * u[[last, i, j]];
    }
}

pub fn wave(bench: &Bench) -> Result<Report> {
    let n = bench.size(256, 2048);
    let c = bench.field([n, n], |i| 0.125 + 0.25 * unit(i, 2))?.with_grad();
    let first = bench.field([n, n], |i| signed(i, 1))?.with_grad();
    let mut u = bench.field([WAVE_STEPS as usize + 2, n, n], |_| 0.0)?;
    let (timing, forward) = time_both(bench, |loss| {
        start_wave(&first, &mut u);
        (1..=WAVE_STEPS).for_each(|t| step_wave(&c, &mut u, t));
        wave_loss(&u, loss);
    })?;
    let report = Report { forward: Some(forward), ..Report::new(timing) };
    Ok(report.output(c.grad().to_vec()).output(first.grad().to_vec()))
}

#[kernel(grad)]
fn pull(ends: &Field<IVec2, 1>, rest: &Field<f32, 1>, x: &Field<Vec3, 1>, force: &mut Field<Vec3, 1>) {
    for e in ends.indices() {
        let (a, b) = (ends[e].x, ends[e].y);
        let d = x[b] - x[a];
        let f = (1.0 - rest[e] * (d.dot(d) + 0.01).rsqrt()) * d;
        force[a] += f;
        force[b] -= f;
    }
}

#[kernel(grad)]
fn advance(force: &Field<Vec3, 1>, x: &mut Field<Vec3, 1>, v: &mut Field<Vec3, 1>) {
    for i in x.indices() {
        let speed = 0.98 * v[i] + 0.05 * force[i];
        v[i] = speed;
        x[i] += 0.05 * speed;
    }
}

#[kernel(grad)]
fn springs_loss(x: &Field<Vec3, 1>, loss: &mut Field<f32, 0>) {
    for i in x.indices() {
        loss[[]] += 0.5 * x[i].norm_squared();
    }
}

pub fn springs(bench: &Bench) -> Result<Report> {
    let n = bench.size(1 << 13, 1 << 20);
    let other_end = |e: usize| (e / 4 + 1 + hash(e, 2) as usize % 64) % n;
    let ends = bench.field([4 * n], |e| ivec2((e / 4) as i32, other_end(e) as i32))?;
    let rest = bench.field([4 * n], |e| 1.0 + 0.5 * unit(e, 3))?.with_grad();
    let start = |i: usize| vec3(signed(3 * i, 1), signed(3 * i + 1, 1), signed(3 * i + 2, 1));
    let first = bench.field([n], start)?.with_grad();
    let [mut x, mut v, mut force] = [(); 3].map(|()| Field::zeros_like(&first));
    let (timing, forward) = time_both(bench, |loss| {
        copy(&first, &mut x);
        v.fill(Vec3::ZERO);
        for _ in 0..SPRING_STEPS {
            force.fill(Vec3::ZERO);
            pull(&ends, &rest, &x, &mut force);
            advance(&force, &mut x, &mut v);
        }
        springs_loss(&x, loss);
    })?;
    let report = Report { forward: Some(forward), ..Report::new(timing) };
    Ok(report.output(rest.grad().to_vec()).output(first.grad().to_vec().into_iter().flat_map(Vec3::to_array)))
}
