//! Layouts, placements and members as host code sees them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fieldloom::Error;
use fieldloom::ndarray::{Array, ShapeBuilder, array};
use fieldloom::prelude::*;

type Mixed = (i32, i16, Vec3, u8, f64, bool);

fn mixed([i, j, k]: [i32; 3]) -> Mixed {
    let n = 100 * i + 10 * j + k;
    (n, -n as i16, vec3(i as f32, j as f32, k as f32), n as u8, f64::from(n) / 4.0, n % 3 == 0)
}

const SHAPE: [usize; 3] = [2, 3, 5];
const OFFSET: [i32; 3] = [-1, 0, 4];

fn indices() -> impl Iterator<Item = [i32; 3]> {
    (-1..1).flat_map(|i| (0..3).flat_map(move |j| (4..9).map(move |k| [i, j, k])))
}

/// Runs `check` on `mixed` values in every layout, and then sees that their neighbours are untouched.
fn each_layout(check: impl Fn(Field<Mixed, 3>)) {
    for axes in [[0, 1, 2], [2, 1, 0], [1, 2, 0], [1, 0, 2]] {
        let builder = Field::builder(SHAPE).name("m").offset(OFFSET).axes(axes);
        let placement = Placement::dense(SHAPE).names(["before", "m", "after"]).offset(OFFSET).axes(axes);
        let (mut before, placed, mut after) = placement.place::<(u8, Mixed, u16)>().unwrap();
        before.fill(0xab);
        after.fill(0xcdef);
        let [soa, aos] =
            [Layout::Soa, Layout::Aos].map(|layout| builder.clone().layout(layout).build().unwrap());
        for mut field in [soa, aos, placed] {
            indices().for_each(|index| field.set(index, mixed(index)));
            check(field);
        }
        assert_eq!((before.to_vec(), after.to_vec()), (vec![0xab; 30], vec![0xcdef; 30]));
    }
}

fn expected(change: impl Fn(&mut Mixed)) -> Vec<Mixed> {
    let mut values: Vec<_> = indices().map(mixed).collect();
    values.iter_mut().for_each(change);
    values
}

fn panic_text<R>(f: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(f)).err().expect("no panic");
    payload
        .downcast_ref::<&str>()
        .map(|&text| text.to_owned())
        .unwrap_or_else(|| *payload.downcast().unwrap())
}

#[test]
fn an_array_of_structures_keeps_members_side_by_side() {
    let x = Field::<Vec3, 2>::builder([4, 5]).layout(Layout::Aos).build().unwrap();
    let [a, b, c] = [0, 1, 2].map(|k| x.member(|v| &v[k]));
    assert_eq!([b.as_ptr(), c.as_ptr()], [a.as_ptr().wrapping_add(1), a.as_ptr().wrapping_add(2)]);
    assert_eq!((x.layout(), b.byte_strides()), (Layout::Aos, [60, 12]));
    let y = x.member_view(|v| &v.y);
    assert_eq!((&raw const y[[2, 3]]).addr() - a.as_ptr().addr(), 13 * 12 + 4);
}

#[test]
fn a_structure_of_arrays_keeps_members_apart() {
    let x = Field::<Vec2, 2>::zeros([4, 5]);
    let (a, b) = (x.member(|v| &v.x), x.member(|v| &v.y));
    assert_eq!((x.layout(), a.byte_strides(), b.byte_strides()), (Layout::Soa, [20, 4], [20, 4]));
    assert!(b.as_ptr().addr() - a.as_ptr().addr() >= 20 * 4);
}

