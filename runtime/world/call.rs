//! One collective call: what all ranks do together, in the same order.
//!
//! Every message carries the number of its call and says what that call is. A rank that waits checks each message that
//! arrives, from whichever rank. In the first messages of a call, two ranks either follow one tree or have each sent to the
//! other before they wait. So ranks that are in different calls meet a message that shows it, and do not hang.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{LazyLock, Mutex, MutexGuard, TryLockError};

use super::link::Link;
use crate::error::Error;
use crate::field::Subgrid;

/// Set by `mpirun` of Open MPI, by launchers that speak PMIx, and by those that speak PMI.
const LAUNCHERS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"];

/// After so many polls in vain, a rank offers its core to the one that it may be waiting for.
const PATIENCE: u32 = 256;

pub(crate) struct World {
    pub rank: usize,
    pub ranks: usize,
    link: Option<&'static Mutex<Link>>,
    post: Mutex<Post>,
}

pub(crate) static WORLD: LazyLock<World> = LazyLock::new(|| {
    let opened = Link::open(LAUNCHERS.iter().any(|name| std::env::var_os(name).is_some()));
    let (link, rank, ranks) = opened.map_or((None, 0, 1), |(link, rank, ranks)| (Some(link), rank, ranks));
    World { rank, ranks, link, post: Mutex::default() }
});

#[derive(Default)]
struct Post {
    /// The number of the latest call.
    calls: u64,
    /// What has arrived from each rank, for this call or a later one.
    inbox: BTreeMap<usize, VecDeque<Letter>>,
}

struct Letter {
    call: u64,
    what: String,
    bytes: Vec<u8>,
}

impl Letter {
    fn seal(mut bytes: Vec<u8>, call: u64, what: &str) -> Vec<u8> {
        bytes.extend(what.as_bytes());
        bytes.extend([what.len() as u64, call].map(u64::to_le_bytes).as_flattened());
        bytes
    }

    fn open(mut bytes: Vec<u8>) -> Self {
        let mut word = || {
            let word = u64::from_le_bytes(*bytes.last_chunk().expect("every message is sealed"));
            bytes.truncate(bytes.len() - 8);
            word
        };
        let (call, len) = (word(), word());
        let what = String::from_utf8_lossy(&bytes.split_off(bytes.len() - len as usize)).into_owned();
        Letter { call, what, bytes }
    }
}

pub(crate) struct Call<'a> {
    what: &'a str,
    /// `None` for a rank that is alone.
    line: Option<(MutexGuard<'static, Link>, MutexGuard<'static, Post>)>,
    /// What the rank has sent to itself.
    own: VecDeque<Vec<u8>>,
}

