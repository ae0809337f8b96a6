//! Compiles random kernels and compares them with their oracles. `.ci/random` runs it, and `docs/testing.md` describes it.

#[path = "harness/dice.rs"]
mod dice;
mod generate;
// The harness is built by `Compiler`. This only shows it to the linter and the formatter.
#[cfg(clippy)]
#[allow(dead_code, unused_imports, clippy::duplicate_mod)]
mod harness;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::num::NonZero;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
struct Options {
    /// The seeds to run, such as `0..100`.
    #[arg(value_parser = range)]
    seeds: Range<u64>,
    /// Seeds that are multiples of this get `grad` and `dual`. With 0, none do.
    #[arg(long, default_value_t = 10)]
    derivatives: u64,
    /// Compiles kernels as a release build does. Without it, LLVM does not even inline, which is many times quicker.
    #[arg(long)]
    optimised: bool,
    /// How many kernels are compiled at once.
    #[arg(long, default_value = "125")]
    batch: NonZero<usize>,
    /// `cpu`, `wgpu` or both.
    #[arg(long, value_delimiter = ',', value_parser = ["cpu", "wgpu"], default_value = "cpu")]
    devices: Vec<String>,
    /// Prints the programs, and runs nothing.
    #[arg(long)]
    print: bool,
    /// What `cargo build --message-format=json` printed for this test.
    #[arg(long)]
    artifacts: PathBuf,
}

fn range(text: &str) -> Result<Range<u64>> {
    let (start, end) = text.split_once("..").context("expected a range, such as 0..100")?;
    Ok(start.parse()?..end.parse()?)
}

impl Options {
    fn source(&self, seeds: &[u64]) -> String {
        let has_derivatives = |seed: u64| seed.checked_rem(self.derivatives) == Some(0);
        let modules =
            String::from_iter(seeds.iter().map(|&seed| generate::program(seed, has_derivatives(seed))));
        let programs = String::from_iter(seeds.iter().map(|seed| format!("seed_{seed}::program, ")));
        format!("{modules}fn main() {{\nharness::main(&[{programs}]);\n}}\n")
    }
}

/// Runs rustc against the libraries that cargo built, so that a batch has its own `opt-level` and rebuilds nothing.
struct Compiler {
    folder: tempfile::TempDir,
    arguments: Vec<String>,
}

impl Compiler {
    fn new(artifacts: &Path) -> Result<Self> {
        let mut arguments = Vec::new();
        for line in fs::read_to_string(artifacts)?.lines() {
            let message: serde_json::Value = serde_json::from_str(line)?;
            let native = message["linked_paths"].as_array().into_iter().flatten();
            arguments.extend(native.filter_map(|path| Some(format!("-L{}", path.as_str()?))));
            if let (Some(name @ ("fieldloom" | "rayon")), Some(library)) =
                (message["target"]["name"].as_str(), message["filenames"][0].as_str())
            {
                let folder = Path::new(library).parent().context("a library is in a folder")?;
                arguments.extend([
                    format!("--extern={name}={library}"),
                    format!("-Ldependency={}", folder.display()),
                ]);
            }
        }
        let mut this = Self { folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, arguments };
        let harness = this.folder.path().join("libharness.rlib");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/random/harness/mod.rs");
        this.compile(
            source.as_ref(),
            &harness,
            &["--crate-type=lib", "--crate-name=harness", "-Copt-level=1"],
        )?;
        this.arguments.push(format!("--extern=harness={}", harness.display()));
        Ok(this)
    }

    fn compile(&self, source: &Path, output: &Path, flags: &[&str]) -> Result<()> {
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.args([
            "--edition=2024",
            "--cap-lints=allow",
            "--error-format=short",
            "-Ccodegen-units=1",
            "-Cstrip=symbols",
        ]);
        rustc.arg(format!("-Cdebug-assertions={}", cfg!(debug_assertions))).args(flags).args(&self.arguments);
        let outcome = rustc.arg(source).arg("-o").arg(output).output().context("cannot run rustc")?;
        ensure!(outcome.status.success(), "{}", String::from_utf8_lossy(&outcome.stderr));
        Ok(())
    }
}

