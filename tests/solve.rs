//! Conjugate gradients, against known solutions and a dense solve.

use fieldloom::Error;
use fieldloom::ndarray::Array1;
use fieldloom::prelude::*;
use fieldloom::solve::{ConjugateGradient, Report};

type Line = Field<f32, 1>;

#[kernel(grad, dual)]
fn multiply(a: &Field<f32, 2>, x: &Line, out: &mut Line) {
    for [i, j] in a.indices() {
        out[i] += a[[i, j]] * x[j];
    }
}

/// Minus the Laplacian, of each component.
#[kernel]
fn membrane<T: Real>(u: &Field<Vector<T, 2>, 2>, out: &mut Field<Vector<T, 2>, 2>) {
    for [i, j] in u.interior(1) {
        out[[i, j]] = u[[i, j]] * 4 - u[[i - 1, j]] - u[[i + 1, j]] - u[[i, j - 1]] - u[[i, j + 1]];
    }
}

const N: usize = 8;

fn matrix(entry: impl Fn(i32, i32) -> f32) -> Field<f32, 2> {
    Field::from_fn([N, N], |[i, j]| entry(i, j))
}

fn diagonal(entry: impl Fn(i32) -> f32) -> Field<f32, 2> {
    matrix(|i, j| if i == j { entry(i) } else { 0.0 })
}

/// A Hilbert matrix, which is positive definite, plus a multiple of the identity.
fn hilbert(shift: f32) -> Field<f32, 2> {
    matrix(|i, j| 1.0 / (1 + i + j) as f32 + if i == j { shift } else { 0.0 })
}

fn wave(scale: f32) -> Line {
    Field::from_fn([N], |[i]| scale * (1.0 + 2.0 * i as f32).sin())
}

fn system<'a>(a: &'a Field<f32, 2>, b: &'a Line) -> ConjugateGradient<'a, f32, 1> {
    ConjugateGradient::new(b, |x, out| multiply(a, x, out))
}

fn wide<const K: usize>(field: &Field<f32, K>) -> Array1<f64> {
    field.to_vec().into_iter().map(f64::from).collect()
}

fn norm(v: Array1<f64>) -> f64 {
    v.dot(&v).sqrt()
}

/// By Gauss-Jordan elimination, for which a positive definite matrix needs no pivoting.
fn exact(a: &Field<f32, 2>, b: &Line) -> Array1<f64> {
    let (mut a, mut b) = (a.to_array().mapv(f64::from), wide(b));
    for (k, i) in (0..N).flat_map(|k| (0..N).map(move |i| (k, i))).filter(|(k, i)| k != i) {
        let (factor, pivot_row) = (a[[i, k]] / a[[k, k]], a.row(k).to_owned());
        a.row_mut(i).scaled_add(-factor, &pivot_row);
        b[i] -= factor * b[k];
    }
    b / a.diag()
}

fn error_of(x: &Line, a: &Field<f32, 2>, b: &Line) -> f64 {
    norm(wide(x) - exact(a, b)) / norm(exact(a, b))
}

fn residual_of(x: &Line, a: &Field<f32, 2>, b: &Line) -> f64 {
    norm(wide(b) - a.to_array().mapv(f64::from).dot(&wide(x))) / norm(wide(b))
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, Error>, words: &str) -> Error {
    let error = outcome.unwrap_err();
    assert!(error.to_string().contains(words), "{error}");
    error
}

#[test]
fn agrees_with_a_dense_solve_at_any_scale() {
    // The condition number is below 18. The squares of the last two right sides are out of the range of `f32`.
    let a = hilbert(0.1);
    for scale in [1.0, 1e-30, 1e30] {
        let (b, mut x) = (wave(scale), Field::zeros([N]));
        let report = system(&a, &b).tolerance(1e-5).solve(&mut x).unwrap();
        assert!(error_of(&x, &a, &b) < 18e-5, "at {scale}");
        assert!(report.residual <= 1e-5 && (1..=N).contains(&report.iterations), "{report:?}");
    }
}

