//! The commands of one thread or one stream, and the faults that come back from them.
//!
//! Each wait on a queue ends an epoch. An allocation remembers in which epochs of which queues it was used, and a
//! queue waits for the others before it uses the allocation in a way that conflicts.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::driver::{Block, Channel, Command, Part};
use super::graph::Capture;
use super::lower::Status;
use super::pool::Allocation;
use super::ticket::Ticket;
use super::{Gpu, lock};
use crate::error::Error;

/// A queue that has this many launches which may fault waits for them, which bounds what it has to remember.
const MOST_TICKETS: usize = 4096;

thread_local! {
    /// This thread's own queue on each device, and after them the streams that it is inside of.
    static QUEUES: RefCell<Vec<Arc<Queue>>> = const { RefCell::new(Vec::new()) };
    static SOURCES: RefCell<Option<Vec<Arc<str>>>> = const { RefCell::new(None) };
}

pub(crate) struct Queue {
    pub gpu: &'static Gpu,
    /// Where a launch reports a fault. It is no allocation of the pool's, which would keep the queue alive.
    pub(super) status: Block,
    epoch: AtomicU64,
    state: Mutex<State>,
}

pub(super) struct State {
    pub channel: Box<dyn Channel>,
    /// The launches of this epoch that may fault.
    tickets: Vec<Arc<Ticket>>,
    /// The first fault that nobody has been told of, and its epoch.
    fault: Option<(u64, String)>,
    overflowed: bool,
    is_busy: bool,
}

type Use = (Arc<Queue>, u64);

#[derive(Default)]
pub(super) struct Users {
    writer: Option<Use>,
    readers: Vec<Use>,
}

impl Users {
    /// The values no longer matter, so neither does a fault of their writer.
    pub fn released(mut self) -> Self {
        self.readers.extend(self.writer.take());
        self
    }
}

/// An allocation, and whether it is written.
pub(super) type Uses = [(Arc<Allocation>, bool)];

impl Queue {
    pub(super) fn new(gpu: &'static Gpu) -> Result<Arc<Self>, Error> {
        let bytes = 4 * u64::from(Status::WORDS);
        let make = || {
            let (mut channel, status) = (gpu.driver.channel()?, gpu.driver.allocate(bytes)?);
            // SAFETY: it is no launch, and the block is this driver's.
            unsafe { channel.issue(&Command::Zero { block: status.clone(), bytes: 0..bytes }) }?;
            let state =
                State { channel, tickets: Vec::new(), fault: None, overflowed: false, is_busy: false };
            Ok(Arc::new(Queue { gpu, status, epoch: AtomicU64::new(0), state: Mutex::new(state) }))
        };
        let queue = make().map_err(|failure| gpu.failure(failure))?;
        let mut all = lock(&gpu.queues);
        all.retain(|queue| queue.strong_count() > 0);
        all.push(Arc::downgrade(&queue));
        Ok(queue)
    }

    /// The queue that this thread's work on a device goes to.
    pub fn current(gpu: &'static Gpu) -> Result<Arc<Self>, Error> {
        let find = |queues: &RefCell<Vec<Arc<Queue>>>| {
            queues.borrow().iter().rfind(|queue| queue.gpu == gpu).cloned()
        };
        if let Ok(Some(queue)) = QUEUES.try_with(find) {
            return Ok(queue);
        }
        let queue = Self::new(gpu)?;
        _ = QUEUES.try_with(|queues| queues.borrow_mut().insert(0, queue.clone()));
        Ok(queue)
    }

    /// Makes this the current queue during `work`.
    pub(super) fn enter<R>(self: &Arc<Self>, work: impl FnOnce() -> R) -> R {
        QUEUES.with_borrow_mut(|queues| queues.push(self.clone()));
        let _leave = super::Finally(|| drop(QUEUES.with_borrow_mut(Vec::pop)));
        work()
    }

    /// Gives the source of each program that this thread launches during `work`.
    pub(super) fn sources(work: impl FnOnce()) -> Vec<Arc<str>> {
        let mut outer = SOURCES.replace(Some(Vec::new()));
        let _leave = super::Finally(|| SOURCES.set(outer.take()));
        work();
        SOURCES.take().unwrap_or_default()
    }

    pub(super) fn show(&self, source: &Arc<str>) {
        SOURCES.with_borrow_mut(|sources| {
            sources.iter_mut().filter(|all| !all.contains(source)).for_each(|all| all.push(source.clone()))
        });
    }

