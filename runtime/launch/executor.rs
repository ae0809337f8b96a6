//! The seam between a kernel's stages and a device, and the CPU's side of it.
//!
//! A kernel's whole body is generic over an [`Executor`]. Its serial stages run in one mode and its parallel
//! loops in another, and every local that crosses from one to the other goes through a method here.

use std::marker::PhantomData;

use super::blocks::{self, Block};
use super::cost::Cost;
use super::plan::Plan;
use super::reduce::{BlockTotals, Drain, Partials, STEPS_PER_PARTIAL, Totals};
use super::space::{Cursor, Domain, Run, Steps};
use super::task::Task;
use crate::device::Engine;
use crate::mode::{Findings, Lanes, Mode, One, Permission, Site, Survey, Symbol};
use crate::simd::Isa;
#[cfg(target_arch = "x86_64")]
use crate::simd::{Avx2, Avx512};
use crate::value::{Element, Integer, Prim, V, Value, op, spread};

/// More iterations than any machine will finish. The limit keeps the counting of steps from overflowing.
const MAX_ITERATIONS: u64 = 1 << 62;

pub trait Executor: Copy {
    type Serial: Mode;
    type Parallel: Mode;
    /// The part of a loop over `D` that one thread takes at once.
    type Part<'a, D: Domain>;
    type Drain<'a>: Drain<Self::Parallel>;

    /// A local from before a parallel loop, as the loop sees it, with what the loop may do to its fields.
    fn capture<T: Value + ?Sized, M: Mode>(
        cx: &M,
        local: &V<T, Self::Serial>,
        permission: Permission,
    ) -> V<T, M>;

    /// Finds out how a loop uses its writable fields, and faults if iterations could race. Without `ALWAYS`,
    /// the macro has proved all that it takes to run the loop, and only the race detector wants to know.
    fn survey<const ALWAYS: bool, D: Domain>(
        cx: &Self::Serial,
        domain: &V<D, Self::Serial>,
        body: &dyn Fn(&Survey, &V<D::Item, Survey>),
    ) -> Option<Plan>;

