//! Accumulating into fields from lanes, directly or through the thread's sink.
//!
//! The common cases are inline or pass a few registers. The general one copies its cell and context to the
//! stack, which costs about as much as the updates do.

use std::hint::black_box;

use super::cell::{Cell, SCATTERED};
use super::memory::prefetched;
use super::register::{LINEAR, Register, Shape, UNIFORM, VARYING};
use super::{Lanes, each_bit, strided};
use crate::mode::{Mode, relaxed, scoped};
use crate::simd::{Isa, Vector};
use crate::value::planes::{self, Leaves};
use crate::value::{Element, Prim, V, op};

/// Updates a run of cells with vector instructions.
///
/// # Safety
/// As for a racy load and a store of the run.
#[inline(always)]
unsafe fn update_run<const OP: u8, S: Prim, I: Isa>(cx: &Lanes<I>, run: *mut S, value: V<S, Lanes<I>>) {
    let (isa, on) = (cx.isa, cx.on);
    // SAFETY: passed on to the caller.
    unsafe {
        let old = S::Register::<I>::load::<true>(prefetched(cx, run), on);
        Register::op::<OP>(isa, old, S::register(value)).store(isa, run, on);
    }
}

struct Update<'a, const OP: u8, const SHAPE: Shape, I: Isa>(&'a Lanes<I>, &'a Cell<I>);
impl<const OP: u8, const SHAPE: Shape, I: Isa> Leaves<Lanes<I>> for Update<'_, OP, SHAPE, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, Lanes<I>>, offset: usize) {
        let (Update(cx, cell), value) = (&*self, *value);
        let (planes, start, bits) = (cell.planes, cell.offset + offset, cx.on.bits);
        // SAFETY: the cell is within the field in the lanes that are on, the caller of `update` vouches for its
        // type, and the view is writable. A sink lives as long as the task whose views point to it.
        unsafe {
            match SHAPE {
                // One cell takes all lanes, so they are combined first.
                UNIFORM => planes.update::<OP, S>(start, cell.first, cx.combine::<OP, S>(value)),
                LINEAR => update_run::<OP, S, I>(cx, planes.at.in_plane(start, cell.first), value),
                VARYING if planes.sink.is_null() => {
                    let (cells, values) = (cell.cells.to_array(), Lanes::lanes(value));
                    for l in each_bit(bits) {
                        let leaf = planes.at.leaf(start, cells.as_ref()[l % I::LANES] as isize);
                        relaxed::update::<OP, S>(leaf, values(l));
                    }
                }
                VARYING => {
                    let sink = &*planes.sink;
                    if let Some(array) = sink.array::<S>().filter(|_| cell.shape == LINEAR && cell.pitch == 1)
                    {
                        return update_run::<OP, S, I>(cx, array.wrapping_offset(cell.first), value);
                    }
                    let (cells, values) = (cell.each_cell().to_array(), Lanes::lanes(value));
                    // Read back from memory, a lane costs less than it does to extract.
                    let (cells, values) = black_box((&cells, &values));
                    let cell_of = |l: usize| cells.as_ref()[l % I::LANES] as u32 as usize;
                    sink.update::<OP, S>(start, I::LANES, bits, cell_of, values);
                }
                _ => {
                    let (spots, values) = (cell.spots(), Lanes::lanes(value));
                    for l in each_bit(bits) {
                        let (part, at) = spots(l);
                        planes.update::<OP, S>(part + offset, at, values(l));
                    }
                }
            }
        }
    }
}

/// Lines up the leaves of an element of up to four `f32`s as they lie in a sink's node.
struct Node<'a, I: Isa>(&'a mut [I::F32; 4], &'a mut bool, I);
impl<I: Isa> Leaves<Lanes<I>> for Node<'_, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, Lanes<I>>, offset: usize) {
        if const { S::IS_FLOAT && size_of::<S>() == 4 } && offset < 16 {
            self.0[offset / 4] = S::register(*value).convert::<false, f32>(self.2).0;
        } else {
            *self.1 = false;
        }
    }
}

/// Queues an update from every lane, if the sink has a queue.
struct Enqueue<'a, const OP: u8, I: Isa>(&'a Cell<I>, &'a mut bool);
impl<const OP: u8, I: Isa> Leaves<Lanes<I>> for Enqueue<'_, OP, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, Lanes<I>>, _: usize) {
        // SAFETY: a sink lives as long as the task whose views point to it, and belongs to this thread. It has a
        // queue only if the element is one leaf, with one kind of update. All lanes are on, so all cells exist.
        unsafe {
            if let Some(queue) = self.0.planes.sink.as_ref().and_then(|sink| sink.queue().as_mut()) {
                queue.push::<OP, S, _>(self.0.cells.to_array(), Lanes::lanes(*value));
                *self.1 = true;
            }
        }
    }
}

