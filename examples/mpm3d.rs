//! A wall of water breaks over blocks of jelly: `cargo run --release --example mpm3d` writes `mpm3d.gif`.
//!
//! This is the moving least squares material point method (MLS-MPM) of the `mpm` example in three dimensions, with
//! structs for the particles and the nodes, and an enum for what each material remembers.
//!
//! With `--sparse 1024` the same kernels run on a sparse grid of 1024^3 nodes, over whose floor the water spreads.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use fieldloom::math::lerp;
use fieldloom::picture::{Animation, Picture};
use fieldloom::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};

const MARGIN: i32 = 2; // nodes behind each wall
const GRAVITY: Vec3 = vec3(0.0, -9.8, 0.0);

// Elastic moduli, divided by density. Sound is fastest in the water, at the root of its modulus.
const WATER_BULK: f32 = 200.0;
const JELLY_SHEAR: f32 = 15.0;
const JELLY_BULK: f32 = 60.0;

/// The nodes that sound in water crosses in a step.
const COURANT: f32 = 0.4;

#[derive(Clone, Copy, Element)]
enum Material {
    /// Keeps no shape, only its volume relative to the start.
    Water { volume: f32 },
    /// Keeps its whole deformation gradient.
    Jelly { strain: Mat3 },
}

const WATER: Material = Material::Water { volume: 1.0 };
const JELLY: Material = Material::Jelly { strain: Mat3::IDENTITY };

#[func]
impl Material {
    /// Follows a small deformation, and returns the Kirchhoff stress that answers it.
    fn deform(&mut self, by: Mat3) -> Mat3 {
        match self {
            Self::Water { volume } => {
                *volume *= 1.0 + by.trace();
                // Water parts where it would be stretched, so it pushes but never pulls.
                WATER_BULK * (*volume - 1.0).min(0.0) * Mat3::IDENTITY
            }
            Self::Jelly { strain } => {
                *strain += by * *strain;
                let (stretch, volume) = (*strain * strain.transpose(), strain.determinant());
                JELLY_SHEAR * (stretch - Mat3::IDENTITY)
                    + JELLY_BULK * volume * (volume - 1.0) * Mat3::IDENTITY
            }
        }
    }
}

#[derive(Clone, Copy, Element)]
struct Particle {
    position: Vec3,
    velocity: Vec3,
    /// The gradient of the velocity.
    flow: Mat3,
    mass: f32,
    material: Material,
}

#[derive(Clone, Copy, Default, Element)]
struct Node {
    /// Momentum after `spread`, and velocity after `accelerate`.
    motion: Vec3,
    mass: f32,
}

/// The 3x3x3 nodes around a particle.
#[derive(Clone, Copy, Element)]
struct Stencil {
    first: IVec3,
    /// From the first node to the particle, in nodes.
    offset: Vec3,
    /// A quadratic B-spline along each axis.
    weights: [Vec3; 3],
}

#[func]
impl Stencil {
    fn around(position: Vec3, dx: f32) -> Self {
        let first = (position / dx - 0.5).floor();
        let f = position / dx - first;
        let weights = [0.5 * (f - 1.5).powi(2), 0.75 - (f - 1.0).powi(2), 0.5 * (f - 0.5).powi(2)];
        Self { first: first.cast::<i32>(), offset: f, weights }
    }

    /// One of the nodes: its index, its weight, and the way to it from the particle, in nodes.
    fn node(&self, n: IVec3) -> (IVec3, f32, Vec3) {
        let weight = self.weights[n.x].x * self.weights[n.y].y * self.weights[n.z].z;
        (self.first + n, weight, n.cast::<f32>() - self.offset)
    }
}

/// Particles deform, and spread their momentum and mass over the nodes around them.
#[kernel(sparse)]
fn spread(particles: &mut Field<Particle, 1>, grid: &mut Field<Node, 3>, dx: f32, dt: f32) {
    for node in grid.indices() {
        grid[node] = Node::default();
    }
    for p in particles.indices() {
        let Particle { position, velocity, flow, mass, .. } = particles[p];
        let stress = particles[p].material.deform(dt * flow);
        let affine = dx * flow - 4.0 * dt / dx * stress;
        let stencil = Stencil::around(position, dx);
        for n in ndrange([0..3, 0..3, 0..3]) {
            let (node, weight, way) = stencil.node(n);
            grid[node].motion += weight * mass * (velocity + affine * way);
            grid[node].mass += weight * mass;
        }
    }
}

