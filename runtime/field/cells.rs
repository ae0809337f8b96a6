//! Copies runs of cells to and from bytes, for a message to another rank.
//!
//! The bytes hold the first leaf of every cell in the runs, then the next leaf. So they do not depend on the layout.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Range;

use super::form::Leaf;
use super::home::Need;
use super::{Field, Form};
use crate::launch::LeafType;
use crate::value::Element;
use crate::value::planes::Addresses;

/// Cells in storage order.
pub(crate) type Runs = [Range<usize>];

/// The dense storage of a field, a gradient or tangents, of any element and on any device.
pub(crate) struct Cells<'a> {
    at: Addresses,
    form: Form,
    borrow: PhantomData<&'a ()>,
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Packs some cells. No tape hears of it.
    pub(crate) fn pack(&self, runs: &Runs, out: &mut Vec<u8>) {
        // SAFETY: nothing writes a field while it is borrowed, and `pack` only reads.
        unsafe { Cells::new(self.storage.addresses(), self.form()) }.pack(runs, out);
    }

    /// A number that differs, in all likelihood, if any bit of the cells does.
    pub(crate) fn fingerprint(&self) -> u64 {
        let (mut bytes, mut hasher) = (Vec::new(), DefaultHasher::new());
        self.pack(&[Range { start: 0, end: self.len() }], &mut bytes);
        bytes.hash(&mut hasher);
        hasher.finish()
    }

    /// Unpacks into a field that no tape has met.
    pub(crate) fn unpack(&mut self, runs: &Runs, bytes: &[u8]) {
        // SAFETY: the gate has made the cells ours.
        unsafe { Cells::new(self.raw_mut().at, self.form()) }.unpack(runs, bytes);
    }
}

