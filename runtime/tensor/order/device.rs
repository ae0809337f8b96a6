//! Orders and groups as kernels, so that the data stays on a GPU. Only the number of groups comes to the host.
//!
//! The sort is a stable radix sort from the lowest digit up. A thread takes a chunk, and counts its digits in registers.

use super::super::frame::Frame;
use super::super::functions::Add;
use super::super::scan::scan;
use super::key::word;
use super::{Grouping, Groups, Lines};
use crate::error::Error;
use crate::field::Field;
use crate::value::{Prim, Vector};
use crate::{func, kernel};

const DIGIT_BITS: u32 = 4;
const DIGITS: usize = 1 << DIGIT_BITS;
const CHUNK: i32 = 32;
/// Each cell of a slice costs a sort, so longer slices are first ranked in pieces of this many.
const PIECE: usize = 4;

type Positions = Field<i32, 1>;

#[kernel(__no_lanes)]
fn count_up(order: &mut Positions) {
    for i in order.indices() {
        order[i] = i;
    }
}

#[func]
fn digit(key: u32, shift: u32) -> u32 {
    (key >> shift) % DIGITS as u32
}

#[kernel(__no_lanes)]
fn count_digits(keys: &Field<u32, 1>, shift: u32, chunks: i32, counts: &mut Positions) {
    for chunk in 0..chunks {
        let (first, mut seen) = (chunk * CHUNK, Vector::<i32, DIGITS>::ZERO);
        for k in 0..(keys.extent(0) - first).min(CHUNK) {
            seen[digit(keys[first + k], shift)] += 1;
        }
        for digit in 0..DIGITS as i32 {
            counts[digit * chunks + chunk] = seen[digit];
        }
    }
}

/// `ends` is the running sum of the counts, so each chunk is placed from its last key to its first.
#[kernel(__no_lanes)]
fn place(
    keys: &Field<u32, 1>,
    order: &Positions,
    (shift, chunks): (u32, i32),
    ends: &Positions,
    new_keys: &mut Field<u32, 1>,
    new_order: &mut Positions,
) {
    for chunk in 0..chunks {
        let (first, mut slots) = (chunk * CHUNK, Vector::<i32, DIGITS>::ZERO);
        for digit in 0..DIGITS as i32 {
            slots[digit] = ends[digit * chunks + chunk];
        }
        for k in (0..(keys.extent(0) - first).min(CHUNK)).rev() {
            let (key, position) = (keys[first + k], order[first + k]);
            let slot = slots[digit(key, shift)] - 1;
            slots[digit(key, shift)] = slot;
            new_keys[slot] = key;
            new_order[slot] = position;
        }
    }
}

#[kernel(__no_lanes)]
fn read_words<T: Prim>(
    cells: &Field<T, 1>,
    order: &Positions,
    (inner, column): (i32, i32),
    high: bool,
    keys: &mut Field<u32, 1>,
) {
    for i in keys.indices() {
        keys[i] = word(cells[order[i] * inner + column], high);
    }
}

#[kernel(__no_lanes)]
fn read_rows(order: &Positions, length: i32, keys: &mut Field<u32, 1>) {
    for i in keys.indices() {
        keys[i] = (order[i] / length) as u32;
    }
}

#[kernel(__no_lanes)]
fn within_rows(order: &mut Positions, length: i32) {
    for i in order.indices() {
        order[i] %= length;
    }
}

/// Lays out the slices one after another, each filled up to `width` cells with its last.
#[kernel(__no_lanes)]
fn line_up<T: Prim>(cells: &Field<T, 1>, lines: [i32; 3], width: i32, out: &mut Field<T, 1>) {
    let [outer, length, inner] = lines;
    for i in out.indices() {
        let k = (i % width).min(outer * inner - 1);
        out[i] = cells[(k / inner * length + i / width) * inner + k % inner];
    }
}

fn running_sums(counts: &Positions) -> Result<Positions, Error> {
    scan::<Add, i32>(counts, [1, counts.len(), 1])
}

struct Sorter {
    order: [Positions; 2],
    keys: [Field<u32, 1>; 2],
    counts: Positions,
}

