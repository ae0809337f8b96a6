use std::panic::catch_unwind;

use fieldloom::prelude::*;

use crate::case::{each_case, numbers, typed};

const CASES: &str = include_str!("../cases/broadcast.jsonl");

#[test]
fn values() {
    each_case(CASES, 116, |case| {
        macro_rules! operations {
            (|$a:ident, $b:ident| $($name:literal $types:tt $expression:expr,)*) => {
                match case.op() {
                    $($name => typed!(case.dtype("a"), T in $types {
                        let ($a, $b) = (&case.input::<T, 5>("a"), &case.input::<T, 5>("b"));
                        case.expect("out", $expression.try_eval())
                    }),)*
                    other => panic!("no expression for {other}"),
                }
            };
        }
        operations! { |a, b|
            "add" [f32 f64 i32 i64] a + b,
            "sub" [f32 f64 i32 i64] a - b,
            "mul" [f32 i64] a * b,
            "div" [f32 f64] a / b,
            "pow" [f32 f64] a.powf(b),
            "atan2" [f32 f64] a.atan2(b),
            "minimum" [f32 f64 i64] minimum(a, b),
            "maximum" [f32 f64 i32 i64] maximum(a, b),
            "lt" [f32 f64 i32 i64] a.less(b),
            "le" [f64 i32 i64] a.less_equal(b),
            "gt" [f32 f64 i64] a.greater(b),
            "ge" [f32 f64 i64] a.greater_equal(b),
            "eq" [f32 i32 i64] a.equal(b),
            "ne" [f32 f64 i32 i64] a.not_equal(b),
            "select" [f32 f64 i32 i64] select(&case.input::<bool, 5>("cond"), a, b),
        }
    });
}

#[test]
fn ranks_broadcast_as_they_are() {
    macro_rules! ranked {
        ($shape:expr, |$field:ident| $body:expr) => { ranked!($shape, $field, $body, 0 1 2 3 4 5) };
        ($shape:expr, $field:ident, $body:expr, $($rank:literal)*) => {
            match $shape.len() {
                $($rank => {
                    let $field = Field::<u8, $rank>::zeros($shape[..].try_into().unwrap());
                    $body
                })*
                _ => unreachable!(),
            }
        };
    }
    each_case(CASES, 116, |case| {
        let operands = case.json["inputs"].as_object().unwrap().keys().map(|name| case.shape(name));
        let operands: Vec<_> = operands.collect();
        let both = |a: Vec<usize>, b: Vec<usize>| ranked!(a, |a| ranked!(b, |b| (&a + &b).shape().to_vec()));
        let expected = case.json["error"].is_null().then(|| numbers(&case.json["expect"]["out"]["shape"]));
        assert_eq!(catch_unwind(|| operands.into_iter().reduce(both).unwrap()).ok(), expected);
    });
}
