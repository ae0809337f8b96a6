//! Water, jelly and snow fall into a box: `cargo run --release --example mpm` writes `mpm.gif`.
//!
//! This is the moving least squares material point method (MLS-MPM). Particles carry the material, and
//! in every step they meet on a grid, where they exchange momentum and feel gravity and the walls.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use fieldloom::picture::{Animation, Picture};
use fieldloom::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};

const NODES: i32 = 128; // along each side of the unit square
const WALL: i32 = 3; // thickness, in nodes
const DX: f32 = 1.0 / NODES as f32;
const DT: f32 = 1e-4;
const GRAVITY: f32 = 50.0;

// Lamé parameters at unit density, for a Young's modulus of 1000 and a Poisson's ratio of 0.2.
const MU: f32 = 416.7;
const LAMBDA: f32 = 277.8;

const WATER: i32 = 0;
const JELLY: i32 = 1;
const SNOW: i32 = 2;

/// The first of a particle's 3x3 nodes, the particle's offset from it, and the weights along each axis.
#[func]
fn spline(x: Vec2) -> (IVec2, Vec2, [Vec2; 3]) {
    let base = (x / DX - 0.5).floor();
    let f = x / DX - base;
    (base.cast::<i32>(), f, [0.5 * (f - 1.5).powi(2), 0.75 - (f - 1.0).powi(2), 0.5 * (f - 0.5).powi(2)])
}

/// What a material remembers of a deformation, its volume after any crushing, and the stress it answers with.
#[func]
fn respond(material: i32, strain: Mat2, packing: f32) -> (Mat2, f32, Mat2) {
    let (u, sigma, v) = strain.svd();
    let (stretch, mu, hardness) = if material == WATER {
        (Vec2::splat((sigma.x * sigma.y).sqrt()), 0.0, 1.0) // keeps its volume but no shape
    } else if material == JELLY {
        (sigma, MU, 0.3)
    } else {
        (sigma.clamp(0.975, 1.0045), MU, (10.0 * (1.0 - packing)).exp().min(5.0)) // yields, and hardens
    };
    let volume = stretch.x * stretch.y;
    let stress = hardness * (2.0 * mu * stretch * (stretch - 1.0) + LAMBDA * volume * (volume - 1.0));
    let elastic = u * Mat2::from_diagonal(stretch) * v.transpose();
    (elastic, packing * sigma.x * sigma.y / volume, u * Mat2::from_diagonal(stress) * u.transpose())
}

#[kernel]
fn step(
    material: &Field<i32, 1>,
    x: &mut Field<Vec2, 1>,
    v: &mut Field<Vec2, 1>,
    flow: &mut Field<Mat2, 1>,
    strain: &mut Field<Mat2, 1>,
    packing: &mut Field<f32, 1>,
    grid: &mut Field<Vec3, 2>,
) {
    for node in grid.indices() {
        grid[node] = Vec3::ZERO;
    }
    // Particles deform, and spread their momentum and mass over the nodes around them.
    for p in x.indices() {
        let (elastic, packed, stress) =
            respond(material[p], strain[p] + DT * flow[p] * strain[p], packing[p]);
        strain[p] = elastic;
        packing[p] = packed;
        let affine = DX * flow[p] - 4.0 * DT / DX * stress;
        let (base, offset, w) = spline(x[p]);
        for [i, j] in ndrange([0..3, 0..3]) {
            let momentum = v[p] + affine * (vec2(i as f32, j as f32) - offset);
            grid[base + ivec2(i, j)] += w[i].x * w[j].y * momentum.extend(1.0);
        }
    }
    // Nodes turn momentum into velocity, fall, and slide along the walls.
    for node in grid.indices() {
        let mass = grid[node].z;
        if mass > 0.0 {
            let mut u = grid[node].truncate() / mass - vec2(0.0, GRAVITY * DT);
            for k in 0..2 {
                if (node[k] < WALL && u[k] < 0.0) || (node[k] >= NODES - WALL && u[k] > 0.0) {
                    u[k] = 0.0;
                }
            }
            grid[node] = u.extend(mass);
        }
    }
    // Particles take the velocity and its gradient back, and move.
    for p in x.indices() {
        let (base, offset, w) = spline(x[p]);
        let (mut velocity, mut moment) = (Vec2::ZERO, Mat2::ZERO);
        for [i, j] in ndrange([0..3, 0..3]) {
            let share = w[i].x * w[j].y * grid[base + ivec2(i, j)].truncate();
            velocity += share;
            moment += share.outer(vec2(i as f32, j as f32) - offset);
        }
        v[p] = velocity;
        flow[p] = 4.0 / DX * moment;
        x[p] += DT * velocity;
    }
}

struct Simulation {
    material: Field<i32, 1>,
    x: Field<Vec2, 1>,
    v: Field<Vec2, 1>,
    /// The gradient of the velocity.
    flow: Field<Mat2, 1>,
    /// The elastic part of the deformation gradient.
    strain: Field<Mat2, 1>,
    /// The volume that plastic deformation has left, relative to the start.
    packing: Field<f32, 1>,
    /// Momentum, later velocity, and then mass, with each particle weighing 1.
    grid: Field<Vec3, 2>,
}

