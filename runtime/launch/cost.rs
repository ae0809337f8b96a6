//! Decides whether a launch is worth sharing between threads, from what its loop cost before.
//!
//! Timing only ever chooses who runs a block, never where blocks begin and end, so results do not depend
//! on it. Threads race to update a [`Cost`]; a lost sample is harmless.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::pool::{self, Plan, Work};

/// Below this, handing blocks to a helper that is already waiting gains less than it costs.
const SHARE_NS: f32 = 4_000.0;
/// The simple operations that take about that long.
const SHARE_OPERATIONS: u64 = 8192;
/// Below this, so does waking a helper, which takes 10 to 20 us.
const WAKE_NS: f32 = 40_000.0;
/// A time that cold caches and a few page faults do not explain.
const CERTAIN_NS: f32 = 500_000.0;
/// A time that is mostly the clock and the call, and so only an upper bound on the work.
const NOISE_NS: f32 = 200.0;
/// The least work for each thread, and for each claim.
const THREAD_NS: f32 = 2_000.0;
const CLAIM_NS: f32 = 1_000.0;
/// Cheap launches are timed once in this many, which spreads two clock reads to a few nanoseconds each.
const TIME_ONE_IN: u32 = 16;
/// Sharing inflates the cost that it measures, so marginal launches run inline once in this many.
const RECHECK_ONE_IN: u32 = 64;
/// With fewer blocks, running the first alone would give up much of the parallelism.
const PROBE_BLOCKS: usize = 16;

/// The order in which the blocks of a shared launch start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// Each thread starts on its own contiguous share, the same one launch after launch.
    Any,
    /// A block starts only after all earlier ones have started, so it may wait for them to finish. A block
    /// that panics must release those that wait for it.
    Ascending,
}

/// What one parallel loop has lately cost for each unit of work.
#[derive(Debug)]
pub struct Cost {
    history: AtomicU64,
    /// The bits of the history's highest rate, infinite at first: all that a cheap launch reads.
    peak: AtomicU32,
    /// Launches of up to this many units are cheap whatever the clock says.
    surely_cheap: u64,
}

impl Default for Cost {
    fn default() -> Self {
        Self::new()
    }
}

impl Cost {
    /// Returns the cost of a loop that has never run.
    pub const fn new() -> Self {
        Self { history: AtomicU64::new(0), peak: AtomicU32::new(f32::INFINITY.to_bits()), surely_cheap: 0 }
    }

    /// The same for a loop that is known to take about this many simple operations for each unit.
    pub const fn of_operations(operations: u64) -> Self {
        Self { surely_cheap: SHARE_OPERATIONS / (operations + 1), ..Self::new() }
    }

    /// Calls `work` on disjoint ranges that cover `0..blocks`, which hold `units` of work in all, and
    /// returns when all are done. A launch that is known to be cheap is one call on this thread.
    ///
    /// A panic in `work` resumes here once no range is running; of several, that of the lowest block.
    #[inline]
    pub(crate) fn run(&self, units: u64, blocks: usize, order: Order, work: &(dyn Fn(Range<usize>) + Sync)) {
        if blocks == 0 {
            return;
        }
        let (cheap, units) = (blocks == 1 || units < self.surely_cheap, units.max(1) as f32);
        if cheap || f32::from_bits(self.peak.load(Relaxed)) * units < SHARE_NS && !one_in(TIME_ONE_IN) {
            work(0..blocks);
        } else {
            self.run_timed(units, Launch { blocks, order, work });
        }
    }

    #[inline(never)]
    fn run_timed(&self, units: f32, launch: Launch<'_>) {
        let history = History(self.history.load(Relaxed));
        let [peak, usual] = history.two_highest().map(|rate| rate * units);
        let spent = if history.is_empty() {
            launch.probe()
        } else if usual < WAKE_NS && peak >= WAKE_NS {
            // One slow launch is either a change in cost or a thread that lost its core.
            let trust = launch.blocks < PROBE_BLOCKS && peak >= CERTAIN_NS;
            if trust { launch.share(0, peak) } else { launch.probe() }
        } else if usual < SHARE_NS {
            launch.inline(0..launch.blocks)
        } else if usual >= WAKE_NS {
            launch.share(0, usual)
        } else if one_in(RECHECK_ONE_IN) {
            let spent = launch.inline(0..launch.blocks);
            if spent < usual {
                return self.remember(History::EMPTY.push(spent / units).push(spent / units));
            }
            spent
        } else {
            launch.run_marginal(usual)
        };
        let bound = if spent < NOISE_NS && !history.is_empty() { history.latest() } else { f32::INFINITY };
        self.remember(history.push((spent / units).min(bound)));
    }

