//! Linear algebra of each size, against NumPy and by multiplying the factors back together.

use std::array::from_fn;

use fieldloom::prelude::*;
use serde_json::Value;

use crate::everywhere;
use crate::plain::*;
use crate::support::{indices, scrambled};

type System<T, const N: usize> = (Matrix<T, N, N>, Vector<T, N>);
/// The determinant, the inverse and the solution.
type Solved<T, const N: usize> = (T, Matrix<T, N, N>, Vector<T, N>);
/// `r`, `s`, `u`, `v` and the eigenvectors; `sigma` and the eigenvalues.
type Factors<T, const N: usize> = ([Matrix<T, N, N>; 5], [Vector<T, N>; 2]);

#[func]
fn solved<T: Real, const N: usize>((a, b): System<T, N>) -> Solved<T, N> {
    (a.determinant(), a.inverse(), a.solve(b))
}

#[kernel]
fn solve_all<T: Real, const N: usize>(systems: &Field<System<T, N>, 1>, out: &mut Field<Solved<T, N>, 1>) {
    for i in out.indices() {
        out[i] = solved(systems[i]);
    }
}

#[func]
fn factors<T: Real, const N: usize>(a: Matrix<T, N, N>) -> Factors<T, N> {
    let ((r, s), (u, sigma, v), (values, vectors)) = (a.polar(), a.svd(), a.sym_eigen());
    ([r, s, u, v, vectors], [sigma, values])
}

#[kernel]
fn factorise_all<T: Real, const N: usize>(a: &Field<Matrix<T, N, N>, 1>, out: &mut Field<Factors<T, N>, 1>) {
    for i in out.indices() {
        out[i] = factors(a[i]);
    }
}

fn numbers(array: &Value) -> Vec<f64> {
    array["data"].as_array().unwrap().iter().map(|x| x.as_f64().unwrap()).collect()
}

