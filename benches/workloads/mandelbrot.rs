//! A loop whose length differs from one pixel to the next.

use anyhow::Result;
use fieldloom::prelude::*;

use crate::protocol::{Bench, Report};

#[kernel]
fn escape(count: &mut Field<i32, 2>) {
    let pixel = 2.5 / count.extent(0) as f32;
    for [i, j] in count.indices() {
        let c = (vec2(j as f32, i as f32) + 0.5) * pixel - vec2(2.0, 1.25);
        let mut z = Vec2::ZERO;
        let mut k = 0;
        while k < 128 && z.norm_squared() <= 4.0 {
            z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
            k += 1;
        }
        count[[i, j]] = k;
    }
}

pub fn measure(bench: &Bench) -> Result<Report> {
    let n = bench.size(1024, 8192);
    let mut count = bench.field([n, n], |_| 0i32)?;
    let timing = bench.time(|| escape(&mut count))?;
    Ok(Report::new(timing).output(count.to_vec()).output(count.to_vec().into_iter().map(|k| k.min(16))))
}
