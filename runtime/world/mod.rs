//! The processes of one job, and the calls that they make together. It knows nothing of grids or derivatives, so both
//! `distributed` and a tape that spans ranks can use it.

mod call;
#[cfg_attr(not(feature = "mpi"), path = "no_link.rs")]
mod link;

pub(crate) use call::{Call, WORLD, together};
