//! Hot smoke rises in a box with an open top: `cargo run --release --example smoke` writes `smoke.gif`.
//!
//! This is Stam's stable fluids on a staggered grid. In each step the flow carries itself and the heat along, heat
//! lifts it, and a pressure from conjugate gradients makes it incompressible again. Lengths are in cells and times in
//! steps. Cell `[i, j]` spans `i..i + 1` along x, and `j..j + 1` along y, which is up.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use fieldloom::math::{sample_clamped, select, smoothstep};
use fieldloom::picture::{Animation, ColorMap, Picture};
use fieldloom::prelude::*;
use fieldloom::solve::ConjugateGradient;
use indicatif::{ProgressBar, ProgressStyle};

/// The share of the divergence that a pressure solve may leave.
const TOLERANCE: f64 = 2e-3;

/// Where in a cell each quantity lives.
const LEFT_FACE: Vec2 = vec2(0.0, 0.5);
const LOWER_FACE: Vec2 = vec2(0.5, 0.0);
const CENTRE: Vec2 = vec2(0.5, 0.5);

/// The velocity through the faces of the cells.
#[derive(Args, Clone)]
struct Flow {
    u: Field<f32, 2>,
    v: Field<f32, 2>,
}

#[func]
impl Flow {
    fn at(&self, position: Vec2) -> Vec2 {
        vec2(sample_clamped(&self.u, position - LEFT_FACE), sample_clamped(&self.v, position - LOWER_FACE))
    }
}

/// Gives each point the value from where its fluid was a step ago, which is stable at any speed.
#[kernel]
fn advect(flow: &Flow, place: Vec2, old: &Field<f32, 2>, new: &mut Field<f32, 2>) {
    for p in new.indices() {
        let here = p.cast::<f32>() + place;
        let origin = here - flow.at(here - 0.5 * flow.at(here));
        new[p] = sample_clamped(old, origin - place);
    }
}

#[kernel]
fn burn(centre: Vec2, radius: f32, heat: &mut Field<f32, 2>) {
    for p in heat.indices() {
        let flame = 1.0 - smoothstep(0.6 * radius, radius, centre.distance(p.cast::<f32>() + CENTRE));
        // Air that comes in at the top is cold.
        let kept = select(p.y + 1 < heat.extent(1), 0.997, 0.0);
        heat[p] = (kept * heat[p]).max(flame);
    }
}

#[kernel]
fn lift(heat: &Field<f32, 2>, buoyancy: f32, v: &mut Field<f32, 2>) {
    for [i, j] in ndrange([0..heat.extent(0), 1..heat.extent(1)]) {
        v[[i, j]] += buoyancy * 0.5 * (heat[[i, j - 1]] + heat[[i, j]]);
    }
}

#[kernel]
fn net_inflow(flow: &Flow, inflow: &mut Field<f32, 2>) {
    for [i, j] in inflow.interior(1) {
        inflow[[i, j]] = flow.u[[i, j]] - flow.u[[i + 1, j]] + flow.v[[i, j]] - flow.v[[i, j + 1]];
    }
}

/// What a pressure drives out of each cell: minus its Laplacian. Nothing passes the floor and the side walls.
#[kernel]
fn outflow(pressure: &Field<f32, 2>, out: &mut Field<f32, 2>) {
    let last = pressure.extent(0) - 3;
    for [i, j] in pressure.interior(1) {
        let own = pressure[[i, j]];
        let left = select(i > 0, own - pressure[[i - 1, j]], 0.0);
        let right = select(i < last, own - pressure[[i + 1, j]], 0.0);
        let down = select(j > 0, own - pressure[[i, j - 1]], 0.0);
        out[[i, j]] = left + right + down + (own - pressure[[i, j + 1]]);
    }
}

#[kernel]
fn push(pressure: &Field<f32, 2>, flow: &mut Flow) {
    for [i, j] in pressure.interior(1) {
        if i > 0 {
            flow.u[[i, j]] += pressure[[i - 1, j]] - pressure[[i, j]];
        }
        flow.v[[i, j + 1]] += pressure[[i, j]] - pressure[[i, j + 1]];
    }
}

struct Smoke {
    flow: Flow,
    heat: Field<f32, 2>,
    /// It has a border of zeros, whose top row is the open air. Each solve starts from the one before.
    pressure: Field<f32, 2>,
    /// The acceleration at a heat of one.
    buoyancy: f32,
}

impl Smoke {
    fn at_rest([width, height]: [usize; 2], buoyancy: f32) -> Result<Self> {
        Ok(Self {
            flow: Flow { u: Field::zeros([width + 1, height]), v: Field::zeros([width, height + 1]) },
            heat: Field::zeros([width, height]),
            pressure: Field::builder([width + 2, height + 2]).offset([-1, -1]).build()?,
            buoyancy,
        })
    }

    /// Returns the iterations of the pressure solve.
    fn step(&mut self) -> Result<usize> {
        let carried = |old: &Field<f32, 2>, place| {
            let mut new = Field::zeros_like(old);
            advect(&self.flow, place, old, &mut new);
            new
        };
        self.heat = carried(&self.heat, CENTRE);
        self.flow = Flow { u: carried(&self.flow.u, LEFT_FACE), v: carried(&self.flow.v, LOWER_FACE) };
        lift(&self.heat, self.buoyancy, &mut self.flow.v);
        self.project()
    }

    /// Finds the pressure that drives out of each cell what flows into it, and applies it.
    fn project(&mut self) -> Result<usize> {
        let mut inflow = Field::zeros_like(&self.pressure);
        net_inflow(&self.flow, &mut inflow);
        let report =
            ConjugateGradient::new(&inflow, outflow).tolerance(TOLERANCE).solve(&mut self.pressure)?;
        push(&self.pressure, &mut self.flow);
        Ok(report.iterations)
    }
}

