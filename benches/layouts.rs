//! Times the same kernels over a field of structs in each layout, over separate fields of numbers, and as plain
//! rayon loops over a `Vec` of structs. The variants take turns, so their ratios come from the same minutes.
#![forbid(unsafe_code)]

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use fieldloom::prelude::*;
use rayon::prelude::*;

const DT: f32 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Particle {
    pos: Vec3,
    vel: Vec3,
    mass: f32,
    kind: i32,
}

fn particle([i, j]: [i32; 2]) -> Particle {
    let (a, b) = ((i % 17) as f32, (j % 13) as f32);
    Particle { pos: vec3(a, b, 1.0), vel: vec3(0.5, a, -b), mass: 1.0 + a, kind: j % 4 }
}

/// A damped spring to the origin.
#[func]
fn pulled(pos: Vec3, vel: Vec3, mass: f32) -> Vec3 {
    vel * 0.999 - pos * (DT / mass)
}

#[kernel]
fn step_structs(ps: &mut Field<Particle, 2>) {
    for p in ps.indices() {
        let vel = pulled(ps[p].pos, ps[p].vel, ps[p].mass);
        ps[p].vel = vel;
        ps[p].pos += vel * DT;
    }
}

#[kernel]
fn step_vectors(pos: &mut Field<Vec3, 2>, vel: &mut Field<Vec3, 2>, mass: &Field<f32, 2>) {
    for p in pos.indices() {
        let v = pulled(pos[p], vel[p], mass[p]);
        vel[p] = v;
        pos[p] += v * DT;
    }
}

type Numbers = Field<f32, 2>;

#[kernel]
fn step_numbers(
    x: &mut Numbers,
    y: &mut Numbers,
    z: &mut Numbers,
    u: &mut Numbers,
    v: &mut Numbers,
    w: &mut Numbers,
    mass: &Numbers,
) {
    for p in x.indices() {
        let vel = pulled(vec3(x[p], y[p], z[p]), vec3(u[p], v[p], w[p]), mass[p]);
        u[p] = vel.x;
        v[p] = vel.y;
        w[p] = vel.z;
        x[p] += vel.x * DT;
        y[p] += vel.y * DT;
        z[p] += vel.z * DT;
    }
}

/// Loads whole elements and uses one member.
#[kernel]
fn weigh_structs(ps: &Field<Particle, 2>) -> f32 {
    let mut total = 0.0;
    for p in ps.indices() {
        let particle = ps[p];
        total += particle.mass;
    }
    total
}

#[kernel]
fn weigh_numbers(mass: &Numbers) -> f32 {
    let mut total = 0.0;
    for p in mass.indices() {
        total += mass[p];
    }
    total
}

trait Variant {
    fn step(&mut self);
    fn weigh(&self) -> f32;
    /// Each particle's `pos.y`, in row-major order.
    fn heights(&self) -> Vec<f32>;
}

impl Variant for [Numbers; 7] {
    fn step(&mut self) {
        let [x, y, z, u, v, w, mass] = self;
        step_numbers(x, y, z, u, v, w, mass);
    }
    fn weigh(&self) -> f32 {
        weigh_numbers(&self[6])
    }
    fn heights(&self) -> Vec<f32> {
        self[1].to_vec()
    }
}

impl Variant for Field<Particle, 2> {
    fn step(&mut self) {
        step_structs(self);
    }
    fn weigh(&self) -> f32 {
        weigh_structs(self)
    }
    fn heights(&self) -> Vec<f32> {
        self.member(|p| &p.pos.y).to_vec()
    }
}

impl Variant for (Field<Vec3, 2>, Field<Vec3, 2>, Numbers, Field<i32, 2>) {
    fn step(&mut self) {
        step_vectors(&mut self.0, &mut self.1, &self.2);
    }
    fn weigh(&self) -> f32 {
        weigh_numbers(&self.2)
    }
    fn heights(&self) -> Vec<f32> {
        self.0.member(|pos| &pos.y).to_vec()
    }
}

const CHUNK: usize = 1024;

