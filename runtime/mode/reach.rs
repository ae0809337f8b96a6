//! One bounds test for a whole row, in place of one for each step.
//!
//! An access shows by its index alone that it is covered, so a wrong hint from the macro costs only speed.

use super::{Handle, Mode};
use crate::value::{Prim, V, Value, Zip};

/// The least and the greatest shift from a parallel loop's own index at which a view has cells, along the last axis of both.
/// Where these and an access's shift are constants, its test folds away.
#[derive(Clone, Copy)]
pub struct Reach([i32; 2]);

impl Reach {
    pub const NONE: Reach = Reach([1, 0]);

    #[inline(always)]
    pub fn covers(self, shift: i32) -> bool {
        self.0[0] <= shift && shift <= self.0[1]
    }

    /// Gives the fields of a value a reach, and says whether it is true of the row from `first` to `last`. If not, no access may
    /// rely on it.
    #[inline(always)]
    pub fn grant<T: Value + ?Sized, M: Mode>(value: &mut V<T, M>, row: [i64; 2], shifts: [i32; 2]) -> bool {
        let (mut grant, model) = (Grant { row, shifts, holds: true }, *value);
        T::zip(value, &model, &mut grant);
        grant.holds
    }
}

struct Grant {
    row: [i64; 2],
    shifts: [i32; 2],
    holds: bool,
}

impl<M: Mode> Zip<M, M> for Grant {
    #[inline(always)]
    fn leaf<S: Prim>(&mut self, _: &mut V<S, M>, _: &V<S, M>) {}

    #[inline(always)]
    fn handle<H: Handle>(&mut self, handle: &mut H, _: &H) {
        let Some((reach, [origin, extent])) = handle.last_axis() else { return };
        let along =
            |end: usize| self.row[end].saturating_add(i64::from(self.shifts[end]) - i64::from(origin));
        self.holds &= along(0) >= 0 && along(1) < extent.into();
        *reach = Reach(self.shifts);
    }
}
