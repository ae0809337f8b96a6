//! The methods of quaternions, and the rotations that those of length one stand for.

use super::{select, vec3, vec4};
use crate::func;
use crate::value::{Matrix, Quaternion, Real, Scalar, Vector};

#[func]
impl<T: Scalar> Quaternion<T> {
    /// The rotation that leaves everything in place.
    pub const IDENTITY: Self = Self { x: T::ZERO, y: T::ZERO, z: T::ZERO, w: T::ONE };

    /// Builds a quaternion from its imaginary and real parts.
    pub fn from_parts(imaginary: Vector<T, 3>, w: T) -> Self {
        Self { x: imaginary.x, y: imaginary.y, z: imaginary.z, w }
    }

    /// Returns the imaginary part.
    pub fn xyz(self) -> Vector<T, 3> {
        vec3(self.x, self.y, self.z)
    }

    /// Negates the imaginary part. For a rotation, that is the inverse.
    pub fn conjugate(self) -> Self {
        Self::from_parts(-self.xyz(), self.w)
    }

    /// Returns the dot product of the four components.
    pub fn dot(self, other: Self) -> T {
        self.xyz().dot(other.xyz()) + self.w * other.w
    }

    /// Returns the square of the length.
    pub fn norm_squared(self) -> T {
        self.dot(self)
    }
}

#[func]
impl<T: Real> Quaternion<T> {
    /// Builds the rotation by `angle` radians about `axis`, which must have length one.
    pub fn from_axis_angle(axis: Vector<T, 3>, angle: T) -> Self {
        let (sin, cos) = (0.5 * angle).sin_cos();
        Self::from_parts(axis * sin, cos)
    }

    /// Builds the rotation about `v` by its length in radians. `v` may be zero.
    pub fn from_scaled_axis(v: Vector<T, 3>) -> Self {
        let square = v.norm_squared();
        // The length has no derivative at zero, but the series has.
        if square < T::EPSILON {
            Self::from_parts(v * (0.5 - square / 48), 1 - square / 8)
        } else {
            let angle = square.sqrt();
            Self::from_axis_angle(v / angle, angle)
        }
    }

    /// Returns the axis of a rotation, times its angle from 0 to π.
    pub fn to_scaled_axis(self) -> Vector<T, 3> {
        let q = select(self.w < 0, -self, self);
        let square = q.xyz().norm_squared();
        let half_angle_over_sine = if square < T::EPSILON {
            (1 - square / (3 * q.w * q.w)) / q.w
        } else {
            let sine = square.sqrt();
            sine.atan2(q.w) / sine
        };
        q.xyz() * (2 * half_angle_over_sine)
    }

    /// Builds one of the two quaternions of a rotation matrix.
    pub fn from_matrix(m: Matrix<T, 3, 3>) -> Self {
        // These are 4 x x, 4 x y and so on. Each row of that table is a multiple of the answer, and the one
        // with the greatest square has lost least to rounding.
        let ww = 1 + m.trace();
        let [xx, yy, zz] = 2 * m.diagonal() + (2 - ww);
        let (xy, xz, yz) = (m[[0, 1]] + m[[1, 0]], m[[0, 2]] + m[[2, 0]], m[[1, 2]] + m[[2, 1]]);
        let (xw, yw, zw) = (m[[2, 1]] - m[[1, 2]], m[[0, 2]] - m[[2, 0]], m[[1, 0]] - m[[0, 1]]);
        let early = select(xx > yy, vec4(xx, xy, xz, xw), vec4(xy, yy, yz, yw));
        let late = select(zz > ww, vec4(xz, yz, zz, zw), vec4(xw, yw, zw, ww));
        let [x, y, z, w] = select(xx.max(yy) > zz.max(ww), early, late).normalize();
        Self { x, y, z, w }
    }

    /// Returns the matrix of a rotation.
    pub fn to_matrix(self) -> Matrix<T, 3, 3> {
        let Self { x, y, z, w } = self;
        let turn = Matrix::from_rows([
            [-(y * y + z * z), x * y - z * w, x * z + y * w],
            [x * y + z * w, -(x * x + z * z), y * z - x * w],
            [x * z - y * w, y * z + x * w, -(x * x + y * y)],
        ]);
        Matrix::<T, 3, 3>::IDENTITY + 2 * turn
    }

    /// Returns the length.
    pub fn norm(self) -> T {
        self.norm_squared().sqrt()
    }

    /// Scales to length one. Zero gives NaNs.
    pub fn normalize(self) -> Self {
        self * (1 / self.norm())
    }

    /// Returns the `r` with `self * r == IDENTITY`. Zero gives NaNs.
    pub fn inverse(self) -> Self {
        self.conjugate() * (1 / self.norm_squared())
    }

    /// Applies a rotation to `v`.
    pub fn rotate(self, v: Vector<T, 3>) -> Vector<T, 3> {
        let across = 2 * self.xyz().cross(v);
        v + self.w * across + self.xyz().cross(across)
    }

    /// Goes the same way as [`slerp`](Self::slerp) at less cost, but not at a steady speed.
    pub fn nlerp(self, other: Self, t: T) -> Self {
        (self * (1 - t) + self.nearer(other) * t).normalize()
    }

    /// Turns at a steady speed, by the shorter way, from the rotation `self` at `t = 0` to `other` at `t = 1`.
    pub fn slerp(self, other: Self, t: T) -> Self {
        let other = self.nearer(other);
        let chord_squared = (self - other).norm_squared();
        if chord_squared < T::EPSILON {
            self.nlerp(other, t)
        } else {
            // Unlike `acos` of the dot product, this is accurate for small angles.
            let angle = 2 * (0.5 * chord_squared.sqrt()).asin();
            (self * ((1 - t) * angle).sin() + other * (t * angle).sin()).normalize()
        }
    }

    /// Whichever of `other` and `-other`, which are the same rotation, is nearer.
    fn nearer(self, other: Self) -> Self {
        select(self.dot(other) < 0, -other, other)
    }
}

impl<T: Scalar> Default for Quaternion<T> {
    fn default() -> Self {
        Self::IDENTITY
    }
}

/// The real part is last.
impl<T> From<[T; 4]> for Quaternion<T> {
    #[inline]
    fn from([x, y, z, w]: [T; 4]) -> Self {
        Self { x, y, z, w }
    }
}

/// The real part is last.
impl<T> From<Quaternion<T>> for [T; 4] {
    #[inline]
    fn from(Quaternion { x, y, z, w }: Quaternion<T>) -> Self {
        [x, y, z, w]
    }
}
