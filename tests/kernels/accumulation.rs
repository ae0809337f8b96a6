//! Updates from many iterations to one cell, of which none may be lost.

use fieldloom::prelude::*;
use fieldloom_test_funcs::cells::deposit;

use crate::support::*;

#[kernel]
fn tally(
    keys: &Field<i32, 1>,
    counts: &mut Field<i32, 1>,
    lows: &mut Field<i32, 1>,
    highs: &mut Field<f32, 1>,
    moments: &mut Field<DVec2, 1>,
) {
    for i in keys.indices() {
        let key = keys[i];
        deposit(counts, key, 3);
        if i % 2 == 0 {
            counts[key] -= 1;
        }
        lows[key].atomic_min(i + 1);
        highs[key].atomic_max(-1.0 - i as f32);
        moments[key] += dvec2(1.0, i as f64);
        moments[0].x += 0.5;
    }
}

#[test]
fn every_kind_of_accumulation_matches_a_plain_loop() {
    each_device_and_length(|on, n| {
        // From every lane on one cell, to most cells never touched.
        for bins in [1, 7, 5000] {
            let keys: Vec<i32> = (0..n as i32).map(|i| scrambled(i, bins as i32)).collect();
            let mut expected = vec![(100, 40, -40.0f32, dvec2(1.0, 1.0)); bins];
            for (i, &key) in (0..).zip(&keys) {
                let (count, low, high, moment) = &mut expected[key as usize];
                *count += 2 + i % 2;
                *low = (*low).min(i + 1);
                *high = high.max(-1.0 - i as f32);
                *moment += dvec2(1.0, f64::from(i));
                expected[0].3.x += 0.5;
            }

            let (mut counts, mut lows) = (on.field([bins], |_| 100), on.field([bins], |_| 40));
            let (mut highs, mut moments) =
                (on.field([bins], |_| -40.0), on.field([bins], |_| dvec2(1.0, 1.0)));
            tally(&on.line(&keys), &mut counts, &mut lows, &mut highs, &mut moments);
            assert_cells(&counts, |[k]| expected[k as usize].0);
            assert_cells(&lows, |[k]| expected[k as usize].1);
            assert_cells(&highs, |[k]| expected[k as usize].2);
            assert_cells(&moments, |[k]| expected[k as usize].3);
        }
    });
}

#[kernel]
fn scatter_add(samples: &Field<(i32, f32), 1>, bins: &mut Field<f32, 1>) {
    for i in samples.indices() {
        let (key, weight) = samples[i];
        bins[key] += weight;
    }
}

fn check_reproducible(n: usize, bins: usize, key: impl Fn(i32) -> i32) {
    let samples: Vec<_> = (0..n as i32).map(|i| (key(i), 1.0 / (scrambled(-i, 1000) + 1) as f32)).collect();
    let mut exact = vec![0.0; bins];
    for &(key, weight) in &samples {
        exact[key as usize] += f64::from(weight);
    }
    each_device(|on| {
        let samples = on.line(&samples);
        let bits = same_on_any_pool_of(on, || {
            let mut sums = on.zeros([bins]);
            scatter_add(&samples, &mut sums);
            Vec::from_iter(sums.to_vec().into_iter().map(f32::to_bits))
        });
        for (sum, exact) in bits.into_iter().map(f32::from_bits).zip(&exact) {
            assert!((f64::from(sum) - exact).abs() <= 1e-4 * exact, "{sum} is far from {exact}");
        }
    });
}

#[test]
fn sums_in_few_bins_have_the_same_bits_on_any_thread_count() {
    check_reproducible(if cfg!(debug_assertions) { LARGE } else { 1 << 20 }, 64, |i| scrambled(i, 64));
}

#[test]
fn sums_in_a_sparsely_hit_field_have_the_same_bits_on_any_thread_count() {
    // Far more cells than updates, yet each cell that is hit is hit often enough for the order to matter.
    let hit = LARGE as i32 / 8;
    check_reproducible(LARGE, 16 * LARGE, |i| scrambled(i, hit) * 128);
}

#[kernel]
fn splat(mass: &Field<i32, 2>, grid: &mut Field<i32, 2>) {
    for p in mass.indices() {
        for offset in ndrange([-1..2, -1..2]) {
            grid[p + offset] += mass[p];
        }
    }
}

#[test]
fn neighbouring_iterations_accumulate_into_overlapping_cells() {
    each_device_and_length(|on, n| {
        let (offset, shape) = ([-1, -1], [4, n + 2]);
        let mut grid = on.zeros_at(offset, shape);
        splat(&on.field([2, n], |[i, j]| i + 2 * j), &mut grid);
        let near = |x: i32, extent: i32| (x - 1).max(0)..(x + 2).min(extent);
        let expected = indices(offset, shape)
            .map(|[i, j]| near(i, 2).flat_map(|a| near(j, n as i32).map(move |b| a + 2 * b)).sum::<i32>());
        assert!(grid.to_vec().into_iter().eq(expected));
    });
}

#[kernel]
fn bucket(keys: &Field<i32, 1>, counts: &mut Field<i32, 1>, buckets: &mut Field<i32, 2>) {
    for i in keys.indices() {
        let key = keys[i];
        if key >= 0 {
            let slot = counts[key].fetch_add(1);
            buckets[[key, slot]] = i;
        }
    }
}

#[test]
fn fetch_add_hands_out_each_slot_once() {
    let key = |i| scrambled(i, 4) - 1;
    each_device_and_length(|on, n| {
        let (mut counts, mut buckets) = (on.zeros([3]), on.zeros([3, n]));
        bucket(&on.field([n], |[i]| key(i)), &mut counts, &mut buckets);
        for k in 0..3 {
            let mut members: Vec<i32> = (0..counts.get([k])).map(|slot| buckets.get([k, slot])).collect();
            members.sort_unstable();
            assert!(members.into_iter().eq((0..n as i32).filter(|&i| key(i) == k)), "bucket {k}");
        }
    });
}
