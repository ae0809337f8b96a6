//! Sampling between cells, against a sum of tent functions over the whole field.

use std::array::from_fn;

use fieldloom::math::{Linear, sample_clamped, sample_wrapped};
use fieldloom::prelude::*;

use crate::plain::{Float, assert_near, components, noise};
use crate::support::*;

#[kernel]
fn sample_all<T: Real, A: Linear<T>, const N: usize>(
    field: &Field<A, N>,
    positions: &Field<Vector<T, N>, 1>,
    out: &mut Field<[A; 2], 1>,
) {
    for i in out.indices() {
        out[i] = [sample_clamped(field, positions[i]), sample_wrapped(field, positions[i])];
    }
}

/// The weights of `cell` at `position`: clamped, then wrapped.
fn tents<const N: usize>(
    offset: [i32; N],
    shape: [usize; N],
    cell: [i32; N],
    position: [f64; N],
) -> [f64; 2] {
    let tent = |distance: f64| (1.0 - distance.abs()).max(0.0);
    (0..N).fold([1.0; 2], |[clamped, wrapped], k| {
        let (first, extent, cell) = (f64::from(offset[k]), shape[k] as f64, f64::from(cell[k]));
        let ahead = (position[k] - cell).rem_euclid(extent);
        [
            clamped * tent(position[k].clamp(first, first + extent - 1.0) - cell),
            wrapped * (tent(ahead) + tent(extent - ahead)),
        ]
    })
}

fn check<T: Float, A: Linear<T>, const N: usize, const K: usize>(
    offset: [i32; N],
    shape: [usize; N],
    pack: fn([T; K]) -> A,
    unpack: fn(A) -> [T; K],
) {
    let cells: Vec<_> =
        indices(offset, shape).zip(0..).map(|(p, k)| (p, noise::<K>(k).map(T::narrow))).collect();
    // Whole, half and arbitrary positions, up to a few periods beyond each edge.
    let position = |i: i32| {
        let steps = [1.0, 2.0, 4096.0][i as usize % 3];
        let along =
            |k: usize| (noise::<N>(i)[k] * f64::from(1 + i % 4) * shape[k] as f64 * steps).round() / steps;
        Vector::from(from_fn(|k| T::narrow(f64::from(offset[k]) + along(k))))
    };
    let positions: Vec<_> = (0..300).map(position).collect();
    each_device(|on| {
        let (mut field, mut out) = (on.zeros_at(offset, shape), on.zeros([positions.len()]));
        cells.iter().for_each(|&(p, value)| field.set(p, pack(value)));
        sample_all(&field, &on.line(&positions), &mut out);
        for (&p, in_kernel) in positions.iter().zip(out.to_vec()) {
            let on_host = [sample_clamped(&field, p), sample_wrapped(&field, p)];
            for (edge, name) in ["the clamped sample", "the wrapped sample"].into_iter().enumerate() {
                let weight = |cell| tents(offset, shape, cell, components(p))[edge];
                let expected: [f64; K] =
                    from_fn(|k| cells.iter().map(|&(cell, value)| weight(cell) * value[k].into()).sum());
                for actual in [in_kernel[edge], on_host[edge]] {
                    assert_near(name, p, &unpack(actual).map(Into::into), &expected, 4.0 * T::EPSILON.into());
                }
            }
        }
    });
}

#[test]
fn samples_are_weighted_means_of_the_nearest_cells() {
    check::<f32, f32, 1, 1>([3], [5], |[x]| x, |x| [x]);
    for (offset, shape) in [([0, 0], [4, 7]), ([-3, 100], [5, 2]), ([2, -1], [1, 1])] {
        check::<f32, f32, 2, 1>(offset, shape, |[x]| x, |x| [x]);
    }
    check::<f64, DVec2, 3, 2>([-2, 0, 5], [3, 4, 2], Into::into, Into::into);
}

#[test]
fn wild_positions_never_fault() {
    let wild = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 3e9, -3e9, 1e8, -1e-30];
    each_device(|on| {
        for first in [0, -7, i32::MIN, i32::MAX - 3] {
            let (mut field, mut out) = (on.zeros_at([first], [3]), on.zeros([wild.len()]));
            (0..3).for_each(|k| field.set([first + k], (k + 1) as f32));
            sample_all(&field, &on.line(&wild.map(Vector::splat)), &mut out);
            for (x, [clamped, wrapped]) in wild.into_iter().zip(out.to_vec()) {
                assert_eq!((clamped.is_nan(), wrapped.is_nan()), (x.is_nan(), !x.is_finite()));
                assert!(!x.is_finite() || (1.0..=3.0).contains(&wrapped), "{x} gives {wrapped}");
                if x.abs() > 1e9 {
                    assert_eq!(clamped, if x > 0.0 { 3.0 } else { 1.0 }, "at {x}, from {first}");
                }
            }
        }
    });
}

#[test]
fn an_empty_field_is_a_fault() {
    each_device(|on| {
        let (field, positions) = (on.zeros::<f32, 2>([3, 0]), on.line(&[Vec2::ZERO; 40]));
        assert_faults(&["sample_all", "cannot sample an empty field: axis 1"], || {
            sample_all(&field, &positions, &mut on.zeros([40]));
        });
    });
}
