//! Rays, which cannot slip between triangles that share an edge or a vertex.
//!
//! As in the watertight test of Woop, Benthin and Wald, space is sheared so that the ray runs along an axis.
//!
//! 1. A vertex is sheared to the same place whichever triangle it belongs to.
//! 2. The side of an edge that the ray passes on is exact for those places, and a tie counts for both sides.
//! 3. Boxes are widened by more than the shear can move a vertex.

use super::{Bounds, Bvh, Hit, LEAF, NO_NODE, Point, first_child, is_usable, turned};
use crate::lang::custom::detach;
use crate::math::{select, vec3};
use crate::spatial::is_finite;
use crate::value::{Real, Vector};
use crate::{Element, func};

/// How much a box is widened, in `EPSILON`s of its distance. That covers the shear, the box's own test, and a flat slope
/// being replaced by `EPSILON`, with room for a GPU's looser division.
const MARGIN: i32 = 16;

#[derive(Clone, Copy, Element)]
struct Ray<T: Real> {
    origin: Point<T>,
    /// The axis that it runs most steeply along, and its direction's component there.
    axis: i32,
    speed: T,
    /// The direction, with that component scaled to a magnitude of one.
    slope: Point<T>,
}

/// Turns the axes until `axis` is the last.
#[func]
fn with_last<T: Real>(v: Point<T>, axis: i32) -> Point<T> {
    select(axis == 2, v, select(axis == 0, turned(v), turned(turned(v))))
}

/// Twice the area that an edge spans with the ray. Swapping its ends changes only the sign.
#[func]
fn edge_area<T: Real>(a: Point<T>, b: Point<T>) -> T {
    let (forward, backward) = (a.x * b.y, a.y * b.x);
    let mut area = forward - backward;
    // Rounding cannot swap two products, but it can make them equal. What it took off each then decides.
    if area == 0 {
        area += a.x.mul_add(b.y, -forward) - a.y.mul_add(b.x, -backward);
    }
    area
}

#[func]
impl<T: Real> Ray<T> {
    fn new(origin: Point<T>, direction: Point<T>) -> Self {
        let size = direction.abs();
        let axis = select((size.x >= size.y) & (size.x >= size.z), 0, select(size.y >= size.z, 1, 2));
        let speed = with_last(direction, axis).z;
        Ray { origin, axis, speed, slope: direction / speed.abs() }
    }

    /// A vertex as seen along the ray. Its last component is the distance along the ray's axis.
    fn sheared(&self, vertex: Point<T>) -> Point<T> {
        let (from, slope) = (with_last(vertex - self.origin, self.axis), with_last(self.slope, self.axis));
        let depth = select(self.speed < 0, -from.z, from.z);
        // Named, so that it is rounded alike in every copy of this code.
        let drift = depth * slope;
        vec3(from.x - drift.x, from.y - drift.y, depth)
    }

    /// The distance to where the ray's line crosses a triangle, and the weights there.
    fn crossing(&self, [a, b, c]: [Point<T>; 3]) -> Option<(T, Vector<T, 3>)> {
        let (a, b, c) = (self.sheared(a), self.sheared(b), self.sheared(c));
        let areas = vec3(edge_area(b, c), edge_area(c, a), edge_area(a, b));
        if (areas.min_element() < 0) == (areas.max_element() > 0) {
            return None;
        }
        let weights = areas / areas.sum();
        Some((weights.dot(vec3(a.z, b.z, c.z)) / self.speed.abs(), weights))
    }

    /// Whether the ray may touch a box within `distance`. `across` holds the reciprocals of the slopes.
    fn may_touch(&self, across: Point<T>, bounds: Bounds<T>, distance: T) -> bool {
        let (low, high) = (bounds.low - self.origin, bounds.high - self.origin);
        let margin = MARGIN as T * T::EPSILON * high.max(-low).max_element();
        let (one, other) = ((low - margin) * across, (high + margin) * across);
        one.min(other).max_element().max(0) <= one.max(other).min_element().min(distance * self.speed.abs())
    }
}

#[func]
impl<T: Real> Bvh<T> {
    /// The leaf that a ray meets first, or with `ANY` the first that the walk comes to.
    fn leaf_on_ray<const ANY: bool>(&self, origin: Point<T>, direction: Point<T>, max_distance: T) -> i32 {
        let is_ray = is_usable(origin) & is_finite(direction) & (direction.abs().max_element() > 0);
        let ray = Ray::new(origin, direction);
        // No infinities, which give NaNs beside a zero and which WGSL does not promise.
        let across = 1 / ray.slope.abs().max(T::EPSILON).copysign(ray.slope);
        let octant = (across.x < 0) as i32 + 2 * (across.y < 0) as i32 + 4 * (across.z < 0) as i32;
        let (mut found, mut nearest) = (NO_NODE, max_distance.min(T::MAX));
        let mut node = self.first_node(is_ray & !max_distance.is_nan());
        while node != NO_NODE {
            let here = self.nodes[node];
            let touches = ray.may_touch(across, here.bounds, nearest);
            if touches & (here.axis != LEAF) {
                node = here.content + first_child(here.axis, octant);
                continue;
            }
            if touches
                && let Some((distance, _)) = ray.crossing(detach(self.corners_of(here.content)))
                && (distance >= 0) & (distance <= nearest)
            {
                (found, nearest) = (node, distance);
                if ANY {
                    break;
                }
            }
            node = self.onward[[node, octant]];
        }
        found
    }

    /// Returns the first place at which `origin + distance * direction` meets the mesh, from either side, with `distance`
    /// from zero to `max_distance`.
    ///
    /// A ray does not leak through an edge or a vertex that triangles share. One with a NaN, an infinite component or no
    /// direction meets nothing. A ray that starts on the mesh may meet it at once, so start it a little way off.
    ///
    /// # Panics
    ///
    /// If `origin` is finite but beyond the limit that [`new`](Self::new) sets for vertices.
    pub fn ray_hit(&self, origin: Vector<T, 3>, direction: Vector<T, 3>, max_distance: T) -> Option<Hit<T>> {
        // The walk gives only an index, which keeps it out of the derivatives.
        let leaf = self.leaf_on_ray::<false>(detach(origin), detach(direction), detach(max_distance));
        if leaf == NO_NODE {
            return None;
        }
        let triangle = self.nodes[leaf].content;
        let corners = self.corners_of(triangle);
        let (distance, weights) = Ray::new(origin, direction).crossing(corners)?;
        Some(Hit::on(triangle, corners, weights, distance))
    }

    /// Returns whether [`ray_hit`](Self::ray_hit) would find anything, and is faster when it would. With the direction `b - a`
    /// and a `max_distance` of one, that is whether the mesh lies between `a` and `b`.
    ///
    /// # Panics
    ///
    /// As `ray_hit` does.
    pub fn any_hit(&self, origin: Vector<T, 3>, direction: Vector<T, 3>, max_distance: T) -> bool {
        self.leaf_on_ray::<true>(detach(origin), detach(direction), detach(max_distance)) != NO_NODE
    }
}
