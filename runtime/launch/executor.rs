//! The seam between a kernel's stages and a device.
//!
//! A kernel's whole body is generic over an [`Executor`]. Its serial stages run in one mode and its parallel
//! loops in another, and every local that crosses from one to the other goes through a method here.

use super::cost::Cost;
use super::plan::{Plan, Role};
use super::reduce::{Drain, Partials, Totals};
use super::space::Domain;
use crate::mode::{Mode, Permission, Site, Survey};
use crate::value::{V, Value};

/// The body of a loop over `D`, on symbols.
pub type SurveyBody<'a, D> = &'a dyn Fn(&Survey, &V<<D as Domain>::Item, Survey>);

pub trait Executor: Copy {
    type Serial: Mode;
    type Parallel: Mode;
    /// The part of a loop over `D` that one thread takes at once.
    type Part<'a, D: Domain>;
    type Drain<'a>: Drain<Self::Parallel>;

    /// A local from before a parallel loop, as the loop sees it, with what the loop may do to its fields.
    fn capture<T: Value + ?Sized, M: Mode>(
        cx: &M,
        local: &V<T, Self::Serial>,
        permission: Permission,
    ) -> V<T, M>;

    /// Finds out how a loop uses its writable fields, and faults if iterations could race. Without `always`,
    /// the macro has proved all that it takes to run the loop, and only a tape or the race detector wants
    /// to know.
    fn survey<D: Domain>(
        role: Role,
        always: bool,
        cx: &Self::Serial,
        domain: &V<D, Self::Serial>,
        body: SurveyBody<'_, D>,
    ) -> Option<Plan>;

    /// Runs `work` on parts of a loop that reduces into `leaves` leaves.
    fn parallel<D: Domain, F: Fn(&Self::Parallel, Self::Part<'_, D>) + Sync>(
        self,
        cx: &Self::Serial,
        parallel_loop: (&'static Cost, Site),
        domain: &V<D, Self::Serial>,
        plan: Option<Plan>,
        leaves: usize,
        work: F,
    ) -> Totals;

    /// Runs `body` on each iteration of a part. A `SHORT` body gets a second copy for all lanes on.
    fn sweep<const SHORT: bool, D: Domain, P: Partials<Self::Parallel>>(
        cx: &Self::Parallel,
        part: Self::Part<'_, D>,
        partials: P,
        body: impl Fn(&Self::Parallel, &V<D::Item, Self::Parallel>, &mut P, &mut Self::Drain<'_>),
    );

    /// Combines what a loop gathered for its next reduced local into that local.
    fn reduce<const OP: u8, T: Value>(
        cx: &Self::Serial,
        totals: &mut Totals,
        local: &mut V<T, Self::Serial>,
        site: Site,
    );
}
