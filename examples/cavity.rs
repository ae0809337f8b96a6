//! A sliding lid stirs a square box of fluid: `cargo run --release --example cavity` writes `cavity.png`.
//!
//! This is the lattice Boltzmann method with nine directions (D2Q9). Each cell holds how much fluid moves in each
//! direction. In a step, those shares move on to the next cell, and relax towards their equilibrium there. Lengths
//! are in cells and times in steps.
//!
//! At Reynolds numbers of 100 and 1000, the steady flow is compared with Table I of Ghia, Ghia and Shin,
//! J. Comput. Phys. 48(3), 387-411 (1982).

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use fieldloom::math::sample_clamped;
use fieldloom::picture::{ColorMap, Picture};
use fieldloom::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};

/// Far enough below the speed of sound, 0.577, that the fluid is nearly incompressible.
const LID_SPEED: f32 = 0.1;

/// The flow is steady once no velocity changes by this share of the lid's while the lid moves its own length.
const STEADY: f32 = 2e-4;
const MOST_CROSSINGS: usize = 500;

/// The opposite of direction `k` is `8 - k`.
const DIRECTIONS: [IVec2; 9] = [
    ivec2(-1, -1),
    ivec2(-1, 0),
    ivec2(-1, 1),
    ivec2(0, -1),
    ivec2(0, 0),
    ivec2(0, 1),
    ivec2(1, -1),
    ivec2(1, 0),
    ivec2(1, 1),
];

const STRAIGHT: f32 = 1.0 / 9.0;
const DIAGONAL: f32 = 1.0 / 36.0;

/// The shares of a fluid at rest.
const WEIGHTS: Shares =
    [DIAGONAL, STRAIGHT, DIAGONAL, STRAIGHT, 4.0 / 9.0, STRAIGHT, DIAGONAL, STRAIGHT, DIAGONAL];

type Shares = [f32; 9];

#[func]
fn density_and_velocity(shares: Shares) -> (f32, Vec2) {
    let (mut density, mut momentum) = (0.0, Vec2::ZERO);
    #[unroll]
    for k in 0..9 {
        density += shares[k];
        momentum += shares[k] * DIRECTIONS[k].cast::<f32>();
    }
    (density, momentum / density)
}

/// The shares that stream into a cell. The walls lie half a cell outside the field, and bounce back what hits them.
#[func]
fn arrivals(now: &Field<Shares, 2>, cell: Coord<2>) -> Shares {
    let mut shares = [0.0; 9];
    #[unroll]
    for k in 0..9 {
        let source = cell - DIRECTIONS[k];
        if now.contains(source) {
            shares[k] = now[source][k];
        } else {
            let wall_speed = if source.y == now.extent(1) { LID_SPEED } else { 0.0 };
            shares[k] = now[cell][8 - k] + 6.0 * WEIGHTS[k] * DIRECTIONS[k].x as f32 * wall_speed;
        }
    }
    shares
}

#[kernel]
fn stream_and_collide(now: &Field<Shares, 2>, viscosity: f32, next: &mut Field<Shares, 2>) {
    let rate = 1.0 / (3.0 * viscosity + 0.5);
    for cell in next.indices() {
        let mut shares = arrivals(now, cell);
        let (density, u) = density_and_velocity(shares);
        #[unroll]
        for k in 0..9 {
            let along = 3.0 * u.dot(DIRECTIONS[k].cast::<f32>());
            let equilibrium = WEIGHTS[k] * density * (1.0 + along + 0.5 * along * along - 1.5 * u.dot(u));
            shares[k] += rate * (equilibrium - shares[k]);
        }
        next[cell] = shares;
    }
}

/// Brings `velocity` up to date, and returns its largest change, which is infinite if the flow has blown up.
#[kernel]
fn measure(now: &Field<Shares, 2>, velocity: &mut Field<Vec2, 2>) -> f32 {
    let mut change = 0.0f32;
    for cell in now.indices() {
        let u = density_and_velocity(now[cell]).1 / LID_SPEED;
        let difference = u.distance(velocity[cell]);
        change = change.max(if difference.is_nan() { f32::INFINITY } else { difference });
        velocity[cell] = u;
    }
    change
}

