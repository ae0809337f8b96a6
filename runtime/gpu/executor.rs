//! A GPU as an [`Executor`].
//!
//! Only parallel loops go to the device. The stages between them run on the host, which is faster at serial work, and
//! reach cells through the fields' mirrors.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use super::Queue;
use super::interpret::Interpreter;
use super::ir::{Id, Kind, Ty};
use super::launch::{Launch, Reduced};
use super::lower::Grid;
use super::recorder::Recorder;
use super::staging::{Cache, Staging};
use super::usage::usages;
use crate::error::Error;
use crate::launch::profile::Probe;
use crate::launch::{
    Cost, Domain, Drain, Executor, Partials, Plan, Role, Space, SurveyBody, Task, Totals, Visit, cpu,
};
use crate::mode::staged::each_register;
use crate::mode::{Census, Dual, Mode, One, Permission, Site, Staged, plain};
use crate::value::{Prim, V, Value, op, spread};

/// A mode that stages.
pub trait Stage: Mode {
    type Serial: Mode<Plain = One>;
    fn of(cx: Staged) -> Self;
}

impl Stage for Staged {
    type Serial = One;

    #[inline(always)]
    fn of(cx: Staged) -> Self {
        cx
    }
}

impl Stage for Dual<Staged> {
    type Serial = Dual<One>;

    #[inline(always)]
    fn of(cx: Staged) -> Self {
        Dual(cx)
    }
}

#[derive(Clone, Copy)]
pub struct OnGpu<M>(PhantomData<M>);

impl<M> OnGpu<M> {
    pub const NEW: Self = OnGpu(PhantomData);
}

/// The lengths of the key and the words when the body began, or the staging that made it needless.
type Start = Result<(usize, usize), Arc<Staging>>;

/// One attempt to stage a loop.
pub struct Attempt<'a> {
    cache: &'a Cache,
    the_loop: TypeId,
    space: &'a Space,
    visit: Option<&'a Visit>,
    is_dense: bool,
    start: &'a Cell<Option<Start>>,
}

impl Attempt<'_> {
    /// Gives the body's context and the index of the iteration along each axis, unless the body has been staged before.
    #[inline(never)]
    pub(super) fn begin(&self, cx: &Staged, last: Ty) -> Option<(Staged, Vec<Id>)> {
        let (mut recorder, axes) = (cx.recorder(), self.space.axes());
        let (counter, mut lines) =
            (Grid::counter(self.space.iterations()), [[Id::NONE; 2]; super::recorder::MAX_RANK]);
        recorder.depend_on(counter.bits());
        for (k, axis) in axes.iter().enumerate() {
            let (ty, is_dense) = if k + 1 == axes.len() { (last, self.is_dense) } else { (Ty::I32, false) };
            let step = if is_dense { 1 } else { ty.encode(axis.step as u64) };
            lines[k] = [recorder.parameter(ty, ty.encode(axis.first as u64)), recorder.usually(ty, 1, step)];
            recorder.counts[k] = axis.count;
        }
        recorder.depend_on(self.visit.is_some().into());
        let visit = self.visit.map(|visit| recorder.admit_visit(visit));
        let start = self
            .cache
            .find(self.the_loop, &recorder)
            .map_or(Ok((recorder.key.len(), recorder.words.len())), Err);
        let is_new = start.is_ok();
        self.start.set(Some(start));
        let index = |(k, [first, step]): (usize, [Id; 2])| {
            let program = &mut recorder.program;
            let along = program.pure(Kind::Counter(k as u8), counter, &[]);
            let along = program.pure(Kind::Convert, program[first].ty, &[along]);
            let along = program.op(op::MUL, along, step);
            program.op(op::ADD, first, along)
        };
        let mut index: Vec<_> =
            is_new.then(|| lines.into_iter().take(axes.len()).enumerate().map(index).collect())?;
        if let Some(visit) = visit {
            index = visit.enter(&mut recorder, [index[0], index[1]]);
        }
        Some((cx.moved_to(recorder.program.at), index))
    }
}

/// Hands each addition in an inner loop to the thread's total at once.
pub struct AtOnce;

impl<M: Mode> Drain<M> for AtOnce {
    #[inline(never)]
    fn added<T: Value>(&mut self, cx: &M, _: &mut u64, mut leaf: usize, partial: &mut V<T, M>) {
        each_register(partial, &mut |id| reduce(cx.staged(), &mut leaf, op::ADD, *id));
        *partial = T::blank(cx);
    }
}

