use fieldloom::prelude::*;

use crate::support::{Target, fault};

#[test]
fn a_message_names_the_operation_and_every_shape() {
    let (a, b, flags) =
        (Field::<i32, 2>::zeros([4, 3]), Field::<i32, 3>::zeros([2, 5, 3]), Field::<bool, 1>::zeros([3]));
    macro_rules! check {
        ($($expression:expr => $message:expr,)*) => { $(assert_eq!(fault(|| $expression.shape()), $message);)* };
    }
    check! {
        -(&a * &b) + 1 => "`*` cannot take the shapes [4, 3] and [2, 5, 3]: axis -2 has lengths 4 and 5, which must be equal or 1",
        select(&flags, &a, &b) =>
            "`select` cannot take the shapes [3] and [4, 3] and [2, 5, 3]: axis -2 has lengths 4 and 5, which must be equal or 1",
        matmul(&a, &b) => "`matmul` cannot take the shapes [4, 3] and [2, 5, 3]: the first has 3 columns, but the second has 5 rows",
        a.reshape([5, 2]) => "`reshape` cannot take the shapes [4, 3] and [5, 2]: one has 12 cells and the other 10",
        a.broadcast_to([1, 3]) => "`broadcast_to` cannot take the shapes [1, 3] and [4, 3]: the first would have to grow to [4, 3]",
        a.permute([1, -1]) => "`permute` cannot take the shape [4, 3]: [1, -1] must name each axis once",
        a.slice_axis(1, 1..4) => "`slice_axis` cannot take the shape [4, 3]: 1..4 is not within axis 1, which has only 0..3",
        a.slice_axis(0, fieldloom::ndarray::Slice { start: 0, end: None, step: 0 }) =>
            "`slice_axis` cannot take the shape [4, 3]: the step must not be zero",
        a.index_axis(0, -5) => "`index_axis` cannot take the shape [4, 3]: position -5 is not within axis 0, which has only 0..4",
        a.sum_axis(-3) => "`sum` is given axis -3, but the shape [4, 3] has only 0..2, or -2..0 from the end",
        a.slice_axis(0, ..0).max_axis(0) =>
            "`max` cannot take the shape [0, 3]: there is no cell along axis 0 to choose; test for that first",
        a.broadcast_to([1 << 30, 4, 3]).cumsum(0) =>
            "`cumsum` cannot take the shape [1073741824, 4, 3]: it takes at most 2147483647 cells; work on a slice at a time",
    }
}

#[test]
fn nothing_is_written_before_a_refusal() {
    let (mut a, b) = (Field::filled([2, 3], 1), Field::filled([2], 5));
    let message = a.try_assign(&b).unwrap_err().to_string();
    assert!(message.starts_with("`assign` cannot take the shapes [2, 3] and [2]"), "{message}");
    assert!(fault(|| a += &b).starts_with("`+=` cannot take the shapes [2, 3] and [2]"));
    assert!(a.slice_axis_mut(2, ..).try_assign(&b).is_err());
    assert_eq!(a.to_vec(), [1; 6]);
}

#[test]
fn a_gpu_mixes_with_no_other_device() {
    let Some(gpu) = Target::gpu() else { return eprintln!("skipped: FIELDLOOM_DEVICE names no GPU") };
    let (mut here, there) = (Target::checked().zeros::<i32, 2>([1, 1]), gpu.zeros::<i32, 1>([1]));
    assert!(here.try_assign(&there).unwrap_err().to_string().contains("move one of them with `to`"));
}
