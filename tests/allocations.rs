//! Counts the bytes that expressions allocate, and those that launches and tapes leave behind.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fieldloom::prelude::*;

static BYTES: AtomicUsize = AtomicUsize::new(0);
static FREED: AtomicUsize = AtomicUsize::new(0);
/// Held by each test, so that no other allocates meanwhile.
static TURN: Mutex<()> = Mutex::new(());

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        FREED.fetch_add(layout.size(), Relaxed);
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// What a second call allocates, since the first may start threads.
fn allocated(mut work: impl FnMut()) -> usize {
    work();
    let before = BYTES.load(Relaxed);
    work();
    BYTES.load(Relaxed) - before
}

#[test]
fn stores_allocate_no_cells() {
    let _turn = TURN.lock();
    const N: usize = 200;
    const CELLS: usize = 4 * N * N;
    let field = |value| Field::filled([N, N], value).to(&Device::cpu()).unwrap();
    let (a, mut out, row) = (field(2.0f32), field(0.0), Field::filled([N], 3.0).to(&Device::cpu()).unwrap());
    let fused = maximum(&a * &row + a.t(), 0.0);
    assert!(allocated(|| out.assign(fused)) < CELLS / 20);
    assert!(allocated(|| out.update(|out| out - 0.5 * out)) < CELLS / 20);
    assert!(allocated(|| out += 0.5 * matmul(a.t(), &row)) < CELLS / 20);
    assert_eq!(out.get([1, 2]), 2.0 + 2.0 * 3.0 * N as f32);
    assert!(allocated(|| drop(fused.eval())) >= CELLS, "the count sees a field's cells");
}

/// How many more bytes are held after `count` calls than after a tenth as many before them.
fn growth(count: usize, mut work: impl FnMut() + Send) -> isize {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    pool.broadcast(|_| ());
    let mut held_after = |count| {
        (0..count).for_each(|_| work());
        let freed = FREED.load(Relaxed);
        (BYTES.load(Relaxed) - freed) as isize
    };
    pool.install(|| -held_after(count / 10) + held_after(count))
}

/// What the queues of a pool may take. It is less than a byte for each launch, and a pointer for each tape.
const SLACK: isize = 6_000;

#[kernel(grad)]
fn advance(x: &Field<f32, 1>, y: &mut Field<f32, 1>) {
    for i in x.indices() {
        y[i] = x[i] * x[i];
    }
}

#[kernel(grad)]
fn tally(x: &Field<f32, 1>, bins: &mut Field<f32, 1>) {
    for i in x.indices() {
        bins[i / 1000] += x[i];
    }
}

fn ones(cells: usize) -> Field<f32, 1> {
    Field::filled([cells], 1.0).to(&Device::cpu()).unwrap()
}

#[test]
fn a_million_launches_leave_nothing_behind() {
    let _turn = TURN.lock();
    let (small, large, mut y, mut bins) = (ones(1), ones(5000), ones(5000), ones(5));
    // These are surveyed, have sinks and are shared among threads.
    assert!(growth(1000, || tally(&large, &mut bins)) < SLACK);
    assert!(growth(1_000_000, || advance(&small, &mut y)) < SLACK);
    assert_eq!(bins.get([4]), 1_100_001.0);
    let mut kept = Vec::new();
    assert!(growth(1000, || kept.push(0usize)) >= SLACK, "the count sees a small leak");
}

#[test]
fn a_thousand_tapes_leave_nothing_behind() {
    let _turn = TURN.lock();
    // The memory of the larger is kept from one tape for the next.
    for (cells, limit) in [(10, usize::MAX), (10, 200), (4100, usize::MAX)] {
        let (x, mut a, mut b, mut bins) = (ones(cells).with_grad(), ones(cells), ones(cells), ones(5));
        let step = || {
            let tape = Tape::builder().memory_limit(limit).record(|| {
                advance(&x, &mut a);
                advance(&a, &mut b);
                advance(&b, &mut a);
                tally(&a, &mut bins);
            });
            tape.backward_with(&bins, &ones(5)).unwrap();
        };
        let tapes = if cfg!(debug_assertions) && cells > 10 { 20 } else { 1000 };
        // Large blocks start at staggered places, so their sizes vary.
        assert!(growth(tapes, step) < SLACK + 8 * cells as isize, "with {cells} cells");
        assert_eq!(x.grad().get([3]), 8.0);
    }
}
