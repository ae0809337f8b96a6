//! One launch of a staged loop: chooses its program, gathers its words and blocks, and issues it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::driver::{Command, Dialect, GROUP};
use super::ir::{self, Kind, Ty};
use super::lower::{Binding, Choices, Depth, Extra, Grid, PRINTED_WORDS, Phase, RESULT_WORDS, Sharing};
use super::pool::Allocation;
use super::queue::Queue;
use super::recorder::{Recorder, Text};
use super::staging::{Staging, Variant};
use super::ticket::{Ticket, subjects};
use crate::error::Error;
use crate::field::Home;
use crate::value::op;

/// The iterations that a thread takes at once in a large, short loop, so that several loads are under way.
const BATCH: u32 = 4;
/// The most words that a thread keeps in its own memory for its stacks, and what it starts with.
const LOCAL_DEPTH: u32 = 128;
const STACK_BYTES: u64 = 1 << 30;
/// A field this small, with many updates for each word, gets a copy for each group.
const PRIVATE_WORDS: u32 = 2048;

/// What some iterations made of one leaf of a local: its number, the operation, its type and its bits.
pub(super) type Reduced = (u32, u8, Ty, u64);

#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub queue: &'a Arc<Queue>,
    pub staging: &'a Arc<Staging>,
    pub recorder: &'a Recorder,
}

/// One run of one program.
struct Run {
    variant: Arc<Variant>,
    grid: Grid,
    groups: u32,
    depth: u32,
}

/// The blocks of a launch that are no field's.
#[derive(Default)]
struct Scratch {
    totals: Option<Arc<Allocation>>,
    printed: Option<Arc<Allocation>>,
}

