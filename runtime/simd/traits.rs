//! What the lanes mode asks of an instruction set.
//!
//! 1. An [`Isa`] value is proof that the CPU has the instructions, and so is every vector made from one.
//!    That is why the arithmetic here is safe to call.
//! 2. All vectors of one instruction set have [`Isa::LANES`] lanes, whatever their element's size, and
//!    share one mask type.
//! 3. Methods are `#[inline(always)]` and enable no features of their own: they are fast only inside
//!    [`Isa::op`], [`Isa::body`] or [`Isa::apart`].

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

pub const CACHE_LINE: usize = 64;
/// How far ahead a run is prefetched. Chosen with the `broadcast`, `dot` and `jacobi` workloads.
pub const PREFETCH_BYTES: usize = 3072;

/// An instruction set, at two registers for each 32-bit value.
pub trait Isa: Copy + Send + Sync + 'static {
    /// At most 32, so that a mask fits a `u32`.
    const LANES: usize;
    type Mask: Mask<Self>;
    type F32: Floats<Self, Scalar = f32, Bits = Self::I32>;
    type F64: Floats<Self, Scalar = f64, Bits = Self::I64>;
    type I32: Ints<Self, Scalar = i32>;
    type I64: Ints<Self, Scalar = i64>;

    /// The proof, if this CPU has the instructions.
    fn detect() -> Option<Self>;
    /// Runs one operation with the features on. LLVM simplifies it once and inlines the result, which
    /// builds faster than `#[inline(always)]` all the way down.
    fn op<R>(self, f: impl FnOnce() -> R) -> R;
    /// The same under another symbol, for `#[func]` bodies, which may stay out of line.
    fn body<R>(self, f: impl FnOnce() -> R) -> R;
    /// The same, never inlined.
    fn apart<R>(self, f: impl FnOnce() -> R) -> R;
    /// The same for a parallel loop. Rustc puts a function that is never inlined into the codegen unit of its own
    /// module, so the loops of each instruction set compile on a core of their own. That module is not `apart`'s,
    /// because within one unit LLVM inlines a function with CPU features in spite of the attribute.
    fn whole_loop(self, f: impl FnOnce());

    /// Returns `address`, and asks for a vector's worth of `S` that lies [`PREFETCH_BYTES`] further on. Unlike
    /// [`prefetch`], this is dead code if the result is not used.
    fn prefetch_run<S>(self, address: *mut S) -> *mut S;

    // Conversions follow Rust's `as`: floats saturate, and NaN becomes zero.
    fn f32_to_f64(x: Self::F32) -> Self::F64;
    fn f64_to_f32(x: Self::F64) -> Self::F32;
    fn i32_to_f32(x: Self::I32) -> Self::F32;
    fn u32_to_f32(x: Self::I32) -> Self::F32;
    fn i32_to_f64(x: Self::I32) -> Self::F64;
    fn u32_to_f64(x: Self::I32) -> Self::F64;
    fn f32_to_i32(x: Self::F32) -> Self::I32;
    fn f32_to_u32(x: Self::F32) -> Self::I32;
    fn f64_to_i32(x: Self::F64) -> Self::I32;
    fn i32_to_i64(x: Self::I32) -> Self::I64;
    fn u32_to_i64(x: Self::I32) -> Self::I64;
    fn i64_to_i32(x: Self::I64) -> Self::I32;

    /// Loads a run of 1-byte or 2-byte cells, zero-extended. Lanes that are off read nothing and give zero.
    ///
    /// # Safety
    /// As for [`Ints::load`], with cells of `BYTES` bytes.
    unsafe fn load_narrow<const BYTES: usize, const RACY: bool>(from: *const u8, on: On<Self>) -> Self::I32;
    /// Stores the low `BYTES` bytes of each lane that is on.
    ///
    /// # Safety
    /// As for [`Ints::store`], with cells of `BYTES` bytes.
    unsafe fn store_narrow<const BYTES: usize>(x: Self::I32, to: *mut u8, on: On<Self>);

    /// The most cells from one lane's to the next for which the next two methods beat moving each cell by itself.
    const WIDEST_SPACING: usize;
    /// Loads `from[l * spacing]` into each lane `l`, as relaxed atomic loads could, and touches no cell between.
    ///
    /// # Safety
    /// As for a racy [`Ints::load`] of those cells, and `spacing` is from 2 to [`Isa::WIDEST_SPACING`].
    unsafe fn load_spaced(self, from: *const i32, spacing: usize) -> Self::I32;
    /// The reverse.
    ///
    /// # Safety
    /// As for [`Ints::store`] to those cells, with such a `spacing`.
    unsafe fn store_spaced(x: Self::I32, to: *mut i32, spacing: usize);

    /// For each lane `l` whose bit is set, in ascending order, adds `x[k][l]` to `nodes[at[l]][k]`.
    ///
    /// # Safety
    /// Those nodes are valid for reads and writes, and no other thread uses them.
    unsafe fn add_to_nodes(nodes: *mut [f32; 4], at: Self::I32, x: [Self::F32; 4], bits: u32);
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: all of x86-64 has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    }
}

/// When dropped, orders this thread's earlier calls of [`Ints::stream`] before its later stores.
pub struct StreamFence;

impl Drop for StreamFence {
    fn drop(&mut self) {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: all of x86-64 has SSE.
        unsafe {
            std::arch::x86_64::_mm_sfence()
        }
    }
}

/// The lanes that are on, in both forms, so that neither is recomputed for each access.
#[derive(Clone, Copy)]
pub struct On<I: Isa> {
    pub mask: I::Mask,
    /// Equal to `mask.bits()`.
    pub bits: u32,
}

