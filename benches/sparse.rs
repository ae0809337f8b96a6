//! Times a seven-point stencil over a ball of active blocks in a grid of 1024^3 cells.
#![forbid(unsafe_code)]

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use fieldloom::prelude::*;

const SIDE: i32 = 1024;
const RADIUS: i32 = 120;
const STEPS: u32 = 4;

/// Prints the time of a sparse stencil, beside that of a dense one and of Taichi's.
#[derive(Parser)]
#[command(name = "sparse")]
struct Options {
    /// A Python that has the packages of benches/peers/requirements.txt
    #[arg(long)]
    python: Option<PathBuf>,

    /// Each time is the least of this many
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// Cargo passes this to every benchmark
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

type Grid = Field<f32, 3>;

#[kernel(sparse)]
fn seed(u: &mut Grid) {
    for p in ndrange([-RADIUS..RADIUS, -RADIUS..RADIUS, -RADIUS..RADIUS]) {
        if p.dot(p) < RADIUS * RADIUS {
            u[p + SIDE / 2] = (p.dot(ivec3(1, 2, 3)) & 15) as f32;
        }
    }
}

#[func]
fn smoothed(u: &Grid, [i, j, k]: [i32; 3]) -> f32 {
    let around = u[[i - 1, j, k]] + u[[i + 1, j, k]] + u[[i, j - 1, k]] + u[[i, j + 1, k]];
    0.4 * u[[i, j, k]] + 0.1 * (around + u[[i, j, k - 1]] + u[[i, j, k + 1]])
}

#[kernel(sparse)]
fn smooth(u: &Grid, out: &mut Grid) {
    for [i, j, k] in u.interior(1) {
        out[[i, j, k]] = smoothed(u, [i, j, k]);
    }
}

#[kernel]
fn smooth_dense(u: &Grid, out: &mut Grid) {
    for [i, j, k] in u.interior(1) {
        out[[i, j, k]] = smoothed(u, [i, j, k]);
    }
}

/// The milliseconds of a step, the cells that it visits, and the sum of squares after the first steps.
fn time(mut a: Grid, step: fn(&Grid, &mut Grid), rounds: u32) -> Result<(f64, usize, f64)> {
    let mut b = Grid::zeros_like(&a);
    seed(&mut a);
    let mut steps = |a: &mut Grid| -> Result<f64> {
        let start = Instant::now();
        for _ in 0..STEPS / 2 {
            step(a, &mut b);
            step(&b, a);
        }
        a.device().sync()?;
        Ok(1e3 * start.elapsed().as_secs_f64() / f64::from(STEPS))
    };
    steps(&mut a)?;
    let (cells, squares) =
        a.active_cells().fold((0, 0.0), |(cells, sum), (_, x)| (cells + 1, sum + f64::from(x * x)));
    let least = (0..rounds).try_fold(f64::INFINITY, |least, _| steps(&mut a).map(|ms| least.min(ms)))?;
    Ok((least, cells, squares))
}

fn taichi(python: PathBuf, rounds: u32) -> Result<(f64, f64)> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/taichi_sparse.py");
    let output =
        Command::new(python).args([script, &rounds.to_string()]).output().context("cannot start Python")?;
    ensure!(output.status.success(), "Taichi failed: {}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout)?;
    let (ms, squares) =
        text.lines().last().and_then(|line| line.split_once(' ')).context("Taichi printed no result")?;
    Ok((ms.parse()?, squares.parse()?))
}

fn main() -> Result<()> {
    let Options { python, rounds, .. } = Options::parse();
    let sparse = Grid::builder([SIDE as usize; 3]).layout(Layout::sparse([8; 3])).pool(20_000).build()?;
    let around_ball =
        Grid::builder([2 * RADIUS as usize + 2; 3]).offset([SIDE / 2 - RADIUS - 1; 3]).build()?;
    println!("On {}:\n", sparse.device());
    let (ours, cells, squares) = time(sparse, smooth, rounds)?;
    println!("| stencil | cells | ms for a step | ns for a cell | over the sparse field's time |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    let row = |name: &str, ms: f64, cells: usize| {
        println!("| {name} | {cells} | {ms:.1} | {:.2} | {:.2}x |", 1e6 * ms / cells as f64, ms / ours);
    };
    row("sparse field", ours, cells);
    if let Some(python) = python {
        let (ms, theirs) = taichi(python, rounds)?;
        ensure!(
            (theirs / squares - 1.0).abs() < 1e-6,
            "Taichi's sum of squares is {theirs}, and ours {squares}"
        );
        row("Taichi, the faster of two trees", ms, cells);
    }
    let (ms, cells, _) = time(around_ball.clone(), smooth_dense, rounds)?;
    row("dense box around the ball", ms, cells);
    row("the same box in the sparse kernel", time(around_ball, smooth, rounds)?.0, cells);
    Ok(())
}
