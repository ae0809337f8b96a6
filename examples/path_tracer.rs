//! A golden knot among glass, steel and clay: `cargo run --release --example path_tracer` writes `path_tracer.png`.
//!
//! Each sample follows light backward from the camera, from bounce to bounce, until it escapes to the sky. A bounding volume
//! hierarchy finds the next triangle. Matte surfaces also aim a ray at the sun, which they would seldom find by chance.

use std::f32::consts::{PI, TAU};
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use fieldloom::picture::Picture;
use fieldloom::prelude::*;
use fieldloom::spatial::Bvh;
use indicatif::{ProgressBar, ProgressStyle};

/// How far off a surface a ray starts, so that rounding does not make it hit that surface again.
const CLEARANCE: f32 = 1e-4;
/// After this many bounces, a path may be ended by chance.
const SURE_BOUNCES: i32 = 2;
const PATHS_PER_LAUNCH: u32 = 8;

#[derive(Clone, Copy, Element)]
enum Material {
    Matte(Vec3),
    /// A matte floor of dark and light squares.
    Tiled,
    Metal {
        tint: Vec3,
        roughness: f32,
    },
    Glass {
        ior: f32,
    },
}

#[func]
impl Material {
    fn color(self, point: Vec3) -> Vec3 {
        match self {
            Material::Matte(color) | Material::Metal { tint: color, .. } => color,
            Material::Tiled => Vec3::splat(0.2 + 0.3 * (point.x.floor() + point.z.floor()).rem_euclid(2.0)),
            Material::Glass { .. } => Vec3::ONE,
        }
    }
}

/// A sky that blends from the horizon to the zenith, with a disc cut out for the sun.
#[derive(Clone, Copy, Element)]
struct Sky {
    horizon: Vec3,
    zenith: Vec3,
    sun: Vec3,
    to_sun: Vec3,
    /// The cosine of the angle from the sun's centre to its rim.
    sun_rim: f32,
}

#[derive(Args)]
struct Scene {
    bvh: Bvh<f32>,
    triangles: Field<IVec3, 1>,
    /// One for each vertex, pointing out.
    normals: Field<Vec3, 1>,
    /// One for each triangle.
    materials: Field<Material, 1>,
    sky: Sky,
}

#[derive(Clone, Copy, Default, Element)]
struct Path {
    origin: Vec3,
    direction: Vec3,
    /// How much of any light that it meets from now on reaches the camera.
    share: Vec3,
    /// What has reached the camera so far.
    light: Vec3,
    bounces: i32,
    /// Whether the last bounce counted the sun, which then must not count again.
    has_sampled_sun: bool,
}

/// A random direction whose cosine with `axis` is `cos`.
#[func]
fn around(axis: Vec3, cos: f32, rng: &mut Rng) -> Vec3 {
    let u = axis.cross(if axis.x.abs() < 0.5 { Vec3::unit(0) } else { Vec3::unit(1) }).normalize();
    let (sin_turn, cos_turn) = (TAU * rng.uniform::<f32>()).sin_cos();
    cos * axis + (1.0 - cos * cos).max(0.0).sqrt() * (cos_turn * u + sin_turn * axis.cross(u))
}

/// The refracted direction, unless the light is reflected, as Fresnel's equations say that a share of it is. `ratio` is
/// the index of refraction on the side of `normal` over that on the other.
#[func]
fn refract(direction: Vec3, normal: Vec3, ratio: f32, rng: &mut Rng) -> Option<Vec3> {
    let cos_in = -direction.dot(normal);
    let cos_out = (1.0 - ratio * ratio * (1.0 - cos_in * cos_in)).max(0.0).sqrt();
    let across = (ratio * cos_in - cos_out) / (ratio * cos_in + cos_out);
    let along = (cos_in - ratio * cos_out) / (cos_in + ratio * cos_out);
    let passes = rng.uniform::<f32>() > 0.5 * (across * across + along * along);
    passes.then_some(ratio * direction + (ratio * cos_in - cos_out) * normal)
}

