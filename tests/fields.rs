//! Fields as host code sees them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fieldloom::Error;
use fieldloom::ndarray::{Array, Array2, ArrayD, Axis, IxDyn, arr0, array, s};
use fieldloom::prelude::*;

fn panic_text<R>(f: impl FnOnce() -> R) -> String {
    *catch_unwind(AssertUnwindSafe(f)).err().expect("no panic").downcast().unwrap()
}

fn counting(rows: usize, columns: usize) -> Array2<i32> {
    Array::from_shape_fn((rows, columns), |(i, j)| (i * columns + j) as i32)
}

#[test]
fn constructors_fill_in_row_major_order() {
    assert_eq!(Field::<f32, 2>::zeros([2, 3]).to_vec(), [0.0; 6]);
    assert_eq!(Field::filled([3], 7u8).to_vec(), [7; 3]);
    assert!(Field::filled([1], -0.0f32).get([0]).is_sign_negative());
    assert_eq!(Field::from_fn([2, 3], |[i, j]| 10 * i + j).to_vec(), [0, 1, 2, 10, 11, 12]);
    assert_eq!(Field::from_vec([2, 2], vec![1, 2, 3, 4]).unwrap().get([1, 0]), 3);
}

#[test]
fn ranks_zero_and_six_work() {
    let mut loss = Field::scalar(0.5f32);
    loss.set([], loss.get([]) + 1.0);
    assert_eq!((loss.len(), loss.to_array()), (1, arr0(1.5)));
    assert_eq!(Field::from(arr0(1.5f32)), loss);

    let x = Field::from_fn([2, 1, 3, 1, 2, 2], |index| index);
    assert_eq!(x.get([1, 0, 2, 0, 1, 0]), [1, 0, 2, 0, 1, 0]);
    assert_eq!(Field::from(x.to_array()), x);
}

#[test]
fn compound_elements_round_trip_at_lengths_around_the_padding() {
    let element = |i: i32| (i as u8, (vec2(i as f32, -1.0), (i % 3 == 0, [f64::from(i); 2])));
    for len in [1, 63, 64, 65, 128, 129] {
        let expected: Vec<_> = (0..len as i32).map(element).collect();
        let mut x = Field::from_fn([len], |[i]| element(i));
        assert_eq!(x.to_vec(), expected);
        assert_eq!(Field::from_vec([len], expected).unwrap(), x);
        x.fill(element(9));
        assert_eq!(x.to_vec(), vec![element(9); len]);
    }
    assert_eq!(Field::<Vec2, 1>::zeros([3]).get([2]), vec2(0.0, 0.0));
    assert_eq!(Field::<[f32; 0], 1>::zeros([3]).to_vec().len(), 3);
}

#[test]
fn an_offset_moves_the_indices() {
    let mut x = Field::<i32, 2>::builder([3, 4]).name("x").offset([-1, 5]).build().unwrap();
    assert_eq!((x.shape(), x.offset(), x.name()), ([3, 4], [-1, 5], Some("x")));
    assert_eq!((x.extent(1), x.range(0), x.range(1)), (4, -1..2, 5..9));
    x.set(Coord::from([-1, 6]), 7);
    assert_eq!((x.get([-1, 6]), x.view()[[0, 1]]), (7, 7));
    assert!(x.contains([1, 8]));
    for outside in [[-2, 5], [2, 5], [0, 4], [0, 9], [i32::MIN, 5], [i32::MAX, 5], [0, i32::MIN]] {
        assert!(!x.contains(outside), "{outside:?}");
    }
}

#[test]
fn indices_may_reach_both_ends_of_i32() {
    let mut x = Field::<i32, 2>::builder([2, 2]).offset([i32::MIN, i32::MAX - 2]).build().unwrap();
    x.set([i32::MIN + 1, i32::MAX - 1], 1);
    assert_eq!(x.to_vec(), [0, 0, 0, 1]);
    assert!(!x.contains([i32::MAX, i32::MAX - 1]) && !x.contains([i32::MIN, i32::MAX]));
}