/// Nodes turn momentum into velocity, fall, and slide along the walls.
#[kernel(sparse)]
fn accelerate(grid: &mut Field<Node, 3>, dt: f32) {
    let far_wall = grid.extent(0) - 1 - 2 * MARGIN;
    for node in grid.indices() {
        if grid[node].mass > 0.0 {
            let mut u = grid[node].motion / grid[node].mass + dt * GRAVITY;
            #[unroll]
            for k in 0..3 {
                if (node[k] <= 0 && u[k] < 0.0) || (node[k] >= far_wall && u[k] > 0.0) {
                    u[k] = 0.0;
                }
            }
            grid[node].motion = u;
        }
    }
}

/// Particles take the velocity and its gradient back, and move.
#[kernel(sparse)]
fn collect(grid: &Field<Node, 3>, particles: &mut Field<Particle, 1>, dx: f32, dt: f32) {
    for p in particles.indices() {
        let stencil = Stencil::around(particles[p].position, dx);
        let (mut velocity, mut moment) = (Vec3::ZERO, Mat3::ZERO);
        for n in ndrange([0..3, 0..3, 0..3]) {
            let (node, weight, way) = stencil.node(n);
            let share = weight * grid[node].motion;
            velocity += share;
            moment += share.outer(way);
        }
        particles[p].velocity = velocity;
        particles[p].flow = 4.0 / dx * moment;
        particles[p].position += dt * velocity;
    }
}

/// A cuboid of one material, from its lowest corner to its highest.
struct Block {
    material: Material,
    density: f32,
    corners: [Vec3; 2],
    velocity: Vec3,
}

impl Block {
    /// Eight particles to a cell, each at a random place in its own eighth, so that they never line up.
    fn particles(&self, dx: f32) -> Vec<Particle> {
        let ([low, high], spacing) = (self.corners, 0.5 * dx);
        let counts = ((high - low) / spacing).round().to_array().map(|count| count as usize);
        let particle = |index: [i32; 3]| {
            let mut rng = Rng::new(0, IVec3::from(index));
            let place = Vec3::from(index.map(|i| i as f32 + rng.uniform::<f32>()));
            Particle {
                position: low + spacing * place,
                velocity: self.velocity,
                flow: Mat3::ZERO,
                mass: self.density * spacing.powi(3),
                material: self.material,
            }
        };
        Field::from_fn(counts, particle).to_vec()
    }
}

/// The box starts at the origin, with `y` up. The grid reaches past it, to hold the walls.
struct Simulation {
    particles: Field<Particle, 1>,
    grid: Field<Node, 3>,
    dx: f32,
    dt: f32,
}

impl Simulation {
    /// The box is the unit cube, which is `cells` long.
    fn new(blocks: &[Block], cells: usize) -> Result<Self> {
        Self::on_grid(blocks, cells, cells + 1 + 2 * MARGIN as usize, Layout::Soa)
    }

    /// The box is as long as `nodes` allow.
    fn on_grid(blocks: &[Block], cells: usize, nodes: usize, layout: Layout) -> Result<Self> {
        let dx = 1.0 / cells as f32;
        let particles: Vec<Particle> = blocks.iter().flat_map(|block| block.particles(dx)).collect();
        Ok(Self {
            particles: Field::from_vec([particles.len()], particles)?,
            grid: Field::builder([nodes; 3]).offset([-MARGIN; 3]).layout(layout).build()?,
            dx,
            dt: COURANT * dx / WATER_BULK.sqrt(),
        })
    }

    fn advance(&mut self, steps: usize) {
        let Self { particles, grid, dx, dt } = self;
        for _ in 0..steps {
            // The blocks that the particles have left would otherwise stay active.
            if grid.is_sparse() {
                grid.deactivate_all();
            }
            spread(particles, grid, *dx, *dt);
            accelerate(grid, *dt);
            collect(grid, particles, *dx, *dt);
        }
    }
}

fn dam_break() -> [Block; 3] {
    let block = |material, density, low: Vec3, size: Vec3| Block {
        material,
        density,
        corners: [low, low + size],
        velocity: Vec3::ZERO,
    };
    [
        block(WATER, 1.0, Vec3::ZERO, vec3(0.25, 0.55, 1.0)),
        block(JELLY, 0.4, vec3(0.55, 0.0, 0.6), Vec3::splat(0.2)),
        block(JELLY, 0.4, vec3(0.6, 0.6, 0.2), Vec3::splat(0.2)),
    ]
}

const PIXELS: usize = 480;

/// Where a point appears in the picture, and how near it is, from in front of the box, above it and to its right.
fn project(point: Vec3) -> Vec3 {
    let towards_eye = vec3(0.45, 0.45, 1.0).normalize();
    let right = Vec3::unit(1).cross(towards_eye).normalize();
    0.5 + 0.66
        * (Mat3::from_rows([right, towards_eye.cross(right), towards_eye].map(Vec3::to_array))
            * (point - 0.5))
}

