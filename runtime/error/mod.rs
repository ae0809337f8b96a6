//! Every failure that a caller can handle. Calls that cannot return an error panic with the same text.

mod message;

use std::io;
use std::ops::Range;
use std::panic::Location;
use std::path::PathBuf;

use crate::autodiff::GradientReport;
use crate::device::Simd;

/// Why a fallible call failed.
///
/// `Debug` prints the same sentence as `Display`, so the error reads well from `main` and `unwrap`.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let error = Field::from_vec([2, 2], vec![1, 2, 3]).unwrap_err();
/// assert!(matches!(error, fieldloom::Error::LengthMismatch { expected: 4, found: 3, .. }));
/// ```
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// An index lies outside a field.
    #[non_exhaustive]
    OutOfRange {
        /// The field's name, if it has one.
        name: Option<String>,
        /// The index that was used.
        index: Vec<i32>,
        /// The valid indices along each axis.
        bounds: Vec<Range<i32>>,
    },
    /// The indices along one axis do not fit in an `i32`.
    #[non_exhaustive]
    AxisTooLong {
        /// The shape that was asked for.
        shape: Vec<usize>,
        /// The axis at fault.
        axis: usize,
        /// The first index along that axis.
        offset: i32,
    },
    /// A shape has more cells, or needs more bytes, than can be addressed.
    #[non_exhaustive]
    ShapeOverflow {
        /// The shape that was asked for.
        shape: Vec<usize>,
    },
    /// The allocator refused the memory for a field or a copy of one.
    #[non_exhaustive]
    OutOfMemory {
        /// The shape that was asked for.
        shape: Vec<usize>,
        /// The bytes that it needs.
        bytes: usize,
    },
    /// The number of values differs from the number of cells.
    #[non_exhaustive]
    LengthMismatch {
        /// The shape to fill.
        shape: Vec<usize>,
        /// The cells in that shape.
        expected: usize,
        /// The values given.
        found: usize,
    },
    /// An array of dynamic rank has another rank than the field.
    #[non_exhaustive]
    RankMismatch {
        /// The array's shape.
        shape: Vec<usize>,
        /// The field's rank.
        expected: usize,
    },
    /// An order of axes does not name each axis once.
    #[non_exhaustive]
    InvalidAxes {
        /// The order that was asked for.
        axes: Vec<usize>,
    },
    /// A placement was given another number of names than it has fields.
    #[non_exhaustive]
    NameCountMismatch {
        /// The names given.
        names: Vec<String>,
        /// The fields to place.
        fields: usize,
    },
    /// This CPU lacks an instruction set.
    #[non_exhaustive]
    SimdUnavailable {
        /// The level that was asked for.
        requested: Simd,
        /// The best level that this CPU has.
        best: Simd,
    },
    /// A GPU cannot be opened.
    #[non_exhaustive]
    DeviceUnavailable {
        /// The device that was asked for.
        name: String,
        /// Why not, and what to install or do.
        reason: String,
    },
    /// A GPU has no memory left for a field.
    #[non_exhaustive]
    DeviceMemory {
        /// The device.
        device: String,
        /// The bytes that were asked for.
        bytes: u64,
    },
    /// A device cannot do what was asked of it.
    #[non_exhaustive]
    Device {
        /// The device.
        device: String,
        /// The limit or the failure, and the way out.
        reason: String,
    },
    /// A kernel on a GPU did what would have been a panic on the CPU, such as using an index that is out of range.
    #[non_exhaustive]
    Fault {
        /// The message of that panic.
        message: String,
    },
    /// An environment variable has a value that means nothing.
    #[non_exhaustive]
    InvalidVariable {
        /// The variable's name.
        variable: &'static str,
        /// Its value.
        value: String,
        /// The values that it may have.
        valid: &'static [&'static str],
    },
    /// Two fields that must have the same shape do not.
    #[non_exhaustive]
    ShapeMismatch {
        /// The shape that was needed.
        expected: Vec<usize>,
        /// The shape that was given.
        found: Vec<usize>,
    },
    /// The operands of a tensor expression do not fit its operation or each other.
    #[non_exhaustive]
    Shapes {
        /// The operator or method.
        operation: &'static str,
        /// The shape of each operand, after that of the target if there is one.
        shapes: Vec<Vec<usize>>,
        /// What does not fit.
        reason: String,
    },
    /// A tensor expression names an axis that its operand lacks.
    #[non_exhaustive]
    NoSuchAxis {
        /// The method.
        operation: &'static str,
        /// The axis that was asked for.
        axis: isize,
        /// The operand's shape.
        shape: Vec<usize>,
    },
    /// The operands of an expression have different offsets, so its result has none.
    #[non_exhaustive]
    OffsetMismatch {
        /// The axis of the result.
        axis: usize,
        /// Two of the first indices along it.
        offsets: [i32; 2],
    },
    /// Tracked data went through a kernel that was not compiled for this kind of derivative.
    #[non_exhaustive]
    NotDifferentiable {
        /// The kernel's name.
        kernel: &'static str,
        /// What its attribute lacks: `grad` or `dual`.
        lacks: &'static str,
        /// Where it was launched.
        site: &'static Location<'static>,
    },
    /// Tracked data went where a tape or forward mode cannot follow it, so the derivative would be wrong.
    #[non_exhaustive]
    DerivativeLost {
        /// What happened, and the way out.
        reason: String,
        /// Where it happened.
        site: &'static Location<'static>,
    },
    /// A field has no derivative to give, or cannot be the start of one.
    #[non_exhaustive]
    NoDerivative {
        /// The field's name, if it has one.
        name: Option<String>,
        /// Why not, and the way out.
        reason: String,
    },
    /// A gradient disagrees with finite differences.
    #[non_exhaustive]
    GradientMismatch {
        /// Where, and by how much.
        report: Box<GradientReport>,
    },
    /// A tape cannot be differentiated within its memory limit.
    #[non_exhaustive]
    MemoryLimit {
        /// The limit, in bytes.
        limit: usize,
        /// The bytes that the tape held when it gave up.
        reached: usize,
    },
    /// Points, a mesh or a picture cannot be used as they are.
    #[non_exhaustive]
    InvalidInput {
        /// What is wrong, and the way out.
        reason: String,
    },
    /// An iterative solver stopped short of its tolerance.
    #[non_exhaustive]
    NotConverged {
        /// The iterations that it took.
        iterations: usize,
        /// The norm of the last residual, relative to that of the right side.
        residual: f64,
        /// Why it stopped, and the way out.
        reason: String,
    },
    /// An operation needs every cell of a sparse field, and there are far more than its active ones.
    #[non_exhaustive]
    WouldDensify {
        /// The method.
        operation: &'static str,
        /// The field's name, if it has one.
        name: Option<String>,
        /// The field's shape.
        shape: Vec<usize>,
        /// The bytes of all its cells.
        bytes: usize,
        /// The bytes of its active blocks.
        active_bytes: usize,
    },
    /// A grid cannot be split over the ranks as asked, or the ranks disagree.
    #[non_exhaustive]
    Ranks {
        /// What is wrong, and the way out.
        reason: String,
    },
    /// A file cannot be read or written.
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// The system's kind of failure, or `InvalidData` if the contents are at fault.
        kind: io::ErrorKind,
        /// What failed, and the way out.
        reason: String,
    },
}

impl std::error::Error for Error {}

/// Gives an infallible call the same message as its fallible twin, at the user's line.
#[inline]
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