#[test]
fn an_index_is_checked_along_each_axis() {
    let mut a = Field::<f32, 2>::builder([4, 4]).name("a").build().unwrap();
    let text = "index [0, 5] is out of range for field `a`, whose bounds are [0..4, 0..4]";
    assert_eq!(panic_text(|| a.get([0, 5])), text);
    assert_eq!(panic_text(|| a.set([0, 5], 1.0)), text);
    assert_eq!(a.try_get([0, 5]).unwrap_err().to_string(), text);
    assert_eq!(format!("{:?}", a.try_set([0, 5], 1.0).unwrap_err()), text);
    assert_eq!(a, Field::zeros([4, 4]));
    a.try_set([3, 3], 2.0).unwrap();
    assert_eq!(a.try_get([3, 3]), Ok(2.0));
    assert_eq!(panic_text(|| a.extent(2)), "axis 2 is out of range for a field of rank 2");
}

#[test]
fn empty_fields_work() {
    let mut x = Field::<f32, 2>::from_fn([0, 5], |_| unreachable!());
    x.fill(1.0);
    assert!(x.is_empty() && x.to_vec().is_empty() && !x.contains([0, 0]));
    assert_eq!(x.view_mut().dim(), (0, 5));
    assert_eq!(Field::from(x.to_array()), x);
    assert_eq!(Field::from_vec([0, 5], vec![]).unwrap(), x);
    assert_ne!(Field::zeros([5, 0]), x);
    assert!(Field::<Vec2, 2>::zeros([5, 0]).to_vec().is_empty());
}

#[test]
fn impossible_shapes_are_errors() {
    let error = |shape| Field::<f64, 4>::builder(shape).build().unwrap_err();
    let most = i32::MAX as usize;
    assert!(matches!(error([usize::MAX, 2, 1, 1]), Error::ShapeOverflow { .. }));
    assert!(matches!(error([most, most, 1, 1]), Error::ShapeOverflow { .. }));
    assert!(matches!(error([0, most, most, most]), Error::ShapeOverflow { .. }));
    assert!(matches!(error([0, most + 1, 1, 1]), Error::AxisTooLong { axis: 1, .. }));

    let shifted = Field::<f64, 1>::builder([2]).offset([i32::MAX - 1]).build();
    assert!(matches!(shifted, Err(Error::AxisTooLong { axis: 0, .. })));
    let short = Field::from_vec([2, 2], vec![1, 2, 3]);
    assert!(matches!(short, Err(Error::LengthMismatch { expected: 4, found: 3, .. })));
}

#[test]
#[cfg_attr(miri, ignore = "Miri stops at an allocation that fails")]
fn a_failed_allocation_is_an_error_or_a_panic_with_the_same_text() {
    let shape = [1 << 29, 1 << 29];
    let error = Field::<f64, 2>::builder(shape).build().unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { bytes, .. } if bytes == 1 << 61));
    assert_eq!(panic_text(|| Field::<f64, 2>::zeros(shape)), error.to_string());
    assert_eq!(panic_text(|| Field::filled(shape, 1.0f64)), error.to_string());
    assert_eq!(panic_text(|| Field::from_fn(shape, |_| 1.0f64)), error.to_string());
}

#[test]
fn a_clone_shares_cells_until_either_is_written() {
    let writes: [fn(&mut Field<i32, 1>); 4] =
        [|x| x.set([1], 9), |x| x.try_set([1], 9).unwrap(), |x| x.view_mut()[1] = 9, |x| x.fill(9)];
    for (write, expected) in writes.into_iter().zip([[0, 9, 2], [0, 9, 2], [0, 9, 2], [9; 3]]) {
        let mut x = Field::from_fn([3], |[i]| i);
        let before = x.clone();
        assert_eq!(x.view().as_ptr(), before.view().as_ptr());
        write(&mut x);
        assert_eq!((x.to_vec(), before.to_vec()), (expected.to_vec(), vec![0, 1, 2]));

        let private = x.view().as_ptr();
        drop(x.clone());
        write(&mut x);
        assert_eq!(x.view().as_ptr(), private);
    }
}

#[test]
fn clones_are_independent_across_threads() {
    let x = Field::from_fn([100], |[i]| (i, i as f32));
    std::thread::scope(|scope| {
        for k in 0..4 {
            let (mut own, original) = (x.clone(), &x);
            scope.spawn(move || {
                own.set([k], (-1, -1.0));
                assert_eq!((0..100).filter(|&i| own.get([i]) != original.get([i])).count(), 1);
            });
        }
    });
}

