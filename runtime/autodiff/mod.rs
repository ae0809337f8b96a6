//! Derivatives across launches: the tape, forward mode, and what a field remembers for them.

mod session;

pub(crate) use session::Session;
