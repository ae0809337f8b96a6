//! Shares the blocks of one launch between the calling thread and rayon's.
//!
//! Entering rayon from outside takes about 20 us, so the caller works too, and posts the launch on a board
//! that helper tasks keep watching for a while. Each calling thread has its own board. A thread always
//! spawns into the same pool, so helpers only ever serve launches of their own pool.
//!
//! 1. A helper touches a job only while it is counted in the board's state, which it can join only while
//!    the launch is open. The caller closes the launch and waits for that count to reach zero.
//! 2. The caller can finish every block alone, so it never waits for a helper that has not arrived.
//! 3. A seat has at most one helper task, queued or running, which bounds both threads and memory.
//! 4. A thread that is running blocks starts no others, so a block may wait for earlier ones.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, ptr, thread};

use super::cost::Order;

#[cfg(test)]
mod tests;

/// How long a helper waits for the next launch: several times the cost of waking it again.
pub(super) const LINGER: Duration = Duration::from_micros(100);
/// How long a wait spins before it offers the core to other threads, one of which may be the awaited one.
const SPIN: Duration = Duration::from_micros(20);
/// How long a helper serves launches before it lets the pool's other work have its thread.
const TURN: Duration = Duration::from_millis(1);
/// How many helpers each participant wakes. Waking is a system call, so it spreads as a tree.
const FAN_OUT: usize = 2;
/// A claim takes this fraction of what is left of a share, so that uneven blocks still balance.
const CLAIM_DIVISOR: usize = 4;

pub(super) type Work<'a> = &'a (dyn Fn(Range<usize>) + Sync);

/// How to share a launch.
pub(super) struct Plan {
    pub blocks: Range<usize>,
    pub order: Order,
    /// The most threads that are worth using, the caller included.
    pub threads: usize,
    /// The fewest blocks that are worth a claim of their own, under [`Order::Any`].
    pub grain: usize,
}

/// What a thread is doing further up its stack.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Free,
    /// A helper is letting another of the pool's jobs run.
    Yielding,
    Working,
}

thread_local! {
    static BOARD: RefCell<Option<Arc<Board>>> = const { RefCell::new(None) };
    static ROLE: Cell<Role> = const { Cell::new(Role::Free) };
}

/// Returns whether a launch from this thread would find helpers without waking any. Does not start rayon.
pub(super) fn is_awake() -> bool {
    let awake = |board: &Arc<Board>| board.seats.iter().any(|seat| seat.load(Relaxed));
    BOARD.try_with(|board| board.borrow().as_ref().is_some_and(awake)).unwrap_or(false)
}

/// Runs every block of `plan` once, and returns the time that took, summed over the threads.
///
/// A panic in `work` stops further claims. Once the running ranges have ended, the panic of the lowest one
/// resumes here.
pub(super) fn share(plan: Plan, work: Work<'_>) -> Duration {
    let threads = plan.threads.min(plan.blocks.len()).min(rayon::current_num_threads()).min(State::MAX_SEATS);
    let board = if threads > 1 && ROLE.get() != Role::Working { Board::of_this_thread() } else { None };
    let Some(board) = board else {
        let start = Instant::now();
        work(plan.blocks);
        return start.elapsed();
    };

    let job = Job::new(Plan { threads, ..plan }, &board.cursors, work);
    {
        let _open = board.open(&job);
        board.hire(threads);
        job.take_part(0);
    }
    job.finish()
}

/// Keeps a value clear of its neighbours' cache lines, which are fetched in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// One launch. It lives on the caller's stack.
struct Job<'a> {
    plan: Plan,
    work: Work<'a>,
    /// The first unclaimed block of each share.
    cursors: &'a [Padded<AtomicUsize>],
    busy_ns: Padded<AtomicU64>,
    stopped: AtomicBool,
    /// Each with the first block of the range that raised it.
    panics: Mutex<Vec<(usize, Box<dyn Any + Send>)>>,
}

impl<'a> Job<'a> {
    fn new(plan: Plan, cursors: &'a [Padded<AtomicUsize>], work: Work<'a>) -> Self {
        let shares = match plan.order {
            Order::Any => plan.threads,
            Order::Ascending => 1,
        };
        let job = Self {
            plan,
            work,
            cursors: &cursors[..shares],
            busy_ns: Padded::default(),
            stopped: AtomicBool::new(false),
            panics: Mutex::default(),
        };
        for (share, cursor) in job.cursors.iter().enumerate() {
            cursor.0.store(job.share_start(share), Relaxed);
        }
        job
    }

    fn share_start(&self, share: usize) -> usize {
        let (blocks, shares) = (self.plan.blocks.len(), self.cursors.len());
        self.plan.blocks.start + blocks / shares * share + share.min(blocks % shares)
    }

