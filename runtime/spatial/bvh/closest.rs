//! The point of a mesh that is closest to another.

use super::{Bounds, Bvh, Hit, LEAF, NO_NODE, Point, is_usable, unit_normal, weighted};
use crate::func;
use crate::lang::custom::detach;
use crate::math::{select, vec3};
use crate::value::{Real, Vector};

/// How far along the edge from `a` to `b` its point closest to the origin lies, from 0 to 1.
#[func]
fn along_edge<T: Real>(a: Point<T>, b: Point<T>) -> T {
    let (part, whole) = (a.dot(a - b), (a - b).norm_squared());
    if part <= 0 {
        0
    } else if part >= whole {
        1
    } else {
        part / whole
    }
}

/// The weights of the point of a triangle that is closest to the origin, and the square of its distance.
///
/// The edges are tried even where the foot of the normal seems to lie inside, since a sliver's normal is mostly rounding.
#[func]
fn closest_weights<T: Real>(corners: [Point<T>; 3]) -> (Vector<T, 3>, T) {
    let [a, b, c] = corners;
    let (u, v, w) = (along_edge(b, c), along_edge(c, a), along_edge(a, b));
    let (normal, mut foot) = (unit_normal(corners), vec3(1 - w, w, 0));
    let areas = vec3(normal.dot(b.cross(c - b)), normal.dot(c.cross(a - c)), normal.dot(a.cross(b - a)));
    if (areas.min_element() >= 0) & (areas.sum() > 0) {
        foot = areas / areas.sum();
    }
    let on_edges = [vec3(0, 1 - u, u), vec3(v, 0, 1 - v), vec3(1 - w, w, 0)];
    let mut best = (foot, weighted(corners, foot).norm_squared());
    for edge in 0..3 {
        let square = weighted(corners, on_edges[edge]).norm_squared();
        best = select(square < best.1, (on_edges[edge], square), best);
    }
    best
}

#[func]
fn seen_from<T: Real>(point: Point<T>, [a, b, c]: [Point<T>; 3]) -> [Point<T>; 3] {
    [a - point, b - point, c - point]
}

#[func]
fn squared_gap<T: Real>(bounds: Bounds<T>, point: Point<T>) -> T {
    (bounds.low - point).max(point - bounds.high).max(0).norm_squared()
}

#[func]
impl<T: Real> Bvh<T> {
    fn closest_leaf(&self, point: Point<T>, max_distance: T) -> i32 {
        let is_query = is_usable(point) & !max_distance.is_nan() & (max_distance >= 0);
        let (mut found, mut least) = (NO_NODE, max_distance.powi(2).min(T::MAX));
        // A walk's order cannot depend on the point. So a first descent into the nearer boxes finds a leaf whose distance rules
        // out most others.
        let (mut node, mut is_first) = (self.first_node(is_query), true);
        while node != NO_NODE && self.nodes[node].axis != LEAF {
            let child = self.nodes[node].content;
            let gaps = (
                squared_gap(self.nodes[child].bounds, point),
                squared_gap(self.nodes[child + 1].bounds, point),
            );
            node = child + (gaps.1 < gaps.0) as i32;
        }
        while node != NO_NODE {
            let here = self.nodes[node];
            let is_near = squared_gap(here.bounds, point) <= least;
            if is_near & (here.axis != LEAF) {
                node = here.content;
                continue;
            }
            if is_near {
                let (_, square) = closest_weights(seen_from(point, detach(self.corners_of(here.content))));
                (found, least) = select(square <= least, (node, square), (found, least));
            }
            (node, is_first) = (select(is_first, super::ROOT, self.onward[[node, 0]]), false);
        }
        found
    }

    /// Returns the place on the mesh that is closest to `point`, unless it is further than `max_distance`. A point that is not
    /// finite has none.
    ///
    /// # Panics
    ///
    /// If `point` is finite but beyond the limit that [`new`](Self::new) sets for vertices.
    pub fn closest_point(&self, point: Vector<T, 3>, max_distance: T) -> Option<Hit<T>> {
        // The walk gives only an index, which keeps it out of the derivatives.
        let leaf = self.closest_leaf(detach(point), detach(max_distance));
        if leaf == NO_NODE {
            return None;
        }
        let triangle = self.nodes[leaf].content;
        let corners = self.corners_of(triangle);
        let relative = seen_from(point, corners);
        let (weights, _) = closest_weights(relative);
        Some(Hit::on(triangle, corners, weights, weighted(relative, weights).norm()))
    }
}