#[func]
impl Scene {
    /// One sample of the sunlight that a white matte surface sends back.
    fn sunlight(&self, point: Vec3, normal: Vec3, rng: &mut Rng) -> Vec3 {
        let depth = 1.0 - self.sky.sun_rim;
        let cos = 1.0 - depth * rng.uniform::<f32>();
        let direction = around(self.sky.to_sun, cos, rng);
        if direction.dot(normal) <= 0.0 || self.bvh.any_hit(point, direction, f32::INFINITY) {
            return Vec3::ZERO;
        }
        let solid_angle = TAU * depth;
        self.sky.sun * solid_angle * direction.dot(normal) / PI
    }

    /// Follows a path to the next surface and off it again, and returns whether it goes on.
    fn bounce(&self, path: &mut Path, rng: &mut Rng) -> bool {
        let direction = path.direction;
        let Some(hit) = self.bvh.ray_hit(path.origin, direction, f32::INFINITY) else {
            if direction.dot(self.sky.to_sun) < self.sky.sun_rim {
                path.light += path.share * self.sky.horizon.lerp(self.sky.zenith, direction.y.abs().sqrt());
            } else if !path.has_sampled_sun {
                path.light += path.share * self.sky.sun;
            }
            return false;
        };
        let mut smooth = Vec3::ZERO;
        for corner in 0..3 {
            smooth += hit.weights[corner] * self.normals[self.triangles[hit.triangle][corner]];
        }
        // Both normals are turned towards the ray. Near an outline, the smooth one may face away all the same.
        let flat = hit.normal * -hit.normal.dot(direction).signum();
        let is_outside = flat.dot(smooth) > 0.0;
        smooth = if is_outside { smooth.normalize() } else { -smooth.normalize() };
        let normal = if smooth.dot(direction) < 0.0 { smooth } else { flat };

        let material = self.materials[hit.triangle];
        path.origin = hit.point + CLEARANCE * flat;
        path.share *= material.color(hit.point);
        path.has_sampled_sun = matches!(material, Material::Matte(_) | Material::Tiled);
        let onward = match material {
            Material::Matte(_) | Material::Tiled => {
                path.light += path.share * self.sunlight(path.origin, normal, rng);
                around(normal, rng.uniform::<f32>().sqrt(), rng)
            }
            Material::Metal { roughness, .. } => {
                around(direction.reflect(normal), 1.0 - roughness * roughness * rng.uniform::<f32>(), rng)
            }
            Material::Glass { ior } => {
                let refracted = refract(direction, normal, if is_outside { 1.0 / ior } else { ior }, rng);
                if refracted.is_some() {
                    path.origin = hit.point - CLEARANCE * flat;
                }
                refracted.unwrap_or(direction.reflect(normal))
            }
        };
        path.direction = onward.normalize();

        // Russian roulette: the paths that go on count for those that end, so no light is lost on average.
        path.bounces += 1;
        let chance =
            if path.bounces > SURE_BOUNCES { path.share.max_element().clamp(0.01, 0.85) } else { 1.0 };
        path.share /= chance;
        rng.uniform::<f32>() < chance
    }
}

#[derive(Clone, Copy, Element)]
struct Camera {
    eye: Vec3,
    target: Vec3,
    /// The width of the view at a distance of one.
    width: f32,
}