    /// Runs the share of `seat`, whose data is likely still in this core's cache, then what is left of the
    /// others. Never unwinds.
    fn take_part(&self, seat: usize) {
        let (start, role) = (Instant::now(), ROLE.replace(Role::Working));
        let shares = self.cursors.len();
        let home = seat % shares;
        for share in (home..shares).chain(0..home) {
            let end = self.share_start(share + 1);
            while let Some(range) = self.claim(&self.cursors[share].0, end) {
                self.run(range);
            }
        }
        ROLE.set(role);
        self.busy_ns.0.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    }

    fn claim(&self, cursor: &AtomicUsize, end: usize) -> Option<Range<usize>> {
        let mut first = cursor.load(Relaxed);
        while first < end && !self.stopped.load(Relaxed) {
            let count = match self.plan.order {
                Order::Any => ((end - first) / CLAIM_DIVISOR).max(self.plan.grain).clamp(1, end - first),
                Order::Ascending => 1,
            };
            match cursor.compare_exchange_weak(first, first + count, Relaxed, Relaxed) {
                Ok(_) => return Some(first..first + count),
                Err(moved) => first = moved,
            }
        }
        None
    }

    fn run(&self, range: Range<usize>) {
        let first = range.start;
        // The panic resumes on the caller, which is who would see any broken invariant.
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| (self.work)(range))) {
            self.stopped.store(true, Relaxed);
            self.panics.lock().unwrap_or_else(PoisonError::into_inner).push((first, payload));
        }
    }

    fn finish(self) -> Duration {
        let panics = self.panics.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, payload)) = panics.into_iter().min_by_key(|(first, _)| *first) {
            panic::resume_unwind(payload);
        }
        Duration::from_nanos(self.busy_ns.0.into_inner())
    }
}

/// A board's state in one word, so that a helper checks it and joins in one step. From the top: 32 bits
/// that number the launch, 16 for the seats that it is open to (none once closed), 16 for helpers inside.
#[derive(Clone, Copy)]
struct State(u64);

impl State {
    const MAX_SEATS: usize = u16::MAX as usize;
    const SEATS_MASK: u64 = (Self::MAX_SEATS as u64) << 16;

    fn open(launch: u32, seats: usize) -> Self {
        Self(u64::from(launch) << 32 | (seats as u64) << 16)
    }

    fn launch(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn seats(self) -> usize {
        usize::from((self.0 >> 16) as u16)
    }

    fn inside(self) -> u16 {
        self.0 as u16
    }
}

/// Where one thread posts its launches.
#[repr(align(128))]
struct Board {
    state: AtomicU64,
    /// The open launch's [`Job`].
    job: AtomicPtr<()>,
    /// Whether each seat has a helper. Seat 0 is the caller's and never has.
    seats: Box<[AtomicBool]>,
    cursors: Box<[Padded<AtomicUsize>]>,
    /// The caller's index in its pool, if it is a worker.
    worker: Option<usize>,
}

/// Closes the launch when dropped, and waits for the helpers that are inside it.
struct OpenLaunch<'a>(&'a Board);

impl Board {
    /// Returns `None` only while the thread is exiting.
    fn of_this_thread() -> Option<Arc<Self>> {
        let (threads, worker) = (rayon::current_num_threads(), rayon::current_thread_index());
        let get = |slot: &RefCell<Option<Arc<Self>>>| {
            let mut slot = slot.borrow_mut();
            // `ThreadPoolBuilder::use_current_thread` can move a thread into a pool.
            slot.take_if(|board| board.worker != worker || board.seats.len() != threads);
            Arc::clone(slot.get_or_insert_with(|| Arc::new(Self::new(threads, worker))))
        };
        BOARD.try_with(get).ok()
    }

    fn new(threads: usize, worker: Option<usize>) -> Self {
        Self {
            state: AtomicU64::new(0),
            job: AtomicPtr::default(),
            seats: (0..threads).map(|_| AtomicBool::new(false)).collect(),
            cursors: (0..threads).map(|_| Padded::default()).collect(),
            worker,
        }
    }

