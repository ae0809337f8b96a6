use fieldloom::Error;
use fieldloom::prelude::*;
use fieldloom::spatial::{Bvh, Hit};

use crate::support::{Target, assert_faults, each_device, indices};
use crate::{cloud, line_at};

/// An origin, a direction and a greatest distance.
type Query = (Vec3, Vec3, f32);

#[derive(Clone, Copy, Debug, Element)]
struct Answers {
    on_ray: Option<Hit<f32>>,
    is_blocked: bool,
    closest: Option<Hit<f32>>,
}

#[kernel]
fn answer(mesh: &Bvh<f32>, queries: &Field<Query, 1>, answers: &mut Field<Answers, 1>) {
    for q in queries.indices() {
        let (origin, direction, most) = queries[q];
        answers[q] = Answers {
            on_ray: mesh.ray_hit(origin, direction, most),
            is_blocked: mesh.any_hit(origin, direction, most),
            closest: mesh.closest_point(origin, most),
        };
    }
}

/// Both fields have an offset.
const FIRST_VERTEX: i32 = -5;
const FIRST_TRIANGLE: i32 = 100;

fn build(on: &Target, soup: &[[Vec3; 3]]) -> Result<Bvh<f32>, Error> {
    let triangles: Vec<_> = (0..soup.len() as i32).map(|k| ivec3(0, 1, 2) + (FIRST_VERTEX + 3 * k)).collect();
    Bvh::new(&line_at(on, FIRST_VERTEX, soup.as_flattened()), &line_at(on, FIRST_TRIANGLE, &triangles))
}

fn ask(on: &Target, soup: &[[Vec3; 3]], queries: &[Query]) -> Vec<Answers> {
    let mut answers = on.zeros([queries.len()]);
    answer(&build(on, soup).unwrap(), &on.line(queries), &mut answers);
    answers.to_vec()
}

type Exact = glam::DVec3;

fn exact(v: Vec3) -> Exact {
    Exact::new(v.x.into(), v.y.into(), v.z.into())
}

/// Solves `origin + t * direction = a + u * (b - a) + v * (c - a)`.
fn ray_distance(origin: Exact, direction: Exact, [a, b, c]: [Exact; 3]) -> Option<f64> {
    let tuv = glam::DMat3::from_cols(-direction, b - a, c - a).inverse() * (origin - a);
    (tuv.is_finite() && tuv.min_element() >= 0.0 && tuv.y + tuv.z <= 1.0).then_some(tuv.x)
}

/// The distance to the plane if the normal through the point meets the triangle, and else to the nearest side.
fn point_distance(point: Exact, corners @ [a, b, c]: [Exact; 3]) -> f64 {
    let normal = (b - a).cross(c - a).normalize_or_zero();
    let to_side = |(from, to): (Exact, Exact)| {
        let along = (point - from).dot(to - from) / (to - from).length_squared().max(f64::MIN_POSITIVE);
        (from.lerp(to, along.clamp(0.0, 1.0)) - point).length()
    };
    let to_plane = [normal, -normal].into_iter().filter_map(|way| ray_distance(point, way, corners));
    [(a, b), (b, c), (c, a)].map(to_side).into_iter().chain(to_plane).fold(f64::INFINITY, f64::min)
}

/// Compares every answer with a look at each triangle, and returns how many rays hit. `size` is that of the scene.
fn check(soup: &[[Vec3; 3]], queries: &[Query], size: f64) -> usize {
    let (corners, tolerance): (Vec<_>, _) = (soup.iter().map(|t| t.map(exact)).collect(), 1e-5 * size);
    let least = |distance: &dyn Fn([Exact; 3]) -> Option<f64>, most: f32| {
        corners.iter().filter_map(|&t| distance(t)).filter(|&d| d <= f64::from(most)).reduce(f64::min)
    };
    let expected = |&(origin, direction, most): &Query| {
        let (origin, direction) = (exact(origin), exact(direction));
        let on_ray = least(&|t| ray_distance(origin, direction, t), most);
        (on_ray, least(&|t| Some(point_distance(origin, t)), most))
    };
    let expected: Vec<_> = queries.iter().map(expected).collect();
    let agrees = |hit: Option<Hit<f32>>, distance: Option<f64>| {
        assert_eq!(hit.is_some(), distance.is_some(), "{hit:?} is not at {distance:?}");
        let (hit, distance) = (hit?, distance?);
        assert!((f64::from(hit.distance) - distance).abs() < tolerance, "{hit:?} is not at {distance}");
        let ([a, b, c], weights) = (corners[(hit.triangle - FIRST_TRIANGLE) as usize], exact(hit.weights));
        assert!(weights.min_element() >= 0.0 && (weights.element_sum() - 1.0).abs() < 1e-6, "{hit:?}");
        assert!(
            (a * weights.x + b * weights.y + c * weights.z - exact(hit.point)).length() < tolerance,
            "{hit:?}"
        );
        let normal = (b - a).cross(c - a).normalize_or_zero();
        assert!((normal - exact(hit.normal)).length() < 1e-4, "{hit:?} has not the normal {normal:?}");
        Some((exact(hit.point), distance))
    };
    each_device(|on| {
        for ((found, &(origin, direction, _)), expected) in
            ask(on, soup, queries).iter().zip(queries).zip(&expected)
        {
            if let Some((point, distance)) = agrees(found.on_ray, expected.0) {
                assert!(
                    (exact(origin) + exact(direction) * distance - point).length() < tolerance,
                    "{found:?}"
                );
            }
            if let Some((point, distance)) = agrees(found.closest, expected.1) {
                assert!(((exact(origin) - point).length() - distance).abs() < tolerance, "{found:?}");
            }
            assert_eq!(found.is_blocked, expected.0.is_some());
        }
    });
    expected.iter().filter(|distances| distances.0.is_some()).count()
}

