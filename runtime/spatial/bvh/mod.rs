//! A tree of boxes around the triangles of a mesh, with one triangle in each leaf.
//!
//! A walk has no stack. For each of the eight octants that a ray can point into, every node knows the node that follows its
//! subtree when nearer children go first.

mod build;
mod closest;
mod ray;

use std::fmt;

use crate::field::Field;
use crate::math::select;
use crate::value::{IVec3, Real, Vector};
use crate::{Args, Element, func};

const ROOT: i32 = 0;
/// In place of a node: the end of a walk, or no result.
const NO_NODE: i32 = -1;
/// In place of an axis: the node is a leaf.
const LEAF: i32 = -1;

type Point<T> = Vector<T, 3>;

#[derive(Clone, Copy, Element)]
struct Bounds<T: Real> {
    low: Point<T>,
    high: Point<T>,
}

#[func]
impl<T: Real> Bounds<T> {
    const EMPTY: Self = Bounds { low: Vector { items: [T::MAX; 3] }, high: Vector { items: [T::MIN; 3] } };

    fn around([a, b, c]: [Point<T>; 3]) -> Self {
        Bounds { low: a.min(b).min(c), high: a.max(b).max(c) }
    }

    fn joined(self, other: Self) -> Self {
        Bounds { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

#[derive(Clone, Copy, Element)]
struct Node<T: Real> {
    bounds: Bounds<T>,
    /// The axis along which the first child lies lower than the second, or `LEAF`.
    axis: i32,
    /// The first of the two children, which lie side by side, or a leaf's triangle.
    content: i32,
}

/// Which of two children, 0 or 1, comes first for a ray whose `octant` has a bit for each axis that it runs down.
#[func]
fn first_child(axis: i32, octant: i32) -> i32 {
    (octant >> axis) & 1
}

/// No product of two differences of coordinates within this overflows.
#[func]
fn coordinate_limit<T: Real>() -> T {
    T::MAX.sqrt() / 16
}

/// Whether a query can start from a point at all.
#[func]
fn is_usable<T: Real>(point: Point<T>) -> bool {
    let (finite, limit) = (super::is_finite(point), coordinate_limit::<T>());
    assert!(
        !finite | (point.abs().max_element() <= limit),
        "a mesh cannot be queried from {point:?}, which has a coordinate beyond {limit:?}; scale the scene down"
    );
    finite
}

/// A bounding volume hierarchy, which finds where rays meet a triangle mesh and which of its points is closest.
///
/// It shares the mesh as it was when built, so build a new one whenever the mesh moves. A [`Hit`] has derivatives by the
/// query, and by the vertices if they were tracked then.
///
/// ```
/// use fieldloom::prelude::*;
/// use fieldloom::spatial::Bvh;
///
/// let vertices = Field::from_vec([3], vec![vec3(0.0, 0.0, 0.0), vec3(4.0, 0.0, 0.0), vec3(0.0, 4.0, 0.0)])?;
/// let mesh = Bvh::new(&vertices, &Field::filled([1], ivec3(0, 1, 2)))?;
/// let hit = mesh.ray_hit(vec3(1.0, 2.0, 5.0), vec3(0.0, 0.0, -1.0), f32::INFINITY).unwrap();
/// assert_eq!((hit.distance, hit.weights), (5.0, vec3(0.25, 0.25, 0.5)));
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[derive(Clone, Args)]
pub struct Bvh<T: Real> {
    vertices: Field<Point<T>, 1>,
    triangles: Field<IVec3, 1>,
    nodes: Field<Node<T>, 1>,
    /// By node and octant, where a walk goes when it is done with the node's subtree.
    onward: Field<i32, 2>,
}

impl<T: Real> fmt::Debug for Bvh<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bvh").field("triangles", &self.triangles.len()).finish_non_exhaustive()
    }
}

/// A place on a mesh that a query found.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[non_exhaustive]
pub struct Hit<T: Real> {
    /// How far it is from the query's point. For a ray, the unit is the length of its direction.
    pub distance: T,
    /// The index of its triangle.
    pub triangle: i32,
    /// Its barycentric coordinates: the weights of the triangle's three vertices, which sum to one.
    pub weights: Vector<T, 3>,
    /// The place itself.
    pub point: Vector<T, 3>,
    /// The triangle's unit normal, on the side from which its vertices run anticlockwise. It is zero if there is no area.
    pub normal: Vector<T, 3>,
}

#[func]
impl<T: Real> Hit<T> {
    fn on(triangle: i32, corners: [Point<T>; 3], weights: Vector<T, 3>, distance: T) -> Self {
        Hit { distance, triangle, weights, point: weighted(corners, weights), normal: unit_normal(corners) }
    }
}

#[func]
fn corners<T: Real>(vertices: &Field<Point<T>, 1>, triangle: IVec3) -> [Point<T>; 3] {
    [vertices[triangle.x], vertices[triangle.y], vertices[triangle.z]]
}

#[func]
fn weighted<T: Real>([a, b, c]: [Point<T>; 3], weights: Vector<T, 3>) -> Point<T> {
    // From a corner, so that a triangle in a plane of the axes gives points exactly in that plane.
    a + (weights.y * (b - a) + weights.z * (c - a))
}

#[func]
fn unit_normal<T: Real>([a, b, c]: [Point<T>; 3]) -> Point<T> {
    let (u, v) = (b - a, c - a);
    // Rounded apart, so that equal sides give exactly zero.
    let (forward, backward) = (turned(u) * turned(turned(v)), turned(turned(u)) * turned(v));
    let area = forward - backward;
    // The square of an area overflows or vanishes long before a coordinate does.
    let largest = area.abs().max_element();
    (area / select(largest >= T::MIN_POSITIVE, largest, T::ONE)).normalize_or_zero()
}

/// Moves each component to the axis before its own.
#[func]
fn turned<T: Real>(v: Point<T>) -> Point<T> {
    crate::math::vec3(v.y, v.z, v.x)
}

#[func]
impl<T: Real> Bvh<T> {
    fn first_node(&self, is_wanted: bool) -> i32 {
        select(is_wanted & (self.nodes.extent(0) > 0), ROOT, NO_NODE)
    }

    fn corners_of(&self, triangle: i32) -> [Point<T>; 3] {
        corners(&self.vertices, self.triangles[triangle])
    }
}
