//! The generic loops on the CPU that the body of a parallel loop is inlined into.

use super::blocks::Block;
use super::executor::body;
use super::reduce::{BlockTotals, Partials, STEPS_PER_PARTIAL};
use super::space::{Axis, Cursor, Domain, Run};
use super::width::Width;
use crate::mode::Mode;
use crate::value::{Prim, V, op};

/// An index within this distance of zero cannot wrap when a small number is added.
const CENTRE: i32 = 1 << 30;

pub(super) const fn has_central_copy<const BODY: u8, W: Width, D: Domain>() -> bool {
    BODY & body::SHORT != 0 && W::Mode::LANES > 1 && D::DENSE && !W::Mode::DUAL && !W::SPARSE
}

/// Runs `body` on the steps of a block, in the fastest of its copies that each run allows.
#[inline(always)]
pub(super) fn sweep<const BODY: u8, W: Width, D: Domain, P: Partials<W::Mode>>(
    cx: &W::Mode,
    block: Block<'_>,
    start: P,
    body: impl Fn(&W::Mode, &V<D::Item, W::Mode>, &mut P, &mut BlockTotals<'_, W>),
) {
    let (Block { steps, range, totals }, lanes) = (block, W::Mode::LANES as u64);
    let all = u32::MAX >> (32 - lanes);
    let (mut cursor, mut drain) = (Cursor::new(steps, range), BlockTotals::new(totals));
    // SAFETY: `blocks::run` has a fence around each block of such steps.
    let cx = &unsafe { W::streaming(cx, BODY & body::STORES != 0 && steps.outgrow_caches) };
    let last = steps.space.axes[D::RANK.saturating_sub(1)];
    let is_central = const { has_central_copy::<BODY, W, D>() }
        && last.bounds(0).is_some_and(|(low, high)| low.abs().max(high.abs()) < CENTRE.into())
        && !cx.task().irregular.get();
    if const { BODY & body::REPEATS != 0 } && is_central && last.count >= lanes {
        cursor.fill_ends();
    }
    // The race detector numbers iterations row by row.
    if const { BODY & body::CROSSES != 0 && D::RANK > 1 } && cx.task().watch.is_none() {
        cursor.tile();
    }
    while let Some(run) = cursor.next_rows(D::RANK, lanes, if P::ANY { STEPS_PER_PARTIAL } else { u64::MAX })
    {
        let mut partials = start;
        let mut outer = [0; 6];
        for k in 1..D::RANK {
            outer[k - 1] = steps.space.axes[k - 1].at(cursor.row[k - 1]) as i32;
        }
        let axes = &steps.space.axes;
        let row = (outer, axes[D::RANK.saturating_sub(2)].step as i32, last);
        if const { W::Mode::LANES == 1 && !W::Mode::DUAL && !cfg!(debug_assertions) } && !cx.watched() {
            // A copy of the loop in which the checks of `checked` are known to be off.
            let cx = cx.unwatched();
            if const { BODY & body::WALKS != 0 && !W::SPARSE } && !cx.task().irregular.get() {
                // SAFETY: a body reaches only the fields that `capture` has seen with this task.
                let cx = unsafe { W::contiguous(&cx) };
                sweep_run::<W, D, P>(&cx, &run, row, (&mut partials, &mut drain), &body);
            } else {
                sweep_run::<W, D, P>(&cx, &run, row, (&mut partials, &mut drain), &body);
            }
        } else if const { has_central_copy::<BODY, W, D>() } && is_central && run.lanes == all {
            // SAFETY: a body reaches only the fields that `capture` and `reach` have seen with this task and part.
            unsafe { central_run::<BODY, W, D, P>(cx, &run, row, (&mut partials, &mut drain), &body) };
        } else {
            let cx = W::with_lanes(cx, run.lanes);
            sweep_run::<W, D, P>(&cx, &run, row, (&mut partials, &mut drain), &body);
            partials.keep(&cx, &start);
        }
        partials.flush::<W>(cx, drain.totals);
    }
}

/// The loop that does the work. Its mask does not change, so one copy of the body serves every run.
#[inline(always)]
fn sweep_run<W: Width, D: Domain, P>(
    cx: &W::Mode,
    run: &Run,
    (mut outer, down, last): ([i32; 6], i32, Axis),
    (partials, drain): (&mut P, &mut BlockTotals<'_, W>),
    body: &impl Fn(&W::Mode, &V<D::Item, W::Mode>, &mut P, &mut BlockTotals<'_, W>),
) {
    let counter = |value: i64| <D::Counter as Prim>::decode(value as u64);
    let step = if D::DENSE { 1 } else { last.step };
    let (mut cx, mut row) = (*cx, 0);
    loop {
        let (mut first, mut done) = (counter(last.at(run.start)), 0);
        loop {
            let index = if const { D::DENSE } {
                W::count_from(&cx, first)
            } else {
                let offsets = W::count_from(&cx, counter(0));
                let offsets = cx.op::<{ op::WRAPPING_MUL }, _>(offsets, cx.splat(counter(step)), "");
                cx.op::<{ op::WRAPPING_ADD }, _>(offsets, cx.splat(first), "")
            };
            let item = D::item(
                &cx,
                #[inline(always)]
                |k| cx.splat(outer[k]),
                index,
            );
            W::set_iteration(&mut cx, run.number + row * run.steps + done);
            (*body)(&cx, &item, partials, drain);
            first = Prim::apply::<{ op::ADD }>(first, counter(step.wrapping_mul(W::Mode::LANES as i64))).0;
            done += 1;
            if done == run.steps {
                break;
            }
        }
        row += 1;
        if const { D::RANK < 2 } || row == run.rows {
            break;
        }
        let along = &mut outer[D::RANK.saturating_sub(2)];
        *along = along.wrapping_add(down);
    }
}

/// The same with all lanes on, in a row whose indices are within [`CENTRE`]. LLVM then knows that `j + 1` cannot wrap, and drops
/// the 32-bit arithmetic from addresses.
///
/// If the body `REPEATS`, a step that would reach beyond the row moves back inside it, and overlaps its neighbour.
///
/// # Safety
/// No view that the body uses is strided, and each has the cells that its reach claims for this row.
#[inline(always)]
unsafe fn central_run<const BODY: u8, W: Width, D: Domain, P>(
    cx: &W::Mode,
    run: &Run,
    (mut outer, down, last): ([i32; 6], i32, Axis),
    (partials, drain): (&mut P, &mut BlockTotals<'_, W>),
    body: &impl Fn(&W::Mode, &V<D::Item, W::Mode>, &mut P, &mut BlockTotals<'_, W>),
) {
    let lanes = W::Mode::LANES as i64;
    let (start, top) = (last.at(run.start), last.at(last.count) - lanes);
    let end = start + run.steps as i64 * lanes;
    for _ in 0..if const { D::RANK < 2 } { 1 } else { run.rows } {
        let (mut due, mut first) = (start, start.max(last.first));
        loop {
            first = if const { BODY & body::REPEATS != 0 } { first.min(top) } else { due };
            // SAFETY: all of the step's lanes are within the row, whose indices are central. The caller vouches for the views.
            let cx = unsafe {
                std::hint::assert_unchecked(-CENTRE < first as i32 && (first as i32) < CENTRE);
                W::central(cx, first as isize, (first - due) as i32)
            };
            let index = W::count_from(&cx, <D::Counter as Prim>::decode(first as u64));
            let item = D::item(
                &cx,
                #[inline(always)]
                |k| cx.splat(outer[k]),
                index,
            );
            (*body)(&cx, &item, partials, drain);
            due += lanes;
            first = due;
            if due == end {
                break;
            }
        }
        let along = &mut outer[D::RANK.saturating_sub(2)];
        *along = along.wrapping_add(down);
    }
}
