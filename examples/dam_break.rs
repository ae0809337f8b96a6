//! A column of water collapses in a tank: `cargo run --release --example dam_break` writes `dam_break.gif`.
//!
//! This is weakly compressible smoothed particle hydrodynamics (SPH). Each particle is a small heap of mass. The heaps add
//! up to a density, which gives a pressure, which pushes neighbours apart. A hash grid finds the neighbours, and the walls
//! are mirrors: a particle near one also meets the images of the water behind it.

use std::f32::consts::PI;
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use fieldloom::picture::{Animation, ColorMap, Picture};
use fieldloom::prelude::*;
use fieldloom::spatial::HashGrid;
use indicatif::{ProgressBar, ProgressStyle};

// In metres and seconds. Densities are relative to that of water at rest.
const TANK: Vec2 = vec2(1.6, 1.0);
const COLUMN_HEIGHT: f32 = 0.6;
const GRAVITY: f32 = 9.81;
/// Nine times the speed of a fall from the top. Real water's would need far shorter steps, for no visible gain.
const SOUND_SPEED: f32 = 30.0;
/// Monaghan's alpha, which brakes particles that approach each other.
const VISCOSITY: f32 = 0.04;

/// The sizes that follow from the spacing of the particles.
#[derive(Clone, Copy, Element)]
struct Scale {
    /// The radius of a particle's heap.
    radius: f32,
    mass: f32,
    dt: f32,
}

#[func]
impl Scale {
    fn new(spacing: f32) -> Self {
        let radius = 3.0 * spacing;
        let mut scale = Scale { radius, mass: 1.0, dt: 0.25 * radius / SOUND_SPEED };
        // The mass that gives a square lattice a density of exactly one, so that the water starts without a jolt.
        let mut density = 0.0;
        for step in ndrange([-2..3, -2..3]) {
            density += scale.heap(step.cast::<f32>().norm() * spacing);
        }
        scale.mass /= density;
        scale
    }

    /// The density that a particle adds at a distance: Wendland's C2 function.
    fn heap(&self, distance: f32) -> f32 {
        let q = distance / self.radius;
        self.mass * 7.0 / (PI * self.radius.powi(2)) * (1.0 - q).max(0.0).powi(4) * (1.0 + 4.0 * q)
    }

    fn heap_gradient(&self, apart: Vec2) -> Vec2 {
        -self.mass * 140.0 / (PI * self.radius.powi(4)) * (1.0 - apart.norm() / self.radius).powi(3) * apart
    }

    /// The image of a point in the nearer wall across each axis where `mirror` is one, and the signs that turn a vector
    /// into its image. There is none if it would be too far from the water to matter.
    fn image(&self, x: Vec2, mirror: IVec2) -> Option<(Vec2, Vec2)> {
        let (corner, across) = ((x / TANK).round() * TANK, mirror.cast::<f32>());
        let to_wall = across * (corner - x);
        (to_wall.norm() < self.radius).then_some((x + 2.0 * to_wall, 1.0 - 2.0 * across))
    }
}

#[derive(Args)]
struct Water {
    x: Field<Vec2, 1>,
    v: Field<Vec2, 1>,
    /// The pressure over the square of the density.
    stress: Field<f32, 1>,
    acceleration: Field<Vec2, 1>,
    scale: Scale,
}

