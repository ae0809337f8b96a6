//! The conformance cases in `cases/derivatives.jsonl`, whose expected values come from JAX.
//!
//! The float inputs of a case lie one after another in one field, so every program has one input.

use std::f64::consts::FRAC_2_SQRT_PI;

use fieldloom::prelude::*;
use serde_json::Value;

use crate::agreement::{Line, curvature, gradient, tangent};
use crate::support::{Target, each_device};

/// A series whose terms are all positive, so that none cancel.
#[func(adjoint = erf_slope)]
fn erf(x: f64) -> f64 {
    let (mut term, mut sum, mut k) = (x, x, 1.0);
    while term.abs() > 1e-17 * sum.abs() {
        k += 2.0;
        term *= 2 * x * x / k;
        sum += term;
    }
    FRAC_2_SQRT_PI * (-x * x).exp() * sum
}

#[func]
fn erf_slope(x: f64, d: f64) -> f64 {
    d * FRAC_2_SQRT_PI * (-x * x).exp()
}

macro_rules! elementwise {
    (|$a:ident, $b:ident, $c:ident, $n:ident| $($k:literal $name:literal $value:expr,)*) => {
        const ELEMENTWISE: &[(i32, &str)] = &[$(($k, $name)),*];

        #[kernel(grad, dual)]
        fn elementwise(x: &Line, y: &mut Line, op: i32, $n: i32) {
            let (count, all) = (y.extent(0), x.extent(0));
            for i in y.indices() {
                let ($a, $b, $c) = (x[i], x[(i + count) % all], x[(i + 2 * count) % all]);
                y[i] = match op {
                    $($k => $value,)*
                    _ => f64::NAN,
                };
            }
        }
    };
}
elementwise! { |a, b, c, n|
    0 "neg" -a, 1 "recip" a.recip(), 2 "abs" a.abs(), 3 "sqrt" a.sqrt(), 4 "rsqrt" a.rsqrt(), 5 "cbrt" a.cbrt(),
    6 "exp" a.exp(), 7 "exp2" a.exp2(), 8 "expm1" a.exp_m1(), 9 "log" a.ln(), 10 "log2" a.log2(),
    11 "log10" a.log10(), 12 "log1p" a.ln_1p(), 13 "sin" a.sin(), 14 "cos" a.cos(), 15 "tan" a.tan(),
    16 "asin" a.asin(), 17 "acos" a.acos(), 18 "atan" a.atan(), 19 "sinh" a.sinh(), 20 "cosh" a.cosh(),
    21 "tanh" a.tanh(), 22 "asinh" a.asinh(), 23 "acosh" a.acosh(), 24 "atanh" a.atanh(), 25 "erf" erf(a),
    26 "sigmoid" 1 / (1 + (-a).exp()), 27 "floor" a.floor(), 28 "ceil" a.ceil(), 29 "add" a + b, 30 "sub" a - b,
    31 "mul" a * b, 32 "div" a / b, 33 "rem" a % b, 34 "pow" a.powf(b), 35 "atan2" a.atan2(b),
    36 "hypot" a.hypot(b), 37 "min" a.min(b), 38 "max" a.max(b), 39 "clamp" a.clamp(b, c), 40 "powi" a.powi(n),
}

#[func]
fn matrix<const R: usize, const C: usize>(x: &Line, start: usize) -> Matrix<f64, R, C> {
    let mut m = Matrix::<f64, R, C>::ZERO;
    for r in 0..R {
        for c in 0..C {
            m[[r, c]] = x[(start + r * C + c) as i32 % x.extent(0)];
        }
    }
    m
}

#[func]
fn vector<const N: usize>(x: &Line, start: usize) -> Vector<f64, N> {
    matrix::<1, N>(x, start).row(0)
}

#[func]
fn put<const R: usize, const C: usize>(y: &mut Line, m: Matrix<f64, R, C>) {
    for k in y.indices() {
        y[k] = m[[k / C as i32, k % C as i32]];
    }
}

#[kernel(grad, dual)]
fn products(x: &Line, y: &mut Line, op: i32) {
    let (a, b) = (vector::<3>(x, 0), vector::<3>(x, 3));
    match op {
        0 => put(y, Matrix::from_cols([a.cross(b)])),
        1 => put(y, vector::<2>(x, 0).outer(vector::<3>(x, 2))),
        2 => y[0] = a.dot(b),
        3 => put(y, Matrix::from_cols([matrix::<2, 3>(x, 0) * vector::<3>(x, 6)])),
        _ => put(y, matrix::<2, 3>(x, 0) * matrix::<3, 2>(x, 6)),
    }
}

