//! `Rng`: its exact numbers against a plain Threefry, and their statistics.

use std::collections::HashSet;

use fieldloom::prelude::*;

use crate::plain::assert_near;
use crate::support::*;

fn threefry(key: [u32; 2], counter: [u32; 2]) -> [u32; 2] {
    let keys = [key[0], key[1], key[0] ^ key[1] ^ 0x1bd1_1bda];
    let [mut a, mut b] = [0, 1].map(|k| counter[k].wrapping_add(key[k]));
    for round in 1..=13 {
        a = a.wrapping_add(b);
        b = b.rotate_left([24, 13, 15, 26, 6, 17, 29, 16][round % 8]) ^ a;
        if round % 4 == 0 {
            a = a.wrapping_add(keys[round / 4 % 3]);
            b = b.wrapping_add(keys[(round / 4 + 1) % 3]).wrapping_add(round as u32 / 4);
        }
    }
    [a, b]
}

/// The known answers that come with the authors' Random123 library.
#[test]
fn the_plain_threefry_gives_the_published_values() {
    assert_eq!(threefry([0; 2], [0; 2]), [0x9d1c_5ec6, 0x8bd5_0731]);
    assert_eq!(threefry([!0; 2], [!0; 2]), [0xfd36_d048, 0x2d17_272c]);
    assert_eq!(threefry([0x1319_8a2e, 0x0370_7344], [0x243f_6a88, 0x85a3_08d3]), [0xba3e_4725, 0xf27d_669e]);
}

/// The 64-bit draws of a stream, as the guide defines them.
fn stream(seed: u64, rank: u32, index: &[[u32; 2]]) -> impl FnMut() -> u64 + use<> {
    let start = [seed as u32, (seed >> 32) as u32 ^ rank.wrapping_mul(0x9e37_79b9)];
    let (key, mut drawn) = (index.iter().copied().fold(start, threefry), 0);
    move || {
        let [high, low] = threefry(key, [drawn, seed as u32]);
        drawn += 1;
        u64::from(high) << 32 | u64::from(low)
    }
}

