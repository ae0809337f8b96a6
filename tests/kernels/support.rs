//! Runs a check on every way that the CPU can execute a kernel, or on the GPU that `FIELDLOOM_DEVICE` names.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fieldloom::prelude::*;

/// Enough iterations to be shared among threads, and prime so that every split leaves a remainder.
pub const LARGE: usize = if cfg!(debug_assertions) { 10_007 } else { 200_003 };

/// Lengths on both sides of the lane counts, 16 and 32.
pub const LENGTHS: [usize; 10] = [0, 1, 15, 16, 17, 31, 32, 33, 65, LARGE];

/// A device under test, and a maker of fields that live on it.
pub struct Target {
    pub device: Device,
    /// `None` stands for `checked` or a GPU.
    pub simd: Option<Simd>,
}

impl Target {
    pub fn checked() -> Self {
        Self { device: Device::checked(), simd: None }
    }

    pub fn cpu(simd: Simd) -> Self {
        Self { device: Device::cpu_with(simd).unwrap(), simd: Some(simd) }
    }

    /// The GPU that `FIELDLOOM_DEVICE` names. It panics if that does not open.
    pub fn gpu() -> Option<Self> {
        Some(Self { device: Device::default(), simd: None }).filter(|target| target.device.is_gpu())
    }

    pub fn is_checked(&self) -> bool {
        self.device == Device::checked()
    }

    pub fn zeros<T: Element, const N: usize>(&self, shape: [usize; N]) -> Field<T, N> {
        Field::<T, N>::builder(shape).device(&self.device).build().unwrap()
    }

    /// A field of zeros whose first cell is at `offset`.
    pub fn zeros_at<T: Element, const N: usize>(&self, offset: [i32; N], shape: [usize; N]) -> Field<T, N> {
        Field::<T, N>::builder(shape).offset(offset).device(&self.device).build().unwrap()
    }

    pub fn field<T: Element, const N: usize>(
        &self,
        shape: [usize; N],
        cell: impl Fn([i32; N]) -> T,
    ) -> Field<T, N> {
        let cells = indices([0; N], shape).map(cell).collect();
        Field::<T, N>::from_vec(shape, cells).unwrap().to(&self.device).unwrap()
    }

    pub fn line<T: Element>(&self, cells: &[T]) -> Field<T, 1> {
        self.field([cells.len()], |[i]| cells[i as usize])
    }
}

/// Says which run failed, which the assertion inside it cannot know.
struct NoteOnFailure(String);

impl Drop for NoteOnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed {}", self.0);
        }
    }
}

pub fn each_cpu(check: impl Fn(&Target)) {
    for simd in Simd::available() {
        let _note = NoteOnFailure(format!("on {simd:?}"));
        check(&Target::cpu(simd));
    }
}

/// Each device on which integers wrap and races go unnoticed.
pub fn each_unchecked(check: impl Fn(&Target)) {
    match Target::gpu() {
        Some(gpu) => check(&gpu),
        None => each_cpu(check),
    }
}

pub fn each_device(check: impl Fn(&Target)) {
    if Target::gpu().is_none() {
        let _note = NoteOnFailure("on checked".to_owned());
        check(&Target::checked());
    }
    each_unchecked(check);
}

pub fn each_device_and_length(check: impl Fn(&Target, usize)) {
    each_device(|on| {
        for n in LENGTHS {
            let _note = NoteOnFailure(format!("at length {n}"));
            check(on, n);
        }
    });
}

/// Returns what `run` gives, having checked that it gives the same on 1, 2 and 7 threads.
pub fn same_on_any_pool<R: PartialEq + Send>(run: impl Fn() -> R + Sync) -> R {
    let on_pool =
        |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(&run);
    let alone = on_pool(1);
    for threads in [2, 7] {
        assert!(on_pool(threads) == alone, "{threads} threads disagree with one");
    }
    alone
}

/// The same on the CPU. A GPU adds scattered floats in any order.
pub fn same_on_any_pool_of<R: PartialEq + Send>(on: &Target, run: impl Fn() -> R + Sync) -> R {
    if on.device.is_gpu() { run() } else { same_on_any_pool(run) }
}

/// The indices of a box, in row-major order.
pub fn indices<const N: usize>(offset: [i32; N], shape: [usize; N]) -> impl Iterator<Item = [i32; N]> {
    (0..shape.iter().product()).map(move |mut rest: usize| {
        let mut index = offset;
        for (coordinate, extent) in index.iter_mut().zip(shape).rev() {
            *coordinate += (rest % extent) as i32;
            rest /= extent;
        }
        index
    })
}

