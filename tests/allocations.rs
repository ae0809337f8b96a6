//! Counts the bytes that expressions allocate.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fieldloom::prelude::*;

static BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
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

/// One test, so that no other allocates meanwhile.
#[test]
fn stores_allocate_no_cells() {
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