fn wide_uniform(bits: u64) -> f64 {
    ((bits >> 40) << 29 | (bits & 0xffff_ffff) >> 3) as f64 / 2f64.powi(53)
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Draws {
    uniform: (f32, f64),
    normal: (f32, f64),
    below: (i32, u64),
    later: f32,
}

#[func]
fn draws(rng: &mut Rng, bound: u64) -> Draws {
    let uniform = (rng.uniform::<f32>(), rng.uniform::<f64>());
    let normal = (rng.normal::<f32>(), rng.normal::<f64>());
    let below = (rng.below(6), rng.below(bound));
    // Lanes fall out of step here.
    for _ in 0..below.0 {
        rng.uniform::<f32>();
    }
    Draws { uniform, normal, below, later: 0.0 }
}

#[kernel]
fn draw_all(seed: u64, bounds: &Field<u64, 1>, streams: &mut Field<Rng, 1>, out: &mut Field<Draws, 1>) {
    for i in out.indices() {
        let mut rng = Rng::new(seed, i - 3);
        out[i] = draws(&mut rng, bounds[i]);
        streams[i] = rng;
    }
    for i in out.indices() {
        out[i].later = streams[i].uniform();
    }
}

const SEED: u64 = 0x0123_4567_89ab_cdef;

fn bound(i: i32) -> u64 {
    [1, 1000, 3 << 30, u32::MAX.into(), 1 << 32, 3 << 62, u64::MAX][scrambled(i, 7) as usize]
}

fn on_host(i: i32) -> (Rng, Draws) {
    let mut rng = Rng::new(SEED, i - 3);
    let draws = Draws { later: 0.0, ..draws(&mut rng, bound(i)) };
    let later = rng.uniform();
    (rng, Draws { later, ..draws })
}

#[test]
fn numbers_follow_their_definitions() {
    let box_muller = |u: f64, side: f64| (-2.0 * u.ln()).sqrt() * (side * std::f64::consts::FRAC_PI_2).sin();
    for i in 0..LARGE as i32 {
        let index = i64::from(i - 3);
        let (mut next, actual) = (stream(SEED, 1, &[[index as u32, (index >> 32) as u32]]), on_host(i).1);
        assert_eq!(actual.uniform, ((next() >> 40) as f32 / 2f32.powi(24), wide_uniform(next())));

        let bits = next();
        let (u, side) = ((bits >> 33) as f32 + 0.5, (bits as i32 | 1) as f32);
        let narrow = box_muller(f64::from(u) / 2f64.powi(31), f64::from(side) / 2f64.powi(31));
        assert_near(
            "normal",
            i,
            &[actual.normal.0.into()],
            &[narrow],
            4.0 * f64::from(f32::EPSILON) * narrow.abs(),
        );
        let wide = box_muller(1.0 - wide_uniform(next()), 2.0 * wide_uniform(next()) - 1.0);
        assert_near("normal", i, &[actual.normal.1], &[wide], 4.0 * f64::EPSILON * wide.abs());

        let (die, n) = ((u128::from(next()) * 6) >> 64, u128::from(bound(i)));
        let scaled = u128::from(next()) * n + if n >> 32 == 0 { 0 } else { (u128::from(next()) * n) >> 64 };
        assert_eq!(actual.below, (die as i32, (scaled >> 64) as u64));
    }
}

#[test]
fn every_device_and_thread_count_gives_the_bits_of_the_host() {
    let expected: (Vec<_>, Vec<_>) = (0..LARGE as i32).map(on_host).unzip();
    each_device(|on| {
        let bounds = on.field([LARGE], |[i]| bound(i));
        let actual = same_on_any_pool(|| {
            let (mut streams, mut out) = (on.zeros([LARGE]), on.zeros([LARGE]));
            draw_all(SEED, &bounds, &mut streams, &mut out);
            (streams.to_vec(), out.to_vec())
        });
        assert!(actual == expected);
    });
}

#[kernel]
fn dice<const N: usize>(sides: i32, out: &mut Field<i32, N>) {
    for p in out.indices() {
        out[p] = Rng::new(42, p).below(sides);
    }
}

#[test]
fn a_coord_is_an_index() {
    each_device(|on| {
        let (offset, shape) = ([-1, 0, -20], [2, 3, 37]);
        let mut out = on.zeros_at(offset, shape);
        dice(1 << 30, &mut out);
        for [i, j, k] in indices(offset, shape) {
            let mut next = stream(42, 3, &[[i as u32, j as u32], [k as u32, (k >> 31) as u32]]);
            assert_eq!(out.get([i, j, k]), (next() >> 34) as i32);
        }
    });
}

#[test]
fn a_bound_must_be_positive() {
    each_device(|on| {
        for sides in [0, -5] {
            let message = format!("`below` needs a positive bound, but got {sides}");
            assert_faults(&["dice", &message], || dice(sides, &mut on.zeros([1, 1, 40])));
        }
    });
}

#[test]
fn only_the_values_of_seed_and_index_count() {
    let same = [
        Rng::new(7u32, 5u8),
        Rng::new(7u64, 5usize),
        Rng::new(7i32, 5i64),
        Rng::new(7, Coord::<1>::splat(5)),
    ];
    assert_eq!(same, [Rng::new(7, 5); 4]);
    assert_eq!(Rng::new(-1i8, -2i16), Rng::new(-1i64, -2i64));
    assert_eq!(i64::from(Rng::new(1, 2).below(100u8)), Rng::new(1, 2).below(100i64));

    let mut different =
        vec![Rng::new(7, 5), Rng::new(5, 7), Rng::new(7, 5 + (1u64 << 32)), Rng::new(7, u32::MAX)];
    different.extend([
        Rng::new(7, -1),
        Rng::new(7 + (1u64 << 32), 5),
        Rng::new(7, 0),
        Rng::new(7, Coord::<0>::ZERO),
    ]);
    different.extend([Rng::new(7, ivec2(5, 0)), Rng::new(7, ivec2(0, 5)), Rng::new(7, ivec3(5, 0, 0))]);
    different.extend((0..6).map(|axis| Rng::new(7, Coord::<6>::unit(axis))));
    let firsts: HashSet<_> = different.iter().map(|&(mut rng)| rng.uniform::<f64>().to_bits()).collect();
    assert_eq!(firsts.len(), different.len());
}

const COUNT: usize = if cfg!(debug_assertions) { 8_000 } else { 2_000_000 };

/// The mean must be within 4.5 standard errors of what is expected.
#[track_caller]
fn assert_mean(what: &str, samples: impl Iterator<Item = f64>, mean: f64, variance: f64) {
    let (count, sum) = samples.fold((0.0, 0.0), |(count, sum), x| (count + 1.0, sum + x));
    assert_near("the mean", what, &[sum / count], &[mean], 4.5 * (variance / count).sqrt());
}

#[track_caller]
fn assert_even(what: &str, bins: usize, samples: impl Iterator<Item = usize>) {
    let mut counts = vec![0.0; bins];
    samples.for_each(|bin| counts[bin] += 1.0);
    let (each, freedom) = (counts.iter().sum::<f64>() / bins as f64, (bins - 1) as f64);
    let chi_squared = counts.iter().map(|count| (count - each).powi(2) / each).sum();
    assert_near("chi squared", what, &[chi_squared], &[freedom], 4.5 * (2.0 * freedom).sqrt());
}

#[test]
fn neighbours_are_uniform_and_independent() {
    let mut one = Rng::new(0, 0);
    let runs: [(&str, &mut dyn FnMut(i32) -> f32); 5] = [
        ("one stream", &mut |_| one.uniform()),
        ("indices", &mut |k| Rng::new(0, k).uniform()),
        ("seeds", &mut |k| Rng::new(k, 0).uniform()),
        ("a seed that is the index", &mut |k| Rng::new(k, k).uniform()),
        ("a middle axis", &mut |k| Rng::new(1, ivec3(0, k, 0)).uniform()),
    ];
    for (what, run) in runs {
        let x: Vec<f64> = (0..COUNT as i32).map(run).map(f64::from).collect();
        assert!(x.iter().all(|x| (0.0..1.0).contains(x)));
        assert_mean(what, x.iter().copied(), 0.5, 1.0 / 12.0);
        assert_mean(what, x.iter().map(|x| x * x), 1.0 / 3.0, 4.0 / 45.0);
        for lag in [1, 2, 32] {
            assert_mean(what, x.iter().zip(&x[lag..]).map(|(a, b)| (a - 0.5) * (b - 0.5)), 0.0, 1.0 / 144.0);
        }
        assert_even(
            what,
            256,
            x.chunks(2).map(|pair| (pair[0] * 16.0) as usize * 16 + (pair[1] * 16.0) as usize),
        );
        assert_even(what, 256, x.iter().map(|x| (x * 2f64.powi(24)) as usize % 256));
    }
}

#[test]
fn normal_numbers_have_the_right_moments_and_tails() {
    let mut rng = Rng::new(3, 0);
    let narrow: Vec<f64> = (0..COUNT).map(|_| rng.normal::<f32>().into()).collect();
    let wide: Vec<f64> = (0..COUNT).map(|_| rng.normal()).collect();
    for (what, x) in [("f32", narrow), ("f64", wide)] {
        for (power, mean, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)] {
            assert_mean(what, x.iter().map(|x| x.powi(power)), mean, variance);
        }
        for edge in [-3.0, -1.0, 0.1, 2.0] {
            let p = 0.5 * libm::erfc(edge / std::f64::consts::SQRT_2);
            assert_mean(what, x.iter().map(|&x| f64::from(x > edge)), p, p * (1.0 - p));
        }
    }
}

#[test]
fn below_has_no_bias_where_one_word_would() {
    // One 32-bit word, scaled or reduced to this bound, would give a third of the values twice as often.
    let mut rng = Rng::new(4, 0);
    let x: Vec<usize> = (0..COUNT).map(|_| rng.below(3u32 << 30) as usize).collect();
    assert_even("remainders", 48, x.iter().map(|x| x % 48));
    assert_even("quotients", 48, x.iter().map(|x| x >> 26));
}
