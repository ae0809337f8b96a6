//! Finds the ripple that focuses into a picture: `cargo run --release --example ripple` writes `ripple.gif`.
//!
//! A pond starts at rest with some height, and waves spread and reflect off its banks. The loss compares the
//! height after the last step with the picture, and gradient descent through all the steps improves the start.

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use fieldloom::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};

type Grid = Field<f32, 2>;

/// The square of the cells that a wave crosses in a step. Above a half, the scheme is unstable.
const SPEED: f32 = 0.25;
const DAMPING: f32 = 0.001;
const LEARNING_RATE: f64 = 0.05;

#[kernel(grad)]
fn wave(before: &Grid, now: &Grid, next: &mut Grid) {
    for [i, j] in now.interior(1) {
        let u = now[[i, j]];
        let around = now[[i - 1, j]] + now[[i + 1, j]] + now[[i, j - 1]] + now[[i, j + 1]];
        next[[i, j]] = u + (1.0 - DAMPING) * (u - before[[i, j]]) + SPEED * (around - 4.0 * u);
    }
}

/// Leaves the banks at zero.
#[kernel(grad)]
fn pour(start: &Grid, pond: &mut Grid) {
    for cell in start.interior(1) {
        pond[cell] = start[cell];
    }
}

#[kernel(grad)]
fn compare(height: &Grid, picture: &Grid, loss: &mut Field<f32, 0>) {
    let cells = (height.extent(0) * height.extent(1)) as f32;
    for cell in height.interior(1) {
        loss[[]] += (height[cell] - picture[cell]).powi(2) / cells;
    }
}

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

/// The brightness of a GIF's first frame, stretched over the pond.
fn read_picture(path: &Path, side: usize) -> Result<Grid> {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let mut decoder = options.read_info(BufReader::new(File::open(path)?))?;
    let frame = decoder.read_next_frame()?.context("it has no frames")?;
    let (width, height) = (usize::from(frame.width), usize::from(frame.height));
    ensure!(width > 0 && height > 0, "it has no pixels");
    Ok(Field::from_fn([side; 2], |[i, j]| {
        let pixel = i as usize * height / side * width + j as usize * width / side;
        let [red, green, blue, alpha] = [0, 1, 2, 3].map(|k| f32::from(frame.buffer[4 * pixel + k]) / 255.0);
        alpha * (0.3 * red + 0.59 * green + 0.11 * blue)
    }))
}

const SIDE: u16 = 192;
const STEPS_PER_FRAME: usize = 4;
const CENTISECONDS_PER_FRAME: u16 = 4;
const CENTISECONDS_AT_THE_END: u16 = 200;

fn draw(height: &Grid, delay: u16) -> gif::Frame<'static> {
    let shades: Vec<u8> = height.to_vec().into_iter().map(|u| (127.5 * (u + 1.0)) as u8).collect();
    gif::Frame { delay, ..gif::Frame::from_indexed_pixels(SIDE, SIDE, shades, None) }
}

fn animate(start: &Grid, steps: usize, file: File) -> Result<()> {
    // From black in the troughs, through blue, to white on the crests.
    let colour =
        |shade: u8| [3.0, 1.7, 0.9].map(|gamma| (255.0 * (f32::from(shade) / 255.0).powf(gamma)) as u8);
    let palette: Vec<u8> = (0..=255).flat_map(colour).collect();
    let mut frames = Vec::new();
    let last = simulate(start, steps, |step, height| {
        if step % STEPS_PER_FRAME == 0 {
            frames.push(draw(height, CENTISECONDS_PER_FRAME));
        }
    });
    frames.push(draw(&last, CENTISECONDS_AT_THE_END));
    let mut encoder = gif::Encoder::new(BufWriter::new(file), SIDE, SIDE, &palette)?;
    encoder.set_repeat(gif::Repeat::Infinite)?;
    frames.iter().try_for_each(|frame| encoder.write_frame(frame))?;
    Ok(encoder.into_inner()?.flush()?)
}

/// Finds by gradient descent the ripple that focuses into a picture, and writes it as an animated GIF.
#[derive(Parser)]
#[command(name = "ripple")]
struct Options {
    /// A GIF to focus into, whose bright parts become crests [default: a face]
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
    let picture = match picture {
        Some(path) => read_picture(&path, SIDE.into())
            .with_context(|| format!("cannot read {} as a GIF", path.display()))?,
        None => face(SIDE.into()),
    };
    let cannot_write = || format!("cannot write {}", out.display());
    let file = File::create(&out).with_context(cannot_write)?;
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
    animate(&start, steps.into(), file).with_context(cannot_write)?;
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
