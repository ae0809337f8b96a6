//! A robot of masses and springs learns to walk: `cargo run --release --example robot` writes `robot.gif`.
//!
//! Every spring is a muscle. A small network watches the body and a clock, and sets the muscles' lengths. The loss is
//! minus the distance walked in 1,000 steps, and its gradient flows back through all of them to the network's weights.
//!
//! No field has a time axis. Each step overwrites the same few fields, and the tape saves what it will need.

use std::f32::consts::TAU;
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use fieldloom::math::lerp;
use fieldloom::picture::{Animation, Picture};
use fieldloom::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};

/// The body, in which each `#` is a square of springs with both diagonals.
const SHAPE: [&str; 2] = ["####", "#  #"];
const SQUARE: f32 = 0.1;

// Each point has unit mass.
const DT: f32 = 0.004;
const GRAVITY: f32 = 9.8;
const STIFFNESS: f32 = 4000.0;
const DAMPING: f32 = 25.0;
/// The share of its length by which a muscle can shorten or lengthen. With much more, the robot tumbles, its
/// motion turns chaotic, and the gradient stops saying anything useful.
const REACH: f32 = 0.08;
const GROUND_STIFFNESS: f32 = 3000.0;
/// Drag along the ground, for each unit of load. Dry friction would give a foot that sticks no gradient.
const GRIP: f32 = 3.0;

const STRIDES_PER_SECOND: f32 = 2.5;
/// The network's first inputs, which are phases of the clock. Four for each point follow.
const PHASES: i32 = 4;
const HIDDEN: usize = 16;
const STEPS_PER_DECISION: usize = 4;
const LEARNING_RATE: f64 = 0.02;

#[derive(Clone, Copy, Element)]
struct Spring {
    ends: [i32; 2],
    length: f32,
}

#[derive(Clone, Copy, Element)]
struct Point {
    position: Vec2,
    velocity: Vec2,
}

#[derive(Args)]
struct Body {
    /// Where each point is at the start.
    rest: Field<Vec2, 1>,
    springs: Field<Spring, 1>,
}

impl Body {
    fn new(shape: &[&str]) -> Result<Self> {
        let (mut corners, mut links) = (Vec::new(), Vec::new());
        for (y, row) in shape.iter().rev().enumerate() {
            for (x, _) in row.match_indices('#') {
                let [a, b, c, d] = [[x, y], [x + 1, y], [x, y + 1], [x + 1, y + 1]]
                    .map(|corner| number(&mut corners, corner));
                for link in [[a, b], [c, d], [a, c], [b, d], [a, d], [b, c]] {
                    number(&mut links, link);
                }
            }
        }
        let rest: Vec<Vec2> = corners.iter().map(|&[x, y]| SQUARE * vec2(x as f32, y as f32)).collect();
        let spring =
            |&[a, b]: &[usize; 2]| Spring { ends: [a as i32, b as i32], length: rest[a].distance(rest[b]) };
        let springs = Field::from_vec([links.len()], links.iter().map(spring).collect())?;
        Ok(Self { rest: Field::from_vec([rest.len()], rest)?, springs })
    }
}

/// The item's position in the list, to which it is added if it is new.
fn number<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// Tells the network the time, and how each point has moved relative to the first.
#[kernel(grad)]
fn sense(body: &Body, points: &Field<Point, 1>, time: f32, senses: &mut Field<f32, 1>) {
    for k in senses.indices() {
        if k < PHASES {
            senses[k] = (TAU * (STRIDES_PER_SECOND * time + k as f32 / PHASES as f32)).sin();
        } else {
            let (p, part) = ((k - PHASES) / 4, (k - PHASES) % 4);
            // Both stay well below one, so that the clock leads and the body's own motion only corrects it.
            let shift = 2.0 * (points[p].position - points[0].position - body.rest[p]);
            let drift = 0.02 * (points[p].velocity - points[0].velocity);
            senses[k] = [shift.x, shift.y, drift.x, drift.y][part];
        }
    }
}

/// One layer of the network. The last row of `weights` is its bias.
#[kernel(grad)]
fn layer(weights: &Field<f32, 2>, inputs: &Field<f32, 1>, outputs: &mut Field<f32, 1>) {
    for j in outputs.indices() {
        let mut sum = weights[[inputs.extent(0), j]];
        for i in inputs.indices() {
            sum += weights[[i, j]] * inputs[i];
        }
        outputs[j] = sum.tanh();
    }
}

