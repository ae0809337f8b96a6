use std::collections::HashSet;
use std::sync::{Barrier, mpsc};

use rayon::prelude::*;

use super::*;

const ORDERS: [Order; 2] = [Order::Any, Order::Ascending];
const ROUNDS: usize = if cfg!(miri) { 3 } else { 200 };

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

fn launch(blocks: usize, order: Order, work: impl Fn(Range<usize>) + Sync) {
    share(Plan { blocks: 0..blocks, order, threads: usize::MAX, grain: 1 }, &work);
}

fn assert_covers(blocks: usize, order: Order) {
    let visits: Vec<_> = (0..blocks).map(|_| AtomicUsize::new(0)).collect();
    launch(blocks, order, |range| range.for_each(|block| _ = visits[block].fetch_add(1, Relaxed)));
    assert!(visits.iter().all(|count| count.load(Relaxed) == 1), "{blocks} blocks, {order:?}");
}

fn assert_covers_repeatedly() {
    (0..ROUNDS).for_each(|round| assert_covers(1 + round * 7 % 150, ORDERS[round % 2]));
}

#[test]
fn every_block_runs_once_on_any_number_of_threads() {
    for threads in [1, 2, 3, 7] {
        pool(threads).install(assert_covers_repeatedly);
    }
}

#[test]
fn one_thread_makes_one_call() {
    pool(1).install(|| launch(100, Order::Any, |range| assert_eq!(range, 0..100)));
}

#[test]
fn many_host_threads_launch_at_once() {
    thread::scope(|scope| (0..32).for_each(|_| _ = scope.spawn(assert_covers_repeatedly)));
}

#[test]
fn launches_work_inside_par_iter_and_nested_pools() {
    let inner = pool(2);
    pool(3).install(|| {
        (0..8).into_par_iter().for_each(|_| {
            assert_covers_repeatedly();
            inner.install(assert_covers_repeatedly);
        });
    });
}

#[test]
fn a_block_may_launch_and_use_rayon() {
    pool(3).install(|| {
        launch(20, Order::Any, |_| _ = rayon::join(|| assert_covers(9, Order::Any), rayon::yield_now));
    });
}

#[test]
fn every_thread_of_the_pool_takes_part_and_starts_on_its_own_share() {
    for threads in [2, 7] {
        let (all, firsts) = (Barrier::new(threads), Mutex::new(HashSet::new()));
        pool(threads).install(|| {
            launch(10 * threads, Order::Any, |range| {
                if firsts.lock().unwrap().insert(thread::current().id()) {
                    assert_eq!(range.start % 10, 0);
                    all.wait();
                }
            });
        });
    }
}

#[test]
fn helpers_serve_only_their_own_pool() {
    thread::scope(|scope| {
        for threads in [2, 3] {
            scope.spawn(move || {
                let pool = pool(threads);
                let work = |_| assert!(pool.current_thread_index().is_some());
                pool.install(|| (0..10 * ROUNDS).for_each(|_| launch(16, Order::Any, work)));
            });
        }
    });
}

#[test]
fn an_ascending_block_may_wait_for_the_earlier_ones() {
    pool(4).install(|| {
        for _ in 0..ROUNDS {
            let finished = AtomicUsize::new(0);
            launch(30, Order::Ascending, |range| {
                assert_eq!(range.len(), 1);
                while finished.load(Acquire) != range.start {
                    thread::yield_now();
                }
                finished.store(range.end, Release);
            });
            assert_eq!(finished.into_inner(), 30);
        }
    });
}

#[test]
fn a_busy_pool_is_not_waited_for_and_queues_one_task_a_seat() {
    let (pool, started) = (pool(2), Arc::new(Barrier::new(2)));
    let (release, released) = mpsc::channel::<()>();
    let blocker = Arc::clone(&started);
    pool.spawn(move || {
        blocker.wait();
        _ = released.recv();
    });
    started.wait();
    pool.install(|| {
        let launches = if cfg!(miri) { 10 } else { 1_000_000 };
        (0..launches).for_each(|_| launch(2, Order::Any, |_| {}));
        // The thread's own reference, this one, and the one queued helper's.
        assert_eq!(Arc::strong_count(&Board::of_this_thread().unwrap()), 3);
    });
    drop(release);
}

#[test]
fn other_rayon_work_runs_between_endless_launches() {
    let (pool, done) = (pool(2), Arc::new(AtomicBool::new(false)));
    let both = Barrier::new(2);
    pool.install(|| {
        launch(2, Order::Any, |_| _ = both.wait());
        let flag = Arc::clone(&done);
        rayon::spawn(move || flag.store(true, Relaxed));
        while !done.load(Relaxed) {
            launch(64, Order::Any, |_| {});
        }
    });
}

#[test]
fn the_global_pool_stays_usable_while_many_host_threads_launch() {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    launch(64, Order::Any, |_| {});
                }
            });
        }
        let sums: Vec<i32> = (0..10).map(|_| (0..100).into_par_iter().sum()).collect();
        done.store(true, Relaxed);
        assert_eq!(sums, [4950; 10]);
    });
}

#[test]
fn the_lowest_panic_resumes_once_all_ranges_have_ended() {
    pool(3).install(|| {
        for order in ORDERS {
            let (all, started, ended) = (Barrier::new(3), AtomicUsize::new(0), AtomicUsize::new(0));
            let payload = panic::catch_unwind(|| {
                launch(300, order, |range| {
                    started.fetch_add(1, Relaxed);
                    all.wait();
                    thread::sleep(Duration::from_millis(if range.start == 0 { 5 } else { 0 }));
                    ended.fetch_add(1, Relaxed);
                    panic::resume_unwind(Box::new(range.start));
                });
            });
            assert_eq!(payload.unwrap_err().downcast_ref(), Some(&0usize));
            assert_eq!((started.into_inner(), ended.into_inner()), (3, 3));
            assert_covers_repeatedly();
        }
    });
}

#[test]
fn a_panic_on_a_helper_reaches_the_caller() {
    pool(2).install(|| {
        let (caller, both) = (thread::current().id(), Barrier::new(2));
        let payload = panic::catch_unwind(|| {
            launch(2, Order::Any, |_| {
                both.wait();
                if thread::current().id() != caller {
                    panic::resume_unwind(Box::new("fault"));
                }
            });
        });
        assert_eq!(payload.unwrap_err().downcast_ref(), Some(&"fault"));
    });
}
