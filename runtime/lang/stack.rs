//! What each pass of a loop started from, for the adjoint to go back through.

use crate::gpu::ir::{Id, Kind, Ty};
use crate::mode::staged::each_register;
use crate::mode::{Mode, Staged};
use crate::value::{V, Value, op};

/// Values, as `(first, (second, ()))`.
pub trait Entry: Copy {
    fn each_register(&mut self, _visit: &mut dyn FnMut(&mut Id)) {}
}

impl Entry for () {}

impl<T: Value + ?Sized, M: Mode, Rest: Entry> Entry for (V<T, M>, Rest) {
    fn each_register(&mut self, visit: &mut dyn FnMut(&mut Id)) {
        each_register(&mut self.0, visit);
        self.1.each_register(visit);
    }
}

pub struct Stack<E, M: Mode> {
    /// With the lanes that made each. Staged entries only show what an entry looks like.
    entries: Vec<(V<bool, M>, E)>,
    /// In a staged program, the depth of the thread's one stack when this part of it began.
    base: Id,
}

impl<E: Entry, M: Mode> Stack<E, M> {
    #[inline(always)]
    pub fn start(cx: &M) -> Self {
        let base = if const { M::STAGED } { cx.staged().effect(Kind::Depth, Ty::U32, &[]) } else { Id::NONE };
        Stack { entries: Vec::new(), base }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn push(&mut self, cx: &M, mut entry: E) {
        if const { M::STAGED } {
            push(cx.staged(), &mut |visit| entry.each_register(visit));
        }
        self.entries.push((cx.blend(cx.splat(true), cx.splat(false)), entry));
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_empty(&self, cx: &M) -> V<bool, M> {
        let mut empty = cx.carry(cx.splat(self.entries.is_empty() && M::REPEATS));
        if const { M::STAGED } && !self.entries.is_empty() {
            let depth = cx.staged().effect(Kind::Depth, Ty::U32, &[]);
            let at_base = cx.staged().recorder().program.op(op::EQ, depth, self.base);
            each_register(&mut empty, &mut |id| *id = at_base);
        }
        empty
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn pop(&mut self, cx: &M) -> (V<bool, M>, E) {
        let entry = if const { M::STAGED } { self.entries.last().copied() } else { self.entries.pop() };
        let (on, mut entry) = entry.expect("fieldloom bug: a loop is reversed past its start");
        if const { M::STAGED } {
            pop(cx.staged(), &mut |visit| entry.each_register(visit));
        }
        (on, entry)
    }
}

type Registers<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&mut Id));

/// The registers of an entry. One with none still has to take up room.
fn listed(registers: Registers) -> Vec<Id> {
    let mut ids = Vec::new();
    registers(&mut |id| ids.push(*id));
    ids.resize(ids.len().max(1), Id::NONE);
    ids
}

fn push(cx: &Staged, registers: Registers) {
    for id in listed(registers) {
        let ty = cx.recorder().program[id].ty;
        cx.effect(Kind::Push, ty, &[id]);
    }
}

fn pop(cx: &Staged, registers: Registers) {
    let pop = |&id: &Id| {
        let ty = cx.recorder().program[id].ty;
        cx.effect(Kind::Pop, ty, &[])
    };
    let mut popped: Vec<_> = listed(registers).iter().rev().map(pop).collect();
    registers(&mut |id| *id = popped.pop().unwrap_or_default());
}
