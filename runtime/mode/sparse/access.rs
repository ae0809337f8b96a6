//! Reaching the cells of a sparse field from lanes.
//!
//! Lanes that name successive cells of one block are a run, which the mode inside loads or stores as it would from a
//! dense field of one block. A stencil's lanes fall into a few runs. Lanes that do not are served one by one.
//!
//! A [`Spot`] is within its field in every lane that was on when it was located, and is used under the same lanes.

use super::Spill;
use crate::field::{Blocks, Shifts};
use crate::lang::flow::blend;
use crate::mode::{Anatomy, Mention, Mode, Permission, Planes, View, each_bit, relaxed};
use crate::value::planes::{self, Addresses, Leaves};
use crate::value::{Element, Prim, V, op, unrolled};

/// Runs are looked for until they have cost this much. One costs 1, or if it has a single lane, which suggests
/// scattered indices, half of all.
const RUN_BUDGET: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Spot<M: Mode> {
    planes: Planes,
    shifts: Shifts,
    block: V<i32, M>,
    /// Below the cells in a block in every lane, on or off.
    within: V<i32, M>,
    /// The byte offset of the part of the element that is meant.
    offset: usize,
    /// What each lane adds to `offset`, if `is_scattered`.
    items: V<i32, M>,
    is_scattered: bool,
    element: &'static Anatomy,
    mention: Mention,
}

/// The cell of each of some lanes.
struct Cells {
    bits: u32,
    /// Where the part that is meant starts in the lane's block. Other lanes have the block of zeros.
    parts: [*mut u8; 32],
    within: [u32; 32],
    plane: usize,
}

impl Cells {
    #[inline(always)]
    fn leaf<S>(&self, lane: usize, offset: usize) -> *mut S {
        self.parts[lane % 32]
            .wrapping_add(offset * self.plane)
            .cast::<S>()
            .wrapping_add(self.within[lane % 32] as usize)
    }
}

impl<M: Spill> Spot<M> {
    #[inline(always)]
    pub fn new<const N: usize>(cx: &M, view: &View<N>, index: &[V<i32, M>; N], mention: Mention) -> Self {
        let (shifts, zero) = (view.shifts, cx.splat(0));
        let (mut block, mut within) = (zero, zero);
        unrolled!(N, |k| {
            let (shift, blocks) = (shifts.along(k) as i32, shifts.blocks(k, view.extents[k]) as i32);
            let along = cx.op::<{ op::WRAPPING_SUB }, i32>(index[k], cx.splat(view.origin[k]), "");
            let coarse = cx.op::<{ op::SHR }, i32>(along, cx.splat(shift), "");
            let fine = cx.op::<{ op::AND }, i32>(along, cx.splat((1i32 << shift).wrapping_sub(1)), "");
            if k > 0 {
                block = cx.op::<{ op::WRAPPING_MUL }, i32>(block, cx.splat(blocks), "");
                within = cx.op::<{ op::SHL }, i32>(within, cx.splat(shift), "");
            }
            block = cx.op::<{ op::WRAPPING_ADD }, i32>(block, coarse, "");
            within = cx.op::<{ op::OR }, i32>(within, fine, "");
        });
        let View { planes, element, .. } = *view;
        Spot { planes, shifts, block, within, offset: 0, items: zero, is_scattered: false, element, mention }
    }

    #[inline(always)]
    pub fn is_sparse(&self) -> bool {
        self.shifts.is_sparse()
    }

    #[inline(always)]
    pub fn member(self, offset: usize) -> Self {
        Spot { offset: self.offset + offset, ..self }
    }

    /// The mode inside has checked the index.
    #[inline(always)]
    pub fn item(self, cx: &M, index: V<i32, M>, size: usize) -> Self {
        if let Some(index) = cx.uniform(index) {
            return self.member(index as usize * size);
        }
        let offsets = cx.op::<{ op::WRAPPING_MUL }, i32>(index, cx.splat(size as i32), "");
        Spot {
            items: cx.op::<{ op::WRAPPING_ADD }, i32>(self.items, offsets, ""),
            is_scattered: true,
            ..self
        }
    }

    #[inline(always)]
    fn blocks(&self) -> &Blocks {
        // SAFETY: a view has shifts only if its storage, and that of its derivatives, is sparse.
        unsafe { self.planes.at.blocks_unchecked() }
    }

