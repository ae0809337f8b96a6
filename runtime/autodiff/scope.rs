//! Which tapes and forward-mode scopes are open, and which of them this thread works for.

use std::cell::{Cell, RefCell, RefMut};
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::journal::Journal;
use crate::error::{Error, or_panic};
use crate::gpu::{Gpu, Queue};

pub(super) type Site = &'static Location<'static>;

// Relaxed order is enough for both: a scope matters to another thread only through data that was handed over,
// and handing it over synchronises.
static OPEN: AtomicUsize = AtomicUsize::new(0);
/// Counts the scopes that have started.
static CLOCK: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static CURRENT: Cell<Option<Rc<Context>>> = const { Cell::new(None) };
}

/// Whether any thread is recording or in forward mode.
#[inline(always)]
pub(crate) fn is_open() -> bool {
    OPEN.load(Relaxed) != 0
}

/// At least the `start` of every scope so far, and less than that of any later one.
pub(super) fn now() -> u64 {
    CLOCK.load(Relaxed)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Reverse,
    Forward,
}

/// One recording, or one call of `forward_mode`, as every thread may see it.
pub(super) struct Scope {
    pub direction: Direction,
    pub start: u64,
    pub site: Site,
    open: AtomicBool,
    /// Whether tracked data has passed between ranks. All of them learn that together.
    spans_ranks: AtomicBool,
    failure: OnceLock<Error>,
    /// Tracked data went to the host, which is a failure as soon as anything more is recorded.
    leak: OnceLock<Error>,
}

impl Scope {
    pub fn is_open(&self) -> bool {
        self.open.load(Relaxed)
    }

    pub fn span_ranks(&self) {
        self.spans_ranks.store(true, Relaxed);
    }

    pub fn spans_ranks(&self) -> bool {
        self.spans_ranks.load(Relaxed)
    }

    /// Only the first failure is reported, since the later ones tend to follow from it.
    pub fn fail(&self, error: Error) {
        self.failure.get_or_init(|| error);
    }

    pub fn lose(&self, site: Site, reason: String) {
        self.fail(Error::DerivativeLost { reason, site });
    }

    pub fn leak(&self, site: Site, reason: impl FnOnce() -> String) {
        self.leak.get_or_init(|| Error::DerivativeLost { reason: reason(), site });
    }

    /// Something more is being recorded.
    pub fn proceed(&self) {
        if let Some(leak) = self.leak.get() {
            self.fail(leak.clone());
        }
    }

    pub fn status(&self) -> Result<(), Error> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn noun(&self) -> &'static str {
        match self.direction {
            Direction::Reverse => "tape",
            Direction::Forward => "`forward_mode`",
        }
    }
}

/// Keeps a scope open.
pub(super) struct Opened(pub Arc<Scope>);

impl Opened {
    pub fn new(direction: Direction, site: Site) -> Self {
        OPEN.fetch_add(1, Relaxed);
        let (start, open) = (CLOCK.fetch_add(1, Relaxed) + 1, AtomicBool::new(true));
        Opened(Arc::new(Scope {
            direction,
            start,
            site,
            open,
            spans_ranks: AtomicBool::new(false),
            failure: OnceLock::new(),
            leak: OnceLock::new(),
        }))
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.0.open.store(false, Relaxed);
        OPEN.fetch_sub(1, Relaxed);
    }
}

/// What a thread is inside of.
#[derive(Clone, Default)]
pub(super) struct Context {
    pub tape: Option<(Arc<Scope>, Rc<RefCell<Journal>>)>,
    pub forward: Option<Arc<Scope>>,
    /// Every scope on this thread's stack. The outer ones see what happens here as another thread's work.
    pub enclosing: Vec<Arc<Scope>>,
    /// Inside `no_grad`, with no scope opened since.
    pub paused: bool,
    /// When the innermost `no_grad` began.
    paused_at: u64,
}

impl Context {
    pub fn current() -> Rc<Context> {
        let context = replace(None);
        replace(context.clone());
        context.unwrap_or_default()
    }