#[test]
fn a_placement_is_an_array_of_c_structs() {
    #[repr(C)]
    struct Record(u8, f64, i16, [f32; 3], u8);
    let (a, b, c, d, e) = Placement::dense([3, 7]).place::<(u8, f64, i16, Vec3, u8)>().unwrap();
    let d = d.member(|v| &v.x);
    let starts = [b.as_ptr().addr(), c.as_ptr().addr(), d.as_ptr().addr(), e.as_ptr().addr()];
    use std::mem::offset_of;
    let offsets =
        [offset_of!(Record, 1), offset_of!(Record, 2), offset_of!(Record, 3), offset_of!(Record, 4)];
    assert_eq!(starts.map(|start| start - a.as_ptr().addr()), offsets);
    let size = size_of::<Record>();
    assert_eq!([a.byte_strides(), b.byte_strides(), d.byte_strides()], [[7 * size, size]; 3]);
    assert_eq!(c.view().strides(), [7 * size as isize / 2, size as isize / 2]);
}

#[test]
fn axes_lie_in_the_order_given() {
    let builder = Field::<i16, 3>::builder([2, 3, 5]);
    assert_eq!(builder.clone().column_major().build().unwrap().byte_strides(), [2, 4, 12]);
    let mut x = builder.axes([1, 2, 0]).build().unwrap();
    assert_eq!((x.axes(), x.byte_strides()), ([1, 2, 0], [2, 20, 4]));
    x.set([1, 2, 3], 9);
    assert_eq!(x.view().as_slice_memory_order().unwrap()[1 + 2 * 10 + 3 * 2], 9);
    let (y, _) = Placement::dense([2, 3]).column_major().place::<(f32, i32)>().unwrap();
    assert_eq!(y.byte_strides(), [8, 16]);
}

#[test]
fn bad_options_are_errors() {
    for axes in [[0, 0], [1, 2], [0, 257]] {
        let error = Field::<f32, 2>::builder([2, 2]).axes(axes).build().unwrap_err();
        assert!(error.to_string().starts_with(&format!("{axes:?} is not an order of a field's axes")));
        assert_eq!(Placement::dense([2, 2]).axes(axes).place::<(f32,)>().unwrap_err(), error);
    }
    let misnamed = Placement::dense([2]).names(["x"]).place::<(f32, f32)>();
    assert!(matches!(misnamed, Err(Error::NameCountMismatch { fields: 2, .. })));
    let huge = Placement::dense([1 << 30, 1 << 30]).place::<(f64, f64)>();
    assert!(matches!(huge, Err(Error::ShapeOverflow { .. })));
}

#[test]
fn the_host_sees_the_same_field_in_every_layout() {
    let mut plain = Field::builder(SHAPE).offset(OFFSET).build().unwrap();
    indices().for_each(|index| plain.set(index, mixed(index)));
    let numbers = Array::from_shape_vec(SHAPE, indices().map(|index| mixed(index).0).collect()).unwrap();
    each_layout(|mut x| {
        assert_eq!((x.to_vec(), x.get([0, 2, 5])), (expected(|_| ()), mixed([0, 2, 5])));
        assert_eq!(x.to_array()[[1, 2, 1]], mixed([0, 2, 5]));
        assert_eq!(x.member(|m| &m.0).to_string(), numbers.to_string());
        assert_eq!((x.member(|m| &m.0).view(), x.member_view(|m| &m.0)), (numbers.view(), numbers.view()));
        assert!(x == plain && x.clone() == plain && x.to(&Device::checked()).unwrap() == plain);
        for layout in [Layout::Aos, Layout::Soa] {
            let copy = x.to_layout(layout).unwrap();
            assert_eq!(
                (&copy, copy.layout(), copy.axes(), copy.name()),
                (&plain, layout, x.axes(), Some("m"))
            );
        }
        let before = x.clone();
        x.member_view_mut(|m| &m.2.y)[[1, 0, 3]] = -1.0;
        assert_eq!(x.get([0, 0, 7]).2, vec3(0.0, -1.0, 7.0));
        assert!(x != plain && before == plain);
        x.fill(mixed([1; 3]));
        assert_eq!(x.to_vec(), [mixed([1; 3]); 30]);
    });
}

