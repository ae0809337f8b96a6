//! How long a crate of medium kernels takes to compile, beside the same loops in plain rayon.
//!
//! Dependencies are built beforehand, so the times are those of the user's own crate.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clap::Parser;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// One way to write the crate. `$k` stands for a kernel's number and `$body` for [`BODY`].
struct Dialect {
    name: &'static str,
    dependency: &'static str,
    prelude: &'static str,
    kernel: &'static str,
    /// Statements that declare the arguments `x`, `v`, `m` and `out`.
    arguments: &'static str,
}

/// Computes `moved` for particle `i`. The constants differ, so that no two kernels can be merged.
const BODY: &str = "
        let mut force = vec3(0.0, -9.8, $k.0) * m[i];
        for j in 0..n {
            let d = x[j] - x[i];
            let r = (d.dot(d) + 0.0$k1).sqrt();
            if r < $k.5 {
                force += d * (m[j] * spring(r - 1.0) / (r * r * r));
            }
        }
        let mut w = v[i] + force * (dt / m[i]) + (v[i - 1] - v[i]) * 0.1;
        let speed = w.dot(w);
        if speed > 100.$k {
            w = w * (10.0 / speed.sqrt());
        }
        w.y = w.y * 0.99 - dt * w.x;
        let moved = x[i] + w * dt;";

const FIELDLOOM: Dialect = Dialect {
    name: "fieldloom",
    dependency: "fieldloom = { path = $repository }",
    prelude: "use fieldloom::prelude::*;

#[func]
fn spring<T: Real>(x: T) -> T {
    let h = 0.25;
    if x > 0.0 { 1.0 + h * x * x } else { (2.0 - x).sqrt() }
}
",
    kernel: "
#[kernel]
fn k$k(x: &Field<Vec3, 1>, v: &Field<Vec3, 1>, m: &Field<f32, 1>, out: &mut Field<Vec3, 1>, dt: f32) {
    let n = x.extent(0);
    for i in 1..n {$body
        out[i] = moved;
    }
}
",
    arguments: "let (x, v, mut out) = (Field::zeros([n]), Field::zeros([n]), Field::zeros([n]));
    let m = Field::filled([n], 1.0f32);",
};

/// Each has a function of its own, so that no two share a kernel.
const EXPRESSIONS: Dialect = Dialect {
    kernel: "
#[func]
fn f$k(x: f32) -> f32 {
    x * $k.5
}

fn k$k(x: &Field<f32, 2>, v: &Field<f32, 2>, m: &Field<f32, 1>, out: &mut Field<f32, 2>, least: f32) {
    out.assign(maximum(x * m + v, least).map::<f$k>());
}
",
    arguments: "let (x, v, mut out) = (Field::zeros([n, n]), Field::zeros([n, n]), Field::zeros([n, n]));
    let m = Field::filled([n], 1.0f32);",
    prelude: "use fieldloom::prelude::*;\n",
    ..FIELDLOOM
};

const RAYON: Dialect = Dialect {
    name: "rayon",
    dependency: "rayon = \"1\"",
    prelude: "use rayon::prelude::*;
use std::ops::{Add, AddAssign, Mul, Sub};

#[derive(Clone, Copy)]
struct Vec3 { x: f32, y: f32, z: f32 }
fn vec3(x: f32, y: f32, z: f32) -> Vec3 { Vec3 { x, y, z } }
impl Vec3 { fn dot(self, o: Self) -> f32 { self.x * o.x + self.y * o.y + self.z * o.z } }
impl Add for Vec3 { type Output = Self; fn add(self, o: Self) -> Self { vec3(self.x + o.x, self.y + o.y, self.z + o.z) } }
impl Sub for Vec3 { type Output = Self; fn sub(self, o: Self) -> Self { vec3(self.x - o.x, self.y - o.y, self.z - o.z) } }
impl Mul<f32> for Vec3 { type Output = Self; fn mul(self, s: f32) -> Self { vec3(self.x * s, self.y * s, self.z * s) } }
impl AddAssign for Vec3 { fn add_assign(&mut self, o: Self) { *self = *self + o } }

fn spring(x: f32) -> f32 {
    let h = 0.25;
    if x > 0.0 { 1.0 + h * x * x } else { (2.0 - x).sqrt() }
}
",
    kernel: "
fn k$k(x: &[Vec3], v: &[Vec3], m: &[f32], out: &mut [Vec3], dt: f32) {
    let n = x.len();
    out.par_iter_mut().enumerate().skip(1).for_each(|(i, out)| {$body
        *out = moved;
    });
}
",
    arguments: "let zeros = || vec![vec3(0.0, 0.0, 0.0); n];
    let (x, v, mut out, m) = (zeros(), zeros(), zeros(), vec![1.0; n]);",
};