const SQUARE: [&str; 5] = ["norm", "normalize", "det", "inverse", "solve"];

#[kernel(grad, dual)]
fn square<const N: usize>(x: &Line, y: &mut Line, op: i32) {
    let (v, m) = (vector::<N>(x, 0), matrix::<N, N>(x, 0));
    match op {
        0 => y[0] = v.norm(),
        1 => put(y, Matrix::from_cols([v.normalize()])),
        2 => y[0] = m.determinant(),
        3 => put(y, m.inverse()),
        _ => put(y, Matrix::from_cols([m.solve(vector::<N>(x, N * N))])),
    }
}

const FACTORED: [&str; 4] = ["polar_rotation", "corotated_energy", "log_strain_energy", "singular_values"];

#[kernel(grad, dual)]
fn factored<const N: usize>(x: &Line, y: &mut Line, op: i32) {
    let m = matrix::<N, N>(x, 0);
    let (r, sigma) = (m.polar().0, m.svd().1.abs());
    match op {
        0 => put(y, r),
        1 => y[0] = (m - r).norm_squared(),
        2 => y[0] = sigma.ln().norm_squared(),
        _ => put(y, Matrix::from_cols([sigma])),
    }
}

/// Programs that only read their input.
#[kernel(grad, dual)]
fn summed(x: &Line, y: &mut Line, op: i32, limit: f64) {
    for i in x.indices() {
        if op == 0 {
            let mut root = x[i];
            while (root * root - x[i]).abs() > 0.01 {
                root = 0.5 * (root + x[i] / root);
            }
            y[0] += root;
        } else if op == 1 {
            if x[i] <= 0.0 {
                continue;
            }
            y[0] += x[i].sqrt() * x[i].ln();
        } else if op == 2 {
            for j in 0..i {
                y[0] += 1 / ((x[i] - x[j]).powi(2) + 0.1).sqrt();
            }
        }
    }
    let (mut product, mut sum) = (1.0, 0.0);
    #[serial]
    for i in x.indices() {
        product *= x[i];
        sum += x[i] * x[i];
        if sum > limit {
            break;
        }
        sum *= 1.25;
    }
    match op {
        3 => y[0] = product,
        4 => y[0] = sum.sin(),
        _ => {}
    }
}

/// Programs that step their first six numbers, and in one case the next six.
#[kernel(grad, dual)]
fn stepped(x: &mut Line, other: &mut Line, y: &mut Line, op: i32, steps: i32) {
    let (n, last) = (6, x[x.extent(0) - 1]);
    #[repeat]
    for _ in 0..steps {
        for i in 0..n {
            other[i] = match op {
                0 => x[i] + last * (x[(i + n - 1) % n] - 2 * x[i] + x[(i + 1) % n] - x[i].powi(3)),
                1 => x[n + i] - last * x[i].sin(),
                _ => x[i].exp(),
            };
        }
        #[shared(x)]
        for i in 0..n {
            match op {
                0 => x[i] = other[i],
                1 => (x[i], x[n + i]) = (x[i] + last * other[i], other[i]),
                2 => x[i] = x[i] * x[i],
                _ if i % 2 == 0 => other[i] = 2.0,
                _ => {}
            }
        }
    }
    #[serial]
    for i in 1..if op == 4 { n } else { 0 } {
        x[i] = x[i] * x[i - 1].cos() + x[i - 1];
    }
    for i in 0..n {
        y[0] += x[i]
            * match op {
                0 | 4 => x[i],
                2 => 1.0,
                _ => other[i],
            };
    }
}

#[kernel(grad, dual)]
fn gridded(x: &Line, cell: &Field<i32, 1>, g: &mut Line, y: &mut Line) {
    let by_cell = cell.extent(0) > 0;
    for i in 0..6 {
        if by_cell {
            g[cell[i]] += x[i] * x[i];
        } else {
            let j = x[i].floor() as i32;
            let f = x[i] - j as f64;
            g[j] += (1 - f) * x[6 + i];
            g[j + 1] += f * x[6 + i];
        }
    }
    for i in 0..if by_cell { 6 } else { g.extent(0) } {
        y[0] += if by_cell { x[i] * g[cell[i]].sin() } else { g[i] * g[i] };
    }
}