/// The discrete Laplacian of `i² + j²` is 4 and that of `i j` is 0.
fn solve_membrane<T: Real>(convert: fn(i32) -> T, tolerance: f64) -> (Report, Vec<[Vector<T, 2>; 2]>) {
    let make = |cell: &dyn Fn(i32, i32, bool) -> [i32; 2]| {
        let mut field = Field::builder([7, 9]).offset([-3, -4]).build().unwrap();
        for (i, j) in (-3i32..=3).flat_map(|i| (-4i32..=4).map(move |j| (i, j))) {
            field.set([i, j], Vector::from(cell(i, j, i.abs() == 3 || j.abs() == 4).map(convert)));
        }
        field
    };
    let known = make(&|i, j, _| [i * i + j * j, i * j]);
    let mut x = make(&|i, j, is_edge| if is_edge { [i * i + j * j, i * j] } else { [0, 0] });
    let b = make(&|_, _, is_edge| if is_edge { [0, 0] } else { [-4, 0] });
    let report = ConjugateGradient::new(&b, membrane).tolerance(tolerance).solve(&mut x).unwrap();
    (report, x.to_vec().into_iter().zip(known.to_vec()).map(Into::into).collect())
}

#[test]
fn solves_for_vectors_between_fixed_edges() {
    // The error is at most the residual times the norm of `b`, 24, over the least eigenvalue, 0.42.
    let (report, cells) = solve_membrane(|n| n as f32, 1e-5);
    assert!(
        report.iterations <= 35 && cells.iter().all(|&[x, known]| (x - known).norm() < 57e-5),
        "{cells:?}"
    );
    if !Device::default().to_string().starts_with("wgpu") {
        let (_, cells) = solve_membrane(f64::from, 1e-13);
        assert!(cells.iter().all(|&[x, known]| (x - known).norm() < 57e-13), "{cells:?}");
    }
}

#[test]
fn starts_from_the_guess() {
    let (a, b, mut x) = (hilbert(0.1), wave(1.0), Field::filled([N], 1e12));
    let first = system(&a, &b).solve(&mut x).unwrap();
    assert!(residual_of(&x, &a, &b) < 3.5e-4);
    let again = system(&a, &b).solve(&mut x).unwrap();
    assert_eq!((again.iterations, again.residual), (0, first.residual));
}

#[test]
fn a_guess_that_nearly_meets_the_tolerance_is_no_stall() {
    // One step leaves 0.9 of the residual. The next call checks that, and errs as rounding might, to find 0.995.
    let (a, b) = (diagonal(|i| if i % 2 == 0 { 1.0 } else { 19.0 }), Field::filled([N], 1.0));
    let (mut x, mut calls) = (Field::zeros([N]), 0);
    let operator = |x: &Line, out: &mut Line| {
        calls += 1;
        multiply(&a, x, out);
        if calls == 3 {
            out.view_mut().mapv_inplace(|cell| 1.1 * cell);
        }
    };
    ConjugateGradient::new(&b, operator).tolerance(0.95).solve(&mut x).unwrap();
    assert!(calls > 3 && residual_of(&x, &a, &b) <= 0.95);
}

#[test]
fn a_zero_right_side_keeps_fixed_edges() {
    // Both components are harmonic. The first residual's norm is below 60, and the least eigenvalue is 0.76.
    let known = |[i, j]: [i32; 2]| vec2((i * j) as f32, (i - j) as f32);
    let mut x =
        Field::from_fn([6, 6], |p| if p.contains(&0) || p.contains(&5) { known(p) } else { Vec2::ZERO });
    ConjugateGradient::new(&Field::zeros([6, 6]), membrane).tolerance(1e-5).solve(&mut x).unwrap();
    let misses = x
        .to_vec()
        .into_iter()
        .zip(Field::from_fn([6, 6], known).to_vec())
        .map(|(x, known)| (x - known).norm());
    assert!(misses.fold(0.0, f32::max) < 80e-5, "{x}");

    let report = system(&hilbert(0.1), &Field::zeros([N])).solve(&mut Field::zeros([N])).unwrap();
    assert_eq!((report.iterations, report.residual), (0, 0.0));
    let none = system(&Field::zeros([0, 0]), &Field::zeros([0])).solve(&mut Field::zeros([0]));
    assert_eq!(none.unwrap().iterations, 0);
}

