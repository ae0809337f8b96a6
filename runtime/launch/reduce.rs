//! Reductions into locals.
//!
//! Each lane gathers a few iterations in the local's own type. Those partial results move into a wide
//! [`Total`] for each block, and the blocks' totals are combined in order. So rounding does not grow with
//! the length of the loop: 10^8 `f32` ones sum to 10^8.

use std::marker::PhantomData;

use super::LeafType;
use super::width::Width;
use crate::gpu::ir::{self, Id};
use crate::mode::staged::each_register;
use crate::mode::{Mode, One, Site};
use crate::value::{Class, Prim, V, Value, Zip, op};

/// The steps that a lane sums before its partial result moves to a total. At 32, adding `0.1f32` again and
/// again stays within 1e-6 of the true sum.
pub(super) const STEPS_PER_PARTIAL: u64 = 32;

/// What some iterations have contributed to one leaf of a local.
#[derive(Clone, Copy, Default)]
pub struct Total {
    sum: f64,
    /// What rounding has dropped from `sum`.
    error: f64,
    whole: i128,
    /// The bits of the least or greatest value.
    extreme: Option<u64>,
}

impl Total {
    #[inline(always)]
    fn add_float(&mut self, value: f64) {
        let sum = self.sum + value;
        let taken = sum - self.sum;
        self.error += (self.sum - (sum - taken)) + (value - taken);
        self.sum = sum;
    }

    #[inline(always)]
    pub(super) fn take<const OP: u8, S: Prim>(&mut self, value: S) {
        if const { matches!(OP, op::MIN | op::MAX) } {
            let best = self.extreme.map_or(value, |best| S::apply::<OP>(S::decode(best), value).0);
            self.extreme = Some(S::encode(best));
        } else if const { S::IS_FLOAT } {
            self.add_float(S::convert(value));
        } else {
            self.whole += widen(value);
        }
    }
}

#[inline(always)]
fn widen<S: Prim>(value: S) -> i128 {
    if S::IS_SIGNED { i128::from(S::encode(value) as i64) } else { i128::from(S::encode(value)) }
}

/// The totals of a finished loop: for each block, one for each leaf of each local.
#[derive(Clone, Default)]
pub struct Totals {
    pub(super) totals: Vec<Total>,
    pub(super) leaves: usize,
    /// The leaves that have gone to their locals.
    pub(super) taken: usize,
}

impl Totals {
    pub(crate) fn of_one_block(leaves: usize) -> Self {
        Totals { totals: vec![Total::default(); leaves], leaves, taken: 0 }
    }

    /// [`Total::take`] for a leaf of the only block, whose type is known at run time.
    pub(crate) fn take_bits(&mut self, leaf: usize, code: u8, ty: LeafType, bits: u64) {
        let total = &mut self.totals[leaf];
        match (code, ty) {
            (op::MIN | op::MAX, _) => {
                total.extreme = Some(total.extreme.map_or(bits, |best| ir::apply(code, ty, best, bits)))
            }
            (_, LeafType::F32) => total.add_float(f32::decode(bits).into()),
            (_, LeafType::F64) => total.add_float(f64::decode(bits)),
            _ => total.whole += i128::from(bits as i64),
        }
    }

    /// Combines the next local's totals into it.
    pub(crate) fn finish<const OP: u8, T: Value, M: Mode<Plain = One>>(
        &mut self,
        cx: &M,
        local: &mut V<T, M>,
        site: Site,
    ) {
        struct Finish<'a, const OP: u8, M>(&'a mut Totals, &'a M, Site);
        impl<const OP: u8, M: Mode<Plain = One>> Zip<M, M> for Finish<'_, OP, M> {
            fn leaf<S: Prim>(&mut self, local: &mut V<S, M>, _: &V<S, M>) {
                let [value, tangent] = M::unpair(*local).map(S::lower);
                let (value, overflowed) = self.0.next_leaf::<OP, S>(value);
                if overflowed && self.1.checked() {
                    self.1.task().fault(self.2, &op::overflow_message(OP));
                }
                let tangent = if M::DUAL { self.0.next_leaf::<OP, S>(tangent).0 } else { value };
                *local = self.1.splat_pair([value, tangent]);
            }
        }
        if !self.totals.is_empty() {
            T::zip(local, &{ *local }, &mut Finish::<OP, M>(self, cx, site));
        }
    }

    fn next_leaf<const OP: u8, S: Prim>(&mut self, before: S) -> (S, bool) {
        let blocks = self.totals[self.taken..].iter().step_by(self.leaves);
        self.taken += 1;
        if const { matches!(OP, op::MIN | op::MAX) } {
            let extremes = blocks.filter_map(|total| total.extreme).map(S::decode);
            return (extremes.fold(before, |best, value| S::apply::<OP>(best, value).0), false);
        }
        let sign = if OP == op::SUB { -1 } else { 1 };
        if const { S::IS_FLOAT } {
            let mut all = Total { sum: S::convert(before), ..Total::default() };
            for block in blocks {
                all.add_float(f64::from(sign) * block.sum);
                all.error += f64::from(sign) * block.error;
            }
            // Past an infinity the error is NaN, and means nothing.
            return (S::of_f64(if all.sum.is_finite() { all.sum + all.error } else { all.sum }), false);
        }
        let exact = widen(before) + i128::from(sign) * blocks.map(|total| total.whole).sum::<i128>();
        let wrapped = S::decode(exact as u64);
        (wrapped, widen(wrapped) != exact)
    }
}

