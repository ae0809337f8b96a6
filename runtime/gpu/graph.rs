//! Replaying a sequence of launches without running the host code that made it.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use super::driver::{Command, Recording};
use super::pool::Allocation;
use super::queue::Uses;
use super::ticket::Ticket;
use super::{Finally, Queue};
use crate::autodiff;
use crate::error::Error;
use crate::launch::{Binder, Fields};
use crate::mode::Description;

thread_local! {
    static CAPTURE: RefCell<Option<Capture>> = const { RefCell::new(None) };
}

/// What this thread has issued since a graph began to listen.
pub(crate) struct Capture {
    queue: Arc<Queue>,
    commands: Vec<Command>,
    uses: Vec<(Arc<Allocation>, bool)>,
    tickets: Vec<Arc<Ticket>>,
}

impl Capture {
    pub(super) fn note(queue: &Arc<Queue>, command: Command, uses: &Uses, ticket: Option<Arc<Ticket>>) {
        _ = CAPTURE.try_with(|capture| {
            let mut capture = capture.borrow_mut();
            capture.take_if(|capture| !Arc::ptr_eq(&capture.queue, queue));
            let Some(capture) = &mut *capture else { return };
            capture.commands.push(command);
            capture.tickets.extend(ticket);
            for (allocation, writes) in uses {
                match capture.uses.iter_mut().find(|known| Arc::ptr_eq(&known.0, allocation)) {
                    Some(known) => known.1 |= writes,
                    None => capture.uses.push((allocation.clone(), *writes)),
                }
            }
        });
    }

    /// The host has done something that a replay would leave out.
    pub fn interrupt() {
        _ = CAPTURE.try_with(RefCell::take);
    }
}

struct Captured {
    queue: Arc<Queue>,
    recording: Recording,
    uses: Vec<(Arc<Allocation>, bool)>,
    tickets: Vec<Arc<Ticket>>,
    state: State,
}

/// All that the launches can have depended on.
struct State {
    allocations: Vec<Arc<Allocation>>,
    numbers: Vec<u64>,
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        self.numbers == other.numbers
            && self.allocations.iter().map(Arc::as_ptr).eq(other.allocations.iter().map(Arc::as_ptr))
    }
}

/// A sequence of launches that a GPU replays at once, as a CUDA graph where there are those.
///
/// [`run`](Self::run) always has the effect on its fields of calling the closure. It captures what the closure launches,
/// and from then on replays that instead, for as long as the state has the same storage and the same plain members.
/// So the closure must depend on nothing that changes but its argument, and its other effects may be left out.
///
/// Nothing is captured on the CPU, on a tape, or if the closure makes the host use a cell or wait, as a kernel that
/// returns a value does. Nor is it if fields end up swapped: take two steps of a pair of buffers.
///
/// ```
/// use fieldloom::Graph;
/// use fieldloom::prelude::*;
///
/// #[kernel]
/// fn step(from: &Field<f32, 1>, to: &mut Field<f32, 1>) {
///     for i in to.indices() {
///         to[i] = from[i] + 1.0;
///     }
/// }
///
/// let mut pair = [Field::zeros([100]), Field::zeros([100])];
/// let mut graph = Graph::new(|[a, b]: &mut [Field<f32, 1>; 2]| {
///     step(a, b);
///     step(b, a);
/// });
/// for _ in 0..5 {
///     graph.run(&mut pair)?;
/// }
/// assert_eq!(pair[0].get([0]), 10.0);
/// # Ok::<(), fieldloom::Error>(())
/// ```
pub struct Graph<F> {
    launches: F,
    captured: Option<Captured>,
}

impl<F> Graph<F> {
    /// Takes a closure over the state: a field, a list of fields or a struct that derives `Args`.
    pub fn new<S: Fields + ?Sized>(launches: F) -> Self
    where
        F: Fn(&mut S),
    {
        Graph { launches, captured: None }
    }

    /// Calls the closure, or replays its launches.
    ///
    /// # Errors
    ///
    /// If the driver refuses, or an earlier launch on these fields from another stream faulted.
    ///
    /// # Panics
    ///
    /// If the closure does.
    pub fn run<S: Fields + ?Sized>(&mut self, state: &mut S) -> Result<(), Error>
    where
        F: Fn(&mut S),
    {
        let is_nested = CAPTURE.with_borrow(Option::is_some);
        let before =
            if is_nested || autodiff::is_open() { None } else { Binder::describing(state, on_device)? };
        let Some((queue, before)) = before else {
            (self.launches)(state);
            return Ok(());
        };
        self.captured.take_if(|captured| captured.state != before || !Arc::ptr_eq(&captured.queue, &queue));
        if let Some(Captured { recording, uses, tickets, .. }) = &self.captured {
            return queue.expecting(uses, tickets, |channel| channel.replay(recording));
        }
        CAPTURE.set(Some(Capture {
            queue: queue.clone(),
            commands: Vec::new(),
            uses: Vec::new(),
            tickets: Vec::new(),
        }));
        let _stop = Finally(Capture::interrupt);
        (self.launches)(state);
        let Some(Capture { commands, uses, tickets, .. }) = CAPTURE.take() else { return Ok(()) };
        let is_in_state = |allocation| before.allocations.iter().any(|own| Arc::ptr_eq(own, allocation));
        // What else is written has to be a temporary, which only the capture still holds.
        let is_closed = uses.iter().all(|(allocation, writes)| {
            !writes || is_in_state(allocation) || Arc::strong_count(allocation) == 1
        });
        if is_closed && Binder::describing(state, on_device)?.is_some_and(|after| after.1 == before) {
            // SAFETY: these commands were just issued.
            let recording = queue.with(&[], |state| unsafe { state.channel.record(&commands) })?;
            self.captured = Some(Captured { queue, recording, uses, tickets, state: before });
        }
        Ok(())
    }

    /// Returns whether the last run was captured or replayed.
    pub fn is_captured(&self) -> bool {
        self.captured.is_some()
    }
}

/// Brings a state's fields to their GPU, if they all live on one, for any of them to be written.
fn on_device(
    gpu: Option<&'static super::Gpu>,
    description: Description,
) -> Result<Option<(Arc<Queue>, State)>, Error> {
    let Some(queue) = gpu.map(Queue::current).transpose()? else { return Ok(None) };
    let (Description { fields, mut numbers }, mut allocations) = (description, Vec::new());
    for (at, writes) in fields {
        let home = at.home().expect("a field has storage");
        allocations.push(home.on_device(&queue, writes)?);
        numbers.push(home.on_device_at(at).0 as u64);
    }
    Ok(Some((queue, State { allocations, numbers })))
}

impl<F> fmt::Debug for Graph<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("is_captured", &self.is_captured()).finish_non_exhaustive()
    }
}
