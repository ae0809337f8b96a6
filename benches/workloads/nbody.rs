//! Softened gravity between all pairs of bodies.

use anyhow::Result;
use fieldloom::prelude::*;

use crate::inputs::{signed, unit};
use crate::protocol::{Bench, Report};

#[kernel]
fn attract(pos: &Field<Vec3, 1>, mass: &Field<f32, 1>, acc: &mut Field<Vec3, 1>) {
    for i in pos.indices() {
        let here = pos[i];
        let mut total = Vec3::ZERO;
        for j in pos.indices() {
            let d = pos[j] - here;
            let r = (d.norm_squared() + 0.01).rsqrt();
            total += mass[j] * r * r * r * d;
        }
        acc[i] = total;
    }
}

pub fn measure(bench: &Bench) -> Result<Report> {
    let n = bench.size(1 << 14, 1 << 17);
    let pos = bench.field([n], |i| vec3(signed(3 * i, 1), signed(3 * i + 1, 1), signed(3 * i + 2, 1)))?;
    let mass = bench.field([n], |i| 0.5 + unit(i, 2))?;
    let mut acc = bench.field([n], |_| Vec3::ZERO)?;
    let timing = bench.time(|| attract(&pos, &mass, &mut acc))?;
    Ok(Report::new(timing).output(acc.to_vec().into_iter().flat_map(|a| [a.x, a.y, a.z])))
}
