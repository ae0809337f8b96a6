use std::panic::{AssertUnwindSafe, catch_unwind};

use fieldloom::prelude::*;
use fieldloom::tensor::Unique;

use crate::case::{Case, Number, each_case, typed};

/// Unlike `==`, the printed form tells which zero came first.
fn expect_signs<T: Number, const N: usize>(case: &Case, values: &Field<T, N>) {
    let expected: Vec<_> =
        case.json["expect"]["values"]["data"].as_array().unwrap().iter().map(T::read).collect();
    assert_eq!(format!("{:?}", values.to_vec()), format!("{expected:?}"));
}

fn expect<T: Number, const N: usize, const K: usize>(case: &Case, found: Unique<T, N, K>) {
    expect_signs(case, &found.values);
    case.expect("values", Ok(found.values));
    case.expect("index", Ok(found.index));
    case.expect("inverse", Ok(found.inverse));
    case.expect("counts", Ok(found.counts));
}

fn sorts<T: Number + Scalar>(case: &Case) {
    // Swapping two axes is its own inverse.
    let (x, mut axes, axis) = (case.input::<T, 4>("x"), [0, 1, 2, 3], case.axis::<4>("dim").unwrap());
    match axis {
        -4..4 => axes.swap(axis.rem_euclid(4) as usize, 3),
        _ => axes[3] = axis,
    }
    if !case.json["error"].is_null() {
        let message = catch_unwind(AssertUnwindSafe(|| sort(x.permute(axes))))
            .unwrap_err()
            .downcast::<String>()
            .unwrap();
        return assert!(message.contains("is given axis"), "{message}");
    }
    let back = axes.map(|axis| axis as usize);
    let values = Field::from(sort(x.permute(axes)).to_array().permuted_axes(back));
    expect_signs(case, &values);
    case.expect("values", Ok(values));
    case.expect("index", Ok(Field::from(argsort(x.permute(axes)).to_array().permuted_axes(back))));
}

#[test]
fn values() {
    each_case(include_str!("../cases/unique.jsonl"), 123, |case| {
        typed!(case.dtype("x"), T in [f32 f64 u8 i32 i64] {
            let x = case.input::<T, 4>("x");
            match (case.op(), case.axis::<4>("dim")) {
                ("sort", _) => sorts::<T>(case),
                (_, Some(axis)) => match unique_axis(&x, axis) {
                    Ok(found) => expect(case, found),
                    Err(error) => case.expect::<T, 4>("values", Err(error)),
                },
                (_, None) => {
                    case.expect("values", Ok(unique(&x)));
                    expect(case, unique_all(&x));
                }
            }
        })
    });
}
