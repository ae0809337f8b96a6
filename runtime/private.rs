//! What the macros' output refers to. None of it is for users, and any of it may change in any release.

pub use crate::lang::adjoint::*;
pub use crate::lang::arith::*;
pub use crate::lang::custom::{ruled, tangent_by_rule, used_by_rule};
pub use crate::lang::flow::*;
pub use crate::lang::func::{Count, Func, Inferred, Names, Returns, halves};
pub use crate::lang::iterate::{advance, begin, expect_trips, item, more, reversed};
pub use crate::lang::literal::*;
pub use crate::lang::pass::{Adjoint, Back, Pass, Placed, Slots};
pub use crate::lang::place::*;
pub use crate::lang::ranges::{axis, coord, grid, has_at_least, range, range_inclusive};
pub use crate::lang::receiver::*;
pub use crate::lang::records::*;
pub use crate::lang::search::Search;
pub use crate::lang::sequence::{from_end, from_start, length, look_up, parts};
pub use crate::lang::stack::Stack;
pub use crate::lang::update::*;
pub use crate::launch::{
    Abilities, Arg, Backend, Binder, Cost, Drain, Entry, EntryMut, Executor, Fields, Partial, Portable, Role,
    body, count_leaves, has_no_list, has_own_methods,
};
pub use crate::mode::{Dual, Mode, One, Permission, Sparse, constant_in, plain};
pub use crate::value::{
    Outline, Part, Record, V, Value, Zip, is_member, no_such_member, op, path_to, retyped,
};
pub use crate::{
    __dispatch as dispatch, __dispatch_dual as dispatch_dual, __holds_fields as holds_fields,
    __unroll as unroll,
};

/// The executors for a GPU. In a build that can open none they are the portable ones, which are compiled anyway.
#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod executors {
    use crate::gpu::OnGpu;
    use crate::mode::{Dual, Staged};

    pub const GPU: OnGpu<Staged> = OnGpu::NEW;
    pub const DUAL_GPU: OnGpu<Dual<Staged>> = OnGpu::NEW;
    pub use {DUAL_GPU as SPARSE_DUAL_GPU, GPU as SPARSE_GPU};
}

#[cfg(not(any(feature = "cuda", feature = "wgpu")))]
mod executors {
    use super::{Dual, Portable, Sparse};
    pub use crate::gpu::OnGpu;

    pub const GPU: Portable = Portable;
    pub const DUAL_GPU: Dual<Portable> = Dual(Portable);
    pub const SPARSE_GPU: Sparse<Portable> = Sparse(Portable);
    pub const SPARSE_DUAL_GPU: Dual<Sparse<Portable>> = Dual(Sparse(Portable));
}
pub use executors::*;

/// Has rustc check a member of a type that derives `Element`.
pub fn is_element<T: crate::Element>() {}

/// The same for `Args`.
pub fn is_arg<T: Arg + ?Sized>() {}

/// The traits that method calls resolve through.
pub mod methods {
    pub use crate::lang::active::ActiveLoops as _;
    pub use crate::lang::fields::FieldLoops as _;
    pub use crate::lang::methods::{ArrayMethods as _, NumberMethods as _, ScalarMethods as _};
    pub use crate::lang::records::{BoolMethods as _, OptionMethods as _};
}

