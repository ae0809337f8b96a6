//! Times the workloads of `benches/peers/WORKLOADS.md` and prints one JSON line for each.
//!
//! The kernels use only the public API, written as a user would write them.
#![forbid(unsafe_code)]

mod black_scholes;
mod gradients;
mod histogram;
mod inputs;
mod jacobi;
mod linear;
mod mandelbrot;
mod mpm;
mod nbody;
mod protocol;
mod raymarch;
mod tensors;

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use fieldloom::prelude::Device;
use serde_json::json;

use protocol::{Bench, Report};

type Workload = fn(&Bench) -> anyhow::Result<Report>;

const WORKLOADS: &[(&str, Workload)] = &[
    ("saxpy", linear::saxpy),
    ("dot", linear::dot),
    ("jacobi", jacobi::measure),
    ("mandelbrot", mandelbrot::measure),
    ("nbody", nbody::measure),
    ("black_scholes", black_scholes::measure),
    ("raymarch", raymarch::measure),
    ("mpm", mpm::measure),
    ("histogram", histogram::measure),
    ("launch", linear::launch),
    ("grad_wave", gradients::wave),
    ("grad_springs", gradients::springs),
    ("broadcast", tensors::broadcast),
    ("matmul", tensors::product),
    ("unique", tensors::unique_values),
    ("unique_rows", tensors::unique_rows),
];

/// Times fieldloom's workloads and prints one JSON line for each.
#[derive(Parser)]
#[command(name = "workloads")]
struct Options {
    /// Where the kernels run
    #[arg(long, default_value = "cpu", value_parser = ["cpu", "cuda", "wgpu"])]
    device: String,

    /// The size class [default: gpu on cuda, else cpu]
    #[arg(long, value_parser = ["cpu", "gpu"])]
    sizes: Option<String>,

    /// Comma-separated workloads to run, instead of all
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|w| w.0)))]
    only: Vec<String>,

    /// Cargo passes this to every benchmark
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

fn main() -> anyhow::Result<ExitCode> {
    let options = Options::parse();
    let device = match options.device.as_str() {
        "cuda" => Device::cuda(0)?,
        "wgpu" => Device::wgpu()?,
        _ => Device::cpu(),
    };
    let ran_on = device.to_string();
    let bench = Bench::new(device, options.sizes.map_or(options.device == "cuda", |sizes| sizes == "gpu"));
    let mut status = ExitCode::SUCCESS;
    for &(name, workload) in WORKLOADS {
        if !options.only.is_empty() && !options.only.iter().any(|only| only == name) {
            continue;
        }
        let mut line =
            json!({ "workload": name, "impl": "fieldloom", "device": options.device, "ran_on": ran_on });
        match attempt(workload, &bench) {
            Ok(Report { timing, forward, checksum }) => {
                line["seconds"] = json!(timing.best);
                line["first_seconds"] = json!(timing.first);
                line["checksum"] = json!(checksum);
                if let Some(forward) = forward {
                    line["forward_seconds"] = json!(forward.best);
                }
            }
            Err(message) => {
                line["error"] = json!(message);
                status = ExitCode::FAILURE;
            }
        }
        println!("{line}");
    }
    Ok(status)
}

/// Turns an error or a panic into its message, so that the remaining workloads still run.
fn attempt(workload: Workload, bench: &Bench) -> Result<Report, String> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| workload(bench))).map_err(panic_message)?;
    outcome.map_err(|error| format!("{error:#}"))
}

fn panic_message(payload: Box<dyn Any + Send>) -> String {
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().unwrap_or(&"panicked").to_string(),
    }
}
