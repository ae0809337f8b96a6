use fieldloom::Error;
use fieldloom::prelude::*;
use fieldloom::spatial::HashGrid;

use crate::support::{Target, each_device, indices, same_on_any_pool_of};
use crate::{cloud, line_at};

type Query<const N: usize> = (Vector<f32, N>, f32);

/// Lists the neighbours other than `skipped`, until a row of `found` is full.
#[kernel]
fn list<const N: usize>(
    grid: &HashGrid<f32, N>,
    queries: &Field<Query<N>, 1>,
    skipped: i32,
    found: &mut Field<i32, 2>,
    counts: &mut Field<i32, 1>,
) {
    for q in queries.indices() {
        let mut count = 0;
        for j in grid.near(queries[q].0, queries[q].1) {
            if j == skipped {
                continue;
            }
            if count == found.extent(1) {
                break;
            }
            found[[q, count]] = j;
            count += 1;
        }
        counts[q] = count;
    }
}

const NONE: i32 = i32::MIN;

fn neighbours<const N: usize>(
    on: &Target,
    grid: &HashGrid<f32, N>,
    queries: &[Query<N>],
    (skipped, most): (i32, usize),
) -> Vec<Vec<i32>> {
    let (mut found, mut counts) = (on.zeros([queries.len(), most]), on.zeros([queries.len()]));
    list(grid, &on.line(queries), skipped, &mut found, &mut counts);
    let found = found.to_vec();
    counts
        .to_vec()
        .into_iter()
        .enumerate()
        .map(|(q, count)| found[q * most..][..count as usize].to_vec())
        .collect()
}

/// In `f64`, where no square of an `f32` overflows or vanishes.
fn within<const N: usize>(points: &[Vector<f32, N>], first: i32, (centre, radius): Query<N>) -> Vec<i32> {
    let distance = |point: Vector<f32, N>| {
        (0..N).map(|k| (f64::from(point[k]) - f64::from(centre[k])).powi(2)).sum::<f64>().sqrt()
    };
    let is_near = |point| distance(point).is_finite() && distance(point) <= f64::from(radius);
    (first..).zip(points).filter(|&(_, &point)| is_near(point)).map(|(i, _)| i).collect()
}

/// Checks the neighbours and that all devices list them alike, and returns their number.
#[track_caller]
fn check<const N: usize>(points: &[Vector<f32, N>], first: i32, cell: f32, queries: &[Query<N>]) -> usize {
    let run = |on: &Target| {
        let grid = HashGrid::new(&line_at(on, first, points), cell).unwrap();
        neighbours(on, &grid, queries, (NONE, points.len() + 1))
    };
    let reference = run(&Target::checked());
    for (&query, found) in queries.iter().zip(&reference) {
        let mut sorted = found.clone();
        sorted.sort();
        assert_eq!(sorted, within(points, first, query), "for {query:?} with cells of {cell}");
    }
    each_device(|on| assert!(on.is_checked() || run(on) == reference, "another list with cells of {cell}"));
    reference.concat().len()
}

fn around<const N: usize>(centres: &[Vector<f32, N>], radii: &[f32]) -> Vec<Query<N>> {
    centres.iter().flat_map(|&centre| radii.iter().map(move |&radius| (centre, radius))).collect()
}

#[test]
fn finds_each_neighbour_once_for_radii_below_and_above_the_cell_size() {
    let radii = [0.0, 0.1, 0.3, 0.7, 5.0];
    let (flat, solid) = (cloud::<f32, 2>(1, 150, 1.0), cloud::<f32, 3>(2, 150, 1.0));
    assert!(check(&flat, 0, 0.3, &around(&flat[..8], &radii)) > 8 * 150);
    assert!(check(&solid, -40, 0.3, &around(&cloud(3, 8, 1.0), &radii)) > 8 * 150);
}

#[test]
fn rows_that_share_buckets_repeat_nothing() {
    // So few points make so few buckets that most queries meet some twice, or run over the table's end.
    for (seed, count) in [(1, 1), (2, 2), (3, 4), (4, 9)] {
        assert!(
            check(&cloud::<f32, 2>(seed, count, 1.0), 7, 1.0, &around(&cloud(5, 12, 1.0), &[0.6, 1.2])) > 0
        );
        assert!(
            check(&cloud::<f32, 3>(seed, count + 6, 1.0), 0, 1.0, &around(&cloud(6, 12, 1.0), &[0.9])) > 0
        );
    }
}

#[test]
fn a_point_at_exactly_the_radius_is_near() {
    let lattice: Vec<_> = indices([-3; 2], [7; 2]).map(|[i, j]| vec2(i as f32, j as f32) * 0.25).collect();
    // Gauss's circle problem: 5 and 13 points of a lattice lie within one and two steps.
    assert_eq!(
        check(&lattice, 0, 0.25, &around(&[Vec2::ZERO, vec2(-0.25, 0.25)], &[0.25, 0.5])),
        2 * (5 + 13)
    );
}

