//! Keeps the memory that one tape is done with for the next, since touching fresh pages costs more than a
//! simulation step does.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use super::form::Form;
use super::memory::Memory;

/// The most that is kept, in bytes.
const CAPACITY: usize = 128 << 20;
/// The allocator reuses smaller blocks by itself.
const SMALLEST: usize = 16 << 10;

struct Spares {
    /// The form that was given back longest ago comes first.
    shelves: VecDeque<(Form, Vec<Memory>)>,
    bytes: usize,
}

static SPARES: Mutex<Spares> = Mutex::new(Spares { shelves: VecDeque::new(), bytes: 0 });

fn is_worth_keeping(form: Form) -> bool {
    form.tiling.is_none() && (SMALLEST..=CAPACITY).contains(&form.bytes())
}

/// Memory that holds valid elements of this form, left by its last user.
pub(super) fn take(form: Form) -> Option<Memory> {
    if !is_worth_keeping(form) {
        return None;
    }
    let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
    let memory = spares.shelves.iter_mut().rfind(|shelf| shelf.0 == form)?.1.pop()?;
    spares.bytes -= form.bytes();
    Some(memory)
}

/// `memory` has its allocation to itself.
pub(super) fn give(form: Form, memory: Memory) {
    if !is_worth_keeping(form) {
        return;
    }
    let Spares { shelves, bytes } = &mut *SPARES.lock().unwrap_or_else(PoisonError::into_inner);
    let shelf = shelves.iter().rposition(|shelf| shelf.0 == form).and_then(|at| shelves.remove(at));
    let mut shelf = shelf.unwrap_or((form, Vec::new()));
    shelf.1.push(memory);
    shelves.push_back(shelf);
    *bytes += form.bytes();
    while *bytes > CAPACITY {
        let (oldest, memories) = &mut shelves[0];
        match memories.pop() {
            Some(_) => *bytes -= oldest.bytes(),
            None => drop(shelves.pop_front()),
        }
    }
}
