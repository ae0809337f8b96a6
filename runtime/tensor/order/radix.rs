//! A stable parallel radix sort of keys with their positions, from the highest digit down.
//!
//! A digit spans only the range that the keys at hand cover, so shared leading bits cost nothing, and after one pass the
//! buckets fit a cache.

use std::ops::Range;

use rayon::prelude::*;

use crate::field::zeroed_vec;

/// The items that one thread takes at once.
pub(super) const SHARE: usize = 1 << 16;
const INSERTED: usize = 24;
/// More buckets than this overflow the first cache with their last lines.
const MOST_BITS: u32 = 10;

pub(super) trait Item: Copy + Default + Send + Sync {
    fn new(key: u64, position: usize) -> Self;
    fn key(self) -> u64;
    fn position(self) -> usize;
}

/// For keys of up to 32 bits.
impl Item for u64 {
    #[inline(always)]
    fn new(key: u64, position: usize) -> Self {
        key << 32 | position as u64
    }

    #[inline(always)]
    fn key(self) -> u64 {
        self >> 32
    }

    #[inline(always)]
    fn position(self) -> usize {
        self as u32 as usize
    }
}

impl Item for [u32; 3] {
    #[inline(always)]
    fn new(key: u64, position: usize) -> Self {
        [key as u32, (key >> 32) as u32, position as u32]
    }

    #[inline(always)]
    fn key(self) -> u64 {
        u64::from(self[0]) | u64::from(self[1]) << 32
    }

    #[inline(always)]
    fn position(self) -> usize {
        self[2] as usize
    }
}

/// What a pass needs to know of some keys.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub least: u64,
    pub greatest: u64,
    is_sorted: bool,
}

impl Spread {
    /// Of a range that is not empty.
    #[inline]
    fn within(positions: Range<usize>, key: impl Fn(usize) -> u64) -> Self {
        let mut last = key(positions.start.saturating_sub(1));
        positions.fold(Spread { least: last, greatest: last, is_sorted: true }, |so_far, position| {
            let key = key(position);
            let is_sorted = std::mem::replace(&mut last, key) <= key;
            so_far.join(Spread { least: key, greatest: key, is_sorted })
        })
    }

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        let (least, greatest) = (self.least.min(other.least), self.greatest.max(other.greatest));
        Spread { least, greatest, is_sorted: self.is_sorted & other.is_sorted }
    }

    pub fn of(len: usize, key: impl Fn(usize) -> u64 + Sync) -> Self {
        let parts = each_share(len, |share| Spread::within(share, &key));
        parts.into_iter().reduce(Spread::join).unwrap_or(Spread { least: 0, greatest: 0, is_sorted: true })
    }

    pub fn bits(self) -> u32 {
        u64::BITS - (self.greatest - self.least).leading_zeros()
    }

    /// The number of buckets for `len` keys, and the bucket of a key.
    fn digits(self, len: usize) -> (usize, impl Fn(u64) -> usize + Sync) {
        let shift = self.bits().saturating_sub(len.ilog2().saturating_sub(1).clamp(4, MOST_BITS));
        let digit = move |key: u64| ((key - self.least) >> shift) as usize;
        (digit(self.greatest) + 1, digit)
    }
}

/// The results of `work` for the shares of `0..len`, in order.
pub(super) fn each_share<R: Send>(len: usize, work: impl Fn(Range<usize>) -> R + Sync) -> Vec<R> {
    let share = |k: usize| work(k * SHARE..len.min((k + 1) * SHARE));
    match len.div_ceil(SHARE) {
        count @ 0..=1 => (0..count).map(share).collect(),
        count => (0..count).into_par_iter().map(share).collect(),
    }
}

/// Cuts a slice into parts of these lengths.
pub(super) fn cut<T>(
    mut rest: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map(move |length| rest.split_off_mut(..length).expect("the lengths fit"))
}

