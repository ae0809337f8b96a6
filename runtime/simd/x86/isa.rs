//! Assembles an instruction set from its register operations.

/// Defines methods that call a closure with the features on, each under a symbol of its own name.
macro_rules! entries {
    ([$($feature:tt),*]) => {};
    ([$($feature:tt),*] #[$inline:meta] $name:ident $($rest:tt)*) => {
        #[inline(always)]
        fn $name<R>(self, f: impl FnOnce() -> R) -> R {
            $(#[target_feature(enable = $feature)])*
            #[$inline]
            fn $name<R>(f: impl FnOnce() -> R) -> R {
                f()
            }
            proven!($name(f))
        }
        entries!([$($feature),*] $($rest)*);
    };
}

/// Defines conversions from those in `convert`, by how the number of registers changes.
macro_rules! conversions {
    (same: $($name:ident($from:ident) -> $to:ident),*) => {$(
        #[inline(always)]
        fn $name(x: $from) -> $to {
            $to(proven!([convert::$name(x.0[0]), convert::$name(x.0[1])]))
        }
    )*};
    (wider: $($name:ident($from:ident in $ops:ident) -> $to:ident),*) => {$(
        #[inline(always)]
        fn $name(x: $from) -> $to {
            $to(proven!([
                convert::$name($ops::low_half(x.0[0])),
                convert::$name($ops::high_half(x.0[0])),
                convert::$name($ops::low_half(x.0[1])),
                convert::$name($ops::high_half(x.0[1])),
            ]))
        }
    )*};
    (narrower: $($name:ident($from:ident) -> $to:ident),*) => {$(
        #[inline(always)]
        fn $name(x: $from) -> $to {
            $to(proven!([convert::$name(x.0[0], x.0[1]), convert::$name(x.0[2], x.0[3])]))
        }
    )*};
}

/// Implements `Isa` for the token `$isa`, and defines its mask and vectors.
macro_rules! instruction_set {
    ($isa:ident, lanes: $lanes:literal, features: [$($feature:tt),* $(,)?]) => {
        use crate::simd::maths::{self, Real};
        use crate::simd::{Floats, Ints, Isa, Mask, Maths, On, Vector};

        const LANES: usize = $lanes;
        /// The bits of a mask with every lane on.
        const ALL: u32 = u32::MAX >> (32 - LANES);

        mask!($isa);
        ints!($isa, I32 = [i32s; 2] of i32, two, cells32);
        ints!($isa, I64 = [i64s; 4] of i64, four, cells64);
        floats!($isa, F32 = [f32s; 2] of f32, two, I32);
        floats!($isa, F64 = [f64s; 4] of f64, four, I64);

        impl maths::Flags for Truths {
            #[inline(always)]
            fn may_be_set(self) -> bool {
                self.any()
            }
        }

        mod loops {
            $(#[target_feature(enable = $feature)])*
            #[inline(never)]
            pub(super) fn whole_loop(f: impl FnOnce()) {
                f()
            }
        }

        impl Isa for $isa {
            const LANES: usize = LANES;
            type Mask = Truths;
            type F32 = F32;
            type F64 = F64;
            type I32 = I32;
            type I64 = I64;

            #[inline]
            fn detect() -> Option<Self> {
                ($(std::arch::is_x86_feature_detected!($feature))&&*).then_some(Self(()))
            }

            entries!([$($feature),*] #[inline] op #[inline] body #[inline(never)] apart);

            #[inline(always)]
            fn whole_loop(self, f: impl FnOnce()) {
                proven!(loops::whole_loop(f))
            }

            #[inline(always)]
            #[allow(clippy::pointers_in_nomem_asm_block)]
            fn prefetch_run<S>(self, mut address: *mut S) -> *mut S {
                use crate::simd::{CACHE_LINE, PREFETCH_BYTES};
                // SAFETY: a prefetch never faults and has no effect that a program can see.
                unsafe {
                    std::arch::asm!(
                        ".irp line, 0, 1, 2, 3",
                        ".if \\line * {line} < {bytes}",
                        "prefetcht0 [{address} + {ahead} + \\line * {line}]",
                        ".endif",
                        ".endr",
                        address = inout(reg) address,
                        ahead = const PREFETCH_BYTES,
                        line = const CACHE_LINE,
                        bytes = const LANES * size_of::<S>(),
                        options(pure, nomem, nostack, preserves_flags),
                    );
                }
                address
            }

            conversions! { same:
                i32_to_f32(I32) -> F32, u32_to_f32(I32) -> F32, f32_to_i32(F32) -> I32, f32_to_u32(F32) -> I32
            }
            conversions! { wider:
                f32_to_f64(F32 in f32s) -> F64,
                i32_to_f64(I32 in i32s) -> F64, u32_to_f64(I32 in i32s) -> F64,
                i32_to_i64(I32 in i32s) -> I64, u32_to_i64(I32 in i32s) -> I64
            }
            conversions!(narrower: f64_to_f32(F64) -> F32, f64_to_i32(F64) -> I32, i64_to_i32(I64) -> I32);

            #[inline(always)]
            unsafe fn load_narrow<const BYTES: usize, const RACY: bool>(
                from: *const u8,
                on: On<Self>,
            ) -> I32 {
                const { assert!(BYTES == 1 || BYTES == 2) };
                // SAFETY: `on` proves the features, and the caller vouches for the lanes that are on.
                I32(unsafe { memory::load_narrow::<BYTES, RACY>(from, on.bits) })
            }

            #[inline(always)]
            unsafe fn store_narrow<const BYTES: usize>(x: I32, to: *mut u8, on: On<Self>) {
                const { assert!(BYTES == 1 || BYTES == 2) };
                // SAFETY: `on` proves the features, and the caller vouches for the lanes that are on.
                unsafe { memory::store_narrow::<BYTES>(to, on.bits, x.0[0], x.0[1]) }
            }

            const WIDEST_SPACING: usize = spaced::WIDEST;

            #[inline(always)]
            unsafe fn load_spaced(self, from: *const i32, spacing: usize) -> I32 {
                // SAFETY: `self` proves the features, and the caller vouches for the rest.
                I32(unsafe { spaced::load(from, spacing) })
            }

            #[inline(always)]
            unsafe fn store_spaced(x: I32, to: *mut i32, spacing: usize) {
                // SAFETY: `x` proves the features, and the caller vouches for the rest.
                unsafe { spaced::store(to, spacing, x.0) }
            }

            #[inline(always)]
            unsafe fn add_to_nodes(nodes: *mut [f32; 4], at: I32, x: [F32; 4], bits: u32) {
                // Addresses scale an index by at most 8, so doubling all lanes here saves a shift for each.
                let doubled = (at + at).to_array();
                // SAFETY: `at` proves the features, and the caller vouches for the nodes of the set bits.
                unsafe {
                    let rows = two!(|K| f32s::transpose(x[0].0[K], x[1].0[K], x[2].0[K], x[3].0[K]));
                    if bits & ALL == ALL {
                        two!(|K| memory::add_rows(nodes, doubled.as_ptr().add(K * I32::WIDTH), rows[K]));
                    } else {
                        // A copy, so that the rows need no address on the other path.
                        let copy = [rows[0], rows[1]];
                        let rows = (&raw const copy).cast();
                        super::nodes::add_some::<LANES>(nodes, &doubled, rows, bits & ALL);
                    }
                }
            }
        }
    };
}
