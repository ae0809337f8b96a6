//! Runs each program of a batch on every device, and prints one line for it: what was shown, or the first fault.

use std::collections::BTreeSet;
use std::sync::mpsc::channel;
use std::time::Duration;

use fieldloom::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::case::{Case, Expected, Program, Results, caught};
use super::derivatives;

/// About how many cells the domain has in each case that the oracle judges.
const SIZES: [usize; 6] = [131, 97, 33, 17, 1, 0];
/// How often the inputs are drawn again while they leave the oracle in doubt.
const TRIES: u64 = 8;
/// A hundred times what a program takes.
const HANG: Duration = Duration::from_secs(60);

struct Bench {
    /// Each with its name.
    devices: Vec<(String, Device)>,
    /// Of one to eight threads.
    pools: Vec<ThreadPool>,
    /// Enough cells for most loops to be shared among threads.
    large: usize,
}

type Shown = BTreeSet<String>;

impl Bench {
    fn check(&self, program: &Program) -> Result<Shown, String> {
        let mut shown = Shown::new();
        for (size, cells) in SIZES.into_iter().enumerate() {
            let cases = (0..TRIES).map(|attempt| Case::new(program, 101 * size as u64 + attempt, cells));
            let mut cases =
                cases.map(|case| (case.expected(), case)).filter(|(expected, _)| !expected.doubtful);
            let Some((expected, case)) = cases.next() else { continue };
            for (name, device) in &self.devices {
                // A GPU compiles a variant for each kind of shape, which is most of its cost.
                if device.is_gpu() && size > 1 && shown.contains(name) {
                    continue;
                }
                let found = judge(&case, &expected, name, device);
                let found = found.map_err(|fault| format!("{name}, {}: {fault}", case.describe()))?;
                shown.extend(found.into_iter().filter(|_| cells > 32));
            }
        }
        let case = Case::new(program, 1000 + program.seed % 2, self.large);
        let expected = case.expected();
        for (name, device) in
            self.devices.iter().filter(|(name, device)| name != "checked" && !device.is_gpu())
        {
            if !expected.out_of_range {
                let same = self.check_threads(&case, &expected, device);
                shown.extend(same.map_err(|fault| format!("{name}, {}: {fault}", case.describe()))?);
            }
        }
        Ok(shown)
    }

    fn check_threads(
        &self,
        case: &Case,
        expected: &Expected,
        device: &Device,
    ) -> Result<Option<String>, String> {
        let arguments = case.arguments(device);
        let run = |pool: &ThreadPool| -> Result<Results, String> {
            pool.install(|| case.run(device, arguments.iter().map(|argument| argument.copy()).collect()))
        };
        let alone = match run(&self.pools[0]) {
            Err(fault) if expected.doubtful && fault.contains("out of range") => return Ok(None),
            alone => alone?,
        };
        if !expected.doubtful {
            case.compare(&alone, &expected.results)?;
        }
        for pool in &self.pools[1..] {
            let same = run(pool).and_then(|results| case.compare(&results, &alone));
            same.map_err(|fault| format!("on {} threads, {fault}", pool.current_num_threads()))?;
        }
        Ok(Some("threads".to_owned()))
    }
}

/// Says what one device has shown by one case.
fn judge(case: &Case, expected: &Expected, name: &str, device: &Device) -> Result<Vec<String>, String> {
    let is_checked = name == "checked";
    let must_overflow = is_checked && expected.overflows;
    let may_overflow = must_overflow || is_checked && expected.may_overflow;
    match case.run(device, case.arguments(device)) {
        Err(fault) if may_overflow && fault.contains("overflow") => return Ok(vec!["overflow".to_owned()]),
        Err(fault) if expected.out_of_range && fault.contains("out of range") => {
            return Ok(vec!["fault".to_owned()]);
        }
        Err(fault) if device.is_gpu() && fault.contains("it lacks") => {
            return Ok(vec![format!("{name}-lacks-a-type")]);
        }
        Err(fault) => return Err(fault),
        Ok(_) if expected.out_of_range => return Err("an index out of range went unreported".to_owned()),
        Ok(_) if must_overflow => return Err("an overflow went unreported".to_owned()),
        Ok(results) => case.compare(&results, &expected.results)?,
    }
    let mut shown = vec![name.to_owned()];
    if case.program.derivatives && !may_overflow && derivatives::is_telling(case, expected) {
        caught(|| derivatives::check(case, expected, device))??;
        shown.push(format!("{name}-derivatives"));
    }
    Ok(shown)
}

/// The arguments are `cpu` or `wgpu`, `optimised` if the kernels are, and any seeds to skip.
pub fn main(programs: &[fn() -> Program]) {
    let given = |word: &str| std::env::args().any(|argument| argument == word);
    let mut devices = Vec::new();
    if given("cpu") {
        devices.push(("checked".to_owned(), Device::checked()));
        // With debug assertions every level is the portable one.
        let levels =
            Simd::available().into_iter().filter(|&simd| !cfg!(debug_assertions) || simd == Simd::Portable);
        devices.extend(levels.map(|simd| (simd.to_string(), Device::cpu_with(simd).unwrap())));
    }
    if given("wgpu") {
        devices.push(("wgpu".to_owned(), Device::wgpu().unwrap()));
    }
    let pools = (1..=8).map(|threads| ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let bench =
        Bench { devices, pools: pools.collect(), large: if given("optimised") { 20_011 } else { 521 } };
    std::panic::set_hook(Box::new(|_| ()));
    let (progress, watchdog) = channel();
    std::thread::spawn(move || {
        while let Ok(()) = watchdog.recv_timeout(HANG) {}
        eprint!("no answer within {HANG:?}");
        std::process::abort();
    });
    for program in
        programs.iter().map(|program| program()).filter(|program| !given(&program.seed.to_string()))
    {
        match caught(|| bench.check(&program)).flatten() {
            Ok(shown) => println!("{} passed {}", program.seed, Vec::from_iter(shown).join(" ")),
            Err(fault) => println!("{} failed {}", program.seed, fault.replace('\n', " ")),
        }
        progress.send(()).unwrap();
    }
    // Dropping it would look like a hang.
    std::mem::forget(progress);
}
