//! Reads the files that `cases/README.md` describes.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fieldloom::Error;
use fieldloom::ndarray::{ArrayD, Axis};
use fieldloom::prelude::*;
use serde_json::Value;

use crate::support::each_device;

pub trait Number: Element + PartialEq + std::fmt::Debug {
    fn read(value: &Value) -> Self;
    fn float(self) -> f64;
}

macro_rules! numbers {
    ($($($type:ty),* = |$value:ident| $read:expr;)*) => { $($(
        impl Number for $type {
            fn read($value: &Value) -> Self {
                $read as $type
            }

            fn float(self) -> f64 {
                self as f64
            }
        }
    )*)* };
}
numbers! {
    f32, f64 = |value| value.as_f64().unwrap_or_else(|| value.as_str().unwrap().parse().unwrap());
    u8, i32, i64 = |value| value.as_i64().unwrap();
}

impl Number for bool {
    fn read(value: &Value) -> Self {
        value.as_bool().unwrap_or_else(|| value.as_i64().unwrap() != 0)
    }

    fn float(self) -> f64 {
        self.into()
    }
}

pub fn numbers(list: &Value) -> Vec<usize> {
    list.as_array().unwrap().iter().map(|number| number.as_u64().unwrap() as usize).collect()
}

fn array<T: Number>(json: &Value) -> ArrayD<T> {
    let cells = json["data"].as_array().unwrap().iter().map(T::read).collect();
    let stored = ArrayD::from_shape_vec(numbers(&json["shape"]), cells).unwrap();
    if json["permute"].is_null() { stored } else { stored.permuted_axes(numbers(&json["permute"])) }
}

pub struct Case {
    pub json: Value,
    pub device: Device,
}

impl Case {
    pub fn op(&self) -> &str {
        self.json["op"].as_str().unwrap()
    }

    pub fn dtype(&self, input: &str) -> &str {
        self.json["inputs"][input]["dtype"].as_str().unwrap()
    }

    pub fn rank(&self, input: &str) -> usize {
        numbers(&self.json["inputs"][input]["shape"]).len()
    }

    pub fn shape(&self, input: &str) -> Vec<usize> {
        let (input, stored) = (&self.json["inputs"][input], numbers(&self.json["inputs"][input]["shape"]));
        if input["permute"].is_null() {
            stored
        } else {
            numbers(&input["permute"]).iter().map(|&k| stored[k]).collect()
        }
    }

    pub fn flag(&self, name: &str) -> bool {
        self.json["params"][name] == true
    }

    /// An input with leading axes up to rank `N`. A permuted one keeps its order in memory.
    pub fn input<T: Number, const N: usize>(&self, name: &str) -> Field<T, N> {
        let padded = (self.rank(name)..N)
            .fold(array(&self.json["inputs"][name]), |cells, _| cells.insert_axis(Axis(0)));
        Field::<T, N>::try_from(padded).unwrap().to(&self.device).unwrap()
    }

    /// An axis of `x`, among those of rank `N`. One that is out of range stays so.
    pub fn axis<const N: usize>(&self, name: &str) -> Option<isize> {
        let (axis, rank) = (self.json["params"][name].as_i64()? as isize, self.rank("x") as isize);
        let added = N as isize - rank;
        Some(if axis >= 0 { axis + added } else { axis - added * isize::from(axis < -rank) })
    }

    #[track_caller]
    pub fn expect<T: Number, const N: usize>(&self, name: &str, actual: Result<Field<T, N>, Error>) {
        let actual = match (actual, self.json["error"].as_str()) {
            (Err(Error::Shapes { .. }), Some("shape" | "empty"))
            | (Err(Error::NoSuchAxis { .. }), Some("axis")) => return,
            (actual, None) => actual.unwrap(),
            (actual, Some(kind)) => panic!("expected an error of kind `{kind}`, but got {actual:?}"),
        };
        let expected = array::<T>(&self.json["expect"][name]);
        assert_eq!(
            actual.shape()[..],
            [&vec![1; N - expected.ndim()], expected.shape()].concat(),
            "the shape of `{name}`"
        );
        let tolerance = |part: &str| self.json["tol"][part].as_f64().unwrap_or(0.0);
        for (k, (actual, &expected)) in actual.to_vec().into_iter().zip(&expected).enumerate() {
            let (a, e) = (actual.float(), expected.float());
            let is_near = !self.json["tol"].is_null()
                && (a - e).abs() <= tolerance("atol") + tolerance("rtol") * e.abs();
            let is_equal = actual == expected || a.is_nan() && e.is_nan();
            assert!(
                is_equal || is_near && e.is_finite(),
                "cell {k} of `{name}` is {actual:?}, not {expected:?}"
            );
        }
    }
}

/// Runs every case of a file on every device, and names all that fail.
pub fn each_case(lines: &str, count: usize, check: impl Fn(&Case)) {
    assert_eq!(lines.lines().count(), count);
    each_device(|on| {
        let cases = lines
            .lines()
            .map(|line| Case { json: serde_json::from_str(line).unwrap(), device: on.device.clone() });
        let failed = cases.filter(|case| catch_unwind(AssertUnwindSafe(|| check(case))).is_err());
        let failed: Vec<_> = failed.map(|case| case.json["id"].to_string()).collect();
        assert!(failed.is_empty(), "{}", failed.join(" "));
    });
}

/// Evaluates an expression with `$t` set to whichever of some types the case has.
macro_rules! typed {
    ($dtype:expr, $t:ident in [$($type:ident)*] $body:expr) => {
        match $dtype {
            $(stringify!($type) => {
                type $t = $type;
                $body
            })*
            other => panic!("no kernel for {other}"),
        }
    };
}
pub(crate) use typed;
