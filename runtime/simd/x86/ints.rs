//! Integer vectors, and the way to and from memory.

macro_rules! by_signedness {
    ($each:ident, $ops:ident: $($name:ident),*) => {$(
        #[inline(always)]
        fn $name<const SIGNED: bool>(self, other: Self) -> Self {
            Self(proven!($each!(|K| $ops::$name::<SIGNED>(self.0[K], other.0[K]))))
        }
    )*};
}

/// Moves all registers of a vector, two for each `asm!` block.
macro_rules! whole {
    (two, read $from:ident) => {
        memory::read_pair($from.cast())
    };
    (four, read $from:ident) => {{
        let [a, b] = memory::read_pair($from.cast());
        let [c, d] = memory::read_pair($from.add(LANES / 2).cast());
        [a, b, c, d]
    }};
    (two, $write:ident $to:ident, $x:expr) => {
        memory::$write($to.cast(), $x[0], $x[1])
    };
    (four, $write:ident $to:ident, $x:expr) => {{
        memory::$write($to.cast(), $x[0], $x[1]);
        memory::$write($to.add(LANES / 2).cast(), $x[2], $x[3])
    }};
}

/// The 32-bit indices for each register of a vector.
macro_rules! indices {
    (two, $at:expr) => {
        $at.0
    };
    (four, $at:expr) => {{
        let [a, b] = $at.0;
        [i32s::low_half(a), i32s::high_half(a), i32s::low_half(b), i32s::high_half(b)]
    }};
}

macro_rules! divide {
    (i32, $isa:ident) => {
        #[inline(always)]
        fn divide<const SIGNED: bool>(self, by: Self) -> Self {
            // The quotient of two 32-bit numbers never rounds across an integer in `f64`.
            let quotient = if SIGNED {
                $isa::i32_to_f64(self) / $isa::i32_to_f64(by)
            } else {
                $isa::u32_to_f64(self) / $isa::u32_to_f64(by)
            };
            // Adding 1.5 * 2^52 leaves the integer in the low bits, signed or not.
            let shifted = quotient.trunc() + F64::splat(self.isa(), (3_u64 << 51) as f64);
            $isa::i64_to_i32(shifted.to_bits())
        }
    };
    (i64, $isa:ident) => {
        #[inline(always)]
        fn divide<const SIGNED: bool>(self, by: Self) -> Self {
            let mut lanes = self.to_array();
            super::ints::divide_each::<SIGNED>(&mut lanes, &by.to_array());
            Self::from_array(self.isa(), lanes)
        }
    };
}

/// Defines an integer vector; `$cells` moves one of its registers under a mask.
macro_rules! ints {
    (
        $isa:ident, $vector:ident = [$ops:ident; $count:literal] of $scalar:ident, $each:ident, $cells:ident
    ) => {
        vector!($isa, $vector = [$ops; $count] of $scalar, $each);
        operators!($vector, $each, $ops: BitAnd::bitand, BitOr::bitor, BitXor::bitxor);

        impl $vector {
            /// The lanes in one register.
            const WIDTH: usize = LANES / $count;
        }

        impl Ints<$isa> for $vector {
            #[inline(always)]
            fn iota(isa: $isa) -> Self {
                const IOTA: [$scalar; LANES] = {
                    let (mut lanes, mut lane) = ([0; LANES], 0);
                    while lane < LANES {
                        lanes[lane] = lane as $scalar;
                        lane += 1;
                    }
                    lanes
                };
                Self::from_array(isa, IOTA)
            }

            comparisons!($each, $ops: less_unsigned);
            by_signedness!($each, $ops: min, max, shift_right);
            register_wise!($each, $ops: shift_left(by));
            divide!($scalar, $isa);

            #[inline(always)]
            unsafe fn load<const RACY: bool>(from: *const $scalar, on: On<$isa>) -> Self {
                // SAFETY: `on` proves the features. Only lanes that are on are read, which the caller
                // vouches for, and racy reads go through `asm!`.
                unsafe {
                    if RACY && on.bits == ALL {
                        return Self(whole!($each, read from));
                    }
                    let flags = spread!($each, on.mask);
                    Self($each!(|K| {
                        memory::$cells::load::<RACY>(from.wrapping_add(K * Self::WIDTH), flags[K])
                    }))
                }
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut $scalar, on: On<$isa>) {
                // SAFETY: `on` proves the features. Only lanes that are on are written, which the caller
                // vouches for, and all writes go through `asm!`.
                unsafe {
                    if on.bits == ALL {
                        return whole!($each, write_pair to, self.0);
                    }
                    let flags = spread!($each, on.mask);
                    $each!(|K| {
                        let first = K * Self::WIDTH;
                        let bits = on.bits >> first & ((1 << Self::WIDTH) - 1);
                        memory::$cells::store(to.wrapping_add(first), flags[K], bits, self.0[K])
                    });
                }
            }

            #[inline(always)]
            unsafe fn stream(self, to: *mut $scalar) {
                // SAFETY: `self` proves the features, and the caller vouches for the rest.
                unsafe { whole!($each, stream_pair to, self.0) }
            }

            #[inline(always)]
            unsafe fn gather<const RACY: bool>(from: *const $scalar, at: I32, on: On<$isa>) -> Self {
                // SAFETY: `on` proves the features, and the caller vouches for the lanes that are on.
                unsafe {
                    let (flags, at) = (spread!($each, on.mask), indices!($each, at));
                    Self($each!(|K| memory::$cells::gather::<RACY>(from, at[K], flags[K])))
                }
            }
        }
    };
}

/// Divides 64-bit lanes one by one, as no instruction set can do better.
#[inline(never)]
pub fn divide_each<const SIGNED: bool>(lanes: &mut [i64], divisors: &[i64]) {
    for (lane, &by) in lanes.iter_mut().zip(divisors) {
        if by != 0 {
            *lane = if SIGNED { lane.wrapping_div(by) } else { (*lane as u64 / by as u64) as i64 };
        }
    }
}
