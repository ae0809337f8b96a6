//! Storage apart from any field: saved values, gradients and tangents.
//!
//! 1. A buffer's memory holds a valid element of its form in each cell.
//! 2. A clone shares the memory, and every method that writes makes it private first.

use std::any::TypeId;
use std::ops::Range;

use super::form::{Form, Leaf};
use super::home::Need;
use super::memory::Memory;
use super::run::Run;
use super::storage::{Storage, Writer};
use super::{spare, stretches};
use crate::error::or_panic;
use crate::gpu::{Change, Gpu, change_leaves};
use crate::value::Element;
use crate::value::planes::Addresses;

pub(crate) struct Buffer {
    memory: Memory,
    form: Form,
    /// The allocation was made here, for this form alone.
    reusable: bool,
}

/// Equal for two buffers that are alive together only if they are the same cells.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Identity((usize, usize), TypeId);

/// Copies of some cells of a buffer.
pub(crate) struct Excerpt {
    form: Form,
    cells: Vec<Range<usize>>,
    /// For each range, each leaf of all its cells in turn.
    bytes: Vec<u8>,
    /// Instead, if the form is sparse.
    blocks: Option<Buffer>,
}

impl<T: Element> Storage<T> {
    #[inline]
    pub fn form(&self) -> Form {
        let geometry = self.memory().geometry();
        let mut form = Form::of::<T>(geometry.len, geometry.layout);
        form.tiling = self.addresses().blocks().map(|blocks| blocks.tiling);
        form
    }

    pub fn to_buffer(&self) -> Buffer {
        Buffer { memory: self.memory().share(), form: self.form(), reusable: false }
    }

    pub fn from_buffer(buffer: &Buffer) -> Self {
        assert!(buffer.form.element() == TypeId::of::<T>());
        // SAFETY: by invariant 1 and the assertion.
        unsafe { Storage::new(buffer.memory.share()) }
    }
}

impl<T: Element> Writer<'_, T> {
    /// Takes the floats in the order of [`Buffer::floats`].
    pub fn set_floats(&mut self, mut floats: &[f64]) {
        let (at, form) = (self.storage().addresses().all_on_host(Need::Change), self.storage().form());
        form.for_floats(|leaf| {
            let plane = floats.split_off(..form.len).expect("there is a value for each float");
            for (cell, &value) in plane.iter().enumerate() {
                let at = Run::of(at, leaf, 0).at(cell);
                // SAFETY: it is a float of this size, and the gate made it ours.
                unsafe { if leaf.bytes == 4 { *at.cast() = value as f32 } else { *at.cast() = value } }
            }
        });
    }
}

impl Buffer {
    pub fn zeroed(form: Form) -> Self {
        let Some(memory) = spare::take(form) else { return Self::fresh(form) };
        let mut buffer = Buffer { memory, form, reusable: true };
        let at = buffer.addresses_mut();
        let cells = if at.step == 0 { at.plane } else { form.len };
        // SAFETY: a spare is one allocation of this size, which nothing shares. Zeros are a valid element.
        unsafe { at.base.write_bytes(0, cells * form.cell_bytes()) };
        buffer
    }

    /// Zeros that take up no memory until they are written, if there are many. They are not worth reusing.
    pub fn untouched(form: Form) -> Self {
        let mut buffer = Self::fresh(form);
        buffer.reusable = false;
        buffer
    }

    fn fresh(form: Form) -> Self {
        let zeros = if Gpu::any_is_open() { Memory::blank } else { Memory::zeroed };
        let memory = match form.tiling {
            Some(tiling) => Memory::sparse(form.record(), tiling),
            None => zeros(form.record(), form.len, form.layout),
        };
        Buffer { memory: or_panic(memory.map_err(|no| no.for_shape(&[form.len]))), form, reusable: true }
    }

    /// The same values in memory of their own.
    pub fn copy(&self) -> Self {
        let form = self.form;
        if let Some(memory) = self.memory.copy_on_device() {
            return Buffer { memory, form, reusable: false };
        }
        let copy = spare::take(form)
            .map_or_else(|| Self::fresh(form), |memory| Buffer { memory, form, reusable: true });
        // SAFETY: the forms are the same, nothing shares `copy`, and nothing writes `self` while it is borrowed.
        unsafe { self.memory.copy_to(&copy.memory, 0..form.cell_bytes()) };
        copy
    }

    /// The floats of the member that starts at `offset` and has the form `part`, with zeros for its other leaves.
    pub fn floats_at(&self, offset: usize, part: Form) -> Self {
        let mut floats = Self::zeroed(part);
        floats.add(0, self, offset..offset + part.cell_bytes());
        floats
    }

    pub fn form(&self) -> Form {
        self.form
    }

