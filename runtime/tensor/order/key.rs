//! The order of numbers, as unsigned keys of their own width. Both zeros have one key, and all NaNs the highest.

use crate::lang::pass::Pass;
use crate::launch::on_host;
use crate::mode::Mode;
use crate::value::{Integer, Prim, V, op};

/// `K` is `u64` for a `T` of 64 bits, and else `u32`.
#[inline(always)]
fn key_in<K: Integer, T: Prim, M: Mode>(cx: &M, x: V<T, M>) -> V<K, M> {
    let sign = cx.splat(K::of_u64(1 << (8 * size_of::<T>() - 1)));
    if const { !T::IS_FLOAT } {
        let bits = cx.convert::<false, T, K>(x);
        return if const { T::IS_SIGNED } { cx.op::<{ op::WRAPPING_ADD }, K>(bits, sign, "") } else { bits };
    }
    // By bits alone, since a shader may treat NaNs and denormals loosely.
    let bits = cx.convert::<true, T, K>(x);
    let size = cx.op::<{ op::AND }, K>(bits, cx.op::<{ op::NOT }, K>(sign, sign, ""), "");
    let (below, above) =
        (cx.op::<{ op::WRAPPING_SUB }, K>(sign, size, ""), cx.op::<{ op::OR }, K>(sign, size, ""));
    let key = cx.select(cx.compare::<{ op::LT }, K>(bits, sign), above, below);
    let infinity = cx.splat(K::of_u64(T::encode(T::of_f64(f64::INFINITY))));
    cx.select(cx.compare::<{ op::LT }, K>(infinity, size), cx.splat(K::MAX), key)
}

#[inline(always)]
pub(super) fn key<T: Prim>(x: T) -> u64 {
    if const { size_of::<T>() == 8 } {
        on_host(|cx| key_in::<u64, T, _>(cx, T::lift(x)))
    } else {
        on_host(|cx| key_in::<u32, T, _>(cx, T::lift(x))).into()
    }
}

/// In a kernel, `word(x, high)` is 32 bits of a key.
#[allow(non_camel_case_types)]
pub(super) struct word {}

impl word {
    #[inline(always)]
    pub fn run<T: Prim, M: Mode>(cx: &M, _: impl Pass, x: &V<T, M>, high: &V<bool, M>) -> V<u32, M> {
        if const { size_of::<T>() < 8 } {
            key_in::<u32, T, M>(cx, *x)
        } else {
            let key = key_in::<u64, T, M>(cx, *x);
            cx.convert::<false, u64, u32>(cx.select(
                *high,
                cx.op::<{ op::SHR }, u64>(key, cx.splat(32), ""),
                key,
            ))
        }
    }
}
