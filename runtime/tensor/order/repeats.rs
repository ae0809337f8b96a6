//! Drops repeats by hashing, so that `unique` has little left to sort.
//!
//! Each thread keeps the items that it has not met before, in order. It may keep too many: one that another thread has too,
//! or one that finds no room in its table. Sorting merges those, so neither the threads nor the hash decide the result.

use rayon::prelude::*;

use crate::field::zeroed_vec;

/// Below this many items, sorting is as fast.
const FEWEST_ITEMS: usize = 1 << 13;
/// With more values, a table outgrows the caches.
const MOST_VALUES: usize = 1 << 19;
/// A thread's part should hold each value this often. Chosen with the `unique` benchmark.
const LEAST_REPEATS: usize = 4;
const WAYS: usize = 4;
const BATCH: usize = 256;
/// The buckets that an item tries, which bounds its time whatever the input.
const TRIES: usize = 4;

/// Mixes the bits, and keeps distinct numbers distinct.
#[inline(always)]
pub(super) fn scramble(x: u32) -> u32 {
    let x = x.wrapping_mul(0x9E37_79B9);
    (x ^ x >> 15).wrapping_mul(0x85EB_CA6B)
}

#[inline(always)]
pub(super) fn digest(keys: impl Iterator<Item = u64>) -> u32 {
    let mix =
        |hash: u64, key: u64| (hash.rotate_left(29) ^ key ^ key >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (keys.fold(0, mix) >> 32) as u32
}

/// Its ways fill in order, and are all compared at once, so that finding an item takes no branch that is hard to predict.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket {
    hashes: [u32; WAYS],
    /// One more than the numbers of kept items, or zero for a free way.
    numbers: [u32; WAYS],
}

/// What one thread has kept.
struct Part {
    positions: Vec<u32>,
    counts: Vec<i32>,
}

pub(super) struct Repeats {
    parts: Vec<Part>,
    /// For each item, the number within its part of the kept one that it equals.
    numbers: Vec<i32>,
    part_len: usize,
}

/// About how many values there are, from how many a sample holds just once and just twice (Chao's estimate).
fn estimate(len: usize, hash: &dyn Fn(usize) -> u32) -> usize {
    let gap = len.isqrt() / 4;
    let mut sample: Vec<_> =
        (0..len / gap).map(|k| hash(k * gap + (scramble(k as u32) >> 8) as usize % gap)).collect();
    sample.sort_unstable();
    let groups = || sample.chunk_by(u32::eq);
    let [once, twice] = [1, 2].map(|count| groups().filter(|group| group.len() == count).count());
    groups().count() + once * once / (2 * (twice + 1))
}

impl Bucket {
    /// The number of the way with this hash, or zero.
    #[inline(always)]
    fn find(&self, hash: u32) -> u32 {
        let ways = self.hashes.iter().zip(self.numbers);
        ways.fold(0, |found, (&held, number)| found | (number & u32::from(held == hash).wrapping_neg()))
    }
}

struct Table {
    buckets: Vec<Bucket>,
    /// Those of the kept items.
    positions: Vec<u32>,
}

impl Table {
    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * (self.buckets.len() - TRIES) as u64) >> 32) as usize
    }

    /// Finds or keeps an item, and gives one more than its number.
    #[inline]
    fn add(&mut self, hash: u32, position: usize, same: impl Fn(usize, usize) -> bool) -> u32 {
        let (home, next) = (self.home(hash), self.positions.len() as u32 + 1);
        for bucket in &mut self.buckets[home..home + TRIES] {
            match bucket.find(hash) {
                0 => {}
                found if same(self.positions[found as usize - 1] as usize, position) => return found,
                _ => break,
            }
            let taken = bucket.numbers.iter().filter(|&&number| number != 0).count();
            if taken < WAYS {
                (bucket.hashes[taken], bucket.numbers[taken]) = (hash, next);
                break;
            }
        }
        self.positions.push(position as u32);
        next
    }
}