#[derive(Default)]
struct Tally {
    /// How many kernels showed each thing.
    shown: BTreeMap<String, usize>,
    failed: BTreeSet<u64>,
}

impl Tally {
    fn fail(&mut self, seed: u64, fault: &str) {
        if self.failed.insert(seed) {
            println!("seed {seed}: {fault}");
        }
    }
}

/// Builds these seeds into `binary`, less any that do not compile, and returns the rest.
fn build(
    options: &Options,
    compiler: &Compiler,
    seeds: &[u64],
    binary: &Path,
    tally: &mut Tally,
) -> Result<Vec<u64>> {
    let (source, text) = (binary.with_file_name("batch.rs"), options.source(seeds));
    fs::write(&source, &text)?;
    let flag = if options.optimised { "-Copt-level=3" } else { "-Cno-prepopulate-passes" };
    let Err(errors) = compiler.compile(&source, binary, &[flag]) else { return Ok(seeds.to_vec()) };
    for error in errors.to_string().lines() {
        if let Some((line, message)) =
            error.split_once("batch.rs:").and_then(|(_, rest)| rest.split_once(':'))
        {
            let modules = text.lines().take(line.parse()?).filter(|line| line.starts_with("pub mod seed_"));
            tally.fail(seeds[modules.count() - 1], &format!("it does not compile: {message}"));
        }
    }
    let rest: Vec<_> = seeds.iter().copied().filter(|seed| !tally.failed.contains(seed)).collect();
    ensure!(rest.len() < seeds.len(), "seeds {seeds:?} do not compile: {errors}");
    build(options, compiler, &rest, binary, tally)
}

/// A crash or a hang takes one seed with it, and the next run starts after that.
fn run(options: &Options, binary: &Path, device: &str, seeds: &[u64], tally: &mut Tally) -> Result<()> {
    let mut done = 0;
    while done < seeds.len() {
        let mut command = Command::new(binary);
        command.arg(device).args(options.optimised.then_some("optimised"));
        let output = command.args(seeds[..done].iter().map(u64::to_string)).output()?;
        for line in String::from_utf8(output.stdout)?.lines() {
            match line.strip_prefix(&format!("{} passed", seeds[done])) {
                Some(shown) => shown
                    .split_whitespace()
                    .for_each(|what| *tally.shown.entry(what.into()).or_default() += 1),
                None => tally.fail(seeds[done], line.split_once("failed ").map_or(line, |(_, fault)| fault)),
            }
            done += 1;
        }
        if let Some(&seed) = seeds.get(done) {
            tally.fail(
                seed,
                &format!("{device}, {}: {}", output.status, String::from_utf8_lossy(&output.stderr)),
            );
            done += 1;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    let seeds = Vec::from_iter(options.seeds.clone());
    if options.print {
        print!("{}", options.source(&seeds));
        return Ok(());
    }
    let (start, compiler) = (Instant::now(), Compiler::new(&options.artifacts)?);
    let (binary, mut tally) = (compiler.folder.path().join("batch"), Tally::default());
    for batch in seeds.chunks(options.batch.get()) {
        let built = build(&options, &compiler, batch, &binary, &mut tally)?;
        for device in &options.devices {
            run(&options, &binary, device, &built, &mut tally)?;
        }
        println!("[{}s] up to seed {}: {:?}", start.elapsed().as_secs(), batch[batch.len() - 1], tally.shown);
    }
    ensure!(tally.failed.is_empty(), "seeds {:?} failed; `--print` shows their source", tally.failed);
    // An oracle that is always in doubt would pass anything.
    let count = |what| tally.shown.get(what).copied().unwrap_or(0);
    let judged = count("portable").max(count("wgpu") + count("wgpu-lacks-a-type"));
    ensure!(seeds.len() < 10 || judged * 4 >= seeds.len() * 3, "the oracle judged only {judged} kernels");
    Ok(())
}
