//! Runs of cells whose leaves are not side by side: arrays of structures, interleaved fields, and fields whose
//! last axis is not the fastest.
//!
//! Layouts are known only at run time, so every run in a kernel has a branch that leads here. To keep that
//! cheap to compile, it is one call to a function that exists once for each element type.
//! Addresses are computed in 64 bits, so no stride is too long.

use super::register::Register;
use super::{Lanes, each_bit};
use crate::launch::Task;
use crate::mode::relaxed;
use crate::simd::Isa;
use crate::value::planes::{self, Addresses, Leaves};
use crate::value::{Element, Prim, V};

/// The cells of a linear index.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// Those of the part that is meant.
    pub at: Addresses,
    /// Lane 0's cell.
    pub first: isize,
    /// The cells from one lane's to the next.
    pub pitch: usize,
    /// The lanes that are on.
    pub bits: u32,
}

impl Run {
    /// # Safety
    /// The leaf at `offset` is an `S` of a live field in each lane that is on.
    #[inline(always)]
    unsafe fn read<S: Prim, I: Isa>(&self, isa: I, offset: usize) -> S::Register<I> {
        let (first, step, bits) = self.leaves::<S>(offset);
        isa.apart(move || {
            // SAFETY: passed on to the caller.
            let load = |l: usize| unsafe { relaxed::load(first.wrapping_byte_add(l * step)) };
            if bits == Lanes::<I>::ALL {
                return Register::from_fn(isa, load);
            }
            Register::from_fn(isa, |l| if bits >> l & 1 != 0 { load(l) } else { S::ZERO })
        })
    }

    /// # Safety
    /// As for [`Run::read`], and the field is writable.
    #[inline(always)]
    unsafe fn write<S: Prim, I: Isa>(&self, isa: I, offset: usize, value: &S::Register<I>) {
        let (first, step, bits) = self.leaves::<S>(offset);
        isa.apart(move || {
            let values = value.lanes();
            // SAFETY: passed on to the caller.
            let store = |l: usize| unsafe { relaxed::store(first.wrapping_byte_add(l * step), values(l)) };
            if bits == Lanes::<I>::ALL {
                (0..I::LANES).for_each(store)
            } else {
                each_bit(bits).for_each(store)
            }
        })
    }

    /// Lane 0's leaf, the bytes to the next lane's, and the lanes.
    #[inline(always)]
    fn leaves<S>(&self, offset: usize) -> (*mut S, usize, u32) {
        (self.at.leaf(offset, self.first), self.pitch * self.at.step_of::<S>(), self.bits)
    }
}

struct Load<'a, I>(I, &'a Run);
impl<I: Isa> Leaves<Lanes<I>> for Load<'_, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, Lanes<I>>, offset: usize) {
        // SAFETY: the caller of `load` vouches for the run.
        *value = S::wrap(unsafe { self.1.read::<S, I>(self.0, offset) });
    }
}

struct Store<'a, I>(I, &'a Run);
impl<I: Isa> Leaves<Lanes<I>> for Store<'_, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, Lanes<I>>, offset: usize) {
        // SAFETY: the caller of `store` vouches for the run.
        unsafe { self.1.write::<S, I>(self.0, offset, &S::register(*value)) }
    }
}

struct Update<'a, const OP: u8, I>(I, &'a Run);
impl<const OP: u8, I: Isa> Leaves<Lanes<I>> for Update<'_, OP, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, value: &mut V<S, Lanes<I>>, offset: usize) {
        let Update(isa, run) = *self;
        // SAFETY: the caller of `update` vouches for the run.
        unsafe {
            let new = Register::op::<OP>(isa, run.read::<S, I>(isa, offset), S::register(*value));
            run.write::<S, I>(isa, offset, &new);
        }
    }
}

/// # Safety
/// The run holds a `T` in each lane that is on.
#[cold]
#[inline(never)]
pub(super) unsafe fn load<T: Element, I: Isa>(isa: I, task: &Task, run: Run) -> V<T, Lanes<I>> {
    isa.apart(|| {
        // SAFETY: the context only makes zeros, and ends here.
        let mut value = T::blank(&unsafe { Lanes::new(isa, task) });
        planes::walk(&mut value, Load(isa, &run));
        value
    })
}

/// # Safety
/// As for [`load`], and the field is writable.
#[cold]
#[inline(never)]
pub(super) unsafe fn store<T: Element, I: Isa>(isa: I, run: Run, mut value: V<T, Lanes<I>>) {
    isa.apart(|| planes::walk(&mut value, Store(isa, &run)));
}

/// # Safety
/// As for [`store`].
#[cold]
#[inline(never)]
pub(super) unsafe fn update<const OP: u8, T: Element, I: Isa>(isa: I, run: Run, mut value: V<T, Lanes<I>>) {
    isa.apart(|| planes::walk(&mut value, Update::<OP, I>(isa, &run)));
}
