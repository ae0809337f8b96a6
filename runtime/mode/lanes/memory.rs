//! Loads and stores from lanes, by the shape of their [`Cell`].

use super::cell::{Cell, SCATTERED};
use super::register::{LINEAR, Register, Shape, UNIFORM, VARYING};
use super::{Lanes, each_bit, strided};
use crate::mode::{Mode, relaxed, scoped};
use crate::simd::{CACHE_LINE, Ints, Isa, Mask, PREFETCH_BYTES, Vector, prefetch};
use crate::value::planes::{self, Leaves};
use crate::value::{Element, Prim, V, Zip, unrolled};

/// Returns the start of a run, and asks for the cells that a later step will probably want. Bounds checks
/// fill the CPU's window of instructions, so by itself it would not look far enough ahead to keep memory busy.
#[inline(always)]
pub(super) fn prefetched<S, I: Isa>(cx: &Lanes<I>, run: *mut S) -> *mut S {
    if !cx.trails {
        unrolled!((I::LANES * size_of::<S>()).div_ceil(CACHE_LINE), |line| {
            prefetch(run.cast::<u8>().wrapping_add(PREFETCH_BYTES + line * CACHE_LINE));
        });
    }
    run
}

/// No instruction gathers leaves of under four bytes.
///
/// # Safety
/// As for a racy [`Register::gather`].
#[inline(always)]
unsafe fn gather_narrow<S: Prim, I: Isa>(isa: I, from: *mut S, cells: I::I32, bits: u32) -> S::Register<I> {
    // Lanes that are off repeat one that is on, which costs less than a test for each.
    let any = I::I32::splat(isa, cells.to_array().as_ref()[bits.trailing_zeros() as usize]);
    let cells = I::I32::select(Mask::from_bits(isa, bits), cells, any).to_array();
    // SAFETY: passed on to the caller.
    Register::from_fn(isa, |l| unsafe { relaxed::load(from.add(cells.as_ref()[l] as u32 as usize)) })
}

/// The result of a call, in registers of its own and with its shape a constant. Returned as it is, it would drag the
/// other paths' results into its memory, where unused leaves are still loaded and no shape folds.
#[inline(always)]
fn fresh<S: Prim, I: Isa>(returned: S::Register<I>) -> S::Register<I> {
    returned.vary()
}

/// The same for each leaf.
#[inline(always)]
fn all_fresh<T: Element, I: Isa>(cx: &Lanes<I>, returned: &V<T, Lanes<I>>) -> V<T, Lanes<I>> {
    struct Fresh;
    impl<I: Isa> Zip<Lanes<I>, Lanes<I>> for Fresh {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, a: &mut V<S, Lanes<I>>, b: &V<S, Lanes<I>>) {
            *a = S::wrap(fresh::<S, I>(S::register(*b)));
        }
    }
    scoped!(cx, {
        let mut value = T::blank(cx);
        T::zip(&mut value, returned, &mut Fresh);
        value
    })
}

/// The number is the size of all that is loaded.
struct Load<'a, const SHAPE: Shape, const RACY: bool, I: Isa>(&'a Lanes<I>, &'a Cell<I>, usize);
impl<const SHAPE: Shape, const RACY: bool, I: Isa> Leaves<Lanes<I>> for Load<'_, SHAPE, RACY, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, Lanes<I>>, offset: usize) {
        let Load(cx, cell, bytes) = *self;
        let (planes, start) = (cell.planes, cell.offset + offset);
        // SAFETY: the cell is within the field in the lanes that are on, and the caller of `load` vouches for
        // its type. Loads of a writable field are racy or atomic, as invariant 2 of `mode::view` asks.
        *value = S::wrap(unsafe {
            match SHAPE {
                UNIFORM => Register::splat(cx.isa, planes.load::<S>(start, cell.first)),
                LINEAR => {
                    let run = planes.at.in_plane::<S>(start, cell.first);
                    // A member that the kernel does not use should cost no traffic.
                    let optional = !RACY && size_of::<S>() < bytes;
                    let run =
                        if optional && !cx.trails { cx.isa.prefetch_run(run) } else { prefetched(cx, run) };
                    Register::load::<RACY>(run, cx.on)
                }
                VARYING if const { size_of::<S>() >= 4 } => {
                    Register::gather::<RACY>(planes.at.in_plane::<S>(start, 0), cell.cells, cx.on)
                }
                VARYING => {
                    let (isa, from, cells, bits) =
                        (cx.isa, planes.at.in_plane::<S>(start, 0), cell.cells, cx.on.bits);
                    fresh::<S, I>(isa.apart(move || gather_narrow::<S, I>(isa, from, cells, bits)))
                }
                _ => {
                    let (spots, bits) = (cell.spots(), cx.on.bits);
                    let load = |(part, cell)| planes.load::<S>(part + offset, cell);
                    Register::from_fn(cx.isa, |l| if bits >> l & 1 != 0 { load(spots(l)) } else { S::ZERO })
                }
            }
        });
    }
}