fn numbers(array: &Value) -> Vec<f64> {
    let number = |x: &Value| x.as_f64().unwrap_or_else(|| x.as_str().unwrap().parse().unwrap());
    array["data"].as_array().map_or(Vec::new(), |data| data.iter().map(number).collect())
}

/// The arrays named `prefix` and then an input's name, end to end.
fn joined(arrays: &Value, prefix: &str) -> Vec<f64> {
    ["a", "b", "c", "x", "v", "m", "k", "dt"]
        .iter()
        .flat_map(|name| numbers(&arrays[format!("{prefix}{name}")]))
        .collect()
}

fn run(case: &Value, on: &Target, x: &Line) -> Line {
    let (op, params) = (case["op"].as_str().unwrap(), &case["params"]);
    let among = |names: &[&str]| names.iter().position(|name| *name == op).map(|k| k as i32);
    let integer = |name: &str, default| params[name].as_i64().unwrap_or(default) as i32;
    let (size, mut y) =
        (case["inputs"]["a"]["shape"][0].as_u64(), on.zeros([numbers(&case["expect"]["value"]).len()]));
    if let Some((op, _)) = ELEMENTWISE.iter().find(|known| known.1 == op) {
        elementwise(x, &mut y, *op, integer("n", 0));
    } else if let Some(op) = among(&["cross", "outer", "dot", "matmul"]) {
        let op = op + i32::from(y.len() == 4);
        products(x, &mut y, op);
    } else if let Some(op) = among(&SQUARE) {
        [square::<2>, square::<3>, square::<4>][size.unwrap() as usize - 2](x, &mut y, op);
    } else if let Some(op) = among(&FACTORED) {
        [factored::<2>, factored::<3>][size.unwrap() as usize - 2](x, &mut y, op);
    } else if let Some(op) =
        among(&["while_loop", "guarded_branch", "triangular_loops", "running_product", "early_break"])
    {
        summed(x, &mut y, op, params["limit"].as_f64().unwrap_or(f64::INFINITY));
    } else if let Some(op) = among(&[
        "diffusion_steps",
        "pendulum_steps",
        "in_place_square",
        "overwritten_store",
        "serial_recurrence",
    ]) {
        stepped(
            &mut x.clone(),
            &mut on.zeros([6]),
            &mut y,
            op,
            integer("steps", [0, 0, 3, 1, 0][op as usize]),
        );
    } else {
        assert!(among(&["scatter_gather", "particle_to_grid"]).is_some(), "no program for {op}");
        let cell: Vec<_> = numbers(&case["inputs"]["cell"]).iter().map(|&cell| cell as i32).collect();
        gridded(x, &on.line(&cell), &mut on.zeros([integer("cells", 0) as usize]), &mut y);
    }
    y
}

fn check(case: &Value, on: &Target) {
    let (inputs, expect, program) = (&case["inputs"], &case["expect"], |x: &Line| run(case, on, x));
    let (rtol, atol) = (case["tol"]["rtol"].as_f64().unwrap(), case["tol"]["atol"].as_f64().unwrap());
    let compare = |what: &str, actual: Vec<f64>, expected: Vec<f64>| {
        let near = |(a, e): (&f64, &f64)| a == e || (a - e).abs() <= atol + rtol * e.abs() && e.is_finite();
        let agree = actual.len() == expected.len() && actual.iter().zip(&expected).all(near);
        assert!(agree, "{} ({}): the {what} is {actual:?}, not {expected:?}", case["id"], case["op"]);
    };
    let (x, value, slopes) = (joined(inputs, ""), numbers(&expect["value"]), joined(expect, "grad_"));
    let weights = inputs.get("weight").map_or(vec![1.0; value.len()], numbers);
    compare("value", program(&on.line(&x)).to_vec(), value);
    compare("gradient", gradient(on, &x, &weights, program), slopes.clone());
    let forward = |k| {
        let unit: Vec<_> = (0..x.len()).map(|j| f64::from(j == k)).collect();
        tangent(on, &x, &unit, program).iter().zip(&weights).map(|(t, w)| t * w).sum()
    };
    compare("gradient by forward mode", (0..x.len()).map(forward).collect(), slopes);
    let direction = joined(inputs, "direction_");
    if !direction.is_empty() {
        compare(
            "Hessian product",
            curvature(on, &x, [&weights, &direction], program),
            joined(expect, "hvp_"),
        );
    }
}

#[test]
fn every_case_in_both_modes() {
    let lines = include_str!("../cases/derivatives.jsonl").lines();
    let cases: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), 114);
    each_device(|on| cases.iter().for_each(|case| check(case, on)));
}
