//! Where one thread's accumulations go, so that none is lost and none needs an atomic.
//!
//! With many updates for each cell, each block adds into a private copy of the field (`copies`). With few,
//! a block logs its updates and replays them when all earlier blocks have finished, which gives the bits of
//! a run on one thread. A sparse field has a log or private sums (`sparse_sums`).

use std::cell::{RefCell, UnsafeCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::copies::Nodes;
use super::plan::Target;
use super::queue::Queue;
use super::sparse_sums::SparseSums;
use crate::field::{Blocks, Need};
use crate::mode::{each_bit, relaxed};
use crate::value::{Prim, op};

/// A log that reaches this length waits for its turn, which bounds its memory.
const LONGEST_LOG: usize = 1 << 20;

const FAR_BYTES: usize = 2 << 20;

/// Lets the blocks of a launch write to their fields one after another.
#[derive(Default)]
pub(super) struct Turns {
    finished: AtomicUsize,
    abandoned: AtomicBool,
}

impl Turns {
    pub fn has_come(&self, block: usize) -> bool {
        self.finished.load(Ordering::Acquire) == block
    }

    /// Waits for all earlier blocks, which are running. False if one of the launch's blocks has faulted.
    fn wait(&self, block: usize) -> bool {
        while !self.has_come(block) {
            if self.abandoned.load(Ordering::Relaxed) {
                return false;
            }
            std::thread::yield_now();
        }
        true
    }

    /// Runs `block`, and then lets the next one go. If it unwinds, nobody waits any more.
    pub fn take(&self, block: usize, work: impl FnOnce()) {
        struct Abandon<'a>(&'a AtomicBool);
        impl Drop for Abandon<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let guard = Abandon(&self.abandoned);
        work();
        std::mem::forget(guard);
        if self.wait(block) {
            self.finished.store(block + 1, Ordering::Release);
        }
    }
}

struct Logged {
    address: *mut u8,
    bits: u64,
    apply: unsafe fn(*mut u8, u64),
}

enum Kind<'a> {
    Copy(Nodes),
    /// The field itself, behind a queue.
    Direct,
    Log {
        entries: RefCell<Vec<Logged>>,
        turns: &'a Turns,
        block: usize,
    },
    Sparse {
        private: Box<Blocks>,
        sums: &'a SparseSums<'a>,
        turns: &'a Turns,
        block: usize,
    },
}

pub(crate) struct Sink<'a> {
    target: &'a Target,
    /// A private copy that takes every update of the field, wherever it falls.
    plain: Option<Nodes>,
    queue: Option<Box<UnsafeCell<Queue>>>,
    kind: Kind<'a>,
}

impl<'a> Sink<'a> {
    pub(super) fn copy(target: &'a Target, nodes: Nodes) -> Self {
        let plain = (target.whole && target.owned.is_empty()).then_some(nodes);
        let is_array = |nodes: &Nodes| nodes.stride == target.leaves[0].kind.size && !nodes.wide;
        let queue = plain.filter(is_array).map(|nodes| Box::new(UnsafeCell::new(Queue::new(nodes, false))));
        Sink { target, plain, queue, kind: Kind::Copy(nodes) }
    }

    /// For a block whose turn has come, if the field is a plain array that outgrows the second cache.
    pub(super) fn direct(target: &'a Target) -> Option<Self> {
        let Target { at, bytes, .. } = *target;
        let is_array = at.step == 0 && at.blocks().is_none() && bytes == target.leaves[0].kind.size;
        (is_array && target.whole && target.owned.is_empty() && target.window.len() * bytes >= FAR_BYTES)
            .then(|| {
                let nodes = Nodes { start: at.base, stride: bytes, twin: 0, wide: false, quads: false };
                let queue = Some(Box::new(UnsafeCell::new(Queue::new(nodes, true))));
                Sink { target, plain: None, queue, kind: Kind::Direct }
            })
    }

    pub(super) fn log(target: &'a Target, turns: &'a Turns, block: usize) -> Self {
        Sink {
            target,
            plain: None,
            queue: None,
            kind: Kind::Log { entries: RefCell::default(), turns, block },
        }
    }

    pub(super) fn sparse(target: &'a Target, sums: &'a SparseSums, turns: &'a Turns, block: usize) -> Self {
        Sink {
            target,
            plain: None,
            queue: None,
            kind: Kind::Sparse { private: sums.take(), sums, turns, block },
        }
    }

    /// The private sums of a sparse field. Without them, its updates are logged.
    #[inline(always)]
    pub(crate) fn blocks(&self) -> Option<&Blocks> {
        if let Kind::Sparse { private, .. } = &self.kind { Some(private) } else { None }
    }

    #[inline(always)]
    pub(super) fn base(&self) -> *mut u8 {
        self.target.at.base
    }

    /// The copy as one node of four `f32` sums for each cell, if that is what it is.
    #[inline(always)]
    pub(crate) fn nodes(&self) -> Option<*mut [f32; 4]> {
        self.plain.filter(|nodes| nodes.quads).map(|nodes| nodes.start.cast())
    }

