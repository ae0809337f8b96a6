//! Fills halos from the cells that they are copies of.
//!
//! A rank sends one message to each neighbour, those across corners too, and waits for none before it has sent all. The
//! adjoint sends the same cells the other way, and adds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, PoisonError};

use super::Domain;
use super::split::{Region, steps};
use crate::autodiff::{self, Collective, Role};
use crate::field::{Cells, Field, Runs};
use crate::value::Element;
use crate::world::{Call, WORLD};

/// What goes to one rank and what comes from it, which may be this one.
#[derive(Default)]
struct Border {
    own: Vec<Range<usize>>,
    halo: Vec<Range<usize>>,
}

pub(super) struct Pattern {
    borders: BTreeMap<usize, Border>,
    /// Of all borders.
    halo: Vec<Range<usize>>,
}

/// One for each order of axes.
pub(super) type Patterns<const N: usize> = BTreeMap<[usize; N], Arc<Pattern>>;

impl Pattern {
    fn send(&self, call: &mut Call, pack: impl Fn(&Border, &mut Vec<u8>)) {
        for (&rank, border) in &self.borders {
            let mut bytes = Vec::new();
            pack(border, &mut bytes);
            call.send(rank, bytes);
        }
    }

    fn fill(&self, mut call: Call, values: &mut Cells, mut tangents: Option<&mut Cells>) {
        for (&rank, border) in &self.borders {
            let bytes = call.receive(rank);
            let rest = values.unpack(&border.halo, &bytes);
            tangents.as_mut().map(|tangents| tangents.unpack(&border.halo, rest));
        }
        call.end();
    }
}

impl Collective for Pattern {
    fn role(&self) -> Role {
        Role::Exchange
    }

    fn written(&self) -> &Runs {
        &self.halo
    }

    fn backward(&self, what: &str, _: &Cells, gradient: &mut Cells) {
        let mut call = Call::begin(what);
        self.send(&mut call, |border, bytes| gradient.pack(&border.halo, bytes));
        gradient.clear_floats(&self.halo);
        for (&rank, border) in &self.borders {
            gradient.add_floats(&border.own, &call.receive(rank));
        }
        call.end();
    }
}

impl<const N: usize> Domain<N> {
    fn pattern<T>(&self, field: &Field<T, N>) -> Arc<Pattern> {
        let (split, rank) = (&self.split, WORLD.rank);
        let new = || {
            let mut borders = BTreeMap::<usize, Border>::new();
            // Two ranks may meet on several sides. Both list those in the order of the sender's steps.
            for (step, back) in steps().map(|step: [i32; N]| (step, step.map(|along| -along))) {
                if let Some(other) = split.neighbour(rank, step) {
                    borders.entry(other).or_default().own.extend(field.runs(&split.border(rank, step)[0]));
                }
                if let Some(other) = split.neighbour(rank, back) {
                    borders.entry(other).or_default().halo.extend(field.runs(&split.border(rank, back)[1]));
                }
            }
            Arc::new(Pattern {
                halo: borders.values().flat_map(|border| border.halo.clone()).collect(),
                borders,
            })
        };
        self.patterns
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(field.axes())
            .or_insert_with(new)
            .clone()
    }

    /// Copies into the halo, corners included, the cells that it stands for. It is collective, and has both derivatives.
    ///
    /// Beyond an edge that is not periodic, the halo holds ghost cells for boundary conditions. Those beside a rank's own
    /// cells keep what it wrote there, and its neighbours get copies.
    ///
    /// # Panics
    ///
    /// If the field is not of this domain, or the ranks disagree.
    #[track_caller]
    pub fn exchange<T: Element>(&self, field: &mut Field<T, N>) {
        let what = self.describe("exchange", field);
        let pattern = self.pattern(field);
        field.collective(&what, pattern.clone(), &mut |values, tangents| {
            let mut call = Call::begin(&what);
            pattern.send(&mut call, |border, bytes| {
                values.pack(&border.own, bytes);
                tangents.iter().for_each(|tangents| tangents.pack(&border.own, bytes));
            });
            pattern.fill(call, values, tangents);
        });
    }

    /// Does what [`exchange`](Self::exchange) and then `work(field)` would, but starts on the work while the messages travel.
    ///
    /// `work` is called several times. Each time, the loops of every field of this domain take only a box of the rank's
    /// cells: first those that are at least a halo's width from its neighbours, and the rest once the halo has come. So `work`
    /// should launch kernels from its own thread that do everything in such loops, and read only the same cell of what it writes. On a tape and in
    /// forward mode, the exchange comes first and `work` is called once.
    ///
    /// ```
    /// use fieldloom::distributed::Domain;
    /// use fieldloom::prelude::*;
    ///
    /// #[kernel]
    /// fn shift(u: &Field<i32, 1>, next: &mut Field<i32, 1>) {
    ///     for i in u.indices() {
    ///         next[i] = u[i - 1];
    ///     }
    /// }
    ///
    /// let ring = Domain::builder([5]).periodic([true]).build()?;
    /// let (mut u, mut next) = (ring.from_fn(|[i]| i), ring.zeros());
    /// ring.overlap(&mut u, |u| shift(u, &mut next));
    /// assert_eq!(next.owned().to_vec(), [4, 0, 1, 2, 3]);
    /// # Ok::<(), fieldloom::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As `exchange` does, and if `work` makes a collective call or launches on `field` from another thread.
    #[track_caller]
    pub fn overlap<T: Element>(&self, field: &mut Field<T, N>, mut work: impl FnMut(&Field<T, N>)) {
        let mut within = |region: &Region<N>, field: &Field<T, N>| {
            if !region.iter().any(Range::is_empty) {
                field.confined(|| self.subgrid.narrowed(region, || work(field)));
            }
        };
        if autodiff::is_in_scope() {
            self.exchange(field);
            return within(&self.own(), field);
        }
        let what = self.describe("exchange", field);
        let (pattern, (core, rim)) = (self.pattern(field), self.core_and_rim());
        let mut call = Call::begin(&what);
        pattern.send(&mut call, |border, bytes| field.pack(&border.own, bytes));
        // MPI starts to fetch a long message only in a call, once the sender has announced it.
        let (mut first, mut second) = (core.clone(), core.clone());
        first[0].end =
            if pattern.borders.is_empty() { core[0].end } else { core[0].start.midpoint(core[0].end) };
        second[0].start = first[0].end;
        within(&first, field);
        call.poll();
        within(&second, field);
        let mut call = Some(call);
        field.collective(&what, pattern.clone(), &mut |values, _| {
            pattern.fill(call.take().expect("a collective runs once"), values, None);
        });
        rim.iter().for_each(|region| within(region, field));
    }

    /// The cells that need no halo, and boxes that hold each of the others once.
    fn core_and_rim(&self) -> (Region<N>, Vec<Region<N>>) {
        let (mut core, mut rim) = (self.own(), Vec::new());
        for axis in 0..N {
            let (Range { start, end }, width) = (core[axis].clone(), self.split.halo[axis] as i32);
            let [before, after] =
                self.split.sides(WORLD.rank, axis).map(|is_shared| if is_shared { width } else { 0 });
            let inner = start + before..(end - after).max(start + before);
            for outer in [start..inner.start, inner.end..end] {
                core[axis] = outer;
                rim.push(core.clone());
            }
            core[axis] = inner;
        }
        (core, rim)
    }
}
