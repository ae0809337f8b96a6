//! A staged loop that is kept for later launches, with the programs that have been compiled from it.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, OnceLock};

use super::driver::{Compiled, Source};
use super::ir::{BODY, Id, Inst, Kind, Label, Program, Slice, Ty};
use super::lower::{self, Choices, Layout};
use super::recorder::{Recorder, Report, Seat};
use super::usage::Accesses;
use super::{Gpu, lock, print};
use crate::error::Error;
use crate::launch::profile;
use crate::mode::Mention;

/// The most stagings that are kept of one loop. One that is specialised has another for each set of integers.
const MOST_PER_LOOP: usize = 256;

pub(super) struct Staging {
    key: Vec<u64>,
    /// Whether the key alone decides the program.
    is_repeatable: bool,
    pub kernel: &'static str,
    pub program: Program,
    pub words: usize,
    pub rank: usize,
    pub counter: Ty,
    pub seats: Vec<Seat>,
    pub reports: Vec<Report>,
    pub mentions: Vec<(Id, Mention)>,
    /// Once a profile has asked.
    pub accesses: OnceLock<Accesses>,
    /// The condition of each report.
    pub conditions: Slice,
    /// Every instruction that changes a view or a total.
    pub writes: Vec<Inst>,
    /// The first seat of each block that is used, and whether it is written.
    pub blocks: Vec<(usize, bool)>,
    pub has_loops: bool,
    /// The most words that a thread's stacks can need, unless a loop decides that.
    pub most_depth: Option<u32>,
    /// If one does, the words that were enough last time.
    pub depth: AtomicU32,
    variants: Mutex<Vec<(Choices, Arc<Variant>)>>,
}

/// A program that the device has compiled.
pub(super) struct Variant {
    pub program: Compiled,
    pub text: Arc<str>,
    pub layout: Layout,
    /// With room to spare, since both languages want a multiple of four.
    pub words: usize,
}

#[derive(Default)]
pub(super) struct Cache {
    stagings: Mutex<HashMap<TypeId, Vec<Arc<Staging>>>>,
    programs: Mutex<HashMap<Arc<str>, Compiled>>,
}

impl Cache {
    /// The staging for a recorder that has yet to see the body.
    pub fn find(&self, the_loop: TypeId, recorder: &Recorder) -> Option<Arc<Staging>> {
        let stagings = lock(&self.stagings);
        stagings
            .get(&the_loop)?
            .iter()
            .find(|staging| staging.is_repeatable && staging.key == recorder.key)
            .cloned()
    }

    /// Keeps a staging, or gives its like.
    pub fn keep(&self, the_loop: TypeId, new: Staging) -> Arc<Staging> {
        let mut stagings = lock(&self.stagings);
        let known = stagings.entry(the_loop).or_default();
        if let Some(same) =
            known.iter().find(|staging| staging.key == new.key && staging.program == new.program)
        {
            return same.clone();
        }
        known.drain(..known.len().saturating_sub(MOST_PER_LOOP));
        known.push(Arc::new(new));
        known[known.len() - 1].clone()
    }
}

impl Staging {
    /// Takes the program out of `recorder`.
    pub fn new(
        recorder: &mut Recorder,
        kernel: &'static str,
        (rank, counter): (usize, Ty),
        is_repeatable: bool,
    ) -> Self {
        let (program, reports) =
            (std::mem::take(&mut recorder.program), std::mem::take(&mut recorder.reports));
        let mut conditions = vec![Default::default(); reports.len()];
        let (mut writes, mut blocks) = (Vec::new(), Vec::<(usize, bool)>::new());
        for &inst in &program.insts {
            let (seat, is_write) = match inst.kind {
                Kind::Read(seat) => (Some(seat), false),
                Kind::Write(seat)
                | Kind::Update(seat, _)
                | Kind::FetchAdd(seat)
                | Kind::Claim(seat)
                | Kind::Keep(seat) => (Some(seat), true),
                Kind::Check(report) => {
                    conditions[report as usize] = inst.args[0];
                    continue;
                }
                kind => (None, matches!(kind, Kind::Reduce(..))),
            };
            writes.extend(is_write.then_some(inst));
            if let Some(block) = seat.map(|seat| recorder.seats[seat as usize].block) {
                match blocks.iter_mut().find(|known| known.0 == block) {
                    Some(known) => known.1 |= is_write,
                    None => blocks.push((block, is_write)),
                }
            }
        }
        Staging {
            key: recorder.key.clone(),
            is_repeatable,
            kernel,
            words: recorder.words.len(),
            rank,
            counter,
            seats: recorder.seats.clone(),
            reports,
            mentions: std::mem::take(&mut recorder.mentions),
            accesses: OnceLock::new(),
            conditions: Slice::of(&program, conditions),
            writes,
            blocks,
            has_loops: program.insts.iter().any(|inst| matches!(inst.kind, Kind::Loop(_))),
            most_depth: most_depth(&program, BODY),
            depth: AtomicU32::new(0),
            variants: Mutex::default(),
            program,
        }
    }

    pub fn variant(&self, gpu: &Gpu, choices: &Choices) -> Result<Arc<Variant>, Error> {
        if let Some((_, known)) = lock(&self.variants).iter().find(|known| known.0 == *choices) {
            return Ok(known.clone());
        }
        profile::compiling(|| self.compile(gpu, choices))
    }

    fn compile(&self, gpu: &Gpu, choices: &Choices) -> Result<Arc<Variant>, Error> {
        let limits = gpu.driver.limits();
        let lacking =
            |what| gpu.error(format!("it lacks {what}; use narrower types in this loop, or another device"));
        let lowered = lower::lower(self, choices, limits).map_err(lacking)?;
        let words = (self.words + lowered.layout.extras.len()).next_multiple_of(4);
        if words > limits.words {
            return Err(gpu.error(format!(
                "a loop there can use {} bytes of values from before it, and this one uses {}; put large arrays in fields",
                4 * limits.words,
                4 * words
            )));
        }
        let print::Printed { text, writes } =
            print::print(&lowered, self.kernel, words, limits).map_err(lacking)?;
        let (text, programs) = (Arc::<str>::from(text), &gpu.cache.programs);
        let known = lock(programs).get(&text).cloned();
        let compile = || gpu.driver.compile(&Source { text: &text, writes: &writes });
        let program = known.map_or_else(compile, Ok).map_err(|failure| gpu.failure(failure))?;
        lock(programs).insert(text.clone(), program.clone());
        let variant = Arc::new(Variant { program, text, layout: lowered.layout, words });
        lock(&self.variants).push((choices.clone(), variant.clone()));
        Ok(variant)
    }
}

fn most_depth(program: &Program, block: Label) -> Option<u32> {
    program.blocks[block as usize].items.iter().try_fold(0, |sum, &id| {
        let words = match program[id].kind {
            Kind::Push => program[id].ty.words(),
            // The old value, its index and its kind.
            Kind::Keep(_) => program[id].ty.words() + 3,
            Kind::If(inner) | Kind::Scope(inner) => most_depth(program, inner)?,
            Kind::Loop(inner) => most_depth(program, inner).filter(|&words| words == 0)?,
            _ => 0,
        };
        Some(sum + words)
    })
}