    /// Only the board's own thread calls this, with no launch open (invariant 4).
    fn open<'a>(&'a self, job: &'a Job<'_>) -> OpenLaunch<'a> {
        let launch = State(self.state.load(Relaxed)).launch().wrapping_add(1);
        self.job.store(ptr::from_ref(job).cast_mut().cast(), Relaxed);
        // Sequentially consistent, like the accesses to seats: either `hire` then sees that a helper has
        // left its seat, or that helper sees this launch.
        self.state.store(State::open(launch, job.plan.threads).0, SeqCst);
        OpenLaunch(self)
    }

    /// Spawns helpers for a few of the vacant seats below `seats`.
    fn hire(self: &Arc<Self>, seats: usize) {
        for seat in (1..seats).filter(|&seat| self.take_seat(seat)).take(FAN_OUT) {
            let board = Arc::clone(self);
            rayon::spawn(move || Helper { board, seat, served: None }.run());
        }
    }

    fn take_seat(&self, seat: usize) -> bool {
        !self.seats[seat].load(SeqCst) && !self.seats[seat].swap(true, SeqCst)
    }

    fn is_of_this_thread(self: &Arc<Self>) -> bool {
        let is_own = |own: &Arc<Self>| Arc::ptr_eq(own, self);
        BOARD.try_with(|own| own.borrow().as_ref().is_some_and(is_own)).unwrap_or(false)
    }
}

impl Drop for OpenLaunch<'_> {
    fn drop(&mut self) {
        let state = &self.0.state;
        if State(state.fetch_and(!State::SEATS_MASK, Acquire)).inside() == 0 {
            return;
        }
        let start = Instant::now();
        while State(state.load(Acquire)).inside() != 0 {
            pause(start.elapsed());
        }
    }
}

/// A rayon task that holds one seat of a board.
struct Helper {
    board: Arc<Board>,
    seat: usize,
    /// The number of the last launch that it took part in.
    served: Option<u32>,
}

impl Helper {
    fn run(mut self) {
        let role = ROLE.get();
        // Rayon can run this task on the very thread that it would wait for, or inside a block.
        if role == Role::Working || self.board.is_of_this_thread() {
            return self.leave_seat();
        }
        let mut active = Instant::now();
        loop {
            let turn_ended = self.serve_for_a_turn(&mut active);
            self.leave_seat();
            if turn_ended {
                // A helper that runs inside another's yield returns to it, which bounds the stack.
                if role == Role::Yielding {
                    return self.retire();
                }
                ROLE.set(Role::Yielding);
                rayon::yield_now();
                ROLE.set(role);
            }
            let stays = active.elapsed() < LINGER || self.invitation().is_some();
            if !(stays && self.board.take_seat(self.seat)) {
                return;
            }
        }
    }

    /// Serves launches until the turn ends (true) or none has come since `active` for a while (false).
    fn serve_for_a_turn(&mut self, active: &mut Instant) -> bool {
        let start = Instant::now();
        loop {
            let served = self.try_serve(|_| {});
            let now = Instant::now();
            if served {
                *active = now;
            } else if now - *active >= LINGER {
                return false;
            } else {
                pause(now - *active);
            }
            if now - start >= TURN {
                return true;
            }
        }
    }

    /// Serves at most one more launch, whose caller may have seen this seat as taken and hired nobody.
    fn retire(mut self) {
        while self.invitation().is_some() && self.board.take_seat(self.seat) {
            if self.try_serve(Self::leave_seat) {
                return;
            }
            self.leave_seat();
        }
    }

    /// Returns the state if a launch that this helper has not served is open to its seat.
    fn invitation(&self) -> Option<State> {
        let state = State(self.board.state.load(SeqCst));
        (self.seat < state.seats() && self.served != Some(state.launch())).then_some(state)
    }

    /// Takes part in the open launch, if there is one, and calls `afterwards` before the next can open.
    fn try_serve(&mut self, afterwards: impl FnOnce(&Self)) -> bool {
        while let Some(state) = self.invitation() {
            if self.board.state.compare_exchange_weak(state.0, state.0 + 1, Acquire, Relaxed).is_ok() {
                // Only on arrival: rayon runs what a worker spawns ahead of work from outside the pool,
                // which a steady supply of helpers would starve.
                if self.served.is_none() {
                    self.board.hire(state.seats());
                }
                // SAFETY: the exchange counted this helper into an open launch, and acquired the pointer
                // that `open` stored for it. The job outlives its `OpenLaunch`, whose drop waits for the
                // decrement below (invariant 1). All that a job holds is `Sync`.
                unsafe { &*self.board.job.load(Relaxed).cast::<Job<'_>>() }.take_part(self.seat);
                afterwards(self);
                self.board.state.fetch_sub(1, Release);
                self.served = Some(state.launch());
                return true;
            }
        }
        false
    }

    fn leave_seat(&self) {
        self.board.seats[self.seat].store(false, SeqCst);
    }
}

/// Passes a moment, more cheaply for the machine the longer a wait has lasted.
fn pause(waited: Duration) {
    if waited < SPIN {
        hint::spin_loop();
    } else if waited < 4 * TURN {
        thread::yield_now();
    } else {
        thread::sleep(SPIN);
    }
}