/// Adds all leaves of each lane in one step, if the element and the sink allow it.
///
/// # Safety
/// `cell` holds a `T`, and has a cell for each lane.
#[inline(always)]
unsafe fn add_to_nodes<const OP: u8, T: Element, I: Isa>(
    cx: &Lanes<I>,
    cell: &Cell<I>,
    value: &V<T, Lanes<I>>,
) -> bool {
    let (mut node, mut fits) = ([I::F32::splat(cx.isa, 0.0); 4], cell.offset == 0);
    planes::walk(&mut { *value }, Node(&mut node, &mut fits, cx.isa));
    // SAFETY: a sink lives as long as the task whose views point to it.
    let nodes = unsafe { cell.planes.sink.as_ref() }.and_then(|sink| sink.nodes());
    let Some(nodes) = nodes.filter(|_| fits) else { return false };
    let (cells, bits) = (cell.cells, cx.on.bits);
    let node = if OP == op::SUB { [-node[0], -node[1], -node[2], -node[3]] } else { node };
    // SAFETY: the sink has a node for each cell of the field, and belongs to this thread.
    cx.isa.apart(move || unsafe { I::add_to_nodes(nodes, cells, node, bits) });
    true
}

/// # Safety
/// `cell` holds a `T`.
#[inline(always)]
pub unsafe fn update<const OP: u8, T: Element, I: Isa>(
    cx: &Lanes<I>,
    cell: &Cell<I>,
    value: &V<T, Lanes<I>>,
) {
    cell.planes.check_writable(cx.task(), cell.mention);
    if const { planes::bytes::<T>() <= 8 } && cell.shape == VARYING && cx.on.bits == Lanes::<I>::ALL {
        let mut done = false;
        planes::walk(&mut { *value }, Enqueue::<OP, I>(cell, &mut done));
        if done {
            return;
        }
    }
    let is_node = const { matches!(OP, op::ADD | op::SUB) && matches!(planes::bytes::<T>(), 8 | 12 | 16) };
    match (cell.shape, cell.planes.sink.is_null()) {
        (UNIFORM, _) => scoped!(cx, planes::walk(&mut { *value }, Update::<OP, UNIFORM, I>(cx, cell))),
        // SAFETY: passed on to the caller, and the view is writable.
        (LINEAR, true) if cell.is_strided() => unsafe {
            strided::update::<OP, T, I>(cx.isa, cell.strided_run(cx), *value)
        },
        (LINEAR, true) => scoped!(cx, planes::walk(&mut { *value }, Update::<OP, LINEAR, I>(cx, cell))),
        // SAFETY: passed on to the caller, and the shape is varying.
        (VARYING, _) if is_node && scoped!(cx, unsafe { add_to_nodes::<OP, T, I>(cx, cell, value) }) => {}
        (shape, _) => {
            let (cx, cell, mut value) = (*cx, *cell, *value);
            cx.isa.apart(move || match shape == SCATTERED {
                true => planes::walk(&mut value, Update::<OP, SCATTERED, I>(&cx, &cell)),
                false => planes::walk(&mut value, Update::<OP, VARYING, I>(&cx, &cell)),
            });
        }
    }
}

/// # Safety
/// `cell` holds an `S`.
#[inline(always)]
pub unsafe fn fetch_add<S: Prim, I: Isa>(
    cx: &Lanes<I>,
    cell: &Cell<I>,
    value: V<S, Lanes<I>>,
) -> V<S, Lanes<I>> {
    cell.planes.check_writable(cx.task(), cell.mention);
    let (isa, bits, cell) = (cx.isa, cx.on.bits, *cell);
    isa.apart(move || {
        let (spots, values) = (cell.spots(), Lanes::lanes(value));
        // SAFETY: as for `Update`.
        let add = |address, value| unsafe { relaxed::fetch_add::<S>(address, value) };
        let on = |l: usize| bits >> l & 1 != 0;
        if const { !S::IS_FLOAT } && cell.shape == UNIFORM {
            // Threads fight over a shared counter, so all lanes claim their slots in one step.
            let plus = |a, b| S::apply::<{ op::ADD }>(a, b).0;
            let total = each_bit(bits).map(&values).fold(S::ZERO, plus);
            let mut next = add(cell.planes.at.leaf(cell.offset, cell.first), total);
            return S::wrap(Register::from_fn(isa, |l| {
                let old = next;
                next = if on(l) { plus(old, values(l)) } else { old };
                old
            }));
        }
        S::wrap(Register::from_fn(isa, |l| {
            let (part, at) = spots(l);
            if on(l) { add(cell.planes.at.leaf(part, at), values(l)) } else { S::ZERO }
        }))
    })
}
