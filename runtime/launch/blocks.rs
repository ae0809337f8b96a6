//! Cuts a parallel loop into blocks, and gives each its totals and sinks. Nothing here is generic, so it is
//! compiled once.

use std::ops::Range;
use std::sync::Mutex;

use super::copies::Copies;
use super::cost::{Cost, Order};
use super::plan::{Plan, Role};
use super::program::Way;
use super::reduce::{Total, Totals};
use super::sink::{Sink, Turns};
use super::space::Steps;
use super::sparse_sums::SparseSums;
use super::task::Task;
use super::trace::Trace;
use super::watch::Watch;
use crate::simd::StreamFence;

/// Enough to balance uneven iterations. These blocks have no state, and neighbours run as one.
const FREE_BLOCKS: u64 = 1024;
/// A block with totals or a log costs about as much as this many cheap steps.
const STEPS_PER_BLOCK: u64 = 128;
const FEWEST_BLOCKS: u64 = 8;
const MOST_BLOCKS: u64 = 256;
/// Logging and replaying one leaf of one lane costs about as much as this many operations on all lanes. A loop
/// that does little else is faster on one thread, which needs no log.
const OPERATIONS_PER_LOGGED: f32 = 8.0;

/// Some steps of a loop, and where their reductions go.
pub(super) struct Block<'a> {
    pub steps: &'a Steps,
    pub range: Range<u64>,
    pub totals: &'a mut [Total],
}

type Work<'a> = &'a (dyn Fn(&Task, Block) + Sync);

pub(super) fn run(
    serial: &Task,
    checked: bool,
    cost: &Cost,
    steps: &Steps,
    plan: Option<Plan>,
    leaves: usize,
    work: Work,
) -> Totals {
    let fenced = |task: &Task, block: Block| {
        let _fence = StreamFence;
        work(task, block);
    };
    let work: Work = if steps.outgrow_caches { &fenced } else { work };
    if !(checked || leaves > 0 || serial.is_followed || plan.as_ref().is_some_and(has_state)) {
        return run_freely(serial.kernel, cost, steps, work);
    }
    let plan = &plan.unwrap_or_default();
    let Some(probe) = serial.probe else {
        return run_with_state(serial, checked, cost, steps, plan, leaves, work);
    };
    let totals = match checked || leaves > 0 || serial.is_traced() || has_state(plan) {
        true => run_with_state(serial, checked, cost, steps, plan, leaves, work),
        false => run_freely(serial.kernel, cost, steps, work),
    };
    let alone = plan.ordered || plan.one_thread || is_watched(serial, plan) || logs_too_much(plan, steps);
    probe.ran(&totals, alone);
    totals
}

fn has_state(plan: &Plan) -> bool {
    plan.one_thread || plan.reach.is_some() || !plan.targets.is_empty()
}

#[inline(always)]
fn run_freely(kernel: Option<&'static str>, cost: &Cost, steps: &Steps, work: Work) -> Totals {
    let size = steps.count.div_ceil(FREE_BLOCKS);
    let blocks = steps.count.div_ceil(size);
    cost.run(steps.count, blocks as usize, Order::Any, &|blocks| {
        let range = blocks.start as u64 * size..steps.count.min(blocks.end as u64 * size);
        work(&Task::new(kernel), Block { steps, range, totals: &mut [] });
    });
    Totals::default()
}

/// Runs one iteration at a time on the launching thread, with no sinks.
fn run_in_order(task: &Task, steps: &Steps, role: Role, leaves: usize, work: Work) -> Totals {
    let mut totals = Totals::of_one_block(leaves);
    task.trace().in_order(role, steps.space.iterations(), |n| {
        work(task, Block { steps: &steps.single(n), range: 0..1, totals: &mut totals.totals })
    });
    totals
}

#[inline(never)]
fn run_with_state(
    serial: &Task,
    checked: bool,
    cost: &Cost,
    steps: &Steps,
    plan: &Plan,
    leaves: usize,
    work: Work,
) -> Totals {
    let (kernel, trace) = (serial.kernel, serial.trace);
    let watched = checked && !plan.suspects.is_empty() || is_watched(serial, plan);
    let watch = watched.then(|| Watch::new(&steps.space, plan, checked));
    let (watch, reports) = (watch.as_ref(), trace.is_some_and(|trace| trace.way == Way::Exact));
    let Some(trace) = trace else {
        return share(cost, steps, plan, leaves, checked, &|sinks, block| {
            work(&Task { sinks, watch, ..Task::new(kernel) }, block);
        });
    };
    let here = || Task { watch, reports, ..Task::traced(kernel, trace) };
    let ordered = trace.is_ordered(plan);
    if ordered || watched || reports {
        trace.discarded.replace(plan.discarded.clone());
        let totals = match (ordered, plan.role) {
            (true, role) => run_in_order(&here(), steps, role, leaves, work),
            (false, Role::Rehearsal) => Totals::default(),
            (false, _) => {
                let here = OnThisThread(&here);
                share(cost, steps, plan, leaves, true, &|sinks, block| {
                    work(&Task { sinks, ..here.get()() }, block)
                })
            }
        };
        trace.discarded.take();
        return totals;
    }
    if plan.role == Role::Rehearsal {
        return Totals::default();
    }
    let setting = &**trace;
    share(cost, steps, plan, leaves, checked, &|sinks, block| {
        let trace = Trace::of_helper(*setting, &plan.discarded);
        work(&Task { sinks, ..Task::traced(kernel, &trace) }, block);
    })
}

