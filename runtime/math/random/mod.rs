//! Random numbers that are the same on every device and thread count.

mod cipher;
mod normal;

use crate::lang::num::Meet;
use crate::value::{Coord, Integer, Real, Vector};
use crate::{Element, func};
use cipher::threefry;
use normal::box_muller;

/// A stream of random numbers, which depends only on a seed and an index.
///
/// The numbers have the same bits on the host and on every device, with any number of threads. Making a stream
/// costs about as much as drawing one number, so each iteration can make its own. It is not for cryptography.
///
/// ```
/// use fieldloom::prelude::*;
///
/// #[kernel]
/// fn noise(seed: u32, image: &mut Field<f32, 2>) {
///     for p in image.indices() {
///         let mut rng = Rng::new(seed, p);
///         image[p] = rng.uniform::<f32>();
///     }
/// }
///
/// let mut image = Field::zeros([4, 4]);
/// noise(7, &mut image);
/// assert_eq!(image.get([1, 2]), Rng::new(7, ivec2(1, 2)).uniform::<f32>());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Element)]
pub struct Rng {
    key: [u32; 2],
    /// Low word first.
    counter: [u32; 2],
}

/// An index of `N` integers of type `K`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the index of an `Rng`",
    note = "write an integer or a `Coord`, such as `ivec2(i, j)`"
)]
pub trait StreamIndex<K: Integer, const N: usize>: Meet<Vector<K, N>, Out = Vector<K, N>> {}

impl<K: Integer> StreamIndex<K, 1> for K {}
impl<const N: usize> StreamIndex<i32, N> for Coord<N> {}

#[func]
impl Rng {
    /// Starts the stream of a seed, which is any integer, and an index, which is any integer or a [`Coord`].
    ///
    /// Only their values count, modulo 2⁶⁴: `5u8`, `5i64` and a `Coord<1>` of 5 are one index. Any two different
    /// pairs give independent streams.
    #[inline(always)]
    pub fn new<S: Integer, I: StreamIndex<K, N>, K: Integer, const N: usize>(seed: S, index: I) -> Self {
        let (seed, parts) = (words(seed), index + Vector::<K, N>::ZERO);
        // The rank goes in so that `[5, 0]` is not 5.
        let mut key = [seed[0], seed[1] ^ const { (N as u32).wrapping_mul(0x9e37_79b9) }];
        if N == 0 {
            key = threefry(key, [0, 0]);
        }
        #[unroll]
        for k in (0..N).step_by(2) {
            key = threefry(
                key,
                if k + 1 < N { [parts[k] as u32, parts[k + 1] as u32] } else { words(parts[k]) },
            );
        }
        // One seed's keys all differ, up to rank 2. Another seed may give the same key, but counts elsewhere.
        Self { key, counter: [0, seed[0]] }
    }

    /// Returns a number in `[0, 1)`: a multiple of 2⁻²⁴ for `f32`, and of 2⁻⁵³ for `f64`.
    pub fn uniform<T: Real>(&mut self) -> T {
        let [high, low] = self.draw();
        let coarse = fraction::<T>(high >> 8, 24);
        if const { size_of::<T>() == 4 } {
            coarse
        } else {
            coarse + fraction::<T>(low >> 3, 29) * fraction::<T>(1, 24)
        }
    }

    /// Returns a number from the normal distribution with mean 0 and variance 1.
    pub fn normal<T: Real>(&mut self) -> T {
        if const { size_of::<T>() == 4 } {
            // Small values keep all 31 bits, which takes the tails beyond 6.6.
            let [radial, angular] = self.draw();
            let (u, side) = (((radial >> 1) as i32) as T + 0.5, (angular as i32 | 1) as T);
            box_muller(u * (1.0 / 2_147_483_648.0), side * (1.0 / 2_147_483_648.0))
        } else {
            let u = 1 - self.uniform::<T>();
            box_muller(u, 2 * self.uniform::<T>() - 1)
        }
    }

    /// Returns an integer in `0..n`. Each one's chance is right to one part in 2³².
    ///
    /// # Panics
    /// Unless `n` is positive.
    pub fn below<K: Integer>(&mut self, n: K) -> K {
        assert!(n > 0, "`below` needs a positive bound, but got {n}");
        let [high, low] = self.draw();
        if const { size_of::<K>() == 8 } && words(n)[1] != 0 {
            let [lower, lowest] = self.draw();
            let (high, low) = ((high as u64) << 32 | low as u64, (lower as u64) << 32 | lowest as u64);
            scale(n as u64, high, low) as K
        } else {
            scale(n as u32, high, low) as K
        }
    }

    #[inline(always)]
    fn draw(&mut self) -> [u32; 2] {
        let [low, high] = self.counter;
        let next = low.wrapping_add(1);
        self.counter = [next, high.wrapping_add((next == 0) as u32)];
        threefry(self.key, [low, high])
    }
}

/// The low and high words of `x` as a 64-bit number, which a narrower type never has to become.
#[func]
#[inline(always)]
fn words<K: Integer>(x: K) -> [u32; 2] {
    let high = if const { size_of::<K>() == 8 } { (x >> 32) as u32 } else { ((x < 0) as u32).wrapping_neg() };
    [x as u32, high]
}

/// `bits / 2^count`, exactly.
#[func]
#[inline(always)]
fn fraction<T: Real>(bits: u32, count: u32) -> T {
    // Lanes convert signed integers in one instruction.
    (bits as i32) as T * (1 / (1 << count) as T)
}

/// The whole part of `n` times the fraction whose two digits, each as wide as `U`, are `high` and `low`.
#[func]
fn scale<U: Integer>(n: U, high: U, low: U) -> U {
    let middle = n.wrapping_mul(high);
    let carry = middle.wrapping_add(high_product(n, low)) < middle;
    high_product(n, high) + carry as U
}

/// The high half of an unsigned product, with no wider type.
#[func]
#[inline(always)]
fn high_product<U: Integer>(a: U, b: U) -> U {
    let half = const { 4 * size_of::<U>() as u32 };
    let mask = U::MAX >> half;
    let (a_high, a_low, b_high, b_low) = (a >> half, a & mask, b >> half, b & mask);
    let first = a_high * b_low + ((a_low * b_low) >> half);
    let second = a_low * b_high + (first & mask);
    a_high * b_high + (first >> half) + (second >> half)
}
