#![doc = include_str!("../docs/tutorial/links.md")]
#![doc = include_str!("../docs/tutorial/README.md")]
//!
//! # Stability
//!
//! What this reference shows is the public interface, together with the types of `ndarray` and `mint` in it. Some signatures
//! name a type or a trait that has no page, such as the inside of an [`Expr`](tensor::Expr). Those, their members and all that
//! is hidden may change in any release. So may the wording of errors.
#![warn(missing_docs)]

// Generated code names this crate by its own name, and `math` is generated code too.
extern crate self as fieldloom;

mod autodiff;
mod device;
pub mod distributed;
mod error;
mod field;
#[allow(missing_docs)]
mod gpu;
pub mod io;
#[allow(missing_docs)]
mod lang;
#[allow(missing_docs)]
mod launch;
pub mod math;
#[allow(missing_docs)]
mod mode;
#[cfg(feature = "image")]
pub mod picture;
mod simd;
pub mod solve;
pub mod spatial;
pub mod tensor;
pub mod tutorial;
#[allow(missing_docs)]
mod value;
mod world;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use autodiff::{GradientCheck, GradientReport, TapeBuilder};
pub use error::Error;
pub use field::FieldBuilder;
pub use gpu::{Graph, Stream};
pub use launch::Fields as Args;
pub use math::{DQuat, Quat, Quaternion};
pub use mint;
pub use ndarray;
#[doc(inline)]
pub use prelude::*;
pub use value::{IMat2, IMat3, IMat4, Integer, UMat2, UMat3, UMat4};

/// Running your own CUDA source on fields.
#[cfg(feature = "cuda")]
pub mod cuda {
    pub use crate::gpu::{Argument, RawKernel};
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

/// The manual.
pub mod guide {
    #[doc = include_str!("../docs/language.md")]
    pub mod language {}
    #[doc = include_str!("../docs/elements.md")]
    pub mod elements {}
    #[doc = include_str!("../docs/fields.md")]
    pub mod fields {}
    #[doc = include_str!("../docs/files.md")]
    pub mod files {}
    #[cfg(feature = "image")]
    #[doc = include_str!("../docs/pictures.md")]
    pub mod pictures {}
    #[doc = include_str!("../docs/math.md")]
    pub mod math {}
    #[doc = include_str!("../docs/autodiff.md")]
    pub mod autodiff {}
    #[doc = include_str!("../docs/tensors.md")]
    pub mod tensors {}
    #[doc = include_str!("../docs/solvers.md")]
    pub mod solvers {}
    #[doc = include_str!("../docs/devices.md")]
    pub mod devices {}
    #[doc = include_str!("../docs/porting.md")]
    pub mod porting {}
    #[doc = include_str!("../docs/profiling.md")]
    pub mod profiling {}
    #[doc = include_str!("../docs/spatial.md")]
    pub mod spatial {}
    #[doc = include_str!("../docs/sparse.md")]
    pub mod sparse {}
    #[doc = include_str!("../docs/limits.md")]
    pub mod limits {}
    #[doc = include_str!("../docs/scaling.md")]
    pub mod scaling {}
}

/// What most programs need: `use fieldloom::prelude::*;`
pub mod prelude {
    pub use fieldloom_macros::{Args, Element, func, kernel};

    pub use crate::autodiff::{Adam, Sgd, Tape, check_gradient, forward_mode, no_grad};
    pub use crate::device::{Device, Simd};
    pub use crate::field::{Field, Layout, Placement};
    pub use crate::lang::custom::detach;
    pub use crate::lang::ranges::ndrange;
    pub use crate::math::Rng;
    pub use crate::math::{dvec2, dvec3, dvec4, ivec2, ivec3, ivec4, uvec2, uvec3, uvec4, vec2, vec3, vec4};
    pub use crate::tensor::{argsort, sort, sort_by_key, unique, unique_all, unique_axis};
    pub use crate::tensor::{matmul, maximum, minimum, outer, select};
    pub use crate::value::{Coord, Element, Matrix, Real, Scalar, Vector};
    pub use crate::value::{DMat2, DMat3, DMat4, Mat2, Mat3, Mat4};
    pub use crate::value::{DVec2, DVec3, DVec4, IVec2, IVec3, IVec4, UVec2, UVec3, UVec4, Vec2, Vec3, Vec4};
}