#[test]
fn a_semidefinite_system_works_only_if_it_has_a_solution() {
    let a = diagonal(|i| i as f32);
    let (b, mut x) = (Field::from_fn([N], |[i]| 3.0 * i as f32), Field::zeros([N]));
    system(&a, &b).tolerance(1e-6).solve(&mut x).unwrap();
    assert!(x.to_vec()[1..].iter().all(|x| (x - 3.0).abs() < 1e-4), "{x}");
    let outcome = system(&a, &wave(1.0)).max_iterations(50).solve(&mut x);
    assert!(matches!(outcome, Err(Error::NotConverged { .. })), "{outcome:?}");
}

#[test]
fn a_preconditioner_leaves_as_many_steps_as_distinct_eigenvalues() {
    let (a, b) = (diagonal(|i| 2f32.powi(i)), wave(1.0));
    let rough_inverse = diagonal(|i| 0.5f32.powi(i - i % 2));
    let mut x = Field::zeros([N]);
    let solver = system(&a, &b).tolerance(1e-6).preconditioner(|r, out| multiply(&rough_inverse, r, out));
    assert_eq!(solver.solve(&mut x).unwrap().iterations, 2);
    assert!(error_of(&x, &a, &b) < 1e-5);
    assert!(system(&a, &b).tolerance(1e-6).solve(&mut Field::zeros([N])).unwrap().iterations >= N);
}

#[test]
fn the_limit_on_iterations_reports_the_true_residual() {
    let (a, b, mut x) = (diagonal(|i| 2f32.powi(i)), wave(1.0), Field::zeros([N]));
    let error = assert_fails(system(&a, &b).max_iterations(3).solve(&mut x), "limit on iterations");
    let Error::NotConverged { iterations: 3, residual, .. } = error else { panic!("{error}") };
    assert!((residual / residual_of(&x, &a, &b) - 1.0).abs() < 1e-4);
}

#[test]
fn the_recurrence_alone_is_not_believed() {
    // The recurrence passes any tolerance, but with a condition number of 17,000 the residual cannot follow.
    let (a, b, mut x) = (hilbert(1e-4), wave(1.0), Field::zeros([N]));
    assert_fails(system(&a, &b).tolerance(1e-7).solve(&mut x), "no longer falls");
    assert!((1e-7..1e-2).contains(&residual_of(&x, &a, &b)));
}

#[test]
fn names_what_is_not_positive_definite() {
    let (a, b, negative) =
        (hilbert(0.1), wave(1.0), diagonal(|i| if i == 5 { -1.0 } else { 1.0 + i as f32 }));
    assert_fails(
        system(&negative, &b).solve(&mut Field::zeros([N])),
        "the operator is not positive definite",
    );
    let solver = system(&a, &b).preconditioner(|r, out| multiply(&negative, r, out));
    assert_fails(solver.solve(&mut Field::zeros([N])), "the preconditioner is not positive definite");
}

#[test]
fn names_what_is_not_finite() {
    let (a, b) = (hilbert(0.1), wave(1.0));
    for bad in [f32::NAN, f32::INFINITY] {
        let one_cell = Field::from_fn([N], |[i]| if i == 3 { bad } else { 0.0 });
        assert_fails(system(&a, &one_cell).solve(&mut Field::zeros([N])), "the right side holds a NaN");
        assert_fails(system(&a, &b).solve(&mut one_cell.clone()), "`x` or the operator's output holds a NaN");
        let (broken, mut x) = (diagonal(|i| if i == 3 { bad } else { 1.0 }), wave(2.0));
        assert_fails(system(&broken, &b).solve(&mut x), "`x` or the operator's output holds a NaN");
        let solver = system(&a, &b).preconditioner(|r, out| multiply(&broken, r, out));
        assert_fails(solver.solve(&mut x), "the preconditioner's output holds a NaN");
        assert_eq!(x, wave(2.0));
    }
}