/// The positions below `len`, in the order of their keys.
pub(super) fn sorted<I: Item>(len: usize, key: impl Fn(usize) -> u64 + Sync) -> Vec<I> {
    let item = |position| I::new(key(position), position);
    if len <= SHARE {
        let mut items: Vec<I> = (0..len).map(item).collect();
        sort_small(&mut items, &mut vec![I::default(); len]);
        return items;
    }
    let spread = Spread::of(len, &key);
    let mut items = zeroed_vec(len);
    if spread.is_sorted {
        (0..len).into_par_iter().map(item).collect_into_vec(&mut items);
    } else {
        distribute(&mut items, spread, item);
    }
    items
}

/// Fills `out` with the items in order: one pass by all threads, and then each bucket by itself.
fn distribute<I: Item>(out: &mut [I], spread: Spread, item: impl Fn(usize) -> I + Sync) {
    let (len, (buckets, digit)) = (out.len(), spread.digits(out.len()));
    // Few long shares, since each has a slice of every bucket.
    let size = len.div_ceil(4 * rayon::current_num_threads()).max(SHARE);
    let share = |k: usize| (k * size..len.min((k + 1) * size)).map(&item);
    let count = |k| {
        let mut counts = vec![0; buckets];
        share(k).for_each(|item| counts[digit(item.key())] += 1);
        counts
    };
    let counts: Vec<Vec<usize>> = (0..len.div_ceil(size)).into_par_iter().map(count).collect();
    let mut slots: Vec<Vec<_>> = counts.iter().map(|_| Vec::with_capacity(buckets)).collect();
    let lengths = |bucket: usize| counts.iter().map(move |counts| counts[bucket]);
    for (k, part) in cut(out, (0..buckets).flat_map(lengths)).enumerate() {
        slots[k % counts.len()].push(part.iter_mut());
    }
    slots.into_par_iter().enumerate().for_each(|(k, mut slots)| {
        share(k).for_each(|item| *slots[digit(item.key())].next().expect("it was counted") = item);
    });
    let buckets: Vec<_> = cut(out, (0..buckets).map(|bucket| lengths(bucket).sum())).collect();
    buckets.into_par_iter().for_each_init(Vec::new, sort_bucket);
}

fn sort_bucket<I: Item>(spare: &mut Vec<I>, items: &mut [I]) {
    if items.len() <= 4 * SHARE {
        spare.resize(spare.len().max(items.len()), I::default());
        return sort_small(items, spare);
    }
    let spread = Spread::of(items.len(), |k| items[k].key());
    if !spread.is_sorted {
        let copy = items.to_vec();
        distribute(items, spread, |k| copy[k]);
    }
}

/// On one thread, with at least as much `spare` room.
pub(super) fn sort_small<I: Item>(items: &mut [I], spare: &mut [I]) {
    if items.len() <= INSERTED {
        return insert(items);
    }
    let spread = Spread::within(0..items.len(), |k| items[k].key());
    if spread.is_sorted {
        return;
    }
    let (buckets, digit) = spread.digits(items.len());
    let (mut ends, copy) = (vec![0u32; buckets], &mut spare[..items.len()]);
    copy.copy_from_slice(items);
    copy.iter().for_each(|item| ends[digit(item.key())] += 1);
    ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &item in &*copy {
        let end = &mut ends[digit(item.key())];
        items[*end as usize] = item;
        *end += 1;
    }
    let mut start = 0;
    for end in ends.into_iter().map(|end| end as usize) {
        if end - start > INSERTED {
            sort_small(&mut items[start..end], spare);
        }
        start = end;
    }
    // Each item is now within a short bucket of its place.
    insert(items);
}

#[inline]
fn insert<I: Item>(items: &mut [I]) {
    for next in 1..items.len() {
        let (item, mut at) = (items[next], next);
        while at > 0 && items[at - 1].key() > item.key() {
            items[at] = items[at - 1];
            at -= 1;
        }
        items[at] = item;
    }
}
