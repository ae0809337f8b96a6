//! The CPU as an [`Executor`].

use std::marker::PhantomData;

use super::blocks::{self, Block};
use super::cost::Cost;
use super::executor::{Executor, SurveyBody, body};
use super::flatten::{Pointwise, flatten};
use super::plan::{Plan, Role};
use super::reduce::{BlockTotals, Partials, Totals};
use super::space::{Domain, Steps};
use super::sweep::{has_central_copy, sweep};
use super::visit::Visit;
use super::width::Width;
use crate::mode::{Census, Findings, Mode, One, Permission, Reach, Site, Survey, Symbol, plain};
use crate::value::{Prim, V, Value, spread};

pub struct Part<'a, D>(Block<'a>, Option<&'a Visit>, PhantomData<D>);

impl<W: Width> Executor for W {
    type Serial = W::Serial;
    type Parallel = W::Mode;
    type Part<'a, D: Domain> = Part<'a, D>;
    type Drain<'a> = BlockTotals<'a, W>;

    #[inline(always)]
    fn capture<T: Value + ?Sized, M: Mode>(
        cx: &M,
        local: &V<T, W::Serial>,
        permission: Permission,
    ) -> V<T, M> {
        let census = Census::of(local);
        if matches!(permission, Permission::Write | Permission::Shared) {
            census.check_writable(cx.task());
        }
        if census.strided || const { W::Mode::LANES == 1 } && census.shifted {
            cx.task().irregular.set(true);
        }
        spread(cx, local, permission)
    }

    #[inline(always)]
    fn flatten<D: Domain>(cx: &W::Serial, domain: &mut V<D, W::Serial>, fields: impl Pointwise<W::Serial>) {
        if const { W::Mode::LANES > 1 && D::RANK > 1 } {
            flatten(cx, domain, fields);
        }
    }

    #[inline(always)]
    fn reach<T: Value + ?Sized, D: Domain>(
        cx: &W::Mode,
        part: &Part<'_, D>,
        field: &mut V<T, W::Mode>,
        shifts: [i32; 2],
    ) {
        if const { has_central_copy::<{ body::SHORT }, W, D>() } {
            let last = part.0.steps.space.axes[D::RANK.saturating_sub(1)];
            let row = [last.first, last.at(last.count - 1)];
            if !Reach::grant(field, row, shifts) {
                cx.task().irregular.set(true);
            }
        }
    }

    #[inline(always)]
    fn survey<D: Domain>(
        role: Role,
        always: bool,
        cx: &W::Serial,
        domain: &V<D, W::Serial>,
        body: SurveyBody<'_, D>,
    ) -> Option<Plan> {
        (always || cx.checked() || cx.task().is_traced())
            .then(|| survey::<D>(role, cx.plain(), &plain(cx, domain), body))
    }

    #[inline(always)]
    fn parallel<D: Domain, F: Fn(&W::Mode, Part<'_, D>) + Sync>(
        self,
        cx: &W::Serial,
        (cost, site): (&'static Cost, Site),
        domain: &V<D, W::Serial>,
        plan: Option<Plan>,
        leaves: usize,
        work: F,
    ) -> Totals {
        let (mut space, checked, mut visit) = (D::space(cx.plain(), &plain(cx, domain)), cx.checked(), None);
        let found;
        if const { W::SPARSE && D::MAY_VISIT } {
            found = D::visit(cx.plain(), &plain(cx, domain));
            visit = found.as_ref().inspect(|visit| space = visit.space());
        }
        if !space.has_iterations(cx.task(), site) {
            return Totals::default();
        }
        let steps = Steps::new(space, W::Mode::LANES as u64);
        blocks::run(cx.task(), checked, cost, &steps, plan, leaves, &|task, block| {
            self.enter(
                task,
                checked,
                #[inline(always)]
                |cx| {
                    work(
                        cx,
                        Part(
                            block,
                            if const { W::SPARSE && D::MAY_VISIT } { visit } else { None },
                            PhantomData,
                        ),
                    )
                },
            );
        })
    }

    #[inline(always)]
    fn sweep<const BODY: u8, D: Domain, P: Partials<W::Mode>>(
        cx: &W::Mode,
        Part(block, visit, _): Part<'_, D>,
        start: P,
        body: impl Fn(&W::Mode, &V<D::Item, W::Mode>, &mut P, &mut BlockTotals<'_, W>),
    ) {
        if const { W::SPARSE && D::MAY_VISIT }
            && let Some(visit) = visit
        {
            return visit.sweep::<W, D, P>(cx, block, start, &body);
        }
        sweep::<BODY, W, D, P>(cx, block, start, body);
    }

    #[inline(always)]
    fn reduce<const OP: u8, T: Value>(
        cx: &W::Serial,
        totals: &mut Totals,
        local: &mut V<T, W::Serial>,
        site: Site,
    ) {
        totals.finish::<OP, T, _>(cx, local, site);
    }
}

#[inline(never)]
pub(crate) fn survey<D: Domain>(role: Role, cx: &One, domain: &V<D, One>, body: SurveyBody<'_, D>) -> Plan {
    let (task, space, findings) = (cx.task(), D::space(cx, domain), Findings::default());
    let visit = D::visit(cx, domain);
    // SAFETY: `task` and `findings` outlive `cx`, and nothing comes out of `body`.
    let cx = unsafe { Survey::new(task, &findings) };
    // Indices are `i32`, so a wider counter names iterations only while it stays distinct in 32 bits.
    let span = space.last().step.unsigned_abs().saturating_mul(space.last().count);
    let distinct = size_of::<D::Counter>() <= 4 || span <= 1 << 32;
    let last = if distinct { Symbol::Axis(D::RANK.saturating_sub(1), 0) } else { Symbol::UNKNOWN };
    let item = D::item(&cx, |k| V::new(Symbol::Axis(k, 0)), Prim::wrap(last));
    Plan::new(task, role, (&space, visit), &findings, &|| body(&cx, &item))
}
