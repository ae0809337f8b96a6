//! Waves on a pond that is split over ranks, and the gradient of their size by the heights at the start.
//!
//! ```sh
//! cargo build --release --example wave --features mpi
//! mpirun -n 4 target/release/examples/wave
//! ```
//!
//! The kernels are those of `ripple`, unchanged. Any number of ranks write the same `wave.npy`.

mod pond;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use fieldloom::distributed::Domain;
use fieldloom::prelude::*;
use pond::{Grid, compare, pour, wave};

/// Returns the last height.
fn simulate(domain: &Domain<2>, start: &Grid, steps: usize) -> Grid {
    let mut now = domain.zeros();
    pour(start, &mut now);
    let (mut before, mut next) = (now.clone(), domain.zeros());
    for _ in 0..steps {
        domain.overlap(&mut now, |now| wave(&before, now, &mut next));
        (before, now, next) = (now, next, before);
    }
    now
}

/// The height of a drop that falls off the centre.
fn drop_at([i, j]: [i32; 2], [rows, columns]: [usize; 2]) -> f32 {
    let from_centre = vec2(i as f32 / rows as f32 - 0.4, j as f32 / columns as f32 - 0.55);
    1.0 / (1.0 + 400.0 * from_centre.norm_squared()).powi(2)
}

/// Simulates a pond on all the ranks of `mpirun`, or on one without it, and saves it for NumPy.
#[derive(Parser)]
#[command(name = "wave")]
struct Options {
    /// Cells from the top to the bottom
    #[arg(long, default_value_t = 1001)]
    rows: usize,

    /// Cells from the left to the right
    #[arg(long, default_value_t = 803)]
    columns: usize,

    /// Steps of the wave
    #[arg(long, default_value_t = 500)]
    steps: usize,

    /// A `.npy` file of `float32` heights to start from, at rest [default: a drop]
    #[arg(long)]
    start: Option<PathBuf>,

    /// The file for the last heights
    #[arg(long, default_value = "wave.npy")]
    out: PathBuf,

    /// A file for the gradient of the mean square of the last heights, by the first
    #[arg(long)]
    gradient: Option<PathBuf>,
}

fn run(Options { rows, columns, steps, start, out, gradient }: Options) -> Result<()> {
    let domain = Domain::builder([rows, columns]).halo(1).build()?;
    let start = match start {
        Some(path) => domain.load_npy(path)?,
        None => domain.from_fn(|cell| drop_at(cell, domain.shape())),
    };
    let (start, calm) = (start.with_grad(), domain.zeros());
    let measure = |height: &Grid, loss: &mut Field<f32, 0>| {
        compare(height, &calm, loss);
        domain.sum_field(loss);
    };

    let (height, mut loss) = (simulate(&domain, &start, steps), Field::scalar(0.0));
    measure(&height, &mut loss);
    domain.save_npy(&height, &out)?;
    if domain.rank() == 0 {
        let (split, square) = (domain.split(), loss.get([]));
        println!(
            "With the ranks as {split:?}, the mean square height is {square:.4e}. Wrote {}",
            out.display()
        );
    }

    if let Some(path) = gradient {
        loss.fill(0.0);
        Tape::record(|| measure(&simulate(&domain, &start, steps), &mut loss)).backward(&loss)?;
        domain.save_npy(&start.grad(), path)?;
    }
    Ok(())
}

fn main() -> Result<()> {
    run(Options::parse())
}

#[cfg(test)]
#[path = "../tests/ranks/mpirun.rs"]
mod mpirun;

#[cfg(test)]
mod tests {
    use super::*;

    /// Neither is a multiple of 2, 3 or 4. Four ranks cut both axes.
    const SHAPE: [usize; 2] = [17, 23];
    const STEPS: usize = 24;

    fn options(folder: PathBuf) -> Options {
        let ([rows, columns], out, gradient) =
            (SHAPE, folder.join("height.npy"), Some(folder.join("gradient.npy")));
        Options { rows, columns, steps: STEPS, start: None, out, gradient }
    }

    #[test]
    #[ignore = "the other test runs it under mpirun"]
    fn rank() {
        run(options(std::env::var_os("WAVE_FOLDER").unwrap().into())).unwrap();
    }

    /// The last height and the gradient, on ordinary fields.
    fn in_one_process() -> (Grid, Grid) {
        let start = Field::from_fn(SHAPE, |cell| drop_at(cell, SHAPE)).with_grad();
        let (mut now, mut loss) = (Grid::zeros(SHAPE), Field::scalar(0.0));
        let tape = Tape::record(|| {
            pour(&start, &mut now);
            let mut before = now.clone();
            for _ in 0..STEPS {
                let mut next = Grid::zeros(SHAPE);
                wave(&before, &now, &mut next);
                before = std::mem::replace(&mut now, next);
            }
            compare(&now, &Grid::zeros(SHAPE), &mut loss);
        });
        tape.backward(&loss).unwrap();
        (now, start.grad())
    }

    #[test]
    fn any_number_of_ranks_give_the_field_and_the_gradient_of_one_process() {
        let (height, gradient) = in_one_process();
        let largest =
            |values: &mut dyn Iterator<Item = f32>| values.map(f32::abs).max_by(f32::total_cmp).unwrap();
        let scale = largest(&mut gradient.to_vec().into_iter());
        assert!(scale > 1e-5, "{scale}");
        // None is this process, without `mpirun`.
        for ranks in [None, Some(1), Some(2), Some(3), Some(4)] {
            let folder = tempfile::tempdir().unwrap();
            if let Some(ranks) = ranks {
                let Some(mut job) = mpirun::this_test(ranks, "tests::rank") else { return };
                let output = job.env("WAVE_FOLDER", folder.path()).output().unwrap();
                assert!(output.status.success(), "{output:?}");
                let split = [[1, 1], [2, 1], [3, 1], [2, 2]][ranks - 1];
                assert!(
                    String::from_utf8_lossy(&output.stdout).contains(&format!("{split:?}")),
                    "{output:?}"
                );
            } else {
                run(options(folder.path().into())).unwrap();
            }
            let load = |name| Grid::load_npy(folder.path().join(name)).unwrap();
            assert_eq!(load("height.npy"), height, "on {ranks:?} ranks");
            let found = load("gradient.npy");
            assert_eq!(found.shape(), SHAPE);
            let miss = largest(&mut found.to_vec().into_iter().zip(gradient.to_vec()).map(|(a, b)| a - b));
            assert!(miss <= 32.0 * f32::EPSILON * scale, "on {ranks:?} ranks, off by {miss} of {scale}");
        }
    }
}