impl Sorter {
    /// Puts the slices along the middle axis in order.
    fn of<T: Prim>(cells: &Field<T, 1>, [outer, length, inner]: Lines) -> Result<Self, Error> {
        let (frame, pieces) = (Frame::of(cells), (outer * inner).div_ceil(PIECE));
        if pieces > 2 {
            let mut lined_up = frame.zeros([length * pieces * PIECE])?;
            line_up(cells, [outer, length, inner].map(|n| n as i32), (pieces * PIECE) as i32, &mut lined_up);
            let [_, ranks, _] = groups(&lined_up, [1, length * pieces, PIECE], Grouping::All)?;
            return Sorter::of(&ranks, [1, length, pieces]);
        }
        let mut sorter = Sorter {
            order: [frame.zeros([length])?, frame.zeros([length])?],
            keys: [frame.zeros([length])?, frame.zeros([length])?],
            counts: frame.zeros([length.div_ceil(CHUNK as usize) * DIGITS])?,
        };
        count_up(&mut sorter.order[0]);
        for k in (0..outer * inner).rev() {
            let place = (inner as i32, (k / inner * length * inner + k % inner) as i32);
            for half in 0..size_of::<T>().div_ceil(4) {
                read_words(cells, &sorter.order[0], place, half == 1, &mut sorter.keys[0]);
                sorter.sort(8 * size_of::<T>().min(4) as u32)?;
            }
        }
        Ok(sorter)
    }

    /// Sorts by the low bits of the keys.
    fn sort(&mut self, bits: u32) -> Result<(), Error> {
        let Sorter { order: [order, new_order], keys: [keys, new_keys], counts } = self;
        let chunks = (counts.len() / DIGITS) as i32;
        for shift in (0..bits).step_by(DIGIT_BITS as usize) {
            count_digits(keys, shift, chunks, counts);
            let ends = running_sums(counts)?;
            place(keys, order, (shift, chunks), &ends, new_keys, new_order);
            std::mem::swap(keys, new_keys);
            std::mem::swap(order, new_order);
        }
        Ok(())
    }
}

/// Sorts all cells as one, and then by their rows.
pub(super) fn argsort<T: Prim>(keys: &Field<T, 1>, length: usize) -> Result<Positions, Error> {
    let (mut sorter, rows) = (Sorter::of(keys, [1, keys.len(), 1])?, keys.len() / length);
    if rows > 1 {
        read_rows(&sorter.order[0], length as i32, &mut sorter.keys[0]);
        sorter.sort((rows - 1).ilog2() + 1)?;
        within_rows(&mut sorter.order[0], length as i32);
    }
    let [order, _] = sorter.order;
    Ok(order)
}

#[kernel(__no_lanes)]
fn mark_starts<T: Prim>(
    cells: &Field<T, 1>,
    order: &Positions,
    lines: [i32; 3],
    nan_differs: bool,
    starts: &mut Positions,
) {
    let [outer, length, inner] = lines;
    for i in starts.indices() {
        let (this, before, mut differs) = (order[i], order[(i - 1).max(0)], i == 0);
        for k in 0..outer * inner {
            let column = k / inner * length * inner + k % inner;
            let (a, b) = (cells[this * inner + column], cells[before * inner + column]);
            let (low, high) = (word(a, false), word(a, true));
            differs |=
                (low != word(b, false)) | (high != word(b, true)) | nan_differs & (low & high == u32::MAX);
        }
        starts[i] = differs as i32;
    }
}

/// `groups` numbers the group of each position in `order` from one.
#[kernel(__no_lanes)]
fn scatter(
    order: &Positions,
    groups: &Positions,
    index: &mut Positions,
    inverse: &mut Positions,
    counts: &mut Positions,
) {
    for i in order.indices() {
        let (group, last) = (groups[i] - 1, order.extent(0) - 1);
        if inverse.extent(0) > 0 {
            inverse[order[i]] = group;
        }
        if i == 0 || groups[i - 1] == group {
            index[group] = order[i];
            counts[group] -= i;
        }
        if i == last || groups[i + 1] > group + 1 {
            counts[group] += i + 1;
        }
    }
}

pub(super) fn groups<T: Prim>(
    cells: &Field<T, 1>,
    lines: Lines,
    grouping: Grouping,
) -> Result<Groups, Error> {
    let (frame, length) = (Frame::of(cells), lines[1]);
    let [order, mut starts] = Sorter::of(cells, lines)?.order;
    mark_starts(
        cells,
        &order,
        lines.map(|length| length as i32),
        grouping == Grouping::Slices && T::IS_FLOAT,
        &mut starts,
    );
    let groups = running_sums(&starts)?;
    let count = groups.get([length as i32 - 1]) as usize;
    let (mut index, mut counts) = (frame.zeros([count])?, frame.zeros([count])?);
    let mut inverse = frame.zeros([if grouping == Grouping::Values { 0 } else { length }])?;
    scatter(&order, &groups, &mut index, &mut inverse, &mut counts);
    Ok([index, inverse, counts])
}
