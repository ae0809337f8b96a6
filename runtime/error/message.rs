//! The text of each error. A message names the cause, the values that clashed and the way out.

use std::fmt;

use super::Error;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfRange { name: Some(name), index, bounds } => {
                write!(f, "index {index:?} is out of range for field `{name}`, whose bounds are {bounds:?}")
            }
            Self::OutOfRange { name: None, index, bounds } => {
                write!(f, "index {index:?} is out of range for a field whose bounds are {bounds:?}")
            }
            Self::AxisTooLong { shape, axis, offset } if *offset > 0 => write!(
                f,
                "axis {axis} of shape {shape:?} with offset {offset} ends past {}, the limit of an i32 \
                 index; use a smaller offset or extent",
                i32::MAX
            ),
            Self::AxisTooLong { shape, axis, .. } => write!(
                f,
                "axis {axis} of shape {shape:?} is longer than {}, the limit of an i32 index; spread the \
                 cells over more axes",
                i32::MAX
            ),
            Self::ShapeOverflow { shape } => {
                write!(f, "the size of shape {shape:?} overflows the address space; use a smaller shape")
            }
            Self::OutOfMemory { shape, bytes } => write!(
                f,
                "cannot allocate {bytes} bytes for shape {shape:?}; use a smaller shape or element type, or \
                 free some memory"
            ),
            Self::LengthMismatch { shape, expected, found } => write!(
                f,
                "shape {shape:?} has {expected} cells, but the vector's length is {found}; give one value \
                 for each cell, in row-major order"
            ),
            Self::RankMismatch { shape, expected } => write!(
                f,
                "an array of shape {shape:?} has rank {}, but the field has rank {expected}; reshape the \
                 array or change the field's rank",
                shape.len()
            ),
            Self::InvalidAxes { axes } => write!(
                f,
                "{axes:?} is not an order of a field's axes; list each of 0..{} once, from the axis that \
                 varies slowest in memory to the fastest",
                axes.len()
            ),
            Self::NameCountMismatch { names, fields } => write!(
                f,
                "the names {names:?} do not match the {fields} fields of a placement; give one for each"
            ),
            Self::SimdUnavailable { requested, best } => write!(
                f,
                "this CPU does not have {requested}, only levels up to {best}; use `Device::cpu()` or one \
                 of `Simd::available()`"
            ),
            Self::DeviceUnavailable { name, reason } => {
                write!(f, "cannot open the device `{name}`: {reason}")
            }
            Self::DeviceMemory { device, bytes } => write!(
                f,
                "{device} has no memory left for {bytes} bytes; use smaller fields, drop some, or end other programs \
                 that use it"
            ),
            Self::Device { device, reason } => write!(f, "cannot do this on {device}: {reason}"),
            Self::Fault { message } => f.write_str(message),
            Self::InvalidVariable { variable, value, valid } => {
                write!(f, "{variable} is `{value}`; set it to one of `{}`, or unset it", valid.join("`, `"))
            }
            Self::ShapeMismatch { expected, found } => {
                write!(f, "a field of shape {expected:?} is needed, but this one has shape {found:?}")
            }
            Self::Shapes { operation, shapes, reason } => {
                let shapes: Vec<_> = shapes.iter().map(|shape| format!("{shape:?}")).collect();
                let noun = if shapes.len() == 1 { "shape" } else { "shapes" };
                write!(f, "`{operation}` cannot take the {noun} {}: {reason}", shapes.join(" and "))
            }
            Self::NoSuchAxis { operation, axis, shape } if shape.is_empty() => {
                write!(
                    f,
                    "`{operation}` is given axis {axis}, but the shape [] has no axes; `reshape([1])` adds one"
                )
            }
            Self::NoSuchAxis { operation, axis, shape } => write!(
                f,
                "`{operation}` is given axis {axis}, but the shape {shape:?} has only 0..{0}, or -{0}..0 from the end",
                shape.len()
            ),
            Self::OffsetMismatch { axis, offsets: [a, b] } => write!(
                f,
                "axis {axis} starts at {a} in one operand and at {b} in another, so `eval` cannot choose an offset; \
                 build a field and `assign` to it, which lines the operands up by position"
            ),
            Self::NotDifferentiable { kernel, lacks, site } => write!(
                f,
                "at {site}, tracked data reaches kernel `{kernel}`, which lacks `{lacks}`; add it, as in \
                 `#[kernel({lacks})]`, or launch the kernel inside `no_grad` to make what it writes constant"
            ),
            Self::DerivativeLost { reason, site } => write!(f, "at {site}, {reason}"),
            Self::NoDerivative { name: Some(name), reason } => write!(f, "field `{name}` {reason}"),
            Self::NoDerivative { name: None, reason } => write!(f, "the field {reason}"),
            Self::GradientMismatch { report } => write!(
                f,
                "{report}; look for a `detach`, a `no_grad` or a custom adjoint, and if there is none, for a kink \
                 or a jump near that value, or for rounding, which `f64` would remove"
            ),
            Self::MemoryLimit { limit, reached } => write!(
                f,
                "the tape holds {reached} bytes that it cannot recompute within its memory limit of {limit}; \
                 raise the limit to hold a few dozen copies of the fields that change, and give `grad` to \
                 every kernel in the recording so that it can be run again"
            ),
            Self::InvalidInput { reason } | Self::Ranks { reason } => f.write_str(reason),
            Self::WouldDensify { operation, name, shape, bytes, active_bytes } => write!(
                f,
                "{operation} would make {} of shape {shape:?} dense, which takes {bytes} bytes where its active blocks \
                 take {active_bytes}; work on those with a `#[kernel(sparse)]` or `active_cells`",
                name.as_ref().map_or("a sparse field".into(), |name| format!("the sparse field `{name}`"))
            ),
            Self::NotConverged { iterations, residual, reason } => write!(
                f,
                "the solver stopped after {iterations} iterations with a relative residual of {residual:.1e}: {reason}"
            ),
            Self::File { path, reason, .. } => write!(f, "{}: {reason}", path.display()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