#[kernel]
fn step(water: &mut Water, hash: &HashGrid<f32, 2>) {
    let Water { x, v, stress, acceleration, .. } = water;
    let scale = water.scale;
    for i in x.indices() {
        let mut density = 0.0;
        for mirror in ndrange([0..2, 0..2]) {
            let Some((here, _)) = scale.image(x[i], mirror) else { continue };
            for j in hash.near(here, scale.radius) {
                density += scale.heap(here.distance(x[j]));
            }
        }
        // The density is short at the surface, where that must not count as suction.
        stress[i] = SOUND_SPEED.powi(2) * (density - 1.0).max(0.0) / (density * density);
    }
    for i in x.indices() {
        let mut sum = vec2(0.0, -GRAVITY);
        for mirror in ndrange([0..2, 0..2]) {
            let Some((here, signs)) = scale.image(x[i], mirror) else { continue };
            for j in hash.near(here, scale.radius) {
                let apart = here - x[j];
                let closing = (v[j] - signs * v[i]).dot(apart).max(0.0);
                let drag = VISCOSITY * SOUND_SPEED * 0.5 * scale.radius * closing
                    / (apart.norm_squared() + 0.0025 * scale.radius.powi(2));
                sum -= (stress[i] + stress[j] + drag) * signs * scale.heap_gradient(apart);
            }
        }
        acceleration[i] = sum;
    }
    for i in x.indices() {
        v[i] += scale.dt * acceleration[i];
        x[i] += scale.dt * v[i];
        // A particle that crosses a wall changes places with its image.
        for k in 0..2 {
            let inside = x[i][k].clamp(0.0, TANK[k]);
            if inside != x[i][k] {
                x[i][k] = 2.0 * inside - x[i][k];
                v[i][k] = -v[i][k];
            }
        }
    }
}

impl Water {
    fn at_rest(x: Field<Vec2, 1>, spacing: f32) -> Self {
        let (v, acceleration) = (Field::zeros_like(&x), Field::zeros_like(&x));
        Water { stress: Field::zeros(x.shape()), x, v, acceleration, scale: Scale::new(spacing) }
    }

    /// A block in the lower left corner, pressed together by its own weight.
    fn column(columns: i32, rows: i32) -> Self {
        let spacing = COLUMN_HEIGHT / rows as f32;
        let place = |[p]: [i32; 1]| {
            let loose = (ivec2(p % columns, p / columns).cast::<f32>() + 0.5) * spacing;
            let settling = GRAVITY / SOUND_SPEED.powi(2) * loose.y * (COLUMN_HEIGHT - 0.5 * loose.y);
            loose - vec2(0.0, settling)
        };
        Water::at_rest(Field::from_fn([(columns * rows) as usize], place), spacing)
    }

    fn advance(&mut self, steps: usize) -> Result<()> {
        for _ in 0..steps {
            let hash = HashGrid::new(&self.x, self.scale.radius)?;
            step(self, &hash);
        }
        Ok(())
    }
}

const PIXELS_PER_METRE: f32 = 400.0;
const FRAMES_PER_SECOND: u32 = 50;
/// The animation runs at half speed.
const SECONDS_PER_FRAME: f32 = 0.01;

/// Colours each particle by its speed.
fn draw(water: &Water) -> Picture {
    let size = (TANK * PIXELS_PER_METRE).round();
    let mut picture = Picture::new(size.x as usize, size.y as usize, [0x14, 0x1c, 0x2b]);
    let fall_speed = (2.0 * GRAVITY * COLUMN_HEIGHT).sqrt();
    for (x, v) in water.x.to_vec().into_iter().zip(water.v.to_vec()) {
        let color = ColorMap::Viridis.color(0.3 + 0.7 * v.norm() / fall_speed);
        picture.dot(x / TANK, 0.22 * water.scale.radius * PIXELS_PER_METRE, color);
    }
    picture
}

/// Simulates a dam break, and writes an animated GIF.
#[derive(Parser)]
#[command(name = "dam_break")]
struct Options {
    /// Particles from the floor to the top of the column; the work grows with the cube of this
    #[arg(long, default_value_t = 48, value_parser = clap::value_parser!(i32).range(4..=2000))]
    rows: i32,

