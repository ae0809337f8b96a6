//! A field's memory as elements of one type.
//!
//! The memory's record is that of `T`, and each of its cells holds a valid `T`. Zero bytes are one.

use std::any::TypeId;
use std::marker::PhantomData;

use super::Layout;
use super::geometry::{Record, Refusal, byte_count};
use super::home::Need;
use super::memory::{Memory, Old};
use super::shape::Shape;
use super::{Tiling, stretches};
use crate::error::or_panic;
use crate::gpu::{Change, Gpu, change_leaves};
use crate::launch::LeafType;
use crate::mode::One;
use crate::value::planes::{self, Addresses};
use crate::value::{Element, Prim, V};

#[derive(Clone)]
pub(super) struct Storage<T> {
    memory: Memory,
    element: PhantomData<T>,
}

/// The right to write a storage that nothing else shares. Only [`Storage::gate`] grants it.
pub(super) struct Writer<'a, T>(&'a mut Storage<T>);

impl<T> Storage<T> {
    #[inline]
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// # Safety
    /// The memory goes on holding valid elements of type `T`.
    pub unsafe fn memory_mut(&mut self) -> &mut Memory {
        &mut self.memory
    }

    /// For reading only, unless the gate has been passed.
    #[inline]
    pub fn addresses(&self) -> Addresses {
        self.memory.addresses()
    }

    #[inline]
    fn len(&self) -> usize {
        self.memory.geometry().len
    }
}

impl<T: Element> Storage<T> {
    pub const HOLLOW: Self = Self { memory: Memory::HOLLOW, element: PhantomData };

    /// # Safety
    /// `memory` holds valid elements of type `T`.
    pub unsafe fn new(memory: Memory) -> Self {
        Self { memory, element: PhantomData }
    }

    pub fn zeroed(len: usize, layout: Layout) -> Result<Self, Refusal> {
        Ok(Self { memory: Memory::zeroed(Record::of::<T>(), len, layout)?, element: PhantomData })
    }

    pub fn sparse(tiling: Tiling) -> Result<Self, Refusal> {
        Ok(Self { memory: Memory::sparse(Record::of::<T>(), tiling)?, element: PhantomData })
    }

    /// Whether a plane of `T` is known to be a plain `[T]`. Folds to a constant.
    #[inline]
    pub fn can_adopt() -> bool {
        macro_rules! any_of {
            ($($scalar:ty),*) => { $(TypeId::of::<T>() == TypeId::of::<$scalar>())||* };
        }
        any_of!(f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize)
    }

    /// Holds `values[first..first + len]`, in the vector's own buffer.
    pub fn adopt(values: Vec<T>, first: usize, len: usize) -> Self {
        assert!(Self::can_adopt());
        Self { memory: Memory::adopt(values, first, len), element: PhantomData }
    }

    pub fn copy_on_host(&self) -> Result<Self, Refusal> {
        let memory = self.memory.zeros_like()?;
        // SAFETY: the copy is new and alike, and nothing writes `self` while it is borrowed.
        unsafe { self.memory.copy_to(&memory, 0..planes::bytes::<T>()) };
        Ok(Self { memory, element: PhantomData })
    }

    #[inline]
    #[track_caller]
    pub fn read(&self, cell: usize) -> T {
        assert!(cell < self.len());
        let (at, cell) = self.addresses().cell_on_host(cell, Need::Read);
        // SAFETY: the cell exists, and nothing writes it while the memory is borrowed.
        unsafe { planes::read(at, cell) }
    }

    /// The cells in row-major order.
    #[track_caller]
    pub fn to_vec<const N: usize>(&self, shape: Shape<N>) -> Result<Vec<T>, Refusal> {
        let (len, bytes) = (self.len(), byte_count(size_of::<T>(), self.len())?);
        let mut values = Vec::new();
        values.try_reserve_exact(len).map_err(|_| Refusal::OutOfMemory { bytes })?;
        if self.addresses().blocks().is_some() {
            let mut dense = Self::zeroed(len, Layout::Soa)?;
            dense.gate(Old::Keep).assign(self);
            return dense.to_vec(shape);
        }
        self.addresses().all_on_host(Need::Read);
        match self.planes_in_order(shape) {
            // SAFETY: as in `read`.
            Some(at) => values.extend((0..len).map(move |cell| unsafe { planes::read::<T>(at, cell) })),
            None => values.extend(shape.cells().map(|cell| self.read(cell))),
        }
        Ok(values)
    }

