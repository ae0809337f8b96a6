//! 2x2 linear algebra in kernels, against NumPy and by multiplying the factors back together.

use fieldloom::prelude::*;
use serde_json::Value;

use crate::support::*;

type Square<T> = Matrix<T, 2, 2>;
/// The inverse, `r`, `s`, `u`, `v` and the eigenvectors; the solution, `sigma` and the eigenvalues;
/// the determinant.
type Factors<T> = ([Square<T>; 6], [Vector<T, 2>; 3], T);

#[kernel]
fn factorise<T: Real>(systems: &Field<(Square<T>, Vector<T, 2>), 1>, out: &mut Field<Factors<T>, 1>) {
    for i in systems.indices() {
        let (a, b) = systems[i];
        let (r, s) = a.polar();
        let (u, sigma, v) = a.svd();
        let (values, vectors) = a.sym_eigen();
        out[i] = ([a.inverse(), r, s, u, v, vectors], [a.solve(b), sigma, values], a.determinant());
    }
}

/// A 2x2 matrix in row-major order, with arithmetic that owes nothing to the library.
type Plain = [f64; 4];

struct Results {
    matrices: [Plain; 6],
    vectors: [[f64; 2]; 3],
    determinant: f64,
}

fn run<T: Real + Into<f64>>(
    on: &Target,
    narrow: fn(f64) -> T,
    systems: &[(Plain, [f64; 2])],
) -> Vec<Results> {
    let systems = on.field([systems.len()], |[i]| {
        let (matrix, right) = systems[i as usize];
        let ([a, b, c, d], [x, y]) = (matrix.map(narrow), right.map(narrow));
        (Matrix::from_rows([[a, b], [c, d]]), vec2(x, y))
    });
    let mut out = on.zeros(systems.shape());
    factorise(&systems, &mut out);
    let widen = |(matrices, vectors, determinant): Factors<T>| Results {
        matrices: matrices.map(|m| [m[[0, 0]], m[[0, 1]], m[[1, 0]], m[[1, 1]]].map(Into::into)),
        vectors: vectors.map(|v| [v.x, v.y].map(Into::into)),
        determinant: determinant.into(),
    };
    out.to_vec().into_iter().map(widen).collect()
}

fn numbers(array: &Value) -> Vec<f64> {
    array["data"].as_array().unwrap().iter().map(|x| x.as_f64().unwrap()).collect()
}

fn check_cases<T: Real + Into<f64>>(dtype: &str, narrow: fn(f64) -> T) {
    let cases: Vec<Value> = include_str!("../cases/linalg_2x2.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|case| case["inputs"]["a"]["dtype"] == dtype)
        .collect();
    assert!(!cases.is_empty());
    let system = |case: &Value| -> (Plain, [f64; 2]) {
        let right = case["inputs"].get("b").map_or([0.0; 2], |b| numbers(b).try_into().unwrap());
        (numbers(&case["inputs"]["a"]).try_into().unwrap(), right)
    };
    let systems: Vec<_> = cases.iter().map(system).collect();
    each_device(|on| {
        for (case, results) in cases.iter().zip(run(on, narrow, &systems)) {
            let ([inverse, rotation, ..], [solution, sigma, eigenvalues]) =
                (results.matrices, results.vectors);
            let actual = match case["op"].as_str().unwrap() {
                "det" => vec![results.determinant],
                "inverse" => inverse.to_vec(),
                "solve" => solution.to_vec(),
                "singular_values" => vec![sigma[0], sigma[1].abs()],
                "polar_rotation" => rotation.to_vec(),
                "symmetric_eigenvalues" => eigenvalues.to_vec(),
                op => panic!("unknown operation {op}"),
            };
            let expected = numbers(&case["expect"]["out"]);
            let [atol, rtol] = ["atol", "rtol"].map(|name| case["tol"][name].as_f64().unwrap());
            let close = actual.iter().zip(&expected).all(|(a, e)| (a - e).abs() <= atol + rtol * e.abs());
            assert!(close, "got {actual:?} in {case}");
        }
    });
}

#[test]
fn results_match_numpy() {
    check_cases("f32", |x| x as f32);
    check_cases("f64", |x| x);
}

fn product([a, b, c, d]: Plain, [e, f, g, h]: Plain) -> Plain {
    [a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h]
}

fn transposed([a, b, c, d]: Plain) -> Plain {
    [a, c, b, d]
}

fn determinant([a, b, c, d]: Plain) -> f64 {
    a * d - b * c
}

/// `left * diag(values) * rightᵀ`.
fn recomposed(left: Plain, [x, y]: [f64; 2], right: Plain) -> Plain {
    product(product(left, [x, 0.0, 0.0, y]), transposed(right))
}

fn awkward_matrices() -> Vec<Plain> {
    // Entries from -2 to 2 give zero, singular, reflected, symmetric and repeated-value matrices.
    let whole = indices([-2; 4], [5; 4]).map(|entries| entries.map(f64::from));
    let turned = (0..24).flat_map(|k| {
        let (sin, cos) = (f64::from(k) * std::f64::consts::PI / 12.0).sin_cos();
        let stretches = [[1.0, 1.0], [1.0, -1.0], [1.0, 1.000_001], [3.0, 1e-5], [2e-9, 1e-9], [1e9, -3e9]];
        stretches.map(|[x, y]| [cos * x, -sin * y, sin * x, cos * y])
    });
    whole.chain(turned).collect()
}

fn check_factors<T: Real + Into<f64>>(narrow: fn(f64) -> T, tolerance: f64) {
    let systems: Vec<_> = awkward_matrices().into_iter().map(|a| (a, [0.0; 2])).collect();
    each_device(|on| {
        for (&(a, _), results) in systems.iter().zip(run(on, narrow, &systems)) {
            let ([_, r, s, u, v, eigenvectors], [_, sigma, eigenvalues]) =
                (results.matrices, results.vectors);
            let size = a.iter().fold(0.0, |size: f64, x| size.max(x.abs()));
            let assert_near = |what: &str, actual: Plain, expected: Plain, scale: f64| {
                let close = actual.iter().zip(expected).all(|(x, y)| (x - y).abs() <= tolerance * scale);
                assert!(close, "{what} of {a:?} is {actual:?}, not {expected:?}");
            };
            let identity = [1.0, 0.0, 0.0, 1.0];

            for rotation in [r, u, v] {
                assert_near(
                    "a rotation times its transpose",
                    product(rotation, transposed(rotation)),
                    identity,
                    1.0,
                );
                assert!(determinant(rotation) > 0.0, "a factor of {a:?} is a reflection");
            }
            assert_near("r s", product(r, s), a, size);
            assert_near("s transposed", transposed(s), s, size);
            assert_near("u sigma v", recomposed(u, sigma, v), a, size);
            assert!(sigma[0] >= sigma[1].abs(), "sigma of {a:?} is {sigma:?}");

            if a[1] == a[2] {
                assert_near(
                    "the eigenvectors' products",
                    product(eigenvectors, transposed(eigenvectors)),
                    identity,
                    1.0,
                );
                assert_near(
                    "the eigendecomposition",
                    recomposed(eigenvectors, eigenvalues, eigenvectors),
                    a,
                    size,
                );
                assert!(eigenvalues[0] <= eigenvalues[1], "the eigenvalues of {a:?} are {eigenvalues:?}");
            }
        }
    });
}

#[test]
fn factors_are_rotations_and_multiply_back() {
    check_factors(|x| x as f32, 4e-6);
    check_factors(|x| x, 1e-14);
}
