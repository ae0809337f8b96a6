//! A launch that a tape or a profile attends, and that a tape keeps, to run it backward or again.

use std::any::Any;
use std::marker::PhantomData;
use std::panic::Location;

use super::profile::{self, Launch, Probe, Stopwatch};
use super::program::{Abilities, Program, Run, Way};
use super::task::{Task, report_faults};
use super::trace::Trace;
use super::width::Backend;
use crate::device::Engine;
use crate::field::Need;
use crate::mode::{One, Permission, Rebinder};
use crate::value::{Element, V, Value};

/// Which of a kernel's bodies to run.
#[derive(Clone, Copy, Default)]
pub struct Variant {
    pub back: bool,
    pub dual: bool,
}

/// A kernel's arguments, as `(first, (second, ()))`.
pub trait Arguments: Copy {
    fn rebind(&self, rebinder: &mut Rebinder) -> Self;
}

impl Arguments for () {
    fn rebind(&self, _: &mut Rebinder) {}
}

impl<T: Value + ?Sized, Rest: Arguments> Arguments for (V<T, One>, Rest) {
    fn rebind(&self, rebinder: &mut Rebinder) -> Self {
        (rebinder.copy(&self.0), self.1.rebind(rebinder))
    }
}

pub type Stages<A, R> = fn(Backend, &One, Variant, &A) -> V<R, One>;

pub(super) type Kernel<'a> = &'a mut dyn FnMut(Backend, &One, Variant);

/// Runs a kernel that may be traced or profiled. It may be called a second time, for a dry run.
#[track_caller]
pub(super) fn attended(mut launch: Launch, kernel: Kernel) {
    if let Some(run) = launch.run {
        launch.engine = prepare(launch.abilities, launch.engine, run);
    }
    let backend = Backend::of(launch.engine);
    if !profile::is_wanted(launch.abilities) {
        return report_faults(|| enter(launch, backend, None, kernel));
    }
    let (probe, stopwatch) = (Probe::new(launch.engine), Stopwatch::start(launch));
    report_faults(|| enter(launch, backend, Some(&probe), kernel));
    let unobserved = launch.run.map(|run| Run { observer: None, ..*run });
    let dry = Launch { run: unobserved.as_ref(), ..launch };
    stopwatch.stop(&probe, &mut || enter(dry, Backend::Gpu, Some(&probe), kernel));
}

fn enter(
    Launch { abilities, engine, run, has_sparse, .. }: Launch,
    backend: Backend,
    probe: Option<&Probe>,
    kernel: Kernel,
) {
    let (name, trace) =
        ((!abilities.is_func).then_some(abilities.name), run.map(|run| Trace::new(run, abilities)));
    let task = trace.as_ref().map_or(Task::new(name), |trace| Task::traced(name, trace));
    let is_followed = task.is_followed || probe.is_some();
    let task = Task { gpu: engine.gpu(), probe, is_followed, has_sparse, ..task };
    // SAFETY: `task` lives until the kernel has returned, and only elements come out of it.
    let cx = unsafe { One::new(&task, engine == Engine::Checked) };
    let variant = run.map(|run| Variant { back: run.way == Way::Backward, dual: run.dual });
    kernel(backend, &cx, variant.unwrap_or_default());
}

/// Picks the engine for a traced run, and brings its fields there.
#[track_caller]
fn prepare(abilities: &Abilities, engine: Engine, run: &Run) -> Engine {
    // Only scalar code reports each cell. Every run of one launch must round alike, or a branch could flip.
    let engine = match (abilities.shared || run.way == Way::Exact, run.dual) {
        (true, _) => engine.min(Engine::Portable),
        (_, true) if engine == Engine::Avx512 => Engine::Avx2,
        _ => engine,
    };
    for field in run.fields.iter().filter(|_| engine.gpu().is_none()) {
        let need = if field.writable { Need::Change } else { Need::Read };
        [field.value].iter().chain(&field.tangent).for_each(|at| at.any_on_host(need));
        field.gradient.iter().chain(&field.gradient_tangent).for_each(|at| at.any_on_host(Need::Change));
    }
    engine
}

struct Saved<A, R: Element> {
    abilities: &'static Abilities,
    engine: Engine,
    site: &'static Location<'static>,
    has_parts: bool,
    /// Their views have no storage.
    arguments: A,
    _lists: Vec<Box<dyn Any>>,
    stages: Stages<A, R>,
    result: PhantomData<R>,
}

// SAFETY: the arguments are plain data, apart from pointers into `_lists`, which never change.
unsafe impl<A, R: Element> Send for Saved<A, R> {}
// SAFETY: as for `Send`.
unsafe impl<A, R: Element> Sync for Saved<A, R> {}

pub(super) fn program<A: Arguments, R: Element>(
    abilities: &'static Abilities,
    engine: Engine,
    (site, has_parts): (&'static Location<'static>, bool),
    arguments: &A,
    stages: Stages<A, R>,
) -> Box<dyn Program> {
    let mut rebinder = Rebinder { fields: &[], permission: Permission::Write, lists: Vec::new() };
    let arguments = arguments.rebind(&mut rebinder);
    let saved: Box<dyn Program + '_> = Box::new(Saved {
        abilities,
        engine,
        site,
        has_parts,
        arguments,
        _lists: rebinder.lists,
        stages,
        result: PhantomData,
    });
    // SAFETY: the arguments' types may name lifetimes, but as values of a kernel they hold no reference.
    unsafe { std::mem::transmute::<Box<dyn Program + '_>, Box<dyn Program>>(saved) }
}

impl<A: Arguments, R: Element> Program for Saved<A, R> {
    unsafe fn run(&self, run: &Run) {
        let permission = if run.way == Way::Backward { Permission::Replay } else { Permission::Write };
        let mut rebinder = Rebinder { fields: run.fields, permission, lists: Vec::new() };
        let arguments = self.arguments.rebind(&mut rebinder);
        let has_sparse = run.fields.iter().any(|field| field.value.blocks().is_some());
        let launch = Launch {
            abilities: self.abilities,
            engine: self.engine,
            site: self.site,
            run: Some(run),
            has_sparse,
        };
        attended(launch, &mut |backend, cx, variant| {
            (self.stages)(backend, cx, variant, &arguments);
        });
    }

    fn has_parts(&self) -> bool {
        self.has_parts
    }
}
