//! Sets of cells, whose operations cost by the number of runs and not by the size of a field.

use std::collections::BTreeMap;
use std::ops::Range;

/// Maps the start of each run to its end. Runs are not empty, and neither overlap nor touch.
#[derive(Default)]
pub(crate) struct Intervals(BTreeMap<usize, usize>);

impl Intervals {
    pub fn of(cells: Range<usize>) -> Self {
        let mut set = Self::default();
        set.insert(cells);
        set
    }

    pub fn first(&self) -> Option<Range<usize>> {
        self.0.first_key_value().map(|(&start, &end)| start..end)
    }

    pub fn meets(&self, cells: &Range<usize>) -> bool {
        !cells.is_empty() && self.0.range(..cells.end).next_back().is_some_and(|(_, &end)| end > cells.start)
    }

    /// Those of these cells that are there.
    pub fn within(&self, cells: Range<usize>) -> Vec<Range<usize>> {
        let runs =
            self.0.range(..cells.end).rev().map(|(&start, &end)| start.max(cells.start)..end.min(cells.end));
        runs.take_while(|run| !run.is_empty()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, cells: &Range<usize>) -> bool {
        cells.is_empty() || self.0.range(..=cells.start).next_back().is_some_and(|(_, &end)| end >= cells.end)
    }

    pub fn insert(&mut self, mut cells: Range<usize>) {
        if self.covers(&cells) {
            return;
        }
        while let Some((&start, &end)) = self.0.range(..=cells.end).next_back()
            && end >= cells.start
        {
            self.0.remove(&start);
            cells = start.min(cells.start)..end.max(cells.end);
        }
        self.0.insert(cells.start, cells.end);
    }

    /// Removes these cells, and returns those of them that were there.
    pub fn remove(&mut self, cells: Range<usize>) -> Vec<Range<usize>> {
        let mut removed = Vec::new();
        while !cells.is_empty()
            && let Some((&start, &end)) = self.0.range(..cells.end).next_back()
            && end > cells.start
        {
            self.0.remove(&start);
            if start < cells.start {
                self.0.insert(start, cells.start);
            }
            if end > cells.end {
                self.0.insert(cells.end, end);
            }
            removed.push(start.max(cells.start)..end.min(cells.end));
        }
        removed
    }

    pub fn into_runs(self) -> impl Iterator<Item = Range<usize>> {
        self.0.into_iter().map(|(start, end)| start..end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_bit_mask() {
        let ranges = || (0..=6).flat_map(|start| (start..=6).map(move |end| start..end));
        let mask = |cells: Range<usize>| cells.map(|cell| 1u32 << cell).sum::<u32>();
        for (a, b) in ranges().flat_map(|a| ranges().map(move |b| (a.clone(), b))) {
            for c in ranges() {
                let mut set = Intervals::default();
                set.insert(a.clone());
                set.insert(b.clone());
                let (both, cut) = (mask(a.clone()) | mask(b.clone()), mask(c.clone()));
                assert_eq!(set.covers(&c), both & cut == cut);
                assert_eq!(set.meets(&c), both & cut != 0);
                assert_eq!(set.within(c.clone()).into_iter().map(mask).sum::<u32>(), both & cut);
                assert_eq!(set.remove(c).into_iter().map(mask).sum::<u32>(), both & cut);
                assert_eq!(set.into_runs().map(mask).sum::<u32>(), both & !cut);
            }
        }
    }
}