fn reduce(cx: &Staged, leaf: &mut usize, code: u8, value: Id) {
    let mut recorder = cx.recorder();
    let (ty, code) = (recorder.program[value].ty, if code == op::SUB { op::ADD } else { code });
    let adds_nothing = code == op::ADD && recorder.program.value(value) == Some(0);
    if ty != Ty::BOOL && !adds_nothing {
        recorder.program.effect(Kind::Reduce(*leaf as u32, code), ty, &[value]);
    }
    *leaf += 1;
}

impl<M: Stage> Executor for OnGpu<M> {
    type Serial = M::Serial;
    type Parallel = M;
    type Part<'a, D: Domain> = &'a Attempt<'a>;
    type Drain<'a> = AtOnce;

    #[inline]
    fn capture<T: Value + ?Sized, N: Mode>(
        cx: &N,
        local: &V<T, M::Serial>,
        permission: Permission,
    ) -> V<T, N> {
        if matches!(permission, Permission::Write | Permission::Shared) {
            Census::of(local).check_writable(cx.task());
        }
        spread(cx, local, permission)
    }

    #[inline]
    fn survey<D: Domain>(
        role: Role,
        always: bool,
        cx: &M::Serial,
        domain: &V<D, M::Serial>,
        body: SurveyBody<'_, D>,
    ) -> Option<Plan> {
        (always || cx.task().is_traced())
            .then(|| cpu::survey::<D>(role, cx.plain(), &plain(cx, domain), body))
    }

    #[inline]
    fn parallel<D: Domain, F: Fn(&M, Self::Part<'_, D>) + Sync>(
        self,
        cx: &M::Serial,
        (_, site): (&'static Cost, Site),
        domain: &V<D, M::Serial>,
        plan: Option<Plan>,
        leaves: usize,
        work: F,
    ) -> Totals {
        let space = D::space(cx.plain(), &plain(cx, domain));
        let visit = D::visit(cx.plain(), &plain(cx, domain));
        let space = visit.as_ref().map_or(space, Visit::space);
        let the_loop =
            Loop { site, id: typeid::of::<F>(), space, visit: visit.as_ref(), is_dense: D::DENSE, leaves };
        the_loop.run(cx.task(), plan, &|cx, attempt| work(&M::of(cx), attempt))
    }

    #[inline]
    fn sweep<const BODY: u8, D: Domain, P: Partials<M>>(
        cx: &M,
        attempt: &Attempt,
        mut partials: P,
        body: impl Fn(&M, &V<D::Item, M>, &mut P, &mut AtOnce),
    ) {
        let Some((cx, index)) = attempt.begin(cx.staged(), Ty::of::<D::Counter>()) else { return };
        let cx = &M::of(cx);
        let item = D::item(cx, |k| named(cx, index[k]), named(cx, index.last().copied().unwrap_or_default()));
        body(cx, &item, &mut partials, &mut AtOnce);
        let mut leaf = 0;
        partials.each_register(&mut |code, id| reduce(cx.staged(), &mut leaf, code, id));
    }

    #[inline]
    fn reduce<const OP: u8, T: Value>(
        cx: &M::Serial,
        totals: &mut Totals,
        local: &mut V<T, M::Serial>,
        site: Site,
    ) {
        totals.finish::<OP, T, _>(cx, local, site);
    }
}

#[inline(never)]
fn named<S: Prim, M: Mode>(cx: &M, id: Id) -> V<S, M> {
    let mut value = S::blank(cx);
    M::registers(&mut value, &mut |register| *register = id);
    value
}

pub(super) struct Loop<'a> {
    pub site: Site,
    pub id: TypeId,
    pub space: Space,
    pub visit: Option<&'a Visit>,
    pub is_dense: bool,
    pub leaves: usize,
}

pub(super) type Work<'a> = &'a dyn Fn(Staged, &Attempt);

fn is_on_host(plan: &Plan, is_ordered: bool) -> bool {
    is_ordered || plan.one_thread && plan.role != Role::Forward
}

