//! Totals: reductions into locals, and updates of a cell that is the same in all iterations.
//!
//! Each thread gathers its own, with compensated addition. A group combines those as a tree, and if there are several
//! groups, a second launch combines theirs in the same way. So a sum is accurate, and the same in every run.

use super::arithmetic::widened;
use super::{Binding, Extra, Lower, Phase, Sharing};
use crate::gpu::driver::GROUP;
use crate::gpu::ir::{Inst, Kind, Space, Term, Ty};
use crate::value::op;

/// The words of one total in their block, which holds the results and then each group's part of each.
pub(crate) const RESULT_WORDS: u32 = 2;

/// Each total takes registers and barriers, so further cells are updated by atomics.
const MOST_CELLS: usize = 32;

const TREE: Space = Space::Shared(u32::MAX, RESULT_WORDS * GROUP);

pub(super) struct Total<'a> {
    /// The instruction that adds to it, without its value.
    source: Inst,
    pub local: Option<u32>,
    pub op: u8,
    pub ty: Ty,
    value: Term<'a>,
    /// What rounding has added to a sum of floats.
    excess: Term<'a>,
}

/// What two instructions for the same total have in common.
fn source(mut inst: Inst) -> Inst {
    inst.args[if let Kind::Reduce(..) = inst.kind { 0 } else { 2 }] = Default::default();
    if let Kind::Update(seat, op::SUB) = inst.kind {
        inst.kind = Kind::Update(seat, op::ADD);
    }
    inst
}

impl<'a> Lower<'a> {
    /// What leaves any value unchanged. `min` and `max` pass over a NaN.
    fn neutral(&self, code: u8, ty: Ty) -> Term<'a> {
        let bits = match code {
            op::ADD => 0,
            _ if ty.is_float() => ty.float(f64::NAN),
            op::MIN => ty.bounds().1 as u64,
            _ => ty.bounds().0 as u64,
        };
        self.code.constant(widened(ty), bits)
    }

    pub(super) fn start_totals(&self) {
        let (program, mut totals) = (&self.staging.program, self.totals.borrow_mut());
        for inst in self.staging.writes.iter().filter(|_| self.choices.phase != Phase::Trial) {
            let (local, code) = match source(*inst).kind {
                Kind::Reduce(leaf, code) => (Some(leaf), code),
                Kind::Update(seat, code)
                    if matches!(
                        self.choices.sharing[seat as usize],
                        Sharing::Deferrable | Sharing::Private(_)
                    ) && inst.args[..2].iter().all(|&id| program.is_uniform(id))
                        && totals.iter().filter(|total| total.local.is_none()).count() < MOST_CELLS =>
                {
                    (None, code)
                }
                _ => continue,
            };
            if totals.iter().all(|total| total.source != source(*inst)) {
                let (value, excess) =
                    (self.neutral(code, inst.ty).to_variable(), self.code.variable(widened(inst.ty)));
                totals.push(Total { source: source(*inst), local, op: code, ty: inst.ty, value, excess });
            }
        }
    }

    /// Says whether the instruction is for a total.
    pub(super) fn add_to_total(&self, inst: Inst) -> bool {
        let totals = self.totals.borrow();
        let Some(total) = totals.iter().find(|total| total.source == source(inst)) else { return false };
        let value = self.value(inst.args[if total.local.is_some() { 0 } else { 2 }]);
        let subtracts = matches!(inst.kind, Kind::Update(_, op::SUB));
        self.gather(total, if subtracts { self.op(op::NEG, inst.ty, value, value) } else { value });
        true
    }

    fn gather(&self, total: &Total<'a>, more: Term<'a>) {
        let old = total.value.get();
        if total.op != op::ADD || !total.ty.is_float() {
            return total.value.set(self.op(total.op, total.ty, old, more));
        }
        let more = self.opaque(more - total.excess.get());
        let new = self.opaque(old + more);
        let is_finite = new.of(op::ABS).lt(new.number(f64::INFINITY));
        total.excess.set(is_finite.pick(self.opaque(new - old) - more, new.number(0.0)));
        total.value.set(new);
    }

    /// Where a group leaves its part of total `k`.
    fn part(&self, k: usize, group: Term<'a>) -> Term<'a> {
        self.extra(Extra::Groups) * k as u64 + group + self.totals.borrow().len() as u64
    }

    fn read_total(&self, space: Space, index: Term<'a>, ty: Ty) -> Term<'a> {
        Term::from_words(widened(ty), |half| {
            self.load_word(space, index * u64::from(RESULT_WORDS) + u64::from(half))
        })
    }

    fn write_total(&self, space: Space, index: Term<'a>, value: Term<'a>) {
        for (half, word) in (0..).zip(value.to_words()) {
            self.store_word(space, index * u64::from(RESULT_WORDS) + half, word);
        }
    }

    pub(super) fn gather_groups(&self) {
        self.code.count([self.thread(), self.extra(Extra::Groups), self.code.u32(GROUP)], |group| {
            for (k, total) in self.totals.borrow().iter().enumerate() {
                self.gather(
                    total,
                    self.read_total(self.space(Binding::Totals), self.part(k, group), total.ty),
                );
            }
        });
    }

    pub(super) fn finish_totals(&self) {
        let (code, thread) = (self.code, self.thread());
        let [group, groups] = [Kind::Group, Kind::Groups].map(|kind| code.pure(kind, Ty::U32, &[]));
        for (k, total) in self.totals.borrow().iter().enumerate() {
            let (block, half) = (self.space(Binding::Totals), code.u32(GROUP / 2).to_variable());
            self.write_total(TREE, thread, total.value.get());
            code.repeat(|done| {
                let step = half.get();
                code.effect(Kind::Barrier, Ty::BOOL, &[]);
                code.leave_if(step.eq(0), done);
                code.when(thread.lt(step), || {
                    let [own, other] =
                        [thread, thread + step].map(|index| self.read_total(TREE, index, total.ty));
                    self.write_total(TREE, thread, self.op(total.op, total.ty, own, other));
                });
                half.set(step >> 1);
            });
            code.when(thread.eq(0), || {
                let all = self.read_total(TREE, code.u32(0), total.ty);
                code.when(!groups.eq(1), || self.write_total(block, self.part(k, group), all));
                code.when(groups.eq(1), || self.deliver(k, total, all));
            });
        }
    }

    fn deliver(&self, k: usize, total: &Total<'a>, all: Term<'a>) {
        let Kind::Update(seat, code) = total.source.kind else {
            return self.write_total(self.space(Binding::Totals), self.code.u32(k as u32), all);
        };
        // The cell exists if any iteration updated it.
        let neutral = self.neutral(code, total.ty);
        let is_updated = match code {
            op::MIN | op::MAX if total.ty.is_float() => self.op(op::EQ, total.ty, all, all),
            _ => !all.eq(neutral),
        };
        self.code.when(is_updated, || _ = self.atomic(self.place(seat, total.source), code, all));
    }
}
