//! Running a kernel on the CPU: binding its arguments, splitting its parallel loops over lanes and threads,
//! and bringing back sums, accumulations and faults.
//!
//! Where blocks of work begin and end depends on sizes alone, and partial results are combined in block
//! order. Timing only chooses who runs a block, so results have the same bits on any thread count.

mod args;
mod binder;
mod blocks;
mod copies;
mod cost;
pub(crate) mod cpu;
mod executor;
mod flatten;
mod footprint;
mod plan;
mod pool;
pub(crate) mod profile;
mod program;
mod queue;
mod reduce;
mod saved;
mod sink;
mod space;
mod sparse_sums;
mod sweep;
mod task;
mod trace;
mod visit;
mod watch;
mod width;

pub use args::{Arg, Entry, EntryMut, Fields, has_own_methods};
pub use binder::Binder;
pub(crate) use binder::on_host;
pub use cost::Cost;
pub(crate) use cost::Order;
pub use executor::{Executor, SurveyBody, body};
pub use flatten::has_no_list;
pub(crate) use plan::LeafType;
pub use plan::{Plan, Role};
pub use program::Abilities;
pub(crate) use program::{Buffers, Observer, Program, Run, Way};
pub use reduce::{Drain, Partial, Partials, Totals, count_leaves};
pub(crate) use saved::Variant;
pub(crate) use sink::Sink;
pub use space::{Axis, Domain, Space};
pub use task::Task;
pub use visit::Visit;
pub(crate) use visit::Visits;
pub(crate) use watch::Touch;
pub use width::{Backend, Portable};