fn claim<T>(mutex: &'static Mutex<T>) -> MutexGuard<'static, T> {
    mutex.try_lock().unwrap_or_else(|error| match error {
        TryLockError::WouldBlock => panic!(
            "two threads of one rank use domains at once, so ranks could not agree on the order; use them on one thread \
             at a time"
        ),
        TryLockError::Poisoned(_) => panic!("an earlier call between the ranks has panicked, so they are out of step"),
    })
}

impl<'a> Call<'a> {
    /// `what` says all that the ranks must agree on, as in "rank 0 is at `what`".
    #[track_caller]
    pub fn begin(what: &'a str) -> Self {
        assert!(
            !Subgrid::is_narrowed(),
            "the work of `overlap` runs a different number of times on each rank, so it cannot call {what}; do that before or after"
        );
        let line = WORLD.link.filter(|_| WORLD.ranks > 1).map(|link| (claim(link), claim(&WORLD.post)));
        let mut call = Call { what, line, own: VecDeque::new() };
        if let Some((link, post)) = &mut call.line {
            link.enter();
            post.calls += 1;
            for (&from, letters) in &post.inbox {
                letters.iter().for_each(|letter| check(from, letter, post.calls, what));
            }
        }
        call
    }

    pub fn rank(&self) -> usize {
        WORLD.rank
    }

    /// Does not wait.
    pub fn send(&mut self, to: usize, bytes: Vec<u8>) {
        match self.line.as_mut().filter(|_| to != WORLD.rank) {
            Some((link, post)) => link.send(to, Letter::seal(bytes, post.calls, self.what)),
            None => self.own.push_back(bytes),
        }
    }

    /// Takes in what has arrived, and says whether all that was sent has left.
    pub fn poll(&mut self) -> bool {
        let Some((link, post)) = &mut self.line else { return true };
        let mut arrived = Vec::new();
        let has_left = link.poll(&mut arrived);
        for (from, bytes) in arrived {
            let letter = Letter::open(bytes);
            check(from, &letter, post.calls, self.what);
            post.inbox.entry(from).or_default().push_back(letter);
        }
        has_left
    }

    fn wait<R>(&mut self, mut outcome: impl FnMut(&mut Self) -> Option<R>) -> R {
        let mut polls = 0;
        loop {
            if let Some(outcome) = outcome(self) {
                return outcome;
            }
            if polls < PATIENCE { polls += 1 } else { std::thread::yield_now() }
        }
    }

    pub fn receive(&mut self, from: usize) -> Vec<u8> {
        if from == WORLD.rank {
            return self.own.pop_front().expect("fieldloom bug: a rank waits for itself");
        }
        self.wait(|call| {
            call.poll();
            let post = &mut *call.line.as_mut()?.1;
            let letter = post.inbox.get_mut(&from)?.pop_front()?;
            assert!(
                letter.call == post.calls,
                "the ranks disagree: rank {from} has gone on to {}, while rank {} waits for it at {}; {ADVICE}",
                letter.what,
                WORLD.rank,
                call.what
            );
            Some(letter.bytes)
        })
    }

    /// Waits until all that was sent has left, since some networks move nothing outside a call.
    pub fn end(mut self) {
        self.wait(|call| call.poll().then_some(()));
    }

    /// Combines one value from each rank. All ranks get the same bits, because they combine the same pairs.
    pub fn combine(&mut self, mut own: Vec<u8>, pair: impl Fn(Vec<u8>, Vec<u8>) -> Vec<u8>) -> Vec<u8> {
        // Ranks beyond a power of two hand their values to the one before, so each value comes from consecutive ranks.
        let (rank, rounds) = (WORLD.rank, WORLD.ranks.ilog2());
        let spare = WORLD.ranks - (1 << rounds);
        let is_paired = rank < 2 * spare;
        if is_paired && rank % 2 == 1 {
            self.send(rank - 1, own);
            return self.receive(rank - 1);
        } else if is_paired {
            own = pair(own, self.receive(rank + 1));
        }
        let seat = if is_paired { rank / 2 } else { rank - spare };
        for partner in (0..rounds).map(|round| seat ^ 1 << round).map(|seat| seat + seat.min(spare)) {
            self.send(partner, own.clone());
            let other = self.receive(partner);
            own = if rank < partner { pair(own, other) } else { pair(other, own) };
        }
        if is_paired {
            self.send(rank + 1, own.clone());
        }
        own
    }

    /// Whether each flag is set on any rank.
    pub fn any<const K: usize>(&mut self, flags: [bool; K]) -> [bool; K] {
        let all =
            self.combine(flags.map(u8::from).into(), |a, b| a.iter().zip(b).map(|(a, b)| a | b).collect());
        std::array::from_fn(|k| all[k] != 0)
    }

    /// The text of the lowest rank whose text is not empty.
    fn first(&mut self, text: String) -> String {
        String::from_utf8_lossy(&self.combine(text.into(), |a, b| if a.is_empty() { b } else { a }))
            .into_owned()
    }

    /// Fails on every rank if it has failed on any.
    pub fn agree<T>(&mut self, own: Result<T, Error>) -> Result<T, Error> {
        let failure = own.as_ref().err().map(|error| format!("on rank {}: {error}", WORLD.rank));
        let reason = self.first(failure.unwrap_or_default());
        own.and_then(|own| if reason.is_empty() { Ok(own) } else { Err(Error::Ranks { reason }) })
    }

    /// `None` if all ranks have the same text, which is not empty. If not, a sentence about two that differ.
    pub fn difference(&mut self, own: &str) -> Option<String> {
        let first = self.first(own.into());
        let complaint =
            (first != own).then(|| format!("rank 0 has {first}, but rank {} has {own}", WORLD.rank));
        Some(self.first(complaint.unwrap_or_default())).filter(|complaint| !complaint.is_empty())
    }
}

/// Runs a whole call.
#[track_caller]
pub(crate) fn together<R>(what: &str, work: impl FnOnce(&mut Call) -> R) -> R {
    let mut call = Call::begin(what);
    let result = work(&mut call);
    call.end();
    result
}

const ADVICE: &str =
    "every rank must make the same calls on its domains, in the same order and with the same types";

fn check(from: usize, letter: &Letter, call: u64, what: &str) {
    let (theirs, rank) = (&letter.what, WORLD.rank);
    assert!(
        letter.call >= call,
        "the ranks disagree: rank {from} was at {theirs}, which rank {rank} did not join; {ADVICE}"
    );
    assert!(
        letter.call > call || theirs == what,
        "the ranks disagree: rank {from} is at {theirs}, but rank {rank} is at {what}; {ADVICE}"
    );
}

/// Runs as the process exits. To finalize MPI is to wait for all ranks, so it does that only once all have got here.
#[cfg(feature = "mpi")]
pub(super) fn leave(status: i32) {
    let (&World { rank, ranks, link: Some(link), .. }, what) = (&*WORLD, "the end of the program") else {
        return;
    };
    let is_shared =
        status == 0 && std::panic::catch_unwind(|| together(what, |call| call.any([false]))).is_ok();
    let mut link = match link.try_lock() {
        Ok(link) => link,
        Err(TryLockError::Poisoned(link)) => link.into_inner(),
        // Another thread is in MPI. The launcher ends a job in which a rank has not finalized.
        Err(TryLockError::WouldBlock) => return,
    };
    if is_shared || ranks == 1 {
        return link.finalize();
    }
    // In one piece, so that other ranks' lines do not cut it.
    let line = format!("fieldloom: rank {rank} of {ranks} has failed, which ends the job\n");
    eprint!("{line}");
    link.abort(if status == 0 { 1 } else { status });
}