#[test]
fn zeros_like_has_the_layout_and_its_own_memory() {
    each_layout(|x| {
        let mut zeros = Field::zeros_like(&x);
        let describe =
            |x: &Field<Mixed, 3>| (x.shape(), x.offset(), x.layout(), x.axes(), x.device().clone());
        assert_eq!((describe(&zeros), zeros.to_vec()), (describe(&x), vec![Mixed::ZERO; 30]));
        zeros.fill(mixed([1; 3]));
        assert_eq!(x.to_vec(), expected(|_| ()));
    });
    let (x, _) = Placement::dense([4]).place::<(Vec2, f64)>().unwrap();
    assert_eq!(Field::zeros_like(&x).member(|v| &v.y).byte_strides(), [8]);
}

#[test]
fn empty_fields_and_rank_zero_can_be_placed() {
    let (mut a, b) = Placement::dense([0, 5]).column_major().place::<(u8, Vec2)>().unwrap();
    assert_eq!(
        (a.view_mut().dim(), b.member_view(|v| &v.y).dim(), b.clone().to_vec()),
        ((0, 5), (0, 5), vec![])
    );
    let (mut a, mut nothing, mut b) = Placement::dense([]).place::<(u8, (), f64)>().unwrap();
    a.set([], 1);
    b.view_mut().fill(2.0);
    nothing.fill(());
    assert_eq!((a.get([]), b.clone().get([])), (1, 2.0));
}

#[test]
fn a_placed_field_keeps_its_place() {
    let (mut x, mut y) = Placement::dense([3]).place::<(i32, f32)>().unwrap();
    let place = x.as_ptr();
    x.view_mut().assign(&array![1, 2, 3]);
    let before = x.clone();
    x.set([0], 7);
    y.fill(0.5);
    assert_eq!((x.as_ptr(), x.to_vec(), before.to_vec()), (place, vec![7, 2, 3], vec![1, 2, 3]));

    // A member shares the cells, so the field steps aside for as long as that lives.
    let snapshot = x.member(|x| x);
    x.set([1], 8);
    assert_eq!((snapshot.as_ptr(), snapshot.to_vec(), x.to_vec()), (place, vec![7, 2, 3], vec![7, 8, 3]));
    drop(snapshot);
    x.set([2], 9);
    assert_eq!((x.as_ptr(), x.to_vec()), (place, vec![7, 8, 9]));
    drop(x);
    assert_eq!(y.to_vec(), [0.5; 3]);
}

#[test]
fn siblings_are_written_from_two_threads() {
    let (mut x, mut y) = Placement::dense([64]).place::<(u8, (u8, u16))>().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in 0..200 {
                x.fill(round);
                assert_eq!(x.clone().to_vec(), [round; 64]);
            }
        });
        for round in 0..200 {
            (0..64).for_each(|i| y.set([i], (round, i as u16)));
            assert!(y.to_vec().into_iter().eq((0..64).map(|i| (round, i))));
        }
    });
}

#[test]
fn a_contiguous_array_gives_up_its_buffer_in_any_order() {
    let cell = |(i, j, k)| (100 * i + 10 * j + k) as f32;
    let permuted = Array::from_shape_fn((2, 3, 4), cell).permuted_axes([2, 0, 1]);
    for (array, axes) in [(Array::from_shape_fn((2, 3, 4).f(), cell), [2, 1, 0]), (permuted, [1, 2, 0])] {
        let (expected, address) = (array.clone(), array.as_ptr());
        let x = Field::from(array);
        assert_eq!((x.as_ptr(), x.axes(), x.view()), (address, axes, expected.view()));
        assert!(x.to_vec().iter().eq(&expected));
    }
}

