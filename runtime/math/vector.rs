//! What vectors offer beyond their components' own methods.

use super::{lerp, vec2, vec3, vec4};
use crate::func;
use crate::value::{Element, Integer, Matrix, Real, Scalar, Vector};

#[func]
impl<T: Scalar, const N: usize> Vector<T, N> {
    /// Zero in every component.
    pub const ZERO: Self = Element::ZERO;
    /// One in every component.
    pub const ONE: Self = Vector { items: [T::ONE; N] };

    /// Builds a vector with `value` in every component.
    pub fn splat(value: T) -> Self {
        Self::from_array([value; N])
    }

    /// Builds the vector that is one along `axis` and zero along the others.
    #[inline(always)]
    pub fn unit<K: Integer>(axis: K) -> Self {
        let mut v = Self::ZERO;
        v[axis] = 1;
        v
    }

    /// Builds a vector from its components.
    pub fn from_array(items: [T; N]) -> Self {
        let mut v = Self::ZERO;
        for k in 0..N {
            v[k] = items[k];
        }
        v
    }

    /// Returns the components.
    pub fn to_array(self) -> [T; N] {
        let mut items = [T::ZERO; N];
        for k in 0..N {
            items[k] = self[k];
        }
        items
    }

    /// Returns the sum of the components.
    pub fn sum(self) -> T {
        let mut sum = self[0];
        for k in 1..N {
            sum += self[k];
        }
        sum
    }

    /// Returns the product of the components.
    pub fn product(self) -> T {
        let mut product = self[0];
        for k in 1..N {
            product *= self[k];
        }
        product
    }

    /// Returns the least component.
    pub fn min_element(self) -> T {
        let mut least = self[0];
        for k in 1..N {
            least = least.min(self[k]);
        }
        least
    }

    /// Returns the greatest component.
    pub fn max_element(self) -> T {
        let mut greatest = self[0];
        for k in 1..N {
            greatest = greatest.max(self[k]);
        }
        greatest
    }

    /// Returns the dot product.
    pub fn dot(self, other: Self) -> T {
        let mut sum = self[0] * other[0];
        for k in 1..N {
            sum += self[k] * other[k];
        }
        sum
    }

    /// Returns the square of the length.
    pub fn norm_squared(self) -> T {
        self.dot(self)
    }

    /// Returns the matrix whose entry `[r, c]` is `self[r] * other[c]`.
    pub fn outer<const C: usize>(self, other: Vector<T, C>) -> Matrix<T, N, C> {
        Matrix::from_cols([self]) * Matrix::from_cols([other]).transpose()
    }
}

#[func]
impl<T: Real, const N: usize> Vector<T, N> {
    /// Returns the length.
    pub fn norm(self) -> T {
        self.dot(self).sqrt()
    }

    /// Returns the vector of length one in the same direction. The zero vector gives NaNs.
    pub fn normalize(self) -> Self {
        self * (1 / self.norm())
    }

    /// Like [`normalize`](Self::normalize), but gives zero where the square of the length is zero, subnormal
    /// or not finite.
    pub fn normalize_or_zero(self) -> Self {
        if self.norm_squared().is_normal() { self.normalize() } else { Self::ZERO }
    }

    /// Returns the distance between two points.
    pub fn distance(self, other: Self) -> T {
        (self - other).norm()
    }

    /// Mirrors the vector in the plane whose normal is `normal`, which must have length one.
    pub fn reflect(self, normal: Self) -> Self {
        self - 2 * self.dot(normal) * normal
    }

    /// Goes in a straight line from `self` at `t = 0` to `other` at `t = 1`.
    pub fn lerp(self, other: Self, t: T) -> Self {
        lerp(self, other, t)
    }
}

#[func]
impl<T: Scalar> Vector<T, 1> {
    /// Adds a last component.
    pub fn extend(self, y: T) -> Vector<T, 2> {
        vec2(self.x, y)
    }
}

#[func]
impl<T: Scalar> Vector<T, 2> {
    /// Returns the signed area of the parallelogram that the two vectors span.
    pub fn cross(self, other: Self) -> T {
        self.x * other.y - self.y * other.x
    }

    /// Returns the vector turned a quarter turn, from x towards y.
    pub fn perp(self) -> Self {
        vec2(-self.y, self.x)
    }

    /// Adds a last component.
    pub fn extend(self, z: T) -> Vector<T, 3> {
        vec3(self.x, self.y, z)
    }
}

#[func]
impl<T: Scalar> Vector<T, 3> {
    /// Returns the cross product.
    pub fn cross(self, other: Self) -> Self {
        vec3(self.y, self.z, self.x) * vec3(other.z, other.x, other.y)
            - vec3(self.z, self.x, self.y) * vec3(other.y, other.z, other.x)
    }

    /// Adds a last component.
    pub fn extend(self, w: T) -> Vector<T, 4> {
        vec4(self.x, self.y, self.z, w)
    }

    /// Drops the last component.
    pub fn truncate(self) -> Vector<T, 2> {
        vec2(self.x, self.y)
    }
}

#[func]
impl<T: Scalar> Vector<T, 4> {
    /// Drops the last component.
    pub fn truncate(self) -> Vector<T, 3> {
        vec3(self.x, self.y, self.z)
    }
}
