//! Builds the tree from the triangles' order along a Morton curve.
//!
//! Each *gap* between two neighbours in that order belongs to one inner node, which covers all the triangles around it
//! whose codes start as those two do. The children of gap `g` are the nodes `2g + 1` and `2g + 2`. So every node is found
//! from the codes alone, apart from all others.

use super::{Bounds, Bvh, LEAF, NO_NODE, Node, Point, ROOT, coordinate_limit, corners, first_child};
use crate::autodiff::no_grad;
use crate::error::Error;
use crate::field::Field;
use crate::math::select;
use crate::spatial::{is_finite, zeros_on};
use crate::tensor::sort_by_key;
use crate::value::{IVec3, Real, Vector};
use crate::{func, kernel};

/// A code is two words, each with this many bits of each axis. One would not tell apart the triangles of a small, fine
/// object in a large scene.
const BITS_PER_WORD: u32 = 10;

/// Triangles that span more than this part of the scene get a subtree of their own, or they would swell the boxes of small ones.
const LARGE: f32 = 0.25;

const NO_TRIANGLE: i32 = i32::MAX;

type Indices = Field<i32, 1>;

#[func]
fn is_in_limits<T: Real>(vertex: Point<T>) -> bool {
    is_finite(vertex) & (vertex.abs().max_element() <= coordinate_limit::<T>())
}

/// Lists the triangles in `order`, and returns the first bad one and the bounds of them all.
#[kernel(__no_lanes)]
fn inspect<T: Real>(
    vertices: &Field<Point<T>, 1>,
    triangles: &Field<IVec3, 1>,
    first: i32,
    order: &mut Indices,
) -> (i32, Bounds<T>) {
    let (mut bad, Bounds { mut low, mut high }) = (NO_TRIANGLE, Bounds::<T>::EMPTY);
    for i in order.indices() {
        order[i] = first + i;
        for corner in 0..3 {
            let index = triangles[first + i][corner];
            if vertices.contains(index) && is_in_limits(vertices[index]) {
                low = low.min(vertices[index]);
                high = high.max(vertices[index]);
            } else {
                bad = bad.min(first + i);
            }
        }
    }
    (bad, Bounds { low, high })
}

fn refusal<T: Real>(vertices: &Field<Point<T>, 1>, triangle: i32, indices: IVec3) -> Error {
    let fault = |index: i32| match vertices.try_get([index]) {
        Err(_) => Some(format!(
            "triangle {triangle} names vertex {index}, but the vertices have the indices {:?}; if the mesh counts from \
             one, subtract one",
            vertices.range(0)
        )),
        Ok(vertex) if !is_in_limits(vertex) => Some(format!(
            "vertex {index} of triangle {triangle} is {vertex:?}, but coordinates must be finite and within {:?}; remove \
             the triangle, or scale the mesh down",
            coordinate_limit::<T>()
        )),
        Ok(_) => None,
    };
    // A GPU may round the limit itself differently from the host.
    let at_limit = || format!("triangle {triangle} reaches the limit of coordinates; scale the mesh down");
    Error::InvalidInput { reason: indices.to_array().into_iter().find_map(fault).unwrap_or_else(at_limit) }
}

/// The two words of a triangle's code, the more significant first. In both, bit `k` belongs to axis `k % 3`.
#[func]
fn morton_code<T: Real>(own: Bounds<T>, scene: Bounds<T>) -> [u32; 2] {
    let side = (scene.high - scene.low).max_element().max(T::MIN_POSITIVE);
    let centre = (0.5 * (own.low + own.high) - scene.low) / side;
    let steps = 1u32 << (2 * BITS_PER_WORD);
    let cell = (centre * steps as T).cast::<u32>().min(steps - 1);
    let is_large = (own.high - own.low).max_element() > LARGE as T * side;
    let mut words = [(is_large as u32) << (3 * BITS_PER_WORD), 0];
    for bit in 0..BITS_PER_WORD {
        for axis in 0..3u32 {
            words[0] |= ((cell[axis] >> (BITS_PER_WORD + bit)) & 1) << (3 * bit + axis);
            words[1] |= ((cell[axis] >> bit) & 1) << (3 * bit + axis);
        }
    }
    words
}

#[kernel(__no_lanes)]
fn read_words<T: Real>(
    vertices: &Field<Point<T>, 1>,
    triangles: &Field<IVec3, 1>,
    order: &Indices,
    (scene, word): (Bounds<T>, i32),
    words: &mut Field<u32, 1>,
) {
    for i in order.indices() {
        words[i] = morton_code(Bounds::around(corners(vertices, triangles[order[i]])), scene)[word];
    }
}

/// Fills in the codes, and a segment tree: triangle `i` has box `n + i`, and box `k` joins `2k` and `2k + 1`.
#[kernel(__no_lanes)]
fn measure<T: Real>(
    vertices: &Field<Point<T>, 1>,
    triangles: &Field<IVec3, 1>,
    order: &Indices,
    scene: Bounds<T>,
    codes: &mut Field<[u32; 2], 1>,
    segments: &mut Field<Bounds<T>, 1>,
) {
    let count = order.extent(0);
    for i in order.indices() {
        let own = Bounds::around(corners(vertices, triangles[order[i]]));
        codes[i] = morton_code(own, scene);
        segments[count + i] = own;
    }
    #[repeat]
    for level in (0..=count.ilog2()).rev() {
        #[shared(segments)]
        for k in 1 << level..count.min(2 << level) {
            segments[k] = segments[2 * k].joined(segments[2 * k + 1]);
        }
    }
}

