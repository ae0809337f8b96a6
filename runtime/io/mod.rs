//! Files for other programs: NumPy's `.npy` and `.npz`, and VTK's for ParaView.
//!
//! A single field is saved by [`Field::save_npy`](crate::Field::save_npy). The [guide](crate::guide::files) says how
//! elements are laid out. Every save replaces its file whole or not at all.

pub(crate) mod file;
pub(crate) mod npy;
#[cfg(feature = "npz")]
mod npz;
mod records;
mod schema;
mod vtk;

#[cfg(feature = "npz")]
pub use npz::{NpzReader, NpzWriter};
pub use vtk::{VtkGrid, VtkParticles};
