//! Orders and groups on the CPU.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use rayon::prelude::*;

use super::key::key;
use super::radix::{Item, SHARE, Spread, cut, each_share, sort_small, sorted};
use super::repeats::{Repeats, digest, scramble};
use super::{Grouping, Groups, Lines};
use crate::autodiff::unattended;
use crate::error::Error;
use crate::field::{Field, zeroed_vec};
use crate::value::Prim;

pub(super) fn argsort<T: Prim>(keys: &Field<T, 1>, length: usize) -> Result<Field<i32, 1>, Error> {
    let cells = keys.as_slice();
    let order = unattended(|| match size_of::<T>() {
        8 => sort_rows::<[u32; 3], T>(&cells, length),
        _ => sort_rows::<u64, T>(&cells, length),
    });
    Field::adopt(order, keys.device())
}

fn sort_rows<I: Item, T: Prim>(cells: &[T], length: usize) -> Vec<i32> {
    let sort = |(order, rows): (&mut [i32], &[T])| {
        if length > SHARE {
            let items = sorted::<I>(length, |k| key(rows[k]));
            return order.par_iter_mut().zip(items).for_each(|(slot, item)| *slot = item.position() as i32);
        }
        let (mut items, mut spare) = (vec![I::default(); length], vec![I::default(); length]);
        for (order, row) in order.chunks_mut(length).zip(rows.chunks(length)) {
            items.iter_mut().zip(row).enumerate().for_each(|(k, (item, &x))| *item = I::new(key(x), k));
            sort_small(&mut items, &mut spare);
            order.iter_mut().zip(&items).for_each(|(slot, item)| *slot = item.position() as i32);
        }
    };
    let (mut order, size) = (zeroed_vec(cells.len()), (SHARE / 4 / length).max(1) * length);
    if cells.len() <= size {
        sort((&mut order, cells));
    } else {
        order.par_chunks_mut(size).zip(cells.par_chunks(size)).for_each(sort);
    }
    order
}

pub(super) fn groups<T: Prim>(
    field: &Field<T, 1>,
    lines: Lines,
    grouping: Grouping,
) -> Result<Groups, Error> {
    let cells = field.as_slice();
    let cells = &*cells;
    let groups = unattended(|| {
        of_repeats(cells, lines, grouping).unwrap_or_else(|| by_sorting(cells, lines, grouping))
    });
    let [index, inverse, counts] = groups.map(|cells| Field::adopt(cells, field.device()));
    Ok([index?, inverse?, counts?])
}

/// Where each cell of the first slice is.
fn columns([outer, length, inner]: Lines) -> Vec<usize> {
    let width = if length == 0 { 0 } else { outer * inner };
    (0..width).map(|k| k / inner * length * inner + k % inner).collect()
}

/// Sorts only the first of each value, if most are repeats.
fn of_repeats<T: Prim>(cells: &[T], lines: Lines, grouping: Grouping) -> Option<[Vec<i32>; 3]> {
    let ([_, length, inner], columns) = (lines, columns(lines));
    let apart = grouping == Grouping::Slices && T::IS_FLOAT;
    let slice = |k: usize| columns.iter().map(move |column| cells[k * inner + column]);
    let repeats = if columns.len() == 1 && size_of::<T>() <= 4 && !apart {
        Repeats::find(length, |k| scramble(key(cells[k]) as u32), |_, _| true)
    } else {
        let same = |(a, b): (T, T)| if apart { a == b } else { key(a) == key(b) };
        Repeats::find(length, |k| digest(slice(k).map(key)), |a, b| slice(a).zip(slice(b)).all(same))
    }?;
    let firsts: Vec<T> = repeats.firsts().flat_map(slice).collect();
    let lines = [1, firsts.len().checked_div(columns.len())?, columns.len()];
    Some(repeats.expand(by_sorting(&firsts, lines, grouping)))
}

