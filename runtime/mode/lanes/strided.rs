//! Runs of cells whose leaves are not side by side: arrays of structures, interleaved fields, and runs along an axis
//! that is not the fastest.
//!
//! Layouts are known only at run time, so every run in a kernel has a branch that leads here. To keep that
//! cheap to compile, it is one call to a function that exists once for each element type.
//! Addresses are computed in 64 bits, so no stride is too long.

use super::int::Int;
use super::register::Register;
use super::{Lanes, each_bit};
use crate::launch::Task;
use crate::mode::relaxed;
use crate::simd::{Ints, Isa, Mask, On, Vector};
use crate::value::planes::{self, Addresses, Leaves};
use crate::value::{Element, Prim, V, Zip};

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

/// How many leaves apart the lanes are, if vector moves can pick them.
#[inline(always)]
fn spacing<S, I: Isa>(step: usize, bits: u32) -> Option<usize> {
    let fits = const { size_of::<S>() == 4 } && (8..=4 * I::WIDEST_SPACING).contains(&step);
    (fits && bits == Lanes::<I>::ALL).then_some(step / 4)
}

impl Run {
    /// # Safety
    /// The leaf at `offset` is an `S` of a live field in each lane that is on.
    #[inline(always)]
    unsafe fn read<S: Prim, I: Isa>(&self, isa: I, offset: usize) -> S::Register<I> {
        let (first, step, bits) = self.leaves::<S>(offset);
        // SAFETY: passed on to the caller. Each path reads only the leaves of lanes that are on, as atomics could.
        // Leaves are aligned, so the step is a multiple of their size.
        isa.body(move || unsafe {
            if const { size_of::<S>() == 4 }
                && let Some(spacing) = spacing::<S, I>(step, bits)
            {
                let words = Int::<i32, _>::varying(isa.load_spaced(first.cast(), spacing));
                return Register::of_narrow::<true, i32>(isa, words);
            }
            let load = |l: usize| relaxed::load(first.wrapping_byte_add(l * step));
            if const { I::WIDEST_SPACING == 0 || size_of::<S>() < 4 } && bits == Lanes::<I>::ALL {
                return Register::from_fn(isa, load);
            }
            if const { size_of::<S>() >= 4 } && step <= i32::MAX as usize / I::LANES {
                let at = I::I32::iota(isa) * I::I32::splat(isa, (step / size_of::<S>()) as i32);
                return Register::gather::<true>(first, at, On { mask: Mask::from_bits(isa, bits), bits });
            }
            Register::from_fn(isa, |l| if bits >> l & 1 != 0 { load(l) } else { S::ZERO })
        })
    }

    /// # Safety
    /// As for [`Run::read`], and the field is writable.
    #[inline(always)]
    unsafe fn write<S: Prim, I: Isa>(&self, isa: I, offset: usize, value: &S::Register<I>) {
        let (first, step, bits) = self.leaves::<S>(offset);
        isa.body(move || {
            if const { size_of::<S>() == 4 }
                && let Some(spacing) = spacing::<S, I>(step, bits)
            {
                // SAFETY: passed on to the caller.
                return unsafe {
                    I::store_spaced(value.convert::<true, i32>(isa).vector, first.cast(), spacing)
                };
            }
            let values = value.lanes();
            // SAFETY: likewise.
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

struct Combine<const OP: u8, I>(I);
impl<const OP: u8, I: Isa> Zip<Lanes<I>, Lanes<I>> for Combine<OP, I> {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, old: &mut V<S, Lanes<I>>, value: &V<S, Lanes<I>>) {
        *old = S::wrap(Register::op::<OP>(self.0, S::register(*old), S::register(*value)));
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
pub(super) unsafe fn update<const OP: u8, T: Element, I: Isa>(isa: I, run: Run, value: V<T, Lanes<I>>) {
    isa.apart(|| {
        // All loads come first, since one that follows a masked store to its line waits for it.
        let mut new = value;
        planes::walk(&mut new, Load(isa, &run));
        T::zip(&mut new, &value, &mut Combine::<OP, I>(isa));
        planes::walk(&mut new, Store(isa, &run));
    });
}
