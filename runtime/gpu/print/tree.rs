//! The statements of a program as they are best read: without dead code, and with `if`, `else` and `break` in place
//! of most scopes.

use std::collections::HashMap;

use crate::gpu::ir::{BODY, Id, Kind, Label, Program};

/// What follows a branch that always leaves becomes its `else`, up to this depth. Compilers limit nesting.
const DEEPEST_ELSE: usize = 16;

pub(super) enum Stmt {
    Do(Id),
    If(Id, Vec<Stmt>, Vec<Stmt>),
    Scope(Label, Vec<Stmt>),
    Loop(Label, Vec<Stmt>),
    Leave(Label),
}

/// Calls `visit` for each statement at any depth.
pub(super) fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks().for_each(|inner| walk(inner, visit));
    }
}

/// Whether anything in a block leaves a label that `is_wanted`.
pub(super) fn leaves(block: &[Stmt], is_wanted: impl Fn(Label) -> bool) -> bool {
    let mut found = false;
    walk(block, &mut |stmt| found |= matches!(*stmt, Stmt::Leave(label) if is_wanted(label)));
    found
}

impl Stmt {
    pub fn blocks(&self) -> impl Iterator<Item = &Vec<Stmt>> {
        let (first, second) = match self {
            Stmt::If(_, then, otherwise) => (Some(then), Some(otherwise)),
            Stmt::Scope(_, body) | Stmt::Loop(_, body) => (Some(body), None),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    fn blocks_mut(&mut self) -> Vec<&mut Vec<Stmt>> {
        match self {
            Stmt::If(_, then, otherwise) => vec![then, otherwise],
            Stmt::Scope(_, body) | Stmt::Loop(_, body) => vec![body],
            _ => Vec::new(),
        }
    }
}

/// `result` is used after the last statement.
pub(super) fn of(program: &Program, result: Id) -> Vec<Stmt> {
    let mut tree = tidied(copied(program, BODY), &[], 0);
    // Dropping a branch can make its condition dead.
    while prune(&live(program, &tree, result), &mut tree) {}
    tree
}

fn copied(program: &Program, block: Label) -> Vec<Stmt> {
    let mut out = Vec::new();
    for &id in &program.blocks[block as usize].items {
        out.push(match program[id].kind {
            Kind::If(body) => Stmt::If(program[id].args[0], copied(program, body), Vec::new()),
            Kind::Scope(body) => Stmt::Scope(body, copied(program, body)),
            Kind::Loop(body) => Stmt::Loop(body, copied(program, body)),
            Kind::Leave(label) => Stmt::Leave(label),
            _ => Stmt::Do(id),
        });
        if let Kind::Leave(_) = program[id].kind {
            break;
        }
    }
    out
}

fn always_leaves(block: &[Stmt]) -> bool {
    match block.last() {
        Some(Stmt::Leave(_)) => true,
        Some(Stmt::If(_, then, otherwise)) => always_leaves(then) && always_leaves(otherwise),
        Some(Stmt::Scope(own, body)) => always_leaves(body) && !leaves(body, |label| label == *own),
        _ => false,
    }
}

/// `ends` are the labels that running off the end of the block leaves.
fn tidied(mut block: Vec<Stmt>, ends: &[Label], depth: usize) -> Vec<Stmt> {
    block.pop_if(|last| matches!(last, Stmt::Leave(label) if ends.contains(label)));
    let is_fork = |stmt: &Stmt| matches!(stmt, Stmt::If(_, then, _) if always_leaves(then) && leaves(then, |label| ends.contains(&label)));
    if let Some(at) = block.iter().position(is_fork).filter(|_| depth < DEEPEST_ELSE) {
        let rest = block.split_off(at + 1);
        block[at].blocks_mut()[1].extend(rest);
    }
    let (mut out, mut stmts) = (Vec::new(), block.into_iter().peekable());
    while let Some(stmt) = stmts.next() {
        let ends = match stmts.peek() {
            None => ends,
            Some(Stmt::Leave(label)) => &[*label][..],
            Some(_) => &[],
        };
        match stmt {
            Stmt::If(condition, then, otherwise) => {
                out.push(Stmt::If(
                    condition,
                    tidied(then, ends, depth + 1),
                    tidied(otherwise, ends, depth + 1),
                ));
            }
            Stmt::Scope(own, body) => match tidied(body, &[ends, &[own]].concat(), depth) {
                body if leaves(&body, |label| label == own) => out.push(Stmt::Scope(own, body)),
                body => out.extend(body),
            },
            Stmt::Loop(own, mut body) => {
                redirect(&mut body, ends, own);
                out.push(Stmt::Loop(own, tidied(body, &[], depth + 1)));
            }
            simple => out.push(simple),
        }
    }
    out
}

fn redirect(block: &mut [Stmt], from: &[Label], to: Label) {
    for stmt in block {
        match stmt {
            Stmt::Leave(label) if from.contains(label) => *label = to,
            _ => stmt.blocks_mut().into_iter().for_each(|inner| redirect(inner, from, to)),
        }
    }
}

fn live(program: &Program, tree: &[Stmt], result: Id) -> Vec<bool> {
    let (mut open, mut sets) = (vec![result], HashMap::<Id, Vec<Id>>::new());
    walk(tree, &mut |stmt| match *stmt {
        Stmt::If(condition, ..) => open.push(condition),
        Stmt::Do(id) => match program[id].kind {
            Kind::Set => sets.entry(program[id].args[0]).or_default().push(id),
            Kind::Store(_) | Kind::Atomic(..) | Kind::Swap(_) | Kind::Barrier => open.push(id),
            _ => {}
        },
        _ => {}
    });
    let mut live = vec![false; program.insts.len()];
    while let Some(id) = open.pop() {
        if !std::mem::replace(&mut live[id.0 as usize], true) {
            open.extend(program[id].args.into_iter().chain(sets.remove(&id).into_iter().flatten()));
        }
    }
    live
}

/// Drops what is dead, and says whether that included a branch.
fn prune(live: &[bool], block: &mut Vec<Stmt>) -> bool {
    let mut pruned = false;
    block.retain_mut(|stmt| {
        stmt.blocks_mut().into_iter().for_each(|inner| pruned |= prune(live, inner));
        let is_idle = match &*stmt {
            Stmt::Do(id) => return live[id.0 as usize],
            Stmt::Leave(_) => false,
            _ => stmt.blocks().all(Vec::is_empty) && !matches!(stmt, Stmt::Loop(..)),
        };
        pruned |= is_idle;
        !is_idle
    });
    pruned
}