fn by_sorting<T: Prim>(
    cells: &[T],
    lines @ [outer, length, inner]: Lines,
    grouping: Grouping,
) -> [Vec<i32>; 3] {
    if outer * inner != 1 {
        return group_slices(length, &columns(lines), |slice, column| cells[slice * inner + column]);
    }
    let (key_at, apart) = (|k: usize| key(cells[k]), grouping == Grouping::Slices && T::IS_FLOAT);
    let differ = |a: usize, b: usize| apart && cells[a] != cells[b];
    match size_of::<T>() {
        8 => group(&sorted::<[u32; 3]>(length, key_at), differ, grouping),
        _ => group(&sorted::<u64>(length, key_at), differ, grouping),
    }
}

/// Sorts by as many leading columns as fit one key, given their ranges, and compares the others only in a tie.
fn group_slices<T: Prim>(
    length: usize,
    columns: &[usize],
    cell: impl Fn(usize, usize) -> T + Sync,
) -> [Vec<i32>; 3] {
    let (mut packed, mut bits) = (Vec::new(), 0);
    for &column in columns.iter().take(64) {
        let spread = Spread::of(length, |slice| key(cell(slice, column)));
        bits += spread.bits();
        if bits > 64 {
            break;
        }
        packed.push((column, spread.least, spread.bits()));
    }
    let mut items = sorted::<[u32; 3]>(length, |slice| {
        packed.iter().fold(0u64, |all, &(column, least, bits)| {
            all.unbounded_shl(bits) | (key(cell(slice, column)) - least)
        })
    });
    let rest = &columns[packed.len()..];
    if !rest.is_empty() {
        let keys = |item: &[u32; 3]| {
            let (cell, slice) = (&cell, item.position());
            rest.iter().map(move |&column| key(cell(slice, column)))
        };
        let ties = items.par_chunk_by_mut(|a, b| a.key() == b.key());
        ties.for_each(|tied| tied.par_sort_by(|a, b| keys(a).cmp(keys(b))));
    }
    // A key does not tell that a NaN differs from itself.
    let compared = if T::IS_FLOAT { columns } else { rest };
    group(&items, |a, b| compared.iter().any(|&column| cell(a, column) != cell(b, column)), Grouping::Slices)
}

/// `differ` is asked about the positions of neighbours with equal keys.
fn group<I: Item>(
    items: &[I],
    differ: impl Fn(usize, usize) -> bool + Sync,
    grouping: Grouping,
) -> [Vec<i32>; 3] {
    let starts_group = |k: usize| {
        k == 0 || items[k - 1].key() != items[k].key() || differ(items[k - 1].position(), items[k].position())
    };
    let counts = each_share(items.len(), |share| share.filter(|&k| starts_group(k)).count());
    let total = counts.iter().sum();
    let (mut index, mut starts) = (zeroed_vec(total), zeroed_vec(total));
    let inverse = zeroed_vec(if grouping == Grouping::Values { 0 } else { items.len() });
    let inverse: Vec<_> = inverse.into_iter().map(AtomicI32::new).collect();
    let firsts = counts.iter().scan(0, |before, &count| Some(std::mem::replace(before, *before + count)));
    let parts = cut(&mut index, counts.iter().copied()).zip(cut(&mut starts, counts.iter().copied()));
    let shares: Vec<_> = parts.zip(firsts).enumerate().collect();
    shares.into_par_iter().for_each(|(share, ((index, starts), first))| {
        let mut seen = 0;
        for (k, item) in items.iter().enumerate().skip(share * SHARE).take(SHARE) {
            if starts_group(k) {
                (index[seen], starts[seen]) = (item.position() as i32, k as i32);
                seen += 1;
            }
            if let Some(slot) = inverse.get(item.position()) {
                slot.store((first + seen - 1) as i32, Relaxed);
            }
        }
    });
    starts.iter_mut().rev().fold(items.len() as i32, |end, slot| std::mem::replace(slot, end - *slot));
    [index, inverse.into_iter().map(AtomicI32::into_inner).collect(), starts]
}
