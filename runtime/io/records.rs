//! Moves elements to and from bytes. Only the two walks over an element's numbers are compiled for each type.

use std::collections::HashMap;
use std::io::{self, Write};

use super::schema::Schema;
use crate::mode::One;
use crate::value::planes::{self, Leaves};
use crate::value::{Element, Prim, V};

/// How much is converted between two calls to a reader or a writer. It fits a core's own cache.
pub(super) const CHUNK_BYTES: usize = 1 << 16;

/// Puts what belongs to each number of a `T`, given by the number's offset, in the order of a walk.
pub(super) fn in_walk_order<T: Element, U: Copy>(by_offset: &HashMap<usize, U>) -> Vec<U> {
    struct Order<'a, U>(&'a HashMap<usize, U>, &'a mut Vec<U>);
    impl<U: Copy> Leaves<One> for Order<'_, U> {
        fn leaf<S: Prim>(&mut self, _: &mut V<S, One>, offset: usize) {
            self.1.push(self.0[&offset]);
        }
    }
    let mut ordered = Vec::new();
    planes::walk(&mut T::lift(T::ZERO), Order(by_offset, &mut ordered));
    ordered
}

/// The first byte of each item, in row-major order, given the length and the stride of each axis.
pub(super) fn places(axes: &[(usize, usize)]) -> impl Iterator<Item = usize> + '_ {
    let (mut index, mut next) = (vec![0; axes.len()], 0);
    (0..axes.iter().map(|&(len, _)| len).product()).map(move |_: usize| {
        let place = next;
        for (position, &(len, stride)) in index.iter_mut().zip(axes).rev() {
            if *position + 1 < len {
                (*position, next) = (*position + 1, next + stride);
                break;
            }
            (*position, next) = (0, next - *position * stride);
        }
        place
    })
}

/// Writes packed, little-endian records.
pub(super) fn write<T: Element>(mut values: impl Iterator<Item = T>, out: &mut dyn Write) -> io::Result<()> {
    struct Pack<'a>(std::slice::Iter<'a, usize>, &'a mut [u8]);
    impl Leaves<One> for Pack<'_> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, _: usize) {
            let at = *self.0.next().expect("each number has a place");
            let bytes = S::encode(S::lower(*value)).to_le_bytes();
            self.1[at..at + size_of::<S>()].copy_from_slice(&bytes[..size_of::<S>()]);
        }
    }
    let (mut places, mut record) = (HashMap::new(), 0);
    Schema::of(T::outline()).numbers(0, &mut |offset, number| {
        places.insert(offset, record);
        record += number.bytes;
    });
    if record == 0 {
        return Ok(());
    }
    let (places, mut chunk) = (in_walk_order::<T, _>(&places), vec![0; CHUNK_BYTES.next_multiple_of(record)]);
    loop {
        let mut filled = 0;
        for (bytes, value) in chunk.chunks_exact_mut(record).zip(&mut values) {
            planes::walk(&mut T::lift(value), Pack(places.iter(), bytes));
            filled += record;
        }
        if filled == 0 {
            return Ok(());
        }
        out.write_all(&chunk[..filled])?;
    }
}

/// Where and how a file holds one number of an element.
#[derive(Clone, Copy)]
pub(super) struct Source {
    /// From the element's first byte.
    pub at: usize,
    pub big_endian: bool,
    /// Whether an `f32` is held in 16 bits.
    pub half: bool,
}

impl Source {
    #[inline(always)]
    pub fn bits(self, element: &[u8], bytes: usize) -> u64 {
        let mut word = [0; 8];
        word[..bytes].copy_from_slice(&element[self.at..self.at + bytes]);
        if self.big_endian { u64::from_be_bytes(word) >> (64 - 8 * bytes) } else { u64::from_le_bytes(word) }
    }
}

/// Reads the element at the start of `bytes`, given its sources in the order of a walk.
#[inline]
pub(super) fn read<T: Element>(sources: &[Source], bytes: &[u8]) -> T {
    struct Unpack<'a>(std::slice::Iter<'a, Source>, &'a [u8]);
    impl Leaves<One> for Unpack<'_> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, value: &mut V<S, One>, _: usize) {
            let source = *self.0.next().expect("each number has a source");
            *value = S::lift(match source.half {
                true => S::of_f32(widen(source.bits(self.1, 2) as u16)),
                false => S::decode(source.bits(self.1, size_of::<S>())),
            });
        }
    }
    let mut value = T::lift(T::ZERO);
    planes::walk(&mut value, Unpack(sources.iter(), bytes));
    T::lower(value)
}

/// An IEEE half, exactly. The `half` crate would add a second procedural macro to every user's build.
fn widen(half: u16) -> f32 {
    let (sign, exponent, fraction) =
        (u32::from(half >> 15), u32::from(half >> 10 & 31), u32::from(half & 1023));
    let magnitude = match exponent {
        0 => (fraction as f32 / (1 << 24) as f32).to_bits(),
        31 => 255 << 23 | fraction << 13,
        _ => (exponent + 127 - 15) << 23 | fraction << 13,
    };
    f32::from_bits(sign << 31 | magnitude)
}
