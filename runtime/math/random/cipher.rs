//! Threefry-2x32 with 13 rounds, a counter-based generator of Salmon, Moraes, Dror and Shaw. It only adds,
//! rotates and xors 32-bit words, which every device does at full speed.

use crate::func;

/// Scrambles `counter`. For each key, this is a permutation.
#[func]
pub(super) fn threefry([k0, k1]: [u32; 2], counter: [u32; 2]) -> [u32; 2] {
    let k2 = k0 ^ k1 ^ 0x1bd1_1bda;
    let x = inject(counter, k0, k1, 0);
    let x = inject(mix(mix(mix(mix(x, 13), 15), 26), 6), k1, k2, 1);
    let x = inject(mix(mix(mix(mix(x, 17), 29), 16), 24), k2, k0, 2);
    let x = inject(mix(mix(mix(mix(x, 13), 15), 26), 6), k0, k1, 3);
    mix(x, 17)
}

#[func]
#[inline(always)]
fn mix([a, b]: [u32; 2], turn: u32) -> [u32; 2] {
    let sum = a.wrapping_add(b);
    [sum, (b << turn | b >> (32 - turn)) ^ sum]
}

#[func]
#[inline(always)]
fn inject([a, b]: [u32; 2], first: u32, second: u32, count: u32) -> [u32; 2] {
    [a.wrapping_add(first), b.wrapping_add(second).wrapping_add(count)]
}
