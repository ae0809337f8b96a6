//! Messages of any length between the ranks, over MPI. It is the only module that calls MPI.
//!
//! 1. Messages from one rank to another arrive in the order in which they were sent.
//! 2. Nothing here blocks, so a rank that waits for one message still sees all others.
//! 3. The one `Link` is behind a lock, which is what `MPI_THREAD_SERIALIZED` asks.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::Mutex;

use mpi::environment::{self, Threading, Universe};
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Equivalence, Source};

/// MPI counts in an `int`, so a message goes in pieces of at most this many bytes.
const PIECE: usize = 1 << 22;
const LAST: i32 = 0;
const MORE: i32 = 1;

/// A transfer and the bytes that MPI uses until it is over.
struct Transfer {
    requests: Vec<Request<'static, [u8]>>,
    bytes: Vec<u8>,
}

impl Transfer {
    fn is_over(&mut self) -> bool {
        while let Some(request) = self.requests.pop() {
            if let Err(request) = request.test() {
                self.requests.push(request);
                return false;
            }
        }
        true
    }
}

/// What is coming from one rank.
#[derive(Default)]
struct Inlet {
    /// Each with its tag.
    pieces: VecDeque<(Transfer, i32)>,
    message: Vec<u8>,
}

/// It is never dropped, since MPI may be using its transfers.
pub(super) struct Link {
    /// A duplicate of the world's, so that the program's own messages never meet these.
    communicator: SimpleCommunicator,
    /// `None` if the program started MPI itself, and so ends it too.
    universe: Option<Universe>,
    /// The only thread that may call MPI, if there is one.
    thread: Option<std::thread::ThreadId>,
    sends: Vec<Transfer>,
    inlets: std::collections::BTreeMap<usize, Inlet>,
}

// SAFETY: MPI's handles may be used on any thread, one at a time, from the level `Serialized` on. Below it, `enter` refuses
// all threads but one.
unsafe impl Send for Link {}

impl Link {
    /// Joins the other ranks, if a launcher or the program itself has asked for MPI. Also gives the rank and their number.
    pub fn open(is_launched: bool) -> Option<(&'static Mutex<Link>, usize, usize)> {
        if !is_launched && !environment::is_initialized() {
            return None;
        }
        assert!(!environment::is_finalized(), "{FINALIZED}");
        let universe = environment::initialize_with_threading(Threading::Serialized).map(|started| started.0);
        if universe.is_some() {
            watch_exit();
        }
        let thread = (environment::threading_support() < Threading::Serialized).then(|| {
            let mut is_main = 0;
            // SAFETY: MPI has been started, and any thread may ask this.
            unsafe { mpi::ffi::MPI_Is_thread_main(&mut is_main) };
            assert!(is_main != 0, "{FUNNELED}");
            std::thread::current().id()
        });
        let communicator = SimpleCommunicator::world().duplicate();
        let (rank, ranks) = (communicator.rank() as usize, communicator.size() as usize);
        let link = Link { communicator, universe, thread, sends: Vec::new(), inlets: Default::default() };
        Some((Box::leak(Box::new(Mutex::new(link))), rank, ranks))
    }

    /// Comes before each use of the link.
    pub fn enter(&self) {
        assert!(self.thread.is_none_or(|thread| thread == std::thread::current().id()), "{FUNNELED}");
        assert!(!environment::is_finalized(), "{FINALIZED}");
    }

    /// Starts to send a message that is not empty.
    pub fn send(&mut self, to: usize, bytes: Vec<u8>) {
        // SAFETY: the vector's buffer stays where it is, unchanged, until its transfer is over.
        let pieces = unsafe { std::slice::from_raw_parts(bytes.as_ptr(), bytes.len()) }.chunks(PIECE);
        let (process, count) = (self.communicator.process_at_rank(to as i32), pieces.len());
        let start = |(k, piece)| {
            process.immediate_send_with_tag(StaticScope, piece, if k + 1 == count { LAST } else { MORE })
        };
        self.sends.push(Transfer { requests: pieces.enumerate().map(start).collect(), bytes });
    }

    /// Lets transfers go on, adds the messages that have arrived to `arrived`, and says whether all that was sent has left.
    pub fn poll(&mut self, arrived: &mut Vec<(usize, Vec<u8>)>) -> bool {
        while let Some((message, status)) = self.communicator.any_process().immediate_matched_probe() {
            let mut bytes = vec![0; status.count(u8::equivalent_datatype()) as usize];
            // SAFETY: the vector's buffer stays where it is, and nothing else uses it, until its transfer is over.
            let buffer = unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr(), bytes.len()) };
            let requests = vec![message.immediate_matched_receive_into(StaticScope, buffer)];
            let inlet = self.inlets.entry(status.source_rank() as usize).or_default();
            inlet.pieces.push_back((Transfer { requests, bytes }, status.tag()));
        }
        for (&from, Inlet { pieces, message }) in &mut self.inlets {
            while pieces.front_mut().is_some_and(|piece| piece.0.is_over())
                && let Some((Transfer { mut bytes, .. }, tag)) = pieces.pop_front()
            {
                if message.is_empty() {
                    *message = bytes
                } else {
                    message.append(&mut bytes)
                }
                if tag == LAST {
                    arrived.push((from, std::mem::take(message)));
                }
            }
        }
        self.sends.retain_mut(|send| !send.is_over());
        self.sends.is_empty()
    }

    pub fn finalize(&mut self) {
        self.universe = None;
    }

    /// Ends every rank.
    pub fn abort(&self, status: i32) {
        if !environment::is_finalized()
            && self.thread.is_none_or(|thread| thread == std::thread::current().id())
        {
            SimpleCommunicator::world().abort(status);
        }
    }
}

const FINALIZED: &str =
    "the program has finalized MPI, which a domain still needs; keep its `Universe` until the end";
const FUNNELED: &str =
    "MPI was started for one thread, and a domain is used on another; ask for `Threading::Serialized`";

/// Only glibc tells a handler the status, and so lets a rank that fails end the job at once.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn watch_exit() {
    use std::ffi::c_void;
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn handler(status: c_int, _: *mut c_void) {
        super::call::leave(status);
    }
    // SAFETY: the handler lives as long as the process, and ignores its argument.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn watch_exit() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn handler() {
        super::call::leave(0);
    }
    atexit(handler);
}
