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

/// What the macro can tell about the body of a parallel loop.
pub mod body {
    /// It is worth a second copy for all lanes on.
    pub const SHORT: u8 = 1;
    /// It is worth a scalar copy without strides.
    pub const WALKS: u8 = 2;
    /// It stores each cell at most once, and names no field that it writes in any other way.
    pub const STORES: u8 = 4;
    /// It only stores, and an iteration that ran twice would store the same again.
    pub const REPEATS: u8 = 8;
    /// Its last axis runs across the rows of some field, as in a transpose.
    pub const CROSSES: u8 = 16;
}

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

    /// Hears that each iteration uses a captured field at these shifts from its own index, along the last axis.
    #[inline(always)]
    fn reach<T: Value + ?Sized, D: Domain>(
        _cx: &Self::Parallel,
        _part: &Self::Part<'_, D>,
        _field: &mut V<T, Self::Parallel>,
        _shifts: [i32; 2],
    ) {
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

    /// Runs `body` on each iteration of a part. `BODY` holds the flags of [`body`] that are true of it.
    fn sweep<const BODY: u8, D: Domain, P: Partials<Self::Parallel>>(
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