impl Dialect {
    /// A program that calls every kernel, since one that is never called is never compiled to machine code.
    fn program(&self, kernels: u32) -> String {
        let numbered = |template: &str| -> String {
            (0..kernels).map(|k| template.replace("$k", &k.to_string())).collect()
        };
        let definitions = numbered(&self.kernel.replace("$body", BODY));
        let calls = numbered("    k$k(&x, &v, &m, &mut out, 0.01);\n    black_box(&out);\n");
        let Self { prelude, arguments, .. } = self;
        format!(
            "use std::hint::black_box;\n{prelude}{definitions}
fn main() {{
    let n = black_box(64);
    {arguments}
{calls}}}
"
        )
    }

    /// Seconds for each of [`MEASURES`].
    fn measure(&self, kernels: u32) -> Result<[f64; 3]> {
        let scratch = Scratch::new(self).context("cannot create the scratch crate")?;
        let program = self.program(kernels);
        let edited = program.replacen("-9.8", "-9.7", 1);
        let empty = "fn main() {}\n";
        Ok([
            scratch.rebuild(&["check"], empty, &program)?,
            scratch.rebuild(&["build"], &program, &edited)?,
            scratch.rebuild(&["build", "--release"], empty, &program)?,
        ])
    }
}

const MEASURES: [&str; 3] = ["check", "debug build after editing one kernel", "release build"];

struct Scratch {
    root: PathBuf,
}

impl Scratch {
    fn new(dialect: &Dialect) -> io::Result<Self> {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("build_time").join(dialect.name);
        fs::create_dir_all(root.join("src"))?;
        // What an earlier run left here would let the compiler skip most of the work.
        match fs::remove_dir_all(root.join("target/debug/incremental")) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let dependency = dialect.dependency.replace("$repository", &format!("{REPOSITORY:?}"));
        // The empty `[workspace]` keeps Cargo from claiming the crate for the workspace above it.
        let manifest = format!(
            "[package]\nname = \"many-kernels\"\nedition = \"2024\"\n\n[dependencies]\n{dependency}\n\n[workspace]\n"
        );
        fs::write(root.join("Cargo.toml"), manifest)?;
        fs::copy(Path::new(REPOSITORY).join("Cargo.lock"), root.join("Cargo.lock"))?;
        Ok(Self { root })
    }

    /// Seconds that a Cargo command takes on `after`, when it last ran on `before`.
    fn rebuild(&self, command: &[&str], before: &str, after: &str) -> Result<f64> {
        self.cargo(command, before)?;
        self.cargo(command, after)
    }

    fn cargo(&self, command: &[&str], source: &str) -> Result<f64> {
        fs::write(self.root.join("src/main.rs"), source)?;
        let start = Instant::now();
        let status = Command::new(env!("CARGO"))
            .args(command)
            .args(["--quiet", "--target-dir", "target"])
            .env_remove("CARGO_INCREMENTAL")
            .current_dir(&self.root)
            .status()
            .context("cannot start Cargo")?;
        ensure!(status.success(), "`cargo {}` failed in {}", command.join(" "), self.root.display());
        Ok(start.elapsed().as_secs_f64())
    }
}

/// Times the compiler on a crate of kernels, and on the same loops in plain rayon.
#[derive(Parser)]
#[command(name = "build_time")]
struct Options {
    /// How many kernels the crate holds
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    kernels: u32,

    /// How many tensor expressions a second crate holds
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    expressions: u32,

    /// Cargo passes this to every benchmark
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

fn main() -> Result<()> {
    let Options { kernels, expressions, .. } = Options::parse();
    eprintln!("Compiling {kernels} kernels with fieldloom...");
    let ours = FIELDLOOM.measure(kernels)?;
    eprintln!("Compiling {kernels} loops with rayon...");
    let plain = RAYON.measure(kernels)?;
    eprintln!("Compiling {expressions} expressions...");
    let lazy = EXPRESSIONS.measure(expressions)?;
    println!(
        "| | {kernels} kernels, s | in rayon, s | ratio | {expressions} expressions, s |\n| --- | ---: | ---: | ---: | ---: |"
    );
    for (k, measure) in MEASURES.iter().enumerate() {
        println!(
            "| {measure} | {:.2} | {:.2} | {:.1} | {:.2} |",
            ours[k],
            plain[k],
            ours[k] / plain[k],
            lazy[k]
        );
    }
    Ok(())
}
