//! Trains a small network to tell three spirals apart: `cargo run --release --example network`.
//!
//! One tape records the matrix products, the expressions around them, and a kernel for the loss.

use anyhow::Result;
use clap::Parser;
use fieldloom::prelude::*;

const CLASSES: usize = 3;
const LEARNING_RATE: f64 = 0.03;

/// Adds the mean of `-ln(softmax(scores))` at each row's label.
#[kernel(grad)]
fn cross_entropy(scores: &Field<f32, 2>, labels: &Field<i32, 1>, loss: &mut Field<f32, 0>) {
    for row in labels.indices() {
        let mut total = 0.0;
        for class in scores.range(1) {
            total += (scores[[row, class]] - scores[[row, labels[row]]]).exp();
        }
        loss[[]] += total.ln() / labels.extent(0) as f32;
    }
}

/// Noisy points, one in each row, and the spiral that each lies on.
fn spirals(count: usize, seed: u64) -> (Field<f32, 2>, Field<i32, 1>) {
    let labels = Field::from_fn([count], |[row]| row % CLASSES as i32);
    let points = Field::from_fn([count, 2], |[row, axis]| {
        let mut rng = Rng::new(seed, row);
        let radius = 0.1 + 0.9 * rng.uniform::<f32>();
        let turns = labels.get([row]) as f32 / CLASSES as f32 + 0.7 * radius + 0.03 * rng.normal::<f32>();
        radius * (std::f32::consts::TAU * (turns + 0.25 * axis as f32)).cos()
    });
    (points, labels)
}

struct Layer {
    weights: Field<f32, 2>,
    bias: Field<f32, 1>,
}

impl Layer {
    fn new(inputs: usize, outputs: usize, seed: u64) -> Self {
        let weight =
            |p: [i32; 2]| Rng::new(seed, IVec2::from(p)).normal::<f32>() * (2.0 / inputs as f32).sqrt();
        Layer {
            weights: Field::from_fn([inputs, outputs], weight).with_grad(),
            bias: Field::zeros([outputs]).with_grad(),
        }
    }
}

fn scores([hidden, output]: &[Layer; 2], points: &Field<f32, 2>) -> Field<f32, 2> {
    let features = maximum(matmul(points, &hidden.weights) + &hidden.bias, 0.0);
    (matmul(features, &output.weights) + &output.bias).eval()
}

/// Returns the share of fresh points that the trained network gets right, and tells `report` the loss of each round.
fn train(options: &Options, mut report: impl FnMut(u32, f32)) -> Result<f32> {
    let (count, width) = (options.points as usize, options.width as usize);
    let (points, labels) = spirals(count, 1);
    let (mut layers, mut adam) =
        ([Layer::new(2, width, 2), Layer::new(width, CLASSES, 3)], Adam::new(LEARNING_RATE));
    for round in 0..options.rounds {
        let mut loss = Field::scalar(0.0);
        Tape::record(|| cross_entropy(&scores(&layers, &points), &labels, &mut loss)).backward(&loss)?;
        report(round, loss.get([]));
        for layer in &mut layers {
            adam.step(&mut layer.weights);
            adam.step(&mut layer.bias);
        }
    }
    let (points, labels) = spirals(count, 4);
    Ok(scores(&layers, &points).argmax_axis(1).equal(&labels).cast::<f32>().mean())
}

/// Trains a network with one hidden layer on three spirals.
#[derive(Parser)]
struct Options {
    /// Training points
    #[arg(long, default_value_t = 900, value_parser = clap::value_parser!(u32).range(3..=1_000_000))]
    points: u32,

    /// Hidden units
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..=1024))]
    width: u32,

    /// Rounds of gradient descent
    #[arg(long, default_value_t = 500)]
    rounds: u32,
}

fn main() -> Result<()> {
    let accuracy = train(&Options::parse(), |round, loss| {
        if round % 50 == 0 {
            println!("round {round:4}: loss {loss:.4}");
        }
    })?;
    println!("{:.1}% of fresh points are classified rightly", 100.0 * accuracy);
    Ok(())
}

#[test]
fn training_lowers_the_loss_and_beats_a_straight_boundary() {
    let mut losses = Vec::new();
    let accuracy =
        train(&Options { points: 90, width: 24, rounds: 150 }, |_, loss| losses.push(loss)).unwrap();
    assert!(
        losses[149] < 0.3 * losses[0] && accuracy > 0.8,
        "loss {} to {}, accuracy {accuracy}",
        losses[0],
        losses[149]
    );
}