    pub fn allocate(&self, bytes: u64) -> Result<Arc<Allocation>, Error> {
        self.gpu.allocate(bytes)
    }

    /// Waits for the conflicting work of other queues, and has `work` add to this one.
    pub(super) fn with<R>(
        self: &Arc<Self>,
        uses: &Uses,
        work: impl FnOnce(&mut State) -> super::driver::Outcome<R>,
    ) -> Result<R, Error> {
        for (allocation, writes) in uses {
            let is_foreign = |(queue, _): &&Use| !Arc::ptr_eq(queue, self);
            let users = lock(&allocation.users);
            let writer = users.writer.as_ref().filter(is_foreign).cloned();
            let readers: Vec<_> =
                users.readers.iter().filter(|_| *writes).filter(is_foreign).cloned().collect();
            drop(users);
            readers.iter().chain(&writer).try_for_each(|(queue, epoch)| queue.finish(*epoch))?;
            writer.map_or(Ok(()), |(queue, epoch)| queue.report(epoch))?;
        }
        let mut state = lock(&self.state);
        state.is_busy = true;
        let result = work(&mut state).map_err(|failure| self.gpu.failure(failure))?;
        // A download has ended the epoch, and is done.
        let now = self.epoch.load(Ordering::Relaxed);
        let uses = if state.is_busy { uses } else { &[] };
        for (allocation, writes) in uses {
            let Users { writer, readers } = &mut *lock(&allocation.users);
            let is_noted = |(queue, epoch): &Use| Arc::ptr_eq(queue, self) && *epoch == now;
            if *writes {
                readers.clear();
                writer.take_if(|writer| !is_noted(writer));
                writer.get_or_insert_with(|| (self.clone(), now));
            } else if !readers.iter().any(is_noted) {
                readers.retain(|(queue, epoch)| queue.epoch.load(Ordering::Acquire) <= *epoch);
                readers.push((self.clone(), now));
            }
        }
        Ok(result)
    }

    /// # Safety
    /// As for [`Channel::issue`], and `uses` lists the command's allocations.
    pub(super) unsafe fn issue(
        self: &Arc<Self>,
        command: Command,
        uses: &Uses,
        ticket: Option<Arc<Ticket>>,
    ) -> Result<(), Error> {
        // SAFETY: passed on to the caller.
        self.expecting(uses, ticket.as_slice(), |channel| unsafe { channel.issue(&command) })?;
        Capture::note(self, command, uses, ticket);
        Ok(())
    }

    /// The same as [`Queue::with`], for launches that may fault.
    pub(super) fn expecting(
        self: &Arc<Self>,
        uses: &Uses,
        tickets: &[Arc<Ticket>],
        work: impl FnOnce(&mut dyn Channel) -> super::driver::Outcome<()>,
    ) -> Result<(), Error> {
        let waiting = self.with(uses, |state| {
            state.tickets.extend_from_slice(tickets);
            work(&mut *state.channel).map(|()| state.tickets.len())
        })?;
        if waiting >= MOST_TICKETS { self.finish(u64::MAX) } else { Ok(()) }
    }

    pub fn zero(self: &Arc<Self>, allocation: &Arc<Allocation>, bytes: Range<u64>) -> Result<(), Error> {
        let command = Command::Zero { block: allocation.block.clone(), bytes };
        // SAFETY: it is no launch.
        unsafe { self.issue(command, &[(allocation.clone(), true)], None) }
    }

    /// Copies the start of `whole` to these bytes of `within`, or with `back` the other way.
    pub fn copy(
        self: &Arc<Self>,
        whole: &Arc<Allocation>,
        within: &Arc<Allocation>,
        bytes: Range<u64>,
        back: bool,
    ) -> Result<(), Error> {
        let command = Command::Copy { whole: whole.block.clone(), within: within.block.clone(), bytes, back };
        // SAFETY: it is no launch.
        unsafe { self.issue(command, &[(whole.clone(), back), (within.clone(), !back)], None) }
    }

    pub fn upload(
        self: &Arc<Self>,
        allocation: &Arc<Allocation>,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), Error> {
        Capture::interrupt();
        self.with(&[(allocation.clone(), true)], |state| {
            state.channel.upload(&allocation.block, offset, bytes)
        })
    }