    /// The copy, if it is a plain array of `S`.
    #[inline(always)]
    pub(crate) fn array<S>(&self) -> Option<*mut S> {
        self.plain
            .filter(|nodes| nodes.stride == size_of::<S>() && !nodes.wide)
            .map(|nodes| nodes.start.cast())
    }

    /// The queue, or null unless the copy or a direct field is a plain array of one number.
    #[inline(always)]
    pub(crate) fn queue(&self) -> *mut Queue {
        self.queue.as_ref().map_or(std::ptr::null_mut(), |queue| queue.get())
    }

    /// For each of `lanes` lanes whose bit is set, updates the leaf at `offset` of a cell with a value.
    ///
    /// # Safety
    /// The leaf is an `S`, the cells are within the field, and the field is alive and writable.
    #[inline(always)]
    pub(crate) unsafe fn update<const OP: u8, S: Prim>(
        &self,
        offset: usize,
        lanes: usize,
        bits: u32,
        cell: impl Fn(usize) -> usize,
        value: impl Fn(usize) -> S,
    ) {
        // SAFETY: a plain copy has a node for every cell of the field, and the caller vouches for the rest.
        unsafe {
            if let Some(nodes) = self.plain.filter(|_| bits == u32::MAX >> (32 - lanes)) {
                return nodes.update::<OP, S>(offset, lanes, cell, value);
            }
            if let (Kind::Direct, Some(queue)) = (&self.kind, self.queue().as_mut()) {
                // Updates keep their order, which is that of a log.
                queue.drain();
                let leaf = |lane| self.target.at.in_plane::<S>(0, cell(lane) as isize);
                return each_bit(bits).for_each(|lane| _ = relaxed::update::<OP, S>(leaf(lane), value(lane)));
            }
            for lane in each_bit(bits) {
                self.update_one::<OP, S>(offset, cell(lane), value(lane));
            }
        }
    }

    /// # Safety
    /// As for [`Sink::update`].
    #[inline(never)]
    unsafe fn update_one<const OP: u8, S: Prim>(&self, offset: usize, cell: usize, value: S) {
        let Target { at, window, owned, .. } = self.target;
        let address = || at.leaf_on_host(offset, size_of::<S>(), cell, Need::Change).cast::<S>();
        // SAFETY: the copy has a node for each cell in the window, private sums are this thread's, and the caller vouches
        // for the rest.
        unsafe {
            match &self.kind {
                _ if owned.contains(&offset) || !window.contains(&cell) => {
                    relaxed::update::<OP, S>(address(), value);
                }
                Kind::Copy(nodes) => nodes.update::<OP, S>(offset, 1, |_| cell - window.start, |_| value),
                Kind::Direct | Kind::Log { .. } => self.log_leaf::<OP, S>(offset, address(), value),
                Kind::Sparse { private, .. } => {
                    let (block, within) = private.tiling.place(cell);
                    let leaf = private.addresses(private.activate(block)).leaf(offset, within as isize);
                    relaxed::update::<OP, S>(leaf, value);
                }
            }
        }
    }

    /// Updates the leaf at `offset` of some cell, in its turn if the sink is a log.
    ///
    /// # Safety
    /// `address` is that leaf's, and the field is alive and writable.
    #[inline]
    pub(crate) unsafe fn log_leaf<const OP: u8, S: Prim>(&self, offset: usize, address: *mut S, value: S) {
        unsafe fn apply<const OP: u8, S: Prim>(address: *mut u8, bits: u64) {
            // SAFETY: the address was a leaf of a writable field when it was logged, in this launch.
            unsafe { relaxed::update::<OP, S>(address.cast(), S::decode(bits)) };
        }
        match &self.kind {
            Kind::Log { entries, .. } if !self.target.owned.contains(&offset) => {
                let entry = Logged { address: address.cast(), bits: S::encode(value), apply: apply::<OP, S> };
                entries.borrow_mut().push(entry);
                if entries.borrow().len() >= LONGEST_LOG {
                    self.replay();
                }
            }
            // SAFETY: passed on to the caller.
            _ => _ = unsafe { relaxed::update::<OP, S>(address, value) },
        }
    }

    /// Applies whatever is still waiting, once the block has run.
    pub(super) fn finish(mut self) {
        if let Some(queue) = &mut self.queue {
            queue.get_mut().drain();
        }
        self.replay();
        if let Kind::Sparse { private, sums, turns, block } = self.kind
            && turns.wait(block)
        {
            sums.merge(private);
        }
    }

    /// Waits for this block's turn, and applies what it has logged.
    fn replay(&self) {
        if let Kind::Log { entries, turns, block } = &self.kind {
            let mut entries = entries.borrow_mut();
            if turns.wait(*block) {
                for Logged { address, bits, apply } in entries.iter() {
                    // SAFETY: `apply` is for the type of the leaf at `address`, and the launch is still running.
                    unsafe { apply(*address, *bits) }
                }
            }
            entries.clear();
        }
    }
}

/// Whether a copy that is `wide` holds the leaf as an `f64`.
pub(super) const fn widens<S: Prim>(op: u8) -> bool {
    S::IS_FLOAT && size_of::<S>() == 4 && matches!(op, op::ADD | op::SUB)
}