/// Adds `paths` samples to each pixel of `film`.
#[kernel]
fn expose(scene: &Scene, camera: &Camera, seed: u32, paths: u32, film: &mut Field<Vec3, 2>) {
    let forward = (camera.target - camera.eye).normalize();
    let right = forward.cross(Vec3::unit(1)).normalize();
    let size = ivec2(film.extent(1), film.extent(0)).cast::<f32>();
    for [row, column] in film.indices() {
        let mut rng = Rng::new(seed, ivec2(row, column));
        let (mut path, mut goes_on, mut ended) = (Path::default(), false, 0);
        // One loop over all bounces of all paths, so that a lane whose path is short does not wait for a long one.
        while ended < paths {
            if !goes_on {
                let spot = vec2(column as f32 + rng.uniform::<f32>(), row as f32 + rng.uniform::<f32>());
                let offset = (spot - 0.5 * size) * camera.width / size.x;
                let direction = (forward + offset.x * right + offset.y * forward.cross(right)).normalize();
                path = Path { origin: camera.eye, direction, share: Vec3::ONE, ..Path::default() };
            }
            goes_on = scene.bounce(&mut path, &mut rng);
            if !goes_on {
                film[[row, column]] += path.light;
                ended += 1;
            }
        }
    }
}

/// Turns sums of samples into the values that a screen wants.
#[kernel]
fn develop(samples: u32, film: &mut Field<Vec3, 2>) {
    for pixel in film.indices() {
        film[pixel] = (film[pixel] / samples as f32).powf(1.0 / 2.2);
    }
}

#[derive(Default)]
struct Mesh {
    vertices: Vec<Vec3>,
    normals: Vec<Vec3>,
    triangles: Vec<IVec3>,
    materials: Vec<Material>,
}

impl Mesh {
    /// Adds the surface whose point and normal at each place in the unit square `shape` gives.
    fn surface(&mut self, quads: IVec2, material: Material, shape: impl Fn(Vec2) -> (Vec3, Vec3)) {
        let first = self.vertices.len() as i32;
        for node in ndrange([0..quads.x + 1, 0..quads.y + 1]) {
            let (point, normal) = shape(node.cast::<f32>() / quads.cast::<f32>());
            self.vertices.push(point);
            self.normals.push(normal);
        }
        for quad in ndrange([0..quads.x, 0..quads.y]) {
            let a = first + quad.x * (quads.y + 1) + quad.y;
            let b = a + quads.y + 1;
            self.triangles.extend([ivec3(a, b, b + 1), ivec3(a, b + 1, a + 1)]);
            self.materials.extend([material; 2]);
        }
    }

    /// Adds a parallelogram that faces `u.cross(v)`.
    fn panel(&mut self, centre: Vec3, u: Vec3, v: Vec3, material: Material) {
        let shape = |at: Vec2| (centre + (at.x - 0.5) * u + (at.y - 0.5) * v, u.cross(v).normalize());
        self.surface(IVec2::ONE, material, shape);
    }

    /// Adds a ball that rests on the floor.
    fn ball(&mut self, x: f32, z: f32, radius: f32, material: Material) {
        self.surface(ivec2(48, 24), material, |at| {
            let (turn, ring) = (TAU * at.x.fract(), (PI * at.y.min(1.0 - at.y)).sin());
            let normal = vec3(ring * turn.cos(), (PI * at.y).cos(), ring * turn.sin());
            (vec3(x, radius, z) + radius * normal, normal)
        });
    }

    /// Adds a tube that is tied in a trefoil knot.
    fn knot(&mut self, centre: Vec3, material: Material) {
        let curve = |t: f32| {
            let ring = 0.8 + 0.35 * (3.0 * t).cos();
            vec3(ring * (2.0 * t).sin(), ring * (2.0 * t).cos(), 0.4 * (3.0 * t).sin())
        };
        self.surface(ivec2(240, 24), material, |at| {
            let (t, turn) = (TAU * at.x.fract(), TAU * at.y.fract());
            let tangent = (curve(t + 0.01) - curve(t - 0.01)).normalize();
            let side = tangent.cross(Vec3::unit(2)).normalize();
            let normal = turn.cos() * side + turn.sin() * tangent.cross(side);
            (centre + curve(t) + 0.2 * normal, normal)
        });
    }