/// # Safety
/// `cell` holds a `T`. That goes for the functions below too.
#[inline(always)]
pub unsafe fn load<T: Element, I: Isa>(cx: &Lanes<I>, cell: &Cell<I>) -> V<T, Lanes<I>> {
    #[inline(always)]
    fn walk<const SHAPE: Shape, const RACY: bool, T: Element, I: Isa>(
        cx: &Lanes<I>,
        cell: &Cell<I>,
    ) -> V<T, Lanes<I>> {
        let mut value = T::blank(cx);
        planes::walk(&mut value, Load::<SHAPE, RACY, I>(cx, cell, planes::bytes::<T>()));
        value
    }
    match (cell.shape, cell.planes.writable()) {
        (UNIFORM, _) => scoped!(cx, walk::<UNIFORM, true, T, I>(cx, cell)),
        (LINEAR, _) if cell.is_strided() => {
            // SAFETY: passed on to the caller.
            all_fresh(cx, &unsafe { strided::load(cx.isa, cx.task(), cell.strided_run(cx)) })
        }
        (LINEAR, false) => scoped!(cx, walk::<LINEAR, false, T, I>(cx, cell)),
        (LINEAR, true) => scoped!(cx, walk::<LINEAR, true, T, I>(cx, cell)),
        (VARYING, false) if cell.planes.at.step == 0 => scoped!(cx, {
            match cell.as_run(cx) {
                Some(run) => walk::<LINEAR, false, T, I>(cx, &run),
                None => walk::<VARYING, false, T, I>(cx, cell),
            }
        }),
        _ => {
            let (own, cell) = (*cx, *cell);
            let value = cx.isa.apart(move || match cell.shape == VARYING && cell.planes.at.step == 0 {
                true => walk::<VARYING, true, T, I>(&own, &cell),
                false => walk::<SCATTERED, true, T, I>(&own, &cell),
            });
            all_fresh(cx, &value)
        }
    }
}

/// Moves a branch off the usual path. A loop that streams waits for memory anyway.
#[cold]
#[inline]
fn rarely() {}

struct Store<'a, const SHAPE: Shape, I: Isa>(&'a Lanes<I>, &'a Cell<I>);
impl<const SHAPE: Shape, I: Isa> Leaves<Lanes<I>> for Store<'_, SHAPE, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, Lanes<I>>, offset: usize) {
        let Store(cx, cell) = *self;
        if SHAPE == LINEAR {
            let (to, value) =
                (cell.planes.at.in_plane::<S>(cell.offset + offset, cell.first), S::register(*value));
            // SAFETY: as for `Load`, and `store` checked that the view is writable. Whoever set `streams` has a fence.
            return unsafe {
                if const { size_of::<S>() >= 4 } && cx.streams {
                    rarely();
                    if cx.on.bits == Lanes::<I>::ALL && to.addr().is_multiple_of(CACHE_LINE) {
                        return match const { size_of::<S>() } {
                            4 => value.convert::<true, i32>(cx.isa).vector.stream(to.cast()),
                            _ => value.convert::<true, i64>(cx.isa).vector.stream(to.cast()),
                        };
                    }
                }
                value.store(cx.isa, prefetched(cx, to), cx.on);
            };
        }
        let values = Lanes::lanes(*value);
        if SHAPE == VARYING {
            let (plane, cells) =
                (cell.planes.at.in_plane::<S>(cell.offset + offset, 0), cell.cells.to_array());
            // SAFETY: likewise, and all lanes are on.
            let store =
                |l: usize| unsafe { relaxed::store(plane.add(cells.as_ref()[l] as u32 as usize), values(l)) };
            return (0..I::LANES).for_each(store);
        }
        let spots = cell.spots();
        for l in each_bit(cx.on.bits) {
            let (part, at) = spots(l);
            // SAFETY: likewise.
            unsafe { relaxed::store(cell.planes.at.leaf(part + offset, at), values(l)) }
        }
    }
}

#[inline(always)]
pub unsafe fn store<T: Element, I: Isa>(cx: &Lanes<I>, cell: &Cell<I>, value: &V<T, Lanes<I>>) {
    cell.planes.check_writable(cx.task(), cell.mention);
    if cell.shape == LINEAR && cell.is_strided() {
        // SAFETY: passed on to the caller, and the view is writable.
        unsafe { strided::store(cx.isa, cell.strided_run(cx), *value) }
    } else if cell.shape == LINEAR {
        scoped!(cx, planes::walk(&mut { *value }, Store::<LINEAR, I>(cx, cell)));
    } else if const { planes::bytes::<T>() <= 8 }
        && cell.shape == VARYING
        && cell.planes.at.step == 0
        && cx.on.bits == Lanes::<I>::ALL
    {
        // A call would queue its copies behind the stores that miss the caches, and fewer of those would overlap.
        scoped!(cx, planes::walk(&mut { *value }, Store::<VARYING, I>(cx, cell)));
    } else {
        let (cx, cell, mut value) = (*cx, *cell, *value);
        cx.isa.apart(move || planes::walk(&mut value, Store::<SCATTERED, I>(&cx, &cell)));
    }
}
