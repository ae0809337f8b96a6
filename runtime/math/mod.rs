//! Maths that is written in the kernel language itself, so that it runs in every mode and on the host.

mod blend;
mod constructors;
mod decompose;
mod host;
mod interop;
mod matrix;
mod quaternion;
mod random;
mod sample;
mod square;
mod vector;

pub(crate) use blend::Componentwise;
pub use blend::{Linear, clamp, lerp, select, smoothstep};
pub use constructors::{dvec2, dvec3, dvec4, ivec2, ivec3, ivec4, uvec2, uvec3, uvec4, vec2, vec3, vec4};
pub use random::Rng;
pub use sample::{sample_clamped, sample_wrapped};

pub use crate::value::{DQuat, Quat, Quaternion};