pub fn pairs<A: Copy, B: Copy>(xs: &[A], ys: &[B]) -> Vec<(A, B)> {
    xs.iter().flat_map(|&x| ys.iter().map(move |&y| (x, y))).collect()
}

/// A number in `0..bound` with no relation to its neighbours', so that lanes diverge.
pub fn scrambled(i: i32, bound: i32) -> i32 {
    let mixed = (i as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((mixed >> 32) % bound as u64) as i32
}

/// Equality under which NaN matches NaN, at any depth of a tuple or an array.
pub fn same<T: PartialEq + Debug>(a: &T, b: &T) -> bool {
    a == b || format!("{a:?}") == format!("{b:?}")
}

/// Compares each cell of a field that has no offset with `expected(index)`.
#[track_caller]
pub fn assert_cells<T, const N: usize>(field: &Field<T, N>, expected: impl Fn([i32; N]) -> T)
where
    T: Element + PartialEq + Debug,
{
    for (index, actual) in indices([0; N], field.shape()).zip(field.to_vec()) {
        let expected = expected(index);
        assert!(same(&actual, &expected), "cell {index:?} is {actual:?}, not {expected:?}");
    }
}

/// Returns the message of the panic that `launch` must end in, or on a GPU of the wait after it.
#[track_caller]
pub fn fault<R>(launch: impl FnOnce() -> R) -> String {
    match catch_unwind(AssertUnwindSafe(launch)) {
        Ok(_) => Device::default().sync().expect_err("the launch did not fault").to_string(),
        Err(payload) => *payload.downcast::<String>().expect("a fault's payload is a String"),
    }
}

#[track_caller]
pub fn assert_faults<R>(fragments: &[&str], launch: impl FnOnce() -> R) {
    let message = fault(launch);
    for fragment in fragments {
        assert!(message.contains(fragment), "{message:?} does not mention {fragment:?}");
    }
}

/// Compiles one body twice, as a `#[func]` and as plain Rust, so that rustc is the oracle.
///
/// Defines `$name::check(cases)`, which compares the two on every device, at every length, and on the host.
macro_rules! mirrored {
    (fn $name:ident($x:ident: $a:ty, $y:ident: $b:ty) -> $result:ty { $($body:tt)* }) => {
        mod $name {
            use super::*;

            fn plain($x: $a, $y: $b) -> $result { $($body)* }

            #[func]
            fn lowered($x: $a, $y: $b) -> $result { $($body)* }

            #[kernel]
            fn apply(xs: &Field<$a, 1>, ys: &Field<$b, 1>, out: &mut Field<$result, 1>) {
                for i in out.indices() {
                    out[i] = lowered(xs[i], ys[i]);
                }
            }

            pub fn check(cases: &[($a, $b)]) {
                $crate::support::check_mirrored(cases, plain, lowered, apply);
            }
        }
    };
}

/// Compiles each body twice, as the `#[func]` `$name` and as the plain function `$plain`.
macro_rules! twice {
    ($(fn $name:ident / $plain:ident($($inputs:tt)*) -> $result:ty { $($body:tt)* })*) => { $(
        #[func]
        fn $name($($inputs)*) -> $result { $($body)* }

        #[allow(clippy::redundant_pattern_matching)]
        fn $plain($($inputs)*) -> $result { $($body)* }
    )* };
}

pub fn check_mirrored<A, B, R>(
    cases: &[(A, B)],
    plain: impl Fn(A, B) -> R,
    lowered: impl Fn(A, B) -> R,
    apply: impl Fn(&Field<A, 1>, &Field<B, 1>, &mut Field<R, 1>),
) where
    A: Element + Debug,
    B: Element + Debug,
    R: Element + PartialEq + Debug,
{
    let expected: Vec<R> = cases.iter().map(|&(x, y)| plain(x, y)).collect();
    // Unlike `==`, the printed form tells the two zeros apart and matches NaN with NaN.
    let compare = |k: usize, actual: R| {
        assert_eq!(format!("{actual:?}"), format!("{:?}", expected[k]), "for {:?}", cases[k]);
    };
    for (k, &(x, y)) in cases.iter().enumerate() {
        compare(k, lowered(x, y));
    }
    each_device(|on| {
        // Threads do not change what a body computes, so the longest run just holds every case once.
        for n in LENGTHS.map(|n| if n == LARGE { cases.len() } else { n }) {
            let xs = on.field([n], |[i]| cases[i as usize % cases.len()].0);
            let ys = on.field([n], |[i]| cases[i as usize % cases.len()].1);
            let mut out = on.zeros([n]);
            apply(&xs, &ys, &mut out);
            for (i, actual) in out.to_vec().into_iter().enumerate() {
                compare(i % cases.len(), actual);
            }
        }
    });
}
