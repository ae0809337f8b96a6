//! Seeded inputs: edge values first, then random ones.

use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};
use std::fmt::Debug;

use crate::simd::Isa;

const RANDOM_PAIRS: usize = if cfg!(debug_assertions) { 3_000 } else { 100_000 };

/// A xorshift generator.
pub struct Random(u64);

impl Random {
    pub fn new() -> Self {
        Self(0x9e37_79b9_7f4a_7c15)
    }

    pub fn bits(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    /// Uniform between -1 and 1.
    fn signed(&mut self) -> f64 {
        self.bits() as i64 as f64 / i64::MAX as f64
    }

    /// A float from one of the regions where some function is delicate.
    fn delicate(&mut self) -> f64 {
        let (u, power) = (self.signed(), (self.bits() % 56) as i32);
        match self.bits() % 8 {
            0 => u,
            1 => u * 4.0,
            2 => u * 160.0,
            3 => u * 1100.0,
            4 => u * 2_f64.powi(power),
            5 => u * 2_f64.powi(-power),
            6 => self.signed().signum() + u * 2_f64.powi(-power),
            _ => (u * 2_f64.powi(power)).round() * FRAC_PI_2,
        }
    }
}

pub trait Sample: Copy + Debug {
    fn edges() -> Vec<Self>;
    fn random(random: &mut Random) -> Self;
    /// Equal bits, or both NaN.
    fn same(self, other: Self) -> bool;

    /// All pairs of edge values, then random pairs.
    fn pairs() -> Vec<(Self, Self)> {
        let (edges, mut random) = (Self::edges(), Random::new());
        let mut pairs: Vec<_> = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).collect();
        pairs.extend((0..RANDOM_PAIRS).map(|_| (Self::random(&mut random), Self::random(&mut random))));
        pairs
    }
}

macro_rules! float_samples {
    ($($float:ident),*) => {$(
        impl Sample for $float {
            fn edges() -> Vec<Self> {
                let (max, least) = ($float::MAX, $float::from_bits(1));
                let whole = 1.0 / $float::EPSILON;
                let mut edges = vec![0.0, least, 1.5, 2.0, 2.5, 3.0, whole - 0.5, 4294967296.0, max];
                edges.extend([$float::INFINITY, $float::NAN]);
                edges.extend([max.ln(), max.ln() + LN_2 as $float, least.ln(), SQRT_2 as $float]);
                for x in [$float::MIN_POSITIVE, 0.5, 1.0, whole, 2147483648.0] {
                    edges.extend([x.next_down(), x, x.next_up()]);
                }
                edges.into_iter().flat_map(|x| [x, -x]).collect()
            }

            fn random(random: &mut Random) -> Self {
                let x = match random.bits() % 16 {
                    0 => $float::from_bits(random.bits() as _) % $float::MIN_POSITIVE,
                    1..4 => $float::from_bits(random.bits() as _),
                    _ => random.delicate() as $float,
                };
                // What `min` and `powf` make of a signalling NaN differs between platforms.
                if x.is_nan() { $float::NAN } else { x }
            }

            fn same(self, other: Self) -> bool {
                self.to_bits() == other.to_bits() || self.is_nan() && other.is_nan()
            }
        }
    )*};
}
float_samples!(f32, f64);

macro_rules! int_samples {
    ($($int:ident),*) => {$(
        impl Sample for $int {
            fn edges() -> Vec<Self> {
                let half = 1 << ($int::BITS / 2);
                let edges = [0, 1, 2, 7, half - 1, half, (1 << 24) + 1, $int::MAX];
                edges.into_iter().flat_map(|x| [x, !x]).collect()
            }

            fn random(random: &mut Random) -> Self {
                random.bits() as $int >> (random.bits() as u32 % $int::BITS)
            }

            fn same(self, other: Self) -> bool {
                self == other
            }
        }
    )*};
}
int_samples!(i32, i64);

/// The bits of a mask with every lane on.
pub fn all<I: Isa>() -> u32 {
    u32::MAX >> (32 - I::LANES)
}

/// Bits of masks: every head and tail, every single lane, and random ones.
pub fn masks<I: Isa>() -> Vec<u32> {
    let mut random = Random::new();
    let shapes = (0..I::LANES).flat_map(|l| [!0 << l, !(!0 << l), 1 << l, !(1 << l)]);
    shapes.chain((0..64).map(|_| random.bits() as u32)).map(|bits| bits & all::<I>()).collect()
}
