//! A cloth that hangs by two corners swings onto a ball: `cargo run --release --example cloth` writes `cloth.gif`.
//!
//! Only the energy is written down. A step of implicit Euler is the motion that minimises it, and Newton's method finds
//! that: the tape gives the forces, and forward mode around the tape gives conjugate gradients their products with the
//! Hessian. Every term is convex, so the Hessian is positive definite and any length of step is stable. Units are SI.

use std::f32::consts::{PI, TAU};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Parser;
use fieldloom::picture::{Animation, Picture};
use fieldloom::prelude::*;
use fieldloom::solve::ConjugateGradient;
use indicatif::{ProgressBar, ProgressStyle};

const GRAVITY: Vec3 = vec3(0.0, -9.81, 0.0);
/// From a node to the neighbours that its threads lead to.
const THREADS: [IVec2; 4] = [ivec2(1, 0), ivec2(0, 1), ivec2(1, 1), ivec2(1, -1)];
const NEWTON_STEPS: usize = 100;

#[derive(Clone, Copy, Element)]
struct Fabric {
    /// Of one node.
    mass: f32,
    spacing: f32,
    /// Of one thread.
    stiffness: f32,
    bending: f32,
}

#[derive(Clone, Copy, Element)]
struct Ball {
    centre: Vec3,
    radius: f32,
}

#[derive(Args)]
struct Cloth {
    x: Field<Vec3, 2>,
    v: Field<Vec3, 2>,
    /// Zero for a node that is pinned, and one for the others.
    free: Field<f32, 2>,
    fabric: Fabric,
    ball: Ball,
    dt: f32,
}

/// Adds what it costs each node to stray from free fall, and to sink into the ball. Notes how far each has `moved`.
#[kernel(grad, dual)]
fn node_energy(
    cloth: &Cloth,
    motion: &Field<Vec3, 2>,
    moved: &mut Field<Vec3, 2>,
    total: &mut Field<f32, 0>,
) {
    let (fabric, ball, dt) = (cloth.fabric, cloth.ball, cloth.dt);
    for p in motion.indices() {
        let (free, wanted) = (cloth.free[p], motion[p]);
        let stray = wanted - free * dt * (cloth.v[p] + dt * GRAVITY);
        moved[p] = free * wanted;
        // For one step, the ball is the plane that touches it nearest to the node.
        let away = cloth.x[p] - ball.centre;
        let depth = (ball.radius - away.normalize().dot(away + free * wanted)).max(0.0);
        total[[]] += 0.5 * (fabric.mass / (dt * dt) * stray.dot(stray) + fabric.stiffness * depth * depth);
    }
}

/// Adds the energy of the threads that run one way. They pull and resist bending, but go slack instead of pushing.
#[kernel(grad, dual)]
fn thread_energy(
    x: &Field<Vec3, 2>,
    moved: &Field<Vec3, 2>,
    fabric: Fabric,
    way: IVec2,
    total: &mut Field<f32, 0>,
) {
    let rest = fabric.spacing * way.cast::<f32>().norm();
    for p in x.indices() {
        if x.contains(p + way) {
            // Positions and motions are subtracted apart, which rounds less than their sums would.
            let ahead = x[p + way] - x[p] + (moved[p + way] - moved[p]);
            let stretch = (ahead.norm() - rest).max(0.0);
            total[[]] += 0.5 * fabric.stiffness * stretch * stretch;
            if x.contains(p - way) {
                let kink = ahead + (x[p - way] - x[p]) + (moved[p - way] - moved[p]);
                total[[]] += 0.5 * fabric.bending * kink.dot(kink);
            }
        }
    }
}

/// Returns how far the node that changes most does so.
#[kernel]
fn descend(motion: &Field<Vec3, 2>, uphill: &Field<Vec3, 2>, share: f32, next: &mut Field<Vec3, 2>) -> f32 {
    let mut farthest = 0.0f32;
    for p in motion.indices() {
        next[p] = motion[p] - share * uphill[p];
        farthest = farthest.max(share * uphill[p].norm());
    }
    farthest
}

#[kernel]
fn advance(cloth: &mut Cloth, motion: &Field<Vec3, 2>) {
    for p in motion.indices() {
        cloth.x[p] += cloth.free[p] * motion[p];
        cloth.v[p] = cloth.free[p] * motion[p] / cloth.dt;
    }
}

impl Cloth {
    /// A level sheet at rest, which runs along z from two pinned corners on the x axis.
    fn level([across, along]: [usize; 2], fabric: Fabric, ball: Ball, dt: f32) -> Self {
        let last = across as i32 - 1;
        let position = |[i, j]: [i32; 2]| fabric.spacing * vec3(i as f32 - 0.5 * last as f32, 0.0, j as f32);
        let free = Field::from_fn([across, along], |[i, j]| f32::from(j > 0 || (i > 0 && i < last)));
        Self {
            x: Field::from_fn([across, along], position),
            v: Field::zeros([across, along]),
            free,
            fabric,
            ball,
            dt,
        }
    }

