//! The x86-64 instruction sets.
//!
//! Each one describes a single register of each element type, in modules named `f32s`, `f64s`, `i32s` and
//! `i64s`. The macros of `isa`, `vector`, `ints` and `floats` repeat those operations over the two or four
//! registers of a vector. They are macros because every layer of generic calls slows a kernel's build.
//!
//! Every `unsafe fn` here requires its instruction set's features, besides what its own comment asks.

/// Builds an array of two registers, with `$k` as the constant index of each.
macro_rules! two {
    (|$k:ident| $register:expr) => {
        [at!($k = 0, $register), at!($k = 1, $register)]
    };
}

/// Builds an array of four registers, with `$k` as the constant index of each.
macro_rules! four {
    (|$k:ident| $register:expr) => {
        [at!($k = 0, $register), at!($k = 1, $register), at!($k = 2, $register), at!($k = 3, $register)]
    };
}

macro_rules! at {
    ($k:ident = $index:literal, $value:expr) => {{
        const $k: usize = $index;
        $value
    }};
}

/// Defines operations on registers whose only requirement is the instruction set's features.
macro_rules! register_ops {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident $(<const $flag:ident: bool>)? ($($argument:tt: $type:ty),*) -> $result:ty $body:block
    )*) => {$(
        $(#[$attribute])*
        #[inline(always)]
        #[allow(unused_unsafe)]
        pub unsafe fn $name $(<const $flag: bool>)? ($($argument: $type),*) -> $result {
            // SAFETY: the caller vouches for the features, and the body touches no memory.
            unsafe { $body }
        }
    )*};
}

/// Evaluates register operations in a method that was given a proof token, a vector or a mask.
macro_rules! proven {
    ($value:expr) => {
        // SAFETY: the method's argument proves that the CPU has the features (`traits`, rule 1).
        unsafe { $value }
    };
}

/// Defines methods that apply one register operation to every register of their arguments.
macro_rules! register_wise {
    ($each:ident, $ops:ident: $($name:ident($($argument:ident),*))*) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            Self(proven!($each!(|K| $ops::$name(self.0[K] $(, $argument.0[K])*))))
        }
    )*};
}

/// Implements binary operators through the register operations of the same names.
macro_rules! operators {
    ($vector:ident, $each:ident, $ops:ident: $($operator:ident::$name:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;
            register_wise!($each, $ops: $name(other));
        }
    )*};
}

#[macro_use]
mod floats;
#[macro_use]
mod ints;
#[macro_use]
mod isa;
#[macro_use]
mod vector;

mod avx2;
mod avx512;
mod nodes;

pub use avx2::Avx2;
pub use avx512::Avx512;