fn colour(particle: &Particle) -> [u8; 3] {
    let foam = (particle.velocity.norm() / 3.0).min(1.0).powi(2);
    let own = match particle.material {
        Material::Water { .. } => lerp(vec3(40.0, 140.0, 235.0), vec3(190.0, 240.0, 255.0), foam),
        Material::Jelly { .. } => vec3(250.0, 115.0, 80.0),
    };
    // Light comes from above and from the front, so the top of a heap stands out from its sides.
    let light = (0.55 + particle.position.y + 0.2 * particle.position.z).min(1.0);
    (light * own).cast::<u8>().to_array()
}

/// Draws the floor and the edges of the two far walls, and then the particles from back to front.
fn draw(simulation: &Simulation) -> Picture {
    let mut picture = Picture::new(PIXELS, PIXELS, [20, 28, 43]);
    let [a, b, c, d] = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]].map(|[x, z]| vec3(x, 0.0, z));
    let (flat, up) = (|point| project(point).truncate(), Vec3::unit(1));
    for half in [[a, b, c], [a, c, d]] {
        picture.triangle(half.map(flat), [44, 54, 74]);
    }
    for [from, to] in [[a, a + up], [b, b + up], [d, d + up], [a + up, b + up], [a + up, d + up]] {
        picture.line(flat(from), flat(to), 1.0, [90, 104, 130]);
    }
    let particles = simulation.particles.to_vec();
    let mut dots: Vec<_> = particles.iter().map(|p| (project(p.position), colour(p))).collect();
    dots.sort_unstable_by(|a, b| a.0.z.total_cmp(&b.0.z));
    for (place, colour) in dots {
        picture.dot(place.truncate(), 0.2 * simulation.dx * PIXELS as f32, colour);
    }
    picture
}

const FRAMES_PER_SECOND: u32 = 25;
const SECONDS_PER_FRAME: f32 = 0.02;

/// Simulates a dam break in three dimensions, and writes an animated GIF at half speed.
#[derive(Parser)]
#[command(name = "mpm3d")]
struct Options {
    /// Cells along each side of the scene, which fills the box unless that is sparse
    #[arg(long, default_value_t = 28, value_parser = clap::value_parser!(u16).range(8..=256))]
    cells: u16,

    /// Use a sparse grid with this many nodes along each side
    #[arg(long, value_name = "NODES", value_parser = clap::value_parser!(u16).range(..=8192))]
    sparse: Option<u16>,

    /// Length of the animation, at 25 frames a second
    #[arg(long, default_value_t = 80, value_parser = clap::value_parser!(u64).range(1..))]
    frames: u64,

