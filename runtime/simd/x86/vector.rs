//! Masks, and what vectors of every element type share.

macro_rules! mask_operators {
    ($($operator:ident::$name:ident($($other:ident)?)),*) => {$(
        impl std::ops::$operator for Truths {
            type Output = Self;

            #[inline(always)]
            fn $name(self $(, $other: Self)?) -> Self {
                proven!(Self(flags::$name(self.0 $(, $other.0)?), flags::$name(self.1 $(, $other.1)?)))
            }
        }
    )*};
}

/// Defines `Truths`, the mask type, from the operations in `flags`.
macro_rules! mask {
    ($isa:ident) => {
        /// Two members and not an array, which rustc would pass as one integer. LLVM would then keep AVX-512's flags
        /// in a general register, and take them apart for each use.
        #[derive(Clone, Copy)]
        pub struct Truths(flags::Flags, flags::Flags);

        mask_operators!(BitAnd::bitand(other), BitOr::bitor(other), BitXor::bitxor(other), Not::not());

        impl Mask<$isa> for Truths {
            #[inline(always)]
            fn splat(_: $isa, value: bool) -> Self {
                let flags = proven!(flags::splat(value));
                Self(flags, flags)
            }

            #[inline(always)]
            fn from_bits(_: $isa, bits: u32) -> Self {
                join!(two, proven!(flags::from_bits(bits)))
            }

            #[inline(always)]
            fn bits(self) -> u32 {
                proven!(flags::bits(self.0) | flags::bits(self.1) << (LANES / 2))
            }

            #[inline(always)]
            fn any(self) -> bool {
                proven!(flags::bits(flags::bitor(self.0, self.1)) != 0)
            }
        }
    };
}

/// The flags for each register of a vector, from a mask.
macro_rules! spread {
    (two, $mask:expr) => {
        [$mask.0, $mask.1]
    };
    (four, $mask:expr) => {{
        let Truths(a, b) = $mask;
        [flags::low_half(a), flags::high_half(a), flags::low_half(b), flags::high_half(b)]
    }};
}

/// A mask, from the flags for each register of a vector.
macro_rules! join {
    (two, $flags:expr) => {{
        let [a, b] = $flags;
        Truths(a, b)
    }};
    (four, $flags:expr) => {{
        let [a, b, c, d] = $flags;
        Truths(flags::join(a, b), flags::join(c, d))
    }};
}

macro_rules! comparisons {
    ($each:ident, $ops:ident: $($name:ident),*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Truths {
            proven!(join!($each, $each!(|K| $ops::$name(self.0[K], other.0[K]))))
        }
    )*};
}

/// Defines a vector of `$count` registers, and implements `Vector` for it.
macro_rules! vector {
    ($isa:ident, $vector:ident = [$ops:ident; $count:literal] of $scalar:ident, $each:ident) => {
        #[derive(Clone, Copy)]
        pub struct $vector([$ops::Register; $count]);

        operators!($vector, $each, $ops: Add::add, Sub::sub, Mul::mul);

        impl Vector<$isa> for $vector {
            type Scalar = $scalar;
            type Array = [$scalar; LANES];

            #[inline(always)]
            fn isa(self) -> $isa {
                $isa(())
            }

            #[inline(always)]
            fn splat(_: $isa, value: $scalar) -> Self {
                let register = proven!($ops::splat(value));
                Self($each!(|_K| register))
            }

            #[inline(always)]
            fn to_array(self) -> Self::Array {
                // SAFETY: the sizes are equal, and every bit pattern is valid for both types.
                unsafe { std::mem::transmute::<Self, Self::Array>(self) }
            }

            #[inline(always)]
            fn from_array(_: $isa, lanes: Self::Array) -> Self {
                // SAFETY: as for `to_array`; the token proves the features that the vector stands for.
                unsafe { std::mem::transmute::<Self::Array, Self>(lanes) }
            }

            #[inline(always)]
            fn select(mask: Truths, on: Self, off: Self) -> Self {
                proven!({
                    let flags = spread!($each, mask);
                    Self($each!(|K| $ops::select(flags[K], on.0[K], off.0[K])))
                })
            }

            comparisons!($each, $ops: equal, less, less_equal);
        }
    };
}