    /// Length of the animation, at 100 frames to a simulated second
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..))]
    frames: u64,

    /// The file to write
    #[arg(long, default_value = "dam_break.gif")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { rows, frames, out } = Options::parse();
    let mut animation = Animation::create(&out, FRAMES_PER_SECOND)?.with_preview("Dam break");
    if cfg!(debug_assertions) {
        eprintln!("This debug build checks every access and is slow; add --release for full speed.");
    }
    let mut water = Water::column(rows * 3 / 4, rows);
    let steps = (SECONDS_PER_FRAME / water.scale.dt).round() as usize;
    let style = ProgressStyle::with_template("{bar:40} frame {pos}/{len}, {eta} left")?;
    for _ in ProgressBar::new(frames).with_style(style).wrap_iter(0..frames) {
        animation.add(&draw(&water))?;
        water.advance(steps)?;
    }
    animation.finish()?;
    println!("Wrote {}", out.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pressure_is_hydrostatic_and_carries_the_water() {
        let (columns, rows) = (32, 12); // from wall to wall
        let mut water = Water::column(columns, rows);
        water.advance(1).unwrap();
        let (stress, acceleration) = (water.stress.to_vec(), water.acceleration.to_vec());
        for (i, x) in water.x.to_vec().into_iter().enumerate() {
            let (row, expected) = (i as i32 / columns, GRAVITY * (COLUMN_HEIGHT - x.y));
            // A heap spans three rows, and the surface thins those that it cuts.
            if row < rows - 3 {
                assert!((stress[i] / expected - 1.0).abs() < 0.05, "pressure {}, not {expected}", stress[i]);
            }
            // The pressure in the floor's mirror does not go on rising, so the lowest rows must settle a little further.
            if (3..rows - 6).contains(&row) {
                assert!(acceleration[i].norm() < 0.1 * GRAVITY, "{:?} in row {row}", acceleration[i]);
            }
        }
        let mean = acceleration.iter().fold(Vec2::ZERO, |sum, &a| sum + a) / acceleration.len() as f32;
        assert!(mean.norm() < 0.1 * GRAVITY, "the floor leaves {mean:?} of the weight");
    }

    #[test]
    fn a_collision_in_the_air_keeps_momentum_and_loses_energy() {
        let spacing = 0.02;
        let drop = |p: i32| vec2(0.7, 0.5) + vec2(3.0, 0.4) * spacing * (p / 9) as f32;
        let place = |[p]: [i32; 1]| drop(p) + ivec2(p % 3, p / 3 % 3).cast::<f32>() * spacing;
        let mut water = Water::at_rest(Field::from_fn([18], place), spacing);
        water.v = Field::from_fn([18], |[p]| vec2(if p < 9 { 2.0 } else { 0.0 }, 0.0));
        water.advance(30).unwrap();
        let fall = vec2(0.0, -GRAVITY * 30.0 * water.scale.dt);
        let v: Vec<_> = water.v.to_vec().into_iter().map(|v| v - fall).collect();
        let mean = |v: &[Vec2]| v.iter().fold(Vec2::ZERO, |sum, &v| sum + v) / v.len() as f32;
        assert!(mean(&v).distance(vec2(1.0, 0.0)) < 1e-4, "mean velocity {:?}", mean(&v));
        assert!(mean(&v[9..]).x > 0.3, "the second drop has only {:?}", mean(&v[9..]));
        assert!(v.iter().map(|v| v.norm_squared()).sum::<f32>() < 9.0 * 2.0 * 2.0);
    }

    #[test]
    fn the_front_advances_but_stays_behind_that_of_shallow_water() {
        let mut water = Water::column(3, 4);
        let front = |water: &Water| water.x.to_vec().iter().map(|x| x.x).fold(0.0, f32::max);
        let (start, steps) = (front(&water), 100);
        water.advance(steps).unwrap();
        let speed = (front(&water) - start) / (steps as f32 * water.scale.dt);
        // Ritter's solution, which neglects that the water must first fall.
        let bound = 2.0 * (GRAVITY * COLUMN_HEIGHT).sqrt();
        assert!(
            (0.2 * bound..bound).contains(&speed),
            "the front moves at {speed}, and the bound is {bound}"
        );
    }
}