/// The number of leaves in a value, counting tangents.
#[inline(always)]
pub fn count_leaves<T: Value, M: Mode>(value: &V<T, M>) -> usize {
    struct Count(usize);
    impl<M: Mode> Zip<M, M> for Count {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, _: &mut V<S, M>, _: &V<S, M>) {
            self.0 += 1 + usize::from(M::DUAL);
        }
    }
    let mut count = Count(0);
    T::zip(&mut { *value }, value, &mut count);
    count.0
}

/// What each lane has gathered for a local that is reduced with `OP`. For `SUB` it is the sum to subtract.
pub struct Partial<const OP: u8, T: Value, M: Mode>(pub V<T, M>);

impl<const OP: u8, T: Value, M: Mode> Partial<OP, T, M> {
    /// What to start from, given the local's value before the loop.
    #[inline(always)]
    pub fn start(cx: &M, local: &V<T, M>) -> Self {
        Partial(if const { matches!(OP, op::MIN | op::MAX) } { *local } else { T::blank(cx) })
    }
}

impl<const OP: u8, T: Value, M: Mode> Copy for Partial<OP, T, M> {}

impl<const OP: u8, T: Value, M: Mode> Clone for Partial<OP, T, M> {
    fn clone(&self) -> Self {
        *self
    }
}

/// A list of [`Partial`]s, as `(first, (second, ()))`.
pub trait Partials<M: Mode>: Copy {
    const ANY: bool;
    /// Takes back `old` in the lanes that are off.
    fn keep(&mut self, cx: &M, old: &Self);
    fn flush<W: Width<Mode = M>>(&self, cx: &M, totals: &mut [Total]);
    /// In a staged mode, calls `visit` with the operation and the register of each leaf.
    fn each_register(&mut self, _visit: &mut dyn FnMut(u8, Id)) {}
}

impl<M: Mode> Partials<M> for () {
    const ANY: bool = false;
    #[inline(always)]
    fn keep(&mut self, _: &M, (): &()) {}
    #[inline(always)]
    fn flush<W: Width<Mode = M>>(&self, _: &M, _: &mut [Total]) {}
}

impl<const OP: u8, T: Value, M: Mode, Rest: Partials<M>> Partials<M> for (Partial<OP, T, M>, Rest) {
    const ANY: bool = true;

    #[inline(always)]
    fn keep(&mut self, cx: &M, old: &Self) {
        let mut kept = old.0.0;
        crate::lang::flow::blend(cx, &mut kept, &self.0.0);
        self.0.0 = kept;
        self.1.keep(cx, &old.1);
    }

    #[inline(always)]
    fn flush<W: Width<Mode = M>>(&self, cx: &M, totals: &mut [Total]) {
        flush::<OP, T, W>(cx, &self.0.0, totals);
        self.1.flush::<W>(cx, &mut totals[count_leaves(&self.0.0)..]);
    }

    fn each_register(&mut self, visit: &mut dyn FnMut(u8, Id)) {
        each_register(&mut self.0.0, &mut |id| visit(OP, *id));
        self.1.each_register(visit);
    }
}

/// Moves what the lanes that are on have gathered into `totals`.
#[inline(always)]
fn flush<const OP: u8, T: Value, W: Width>(cx: &W::Mode, partial: &V<T, W::Mode>, totals: &mut [Total]) {
    struct Flush<'a, const OP: u8, W: Width>(&'a W::Mode, &'a mut [Total], usize);
    impl<const OP: u8, W: Width> Zip<W::Mode, W::Mode> for Flush<'_, OP, W> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, _: &mut V<S, W::Mode>, partial: &V<S, W::Mode>) {
            // A tuple that is reduced by one member may have a `bool` in another.
            if const { !matches!(S::CLASS, Class::Bool) } {
                let [value, tangent] = W::combine::<OP, S>(self.0, *partial);
                self.1[self.2].take::<OP, S>(value);
                if W::Mode::DUAL {
                    self.1[self.2 + 1].take::<OP, S>(tangent);
                }
            }
            self.2 += 1 + usize::from(W::Mode::DUAL);
        }
    }
    T::zip(&mut { *partial }, partial, &mut Flush::<OP, W>(cx, totals, 0));
}

/// Keeps a sum short when one iteration adds to it many times, in a loop of its own.
pub trait Drain<M: Mode> {
    /// Follows each such addition to `partial`, whose leaves start at `first_leaf`. `count` counts them.
    fn added<T: Value>(&mut self, cx: &M, count: &mut u64, first_leaf: usize, partial: &mut V<T, M>);
}

/// For a survey, which adds nothing.
impl<M: Mode> Drain<M> for () {
    fn added<T: Value>(&mut self, _: &M, _: &mut u64, _: usize, _: &mut V<T, M>) {}
}

pub struct BlockTotals<'a, W> {
    pub(super) totals: &'a mut [Total],
    width: PhantomData<W>,
}

impl<'a, W> BlockTotals<'a, W> {
    #[inline(always)]
    pub(super) fn new(totals: &'a mut [Total]) -> Self {
        BlockTotals { totals, width: PhantomData }
    }
}

impl<W: Width> Drain<W::Mode> for BlockTotals<'_, W> {
    #[inline(always)]
    fn added<T: Value>(
        &mut self,
        cx: &W::Mode,
        count: &mut u64,
        first_leaf: usize,
        partial: &mut V<T, W::Mode>,
    ) {
        *count += 1;
        if count.is_multiple_of(STEPS_PER_PARTIAL) {
            flush::<{ op::ADD }, T, W>(cx, partial, &mut self.totals[first_leaf..]);
            *partial = T::blank(cx);
        }
    }
}