impl Variant for Vec<Particle> {
    fn step(&mut self) {
        self.par_chunks_mut(CHUNK).for_each(|chunk| {
            for p in chunk {
                for k in 0..3 {
                    p.vel[k] = p.vel[k] * 0.999 - p.pos[k] * (DT / p.mass);
                    p.pos[k] += p.vel[k] * DT;
                }
            }
        });
    }
    fn weigh(&self) -> f32 {
        self.par_chunks(CHUNK).map(|chunk| chunk.iter().map(|p| p.mass).sum::<f32>()).sum()
    }
    fn heights(&self) -> Vec<f32> {
        self.iter().map(|p| p.pos.y).collect()
    }
}

fn variants(side: usize) -> Result<[(&'static str, Box<dyn Variant>); 6]> {
    let shape = [side; 2];
    let indices = || (0..side as i32).flat_map(move |i| (0..side as i32).map(move |j| [i, j]));
    let numbers: [_; 7] = std::array::from_fn(|k| {
        Field::from_fn(shape, |index| {
            let Particle { pos, vel, mass, .. } = particle(index);
            [pos.x, pos.y, pos.z, vel.x, vel.y, vel.z, mass][k]
        })
    });
    let structs = Field::from_fn(shape, particle);
    let mut columns = Field::builder(shape).column_major().build()?;
    let mut placed = Placement::dense(shape).place::<(Vec3, Vec3, f32, i32)>()?;
    for index in indices() {
        let p = particle(index);
        columns.set(index, p);
        placed.0.set(index, p.pos);
        placed.1.set(index, p.vel);
        placed.2.set(index, p.mass);
    }
    let records = structs.to_layout(Layout::Aos)?;
    Ok([
        ("separate `f32` fields", Box::new(numbers)),
        ("struct field, `Soa`", Box::new(structs)),
        ("struct field, `Aos`", Box::new(records)),
        ("`Placement` of the members", Box::new(placed)),
        ("struct field, `Soa`, column-major", Box::new(columns)),
        ("rayon over `Vec<Particle>`", Box::new(indices().map(particle).collect::<Vec<_>>())),
    ])
}

/// The least nanoseconds for each particle that each variant takes to step and to weigh.
fn measure(side: usize, rounds: u32) -> Result<Vec<(&'static str, [f64; 2])>> {
    let (mut variants, cells) = (variants(side)?, side * side);
    let mass: f64 = (0..side).map(|i| side as f64 * f64::from(particle([i as i32, 0]).mass)).sum();
    let mut best: Vec<_> = variants.iter().map(|(name, _)| (*name, [f64::INFINITY; 2])).collect();
    for _ in 0..rounds {
        for ((name, variant), (_, [step, weigh])) in variants.iter_mut().zip(&mut best) {
            let time = |best: &mut f64, run: &mut dyn FnMut()| {
                for _ in 0..((1 << 21) / cells).max(2) {
                    let start = Instant::now();
                    run();
                    *best = best.min(start.elapsed().as_secs_f64() * 1e9 / cells as f64);
                }
            };
            let mut total = 0.0;
            time(step, &mut || variant.step());
            time(weigh, &mut || total = variant.weigh());
            ensure!((f64::from(total) / mass - 1.0).abs() < 1e-4, "{name} weighs {total}, not {mass}");
        }
    }
    let [.., (_, plain)] = &variants;
    let expected = plain.heights();
    for (name, variant) in &variants {
        let close = variant.heights().iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-2);
        ensure!(close, "{name} moves the particles differently from the plain loop");
    }
    Ok(best)
}

/// Times one kernel under every layout.
#[derive(Parser)]
#[command(name = "layouts")]
struct Options {
    /// Comma-separated sides of the square grids of particles
    #[arg(long, value_delimiter = ',', default_value = "250,2000", value_parser = clap::value_parser!(u16).range(1..))]
    sides: Vec<u16>,

    /// How many turns each variant gets
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// Cargo passes this to every benchmark
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

fn main() -> Result<()> {
    let Options { sides, rounds, .. } = Options::parse();
    for side in sides {
        let rows = measure(side.into(), rounds)?;
        let [first_step, first_weigh] = rows[0].1;
        println!("| {side} × {side} particles | step, ns each | ratio | weigh, ns each | ratio |");
        println!("| --- | ---: | ---: | ---: | ---: |");
        for (name, [step, weigh]) in rows {
            let (a, b) = (step / first_step, weigh / first_weigh);
            println!("| {name} | {step:.2} | {a:.2} | {weigh:.3} | {b:.2} |");
        }
        println!();
    }
    Ok(())
}
