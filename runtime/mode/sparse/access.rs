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

/// Beyond so many runs, or so many blocks, the other lanes are taken one by one.
const MOST_RUNS: u32 = 8;
const MOST_BLOCKS: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Spot<M: Mode> {
    planes: Planes,
    shifts: Shifts,
    /// The cells in one row of a block.
    row: i32,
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
    /// The address of each lane's block, plus that of its item. Other lanes have the block of zeros.
    starts: [usize; 32],
    within: [u32; 32],
    /// From there to the part that is meant.
    part: usize,
    plane: usize,
}

impl Cells {
    #[inline(always)]
    fn leaf<S>(&self, lane: usize, offset: usize) -> *mut S {
        let cell = self.starts[lane % 32] + self.within[lane % 32] as usize * size_of::<S>();
        std::ptr::with_exposed_provenance_mut(cell + self.part + offset * self.plane)
    }
}

/// A bit for each lane in which `value` is the one wanted.
#[inline(always)]
fn same<M: Spill>(cx: &M, value: V<i32, M>, wanted: i32) -> u32 {
    cx.bits_where(cx.compare::<{ op::EQ }, i32>(value, cx.splat(wanted)))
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
        let (View { planes, element, .. }, row) = (*view, 1 << shifts.along(N.saturating_sub(1)));
        Spot {
            planes,
            shifts,
            row,
            block,
            within,
            offset: 0,
            items: zero,
            is_scattered: false,
            element,
            mention,
        }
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
        // SAFETY: a view has shifts only if its field is sparse, and a tape gives each slot storage of the field's form.
        unsafe { self.planes.at.blocks_unchecked() }
    }

    /// Calls `visit` for some runs, with their lanes and cells, and gives the lanes that are left. With `ACTIVATES`, the
    /// cells can be written.
    #[inline(always)]
    fn each_run<const ACTIVATES: bool, T: Element>(
        &self,
        cx: &M,
        blocks: &Blocks,
        mut visit: impl FnMut(&M, M::Cell),
    ) -> u32 {
        let (mut left, plane) = (cx.bits(), 1 << self.shifts.total());
        let firsts = cx.op::<{ op::WRAPPING_SUB }, i32>(self.within, cx.counting(0), "");
        let (block_of, first_of) = (M::spill(self.block), M::spill(firsts));
        // Whichever rows and blocks the lanes of a stencil fall into, they keep in step along the rows.
        let phase = cx.op::<{ op::AND }, i32>(firsts, cx.splat(self.row - 1), "");
        if self.is_scattered
            || left & !same(cx, phase, first_of(left.trailing_zeros() as usize) & (self.row - 1)) != 0
        {
            return left;
        }
        for _ in 0..if M::LANES == 1 { 1 } else { MOST_RUNS } {
            let lane = left.trailing_zeros() as usize;
            let (block, first) = (block_of(lane), first_of(lane));
            let in_block = left & same(cx, self.block, block);
            let mut bits = in_block & same(cx, firsts, first);
            if ACTIVATES {
                // Lanes that may share a cell write in their order, as they do one by one or through a log.
                bits &= ((in_block & !bits) & (in_block & !bits).wrapping_neg()).wrapping_sub(1);
            }
            let (base, next) = blocks.with_next::<ACTIVATES>(block as u32);
            let (lanes, at) =
                (cx.with_bits(bits), Addresses { base, plane, step: 0, home: std::ptr::null() });
            // Blocks are visited in order, and the processor cannot guess where the next one is.
            if const { M::LANES > 1 }
                && left == cx.bits()
                && let Some(next) = next
            {
                let next = Addresses { base: next.as_ptr(), ..at }.part(self.offset);
                planes::walk(&mut T::blank(cx), Prefetch(cx, next, first as isize));
            }
            let view = View::of_block(Planes { at, sink: std::ptr::null(), ..self.planes }, self.element);
            // SAFETY: in these lanes, `first` plus the lane is `within`.
            visit(&lanes, lanes.member(unsafe { lanes.run(view, first, self.mention) }, self.offset));
            left &= !bits;
            if left == 0 {
                break;
            }
        }
        left
    }

    /// The same for each of some lanes.
    #[inline(always)]
    fn cells<const ACTIVATES: bool>(&self, cx: &M, bits: u32, blocks: &Blocks) -> Cells {
        let (block_of, plane) = (M::spill(self.block), 1 << self.shifts.total());
        let start = |lane| {
            let block = block_of(lane) as u32;
            if ACTIVATES { blocks.activate(block) } else { blocks.read(block) }.expose_provenance()
        };
        // Neighbouring particles share a few blocks, each of which is looked up once.
        let (mut starts, mut left) = (cx.splat(blocks.zeros().as_ptr().expose_provenance()), bits);
        for _ in 0..MOST_BLOCKS {
            let lane = left.trailing_zeros() as usize;
            let found = left & same(cx, self.block, block_of(lane));
            starts = cx.with_bits(found).blend(cx.splat(start(lane)), starts);
            left &= !found;
            if left == 0 {
                break;
            }
        }
        let (starts, within, item) = (M::spill(starts), M::spill(self.within), M::spill(self.items));
        let mut cells = Cells { bits, starts: [0; 32], within: [0; 32], part: self.offset * plane, plane };
        (0..M::LANES)
            .for_each(|lane| (cells.starts[lane], cells.within[lane]) = (starts(lane), within(lane) as u32));
        each_bit(left).for_each(|lane| cells.starts[lane] = start(lane));
        each_bit(if self.is_scattered { bits } else { 0 })
            .for_each(|lane| cells.starts[lane] += item(lane) as usize * plane);
        cells
    }

    /// # Safety
    /// The field is sparse, and the spot holds a `T`. That goes for the methods below too.
    #[inline(always)]
    pub unsafe fn load<T: Element>(&self, cx: &M) -> V<T, M> {
        let (blocks, mut value) = (self.blocks(), T::blank(cx));
        let left = self.each_run::<false, T>(
            cx,
            blocks,
            #[inline(always)]
            // SAFETY: passed on to the caller.
            |lanes, cell| blend(lanes, &mut value, &unsafe { lanes.load(&cell) }),
        );
        if const { M::LANES > 1 } && left != 0 {
            let (cx, spot) = (*cx, *self);
            value = cx.apart(move || {
                planes::walk(&mut value, Load(&cx, &spot.cells::<false>(&cx, cx.bits(), spot.blocks())));
                value
            });
        }
        value
    }

    #[inline(always)]
    pub unsafe fn take<T: Element>(&self, cx: &M) -> V<T, M> {
        self.planes.check_writable(cx.task(), self.mention);
        let (blocks, mut value) = (self.blocks(), T::blank(cx));
        // Of lanes that share a cell, the first finds its value. Any one will do, as they stored the same.
        let left = self.each_run::<true, T>(
            cx,
            blocks,
            #[inline(always)]
            // SAFETY: passed on to the caller.
            |lanes, cell| blend(lanes, &mut value, &unsafe { lanes.take_cell(&cell) }),
        );
        if const { M::LANES > 1 } && left != 0 {
            let (lanes, spot) = (cx.with_bits(left), *self);
            let rest = cx.apart(move || {
                planes::walk(&mut value, Take(&lanes, &spot.cells::<true>(&lanes, left, spot.blocks())));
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
        let left = self.each_run::<true, T>(
            cx,
            blocks,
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
            let cells = spot.cells::<true>(&cx, bits, blocks);
            planes::walk(&mut value, Write::<OP, LOGGED, M>(&cx, &spot, &cells));
        });
    }

    #[inline(always)]
    pub unsafe fn fetch_add<S: Prim>(&self, cx: &M, value: V<S, M>) -> V<S, M> {
        self.planes.check_writable(cx.task(), self.mention);
        let (cx, spot) = (*cx, *self);
        cx.apart(move || {
            let (cells, values) = (spot.cells::<true>(&cx, cx.bits(), spot.blocks()), M::spill(value));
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

struct Prefetch<'a, M>(&'a M, Addresses, isize);
impl<M: Spill> Leaves<M> for Prefetch<'_, M> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, _: &mut V<S, M>, offset: usize) {
        self.0.prefetch(self.1.in_plane::<S>(offset, self.2));
    }
}

struct Load<'a, M>(&'a M, &'a Cells);
impl<M: Spill> Leaves<M> for Load<'_, M> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, M>, offset: usize) {
        let Load(cx, cells) = *self;
        // SAFETY: lanes that are off have the block of zeros, and `within` is masked in all. So every lane has a cell of
        // some block, whose leaf at `offset` is an `S`.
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