/// Small triangles, among a few large ones.
fn soup(count: usize, size: f32) -> Vec<[Vec3; 3]> {
    let (centres, arms) = (cloud::<f32, 3>(11, count, size), cloud::<f32, 3>(12, 3 * count, size));
    let reach = |k: usize| if k.is_multiple_of(8) { 1.5 } else { 0.3 };
    (0..count).map(|k| [0, 1, 2].map(|corner| centres[k] + reach(k) * arms[3 * k + corner])).collect()
}

/// Rays towards the middle of the scene, with directions of any length, of which a third are short.
fn rays(count: usize, size: f32) -> Vec<Query> {
    let (origins, targets) = (cloud::<f32, 3>(13, count, 1.5), cloud::<f32, 3>(14, count, 0.5));
    let most = |k: usize| if k.is_multiple_of(3) { 0.4 * size } else { f32::INFINITY };
    (0..count).map(|k| (origins[k] * size, targets[k] - origins[k], most(k))).collect()
}

#[test]
fn answers_agree_with_a_look_at_every_triangle() {
    let many = if cfg!(debug_assertions) { 45 } else { 700 };
    assert!((8..38).contains(&check(&soup(many, 1.0), &rays(40, 1.0), 1.0)));
    for count in [0, 1, 2, 3] {
        check(&soup(count, 1.0), &rays(10, 1.0), 1.0);
    }
}

#[test]
fn any_scale_within_the_limit_works() {
    for size in [1e-12, 3e17] {
        assert!(check(&soup(12, size), &rays(12, size), size.into()) > 0);
    }
}

#[test]
fn triangles_may_repeat_or_have_no_area() {
    let (a, b) = (vec3(0.25, 0.5, -0.125), vec3(-0.5, 0.25, 0.5));
    let flat = [[a; 3], [a, b, b], [a, 0.5 * (a + b), b]];
    assert_eq!(check(&flat, &rays(10, 1.0), 1.0), 0);
    assert_eq!(check(&[[a; 3]; 2], &rays(4, 1.0), 1.0), 0);
    let same = [[vec3(-1.0, -1.0, 0.0), vec3(1.0, -1.0, 0.0), vec3(0.0, 1.0, 0.25)]; 9];
    assert!(check(&[&flat[..], &same].concat(), &rays(10, 1.0), 1.0) > 0);
}

#[test]
fn a_deep_tree_loses_nothing() {
    // Each triangle is half as far out as the last, on each axis in turn, so nearly every node has a leaf for a child.
    let place = |k: usize| Vec3::unit(k % 3) * 0.5f32.powi(k as i32 / 3);
    let small = [vec3(-1.0, -1.0, 0.0), vec3(1.0, -1.0, 0.0), vec3(0.0, 1.0, 0.0)].map(|v: Vec3| 0.01 * v);
    let chain: Vec<_> = (0..66).map(|k| small.map(|v| place(k) + v * place(k).norm())).collect();
    let queries: Vec<_> =
        (0..66).map(|k| (place(k) + Vec3::unit(2) * 0.1 * place(k).norm(), -Vec3::unit(2), 1.0)).collect();
    each_device(|on| {
        for (triangle, found) in (FIRST_TRIANGLE..).zip(ask(on, &chain, &queries)) {
            assert_eq!([found.on_ray, found.closest].map(|hit| hit.unwrap().triangle), [triangle; 2]);
        }
    });
}

