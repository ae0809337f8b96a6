//! Makes domains. Ranks that ask for different ones all get an error.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Domain, Split};
use crate::error::Error;
use crate::field::Subgrid;
use crate::world::{WORLD, together};

/// The options for a new domain, from [`Domain::builder`].
#[derive(Clone, Debug)]
#[must_use = "a builder makes no domain until `build` is called"]
pub struct DomainBuilder<const N: usize>(Split<N>);

impl<const N: usize> Domain<N> {
    /// Starts a domain for a grid of this shape, whose indices start at zero.
    pub fn builder(shape: [usize; N]) -> DomainBuilder<N> {
        const { assert!(N >= 1 && N <= 6, "a domain has from 1 to 6 axes") };
        DomainBuilder(Split { shape, halo: [1; N], periodic: [false; N], parts: [0; N] })
    }
}

impl<const N: usize> DomainBuilder<N> {
    /// Sets the width of the halo on every side. Unset, it is one cell.
    pub fn halo(self, width: usize) -> Self {
        self.halos([width; N])
    }

    /// Sets the width of the halo along each axis.
    pub fn halos(self, widths: [usize; N]) -> Self {
        Self(Split { halo: widths, ..self.0 })
    }

    /// Says along which axes the first cell follows the last. Unset, none is periodic.
    pub fn periodic(self, axes: [bool; N]) -> Self {
        Self(Split { periodic: axes, ..self.0 })
    }

    /// Sets the number of ranks along each axis. Those that are zero are chosen to keep the halos small, so `[0, 1]` makes
    /// strips of whole rows. Unset, all are chosen.
    pub fn split(self, ranks: [usize; N]) -> Self {
        Self(Split { parts: ranks, ..self.0 })
    }

    /// Makes the domain. It is collective. The first one starts MPI, which ends when the process does.
    ///
    /// # Errors
    ///
    /// On every rank, if the ranks ask for different domains, the split does not fit their number, a rank would have no
    /// cells, or the halo is wider than a rank's part.
    #[track_caller]
    pub fn build(self) -> Result<Domain<N>, Error> {
        static DOMAINS: AtomicUsize = AtomicUsize::new(0);
        if let Some(difference) = together("`build` of a domain", |call| call.difference(&self.0.to_string()))
        {
            let reason = format!(
                "the ranks disagree on their domain: {difference}; give each rank the same, for the whole grid"
            );
            return Err(Error::Ranks { reason });
        }
        let split = self.0.settled(WORLD.ranks)?;
        let axes = split.own(WORLD.rank).into_iter().enumerate();
        let subgrid =
            Subgrid::new(axes.map(|(axis, own)| (own, split.shape[axis] as i32, split.periodic[axis])));
        let name = format!("domain {} ({split})", DOMAINS.fetch_add(1, Ordering::Relaxed) + 1);
        Ok(Domain { split, subgrid, name, patterns: Default::default() })
    }
}
