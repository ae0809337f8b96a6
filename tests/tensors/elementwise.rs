use fieldloom::ndarray::Zip;
use fieldloom::prelude::*;

use crate::random::{each_seed, stored};
use crate::support::{assert_cells, each_device, each_device_and_length};

#[test]
fn operands_of_any_ranks_broadcast_as_in_ndarray() {
    each_seed(60, |random| {
        let shape = random.shape::<6>();
        let shapes = (random.within::<6>(&shape), random.within::<3>(&shape), random.within::<1>(&shape));
        let ((a, x), (b, y)) = (random.operand::<i32, 6>(shapes.0), random.operand::<i32, 3>(shapes.1));
        let ((c, z), (d, w)) = (random.operand::<i32, 1>(shapes.2), random.operand::<i32, 0>([]));
        assert_eq!(stored(random.on, (&c - 2 * &b) * (&d + &a) % 7), (&z - 2 * &y) * (&w + &x) % 7);
    });
}

#[test]
fn comparisons_select_and_casts_compose() {
    each_seed(30, |random| {
        let shape = random.shape::<2>();
        let ((a, x), (b, y)) = (random.operand::<f32, 2>(shape), random.operand::<i16, 1>([shape[1]]));
        let condition = fieldloom::tensor::less(0.0, &a) & (true ^ b.equal(1)) | !a.greater(-4.0);
        let expected = Zip::from(&x).and_broadcast(&y).map_collect(|&x, &y| {
            if x > 0.0 && y != 1 || x <= -4.0 { -x } else { 1.0 / (f32::from(y) + 8.0) }
        });
        assert_eq!(stored(random.on, select(condition, -&a, 1.0 / (b.cast::<f32>() + 8.0))), expected);
    });
}

#[test]
fn each_method_is_the_function_of_its_name() {
    macro_rules! check {
        ($($method:ident($($argument:expr),*) at $x:literal),*) => {
            // On the host's element types alone, since these would be many kernels.
            each_device(|on| { $(
                let a = on.field([], |[]| $x as f32);
                let (actual, expected) = (a.$method($($argument),*).sum(), ($x as f32).$method($($argument),*));
                assert!((actual - expected).abs() <= 1e-5 * expected.abs(), "{} gives {actual}", stringify!($method));
            )* })
        };
    }
    check!(
        abs() at -0.3, signum() at -0.3, floor() at -1.3, ceil() at -1.6, trunc() at -1.6, round() at 2.5, fract() at 1.25,
        recip() at 0.3, sqrt() at 0.3, rsqrt() at 0.3, cbrt() at 0.3, exp() at 0.3, exp2() at 0.3, exp_m1() at 0.3,
        ln() at 0.3, ln_1p() at 0.3, log2() at 0.3, log10() at 0.3, sin() at 0.3, cos() at 0.3, tan() at 0.3,
        asin() at 0.3, acos() at 0.3, atan() at 0.3, sinh() at 0.3, cosh() at 0.3, tanh() at 0.3, asinh() at 0.3,
        acosh() at 1.3, atanh() at 0.3, powi(3) at 0.3, hypot(0.4) at 0.3, clamp(0.5, 1.0) at 0.3,
        log(3.0) at 0.3, copysign(-2.0) at 0.3, round_ties_even() at 2.5, to_degrees() at 0.3, to_radians() at 0.3
    );
}

#[test]
fn vectors_and_matrices_are_elements() {
    each_device_and_length(|on, n| {
        let (points, weights) =
            (on.field([n], |[i]| vec2(i as f32, 1.0)), on.field([n], |[i]| (i % 4) as f32));
        let turn = Mat2::from_rows([[0.0, -1.0], [1.0, 0.0]]);
        let moved = (turn * &points * &weights + vec2(0.5, 0.0)).abs().eval();
        assert_cells(&moved, |[i]| vec2((0.5 - (i % 4) as f32).abs(), (i * (i % 4)) as f32));
    });
}

#[func]
fn softplus<T: Real>(x: T) -> T {
    (1 + x.exp()).ln()
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Pair {
    low: i32,
    high: i32,
}

// Its result is less visible than it is.
#[allow(private_interfaces)]
#[func]
pub fn ordered(a: i32, b: i32, wide: bool) -> Pair {
    Pair { low: a.min(b) - wide as i32, high: a.max(b) }
}

#[func]
fn along<const AXIS: usize, T: Scalar, const N: usize>(v: Vector<T, N>, by: T) -> T {
    v[AXIS] * by
}

#[test]
fn map_takes_one_two_or_three_operands() {
    each_device(|on| {
        let x = on.field([40], |[i]| 0.1 * i as f32);
        for (i, y) in x.map::<softplus>().eval().to_vec().into_iter().enumerate() {
            assert!((y - (0.1 * i as f32).exp().ln_1p()).abs() < 1e-5);
        }
        let (column, row) = (on.field([3, 1], |[i, _]| 2 * i), on.field([5], |[j]| j));
        let pairs = column.zip(&row).zip(row.greater(3)).map::<ordered>().eval();
        assert_cells(&pairs, |[i, j]| Pair { low: j.min(2 * i) - i32::from(j > 3), high: j.max(2 * i) });
        assert_cells(&on.field([5], |[j]| ivec3(0, j, 0)).zip(3).map::<along<1>>().eval(), |[j]| 3 * j);
    });
}

#[test]
fn a_generic_function_uses_operands_of_its_own_rank() {
    fn blend<T: Real, const N: usize>(a: &Field<T, N>, b: &mut Field<T, N>, t: T) -> T {
        b.update(|b| a * t + b * (T::ONE - t));
        b.sum()
    }
    each_device(|on| assert_eq!(blend(&on.line(&[4.0f32, 8.0]), &mut on.line(&[0.0, 4.0]), 0.25), 6.0));
}

#[test]
fn eval_keeps_the_offset_that_operands_share() {
    each_device(|on| {
        let (a, row) = (on.zeros_at::<i32, 2>([-1, 4], [2, 3]), on.zeros_at::<i32, 2>([9, 4], [1, 3]));
        assert_eq!((&a + &row).eval().offset(), [-1, 4]);
        assert_eq!(a.sum_axis(0).eval().offset(), [4]);
        let message = (&a + &on.zeros::<i32, 2>([2, 3])).try_eval().unwrap_err().to_string();
        assert!(message.starts_with("axis 0 starts at -1 in one operand and at 0 in another"), "{message}");
    });
}
