use crate::case::{each_case, typed};

#[test]
fn values() {
    each_case(include_str!("../cases/reduce.jsonl"), 266, |case| {
        let axis = case.axis::<4>("axis");
        macro_rules! operations {
            ($($name:literal $types:tt $all:ident $along:ident,)*) => {
                match case.op() {
                    $($name => typed!(case.dtype("x"), T in $types {
                        let x = case.input::<T, 4>("x");
                        match (axis, case.flag("keepdims")) {
                            (None, false) => case.expect("out", x.$all().try_eval()),
                            (None, true) => case.expect("out", x.$all().keep_dims().try_eval()),
                            (Some(axis), false) => case.expect("out", x.$along(axis).try_eval()),
                            (Some(axis), true) => case.expect("out", x.$along(axis).keep_dims().try_eval()),
                        }
                    }),)*
                    "cumsum" => typed!(case.dtype("x"), T in [f64 i32 i64] {
                        case.expect("out", case.input::<T, 4>("x").cumsum(axis.unwrap()).try_eval())
                    }),
                    other => panic!("no expression for {other}"),
                }
            };
        }
        operations! {
            "sum" [f32 f64 i32 i64] sum_all sum_axis,
            "mean" [f32 f64] mean_all mean_axis,
            "prod" [f32 f64 i32 i64] prod_all prod_axis,
            "min" [f32 f64 i32 i64] min_all min_axis,
            "max" [f32 f64 i32 i64] max_all max_axis,
            "argmin" [f32 f64 i32 i64] argmin_all argmin_axis,
            "argmax" [f32 f64 i64] argmax_all argmax_axis,
        }
    });
}