    /// The same, one at a time.
    #[track_caller]
    pub fn values<const N: usize>(&self, shape: Shape<N>) -> impl Iterator<Item = T> {
        self.addresses().any_on_host(Need::Read);
        let (in_order, mut cells) = (shape.is_row_major(), shape.cells());
        (0..self.len()).map_while(move |k| Some(self.read(if in_order { k } else { cells.next()? })))
    }

    /// The addresses of row-major planes, with a constant step so that a loop over them vectorises.
    #[inline(always)]
    fn planes_in_order<const N: usize>(&self, shape: Shape<N>) -> Option<Addresses> {
        let at = self.addresses();
        (at.step == 0 && shape.is_row_major()).then_some(Addresses { step: 0, ..at })
    }

    /// See [`Memory::gate`].
    #[inline]
    #[track_caller]
    pub fn gate(&mut self, old: Old) -> Writer<'_, T> {
        self.memory.gate(old);
        Writer(self)
    }
}

impl<T: Element> Writer<'_, T> {
    pub fn storage(&self) -> &Storage<T> {
        self.0
    }

    #[inline]
    pub fn write(&mut self, cell: usize, value: T) {
        assert!(cell < self.0.len());
        let (at, cell) = self.0.addresses().cell_on_host(cell, Need::Replace);
        // SAFETY: the cell exists, and the gate made it ours.
        unsafe { planes::write(at, cell, value) }
    }

    /// Takes the values of as many cells in any layout. Blocks of zeros in a dense one do not become active.
    #[track_caller]
    pub fn assign(&mut self, from: &Storage<T>) {
        let (record, len) = (Record::of::<T>(), self.0.len());
        assert!(from.len() == len);
        // SAFETY: both hold `len` of these records, the gate made ours ours, and `from` is borrowed.
        unsafe { stretches::assign((self.0.addresses(), 0), (from.addresses(), 0, record), record, 0..len) }
    }

    /// Writes cells in row-major order, until they or the values run out.
    pub fn write_all<const N: usize>(&mut self, shape: Shape<N>, values: impl Iterator<Item = T>) {
        self.0.addresses().all_on_host(Need::Change);
        let Some(at) = self.0.planes_in_order(shape) else {
            return shape.cells().zip(values).for_each(|(cell, value)| self.write(cell, value));
        };
        for (cell, value) in (0..self.0.len()).zip(values) {
            // SAFETY: as in `write`.
            unsafe { planes::write(at, cell, value) }
        }
    }

    /// Fills the cells on `gpu`, if there is one. Zeros activate no block.
    #[track_caller]
    pub fn fill(&mut self, value: T, gpu: Option<&'static Gpu>) {
        struct Fills<'a>(&'a mut Vec<(usize, LeafType, Change)>);
        impl planes::Leaves<One> for Fills<'_> {
            fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, offset: usize) {
                self.0.push((offset, LeafType::of::<S>(), Change::Fill(S::encode(S::lower(*value)))));
            }
        }
        let (at, cells) = (self.0.addresses(), 0..self.0.len());
        if at.blocks().is_some() {
            if !is_zero(value) {
                return cells.for_each(|cell| self.write(cell, value));
            }
            return stretches::each(at, cells, Need::Change, |(at, first), len| {
                // SAFETY: as in `write`.
                (first..first + len).for_each(|cell| unsafe { planes::write(at, cell, value) });
            });
        }
        if let Some(gpu) = gpu {
            let mut leaves = Vec::new();
            planes::walk(&mut T::lift(value), Fills(&mut leaves));
            // SAFETY: these are the leaves of a `T`, and the gate made the cells ours.
            return or_panic(unsafe { change_leaves(gpu, at, cells, &leaves) });
        }
        at.all_on_host(Need::Replace);
        // SAFETY: as in `write`.
        let fill = |at| cells.for_each(|cell| unsafe { planes::write(at, cell, value) });
        if at.step == 0 { fill(Addresses { step: 0, ..at }) } else { fill(at) }
    }
}

/// Whether every bit of every leaf is zero.
pub(super) fn is_zero<T: Element>(value: T) -> bool {
    struct Any<'a>(&'a mut u64);
    impl planes::Leaves<One> for Any<'_> {
        fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, _: usize) {
            *self.0 |= S::encode(S::lower(*value));
        }
    }
    let mut bits = 0;
    planes::walk(&mut T::lift(value), Any(&mut bits));
    bits == 0
}
