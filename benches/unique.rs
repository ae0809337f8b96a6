//! Times `unique` on some input and on ten times as much, for several patterns. The two take turns.
#![forbid(unsafe_code)]

use std::hint::black_box;
use std::time::Instant;

use clap::Parser;
use fieldloom::prelude::*;

/// Prints how the time of `unique` grows with its input.
#[derive(Parser)]
#[command(name = "unique")]
struct Options {
    /// The cells of the smaller input
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(i32).range(16..=200_000_000))]
    cells: i32,

    /// Each time is the least of this many
    #[arg(long, default_value_t = 10)]
    rounds: u32,

    /// Cargo passes this to every benchmark
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

fn random(i: i32, bound: i32) -> i32 {
    Rng::new(1, i).below(bound as u32) as i32
}

/// A cell, from its position and the length.
type Pattern = fn(i32, i32) -> i32;

const PATTERNS: [(&str, Pattern); 5] = [
    ("random", |i, _| random(i, i32::MAX)),
    ("16 of each", |i, n| random(random(i, n / 16), i32::MAX)),
    ("sorted", |i, _| i),
    ("reversed", |i, _| -i),
    ("all equal", |_, _| 7),
];

fn main() {
    let Options { cells, rounds, .. } = Options::parse();
    println!("| input | `unique` ms | ten times the input | `unique_all` ms | ten times the input |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    let calls: [fn(&Field<i32, 1>); 2] = [|x| drop(black_box(unique(x))), |x| drop(black_box(unique_all(x)))];
    for (name, pattern) in PATTERNS {
        let inputs = [cells, 10 * cells].map(|n| Field::from_fn([n as usize], |[i]| pattern(i, n)));
        print!("| {name} |");
        for call in calls {
            let mut least = [f64::INFINITY; 2];
            for _ in 0..rounds {
                for (least, input) in least.iter_mut().zip(&inputs) {
                    let start = Instant::now();
                    call(input);
                    *least = least.min(start.elapsed().as_secs_f64());
                }
            }
            print!(" {:.2} | {:.1}x |", 1e3 * least[0], least[1] / least[0]);
        }
        println!();
    }
}
