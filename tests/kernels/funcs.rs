//! A `#[func]` is found as any Rust function is, and means the same in a kernel and on the host.

use fieldloom::math::{lerp, smoothstep};
use fieldloom::prelude::*;
use fieldloom_test_funcs::halvings as imported_halvings;

use self::shapes::triangle as renamed;
use crate::support::*;

mod shapes {
    use fieldloom::prelude::*;

    #[func]
    fn half(n: i32) -> i32 {
        n / 2
    }

    #[func]
    pub fn triangle(n: i32) -> i32 {
        half(n * super::successor(n))
    }
}

#[func]
fn successor(n: i32) -> i32 {
    n + 1
}

#[func]
fn repeated<T: Scalar, const TIMES: usize>(x: T) -> T {
    let mut sum = x;
    for _ in 1..TIMES {
        sum += x;
    }
    sum
}

struct Cube;

#[func]
impl Cube {
    fn face(side: i32) -> i32 {
        side * side
    }

    fn surface(side: i32) -> i32 {
        6 * Self::face(side)
    }
}

#[kernel]
fn call_by_every_path(a: &Field<i32, 1>, out: &mut Field<([i32; 7], [f32; 3]), 1>) {
    for i in a.indices() {
        let n = a[i];
        let integers = [
            shapes::triangle(n),
            renamed(successor(n)),
            crate::funcs::successor(n),
            Cube::surface(n),
            repeated::<i32, 3>(n),
            fieldloom_test_funcs::square_plus_one(n),
            imported_halvings(n),
        ];
        let x = n as f32;
        out[i] = (
            integers,
            [fieldloom_test_funcs::square_plus_one(x), lerp(x, x + 8.0, 0.25), smoothstep(0.0, 2.0, x)],
        );
    }
}

#[test]
fn funcs_are_called_across_modules_and_crates() {
    each_device_and_length(|on, n| {
        let mut out = on.zeros([n]);
        call_by_every_path(&on.field([n], |[i]| scrambled(i, 50)), &mut out);
        assert_cells(&out, |[i]| {
            let k = scrambled(i, 50);
            let halvings = k.max(2).ilog2() as i32 - 1;
            let x = k as f32;
            let integers =
                [k * (k + 1) / 2, (k + 1) * (k + 2) / 2, k + 1, 6 * k * k, 3 * k, k * k + 1, halvings];
            (integers, [x * x + 1.0, x + 2.0, (x / 2.0).min(1.0)])
        });
    });
}

#[func]
fn order(low: &mut i32, high: &mut i32) -> bool {
    if *low <= *high {
        return false;
    }
    (*low, *high) = (*high, *low);
    true
}

#[func]
fn push(v: &mut Vec2, by: f32) {
    v.y += by;
}

#[func]
fn push_twice(v: &mut Vec2, by: f32) {
    push(v, by);
    push(v, by);
}

#[kernel]
fn edit_locals(a: &Field<(i32, i32), 1>, out: &mut Field<(i32, i32, Vec2), 1>) {
    for i in a.indices() {
        let (mut low, mut high) = a[i];
        let mut v = Vec2::ONE;
        if low != 3 && order(&mut low, &mut high) {
            push_twice(&mut v, high as f32);
        }
        out[i] = (low, high, v);
    }
}

#[test]
fn funcs_change_borrowed_locals_of_active_iterations_only() {
    let pair = |i| (scrambled(2 * i, 6), scrambled(2 * i + 1, 6));
    each_device_and_length(|on, n| {
        let mut out = on.zeros([n]);
        edit_locals(&on.field([n], |[i]| pair(i)), &mut out);
        assert_cells(&out, |[i]| match pair(i) {
            (x, y) if x != 3 && x > y => (y, x, vec2(1.0, 1.0 + 2.0 * x as f32)),
            (x, y) => (x, y, vec2(1.0, 1.0)),
        });
    });
}

#[func]
fn running_sum(a: &mut Field<i32, 2>, row: i32) {
    for j in 1..a.extent(1) {
        a[[row, j]] += a[[row, j - 1]];
    }
}

#[kernel]
fn running_sums(a: &mut Field<i32, 2>) {
    for i in a.range(0) {
        running_sum(a, i);
    }
}

#[test]
fn a_loop_in_a_func_is_sequential_and_owns_its_row() {
    each_device_and_length(|on, n| {
        let mut a = on.field([n, 5], |[i, _]| i);
        running_sums(&mut a);
        assert_cells(&a, |[i, j]| i * (j + 1));
    });
}

#[test]
fn funcs_are_plain_functions_on_the_host() {
    assert_eq!(renamed(4), 10);
    assert_eq!(Cube::surface(2), 24);
    assert_eq!(repeated::<f64, 4>(0.5), 2.0);
    assert_eq!([3, 4, 64].map(imported_halvings), [0, 1, 5]);

    let (mut low, mut high) = (5, 2);
    assert!(order(&mut low, &mut high));
    assert_eq!((low, high), (2, 5));

    each_device(|on| {
        let mut a = on.field([2, 3], |_| 1);
        running_sum(&mut a, 1);
        assert_eq!(a.to_vec(), [1, 1, 1, 1, 2, 3]);
    });
}

#[test]
fn a_generic_kernel_is_instantiated_from_another_crate() {
    each_device_and_length(|on, n| {
        let mut a = on.field([2, n], |[i, j]| f64::from(i + j));
        fieldloom_test_funcs::scale(&mut a, 0.5);
        assert_cells(&a, |[i, j]| f64::from(i + j) / 2.0);
    });
}

#[derive(Clone, Copy, Element)]
struct Code {
    number: i32,
}

#[func]
impl Code {
    /// A branch that only calls a method of this name runs even with no lane on.
    fn abs(self) -> i32 {
        let mut n = self.number;
        loop {
            if n < 10 {
                return n / 3 + n % 3;
            }
            n /= 10;
        }
    }
}

#[kernel]
fn decode(x: &Field<i32, 1>, out: &mut Field<i32, 1>) {
    for i in x.indices() {
        let (code, mut decoded) = (Code { number: x[i] }, -1);
        if code.number > 1000 {
            decoded = code.abs();
        }
        out[i] = decoded;
    }
}

#[test]
fn a_method_with_a_built_in_name_ends_when_no_lane_calls_it() {
    crate::support::each_device(|on| {
        let mut out = on.zeros([100]);
        decode(&on.field([100], |[i]| if i == 70 { 8765 } else { i }), &mut out);
        crate::support::assert_cells(&out, |[i]| if i == 70 { 4 } else { -1 });
    });
}