impl Part {
    #[inline]
    fn of(
        (start, numbers): (usize, &mut [i32]),
        values: usize,
        hash: impl Fn(usize) -> u32,
        same: impl Fn(usize, usize) -> bool,
    ) -> Self {
        let buckets = vec![Bucket::default(); (2 * values / WAYS).max(1024) + TRIES];
        let (mut table, mut counts) = (Table { buckets, positions: Vec::new() }, Vec::new());
        for (first, numbers) in (start..).step_by(BATCH).zip(numbers.chunks_mut(BATCH)) {
            // No branch here waits for a bucket, so a batch's cache misses overlap.
            let (mut hashes, mut misses, mut missed) = ([0; BATCH], [0; BATCH], 0);
            hashes[..numbers.len()].iter_mut().enumerate().for_each(|(k, slot)| *slot = hash(first + k));
            for (number, &hash) in numbers.iter_mut().zip(&hashes) {
                *number = table.buckets[table.home(hash)].find(hash) as i32 - 1;
            }
            for (k, &number) in numbers.iter().enumerate() {
                let kept = table.positions.get(number.max(0) as usize).map_or(0, |&kept| kept as usize);
                misses[missed % BATCH] = k as u8;
                missed += usize::from((number < 0) | !same(kept, first + k));
            }
            for k in misses[..missed].iter().map(|&k| usize::from(k)) {
                numbers[k] = table.add(hashes[k], first + k, &same) as i32 - 1;
            }
            counts.resize(table.positions.len(), 0);
            numbers.iter().for_each(|&number| counts[number as usize] += 1);
        }
        Part { positions: table.positions, counts }
    }
}

impl Repeats {
    /// `None` unless a sample shows enough of them. `same` matters only for items with equal hashes.
    pub fn find(
        len: usize,
        hash: impl Fn(usize) -> u32 + Sync,
        same: impl Fn(usize, usize) -> bool + Sync,
    ) -> Option<Self> {
        let values =
            (len >= FEWEST_ITEMS).then(|| estimate(len, &hash)).filter(|&values| values <= MOST_VALUES)?;
        let (threads, most) =
            (rayon::current_num_threads(), len / (LEAST_REPEATS * values).max(FEWEST_ITEMS));
        // Sorting would use every thread.
        if 2 * most < threads {
            return None;
        }
        let (mut numbers, part_len) = (zeroed_vec(len), len.div_ceil(most.min(threads)));
        let part = |(k, numbers)| Part::of((k * part_len, numbers), values, &hash, &same);
        let parts = numbers.par_chunks_mut(part_len).enumerate().map(part).collect();
        Some(Repeats { parts, numbers, part_len })
    }

    /// The positions of the kept items, ascending.
    pub fn firsts(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().flat_map(|part| &part.positions).map(|&position| position as usize)
    }

    /// Turns the `index`, `inverse` and `counts` of the kept items into those of all. Without an inverse, only the index counts.
    pub fn expand(mut self, [mut index, groups, mut counts]: [Vec<i32>; 3]) -> [Vec<i32>; 3] {
        let firsts: Vec<_> = self.firsts().collect();
        index.iter_mut().for_each(|kept| *kept = firsts[*kept as usize] as i32);
        if groups.is_empty() {
            return [index, groups, counts];
        }
        counts.fill(0);
        let kept = self.parts.iter().flat_map(|part| &part.counts);
        groups.iter().zip(kept).for_each(|(&group, count)| counts[group as usize] += count);
        let mut rest = &groups[..];
        let own =
            self.parts.iter().map(|part| rest.split_off(..part.counts.len()).expect("each has a group"));
        self.numbers.par_chunks_mut(self.part_len).zip(own.collect::<Vec<_>>()).for_each(
            |(numbers, groups)| {
                numbers.iter_mut().for_each(|number| *number = groups[*number as usize]);
            },
        );
        [index, self.numbers, counts]
    }
}