fn all_cases() -> impl Iterator<Item = Value> {
    include_str!("../cases/linalg.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

fn cases<T: Float, const N: usize>(ops: [&str; 3]) -> (Vec<Value>, Vec<System<T, N>>) {
    let fits = |case: &Value| case["inputs"]["a"]["dtype"] == T::NAME && case["inputs"]["a"]["shape"][0] == N;
    let with_system = |case: Value| {
        let (a, b) = (numbers(&case["inputs"]["a"]), case["inputs"].get("b").map_or(vec![0.0; N], numbers));
        (case, (narrow(from_fn(|r| from_fn(|c| a[r * N + c]))), Vector::from(from_fn(|k| T::narrow(b[k])))))
    };
    all_cases().filter(|case| fits(case) && ops.iter().any(|&op| case["op"] == op)).map(with_system).unzip()
}

fn assert_case(case: &Value, actual: &[f64]) {
    assert_eq!(case["tol"]["rtol"], 0.0);
    let (op, expected) = (case["op"].as_str().unwrap(), numbers(&case["expect"]["out"]));
    assert_near(op, &case["id"], actual, &expected, case["tol"]["atol"].as_f64().unwrap());
}

/// Returns how many cases it checked.
fn check_system_cases<T: Float, const N: usize>() -> usize {
    let (cases, systems) = cases::<T, N>(["det", "inverse", "solve"]);
    everywhere(&systems, solved, solve_all, |k, (determinant, inverse, x)| match cases[k]["op"].as_str() {
        Some("det") => assert_case(&cases[k], &[determinant.into()]),
        Some("inverse") => assert_case(&cases[k], widen(inverse).as_flattened()),
        _ => assert_case(&cases[k], &components(x)),
    });
    cases.len()
}

/// Returns how many cases it checked.
fn check_factor_cases<T: Float, const N: usize>() -> usize {
    let (cases, systems) = cases::<T, N>(["singular_values", "polar_rotation", "symmetric_eigenvalues"]);
    let matrices: Vec<_> = systems.iter().map(|system| system.0).collect();
    everywhere(&matrices, factors, factorise_all, |k, ([r, ..], [sigma, values])| {
        match cases[k]["op"].as_str() {
            Some("singular_values") => assert_case(&cases[k], &components(sigma).map(f64::abs)),
            Some("polar_rotation") => assert_case(&cases[k], widen(r).as_flattened()),
            _ => assert_case(&cases[k], &components(values)),
        }
    });
    cases.len()
}

#[test]
fn results_match_numpy() {
    fn check<T: Float>() -> usize {
        let systems =
            check_system_cases::<T, 2>() + check_system_cases::<T, 3>() + check_system_cases::<T, 4>();
        systems + check_factor_cases::<T, 2>() + check_factor_cases::<T, 3>()
    }
    assert_eq!(check::<f32>() + check::<f64>(), all_cases().count());
}

const SAMPLES: i32 = if cfg!(debug_assertions) { 6 } else { 300 };

fn scaled<const N: usize>(a: Square<N>, by: f64) -> Square<N> {
    a.map(|row| row.map(|x| x * by))
}

/// Scales at which a square overflows or vanishes, as well as 1.
fn scales<T: Float>() -> [f64; 3] {
    [1.0, T::MAX.into() / 16.0, T::MIN_POSITIVE.into() * 1e6]
}

fn check_systems<T: Float, const N: usize>() {
    // With two small singular values, Cramer's rule would lose all of an `f32`'s digits.
    let spectra = [[1.0, 0.7, 0.5, -0.3], [1.0, 1e-4, -1e-4, 1e-4], [1.0, 1.0, 1e-2, 1e-4]];
    let mut plain = Vec::new();
    for (seed, spectrum) in (0..SAMPLES).flat_map(|seed| spectra.map(|spectrum| (seed, spectrum))) {
        plain.push(recomposed::<N>(rotation(seed), from_fn(|k| spectrum[k]), rotation(!seed)));
    }
    // Each cyclic shift has a zero where a pivot would be.
    plain.extend((0..N).map(|shift| from_fn(|r| from_fn(|c| f64::from((r + shift) % N == c)))));
    let sized = plain.iter().flat_map(|&a| scales::<T>().map(|scale| (scaled(a, scale), scale)));
    let system = |(a, scale)| (narrow(a), applied(a, noise(1)).map(T::narrow).into(), scale);
    let (systems, scales): (Vec<System<T, N>>, Vec<f64>) =
        sized.map(system).map(|(a, b, s)| ((a, b), s)).unzip();

    let tolerance = 8.0 * T::EPSILON.into();
    everywhere(&systems, solved, solve_all, |k, (det, inverse, x)| {
        let (a, b, inverse, x) =
            (widen(systems[k].0), components(systems[k].1), widen(inverse), components(x));
        let size = largest(a.as_flattened());
        assert_near("a x", a, &applied(a, x), &b, tolerance * size * largest(&x));
        let (identity, condition) = (diagonal([1.0; N]), size * largest(inverse.as_flattened()));
        assert!(condition < 2e4, "the inverse of {a:?} is {inverse:?}");
        assert_near(
            "a a⁻¹",
            a,
            product(a, inverse).as_flattened(),
            identity.as_flattened(),
            tolerance * condition,
        );
        if scales[k] == 1.0 {
            assert_near("the determinant", a, &[det.into()], &[determinant(a)], tolerance);
        }
    });
}

#[test]
fn solutions_leave_small_residuals_at_any_scale() {
    fn check<T: Float>() {
        check_systems::<T, 2>();
        check_systems::<T, 3>();
        check_systems::<T, 4>();
    }
    check::<f32>();
    check::<f64>();
    check_systems::<f32, 1>();
}

#[test]
fn integer_determinants_are_exact() {
    for seed in 0..50 {
        let a: [[i32; 4]; 4] = from_fn(|r| from_fn(|c| scrambled(seed * 16 + (r * 4 + c) as i32, 101) - 50));
        assert_eq!(f64::from(Matrix::from(a).determinant()), determinant(a.map(|row| row.map(f64::from))));
    }
}

#[test]
fn systems_of_any_size_are_solved() {
    let (a, x) = (rotation::<5>(3), noise::<5>(4));
    assert_near("x", a, &components(Matrix::from(a).solve(applied(a, x).into())), &x, 1e-15);
}

fn awkward_matrices<T: Float, const N: usize>() -> Vec<Square<N>> {
    // Small whole entries give zero, singular, reflected, symmetric and repeated-value matrices.
    let stride = if cfg!(debug_assertions) { 61 } else { 1 };
    let whole =
        indices([-1; 9], [3; 9]).take(3usize.pow((N * N) as u32)).step_by(if N == 2 { 1 } else { stride });
    let mut all: Vec<Square<N>> = whole.map(|x| from_fn(|r| from_fn(|c| x[8 - r * N - c].into()))).collect();
    all.push([[0.0; N]; N]);
    let near = 1.0 + 8.0 * T::EPSILON.into();
    #[rustfmt::skip]
    let spectra = [
        [1.0, 1.0, 1.0], [1.0, -1.0, 1.0], [1.0, near, 1.0], [1.0, 1.001, 0.999], [2.0, 1.0, 1.0], [1.0, 1.0, 0.0],
        [1.0, 0.0, 0.0], [3.0, 1e-5, -1e-5], [1.0, 1e-6, 1e-12], [1e-20, 1.0, 1e-10],
    ];
    for seed in 0..SAMPLES {
        let (left, right, identity) = (rotation(seed), rotation(!seed), diagonal([1.0; N]));
        for spectrum in spectra.into_iter().chain([noise(seed)]) {
            let sides = [(left, right), (left, left), (left, identity), (identity, right)];
            all.extend(sides.map(|(left, right)| recomposed(left, from_fn(|k| spectrum[k]), right)));
        }
    }
    all.iter().flat_map(|&a| scales::<T>().map(|scale| scaled(a, scale))).collect()
}

fn check_factors<T: Float, const N: usize>() {
    let matrices: Vec<Matrix<T, N, N>> = awkward_matrices::<T, N>().into_iter().map(narrow).collect();
    let tolerance = 16.0 * T::EPSILON.into();
    everywhere(&matrices, factors, factorise_all, |k, (matrices_out, vectors_out)| {
        let (a, [r, s, u, v, vectors]) = (widen(matrices[k]), matrices_out.map(widen));
        let ([sigma, values], size) = (vectors_out.map(components), largest(a.as_flattened()));
        let near = |what: &str, actual: Square<N>, expected: Square<N>, size: f64| {
            assert_near(what, a, actual.as_flattened(), expected.as_flattened(), tolerance * size);
        };
        for rotation in [r, u, v, vectors] {
            near(
                "a rotation times its transpose",
                product(rotation, transposed(rotation)),
                diagonal([1.0; N]),
                1.0,
            );
            assert!(determinant(rotation) > 0.0, "a factor of {a:?} is a reflection");
        }
        near("r s", product(r, s), a, size);
        assert_eq!(s, transposed(s));
        near("u sigma v", recomposed(u, sigma, v), a, size);
        assert!(sigma.windows(2).all(|pair| pair[0] >= pair[1].abs()), "sigma of {a:?} is {sigma:?}");

        let upper = from_fn(|r| from_fn(|c| a[r.min(c)][r.max(c)]));
        near(
            "the eigendecomposition",
            recomposed(vectors, values, vectors),
            upper,
            largest(upper.as_flattened()),
        );
        assert!(values.is_sorted(), "the eigenvalues of {a:?} are {values:?}");
    });
}

#[test]
fn factors_are_rotations_and_multiply_back() {
    check_factors::<f32, 2>();
    check_factors::<f64, 2>();
    check_factors::<f32, 3>();
    check_factors::<f64, 3>();
}

fn check_graded<T: Float, const N: usize>(sigma: [f64; N]) {
    // Scaling the columns of a well-conditioned matrix scales its determinant, and rounding barely moves it.
    let mixed = |seed| recomposed::<N>(rotation(seed), from_fn(|k| 1.0 + 0.3 * k as f64), rotation(!seed));
    let graded = |seed| product(mixed(seed), diagonal(from_fn(|k| sigma[(k + seed as usize) % N])));
    let matrices: Vec<Matrix<T, N, N>> = (0..SAMPLES).map(graded).map(narrow).collect();
    everywhere(&matrices, factors, factorise_all, |k, (_, [found, _])| {
        let (a, volume) = (widen(matrices[k]), components(found).iter().product::<f64>());
        assert_near("the product of sigma", a, &[volume / determinant(a)], &[1.0], 16.0 * T::EPSILON.into());
    });
}

#[test]
fn small_singular_values_keep_their_digits_and_sign() {
    check_graded::<f32, 2>([1.0, -1e-12]);
    check_graded::<f32, 3>([1.0, 1e-6, -1e-12]);
    check_graded::<f64, 2>([1.0, -1e-40]);
    check_graded::<f64, 3>([1.0, 1e-20, -1e-40]);
}

#[test]
fn a_nan_or_an_infinity_shows_in_the_results() {
    fn check<const N: usize>() {
        let with = |bad: f64| {
            (0..N * N).map(move |k| {
                let mut a = rotation::<N>(5);
                (a[k / N][k % N], a[k % N][k / N]) = (bad, bad);
                narrow::<f32, N>(a)
            })
        };
        let matrices: Vec<_> = with(f64::NAN).chain(with(f64::INFINITY)).collect();
        everywhere(&matrices, factors, factorise_all, |k, ([_, s, ..], [sigma, values])| {
            let sums = [s.sum(), sigma.sum(), values.sum()];
            assert!(sums.iter().all(|sum| !sum.is_finite()), "{:?} gives {sums:?}", matrices[k]);
        });
    }
    check::<2>();
    check::<3>();
}