#[kernel(grad)]
fn pull(body: &Body, points: &Field<Point, 1>, muscles: &Field<f32, 1>, forces: &mut Field<Vec2, 1>) {
    for s in body.springs.indices() {
        let Spring { ends: [a, b], length } = body.springs[s];
        let span = points[b].position - points[a].position;
        let along = span.normalize();
        let stretch = span.norm() - length * (1.0 + REACH * muscles[s]);
        let tension = STIFFNESS * stretch + DAMPING * along.dot(points[b].velocity - points[a].velocity);
        forces[a] += tension * along;
        forces[b] -= tension * along;
    }
}

/// Moves the points, and takes the way that their centre goes off the loss.
#[kernel(grad)]
fn advance(forces: &Field<Vec2, 1>, points: &mut Field<Point, 1>, loss: &mut Field<f32, 0>) {
    for p in points.indices() {
        let load = GROUND_STIFFNESS * (-points[p].position.y).max(0.0);
        let velocity = points[p].velocity + DT * (forces[p] + vec2(0.0, load - GRAVITY));
        let velocity = velocity / (1.0 + DT * GRIP * load);
        points[p].velocity = velocity;
        points[p].position += DT * velocity;
        loss[[]] -= DT * velocity.x / points.extent(0) as f32;
    }
}

/// The weights of the hidden layer and of the output layer.
type Brain = [Field<f32, 2>; 2];

fn untrained(body: &Body, seed: u32) -> Brain {
    let senses = PHASES as usize + 4 * body.rest.len();
    [(0, senses, HIDDEN), (1, HIDDEN, body.springs.len())].map(|(depth, inputs, outputs)| {
        let weight = |[i, j]: [i32; 2]| Rng::new(seed, ivec3(depth, i, j)).normal::<f32>();
        Field::from_fn([inputs + 1, outputs], |p| weight(p) / (inputs as f32).sqrt()).with_grad()
    })
}

/// Returns the loss, and shows `watch` the number, the points and the muscles before each step.
fn walk(
    body: &Body,
    [first, second]: [&Field<f32, 2>; 2],
    steps: usize,
    mut watch: impl FnMut(usize, &Field<Point, 1>, &Field<f32, 1>),
) -> Field<f32, 0> {
    let still = |[p]: [i32; 1]| Point { position: body.rest.get([p]), velocity: Vec2::ZERO };
    let mut points = Field::from_fn(body.rest.shape(), still);
    let mut forces = Field::zeros(body.rest.shape());
    let (mut senses, mut hidden) = (Field::zeros([first.shape()[0] - 1]), Field::zeros([HIDDEN]));
    let mut muscles = Field::zeros(body.springs.shape());
    let mut loss = Field::scalar(0.0);
    for step in 0..steps {
        watch(step, &points, &muscles);
        if step % STEPS_PER_DECISION == 0 {
            sense(body, &points, step as f32 * DT, &mut senses);
            layer(first, &senses, &mut hidden);
            layer(second, &hidden, &mut muscles);
        }
        forces.fill(Vec2::ZERO);
        pull(body, &points, &muscles, &mut forces);
        advance(&forces, &mut points, &mut loss);
    }
    loss
}

fn distance(body: &Body, brain: &Brain, steps: usize) -> f32 {
    -walk(body, brain.each_ref(), steps, |_, _, _| {}).get([])
}

/// Tells `report` the distance walked before each round of descent.
fn train(
    body: &Body,
    brain: &mut Brain,
    steps: usize,
    rounds: u64,
    mut report: impl FnMut(f32),
) -> Result<()> {
    let mut adam = Adam::new(LEARNING_RATE);
    for _ in 0..rounds {
        let mut loss = Field::scalar(0.0);
        Tape::record(|| loss = walk(body, brain.each_ref(), steps, |_, _, _| {})).backward(&loss)?;
        report(-loss.get([]));
        brain.iter_mut().for_each(|weights| adam.step(weights));
    }
    Ok(())
}

const FRAMES_PER_SECOND: u32 = 25;
const STEPS_PER_FRAME: usize = 10;
/// The width and the height of the picture, in metres.
const VIEW: Vec2 = vec2(2.7, 0.9);
const PIXELS_PER_METRE: f32 = 320.0;

struct Pose {
    points: Vec<Point>,
    muscles: Vec<f32>,
}