#[test]
fn a_member_shares_cells_until_either_side_is_written() {
    each_layout(|mut x| {
        let (mut v, z) = (x.member(|m| &m.2), x.member(|m| &m.2.z));
        assert_eq!((v.name(), z.name(), z.offset()), (Some("m.2"), Some("m.2.z"), OFFSET));
        assert_eq!(z.as_ptr(), x.member_view(|m| &m.2.z).as_ptr());
        assert_eq!(z.as_ptr(), v.member(|v| &v.z).as_ptr());
        v.set([0, 1, 5], Vec3::ONE);
        assert_eq!((x.to_vec(), v.get([0, 2, 6])), (expected(|_| ()), vec3(0.0, 2.0, 6.0)));
        x.set([0, 1, 5], Mixed::ZERO);
        assert_eq!(
            (z.get([0, 1, 5]), v.get([0, 1, 5]), x.get([0, 2, 6])),
            (5.0, Vec3::ONE, mixed([0, 2, 6]))
        );
    });
}

#[test]
fn a_member_must_lie_in_the_element() {
    let x = Field::<Vec2, 1>::zeros([2]);
    let text = panic_text(|| x.member(|v| Box::leak(Box::new(v.x))));
    assert!(text.starts_with("the closure must return a member of its argument"));
}

#[test]
fn a_lent_member_is_written_in_place() {
    each_layout(|mut x| {
        let place = x.member_view(|m| &m.1).as_ptr();
        let before = x.with_member_mut(
            |m| &m.1,
            |member| {
                let before = member.clone();
                member.fill(7);
                assert_eq!((member.as_ptr(), member.name()), (place, Some("m.1")));
                before
            },
        );
        assert_eq!((x.member_view(|m| &m.1).as_ptr(), x.to_vec()), (place, expected(|m| m.1 = 7)));
        assert!(before.to_vec().into_iter().eq(indices().map(|index| mixed(index).1)));

        let clone = x.clone();
        x.with_member_mut(|m| &m.1, |member| member.fill(8));
        assert_eq!((clone.to_vec(), x.to_vec()), (expected(|m| m.1 = 7), expected(|m| m.1 = 8)));
    });
}

#[test]
fn a_lent_member_can_be_swapped_shared_or_forgotten() {
    each_layout(|mut x| {
        let mut other = Field::from_fn(SHAPE, |[i, j, k]| -mixed([i - 1, j, k + 4]).2);
        x.with_member_mut(|m| &m.2, |member| std::mem::swap(member, &mut other));
        assert_eq!(other.get([0, 1, 5]), vec3(0.0, 1.0, 5.0));
        other.fill(Vec3::ONE);
        assert_eq!(x.to_vec(), expected(|m| m.2 = -m.2));
        drop(other);

        let shared = x.with_member_mut(|m| &m.2, |member| member.member(|v| &v.z));
        x.with_member_mut(|m| &m.2, |member| *member = Field::filled(SHAPE, Vec3::ONE));
        assert_eq!((shared.get([0, 1, 5]), x.to_vec()), (-5.0, expected(|m| m.2 = Vec3::ONE)));

        x.with_member_mut(
            |m| &m.2,
            |member| std::mem::forget(std::mem::replace(member, Field::zeros(SHAPE))),
        );
        assert_eq!(x.to_vec(), expected(|m| m.2 = Vec3::ZERO));
    });
}

#[test]
fn a_loan_ends_on_a_panic_or_a_wrong_shape() {
    each_layout(|mut x| {
        let mut other = Field::filled(SHAPE, 3);
        let swap_and_panic = |member: &mut Field<u8, 3>| {
            std::mem::swap(member, &mut other);
            panic!("midway")
        };
        assert_eq!(panic_text(|| x.with_member_mut(|m| &m.3, swap_and_panic)), "midway");
        other.fill(4);
        assert_eq!(x.to_vec(), expected(|m| m.3 = 3));

        let text = panic_text(|| x.with_member_mut(|m| &m.3, |member| *member = Field::zeros([1; 3])));
        assert_eq!(text, "a member of shape [2, 3, 5] was replaced by a field of shape [1, 1, 1]");
        assert_eq!(x.member(|m| &m.0).get([0, 1, 5]), 15);
    });
}