/// Simulates rising smoke, and writes an animated GIF.
#[derive(Parser)]
#[command(name = "smoke")]
struct Options {
    /// Cells across the box, which is half as high again
    #[arg(long, default_value_t = 128, value_parser = clap::value_parser!(u16).range(16..=256))]
    cells: u16,

    /// Length of the animation, at 25 frames a second
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..))]
    frames: u64,

    /// The file to write
    #[arg(long, default_value = "smoke.gif")]
    out: PathBuf,
}

const STEPS_PER_FRAME: u64 = 2;

fn main() -> Result<()> {
    let Options { cells, frames, out } = Options::parse();
    let mut gif = Animation::create(&out, 25)?.with_preview("smoke");
    if cfg!(debug_assertions) {
        eprintln!("This debug build checks every access and is slow; add --release for full speed.");
    }
    let (width, side) = (usize::from(cells), f32::from(cells));
    let mut smoke = Smoke::at_rest([width, width * 3 / 2], 6e-4 * side)?;
    let style = ProgressStyle::with_template("{bar:40} frame {pos}/{len}, {eta} left")?;
    let (progress, mut iterations) = (ProgressBar::new(frames).with_style(style), 0);
    for frame in progress.wrap_iter(0..frames) {
        let sway = 0.04 * (0.17 * frame as f32).sin();
        for _ in 0..STEPS_PER_FRAME {
            burn(side * vec2(0.5 + sway, 0.12), 0.06 * side, &mut smoke.heat);
            iterations += smoke.step()?;
        }
        let picture = Picture::from_scalars(&smoke.heat, ColorMap::Inferno, 0.0..1.0);
        gif.add(&picture.y_up().enlarged(384 / width))?;
    }
    gif.finish()?;
    let mean = iterations as u64 / (frames * STEPS_PER_FRAME);
    println!("Wrote {}; a pressure solve took {mean} iterations on average", out.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn norm(values: impl IntoIterator<Item = f32>) -> f32 {
        values.into_iter().map(|value| value * value).sum::<f32>().sqrt()
    }

    fn divergence(Flow { u, v }: &Flow) -> f32 {
        let cells = (0..v.extent(0)).flat_map(|i| (0..u.extent(1)).map(move |j| (i, j)));
        norm(cells.map(|(i, j)| u.get([i + 1, j]) - u.get([i, j]) + v.get([i, j + 1]) - v.get([i, j])))
    }

    #[test]
    fn projection_removes_the_divergence_and_keeps_the_swirl() {
        // The curl of a stream function that is zero on the walls, plus the gradient of a bump.
        let stream = |i: i32, j: i32| (i * (8 - i) * j) as f32 / 40.0;
        let swirl = Flow {
            u: Field::from_fn([9, 10], |[i, j]| stream(i, j + 1) - stream(i, j)),
            v: Field::from_fn([8, 11], |[i, j]| stream(i, j) - stream(i + 1, j)),
        };
        let bump = |i: i32, j: i32| (5 - (i - 3).pow(2) - (j - 6).pow(2)).max(0) as f32;
        let mut smoke = Smoke::at_rest([8, 10], 0.0).unwrap();
        smoke.flow = Flow {
            u: Field::from_fn([9, 10], |[i, j]| swirl.u.get([i, j]) + bump(i, j) - bump(i - 1, j)),
            v: Field::from_fn([8, 11], |[i, j]| swirl.v.get([i, j]) + bump(i, j) - bump(i, j - 1)),
        };
        let before = divergence(&smoke.flow);
        smoke.project().unwrap();
        let after = divergence(&smoke.flow);
        assert!(before > 10.0 && after <= TOLERANCE as f32 * before, "from {before} to {after}");
        // The error is at most the divergence over the root of the Laplacian's least eigenvalue, 2 sin(π / 42).
        let pairs = [(&smoke.flow.u, &swirl.u), (&smoke.flow.v, &swirl.v)];
        let error = norm(pairs.iter().flat_map(|(a, b)| a.to_array() - b.to_array()));
        assert!(error <= after / 0.149, "off by {error}");
    }

    #[test]
    fn a_hot_disc_rises_as_a_light_cylinder_does() {
        const BUOYANCY: f32 = 0.1;
        let mut smoke = Smoke::at_rest([16, 16], BUOYANCY).unwrap();
        let distance = |[i, j]: [i32; 2]| vec2(i as f32 - 7.5, j as f32 - 7.5).norm();
        smoke.heat = Field::from_fn([16, 16], |p| f32::from(distance(p) < 3.0));
        let height = |heat: &Field<f32, 2>| {
            let heat = heat.to_array();
            heat.indexed_iter().map(|((_, j), heat)| j as f32 * heat).sum::<f32>() / heat.sum()
        };
        let start = height(&smoke.heat);

        // A cylinder has to move as much fluid again, so it gets half the acceleration. Walls take the share of the
        // box that it fills, which is exact in a round box.
        smoke.step().unwrap();
        let (expected, speed) = (0.5 * BUOYANCY * (1.0 - 32.0 / 256.0), smoke.flow.v.get([8, 8]));
        assert!((speed / expected - 1.0).abs() < 0.05, "speed {speed}, not {expected}");

        // Each step moves the heat by the speed that the steps before it have reached.
        (0..3).for_each(|_| _ = smoke.step().unwrap());
        let (expected, rise) = (expected * (1.0 + 2.0 + 3.0), height(&smoke.heat) - start);
        assert!((0.5 * expected..1.05 * expected).contains(&rise), "rose by {rise}, not {expected}");
    }
}
