//! A five-point stencil that sweeps back and forth between two fields.

use anyhow::Result;
use fieldloom::prelude::*;

use crate::inputs::signed;
use crate::protocol::{Bench, Report, copy};

#[kernel]
fn sweep(u: &Field<f32, 2>, next: &mut Field<f32, 2>) {
    for [i, j] in u.interior(1) {
        next[[i, j]] = 0.25 * (u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]]);
    }
}

pub fn measure(bench: &Bench) -> Result<Report> {
    let (n, sweeps) = bench.size((1024, 100), (8192, 20));
    let initial = || bench.field([n, n], |i| signed(i, 1));
    let (start, mut a, mut b) = (initial()?, initial()?, initial()?);
    let run = |a: &mut Field<f32, 2>| {
        for _ in 0..sweeps / 2 {
            sweep(a, &mut b);
            sweep(&b, a);
        }
    };
    let timing = bench.time_from(&mut a, |a| copy(&start, a), run)?;
    Ok(Report::new(timing).output(a.to_vec()))
}