/// A cube's surface, with each face cut into eight triangles, and then moved by `map`.
fn closed_surface(map: impl Fn(Vec3) -> Vec3) -> Vec<[Vec3; 3]> {
    let quad = |[axis, side, i, j]: [i32; 4]| {
        let unit = |k: i32| Vec3::unit((axis + k) % 3);
        let [a, b, c, d] = [(-1, -1), (0, -1), (0, 0), (-1, 0)].map(|(u, v)| {
            map(unit(0) * (2 * side - 1) as f32 + unit(1) * (i + u) as f32 + unit(2) * (j + v) as f32)
        });
        [[a, b, c], [a, c, d]]
    };
    indices([0; 4], [3, 2, 2, 2]).flat_map(quad).collect()
}

#[test]
fn no_ray_leaks_through_an_edge_or_a_vertex() {
    let skewed = |v: Vec3| vec3(30.1, -7.3, 0.7) + v * 0.37 + vec3(v.y, v.z, v.x) * 0.11;
    let maps: [&dyn Fn(Vec3) -> Vec3; 2] = [&|v| v, &skewed];
    for map in maps {
        let (surface, mut rng) = (closed_surface(map), Rng::new(3, 0));
        let mut queries = Vec::new();
        for k in 0..if cfg!(debug_assertions) { 96 } else { 20_000 } {
            // From the centre, many rays run along the planes of the boxes.
            let origin = map(if k % 2 == 0 { Vec3::ZERO } else { cloud(k as u32, 1, 0.9)[0] });
            let (corners, edge) = (surface[k / 2 % 48], rng.below(3));
            let along = if k % 3 == 0 { 0.0 } else { rng.uniform() };
            queries.push((origin, corners[edge].lerp(corners[(edge + 1) % 3], along) - origin, 2.0));
        }
        each_device(|on| {
            for (found, query) in ask(on, &surface, &queries).into_iter().zip(&queries) {
                let stopped = found.on_ray.is_some_and(|hit| (hit.distance - 1.0).abs() < 1e-3);
                assert!(stopped && found.is_blocked, "{query:?} gives {found:?}");
            }
        });
    }
}

#[test]
fn queries_that_mean_nothing_find_nothing() {
    let (cube, up) = (closed_surface(|v| v), Vec3::unit(1));
    each_device(|on| {
        let bad =
            [(up * f32::NAN, up, 9.0), (up + f32::INFINITY, up, 9.0), (up, up, f32::NAN), (up, up, -1.0)];
        for found in ask(on, &cube, &bad) {
            assert!(found.on_ray.is_none() && !found.is_blocked && found.closest.is_none(), "{found:?}");
        }
        let directions = [Vec3::ZERO, vec3(1.0, f32::NAN, 0.0), vec3(f32::INFINITY, 0.0, 0.0)];
        for found in ask(on, &cube, &directions.map(|direction| (Vec3::ZERO, direction, 9.0))) {
            assert!(found.on_ray.is_none() && !found.is_blocked && found.closest.is_some(), "{found:?}");
        }
        assert_faults(&["cannot be queried from", "scale the scene down"], || {
            ask(on, &cube, &[(up * 1e30, -up, 9.0)])
        });
    });
}

#[test]
fn a_bad_mesh_is_refused_with_its_first_fault() {
    let reason = |result: Result<Bvh<f32>, Error>| match result {
        Err(Error::InvalidInput { reason, .. }) => reason,
        other => panic!("{other:?} is no refusal"),
    };
    each_device(|on| {
        for coordinate in [f32::NAN, f32::NEG_INFINITY, 1e19] {
            let mut soup = soup(4, 1.0);
            (soup[2][1].y, soup[3][0].x) = (coordinate, coordinate);
            let reason = reason(build(on, &soup));
            assert!(
                reason.starts_with("vertex 2 of triangle 102") && reason.contains(&format!("{coordinate:?}"))
            );
        }
        let vertices = on.line(&[Vec3::ZERO, Vec3::unit(0), Vec3::unit(1), Vec3::splat(f32::NAN)]);
        for index in [-1, 4, i32::MIN] {
            let reason = reason(Bvh::new(&vertices, &on.line(&[ivec3(0, 1, 2), ivec3(0, index, 2)])));
            assert!(
                reason.starts_with(&format!("triangle 1 names vertex {index}")) && reason.contains("0..4")
            );
        }
        assert!(reason(Bvh::new(&on.zeros([0]), &on.zeros([1]))).contains("0..0"));
        Bvh::new(&vertices, &on.line(&[ivec3(0, 1, 2)])).expect("no triangle uses the NaN");
    });
}