    /// Calls `visit` for some runs, with their lanes and cells, and gives the lanes that are left. `start` finds a block.
    #[inline(always)]
    fn each_run(&self, cx: &M, start: impl Fn(u32) -> *mut u8, mut visit: impl FnMut(&M, M::Cell)) -> u32 {
        let (mut left, mut spent) = (cx.bits(), 0);
        if self.is_scattered {
            return left;
        }
        let firsts = cx.op::<{ op::WRAPPING_SUB }, i32>(self.within, cx.counting(0), "");
        let (block_of, first_of) = (M::spill(self.block), M::spill(firsts));
        while left != 0 && spent < RUN_BUDGET {
            let lane = left.trailing_zeros() as usize;
            let (block, first) = (block_of(lane), first_of(lane));
            let same = |value, wanted| cx.bits_where(cx.compare::<{ op::EQ }, i32>(value, cx.splat(wanted)));
            let bits = left & same(self.block, block) & same(firsts, first);
            let (lanes, plane) = (cx.with_bits(bits), 1 << self.shifts.total());
            let at = Addresses { base: start(block as u32), plane, step: 0, home: std::ptr::null() };
            let view = View::of_block(Planes { at, sink: std::ptr::null(), ..self.planes }, self.element);
            visit(
                &lanes,
                lanes.member(lanes.locate(&view, &[cx.counting(first)], self.mention), self.offset),
            );
            left &= !bits;
            spent += if bits.is_power_of_two() { RUN_BUDGET / 2 } else { 1 };
        }
        left
    }

    #[inline(always)]
    fn cells(&self, bits: u32, start: impl Fn(u32) -> *mut u8) -> Cells {
        let (block, within, item) = (M::spill(self.block), M::spill(self.within), M::spill(self.items));
        let (plane, zeros) = (1 << self.shifts.total(), self.blocks().zeros().as_ptr());
        let mut cells =
            Cells { bits, parts: [zeros.wrapping_add(self.offset * plane); 32], within: [0; 32], plane };
        (0..M::LANES).for_each(|lane| cells.within[lane] = within(lane) as u32);
        for lane in each_bit(bits) {
            cells.parts[lane] =
                start(block(lane) as u32).wrapping_add((self.offset + item(lane) as usize) * plane);
        }
        cells
    }

    /// # Safety
    /// The field is sparse, and the spot holds a `T`. That goes for the methods below too.
    #[inline(always)]
    pub unsafe fn load<T: Element>(&self, cx: &M) -> V<T, M> {
        let (blocks, mut value) = (self.blocks(), T::blank(cx));
        let left = self.each_run(
            cx,
            #[inline(always)]
            |block| blocks.read(block),
            #[inline(always)]
            // SAFETY: passed on to the caller.
            |lanes, cell| blend(lanes, &mut value, &unsafe { lanes.load(&cell) }),
        );
        if const { M::LANES > 1 } && left != 0 {
            let (cx, spot) = (*cx, *self);
            value = cx.apart(move || {
                planes::walk(
                    &mut value,
                    Load(&cx, &spot.cells(cx.bits(), |block| spot.blocks().read(block))),
                );
                value
            });
        }
        value
    }

    #[inline(always)]
    pub unsafe fn take<T: Element>(&self, cx: &M) -> V<T, M> {
        self.planes.check_writable(cx.task(), self.mention);
        let (blocks, mut value) = (self.blocks(), T::blank(cx));
        // Of lanes that share a cell, the first run's finds its value. Any one will do, as they stored the same.
        let left = self.each_run(
            cx,
            #[inline(always)]
            |block| blocks.activate(block),
            #[inline(always)]
            // SAFETY: passed on to the caller.
            |lanes, cell| blend(lanes, &mut value, &unsafe { lanes.take_cell(&cell) }),
        );
        if const { M::LANES > 1 } && left != 0 {
            let (lanes, spot) = (cx.with_bits(left), *self);
            let rest = cx.apart(move || {
                planes::walk(
                    &mut value,
                    Take(&lanes, &spot.cells(left, |block| spot.blocks().activate(block))),
                );
                value
            });
            blend(&lanes, &mut value, &rest);
        }
        value
    }

    #[inline(always)]
    pub unsafe fn store<T: Element>(&self, cx: &M, value: &V<T, M>) {
        // SAFETY: passed on to the caller.
        unsafe { self.write::<STORE, T>(cx, self.blocks(), value) }
    }

    #[inline(always)]
    pub unsafe fn update<const OP: u8, T: Element>(&self, cx: &M, value: &V<T, M>) {
        // `checked` runs on one thread, and adds integers where it can see them overflow.
        let is_direct = cx.checked() && !planes::is_all_floats::<T>();
        // SAFETY: a sink lives as long as the task whose views point to it. The rest is passed on to the caller.
        unsafe {
            let blocks = match self.planes.sink.as_ref().filter(|_| !is_direct) {
                None => self.blocks(),
                Some(sink) => match sink.blocks() {
                    Some(private) => private,
                    None => return self.one_by_one::<OP, true, T>(cx, cx.bits(), self.blocks(), value),
                },
            };
            self.write::<OP, T>(cx, blocks, value);
        }
    }