#[test]
fn any_magnitude_works() {
    let scaled = |seed, count, scale: f32| cloud::<f32, 2>(seed, count, scale);
    for (scale, cell) in [(1e-25, 3e-26), (1e25, 3e24), (1e12, 1.0), (1.0, 1e30), (3e38, 1e-30)] {
        let queries = around(&scaled(8, 6, scale), &[0.4 * scale, f32::MAX]);
        assert!(check(&scaled(7, 30, scale), 0, cell, &queries) > 100);
    }
    // Neighbours on both sides of the outermost cell, and far beyond it.
    let far =
        [-1e9, 1e9, 4e9].map(|y| [-128.0, 0.0, 64.0].map(|step: f32| vec2(0.5, y + 4.0 * step))).concat();
    let crowd = [far.clone(), scaled(9, 40, 1e3)].concat();
    assert!(check(&crowd, i32::MAX - 50, 1.0, &around(&far, &[0.0, 2.0, 300.0])) > 27);
}

#[test]
fn what_is_not_finite_is_near_nothing() {
    let odd = [vec2(f32::NAN, 0.0), vec2(0.0, f32::INFINITY), vec2(f32::NEG_INFINITY, f32::NAN)];
    let points = [&odd[..], &cloud(4, 20, 1.0)].concat();
    assert_eq!(check(&points, 0, 0.5, &around(&odd, &[1.0, f32::INFINITY])), 0);
    assert_eq!(check(&points, 0, 0.5, &around(&points[3..5], &[-1.0, f32::NAN, f32::NEG_INFINITY])), 0);
    assert_eq!(check(&points, 0, 0.5, &around(&[Vec2::ZERO], &[2.0, f32::INFINITY])), 2 * 20);
    assert_eq!(check(&[], 3, 0.5, &around(&[Vec2::ZERO], &[0.1, f32::INFINITY])), 0);
}

#[test]
fn break_and_continue_act_on_the_whole_search() {
    let points = cloud::<f32, 2>(5, 80, 1.0);
    let queries = around(&points[..20], &[0.45]);
    each_device(|on| {
        let grid = HashGrid::new(&on.line(&points), 0.2).unwrap();
        let mut expected = neighbours(on, &grid, &queries, (NONE, 80));
        assert!(expected[3].contains(&3) && expected.iter().any(|list| list.len() > 10));
        for list in &mut expected {
            list.retain(|&j| j != 3);
            list.truncate(5);
        }
        assert_eq!(neighbours(on, &grid, &queries, (3, 5)), expected);
    });
}

#[test]
fn the_order_is_the_same_on_any_number_of_threads() {
    let points = cloud::<f32, 2>(6, if cfg!(debug_assertions) { 300 } else { 100_000 }, 1.0);
    let radius = 2.0 / (points.len() as f32).sqrt();
    let queries = around(&points[..points.len() / 10], &[radius]);
    each_device(|on| {
        let run = || neighbours(on, &HashGrid::new(&on.line(&points), radius).unwrap(), &queries, (NONE, 16));
        assert!(same_on_any_pool_of(on, run).concat().len() > 2 * queries.len());
    });
}

#[kernel]
fn sum_of_near<const N: usize>(grid: &HashGrid<f32, N>, radius: f32) -> i32 {
    let mut sum = 0;
    #[serial]
    for j in grid.near(Vector::<f32, N>::ZERO, radius) {
        sum += j;
    }
    sum
}

#[test]
fn a_serial_loop_searches_in_any_dimension() {
    fn check_in<const N: usize>() {
        let points = cloud::<f32, N>(7, 200, 1.0);
        let grid = HashGrid::new(&line_at(&Target::checked(), 1, &points), 0.4).unwrap();
        let near = within(&points, 1, (Vector::ZERO, 0.6));
        assert!((10..190).contains(&near.len()));
        assert_eq!(sum_of_near(&grid, 0.6), near.iter().sum());
    }
    check_in::<1>();
    check_in::<4>();
}

#[derive(Args)]
struct Swarm {
    x: Field<Vec2, 1>,
    grid: HashGrid<f32, 2>,
}

#[func]
fn two_hops(swarm: &Swarm, from: i32, to: i32, radius: f32) -> Option<i32> {
    'hops: for via in swarm.grid.near(swarm.x[from], radius) {
        for end in swarm.grid.near(swarm.x[via], radius) {
            if via == from {
                continue 'hops;
            }
            if end == to {
                return Some(via);
            }
        }
    }
    None
}

#[test]
fn searches_nest_in_funcs_and_can_be_left_by_label_or_return() {
    let x = Field::from_fn([4], |[i]| vec2(i as f32, 0.0));
    let swarm = Swarm { grid: HashGrid::new(&x, 1.0).unwrap(), x };
    assert_eq!([0, 2, 3].map(|to| two_hops(&swarm, 0, to, 1.0)), [Some(1), Some(1), None]);
}

#[test]
fn a_cell_size_that_cannot_work_is_refused() {
    for size in [0.0, -1.0, f32::NAN, f32::INFINITY, 1e-40] {
        let error = HashGrid::new(&Field::<Vec2, 1>::zeros([2]), size).unwrap_err();
        assert!(
            matches!(&error, Error::InvalidInput { reason, .. } if reason.contains(&format!("size {size:?}")))
        );
    }
}
