//! What the macros' output refers to. None of it is for users, and any of it may change in any release.

pub use crate::lang::arith::*;
pub use crate::lang::flow::*;
pub use crate::lang::iterate::{advance, begin, expect_trips, item, more};
pub use crate::lang::literal::*;
pub use crate::lang::place::*;
pub use crate::lang::ranges::{axis, coord, grid, range, range_inclusive};
pub use crate::lang::receiver::*;
pub use crate::lang::records::*;
pub use crate::lang::sequence::{from_end, from_start, length, look_up, parts};
pub use crate::launch::{
    Arg, Backend, Binder, Cost, Drain, Entry, EntryMut, Executor, Fields, Partial, Portable, count_leaves,
    has_own_methods,
};
pub use crate::mode::{Mode, One, Permission};
pub use crate::value::{Part, Record, V, Value, Zip, is_member, no_such_member, op, path_to, retyped};
pub use crate::{__dispatch as dispatch, __holds_fields as holds_fields, __unroll as unroll};

/// Has rustc check a member of a type that derives `Element`.
pub fn is_element<T: crate::Element>() {}

/// The same for `Args`.
pub fn is_arg<T: Arg + ?Sized>() {}

/// The traits that method calls resolve through.
pub mod methods {
    pub use crate::lang::fields::FieldLoops as _;
    pub use crate::lang::methods::{ArrayMethods as _, NumberMethods as _, ScalarMethods as _};
    pub use crate::lang::records::{BoolMethods as _, OptionMethods as _};
}

/// Calls a kernel's body with the executor that `$backend` names. The `cfg`s are those of the user's crate:
/// unoptimised lanes are slower than scalar code, so a debug build compiles none.
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    ($backend:ident, $body:expr, $($arg:expr),*) => {
        match $backend {
            #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
            $crate::__private::Backend::Avx512(lanes) => $body(lanes, $($arg),*),
            #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
            $crate::__private::Backend::Avx2(lanes) => $body(lanes, $($arg),*),
            _ => $body($crate::__private::Portable, $($arg),*),
        }
    };
}

/// Stands in for the twin of a function that has none, so that the error is ours.
pub struct NotAFunc<const ARGUMENTS: usize>;

macro_rules! stand_ins {
    ($($count:literal $($argument:ident)*,)*) => { $(
        impl NotAFunc<$count> {
            #[allow(clippy::too_many_arguments)]
            pub fn run<M: Mode + IsFunc, R: crate::Element>(cx: &M, $($argument: impl Sized),*) -> V<R, M> {
                $(drop($argument);)*
                unset(cx)
            }
        }
    )* };
}
stand_ins!(0, 1 a, 2 a b, 3 a b c, 4 a b c d, 5 a b c d e, 6 a b c d e f, 7 a b c d e f g, 8 a b c d e f g h,);

#[diagnostic::on_unimplemented(
    message = "a kernel can call only functions that are marked `#[func]`",
    label = "not a `#[func]`",
    note = "add `#[func]` to the function; a `#[kernel]` can be called only from the host"
)]
pub trait IsFunc {}

/// The number of iterations that the running code takes at once, for tests that lanes are in use.
pub fn lane_count() -> i32 {
    1
}

#[allow(non_camel_case_types)]
pub struct lane_count {}

impl lane_count {
    #[inline(always)]
    pub fn run<M: Mode>(cx: &M) -> V<i32, M> {
        cx.splat(M::LANES as i32)
    }
}
