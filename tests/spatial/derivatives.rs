use fieldloom::prelude::*;
use fieldloom::spatial::{Bvh, HashGrid};

use crate::cloud;
use crate::support::{Target, each_device};

const RADIUS: f64 = 0.6;

/// Pushes each point away from its first `most` neighbours.
#[kernel(grad, dual)]
fn repel(x: &Field<DVec2, 1>, grid: &HashGrid<f64, 2>, most: i32, next: &mut Field<DVec2, 1>) {
    for i in x.indices() {
        let (mut push, mut count) = (DVec2::ZERO, 0);
        for j in grid.near(x[i], RADIUS) {
            if j == i {
                continue;
            }
            push += (x[i] - x[j]) * (RADIUS - x[i].distance(x[j])).powi(2);
            count += 1;
            if count == most {
                break;
            }
        }
        next[i] = x[i] + push;
    }
}

/// The same with no `break`, whose adjoint needs no stack.
#[kernel(grad)]
fn repel_all(x: &Field<DVec2, 1>, grid: &HashGrid<f64, 2>, next: &mut Field<DVec2, 1>) {
    for i in x.indices() {
        next[i] = x[i];
        for j in grid.near(x[i], RADIUS) {
            next[i] += (x[i] - x[j]) * (RADIUS - x[i].distance(x[j])).powi(2);
        }
    }
}

const STEPS: usize = 3;

fn by_plain_loops(mut x: Vec<DVec2>) -> Vec<DVec2> {
    for _ in 0..STEPS {
        let push = |a: DVec2, b: DVec2| (a - b) * (RADIUS - a.distance(b)).max(0.0).powi(2);
        x = x.iter().map(|&a| x.iter().fold(a, |sum, &b| sum + push(a, b))).collect();
    }
    x
}

/// The grid is built again for each step. With no `most`, this is what [`by_plain_loops`] does.
fn by_kernels(x: &Field<DVec2, 1>, most: Option<i32>) -> Field<DVec2, 1> {
    let (mut x, mut next) = (x.clone(), Field::zeros_like(x));
    for _ in 0..STEPS {
        let grid = HashGrid::new(&x, RADIUS).unwrap();
        match most {
            Some(most) => repel(&x, &grid, most, &mut next),
            None => repel_all(&x, &grid, &mut next),
        }
        std::mem::swap(&mut x, &mut next);
    }
    x
}

fn dot<const N: usize>(a: &[Vector<f64, N>], b: &[Vector<f64, N>]) -> f64 {
    a.iter().zip(b).map(|(a, &b)| a.dot(b)).sum()
}

/// The central difference of `f` along `direction`.
fn slope<const N: usize>(
    f: impl Fn(Vec<Vector<f64, N>>) -> f64,
    x: &[Vector<f64, N>],
    direction: &[Vector<f64, N>],
) -> f64 {
    let at = |step: f64| f(x.iter().zip(direction).map(|(&x, &d)| x + d * step).collect());
    (at(1e-6) - at(-1e-6)) / 2e-6
}

#[track_caller]
fn assert_slope(found: f64, expected: f64) {
    assert!(expected.abs() > 0.01 && (found - expected).abs() < 1e-7, "the slope is {found}, not {expected}");
}

#[test]
fn gradients_pass_through_grids_that_are_built_on_the_tape() {
    let [start, seed, direction] = [1, 2, 3].map(|seed| cloud::<f64, 2>(seed, 14, 1.0));
    let all = slope(|x| dot(&by_plain_loops(x), &seed), &start, &direction);
    let host = Target::checked();
    let first_two = slope(|x| dot(&by_kernels(&host.line(&x), Some(2)).to_vec(), &seed), &start, &direction);
    assert!((all - first_two).abs() > 1e-3, "no loop was cut short");
    each_device(|on| {
        for (most, expected) in [(None, all), (Some(99), all), (Some(2), first_two)] {
            let (mut x, mut end) = (on.line(&start).with_grad(), on.zeros([0]));
            Tape::record(|| end = by_kernels(&x, most)).backward_with(&end, &on.line(&seed)).unwrap();
            assert_slope(dot(&x.grad().to_vec(), &direction), expected);
            if most.is_some() {
                x.set_dual(&on.line(&direction));
                forward_mode(|| end = by_kernels(&x, most)).unwrap();
                assert_slope(dot(&end.dual().to_vec(), &seed), expected);
            }
        }
    });
}

/// Takes the points after the first four as origins.
#[kernel(grad)]
fn probe(mesh: &Bvh<f64>, points: &Field<DVec3, 1>, loss: &mut Field<f64, 0>) {
    for i in 4..points.extent(0) {
        let on_ray = mesh.ray_hit(points[i], 0.1 - points[i], 9.0).unwrap();
        let closest = mesh.closest_point(points[i], 9.0).unwrap();
        loss[[]] += on_ray.distance + on_ray.weights.y + on_ray.normal.x + closest.distance + closest.point.z;
    }
}

#[test]
fn hits_have_gradients_by_the_query_and_the_vertices() {
    let tetrahedron =
        [dvec3(-1.0, -0.9, -1.1), dvec3(2.0, -1.0, -0.8), dvec3(-0.7, 2.1, -1.0), dvec3(-1.0, -0.8, 2.2)];
    // Nearest to a face, an edge and a vertex.
    let origins = [dvec3(1.0, 1.2, 0.9), dvec3(1.5, 1.4, -2.5), dvec3(-2.0, -2.3, -2.1)];
    let (start, direction) = ([&tetrahedron[..], &origins].concat(), cloud::<f64, 3>(4, 7, 1.0));
    let loss = |on: &Target, points: &Field<DVec3, 1>| {
        let faces = on.line(&[ivec3(0, 2, 1), ivec3(0, 1, 3), ivec3(0, 3, 2), ivec3(1, 2, 3)]);
        let mut loss = on.zeros([]);
        probe(&Bvh::new(points, &faces).unwrap(), points, &mut loss);
        loss
    };
    let host = Target::checked();
    let expected = slope(|points| loss(&host, &host.line(&points)).get([]), &start, &direction);
    each_device(|on| {
        let (points, mut total) = (on.line(&start).with_grad(), on.zeros([]));
        Tape::record(|| total = loss(on, &points)).backward(&total).unwrap();
        assert_slope(dot(&points.grad().to_vec(), &direction), expected);
    });
}