    /// Of the cells, or of the active blocks and their table.
    pub fn bytes(&self) -> usize {
        self.addresses().blocks().map_or_else(|| self.form.bytes(), super::Blocks::needed_bytes)
    }

    /// For cells that will not be used for some time. Sparse ones would hold a whole pool on a GPU.
    pub fn set_aside(&self) {
        self.addresses().blocks().inspect(|blocks| blocks.leave_device());
    }

    pub fn identity(&self) -> Identity {
        Identity(self.memory.identity(), self.form.element())
    }

    /// How many fields and buffers share the memory, this one included.
    pub fn holders(&self) -> usize {
        self.memory.holders()
    }

    /// For reading only.
    pub fn addresses(&self) -> Addresses {
        self.memory.addresses()
    }

    /// For writing, until the buffer is next cloned.
    pub fn addresses_mut(&mut self) -> Addresses {
        if !self.memory.is_alone() {
            *self = self.copy();
        }
        self.addresses()
    }

    /// Zeroes the floats that start within these bytes of an element.
    pub fn clear(&mut self, bytes: Range<usize>, cells: Range<usize>) {
        assert!(cells.end <= self.form.len);
        let (at, mut floats) = (self.addresses_mut(), Vec::new());
        self.form.for_floats(|leaf| floats.extend(bytes.contains(&leaf.offset).then_some(leaf)));
        if let Some(gpu) = at.gpu() {
            let zeros: Vec<_> = floats.iter().map(|leaf| (leaf.offset, leaf.ty, Change::Fill(0))).collect();
            // SAFETY: the cells exist and are ours.
            return or_panic(unsafe { change_leaves(gpu, at, cells, &zeros) });
        }
        stretches::each(at, cells, Need::Change, |(at, first), len| {
            for &leaf in &floats {
                // SAFETY: likewise.
                unsafe { Run::of(at, leaf, first).copy_from(Run::ZEROS, leaf.bytes, len) }
            }
        });
    }

    /// Adds the floats within these bytes of each element of `from` to those that start at `offset` here.
    ///
    /// # Panics
    /// If they do not line up.
    pub fn add(&mut self, offset: usize, from: &Buffer, bytes: Range<usize>) {
        let (to, len) = (self.addresses_mut(), self.form.len);
        assert!(len == from.form.len);
        let (mut floats, mut pairs) = (Vec::new(), Vec::new());
        self.form.for_floats(|leaf| floats.push(leaf));
        from.form.for_floats(|source| {
            if bytes.contains(&source.offset) {
                pairs.push((Leaf { offset: offset + source.offset - bytes.start, ..source }, source));
            }
        });
        assert!(
            pairs.iter().all(|pair| floats.contains(&pair.0)),
            "fieldloom bug: a member's floats are not its element's"
        );
        let (record, from) = (from.form.record(), from.addresses());
        if let Some(gpu) = to.gpu().or(from.gpu()).filter(|_| to.blocks().or(from.blocks()).is_none()) {
            let sums: Vec<_> = pairs
                .iter()
                .map(|(to, source)| (to.offset, to.ty, Change::Add(from, source.offset)))
                .collect();
            // SAFETY: both have `len` of these floats, and `to` is ours alone.
            return or_panic(unsafe { change_leaves(gpu, to, 0..len, &sums) });
        }
        stretches::pairs(to, (from, record), 0..len, |to, from, len| {
            for &(target, source) in &pairs {
                let (to, from) = (Run::of(to.0, target, to.1), Run::of(from.0, source, from.1));
                // SAFETY: likewise.
                unsafe { if source.bytes == 4 { to.add::<f32>(from, len) } else { to.add::<f64>(from, len) } }
            }
        });
    }

    /// Copies the leaf at `offset` of every cell.
    pub fn copy_leaf(&mut self, from: &Buffer, offset: usize) {
        let (to, form) = (self.addresses_mut(), self.form);
        assert!(form.len == from.form.len && form.element() == from.form.element());
        stretches::pairs(to, (from.addresses(), form.record()), 0..form.len, |to, from, len| {
            form.for_leaves(|leaf| {
                if leaf.offset == offset {
                    // SAFETY: both have this leaf in `len` cells, and `to` is ours alone.
                    unsafe {
                        Run::of(to.0, leaf, to.1).copy_from(Run::of(from.0, leaf, from.1), leaf.bytes, len)
                    }
                }
            });
        });
    }

    /// Makes some cells equal to those of a buffer of the same form.
    fn assign(&mut self, from: &Buffer, cells: Range<usize>) {
        assert!(from.form == self.form && cells.end <= self.form.len);
        let record = self.form.record();
        // SAFETY: the forms are the same, these addresses are ours alone, and nothing writes `from` while it is borrowed.
        unsafe { stretches::assign((self.addresses_mut(), 0), (from.addresses(), 0, record), record, cells) }
    }

