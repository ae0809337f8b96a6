//! Relaxed atomic access to any primitive, through the atomic integer of its size.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::value::Prim;

macro_rules! with_atomic {
    ($s:ty, $address:expr, |$atomic:ident| $body:expr) => {
        with_atomic!($s, $address, $atomic, $body; 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    ($s:ty, $address:expr, $atomic:ident, $body:expr; $($size:literal $type:ident),*) => {
        $(if const { size_of::<$s>() == $size } {
            // SAFETY: the caller vouches for the address, and leaves are aligned to their size.
            let $atomic = unsafe { $type::from_ptr($address.cast()) };
            $body
        } else)* {
            unreachable!("fieldloom bug: a primitive of an unknown size")
        }
    };
}

/// # Safety
/// `address` is a leaf of a field that is alive, and all other access to it meanwhile is atomic.
#[inline(always)]
pub unsafe fn load<S: Prim>(address: *mut S) -> S {
    with_atomic!(S, address, |atomic| S::decode(atomic.load(Relaxed) as _))
}

/// # Safety
/// As for [`load`], and the field is writable.
#[inline(always)]
pub unsafe fn store<S: Prim>(address: *mut S, value: S) {
    with_atomic!(S, address, |atomic| atomic.store(S::encode(value) as _, Relaxed))
}

/// Applies `OP` as a load and a store, for a cell that no other thread should be updating. Returns
/// whether that overflowed.
///
/// # Safety
/// As for [`store`].
#[inline(always)]
pub unsafe fn update<const OP: u8, S: Prim>(address: *mut S, value: S) -> bool {
    // SAFETY: passed on to the caller.
    unsafe {
        let (result, overflowed) = S::apply::<OP>(load(address), value);
        store(address, result);
        overflowed
    }
}

/// Adds in one indivisible step, and returns the old value.
///
/// # Safety
/// As for [`store`].
#[inline(always)]
pub unsafe fn fetch_add<S: Prim>(address: *mut S, value: S) -> S {
    with_atomic!(S, address, |atomic| {
        let old = if S::IS_FLOAT {
            let add = |old| S::encode(S::apply::<{ crate::value::op::ADD }>(S::decode(old), value).0);
            atomic.fetch_update(Relaxed, Relaxed, |old| Some(add(old as _) as _)).unwrap_or_else(|old| old)
        } else {
            atomic.fetch_add(S::encode(value) as _, Relaxed)
        };
        S::decode(old as _)
    })
}