    /// What a step of implicit Euler minimises, over all motions of the nodes.
    fn energy(&self, motion: &Field<Vec3, 2>) -> Field<f32, 0> {
        let (mut moved, mut total) = (Field::zeros_like(motion), Field::scalar(0.0));
        node_energy(self, motion, &mut moved, &mut total);
        THREADS.into_iter().for_each(|way| thread_energy(&self.x, &moved, self.fabric, way, &mut total));
        total
    }

    /// The gradient of the energy, which is minus the forces.
    fn gradient(&self, motion: &Field<Vec3, 2>) -> Result<Field<Vec3, 2>, fieldloom::Error> {
        let mut total = Field::scalar(0.0);
        Tape::record(|| total = self.energy(motion)).backward(&total)?;
        Ok(motion.grad())
    }

    /// Takes a step, in which Newton's method stops once it moves no node by `precision`. Returns the products with
    /// the Hessian that it took.
    fn step(&mut self, precision: f32) -> Result<usize> {
        let [mut motion, mut next] = [(); 2].map(|()| Field::zeros_like(&self.x).with_grad());
        let mut products = 0;
        for _ in 0..NEWTON_STEPS {
            let (gradient, mut uphill) = (self.gradient(&motion)?, Field::zeros_like(&motion));
            let hessian = |direction: &Field<Vec3, 2>, product: &mut Field<Vec3, 2>| {
                motion.set_dual(direction);
                *product = forward_mode(|| self.gradient(&motion))??.dual();
                Ok(())
            };
            products +=
                ConjugateGradient::new(&gradient, hessian).tolerance(0.05).solve(&mut uphill)?.iterations;

            // Slack threads that the whole step would pull taut can make it go too far.
            let (before, mut share) = (self.energy(&motion).get([]), 1.0);
            let mut change = descend(&motion, &uphill, share, &mut next);
            let is_done = change < precision;
            while change >= precision && self.energy(&next).get([]) > before {
                share *= 0.5;
                change = descend(&motion, &uphill, share, &mut next);
            }
            std::mem::swap(&mut motion, &mut next);
            if is_done {
                advance(self, &motion);
                return Ok(products);
            }
        }
        bail!("Newton's method has not settled after {NEWTON_STEPS} steps; use a shorter time step")
    }
}

const PIXELS: usize = 400;
const BACKGROUND: [u8; 3] = [0x14, 0x1c, 0x2b];

/// A point as the camera sees it: in the unit square, and then its distance.
fn project(point: Vec3) -> Vec3 {
    let (eye, target) = (vec3(2.0, 0.5, 2.1), vec3(0.0, -0.45, 0.35));
    let forward = (target - eye).normalize();
    let right = forward.cross(Vec3::unit(1)).normalize();
    let seen = Mat3::from_rows([right, right.cross(forward), forward].map(Vec3::to_array)) * (point - eye);
    (0.5 + 1.55 * seen.truncate() / seen.z).extend(seen.z)
}

/// Shades each face of the cloth and the ball, and paints them from back to front.
fn draw(cloth: &Cloth) -> Picture {
    let mut faces = Vec::new();
    let mut add_grid =
        |[rows, columns]: [i32; 2], point: &dyn Fn(i32, i32) -> Vec3, dye: &dyn Fn(i32, i32) -> Vec3| {
            for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
                let corners = [point(i, j), point(i + 1, j), point(i + 1, j + 1), point(i, j + 1)];
                let normal = (corners[2] - corners[0]).cross(corners[3] - corners[1]).normalize_or_zero();
                let light = 0.3 + 0.7 * normal.dot(vec3(0.35, 0.65, 0.67)).abs();
                faces.push((corners.map(project), (255.0 * light * dye(i, j)).cast::<u8>().to_array()));
            }
        };
    let (x, [rows, columns]) = (cloth.x.to_vec(), cloth.x.shape().map(|nodes| nodes as i32));
    let check = |i, j| {
        [vec3(0.95, 0.42, 0.31), vec3(0.98, 0.93, 0.85)][((8 * i / rows + 8 * j / columns) % 2) as usize]
    };
    add_grid([rows - 1, columns - 1], &|i, j| x[(i * columns + j) as usize], &check);
    // A little small, so that it does not show through the faces whose corners touch it.
    let on_ball = |i, j| {
        let (down, round) = (PI * i as f32 / 32.0, TAU * j as f32 / 64.0);
        cloth.ball.centre
            + 0.94 * cloth.ball.radius * vec3(down.sin() * round.cos(), down.cos(), down.sin() * round.sin())
    };
    add_grid([32, 64], &on_ball, &|_, _| vec3(0.24, 0.65, 0.91));

    let distance = |corners: &[Vec3; 4]| corners.iter().map(|corner| corner.z).sum::<f32>();
    faces.sort_by(|a, b| distance(&b.0).total_cmp(&distance(&a.0)));
    let mut picture = Picture::new(PIXELS, PIXELS, BACKGROUND);
    for (corners, color) in faces {
        let [a, b, c, d] = corners.map(Vec3::truncate);
        picture.triangle([a, b, c], color);
        picture.triangle([a, c, d], color);
    }
    picture
}

