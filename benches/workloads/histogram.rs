//! Many iterations that accumulate into few cells.

use anyhow::Result;
use fieldloom::prelude::*;

use crate::inputs::unit;
use crate::protocol::{Bench, Report};

#[kernel]
fn tally(x: &Field<f32, 1>, bins: &mut Field<i32, 1>) {
    for i in x.indices() {
        bins[(256.0 * x[i]) as i32] += 1;
    }
}

pub fn measure(bench: &Bench) -> Result<Report> {
    let (n, steps) = bench.size((1 << 24, 2), (1 << 26, 10));
    let x = bench.field([n], |i| unit(i, 1) * unit(i, 2))?;
    let mut bins = bench.field([256], |_| 0i32)?;
    let timing =
        bench.time_from(&mut bins, |bins| bins.fill(0), |bins| (0..steps).for_each(|_| tally(&x, bins)))?;
    Ok(Report::new(timing).output(bins.to_vec()))
}