/// One truth value for each lane.
pub trait Mask<I: Isa>:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    fn splat(isa: I, value: bool) -> Self;
    /// Lane `l` takes bit `l`; higher bits are ignored.
    fn from_bits(isa: I, bits: u32) -> Self;
    fn bits(self) -> u32;
    fn any(self) -> bool;
}

/// What vectors of every element type offer.
pub trait Vector<I: Isa>: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    type Scalar: Copy;
    /// `[Self::Scalar; I::LANES]`.
    type Array: Copy + AsRef<[Self::Scalar]> + AsMut<[Self::Scalar]>;

    fn isa(self) -> I;
    fn splat(isa: I, value: Self::Scalar) -> Self;
    fn to_array(self) -> Self::Array;
    fn from_array(isa: I, lanes: Self::Array) -> Self;
    fn select(mask: I::Mask, on: Self, off: Self) -> Self;
    /// False for NaN, like `less` and `less_equal`.
    fn equal(self, other: Self) -> I::Mask;
    /// Signed for integers.
    fn less(self, other: Self) -> I::Mask;
    fn less_equal(self, other: Self) -> I::Mask;
}

/// Integers, which wrap. They also carry the bits of floats to and from memory.
pub trait Ints<I: Isa>:
    Vector<I> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    /// `0, 1, 2, ..`
    fn iota(isa: I) -> Self;
    fn less_unsigned(self, other: Self) -> I::Mask;
    fn min<const SIGNED: bool>(self, other: Self) -> Self;
    fn max<const SIGNED: bool>(self, other: Self) -> Self;
    /// Each lane of `by` is below the element's width in bits.
    fn shift_left(self, by: Self) -> Self;
    fn shift_right<const SIGNED: bool>(self, by: Self) -> Self;
    /// Truncates. `MIN / -1` is `MIN`; a zero divisor gives any value and never traps.
    fn divide<const SIGNED: bool>(self, by: Self) -> Self;

    /// Loads a run of cells. Lanes that are off read nothing and give zero. With `RACY` the load does only
    /// what a run of relaxed atomic loads could do, so other threads may be storing to the cells.
    ///
    /// # Safety
    /// `from.wrapping_add(l)` is aligned and readable for each lane `l` that is on. Without `RACY`, nobody
    /// writes those cells meanwhile; with it, only atomically or through [`Ints::store`].
    unsafe fn load<const RACY: bool>(from: *const Self::Scalar, on: On<I>) -> Self;
    /// Stores the lanes that are on as a run of relaxed atomic stores could, and touches no other byte.
    ///
    /// # Safety
    /// `to.wrapping_add(l)` is aligned and writable for each lane `l` that is on, and any other thread that
    /// uses those cells does so atomically, or through this function and racy loads.
    unsafe fn store(self, to: *mut Self::Scalar, on: On<I>);
    /// Stores all lanes straight to memory, without first fetching the lines that they replace.
    ///
    /// # Safety
    /// As for [`Ints::store`], and `to` is aligned to a [`CACHE_LINE`]. This thread drops a [`StreamFence`] before it
    /// lets another use the cells.
    unsafe fn stream(self, to: *mut Self::Scalar);
    /// Loads `from[at[l]]` for each lane that is on; the others read nothing and give zero. `RACY` is as for
    /// [`Ints::load`].
    ///
    /// # Safety
    /// Those cells are aligned and readable, `at[l]` is not negative, and they are written only as `load` allows.
    unsafe fn gather<const RACY: bool>(from: *const Self::Scalar, at: I::I32, on: On<I>) -> Self;
}

/// Floats.
pub trait Floats<I: Isa>: Vector<I> + Maths {
    type Bits: Ints<I>;
    fn to_bits(self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;
    /// The sum of all lanes, added pairwise in a fixed order.
    fn sum(self) -> Self::Scalar;
}

/// Float arithmetic, for `f32`, `f64` and their vectors alike. Each method means what the standard
/// library's method of that name means, for NaN, infinities, signed zeros and subnormals too.
/// Those down to `rem` are exact, `rsqrt` is within 2 ulp, and the rest are within 4 ulp.
pub trait Maths:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    /// `self * a + b`, fused only where that is at least as fast.
    fn mul_then_add(self, a: Self, b: Self) -> Self;
    /// Always fused.
    fn mul_add(self, a: Self, b: Self) -> Self;
    fn abs(self) -> Self;
    fn signum(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn trunc(self) -> Self;
    fn round(self) -> Self;
    fn round_ties_even(self) -> Self;
    fn sqrt(self) -> Self;
    /// The `%` operator.
    fn rem(self, other: Self) -> Self;
    fn rsqrt(self) -> Self;
    fn cbrt(self) -> Self;
    fn hypot(self, other: Self) -> Self;
    fn exp(self) -> Self;
    fn exp2(self) -> Self;
    fn exp_m1(self) -> Self;
    fn ln(self) -> Self;
    fn ln_1p(self) -> Self;
    fn log2(self) -> Self;
    fn log10(self) -> Self;
    fn powf(self, exponent: Self) -> Self;
    fn sin(self) -> Self;
    fn cos(self) -> Self;
    fn tan(self) -> Self;
    fn asin(self) -> Self;
    fn acos(self) -> Self;
    fn atan(self) -> Self;
    fn atan2(self, x: Self) -> Self;
    fn sinh(self) -> Self;
    fn cosh(self) -> Self;
    fn tanh(self) -> Self;
    fn asinh(self) -> Self;
    fn acosh(self) -> Self;
    fn atanh(self) -> Self;
}