    /// All cells of the first float in the element, then those of the next.
    pub fn floats(&self) -> Vec<f64> {
        let mut floats = Vec::new();
        self.addresses().all_on_host(Need::Read);
        self.form.for_floats(|leaf| {
            let cells = (0..self.form.len).map(|cell| Run::of(self.addresses(), leaf, 0).at(cell));
            // SAFETY: each is a float of this size, which nothing writes while `self` is borrowed.
            floats.extend(cells.map(|at| unsafe {
                if leaf.bytes == 4 { f64::from(*at.cast::<f32>()) } else { *at.cast::<f64>() }
            }));
        });
        floats
    }

    /// Whether the cells are dense, and each has the bits of the first.
    pub fn is_uniform(&self) -> bool {
        if self.form.tiling.is_some() {
            return false;
        }
        let mut uniform = self.form.len > 0;
        self.addresses().all_on_host(Need::Read);
        self.form.for_leaves(|leaf| {
            let run = Run::of(self.addresses(), leaf, 0);
            // SAFETY: the cells exist, and nothing writes them while `self` is borrowed.
            let bits = |cell, cells| unsafe { std::slice::from_raw_parts(run.at(cell), cells * leaf.bytes) };
            let rest = self.form.len.saturating_sub(1);
            uniform = uniform
                && match run.step == leaf.bytes {
                    true => bits(0, rest) == bits(1, rest),
                    false => (0..rest).all(|cell| bits(cell, 1) == bits(cell + 1, 1)),
                };
        });
        uniform
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Buffer { memory: self.memory.share(), ..*self }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.reusable && self.memory.is_alone() && !self.addresses().is_away() {
            spare::give(self.form, std::mem::replace(&mut self.memory, Memory::HOLLOW));
        }
    }
}

impl Excerpt {
    pub fn new(form: Form) -> Self {
        Excerpt {
            form,
            cells: Vec::new(),
            bytes: Vec::new(),
            blocks: form.tiling.map(|_| Buffer::zeroed(form)),
        }
    }

    pub fn cells(&self) -> &[Range<usize>] {
        &self.cells
    }

    pub fn bytes(&self) -> usize {
        self.blocks.as_ref().map_or(self.bytes.len(), Buffer::bytes)
    }

    pub fn push(&mut self, from: &Buffer, cells: Range<usize>) {
        assert!(from.form == self.form && cells.end <= self.form.len);
        if let Some(blocks) = &mut self.blocks {
            blocks.assign(from, cells.clone());
            return self.cells.push(cells);
        }
        from.addresses().on_host(cells.clone(), Need::Read);
        self.bytes.reserve(cells.len() * self.form.cell_bytes());
        self.form.for_leaves(|leaf| {
            let start = self.bytes.len();
            self.bytes.resize(start + cells.len() * leaf.bytes, 0);
            let to = Run { base: self.bytes[start..].as_mut_ptr(), step: leaf.bytes };
            // SAFETY: the cells exist and stay still, and the vector has just grown by their size.
            unsafe { to.copy_from(Run::of(from.addresses(), leaf, cells.start), leaf.bytes, cells.len()) }
        });
        self.cells.push(cells);
    }

    /// Puts the cells back where they came from.
    pub fn restore(&self, to: &mut Buffer) {
        assert!(to.form == self.form);
        if let Some(blocks) = &self.blocks {
            return self.cells.iter().for_each(|cells| to.assign(blocks, cells.clone()));
        }
        let (at, mut rest) = (to.addresses_mut(), self.bytes.as_slice());
        for cells in &self.cells {
            at.on_host(cells.clone(), Need::Change);
            self.form.for_leaves(|leaf| {
                let saved = rest.split_off(..cells.len() * leaf.bytes).expect("`push` wrote these");
                let from = Run { base: saved.as_ptr().cast_mut(), step: leaf.bytes };
                // SAFETY: `push` took these bytes from the same leaves of a buffer of the same form.
                unsafe { Run::of(at, leaf, cells.start).copy_from(from, leaf.bytes, cells.len()) }
            });
        }
    }

    /// Puts the only cell of this excerpt into all these cells.
    pub fn repeat(&self, to: &mut Buffer, cells: Range<usize>) {
        assert!(to.form == self.form && cells.end <= self.form.len);
        assert!(matches!(&self.cells[..], [only] if only.len() == 1));
        let (at, mut rest) = (to.addresses_mut().on_host(cells.clone(), Need::Change), self.bytes.as_slice());
        self.form.for_leaves(|leaf| {
            let saved = rest.split_off(..leaf.bytes).expect("`push` wrote these");
            let from = Run { base: saved.as_ptr().cast_mut(), step: 0 };
            // SAFETY: as in `restore`.
            unsafe { Run::of(at, leaf, cells.start).copy_from(from, leaf.bytes, cells.len()) }
        });
    }
}
