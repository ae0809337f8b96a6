//! One set of inputs for a program, what the oracle makes of it, and whether a device agrees.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fieldloom::prelude::*;

use super::argument::{Argument, Parameter, Place};
use super::dice::Dice;
use super::draw::{Leaf, Source};
use super::oracle::{Bounds, take_events};

/// Takes the first index of the domain, that of the tables and the other arguments, and gives what is returned.
type Entry = fn(&[i32], i32, &mut [&mut dyn Any]) -> Vec<Leaf>;

pub struct Program {
    pub seed: u64,
    pub rank: usize,
    pub derivatives: bool,
    pub parameters: Vec<Parameter>,
    pub kernel: Entry,
    pub oracle: Entry,
}

pub type Arguments = Vec<Box<dyn Argument>>;

/// The numbers in each argument that is written, and last those that are returned.
pub type Results = Vec<Vec<Leaf>>;

pub struct Case<'a> {
    pub program: &'a Program,
    number: u64,
    first: Vec<i32>,
    table_first: i32,
    bounds: Vec<Bounds>,
    source: Source,
}

pub struct Expected {
    pub results: Results,
    /// A branch could go either way, or a bound is too wide to show a fault.
    pub doubtful: bool,
    pub overflows: bool,
    pub may_overflow: bool,
    pub out_of_range: bool,
}

impl<'a> Case<'a> {
    /// The domain has about `cells` cells.
    pub fn new(program: &'a Program, number: u64, cells: usize) -> Self {
        let mut dice = Dice(Dice(program.seed).bits() ^ number);
        let mut extents: Vec<_> =
            (1..program.rank).map(|_| dice.between(1, 2) + 2 * i32::from(cells > 40)).collect();
        let rows = extents.iter().product::<i32>() as usize;
        let last = if cells == 0 { 0 } else { (cells / rows).max(3 + dice.below(36)).min(cells) };
        extents.push(last as i32);
        if cells > 500 && dice.percent(30) {
            extents.reverse();
        }
        let mut offset = || match dice.below(8) {
            0..3 => 0,
            3 => dice.pick(&[-(1 << 30) - 20, -(1 << 29) - 7, (1 << 29) - 9, 1 << 30]),
            _ => dice.between(-20, 20),
        };
        let (first, table_first) = (extents.iter().map(|_| offset()).collect::<Vec<_>>(), offset() % 7);
        let bounds = program.parameters.iter().map(|parameter| {
            let longest = if parameter.rank == 1 { dice.pick(&[4, 40, cells as i32 + 4]) } else { 6 };
            Bounds(Vec::from_iter((0..parameter.rank).map(|k| match parameter.place {
                Place::Domain => first[k]..first[k] + extents[k],
                _ => table_first..table_first + dice.between(4, longest),
            })))
        });
        let bounds = bounds.collect();
        let (harsh, steps) = (number % 2 == 1, dice.pick(&[2, 16, 16, 256]));
        // Exact sums would have the same bits in any order, so the case for threads has fractions that round.
        let steps = if cells > 500 { 1_000_003 } else { steps };
        let source = Source { dice, harsh, steps, tangents: false, active: false };
        Self { program, number, first, table_first, bounds, source }
    }

    fn source(&self, k: usize, stream: u64) -> Source {
        let dice = Dice(Dice(self.source.dice.0 ^ ((k as u64) << 8) ^ stream).bits());
        Source { dice, active: self.program.parameters[k].active.is_some(), ..self.source }
    }

    /// With `tangents`, floats are those of the direction. Stream 0 is the inputs', and others give unrelated numbers.
    pub fn argument(&self, k: usize, device: &Device, stream: u64, tangents: bool) -> Box<dyn Argument> {
        let layout = Dice(self.source.dice.0.wrapping_add(2 * k as u64));
        let source = Source { tangents, ..self.source(k, stream) };
        (self.program.parameters[k].make)(&self.bounds[k], device, source, layout)
    }

    pub fn arguments(&self, device: &Device) -> Arguments {
        (0..self.bounds.len()).map(|k| self.argument(k, device, 0, false)).collect()
    }