/// Simulates a cloth with implicit steps, and writes an animated GIF.
#[derive(Parser)]
#[command(name = "cloth")]
struct Options {
    /// Nodes along each side of the cloth
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(2..=256))]
    nodes: u16,

    /// Of each thread, in newtons a metre
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u16).range(1..=1000))]
    stiffness: u16,

    /// Length of the animation, at 50 frames a second and one step a frame
    #[arg(long, default_value_t = 80, value_parser = clap::value_parser!(u64).range(1..))]
    frames: u64,

    /// The file to write
    #[arg(long, default_value = "cloth.gif")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { nodes, stiffness, frames, out } = Options::parse();
    let mut gif = Animation::create(&out, 50)?.with_preview("cloth");
    if cfg!(debug_assertions) {
        eprintln!("This debug build checks every access and is slow; add --release for full speed.");
    }
    // A square metre that weighs 200 grams.
    let spacing = 1.0 / f32::from(nodes - 1);
    let fabric = Fabric {
        mass: 0.2 / f32::from(nodes).powi(2),
        spacing,
        stiffness: stiffness.into(),
        bending: 5e-6 / spacing.powi(2),
    };
    let ball = Ball { centre: vec3(0.0, -0.5, 0.45), radius: 0.22 };
    let mut cloth = Cloth::level([nodes.into(); 2], fabric, ball, 0.02);
    let style = ProgressStyle::with_template("{bar:40} frame {pos}/{len}, {eta} left")?;
    let (progress, mut products) = (ProgressBar::new(frames).with_style(style), 0);
    for _ in progress.wrap_iter(0..frames) {
        gif.add(&draw(&cloth))?;
        products += cloth.step(2e-4)?;
    }
    gif.finish()?;
    println!(
        "Wrote {}; a step took {} products with the Hessian on average",
        out.display(),
        products as u64 / frames
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FABRIC: Fabric = Fabric { mass: 0.01, spacing: 0.1, stiffness: 50.0, bending: 0.0 };
    const FAR_AWAY: Ball = Ball { centre: vec3(9.0, 9.0, 9.0), radius: 0.1 };
    const WEIGHT: f32 = 0.01 * 9.81;

    /// One thread that hangs straight down, and is not yet stretched.
    fn chain(nodes: usize, dt: f32) -> Cloth {
        let x = Field::from_fn([1, nodes], |[_, j]| vec3(0.0, -0.1 * j as f32, 0.0));
        Cloth { x, ..Cloth::level([1, nodes], FABRIC, FAR_AWAY, dt) }
    }

    #[test]
    fn each_link_of_a_chain_stretches_by_the_weight_below_it() {
        let mut cloth = chain(4, 1.0);
        (0..3).for_each(|_| _ = cloth.step(1e-6).unwrap());
        for (link, ends) in cloth.x.to_vec().windows(2).enumerate() {
            let expected = vec3(0.0, 0.1 + (3 - link) as f32 * WEIGHT / 50.0, 0.0);
            assert!((ends[0] - ends[1] - expected).norm() < 1e-6, "link {link} is {ends:?}");
        }
    }

    #[test]
    fn a_weight_bobs_as_implicit_euler_says() {
        // Each step turns the oscillation by the arctangent of `ω dt`, and shrinks it by the cosine of that.
        let (mut cloth, angle) = (chain(2, 0.01), (0.01 * (50.0f32 / 0.01).sqrt()).atan());
        for n in 1..=8 {
            cloth.step(1e-7).unwrap();
            let expected = WEIGHT / 50.0 * (1.0 - angle.cos().powi(n) * (n as f32 * angle).cos());
            let stretch = -cloth.x.get([0, 1]).y - 0.1;
            assert!((stretch - expected).abs() < 2e-7, "step {n}: {stretch}, not {expected}");
        }
    }

    #[test]
    fn long_steps_lose_energy_and_end_with_the_cloth_hanging() {
        // An explicit step would have to be shorter than 0.02 s.
        let mut cloth = Cloth::level([2, 3], FABRIC, FAR_AWAY, 0.5);
        let mut last = 0.0;
        for _ in 0..4 {
            cloth.step(1e-4).unwrap();
            let (x, v) = (cloth.x.to_vec(), cloth.v.to_vec());
            let mut total = 0.0;
            for a in 0..6usize {
                total += WEIGHT * x[a].y + 0.5 * 0.01 * v[a].norm_squared();
                for b in (0..a).filter(|b| (a % 3).abs_diff(b % 3) <= 1) {
                    let rest = 0.1 * f32::hypot((a / 3 - b / 3) as f32, (a % 3).abs_diff(b % 3) as f32);
                    total += 0.5 * 50.0 * (x[a].distance(x[b]) - rest).max(0.0).powi(2);
                }
            }
            assert!(total < last, "the energy went from {last} to {total}");
            last = total;
        }
        let hem = cloth.x.get([0, 2]);
        assert!((-0.21..-0.2).contains(&hem.y) && hem.z.abs() < 0.01, "the hem is at {hem:?}");
    }
}
