//! Runs two versions of a program in turns, so that their ratio comes from the same seconds.

use std::time::Instant;

use anyhow::{Result, ensure};
use fieldloom::prelude::*;

use crate::inputs::hash;

pub struct Race {
    pub rounds: u32,
}

pub struct Outcome {
    /// Ours, and then rayon's.
    pub seconds: [f64; 2],
    values: Vec<f64>,
    tolerance: f64,
}

impl Race {
    /// The least seconds that each takes. Both run equally often, and several times in a turn, so that the caches hold
    /// their own data and their threads are awake.
    pub fn time(&self, mut ours: impl FnMut(), mut rayon: impl FnMut()) -> [f64; 2] {
        let mut best = [f64::INFINITY; 2];
        for _ in 0..self.rounds {
            for (best, run) in best.iter_mut().zip([&mut ours as &mut dyn FnMut(), &mut rayon]) {
                for _ in 0..4 {
                    let start = Instant::now();
                    run();
                    *best = best.min(start.elapsed().as_secs_f64());
                }
            }
        }
        best
    }
}

impl Outcome {
    /// Fails unless each of our values is within `tolerance` of rayon's, in proportion if it is above one.
    pub fn new<T: Into<f64>>(seconds: [f64; 2], [ours, rayon]: [Vec<T>; 2], tolerance: f64) -> Result<Self> {
        ensure!(ours.len() == rayon.len(), "we give {} values, and rayon {}", ours.len(), rayon.len());
        let values: Vec<f64> = ours.into_iter().map(Into::into).collect();
        for (k, (ours, rayon)) in values.iter().zip(rayon.into_iter().map(Into::<f64>::into)).enumerate() {
            let close = (ours - rayon).abs() <= tolerance * rayon.abs().max(1.0);
            ensure!(close, "value {k} is {ours}, but rayon gives {rayon}");
        }
        Ok(Outcome { seconds, values, tolerance })
    }

    /// Fails unless a peer's checksum, as `benches/peers/WORKLOADS.md` defines it, is that of our values.
    pub fn check_sums(&self, peer: [f64; 4]) -> Result<()> {
        let mut sums = [0.0; 4];
        for (i, value) in self.values.iter().enumerate() {
            for (sum, byte) in sums.iter_mut().zip(hash(i, 255).to_le_bytes()) {
                *sum += value * (f64::from(byte) - 127.5) / 128.0;
            }
        }
        // The weights have random signs, so errors add as squares do.
        let norm = self.values.iter().map(|value| value * value).sum::<f64>().sqrt();
        let close = sums.iter().zip(peer).all(|(ours, peer)| (ours - peer).abs() <= self.tolerance * norm);
        ensure!(close, "its checksum is {peer:?}, and ours {sums:?}");
        Ok(())
    }
}

/// The same cells as a field and as a row-major vector.
pub fn both<T: Element, const N: usize>(
    shape: [usize; N],
    cell: impl Fn(usize) -> T,
) -> Result<(Field<T, N>, Vec<T>)> {
    let cells: Vec<T> = (0..shape.iter().product()).map(cell).collect();
    Ok((Field::from_vec(shape, cells.clone())?, cells))
}
