//! What a tape or a forward-mode scope asks of a launch, and what it hears back.
//!
//! The fields of a launch are numbered in the order in which they are bound. These slots are all that the two
//! sides share: `autodiff` knows which storage stands behind each, and the launch knows what is done to it.

use std::ops::Range;

use super::visit::Visits;
use crate::value::planes::Addresses;

/// What the macro knows of a kernel.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub name: &'static str,
    pub module: &'static str,
    /// A `#[func]` that the host calls, and not a kernel.
    pub is_func: bool,
    pub grad: bool,
    pub dual: bool,
    /// Its parallel loops are compiled for sparse fields.
    pub sparse: bool,
    /// Its adjoint may write the values of its `&mut` fields. It puts them back before it returns.
    pub replays_writes: bool,
    /// Its adjoint runs a parallel loop forward again, so it needs every value that the kernel reads.
    pub reruns: bool,
    /// It has a `#[shared]` loop.
    pub shared: bool,
    /// Its iterations walk along rows and do little else, so lanes would mostly gather.
    pub walks: bool,
    /// Its iterations only move cells, with a few operators.
    pub is_bare: bool,
}

impl Abilities {
    pub const NONE: Self = Abilities {
        name: "",
        module: "",
        is_func: false,
        grad: false,
        dual: false,
        sparse: false,
        replays_writes: false,
        reruns: false,
        shared: false,
        walks: false,
        is_bare: false,
    };
}

/// The storage behind one slot. All of it has the field's cells in the field's order of axes, in any layout.
#[derive(Clone, Copy)]
pub(crate) struct Buffers<'a> {
    pub value: Addresses,
    /// Whether the run may write the values, and their tangents.
    pub writable: bool,
    /// Whether the values may depend on a marked field when the launch starts.
    pub active: bool,
    pub name: Option<&'a str>,
    /// `None` stands for zeros. In a dual run, every writable field that holds floats has one.
    pub tangent: Option<Addresses>,
    /// Only for [`Way::Backward`]. Without one, what would be added to it is dropped, and it reads as zeros.
    pub gradient: Option<Addresses>,
    /// There is one in a dual run wherever there is a gradient.
    pub gradient_tangent: Option<Addresses>,
}

/// Hears what a launch does to its fields, always on the thread that launched it. Ranges are of cells in
/// storage order, and may hold more than is really touched.
pub(crate) trait Observer {
    /// The launch will need the values that these cells have now, when it is run again or backward.
    fn keep(&self, slot: usize, cells: Range<usize>);
    /// These cells are about to be written. Every `keep` of their old values has come first.
    fn write(&self, slot: usize, cells: Range<usize>);
    /// Only for [`Way::Exact`]: the leaf at `offset` of this cell is about to be written, after `write`.
    fn write_leaf(&self, slot: usize, offset: usize, cell: usize);
    /// Iterations of a `#[shared]` loop touched each other's cells, as the message says.
    fn race(&self, message: String);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    /// Runs the kernel. With an observer, it must have `grad`, and `keep` names only what its adjoint needs.
    Forward,
    /// The same, but `keep` names all that it takes to run the kernel again.
    ForwardKeepingAll,
    /// Runs any kernel or `#[func]` one iteration at a time, to tell the observer of each leaf that it writes.
    Exact,
    /// Runs the adjoint. The values must be those from before the launch, wherever they were to be kept.
    /// The gradients go from those of the fields after the launch to those of the fields before it.
    Backward,
}

#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub way: Way,
    /// Whether tangents go along. The kernel must have `dual`.
    pub dual: bool,
    /// Whether this repeats an earlier run, so that it prints nothing.
    pub again: bool,
    pub fields: &'a [Buffers<'a>],
    pub observer: Option<&'a dyn Observer>,
    /// Filled by the first run, and followed by the others.
    pub visits: &'a Visits,
}

/// A launch of a kernel with `grad` or `dual`, with its other arguments and its device, and without its fields.
pub(crate) trait Program: Send + Sync {
    /// # Safety
    /// `run.fields` has an entry for each slot, of that slot's element type and shape. Its storage is alive, and
    /// nothing else uses what the run may write: writable values and tangents, and gradients. Only two slots that
    /// were bound from the same field by `&` may share a gradient.
    ///
    /// # Panics
    /// If the kernel faults.
    unsafe fn run(&self, run: &Run);

    /// Whether one of its fields is a rank's part of a grid.
    fn has_parts(&self) -> bool;

    /// What it does, if all ranks do it together.
    fn role(&self) -> Option<crate::autodiff::Role> {
        None
    }
}
