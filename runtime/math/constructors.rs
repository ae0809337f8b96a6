//! `vec3` and its kin, which work in constants as well as in kernels.
//!
//! A `#[func]` cannot be `const`. But a kernel calls one through the type of the same name, so each constructor
//! is a `const fn` for the host beside an alias of a `#[func]`'s type.

use crate::value::{DVec2, DVec3, DVec4, IVec2, IVec3, IVec4, UVec2, UVec3, UVec4};
use crate::value::{Scalar, Vector};

macro_rules! constructors {
    ($($n:literal $any:ident $parts:tt: $($name:ident $t:ty => $alias:ident),*;)*) => { $(
        constructors!(@one $any[T: Scalar] $parts T => Vector<T, $n>,
            concat!("Builds a vector of ", $n, " numbers of any one type."));
        $(constructors!(@one $name[] $parts $t => $alias, concat!("Builds a [`", stringify!($alias), "`]."));)*
    )* };
    (@one $name:ident[$($generic:ident: $bound:ident)?] ($($part:ident),*) $t:ty => $vector:ty, $doc:expr) => {
        #[doc = $doc]
        #[inline(always)]
        pub const fn $name<$($generic: $bound)?>($($part: $t),*) -> $vector {
            Vector { items: [$($part),*] }
        }

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        pub type $name<$($generic)?> = in_kernels::$name<$($generic)?>;
    };
}
constructors! {
    2 vec2(x, y): dvec2 f64 => DVec2, ivec2 i32 => IVec2, uvec2 u32 => UVec2;
    3 vec3(x, y, z): dvec3 f64 => DVec3, ivec3 i32 => IVec3, uvec3 u32 => UVec3;
    4 vec4(x, y, z, w): dvec4 f64 => DVec4, ivec4 i32 => IVec4, uvec4 u32 => UVec4;
}

mod in_kernels {
    use crate::func;
    use crate::value::{Scalar, Vector};

    macro_rules! funcs {
        ($n:literal $any:ident $parts:tt: $($name:ident $t:ty),*) => {
            funcs!(@one $n $any[T: Scalar] $parts T);
            $(funcs!(@one $n $name[] $parts $t);)*
        };
        (@one $n:literal $name:ident[$($generic:ident: $bound:ident)?] ($($part:ident),*) $t:ty) => {
            #[func]
            #[inline(always)]
            pub fn $name<$($generic: $bound)?>($($part: $t),*) -> Vector<$t, $n> {
                let mut v = Vector::<$t, $n>::ZERO;
                $(v.$part = $part;)*
                v
            }
        };
    }
    funcs!(2 vec2(x, y): dvec2 f64, ivec2 i32, uvec2 u32);
    funcs!(3 vec3(x, y, z): dvec3 f64, ivec3 i32, uvec3 u32);
    funcs!(4 vec4(x, y, z, w): dvec4 f64, ivec4 i32, uvec4 u32);
}
