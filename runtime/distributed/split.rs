//! Cuts a grid into one box for each rank. It is arithmetic alone, and the same on every rank.
//!
//! 1. Ranks are numbered in row-major order of their places. Along an axis, parts differ by one cell at most.
//! 2. Each part is at least as wide as the halo, so a halo lies within the nearest neighbours.
//! 3. Every index that is stored fits in an `i32`.

use std::fmt;
use std::ops::Range;

use crate::error::Error;

/// A box of indices.
pub(super) type Region<const N: usize> = [Range<i32>; N];

#[derive(Clone, Copy, Debug)]
pub(super) struct Split<const N: usize> {
    pub shape: [usize; N],
    pub halo: [usize; N],
    pub periodic: [bool; N],
    /// The ranks along each axis. Zero leaves it to `settled`.
    pub parts: [usize; N],
}

impl<const N: usize> fmt::Display for Split<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Split { shape, halo, periodic, parts } = self;
        write!(f, "shape {shape:?}, halo {halo:?}")?;
        if periodic.contains(&true) {
            write!(f, ", periodic {periodic:?}")?;
        }
        if *parts != [0; N] {
            write!(f, ", split {parts:?}")?;
        }
        Ok(())
    }
}

impl<const N: usize> Split<N> {
    /// Chooses the parts that were left open, and checks the invariants.
    pub fn settled(self, ranks: usize) -> Result<Self, Error> {
        let refuse = |reason| Err(Error::Ranks { reason });
        let Split { shape, halo, parts, .. } = self;
        let is_too_long =
            |&axis: &usize| shape[axis].saturating_add(halo[axis].saturating_mul(2)) > i32::MAX as usize;
        if let Some(axis) = (0..N).find(is_too_long) {
            return refuse(format!(
                "axis {axis} of a domain of {self} is longer with its halos than {}, the limit of an i32 index",
                i32::MAX
            ));
        }
        let mut best: Option<((bool, f64), Self)> = None;
        self.each_choice(0, ranks, &mut |split| {
            let cost = (split.too_narrow().is_some(), split.surface());
            best = best.filter(|best| best.0 <= cost).or(Some((cost, split)));
        });
        let Some((_, split)) = best else {
            return refuse(format!(
                "the split {parts:?} does not fit {ranks} ranks; its numbers must multiply to that, and a 0 is chosen to fit"
            ));
        };
        let Some(axis) = split.too_narrow() else { return Ok(split) };
        let (least, parts) = (shape[axis] / split.parts[axis], split.parts);
        refuse(match least {
            0 => format!(
                "a domain of shape {shape:?} split {parts:?} leaves a rank no cells along axis {axis}; use fewer ranks or a \
                 larger grid"
            ),
            _ => format!(
                "the halo of {} along axis {axis} is wider than a rank's part, which has {least} cells there when the shape \
                 {shape:?} is split {parts:?}; use a narrower halo, fewer ranks or a larger grid",
                halo[axis]
            ),
        })
    }

    /// Visits each way to share `ranks` among the axes from `axis` on, first those that cut the earlier axes.
    fn each_choice(mut self, axis: usize, ranks: usize, visit: &mut impl FnMut(Self)) {
        let Some(&wanted) = self.parts.get(axis) else {
            return if ranks == 1 {
                visit(self)
            };
        };
        for parts in
            (1..=ranks).rev().filter(|&parts| ranks.is_multiple_of(parts) && [0, parts].contains(&wanted))
        {
            self.parts[axis] = parts;
            self.each_choice(axis + 1, ranks / parts, visit);
        }
    }

    fn too_narrow(&self) -> Option<usize> {
        (0..N).find(|&axis| {
            let has_neighbours = self.parts[axis] > 1 || self.periodic[axis];
            self.shape[axis] / self.parts[axis] < if has_neighbours { self.halo[axis].max(1) } else { 1 }
        })
    }

    /// The share of the cells that cross between ranks. A cut across the last axis counts twice, as its cells lie apart.
    fn surface(&self) -> f64 {
        let cost = |axis: usize| {
            let cells = (self.parts[axis] - 1) as f64 * self.halo[axis].max(1) as f64;
            cells / self.shape[axis].max(1) as f64 * if axis + 1 == N { 2.0 } else { 1.0 }
        };
        (0..N).map(cost).sum()
    }

    fn place(&self, mut rank: usize) -> [usize; N] {
        let mut place = [0; N];
        for axis in (0..N).rev() {
            (place[axis], rank) = (rank % self.parts[axis], rank / self.parts[axis]);
        }
        place
    }

    pub fn own(&self, rank: usize) -> Region<N> {
        let place = self.place(rank);
        std::array::from_fn(|axis| {
            let (each, extra) = (self.shape[axis] / self.parts[axis], self.shape[axis] % self.parts[axis]);
            let start = |part: usize| (part * each + part.min(extra)) as i32;
            start(place[axis])..start(place[axis] + 1)
        })
    }

