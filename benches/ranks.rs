//! Times the wave on two ranks of one thread against one process with two threads. The two take turns.
#![forbid(unsafe_code)]

#[path = "../tests/ranks/mpirun.rs"]
mod mpirun;
#[allow(dead_code)]
#[path = "../examples/pond/mod.rs"]
mod pond;

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use fieldloom::distributed::Domain;
use fieldloom::prelude::*;
use pond::{Grid, wave};

/// Prints the speed of two ranks of one thread, as a share of that of one process with two threads.
#[derive(Parser)]
#[command(name = "ranks")]
struct Options {
    /// The sides of the square grids
    #[arg(long, value_delimiter = ',', default_value = "256,1024,4096", value_parser = clap::value_parser!(u16).range(8..))]
    sides: Vec<u16>,

    /// Takes the least times and not the medians, which says more where other programs are running
    #[arg(long)]
    least: bool,

    /// Each time comes from this many processes or jobs
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// What this process times for the one that started it
    #[arg(long, hide = true)]
    way: Option<Way>,

    /// Cargo passes this to every benchmark
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Way {
    /// Ordinary fields.
    Threads,
    Exchange,
    Overlap,
    /// The exchange without the kernel.
    Rows,
    /// The same where the cut runs the other way.
    Columns,
    Sum,
}

/// Prints the seconds for a step, in the median batch and in the fastest, and the sum of the squares of the last heights.
fn time(way: Way, side: usize) -> Result<()> {
    // Only the axis that is split needs a halo.
    let (split, halos) = if way == Way::Columns { ([1, 0], [0, 1]) } else { ([0, 1], [1, 0]) };
    let (domain, start) =
        (Domain::builder([side; 2]).split(split).halos(halos).build()?, |[i, j]: [i32; 2]| {
            ((7 * i + 13 * j) % 32) as f32 / 32.0
        });
    let mut now: Grid =
        if way == Way::Threads { Field::from_fn([side; 2], start) } else { domain.from_fn(start) };
    let (mut before, mut next) = (now.clone(), Field::zeros_like(&now));
    let (steps, batches) = ((4_000_000 / (side * side)).clamp(3, 30), (200_000 / side).clamp(20, 400));
    let mut batch = || {
        domain.sum(0);
        let clock = Instant::now();
        for _ in 0..steps {
            match way {
                Way::Threads => wave(&before, &now, &mut next),
                Way::Exchange => {
                    domain.exchange(&mut now);
                    wave(&before, &now, &mut next);
                }
                Way::Overlap => domain.overlap(&mut now, |now| wave(&before, now, &mut next)),
                Way::Rows | Way::Columns => domain.exchange(&mut now),
                Way::Sum => _ = domain.sum(1.0f32),
            }
            std::mem::swap(&mut before, &mut now);
            std::mem::swap(&mut now, &mut next);
        }
        domain.max(clock.elapsed().as_secs_f64()) / steps as f64
    };
    let [median, least] = median_and_least((0..=batches).map(|_| batch()).skip(1).collect());
    let squares = domain.sum(now.owned().to_vec().into_iter().map(|u| f64::from(u).powi(2)).sum::<f64>());
    if domain.rank() == 0 {
        println!("{median} {least} {squares}");
    }
    Ok(())
}

fn median_and_least(mut times: Vec<f64>) -> [f64; 2] {
    times.sort_by(f64::total_cmp);
    [times[times.len() / 2], times[0]]
}

/// What `time` prints in a new process or job.
fn ask(way: Way, side: u16) -> Result<Vec<f64>> {
    let (mut command, threads) = match way {
        Way::Threads => (Command::new(std::env::current_exe()?), "2"),
        _ => (
            mpirun::this_program(2, &["--bind-to", "core"])
                .context("run `cargo bench --bench ranks --features mpi`, with Open MPI")?,
            "1",
        ),
    };
    let name = way.to_possible_value().context("every way has a name")?;
    let output = command
        .args(["--way", name.get_name(), "--sides", &side.to_string()])
        .env("RAYON_NUM_THREADS", threads)
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let numbers = String::from_utf8(output.stdout)?
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<Vec<_>, _>>()?;
    ensure!(numbers.len() == 3, "the job printed no times");
    Ok(numbers)
}

fn main() -> Result<()> {
    let Options { sides, least, rounds, way, .. } = Options::parse();
    if let Some(way) = way {
        return time(way, sides[0].into());
    }
    println!(
        "| Grid | Two threads, µs | Two ranks, `exchange` | Two ranks, `overlap` | Exchange of a row, µs | Of a column, µs | One `sum`, µs |"
    );
    println!("|---|---:|---:|---:|---:|---:|---:|");
    for side in sides {
        let ways = [Way::Threads, Way::Exchange, Way::Overlap, Way::Rows, Way::Columns, Way::Sum];
        let mut times = ways.map(|_| Vec::new());
        for _ in 0..rounds {
            let results = ways.into_iter().map(|way| ask(way, side)).collect::<Result<Vec<_>>>()?;
            let squares = results[0][2];
            ensure!(
                results[1..3].iter().all(|result| (result[2] - squares).abs() <= 1e-9 * squares),
                "the fields differ: {results:?}"
            );
            times
                .iter_mut()
                .zip(results)
                .for_each(|(times, result)| times.push(1e6 * result[usize::from(least)]));
        }
        let [threads, exchange, overlap, rows, columns, sum] =
            times.map(|times| median_and_least(times)[usize::from(least)]);
        let [exchange, overlap] = [exchange, overlap].map(|time| format!("{:.0}%", 100.0 * threads / time));
        println!("| {side}² | {threads:.1} | {exchange} | {overlap} | {rows:.1} | {columns:.1} | {sum:.1} |");
    }
    Ok(())
}
