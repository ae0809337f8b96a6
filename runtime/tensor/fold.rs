//! Combines cells along an axis, or all of them, with a function that is commutative and associative.
//!
//! Each pass folds [`FAN`] evenly spaced cells into one, so neighbouring lanes and GPU threads read neighbouring cells.
//! Only the first pass reads the expression.

use super::frame::Frame;
use super::node::{Node, apply, value_at};
use super::source::Source;
use crate::error::Error;
use crate::field::Field;
use crate::lang::func::Func;
use crate::value::{Coord, Element};
use crate::{func, kernel};

const FAN: usize = 16;

/// One pass along `axis`, a unit vector, from `length` cells to `width`.
#[derive(Clone, Copy, crate::Element)]
pub struct Pass<const N: usize> {
    axis: Coord<N>,
    length: i32,
    width: i32,
    trips: i32,
}

#[func]
fn folded<F: Func<(T, T), Out = T>, T: Element, E: Node<Item = T>, const N: usize>(
    expression: &E,
    pass: Pass<N>,
    p: Coord<N>,
) -> T {
    let (mut total, room) = (value_at(expression, p), pass.length - p.dot(pass.axis));
    for trip in 1..pass.trips {
        if trip * pass.width < room {
            total = apply::<F>((total, value_at(expression, p + pass.axis * (trip * pass.width))));
        }
    }
    total
}

/// Whether the passes have derivatives. Those that need none take a quarter of the time to compile.
pub trait Kernel {
    #[track_caller]
    fn run<F: Func<(T, T), Out = T>, T: Element, E: Node<Item = T>, const N: usize>(
        expression: &E,
        pass: Pass<N>,
        out: &mut Field<T, N>,
    );
}

macro_rules! kernels {
    ($($kind:ident #[$attribute:meta];)*) => { $(
        pub struct $kind;

        impl Kernel for $kind {
            fn run<F: Func<(T, T), Out = T>, T: Element, E: Node<Item = T>, const N: usize>(
                expression: &E,
                pass: Pass<N>,
                out: &mut Field<T, N>,
            ) {
                #[$attribute]
                fn fold<F: Func<(T, T), Out = T>, T: Element, E: Node<Item = T>, const N: usize>(
                    expression: &E,
                    pass: Pass<N>,
                    out: &mut Field<T, N>,
                ) {
                    for p in out.indices() {
                        out[p] = folded::<F, T, E, N>(expression, pass, p);
                    }
                }
                fold::<F, T, E, N>(expression, pass, out);
            }
        }
    )* };
}
kernels! {
    Tracked #[kernel(grad, dual, __derivatives_if = T::MAY_HOLD_FLOAT)];
    Untracked #[kernel];
}

#[track_caller]
fn pass<K: Kernel, F: Func<(T, T), Out = T>, T: Element, E: Node<Item = T>, const N: usize>(
    expression: &E,
    (frame, mut shape): (&Frame, [usize; N]),
    axis: usize,
    width: usize,
) -> Result<Field<T, N>, Error> {
    let length = shape.get_mut(axis).map_or(1, |length| std::mem::replace(length, width));
    let (axis, trips) = (std::array::from_fn(|k| i32::from(k == axis)).into(), length.div_ceil(width) as i32);
    let mut out = frame.zeros(shape)?;
    K::run::<F, T, E, N>(
        expression,
        Pass { axis, length: length as i32, width: width as i32, trips },
        &mut out,
    );
    Ok(out)
}

/// The results in row-major order. There must be cells to combine for each.
#[track_caller]
pub(super) fn fold<K: Kernel, F: Func<(T, T), Out = T>, T: Element, E: Node<Item = T>, const N: usize>(
    expression: &E,
    frame: &Frame,
    axis: Option<usize>,
) -> Result<Field<T, 1>, Error> {
    let (shape, [before, _, after]) = (frame.shape::<N>(), frame.around(axis));
    if before == 0 || after == 0 {
        return frame.zeros([0]);
    }
    // Of all axes, fold the first that is long enough, which leaves lanes the last.
    let first = axis.or((0..N).rev().max_by_key(|&k| shape[k].min(FAN))).unwrap_or(0);
    let width = shape.get(first).map_or(1, |length| length.div_ceil(FAN));
    let partial = pass::<K, F, T, E, N>(expression, (frame, shape), first, width)?;
    let mut shape = [before, partial.len() / before];
    let mut partial = partial.rearranged(shape, [0; 2])?;
    while shape[1] > after {
        let width = (shape[1] / after).div_ceil(FAN) * after;
        partial = pass::<K, F, T, _, 2>(&Source::owned(partial), (frame, shape), 1, width)?;
        shape[1] = width;
    }
    partial.rearranged([before * after], [0])
}