    /// Runs `work` on parts of a loop that reduces into `leaves` leaves.
    fn parallel<D: Domain>(
        self,
        cx: &Self::Serial,
        parallel_loop: (&'static Cost, Site),
        domain: &V<D, Self::Serial>,
        plan: Option<Plan>,
        leaves: usize,
        work: impl Fn(&Self::Parallel, Self::Part<'_, D>) + Sync,
    ) -> Totals;

    /// Runs `body` on each iteration of a part. A `SHORT` body gets a second copy for all lanes on.
    fn sweep<const SHORT: bool, D: Domain, P: Partials<Self::Parallel>>(
        cx: &Self::Parallel,
        part: Self::Part<'_, D>,
        partials: P,
        body: impl Fn(&Self::Parallel, &V<D::Item, Self::Parallel>, &mut P, &mut Self::Drain<'_>),
    );

    /// Combines what a loop gathered for its next reduced local into that local.
    fn reduce<const OP: u8, T: Element>(
        cx: &Self::Serial,
        totals: &mut Totals,
        local: &mut V<T, Self::Serial>,
        site: Site,
    );
}

/// How many iterations the CPU takes at once.
pub trait Width: Copy + Sync {
    type Mode: Mode;
    /// Runs `work` with all lanes on and the CPU features enabled.
    fn enter(self, task: &Task, checked: bool, work: impl FnOnce(&Self::Mode));
    fn with_lanes(cx: &Self::Mode, lanes: u32) -> Self::Mode;
    fn set_iteration(_cx: &mut Self::Mode, _number: u64) {}
    /// `first`, `first + 1` and so on, across the lanes.
    fn count_from<S: Integer>(cx: &Self::Mode, first: S) -> V<S, Self::Mode>;
    /// Reduces the lanes to one value.
    fn combine<const OP: u8, S: Prim>(cx: &Self::Mode, value: V<S, Self::Mode>) -> S;
}

/// One iteration at a time, on any CPU. It also runs `checked`.
#[derive(Clone, Copy)]
pub struct Portable;

impl Width for Portable {
    type Mode = One;

    #[inline(always)]
    fn enter(self, task: &Task, checked: bool, work: impl FnOnce(&One)) {
        // SAFETY: `task` outlives the call, and nothing comes out of it.
        work(&unsafe { One::new(task, checked) });
    }

    #[inline(always)]
    fn with_lanes(cx: &One, _: u32) -> One {
        *cx
    }

    #[inline(always)]
    fn set_iteration(cx: &mut One, number: u64) {
        cx.iteration = number;
    }

    #[inline(always)]
    fn count_from<S: Integer>(_: &One, first: S) -> V<S, One> {
        S::lift(first)
    }

    #[inline(always)]
    fn combine<const OP: u8, S: Prim>(_: &One, value: V<S, One>) -> S {
        S::lower(value)
    }
}

impl<I: Isa> Width for I {
    type Mode = Lanes<I>;

    #[inline(always)]
    fn enter(self, task: &Task, _: bool, work: impl FnOnce(&Lanes<I>)) {
        // SAFETY: `task` outlives the call. `Binder` picks no lanes for a launch with a plane that is too long.
        self.body(
            #[inline(always)]
            || work(&unsafe { Lanes::new(self, task) }),
        );
    }

    #[inline(always)]
    fn with_lanes(cx: &Lanes<I>, lanes: u32) -> Lanes<I> {
        cx.with_lanes(lanes)
    }

    #[inline(always)]
    fn count_from<S: Integer>(cx: &Lanes<I>, first: S) -> V<S, Lanes<I>> {
        cx.linear(first)
    }

    #[inline(always)]
    fn combine<const OP: u8, S: Prim>(cx: &Lanes<I>, value: V<S, Lanes<I>>) -> S {
        cx.combine::<OP, S>(value)
    }
}

/// The executor that a launch's device picked.
pub enum Backend {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

impl Backend {
    #[inline]
    pub(super) fn of(engine: Engine) -> Self {
        match engine {
            #[cfg(target_arch = "x86_64")]
            Engine::Avx2 => Avx2::detect().map_or(Backend::Portable, Backend::Avx2),
            #[cfg(target_arch = "x86_64")]
            Engine::Avx512 => Avx512::detect().map_or(Backend::Portable, Backend::Avx512),
            _ => Backend::Portable,
        }
    }
}

pub struct Part<'a, D>(Block<'a>, PhantomData<D>);

impl<W: Width> Executor for W {
    type Serial = One;
    type Parallel = W::Mode;
    type Part<'a, D: Domain> = Part<'a, D>;
    type Drain<'a> = BlockTotals<'a, W>;

    #[inline(always)]
    fn capture<T: Value + ?Sized, M: Mode>(cx: &M, local: &V<T, One>, permission: Permission) -> V<T, M> {
        spread(cx, local, permission)
    }

    #[inline(always)]
    fn survey<const ALWAYS: bool, D: Domain>(
        cx: &One,
        domain: &V<D, One>,
        body: &dyn Fn(&Survey, &V<D::Item, Survey>),
    ) -> Option<Plan> {
        (ALWAYS || cx.checked()).then(|| survey::<D>(cx, domain, body))
    }

    #[inline(always)]
    fn parallel<D: Domain>(
        self,
        cx: &One,
        (cost, site): (&'static Cost, Site),
        domain: &V<D, One>,
        plan: Option<Plan>,
        leaves: usize,
        work: impl Fn(&W::Mode, Part<'_, D>) + Sync,
    ) -> Totals {
        let (space, checked) = (D::space(cx, domain), cx.checked());
        match space.iterations() {
            0 => return Totals::default(),
            MAX_ITERATIONS.. => {
                cx.task().fault(site, &"a parallel loop must have fewer than 2^62 iterations")
            }
            _ => {}
        }
        let steps = Steps::new(space, W::Mode::LANES as u64);
        blocks::run(cx.task().kernel, checked, cost, &steps, plan, leaves, &|task, block| {
            self.enter(
                task,
                checked,
                #[inline(always)]
                |cx| work(cx, Part(block, PhantomData)),
            );
        })
    }

    #[inline(always)]
    fn sweep<const SHORT: bool, D: Domain, P: Partials<W::Mode>>(
        cx: &W::Mode,
        Part(Block { steps, range, totals }, _): Part<'_, D>,
        start: P,
        body: impl Fn(&W::Mode, &V<D::Item, W::Mode>, &mut P, &mut BlockTotals<'_, W>),
    ) {
        let lanes = W::Mode::LANES as u64;
        let all = u32::MAX >> (32 - lanes);
        let (mut cursor, mut drain) = (Cursor::new(steps, range), BlockTotals::new(totals));
        while let Some(run) = cursor.next(D::RANK, lanes, if P::ANY { STEPS_PER_PARTIAL } else { u64::MAX }) {
            let mut partials = start;
            let mut outer = [0; 6];
            for k in 1..D::RANK {
                outer[k - 1] = steps.space.axes[k - 1].at(cursor.row[k - 1]) as i32;
            }
            let row = (outer, steps.space.axes[D::RANK.saturating_sub(1)]);
            if const { W::Mode::LANES == 1 && !cfg!(debug_assertions) } && !cx.checked() {
                // A copy of the loop in which the checks of `checked` are known to be off.
                sweep_run::<W, D, P>(&cx.unchecked(), &run, row, (&mut partials, &mut drain), &body);
            } else if const { SHORT && W::Mode::LANES > 1 } && run.lanes == all {
                sweep_run::<W, D, P>(cx, &run, row, (&mut partials, &mut drain), &body);
            } else {
                let cx = W::with_lanes(cx, run.lanes);
                sweep_run::<W, D, P>(&cx, &run, row, (&mut partials, &mut drain), &body);
                partials.keep(&cx, &start);
            }
            partials.flush::<W>(cx, drain.totals);
        }
    }

    #[inline(always)]
    fn reduce<const OP: u8, T: Element>(cx: &One, totals: &mut Totals, local: &mut V<T, One>, site: Site) {
        totals.finish::<OP, T>(cx, local, site);
    }
}

/// The loop that does the work. Its mask does not change, so one copy of the body serves every run.
#[inline(always)]
fn sweep_run<W: Width, D: Domain, P>(
    cx: &W::Mode,
    run: &Run,
    (outer, last): ([i32; 6], super::Axis),
    (partials, drain): (&mut P, &mut BlockTotals<'_, W>),
    body: &impl Fn(&W::Mode, &V<D::Item, W::Mode>, &mut P, &mut BlockTotals<'_, W>),
) {
    let counter = |value: i64| <D::Counter as Prim>::decode(value as u64);
    let step = if D::DENSE { 1 } else { last.step };
    let (mut first, mut cx, mut done) = (counter(last.at(run.start)), *cx, 0);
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
        W::set_iteration(&mut cx, run.number + done);
        (*body)(&cx, &item, partials, drain);
        first = Prim::apply::<{ op::ADD }>(first, counter(step.wrapping_mul(W::Mode::LANES as i64))).0;
        done += 1;
        if done == run.steps {
            break;
        }
    }
}

#[inline(never)]
fn survey<D: Domain>(cx: &One, domain: &V<D, One>, body: &dyn Fn(&Survey, &V<D::Item, Survey>)) -> Plan {
    let (task, space, findings) = (cx.task(), D::space(cx, domain), Findings::default());
    // SAFETY: `task` and `findings` outlive `cx`, and nothing comes out of `body`.
    let cx = unsafe { Survey::new(task, &findings) };
    // Indices are `i32`, so a wider counter names iterations only while it stays distinct in 32 bits.
    let span = space.last().step.unsigned_abs().saturating_mul(space.last().count);
    let distinct = size_of::<D::Counter>() <= 4 || span <= 1 << 32;
    let last = if distinct { Symbol::Axis(D::RANK.saturating_sub(1)) } else { Symbol::Unknown };
    let item = D::item(&cx, |k| V::new(Symbol::Axis(k)), Prim::wrap(last));
    Plan::new(task, &space, &findings, &|| body(&cx, &item))
}