impl Launch<'_> {
    fn home(&self, seat: usize) -> &Home {
        self.recorder.addresses[seat].home().expect("a seat has storage")
    }

    /// Waits only if the loop reduces into locals, prints, or has stacks of unknown depth.
    pub fn run(&self, sharing: Vec<Sharing>) -> Result<Vec<Reduced>, Error> {
        let (Launch { queue, staging, recorder }, limits) = (*self, self.queue.gpu.driver.limits());
        let counts = &recorder.counts[..staging.rank];
        let iterations = counts.iter().product::<u64>();
        let is_large = iterations >= u64::from(limits.busy_groups * GROUP * BATCH);
        let is_short = !staging.has_loops && staging.program.insts.len() < 400;
        let mut choices = Choices {
            phase: Phase::Main,
            proven: staging
                .conditions
                .bounds(&recorder.words, counts)
                .map(|bounds| bounds == (0, 0))
                .collect(),
            sharing: sharing
                .into_iter()
                .enumerate()
                .map(|(seat, sharing)| self.refined(seat, sharing, iterations))
                .collect(),
            batch: if is_large && is_short && limits.dialect == Dialect::Cuda { BATCH } else { 1 },
            depth: Depth::Local(0),
        };
        let (mut depth, mut scratch) =
            (staging.most_depth.unwrap_or(staging.depth.load(Relaxed).max(LOCAL_DEPTH)), Scratch::default());
        while staging.most_depth.is_none() {
            let trial = self.prepare(Choices { phase: Phase::Trial, ..choices.clone() }, depth)?;
            self.issue(&trial, trial.groups, &mut scratch)?;
            if !queue.has_overflowed()? {
                staging.depth.store(depth, Relaxed);
                break;
            }
            depth = depth.saturating_mul(4);
        }
        let mut run = self.prepare(choices.clone(), depth)?;
        self.issue(&run, run.groups, &mut scratch)?;
        if run.groups > 1 && !run.variant.layout.totals.is_empty() {
            choices.phase = Phase::Finish;
            choices.proven.fill(true);
            run.variant = staging.variant(queue.gpu, &choices)?;
            self.issue(&run, 1, &mut scratch)?;
        }
        if let Some(printed) = &scratch.printed {
            self.print(printed)?;
        }
        let totals = &run.variant.layout.totals;
        let Some(block) = scratch.totals.filter(|_| totals.iter().any(|total| total.0.is_some())) else {
            return Ok(Vec::new());
        };
        let words = queue.read_words(&block, totals.len() * RESULT_WORDS as usize)?;
        let reduced = |(k, &(leaf, op, ty)): (u32, &(Option<u32>, u8, Ty))| {
            Some((leaf?, op, ty, ir::word(&words, k * RESULT_WORDS, ty)))
        };
        Ok((0..).zip(totals).filter_map(reduced).collect())
    }

    /// Gives each group its own copy of a small field of sums.
    fn refined(&self, seat: usize, sharing: Sharing, iterations: u64) -> Sharing {
        let Staging { writes, seats, program, blocks, .. } = &**self.staging;
        let words = self.home(seat).device_bytes().div_ceil(4);
        let is_first = seats[..seat].iter().all(|other| !other.permission.writes());
        let mut updates = writes
            .iter()
            .filter(|inst| matches!(inst.kind, Kind::Update(s, _) if s as usize == seat))
            .peekable();
        let ty = updates.peek().map(|inst| inst.ty);
        let is_worthwhile = sharing == Sharing::Deferrable
            && is_first
            && words <= PRIVATE_WORDS.into()
            && iterations >= 1024 * words
            && blocks.len() <= 4
            && updates.clone().any(|inst| !program.is_uniform(inst.args[0]))
            && updates.all(|inst| {
                matches!(inst.kind, Kind::Update(_, op::ADD | op::SUB))
                    && Some(inst.ty) == ty
                    && inst.ty.size == 4
            });
        if is_worthwhile { Sharing::Private(words.next_power_of_two() as u32) } else { sharing }
    }

    /// `depth` is the words in each thread's stacks.
    fn prepare(&self, mut choices: Choices, depth: u32) -> Result<Run, Error> {
        let (gpu, limits) = (self.queue.gpu, self.queue.gpu.driver.limits());
        choices.depth = if depth <= LOCAL_DEPTH { Depth::Local(depth) } else { Depth::Global };
        let (variant, grid) = (
            self.staging.variant(gpu, &choices)?,
            Grid::new(&self.recorder.counts[..self.staging.rank], choices.batch),
        );
        let has_state = !variant.layout.totals.is_empty()
            || choices.sharing.iter().any(|sharing| matches!(sharing, Sharing::Private(_)));
        let mut most = u64::from(if has_state { limits.busy_groups } else { limits.groups });
        if choices.depth == Depth::Global {
            let room = limits.block_bytes.min(STACK_BYTES);
            most = most.min(limits.busy_groups.into()).min(room / (4 * u64::from(GROUP) * u64::from(depth)));
            if most == 0 {
                let each = room / u64::from(GROUP);
                return Err(gpu.error(format!(
                    "one iteration of this adjoint has more than {each} bytes to keep for its inner loops; \
                     split those loops over several launches"
                )));
            }
        }
        Ok(Run { variant, groups: grid.tiles().min(most) as u32, grid, depth })
    }

    fn issue(&self, run: &Run, groups: u32, scratch: &mut Scratch) -> Result<(), Error> {
        let (Launch { queue, staging, recorder }, layout) = (*self, &run.variant.layout);
        queue.show(&run.variant.text);
        if layout.bindings.is_empty() {
            return Ok(());
        }
        let is_written = |seat: usize| staging.blocks.contains(&(seat, true));
        let field = |seat: usize| self.home(seat).on_device(queue, is_written(seat));
        let (mut packed, mut end) = (Vec::new(), 0);
        for &seat in &layout.packed {
            let bytes = self.home(seat).device_bytes().next_multiple_of(16);
            packed.push((seat, field(seat)?, end..end + bytes));
            end += bytes;
        }
        let (mut uses, mut all) = (Vec::with_capacity(layout.bindings.len()), None);
        for binding in &layout.bindings {
            let words = |words: u64| queue.allocate(4 * words);
            uses.push(match *binding {
                Binding::Field(seat) => (field(seat)?, is_written(seat)),
                Binding::Packed => {
                    let all = all.insert(queue.allocate(end)?);
                    packed
                        .iter()
                        .try_for_each(|(_, own, bytes)| queue.copy(own, all, bytes.clone(), false))?;
                    (all.clone(), true)
                }
                Binding::Status => continue,
                Binding::Totals => {
                    let len =
                        layout.totals.len() as u64 * u64::from(RESULT_WORDS) * (1 + u64::from(run.groups));
                    let block = scratch.totals.take().map_or_else(|| words(len), Ok)?;
                    (scratch.totals.insert(block).clone(), true)
                }
                Binding::Stacks => (words(u64::from(run.depth) * u64::from(groups * GROUP))?, true),
                Binding::Printed => {
                    let block = scratch.printed.insert(words(PRINTED_WORDS.into())?);
                    queue.zero(block, 0..4 * u64::from(PRINTED_WORDS))?;
                    (block.clone(), true)
                }
            });
        }

        let ticket = layout.extras.contains(&Extra::Ticket).then(|| Ticket::new(staging, recorder));
        let start = |seat: usize| {
            let block = packed.iter().find(|packed| packed.0 == staging.seats[seat].block);
            block.map_or(0, |packed| packed.2.start)
                + self.home(seat).on_device_at(recorder.addresses[seat]).0 as u64
        };
        let extra = |extra: &Extra| match *extra {
            Extra::Zero => 0,
            Extra::Ticket => ticket.as_ref().map_or(0, |ticket| ticket.number),
            Extra::Groups => run.groups,
            Extra::Depth => run.depth,
            Extra::Grid(k, half) => (run.grid.numbers[k] >> (32 * half)) as u32,
            Extra::Start(seat, half) => (start(seat as usize) >> (32 * half)) as u32,
            Extra::Plane(seat, half) => {
                (recorder.addresses[seat as usize].plane as u64 >> (32 * half)) as u32
            }
        };
        let mut words = Vec::with_capacity(run.variant.words);
        words.extend(recorder.words.iter().copied().chain(layout.extras.iter().map(extra)));
        words.resize(run.variant.words, 0);
        let mut blocks: Vec<_> = uses.iter().map(|(allocation, _)| allocation.block.clone()).collect();
        if let Some(at) = layout.bindings.iter().position(|binding| *binding == Binding::Status) {
            blocks.insert(at, queue.status.clone());
        }
        let command = Command::Launch { program: run.variant.program.clone(), groups, words, blocks };
        // SAFETY: every index into a field is checked against its shape, or has been proved to be within it. The other
        // blocks have the sizes that the program was lowered for.
        unsafe { queue.issue(command, &uses, ticket) }?;

        let mut written = packed.iter().filter(|packed| is_written(packed.0));
        all.map_or(Ok(()), |all| {
            written.try_for_each(|(_, own, bytes)| queue.copy(own, &all, bytes.clone(), true))
        })
    }

    fn print(&self, block: &Arc<Allocation>) -> Result<(), Error> {
        let asked = self.queue.read_words(block, 1)?[0];
        let words = self.queue.read_words(block, (1 + asked).min(PRINTED_WORDS) as usize)?;
        let mut rest = &words[1..];
        while let Some((&number, tail)) = rest.split_first().filter(|line| *line.0 != 0) {
            let report = &self.staging.reports[number as usize - 1];
            rest = tail;
            if let Text::Print(print) = &report.text {
                print(&subjects(self.staging, report, &mut rest));
            }
        }
        if asked >= PRINTED_WORDS {
            eprintln!(
                "kernel `{}` printed more than a GPU holds for one loop; the rest is not shown",
                self.staging.kernel
            );
        }
        Ok(())
    }
}
