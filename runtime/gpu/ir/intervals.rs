//! Bounds on integers over all iterations of a launch, so that a check which cannot fail need not be compiled.

use std::collections::BTreeMap;

use super::{Id, Inst, Kind, Program, Ty, apply};
use crate::value::op;

/// The least and the greatest value.
pub(crate) type Interval = (i128, i128);

/// The instructions that some values depend on, renumbered.
#[derive(Default)]
pub(crate) struct Slice {
    insts: Vec<Inst>,
    roots: Vec<Id>,
}

impl Slice {
    pub fn of(program: &Program, roots: impl IntoIterator<Item = Id>) -> Self {
        let is_followed =
            |inst: &Inst| inst.kind.is_pure() && !inst.ty.is_float() && !program[inst.args[0]].ty.is_float();
        let roots: Vec<_> = roots.into_iter().collect();
        let (mut numbers, mut open) = (BTreeMap::from([(Id::NONE, Id::NONE)]), roots.clone());
        while let Some(id) = open.pop() {
            if numbers.insert(id, Id::NONE).is_none() && is_followed(&program[id]) {
                open.extend(program[id].args);
            }
        }
        numbers.values_mut().zip(0..).for_each(|(number, k)| *number = Id(k));
        let copy = |&id: &Id| match program[id] {
            inst if is_followed(&inst) => Inst { args: inst.args.map(|arg| numbers[&arg]), ..inst },
            inst => Inst { kind: Kind::Get, args: [Id::NONE; 3], ..inst },
        };
        Slice {
            insts: numbers.keys().map(copy).collect(),
            roots: roots.iter().map(|id| numbers[id]).collect(),
        }
    }

    /// The bounds of each root, given the launch's words and its iterations along each axis.
    pub fn bounds(&self, words: &[u32], counts: &[u64]) -> impl Iterator<Item = Interval> {
        let mut found: Vec<Interval> = Vec::with_capacity(self.insts.len());
        for inst in &self.insts {
            let (ty, exactly) = (inst.ty, |bits: u64| (number(inst.ty, bits), number(inst.ty, bits)));
            let [a, b, c] = inst.args.map(|id| found.get(id.0 as usize).copied().unwrap_or_default());
            let from = self.insts[inst.args[0].0 as usize].ty;
            let bounds = match inst.kind {
                Kind::Constant(bits) => Some(exactly(bits)),
                Kind::Word(at) => Some(exactly(super::word(words, at, ty))),
                Kind::Counter(axis) => Some((0, i128::from(counts[usize::from(axis)]) - 1)),
                Kind::Op(code) if a.0 == a.1 && b.0 == b.1 => {
                    Some(exactly(apply(code, from, a.0 as u64, b.0 as u64)))
                }
                Kind::Op(code) => of_operation(code, from, a, b),
                Kind::Select => Some(match a {
                    (1, 1) => b,
                    (0, 0) => c,
                    _ => (b.0.min(c.0), b.1.max(c.1)),
                }),
                Kind::Convert | Kind::Bits if a.0 == a.1 => Some(exactly(ty.encode(a.0 as u64))),
                Kind::Convert | Kind::Bits => Some(a),
                _ => None,
            };
            let (least, most) = ty.bounds();
            found.push(bounds.filter(|(low, high)| least <= *low && *high <= most).unwrap_or((least, most)));
        }
        self.roots.iter().map(move |id| found[id.0 as usize])
    }
}

fn number(ty: Ty, bits: u64) -> i128 {
    if ty.is_signed() { (bits as i64).into() } else { bits.into() }
}

/// The result may lie outside the type, where the operation would wrap.
fn of_operation(code: u8, ty: Ty, a: Interval, b: Interval) -> Option<Interval> {
    let truth = |always: bool, possibly: bool| (always.into(), possibly.into());
    let corners = |f: fn(i128, i128) -> Option<i128>| {
        let all = [f(a.0, b.0)?, f(a.0, b.1)?, f(a.1, b.0)?, f(a.1, b.1)?];
        all.into_iter().min().zip(all.into_iter().max())
    };
    let natural = a.0 >= 0 && b.0 >= 0;
    Some(match code {
        op::LT => truth(a.1 < b.0, a.0 < b.1),
        op::LE => truth(a.1 <= b.0, a.0 <= b.1),
        op::EQ => truth(false, a.0 <= b.1 && b.0 <= a.1),
        op::NOT if ty == Ty::BOOL => (1 - a.1, 1 - a.0),
        op::OR if ty == Ty::BOOL => (a.0 | b.0, a.1 | b.1),
        op::AND if ty == Ty::BOOL => (a.0 & b.0, a.1 & b.1),
        op::AND if b.0 >= 0 => (0, b.1),
        op::ADD | op::SATURATING_ADD => (a.0 + b.0, a.1 + b.1),
        op::SUB | op::SATURATING_SUB => (a.0 - b.1, a.1 - b.0),
        op::MUL => corners(i128::checked_mul)?,
        op::DIV if b.0 > 0 => corners(i128::checked_div)?,
        op::REM if natural && b.0 > 0 => (0, a.1.min(b.1 - 1)),
        op::SHR if natural && b.1 < ty.bits().into() => (a.0 >> b.1, a.1 >> b.0),
        op::MIN => (a.0.min(b.0), a.1.min(b.1)),
        op::MAX => (a.0.max(b.0), a.1.max(b.1)),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_hold_every_result() {
        let edges = [-128, -127, -3, -1, 0, 1, 2, 7, 8, 126, 127];
        let intervals =
            || edges.into_iter().flat_map(|low| edges.map(|high| (low, high))).filter(|i| i.0 <= i.1);
        let ty = Ty::of::<i8>();
        for code in (op::LT..=op::SHR).chain([op::SATURATING_ADD, op::SATURATING_SUB]) {
            for (a, b) in intervals().flat_map(|a| intervals().map(move |b| (a, b))) {
                let Some((low, high)) = of_operation(code, ty, a, b).filter(|i| -128 <= i.0 && i.1 <= 127)
                else {
                    continue;
                };
                let within =
                    |(low, high): Interval| edges.into_iter().filter(move |x| (low..=high).contains(x));
                for (x, y) in within(a).flat_map(|x| within(b).map(move |y| (x, y))) {
                    let result = number(ty, apply(code, ty, x as u64, y as u64));
                    assert!(
                        (low..=high).contains(&result),
                        "operation {code} of {x} in {a:?} and {y} in {b:?}"
                    );
                }
            }
        }
    }
}
