//! Differentiates a long run of a nonlinear wave in three rotating buffers, with a memory limit and without. The
//! two take turns, so their ratio comes from the same minutes.
#![forbid(unsafe_code)]

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use fieldloom::TapeBuilder;
use fieldloom::prelude::*;

type Grid = Field<f32, 2>;

const MEGABYTE: usize = 1_000_000;

/// The cubic term makes the adjoint need the heights of every step.
#[kernel(grad)]
fn wave(before: &Grid, now: &Grid, next: &mut Grid) {
    for [i, j] in now.interior(1) {
        let u = now[[i, j]];
        let around = now[[i - 1, j]] + now[[i + 1, j]] + now[[i, j - 1]] + now[[i, j + 1]];
        next[[i, j]] = 2.0 * u - before[[i, j]] + 0.25 * (around - 4.0 * u) - 0.001 * u * u * u;
    }
}

#[kernel(grad)]
fn energy(u: &Grid, loss: &mut Field<f32, 0>) {
    for cell in u.indices() {
        loss[[]] += 0.5 * u[cell] * u[cell];
    }
}

fn simulate(start: &Grid, steps: u32, loss: &mut Field<f32, 0>) {
    let mut u = [start.clone(), start.clone(), Field::zeros_like(start)];
    for _ in 0..steps {
        let [before, now, next] = &mut u;
        wave(before, now, next);
        u.rotate_left(1);
    }
    energy(&u[1], loss);
}

/// Returns the bytes that the tape saved. Dropping it is part of the work.
fn differentiate(builder: TapeBuilder, start: &Grid, steps: u32) -> Result<usize> {
    let mut loss = Field::scalar(0.0);
    let tape = builder.record(|| simulate(start, steps, &mut loss));
    tape.backward(&loss)?;
    Ok(tape.saved_bytes())
}

/// The most memory that this process has had resident so far, where the system says.
fn peak_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<usize>().ok()? * 1024)
}

struct Row {
    seconds: f64,
    saved: usize,
    peak: Option<usize>,
}

/// Compares the time and memory of a gradient with and without checkpoints.
#[derive(Parser)]
#[command(name = "checkpoints")]
struct Options {
    /// Cells along each side of the grid
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(3..))]
    side: u16,

    /// Steps of the wave
    #[arg(long, default_value_t = 10_000)]
    steps: u32,

    /// The memory limit, in megabytes
    #[arg(long, default_value_t = 100)]
    limit: u16,

    /// How many turns each variant gets
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// Cargo passes this to every benchmark
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

fn main() -> Result<()> {
    let Options { side, steps, limit, rounds, .. } = Options::parse();
    let mode = |i: i32, waves: f32| (waves * std::f32::consts::PI * i as f32 / f32::from(side - 1)).sin();
    let start = Field::from_fn([side.into(); 2], |[i, j]| 0.2 * mode(i, 3.0) * mode(j, 5.0)).with_grad();

    // The limited run goes first, since the peak of a process only rises.
    let builders = [Tape::builder().memory_limit(usize::from(limit) * MEGABYTE), Tape::builder()];
    let mut rows = [(); 2].map(|()| Row { seconds: f64::INFINITY, saved: 0, peak: None });
    let (mut plain, mut gradient) = (f64::INFINITY, None);
    for _ in 0..rounds {
        for (builder, row) in builders.iter().zip(&mut rows) {
            let clock = Instant::now();
            row.saved = differentiate(builder.clone(), &start, steps)?;
            row.seconds = row.seconds.min(clock.elapsed().as_secs_f64());
            row.peak = row.peak.or_else(peak_bytes);
            ensure!(
                *gradient.get_or_insert_with(|| start.grad()) == start.grad(),
                "the gradients differ or hold NaN"
            );
        }
        let clock = Instant::now();
        simulate(&start, steps, &mut Field::scalar(0.0));
        plain = plain.min(clock.elapsed().as_secs_f64());
    }

    println!("| {steps} steps of {side} × {side} | seconds | ratio | saved, MB | peak of the process, MB |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    let unlimited = rows[1].seconds;
    println!("| Forward only | {plain:.2} | {:.2} | | |", plain / unlimited);
    for (name, Row { seconds, saved, peak }) in
        [format!("Limit of {limit} MB"), "No limit".into()].iter().zip(rows)
    {
        let peak = peak.map_or("unknown".into(), |bytes| (bytes / MEGABYTE).to_string());
        println!("| {name} | {seconds:.2} | {:.2} | {} | {peak} |", seconds / unlimited, saved / MEGABYTE);
    }
    Ok(())
}
