//! Times kernels of shapes that look hard for lanes against the rayon loops that a user would write instead, and
//! checks that the results agree.
#![forbid(unsafe_code)]

mod grids;
#[path = "../workloads/inputs.rs"]
mod inputs;
mod irregular;
mod nests;
mod numbers;
mod race;
mod storage;

use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use serde_json::Value;

use race::{Outcome, Race};

type Shape = fn(&Race) -> Result<Outcome>;

const SHAPES: &[(&str, Shape)] = &[
    ("clamped_3d", grids::clamped_3d),
    ("boltzmann", grids::boltzmann),
    ("csr", irregular::csr),
    ("potential_f64", numbers::potential_f64),
    ("blur_u8", grids::blur_u8),
    ("red_black", grids::red_black),
    ("transpose", grids::transpose),
    ("nested", nests::nested),
    ("short_outer", nests::short_outer),
    ("row_sums", nests::row_sums),
    ("row_scan", nests::row_scan),
    ("short_axis", storage::short_axis),
    ("short_axis_indexed", storage::short_axis_indexed),
    ("short_inner", storage::short_inner),
    ("column_major", storage::column_major),
    ("aos", storage::aos),
    ("gather", irregular::gather),
    ("permute", irregular::permute),
    ("scatter_add", irregular::scatter_add),
    ("divide_i32", numbers::divide_i32),
    ("modulo_i64", numbers::modulo_i64),
];

/// Times kernels of many shapes against plain rayon loops.
#[derive(Parser)]
#[command(name = "shapes")]
struct Options {
    /// Comma-separated shapes to run, instead of all
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(SHAPES.iter().map(|s| s.0)))]
    only: Vec<String>,

    /// How many turns each side gets
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// A Python interpreter that has Taichi, to time that too
    #[arg(long)]
    python: Option<String>,

    /// Cargo passes this to every benchmark
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

/// Taichi's seconds for a shape, if it has a twin.
fn taichi(python: &str, name: &str, ours: &Outcome) -> Result<Option<f64>> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/taichi_shapes.py");
    let output =
        Command::new(python).args([script, name]).output().with_context(|| format!("cannot run {python}"))?;
    ensure!(output.status.success(), "Taichi failed: {}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout);
    let Some(line) = text.lines().find_map(|line| serde_json::from_str::<Value>(line).ok()) else {
        return Ok(None);
    };
    ours.check_sums(serde_json::from_value(line["checksum"].clone())?).context("Taichi disagrees")?;
    Ok(Some(line["seconds"].as_f64().context("Taichi gave no time")?))
}

fn main() -> Result<()> {
    let Options { only, rounds, python, .. } = Options::parse();
    println!("| shape | ours ms | rayon ms | taichi ms | rayon / ours | taichi / ours |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    for &(name, shape) in SHAPES.iter().filter(|shape| only.is_empty() || only.iter().any(|o| o == shape.0)) {
        let outcome = shape(&Race { rounds }).context(name)?;
        let peer = python.as_ref().map(|python| taichi(python, name, &outcome)).transpose().context(name)?;
        let [ours, rayon] = outcome.seconds.map(|seconds| seconds * 1e3);
        let [peer, ratio] = match peer.flatten().map(|seconds| seconds * 1e3) {
            Some(peer) => [format!("{peer:.2}"), format!("{:.2}", peer / ours)],
            None => ["-", "-"].map(String::from),
        };
        println!("| {name} | {ours:.3} | {rayon:.3} | {peer} | {:.2} | {ratio} |", rayon / ours);
    }
    Ok(())
}