/// Calls a kernel's body with the executor that `$backend` names. The `cfg`s are those of the user's crate:
/// unoptimised lanes are slower than scalar code, so a debug build compiles none.
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    (portable, $body:expr, $($arg:expr),*) => {
        $body($crate::__private::Portable, $($arg),*)
    };
    (scalar $backend:ident, $body:expr, $($arg:expr),*) => {
        match $backend {
            $crate::__private::Backend::Gpu => $body($crate::__private::GPU, $($arg),*),
            _ => $body($crate::__private::Portable, $($arg),*),
        }
    };
    (sparse $backend:ident, $body:expr, $($arg:expr),*) => {
        match $backend {
            #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
            $crate::__private::Backend::Avx512(lanes) => $body($crate::__private::Sparse(lanes), $($arg),*),
            #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
            $crate::__private::Backend::Avx2(lanes) => $body($crate::__private::Sparse(lanes), $($arg),*),
            $crate::__private::Backend::Gpu => $body($crate::__private::SPARSE_GPU, $($arg),*),
            _ => $body($crate::__private::Sparse($crate::__private::Portable), $($arg),*),
        }
    };
    ($backend:ident, $body:expr, $($arg:expr),*) => {
        match $backend {
            #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
            $crate::__private::Backend::Avx512(lanes) => $body(lanes, $($arg),*),
            #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
            $crate::__private::Backend::Avx2(lanes) => $body(lanes, $($arg),*),
            $crate::__private::Backend::Gpu => $body($crate::__private::GPU, $($arg),*),
            _ => $body($crate::__private::Portable, $($arg),*),
        }
    };
}

/// The same with tangents, for which AVX2 is the widest that is compiled.
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch_dual {
    (portable, $body:expr, $cx:expr $(, $arg:expr)*) => {{
        use $crate::__private::{Dual, constant_in};
        let cx = &Dual(*$cx);
        $crate::__private::plain(cx, &$body(Dual($crate::__private::Portable), cx $(, &constant_in(cx, $arg))*))
    }};
    (scalar $backend:ident, $body:expr, $cx:expr $(, $arg:expr)*) => {{
        use $crate::__private::{Dual, constant_in};
        let cx = &Dual(*$cx);
        let result = match $backend {
            $crate::__private::Backend::Gpu => $body($crate::__private::DUAL_GPU, cx $(, &constant_in(cx, $arg))*),
            _ => $body(Dual($crate::__private::Portable), cx $(, &constant_in(cx, $arg))*),
        };
        $crate::__private::plain(cx, &result)
    }};
    (sparse $backend:ident, $body:expr, $cx:expr $(, $arg:expr)*) => {{
        use $crate::__private::{Dual, Sparse, constant_in};
        let cx = &Dual(*$cx);
        let result = match $backend {
            #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
            $crate::__private::Backend::Avx2(lanes) => $body(Dual(Sparse(lanes)), cx $(, &constant_in(cx, $arg))*),
            $crate::__private::Backend::Gpu => $body($crate::__private::SPARSE_DUAL_GPU, cx $(, &constant_in(cx, $arg))*),
            _ => $body(Dual(Sparse($crate::__private::Portable)), cx $(, &constant_in(cx, $arg))*),
        };
        $crate::__private::plain(cx, &result)
    }};
    ($backend:ident, $body:expr, $cx:expr $(, $arg:expr)*) => {{
        use $crate::__private::{Dual, constant_in};
        let cx = &Dual(*$cx);
        let result = match $backend {
            #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
            $crate::__private::Backend::Avx2(lanes) => $body(Dual(lanes), cx $(, &constant_in(cx, $arg))*),
            $crate::__private::Backend::Gpu => $body($crate::__private::DUAL_GPU, cx $(, &constant_in(cx, $arg))*),
            _ => $body(Dual($crate::__private::Portable), cx $(, &constant_in(cx, $arg))*),
        };
        $crate::__private::plain(cx, &result)
    }};
}

/// Stands in for the twin of a function that has none, so that the error is ours.
pub struct NotAFunc<const ARGUMENTS: usize>;

macro_rules! stand_ins {
    ($($count:literal $($argument:ident)*,)*) => { $(
        impl NotAFunc<$count> {
            #[allow(clippy::too_many_arguments)]
            pub fn run<M: Mode + IsFunc, R: crate::Element>(cx: &M, _: impl Sized, $($argument: impl Sized),*) -> V<R, M> {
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
    pub fn run<M: Mode>(cx: &M, _: impl Pass) -> V<i32, M> {
        cx.splat(M::LANES as i32)
    }
}