/// A `#[shared]` loop has a derivative only if its iterations never meet.
fn is_watched(serial: &Task, plan: &Plan) -> bool {
    serial.trace.is_some_and(|trace| trace.way != Way::Backward)
        && plan.suspects.iter().any(|suspect| !suspect.stores_only)
}

/// Whether a loop is faster on one thread, which needs no log. Both give the same bits.
fn logs_too_much(plan: &Plan, steps: &Steps) -> bool {
    let logged = plan
        .targets
        .iter()
        .filter(|target| Copies::best_count(target).is_none() && SparseSums::new(target).is_none());
    let logged = logged.map(|target| target.updates as f32 * target.leaves.len() as f32);
    logged.sum::<f32>() * OPERATIONS_PER_LOGGED > plan.work as f32 * steps.count as f32
}

/// Something that [`share`] is told to use on the calling thread alone.
struct OnThisThread<T>(T);

// SAFETY: it is only given to `share` together with `alone`.
unsafe impl<T> Sync for OnThisThread<T> {}

impl<T> OnThisThread<T> {
    fn get(&self) -> &T {
        &self.0
    }
}

/// Runs the blocks with their sinks and totals: on any threads, or if `alone` on this one.
fn share(
    cost: &Cost,
    steps: &Steps,
    plan: &Plan,
    leaves: usize,
    alone: bool,
    work: &(dyn Fn(&[Sink], Block) + Sync),
) -> Totals {
    let counts: Vec<_> = plan.targets.iter().map(Copies::best_count).collect();
    let wanted = (steps.count / STEPS_PER_BLOCK).clamp(FEWEST_BLOCKS, MOST_BLOCKS);
    let size = steps.count.div_ceil(counts.iter().flatten().copied().min().unwrap_or(wanted));
    let size = size.max(plan.reach.map_or(0, |reach| steps.spanning(reach))).min(steps.count);
    let blocks = steps.count.div_ceil(size) as usize;

    let targets = || plan.targets.iter().zip(&counts);
    let copies: Vec<_> =
        targets().map(|(target, count)| count.map(|_| Copies::new(target, blocks))).collect();
    let sums: Vec<_> = plan.targets.iter().map(SparseSums::new).collect();
    let turns = counts.contains(&None).then(Turns::default);
    let mut totals = vec![Total::default(); blocks * leaves];
    let parts: Vec<_> = totals.chunks_mut(leaves.max(1)).map(Mutex::new).collect();

    let all_targets = &plan.targets;
    let run_block = |block: usize| {
        // A block whose turn has come needs no log.
        let late = turns.as_ref().filter(|turns| !turns.has_come(block));
        let sinks: Vec<_> = (all_targets.iter().zip(copies.iter().zip(&sums)))
            .filter_map(|(target, private)| match private {
                (Some(copies), _) => Some(Sink::copy(target, copies.nodes(block))),
                (_, Some(sums)) => turns.as_ref().map(|turns| Sink::sparse(target, sums, turns, block)),
                _ if late.is_none() && steps.has_lanes() => Sink::direct(target),
                _ => late.map(|turns| Sink::log(target, turns, block)),
            })
            .collect();
        let mut totals = parts.get(block).map(|part| part.lock().expect("each block runs once"));
        let totals = totals.as_mut().map_or(&mut [][..], |totals| totals);
        let range = block as u64 * size..steps.count.min((block as u64 + 1) * size);
        work(&sinks, Block { steps, range, totals });
        sinks.into_iter().for_each(Sink::finish);
    };
    let run_blocks = |blocks: Range<usize>| match &turns {
        Some(turns) => blocks.for_each(|block| turns.take(block, || run_block(block))),
        None => blocks.for_each(run_block),
    };
    let alone = alone || plan.one_thread || logs_too_much(plan, steps);
    match plan.reach {
        // Only neighbouring blocks meet in a stencil, so the even ones go first and then the odd ones.
        Some(_) if turns.is_none() => {
            for parity in 0..2 {
                let count = (blocks + 1 - parity) / 2;
                let run = |every_other: Range<usize>| every_other.for_each(|k| run_block(2 * k + parity));
                if alone { run(0..count) } else { cost.run(size * count as u64, count, Order::Any, &run) }
            }
        }
        None if !alone => {
            cost.run(
                steps.count,
                blocks,
                if turns.is_some() { Order::Ascending } else { Order::Any },
                &run_blocks,
            );
        }
        _ => run_blocks(0..blocks),
    }
    copies.into_iter().flatten().for_each(Copies::merge);
    Totals { totals, leaves, taken: 0 }
}
