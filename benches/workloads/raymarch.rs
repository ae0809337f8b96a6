//! Sphere tracing with shadows: nested functions, and rays that leave their loops at different times.

use anyhow::Result;
use fieldloom::prelude::*;

use crate::protocol::{Bench, Report};

#[func]
fn blend(a: f32, b: f32) -> f32 {
    let h = (0.5 - (a - b).abs()).max(0.0);
    a.min(b) - 0.5 * h * h
}

/// The signed distance from `p` to the nearest surface.
#[func]
fn scene(p: Vec3) -> f32 {
    let ball = (p - vec3(-0.8, 1.0, 0.0)).norm() - 1.0;
    let q = (p - vec3(0.9, 0.6, 0.0)).abs() - 0.5;
    let cube = q.max(0.0).norm() + q.max_element().min(0.0) - 0.1;
    let ring = vec2(vec2(p.x, p.z).norm() - 2.0, p.y - 0.3).norm() - 0.2;
    p.y.min(blend(blend(ball, cube), ring))
}

/// How far the ray travels before it hits, or -1 if it misses.
#[func]
fn march(origin: Vec3, ray: Vec3) -> f32 {
    let mut t: f32 = 0.0;
    for _ in 0..96 {
        let distance = scene(origin + t * ray);
        if distance < 0.001 {
            return t;
        }
        t += distance;
        if t > 20.0 {
            break;
        }
    }
    -1.0
}

#[func]
fn slope(p: Vec3, direction: Vec3) -> f32 {
    scene(p + 0.01 * direction) - scene(p - 0.01 * direction)
}

#[kernel]
fn render(image: &mut Field<f32, 2>) {
    let n = image.extent(0) as f32;
    for [i, j] in image.indices() {
        let eye: Vec3 = vec3(0.0, 2.0, -5.0);
        let sun: Vec3 = vec3(0.48, 0.8, -0.36);
        let ray = vec3((j as f32 + 0.5) / n - 0.5, 0.25 - (i as f32 + 0.5) / n, 1.0).normalize();
        let t = march(eye, ray);
        image[[i, j]] = if t < 0.0 {
            0.5 + ray.y
        } else {
            let p = eye + t * ray;
            let normal =
                vec3(slope(p, Vec3::unit(0)), slope(p, Vec3::unit(1)), slope(p, Vec3::unit(2))).normalize();
            let mut light = normal.dot(sun).max(0.0);
            if light > 0.0 && march(p + 0.02 * normal, sun) >= 0.0 {
                light *= 0.25;
            }
            0.1 + 0.9 * light
        };
    }
}

pub fn measure(bench: &Bench) -> Result<Report> {
    let n = bench.size(512, 4096);
    let mut image = bench.field([n, n], |_| 0.0f32)?;
    let timing = bench.time(|| render(&mut image))?;
    Ok(Report::new(timing).output(image.to_vec()))
}