    fn remember(&self, history: History) {
        self.history.store(history.0, Relaxed);
        self.peak.store(history.two_highest()[0].to_bits(), Relaxed);
    }
}

/// The last four rates in nanoseconds a unit, each as the top half of an `f32`, the latest lowest.
///
/// Decisions use the second highest. That ignores one outlier, and still shares the costly one of two
/// instantiations of a generic kernel that take turns.
#[derive(Clone, Copy)]
struct History(u64);

impl History {
    const EMPTY: Self = Self(0);

    fn is_empty(self) -> bool {
        self.0 == 0
    }

    fn push(self, rate: f32) -> Self {
        Self(self.0 << 16 | u64::from(rate.to_bits() >> 16).max(1))
    }

    fn rate(self, age: usize) -> f32 {
        f32::from_bits(u32::from((self.0 >> (16 * age)) as u16) << 16)
    }

    fn latest(self) -> f32 {
        self.rate(0)
    }

    fn two_highest(self) -> [f32; 2] {
        let rates = (0..4).map(|age| self.rate(age));
        rates.fold([0.0; 2], |[first, second], rate| [first.max(rate), second.max(first.min(rate))])
    }
}

/// The ways to run a launch. Each returns the nanoseconds of work that it measured.
struct Launch<'a> {
    blocks: usize,
    order: Order,
    work: Work<'a>,
}

impl Launch<'_> {
    fn inline(&self, blocks: Range<usize>) -> f32 {
        let start = Instant::now();
        (self.work)(blocks);
        nanoseconds(start.elapsed())
    }

    /// Shares the blocks from `first` on, which are expected to take `expected_ns` together.
    fn share(&self, first: usize, expected_ns: f32) -> f32 {
        let blocks = first..self.blocks;
        // A power of two, so that noise in the estimate rarely moves the shares between cores.
        let threads = ((expected_ns / THREAD_NS) as usize).checked_next_power_of_two().unwrap_or(usize::MAX);
        let grain = (CLAIM_NS / expected_ns * blocks.len() as f32) as usize;
        nanoseconds(pool::share(Plan { blocks, order: self.order, threads, grain }, self.work))
    }

    /// Runs growing pieces against the clock, until what is left is known to be worth waking helpers for.
    fn probe(&self) -> f32 {
        let (mut done, mut spent) = (0, 0.0);
        while done < self.blocks {
            let piece = done.clamp(1, self.blocks - done);
            let piece_ns = self.inline(done..done + piece);
            // The first piece pays for cold code, and a short one mostly measures the clock.
            let reliable = piece_ns >= if done == 0 { CERTAIN_NS } else { SHARE_NS };
            (done, spent) = (done + piece, spent + piece_ns);
            let left = self.blocks - done;
            let left_ns = piece_ns / piece as f32 * left as f32;
            if reliable && spent >= WAKE_NS / 2.0 && left_ns >= WAKE_NS && left > 1 {
                return spent + self.share(done, left_ns);
            }
        }
        spent
    }

    /// Runs a launch that repays a waiting helper but not a wake-up, unless a dense run of them shares that.
    fn run_marginal(&self, expected_ns: f32) -> f32 {
        thread_local! {
            /// When this thread's last marginal launch ended, and the work in the run up to it.
            static STREAK: Cell<Option<(Instant, f32)>> = const { Cell::new(None) };
        }
        if pool::is_awake() {
            return self.share(0, expected_ns);
        }
        let streak = STREAK.take().filter(|(ended, _)| ended.elapsed() < pool::LINGER);
        let streak_ns = expected_ns + streak.map_or(0.0, |(_, work_ns)| work_ns);
        if streak_ns >= 4.0 * WAKE_NS {
            return self.share(0, expected_ns);
        }
        let spent = self.inline(0..self.blocks);
        STREAK.set(Some((Instant::now(), streak_ns)));
        spent
    }
}

