//! One leaf of successive cells, whatever their layout.

use std::ops::AddAssign;

use super::form::Leaf;
use crate::value::planes::Addresses;

#[derive(Clone, Copy)]
pub(super) struct Run {
    pub base: *mut u8,
    pub step: usize,
}

impl Run {
    pub const ZEROS: Run = Run { base: std::ptr::from_ref(&0u64).cast_mut().cast(), step: 0 };

    pub fn of(at: Addresses, leaf: Leaf, first: usize) -> Self {
        let step = if at.step == 0 { leaf.bytes } else { at.step };
        Run { base: at.part(leaf.offset).base.wrapping_add(first * step), step }
    }

    #[inline(always)]
    pub fn at(self, cell: usize) -> *mut u8 {
        self.base.wrapping_add(cell * self.step)
    }

    /// # Safety
    /// Both have `count` leaves of `bytes` bytes, apart from each other, and nothing else uses these.
    pub unsafe fn copy_from(self, from: Run, bytes: usize, count: usize) {
        macro_rules! each {
            ($bits:ty) => {{
                let read = |cell| from.at(cell).cast::<$bits>().read_unaligned();
                if from.step == 0 && self.step == bytes && count > 0 {
                    let (to, value) = (self.base.cast::<$bits>(), read(0));
                    (0..count).for_each(|cell| to.add(cell).write_unaligned(value))
                } else {
                    (0..count).for_each(|cell| self.at(cell).cast::<$bits>().write_unaligned(read(cell)))
                }
            }};
        }
        // SAFETY: passed on to the caller.
        unsafe {
            match bytes {
                _ if (self.step, from.step) == (bytes, bytes) => {
                    self.base.copy_from(from.base, bytes * count)
                }
                1 => each!(u8),
                2 => each!(u16),
                4 => each!(u32),
                8 => each!(u64),
                _ => unreachable!("fieldloom bug: a leaf of {bytes} bytes"),
            }
        }
    }

    /// # Safety
    /// There are `count` leaves of `bytes` bytes, and nothing writes them.
    pub unsafe fn is_zero(self, bytes: usize, count: usize) -> bool {
        let (bytes, count) = if self.step == bytes { (bytes * count, 1) } else { (bytes, count) };
        // SAFETY: passed on to the caller.
        let bits = |cell| unsafe { std::slice::from_raw_parts(self.at(cell), bytes) };
        (0..count).all(|cell| bits(cell).iter().fold(0, |any, byte| any | byte) == 0)
    }

    /// # Safety
    /// As for `copy_from`, with aligned leaves of type `F`.
    pub unsafe fn add<F: AddAssign + Copy>(self, from: Run, count: usize) {
        let add = |to: Run, from: Run| {
            // SAFETY: passed on to the caller.
            (0..count).for_each(|cell| unsafe { *to.at(cell).cast::<F>() += *from.at(cell).cast::<F>() })
        };
        let step = size_of::<F>();
        // With a constant step the loop vectorises.
        if (self.step, from.step) == (step, step) {
            add(Run { step, ..self }, Run { step, ..from })
        } else {
            add(self, from)
        }
    }
}