    #[inline(always)]
    unsafe fn write<const OP: u8, T: Element>(&self, cx: &M, blocks: &Blocks, value: &V<T, M>) {
        self.planes.check_writable(cx.task(), self.mention);
        if self.planes.permission == Permission::Discard {
            return;
        }
        let left = self.each_run(
            cx,
            #[inline(always)]
            |block| blocks.activate(block),
            #[inline(always)]
            // SAFETY: passed on to the caller.
            |lanes, cell| unsafe {
                if OP == STORE { lanes.store(&cell, value) } else { lanes.update::<OP, T>(&cell, value) }
            },
        );
        if const { M::LANES > 1 } && left != 0 {
            // SAFETY: passed on to the caller, and the view is writable.
            unsafe { self.one_by_one::<OP, false, T>(cx, left, blocks, value) }
        }
    }

    /// # Safety
    /// The view is writable too, and if `LOGGED` has a sink that logs.
    #[inline(always)]
    unsafe fn one_by_one<const OP: u8, const LOGGED: bool, T: Element>(
        &self,
        cx: &M,
        bits: u32,
        blocks: &Blocks,
        value: &V<T, M>,
    ) {
        let (cx, spot, mut value) = (*cx, *self, *value);
        cx.apart(move || {
            let cells = spot.cells(bits, |block| blocks.activate(block));
            planes::walk(&mut value, Write::<OP, LOGGED, M>(&cx, &spot, &cells));
        });
    }

    #[inline(always)]
    pub unsafe fn fetch_add<S: Prim>(&self, cx: &M, value: V<S, M>) -> V<S, M> {
        self.planes.check_writable(cx.task(), self.mention);
        let (cx, spot) = (*cx, *self);
        cx.apart(move || {
            let (cells, values) =
                (spot.cells(cx.bits(), |block| spot.blocks().activate(block)), M::spill(value));
            spot.keep::<S>(&cx, &cells, 0);
            cx.assemble(|lane| {
                if cells.bits >> lane & 1 == 0 {
                    return S::ZERO;
                }
                // SAFETY: the lane's block is active and writable, and the caller vouches for the type.
                let old = unsafe { relaxed::fetch_add(cells.leaf::<S>(lane, 0), values(lane)) };
                if cx.checked() && !S::IS_FLOAT && S::apply::<{ op::ADD }>(old, values(lane)).1 {
                    cx.task().fault(spot.mention.0, &op::overflow_message(op::ADD));
                }
                old
            })
        })
    }

    /// Keeps the old values of one leaf, if an adjoint is to undo the write.
    #[inline(always)]
    fn keep<S: Prim>(&self, cx: &M, cells: &Cells, offset: usize) {
        for lane in each_bit(if self.planes.permission == Permission::Replay { cells.bits } else { 0 }) {
            // SAFETY: it is a leaf of a block of a writable field, which stays active until the launch ends.
            unsafe {
                cx.task().trace().journal.keep_lanes(
                    cells.leaf::<S>(lane, offset).cast(),
                    0,
                    size_of::<S>(),
                    1,
                )
            }
        }
    }
}

const STORE: u8 = u8::MAX;

struct Load<'a, M>(&'a M, &'a Cells);
impl<M: Spill> Leaves<M> for Load<'_, M> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, M>, offset: usize) {
        let Load(cx, cells) = *self;
        // SAFETY: every lane has a cell of some block, whose leaf at `offset` is an `S`.
        *value = cx.assemble(|lane| unsafe { relaxed::load(cells.leaf::<S>(lane, offset)) });
    }
}

struct Take<'a, M>(&'a M, &'a Cells);
impl<M: Spill> Leaves<M> for Take<'_, M> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, M>, offset: usize) {
        let (Take(cx, cells), mut taken) = (&*self, [S::ZERO; 32]);
        for lane in each_bit(cells.bits) {
            let leaf = cells.leaf::<S>(lane, offset);
            // SAFETY: the lane's block is active and writable, and its leaf at `offset` is an `S`.
            unsafe {
                taken[lane] = relaxed::load(leaf);
                relaxed::store(leaf, S::ZERO);
            }
        }
        *value = cx.assemble(|lane| taken[lane]);
    }
}

struct Write<'a, const OP: u8, const LOGGED: bool, M: Mode>(&'a M, &'a Spot<M>, &'a Cells);
impl<const OP: u8, const LOGGED: bool, M: Spill> Leaves<M> for Write<'_, OP, LOGGED, M> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, M>, offset: usize) {
        let (Write(cx, spot, cells), values) = (&*self, M::spill(*value));
        spot.keep::<S>(cx, cells, offset);
        let items = M::spill(spot.items);
        for lane in each_bit(cells.bits) {
            let (leaf, value) = (cells.leaf::<S>(lane, offset), values(lane));
            // SAFETY: as for `Take`. A sink lives as long as the task whose views point to it.
            unsafe {
                if const { OP == STORE } {
                    relaxed::store(leaf, value);
                } else if const { LOGGED } {
                    let offset = spot.offset + items(lane) as usize + offset;
                    (*spot.planes.sink).log_leaf::<OP, S>(offset, leaf, value);
                } else {
                    relaxed::update::<OP, S>(leaf, value);
                }
            }
        }
    }
}