fn film(body: &Body, brain: &Brain, steps: usize) -> Vec<Pose> {
    let mut poses = Vec::new();
    walk(body, brain.each_ref(), steps, |step, points, muscles| {
        if step % STEPS_PER_FRAME == 0 {
            poses.push(Pose { points: points.to_vec(), muscles: muscles.to_vec() });
        }
    });
    poses
}

/// Draws one pose above the other. Muscles are red as they shorten and blue as they lengthen.
fn draw(body: &Body, poses: [&Pose; 2]) -> Picture {
    let size = (VIEW * PIXELS_PER_METRE).round();
    let mut picture = Picture::new(size.x as usize, size.y as usize, [246, 244, 238]);
    let (ink, springs) = ([50, 54, 66], body.springs.to_vec());
    for (Pose { points, muscles }, ground) in poses.into_iter().zip([0.53, 0.08]) {
        // The view follows a robot that would walk out of it.
        let left = (points[0].position.x + 0.6 - VIEW.x).max(-0.1);
        let place = |point: Vec2| (point + vec2(-left, ground)) / VIEW;
        picture.line(place(vec2(left, 0.0)), place(vec2(left + VIEW.x, 0.0)), 1.5, ink);
        for mark in 0..=(2.0 * VIEW.x) as i32 {
            let x = 0.5 * ((2.0 * left).ceil() + mark as f32);
            picture.line(place(vec2(x, 0.0)), place(vec2(x, -0.03)), 1.5, ink);
        }
        for (spring, &muscle) in springs.iter().zip(muscles) {
            let [a, b] = spring.ends.map(|end| place(points[end as usize].position));
            let taut = if muscle < 0.0 { vec3(225.0, 60.0, 50.0) } else { vec3(40.0, 120.0, 220.0) };
            picture.line(a, b, 3.0, lerp(Vec3::splat(170.0), taut, muscle.abs()).cast::<u8>().to_array());
        }
        points.iter().for_each(|point| picture.dot(place(point.position), 3.5, ink));
    }
    picture
}

/// Teaches a robot of springs to walk by gradient descent, and writes an animated GIF of it before and after.
#[derive(Parser)]
#[command(name = "robot")]
struct Options {
    /// Steps in each walk, at 250 a second
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(1..))]
    steps: u16,

    /// Rounds of gradient descent
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    rounds: u64,

    /// Picks the network's first weights
    #[arg(long, default_value_t = 1)]
    seed: u32,

    /// The file to write
    #[arg(long, default_value = "robot.gif")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { steps, rounds, seed, out } = Options::parse();
    let mut gif = Animation::create(&out, FRAMES_PER_SECOND)?.with_preview("robot");
    if cfg!(debug_assertions) {
        eprintln!("This debug build checks every access and is slow; add --release for full speed.");
    }
    let (body, steps) = (Body::new(&SHAPE)?, usize::from(steps));
    let (novice, mut learner) = (untrained(&body, seed), untrained(&body, seed));
    let style = ProgressStyle::with_template("{bar:40} round {pos}/{len}, walks {msg} m, {eta} left")?;
    let progress = ProgressBar::new(rounds).with_style(style);
    train(&body, &mut learner, steps, rounds, |distance| {
        progress.set_message(format!("{distance:.2}"));
        progress.inc(1);
    })?;
    progress.finish_and_clear();
    for (before, after) in film(&body, &novice, steps).iter().zip(&film(&body, &learner, steps)) {
        gif.add(&draw(&body, [before, after]))?;
    }
    gif.finish()?;
    println!(
        "It walked {:.2} m untrained and {:.2} m trained. Wrote {}",
        distance(&body, &novice, steps),
        distance(&body, &learner, steps),
        out.display()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gradient_of_each_layer_agrees_with_finite_differences() {
        let body = Body::new(&["#"]).unwrap();
        let [first, second] = untrained(&body, 1);
        let check = fieldloom::GradientCheck::default().samples(8);
        check.run(&first, |first| walk(&body, [&first, &second], 10, |_, _, _| {})).unwrap();
        check.run(&second, |second| walk(&body, [&first, &second], 10, |_, _, _| {})).unwrap();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs --release")]
    fn training_makes_it_walk_much_further() {
        let body = Body::new(&SHAPE).unwrap();
        let mut brain = untrained(&body, 1);
        let before = distance(&body, &brain, 1000);
        train(&body, &mut brain, 1000, 40, |_| {}).unwrap();
        let after = distance(&body, &brain, 1000);
        assert!(after > 1.0 && after > 5.0 * before.abs(), "{before} m before and {after} m after");
    }
}