#[test]
fn equality_counts_the_offset_but_not_the_name_or_device() {
    let builder = Field::<f32, 1>::builder([2]);
    let plain = builder.clone().device(&Device::cpu()).build().unwrap();
    assert_eq!(builder.clone().name("x").device(&Device::checked()).build().unwrap(), plain);
    assert_ne!(builder.offset([1]).build().unwrap(), plain);
    assert_ne!(Field::scalar(f32::NAN), Field::scalar(f32::NAN));
}

#[test]
fn a_row_major_array_gives_up_its_buffer() {
    for rows in [0..4, 1..3] {
        let array = counting(4, 3).slice_move(s![rows, ..]);
        let (expected, address) = (array.clone(), array.as_ptr());
        let mut x = Field::from(array);
        assert_eq!(x.view_mut().as_ptr(), address);
        assert_eq!(x.view(), expected);

        let before = x.clone();
        x.set([0, 0], -1);
        assert_eq!(before.view(), expected);
        assert_eq!(x.view().row(1), expected.row(1));
    }
}

#[test]
fn other_arrays_are_rearranged() {
    let mut flipped = counting(4, 3);
    flipped.invert_axis(Axis(0));
    let sliced = [s![.., 1..], s![..;2, ..], s![2..2, ..]].map(|part| counting(4, 3).slice_move(part));
    for array in sliced.into_iter().chain([flipped, counting(4, 3).slice_move(s![.., 1..]).reversed_axes()]) {
        assert_eq!(Field::from(array.clone()).to_array(), array);
    }
    let pairs = array![(1u8, 2.0f32), (3, 4.0), (5, 6.0)].slice_move(s![1..]);
    assert_eq!(Field::from(pairs).to_vec(), [(3, 4.0), (5, 6.0)]);
}

#[test]
fn a_dynamic_rank_is_checked() {
    let array = ArrayD::from_elem(IxDyn(&[2, 3]), 1.0f32);
    assert_eq!(Field::<f32, 2>::try_from(array.clone()).unwrap(), Field::filled([2, 3], 1.0));
    assert!(matches!(Field::<f32, 3>::try_from(array), Err(Error::RankMismatch { expected: 3, .. })));
}

#[test]
fn fields_print_as_ndarray_does() {
    for shape in [[2, 2, 3], [1, 1, 499], [1, 1, 500], [7, 12, 12], [6, 11, 11], [2, 0, 3]] {
        let x = Field::from_fn(shape, |[i, j, k]| (100 * i + 10 * j + k) as f32 / 4.0);
        let array = x.view();
        assert_eq!(format!("{x}"), format!("{array}"));
        assert_eq!(format!("{x:7.1}"), format!("{array:7.1}"));
        assert_eq!(format!("{x:#}"), format!("{array:#}"));
    }
    assert_eq!(Field::scalar(3).to_string(), "3");
    let x = Field::<i32, 1>::builder([2]).name("x").offset([-1]).device(&Device::checked()).build().unwrap();
    assert_eq!(format!("{x:?}"), r#"[0, 0], shape=[2], offset=[-1], name="x", device=checked"#);
}

#[test]
fn a_field_moves_to_every_device() {
    let x = Field::<i32, 1>::builder([3]).name("x").offset([2]).build().unwrap();
    let levels = Simd::available().into_iter().map(|simd| Device::cpu_with(simd).unwrap());
    for device in levels.chain([Device::checked(), Device::best()]) {
        let mut copy = x.to(&device).unwrap();
        assert_eq!((&copy, copy.device(), copy.name()), (&x, &device, Some("x")));
        copy.fill(1);
        device.sync().unwrap();
        assert_eq!(x.get([2]), 0);
    }
}

#[test]
fn only_the_available_levels_make_a_device() {
    assert_eq!(Simd::available()[0], Simd::Portable);
    for simd in [Simd::Portable, Simd::Avx2, Simd::Avx512] {
        let level = Device::cpu_with(simd).ok().map(|device| device.simd());
        assert_eq!(level, Simd::available().contains(&simd).then_some(simd));
    }
}
