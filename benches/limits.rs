//! Measures how fast this machine moves memory and multiplies, and prints one JSON line for each limit.
//!
//! A bandwidth is the best of reading, updating and copying, each as a kernel and as a rayon loop. It counts the bytes that
//! the program reads and writes.
#![forbid(unsafe_code)]

use std::hint::black_box;
use std::time::Instant;

use fieldloom::prelude::*;
use rayon::prelude::*;
use serde_json::json;

const CHUNK: usize = 1 << 16;
/// Enough sums to cover the latency of two multipliers, at two registers each, and few enough for AVX2's registers.
const CHAINS: usize = 6;

#[kernel]
fn read(a: &Field<i32, 1>, b: &Field<i32, 1>) -> i32 {
    let mut most = 0;
    for i in a.indices() {
        most = most.max(a[i] ^ b[i]);
    }
    most
}

#[kernel]
fn update(a: &Field<i32, 1>, b: &mut Field<i32, 1>) {
    for i in a.indices() {
        b[i] ^= a[i];
    }
}

#[kernel]
fn copy(a: &Field<i32, 1>, b: &mut Field<i32, 1>) {
    for i in a.indices() {
        b[i] = a[i];
    }
}

#[kernel]
fn multiply(passes: i32, factor: f32, cells: &mut Field<[f32; CHAINS], 1>) {
    for i in cells.indices() {
        let mut chains = cells[i];
        for _ in 0..passes {
            #[unroll]
            for k in 0..CHAINS {
                chains[k] = chains[k] * factor + 1.0;
            }
        }
        cells[i] = chains;
    }
}

/// The best rate at which `run` does an `amount` of work.
fn rate(amount: usize, mut run: impl FnMut()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        run();
        amount as f64 / start.elapsed().as_secs_f64()
    };
    (0..40).map(once).fold(0.0, f64::max)
}

/// Bytes a second, over two arrays of `len` numbers.
fn bandwidth(len: usize) -> f64 {
    let (a, mut b) = (Field::from_fn([len], |[i]| i), Field::from_fn([len], |[i]| -i));
    let (x, mut y) = (a.to_vec(), b.to_vec());
    let rates = [
        rate(8 * len, || _ = black_box(read(&a, &b))),
        rate(12 * len, || update(&a, &mut b)),
        rate(8 * len, || copy(&a, &mut b)),
        rate(8 * len, || _ = black_box(x.par_iter().zip(&y).map(|(x, y)| x ^ y).reduce(|| 0, |a, b| a | b))),
        rate(12 * len, || y.par_iter_mut().zip(&x).for_each(|(y, x)| *y ^= x)),
        rate(8 * len, || {
            y.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK)).for_each(|(y, x)| y.copy_from_slice(x))
        }),
    ];
    assert!(b.to_vec() == x && y == x, "the copies differ");
    rates.into_iter().fold(0.0, f64::max)
}

/// Operations on `f32` a second, where a fused one counts twice.
fn arithmetic() -> f64 {
    let (len, passes) = (1024 * rayon::current_num_threads(), 10_000);
    let mut cells = Field::zeros([len]);
    let rate = rate(2 * CHAINS * len * passes, || multiply(passes as i32, black_box(0.5), &mut cells));
    assert_eq!(cells.get([0]), [2.0; CHAINS], "the series has not converged");
    rate
}

fn main() {
    // The sizes are those of the `saxpy` and `jacobi` workloads.
    for (limit, rate) in
        [("memory", bandwidth(1 << 24)), ("cache", bandwidth(1 << 20)), ("FMA", arithmetic())]
    {
        println!("{}", json!({ "limit": limit, "rate": rate }));
    }
}