    fn under(self, sky: Sky) -> Result<Scene> {
        fn field<T: Element>(cells: Vec<T>) -> Result<Field<T, 1>> {
            Ok(Field::from_vec([cells.len()], cells)?)
        }
        let triangles = field(self.triangles)?;
        let bvh = Bvh::new(&field(self.vertices)?, &triangles)?;
        Ok(Scene { bvh, triangles, normals: field(self.normals)?, materials: field(self.materials)?, sky })
    }
}

fn still_life() -> Result<(Scene, Camera)> {
    let mut mesh = Mesh::default();
    mesh.panel(Vec3::ZERO, vec3(0.0, 0.0, 60.0), vec3(60.0, 0.0, 0.0), Material::Tiled);
    mesh.knot(vec3(0.0, 1.12, 0.0), Material::Metal { tint: vec3(0.95, 0.7, 0.3), roughness: 0.15 });
    mesh.ball(-1.7, 1.2, 0.65, Material::Glass { ior: 1.5 });
    mesh.ball(2.2, -0.4, 0.8, Material::Metal { tint: Vec3::splat(0.8), roughness: 0.0 });
    mesh.ball(1.1, 1.7, 0.38, Material::Matte(vec3(0.75, 0.15, 0.1)));
    mesh.ball(-2.4, -1.6, 0.7, Material::Matte(vec3(0.1, 0.35, 0.55)));
    let sky = Sky {
        horizon: vec3(0.6, 0.62, 0.66),
        zenith: vec3(0.1, 0.2, 0.45),
        sun: vec3(5.5, 4.9, 4.0),
        to_sun: vec3(-0.6, 0.75, 0.35).normalize(),
        sun_rim: 0.92,
    };
    Ok((mesh.under(sky)?, Camera { eye: vec3(0.3, 2.8, 7.0), target: vec3(0.0, 0.85, 0.0), width: 0.95 }))
}

/// Renders a still life by path tracing, and writes a picture.
#[derive(Parser)]
#[command(name = "path_tracer")]
struct Options {
    /// Width in pixels; the height is 9/16 of it
    #[arg(long, default_value_t = 480, value_parser = clap::value_parser!(u16).range(2..))]
    width: u16,

    /// Paths for each pixel; four times as many halve the noise
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,