    /// Waits, and copies each part: an offset, a length and where it goes. It fails if the values come from a fault.
    ///
    /// # Safety
    /// As for [`Channel::download`].
    pub unsafe fn download(
        self: &Arc<Self>,
        allocation: &Arc<Allocation>,
        parts: &[(u64, usize, *mut u8)],
    ) -> Result<(), Error> {
        Capture::interrupt();
        let parts = parts.iter().map(|&(offset, len, to)| Part { block: &allocation.block, offset, len, to });
        // SAFETY: passed on to the caller.
        self.with(&[(allocation.clone(), false)], |state| unsafe { self.wait(state, parts.collect()) })?;
        self.report(u64::MAX)
    }

    pub(super) fn read_words(
        self: &Arc<Self>,
        allocation: &Arc<Allocation>,
        count: usize,
    ) -> Result<Vec<u32>, Error> {
        let mut words = vec![0; count];
        // SAFETY: the vector has room for them.
        unsafe { self.download(allocation, &[(0, 4 * count, words.as_mut_ptr().cast())]) }?;
        Ok(words)
    }

    /// Waits for a trial, and says whether its stacks were too short.
    pub(super) fn has_overflowed(&self) -> Result<bool, Error> {
        Capture::interrupt();
        let mut state = lock(&self.state);
        // SAFETY: there are no parts.
        unsafe { self.wait(&mut state, Vec::new()) }.map_err(|failure| self.gpu.failure(failure))?;
        let overflowed = std::mem::take(&mut state.overflowed);
        drop(state);
        self.report(u64::MAX).map(|()| overflowed)
    }

    /// Waits, unless this epoch has ended.
    pub fn finish(&self, epoch: u64) -> Result<(), Error> {
        if self.epoch.load(Ordering::Acquire) > epoch {
            return Ok(());
        }
        let mut state = lock(&self.state);
        // SAFETY: there are no parts.
        let outcome = if state.is_busy { unsafe { self.wait(&mut state, Vec::new()) } } else { Ok(()) };
        outcome.map_err(|failure| self.gpu.failure(failure))
    }

    /// Fails, once, if there was a fault up to this epoch.
    pub(super) fn report(&self, epoch: u64) -> Result<(), Error> {
        let Some((_, message)) = lock(&self.state).fault.take_if(|fault| fault.0 <= epoch) else {
            return Ok(());
        };
        let fault = Error::Fault { message };
        crate::autodiff::fail_open_scopes(&fault);
        Err(fault)
    }

    /// Waits for this thread's launches that may fault, on any device.
    pub fn settle_faults() -> Result<(), Error> {
        for queue in QUEUES.try_with(|queues| queues.borrow().clone()).unwrap_or_default() {
            let may_fault = !lock(&queue.state).tickets.is_empty();
            if may_fault {
                queue.finish(u64::MAX)?;
            }
            queue.report(u64::MAX)?;
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Channel::download`].
    unsafe fn wait<'a>(&'a self, state: &mut State, mut parts: Vec<Part<'a>>) -> super::driver::Outcome<()> {
        let mut status = [0u32; Status::WORDS as usize];
        parts.push(Part {
            block: &self.status,
            offset: 0,
            len: size_of_val(&status),
            to: status.as_mut_ptr().cast(),
        });
        // SAFETY: passed on to the caller, and the array has room for the status.
        unsafe { state.channel.download(&parts) }?;
        let word = |at: u32| status[at as usize];
        let (epoch, tickets) =
            (self.epoch.fetch_add(1, Ordering::Release), std::mem::take(&mut state.tickets));
        (state.is_busy, state.overflowed) = (false, state.overflowed || word(Status::OVERFLOWED) != 0);
        if word(Status::FAULTED) != 0 && state.fault.is_none() {
            let ticket = tickets.iter().find(|ticket| ticket.number == word(Status::TICKET));
            let ticket = ticket.expect("fieldloom bug: a fault from no launch");
            state.fault =
                Some((epoch, ticket.message(word(Status::REPORT) - 1, &status[Status::SUBJECTS as usize..])));
        }
        if word(Status::FAULTED) | word(Status::OVERFLOWED) == 0 {
            return Ok(());
        }
        // SAFETY: it is no launch.
        unsafe {
            state.channel.issue(&Command::Zero {
                block: self.status.clone(),
                bytes: 0..4 * u64::from(Status::SUBJECTS),
            })
        }
    }
}
