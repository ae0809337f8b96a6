use std::collections::BTreeMap;

use fieldloom::prelude::*;

use crate::support::{Target, each_device, same_on_any_pool, same_on_any_pool_of, scrambled};

/// Past the size that one thread sorts, and with a bucket past that which one thread takes.
fn lengths(on: &Target) -> Vec<usize> {
    let is_quick = on.device == Device::cpu();
    [0, 1, 25, 700, 3000].into_iter().chain(is_quick.then_some(300_000)).collect()
}

fn patterns() -> [fn(i32) -> i32; 6] {
    [
        |i| scrambled(i, i32::MAX) - (1 << 30),
        |i| scrambled(i, 90) << 20,
        |i| i,
        |i| -i,
        |_| 7,
        |i| {
            if i == 5 { i32::MIN } else { scrambled(i, 4000) }
        },
    ]
}

#[test]
fn sorting_is_stable_for_any_pattern() {
    each_device(|on| {
        for (n, pattern) in lengths(on).into_iter().flat_map(|n| patterns().map(|pattern| (n, pattern))) {
            let (narrow, wide) =
                (on.field([n], |[i]| pattern(i)), on.field([n], |[i]| f64::from(pattern(i)) / 3.0));
            let mut order: Vec<_> = (0..n as i32).collect();
            order.sort_by_key(|&i| pattern(i));
            assert!(argsort(&wide).to_vec() == order, "at length {n}");
            let (keys, values) = sort_by_key(&narrow, on.field([n], |[i]| i));
            assert!(values.to_vec() == order && keys.to_vec().is_sorted(), "at length {n}");
        }
    });
}

/// The `index`, `inverse` and `counts` of some keys.
fn grouped<K: Ord>(keys: &[K]) -> [Vec<i32>; 3] {
    let mut groups = BTreeMap::new();
    (0..).zip(keys).for_each(|(i, key)| groups.entry(key).or_insert((i, 0, 0)).1 += 1);
    (0..).zip(groups.values_mut()).for_each(|(rank, group)| group.2 = rank);
    let inverse = keys.iter().map(|key| groups[key].2).collect();
    [groups.values().map(|group| group.0).collect(), inverse, groups.values().map(|group| group.1).collect()]
}

#[test]
fn unique_agrees_with_a_map() {
    each_device(|on| {
        for (n, pattern) in lengths(on).into_iter().flat_map(|n| patterns().map(|pattern| (n, pattern))) {
            let a = on.field([n], |[i]| pattern(i));
            let (found, expected) = (unique_all(&a), grouped(&a.to_vec()));
            assert!(
                found.values.to_vec().into_iter().eq(expected[0].iter().map(|&i| pattern(i))),
                "at length {n}"
            );
            assert!(
                [found.index, found.inverse, found.counts].map(|part| part.to_vec()) == expected,
                "at length {n}"
            );
        }
    });
}

#[test]
fn rows_that_do_not_fit_one_key_are_compared() {
    each_device(|on| {
        let n = lengths(on).into_iter().max().unwrap().min(70_000);
        let a = on.field([n, 4], |[i, j]| (scrambled(4 * i + j, 3) - 1) * i32::MAX);
        let found = same_on_any_pool_of(on, || {
            let found = unique_axis(&a, -2).unwrap();
            [found.index, found.inverse, found.counts].map(|part| part.to_vec())
        });
        assert!(found == grouped(&a.to_vec().chunks(4).collect::<Vec<_>>()));
    });
}

#[test]
fn long_slices_are_compared_to_their_last_cell() {
    each_device(|on| {
        let a = on.field([3, 60, 47], |[i, row, j]| {
            (scrambled(row, 9) * 17 == 47 * i + j + 12) as i32 - (row % 2 * i * j / 92)
        });
        let cells = a.to_vec();
        let rows: Vec<Vec<_>> =
            (0..60).map(|row| cells.chunks(47).skip(row).step_by(60).flatten().collect()).collect();
        let found = unique_axis(&a, 1).unwrap();
        assert_eq!([found.index, found.inverse, found.counts].map(|part| part.to_vec()), grouped(&rows));
    });
}

#[test]
fn every_scalar_type_has_its_order() {
    macro_rules! check {
        ($($type:ty)*) => { each_device(|on| { $(
            let a = on.line(&[<$type>::MAX, 1, <$type>::MIN, 1, <$type>::MAX - 1]);
            assert_eq!(argsort(&a).to_vec(), [2, 1, 3, 4, 0], stringify!($type));
        )* }) };
    }
    check!(i8 i16 u16 u32 u64);
    each_device(|on| assert_eq!(unique(on.line(&[true, false, true])).to_vec(), [false, true]));
}

#[test]
fn many_repeats_group_as_a_few_do() {
    let special = [f64::NAN, -0.0, 0.0, -f64::NAN];
    let value =
        |i: i32| special.get(scrambled(i, 300) as usize).copied().unwrap_or(f64::from(scrambled(i, 300)));
    // A few values are most of the input, and the rest occur once.
    let late = |i: i32| if i % 4096 < 3800 { i % 3 } else { i };
    let (floats, mixed) = (Field::from_fn([40_000], |[i]| value(i)), Field::from_fn([40_000], |[i]| late(i)));
    let rows = Field::from_fn([2, 20_000], |[k, i]| if k == 0 { f64::from(i % 2) } else { value(i) });
    let parts = |index: Field<i32, 1>, inverse: Field<i32, 1>, counts: Field<i32, 1>| {
        [index, inverse, counts].map(|part| part.to_vec())
    };
    let found = same_on_any_pool(|| {
        let (a, b, c) = (unique_all(&floats), unique_all(&mixed), unique_axis(&rows, 1).unwrap());
        assert_eq!(unique(&mixed).to_vec(), b.values.to_vec());
        [
            parts(a.index, a.inverse, a.counts),
            parts(b.index, b.inverse, b.counts),
            parts(c.index, c.inverse, c.counts),
        ]
    });
    let key = |i: i32| if value(i).is_nan() { i32::MAX } else { value(i) as i32 };
    assert!(found[0] == grouped(&(0..40_000).map(key).collect::<Vec<_>>()));
    assert!(found[1] == grouped(&mixed.to_vec()));
    // A slice with a NaN equals no other.
    let slices = (0..20_000).map(|i| (i % 2, key(i), if value(i).is_nan() { i } else { 0 }));
    assert!(found[2] == grouped(&slices.collect::<Vec<_>>()));
}
