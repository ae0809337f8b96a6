//! Times and checksums a workload by the same rules as the peers, so that the results compare.

use std::time::Instant;

use anyhow::Result;
use fieldloom::prelude::*;

use crate::inputs::hash;

const MIN_RUNS: usize = 3;
const MAX_RUNS: usize = 20;
const ENOUGH_SECONDS: f64 = 1.0;

pub struct Bench {
    device: Device,
    gpu_sizes: bool,
}

/// Seconds of the warm-up run and of the best run after it.
pub struct Timing {
    pub first: f64,
    pub best: f64,
}

pub struct Report {
    pub timing: Timing,
    /// Of a gradient: the same program with no tape.
    pub forward: Option<Timing>,
    pub checksum: Vec<f64>,
}

impl Bench {
    pub fn new(device: Device, gpu_sizes: bool) -> Self {
        Self { device, gpu_sizes }
    }

    pub fn size<S>(&self, cpu: S, gpu: S) -> S {
        if self.gpu_sizes { gpu } else { cpu }
    }

    /// A field on the device under test, holding `value(i)` at each row-major flat index `i`.
    pub fn field<T: Element, const N: usize>(
        &self,
        shape: [usize; N],
        value: impl Fn(usize) -> T,
    ) -> Result<Field<T, N>> {
        let values: Vec<T> = (0..shape.iter().product::<usize>()).map(value).collect();
        Ok(Field::from_vec(shape, values)?.to(&self.device)?)
    }

    /// Times a run that overwrites all of its output, and so needs nothing restored.
    pub fn time(&self, mut run: impl FnMut()) -> Result<Timing> {
        self.time_from(&mut (), |_| {}, |_| run())
    }

    /// Times `run`, with an untimed `restore` before each call.
    ///
    /// `restore` must write into the fields that are there. A clone shares its storage until the first
    /// write, which would move the copying into the timed run.
    pub fn time_from<S>(
        &self,
        state: &mut S,
        mut restore: impl FnMut(&mut S),
        mut run: impl FnMut(&mut S),
    ) -> Result<Timing> {
        let mut once = || -> Result<f64> {
            restore(state);
            self.device.sync()?;
            let start = Instant::now();
            run(state);
            self.device.sync()?;
            Ok(start.elapsed().as_secs_f64())
        };
        let first = once()?;
        let mut times = Vec::new();
        while times.len() < MIN_RUNS || (times.len() < MAX_RUNS && times.iter().sum::<f64>() < ENOUGH_SECONDS)
        {
            times.push(once()?);
        }
        Ok(Timing { first, best: times.into_iter().fold(f64::INFINITY, f64::min) })
    }
}

impl Report {
    pub fn new(timing: Timing) -> Self {
        Self { timing, forward: None, checksum: Vec::new() }
    }

    /// Appends the four weighted sums of one output, given row-major with its components last.
    pub fn output(mut self, values: impl IntoIterator<Item: Into<f64>>) -> Self {
        let mut sums = [0.0; 4];
        for (i, value) in values.into_iter().enumerate() {
            let value: f64 = value.into();
            for (sum, byte) in sums.iter_mut().zip(hash(i, 255).to_le_bytes()) {
                *sum += value * (f64::from(byte) - 127.5) / 128.0;
            }
        }
        self.checksum.extend(sums);
        self
    }
}

#[kernel(grad)]
pub fn copy<T: Element, const N: usize>(from: &Field<T, N>, to: &mut Field<T, N>) {
    for p in to.indices() {
        to[p] = from[p];
    }
}
