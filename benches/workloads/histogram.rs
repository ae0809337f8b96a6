//! Many iterations that accumulate into few cells.

use anyhow::Result;
use fieldloom::prelude::*;

use crate::inputs::unit;
use crate::protocol::{Bench, Report};

const SAMPLES: usize = 1 << 24;
const STEPS: usize = 2;

#[kernel]
fn tally(x: &Field<f32, 1>, bins: &mut Field<i32, 1>) {
    for i in x.indices() {
        bins[(256.0 * x[i]) as i32] += 1;
    }
}

pub fn measure(bench: &Bench) -> Result<Report> {
    let x = bench.field([SAMPLES], |i| unit(i, 1) * unit(i, 2))?;
    let mut bins = bench.field([256], |_| 0i32)?;
    let timing =
        bench.time_from(&mut bins, |bins| bins.fill(0), |bins| (0..STEPS).for_each(|_| tally(&x, bins)))?;
    Ok(Report::new(timing).output(bins.to_vec()))
}