impl Simulation {
    /// Square blocks at rest, each given by its material and its lower left corner.
    fn new(blocks: &[(i32, Vec2)], side: f32, particles_per_block: usize) -> Self {
        let n = blocks.len() * particles_per_block;
        let block = |p: i32| blocks[p as usize / particles_per_block];
        Self {
            material: Field::from_fn([n], |[p]| block(p).0),
            x: Field::from_fn([n], |[p]| block(p).1 + point_in_unit_square(p) * side),
            v: Field::zeros([n]),
            flow: Field::zeros([n]),
            strain: Field::filled([n], Mat2::IDENTITY),
            packing: Field::filled([n], 1.0),
            grid: Field::zeros([NODES as usize; 2]),
        }
    }

    fn advance(&mut self, steps: usize) {
        let Self { material, x, v, flow, strain, packing, grid } = self;
        for _ in 0..steps {
            step(material, x, v, flow, strain, packing, grid);
        }
    }
}

/// The R2 sequence, which fills the square without the clumps and holes of random points.
fn point_in_unit_square(index: i32) -> Vec2 {
    let along = |stride: f64| (f64::from(index) * stride).fract() as f32;
    vec2(along(0.754_877_666_246_693), along(0.569_840_290_998_053))
}

const PIXELS: usize = 384;
const STEPS_PER_FRAME: usize = 30;

/// One for each material.
const COLORS: [[u8; 3]; 3] = [[0x3d, 0xa5, 0xe8], [0xf2, 0x6b, 0x4f], [0xf4, 0xf6, 0xfa]];
const BACKGROUND: [u8; 3] = [0x14, 0x1c, 0x2b];

fn draw(simulation: &Simulation) -> Picture {
    let mut picture = Picture::new(PIXELS, PIXELS, BACKGROUND);
    for (x, material) in simulation.x.to_vec().into_iter().zip(simulation.material.to_vec()) {
        picture.dot(x, 1.2, COLORS[material as usize]);
    }
    picture
}

/// Simulates water, jelly and snow, and writes an animated GIF.
#[derive(Parser)]
#[command(name = "mpm")]
struct Options {
    /// Length of the animation, at 50 frames a second
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..))]
    frames: u64,

    /// The file to write
    #[arg(long, default_value = "mpm.gif")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { frames, out } = Options::parse();
    let mut animation = Animation::create(&out, 50)?.with_preview("Water, jelly and snow");
    if cfg!(debug_assertions) {
        eprintln!("This debug build checks every access and is slow; add --release for full speed.");
    }
    let blocks = [(WATER, vec2(0.25, 0.08)), (JELLY, vec2(0.37, 0.38)), (SNOW, vec2(0.49, 0.68))];
    let mut simulation = Simulation::new(&blocks, 0.2, 3000);
    let style = ProgressStyle::with_template("{bar:40} frame {pos}/{len}, {eta} left")?;
    for _ in ProgressBar::new(frames).with_style(style).wrap_iter(0..frames) {
        animation.add(&draw(&simulation))?;
        simulation.advance(STEPS_PER_FRAME);
    }
    animation.finish()?;
    println!("Wrote {}", out.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small blocks of each material, with about as many particles to a cell as the animation has.
    fn blocks_at(height: f32) -> Simulation {
        let blocks = [(WATER, vec2(0.2, height)), (JELLY, vec2(0.5, height)), (SNOW, vec2(0.8, height))];
        Simulation::new(&blocks, 0.02, 30)
    }

    #[test]
    fn every_material_falls_freely_until_contact() {
        let mut simulation = blocks_at(0.5);
        let start = simulation.x.to_vec();
        simulation.advance(20);
        let t = 20.0 * DT;
        for v in simulation.v.to_vec() {
            assert!((v - vec2(0.0, -GRAVITY * t)).norm() < 1e-3, "velocity {v:?}");
        }
        // Each step moves by the velocity at its end, which adds half a step of falling.
        let fall = vec2(0.0, 0.5 * GRAVITY * t * (t + DT));
        for (x, start) in simulation.x.to_vec().into_iter().zip(start) {
            assert!((start - fall - x).norm() < 2e-6, "fell from {start:?} to {x:?}");
        }
    }

    #[test]
    fn the_floor_stops_every_material_and_crushes_only_snow() {
        let mut simulation = blocks_at(WALL as f32 * DX);
        simulation.v.fill(vec2(0.0, -6.0));
        simulation.advance(50);
        for x in simulation.x.to_vec() {
            assert!([x.x, x.y].iter().all(|c| (DX..1.0 - DX).contains(c)), "left the box at {x:?}");
        }
        let mut least = [f32::INFINITY; 3];
        for (material, packing) in simulation.material.to_vec().into_iter().zip(simulation.packing.to_vec()) {
            assert!(packing.is_finite());
            least[material as usize] = least[material as usize].min(packing);
        }
        assert!(least[WATER as usize] > 0.999 && least[JELLY as usize] > 0.999, "packing {least:?}");
        assert!(least[SNOW as usize] < 0.99, "packing {least:?}");
    }
}