impl Cells<'_> {
    /// # Safety
    /// `at` holds the cells of `form` while the result lives, and nothing else writes them. If the result is ever borrowed
    /// mutably, nothing else uses them.
    pub unsafe fn new(at: Addresses, form: Form) -> Self {
        assert!(form.tiling.is_none(), "fieldloom bug: sparse cells are packed for another rank");
        Cells { at, form, borrow: PhantomData }
    }

    /// The offset and the type of each leaf.
    pub fn leaves(&self) -> Vec<(usize, LeafType)> {
        let mut leaves = Vec::new();
        self.form.for_leaves(|leaf| leaves.push((leaf.offset, leaf.ty)));
        leaves
    }

    /// Calls `visit` with the start and the bytes of each stretch of memory, in the order of packing.
    #[inline]
    fn each(&self, runs: &Runs, need: Need, mut visit: impl FnMut(Leaf, *mut u8, usize)) {
        for run in runs {
            assert!(
                run.start <= run.end && run.end <= self.form.len,
                "fieldloom bug: a run outside its field"
            );
            self.at.on_host(run.clone(), need);
        }
        self.form.for_leaves(|leaf| {
            let (base, size) = (self.at.part(leaf.offset).base, leaf.bytes);
            for run in runs {
                match self.at.step {
                    0 => visit(leaf, base.wrapping_add(run.start * size), run.len() * size),
                    step => run.clone().for_each(|cell| visit(leaf, base.wrapping_add(cell * step), size)),
                }
            }
        });
    }

    pub fn pack(&self, runs: &Runs, out: &mut Vec<u8>) {
        out.reserve(runs.iter().map(Range::len).sum::<usize>() * self.form.cell_bytes());
        self.each(runs, Need::Read, |_, at, len| {
            // SAFETY: `each` gives leaves of cells that exist and are on the host.
            out.extend_from_slice(unsafe { std::slice::from_raw_parts(at, len) })
        });
    }

    /// `change` gets the cells' bytes. It leaves each `bool` zero or one.
    #[inline]
    fn change(&mut self, runs: &Runs, mut change: impl FnMut(Leaf, &mut [u8])) {
        self.each(runs, Need::Change, |leaf, at, len| {
            // SAFETY: as in `pack`, and by the promise to `new` they are ours. Any bits are a number or an enum's tag.
            change(leaf, unsafe { std::slice::from_raw_parts_mut(at, len) })
        });
    }

    /// Returns the bytes that are left.
    pub fn unpack<'b>(&mut self, runs: &Runs, mut bytes: &'b [u8]) -> &'b [u8] {
        self.change(runs, |leaf, cells| {
            let new = take(&mut bytes, cells.len());
            match leaf.ty == LeafType::BOOL {
                true => cells.iter_mut().zip(new).for_each(|(cell, &byte)| *cell = u8::from(byte != 0)),
                false => cells.copy_from_slice(new),
            }
        });
        bytes
    }

    /// Adds the floats among packed cells.
    pub fn add_floats(&mut self, runs: &Runs, mut bytes: &[u8]) {
        fn add<const B: usize>(cells: &mut [u8], terms: &[u8], sum: impl Fn([u8; B], [u8; B]) -> [u8; B]) {
            let pairs = cells.as_chunks_mut().0.iter_mut().zip(terms.as_chunks().0);
            pairs.for_each(|(cell, term)| *cell = sum(*cell, *term));
        }
        self.change(runs, |leaf, cells| match (take(&mut bytes, cells.len()), leaf.ty) {
            (terms, LeafType::F32) => {
                add(cells, terms, |a, b| (f32::from_ne_bytes(a) + f32::from_ne_bytes(b)).to_ne_bytes())
            }
            (terms, LeafType::F64) => {
                add(cells, terms, |a, b| (f64::from_ne_bytes(a) + f64::from_ne_bytes(b)).to_ne_bytes())
            }
            _ => {}
        });
    }

    pub fn clear_floats(&mut self, runs: &Runs) {
        self.change(runs, |leaf, cells| {
            if leaf.is_float {
                cells.fill(0);
            }
        });
    }

    /// Whether every float is zero, of either sign.
    pub fn are_floats_zero(&self, runs: &Runs) -> bool {
        let mut are_zero = true;
        self.each(runs, Need::Read, |leaf, at, len| {
            // SAFETY: as in `pack`.
            let cells = unsafe { std::slice::from_raw_parts(at, len) };
            are_zero &= match leaf.ty {
                LeafType::F32 => cells.as_chunks().0.iter().all(|&bytes| f32::from_ne_bytes(bytes) == 0.0),
                LeafType::F64 => cells.as_chunks().0.iter().all(|&bytes| f64::from_ne_bytes(bytes) == 0.0),
                _ => true,
            };
        });
        are_zero
    }
}

fn take<'a>(bytes: &mut &'a [u8], len: usize) -> &'a [u8] {
    bytes.split_off(..len).expect("fieldloom bug: a message is too short for its cells")
}

/// The cells of a box within an array, in storage order. For each axis, from the one that varies slowest, `axes` has the
/// array's length and the box's positions.
pub(crate) fn runs_of_box(axes: &[(usize, Range<usize>)]) -> Vec<Range<usize>> {
    // The axes at the end that the box spans wholly are within each run.
    let cut = axes.iter().rposition(|(length, within)| within.len() != *length).map_or(0, |axis| axis + 1);
    let inner: usize = axes[cut..].iter().map(|axis| axis.0).product();
    let Some(((length, last), outer)) = axes[..cut].split_last() else {
        return std::iter::once(0..inner).collect();
    };
    let rows = outer.iter().fold(vec![0], |rows: Vec<usize>, (length, within)| {
        rows.iter().flat_map(|row| within.clone().map(move |at| row * length + at)).collect()
    });
    let run = |row: usize| (row * length + last.start) * inner..(row * length + last.end) * inner;
    rows.into_iter().map(run).filter(|run| !run.is_empty()).collect()
}

impl<T, const N: usize> Field<T, N> {
    /// The cells of a box of stored indices.
    pub(crate) fn runs(&self, indices: &[Range<i32>; N]) -> Vec<Range<usize>> {
        let position = |axis: usize, index: i32| (index - self.offset()[axis]) as usize;
        let along = |axis: usize| position(axis, indices[axis].start)..position(axis, indices[axis].end);
        runs_of_box(&self.axes().map(|axis| (self.shape()[axis], along(axis))))
    }
}