    pub fn launch(&self, arguments: &mut Arguments) -> Vec<Leaf> {
        let mut arguments: Vec<_> =
            arguments.iter_mut().map(|argument| &mut **argument as &mut dyn Any).collect();
        (self.program.kernel)(&self.first, self.table_first, &mut arguments)
    }

    pub fn results(&self, arguments: &Arguments, returned: Vec<Leaf>) -> Results {
        let pairs = self.program.parameters.iter().zip(arguments);
        let fields =
            pairs.map(|(parameter, field)| if parameter.written { field.numbers() } else { Vec::new() });
        fields.chain([returned]).collect()
    }

    /// The results of a launch, or the message of its fault.
    pub fn run(&self, device: &Device, mut arguments: Arguments) -> Result<Results, String> {
        let results = caught(|| {
            let returned = self.launch(&mut arguments);
            self.results(&arguments, returned)
        });
        let waited = device.sync().map_err(|fault| fault.to_string());
        results.and_then(|results| waited.map(|()| results))
    }

    pub fn expected(&self) -> Expected {
        let parameters = || self.program.parameters.iter().enumerate();
        let mut owned: Vec<_> = parameters()
            .map(|(k, parameter)| (parameter.make_plain)(&self.bounds[k], self.source(k, 0)))
            .collect();
        let mut arguments: Vec<_> = owned.iter_mut().map(|argument| &mut **argument).collect();
        take_events();
        let returned = (self.program.oracle)(&self.first, self.table_first, &mut arguments);
        let [doubtful, overflows, may_overflow, out_of_range] = take_events();
        let read = |(k, parameter): (usize, &Parameter)| match parameter.written {
            true => (parameter.read_plain)(arguments[k]),
            false => Vec::new(),
        };
        let results: Results = parameters().map(read).chain([returned]).collect();
        let is_loose = |leaf: &Leaf| matches!(leaf, Leaf::Ball(x) if x.error > 1e-3 * (1.0 + x.value.abs()));
        let doubtful = doubtful || results.iter().flatten().any(is_loose);
        Expected { results, doubtful, overflows, may_overflow, out_of_range }
    }

    /// Integers must be equal, and floats within the oracle's bound, or have the same bits as another device's.
    pub fn compare(&self, found: &Results, expected: &Results) -> Result<(), String> {
        for (k, (found, expected)) in found.iter().zip(expected).enumerate() {
            let differs = |n: &usize| match (found.get(*n), expected.get(*n)) {
                (Some(Leaf::Whole(a)), Some(Leaf::Whole(b))) => a != b,
                (Some(Leaf::Float(a)), Some(Leaf::Float(b))) => a != b && !(is_nan(*a) && is_nan(*b)),
                (Some(Leaf::Float(a)), Some(Leaf::Ball(b))) => {
                    !is_within(f64::from_bits(*a), b.value, b.error)
                }
                _ => true,
            };
            if let Some(n) = (0..found.len().max(expected.len())).find(differs) {
                let name = self.program.parameters.get(k).map_or("the result", |parameter| parameter.name);
                return Err(format!(
                    "number {n} of {name} is {}, not {}",
                    show(found.get(n)),
                    show(expected.get(n))
                ));
            }
        }
        Ok(())
    }

    pub fn describe(&self) -> String {
        format!("case {} over {:?}", self.number, self.bounds[0].0)
    }
}

/// False for a NaN.
pub fn is_within(found: f64, expected: f64, bound: f64) -> bool {
    (found - expected).abs() <= bound
}

fn is_nan(bits: u64) -> bool {
    f64::from_bits(bits).is_nan()
}

fn show(leaf: Option<&Leaf>) -> String {
    match leaf {
        Some(Leaf::Whole(whole)) => whole.to_string(),
        Some(Leaf::Float(bits)) => format!("{:?}", f64::from_bits(*bits)),
        Some(Leaf::Ball(ball)) => format!("{:?} ± {:.1e}", ball.value, ball.error),
        None => "missing".to_owned(),
    }
}

pub fn caught<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().unwrap_or(&"a panic").to_string(),
    })
}
