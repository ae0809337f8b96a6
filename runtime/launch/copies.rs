//! Private copies of a field that a loop accumulates into, one for each block.
//!
//! A copy keeps a cell's leaves side by side in a node, so that an update touches one cache line. Copies
//! belong to blocks and not to threads, and are merged in order, so sums do not depend on the thread count.

use std::cell::RefCell;
use std::ops::Range;
use std::slice;

use super::cost::{Cost, Order};
use super::plan::{Leaf, LeafType, Target};
use super::sink::widens;
use crate::value::{Class, Prim, op};

/// With fewer updates for each cell, clearing and merging copies costs more than logging does.
const LEAST_UPDATES_PER_CELL: u64 = 2;
/// Each copy beyond the second should take this many updates for each cell. Chosen with the `mpm` workload.
const UPDATES_PER_CELL_PER_COPY: u64 = 8;
const MOST_COPIES: u64 = 64;
const MOST_BYTES: u64 = 1 << 30;
/// `f32` sums are kept as `f64` where that is free, in a copy that fits the first cache, or where one cell
/// could take enough updates to lose most of its digits.
const SMALL_BYTES: usize = 16 << 10;
const MOST_NARROW_UPDATES: u64 = 1 << 20;
/// Neighbouring lanes often hit the same cell of a small field, and each would wait for the one before. So a
/// block has this many small copies, for lanes to take turns on. Chosen with the `histogram` workload.
pub(super) const TWINS: usize = 4;
const MOST_TWIN_BYTES: usize = 4 << 10;
/// The most that a thread keeps for its next launch.
const SPARE_BYTES: usize = 64 << 20;
/// The cells that are merged at once, or passed over if no update reached them.
const BAND: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; 128]);

thread_local! {
    /// Zeroed memory from earlier launches. Fresh pages would cost more than a small loop does.
    static SPARE: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// One copy.
#[derive(Clone, Copy)]
pub(super) struct Nodes {
    pub start: *mut u8,
    pub stride: usize,
    /// The bytes between the [`TWINS`] that lanes take turns on, or zero if there is only one.
    pub twin: usize,
    /// Offsets are doubled, and `f32` sums are `f64`.
    pub wide: bool,
    /// Each node is four `f32` sums.
    pub quads: bool,
}

impl Nodes {
    /// Updates the leaf at `offset` of `count` nodes.
    ///
    /// # Safety
    /// The nodes exist, the leaf is an `S`, and this thread has the copy alone.
    #[inline(always)]
    pub unsafe fn update<const OP: u8, S: Prim>(
        &self,
        offset: usize,
        count: usize,
        node: impl Fn(usize) -> usize,
        value: impl Fn(usize) -> S,
    ) {
        #[inline(always)]
        unsafe fn apply<const OP: u8, S: Prim>(leaf: *mut S, value: S) {
            // SAFETY: passed on to the caller.
            unsafe { *leaf = S::apply::<OP>(*leaf, value).0 }
        }
        // SAFETY: a node has room for every leaf of the element, at twice its offset and size if wide.
        unsafe {
            let leaves = self.start.add(offset << usize::from(self.wide));
            let leaf = |k: usize| leaves.add(k % TWINS * self.twin + node(k) * self.stride);
            if const { widens::<S>(OP) } && self.wide {
                (0..count).for_each(|k| apply::<OP, f64>(leaf(k).cast(), S::convert(value(k))));
            } else {
                (0..count).for_each(|k| apply::<OP, S>(leaf(k).cast(), value(k)));
            }
        }
    }
}

pub(super) struct Copies<'a> {
    target: &'a Target,
    memory: Vec<Line>,
    first: Nodes,
    /// The bytes from one copy to the next.
    pitch: usize,
    count: usize,
}

// SAFETY: each copy is written by one block, and each band of cells is merged by one thread.
unsafe impl Sync for Copies<'_> {}

