//! Finds the ripple that focuses into a picture: `cargo run --release --example ripple` writes `ripple.gif`.
//!
//! A pond starts at rest with some height, and waves spread and reflect off its banks. The loss compares the
//! height after the last step with the picture, and gradient descent through all the steps improves the start.

mod pond;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use fieldloom::picture::{Animation, ColorMap, Picture};
use fieldloom::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};
use pond::{Grid, compare, pour, wave};

const LEARNING_RATE: f64 = 0.05;

/// Returns the last height, and shows `watch` each earlier one.
fn simulate(start: &Grid, steps: usize, mut watch: impl FnMut(usize, &Grid)) -> Grid {
    let mut now = Field::zeros_like(start);
    pour(start, &mut now);
    let (mut before, mut next) = (now.clone(), Field::zeros_like(start));
    for step in 0..steps {
        watch(step, &now);
        wave(&before, &now, &mut next);
        (before, now, next) = (now, next, before);
    }
    now
}

/// Returns the best start that it finds, and tells `report` the loss before each round of descent.
fn focus(picture: &Grid, steps: usize, rounds: u64, mut report: impl FnMut(f32)) -> Result<Grid> {
    let mut start = Field::zeros_like(picture).with_grad();
    let mut adam = Adam::new(LEARNING_RATE);
    for _ in 0..rounds {
        let mut loss = Field::scalar(0.0);
        Tape::record(|| compare(&simulate(&start, steps, |_, _| {}), picture, &mut loss)).backward(&loss)?;
        adam.step(&mut start);
        report(loss.get([]));
    }
    Ok(start)
}

/// A smiling face, with soft edges.
fn face(side: usize) -> Grid {
    Field::from_fn([side; 2], |[i, j]| {
        let p = vec2(j as f32, i as f32) * 2.0 / (side - 1) as f32 - 1.0;
        let outline = (p.norm() - 0.72).abs();
        let eyes = (vec2(p.x.abs(), p.y) - vec2(0.26, -0.2)).norm() - 0.05;
        let mouth = (p.norm() - 0.42).abs().max(0.18 - p.y);
        (2.0 - outline.min(eyes).min(mouth) / 0.035).clamp(0.0, 1.0)
    })
}

/// The brightness of an image, stretched over the pond.
fn read_picture(path: &Path, side: usize) -> Result<Grid> {
    let image = Grid::load_image(path)?;
    let along = |index: i32, axis: usize| (index as usize * image.shape()[axis] / side) as i32;
    Ok(Field::from_fn([side; 2], |[i, j]| image.get([along(i, 0), along(j, 1)])))
}

const SIDE: usize = 192;
const STEPS_PER_FRAME: usize = 4;

fn animate(start: &Grid, steps: usize, mut animation: Animation) -> Result<()> {
    let draw = |height: &Grid| Picture::from_scalars(height, ColorMap::Magma, -0.5..1.0);
    let mut frames = Vec::new();
    let last = simulate(start, steps, |step, height| {
        if step % STEPS_PER_FRAME == 0 {
            frames.push(draw(height));
        }
    });
    frames.iter().try_for_each(|frame| animation.add(frame))?;
    animation.hold(&draw(&last), Duration::from_secs(2))?;
    Ok(animation.finish()?)
}

/// Finds by gradient descent the ripple that focuses into a picture, and writes it as an animated GIF.
#[derive(Parser)]
#[command(name = "ripple")]
struct Options {
    /// A PNG, JPEG or GIF to focus into, whose bright parts become crests [default: a face]
    #[arg(long)]
    picture: Option<PathBuf>,

    /// Steps of the wave from the start to the picture
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    steps: u16,

    /// Rounds of gradient descent
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..))]
    rounds: u64,

    /// The file to write
    #[arg(long, default_value = "ripple.gif")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { picture, steps, rounds, out } = Options::parse();
    let picture = picture.map_or_else(|| Ok(face(SIDE)), |path| read_picture(&path, SIDE))?;
    let animation = Animation::create(&out, 25)?.with_preview("Ripple");
    if cfg!(debug_assertions) {
        eprintln!("This debug build checks every access and is slow; add --release for full speed.");
    }
    let style = ProgressStyle::with_template("{bar:40} round {pos}/{len}, loss {msg}, {eta} left")?;
    let (progress, mut losses) = (ProgressBar::new(rounds).with_style(style), Vec::new());
    let start = focus(&picture, steps.into(), rounds, |loss| {
        losses.push(loss);
        progress.set_message(format!("{loss:.5}"));
        progress.inc(1);
    })?;
    progress.finish_and_clear();
    animate(&start, steps.into(), animation)?;
    println!(
        "The loss went from {:.5} to {:.5}. Wrote {}",
        losses[0],
        losses[losses.len() - 1],
        out.display()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_falls_and_the_ripple_focuses() {
        let (picture, mut losses) = (face(20), Vec::new());
        let start = focus(&picture, 10, 40, |loss| losses.push(loss)).unwrap();
        assert!(losses[..10].is_sorted_by(|a, b| a > b) && losses[39] < 0.25 * losses[0], "{losses:?}");
        let miss = |height: &Grid| (&height.view() - &picture.view()).pow2().sum();
        assert!(miss(&simulate(&start, 10, |_, _| {})) < 0.25 * miss(&start));
    }

    #[test]
    fn the_gradient_agrees_with_finite_differences() {
        let picture = face(8);
        let loss = |start: Grid| {
            let mut loss = Field::scalar(0.0);
            compare(&simulate(&start, 5, |_, _| {}), &picture, &mut loss);
            loss
        };
        assert_eq!(check_gradient(&Field::filled([8, 8], 0.5), loss).unwrap().checked, 64);
    }
}