    /// The file to write
    #[arg(long, default_value = "path_tracer.png")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { width, samples, out } = Options::parse();
    if cfg!(debug_assertions) {
        eprintln!("This debug build checks every access and is slow; add --release for full speed.");
    }
    let ((scene, camera), width) = (still_life()?, usize::from(width));
    let mut film = Field::builder([width * 9 / 16, width]).build()?;
    let style = ProgressStyle::with_template("{bar:40} sample {pos}/{len}, {eta} left")?;
    let progress = ProgressBar::new(samples.into()).with_style(style);
    progress.tick();
    for done in (0..samples).step_by(PATHS_PER_LAUNCH as usize) {
        let paths = PATHS_PER_LAUNCH.min(samples - done);
        expose(&scene, &camera, done, paths, &mut film);
        film.device().sync()?; // or a GPU's bar would be full before its work is done
        progress.inc(paths.into());
    }
    progress.finish_and_clear();
    develop(samples, &mut film);
    Picture::from_field(&film).save(&out)?;
    println!("Wrote {}", out.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIXELS: usize = if cfg!(debug_assertions) { 600 } else { 100_000 };

    /// Checks the mean of what a narrow view of the origin sees, to within four standard errors.
    #[track_caller]
    fn assert_sees(scene: &Scene, eye: Vec3, expected: f32) {
        let mut film = Field::zeros([PIXELS / 20, 20]);
        expose(scene, &Camera { eye, target: Vec3::ZERO, width: 1e-6 }, 0, 2, &mut film);
        let samples: Vec<_> = film.to_vec().iter().map(|light| f64::from(light.x) / 2.0).collect();
        let mean = samples.iter().sum::<f64>() / PIXELS as f64;
        let error = samples.iter().map(|x| (x - mean).powi(2)).sum::<f64>().sqrt() / PIXELS as f64;
        assert!(error < 0.025, "an error of {error} would hide a fault");
        assert!((mean - f64::from(expected)).abs() < 4.0 * error + 1e-5, "{mean} ± {error}, not {expected}");
    }

    /// A sun that fills a quarter of the sky.
    fn sky(sky: f32, sun: f32, to_sun: Vec3) -> Sky {
        Sky {
            horizon: Vec3::splat(sky),
            zenith: Vec3::splat(sky),
            sun: Vec3::splat(sun),
            to_sun,
            sun_rim: 0.5,
        }
    }

    /// Under light that is the same from all sides, what absorbs nothing cannot be seen. The sun's share is sampled apart
    /// from the sky's, so this fails if a bounce has the wrong spread, a shadow or a weight is wrong, or long paths are lost.
    #[test]
    fn white_things_vanish_in_a_furnace() {
        let metal = Material::Metal { tint: Vec3::ONE, roughness: 0.5 };
        let (x, y, z) = (Vec3::unit(0), Vec3::unit(1), Vec3::unit(2));
        // A matte floor in the corner of a metal wall and a matte one, under a pane of glass.
        let mut mesh = Mesh::default();
        mesh.panel(Vec3::ZERO, 2.0 * z, 2.0 * x, Material::Matte(Vec3::ONE));
        mesh.panel(0.5 * (y - x), y, 2.0 * z, metal);
        mesh.panel(0.5 * (y - z), 2.0 * x, y, Material::Matte(Vec3::ONE));
        mesh.panel(y + 0.5 * x, z, x, Material::Glass { ior: 1.5 });
        assert_sees(&mesh.under(sky(1.0, 1.0, vec3(0.0, 0.8, 0.6))).unwrap(), vec3(2.0, 1.0, 2.0), 1.0);

        // With the sun overhead, a bare floor shows most of any error in the spread.
        let mut floor = Mesh::default();
        floor.panel(Vec3::ZERO, z, x, Material::Matte(Vec3::ONE));
        assert_sees(&floor.under(sky(1.0, 1.0, y)).unwrap(), Vec3::ONE, 1.0);

        // Between two mirrors, every path takes four bounces and meets the roulette.
        let (mut corridor, mirror) = (Mesh::default(), Material::Metal { tint: Vec3::ONE, roughness: 0.0 });
        corridor.panel(1.5 * x, z, 4.0 * x, mirror);
        corridor.panel(1.5 * x + y, 4.0 * x, z, mirror);
        assert_sees(&corridor.under(sky(1.0, 1.0, y)).unwrap(), 0.5 * (y - x), 1.0);
    }

    #[test]
    fn a_matte_floor_obeys_lamberts_law() {
        // A disc overhead that reaches 60 degrees from the zenith has a form factor of sin² 60°, and the rest has a quarter.
        for (rest, sun, expected) in [(0.0, 1.0, 0.75), (1.0, 0.0, 0.25)] {
            let mut mesh = Mesh::default();
            mesh.panel(Vec3::ZERO, Vec3::unit(2), Vec3::unit(0), Material::Matte(Vec3::splat(0.8)));
            assert_sees(&mesh.under(sky(rest, sun, Vec3::unit(1))).unwrap(), Vec3::ONE, 0.8 * expected);
        }
    }

    #[test]
    fn a_pane_reflects_as_stokes_found() {
        let (x, y, z, ior) = (Vec3::unit(0), Vec3::unit(1), Vec3::unit(2), 3.0);
        let mut mesh = Mesh::default();
        mesh.panel(Vec3::ZERO, x, y, Material::Glass { ior });
        mesh.panel(-0.1 * z, y, x, Material::Glass { ior });
        // Each face reflects R, and all the passes between them sum to 2R / (1 + R).
        let face = ((ior - 1.0) / (ior + 1.0)).powi(2);
        assert_sees(&mesh.under(sky(0.0, 1.0, z)).unwrap(), z, 2.0 * face / (1.0 + face));
    }
}
