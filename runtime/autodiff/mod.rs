//! Derivatives across launches: the tape, forward mode, and what a field remembers for them.
//!
//! A tape never holds a field. It holds two things that outlive any swap, drop or overwrite:
//!
//! - A *history* for each storage whose values an adjoint needs: a copy-on-write share of the cells, and copies
//!   of the needed cells that later writes destroyed (`values`, `log`).
//! - A *node* for each gradient. A field's `lineage` says which node it is at, and moves with the field.
//!
//! Launches (`session`) and the host (`host`) append steps to the `journal`, and `backward` walks them in reverse.

mod backward;
mod check;
mod field;
mod forward;
pub(crate) mod host;
mod journal;
mod lineage;
mod log;
mod optimise;
mod ranks;
mod replay;
mod scope;
mod session;
mod tape;
mod values;
mod watch;

pub use check::{GradientCheck, GradientReport, check_gradient};
pub use forward::forward_mode;
pub(crate) use lineage::{Lineage, Subject};
pub use optimise::{Adam, Sgd};
pub(crate) use ranks::{Collective, Role, is_in_scope};
pub use scope::no_grad;
pub(crate) use scope::{fail_open_scopes, is_open, unattended};
pub(crate) use session::Session;
pub use tape::{Tape, TapeBuilder};
