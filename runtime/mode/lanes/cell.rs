//! The cells that lanes mean by an index. The shape of the index picks the path: one scalar, one run of cells, or a
//! cell for each lane.
//!
//! A [`Cell`] is within its field in every lane that was on when it was located. It is used under the same
//! lanes, of which the macro makes sure that there is at least one. Other lanes' positions are arbitrary.

use super::register::{LINEAR, Shape, UNIFORM, VARYING};
use super::{Lanes, each_bit, strided};
use crate::mode::{Mention, Mode, Planes, View, scoped};
use crate::simd::{Ints, Isa, Mask, Vector};
use crate::value::{V, unrolled};

/// Beyond [`VARYING`]: each lane also means another item of its element.
pub const SCATTERED: Shape = 7;

#[derive(Clone, Copy)]
pub struct Cell<I: Isa> {
    pub(super) planes: Planes,
    pub(super) shape: Shape,
    /// The byte offset of the part of the element that is meant.
    pub(super) offset: usize,
    /// Lane 0's cell, if the shape is uniform or linear.
    pub(super) first: isize,
    /// The cells from one lane's to the next, if the shape is linear.
    pub(super) pitch: usize,
    /// Each lane's cell, if the shape is varying or scattered.
    pub(super) cells: I::I32,
    /// What each lane adds to `offset`.
    offsets: I::I32,
    pub(super) mention: Mention,
}

impl<I: Isa> Cell<I> {
    /// Neighbouring cells, which the caller has checked.
    #[inline(always)]
    pub(super) fn run(isa: I, planes: Planes, first: isize, mention: Mention) -> Self {
        let zero = I::I32::splat(isa, 0);
        Cell { planes, shape: LINEAR, offset: 0, first, pitch: 1, cells: zero, offsets: zero, mention }
    }

    #[inline(always)]
    pub fn member(self, offset: usize) -> Self {
        Cell { offset: self.offset + offset, ..self }
    }

    #[inline(always)]
    pub fn item(self, cx: &Lanes<I>, index: V<i32, Lanes<I>>, count: usize, size: usize) -> Self {
        if let Some(index) = cx.uniform(index) {
            // The check is by lane, so it would let any index pass if no lane were on.
            assert!((index as usize) < count, "fieldloom bug: a field was reached with no lane on");
            return self.member(index as usize * size);
        }
        let offsets = self.offsets + index.vector * I::I32::splat(cx.isa, size as i32);
        Cell { shape: SCATTERED, cells: self.each_cell(), offsets, ..self }
    }

    #[inline(always)]
    pub(super) fn each_cell(&self) -> I::I32 {
        let isa = self.cells.isa();
        match self.shape {
            UNIFORM => I::I32::splat(isa, self.first as i32),
            LINEAR => {
                I::I32::splat(isa, self.first as i32)
                    + I::I32::iota(isa) * I::I32::splat(isa, self.pitch as i32)
            }
            _ => self.cells,
        }
    }

    /// Whether the leaves of a linear cell lie apart.
    #[inline(always)]
    pub(super) fn is_strided(&self) -> bool {
        self.planes.at.step | (self.pitch ^ 1) != 0
    }

    #[inline(always)]
    pub(super) fn strided_run(&self, cx: &Lanes<I>) -> strided::Run {
        let Cell { planes, offset, first, pitch, .. } = *self;
        strided::Run { at: planes.at.part(offset), first, pitch, bits: cx.on.bits }
    }

    /// The same cells as a run, if they happen to be one, as a clamped or wrapped index is away from the edges.
    /// The test costs a small part of a gather.
    #[inline(always)]
    pub(super) fn as_run(&self, cx: &Lanes<I>) -> Option<Self> {
        let first = self.cells.to_array().as_ref()[0];
        let strays = cx.on.mask & !self.cells.equal(I::I32::splat(cx.isa, first) + I::I32::iota(cx.isa));
        // The lanes that are on have cells from zero up, so counting from `first` has not wrapped on the way.
        (!strays.any()).then_some(Cell { shape: LINEAR, first: first as isize, ..*self })
    }

    /// Each lane's offset and cell.
    #[inline(always)]
    pub(super) fn spots(&self) -> impl Fn(usize) -> (usize, isize) + use<I> {
        let (offset, offsets, cells) = (self.offset, self.offsets.to_array(), self.each_cell().to_array());
        move |l| (offset + offsets.as_ref()[l % I::LANES] as usize, cells.as_ref()[l % I::LANES] as isize)
    }
}

/// Only this choice is always inlined. LLVM simplifies each step once, on its own. A step covers one axis, because
/// one that LLVM found too long to inline would leave the view in memory and the whole loop many times slower.
#[inline(always)]
pub fn locate<I: Isa, const N: usize>(
    cx: &Lanes<I>,
    view: &View<N>,
    index: &[V<i32, Lanes<I>>; N],
    mention: Mention,
) -> Cell<I> {
    view.check_bound();
    let mut shape = UNIFORM;
    unrolled!(N, |k| { shape |= index[k].shape });
    if matches!(shape, UNIFORM | LINEAR) {
        locate_run(cx, view, index, mention, shape)
    } else {
        locate_each(cx, view, index, mention)
    }
}

