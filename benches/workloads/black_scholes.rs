//! European option prices, where the time goes to `exp`, `ln` and division.
#![allow(clippy::excessive_precision, reason = "the coefficients keep the digits of their definition")]

use anyhow::Result;
use fieldloom::prelude::*;

use crate::inputs::unit;
use crate::protocol::{Bench, Report};

#[func]
fn normal_cdf(d: f32) -> f32 {
    let k = 1.0 / (1.0 + 0.2316419 * d.abs());
    let poly =
        k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))));
    let tail = 0.39894228 * (-0.5 * d * d).exp() * poly;
    if d > 0.0 { 1.0 - tail } else { tail }
}

#[kernel]
fn price(
    spot: &Field<f32, 1>,
    strike: &Field<f32, 1>,
    years: &Field<f32, 1>,
    call: &mut Field<f32, 1>,
    put: &mut Field<f32, 1>,
) {
    for i in spot.indices() {
        let (s, k, t) = (spot[i], strike[i], years[i]);
        let spread = 0.3 * t.sqrt();
        let d1 = ((s / k).ln() + 0.065 * t) / spread;
        let (n1, n2) = (normal_cdf(d1), normal_cdf(d1 - spread));
        let paid = k * (-0.02 * t).exp();
        call[i] = s * n1 - paid * n2;
        put[i] = paid * (1.0 - n2) - s * (1.0 - n1);
    }
}

pub fn measure(bench: &Bench) -> Result<Report> {
    let (n, steps) = bench.size((1 << 22, 1), (1 << 26, 10));
    let spot = bench.field([n], |i| 50.0 + 100.0 * unit(i, 1))?;
    let strike = bench.field([n], |i| 50.0 + 100.0 * unit(i, 2))?;
    let years = bench.field([n], |i| 0.25 + 2.0 * unit(i, 3))?;
    let mut call = bench.field([n], |_| 0.0f32)?;
    let mut put = bench.field([n], |_| 0.0f32)?;
    let timing =
        bench.time(|| (0..steps).for_each(|_| price(&spot, &strike, &years, &mut call, &mut put)))?;
    Ok(Report::new(timing).output(call.to_vec()).output(put.to_vec()))
}