/// Calls a generic function for a leaf's operation and type.
macro_rules! for_leaf {
    ($leaf:expr, $this:ident.$method:ident $args:tt) => {
        match $leaf.op {
            op::MIN => for_leaf!(op::MIN, $leaf, $this.$method $args),
            op::MAX => for_leaf!(op::MAX, $leaf, $this.$method $args),
            _ => for_leaf!(op::ADD, $leaf, $this.$method $args),
        }
    };
    ($op:path, $leaf:expr, $this:ident.$method:ident $args:tt) => {
        match ($leaf.kind.class, $leaf.kind.size) {
            (Class::Float, 4) => $this.$method::<{ $op }, f32> $args,
            (Class::Float, _) => $this.$method::<{ $op }, f64> $args,
            (Class::Signed, 1) => $this.$method::<{ $op }, i8> $args,
            (Class::Signed, 2) => $this.$method::<{ $op }, i16> $args,
            (Class::Signed, 4) => $this.$method::<{ $op }, i32> $args,
            (Class::Signed, _) => $this.$method::<{ $op }, i64> $args,
            (_, 1) => $this.$method::<{ $op }, u8> $args,
            (_, 2) => $this.$method::<{ $op }, u16> $args,
            (_, 4) => $this.$method::<{ $op }, u32> $args,
            (_, _) => $this.$method::<{ $op }, u64> $args,
        }
    };
}

fn is_f32_sum(leaf: &Leaf) -> bool {
    leaf.kind == LeafType::of::<f32>() && leaf.op == op::ADD
}

impl<'a> Copies<'a> {
    /// How many copies suit `target`, from sizes alone. `None` if it is sparse, or better logged.
    pub fn best_count(target: &Target) -> Option<u64> {
        if target.at.blocks().is_some() {
            return None;
        }
        let cells = target.window.len() as u64;
        let affordable = MOST_BYTES / cells.saturating_mul(2 * target.bytes.next_power_of_two() as u64);
        let worthwhile = (target.updates / cells / UPDATES_PER_CELL_PER_COPY).max(2);
        // A small loop gets only enough blocks to be shared if its iterations turn out to be costly.
        let count = worthwhile.min((target.updates / 8192).clamp(8, MOST_COPIES)).min(affordable);
        (target.updates / cells >= LEAST_UPDATES_PER_CELL && count >= 2).then(|| 1 << count.ilog2())
    }

    pub fn new(target: &'a Target, count: usize) -> Self {
        let (cells, sums) = (target.window.len(), target.leaves.iter().all(is_f32_sum));
        let wide = target.leaves.iter().any(is_f32_sum)
            && (cells * target.bytes <= SMALL_BYTES || target.updates / count as u64 > MOST_NARROW_UPDATES);
        let quads = sums && !wide && (8..=16).contains(&target.bytes);
        let stride = if quads { 16 } else { target.bytes << usize::from(wide) };
        let lines = (cells * stride).div_ceil(size_of::<Line>());
        let pitch = lines * size_of::<Line>();
        let busy = target.updates / count as u64 >= 16 * (TWINS * cells) as u64;
        let twins = if busy && cells > 1 && pitch <= MOST_TWIN_BYTES { TWINS } else { 1 };
        let (count, twin) = (count * twins, if twins > 1 { pitch } else { 0 });
        let mut memory = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        memory.resize(memory.len().max(lines * count), Line([0; 128]));
        let first = Nodes { start: memory.as_mut_ptr().cast(), stride, twin, wide, quads };
        let copies = Copies { target, memory, first, pitch, count };
        for leaf in target.leaves.iter().filter(|leaf| leaf.op != op::ADD) {
            for_leaf!(leaf, copies.neutralise(leaf.offset));
        }
        copies
    }

    pub fn nodes(&self, block: usize) -> Nodes {
        let copy = if self.first.twin > 0 { block * TWINS } else { block };
        assert!(copy < self.count, "fieldloom bug: more blocks than copies");
        Nodes { start: self.first.start.wrapping_add(copy * self.pitch), ..self.first }
    }

    fn leaf<S>(&self, copy: usize, node: usize, offset: usize) -> *mut S {
        let at = copy * self.pitch + node * self.first.stride + (offset << usize::from(self.first.wide));
        self.first.start.wrapping_add(at).cast()
    }

    /// Starts a least or greatest value at one that any other replaces.
    fn neutralise<const OP: u8, S: Prim>(&self, offset: usize) {
        let furthest = if OP == op::MIN { f64::INFINITY } else { f64::NEG_INFINITY };
        let neutral = S::of_f64(if S::IS_FLOAT { f64::NAN } else { furthest });
        for copy in 0..self.count {
            for node in 0..self.target.window.len() {
                // SAFETY: the node exists, its leaf is an `S`, and no block has started.
                unsafe { self.leaf::<S>(copy, node, offset).write(neutral) }
            }
        }
    }