/// How far lane 0 is from `origin`, if the lanes of `bits`, which count up from `first`, are all within `extent`.
#[inline]
fn along(first: i32, bits: u32, origin: i32, extent: i32) -> Option<isize> {
    // One exact test, whatever the mask: the lanes that are on lie between these two.
    let (low, high) = (bits.trailing_zeros(), 31u32.wrapping_sub(bits.leading_zeros()));
    // In 64 bits, so that the test and the address share one counter with the loop.
    let along = first.wrapping_add(low as i32) as isize - origin as isize;
    let room = (extent as u32).saturating_sub(high.wrapping_sub(low));
    ((along as usize) < room as usize).then_some(along - low as isize)
}

#[inline(always)]
fn locate_run<I: Isa, const N: usize>(
    cx: &Lanes<I>,
    view: &View<N>,
    index: &[V<i32, Lanes<I>>; N],
    mention: Mention,
    shape: Shape,
) -> Cell<I> {
    let (mut first, mut pitch) = (0isize, 0);
    'outside: {
        unrolled!(N, |k| {
            let (counts, stride) = (index[k].shape == LINEAR, view.stride(k, cx.contiguous));
            let bits = if counts { cx.on.bits } else { 1 };
            let shift = index[k].first.wrapping_sub(cx.first as i32);
            let along = if k + 1 == N && counts && cx.contiguous && view.reach.covers(shift) {
                cx.first - view.origin[k] as isize + shift as isize
            } else if let Some(along) = along(index[k].first, bits, view.origin[k], view.extents[k]) {
                along
            } else {
                break 'outside;
            };
            pitch += if counts { stride } else { 0 };
            first += along * stride as isize;
        });
        // Where shapes are not constants, as in an expression, this still is.
        let pitch = if shape == LINEAR { pitch } else { 1 };
        let (zero, planes) = (scoped!(cx, I::I32::splat(cx.isa, 0)), view.planes(cx.contiguous));
        return Cell { planes, shape, offset: 0, first, pitch, cells: zero, offsets: zero, mention };
    }
    let (mut start, mut counting) = ([0; N], 0);
    unrolled!(N, |k| {
        start[k] = index[k].first;
        counting |= index[k].shape << k;
    });
    run_out_of_range(cx.task(), view.limits(), (start, counting), cx.on.bits, mention)
}

/// Reports the first lane that is on and out of range, given lane 0's index and a bit for each axis that counts.
#[cold]
#[inline(never)]
fn run_out_of_range<const N: usize>(
    task: &crate::launch::Task,
    view: crate::mode::Limits<N>,
    (start, counting): ([i32; N], u8),
    lanes: u32,
    mention: Mention,
) -> ! {
    let index_of =
        |lane| std::array::from_fn(|k| start[k].wrapping_add(lane as i32 * i32::from(counting >> k & 1)));
    let outside = |index: &[i32; N]| {
        (0..N).any(|k| index[k].wrapping_sub(view.origin[k]) as u32 >= view.extents[k] as u32)
    };
    view.out_of_range(task, each_bit(lanes).map(index_of).find(outside).unwrap_or(start), mention)
}

#[inline(always)]
fn locate_each<I: Isa, const N: usize>(
    cx: &Lanes<I>,
    view: &View<N>,
    index: &[V<i32, Lanes<I>>; N],
    mention: Mention,
) -> Cell<I> {
    let (isa, on) = (cx.isa, cx.on.mask);
    let (zero, mut inside) = scoped!(cx, (I::I32::splat(isa, 0), I::Mask::splat(isa, true)));
    let mut cells = zero;
    unrolled!(N, |k| {
        let (index, origin, extent) = (index[k].vector, view.origin[k], view.extents[k]);
        let stride = view.stride(k, cx.contiguous) as i32;
        // By reference: LLVM would pack moved scalars into the padding beside the vectors, in every step of the loop.
        cx.op_scope(
            #[inline(always)]
            || {
                let along = index - I::I32::splat(isa, origin);
                cells = cells + along * I::I32::splat(isa, stride);
                inside = inside & along.less_unsigned(I::I32::splat(isa, extent));
            },
        );
    });
    if scoped!(cx, (on & !inside).any()) {
        let (task, view) = (cx.task(), view.limits());
        let raise = move |index| view.out_of_range(task, index, mention);
        Lanes::fault_in::<[i32; N]>(isa, scoped!(cx, (on & !inside).bits()), V::new(*index), raise);
    }
    let planes = view.planes(cx.contiguous);
    Cell { planes, shape: VARYING, offset: 0, first: 0, pitch: 1, cells, offsets: zero, mention }
}