    /// The file to write
    #[arg(long, default_value = "mpm3d.gif")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { cells, sparse, frames, out } = Options::parse();
    let least = cells + 1 + 2 * MARGIN as u16;
    ensure!(
        sparse.is_none_or(|nodes| nodes >= least),
        "a scene of {cells} cells needs `--sparse {least}` or more"
    );
    let mut gif = Animation::create(&out, FRAMES_PER_SECOND)?.with_preview("mpm3d");
    if cfg!(debug_assertions) {
        eprintln!("This debug build checks every access and is slow; add --release for full speed.");
    }
    let mut simulation = match sparse {
        Some(nodes) => Simulation::on_grid(&dam_break(), cells.into(), nodes.into(), Layout::sparse([8; 3]))?,
        None => Simulation::new(&dam_break(), cells.into())?,
    };
    let mut stepping = Duration::ZERO;
    let steps_per_frame = (SECONDS_PER_FRAME / simulation.dt).round() as usize;
    let style = ProgressStyle::with_template("{bar:40} frame {pos}/{len}, {eta} left")?;
    let progress = ProgressBar::new(frames).with_style(style);
    for _ in progress.wrap_iter(0..frames) {
        gif.add(&draw(&simulation))?;
        let start = Instant::now();
        simulation.advance(steps_per_frame);
        simulation.grid.device().sync()?;
        stepping += start.elapsed();
    }
    gif.finish()?;
    let (Simulation { particles, grid, .. }, steps) = (simulation, frames as f64 * steps_per_frame as f64);
    println!(
        "Simulated {} particles, at {:.2?} a step. Wrote {}",
        particles.len(),
        stepping.div_f64(steps),
        out.display()
    );
    if grid.is_sparse() {
        let (nodes, megabytes) = (grid.active_cells().count(), |bytes| bytes as f64 / 1e6);
        println!(
            "{:.4}% of the nodes are active. They hold {:.2} MB, and the grid takes {:.2} MB",
            100.0 * nodes as f64 / grid.len() as f64,
            megabytes(nodes * size_of::<Node>()),
            megabytes(grid.allocated_bytes())
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CELLS: usize = 6;
    const DX: f32 = 1.0 / CELLS as f32;

    /// One cell of material, which is eight particles.
    fn cube(material: Material, density: f32, low: Vec3, velocity: Vec3) -> Block {
        Block { material, density, corners: [low, low + DX], velocity }
    }

    #[test]
    fn both_materials_fall_freely() {
        for material in [WATER, JELLY] {
            let mut simulation =
                Simulation::new(&[cube(material, 1.0, Vec3::splat(0.4), Vec3::ZERO)], CELLS).unwrap();
            let start = simulation.particles.to_vec();
            assert_eq!(start.len(), 8);
            simulation.advance(10);
            let (dt, t) = (simulation.dt, 10.0 * simulation.dt);
            // Each step moves by the velocity at its end, which adds half a step of falling.
            let fall = 0.5 * GRAVITY * t * (t + dt);
            for (end, start) in simulation.particles.to_vec().into_iter().zip(start) {
                assert!(end.velocity.distance(GRAVITY * t) < 1e-4, "velocity {:?}", end.velocity);
                assert!(end.position.distance(start.position + fall) < 1e-5, "position {:?}", end.position);
            }
        }
    }

    #[test]
    fn a_collision_conserves_mass_and_momentum() {
        let (fast, slow) = (vec3(3.0, 0.5, 0.0), vec3(-1.0, 0.0, 0.5));
        let blocks =
            [cube(WATER, 1.0, vec3(0.33, 0.42, 0.42), fast), cube(JELLY, 0.5, vec3(0.5, 0.42, 0.42), slow)];
        let mut simulation = Simulation::new(&blocks, CELLS).unwrap();
        simulation.advance(5);
        let particles = simulation.particles.to_vec();
        assert!(particles[8..].iter().all(|jelly| jelly.velocity.x > 0.0), "the jelly was not turned round");

        let mass = 1.5 * DX.powi(3);
        let on_grid: f32 = simulation.grid.to_vec().iter().map(|node| node.mass).sum();
        assert!((on_grid / mass - 1.0).abs() < 1e-5, "{on_grid} against {mass}");

        let momentum = particles.iter().fold(Vec3::ZERO, |sum, p| sum + p.mass * p.velocity);
        let expected = DX.powi(3) * (fast + 0.5 * slow) + mass * GRAVITY * 5.0 * simulation.dt;
        assert!(momentum.distance(expected) < 1e-5 * expected.norm(), "{momentum:?} against {expected:?}");
    }

    #[test]
    fn a_sparse_grid_of_a_billion_nodes_gives_the_results_of_a_small_dense_one() {
        // They meet across the corner of eight blocks, and reach the floor but no far wall.
        let blocks = [
            cube(WATER, 1.0, vec3(0.8, 0.9, 0.9), vec3(3.0, -1.0, 0.0)),
            cube(JELLY, 0.5, vec3(1.0, 0.9, 0.9), vec3(-1.0, 0.0, 0.5)),
            cube(WATER, 1.0, vec3(0.3, 0.0, 0.3), vec3(0.0, -2.0, 0.0)),
        ];
        let [dense, sparse] = [(16, Layout::Soa), (1024, Layout::sparse([8; 3]))].map(|(nodes, layout)| {
            let mut simulation = Simulation::on_grid(&blocks, CELLS, nodes, layout).unwrap();
            simulation.advance(8);
            simulation
        });
        for (a, b) in dense.particles.to_vec().into_iter().zip(sparse.particles.to_vec()) {
            assert!(a.position.distance(b.position) < 1e-6 && a.velocity.distance(b.velocity) < 1e-4);
        }
        for (node, Node { mass, .. }) in dense.grid.active_cells() {
            assert!((sparse.grid.get(node).mass - mass).abs() < 1e-8, "at {node:?}");
        }
        let active = sparse.grid.active_blocks();
        assert!(
            active == 8 && sparse.grid.allocated_bytes() < 2 * active * 512 * size_of::<Node>() + (64 << 10)
        );
    }

    #[test]
    fn all_six_walls_keep_the_materials_in() {
        let blocks = [
            cube(WATER, 1.0, Vec3::ZERO, Vec3::splat(-4.0)),
            cube(JELLY, 1.0, Vec3::splat(1.0 - DX), Vec3::splat(4.0)),
        ];
        let mut simulation = Simulation::new(&blocks, CELLS).unwrap();
        // Without walls, they would go nearly three cells.
        simulation.advance(25);
        // A wall is felt through the spline, and holds fully half a cell behind its face.
        for Particle { position, .. } in simulation.particles.to_vec() {
            assert!((position - 0.5).abs().max_element() < 0.5 + 0.5 * DX, "left the box at {position:?}");
        }
    }
}