/// The bounds of the triangles `first..=last` in the order.
#[func]
fn bounds_of_span<T: Real>(segments: &Field<Bounds<T>, 1>, first: i32, last: i32) -> Bounds<T> {
    let count = segments.extent(0) / 2;
    let (mut low, mut high, mut bounds) = (count + first, count + last, Bounds::<T>::EMPTY);
    // A box at either end is taken even if its parent will be, since a second time changes nothing.
    while low <= high {
        bounds = bounds.joined(segments[low]).joined(segments[high]);
        (low, high) = ((low + 1) >> 1, (high - 1) >> 1);
    }
    bounds
}

/// The number of leading bits that two codes share, where a position counts as a third word, or -1 if `j` is no position.
#[func]
fn shared_bits(codes: &Field<[u32; 2], 1>, i: i32, j: i32) -> i32 {
    if !codes.contains(j) {
        return -1;
    }
    let (high, low) = (codes[i][0] ^ codes[j][0], codes[i][1] ^ codes[j][1]);
    let (before, word) = select(high != 0, (0, high), select(low != 0, (32, low), (64, (i ^ j) as u32)));
    before + word.leading_zeros() as i32
}

/// The furthest position from `from`, in the direction of `sign`, that shares at least `bits` with it.
#[func]
fn end_of_span(codes: &Field<[u32; 2], 1>, from: i32, sign: i32, bits: i32) -> i32 {
    let mut end = from;
    for level in (0..=codes.extent(0).ilog2()).rev() {
        let further = end + (sign << level);
        end = select(shared_bits(codes, from, further) >= bits, further, end);
    }
    end
}

/// The node that covers `first..=last`. Its parent has the gap at one end: the one whose sides are more alike.
#[func]
fn node_of_span(codes: &Field<[u32; 2], 1>, first: i32, last: i32) -> i32 {
    select(shared_bits(codes, last, last + 1) > shared_bits(codes, first, first - 1), 2 * last + 1, 2 * first)
}

/// `owners` gets the node of each gap.
#[kernel(__no_lanes)]
fn link<T: Real>(
    order: &Indices,
    codes: &Field<[u32; 2], 1>,
    segments: &Field<Bounds<T>, 1>,
    owners: &mut Indices,
    nodes: &mut Field<Node<T>, 1>,
    onward: &mut Field<i32, 2>,
) {
    for i in order.indices() {
        let bounds = segments[order.extent(0) + i];
        nodes[node_of_span(codes, i, i)] = Node { bounds, axis: LEAF, content: order[i] };
    }
    for gap in owners.indices() {
        let bits = shared_bits(codes, gap, gap + 1);
        let (first, last) = (end_of_span(codes, gap, -1, bits), end_of_span(codes, gap, 1, bits));
        let (node, bounds) = (node_of_span(codes, first, last), bounds_of_span(segments, first, last));
        nodes[node] = Node { bounds, axis: (31 - bits % 32) % 3, content: 2 * gap + 1 };
        owners[gap] = node;
    }
    for [start, octant] in onward.indices() {
        let (mut node, mut next) = (start, NO_NODE);
        while node != ROOT {
            let (parent, side) = (owners[(node - 1) >> 1], (node - 1) & 1);
            if side == first_child(nodes[parent].axis, octant) {
                next = node + 1 - 2 * side;
                break;
            }
            node = parent;
        }
        onward[[start, octant]] = next;
    }
}

impl<T: Real> Bvh<T> {
    /// Builds the tree on the mesh's own device. Each cell of `triangles` holds three indices into `vertices`.
    ///
    /// The mesh may be empty, open or self-intersecting, and triangles may repeat or have no area.
    ///
    /// # Errors
    ///
    /// - A triangle names a vertex that does not exist, or one with a coordinate that is a NaN or beyond `T::MAX.sqrt() / 16`,
    ///   which for `f32` is 1.15e18.
    /// - A field is sparse, or there is no memory.
    ///
    /// # Panics
    ///
    /// If one field is on a GPU and the other is elsewhere.
    #[track_caller]
    pub fn new(vertices: &Field<Vector<T, 3>, 1>, triangles: &Field<IVec3, 1>) -> Result<Self, Error> {
        vertices.check_plain("Bvh::new").and(triangles.check_plain("Bvh::new"))?;
        let (device, count) = (vertices.device(), triangles.len());
        let size = (2 * count).saturating_sub(1);
        let (nodes, onward) = no_grad(|| {
            let (mut nodes, mut onward) = (zeros_on(device, [size])?, zeros_on(device, [size, 8])?);
            if count == 0 {
                return Ok((nodes, onward));
            }
            let (mut order, mut words) = (zeros_on(device, [count])?, zeros_on(device, [count])?);
            let (bad, scene) = inspect(vertices, triangles, triangles.offset()[0], &mut order);
            if bad != NO_TRIANGLE {
                return Err(refusal(vertices, bad, triangles.get([bad])));
            }
            for word in [1, 0] {
                read_words(vertices, triangles, &order, (scene, word), &mut words);
                order = sort_by_key(&words, &order).1;
            }
            let (mut codes, mut segments) = (zeros_on(device, [count])?, zeros_on(device, [2 * count])?);
            measure(vertices, triangles, &order, scene, &mut codes, &mut segments);
            link(&order, &codes, &segments, &mut zeros_on(device, [count - 1])?, &mut nodes, &mut onward);
            Ok((nodes, onward))
        })?;
        Ok(Bvh { vertices: vertices.clone(), triangles: triangles.clone(), nodes, onward })
    }
}