fn nanoseconds(time: Duration) -> f32 {
    time.as_nanos() as u64 as f32
}

/// Returns true once in `n` calls on average. A counter in the [`Cost`] would bounce between the caches of
/// host threads, and one in the thread would always pick the same loops of a repeating time step.
#[inline]
fn one_in(n: u32) -> bool {
    thread_local! {
        static STATE: Cell<u32> = const { Cell::new(0) };
    }
    // The linear congruential generator of Numerical Recipes, whose high bits decide the comparison.
    let state = STATE.get().wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    STATE.set(state);
    state <= u32::MAX / n
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;
    use std::thread;

    use super::*;

    fn seeded(rates: &[f32]) -> Cost {
        let cost = Cost::new();
        cost.remember(rates.iter().fold(History::EMPTY, |history, &rate| history.push(rate)));
        cost
    }

    /// Launches one unit for each block, and returns the ranges in ascending order.
    fn ranges(cost: &Cost, blocks: usize, order: Order, each: Duration) -> Vec<Range<usize>> {
        let seen = Mutex::new(Vec::new());
        cost.run(blocks as u64, blocks, order, &|range| {
            thread::sleep(each * range.len() as u32);
            seen.lock().unwrap().push(range);
        });
        let mut seen = seen.into_inner().unwrap();
        seen.sort_by_key(|range| range.start);
        seen
    }

    fn on_two_threads(test: impl FnOnce() + Send) {
        rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap().install(test);
    }

    #[test]
    fn every_history_covers_every_block_once() {
        let histories: [&[f32]; 6] = [&[], &[0.0], &[1.0, 1e9], &[100.0; 4], &[1e9; 4], &[f32::MAX; 4]];
        for rates in histories {
            for blocks in [0, 1, 2, 3, 17, 100] {
                for order in [Order::Any, Order::Ascending] {
                    let seen = ranges(&seeded(rates), blocks, order, Duration::ZERO);
                    assert!(seen.iter().all(|range| !range.is_empty()));
                    assert!(seen.into_iter().flatten().eq(0..blocks), "{rates:?}, {blocks}, {order:?}");
                }
            }
        }
    }

    #[test]
    fn a_cheap_launch_is_one_call_and_wakes_nobody() {
        on_two_threads(|| {
            for _ in 0..200 {
                assert_eq!(ranges(&seeded(&[1.0; 4]), 100, Order::Any, Duration::ZERO).len(), 1);
                assert!(!pool::is_awake());
            }
        });
    }

    #[test]
    fn two_costly_blocks_are_shared_from_the_second_launch() {
        on_two_threads(|| {
            let cost = Cost::new();
            ranges(&cost, 2, Order::Any, Duration::from_millis(1));
            let both = std::sync::Barrier::new(2);
            cost.run(2, 2, Order::Any, &|range| {
                assert_eq!(range.len(), 1);
                both.wait();
            });
        });
    }

    #[test]
    fn a_costly_first_launch_is_shared_after_its_first_block() {
        on_two_threads(|| {
            let both = std::sync::Barrier::new(2);
            Cost::new().run(3, 3, Order::Any, &|range| match range.start {
                0 => thread::sleep(Duration::from_millis(1)),
                _ => drop(both.wait()),
            });
        });
    }

    #[test]
    fn a_jump_in_cost_is_noticed() {
        on_two_threads(|| {
            let cost = seeded(&[1.0; 4]);
            assert!((0..200).any(|_| ranges(&cost, 4, Order::Any, Duration::from_micros(200)).len() > 1));
        });
    }

    #[test]
    fn history_ignores_one_outlier_and_forgets_after_four_samples() {
        let history = History::EMPTY.push(1.0).push(1024.0).push(2.0);
        assert_eq!(history.two_highest(), [1024.0, 2.0]);
        assert_eq!(history.push(512.0).two_highest(), [1024.0, 512.0]);
        assert_eq!(history.push(1.0).push(1.0).push(1.0).two_highest(), [2.0, 1.0]);
    }

    #[test]
    fn every_loop_of_a_time_step_gets_timed() {
        for loops in 1..=64 {
            let mut timed = vec![false; loops];
            (0..400 * loops).for_each(|launch| timed[launch % loops] |= one_in(TIME_ONE_IN));
            assert!(!timed.contains(&false), "{loops} loops");
        }
    }
}
