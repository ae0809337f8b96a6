//! Every operation against plain Rust, on each instruction set that this CPU has.

/// Makes a test for each instruction set out of each function that takes one.
macro_rules! for_each_isa {
    ($($test:ident),* $(,)?) => {
        for_each_isa!(avx2 Avx2: $($test)*);
        for_each_isa!(avx512 Avx512: $($test)*);
    };
    ($module:ident $isa:ident: $($test:ident)*) => {
        mod $module {$(
            #[test]
            fn $test() {
                match <crate::simd::$isa as crate::simd::Isa>::detect() {
                    Some(isa) => super::$test(isa),
                    None => println!("skipped: this CPU lacks {}", stringify!($isa)),
                }
            }
        )*}
    };
}

mod arithmetic;
mod maths;
mod memory;
mod samples;

use super::{Isa, Vector};

/// A vector whose lane `l` is `lane(l)`.
fn vector<I: Isa, V: Vector<I>>(isa: I, lane: impl Fn(usize) -> V::Scalar) -> V {
    let mut lanes = V::splat(isa, lane(0)).to_array();
    for (l, value) in lanes.as_mut().iter_mut().enumerate() {
        *value = lane(l);
    }
    V::from_array(isa, lanes)
}

fn lanes<I: Isa, V: Vector<I>>(x: V) -> Vec<V::Scalar> {
    x.to_array().as_ref().to_vec()
}

/// Runs `f` over all pairs, a vector at a time.
fn map_pairs<I: Isa, V: Vector<I>, R>(
    isa: I,
    pairs: &[(V::Scalar, V::Scalar)],
    f: &dyn Fn(V, V) -> Vec<R>,
) -> Vec<R> {
    let run = |chunk: &[(V::Scalar, V::Scalar)]| {
        let (a, b) = (vector(isa, |l| chunk[l % chunk.len()].0), vector(isa, |l| chunk[l % chunk.len()].1));
        f(a, b).into_iter().take(chunk.len())
    };
    pairs.chunks(I::LANES).flat_map(run).collect()
}
