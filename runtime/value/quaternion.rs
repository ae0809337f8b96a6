//! The quaternion type. As for vectors, its operators are in `lang::num` and its methods in `math`.

use crate::Element;

/// The quaternion `x i + y j + z k + w`. One of length one is a right-handed rotation.
///
/// `q * r` is the Hamilton product: the rotation `r`, and then `q`. `+`, `-` and a scalar on either side of `*`
/// act on each component. The default is [`IDENTITY`](Self::IDENTITY), but a field of zeros holds zeros.
///
/// ```
/// use fieldloom::Quat;
/// use fieldloom::prelude::*;
///
/// let quarter = Quat::from_axis_angle(Vec3::unit(2), std::f32::consts::FRAC_PI_2);
/// assert!(quarter.rotate(Vec3::unit(0)).distance(Vec3::unit(1)) < 1e-6);
/// assert!((quarter * quarter).rotate(Vec3::unit(0)).distance(-Vec3::unit(0)) < 1e-6);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
pub struct Quaternion<T> {
    /// The multiple of `i`.
    pub x: T,
    /// The multiple of `j`.
    pub y: T,
    /// The multiple of `k`.
    pub z: T,
    /// The real part.
    pub w: T,
}

/// A quaternion of `f32`.
pub type Quat = Quaternion<f32>;
/// A quaternion of `f64`.
pub type DQuat = Quaternion<f64>;