impl Loop<'_> {
    fn run(&self, task: &Task, plan: Option<Plan>, work: Work) -> Totals {
        if !self.space.has_iterations(task, self.site) {
            return Totals::default();
        }
        let plan = plan.unwrap_or_default();
        if let Some(probe) = task.dry_run() {
            return self.inspect(task, probe, &plan, work);
        }
        let is_ordered = task.trace.is_some_and(|trace| trace.is_ordered(&plan));
        let totals = match plan.role {
            Role::Rehearsal if !is_ordered => Totals::default(),
            _ => self.launch(task, &plan, is_ordered, work),
        };
        task.probe.inspect(|probe| probe.ran(&totals, is_on_host(&plan, is_ordered)));
        totals
    }

    /// Stages the loop for a profile, whatever device it has run on.
    fn inspect(&self, task: &Task, probe: &Probe, plan: &Plan, work: Work) -> Totals {
        static CACHE: LazyLock<Cache> = LazyLock::new(Cache::default);
        let (staging, recorder) = self
            .stage_as_planned(task, &CACHE, plan, work)
            .unwrap_or_else(|reason| task.fault(self.site, &reason));
        probe.staged(self.site, plan, self.space.iterations(), &usages(&staging, &recorder))
    }

    fn stage_as_planned(
        &self,
        task: &Task,
        cache: &Cache,
        plan: &Plan,
        work: Work,
    ) -> Result<(Arc<Staging>, Recorder), String> {
        task.trace.inspect(|trace| drop(trace.discarded.replace(plan.discarded.clone())));
        let staged = self.stage(task, cache, work);
        task.trace.inspect(|trace| drop(trace.discarded.take()));
        staged
    }

    fn launch(&self, task: &Task, plan: &Plan, is_ordered: bool, work: Work) -> Totals {
        let gpu = task.gpu.expect("a launch on a GPU has one");
        let (trace, mut totals) = (task.trace, Totals::of_one_block(self.leaves));
        let staged = self.stage_as_planned(task, &gpu.cache, plan, work).map_err(|reason| gpu.error(reason));
        let outcome = staged.and_then(|(staging, recorder)| {
            let mut take = |(leaf, code, ty, bits): Reduced| totals.take_bits(leaf as usize, code, ty, bits);
            if is_on_host(plan, is_ordered) {
                let (mut interpreter, iterations) =
                    (Interpreter::new(task, &staging, &recorder, &mut take), self.space.iterations());
                match trace.filter(|_| is_ordered) {
                    Some(trace) => trace.in_order(plan.role, iterations, |n| interpreter.run(n)),
                    None => (0..iterations).for_each(|n| interpreter.run(n)),
                }
                return Ok(());
            }
            let sharing = (0..recorder.seats.len()).map(|seat| plan.sharing(recorder.base(seat))).collect();
            let launch = Launch { queue: &Queue::current(gpu)?, staging: &staging, recorder: &recorder };
            launch.run(sharing)?.into_iter().for_each(take);
            Ok(())
        });
        match outcome {
            Ok(()) => totals,
            Err(Error::Fault { message }) => task.raise(message),
            Err(error) => task.fault(self.site, &error),
        }
    }

    pub fn stage(&self, task: &Task, cache: &Cache, work: Work) -> Result<(Arc<Staging>, Recorder), String> {
        let mut unknown = None;
        for specialised in [false, true] {
            let (recorder, start) = (RefCell::new(Recorder::new(specialised)), Cell::new(None));
            recorder.borrow_mut().depend_on(
                u64::from(specialised) + 2 * u64::from(task.is_quiet()) + 4 * u64::from(task.is_traced()),
            );
            let attempt = Attempt {
                cache,
                the_loop: self.id,
                space: &self.space,
                visit: self.visit,
                is_dense: self.is_dense,
                start: &start,
            };
            // SAFETY: both outlive the call, and nothing comes out of it.
            work(unsafe { Staged::new(task, &recorder) }, &attempt);
            let mut recorder = recorder.into_inner();
            let lengths = match start.take().expect("a loop's work sweeps") {
                Ok(lengths) => lengths,
                Err(known) => return Ok((known, recorder)),
            };
            unknown = recorder.unknown_entry;
            if unknown.is_none() {
                let is_repeatable = !recorder.peeked && lengths == (recorder.key.len(), recorder.words.len());
                let shape = (self.space.axes().len(), Grid::counter(self.space.iterations()));
                let staging =
                    Staging::new(&mut recorder, task.kernel.unwrap_or("fieldloom"), shape, is_repeatable);
                return Ok((cache.keep(self.id, staging), recorder));
            }
        }
        let (site, list) = unknown.copied().unwrap_or_default();
        Err(format!(
            "the index into the list `{list}` at {site} must be known at launch, from the kernel's arguments and the \
             counters of `for` loops; read it before the parallel loop, or stack the fields into one of higher rank"
        ))
    }
}
