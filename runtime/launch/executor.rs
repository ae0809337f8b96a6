//! The seam between a kernel's stages and a device.
//!
//! A kernel's whole body is generic over an [`Executor`]. Its serial stages run in one mode and its parallel
//! loops in another, and every local that crosses from one to the other goes through a method here.

use super::cost::Cost;
use super::flatten::Pointwise;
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

    /// May reshape a loop together with the `fields` that its index picks cells of, if neither has any other use in it.
    #[inline(always)]
    fn flatten<D: Domain>(
        _cx: &Self::Serial,
        _domain: &mut V<D, Self::Serial>,
        _fields: impl Pointwise<Self::Serial>,
    ) {
    }

    /// The context for a part of a loop that stores each cell at most once, and reads no field that it writes.
    #[inline(always)]
    fn only_storing<D: Domain>(cx: &Self::Parallel, _part: &Self::Part<'_, D>) -> Self::Parallel {
        *cx
    }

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

    /// Runs `body` on each iteration of a part. A `SHORT` body gets a second copy for all lanes on, and one that `WALKS` a scalar one without strides.
    fn sweep<const SHORT: bool, const WALKS: bool, D: Domain, P: Partials<Self::Parallel>>(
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