    /// The rank that lies a step of -1, 0 or 1 along each axis away, if any cells come from there.
    pub fn neighbour(&self, rank: usize, step: [i32; N]) -> Option<usize> {
        self.place(rank).into_iter().enumerate().try_fold(0, |other, (axis, place)| {
            let (parts, place) = (self.parts[axis] as isize, place as isize + step[axis] as isize);
            let exists = (self.periodic[axis] || (0..parts).contains(&place))
                && (step[axis] == 0 || self.halo[axis] > 0);
            exists.then(|| other * self.parts[axis] + place.rem_euclid(parts) as usize)
        })
    }

    /// Whether halo cells come from before and from after a rank's part along one axis.
    pub fn sides(&self, rank: usize, axis: usize) -> [bool; 2] {
        let along = |step: i32| std::array::from_fn(|k| if k == axis { step } else { 0 });
        [-1, 1].map(|step| self.neighbour(rank, along(step)).is_some())
    }

    /// The cells that a rank sends in a direction, and those that it gets from there. Ghost cells beyond an edge of the
    /// grid go along with the cells beside them.
    pub fn border(&self, rank: usize, step: [i32; N]) -> [Region<N>; 2] {
        let own = self.own(rank);
        [false, true].map(|is_halo| {
            std::array::from_fn(|axis| {
                let (Range { start, end }, width) = (own[axis].clone(), self.halo[axis] as i32);
                let [before, after] =
                    self.sides(rank, axis).map(|is_shared| if is_shared { 0 } else { width });
                match (step[axis], is_halo) {
                    (0, _) => start - before..end + after,
                    (-1, false) => start..start + width,
                    (-1, true) => start - width..start,
                    (_, false) => end - width..end,
                    (_, true) => end..end + width,
                }
            })
        })
    }
}

/// Every step to a neighbour: across faces, edges and corners.
pub(super) fn steps<const N: usize>() -> impl Iterator<Item = [i32; N]> {
    let step = |number: i32| std::array::from_fn(|axis| number / 3i32.pow(axis as u32) % 3 - 1);
    (0..3i32.pow(N as u32)).map(step).filter(|step| *step != [0; N])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen<const N: usize>(
        shape: [usize; N],
        parts: [usize; N],
        ranks: usize,
    ) -> Result<[usize; N], Error> {
        Split { shape, halo: [2; N], periodic: [false; N], parts }.settled(ranks).map(|split| split.parts)
    }

    #[test]
    fn the_cuts_are_short_and_leave_room_for_the_halo() {
        assert_eq!(chosen([100, 101], [0; 2], 2), Ok([2, 1]));
        assert_eq!(chosen([10, 1000], [0; 2], 4), Ok([1, 4]));
        // 15 + 15 + 2 * 3 cuts tie with the 15 + 7 + 2 * 7 of [16, 8, 8], and the earlier axes win.
        assert_eq!(chosen([4096; 3], [0; 3], 1024), Ok([16, 16, 4]));
        assert_eq!(chosen([64; 3], [0, 1, 3], 12), Ok([4, 1, 3]));
        assert_eq!(chosen([5, 6], [0; 2], 3), Ok([1, 3]));
        for (shape, parts, words) in [
            ([5, 5], [0; 2], "the halo of 2 along axis 0 is wider than a rank's part, which has 1 cells"),
            ([2, 9], [3, 1], "leaves a rank no cells along axis 0"),
            ([9, 9], [2, 0], "does not fit 3 ranks"),
            ([9, usize::MAX], [0; 2], "the limit of an i32 index"),
        ] {
            let error = chosen(shape, parts, 3).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn each_border_is_the_halo_of_its_neighbour() {
        let split =
            Split { shape: [37, 29, 50], halo: [1, 2, 3], periodic: [false, true, false], parts: [0; 3] };
        let split = split.settled(1024).unwrap();
        let cells = |region: &Region<3>| region.iter().map(Range::len).product::<usize>();
        assert_eq!((0..1024).map(|rank| cells(&split.own(rank))).sum::<usize>(), 37 * 29 * 50);
        for (rank, step) in (0..1024).flat_map(|rank| steps().map(move |step| (rank, step))) {
            let (Some(other), back) = (split.neighbour(rank, step), step.map(|along| -along)) else {
                continue;
            };
            assert_eq!(split.neighbour(other, back), Some(rank));
            let ([sent, _], [_, mut halo]) = (split.border(rank, step), split.border(other, back));
            halo[1] = halo[1].start.rem_euclid(29)..(halo[1].end - 1).rem_euclid(29) + 1;
            assert_eq!(sent, halo);
        }
    }
}