#[test]
fn refuses_what_does_not_fit() {
    let (a, b, mut x) = (hilbert(0.1), wave(1.0), Field::zeros([N]));
    let mismatch = "a field of shape [8] is needed, but this one has shape [9]";
    assert_fails(system(&a, &b).solve(&mut Field::zeros([9])), mismatch);
    assert_fails(ConjugateGradient::new(&b, |_, out| *out = Field::zeros([9])).solve(&mut x), mismatch);
    let mut moved = Field::builder([N]).offset([1]).build().unwrap();
    assert_fails(system(&a, &b).solve(&mut moved), "`x` starts at [1], but the right side at [0]");
    for tolerance in [0.0, -1.0, f64::NAN] {
        assert_fails(
            system(&a, &b).tolerance(tolerance).solve(&mut x),
            "tolerance must be finite and above zero",
        );
    }
    if Device::default().is_gpu() {
        assert_fails(system(&a, &b).solve(&mut x.to(&Device::cpu()).unwrap()), "`x` is on cpu");
    }
}

#[test]
fn an_operator_may_differentiate_and_may_fail() {
    // With `x` as its own seed, the gradient of `A x` is `A x`, whose tangent along `v` is `A v`.
    let (a, b, mut x) = (hilbert(0.1), wave(1.0), Field::zeros([N]));
    let mut point = wave(3.0).with_grad();
    let hessian = |direction: &Line, out: &mut Line| {
        point.set_dual(direction);
        let mut product = Field::zeros([N]);
        forward_mode(|| {
            Tape::record(|| multiply(&a, &point, &mut product)).backward_with(&product, &point)
        })??;
        *out = point.grad().dual();
        Ok(())
    };
    ConjugateGradient::new(&b, hessian).tolerance(1e-5).solve(&mut x).unwrap();
    assert!(error_of(&x, &a, &b) < 18e-5);

    let failing = ConjugateGradient::new(&b, |x, _| x.try_get([99]).map(drop));
    assert_fails(failing.solve(&mut x), "index [99] is out of range");
}

#[test]
fn tracked_data_is_refused_unless_it_is_made_constant() {
    let refusal = "tracked data reaches `ConjugateGradient`, which has no derivative";
    for tracked in ["a", "b", "zero b", "x"] {
        let inputs = || {
            let (mut a, mut b, mut x) = (hilbert(0.1), wave(f32::from(tracked != "zero b")), wave(2.0));
            match tracked {
                "a" => a.set_dual(&hilbert(0.0)),
                "x" => x.set_dual(&wave(1.0)),
                _ => b.set_dual(&wave(1.0)),
            }
            match tracked {
                "a" => (a.with_grad(), b, x),
                "x" => (a, b, x.with_grad()),
                _ => (a, b.with_grad(), x),
            }
        };
        let (a, b, mut x) = inputs();
        let tape = Tape::record(|| _ = system(&a, &b).solve(&mut x).unwrap());
        assert_fails(tape.backward_with(&x, &wave(1.0)), refusal);
        let (a, b, mut x) = inputs();
        let error = assert_fails(forward_mode(|| system(&a, &b).solve(&mut x).unwrap()), refusal);
        assert!(error.to_string().starts_with(&format!("at {}:", file!())), "{error}");
    }

    // With `x` constant, the gradient of `w . A x` by `A` is the outer product of `w` and `x`.
    let (a, b, mut x, mut product) = (hilbert(0.1).with_grad(), wave(1.0), wave(0.0), wave(0.0));
    let tape = Tape::record(|| {
        no_grad(|| system(&a, &b).tolerance(1e-5).solve(&mut x)).unwrap();
        multiply(&a, &x, &mut product);
    });
    tape.backward_with(&product, &b).unwrap();
    let expected: Array1<f64> = wide(&b).iter().flat_map(|&weight| weight * exact(&a, &b)).collect();
    assert!(norm(wide(&a.grad()) - &expected) < 18e-5 * norm(expected));
}