/// Its fields are indexed by `[x, y]`, and the lid is beyond the last `y`.
struct Cavity {
    viscosity: f32,
    now: Field<Shares, 2>,
    next: Field<Shares, 2>,
    /// Relative to the lid's speed.
    velocity: Field<Vec2, 2>,
}

impl Cavity {
    fn at_rest(shape: [usize; 2], viscosity: f32) -> Self {
        Self {
            viscosity,
            now: Field::filled(shape, WEIGHTS),
            next: Field::zeros(shape),
            velocity: Field::zeros(shape),
        }
    }

    /// Returns the largest change in velocity.
    fn advance(&mut self, steps: usize) -> f32 {
        for _ in 0..steps {
            stream_and_collide(&self.now, self.viscosity, &mut self.next);
            std::mem::swap(&mut self.now, &mut self.next);
        }
        measure(&self.now, &mut self.velocity)
    }
}

/// Returns the velocities once they stop changing, and tells `report` the change during each crossing of the lid.
fn steady_flow(cells: usize, reynolds: u32, mut report: impl FnMut(f32)) -> Result<Field<Vec2, 2>> {
    let mut cavity = Cavity::at_rest([cells; 2], LID_SPEED * cells as f32 / reynolds as f32);
    for _ in 0..MOST_CROSSINGS {
        let change = cavity.advance((cells as f32 / LID_SPEED).round() as usize);
        ensure!(change.is_finite(), "the flow blew up; use more cells or a lower Reynolds number");
        report(change);
        if change < STEADY {
            // The host samples it cell by cell from here on.
            return Ok(cavity.velocity.to(&Device::cpu())?);
        }
    }
    bail!("the flow is not steady after {MOST_CROSSINGS} crossings of the lid; use a lower Reynolds number")
}

/// Interpolates at a point of the unit square.
fn velocity_at(velocity: &Field<Vec2, 2>, point: Vec2) -> Vec2 {
    sample_clamped(velocity, point * velocity.extent(0) as f32 - 0.5)
}

/// The published heights between the walls, each with its horizontal velocity on the vertical centre line.
fn published(reynolds: u32) -> Option<Vec<(f32, f32)>> {
    let table = include_str!("../tests/cases/cavity_centre_line.csv");
    let mut lines = table.lines().filter(|line| !line.starts_with('#'));
    let column = lines.next()?.split(',').position(|name| name == format!("u_re{reynolds}"))?;
    let rows = lines.map(|line| {
        let row: Vec<f32> =
            line.split(',').map(|cell| cell.parse().expect("the table holds numbers")).collect();
        (row[0], row[column])
    });
    Some(rows.filter(|&(y, _)| 0.0 < y && y < 1.0).collect())
}

fn largest_deviation(velocity: &Field<Vec2, 2>, published: &[(f32, f32)]) -> f32 {
    published.iter().map(|&(y, u)| (velocity_at(velocity, vec2(0.5, y)).x - u).abs()).fold(0.0, f32::max)
}

const PIXELS: usize = 640;

/// The speed in colour, under streamlines through the main vortex and the eddies in the lower corners.
fn draw(velocity: &Field<Vec2, 2>) -> Picture {
    let shade = |[x, y]: [i32; 2]| {
        // The root brings out the slow flow near the bottom.
        velocity_at(velocity, (vec2(x as f32, y as f32) + 0.5) / PIXELS as f32).norm().sqrt()
    };
    let mut picture =
        Picture::from_scalars(&Field::from_fn([PIXELS; 2], shade), ColorMap::Viridis, 0.0..1.0).y_up();
    let middle = (1..12).map(|k| vec2(0.6, 0.06 * k as f32));
    let corners = [0.02, 0.04].into_iter().flat_map(|gap| [vec2(gap, gap), vec2(1.0 - gap, gap)]);
    for start in middle.chain(corners) {
        for ends in streamline(velocity, start).windows(2) {
            picture.line(ends[0], ends[1], 1.2, [255; 3]);
        }
    }
    picture
}