    /// Runs `work` inside this context.
    pub fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        let _outer = Restore(replace(Some(Rc::new(self))));
        work()
    }

    /// The context for the inside of a new scope, which has a journal if it is a tape.
    pub fn inside(&self, scope: &Arc<Scope>, journal: Option<Rc<RefCell<Journal>>>) -> Context {
        let forward = match journal {
            Some(_) => self.forward.clone().filter(|_| !self.paused),
            None => Some(scope.clone()),
        };
        let enclosing = self.enclosing.iter().chain([scope]).cloned().collect();
        let tape = journal.map(|journal| (scope.clone(), journal));
        Context { tape, forward, enclosing, paused: false, paused_at: self.paused_at }
    }

    pub fn scope(&self, direction: Direction) -> Option<&Arc<Scope>> {
        match direction {
            Direction::Reverse => self.tape.as_ref().map(|tape| &tape.0),
            Direction::Forward => self.forward.as_ref(),
        }
    }

    pub fn scopes(&self) -> impl Iterator<Item = &Arc<Scope>> {
        [Direction::Reverse, Direction::Forward].into_iter().filter_map(|direction| self.scope(direction))
    }

    /// `None` also once the tape has failed, since nothing more is worth keeping.
    pub fn journal(&self) -> Option<RefMut<'_, Journal>> {
        self.tape.as_ref().filter(|tape| tape.0.failure.get().is_none()).map(|tape| tape.1.borrow_mut())
    }

    /// Whether a `no_grad` has said that this scope need not follow what is read here.
    pub fn excuses(&self, scope: &Scope) -> bool {
        self.paused || scope.start <= self.paused_at
    }

    /// Floats are being written.
    pub fn proceed(&self) {
        if !self.paused {
            self.scopes().for_each(|scope| scope.proceed());
        }
    }
}

fn replace(context: Option<Rc<Context>>) -> Option<Rc<Context>> {
    CURRENT.try_with(|current| current.replace(context)).unwrap_or_default()
}

struct Restore(Option<Rc<Context>>);

impl Drop for Restore {
    fn drop(&mut self) {
        replace(self.0.take());
    }
}

/// Runs a launch with the thread's context out of its slot, because rayon may run someone else's job here while
/// the launch waits.
pub(crate) fn unattended<R>(work: impl FnOnce() -> R) -> R {
    let _context = Restore(replace(None));
    work()
}

/// Runs `work` without derivatives, on purpose.
///
/// Inside, the host may read tracked fields and any kernel may run on them. The cells that are written become
/// constants, and a field's other cells keep their derivatives. A clone made inside is constant too.
///
/// ```
/// use fieldloom::prelude::*;
///
/// #[kernel(grad)]
/// fn multiply(a: &Field<f32, 0>, b: &Field<f32, 0>, product: &mut Field<f32, 0>) {
///     product[[]] = a[[]] * b[[]];
/// }
///
/// let (x, mut loss) = (Field::scalar(3.0f32).with_grad(), Field::scalar(0.0));
/// let tape = Tape::record(|| multiply(&x, &no_grad(|| x.clone()), &mut loss));
/// tape.backward(&loss)?;
/// assert_eq!((loss.get([]), x.grad().get([])), (9.0, 3.0));
/// # Ok::<(), fieldloom::Error>(())
/// ```
pub fn no_grad<R>(work: impl FnOnce() -> R) -> R {
    Context { paused: true, paused_at: now(), ..Context::clone(&Context::current()) }.enter(work)
}

/// This thread has heard of a fault on a GPU, so what its open scopes have recorded is unknown.
pub(crate) fn fail_open_scopes(fault: &Error) {
    if is_open() {
        Context::current().enclosing.iter().for_each(|scope| scope.fail(fault.clone()));
    }
}

/// Runs the body of a scope. A launch in it that faults on a GPU panics here at the latest, as it would on the CPU.
#[track_caller]
pub(super) fn to_the_end<R>(context: Context, work: impl FnOnce() -> R) -> R {
    let (result, outcome) = context.enter(|| (work(), Gpu::any_is_open().then(Queue::settle_faults)));
    or_panic(outcome.transpose());
    result
}