    /// Combines the copies into the field, once every block has finished.
    pub fn merge(mut self) {
        static COST: Cost = Cost::new();
        let cells = self.target.window.len();
        let work = (cells * self.first.stride * self.count) as u64;
        COST.run(work, cells.div_ceil(BAND), Order::Any, &|bands| {
            bands.for_each(|band| self.merge_band(band * BAND..cells.min((band + 1) * BAND)));
        });
        let memory = std::mem::take(&mut self.memory);
        _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.iter().chain([&memory]).map(|memory| size_of_val(&memory[..])).sum::<usize>()
                <= SPARE_BYTES
            {
                spare.push(memory);
            }
        });
    }

    fn merge_band(&self, band: Range<usize>) {
        let leaves = &self.target.leaves;
        if leaves.iter().all(|leaf| leaf.op == op::ADD)
            && (0..self.count).all(|copy| self.is_zero(copy, &band))
        {
            return;
        }
        let alike = leaves.iter().all(|leaf| (leaf.kind, leaf.op) == (leaves[0].kind, leaves[0].op));
        // If all leaves are alike, whole copies fold into the first as arrays, which vectorises.
        let folds =
            alike && self.first.stride.is_multiple_of(leaves[0].kind.size << usize::from(self.first.wide));
        if folds && self.first.wide {
            self.fold::<{ op::ADD }, f64>(&band);
        } else if folds {
            for_leaf!(leaves[0], self.fold(&band));
        }
        for leaf in leaves {
            for_leaf!(leaf, self.apply(&band, leaf.offset, if folds { 1 } else { self.count }));
        }
        for copy in 0..self.count {
            // SAFETY: the band's nodes exist, and this thread has them alone.
            unsafe { self.leaf::<u8>(copy, band.start, 0).write_bytes(0, band.len() * self.first.stride) }
        }
    }

    fn is_zero(&self, copy: usize, band: &Range<usize>) -> bool {
        // SAFETY: as in `merge_band`.
        let bytes = unsafe {
            slice::from_raw_parts(self.leaf::<u8>(copy, band.start, 0), band.len() * self.first.stride)
        };
        bytes.chunks(256).all(|chunk| chunk.iter().fold(0, |any, byte| any | byte) == 0)
    }

    #[inline(never)]
    fn fold<const OP: u8, S: Prim>(&self, band: &Range<usize>) {
        let len = band.len() * self.first.stride / size_of::<S>();
        // SAFETY: as in `merge_band`. The stride is a multiple of the size of `S`, any bits are a number, and
        // distinct copies do not overlap.
        let array = |copy| unsafe { slice::from_raw_parts_mut(self.leaf::<S>(copy, band.start, 0), len) };
        let first = array(0);
        for copy in 1..self.count {
            for (total, more) in first.iter_mut().zip(array(copy)) {
                *total = S::apply::<OP>(*total, *more).0;
            }
        }
    }

    /// Combines one leaf of the first `copies` copies into the field.
    #[inline(never)]
    fn apply<const OP: u8, S: Prim>(&self, band: &Range<usize>, offset: usize, copies: usize) {
        let Target { at, window, .. } = self.target;
        let cells = at.leaf::<S>(offset, window.start as isize);
        // SAFETY: the window is within the field, whose leaf is an `S`. The loop has ended, so this thread has
        // the band's nodes and cells alone.
        let combine = |node: usize, copies: usize, step: usize| unsafe {
            let cell = cells.byte_add(node * step);
            let (old, adds) = (*cell, OP == op::ADD);
            let new = if const { widens::<S>(OP) } && self.first.wide {
                let sum: f64 = (0..copies).map(|copy| *self.leaf::<f64>(copy, node, offset)).sum();
                S::of_f64(S::convert::<f64>(old) + sum)
            } else {
                (0..copies).fold(old, |total, copy| S::apply::<OP>(total, *self.leaf(copy, node, offset)).0)
            };
            // Adding nothing must not turn -0.0 into 0.0.
            *cell = if adds && new == old { old } else { new };
        };
        // Constants let the common case vectorise.
        match (copies, at.step) {
            (1, 0) => band.clone().for_each(|node| combine(node, 1, size_of::<S>())),
            _ => band.clone().for_each(|node| combine(node, copies, at.step_of::<S>())),
        }
    }
}
