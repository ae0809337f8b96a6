use fieldloom::prelude::*;

use crate::case::{Case, Number, each_case, typed};

/// Has `.t()` see an operand as the case means it: as it is stored if the case transposes it, and else transposed.
fn turned<T: Number, const N: usize>(case: &Case, name: &str) -> Field<T, N> {
    let mut case = Case { json: case.json.clone(), device: case.device.clone() };
    if N > 1 && !case.flag(&format!("transpose_{name}")) {
        case.json["inputs"][name]["permute"] = (0..N - 2).chain([N - 1, N - 2]).collect();
    }
    case.input(name)
}

/// `alpha * a @ b + beta * c` for matrices.
fn scaled<T: Real + Number>(case: &Case) {
    let (a, b) = (turned::<T, 2>(case, "a"), turned::<T, 2>(case, "b"));
    let [alpha, beta] = ["alpha", "beta"].map(|name| T::read(&case.json["params"][name]));
    let mut c = case.input::<T, 2>("c");
    if beta == T::ZERO {
        c.assign(matmul(a.t(), b.t()) * alpha);
    } else {
        c *= beta;
        c += matmul(a.t(), b.t()) * alpha;
    }
    case.expect("out", Ok(c));
}

#[test]
fn values() {
    each_case(include_str!("../cases/matmul.jsonl"), 92, |case| {
        macro_rules! products {
            ($($ranks:pat => $n:literal $m:literal $types:tt,)*) => {
                match (case.rank("a"), case.rank("b")) {
                    $($ranks => typed!(case.dtype("a"), T in $types {
                        let (a, b) = (turned::<T, $n>(case, "a"), turned::<T, $m>(case, "b"));
                        let (product, alpha) = (matmul(a.t(), b.t()).try_eval(), &case.json["params"]["alpha"]);
                        let alpha = alpha.as_f64().unwrap_or(1.0) as T;
                        case.expect("out", product.and_then(|product| {
                            Field::from_vec(product.shape(), product.to_vec().iter().map(|x| alpha * x).collect())
                        }))
                    }),)*
                    // It does not compile: see `ui/matmul_of_rank_zero.rs`.
                    (0, 2) => assert_eq!(case.json["error"], "shape"),
                    other => panic!("no product for {other:?}"),
                }
            };
        }
        if case.op() == "outer" {
            return typed!(case.dtype("a"), T in [f32 f64] {
                case.expect("out", outer(&case.input::<T, 1>("a"), &case.input::<T, 1>("b")).try_eval())
            });
        }
        if !case.json["inputs"]["c"].is_null() {
            return typed!(case.dtype("a"), T in [f32 f64] scaled::<T>(case));
        }
        products! {
            (1, 1) => 1 1 [f32 f64],
            (1, 2) => 1 2 [f32 f64],
            (1, 3) => 1 3 [f32],
            (2, 1) => 2 1 [f64],
            (2, 2) => 2 2 [f32 f64 i32 i64],
            (2, 3) => 2 3 [f64],
            (3, 1) => 3 1 [f32 f64],
            (3, 2) => 3 2 [f32 f64],
            (3, 3) => 3 3 [f32 f64],
            (4, 3) => 4 3 [f64],
        }
    });
}