/// Follows the flow by the midpoint rule, a pixel at a time, until it has turned full circle.
fn streamline(velocity: &Field<Vec2, 2>, start: Vec2) -> Vec<Vec2> {
    let stride = |point| velocity_at(velocity, point).normalize_or_zero() / PIXELS as f32;
    let (mut points, mut point, mut heading, mut turned) = (vec![start], start, stride(start), 0.0f32);
    while turned.abs() < std::f32::consts::TAU && points.len() < 4 * PIXELS {
        let next = stride(point + 0.5 * stride(point));
        turned += heading.cross(next).atan2(heading.dot(next));
        (point, heading) = (point + next, next);
        points.push(point);
    }
    points
}

/// Finds the steady flow in a lid-driven cavity, compares it with published results, and draws it.
#[derive(Parser)]
#[command(name = "cavity")]
struct Options {
    /// Cells along each side
    #[arg(long, default_value_t = 192, value_parser = clap::value_parser!(u16).range(8..=4096))]
    cells: u16,

    /// The Reynolds number. There are published results for 100 and 1000
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    reynolds: u32,

    /// The file to write
    #[arg(long, default_value = "cavity.png")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { cells, reynolds, out } = Options::parse();
    if cfg!(debug_assertions) {
        eprintln!("This debug build checks every access and is slow; add --release for full speed.");
    }
    // The change dies away exponentially, so its logarithm tells how far along the run is.
    let style = ProgressStyle::with_template("{bar:40} the flow still changes by {msg}")?;
    let progress = ProgressBar::new(100).with_style(style);
    let velocity = steady_flow(cells.into(), reynolds, |change| {
        progress.set_message(format!("{change:.1e}"));
        progress.set_position((100.0 * change.log(STEADY)) as u64);
    })?;
    progress.finish_and_clear();
    if let Some(published) = published(reynolds) {
        println!(
            "The largest deviation from Ghia, Ghia and Shin (1982) at {} heights is {:.4} of the lid's speed.",
            published.len(),
            largest_deviation(&velocity, &published)
        );
    }
    draw(&velocity).save(&out)?;
    println!("Wrote {}", out.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Coarser grids miss by more than 0.01.
    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs --release")]
    fn the_centre_line_agrees_with_ghia_ghia_and_shin() {
        let published = published(100).unwrap();
        assert_eq!(published.len(), 15);
        let deviation = largest_deviation(&steady_flow(30, 100, |_| {}).unwrap(), &published);
        assert!(deviation < 0.01, "off by {deviation}");
    }

    /// Until sound from the side walls arrives, the middle is Stokes's first problem: a plate that starts to slide
    /// drags along as much as a layer of thickness `2 sqrt(viscosity t / pi)` at its own speed.
    #[test]
    fn the_lid_starts_to_drag_the_fluid_as_stokes_found() {
        let (viscosity, steps) = (0.2, 20);
        let mut cavity = Cavity::at_rest([41, 9], viscosity);
        cavity.advance(steps);
        let dragged: f32 = (0..9).map(|y| cavity.velocity.get([20, y]).x).sum();
        let expected = 2.0 * (viscosity * steps as f32 / std::f32::consts::PI).sqrt();
        assert!((dragged / expected - 1.0).abs() < 0.02, "{dragged} against {expected}");
    }

    #[test]
    fn no_fluid_crosses_the_walls() {
        let mut cavity = Cavity::at_rest([6, 6], 0.05);
        assert!(cavity.advance(50) > 0.5);
        let mass: f64 = cavity.now.to_vec().into_iter().flatten().map(f64::from).sum();
        assert!((mass - 36.0).abs() < 2e-4, "mass {mass}");
    }

    #[test]
    fn a_flow_that_blows_up_is_an_error() {
        let error = steady_flow(8, 1_000_000, |_| {}).unwrap_err();
        assert!(error.to_string().contains("blew up"), "{error}");
    }
}
